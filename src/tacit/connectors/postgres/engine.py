"""The engine that is a Postgres database. Its one catalog is the database."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

from tacit.config.toolkits import PostgresInstance
from tacit.connectors.engine import ALL_ROWS, QueryError, QueryRequest, QueryResult, TableInfo, TableStatistics
from tacit.connectors.postgres.metadata import SystemCatalog
from tacit.connectors.postgres.sessions import OWN_STATEMENT_MARK, SessionPool
from tacit.connectors.postgres.spelling import respellings
from tacit.errors import Unauthorized, Unavailable
from tacit.references import TableName
from tacit.sql.dialect import POSTGRES
from tacit.sql.quoting import splice
from tacit.sql.statement import Statement

_UNKNOWN_NAMES = ("TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND", "CATALOG_NOT_FOUND", "COLUMN_NOT_FOUND", "ALIAS_NOT_FOUND")
_PAST_QUERIES = f"""
SELECT query, pg_get_userbyid(userid) FROM {{schema}}.pg_stat_statements
WHERE dbid = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
    AND queryid IS NOT NULL AND strpos(query, '{OWN_STATEMENT_MARK}') = 0"""


class PostgresEngine:
    dialect = POSTGRES

    def __init__(self, config: PostgresInstance) -> None:
        self._pool = SessionPool(config)
        self._timeout = config.timeout.total_seconds()
        self._schema = config.schema_
        self.default_catalog = config.database.lower()
        self.system_catalog = SystemCatalog(self.default_catalog, self._rows)

    @property
    def default_schema(self) -> str:
        try:
            return (self._schema or self._pool.scope().search_path[0]).lower()
        except Unavailable:
            # SQL can be checked without a server. A statement that is run reports the fault itself.
            return "public"

    def execute(self, request: QueryRequest) -> QueryResult:
        with closing(self._batches(request, request.max_rows + 1)) as batches:
            return _gathered(batches, request)

    def stream(self, request: QueryRequest) -> Generator[QueryResult, None, None]:
        return self._batches(request, ALL_ROWS)

    def catalogs(self, *, user: str | None = None) -> list[str]:
        return [self.default_catalog]

    def schemas(self, catalog: str, *, user: str | None = None) -> list[str]:
        if catalog != self.default_catalog:
            raise QueryError(f"Catalog '{catalog}' does not exist", name="CATALOG_NOT_FOUND")
        return self.system_catalog.schemas()

    def table_names(self, catalog: str, schema: str, *, user: str | None = None) -> list[str]:
        self._require_schema(catalog, schema)
        return self.system_catalog.table_names(schema)

    def tables(self, catalog: str, schema: str) -> list[TableInfo]:
        self._require_schema(catalog, schema)
        return self.system_catalog.tables(schema)

    def table(self, name: TableName, *, user: str | None = None) -> TableInfo | None:
        if name.catalog != self.default_catalog or "\0" in str(name):
            return None
        return next(iter(self.system_catalog.tables(name.schema, name.table)), None)

    def statistics(self, name: TableName) -> TableStatistics:
        return self.system_catalog.statistics(name)

    def past_queries(self) -> list[list[str]]:
        """The text and the role of each entry of `pg_stat_statements` for this database, but for Tacit's own."""
        homes = self._rows(
            "SELECT extnamespace::regnamespace::text FROM pg_catalog.pg_extension WHERE extname = 'pg_stat_statements'"
        )
        if not homes:
            raise Unavailable(
                "This database lacks the extension pg_stat_statements.",
                hint="Add it to shared_preload_libraries, and run: CREATE EXTENSION pg_stat_statements;",
            )
        return self._rows(_PAST_QUERIES.format(schema=homes[0][0]))

    def close(self) -> None:
        self._pool.close()

    def _batches(self, request: QueryRequest, size: int) -> Generator[QueryResult, None, None]:
        """A statement is sent as it is written. Only if a name in it is unknown are capitals tried."""
        if request.confined:
            self._check_traceable(request.statement or request.parsed(POSTGRES))
        has_rows = False
        try:
            with closing(self._pool.batches(request.sql, request, size)) as batches:
                for batch in batches:
                    has_rows = True
                    yield batch
            return
        except QueryError as error:
            if has_rows or error.name not in _UNKNOWN_NAMES or not (statement := request.parsed(POSTGRES)).tree:
                raise
            columns = self.system_catalog.spelled_columns(self._names_in(statement))
            edits = respellings(statement.tree, columns, self.default_catalog, self._pool.scope().database)
            if not edits:
                raise
        names = tuple(dict.fromkeys(edit.text for edit in edits))
        with closing(self._pool.batches(splice(statement.text, edits), request, size)) as batches:
            yield from (replace(batch, respelled=names) for batch in batches)

    def _check_traceable(self, statement: Statement) -> None:
        for function in self.system_catalog.untraceable(statement.called, self._names_in(statement)):
            if function is None:
                # A partition would show the rows of a table that is barred or masked under its own name.
                raise QueryError("A table that this names does not exist", name="TABLE_NOT_FOUND")
            raise Unauthorized(
                f"Some tables or columns are closed to you, and what the {function} reads can't be told.",
                hint="Use built-in functions only.",
            )

    def _names_in(self, statement: Statement) -> list[TableName]:
        return statement.table_names(self.default_catalog, self.default_schema)

    def _require_schema(self, catalog: str, schema: str) -> None:
        if schema not in self.schemas(catalog):
            raise QueryError(f"Schema '{schema}' does not exist", name="SCHEMA_NOT_FOUND")

    def _rows(self, sql: str) -> list[list[Any]]:
        request = QueryRequest(sql, ALL_ROWS, self._timeout)
        return [row for batch in self._pool.batches(sql, request) for row in batch.rows]


def _gathered(batches: Generator[QueryResult, None, None], request: QueryRequest) -> QueryResult:
    first = next(batches)
    rows, batch, size = first.rows, first, 0
    while len(rows) <= request.max_rows:
        if (following := next(batches, None)) is None:
            return first
        size += len(str(batch.rows)) if request.max_bytes else 0
        if request.max_bytes and size > request.max_bytes:
            break
        batch = following
        rows += batch.rows
    return replace(first, rows=rows[: request.max_rows], truncated=True)
