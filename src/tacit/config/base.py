"""What every config section is made of."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h|d)")
_LONGEST = timedelta(days=36500)


class Section(BaseModel):
    """Scalars arrive from YAML as text and are typed here. Unknown keys are kept so that the loader can name them."""

    model_config = ConfigDict(
        extra="allow", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True, defer_build=True
    )


def parse_duration(value: object) -> timedelta:
    """Reads `30s`, `1h30m` or a number of seconds."""
    if isinstance(value, timedelta):
        return value
    text = str(value).replace(" ", "")
    if re.fullmatch(r"\d+(\.\d+)?", text):
        text += "s"
    if not text or _PART.sub("", text):
        raise ValueError("expected a duration such as 30s, 5m, 1h30m or 7d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if seconds > _LONGEST.total_seconds():
        raise ValueError("expected a duration of at most 100 years")
    return timedelta(seconds=seconds)


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path.expanduser())


# A relative path is relative to the config file, not to wherever the server was started.
ConfigPath = Annotated[Path, AfterValidator(_beside_the_file)]


def inert(default: Any = None) -> Any:
    """A key that is accepted and does nothing. Setting it is named in a warning at start."""
    return Field(default=default, json_schema_extra={"inert": True})
