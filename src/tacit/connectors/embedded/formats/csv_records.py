"""Splits a CSV file into records, whatever its encoding, separator and quoting."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise, takewhile
from pathlib import Path
from typing import IO, Literal, Self

from tacit.archives import check_expansion, open_zip
from tacit.config.embedded import FileSection
from tacit.connectors.embedded.formats.layout import MAX_PREAMBLE, PADDING, Record, cell_kind
from tacit.connectors.embedded.source import UnreadableFile
from tacit.textfile import encoding_of

MAX_RECORD_BYTES = 4_000_000

Quoting = Literal["double", "backslash", "single", "none"]

_CHUNK_BYTES = 1 << 20
_DELIMITERS = "\t;|,"
_NO_DELIMITER = "\x1f"
_ALL_BUT_QUOTES_AND_LINE_ENDS = bytes(set(range(256)) - set(b'"\n'))

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


class WrongQuoting(UnreadableFile):
    """The file may yet be read under other rules for quotes."""


@contextmanager
def open_bytes(path: Path, member: tuple[str, ...] = ()) -> Iterator[IO[bytes]]:
    """The file's content, unpacked if it is gzipped or is a member of a zip file."""
    if member:
        with open_zip(path, path.stat().st_size) as archive, archive.open(member[0]) as file:
            yield file
    elif path.suffix.lower() == ".gz":
        with gzip.open(path) as packed:
            yield io.BufferedReader(_Bounded(packed), _CHUNK_BYTES)
    else:
        with path.open("rb") as file:
            yield file


class _Bounded(io.RawIOBase):
    """A gzip file does not declare its size, so a bomb shows only as it is unpacked."""

    def __init__(self, file: gzip.GzipFile) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview | bytearray") -> int:  # type: ignore[override]
        count = self._file.readinto(buffer)
        check_expansion(self._file.fileobj.tell(), self._file.tell())  # type: ignore[union-attr]
        return count


@dataclass(frozen=True)
class CsvFile:
    path: Path
    member: tuple[str, ...]
    encoding: str
    delimiter: str = _NO_DELIMITER
    quoting: Quoting = "double"
    # Whether to object to a quoted value whose lines each look like a row of the table.
    doubts_quotes: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def detect(cls, path: Path, member: tuple[str, ...], options: FileSection) -> Self:
        encoding, notes = (options.encoding, ()) if options.encoding else _encoding(path, member)
        file = cls(path, member, encoding, quoting=options.quoting or "double", notes=notes)
        delimiter, notes = (options.delimiter, ()) if options.delimiter else _delimiter(file)
        return replace(file, delimiter=delimiter, notes=file.notes + notes)

    def quotings(self) -> Iterator[Self]:
        """The file under each rule for quotes that may be its own, the usual one first."""
        yield replace(self, doubts_quotes=True)
        if self._has(lambda chunk: b'\\"' in chunk):
            yield replace(self, quoting="backslash", notes=(*self.notes, 'In quoted values, \\" is read as a quote.'))
        yield replace(self, quoting="none", notes=(*self.notes, "Quotes are read as part of the text."))
        yield replace(self, notes=(*self.notes, "A quoted value spans lines that look like rows; it is one value."))

    def is_plain(self) -> bool:
        """Whether DuckDB would split it alike: unpacked UTF-8, in which no quote is escaped or left open on a line."""
        if self.member or self.path.suffix.lower() == ".gz" or self.encoding not in ("utf-8", "utf-8-sig"):
            return False
        spaced = f'{self.delimiter} "'.encode()
        return self.quoting == "double" and not self._has(
            lambda chunk: (
                b'"' in chunk
                and (
                    spaced in chunk or b'"' in chunk.translate(None, _ALL_BUT_QUOTES_AND_LINE_ENDS).replace(b'""', b"")
                )
            )
        )

    def records(self, *, strict: bool = True) -> Iterator[Record]:
        """The records that are not blank, each with the line on which it ends."""
        line, previous = 0, None
        with open_bytes(self.path, self.member) as file:
            lines: list[str] = []
            reader = csv.reader(
                self._lines(io.TextIOWrapper(file, self.encoding, newline=""), lines),
                delimiter=self.delimiter,
                quotechar="'" if self.quoting == "single" else '"',
                quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
                escapechar="\\" if self.quoting == "backslash" else None,
                skipinitialspace=True,
                strict=strict,
            )
            try:
                for cells in reader:
                    if len(lines) > 1 and self.doubts_quotes and previous and self._are_rows(lines, previous):
                        raise WrongQuoting(f"from line {line + 1}, a quote is not closed. Fix that line.")
                    lines.clear()
                    line, cells = reader.line_num, [cell.strip(PADDING) for cell in cells]
                    if any(cells) and not (cells[0].startswith("```") and len(cells) == 1):
                        yield (previous := Record(line, cells))
            except csv.Error as error:
                cause = "a quote is not closed, or is not doubled inside a quoted value"
                if "field limit" in str(error):
                    cause = f"a value is longer than {MAX_RECORD_BYTES:,} characters, or a quote is not closed"
                # With commas, a quote that is never closed more likely means that the file is cut short.
                is_cut = "end of data" in str(error) and self.delimiter in ",;"
                kind = UnreadableFile if is_cut and '\\"' not in "".join(lines) else WrongQuoting
                raise kind(f"from line {line + 1}, {cause}. Fix that line.") from error
            except UnicodeError as error:
                raise UnreadableFile(
                    "the text is in a mixed or unknown encoding. "
                    "Save the file as UTF-8, or set its encoding under embedded.files."
                ) from error

    def _lines(self, text: IO[str], seen: list[str]) -> Iterator[str]:
        """Adds each line to `seen`."""
        # Spaces between a closing quote and the separator are padding, which the csv module would refuse.
        padded = re.compile(f'(?<=[^"{re.escape(self.delimiter)} ]") +(?={re.escape(self.delimiter)}|\\r?$)')
        line = text.readline(MAX_RECORD_BYTES).removeprefix("\ufeff")
        while line:
            if len(line) >= MAX_RECORD_BYTES:
                raise UnreadableFile(f"a line is longer than {MAX_RECORD_BYTES:,} characters. Check its line ends.")
            if '" ' in line and self.quoting != "none":
                line = padded.sub("", line)
            if self.quoting == "backslash":
                # The csv module would drop a backslash before any other character.
                line = re.sub(r'(\\[\\"])|\\', lambda found: found[1] or "\\\\", line)
            seen.append(line)
            yield line
            line = text.readline(MAX_RECORD_BYTES)

    def _are_rows(self, lines: list[str], above: Record) -> bool:
        rows = [[cell.strip(PADDING) for cell in line.split(self.delimiter)] for line in lines if line.strip()]
        if len(above.cells) < 2 or any(len(row) != len(above.cells) for row in rows):
            return False
        columns = ({cell_kind(cell) for cell in column} - {"empty"} for column in zip(*rows, strict=True))
        return all(len(kinds) <= 1 for kinds in columns)

    def _has(self, is_found: Callable[[bytes], bool]) -> bool:
        with open_bytes(self.path, self.member) as file:
            chunks = _chunks(file)
            if self.encoding.lower().startswith(("utf-16", "utf-32")):
                chunks = (chunk.replace(b"\0", b"") for chunk in chunks)
            return any(map(is_found, chunks))


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK_BYTES) + file.readline(MAX_RECORD_BYTES):
        yield chunk


def _encoding(path: Path, member: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Decided on the first stretch that is not plain ASCII, however far into the file that is."""
    with open_bytes(path, member) as file:
        chunks = _chunks(file)
        chunk = next(chunks, b"")
        if chunk.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise UnreadableFile("it is a workbook or an archive, not CSV. Give it its own extension, such as .xlsx.")
        encoding = encoding_of(chunk)
        if not encoding.startswith(("utf-16", "utf-32")) and re.search(rb"[\x01-\x08]", chunk[:4096]):
            raise UnreadableFile("it is not a text file. Save it as CSV, in UTF-8.")
        while encoding == "utf-8" and chunk.isascii() and (chunk := next(chunks, b"")):
            encoding = encoding_of(chunk)
    if encoding.startswith("utf"):
        return encoding, ()
    return encoding, (f"The file is not UTF-8; its encoding is guessed to be {encoding}.",)


def _delimiter(file: CsvFile) -> tuple[str, tuple[str, ...]]:
    """The separator that gives most rows the same number of fields."""
    best, best_share = _NO_DELIMITER, 0.0
    notes: tuple[str, ...] = ()
    with open_bytes(file.path, file.member) as opened:
        head = opened.read(65536).decode(file.encoding, "ignore")
    if declared := re.match(r'\ufeff?"?sep=(.)"?[\r\n]', head, re.IGNORECASE):
        return declared[1], ()
    for delimiter in (candidate for candidate in _DELIMITERS if candidate in head):
        records = _first_records(replace(file, delimiter=delimiter))
        widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
        if not widths:
            continue
        first_split = next(index for index, record in enumerate(records) if len(record.cells) > 1)
        # One name above values such as `1,5` or `Lee, Ann` is a single column.
        names = [record for record in records[first_split:][:MAX_PREAMBLE] if not record.has_data]
        unsplit = takewhile(lambda pair: len(pair[1].cells) == 1, reversed(list(pairwise(records))))
        remarks = max((n for n, (above, below) in enumerate(unsplit, 1) if below.line > above.line + 1), default=0)
        if first_split and (not names or 2 * widths.total() < len(records) - remarks - first_split + 2):
            continue
        if first_split and _is_prose(head, delimiter, records):
            notes = (f"Read as one column, though its values hold {delimiter!r}.",)
            continue
        share = (max(widths.values()) + widths.total()) / len(records)
        if share > best_share:
            best, best_share = delimiter, share
    return best, notes if best == _NO_DELIMITER else ()


def _first_records(file: CsvFile) -> list[Record]:
    try:
        records = list(islice(file.records(strict=False), 100))
    except WrongQuoting:
        records = []
    # A stray quote would take all that follows into one value.
    bare = list(islice(replace(file, quoting="none").records(), 100))
    return bare if len({len(record.cells) for record in bare}) == 1 and len(bare) > len(records) else records


def _is_prose(head: str, delimiter: str, records: list[Record]) -> bool:
    """Whether the separator is punctuation: a space always follows it, and it sets no number apart."""
    first, second, *_ = records
    is_spaced = delimiter in ",;" and head.count(delimiter) == head.count(f"{delimiter} ")
    return is_spaced and second.line == first.line + 1 and not any(record.has_data for record in records)
