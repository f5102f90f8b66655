"""The DuckDB that queries run on. It attaches the tables' copies read-only, and can reach no other file."""

import threading
import uuid
from collections.abc import Sequence
from pathlib import Path

import duckdb

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.cache import Copy
from tacit.connectors.embedded.session import connect
from tacit.references import TableName
from tacit.sql.quoting import literal
from tacit.textfile import path_text

# Each attached table holds a file open.
_MAX_ATTACHED = 100


class LostCopy(Exception):
    def __init__(self, copy: Copy) -> None:
        super().__init__(copy.key)
        self.copy = copy


class DatabaseReader:
    """Attaches a table when it is first queried. To let go of old copies it starts a new DuckDB.

    Queries under way keep the old one alive through their cursors.
    """

    def __init__(self, directory: Path, settings: EmbeddedSection) -> None:
        self._directory = directory
        self._settings = settings
        self._lock = threading.Lock()
        self._db: duckdb.DuckDBPyConnection | None = None
        self._attached: dict[TableName, str] = {}

    def cursor(self, copies: Sequence[Copy]) -> duckdb.DuckDBPyConnection:
        with self._lock:
            new = [copy for copy in copies if self._attached.get(copy.info.name) != copy.key]
            is_full = new and len(self._attached) + len(new) > _MAX_ATTACHED
            if self._db is None or is_full or any(copy.info.name in self._attached for copy in new):
                self._db, self._attached, new = self._start(), {}, list(copies)
            for copy in new:
                try:
                    self._db.execute(f"ATTACH {literal(path_text(copy.path))} AS {copy.database} (READ_ONLY)")
                except duckdb.Error as error:
                    self._db = None
                    raise LostCopy(copy) from error
                self._attached[copy.info.name] = copy.key
            return self._db.cursor()

    def reset(self) -> None:
        with self._lock:
            self._db = None

    def _start(self) -> duckdb.DuckDBPyConnection:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = connect(self._settings, self._directory / f"spill-{uuid.uuid4().hex}")
        db.execute(f"SET allowed_directories = [{literal(path_text(self._directory))}]")
        db.execute("SET enable_external_access = false; SET lock_configuration = true")
        return db
