"""The engine that is a Trino cluster."""

from collections import defaultdict
from collections.abc import Generator
from typing import Any

from tacit.config.toolkits import TrinoInstance
from tacit.connectors.engine import (
    ALL_ROWS,
    ColumnInfo,
    ColumnStatistics,
    QueryError,
    QueryRequest,
    QueryResult,
    TableInfo,
    TableStatistics,
)
from tacit.connectors.trino_protocol import TrinoClient
from tacit.references import TableName, quote_identifier
from tacit.sql.dialect import TRINO
from tacit.sql.quoting import literal


class TrinoEngine:
    dialect = TRINO

    def __init__(self, config: TrinoInstance) -> None:
        self._client = TrinoClient(config)
        self._timeout = config.timeout.total_seconds()
        self.default_catalog = config.catalog.lower() if config.catalog else None
        self.default_schema = config.schema_.lower() if config.schema_ else None

    def execute(self, request: QueryRequest) -> QueryResult:
        return self._client.run(request)

    def stream(self, request: QueryRequest) -> Generator[QueryResult, None, None]:
        return self._client.stream(request)

    def catalogs(self, *, user: str | None = None) -> list[str]:
        return self._names("SHOW CATALOGS", user)

    def schemas(self, catalog: str, *, user: str | None = None) -> list[str]:
        names = self._names(f"SHOW SCHEMAS FROM {quote_identifier(catalog)}", user)
        return [name for name in names if name != "information_schema"]

    def table_names(self, catalog: str, schema: str, *, user: str | None = None) -> list[str]:
        return self._names(f"SHOW TABLES FROM {quote_identifier(catalog)}.{quote_identifier(schema)}", user)

    def tables(self, catalog: str, schema: str) -> list[TableInfo]:
        kinds = self._rows(
            f"SELECT table_name, table_type FROM {quote_identifier(catalog)}.information_schema.tables "
            f"WHERE table_schema = {literal(schema)}"
        )
        if not kinds:
            # An empty schema lists nothing, and a missing one raises.
            self.table_names(catalog, schema)
            return []
        columns = self._columns(catalog, f"table_schema = {literal(schema)}", None)
        comments = self._comments(catalog, schema)
        views = {name for name, kind in kinds if kind == "VIEW"} | self._materialized_views(catalog, schema)
        return [
            TableInfo(TableName(catalog, schema, name), tuple(columns[name]), comments.get(name), name in views)
            for name, _ in sorted(kinds)
        ]

    def table(self, name: TableName, *, user: str | None = None) -> TableInfo | None:
        condition = f"table_schema = {literal(name.schema)} AND table_name = {literal(name.table)}"
        try:
            columns = self._columns(name.catalog, condition, user)[name.table]
        except QueryError as error:
            if error.name in ("CATALOG_NOT_FOUND", "SCHEMA_NOT_FOUND"):
                return None
            raise
        if not columns:
            return None
        views = f"SELECT 1 FROM {quote_identifier(name.catalog)}.information_schema.tables WHERE {condition}"
        is_view = self._rows(f"{views} AND table_type = 'VIEW'", user) or self._materialized_views(*name)
        return TableInfo(name, tuple(columns), is_view=bool(is_view))

    def statistics(self, name: TableName) -> TableStatistics:
        row_count, columns = None, {}
        for column, _, distinct, nulls, rows, low, high, *_ in self._rows(f"SHOW STATS FOR {name.sql}"):
            if column is None:
                row_count = _count(rows)
            elif any(value is not None for value in (distinct, nulls, low, high)):
                columns[column] = ColumnStatistics(_count(distinct), _number(nulls), low, high)
        return TableStatistics(row_count, columns)

    def close(self) -> None:
        self._client.close()

    def _columns(self, catalog: str, condition: str, user: str | None) -> dict[str, list[ColumnInfo]]:
        rows = self._rows(
            "SELECT table_name, ordinal_position, column_name, data_type, is_nullable, comment "
            f"FROM {quote_identifier(catalog)}.information_schema.columns WHERE {condition}",
            user,
        )
        columns = defaultdict(list)
        for table, _, name, type_, nullable, comment in sorted(rows, key=lambda row: row[:2]):
            columns[table].append(ColumnInfo(name, type_, nullable != "NO", comment or None))
        return columns

    def _materialized_views(self, catalog: str, schema: str, table: str = "") -> set[str]:
        """`information_schema` lists them as tables, but reading a stale one runs its query."""
        try:
            rows = self._rows(
                "SELECT name FROM system.metadata.materialized_views "
                f"WHERE catalog_name = {literal(catalog)} AND schema_name = {literal(schema)}"
                + (f" AND name = {literal(table)}" if table else "")
            )
        except QueryError as error:
            if error.name == "PERMISSION_DENIED":
                return set()
            raise
        return {name for (name,) in rows}

    def _comments(self, catalog: str, schema: str) -> dict[str, str]:
        try:
            rows = self._rows(
                "SELECT table_name, comment FROM system.metadata.table_comments "
                f"WHERE catalog_name = {literal(catalog)} AND schema_name = {literal(schema)}"
            )
        except QueryError as error:
            if error.name == "PERMISSION_DENIED":
                return {}
            raise
        return {name: comment for name, comment in rows if comment}

    def _names(self, sql: str, user: str | None) -> list[str]:
        return sorted(row[0] for row in self._rows(sql, user))

    def _rows(self, sql: str, user: str | None = None) -> list[list[Any]]:
        return self.execute(QueryRequest(sql, ALL_ROWS, self._timeout, user=user)).rows


def _number(value: Any) -> float | None:
    """An unknown statistic is NULL or the text `NaN`."""
    return float(value) if isinstance(value, int | float) else None


def _count(value: Any) -> int | None:
    return None if (number := _number(value)) is None else round(number)
