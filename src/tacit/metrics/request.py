"""What `metric_query` is asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tacit.catalog.model.semantics import METRIC_TIME
from tacit.errors import InvalidArguments
from tacit.sql.tokens import dotted_name, tokenize

DATE_GRAINS = ("day", "week", "month", "quarter", "year")
GRAINS = ("second", "minute", "hour", *DATE_GRAINS)

_DBT_GRAIN = re.compile(rf"(.+__.+|{METRIC_TIME})__({'|'.join(GRAINS)})")
_ORDER = re.compile(r"(?is)(-)?\s*(.*?)(?:\s+(asc|desc))?")


@dataclass(frozen=True)
class MetricRequest:
    metrics: Sequence[str]
    by: Sequence[str] = ()
    where: Sequence[str] = ()
    order_by: Sequence[str] = ()
    limit: int = 0


@dataclass(frozen=True)
class Grouping:
    """An entry of `by`."""

    parts: tuple[str, ...]
    grain: str

    @classmethod
    def parse(cls, written: str) -> "Grouping":
        """`COLUMN`, `COLUMN:GRAIN`, or dbt's `entity__dimension__grain`."""
        text = written.strip().lower()
        name, colon, grain = text.rpartition(":")
        if not colon or text.endswith('"'):
            name, grain = found.groups() if (found := _DBT_GRAIN.fullmatch(text)) else (text, "")
        elif (grain := grain.strip()) not in GRAINS:
            raise InvalidArguments(f"{grain[:40]!r} is no time grain.", hint=f"Grains: {', '.join(GRAINS)}.")
        tokens = tokenize(name)
        parts, after = dotted_name(tokens, 0)
        return cls(parts if parts and after == len(tokens) else tuple(name.strip().split(".")), grain)

    @property
    def name(self) -> str:
        return self.parts[-1].rpartition("__")[2] or self.parts[-1]


def parse_order(written: str) -> tuple[str, bool]:
    """The name in `-NAME` or `NAME desc`, and whether the order is descending."""
    found = _ORDER.fullmatch(written.strip())
    assert found
    return found[2], bool(found[1]) or (found[3] or "").lower() == "desc"
