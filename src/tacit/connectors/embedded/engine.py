"""Answers Trino SQL over a folder of files."""

import json
import os
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.cache import Copy, TableCache
from tacit.connectors.embedded.folder import DataFolder
from tacit.connectors.embedded.inventory import FileReport, file_reports
from tacit.connectors.embedded.metadata import Namespace, show, text_result
from tacit.connectors.embedded.reader import DatabaseReader, LostCopy
from tacit.connectors.embedded.session import QueryDeadline, Watchdog, as_query_error, quote
from tacit.connectors.embedded.translation.query import TranslationPlan, syntax_error, translate, unsupported
from tacit.connectors.embedded.values import encode_column, trino_type
from tacit.connectors.engine import QueryError, QueryRequest, QueryResult, ResultColumn, TableInfo, TableStatistics
from tacit.references import TableName
from tacit.sql.dialect import TRINO
from tacit.sql.statement import Effect, Statement, parse
from tacit.sql.tokens import Token, after_group, keyword_at, tokenize

_MAX_PLANS = 256
_BATCH_ROWS = 2000
_MAX_PLAN_CHARS = 20_000
_STATISTICS = [
    ResultColumn("column_name", "varchar"),
    *(ResultColumn(name, "double") for name in ("data_size", "distinct_values_count", "nulls_fraction", "row_count")),
    *(ResultColumn(name, "varchar") for name in ("low_value", "high_value")),
]

# What is read in place of each table of a statement, by its name as written.
_Subqueries = Mapping[tuple[str, ...], Statement]


class EmbeddedEngine:
    """An `Engine` that is always read-only. It has no users, so `user` is ignored."""

    dialect = TRINO

    def __init__(self, folder: Path, cache_dir: Path, settings: EmbeddedSection) -> None:
        self._folder = DataFolder(folder)
        directory = cache_dir.absolute() / blake2b(os.fsencode(self._folder.root), digest_size=8).hexdigest()
        self._settings = settings
        self._watchdog = Watchdog()
        self._cache = TableCache(directory, settings, self._watchdog)
        self._reader = DatabaseReader(directory, settings)
        self._plans: dict[tuple[str, ...], TranslationPlan] = {}
        self._plans_lock = threading.Lock()

    @property
    def default_catalog(self) -> str:
        return self._folder.catalog

    @property
    def default_schema(self) -> str:
        return self._folder.contents_for([]).default_schema

    def execute(self, request: QueryRequest) -> QueryResult:
        deadline = QueryDeadline(request.timeout_seconds, request.cancellation)
        statement, subqueries = _parsed(request)
        if statement.effect is Effect.WRITE:
            raise QueryError(
                f"A data folder is read-only, so {statement.verb} can't run on it.",
                name="READ_ONLY_VIOLATION",
                hint="Change the files themselves; the next query sees the change.",
            )
        if statement.effect is Effect.SESSION:
            raise unsupported(statement.verb)
        if statement.tree is not None and not statement.explained:
            names = self._names(deadline, _tables_read(statement, subqueries))
            with self._planned(statement, names, deadline, subqueries) as (cursor, plan):
                rows = cursor.execute(f"{plan.sql} LIMIT {request.max_rows + 1}").fetchall()
            return replace(_encoded(plan, rows[: request.max_rows]), truncated=len(rows) > request.max_rows)
        result = self._utility(statement, self._names(deadline), deadline)
        return replace(result, rows=result.rows[: request.max_rows], truncated=len(result.rows) > request.max_rows)

    def stream(self, request: QueryRequest) -> Generator[QueryResult, None, None]:
        deadline = QueryDeadline(request.timeout_seconds, request.cancellation)
        with self._planned(request.parsed(self.dialect), self._names(deadline), deadline) as (cursor, plan):
            cursor.execute(plan.sql)
            yield _encoded(plan, cursor.fetchmany(_BATCH_ROWS))
            while rows := cursor.fetchmany(_BATCH_ROWS):
                deadline.check()
                yield _encoded(plan, rows)

    def catalogs(self, *, user: str | None = None) -> list[str]:
        return [self._folder.catalog]

    def schemas(self, catalog: str, *, user: str | None = None) -> list[str]:
        names = self._names()
        self._cache.sweep([source for tables in names.listing.values() for source in tables.values()])
        return names.schemas(catalog)

    def table_names(self, catalog: str, schema: str, *, user: str | None = None) -> list[str]:
        return self._names().table_names(catalog, schema)

    def tables(self, catalog: str, schema: str) -> list[TableInfo]:
        names = self._names()
        listed = [TableName(catalog, schema, table) for table in names.table_names(catalog, schema)]
        copies = names.copies(filter(None, map(names.source, listed)))
        return [copy.info for copy in copies] or [names.describe(name) for name in listed]

    def table(self, name: TableName, *, user: str | None = None) -> TableInfo | None:
        names = self._names(tables=[name])
        if source := names.source(name):
            return names.copies([source])[0].info
        return names.describe(name) if names.is_view(name) else None

    def statistics(self, name: TableName) -> TableStatistics:
        return TableStatistics(self._names(tables=[name]).readable([name])[0].row_count)

    def file_reports(self) -> list[FileReport]:
        """Loads every table, and says what became of each file of the folder."""
        contents = self._folder.contents()
        return file_reports(contents, self._cache.copies(contents.sources, QueryDeadline()), self._settings)

    def close(self) -> None:
        self._watchdog.interrupt_all()
        self._cache.close()
        self._reader.reset()

    def _names(self, deadline: QueryDeadline | None = None, tables: Sequence[Sequence[str]] | None = None) -> Namespace:
        """With `tables`, only those names are sure to be current."""
        contents = self._folder.contents() if tables is None else self._folder.contents_for(tables)
        return Namespace(self._folder.catalog, contents, self._cache, deadline or QueryDeadline())

    @contextmanager
    def _planned(
        self, statement: Statement, names: Namespace, deadline: QueryDeadline, subqueries: _Subqueries | None = None
    ) -> Iterator[tuple[duckdb.DuckDBPyConnection, TranslationPlan]]:
        if statement.tree is None:
            raise syntax_error(statement.text)
        tables = list(dict.fromkeys(map(names.complete, _tables_read(statement, subqueries))))
        stored = [name for name in tables if not names.is_view(name)]
        views = {name: names.view_sql(name, statement.identifiers) for name in tables if name not in stored}
        cursor, copies = self._open(names, stored)
        places = views | {copy.info.name: f"{copy.database}.main.{quote(copy.info.name.table)}" for copy in copies}

        def plan_of(query: Statement, replaced: _Subqueries | None = None) -> TranslationPlan:
            sources = {
                parts: f"({plan_of(replaced[parts]).query})" if replaced else places[names.complete(parts)]
                for parts in dict.fromkeys(table.parts for table in query.tables)
            }
            key = (query.text, names.default_schema, *sources.values())
            plan = self._plans.get(key) or self._translate(query, names, sources, cursor, deadline)
            self._remember(key, plan)
            return plan

        try:
            with cursor, self._watchdog.watching(cursor, deadline):
                yield cursor, plan_of(statement, subqueries)
        except duckdb.Error as error:
            if isinstance(error, duckdb.FatalException | duckdb.InternalException):
                self._reader.reset()
            raise as_query_error(error) from error

    def _open(self, names: Namespace, tables: list[TableName]) -> tuple[duckdb.DuckDBPyConnection, list[Copy]]:
        """A copy may be gone: another process saw a newer file, or the cache was cleared. It is then made again."""
        for _ in range(len(tables) + 2):
            copies = names.readable(tables)
            try:
                return self._reader.cursor(copies), copies
            except LostCopy as lost:
                self._cache.forget(lost.copy)
        raise QueryError(
            "The files keep changing while they are read.", name="GENERIC_INTERNAL_ERROR", hint="Try again."
        )

    def _translate(
        self,
        statement: Statement,
        names: Namespace,
        sources: Mapping[tuple[str, ...], str],
        cursor: duckdb.DuckDBPyConnection,
        deadline: QueryDeadline,
    ) -> TranslationPlan:
        def locate(parts: tuple[str, ...]) -> str:
            if parts not in sources:
                raise QueryError(f"Table '{names.complete(parts)}' does not exist", name="TABLE_NOT_FOUND")
            return sources[parts]

        session: dict[type[exp.Expr], str | None] = {
            exp.CurrentCatalog: names.catalog,
            exp.CurrentSchema: names.default_schema,
            exp.CurrentUser: "tacit",
        }
        return translate(statement, locate, session, cursor, deadline)

    def _remember(self, key: tuple[str, ...], plan: TranslationPlan) -> None:
        if len(plan.sql) <= _MAX_PLAN_CHARS:
            with self._plans_lock:
                self._plans[key] = self._plans.pop(key, plan)
                if len(self._plans) > _MAX_PLANS:
                    del self._plans[next(iter(self._plans))]

    def _utility(self, statement: Statement, names: Namespace, deadline: QueryDeadline) -> QueryResult:
        tokens = [token for token in tokenize(statement.text) if token.kind != "comment"]
        first, second = keyword_at(tokens, 0), keyword_at(tokens, 1)
        if first == "EXPLAIN":
            return self._explain(statement, tokens, names, deadline)
        if first not in ("SHOW", "DESCRIBE", "DESC"):
            if first in ("SELECT", "WITH", "VALUES", "TABLE", "("):
                raise syntax_error(statement.text)
            raise QueryError(f"mismatched input '{tokens[0].text[:80]}'. Expecting a query", name="SYNTAX_ERROR")
        if statement.effect is Effect.UNKNOWN and second != "SESSION":
            return show(names, [], ())
        if (first, second) == ("SHOW", "STATS"):
            subject = statement.text[tokens[3].start :]
            return self._measure(parse(subject if statement.explained else f"TABLE {subject}"), names, deadline)
        named = statement.listing.scope if statement.listing else statement.tables[0].parts if statement.tables else ()
        return show(names, tokens, named)

    def _explain(
        self, statement: Statement, tokens: list[Token], names: Namespace, deadline: QueryDeadline
    ) -> QueryResult:
        has_options = keyword_at(tokens, 1) == "(" and keyword_at(tokens, 2) in ("TYPE", "FORMAT")
        options = {token.keyword for token in tokens[1 : after_group(tokens, 1) if has_options else 2]}
        if statement.tree is None and statement.effect is Effect.READ:
            raise unsupported("EXPLAIN of anything but a query")
        with self._planned(statement, names, deadline) as (cursor, plan):
            if "VALIDATE" in options:
                return QueryResult([ResultColumn("Valid", "boolean")], [[True]])
            if "IO" in options:
                return text_result("Query Plan", [[_inputs(statement, names)]])
            style = "(FORMAT JSON)" if has_options and "JSON" in options else "ANALYZE" if "ANALYZE" in options else ""
            text = cursor.execute(f"EXPLAIN {style} {plan.sql}").fetchall()[0][1]
        return text_result("Query Plan", [[text]])

    def _measure(self, statement: Statement, names: Namespace, deadline: QueryDeadline) -> QueryResult:
        """SHOW STATS. Trino gives estimates; these are counted."""
        with self._planned(statement, names, deadline) as (cursor, plan):
            measures = [
                f"[count(DISTINCT #{index}), count(#{index})], "
                + (f"[min(#{index}), max(#{index})]::VARCHAR[]" if _has_range(trino_type(type_)) else "[NULL, NULL]")
                for index, type_ in enumerate(plan.types, 1)
            ]
            ((total, *found),) = cursor.execute(f"SELECT count(*), {', '.join(measures)} FROM ({plan.sql})").fetchall()
        rows = [
            [name, None, float(distinct), 1 - filled / total if total else 0.0, None, *bounds]
            for name, (distinct, filled), bounds in zip(plan.names, found[::2], found[1::2], strict=True)
        ]
        return QueryResult(_STATISTICS, [*rows, [None, None, None, None, float(total), None, None]])


def _parsed(request: QueryRequest) -> tuple[Statement, _Subqueries]:
    """A table's subquery is the same for many statements, so it is parsed and translated once for them all."""
    statement = request.statement
    if statement and request.subqueries and statement.tree is not None and not statement.explained:
        return statement, {parts: parse(sql) for parts, sql in request.subqueries.items()}
    return request.parsed(TRINO), {}


def _tables_read(statement: Statement, subqueries: _Subqueries | None) -> list[tuple[str, ...]]:
    return [table.parts for query in (subqueries.values() if subqueries else [statement]) for table in query.tables]


def _encoded(plan: TranslationPlan, rows: list[Any]) -> QueryResult:
    encoded = [
        encode_column(type_, [row[index] for row in rows], zone)
        for index, (type_, zone) in enumerate(zip(plan.types, plan.zones, strict=True))
    ]
    columns = [ResultColumn(name, type_) for name, (type_, _) in zip(plan.names, encoded, strict=True)]
    return QueryResult(columns, [list(row) for row in zip(*(column for _, column in encoded), strict=True)])


def _has_range(type_: str) -> bool:
    return type_.startswith(("tinyint", "smallint", "integer", "bigint", "real", "double", "decimal", "date", "time"))


def _inputs(statement: Statement, names: Namespace) -> str:
    tables = [name for name in statement.table_names(names.catalog, names.default_schema) if not names.is_view(name)]
    inputs = [
        {
            "table": {"catalog": name.catalog, "schemaTable": {"schema": name.schema, "table": name.table}},
            "estimate": {"outputRowCount": float(copy.row_count)},
        }
        for name, copy in zip(tables, names.readable(tables), strict=True)
    ]
    return json.dumps({"inputTableColumnInfos": inputs})
