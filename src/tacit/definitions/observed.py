"""What the data says about a rule when it is saved, so that the checks know which other forms of a query meet it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tacit.catalog.model.definitions import SqlDefinition
from tacit.catalog.model.types import Table
from tacit.errors import TacitError
from tacit.references import quote_identifier
from tacit.sql.literals import is_temporal, typed_literal

Row = Callable[[str], Sequence[Any]]
"""Runs a query and gives its one row."""

_MAX_ROWS = 1_000_000
_MAX_COLUMNS = 60
_GRAINS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY")
_UNORDERED = re.compile("array|map|row|json|varbinary", re.IGNORECASE)


def with_observations(rule: SqlDefinition, table: Table, row: Row) -> SqlDefinition:
    """Unchanged where the table is too large or too slow to read: the checks then assume less."""
    observe = {"latest": _versions, "snapshot": _grain, "codes": _codes}.get(rule.kind)
    try:
        return observe(rule, table, row) if observe else rule
    except TacitError:
        return rule


def _versions(rule: SqlDefinition, table: Table, row: Row) -> SqlDefinition:
    plain = [each.name.lower() for each in table.columns if not each.nested and not _UNORDERED.match(each.type)]
    names = [name for name in plain if name not in rule.columns][:_MAX_COLUMNS]
    window, inner, outer = rule.version_order, "", ""
    for position, name in enumerate(map(quote_identifier, names)):
        own, newest = f"c{position}", f"n{position}"
        inner += f", {name} AS {own}, first_value({name}) OVER {window} AS {newest}"
        changed = _count(f"{own} IS DISTINCT FROM {newest}")
        is_end_date = f"{_count(f'old AND {own} IS NULL')} = 0 AND count({own}) < count(*)"
        # As text, since Postgres has no minimum of booleans.
        text = f"CAST({newest} AS varchar)"
        is_flag = f"{changed} = {_count('old')} AND min({text}) = max({text})"
        outer += f", {changed} = 0, ({is_end_date}) OR ({is_flag})"
    sample = f"SELECT * FROM {rule.table} LIMIT {_MAX_ROWS}"
    ranked = f"SELECT row_number() OVER {window} > 1 AS old{inner} FROM ({sample}) s"
    rows, old, *verdicts = row(f"SELECT count(*), {_count('old')}{outer} FROM ({ranked}) r")
    if not old or rows >= _MAX_ROWS:
        return rule
    stable = tuple(name for name, same in zip(names, verdicts[::2], strict=True) if same)
    markers = tuple(name for name, marks in zip(names, verdicts[1::2], strict=True) if marks and name not in stable)
    return replace(rule, stable=stable, markers=markers)


def _count(condition: str) -> str:
    """Postgres has no `count_if`."""
    return f"count(CASE WHEN {condition} THEN 1 END)"


def _grain(rule: SqlDefinition, table: Table, row: Row) -> SqlDefinition:
    column = table.column(rule.column)
    if column is None or not is_temporal(column.type):
        return rule
    counts = "".join(f", count(DISTINCT date_trunc('{grain.lower()}', d))" for grain in _GRAINS)
    dates = f"SELECT DISTINCT {quote_identifier(rule.column.lower())} AS d FROM {rule.table}"
    snapshots, *stretches = row(f"SELECT count(d){counts} FROM ({dates}) s")
    # Two dates are no pattern.
    if snapshots < 3:
        return rule
    grains = (grain for grain, count in zip(_GRAINS, stretches, strict=True) if count == snapshots)
    return replace(rule, grain=next(grains, "SECOND"))


def _codes(rule: SqlDefinition, table: Table, row: Row) -> SqlDefinition:
    column = table.column(rule.column)
    if column is None:
        return rule
    listed = ", ".join(typed_literal(value, column.type) for value in rule.values)
    others = f"SELECT 1 AS one FROM {rule.table} WHERE {quote_identifier(rule.column.lower())} NOT IN ({listed})"
    return replace(rule, exhaustive=not row(f"SELECT count(*) FROM ({others} LIMIT 1) s")[0])
