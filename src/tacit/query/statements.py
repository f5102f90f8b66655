"""Runs a caller's SQL, guarded and bounded."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.cancellation import Cancellation
from tacit.connectors.engine import Progress, QueryRequest, QueryResult
from tacit.query import guard
from tacit.query.access import engine_user
from tacit.query.connection import Connection
from tacit.query.connections import Connections
from tacit.references import TableName
from tacit.sql.statement import Effect, Statement, parse

MAX_TIMEOUT_SECONDS = 300
_MAX_RESULT_BYTES = 32 * 2**20


@dataclass(frozen=True, slots=True)
class SqlOutcome:
    """`result` holds the engine's own encoding of each value; `query.values.row_objects` gives what a client gets."""

    connection: Connection
    statement: Statement
    tables: list[TableName]
    result: QueryResult
    limit: int
    duration_ms: int


class SqlService:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    def connection_for(self, caller: Caller, name: str | None, catalogs: set[str]) -> Connection:
        """The connection named. With none named it is the default, unless these catalogs are plainly another's."""
        chosen = self._connections.resolve(caller, "trino", name)
        if name or not catalogs or not self._connections.has_data_and_trino:
            return chosen
        visible = self._connections.visible(caller, "trino")
        folder = next((each for each in visible if each.is_embedded), None)
        if folder is None:
            return chosen
        if catalogs == {self._connections.engine(folder).default_catalog}:
            return chosen if (chosen.config.catalog or "").lower() in catalogs else folder
        others = [each for each in visible if each is not folder]
        return others[0] if chosen is folder and len(others) == 1 else chosen

    def authorize(self, caller: Caller, sql: str, connection: str | None = None) -> list[TableName]:
        """The tables of a read that the caller may run; raises for any other statement. Nothing is run."""
        statement = parse(sql)
        chosen = self.connection_for(caller, connection, statement.catalogs)
        engine = self._connections.engine(chosen)
        guard.check(caller, chosen, engine, statement, may_write=False)
        return statement.table_names(engine.default_catalog, engine.default_schema)

    def run(
        self,
        caller: Caller,
        sql: str,
        *,
        connection: str | None = None,
        limit: int | None = None,
        timeout_seconds: float | None = None,
        allow_writes: bool = False,
        cancellation: Cancellation | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        trace_id: str | None = None,
    ) -> SqlOutcome:
        """A write needs both `allow_writes` and a connection that is not read-only. Limits are clamped."""
        statement = parse(sql)
        chosen = self.connection_for(caller, connection, statement.catalogs)
        config, engine = chosen.config, self._connections.engine(chosen)
        may_write = allow_writes and not config.read_only
        guard.check(caller, chosen, engine, statement, may_write=may_write)
        usual_timeout = config.timeout.total_seconds()
        request = QueryRequest(
            statement.text,
            max_rows=min(limit or config.default_limit, config.max_limit),
            timeout_seconds=min(timeout_seconds or usual_timeout, max(usual_timeout, MAX_TIMEOUT_SECONDS)),
            max_bytes=_MAX_RESULT_BYTES,
            enforce_read_only=statement.effect is Effect.UNKNOWN and not may_write,
            cancellation=cancellation,
            on_progress=on_progress,
            user=engine_user(caller, chosen),
            trace_id=trace_id,
            own_limit=statement.own_limit,
        )
        started = time.monotonic()
        if caller.bound_to_tables:
            result = guard.run_within_bounds(caller, chosen, engine, statement, request)
        else:
            result = engine.execute(request)
        tables = statement.table_names(engine.default_catalog, engine.default_schema)
        return SqlOutcome(
            chosen, statement, tables, result, request.max_rows, round(1000 * (time.monotonic() - started))
        )
