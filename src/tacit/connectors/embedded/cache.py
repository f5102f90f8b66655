"""Keeps one DuckDB file for each version of each table.

A finished file never changes, so any number of processes can read it, and a query never touches the user's own files.
"""

import shutil
import tempfile
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from tacit.cancellation import Cancellation
from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.formats.job import LoadedFacts, LoadJob, options_for
from tacit.connectors.embedded.formats.loading import explained, load
from tacit.connectors.embedded.session import POLL_SECONDS, QueryDeadline, Watchdog, connect, quote
from tacit.connectors.embedded.source import ChangedWhileRead, TableSource, TemporaryFailure, UnreadableFile
from tacit.connectors.embedded.values import trino_type
from tacit.connectors.engine import ColumnInfo, TableInfo
from tacit.references import TableName
from tacit.sql.quoting import literal
from tacit.textfile import path_text

# Raise this when files are read differently, so that copies made by an older release are not used.
_FORMAT = 2
_SMALL_BYTES = 2_000_000
_ABANDONED_SECONDS = 86_400
# What looks like the file's fault may yet pass, such as a lack of memory.
_RETRY_SECONDS = 60
_PAUSES_FOR_A_WRITER = (0.05, 0.2, 0.5, 1.0)


@dataclass(frozen=True)
class Copy:
    """A table as it was loaded. One that could not be has `info.problem`, and no file."""

    key: str
    path: Path
    info: TableInfo
    row_count: int = 0
    # What was left out or assumed, of the table and of its columns. Their comments say it too.
    notes: tuple[str, ...] = ()
    expires: float = float("inf")

    @property
    def database(self) -> str:
        return "t" + self.key.replace("-", "")


# What is stored beside a copy: its description, number of rows and notes.
_DESCRIPTION = TypeAdapter(tuple[TableInfo, int, tuple[str, ...]])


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
        for source, pending in zip(sources, loads, strict=True):
            while not pending.done() and wait([pending], POLL_SECONDS).not_done:
                deadline.check(f"{source.label} is still being loaded. Try again shortly.")
        return [pending.result() for pending in loads]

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
            known, pending = self._loads.get(source.name, ("", None))
            failed = pending and pending.done() and (pending.exception() or pending.result().expires < time.monotonic())
            if pending is None or known != version or failed:
                small = len(source.files) < 20 and sum(map(_size, source.files)) < _SMALL_BYTES
                pending = self._lanes[small].submit(self._load, source, version, small)
                self._loads[source.name] = (version, pending)
        return pending

    def _load(self, source: TableSource, version: str, small: bool) -> Copy:
        stop = QueryDeadline(cancellation=self._closing)
        stop.check()
        table = _digest(source.name)
        settings = self._settings.date_order, self._settings.decimal_mark, options_for(source, self._settings)
        key = f"{table}-{_digest((version, settings, sorted(source.siblings.items()), _FORMAT, duckdb.__version__))}"
        path = self._directory / f"{key}.duckdb"
        try:
            if source.problem:
                raise UnreadableFile(source.problem)
            source.check_inside()
            with explained(source.root, self._directory):
                self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = FileLock(self._directory / f"{table}.lock", timeout=POLL_SECONDS)
                while True:
                    with suppress(Timeout), lock:
                        return _stored(path) or self._build_between_writes(source, version, path, small, stop)
                    stop.check()
        except UnreadableFile as error:
            info = TableInfo(source.name, version=version, problem=f"Cannot read {source.label}: {error}")
            kept_seconds = 0 if isinstance(error, TemporaryFailure) else _RETRY_SECONDS
            return Copy(key, path, info, expires=time.monotonic() + kept_seconds)

    def _build_between_writes(
        self, source: TableSource, version: str, path: Path, small: bool, stop: QueryDeadline
    ) -> Copy:
        for pause in _PAUSES_FOR_A_WRITER:
            with suppress(ChangedWhileRead):
                return self._build(source, version, path, small, stop)
            time.sleep(pause)
        return self._build(source, version, path, small, stop)

    def _build(self, source: TableSource, version: str, path: Path, small: bool, stop: QueryDeadline) -> Copy:
        with tempfile.TemporaryDirectory(dir=self._directory) as folder:
            scratch = Path(folder)
            draft, target = scratch / "table.duckdb", f'"draft.".{quote(source.name.table)}'
            # A DuckDB file's reader locks the DuckDB that it is given.
            with self._loader(scratch, small and source.kind != "duckdb") as db, self._watchdog.watching(db, stop):
                db.execute(f'ATTACH {literal(path_text(draft))} AS "draft." {"(BLOCK_SIZE 16384)" if small else ""}')
                job = LoadJob(db, source, target, scratch, self._settings, options_for(source, self._settings), stop)
                try:
                    load(job)
                    types, row_count = _types_and_count(db, target)
                finally:
                    db.execute('DETACH "draft."')
            _remove(list(self._directory.glob(f"{_digest(source.name)}-*")))
            draft.replace(path)
        facts = job.facts
        notes = (*facts.notes, *(f"{name}: {note}" for name, note in facts.column_notes.items()))
        description = _table_info(source.name, version, types, facts), row_count, notes
        path.with_suffix(".json").write_bytes(_DESCRIPTION.dump_json(description))
        return Copy(path.stem, path, *description)

    def _loader(self, scratch: Path, is_shared: bool) -> duckdb.DuckDBPyConnection:
        """Starting DuckDB takes longer than loading a small file. After a large one its memory is given back."""
        if is_shared and self._small_loader:
            try:
                return self._small_loader.cursor().execute("SELECT 1")
            except duckdb.Error:
                pass  # A full disk leaves a DuckDB unusable.
        db = connect(self._settings, scratch / "spill")
        if not is_shared:
            return db
        self._small_loader = db
        return db.cursor()


def _stored(path: Path) -> Copy | None:
    try:
        description = _DESCRIPTION.validate_json(path.with_suffix(".json").read_bytes())
    except (OSError, ValueError):
        return None
    return Copy(path.stem, path, *description) if path.exists() else None


def _types_and_count(db: duckdb.DuckDBPyConnection, table: str) -> tuple[dict[str, str], int]:
    relation = db.sql(f"FROM {table}")
    types = dict(zip(relation.columns, map(trino_type, relation.types), strict=True))
    clocks = [name for name, type_ in types.items() if type_.startswith(("timestamp(3)", "time(3)"))]
    finer = "".join(f", bool_or(microsecond({quote(name)}) % 1000 <> 0)" for name in clocks)
    ((row_count, *has_micros),) = db.execute(f"SELECT count(*){finer} FROM {table}").fetchall()
    types |= {name: types[name].replace("(3)", "(6)") for name, fine in zip(clocks, has_micros, strict=True) if fine}
    return types, row_count


def _table_info(name: TableName, version: str, types: dict[str, str], facts: LoadedFacts) -> TableInfo:
    def joined(*texts: str | None) -> str | None:
        return " ".join(filter(None, texts)) or None

    columns = tuple(
        ColumnInfo(
            column,
            type_,
            column not in facts.required,
            joined(facts.column_comments.get(column), facts.column_notes.get(column)),
            facts.column_notes.get(column),
        )
        for column, type_ in types.items()
    )
    return TableInfo(
        name,
        columns,
        joined(facts.comment, *facts.notes),
        version=version,
        read_note=joined(*facts.notes),
        primary_key=facts.primary_key,
        foreign_keys=tuple(facts.foreign_keys),
    )


def _digest(value: object) -> str:
    return blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def _size(path: Path) -> int:
    try:
        # Text shrinks to a tenth or less when compressed.
        return path.stat().st_size * (1 if path.suffix.lower() in (".csv", ".tsv", ".jsonl", ".json") else 20)
    except OSError:
        return 0


def _remove(paths: list[Path]) -> None:
    for path in paths:
        # Windows keeps a file that another process has open; a later sweep takes it.
        with suppress(OSError):
            path.unlink()
