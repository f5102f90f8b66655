"""Copies every table to a file and back, between stores of either kind.

A backup is gzipped JSON Lines: a header, then for each table a line that names it and its columns followed by one
array per row, then a line with the number of rows.
"""

import base64
import gzip
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tacit.errors import Conflict, InvalidArguments
from tacit.store.engine import Store
from tacit.store.schema import Json, UtcDateTime
from tacit.store.tables import all_tables
from tacit.store.tables.system import generations, jobs, system_values

_FORMAT = "tacit-backup/1"
_BATCH = 1000
_MACHINERY = (generations, jobs, system_values)


def write_backup(store: Store, path: Path, header: Mapping[str, Any]) -> int:
    """Takes one consistent view while servers go on. The file appears only when whole. Returns the number of rows."""
    draft, count = path.with_name(f"{path.name}.partial"), 0
    try:
        with (
            open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as raw,
            gzip.open(raw, "wt", encoding="utf-8", compresslevel=3) as file,
            store.snapshot() as db,
        ):
            file.write(_line({"format": _FORMAT, **header}))
            for table in all_tables().sorted_tables:
                file.write(_line({"table": table.name, "columns": table.columns.keys()}))
                for row in _rows(db, table):
                    file.write(_line(list(row)))
                    count += 1
            file.write(_line({"rows": count}))
        draft.replace(path)
    except OSError as error:
        raise InvalidArguments(f"Cannot write {path}: {error.strerror}.", hint="Choose another place.") from error
    finally:
        if draft.is_file():
            draft.unlink()
    return count


def read_header(path: Path) -> dict[str, Any]:
    with _lines(path) as lines:
        header = next(lines, None)
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise InvalidArguments(f"{path} is not a backup that this Tacit can read.", hint="`tacit backup` writes one.")
    return header


def restore_backup(store: Store, path: Path, *, replace: bool) -> int:
    """Loads a backup of the current schema, all or nothing. Returns the number of rows."""
    tables = all_tables()
    with store.write() as db, _lines(path) as lines:
        held = [t.name for t in tables.sorted_tables if t not in _MACHINERY and db.execute(t.select().limit(1)).first()]
        if held and not replace:
            raise Conflict(
                f"The store is not empty ({', '.join(held[:5])}).",
                hint="Restore into a new home or database, or pass --replace to discard what this one holds.",
            )
        for table in reversed(tables.sorted_tables):
            db.execute(table.delete())
        next(lines)
        count = _load(db, tables, lines)
        if store.is_postgres:
            _advance_sequences(db, tables)
        db.execute(jobs.update().values(leased_by=None, leased_until=None))
    return count


def load_older_backup(store: Store, path: Path) -> None:
    """Loads a backup into a new store that has been migrated to the backup's own schema and no further."""
    current, tables = all_tables().tables, sa.MetaData()

    @sa.event.listens_for(tables, "column_reflect")
    def type_column(_inspector: object, table: sa.Table, column: dict[str, Any]) -> None:
        # The database can't tell JSON from text. A column that a later migration removed is judged by its values.
        if table.name in current and column["name"] in current[table.name].c:
            column["type"] = current[table.name].c[column["name"]].type
        elif isinstance(column["type"], sa.DateTime):
            column["type"] = UtcDateTime()

    with store.write() as db, _lines(path) as lines:
        tables.reflect(db)
        for table in _MACHINERY:
            db.execute(table.delete())
        next(lines)
        _load(db, tables, lines)


def _rows(db: sa.Connection, table: sa.Table) -> Iterator[sa.Row[Any]]:
    key = list(table.primary_key)
    if not key:
        yield from db.execute(table.select())
        return
    # Paged by key, since a driver would otherwise hold the whole table in memory.
    page = table.select().order_by(*key).limit(_BATCH)
    rows = db.execute(page).all()
    while rows:
        yield from rows
        last = [sa.literal(rows[-1]._mapping[column], column.type) for column in key]
        rows = db.execute(page.where(sa.tuple_(*key) > sa.tuple_(*last))).all()


def _load(db: sa.Connection, tables: sa.MetaData, lines: Iterator[Any]) -> int:
    count = 0
    columns: list[sa.Column[Any]] = []
    batch: list[dict[str, Any]] = []
    for line in lines:
        if batch and (isinstance(line, dict) or len(batch) == _BATCH):
            db.execute(columns[0].table.insert(), batch)
            batch = []
        if isinstance(line, list):
            batch.append({column.name: _decode(column, value) for column, value in zip(columns, line, strict=True)})
            count += 1
        elif "table" in line:
            columns = [tables.tables[line["table"]].c[name] for name in line["columns"]]
        elif line["rows"] == count:
            return count
    raise EOFError


def _advance_sequences(db: sa.Connection, tables: sa.MetaData) -> None:
    for table in tables.sorted_tables:
        if (column := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
            db.execute(sa.select(sa.func.setval(sequence, sa.func.coalesce(sa.func.max(column), 0) + 1, False)))


@contextmanager
def _lines(path: Path) -> Iterator[Iterator[Any]]:
    try:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            yield map(json.loads, file)
    except (gzip.BadGzipFile, EOFError, ValueError, KeyError, zlib.error) as error:
        raise InvalidArguments(
            f"{path} is not a whole backup. Nothing was restored.", hint="Copy it again, or take a new one."
        ) from error
    except OSError as error:
        raise InvalidArguments(f"Cannot read {path}: {error.strerror}.", hint="Check the path.") from error


def _line(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=_encode) + "\n"


def _encode(value: date | bytes) -> str:
    return value.isoformat() if isinstance(value, date) else base64.b64encode(value).decode()


def _decode(column: sa.Column[Any], value: Any) -> Any:
    if value is not None and isinstance(column.type, UtcDateTime):
        return datetime.fromisoformat(value)
    if value is not None and isinstance(column.type, sa.LargeBinary):
        return base64.b64decode(value)
    if isinstance(value, dict | list) and not isinstance(column.type, Json):
        return json.dumps(value)
    return value
