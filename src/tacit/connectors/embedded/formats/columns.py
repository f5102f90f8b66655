"""Creates a table from text cells, with the names and types that Trino would show."""

import unicodedata
from collections.abc import Callable, Collection, Sequence

import duckdb

from tacit.connectors.embedded.formats.cell_format import CELL, NOTHING, ColumnFormat, kept_as_text
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.session import quote
from tacit.connectors.embedded.source import UnreadableFile

MAX_COLUMNS = 2000

_MISFIT = "a cell does not fit its column"
_WIDER = {"utinyint": "SMALLINT", "usmallint": "INTEGER", "uinteger": "BIGINT", "ubigint": "DECIMAL(20,0)"}
_WIDER["enum"] = "VARCHAR"


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UnreadableFile(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Split it.")


def column_names(header: Sequence[str]) -> list[str]:
    """Lower case, as Trino has them; an empty name is numbered, and so is a repeated one."""
    cleaned = [" ".join(unicodedata.normalize("NFC", title.replace("\0", "")).lower().split()) for title in header]
    names: dict[str, None] = {}
    for position, title in enumerate(cleaned, 1):
        name = base = title or f"column_{position}"
        number = 1
        while name in names or (name != title and name in cleaned):
            number += 1
            name = f"{base}_{number}"
        names[name] = None
    return list(names)


def copy_typed(db: duckdb.DuckDBPyConnection, source: str, target: str, without: Collection[str] = ()) -> None:
    """Copies a relation whose columns have types already, widening those that Trino lacks."""
    relation = db.sql(f"FROM {source}")
    columns = [
        f"CAST(#{position} AS {_WIDER[type_.id]}) AS {quote(name)}"
        if type_.id in _WIDER
        else f"#{position} AS {quote(name)}"
        for position, (name, type_) in enumerate(zip(column_names(relation.columns), relation.types, strict=True), 1)
        if name not in without
    ]
    db.execute(f"CREATE TABLE {target} AS SELECT {', '.join(columns)} FROM {source}")


def create_typed(
    job: LoadJob,
    cells: str,
    names: list[str],
    values: list[list[str]],
    choose: Callable[[list[list[str]]], list[ColumnFormat]],
    unnamed: Collection[int] = (),
) -> list[ColumnFormat]:
    """Chooses formats from `values`, to which it adds the cells that don't fit, until all do.

    An `unnamed` column that is empty throughout is left out.
    """
    hopeless: dict[int, ColumnFormat] = {}
    while True:
        formats = [hopeless.get(index, chosen) for index, chosen in enumerate(choose(values))]
        if _create(job, cells, names, formats, unnamed):
            return formats
        misfits = _misfits(job.db, cells, formats)
        if not misfits:
            raise UnreadableFile("it changed while it was being read. Try again.")
        for index, found in misfits.items():
            if not set(found) - set(values[index]):
                hopeless[index] = kept_as_text(found[0])
            values[index] += found


def _create(job: LoadJob, cells: str, names: list[str], formats: list[ColumnFormat], unnamed: Collection[int]) -> bool:
    """Creates the table, unless a cell does not fit its column's format."""
    columns, checks = [], ["true"]
    for index, (name, chosen) in enumerate(zip(names, formats, strict=True)):
        if chosen.takes_anything:
            value = chosen.sql
        elif chosen == NOTHING and index in unnamed and len(unnamed) < len(names):
            checks.append(f"CASE WHEN c{index} IS NULL THEN true ELSE error('{_MISFIT}') END")
            continue
        else:
            value = f"CASE WHEN {CELL} IS NOT NULL THEN coalesce({chosen.sql}, "
            value += f"CASE WHEN {chosen.has_value_sql} THEN error('{_MISFIT}') END) END"
        columns.append(f"{value.replace(CELL, f'cells.c{index}')} AS {quote(name)}")
    try:
        job.db.execute(
            f"CREATE TABLE {job.target} AS SELECT {', '.join(columns)} FROM {cells} cells WHERE {' AND '.join(checks)}"
        )
    except duckdb.InvalidInputException as error:
        if _MISFIT not in str(error):
            raise
        return False
    return True


def _misfits(db: duckdb.DuckDBPyConnection, cells: str, formats: list[ColumnFormat]) -> dict[int, list[str]]:
    """For each column that has them, a few of the cells that don't fit, the longest among them."""
    typed = [index for index, chosen in enumerate(formats) if not chosen.takes_anything]
    misfits = ", ".join(
        f"CASE WHEN {formats[i].sql} IS NULL AND {formats[i].has_value_sql} THEN c{i} END AS c{i}".replace(
            CELL, f"cells.c{i}"
        )
        for i in typed
    )
    examples = ", ".join(f"list_distinct([min(c{i}), max(c{i}), arg_max(c{i}, length(c{i}))])" for i in typed)
    (row,) = db.execute(f"SELECT {examples} FROM (SELECT {misfits} FROM {cells} cells)").fetchall()
    return {index: sorted(found) for index, found in zip(typed, row, strict=True) if found}
