"""Learns one table's values, date ranges and keys: from statistics, then from a bounded number of rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tacit.cancellation import Cancellation
from tacit.catalog.ingest.aspects import clean
from tacit.catalog.model.facets import ColumnProfile, Profile
from tacit.catalog.model.keys import looks_like_key, type_family, words_of
from tacit.catalog.model.sensitivity import has_private_name
from tacit.catalog.model.types import Column, ColumnValues, Table, ValueRange
from tacit.clock import now
from tacit.config.catalog import ValueSection
from tacit.connectors.engine import ColumnStatistics, Engine, QueryError, QueryRequest, TableStatistics
from tacit.references import TableName, quote_identifier

MAX_COLUMNS = 100
MAX_VALUE_CHARS = 80

# Each exact distinct count is a stage of its own in Trino.
_MAX_EXACT_COUNTS = 12
# A table that can't be read whole gives incomplete answers however much of it is read.
_ROWS_OF_A_LARGE_TABLE = 10_000
_ISO_DATE = re.compile(r"\d{4}-\d{2}-\d{2}")
_NO_STATISTICS = ColumnStatistics()


@dataclass
class _Seen:
    """What the sampled rows showed of one column."""

    column: Column
    exact: bool
    filled: int = 0
    distinct: int = 0
    low: Any = None
    high: Any = None
    longest: int | None = None
    values: list[str] | None = None


class Sampler:
    def __init__(self, engine: Engine, settings: ValueSection, stopping: Cancellation) -> None:
        self._engine = engine
        self._settings = settings
        self._stopping = stopping

    def profile(self, name: TableName, table: Table, private: Collection[str]) -> Profile:
        """A view is not read: its first rows may cost a scan of everything beneath it."""
        statistics, observed_at = self._statistics(name), now()
        usable = ("integer", "number", "text", "uuid", "time")
        columns = [c for c in table.columns if not c.nested and c.name.lower() not in private]
        columns = sorted((c for c in columns if type_family(c.type) in usable), key=lambda c: not _is_key(c, table))
        columns = [
            c for c in columns if _is_key(c, table) or not (has_private_name(c) or type_family(c.type) == "number")
        ]
        seen = [_Seen(column, place < _MAX_EXACT_COUNTS) for place, column in enumerate(columns[:MAX_COLUMNS])]
        limit = self._settings.max_rows
        if statistics.row_count is not None and statistics.row_count > limit:
            limit = min(limit, _ROWS_OF_A_LARGE_TABLE)
        rows = None
        if seen and "View" not in table.sub_types:
            rows = self._measure(name, seen, limit)
            self._list_values(name, [s for s in seen if self._has_few(s, table, statistics)], limit)
        whole = rows is not None and rows <= limit
        profiles = {
            s.column.name.lower(): _profile(
                s, statistics.columns.get(s.column.name, _NO_STATISTICS), whole, observed_at
            )
            for s in seen
        }
        useful = {column: profile for column, profile in profiles.items() if profile != ColumnProfile()}
        return Profile(rows if whole else statistics.row_count, useful)

    def _statistics(self, name: TableName) -> TableStatistics:
        try:
            return self._engine.statistics(name)
        except QueryError:
            return TableStatistics()

    def _measure(self, name: TableName, seen: Sequence[_Seen], limit: int) -> int:
        measures = [(one, field, sql) for one in seen for field, sql in _measures(one).items()]
        rows, *answers = self._ask(name, ["count(*)", *(sql for _, _, sql in measures)], seen, limit)
        for (one, field, _), answer in zip(measures, answers, strict=True):
            setattr(one, field, answer)
        return int(rows)

    def _has_few(self, seen: _Seen, table: Table, statistics: TableStatistics) -> bool:
        column, family = seen.column, type_family(seen.column.type)
        in_all = statistics.columns.get(column.name, _NO_STATISTICS).distinct_values or 0
        roughly_few = (
            0 < max(seen.distinct, in_all) <= self._settings.max_values * (1 if seen.exact and not in_all else 2)
        )
        if not roughly_few or has_private_name(column) or _is_dated(seen):
            return False
        if family == "integer":
            # Codes repeat. Numbers that are measures or keys are not worth listing.
            return not _is_key(column, table) and seen.distinct <= 12 and seen.filled >= 5 * seen.distinct
        return family == "text" and (seen.longest or 0) <= MAX_VALUE_CHARS

    def _list_values(self, name: TableName, few: Sequence[_Seen], limit: int) -> None:
        if not few:
            return
        lists = [f"array_agg(DISTINCT CAST({quote_identifier(one.column.name)} AS varchar))" for one in few]
        for one, found in zip(few, self._ask(name, lists, few, limit), strict=True):
            values = [value for value in found or () if value is not None]
            if 0 < len(values) <= self._settings.max_values and all(clean(value) == value.strip() for value in values):
                one.values = sorted(values, key=int if type_family(one.column.type) == "integer" else None)

    def _ask(self, name: TableName, aggregates: Sequence[str], seen: Sequence[_Seen], limit: int) -> list[Any]:
        columns = ", ".join(quote_identifier(one.column.name) for one in seen)
        sql = f"SELECT {', '.join(aggregates)} FROM (SELECT {columns} FROM {name.sql} LIMIT {limit + 1}) AS sampled"
        seconds = self._settings.timeout.total_seconds()
        return self._engine.execute(QueryRequest(sql, 1, seconds, cancellation=self._stopping)).rows[0]


def _is_key(column: Column, table: Table) -> bool:
    return column.name in table.primary_key or looks_like_key(column)


def _measures(seen: _Seen) -> dict[str, str]:
    name, family = quote_identifier(seen.column.name), type_family(seen.column.type)
    measures = {
        "filled": f"count({name})",
        "distinct": f"count(DISTINCT {name})" if seen.exact else f"approx_distinct({name})",
    }
    if family == "text":
        measures["longest"] = f"max(length({name}))"
    named_as_date = not {"date", "day", "dt", "ds", "at"}.isdisjoint(words_of(seen.column.name))
    if family == "time" or (family == "text" and named_as_date):
        measures |= {"low": f"min({name})", "high": f"max({name})"}
    return measures


def _is_dated(seen: _Seen) -> bool:
    return all(isinstance(end, str) and _ISO_DATE.match(end) for end in (seen.low, seen.high))


def _profile(seen: _Seen, statistics: ColumnStatistics, whole: bool, observed_at: datetime) -> ColumnProfile:
    span = None
    if not whole and type_family(seen.column.type) == "time" and statistics.low and statistics.high:
        span = ValueRange(_trimmed(statistics.low), _trimmed(statistics.high), False, observed_at, "statistics")
    elif _is_dated(seen):
        span = ValueRange(_trimmed(seen.low), _trimmed(seen.high), whole, observed_at, "scan" if whole else "sample")
    unique = None
    if seen.distinct < seen.filled * (1 if seen.exact else 0.5):
        unique = False
    elif whole and seen.exact and seen.filled > 1:
        unique = True
    values = (
        ColumnValues(tuple(seen.values), whole, observed_at, "scan" if whole else "sample") if seen.values else None
    )
    return ColumnProfile(values, span, unique)


def _trimmed(moment: str) -> str:
    return re.sub(r"\.0+\b", "", moment)
