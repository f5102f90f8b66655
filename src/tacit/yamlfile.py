"""Reads a YAML or JSON document of plain data, such as an OpenAPI description or an OSI model."""

import json
import re
from typing import Any

import yaml

from tacit.errors import InvalidArguments
from tacit.nesting import yaml_is_too_large

_MAX_VALUES = 5_000_000
_MAX_NESTING = 200
_ALIAS_ALLOWANCE = 1_000_000
_KEPT_TAGS = ("null", "merge")


def parse_yaml(text: str, label: str) -> Any:
    """YAML 1.2, or JSON, as JSON values."""
    try:
        return _Plain().of(_load(text.removeprefix("\ufeff")), 0)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or getattr(error, "reason", None) or error
        raise InvalidArguments(f"{label}{place}: not usable JSON or YAML ({cause}).", hint="Mend the file.") from None


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """YAML 1.2, in which `no`, `on`, `2024-01-31` and `12:30` are text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(_KEPT_TAGS)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


for _tag, _pattern, _first in (
    ("bool", r"true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", r"-?(0|[1-9][0-9]*)", "-0123456789"),
    ("float", r"-?[0-9]+(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)", "-0123456789"),
):
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), list(_first))


def _load(text: str) -> Any:
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text, parse_constant=str)
        except ValueError:
            pass  # YAML's flow style also starts with a brace, and its errors carry a line.
    # The C parser builds nested values by recursion, and would overflow its stack.
    if yaml_is_too_large(text, max_depth=_MAX_NESTING, max_characters=_ALIAS_ALLOWANCE + 10 * len(text)):
        raise ValueError(f"nested more than {_MAX_NESTING} levels deep, or its aliases stand for too many values")
    documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    if len(documents) > 1:
        raise ValueError("it holds several YAML documents")
    return documents[0] if documents else None


class _Plain:
    """Copies to JSON values with text keys, refusing aliases that loop or multiply without bound."""

    def __init__(self) -> None:
        self._left = _MAX_VALUES

    def of(self, value: Any, depth: int) -> Any:
        self._left -= 1
        if self._left < 0 or depth > _MAX_NESTING:
            raise ValueError(f"more than {_MAX_VALUES:,} values or {_MAX_NESTING} levels")
        if isinstance(value, dict):
            return {str(key): self.of(each, depth + 1) for key, each in value.items()}
        if isinstance(value, list):
            return [self.of(each, depth + 1) for each in value]
        is_plain = value is None or isinstance(value, str | int) or (isinstance(value, float) and value - value == 0)
        return value if is_plain else str(value)
