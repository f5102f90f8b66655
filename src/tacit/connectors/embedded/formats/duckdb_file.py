"""Reads the tables and views of a DuckDB file, without taking the lock that would keep its owner out."""

from functools import cache
from pathlib import Path
from typing import Any

import duckdb

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.formats.columns import column_names, copy_typed
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.session import connect, quote
from tacit.connectors.embedded.source import ChangedWhileRead, UnreadableFile, stamp_of
from tacit.connectors.engine import DeclaredForeignKey
from tacit.sql.quoting import literal
from tacit.textfile import path_text

SCHEME = "unlocked://"

_TABLES = """SELECT schema_name, table_name, comment, false FROM duckdb_tables() WHERE database_name = $1 UNION ALL
    SELECT schema_name, view_name, comment, true FROM duckdb_views() WHERE database_name = $1 AND NOT internal"""
_OF_TABLE = "WHERE database_name = $1 AND schema_name = $2 AND table_name = $3"
_TAKEN_NAMES = ("memory", "main", "system", "temp")


def table_titles(path: Path) -> dict[tuple[str, ...], str]:
    with connect(EmbeddedSection(threads=1), None) as db:
        tables = sorted(row[:2] for row in db.execute(_TABLES, [_attach(db, path)]).fetchall())
    has_one_schema = len({schema for schema, _ in tables}) == 1
    return {
        (schema, table): table if has_one_schema or schema == "main" else f"{schema}_{table}"
        for schema, table in tables
    }


def load_duckdb(job: LoadJob) -> None:
    """Needs a DuckDB of its own, which it locks: a view must not read another file."""
    db, source = job.db, job.source
    before = stamp_of(source.path)
    try:
        place = [_attach(db, source.path), *source.member]
        db.execute("SET enable_external_access = false")
        copy_typed(db, ".".join(map(quote, place)), job.target)
    except duckdb.PermissionException as error:
        raise UnreadableFile("the view reads other files, which is not allowed. Store it as a table.") from error
    finally:
        # New data goes to the log. The file itself changes only at a checkpoint, and may then be read half-way.
        if stamp_of(source.path) != before:
            raise ChangedWhileRead
    _, _, job.facts.comment, is_view = next(
        row for row in db.execute(_TABLES, place[:1]).fetchall() if row[:2] == source.member
    )
    if is_view:
        job.note("A view, with the rows that it had when the file last changed.")
    _describe(job, place)


def _describe(job: LoadJob, place: list[str]) -> None:
    facts = job.facts
    sql = f"SELECT column_name, comment, is_nullable FROM duckdb_columns() {_OF_TABLE} ORDER BY column_index"
    columns = job.db.execute(sql, place).fetchall()
    for name, (_, comment, is_nullable) in zip(column_names([row[0] for row in columns]), columns, strict=True):
        facts.column_comments |= {name: comment} if comment else {}
        facts.required |= set() if is_nullable else {name}
    sql = "SELECT constraint_type, constraint_column_names, referenced_table, referenced_column_names"
    for kind, own, table, theirs in job.db.execute(f"{sql} FROM duckdb_constraints() {_OF_TABLE}", place).fetchall():
        if kind == "PRIMARY KEY":
            facts.primary_key = tuple(column_names(own))
        elif kind == "FOREIGN KEY" and (target := job.source.sibling((place[1], table))):
            facts.foreign_keys.append(DeclaredForeignKey(tuple(column_names(own)), target, tuple(column_names(theirs))))


def _attach(db: duckdb.DuckDBPyConnection, path: Path) -> str:
    """Attaches the file under the name that its views know it by."""
    stem = path_text(path.name).split(".")[0]
    name = f"{stem}_db" if stem.lower() in _TAKEN_NAMES else stem
    db.register_filesystem(_unlocked_files())
    db.execute(f"ATTACH {literal(SCHEME + path_text(path))} AS {quote(name)} (READ_ONLY, TYPE duckdb)")
    return name


@cache
def _unlocked_files() -> Any:
    """DuckDB locks a local file even to read it, but not one that it gets through another file system."""
    from fsspec.implementations.local import LocalFileSystem

    class UnlockedFiles(LocalFileSystem):  # type: ignore[misc]
        protocol = SCHEME.removesuffix("://")

        @classmethod
        def _strip_protocol(cls, path: str) -> Any:
            return super()._strip_protocol(path.removeprefix(SCHEME))

    return UnlockedFiles()
