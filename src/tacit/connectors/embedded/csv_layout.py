"""Finds the table in a CSV file: its encoding, separator, header, and the titles and totals around it."""

import csv
import gzip
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedIOBase, TextIOWrapper
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from tacit.connectors.embedded.folder import UnreadableFile
from tacit.textfile import encoding_of as encoding_of

MAX_RECORD_BYTES = 4_000_000
# Taken off both ends of every cell.
PADDING = " \t\r\n\0\x1a\u00a0\u202f\ufeff"

_SAMPLE_ROWS = 500
_MAX_PREAMBLE = 30
_MAX_FOOTER = 10
_DELIMITERS = "\t;|,"
_NO_DELIMITER = "\x1f"
_NUMBER = re.compile(r"[-+\u2212(]?[$€£¥]? ?\d[\d.,' \u00a0\u202f]*(?:[eE][-+]?\d+)? ?[$€£¥%]?[-)]?")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:[ T].*)?|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}.*")
_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt(?:summe)?|totaal|totale|total general|итого|合計|合计):?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"-|[(\[].*[)\]]|(?:in )?"
    r"(?:[$€£¥%#]|°[CF]|USD|EUR|GBP|CHF|JPY|[kmc]?[gml]|k?Wh?|m?s|min|h|pcs|units?|cents)(?:/\w+)?"
)

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


class CsvRecord(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def kinds(self) -> list[str]:
        return [_kind(cell) for cell in self.cells]

    @property
    def has_data(self) -> bool:
        return not {"number", "date"}.isdisjoint(self.kinds)


@dataclass
class CsvLayout:
    path: Path
    encoding: str
    delimiter: str
    header: list[str]
    # The data starts after this line.
    header_line: int
    units: list[str]
    sample: list[CsvRecord]
    notes: list[str] = field(default_factory=list)

    def rows(self) -> Iterator[list[str]]:
        """Every row of data, as wide as the header. Adds to `notes` what it leaves out."""
        held: deque[CsvRecord] = deque()
        subtotals = 0
        for record in _records(self.path, self.encoding, self.delimiter):
            if record.line > self.header_line and record.cells != self.header:
                held.append(record)
                if len(held) > _MAX_FOOTER:
                    subtotals += _is_total(held[0])
                    yield self._fitted(held.popleft())
        for record in self._without_footer(list(held)):
            subtotals += _is_total(record)
            yield self._fitted(record)
        if subtotals:
            self.notes.append(f"Has rows labelled as totals among the data ({subtotals}); leave them out of sums.")

    def is_plain(self) -> bool:
        """Whether DuckDB can read the file as it is: UTF-8, the header first, and no footer."""
        if self.encoding not in ("utf-8", "utf-8-sig") or self.header_line != 1 or _is_gzip(self.path):
            return False
        with self.path.open("rb") as file:
            head = file.read(65536)
            file.seek(max(0, self.path.stat().st_size - 65536))
            lines = file.read().decode(errors="replace").splitlines()[-_MAX_FOOTER:]
        tail = [CsvRecord(0, _trimmed(cells)) for cells in csv.reader(lines, delimiter=self.delimiter)]
        spaced = f'{self.delimiter} "'.encode() in head
        return not spaced and not any(_is_total(r) or len(r.filled) == 1 < len(self.header) for r in tail + self.sample)

    def _without_footer(self, last: list[CsvRecord]) -> list[CsvRecord]:
        while last:
            record = last[-1]
            above = last[-2].line if len(last) > 1 else self.header_line
            set_apart = len(record.cells) == 1 or (len(self.header) > 2 and record.line > above + 1)
            is_remark = len(self.header) > 1 and set_apart and record.filled == record.cells[:1] and not record.has_data
            if not is_remark and not (_is_total(record) and len(last) > 1):
                break
            kind = "remark" if is_remark else "total"
            self.notes.append(f"Line {record.line} is left out as a {kind}: {_shown(record).rstrip('.')}.")
            last.pop()
        return last

    def _fitted(self, record: CsvRecord) -> list[str]:
        cells, width = record.cells, len(self.header)
        if len(cells) == width:
            return cells
        if any(cells[width:]) or any(self.header[len(cells) :]):
            raise UnreadableFile(
                f"line {record.line} has {len(cells)} fields where the header has {width}. Mend that line: "
                f"a value that holds {self.delimiter!r} needs quotes, and an empty value still needs its separator."
            )
        return (cells + [""] * width)[:width]


def find_layout(path: Path) -> CsvLayout:
    encoding = _encoding(path)
    delimiter = _delimiter(path, encoding)
    records = list(islice(_records(path, encoding, delimiter), _SAMPLE_ROWS))
    if records and re.fullmatch(r"sep=.?", "".join(records[0].cells), re.IGNORECASE):
        del records[0]
    if not records:
        raise UnreadableFile("the file is empty. Export it again, with a header row.")
    if re.match(r"<(?:!doctype|html|\?xml)", records[0].filled[0], re.IGNORECASE):
        raise UnreadableFile("it holds HTML or XML, not CSV. Export it again as CSV.")
    position = _header_position(records)
    first, body = records[position], records[position + 1 :]
    preamble = " / ".join(map(_shown, records[:position]))[:300]
    notes = [f"Above the table: {preamble.rstrip('.')}."] if preamble else []
    if body and _is_data(first, body[0]):
        notes.append("The file has no header row, so its columns are numbered.")
        above = records[position - 1].line if position else 0
        return CsvLayout(path, encoding, delimiter, [""] * len(first.cells), above, [], [first, *body], notes)
    if _is_units_row(body):
        return CsvLayout(path, encoding, delimiter, first.cells, body[0].line, body[0].cells, body[1:], notes)
    return CsvLayout(path, encoding, delimiter, first.cells, first.line, [], body, notes)


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _open(path: Path) -> Iterator[BufferedIOBase]:
    with gzip.open(path) if _is_gzip(path) else path.open("rb") as file:
        yield file


def _encoding(path: Path) -> str:
    """Decided on the first stretch that is not plain ASCII, however far into the file that is."""
    with _open(path) as file:
        chunk = file.read(1 << 20) + file.readline(MAX_RECORD_BYTES)
        if chunk.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise UnreadableFile("it is a workbook or an archive, not CSV. Save it as CSV.")
        encoding = encoding_of(chunk)
        if encoding in ("utf-8", "cp1252") and re.search(rb"[\x01-\x08]", chunk[:4096]):
            raise UnreadableFile("it is not a text file. Save it as CSV, in UTF-8.")
        while chunk and encoding == "utf-8" and chunk.isascii():
            chunk = file.read(1 << 20) + file.readline(MAX_RECORD_BYTES)
            encoding = encoding_of(chunk)
    # Western words are mostly ASCII; long runs of other bytes are another script's code page.
    if encoding == "cp1252" and re.search(rb"[\x80-\xff]{4}", chunk):
        raise UnreadableFile("its encoding is neither Unicode nor Windows-1252. Save the file as UTF-8.")
    return encoding


def _records(path: Path, encoding: str, delimiter: str, *, strict: bool = True) -> Iterator[CsvRecord]:
    """The records that are not blank, each with the line on which it ends."""
    with _open(path) as file:
        text = TextIOWrapper(file, encoding)  # type: ignore[type-var]
        # Spaces between a closing quote and the separator are padding, which the csv module would refuse.
        padded = re.compile(f'(?<=[^"{re.escape(delimiter)} ]") +(?={re.escape(delimiter)}|$)')
        lines = (padded.sub("", line) if '" ' in line else line for line in text)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        line = 0
        try:
            for cells in reader:
                line, cells = reader.line_num, _trimmed(cells)
                if any(cells) and not (cells[0].startswith("```") and len(cells) == 1):
                    yield CsvRecord(line, cells)
        except csv.Error as error:
            cause = "a quote is not closed, or is not doubled inside a quoted value"
            if "field limit" in str(error):
                cause = f"a value is longer than {MAX_RECORD_BYTES:,} characters, or a quote is not closed"
            raise UnreadableFile(f"from line {line + 1}, {cause}. Mend that line.") from error
        except UnicodeError as error:
            raise UnreadableFile("the text is in a mixed or unknown encoding. Save the file as UTF-8.") from error


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip(PADDING) for cell in cells]


def _delimiter(path: Path, encoding: str) -> str:
    """The separator that gives most rows the same number of fields."""
    best, best_share = _NO_DELIMITER, 0.0
    with _open(path) as file:
        head = file.read(65536).decode(encoding, "ignore")
    if declared := re.match(r'"?sep=(.)"?[\r\n]', head, re.IGNORECASE):
        return declared[1]
    for delimiter in (candidate for candidate in _DELIMITERS if candidate in head):
        records = list(islice(_records(path, encoding, delimiter, strict=False), 100))
        widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
        if not widths:
            continue
        first_split = next(index for index, record in enumerate(records) if len(record.cells) > 1)
        # One name above values such as `1,5` or `Lee, Ann` is a single column.
        names = [record for record in records[first_split:][:_MAX_PREAMBLE] if not record.has_data]
        if first_split and (not names or 2 * widths.total() < len(records) - first_split + 2):
            continue
        share = (max(widths.values()) + widths.total()) / len(records)
        if share > best_share:
            best, best_share = delimiter, share
    return best


def _header_position(records: list[CsvRecord]) -> int:
    columns = len({index for record in records for index, cell in enumerate(record.cells) if cell})
    for position, record in enumerate(records[:_MAX_PREAMBLE]):
        following = records[position + 1 : position + 3]
        # An exported index has no name of its own.
        filled = len(record.filled) + (not record.cells[0] and all(record.cells[1:]))
        if filled < min(columns, max(2, 0.6 * columns)) or (len(record.filled) == 2 and _is_label(record, records)):
            continue
        is_grouping = len(set(record.filled)) < len(set(following[0].filled)) if len(following) == 2 else False
        if is_grouping and all(record.cells[:1]) and not following[0].has_data and following[1].has_data:
            continue
        return position
    return 0


def _is_label(record: CsvRecord, records: list[CsvRecord]) -> bool:
    """Whether this is a line such as `Exported,2025-01-31` above a header that is set apart or wider."""
    later = [other for other in records[:_MAX_PREAMBLE] if other.line > record.line]
    for above, other in pairwise([record, *later]):
        if len(above.filled) > 2:
            break
        set_apart = other.line > above.line + 1
        if not other.has_data and len(other.filled) > 1:
            if len(other.filled) > 2 and (set_apart or len(record.cells) == 2 or above.has_data):
                return len(other.cells) == len(records[-1].cells)
            if record.cells[0].endswith(":") and not other.cells[0].endswith(":"):
                return True
    return False


def _is_data(first: CsvRecord, second: CsvRecord) -> bool:
    """Whether the first row is like the second. Years and counted numbers are usual names for columns."""
    if not first.has_data or first.kinds != second.kinds:
        return False
    values = [cell for cell in first.cells if _kind(cell) in ("number", "date")]
    if all(re.fullmatch(r"(?:19|20)\d\d", value) for value in values):
        return False
    counted = all(value.isdecimal() for value in values) and all(int(b) == int(a) + 1 for a, b in pairwise(values))
    return not (counted and len(values) > 2)


def _is_units_row(body: list[CsvRecord]) -> bool:
    """Whether the row below the header gives units, or is a rule of dashes."""
    if body and len(body[0].cells) > 1 and not "".join(body[0].cells).strip("-"):
        return True
    if len(body) < 2 or not body[1].has_data or not all(_UNIT.fullmatch(cell) for cell in body[0].filled):
        return False
    above_numbers = [cell for cell, kind in zip(body[0].cells, body[1].kinds, strict=False) if kind == "number"]
    return any(cell.strip("-") and _kind(cell) == "text" for cell in above_numbers)


def _is_total(record: CsvRecord) -> bool:
    label = next(cell for cell in [*record.cells, "-"] if cell)
    if not _TOTAL.fullmatch(label):
        return False
    return len(record.filled) > 1 and all(_kind(cell) == "number" for cell in record.filled[1:])


def _kind(cell: str) -> str:
    if not cell:
        return "empty"
    return "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def _shown(record: CsvRecord) -> str:
    return " ".join(record.filled)[:120]
