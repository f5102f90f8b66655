"""Learns one table's values, ranges, keys and shape: from statistics, then from a bounded number of rows."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from tacit.cancellation import Cancellation
from tacit.catalog.ingest.aspects import clean
from tacit.catalog.ingest.observations import ShapeObserver
from tacit.catalog.model.facets import ColumnProfile, Profile
from tacit.catalog.model.keys import looks_like_key, type_family, words_of
from tacit.catalog.model.sensitivity import has_private_name
from tacit.catalog.model.types import Column, ColumnValues, Observation, Table, ValueRange
from tacit.clock import now
from tacit.config.catalog import ValueSection
from tacit.connectors.engine import ColumnStatistics, Engine, QueryError, QueryRequest, TableStatistics
from tacit.references import TableName, quote_identifier
from tacit.sql.dialect import Dialect

log = logging.getLogger(__name__)

MAX_COLUMNS = 100
MAX_VALUE_CHARS = 80

_MAX_ROWS = 100_000
_MAX_LOCAL_ROWS = 5_000_000
_MAX_GROUPED_ROWS = 1_000_000
# Each exact distinct count is a stage of its own in Trino.
_MAX_EXACT_COUNTS = 12
# A table that can't be read whole gives incomplete answers however much of it is read.
_ROWS_OF_A_LARGE_TABLE = 10_000
_ISO_DATE = re.compile(r"\d{4}-\d{2}-\d{2}")
_NUMBERS = ("integer", "number", "float")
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


@dataclass(frozen=True)
class _Rows:
    """The rows of a table that are read: at most `limit`, and one more to show that there are others."""

    engine: Engine
    name: TableName
    columns: Sequence[Column]
    limit: int
    seconds: float
    stopping: Cancellation
    percent: float | None = None
    """How many of them to pick, all along the table. Otherwise its first rows are read."""

    def are_all(self, count: int) -> bool:
        """Whether a read of this many rows was of the whole table."""
        return count <= self.limit and self.percent is None

    def measure(self, aggregates: Mapping[Any, str]) -> dict[Any, Any]:
        picked = f" TABLESAMPLE BERNOULLI ({self.percent:.6f})" if self.percent else ""
        return self._ask(aggregates, f"SELECT {self._listed} FROM {self.name.sql}{picked} LIMIT {self.limit + 1}")

    def measure_groups(self, key: Sequence[str], inner: Sequence[str], outer: Mapping[Any, str]) -> dict[Any, Any]:
        """Over the first rows, since picking some would break up the groups."""
        first = f"SELECT {self._listed} FROM {self.name.sql} LIMIT {min(self.limit, _MAX_GROUPED_ROWS) + 1}"
        grouped_by = ", ".join(map(quote_identifier, key))
        return self._ask(outer, f"SELECT {', '.join(inner)} FROM ({first}) AS head GROUP BY {grouped_by}")

    @property
    def _listed(self) -> str:
        return ", ".join(quote_identifier(column.name) for column in self.columns)

    def _ask(self, aggregates: Mapping[Any, str], source: str) -> dict[Any, Any]:
        sql = f"SELECT {', '.join(aggregates.values())} FROM ({source}) AS sampled"
        answers = self.engine.execute(QueryRequest(sql, 1, self.seconds, cancellation=self.stopping)).rows[0]
        return dict(zip(aggregates, answers, strict=True))


@dataclass(frozen=True)
class Sampler:
    _engine: Engine
    _settings: ValueSection
    _stopping: Cancellation
    _is_local: bool

    def profile(self, name: TableName, table: Table, private: Collection[str]) -> Profile:
        """A view is not read, even a materialized one: its first rows may cost a scan of everything beneath it."""
        statistics, observed_at = self._statistics(name), now()
        plain = [c for c in table.columns if not c.nested and c.name.lower() not in private]
        usable = ("integer", "number", "text", "uuid", "time")
        columns = sorted((c for c in plain if type_family(c.type) in usable), key=lambda c: not _is_key(c, table))
        columns = [
            c for c in columns if _is_key(c, table) or not (has_private_name(c) or type_family(c.type) == "number")
        ]
        seen = [_Seen(column, place < _MAX_EXACT_COUNTS) for place, column in enumerate(columns[:MAX_COLUMNS])]
        rows = self._rows(name, columns[:MAX_COLUMNS], statistics.row_count)
        count, observations = None, tuple[Observation, ...]()
        if seen and "View" not in table.sub_types:
            count = _measure(rows, seen)
            self._list_values(rows, [s for s in seen if self._has_few(s, table, statistics)])
            observations = _observe(table, replace(rows, columns=_shaping(plain)), count, seen)
        whole = count is not None and rows.are_all(count)
        profiles = {
            s.column.name.lower(): _profile(
                s, statistics.columns.get(s.column.name, _NO_STATISTICS), whole, observed_at
            )
            for s in seen
        }
        ranges = {} if "View" in table.sub_types else _number_ranges(rows, plain, observed_at)
        for column in plain:
            known = profiles.get(column.name.lower(), ColumnProfile())
            values = self._known_values(column, statistics, whole, observed_at) or known.values
            profiles[column.name.lower()] = replace(known, values=values, number_range=ranges.get(column.name))
        useful = {column: profile for column, profile in profiles.items() if profile != ColumnProfile()}
        return Profile(count if whole else statistics.row_count, useful, observations)

    def _known_values(
        self, column: Column, statistics: TableStatistics, whole: bool, observed_at: datetime
    ) -> ColumnValues | None:
        """The planner's values come from all over a table, so they beat those of its first rows."""
        known = statistics.columns.get(column.name, _NO_STATISTICS)
        is_wanted = known.is_enum or (not whole and type_family(column.type) == "text")
        if not is_wanted or has_private_name(column) or not 0 < len(known.values) <= self._settings.max_values:
            return None
        is_plain = all(len(value) <= MAX_VALUE_CHARS and clean(value) == value.strip() for value in known.values)
        return ColumnValues(known.values, known.is_enum, observed_at, "statistics") if is_plain else None

    def _rows(self, name: TableName, columns: Sequence[Column], in_all: int | None) -> _Rows:
        limit = self._settings.max_rows or (_MAX_LOCAL_ROWS if self._is_local else _MAX_ROWS)
        rows = _Rows(self._engine, name, columns, limit, self._settings.timeout.total_seconds(), self._stopping)
        if in_all is None or in_all <= limit:
            return rows
        if self._is_local:
            # Files are often in date order, so their first rows would show only the first days.
            return replace(rows, limit=in_all, percent=100 * min(limit, _MAX_GROUPED_ROWS) / in_all)
        return replace(rows, limit=min(limit, _ROWS_OF_A_LARGE_TABLE))

    def _statistics(self, name: TableName) -> TableStatistics:
        try:
            return self._engine.statistics(name)
        except QueryError:
            return TableStatistics()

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

    def _list_values(self, rows: _Rows, few: Sequence[_Seen]) -> None:
        if not few:
            return
        lists = [f"array_agg(DISTINCT CAST({quote_identifier(one.column.name)} AS varchar))" for one in few]
        for one, found in zip(few, rows.measure(dict(enumerate(lists))).values(), strict=True):
            values = [value for value in found or () if value is not None]
            if 0 < len(values) <= self._settings.max_values and all(clean(value) == value.strip() for value in values):
                one.values = sorted(values, key=int if type_family(one.column.type) == "integer" else None)


def _measure(rows: _Rows, seen: Sequence[_Seen]) -> int:
    wanted = {
        (place, field): sql
        for place, one in enumerate(seen)
        for field, sql in _measures(one, rows.engine.dialect).items()
    }
    answers = rows.measure({None: "count(*)", **wanted})
    for place, field in wanted:
        setattr(seen[place], field, answers[place, field])
    return int(answers[None])


def _number_ranges(rows: _Rows, columns: Sequence[Column], observed_at: datetime) -> dict[str, ValueRange]:
    numbers = [c for c in columns if type_family(c.type) in _NUMBERS and not has_private_name(c)][:MAX_COLUMNS]
    if not numbers:
        return {}
    wanted = {(c.name, end): f"{end}({quote_identifier(c.name)})" for c in numbers for end in ("min", "max")}
    try:
        answers = replace(rows, columns=numbers).measure({None: "count(*)", **wanted})
    except QueryError as error:
        log.info("The numbers of %s were not measured: %s", rows.name, error.name)
        return {}
    whole = rows.are_all(answers[None])
    ends = {c.name: (answers[c.name, "min"], answers[c.name, "max"]) for c in numbers}
    return {
        name: ValueRange(str(low), str(high), whole, observed_at, "scan" if whole else "sample")
        for name, (low, high) in ends.items()
        if low is not None
    }


def _shaping(columns: Sequence[Column]) -> list[Column]:
    """Of a column with a private name only dates are read, since a date of birth often has a placeholder."""
    plain = [c for c in columns if type_family(c.type) not in ("other", "") or c.type.lower() == "boolean"]
    return [c for c in plain if type_family(c.type) == "time" or not has_private_name(c)][:MAX_COLUMNS]


def _observe(table: Table, rows: _Rows, count: int, seen: Sequence[_Seen]) -> tuple[Observation, ...]:
    distinct = {one.column.name: one.distinct for one in seen}
    try:
        return ShapeObserver(table, rows.columns, count, distinct, rows.measure, rows.measure_groups).observations()
    except QueryError as error:
        # The values and ranges are worth keeping without them.
        log.info("The shape of %s was not observed: %s", rows.name, error.name)
        return ()


def _is_key(column: Column, table: Table) -> bool:
    return column.name in table.primary_key or looks_like_key(column)


def _measures(seen: _Seen, dialect: Dialect) -> dict[str, str]:
    name, family = quote_identifier(seen.column.name), type_family(seen.column.type)
    measures = {
        "filled": f"count({name})",
        "distinct": f"count(DISTINCT {name})" if seen.exact else dialect.rough_distinct.format(name),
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
