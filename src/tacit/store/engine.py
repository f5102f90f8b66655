"""Connections and transactions, alike on SQLite and Postgres."""

import hashlib
import itertools
import math
import select
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from tacit.errors import ConfigError, Unavailable
from tacit.store.batching import Batcher
from tacit.store.postgres import split_driver_options, stop_preparing_if_pooled
from tacit.store.schema import UtcDateTime
from tacit.store.tables.system import generations, system_values

_BUSY_SECONDS = 60
_ALL_GENERATIONS = sa.select(generations.c.name, generations.c.value)


class StoreUnavailable(Unavailable):
    """The store cannot be reached or written to."""


@dataclass
class _Scope:
    """The connection that a thread is using."""

    connection: sa.Connection
    writing: bool
    generations: dict[str, int] | None = None
    bumped: set[str] = field(default_factory=set)
    after_commit: list[Callable[[], object]] = field(default_factory=list)


class Store:
    """`read()` and `write()` nest: an inner block joins the transaction of an outer `write()` on the same thread."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.is_postgres = engine.dialect.name == "postgresql"
        self._local = threading.local()
        # SQLite has one writer. Queueing here is fairer and quicker than its sleep-and-retry.
        self._writer: AbstractContextManager[object] = nullcontext() if self.is_postgres else threading.Lock()
        self._uncommitted_generations = itertools.count(-1, -1)
        self._shared_generations: Batcher[None, dict[str, int]] = Batcher(lambda _: self._share_generations())
        self._last_shared: tuple[float, dict[str, int]] = (-math.inf, {})

    @classmethod
    def open(cls, home: Path, dsn: str | None = None, max_connections: int = 25) -> "Store":
        return cls(_postgres_engine(dsn, max_connections) if dsn else _sqlite_engine(home / "tacit.db"))

    def close(self) -> None:
        self.engine.dispose()

    @property
    def _scope(self) -> _Scope | None:
        return getattr(self._local, "scope", None)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Outside a write, each statement sees what is committed when it runs."""
        if scope := self._scope:
            yield scope.connection
            return
        with self._translated_errors(), self.engine.connect() as connection:
            self._local.scope = _Scope(connection, writing=False)
            try:
                yield connection
            finally:
                self._local.scope = None

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction, committed when the outermost block ends and rolled back if it raises."""
        outer = self._scope
        if outer and outer.writing:
            yield outer.connection
            return
        with self._translated_errors(), self._writer, self.engine.connect() as connection:
            scope = self._local.scope = _Scope(connection, writing=True)
            try:
                connection.exec_driver_sql("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE")
                yield connection
                self._write_generations(scope)
                connection.commit()
            finally:
                self._local.scope = outer
        if scope.bumped:
            self._local.pinned = None
        if outer:
            outer.generations = None
        for callback in scope.after_commit:
            callback()

    def write_alone(self, statement: sa.Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        """As `write` around one statement. Postgres commits that without two more round trips."""
        with self.read() if self.is_postgres else self.write() as db:
            db.execute(statement, rows)

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A connection of its own, on which every statement sees the store as it was at the first."""
        with self._translated_errors(), self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ" if self.is_postgres else "BEGIN")
            yield connection

    def lock(self, name: str) -> None:
        """Holds a named lock until this write ends. On SQLite the write itself is that lock."""
        scope = self._write_scope()
        if self.is_postgres:
            key = int.from_bytes(hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest(), signed=True)
            scope.connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(key, sa.BigInteger))))

    def after_commit(self, callback: Callable[[], object]) -> None:
        self._write_scope().after_commit.append(callback)

    def upsert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        """An insert that has `on_conflict_do_update`, `on_conflict_do_nothing` and `excluded`."""
        return postgresql.insert(table) if self.is_postgres else sqlite.insert(table)

    def minute_of(self, moment: sa.ColumnElement[datetime]) -> sa.ColumnElement[datetime]:
        """A time without its seconds, for grouping."""
        if self.is_postgres:
            return sa.func.date_trunc(sa.literal_column("'minute'"), moment, type_=UtcDateTime)
        return sa.func.strftime("%Y-%m-%d %H:%M:00", moment, type_=UtcDateTime)

    def generation(self, name: str) -> int:
        """A number that changes whenever a write that called `bump(name)` commits, in any process.

        Read it before the data that you cache. Within one `read()` block all counters cost one statement.
        """
        if (pinned := self._pinned) is not None:
            return pinned.get(name, 0)
        with self.read():
            scope = self._local.scope
            if name in scope.bumped:
                # What this transaction sees may yet be rolled back, so no cache may keep it.
                return next(self._uncommitted_generations)
            if scope.generations is None or scope.writing:
                scope.generations = self._read_generations()
            return int(scope.generations.get(name, 0))

    def generations(self, *names: str) -> list[int]:
        """Several counters, for one statement at most."""
        with self.read() if self._pinned is None else nullcontext():
            return [self.generation(name) for name in names]

    @property
    def _pinned(self) -> dict[str, int] | None:
        return None if self._scope and self._scope.writing else getattr(self._local, "pinned", None)

    def pin_generations(self, since: float) -> None:
        """Until `unpin_generations`, or a bump of its own, this thread sees the counters as read after `since`.

        For short work: caches are then as fresh as that `time.perf_counter()`, and calls share one statement.
        Without this, `fetch` on Postgres serves about 30% fewer calls a second.
        """
        read_from, counters = self._last_shared
        self._local.pinned = counters if read_from > since else self._shared_generations.submit(None)

    def unpin_generations(self) -> None:
        self._local.pinned = None

    def carrying_pin(self, work: Callable[[], None]) -> Callable[[], None]:
        """`work`, for another thread to run with the counters that this one has pinned."""
        pinned = getattr(self._local, "pinned", None)

        def run() -> None:
            self._local.pinned = pinned
            try:
                work()
            finally:
                self.unpin_generations()

        return run

    def bump(self, name: str) -> None:
        with self.write():
            self._write_scope().bumped.add(name)

    def value(self, name: str) -> Any:
        """A small named JSON value, or None."""
        with self.read() as db:
            return db.scalar(sa.select(system_values.c.value).where(system_values.c.name == name))

    def set_value(self, name: str, value: Any) -> None:
        insert = self.upsert(system_values).values(name=name, value=value)
        with self.write() as db:
            db.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": insert.excluded.value}))

    def _share_generations(self) -> dict[str, int]:
        self._last_shared = shared = time.perf_counter(), self._read_generations()
        return shared[1]

    def _read_generations(self) -> dict[str, int]:
        with self.read() as db:
            return {row[0]: row[1] for row in db.execute(_ALL_GENERATIONS)}

    def _write_scope(self) -> _Scope:
        scope = self._scope
        if scope is None or not scope.writing:
            raise RuntimeError("only inside store.write()")
        return scope

    def _write_generations(self, scope: _Scope) -> None:
        # Last and in order, so that writers hold these rows briefly and never deadlock on them.
        for name in sorted(scope.bumped):
            insert = self.upsert(generations).values(name=name, value=1)
            scope.connection.execute(
                insert.on_conflict_do_update(index_elements=["name"], set_={"value": generations.c.value + 1})
            )

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.TimeoutError as error:
            raise StoreUnavailable(
                "Every connection to Tacit's database is busy.", hint="Try again, or raise database.max_open_conns."
            ) from error
        except sa.exc.DBAPIError as error:
            if problem := _explain(error, self.is_postgres):
                raise problem from error
            raise


def _explain(error: sa.exc.DBAPIError, is_postgres: bool) -> StoreUnavailable | None:
    """Failures of the store itself, as opposed to faults in a statement."""
    cause = str(error.orig).strip().splitlines()[0] if str(error.orig).strip() else "no reason given"
    name = getattr(error.orig, "sqlite_errorname", "")
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error.orig, "sqlstate", None) == "53100":
        return StoreUnavailable(
            f"Tacit's database cannot be written ({cause}); the disk may be full. This change was not stored.",
            hint="Free space on the disk that holds it, then try again.",
        )
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return StoreUnavailable("Another process is holding Tacit's database.", hint="Try again when it has finished.")
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_NOTADB", "SQLITE_CORRUPT")):
        return StoreUnavailable(
            f"Tacit's database cannot be used ({cause}).",
            hint="Check the permissions of the home folder, or restore a backup into a new one.",
        )
    if getattr(error.orig, "sqlstate", None) == "42501":
        return StoreUnavailable(
            f"Tacit's Postgres role lacks a privilege ({cause}).", hint="Make it the owner of Tacit's tables."
        )
    if is_postgres and (error.connection_invalidated or isinstance(error, sa.exc.OperationalError)):
        return StoreUnavailable(
            f"Tacit's Postgres database is unavailable ({cause}).", hint="Try again; if it lasts, check database.dsn."
        )
    return None


def _sqlite_engine(path: Path) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
        pool_size=24,
        max_overflow=-1,
        pool_use_lifo=True,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        # NORMAL in WAL mode survives a killed process; a power cut can cost the last commits, never the file.
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute("PRAGMA foreign_keys=ON")
        # A batch of a large catalog touches megabytes of scattered pages. With the defaults each is written many times.
        connection.execute("PRAGMA cache_size=-8000")
        connection.execute("PRAGMA wal_autocheckpoint=6000")

    return engine


def _postgres_engine(dsn: str, max_connections: int) -> sa.Engine:
    import psycopg

    try:
        options: dict[str, Any] = {"connect_timeout": 10, "keepalives_idle": 60, "application_name": "tacit"}
        address, driver_options = split_driver_options(dsn)
        options |= psycopg.conninfo.conninfo_to_dict(address) | driver_options
    except (psycopg.ProgrammingError, ValueError):
        raise ConfigError(
            "database.dsn is not a Postgres address.", hint="Write it as postgres://user:password@host:5432/database."
        ) from None
    engine = sa.create_engine(
        "postgresql+psycopg://",
        isolation_level="AUTOCOMMIT",
        connect_args=options,
        pool_size=max_connections,
        max_overflow=0,
        pool_use_lifo=True,
        hide_parameters=True,
    )

    if "prepare_threshold" not in options:
        sa.event.listen(engine, "connect", stop_preparing_if_pooled)

    @sa.event.listens_for(engine, "checkout")
    def discard_if_closed(connection: psycopg.Connection[Any], _record: object, _proxy: object) -> None:
        # An idle connection has something to read only when the server has hung up. This costs no round trip.
        if connection.closed or _readable(connection.fileno()):
            raise sa.exc.InvalidatePoolError("the server closed the connection")

    return engine


def _readable(descriptor: int) -> bool:
    if not hasattr(select, "poll"):
        return bool(select.select([descriptor], [], [], 0)[0])
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))
