"""Runs a caller's SQL: `prepare` parses it and picks the connection, and `execute` guards and limits it."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from tacit.access.caller import Caller
from tacit.cancellation import Cancellation
from tacit.connectors.engine import Progress, QueryRequest, QueryResult
from tacit.errors import InvalidArguments
from tacit.query import guard
from tacit.query.access import engine_user
from tacit.query.connection import Connection
from tacit.query.connections import Connections
from tacit.query.masking import Masker
from tacit.query.prepared import PreparedStatement
from tacit.sql.dialect import Dialect
from tacit.sql.masking import Mask, MaskedRead
from tacit.sql.quoting import splice
from tacit.sql.statement import Effect

MAX_TIMEOUT_SECONDS = 300
_MAX_RESULT_BYTES = 32 * 2**20


@dataclass(frozen=True, slots=True)
class SqlOutcome:
    """`result` holds the engine's own encoding of each value; `query.values.row_objects` gives what a client gets."""

    prepared: PreparedStatement
    result: QueryResult
    limit: int
    duration_ms: int
    # The masked columns that the statement may have used, by full name.
    masked: Mapping[str, Mask]


@dataclass(frozen=True)
class SqlService:
    _connections: Connections
    _masker: Masker

    def connection_for(self, caller: Caller, name: str | None, catalogs: set[str], kind: str = "") -> Connection:
        """The connection named. With none named it is the default, unless these catalogs are plainly another's.

        Without a `kind`, it may be of any engine.
        """
        connections = self._connections
        chosen = connections.resolve(caller, kind, name) if kind else connections.resolve_sql(caller, name)
        return chosen if name else self._owner_of(caller, catalogs, chosen, kind)

    def dialect_of(self, caller: Caller, connection: str | None) -> Dialect:
        return self._connections.engine(self._connections.resolve_sql(caller, connection)).dialect

    def prepare(
        self,
        caller: Caller,
        sql: str,
        connection: str | None = None,
        *,
        catalog: str = "",
        schema: str = "",
        kind: str = "",
    ) -> PreparedStatement:
        """`catalog` and `schema` complete short names, in place of the connection's defaults. Nothing is run."""
        chosen = self.connection_for(caller, connection, set(), kind)
        statement = self._connections.engine(chosen).dialect.parse(sql)
        if not connection:
            owner = self._owner_of(caller, statement.catalogs or {catalog} - {""}, chosen, kind)
            if owner.kind != chosen.kind:
                statement = self._connections.engine(owner).dialect.parse(sql)
            chosen = owner
        engine = self._connections.engine(chosen)
        prepared = PreparedStatement(chosen, engine, statement, engine.default_catalog, engine.default_schema)
        if not (catalog or schema):
            return prepared
        scope = catalog or prepared.default_catalog, schema or prepared.default_schema
        return prepared.with_sql(engine.dialect.qualify(statement, *scope))

    def authorize(self, caller: Caller, sql: str, connection: str | None = None) -> PreparedStatement:
        """Prepares a read that the caller may run, and raises for any other statement."""
        prepared = self.prepare(caller, sql, connection)
        guard.check(caller, prepared, may_write=False)
        return prepared

    def run(
        self,
        caller: Caller,
        sql: str,
        *,
        connection: str | None = None,
        limit: int | None = None,
        timeout_seconds: float | None = None,
        cancellation: Cancellation | None = None,
        trace_id: str | None = None,
    ) -> SqlOutcome:
        """Prepares and executes a read."""
        prepared = self.prepare(caller, sql, connection)
        return self.execute(
            caller, prepared, limit=limit, timeout_seconds=timeout_seconds, cancellation=cancellation, trace_id=trace_id
        )

    def execute(
        self,
        caller: Caller,
        prepared: PreparedStatement,
        *,
        limit: int | None = None,
        timeout_seconds: float | None = None,
        allow_writes: bool = False,
        cancellation: Cancellation | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        trace_id: str | None = None,
    ) -> SqlOutcome:
        """A write needs both `allow_writes` and a connection that is not read-only. Limits are clamped."""
        statement, config = prepared.statement, prepared.connection.config
        may_write = allow_writes and not config.read_only
        guard.check(caller, prepared, may_write=may_write)
        usual_timeout = config.timeout.total_seconds()
        request = QueryRequest(
            statement.text,
            max_rows=min(limit or config.default_limit, config.max_limit),
            timeout_seconds=min(timeout_seconds or usual_timeout, max(usual_timeout, MAX_TIMEOUT_SECONDS)),
            max_bytes=_MAX_RESULT_BYTES,
            enforce_read_only=statement.effect is Effect.UNKNOWN and not may_write,
            cancellation=cancellation,
            on_progress=on_progress,
            user=engine_user(caller, prepared.connection),
            trace_id=trace_id,
            own_limit=statement.own_limit,
            statement=statement,
        )
        return self._send(caller, prepared, request, prepared.engine.execute)

    def stream(
        self,
        caller: Caller,
        prepared: PreparedStatement,
        consume: Callable[[Iterator[QueryResult]], None],
        *,
        cancellation: Cancellation | None = None,
        trace_id: str | None = None,
    ) -> SqlOutcome:
        """Executes a query with no limit on its rows, and hands them to `consume` in batches. The outcome has none."""
        statement = prepared.statement
        guard.check(caller, prepared, may_write=False)
        if statement.tree is None or statement.explained or statement.effect is not Effect.READ:
            raise InvalidArguments(
                "Only a query can be exported, and this is not one, or could not be read as one.",
                hint=f"Try it with {prepared.connection.tool('query')}, which names a syntax error. "
                "For a listing, query information_schema.",
            )
        request = QueryRequest(
            statement.text,
            timeout_seconds=max(prepared.connection.config.timeout.total_seconds(), MAX_TIMEOUT_SECONDS),
            cancellation=cancellation,
            user=engine_user(caller, prepared.connection),
            trace_id=trace_id,
            statement=statement,
        )

        def send(final: QueryRequest) -> QueryResult:
            with closing(prepared.engine.stream(final)) as batches:
                consume(batches)
            return QueryResult([], [])

        return self._send(caller, prepared, request, send)

    def _send(
        self,
        caller: Caller,
        prepared: PreparedStatement,
        request: QueryRequest,
        send: Callable[[QueryRequest], QueryResult],
    ) -> SqlOutcome:
        """Gives `send` the request as this caller's masks and barred tables make it."""

        def run(read: MaskedRead) -> QueryResult:
            own = replace(request, confined=caller.is_confined, subqueries=read.subqueries)
            if caller.bound_to_tables:
                return guard.run_restricted(caller, prepared, own, read.edits, send)
            return send(replace(own, sql=splice(own.sql, read.edits)) if read.edits else own)

        started = time.monotonic()
        result, masked = self._masker.run(caller, prepared, run)
        return SqlOutcome(prepared, result, request.max_rows, round(1000 * (time.monotonic() - started)), masked)

    def _owner_of(self, caller: Caller, catalogs: set[str], default: Connection, kind: str) -> Connection:
        """Chooses among databases, a data folder and a Trino cluster that are served together."""
        if catalogs and kind != "trino":
            databases = sorted(self._connections.visible(caller, "postgres"), key=lambda each: each is not default)
            if owner := next((each for each in databases if catalogs == {each.config.database.lower()}), None):
                return owner
        if not catalogs or not self._connections.has_data_and_trino:
            return default
        visible = self._connections.visible(caller, default.kind)
        folder = next((each for each in visible if each.is_embedded), None)
        if folder is None:
            return default
        if catalogs == {self._connections.engine(folder).default_catalog}:
            return default if (default.config.catalog or "").lower() in catalogs else folder
        others = [each for each in visible if each is not folder]
        return others[0] if default is folder and len(others) == 1 else default
