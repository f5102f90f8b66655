"""Looks at some of a table's rows for personal data that no name or tag gives away. No value is kept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tacit.cancellation import Cancellation
from tacit.catalog.model.keys import type_family
from tacit.catalog.model.sensitivity import has_private_name, personal_by_values
from tacit.catalog.model.types import Column, Table
from tacit.connectors.engine import Engine, QueryRequest
from tacit.references import TableName

_ROWS = 200
_ROWS_SEARCHED = 100_000
_CHARS = 300


@dataclass(frozen=True)
class Screener:
    _engine: Engine
    _seconds: float
    _stopping: Cancellation

    def personal_columns(self, name: TableName, table: Table, skipped: Collection[str]) -> dict[str, str]:
        """What kind of personal data each holds, by lower-case name. A view is not read."""
        columns = [c for c in table.columns if c.name.lower() not in skipped and _may_hide_some(c)]
        if not columns or "View" in table.sub_types:
            return {}
        dialect = self._engine.dialect
        values = self._read(columns, dialect.quote_name(name))
        if sparse := [column for column in columns if not values[column.name.lower()]]:
            names = [dialect.quote_identifier(column.name) for column in sparse]
            head = f"(SELECT {', '.join(names)} FROM {dialect.quote_name(name)} LIMIT {_ROWS_SEARCHED}) AS head"
            values |= self._read(sparse, f"{head} WHERE {' OR '.join(f'{each} IS NOT NULL' for each in names)}")
        return {column: kind for column, found in values.items() if (kind := personal_by_values(found))}

    def _read(self, columns: Sequence[Column], source: str) -> dict[str, list[str]]:
        quote = self._engine.dialect.quote_identifier
        texts = (f"substring(CAST({quote(column.name)} AS varchar), 1, {_CHARS})" for column in columns)
        sql = f"SELECT {', '.join(texts)} FROM {source} LIMIT {_ROWS}"
        rows = self._engine.execute(QueryRequest(sql, _ROWS, self._seconds, cancellation=self._stopping)).rows
        return {c.name.lower(): [row[at] for row in rows if row[at] is not None] for at, c in enumerate(columns)}


def _may_hide_some(column: Column) -> bool:
    # A card's number may have been read as an integer.
    may_be_card = column.type.lower() == "bigint"
    return not column.nested and not has_private_name(column) and (type_family(column.type) == "text" or may_be_card)
