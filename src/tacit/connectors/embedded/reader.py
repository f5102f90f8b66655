"""The DuckDB that queries run on: it has the tables' copies attached read-only, and is then locked."""

import threading
import uuid
from collections.abc import Sequence
from pathlib import Path

import duckdb

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.cache import Copy
from tacit.connectors.embedded.session import connect
from tacit.connectors.embedded.source import as_text
from tacit.references import TableName
from tacit.sql.quoting import literal

# Each attached table holds a file open.
_MAX_ATTACHED = 100


class LostCopy(Exception):
    def __init__(self, copy: Copy) -> None:
        super().__init__(copy.key)
        self.copy = copy


class DatabaseReader:
    """A locked DuckDB can attach nothing more, so a table that is new or changed calls for a new one.

    Queries under way keep the old one alive through their cursors.
    """

    def __init__(self, directory: Path, settings: EmbeddedSection) -> None:
        self._directory = directory
        self._settings = settings
        self._lock = threading.Lock()
        self._db: duckdb.DuckDBPyConnection | None = None
        self._attached: set[str] = set()
        self._recent: dict[TableName, Copy] = {}

    def expect(self, copies: Sequence[Copy]) -> None:
        """Notes tables that may be queried soon, so that one start serves them all."""
        with self._lock:
            self._remember(copies)

    def cursor(self, copies: Sequence[Copy]) -> duckdb.DuckDBPyConnection:
        with self._lock:
            self._remember(copies)
            if self._db is None or any(copy.key not in self._attached for copy in copies):
                self._start(copies)
            assert self._db is not None
            return self._db.cursor()

    def reset(self) -> None:
        with self._lock:
            self._db = None

    def _remember(self, copies: Sequence[Copy]) -> None:
        for copy in copies:
            self._recent.pop(copy.info.name, None)
            if copy.info.problem is None:
                self._recent[copy.info.name] = copy

    def _start(self, needed: Sequence[Copy]) -> None:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = connect(self._settings, self._directory / f"spill-{uuid.uuid4().hex}")
        attached = set()
        for copy in list(self._recent.values())[-max(_MAX_ATTACHED, len(needed)) :]:
            try:
                db.execute(f"ATTACH {literal(as_text(copy.path))} AS {copy.database} (READ_ONLY)")
                attached.add(copy.key)
            except duckdb.Error as error:
                del self._recent[copy.info.name]
                if copy in needed:
                    raise LostCopy(copy) from error
        db.execute("SET enable_external_access = false; SET lock_configuration = true")
        self._db, self._attached = db, attached
