"""Imports files of past queries."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from pathlib import Path

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from tacit.access.caller import Caller
from tacit.catalog.model.facets import digest_of
from tacit.catalog.services import CatalogServices
from tacit.errors import InvalidArguments
from tacit.history.examples import ExampleIndexer
from tacit.history.files import LoggedQuery, query_files, read_queries, split_statements
from tacit.history.reading import QueryReading, TableResolver, is_catalogued
from tacit.history.records import HistoryRecords, QueryRun
from tacit.sql.dialect import TRINO, Dialect
from tacit.sql.parser import TooComplex
from tacit.sql.quoting import literal, splice
from tacit.sql.statement import MAX_SQL_CHARS, Effect, Statement
from tacit.sql.tokens import tokenize
from tacit.store.rows import batches

Advance = Callable[[str, int, int], None]

_BATCH = 250
_PLACES_KEPT = 10
# A few runs of one author's query show which of its literals vary. Parsing a thousand more would add nothing.
_RUNS_READ = 5
_DIALECT_NAMES = {"postgresql": "postgres", "sqlserver": "tsql", "synapse": "tsql", "glue": "spark"}


class ImportOutcome(Enum):
    LEARNED = auto()
    UNKNOWN_TABLES = auto()
    """Parsed, but the catalog has none of its tables."""
    PASSED_OVER = auto()
    """It failed, or is not a query of tables."""
    UNPARSED = auto()


@dataclass
class QueryImportReport:
    counts: Counter[ImportOutcome] = field(default_factory=Counter)
    new_shapes: int = 0
    unparsed_at: list[str] = field(default_factory=list)
    """The first few places."""
    unknown_table: str = ""
    """One that the catalog lacks."""
    bad_files: list[InvalidArguments] = field(default_factory=list)


@dataclass(frozen=True)
class QueryOrigin:
    """Where queries ran. `catalog` stands for whichever catalog they name, and `schema` completes bare names."""

    connection: str | None = None
    dialect: str = ""
    catalog: str = ""
    schema: str = ""


@dataclass(frozen=True)
class QueryImporter:
    _catalog: CatalogServices
    _records: HistoryRecords
    _examples: ExampleIndexer

    def run(
        self, path: Path, origin: QueryOrigin, *, replace: bool = False, advance: Advance = lambda *_: None
    ) -> QueryImportReport:
        """A file or a folder. `replace` first forgets what earlier imports brought, once this one has a query."""
        if origin.dialect and not _dialect(origin.dialect):
            raise InvalidArguments(
                f"There is no SQL dialect {origin.dialect}.", hint="Try trino, postgres, mysql, snowflake or bigquery."
            )
        reader, touched = self._reader(origin), set[str]()
        for batch in batches(reader.runs(query_files(path), advance), _BATCH):
            if replace and not touched:
                touched |= self._records.forget_imported()
            reader.report.new_shapes += self._records.add(batch, imported=True).new_shapes
            self._catalog.usage.keep_joins({join for run in batch for join in run.joins})
            touched.update(urn for run in batch for urn in run.traits)
        for done, urn in enumerate(sorted(touched)):
            advance("Finding habits", done, len(touched))
            self._records.summarise([urn])
        advance("Indexing", 0, 0)
        self._examples.refresh()
        return reader.report

    def _reader(self, origin: QueryOrigin) -> "_RunReader":
        connections, catalog = self._catalog.connections, self._catalog.catalog
        if not (origin.connection or connections.all_sql()):
            return _RunReader(origin, TableResolver(catalog, None), None, None)
        connection = connections.resolve_sql(Caller.system(), origin.connection)
        engine = connections.engine(connection)
        return _RunReader(
            origin,
            TableResolver(catalog, connection.name),
            engine.default_catalog,
            engine.default_schema,
            engine.dialect,
        )


@dataclass
class _RunReader:
    origin: QueryOrigin
    resolver: TableResolver
    default_catalog: str | None
    default_schema: str | None
    dialect: Dialect = TRINO
    report: QueryImportReport = field(default_factory=QueryImportReport)
    _seen: dict[str, tuple[ImportOutcome, tuple[int, ...]]] = field(default_factory=dict)
    """For each author's spelling of a query: how it went, and hashes of the runs that were read."""

    def runs(self, files: list[Path], advance: Advance) -> Iterator[QueryRun]:
        sizes = [file.stat().st_size for file in files]
        total, before = sum(sizes), 0
        for file, size in zip(files, sizes, strict=True):
            try:
                for query, position in read_queries(file):
                    advance("Reading", before + position, total)
                    if query.failed or not query.sql:
                        self._count(ImportOutcome.PASSED_OVER if query.failed else ImportOutcome.UNPARSED, query)
                        continue
                    for sql, _, _ in split_statements(query.sql):
                        yield from self._run(query, sql)
            except InvalidArguments as error:
                self.report.bad_files.append(error)
            before += size

    def _run(self, query: LoggedQuery, sql: str) -> Iterator[QueryRun]:
        spelling = spelling_of(sql[: MAX_SQL_CHARS + 1])
        key = digest_of(spelling, query.user, query.catalog, query.schema)
        outcome, read = self._seen.get(key, (ImportOutcome.UNPARSED, ()))
        if len(read) < _RUNS_READ and hash(sql) not in read:
            outcome, run = self._read(query, sql, spelling)
            self._seen[key] = outcome, (*read, hash(sql))
            if run:
                yield run
        self._count(outcome, query)

    def _read(self, query: LoggedQuery, sql: str, spelling: str) -> tuple[ImportOutcome, QueryRun | None]:
        if query.user:
            sql = re.sub(re.escape(literal(query.user)), "?", sql, flags=re.IGNORECASE)
        try:
            statement = _query_in(sql, _dialect(self.origin.dialect or query.dialect), self.dialect)
            if statement is None:
                return ImportOutcome.PASSED_OVER, None
            catalog = query.catalog or self.default_catalog
            schema = query.schema or self.origin.schema or self.default_schema
            tables = self.resolver.tables(statement, catalog, schema, in_catalog=self.origin.catalog)
            reading = QueryReading(statement, tables)
            run = QueryRun.of(reading, self.resolver.connection, query.user, spelling, query.time) if tables else None
        except (InvalidArguments, SqlglotError, TooComplex, RecursionError):
            return ImportOutcome.UNPARSED, None
        if any(map(is_catalogued, tables.values())):
            return ImportOutcome.LEARNED, run
        self.report.unknown_table = self.report.unknown_table or str(statement.tables[0])
        return ImportOutcome.UNKNOWN_TABLES, run

    def _count(self, outcome: ImportOutcome, query: LoggedQuery) -> None:
        self.report.counts[outcome] += 1
        if outcome is ImportOutcome.UNPARSED and len(self.report.unparsed_at) < _PLACES_KEPT:
            self.report.unparsed_at.append(query.place)


def spelling_of(sql: str) -> str:
    """Equal for the runs of one dashboard: texts that differ only in literals, comments and white space."""
    kept = (token.text for token in tokenize(sql) if token.kind not in ("comment", "string", "number"))
    return digest_of(*(text for text in kept if text not in (",", ".", "-")))


def _dialect(name: str) -> str:
    """As sqlglot calls it; empty for one that it lacks."""
    name = _DIALECT_NAMES.get(name.lower(), name.lower())
    return name if name and sqlglot.Dialect.get(name) else ""


def _query_in(sql: str, written_in: str, dialect: Dialect) -> Statement | None:
    """The query that a statement is, or that fills its table or view, in `dialect`. None if it has none."""
    if written_in not in ("", dialect.name) and len(sql) <= MAX_SQL_CHARS:
        tree = sqlglot.parse_one(sql, read=written_in)
        sql = tree.transform(lambda node: exp.var("?") if isinstance(node, exp.Parameter) else node).sql(dialect.name)
    elif "$" in sql:
        sql = _without_parameters(dialect, sql[: MAX_SQL_CHARS + 1])
    statement = dialect.parse(sql)
    if statement.effect is Effect.UNKNOWN and statement.verb not in ("SHOW", "DESCRIBE", "DESC"):
        raise SqlglotError(statement.verb)
    if isinstance(statement.tree, exp.Create | exp.Insert) and isinstance(statement.tree.expression, exp.Query):
        statement = dialect.parse(statement.tree.expression.sql(dialect.name))
    is_query = statement.verb == "SELECT" and statement.effect is Effect.READ and not statement.explained
    is_about_data = any("information_schema" not in ref.parts and ref.parts[0] != "system" for ref in statement.tables)
    return statement if is_query and is_about_data and not statement.reads_system_catalog else None


def _without_parameters(dialect: Dialect, sql: str) -> str:
    """With `?` for each `$1`. pg_stat_statements also writes `DATE $1`, which no parser takes."""
    edits = []
    for before, token in pairwise(dialect.tokenize(sql)):
        if token.kind == "symbol" and token.text[1:].isdigit():
            is_typed = before.keyword in ("DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL")
            edits.append((before.start if is_typed else token.start, token.end, "?"))
    return splice(sql, edits)
