"""Loads a table from CSV: one file, a zipped one, or several parts."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb

from tacit.archives import open_zip, visible_members
from tacit.config.embedded import FileSection
from tacit.connectors.embedded.formats.csv_records import CsvFile, WrongQuoting
from tacit.connectors.embedded.formats.grid import Grid, csv_cells, load_grid, write_rows
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.formats.layout import MAX_FOOTER, PADDING, Layout, Record, find_layout
from tacit.connectors.embedded.source import UnreadableFile, relative_name
from tacit.sql.quoting import literal

# Tidying in Python is several times slower than DuckDB's reader, which matters from about this size.
_DIRECT_READ_BYTES = 2_000_000


def zipped_titles(path: Path) -> dict[tuple[str, ...], str]:
    with open_zip(path, path.stat().st_size) as archive:
        members = visible_members(archive)
    # Whatever the one file in `orders.csv.zip` is called, it is that CSV file.
    is_named = len(members) == 1 and path.stem.lower().endswith((".csv", ".tsv"))
    tables = {name: member for name, member in members.items() if is_named or name.suffix.lower() in (".csv", ".tsv")}
    return {(member.filename,): name.stem for name, member in tables.items()}


def layout_of(file: CsvFile, options: FileSection) -> Layout:
    layout = find_layout(file.records, options.header_line)
    layout.notes[:0] = file.notes
    return layout


def load_csv(job: LoadJob) -> None:
    source = job.source
    if source.files != (source.path,):
        _load_parts(job)
        return
    file = CsvFile.detect(source.path, source.member, job.options)
    if source.path.stat().st_size >= _DIRECT_READ_BYTES and file.is_plain() and _load_directly(job, file):
        return
    tidy = job.scratch / "tidy.csv"
    layout = _write_tidy(job, file, tidy)
    load_grid(
        job, Grid(csv_cells([tidy], len(layout.header)), layout.header, layout.units, file.delimiter), layout.notes
    )


def _write_tidy(job: LoadJob, file: CsvFile, path: Path, first: Layout | None = None) -> Layout:
    """Writes the rows as plain CSV, under the first rule for quotes that reads the whole file.

    A later part of a table takes the columns of the `first`.
    """
    refusal: UnreadableFile | None = None
    for attempt in [file] if job.options.quoting else file.quotings():
        # Leaving quotes as text is a last resort, which every line must bear out.
        is_bare = attempt.quoting == "none" and not job.options.quoting
        try:
            layout = layout_of(attempt, job.options)
            if is_bare and _is_mostly_quoted(layout):
                continue
            rows = layout.rows(pads=not is_bare) if first is None else _like(first, layout, pads=not is_bare)
            extra = list(job.partitions(file.path).values())
            write_rows(path, (row + extra for row in rows) if extra else rows, job.stop)
            return layout
        except UnreadableFile as error:
            if refusal is None and not isinstance(error, WrongQuoting):
                raise
            refusal = refusal or error
    raise refusal or AssertionError


def _is_mostly_quoted(layout: Layout) -> bool:
    cells = [cell for row in (layout.header, *(r.cells for r in layout.sample)) for cell in row if '"' in cell]
    return 2 * sum(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells) > len(cells)


def _load_parts(job: LoadJob) -> None:
    source = job.source
    parts = [path for path in source.files if path.stat().st_size] or list(source.files[:1])
    first: Layout | None = None
    tidy = [job.scratch / f"tidy-{number}.csv" for number in range(len(parts))]
    keys = list(job.partitions(parts[0]))
    job.note_parts()
    for path, written in zip(parts, tidy, strict=True):
        name = relative_name(path, source.root)
        try:
            if list(job.partitions(path)) != keys:
                raise UnreadableFile("its folders name other partitions than the first part's. Move it.")
            file = CsvFile.detect(path, (), job.options)
            layout = _write_tidy(job, file, written, first)
        except UnreadableFile as error:
            raise UnreadableFile(f"in {name}, {error}") from error
        first = first or layout
        for note in layout.notes:
            job.note(note)
    assert first is not None
    header = first.header + keys
    load_grid(job, Grid(csv_cells(tidy, len(header)), header, first.units, file.delimiter), [])


def _like(first: Layout, part: Layout, *, pads: bool) -> Iterator[list[str]]:
    """The rows of a later part, in the first part's order of columns. It may lack the header."""
    ours, theirs = ([title.lower() for title in layout.header] for layout in (first, part))
    if any(ours) and sorted(ours) == sorted(theirs):
        order = range(len(ours)) if ours == theirs else [theirs.index(title) for title in ours]
        return ([row[index] for index in order] for row in part.rows(pads=pads))
    opening = next(part.records())
    is_data = not any(theirs) or not any(ours) or (opening.has_data and not part.sample)
    if not is_data or len(opening.cells) != len(ours):
        raise UnreadableFile("the columns are not those of the first part. Move it to another folder.")
    part.notes.clear()
    return replace(part, header=first.header, header_line=0).rows(pads=pads)


def _load_directly(job: LoadJob, file: CsvFile) -> bool:
    """Lets DuckDB read the file, unless it has something that only tidying fixes or explains."""
    try:
        layout = layout_of(file, job.options)
        if layout.header_line != 1 or any(layout.is_remark(record, set_apart=True) for record in _tail(file)):
            return False
        load_grid(job, Grid(_trimmed_cells(file, layout.header), layout.header, [], file.delimiter), layout.notes)
    except (WrongQuoting, duckdb.InvalidInputException, duckdb.ConversionException, duckdb.NotImplementedException):
        job.stop.check()
        return False
    return True


def _tail(file: CsvFile) -> list[Record]:
    with file.path.open("rb") as opened:
        opened.seek(-65536, io.SEEK_END)
        lines = [line.decode(errors="replace") for line in opened.read().splitlines()[-MAX_FOOTER:]]
    rows = ([cell.strip(PADDING) for cell in cells] for cells in csv.reader(lines, delimiter=file.delimiter))
    return [Record(2**62, cells) for cells in rows if any(cells)][-1:]


def _trimmed_cells(file: CsvFile, header: list[str]) -> str:
    """What `Layout.rows` gives, in SQL: trimmed cells, without blank rows and repeated headers."""
    padding = " || ".join(f"chr({ord(char)})" for char in PADDING)
    names = [f"c{index}" for index in range(len(header))]
    # Trimming is slow and seldom needed: it matters only if the first or last character is not printable ASCII.
    trimmed = ", ".join(
        f"CASE WHEN unicode({c}) BETWEEN 33 AND 126 AND unicode({c}[-1]) BETWEEN 33 AND 126 THEN {c} "
        f"ELSE nullif(trim({c}, {padding}), '') END AS {c}"
        for c in names
    )
    is_header = " AND ".join(f"coalesce({c}, '') = {literal(h)}" for c, h in zip(names, header, strict=True))
    scan = csv_cells([file.path], len(names), f"delim = {literal(file.delimiter)}, header = true")
    return f"(FROM (SELECT {trimmed} FROM {scan}) WHERE coalesce({', '.join(names)}) IS NOT NULL AND NOT ({is_header}))"
