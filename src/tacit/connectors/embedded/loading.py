"""Copies a table's files into a DuckDB table, with the names and types that Trino would show."""

import csv
import glob
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from tacit.config.embedded import EmbeddedSection
from tacit.connectors.embedded.csv_layout import MAX_RECORD_BYTES, PADDING, CsvLayout, find_layout
from tacit.connectors.embedded.csv_readings import CELL, MISSING, NOTHING, TEXT, ColumnFormat, choose_readings
from tacit.connectors.embedded.folder import TableSource, UnreadableFile, as_text
from tacit.connectors.embedded.session import QueryDeadline, quote
from tacit.sql.quoting import literal

MAX_COLUMNS = 2000

# Tidying in Python is several times slower than DuckDB's reader, which matters from about this size.
_DIRECT_READ_BYTES = 2_000_000
_MISFIT = "a cell does not fit its column"
_WIDER = {"utinyint": "SMALLINT", "usmallint": "INTEGER", "uinteger": "BIGINT", "ubigint": "DECIMAL(20,0)"}


@dataclass
class Remarks:
    """What a reader of the table should know about how its file was read."""

    table: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)


def load_parquet(db: duckdb.DuckDBPyConnection, source: TableSource, target: str) -> Remarks:
    partitions = {part.split("=")[0] for file in source.files for part in file.relative_to(source.path).parts[:-1]}
    hive = any("=" in part for file in source.files for part in file.relative_to(source.path).parts[:-1])
    above = {part.split("=")[0] for part in source.path.parts if hive and "=" in part} - partitions
    files = ", ".join(map(_path_sql, source.files))
    scan = f"read_parquet([{files}], union_by_name = true, hive_partitioning = {hive})"
    relation = db.sql(f"FROM {scan}")
    columns = [
        f"CAST(#{position} AS {_WIDER[type_.id]}) AS {quote(name)}"
        if type_.id in _WIDER
        else f"#{position} AS {quote(name)}"
        for position, (name, type_) in enumerate(zip(_column_names(relation.columns), relation.types, strict=True), 1)
        if name not in above
    ]
    db.execute(f"CREATE TABLE {target} AS SELECT {', '.join(columns)} FROM {scan}")
    return Remarks()


def load_csv(
    db: duckdb.DuckDBPyConnection,
    source: TableSource,
    target: str,
    scratch: Path,
    settings: EmbeddedSection,
    stop: QueryDeadline,
) -> Remarks:
    layout = find_layout(source.path)
    if len(layout.header) > MAX_COLUMNS:
        raise UnreadableFile(f"it has {len(layout.header):,} columns; the limit is {MAX_COLUMNS:,}. Split it.")
    if source.path.stat().st_size >= _DIRECT_READ_BYTES and layout.is_plain():
        sample = [record.cells for record in layout.sample if record.cells != layout.header]
        try:
            return _load_cells(db, _file_cells(layout), target, layout, sample, settings)
        except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.NotImplementedException):
            # Something irregular lies further in. Tidying either mends it or names the line.
            stop.check()
    tidy = scratch / "tidy.csv"
    sample = _write_tidy(layout, tidy, stop)
    cells = _scan(tidy, len(layout.header), ",", header=False)
    return _load_cells(db, cells, target, layout, sample, settings)


def _write_tidy(layout: CsvLayout, path: Path, stop: QueryDeadline) -> list[list[str]]:
    """Writes the rows as plain UTF-8 CSV, and returns the first of them."""
    sample = []
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for count, row in enumerate(layout.rows()):
            writer.writerow(row)
            if count < len(layout.sample):
                sample.append(row)
            elif count % 10_000 == 0:
                stop.check()
    return sample


def _scan(path: Path, width: int, delimiter: str, *, header: bool) -> str:
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    return (
        f"read_csv({_path_sql(path)}, columns = {{{columns}}}, delim = {literal(delimiter)}, header = {header}, "
        f"""auto_detect = false, quote = '"', escape = '"', hive_partitioning = false, """
        f"max_line_size = {MAX_RECORD_BYTES}, buffer_size = {2 * MAX_RECORD_BYTES})"
    )


def _file_cells(layout: CsvLayout) -> str:
    """What `Layout.rows` gives, in SQL: trimmed cells, without blank rows and repeated headers."""
    padding = " || ".join(f"chr({ord(char)})" for char in PADDING)
    names = [f"c{index}" for index in range(len(layout.header))]
    # Trimming is slow and seldom needed: it matters only if the first or last character is not printable ASCII.
    trimmed = ", ".join(
        f"CASE WHEN unicode({c}) BETWEEN 33 AND 126 AND unicode({c}[-1]) BETWEEN 33 AND 126 THEN {c} "
        f"ELSE nullif(trim({c}, {padding}), '') END AS {c}"
        for c in names
    )
    is_header = " AND ".join(f"coalesce({c}, '') = {literal(h)}" for c, h in zip(names, layout.header, strict=True))
    scan = _scan(layout.path, len(names), layout.delimiter, header=True)
    return f"(FROM (SELECT {trimmed} FROM {scan}) WHERE coalesce({', '.join(names)}) IS NOT NULL AND NOT ({is_header}))"


def _load_cells(
    db: duckdb.DuckDBPyConnection,
    cells: str,
    target: str,
    layout: CsvLayout,
    sample: list[list[str]],
    settings: EmbeddedSection,
) -> Remarks:
    names = _column_names(layout.header)
    values = [
        list(dict.fromkeys(row[index] for row in sample if index < len(row) and row[index]))
        for index in range(len(names))
    ]
    hopeless: dict[int, ColumnFormat] = {}
    while True:
        chosen = choose_readings(
            values, layout.delimiter, date_order=settings.date_order, decimal_mark=settings.decimal_mark
        )
        readings = [hopeless.get(index, reading) for index, reading in enumerate(chosen)]
        if _create(db, cells, target, layout, names, readings):
            break
        misfits = _misfits(db, cells, readings)
        if not misfits:
            raise UnreadableFile("it changed while it was being read. Try again.")
        for index, found in misfits.items():
            if not set(found) - set(values[index]):
                hopeless[index] = ColumnFormat(TEXT.sql, f"Kept as text because of values such as {found[0][:40]!r}.")
            values[index] += found
    remarks = Remarks(layout.notes)
    for index, (name, reading) in enumerate(zip(names, readings, strict=True)):
        if reading.doubt:
            raise UnreadableFile(f"in column {name!r}, {reading.doubt[0]!r} {reading.doubt[1]}.")
        unit = "".join(layout.units[index : index + 1]).strip("-")
        notes = (unit and f"Unit: {unit}.", reading.note, _serial_date_note(name, values[index]))
        if any(notes):
            remarks.columns[name] = " ".join(filter(None, notes))
    return remarks


def _create(
    db: duckdb.DuckDBPyConnection,
    cells: str,
    target: str,
    layout: CsvLayout,
    names: list[str],
    readings: list[ColumnFormat],
) -> bool:
    """Creates the table, unless a cell does not fit its column's reading."""
    columns, checks = [], ["true"]
    for index, (name, reading) in enumerate(zip(names, readings, strict=True)):
        if reading.sql == TEXT.sql:
            value = reading.sql
        elif reading == NOTHING and not layout.header[index]:
            checks.append(f"CASE WHEN c{index} IS NULL THEN true ELSE error('{_MISFIT}') END")
            continue
        else:
            value = f"CASE WHEN {CELL} IS NOT NULL THEN coalesce({reading.sql}, "
            value += f"CASE WHEN {_has_value(reading)} THEN error('{_MISFIT}') END) END"
        columns.append(f"{value.replace(CELL, f'cells.c{index}')} AS {quote(name)}")
    try:
        db.execute(
            f"CREATE TABLE {target} AS SELECT {', '.join(columns)} FROM {cells} cells WHERE {' AND '.join(checks)}"
        )
    except duckdb.InvalidInputException as error:
        if _MISFIT not in str(error):
            raise
        return False
    return True


def _misfits(db: duckdb.DuckDBPyConnection, cells: str, readings: list[ColumnFormat]) -> dict[int, list[str]]:
    """For each column that has them, a few of the cells that don't fit, the longest among them."""
    typed = [index for index, reading in enumerate(readings) if reading.sql != TEXT.sql]
    misfits = ", ".join(
        f"CASE WHEN {readings[i].sql} IS NULL AND {_has_value(readings[i])} THEN c{i} END AS c{i}".replace(
            CELL, f"cells.c{i}"
        )
        for i in typed
    )
    examples = ", ".join(f"list_distinct([min(c{i}), max(c{i}), arg_max(c{i}, length(c{i}))])" for i in typed)
    (row,) = db.execute(f"SELECT {examples} FROM (SELECT {misfits} FROM {cells} cells)").fetchall()
    return {index: sorted(found) for index, found in zip(typed, row, strict=True) if found}


def _has_value(reading: ColumnFormat) -> str:
    return "true" if reading == NOTHING else f"lower({CELL}) NOT IN ({', '.join(map(literal, MISSING))})"


def _serial_date_note(name: str, values: list[str]) -> str | None:
    named_as_date = re.search(r"(?:^|[ _])(?:date|day|at|on|datum)$", name)
    if named_as_date and values and all(re.fullmatch(r"[345]\d{4}(?:\.\d+)?", value) for value in values):
        return "These may be a spreadsheet's date numbers: days since 1899-12-30."
    return None


def _column_names(header: Sequence[str]) -> list[str]:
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


def _path_sql(path: Path) -> str:
    # DuckDB takes every path as a pattern.
    return literal(glob.escape(as_text(path)))
