"""Notices shapes of data that make a plain count or sum wrong: snapshots, versions, soft deletes and placeholders."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tacit.catalog.model.definitions import shown_value
from tacit.catalog.model.keys import looks_like_key, type_family, words_of
from tacit.catalog.model.sensitivity import has_private_name
from tacit.catalog.model.types import Column, Observation, Table
from tacit.references import quote_identifier
from tacit.sql.literals import PLACEHOLDER_DATE, typed_literal
from tacit.sql.periods import parse_moment
from tacit.sql.quoting import literal
from tacit.text.words import singular

_MIN_ROWS = 8
_MAX_CANDIDATES = 4
# The share of keys, or of pairs of key and date, that must fit a pattern.
_MOST = 0.7
_RARE = 0.3
_NUMBERS = ("integer", "number", "float")
_PLACEHOLDER_NUMBER = re.compile(r"(-1|-9+|9{2,})(\.0*|\.9+)?")
_PLACEHOLDER_TEXTS = ", ".join(map(literal, ("n/a", "#n/a", "null", "unknown", "missing", "tbd", "-", "?")))
_DELETED = frozenset({"deleted", "del", "removed", "archived", "purged", "void", "voided", "discarded"})
_VERSION = frozenset({"version", "ver", "revision", "rev"})
_CHANGED = frozenset({"updated", "modified", "changed", "cdc", "synced", "loaded", "ingested"})
_LEAST_DAYS = {"YEAR": 365, "QUARTER": 89, "MONTH": 28, "WEEK": 7}
_YES = ("true", "1", "y", "yes", "t")

Measure = Callable[[Mapping[Any, str]], dict[Any, Any]]
"""Computes each of some aggregates over the rows."""

MeasureGroups = Callable[[Sequence[str], Sequence[str], Mapping[Any, str]], dict[Any, Any]]
"""Groups the rows by some columns, computes some named aggregates for each group, and then aggregates those."""


@dataclass(frozen=True)
class ShapeObserver:
    """`columns` are those that may be read, and `distinct` counts the values of those that might be keys or dates."""

    table: Table
    columns: Sequence[Column]
    rows: int
    distinct: Mapping[str, int]
    measure: Measure
    measure_groups: MeasureGroups

    def observations(self) -> tuple[Observation, ...]:
        if self.rows < _MIN_ROWS or not self.columns:
            return ()
        repeats = next((found for key in self._keys() for found in self._repeats(key)), None)
        rest = [
            each
            for each in (*self._soft_deletes(), *self._placeholders())
            if not repeats or each.column != repeats.column
        ]
        return (*filter(None, [repeats]), *rest)

    @cached_property
    def _measured(self) -> dict[tuple[str, str], Any]:
        wanted = {("", "rows"): "count(*)"}
        for column in self.columns:
            name, family = quote_identifier(column.name), type_family(column.type)
            wanted[column.name, "filled"] = f"count({name})"
            if family in (*_NUMBERS, "time"):
                wanted[column.name, "low"] = f"CAST(min({name}) AS varchar)" if family == "time" else f"min({name})"
                wanted[column.name, "high"] = f"CAST(max({name}) AS varchar)" if family == "time" else f"max({name})"
            elif family == "text":
                is_placeholder = f"lower({name}) IN ({_PLACEHOLDER_TEXTS})"
                wanted[column.name, "placeholder"] = f"max(CASE WHEN {is_placeholder} THEN {name} END)"
            if self._is_flag(column):
                is_set = f"lower(CAST({name} AS varchar)) IN ({', '.join(map(literal, _YES))})"
                wanted[column.name, "set"] = f"count(CASE WHEN {is_set} THEN 1 END)"
                wanted[column.name, "yes"] = f"max(CASE WHEN {is_set} THEN CAST({name} AS varchar) END)"
        return self.measure(wanted)

    @property
    def _count(self) -> int:
        """Rows that are picked at random differ in number from one query to the next."""
        return int(self._measured["", "rows"])

    def _is_flag(self, column: Column) -> bool:
        is_plain = type_family(column.type) in ("integer", "text") and not looks_like_key(column)
        return column.type.lower() == "boolean" or (is_plain and 0 < self.distinct.get(column.name, 0) <= 2)

    def _of_family(self, *families: str) -> list[Column]:
        return [c for c in self.columns if type_family(c.type) in families and not has_private_name(c)]

    def _share(self, count: int) -> str:
        return f"{count / self.rows:.0%} of rows" if count * 200 > self.rows else "under 1% of rows"

    def _keys(self) -> list[tuple[str, ...]]:
        """Sets of columns that may name what the rows are about, the likeliest first."""
        repeating = [
            c for c in self._of_family("integer", "text", "uuid") if 1 < self.distinct.get(c.name, 0) < self.rows
        ]
        keys = [column.name for column in repeating if looks_like_key(column)][:_MAX_CANDIDATES]
        labels = [c.name for c in repeating if c.name not in keys and type_family(c.type) == "text"][:_MAX_CANDIDATES]
        first = [column.name for column in repeating[:1] if not self._is_flag(column)]
        return list(dict.fromkeys(filter(None, map(tuple, (first, keys[:1], keys, keys + labels[:1], labels[:2])))))

    def _repeats(self, key: tuple[str, ...]) -> Iterator[Observation]:
        """Why there are several rows for each key, the surest explanation first."""
        least_groups = max(self.distinct[name] for name in key)
        times = self._of_family("time")[:_MAX_CANDIDATES]
        filled = [column for column in times if self._measured[column.name, "filled"] == self._count]
        markers = {test: column for column, test, count in self._markers() if _MOST * least_groups <= count < self.rows}
        dates = [c for c in filled if 1 < self.distinct.get(c.name, 0) <= self.rows / least_groups / _MOST]
        numbers = [c for c in self._of_family("integer") if len(key) == 1 and self._may_number_versions(c, key[0])]
        stamps = filled if len(key) == 1 and self._is_own_key(key[0], filled) else []
        ordered = list({column.name: column for column in (*numbers, *dates, *stamps)}.values())
        if not (markers or ordered):
            return
        inner = ["count(*) AS n"]
        outer: dict[Any, str] = {"groups": "count(*)", "rows": "sum(n)", "longest": "max(n)"}
        for place, test in enumerate(markers):
            inner.append(f"count(CASE WHEN {test} THEN 1 END) AS m{place}")
            outer[test] = f"CASE WHEN max(m{place}) = 1 THEN CAST(sum(m{place}) AS bigint) ELSE 0 END"
        for place, column in enumerate(ordered):
            name = quote_identifier(column.name)
            inner += [f"count(DISTINCT {name}) AS d{place}", f"min({name}) AS l{place}", f"max({name}) AS h{place}"]
            outer[column.name, "unique"] = f"sum(d{place}) >= 0.98 * sum(n)"
            if column in numbers:
                is_run = f"l{place} <= 1 AND h{place} - l{place} + 1 = n"
                outer[column.name, "counts up"] = f"count(CASE WHEN {is_run} THEN 1 END) >= {_MOST} * count(*)"
        for place, column in enumerate(filled if numbers else ()):
            inner.append(f"count(DISTINCT {quote_identifier(column.name)}) AS t{place}")
            outer[column.name, "varies"] = f"sum(t{place}) - count(*) >= {_MOST} * (sum(n) - count(*))"
        seen, per = self.measure_groups(key, inner, outer), ", ".join(key)
        groups, rows = int(seen["groups"]), int(seen["rows"] or 0)
        if rows <= groups:
            return
        for test, column in markers.items():
            if seen[test] >= _MOST * groups:
                text = f"likely keeps old versions: each {per} has one row where {test}"
                yield Observation("versions", column.name, key, text, {"always": test})
        for column in numbers:
            # The lines of an order count up too, but they share its date.
            is_history = _is_named(column, _VERSION) or any(seen[each.name, "varies"] for each in filled)
            if seen[column.name, "unique"] and seen[column.name, "counts up"] and is_history:
                text = f"likely keeps old versions: {column.name} counts up for each {per}"
                yield Observation("versions", column.name, key, text, _latest(key, column))
        for column in dates:
            is_dense = (
                rows >= _MOST * groups * seen["longest"] and seen["longest"] >= _MOST * self.distinct[column.name]
            )
            if seen[column.name, "unique"] and is_dense:
                text = f"one row per {per} on each {column.name}: if these are snapshots, read one date at a time"
                yield Observation("snapshot", column.name, key, text, {"snapshot": column.name}, self._grain(column))
        for column in sorted(stamps, key=lambda column: not _is_named(column, _CHANGED)):
            if seen[column.name, "unique"]:
                text = f"likely a change feed: {rows / groups:.1f} rows per {per}, the latest by {column.name}"
                yield Observation("change_feed", column.name, key, text, _latest(key, column))

    def _grain(self, column: Column) -> str:
        """By the average gap between its dates."""
        first, last = (parse_moment(self._measured[column.name, end]) for end in ("low", "high"))
        gap = (last - first).days / (self.distinct[column.name] - 1) if first and last else 0
        return next((grain for grain, days in _LEAST_DAYS.items() if gap >= days), "DAY")

    def _markers(self) -> Iterator[tuple[Column, str, int]]:
        """Tests that may pick out a key's current row, with about how many rows pass."""
        for column in self._of_family("time")[:_MAX_CANDIDATES]:
            name, high = quote_identifier(column.name), self._measured[column.name, "high"] or ""
            if (filled := self._measured[column.name, "filled"]) < self._count:
                yield column, f"{name} IS NULL", self._count - filled
            elif PLACEHOLDER_DATE.fullmatch(high):
                yield column, f"{name} >= {typed_literal(high[:10], column.type)}", self.rows - 1
        for column in [column for column in self.columns if self._is_flag(column)][:_MAX_CANDIDATES]:
            if (yes := self._measured[column.name, "yes"]) and not self._measured.get((column.name, "low")):
                test = f"{quote_identifier(column.name)} = {typed_literal(yes, column.type)}"
                yield column, test, self._measured[column.name, "set"]

    def _may_number_versions(self, column: Column, key: str) -> bool:
        low, high = self._measured[column.name, "low"], self._measured[column.name, "high"]
        return (
            column.name != key
            and low in (0, 1)
            and low < high <= self.rows - self.distinct[key] + 1
            and (_is_named(column, _VERSION) or not (looks_like_key(column) or self._has_row_id))
        )

    @property
    def _has_row_id(self) -> bool:
        return any(self.distinct.get(column.name) == self.rows for column in self.columns if looks_like_key(column))

    def _is_own_key(self, name: str, times: Sequence[Column]) -> bool:
        """Whether a row for each value is what a reader would expect: `claim_no` in `claims`, but not in `payments`."""
        subject, stem = [*map(singular, words_of(self.table.short_name))], words_of(name)[:-1]
        is_namesake = looks_like_key(Column(name)) and (not stem or list(stem) == subject[-len(stem) :])
        return is_namesake or (not self._has_row_id and any(_is_named(column, _CHANGED) for column in times))

    def _soft_deletes(self) -> Iterator[Observation]:
        for column in self.columns:
            name, filled = quote_identifier(column.name), self._measured[column.name, "filled"]
            is_named = _is_named(column, _DELETED)
            if is_named and (yes := self._measured.get((column.name, "yes"))):
                value, share = typed_literal(yes, column.type), self._share(self._measured[column.name, "set"])
                test = f"{name} {'<>' if filled == self._count else 'IS DISTINCT FROM'} {value}"
                text = f"likely soft deletes: {column.name} = {value} on {share}"
                yield Observation("soft_delete", column.name, (), text, {"always": test})
            elif column in self._of_family("time") and 0 < filled < self._count * (1 if is_named else _RARE):
                how_sure = "likely" if is_named else "perhaps"
                text = f"{how_sure} soft deletes: {column.name} is set on {self._share(filled)}"
                yield Observation("soft_delete", column.name, (), text, {"always": f"{name} IS NULL"})

    def _placeholders(self) -> Iterator[Observation]:
        suspects = dict(enumerate(self._suspect_values()))
        wanted = {}
        for place, (column, value) in suspects.items():
            name, sql = quote_identifier(column.name), typed_literal(value, column.type)
            wanted[place, "rows"] = f"count(CASE WHEN {name} = {sql} THEN 1 END)"
            for end in ("min", "max") if type_family(column.type) != "text" else ():
                wanted[place, end] = f"{end}(CASE WHEN {name} <> {sql} THEN {name} END)"
        seen = self.measure(wanted) if wanted else {}
        for place, (column, value) in suspects.items():
            others = seen.get((place, "min")), seen.get((place, "max"))
            if seen[place, "rows"] > 1 and _stands_apart(column, value, *others):
                text = (
                    f"{column.name} {shown_value(value)} looks like a placeholder ({self._share(seen[place, 'rows'])})"
                )
                yield Observation("placeholder", column.name, (), text, {"column": column.name, "missing": [value]})

    def _suspect_values(self) -> Iterator[tuple[Column, str]]:
        """Values that are customary for "not known", and are the least or greatest of their column."""
        for column in self.columns:
            if text := self._measured.get((column.name, "placeholder")):
                yield column, text
            pattern = PLACEHOLDER_DATE if type_family(column.type) == "time" else _PLACEHOLDER_NUMBER
            for end in dict.fromkeys(str(self._measured.get((column.name, end))) for end in ("low", "high")):
                if pattern.fullmatch(end):
                    yield column, re.sub(r"\.0*$", "", end)


def _stands_apart(column: Column, value: str, low: Any, high: Any) -> bool:
    """Whether it lies too far from the other values, which run from `low` to `high`, to be one of them."""
    family = type_family(column.type)
    if family == "text" or low is None:
        return family == "text"
    if family == "time":
        return min(abs(int(value[:4]) - int(str(end)[:4])) for end in (low, high)) > 1
    number, low, high = float(value), float(low), float(high)
    return number < 0 <= low or max(low - number, number - high) > (high - low) / 2 > 0


def _is_named(column: Column, words: frozenset[str]) -> bool:
    return not words.isdisjoint(words_of(column.name))


def _latest(key: tuple[str, ...], by: Column) -> dict[str, Any]:
    return {"latest": {"key": list(key), "by": by.name}}
