"""Reads the tables and views of a SQLite file, without keeping its owner from writing."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path

from tacit.connectors.embedded.formats.columns import column_names
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.formats.typed_rows import load_rows
from tacit.connectors.embedded.session import quote
from tacit.connectors.embedded.source import ChangedWhileRead, UnreadableFile, stamp_of
from tacit.connectors.engine import DeclaredForeignKey

_TABLES = "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_'"
# The tables in which full-text and spatial indexes keep their own data.
_SHADOWS = ("config", "content", "data", "docsize", "idx", "segdir", "segments", "stat", "node", "parent", "rowid")
_COMMENTED_LINE = re.compile(
    r"""^[ \t,(]*(?:"([^"\n]+)"|`([^`\n]+)`|\[([^\]\n]+)\]|(\w+))(?:[^'\n]|'[^'\n]*')*?(?:--|/\*)(.*?)(?:\*/.*)?$""",
    re.MULTILINE,
)
_TYPES = {
    "INT": "BIGINT",
    "REAL|FLOA|DOUB|NUM|DEC": "DOUBLE",
    "DATETIME|TIMESTAMP": "TIMESTAMP",
    "DATE": "DATE",
    "BLOB": "BLOB",
}


def table_titles(path: Path) -> dict[tuple[str, ...], str]:
    with _opened(path) as db:
        tables = dict(db.execute(_TABLES).fetchall())
    virtual = [name for name, sql in tables.items() if re.match(r"CREATE\s+VIRTUAL", sql, re.IGNORECASE)]
    shadows = {f"{name}_{suffix}" for name in virtual for suffix in _SHADOWS}
    return {(name,): name for name in sorted(tables) if name not in shadows}


def load_sqlite(job: LoadJob) -> None:
    path, (table,) = job.source.path, job.source.member
    before = stamp_of(path)
    try:
        with _opened(path) as db:
            db.set_progress_handler(lambda: job.stop.passed, 1_000_000)
            if _is_being_committed(path):
                raise ChangedWhileRead
            _load(job, db, table)
    except sqlite3.OperationalError as error:
        raise UnreadableFile(f"SQLite says: {error}. Store it as a plain table.") from error
    finally:
        if not _has_log(path) and stamp_of(path) != before:
            raise ChangedWhileRead


def _load(job: LoadJob, db: sqlite3.Connection, table: str) -> None:
    rows = db.execute(f"SELECT * FROM {quote(table)}")
    header = [column[0] for column in rows.description]
    names = dict(zip((title.lower() for title in header), column_names(header), strict=True))
    sql = 'SELECT type, "notnull" FROM pragma_table_xinfo(?) WHERE hidden <> 1'
    columns = db.execute(sql, [table]).fetchall()
    load_rows(job, header, rows, [_declared_type(declared) for declared, _ in columns])
    facts = job.facts
    facts.required = {name for name, (_, not_null) in zip(column_names(header), columns, strict=True) if not_null}
    facts.primary_key = _primary_key(db, table)
    sql = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
    for (_, parent), pairs in groupby(db.execute(sql, [table]).fetchall(), key=lambda row: row[:2]):
        _, _, own, theirs = zip(*pairs, strict=True)
        target_columns = _primary_key(db, parent) if None in theirs else tuple(column_names(theirs))
        if (target := job.source.sibling((parent,))) and len(target_columns) == len(own):
            facts.foreign_keys.append(DeclaredForeignKey(tuple(column_names(own)), target, target_columns))
    # SQLite has no COMMENT ON, but keeps the comments in a table's definition.
    definition = dict(db.execute(_TABLES).fetchall())[table]
    for line in _COMMENTED_LINE.finditer(definition if len(definition) < 100_000 else ""):
        word, comment = next(filter(None, line.groups()[:4])).lower(), line[5].strip()
        if line.start() == 0:
            facts.comment = comment or None
        elif word in names and comment:
            facts.column_comments[names[word]] = comment


def _declared_type(declared: str) -> str:
    return next((type_ for sign, type_ in _TYPES.items() if re.search(sign, declared.upper())), "VARCHAR")


def _primary_key(db: sqlite3.Connection, table: str) -> tuple[str, ...]:
    rows = db.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
    return tuple(column_names([name for (name,) in rows]))


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A reader of a write-ahead log blocks nobody. Any other would, so it takes no lock, and checks afterwards."""
    mode = "mode=ro" if _has_log(path) else "immutable=1"
    with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as db:
        db.text_factory = _decoded
        db.execute("PRAGMA trusted_schema = off")
        yield db


def _decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise UnreadableFile("it holds text that is not UTF-8. Convert that text, or store it as a blob.") from None


def _has_log(path: Path) -> bool:
    log = stamp_of(path.with_name(f"{path.name}-wal"))
    return log is not None and log[0] > 0


def _is_being_committed(path: Path) -> bool:
    """A journal gets its header just before the database itself is changed, and loses it afterwards."""
    try:
        with path.with_name(f"{path.name}-journal").open("rb") as journal:
            return any(journal.read(8))
    except OSError:
        return False
