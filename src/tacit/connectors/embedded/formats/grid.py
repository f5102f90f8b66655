"""Makes a typed table of the text cells of a CSV file or a sheet."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tacit.connectors.embedded.formats.cell_format import ColumnFormat
from tacit.connectors.embedded.formats.column_formats import Conventions, choose_formats
from tacit.connectors.embedded.formats.columns import check_width, column_names, create_typed
from tacit.connectors.embedded.formats.csv_records import MAX_RECORD_BYTES
from tacit.connectors.embedded.formats.job import LoadJob, path_sql
from tacit.connectors.embedded.formats.layout import SAMPLE_ROWS
from tacit.connectors.embedded.formats.totals import find_totals
from tacit.connectors.embedded.session import QueryDeadline
from tacit.connectors.embedded.source import UnreadableFile


@dataclass(frozen=True)
class Grid:
    """`cells` is SQL for the rows of data, with the text columns c0, c1 and so on."""

    cells: str
    header: list[str]
    units: list[str]
    delimiter: str = ""
    # The columns in which a sheet has real numbers, which were written with a decimal point.
    number_columns: Collection[int] = ()


def load_grid(job: LoadJob, grid: Grid, notes: list[str]) -> None:
    check_width(len(grid.header))
    names = column_names(grid.header)
    if unknown := [name for name in job.options.text_columns if name != "*" and column_names([name])[0] not in names]:
        raise UnreadableFile(f"it has no column {unknown[0]!r}. Fix text_columns under embedded.files.")
    conventions = Conventions(job.settings, job.options, grid.delimiter, names, grid.number_columns)
    sample = [
        [cell or "" for cell in row] for row in job.db.execute(f"FROM {grid.cells} LIMIT {SAMPLE_ROWS}").fetchall()
    ]
    totals = find_totals(job, grid.cells, sample, conventions)
    cells = grid.cells
    if totals.rows:
        numbered = f"SELECT *, row_number() OVER () AS n FROM {cells}"
        cells = f"(FROM ({numbered}) WHERE n NOT IN (SELECT unnest(CAST('{sorted(totals.rows)}' AS BIGINT[]))))"
    rows = [row for number, row in enumerate(sample, 1) if number not in totals.rows]
    values = [list(dict.fromkeys(row[index] for row in rows if row[index])) for index in range(len(names))]
    unnamed = {index for index, title in enumerate(grid.header) if not title}
    formats = create_typed(job, cells, names, values, lambda seen: choose_formats(seen, conventions), unnamed)
    for note in (*notes, *totals.notes):
        job.note(note)
    for index, name in enumerate(names):
        _note_column(job, name, formats[index], "".join(grid.units[index : index + 1]).strip("-"), values[index])


def write_rows(path: Path, rows: Iterable[Sequence[str]], stop: QueryDeadline) -> None:
    """Writes plain UTF-8 CSV, for `csv_cells` to read."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for count, row in enumerate(rows):
            writer.writerow(row)
            if count % 10_000 == 0:
                stop.check()


def csv_cells(paths: list[Path], width: int, options: str = "delim = ',', header = false, new_line = '\\r\\n'") -> str:
    """SQL for the files' cells as text. The default `options` read what `write_rows` wrote."""
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    return (
        f"read_csv([{', '.join(map(path_sql, paths))}], columns = {{{columns}}}, {options}, auto_detect = false, "
        f"""quote = '"', escape = '"', hive_partitioning = false, """
        f"max_line_size = {MAX_RECORD_BYTES}, buffer_size = {2 * MAX_RECORD_BYTES})"
    )


def _note_column(job: LoadJob, name: str, chosen: ColumnFormat, unit: str, values: list[str]) -> None:
    if chosen.doubt:
        raise UnreadableFile(f"in column {name!r}, {chosen.doubt[0]!r} {chosen.doubt[1]}.")
    notes = [f"Unit: {unit}." if unit else None, chosen.note]
    named_as_date = re.search(r"(?:^|[ _])(?:date|day|at|on|datum)$", name)
    if named_as_date and values and all(re.fullmatch(r"[345]\d{4}(?:\.\d+)?", value) for value in values):
        notes.append("These may be a spreadsheet's date numbers: days since 1899-12-30.")
    if any(notes):
        job.facts.column_notes[name] = " ".join(filter(None, notes))
