"""Runs each statement in a read-only transaction that is rolled back, on connections that are kept open."""

import math
import re
import selectors
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGconn, PGresult

from tacit.cancellation import Cancellation
from tacit.config.toolkits import PostgresInstance
from tacit.connectors.engine import QueryError, QueryRequest, QueryResult
from tacit.connectors.postgres.values import exact_adapters, result_columns
from tacit.errors import ConfigError, Unavailable
from tacit.references import quote_identifier
from tacit.sql.quoting import postgres_literal
from tacit.store.postgres import split_driver_options

OWN_STATEMENT_MARK = "/* tacit"

_BATCH_ROWS = 1024
# How long past its time limit a server that says nothing is waited for.
_GRACE_SECONDS = 5
_CONNECTION_DEFAULTS = {"connect_timeout": "10", "application_name": "tacit", "keepalives_idle": "60"}
# Set in each transaction, since a pooler may give the next one to another session.
_SETTINGS = {"standard_conforming_strings": "on", "DateStyle": "ISO", "extra_float_digits": "3", "bytea_output": "hex"}
_ERROR_NAMES = {
    "42P01": "TABLE_NOT_FOUND",
    "3F000": "SCHEMA_NOT_FOUND",
    "42703": "COLUMN_NOT_FOUND",
    "42601": "SYNTAX_ERROR",
    "25006": "READ_ONLY_VIOLATION",
    "42501": "PERMISSION_DENIED",
    "42883": "FUNCTION_NOT_FOUND",
    "22012": "DIVISION_BY_ZERO",
}
# The server, not the statement, is at fault: a lost connection, no resources, a shutdown, a conflict on a standby.
_PASSING_FAULTS = ("08", "53", "57P", "40")
_ABOUT_SESSION = """
SELECT current_database(), current_schemas(false), (
    SELECT min(a.relnamespace::regnamespace::text) FROM pg_catalog.pg_class a
    JOIN pg_catalog.pg_class b ON b.relnamespace = a.relnamespace AND b.relname = 'connection_instances'
    WHERE a.relname = 'audit_events' AND has_schema_privilege(a.relnamespace, 'USAGE') AND EXISTS (
        SELECT FROM pg_catalog.pg_class c WHERE c.relnamespace = a.relnamespace AND c.relkind = 'r'
        AND c.relname IN ('audit_events', 'connection_instances', 'facts') AND has_any_column_privilege(c.oid, 'SELECT')
    )
)"""

Session = psycopg.Connection[Any]


@dataclass(frozen=True)
class SearchPath:
    """Where short names are looked for, as the server spells it."""

    database: str
    search_path: tuple[str, ...]


class SessionPool:
    def __init__(self, config: PostgresInstance) -> None:
        self._config = config
        try:
            given = conninfo_to_dict(split_driver_options(config.url.get_secret_value())[0])
        except (psycopg.Error, ValueError):
            # The library's message may quote the password.
            raise ConfigError(
                "The Postgres address can't be read.", hint="Check its options, and percent-encode the password."
            ) from None
        password = {"password": config.password.get_secret_value()} if config.password else {}
        self._parameters: dict[str, Any] = _CONNECTION_DEFAULTS | given | password | {"client_encoding": "UTF8"}
        self._adapters = exact_adapters()
        self._idle: list[Session] = []
        self._slots = threading.Semaphore(config.max_connections)
        self._scope: SearchPath | None = None

    def scope(self) -> SearchPath:
        """Connects, the first time."""
        if self._scope is None:
            self._idle.append(self._connect())
        assert self._scope
        return self._scope

    def batches(self, sql: str, request: QueryRequest, size: int = _BATCH_ROWS) -> Generator[QueryResult, None, None]:
        """As `Engine.stream`. Postgres itself refuses a second statement in `sql`."""
        cancellation, deadline = request.cancellation or Cancellation(), time.monotonic() + request.timeout_seconds
        marked = f"{sql}\n{OWN_STATEMENT_MARK} {request.trace_id or ''} */".encode(errors="replace")
        try:
            with self._transaction(deadline, cancellation) as session, cancellation.on_cancel(lambda: _cancel(session)):
                wire, loader, is_first = session.pgconn, Transformer(session), True
                wire.send_query_params(marked, None)
                if psycopg.capabilities.has_stream_chunked():
                    wire.set_chunked_rows_mode(min(size, _BATCH_ROWS))
                else:
                    wire.set_single_row_mode()
                for result in _results(wire, deadline, cancellation):
                    if result.status == ExecStatus.FATAL_ERROR:
                        raise _error(result, request, cancellation, deadline)
                    if result.ntuples or is_first:
                        loader.set_pgresult(result, set_loaders=is_first)
                        rows = loader.load_rows(0, result.ntuples, list) if result.ntuples else []
                        is_first = False
                        yield QueryResult(result_columns(result), rows)
        except TimeoutError:
            raise _stopped(request, cancellation) from None
        except psycopg.Error as error:
            raise Unavailable(f"The connection to Postgres was lost: {_first_line(error)}", hint="Try again.") from None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _transaction(self, deadline: float, cancellation: Cancellation) -> Iterator[Session]:
        while not self._slots.acquire(timeout=0.1):
            if cancellation.cancelled or time.monotonic() > deadline:
                raise TimeoutError
        try:
            session = self._begin(deadline)
            try:
                yield session
            finally:
                self._end(session, is_cancelled=cancellation.cancelled)
        finally:
            self._slots.release()

    def _begin(self, deadline: float) -> Session:
        """A kept connection that turns out to be dead is replaced, before the statement is sent."""
        while True:
            try:
                session, is_new = self._idle.pop(), False
            except IndexError:
                session, is_new = self._connect(), True
            try:
                _command(session, self._opening(deadline))
            except (psycopg.Error, TimeoutError):
                session.close()
                if is_new or time.monotonic() > deadline:
                    raise
            else:
                return session

    def _opening(self, deadline: float) -> str:
        settings = _SETTINGS | {"statement_timeout": str(max(1, math.ceil(1000 * (deadline - time.monotonic()))))}
        settings["search_path"] = ", ".join(map(quote_identifier, self.scope().search_path))
        if self._config.time_zone:
            settings["TimeZone"] = self._config.time_zone
        calls = (
            f"pg_catalog.set_config('{name}', {postgres_literal(value)}, true)" for name, value in settings.items()
        )
        # After a first query, the transaction can no longer be made writable.
        return f"BEGIN READ ONLY; SELECT {', '.join(calls)}"

    def _end(self, session: Session, *, is_cancelled: bool) -> None:
        # A cancel request may arrive late, so a session that was sent one serves no other statement.
        if is_cancelled or session.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
            _cancel(session)
            session.close()
            return
        try:
            _command(session, "ROLLBACK")
            self._idle.append(session)
        except (psycopg.Error, TimeoutError):
            session.close()

    def _connect(self) -> Session:
        try:
            session = psycopg.connect(
                autocommit=True, prepare_threshold=None, context=self._adapters, **self._parameters
            )
            database, path, store = session.execute(_ABOUT_SESSION).fetchall()[0]
        except psycopg.Error as error:
            raise Unavailable(
                f"Postgres can't be reached: {_first_line(error)}",
                hint="Check the address, the role and its password, and that the server is running.",
            ) from None
        if store and not self._config.allow_tacit_store:
            session.close()
            raise Unavailable(
                f"This database is not served: its schema {store} holds Tacit's own store, with private memories and "
                "the audit log, and the role can read it.",
                hint="Keep the store in another database, or connect as a role that can't read it.",
            )
        self._scope = SearchPath(
            database, tuple(dict.fromkeys(filter(None, (self._config.schema_, *path)))) or ("public",)
        )
        return session


def _command(session: Session, sql: str) -> None:
    session.pgconn.send_query(sql.encode())
    for result in list(_results(session.pgconn, time.monotonic() + _GRACE_SECONDS)):
        if result.status == ExecStatus.FATAL_ERROR:
            raise psycopg.OperationalError(_field(result, DiagnosticField.MESSAGE_PRIMARY))


def _results(wire: PGconn, deadline: float, cancellation: Cancellation | None = None) -> Iterator[PGresult]:
    """Raises `TimeoutError` if the server says nothing until well past the deadline, or after a cancellation."""
    with selectors.DefaultSelector() as selector:

        def wait(events: int) -> None:
            selector.modify(wire.socket, events)
            while not selector.select(1):
                if time.monotonic() > deadline + _GRACE_SECONDS or (cancellation and cancellation.cancelled):
                    raise TimeoutError
            wire.consume_input()

        def next_result() -> PGresult | None:
            while wire.is_busy():
                wait(selectors.EVENT_READ)
            return wire.get_result()

        selector.register(wire.socket, selectors.EVENT_READ)
        while wire.flush():
            wait(selectors.EVENT_READ | selectors.EVENT_WRITE)
        following = next_result()
        while result := following:
            # Reading past the last result leaves the session ready for its next command.
            is_part = result.status in (ExecStatus.TUPLES_CHUNK, ExecStatus.SINGLE_TUPLE)
            following = None if is_part else next_result()
            yield result
            following = next_result() if is_part else following


def _cancel(session: Session) -> None:
    with suppress(psycopg.Error):
        session.cancel_safe(timeout=_GRACE_SECONDS)


def _stopped(request: QueryRequest, cancellation: Cancellation) -> QueryError:
    if cancellation.cancelled:
        return QueryError("The query was cancelled.", name="USER_CANCELED")
    limit = f"{request.timeout_seconds:g}s"
    return QueryError(f"The query exceeded its time limit of {limit}.", name="EXCEEDED_TIME_LIMIT")


def _error(result: PGresult, request: QueryRequest, cancellation: Cancellation, deadline: float) -> Exception:
    state, message = _field(result, DiagnosticField.SQLSTATE), _field(result, DiagnosticField.MESSAGE_PRIMARY)
    if state == "57014" and (cancellation.cancelled or time.monotonic() >= deadline):
        return _stopped(request, cancellation)
    if not state or (state.startswith(_PASSING_FAULTS) and state != "08P01"):
        return Unavailable(f"Postgres could not finish the query: {message or 'the connection was lost'}.")
    name, hint = _ERROR_NAMES.get(state, f"SQLSTATE_{state}"), _field(result, DiagnosticField.MESSAGE_HINT)
    if name == "COLUMN_NOT_FOUND" and (column := re.fullmatch(r'column "?(.+?)"? does not exist', message)):
        return QueryError(f"Column '{column[1]}' cannot be resolved", name=name)
    if message.startswith("cross-database references"):
        name = "CATALOG_NOT_FOUND"
    elif "FROM-clause entry" in message:
        name = "ALIAS_NOT_FOUND"
    return QueryError(message, name=name, hint=hint or None)


def _field(result: PGresult, field: DiagnosticField) -> str:
    return (result.error_field(field) or b"").decode(errors="replace")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") + "."
