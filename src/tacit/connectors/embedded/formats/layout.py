"""Finds the table among the rows of a CSV file or a sheet: its header, and the titles and remarks around it."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from tacit.connectors.embedded.formats.cell_format import MISSING
from tacit.connectors.embedded.formats.job import some_of
from tacit.connectors.embedded.formats.numbers import AFFIX
from tacit.connectors.embedded.source import UnreadableFile

# Taken off both ends of every cell.
PADDING = " \t\r\n\0\x1a\u00a0\u202f\ufeff"
SAMPLE_ROWS = 500
MAX_PREAMBLE = 30
MAX_FOOTER = 10

_NUMBER = re.compile(r"[-+\u2212(]? ?[-(]?\.?\d[\d.,' \u00a0\u202f]*(?:[eE][-+]?\d+)? ?[-)]?")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:[ T].*)?|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}.*")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:\.?(?:0[1-9]|1[0-2])(?:[0-3]\d)?)?")
_UNIT = re.compile(
    r"-|[(\[].*[)\]]|(?:in )?"
    r"(?:[$€£¥%#]|°[CF]|USD|EUR|GBP|CHF|JPY|[kmc]?[gml]|k?Wh?|m?s|min|h|pcs|units?|cents)(?:/\w+)?"
)

CellKind = Literal["empty", "number", "date", "text"]


def cell_kind(cell: str) -> CellKind:
    if not cell:
        return "empty"
    return "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(AFFIX.sub("", cell).strip()) else "text"


def column_kind(cells: Iterable[str]) -> CellKind:
    """The kind of more than half of the cells that have a value, or else text."""
    kinds = [cell_kind(cell) for cell in cells if cell and cell.lower() not in MISSING]
    typed: tuple[CellKind, ...] = ("number", "date")
    return next((kind for kind in typed if 2 * kinds.count(kind) > len(kinds)), "text" if kinds else "empty")


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_data(self) -> bool:
        return any(cell_kind(cell) in ("number", "date") for cell in self.cells)

    @property
    def is_comment(self) -> bool:
        return re.match(r"#[ #]+\S|//", self.cells[0]) is not None

    @property
    def shown(self) -> str:
        return " ".join(self.filled)[:120].rstrip(".")


@dataclass
class Layout:
    records: Callable[[], Iterator[Record]]
    header: list[str]
    # The data starts after this line.
    header_line: int
    sample: list[Record]
    notes: list[str]
    units: list[str] = field(default_factory=list)

    def rows(self, *, pads: bool = True) -> Iterator[list[str]]:
        """Every row of data, as wide as the header. Adds to `notes` what it leaves out or fills in."""
        width = len(self.header)
        named = max((index + 1 for index, title in enumerate(self.header) if title), default=width)
        short: list[str] = []
        for record in self._without_remarks():
            cells = record.cells
            if len(cells) != width:
                if any(cells[width:]) or (len(cells) < named and not pads):
                    raise UnreadableFile(
                        f"line {record.line} has {len(cells)} fields where the header has {width}. Fix that line: "
                        "a value that holds the separator needs quotes."
                    )
                short += [str(record.line)] if len(cells) < named else []
                cells = (cells + [""] * width)[:width]
            yield cells
        if short:
            self.notes.append(f"Short lines are read as ending in empty values: {some_of(short)}.")

    def is_remark(self, record: Record, *, set_apart: bool) -> bool:
        """Whether a line at the end, such as `Source: the tills`, is no row of the table."""
        width, first = len(self.header), record.cells[0]
        if width < 2 or not first or record.filled != record.cells[: min(2, len(record.filled))]:
            return False
        rows = [row for row in self.sample if row.line < record.line and len(row.filled) > 1]
        is_short = len(record.cells) < width and all(len(row.cells) >= width for row in rows)
        if len(record.filled) == 2:
            return width > 2 and ((is_short and set_apart) or first.endswith(":"))
        if record.has_data:
            return False
        above = [row.cells[0] for row in rows]
        longest = max((len(cell.split()) for cell in above), default=0)
        is_prose = len(first.split()) > longest + 1 or (":" in first and not any(":" in cell for cell in above))
        return is_prose or (is_short and set_apart) or column_kind(above) in ("number", "date")

    def _without_remarks(self) -> Iterator[Record]:
        held: deque[Record] = deque()
        comments: list[str] = []
        for record in self.records():
            if record.line <= self.header_line or record.cells == self.header:
                continue
            if len(record.cells) < len(self.header) and record.is_comment:
                comments.append(str(record.line))
                continue
            held.append(record)
            if len(held) > MAX_FOOTER + 1:
                yield held.popleft()
        if comments:
            self.notes.append(f"Lines are left out as comments: {some_of(comments)}.")
        last = list(held)
        gaps = [below.line > above.line + 1 for above, below in pairwise(last)]
        while len(last) > 1 and self.is_remark(last[-1], set_apart=_follows_a_gap(last, gaps)):
            self.notes.append(f"Line {last[-1].line} is left out as a remark: {last.pop().shown!r}.")
        yield from last


def _follows_a_gap(last: list[Record], gaps: list[bool]) -> bool:
    """Whether a blank line lies above the last record, with only lines of a cell or two between."""
    for index in reversed(range(1, len(last))):
        if gaps[index - 1] or len(last[index - 1].cells) > len(last[-1].cells):
            return gaps[index - 1]
    return False


def find_layout(read: Callable[[], Iterator[Record]], header_line: int | None) -> Layout:
    """`header_line` is the user's word on where the header is; 0 for none."""
    records = list(islice((record for record in read() if record.line >= (header_line or 0)), SAMPLE_ROWS))
    if records and re.fullmatch(r"sep=.?", "".join(records[0].cells), re.IGNORECASE):
        del records[0]
    if not records:
        below = f" from line {header_line} on" if header_line else ""
        raise UnreadableFile(f"the file is empty{below}. Export it again, with a header row.")
    if re.match(r"<(?:!doctype|html|\?xml)", records[0].filled[0], re.IGNORECASE):
        raise UnreadableFile("it holds HTML or XML, not CSV. Export it again as CSV.")
    position = _header_position(records) if header_line is None else 0
    first, body = records[position], records[position + 1 :]
    preamble = " / ".join(record.shown for record in records[:position])[:300]
    notes = [f"Above the table: {preamble}."] if preamble else []
    if header_line == 0 or (header_line is None and _is_data(first, body)):
        notes += [] if header_line == 0 else ["The first row is read as data, not as a header; columns are numbered."]
        width = max(len(record.cells) for record in records[position:])
        return Layout(read, [""] * width, records[position - 1].line if position else 0, [first, *body], notes)
    if header_line is None and _may_be_data(first, body):
        notes.append("The first row is read as the header, though it could be data.")
    if _is_units_row(body):
        return Layout(read, first.cells, body[0].line, body[1:], notes, body[0].cells)
    return Layout(read, first.cells, first.line, body, notes)


def _header_position(records: list[Record]) -> int:
    rows = [record for record in records if not record.is_comment] or records
    columns = len({index for record in rows for index, cell in enumerate(record.cells) if cell})
    for position, record in enumerate(records[:MAX_PREAMBLE]):
        following = records[position + 1 : position + 3]
        # A header may itself start with a hash, as `# of units` does. Then data follows it.
        if record.cells[0].startswith(("#", "//")) and following and _is_leading_comment(record, following[0]):
            continue
        # An exported index has no name of its own.
        filled = len(record.filled) + (not record.cells[0] and all(record.cells[1:]))
        if filled < min(columns, max(2, 0.6 * columns)) and not _is_sparse_row(record, records[position + 1 :]):
            continue
        if len(record.filled) == 2 and _is_label(record, records):
            continue
        is_grouping = len(set(record.filled)) < len(set(following[0].filled)) if len(following) == 2 else False
        if is_grouping and all(record.cells[:1]) and not following[0].has_data and following[1].has_data:
            continue
        return position
    return 0


def _is_leading_comment(record: Record, below: Record) -> bool:
    if below.cells[0].startswith(("#", "//")) and not below.has_data:
        return True
    return record.is_comment and (len(record.cells) != len(below.cells) or not below.has_data or below.is_comment)


def _is_sparse_row(record: Record, below: list[Record]) -> bool:
    """Whether a row with few cells is the first row or header of the table, as no header follows it."""
    has_header_below = not all(other.has_data for other in below[:MAX_PREAMBLE])
    return bool(below) and len(record.filled) > 1 and len(record.cells) == len(below[0].cells) and not has_header_below


def _is_label(record: Record, records: list[Record]) -> bool:
    """Whether this is a line such as `Exported,2025-01-31` above a header that is set apart or wider."""
    later = [other for other in records[:MAX_PREAMBLE] if other.line > record.line]
    for above, other in pairwise([record, *later]):
        if len(above.filled) > 2:
            break
        set_apart = other.line > above.line + 1
        if not other.has_data and len(other.filled) > 1:
            if len(other.filled) > 2 and (set_apart or len(record.cells) == 2 or above.has_data):
                return any(len(other.cells) == len(last.cells) for last in records[-MAX_FOOTER:] if last is not other)
            if record.cells[0].endswith(":") and not other.cells[0].endswith(":"):
                return True
    return False


def _column(body: list[Record], index: int) -> list[str]:
    return [record.cells[index] for record in body if index < len(record.cells)]


def _is_data(first: Record, body: list[Record]) -> bool:
    """Whether the first row is like those below it. Periods and counted numbers are usual names for columns."""
    if not first.has_data or not body:
        return False
    typed = {}
    for index, cell in enumerate(first.cells):
        own, below = cell_kind(cell), column_kind(_column(body, index))
        if below in ("number", "date") and own not in (below, "empty") and cell.lower() not in MISSING:
            return False
        if own == below != "text":
            typed[index] = cell
    values = [cell for cell in typed.values() if cell]
    if all(map(_PERIOD.fullmatch, values)):
        return bool(values) and all(_PERIOD.fullmatch(cell) for i in typed for cell in _column(body, i) if cell)
    counted = all(value.isdecimal() for value in values) and all(int(b) == int(a) + 1 for a, b in pairwise(values))
    return not (counted and len(values) > 2)


def _may_be_data(first: Record, body: list[Record]) -> bool:
    """A header that holds numbers, or a name that recurs as a value below it in a table of text."""
    if first.has_data or any(record.has_data for record in body):
        return first.has_data
    rows = [record for record in body if record.cells != first.cells]
    return any(cell in _column(rows, index) for index, cell in enumerate(first.cells) if cell)


def _is_units_row(body: list[Record]) -> bool:
    """Whether the row below the header gives units, or is a rule of dashes."""
    if body and len(body[0].cells) > 1 and not "".join(body[0].cells).strip("-") and "--" in body[0].cells[0]:
        return True
    if len(body) < 2 or not body[1].has_data or not all(_UNIT.fullmatch(cell) for cell in body[0].filled):
        return False
    pairs = zip(body[0].cells, body[1].cells, strict=False)
    return any(cell.strip("-") and (cell_kind(cell), cell_kind(below)) == ("text", "number") for cell, below in pairs)
