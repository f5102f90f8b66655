"""Keeps one DuckDB file for each version of each table.

A finished file never changes, so any number of processes can read it, and a query never touches the user's own files.
"""

import json
import shutil
import tempfile
import threading
import time
import zlib
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import astuple, dataclass
from hashlib import blake2b
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from tacit.cancellation import Cancellation
from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.folder import TableSource, UnreadableFile, as_text
from tacit.connectors.embedded.loading import Remarks, load_csv, load_parquet
from tacit.connectors.embedded.session import POLL_SECONDS, QueryDeadline, Watchdog, as_query_error, connect, quote
from tacit.connectors.embedded.values import trino_type
from tacit.connectors.engine import ColumnInfo, TableInfo
from tacit.references import TableName
from tacit.sql.quoting import literal

# Raise this when files are read differently, so that copies made by an older release are not used.
_FORMAT = 1
_SMALL_BYTES = 2_000_000
_ABANDONED_SECONDS = 86_400
# A failure may have a passing cause, such as a full disk.
_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Copy:
    """A table as it was loaded. One that could not be has `info.problem`, and no file."""

    key: str
    path: Path
    info: TableInfo
    row_count: int = 0
    expires: float = float("inf")

    @property
    def database(self) -> str:
        return "t" + self.key.replace("-", "")


class TableCache:
    def __init__(self, directory: Path, settings: EmbeddedSection, watchdog: Watchdog) -> None:
        self._directory = directory
        self._settings = settings
        self._watchdog = watchdog
        self._lock = threading.Lock()
        self._loads: dict[TableName, tuple[str, Future[Copy]]] = {}
        # Two lanes, so that a small table never waits behind a large one.
        self._lanes = {small: ThreadPoolExecutor(1, "embedded-load") for small in (True, False)}
        self._small_loader: duckdb.DuckDBPyConnection | None = None
        self._closing = Cancellation()

    def copies(self, sources: Sequence[TableSource], deadline: QueryDeadline) -> list[Copy]:
        """The current version of each table. Loading carries on if the caller stops waiting."""
        loads = [self._load_of(source) for source in sources]
        for source, load in zip(sources, loads, strict=True):
            while not load.done() and wait([load], POLL_SECONDS).not_done:
                deadline.check(f"{source.label} is still being loaded. Try again shortly.")
        return [load.result() for load in loads]

    def forget(self, copy: Copy) -> None:
        """Drops a copy whose file is lost or damaged, so that it is made again."""
        with self._lock:
            self._loads.pop(copy.info.name, None)
        _remove([copy.path.with_suffix(".json")])

    def sweep(self, sources: Collection[TableSource]) -> None:
        """Removes the copies of tables that are gone, and what a killed process left behind."""
        live = {_digest(source.name) for source in sources}
        with suppress(OSError):
            for path in self._directory.iterdir():
                if not path.is_dir():
                    _remove([] if path.stem.split("-")[0] in live else [path])
                elif time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(path, ignore_errors=True)

    def close(self) -> None:
        self._closing.cancel()
        for lane in self._lanes.values():
            lane.shutdown()
        if self._small_loader:
            self._small_loader.close()

    def _load_of(self, source: TableSource) -> Future[Copy]:
        version = source.version()
        with self._lock:
            known, load = self._loads.get(source.name, ("", None))
            failed = load and load.done() and (load.exception() or load.result().expires < time.monotonic())
            if load is None or known != version or failed:
                small = len(source.files) < 20 and sum(map(_size, source.files)) < _SMALL_BYTES
                load = self._lanes[small].submit(self._load, source, version, small)
                self._loads[source.name] = (version, load)
        return load

    def _load(self, source: TableSource, version: str, small: bool) -> Copy:
        stop = QueryDeadline(cancellation=self._closing)
        stop.check()
        table = _digest(source.name)
        habits = (self._settings.date_order, self._settings.decimal_mark)
        key = f"{table}-{_digest((version, habits, _FORMAT, duckdb.__version__))}"
        path = self._directory / f"{key}.duckdb"
        try:
            source.check_inside()
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = FileLock(self._directory / f"{table}.lock", timeout=POLL_SECONDS)
            while True:
                with suppress(Timeout), lock:
                    return _stored(source, version, path) or self._build(source, version, path, small, stop)
                stop.check()
        except UnreadableFile as error:
            cause = str(error)
        except duckdb.Error as error:
            refusal = as_query_error(error)
            detail = refusal.message.replace(as_text(source.root) + "/", "").rstrip(".")
            cause = f"{detail}. {refusal.hint or 'Export the file again.'}"
        except (OSError, EOFError, zlib.error) as error:
            cause = (
                f"{getattr(error, 'strerror', None) or error}. Check the file, and the free space in the home folder."
            )
        info = TableInfo(source.name, version=version, problem=f"Cannot read {source.label}: {cause}")
        return Copy(key, path, info, expires=time.monotonic() + _RETRY_SECONDS)

    def _build(self, source: TableSource, version: str, path: Path, small: bool, stop: QueryDeadline) -> Copy:
        with tempfile.TemporaryDirectory(dir=self._directory) as folder:
            scratch = Path(folder)
            draft, target = scratch / "table.duckdb", f"draft.{quote(source.name.table)}"
            with self._loader(scratch, small) as db, self._watchdog.watching(db, stop):
                db.execute(f"ATTACH {literal(as_text(draft))} AS draft {'(BLOCK_SIZE 16384)' if small else ''}")
                try:
                    if source.is_parquet:
                        remarks = load_parquet(db, source, target)
                    else:
                        remarks = load_csv(db, source, target, scratch, self._settings, stop)
                    columns, row_count = _describe(db, target, remarks)
                finally:
                    db.execute("DETACH draft")
            _remove(list(self._directory.glob(f"{_digest(source.name)}-*")))
            draft.replace(path)
        comment = " ".join(remarks.table) or None
        facts = {"columns": [astuple(column) for column in columns], "comment": comment, "rows": row_count}
        path.with_suffix(".json").write_text(json.dumps(facts))
        return Copy(path.stem, path, TableInfo(source.name, columns, comment, version=version), row_count)

    def _loader(self, scratch: Path, small: bool) -> duckdb.DuckDBPyConnection:
        """Starting DuckDB takes longer than loading a small file. After a large one its memory is given back."""
        if not small:
            return connect(self._settings, scratch / "spill")
        self._small_loader = self._small_loader or connect(self._settings, self._directory / scratch.name / "spill")
        return self._small_loader.cursor()


def _stored(source: TableSource, version: str, path: Path) -> Copy | None:
    try:
        facts = json.loads(path.with_suffix(".json").read_text())
    except (OSError, ValueError):
        return None
    columns = tuple(ColumnInfo(*column) for column in facts["columns"])
    info = TableInfo(source.name, columns, facts["comment"], version=version)
    return Copy(path.stem, path, info, facts["rows"]) if path.exists() else None


def _describe(db: duckdb.DuckDBPyConnection, table: str, remarks: Remarks) -> tuple[tuple[ColumnInfo, ...], int]:
    relation = db.sql(f"FROM {table}")
    types = dict(zip(relation.columns, map(trino_type, relation.types), strict=True))
    clocks = [name for name, type_ in types.items() if type_.startswith(("timestamp(3)", "time(3)"))]
    finer = "".join(f", bool_or(microsecond({quote(name)}) % 1000 <> 0)" for name in clocks)
    ((row_count, *has_micros),) = db.execute(f"SELECT count(*){finer} FROM {table}").fetchall()
    types |= {name: types[name].replace("(3)", "(6)") for name, fine in zip(clocks, has_micros, strict=True) if fine}
    return tuple(ColumnInfo(name, type_, comment=remarks.columns.get(name)) for name, type_ in types.items()), row_count


def _digest(value: object) -> str:
    return blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def _size(path: Path) -> int:
    try:
        # Text shrinks to a tenth or less when compressed.
        return path.stat().st_size * (1 if path.suffix.lower() in (".csv", ".tsv") else 20)
    except OSError:
        return 0


def _remove(paths: list[Path]) -> None:
    for path in paths:
        # Windows keeps a file that another process has open; a later sweep takes it.
        with suppress(OSError):
            path.unlink()
