"""Loads a table from JSON or JSON Lines."""

import io
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import IO, Any

from tacit.connectors.embedded.formats.csv_records import MAX_RECORD_BYTES, open_bytes
from tacit.connectors.embedded.formats.job import LoadJob
from tacit.connectors.embedded.formats.typed_rows import load_rows
from tacit.connectors.embedded.source import UnreadableFile
from tacit.nesting import MAX_JSON_DEPTH, json_is_too_deep

_CHUNK_CHARS = 1 << 20
# A list is read an item at a time. Any other value is held whole, at many times its size.
_MAX_VALUE_CHARS = 32_000_000
_END = object()


def load_json(job: LoadJob) -> None:
    header: list[str] = []
    places: dict[str, int] = {}

    def rows() -> Iterator[list[Any]]:
        for path in job.source.files:
            partitions = {key: int(text) if _is_count(text) else text for key, text in job.partitions(path).items()}
            for record in _records(job, path):
                row: list[Any] = [None] * len(header)
                for key, value in chain(record.items(), partitions.items()):
                    if key not in places:
                        places[key] = len(header)
                        header.append(key)
                        row.append(None)
                    row[places[key]] = value
                yield row
        if not header:
            raise UnreadableFile("it holds no records. Export it again.")

    job.note_parts()
    load_rows(job, header, rows())


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 19 and str(int(text)) == text


def _records(job: LoadJob, path: Path) -> Iterator[dict[str, Any]]:
    with open_bytes(path) as file:
        encoding = job.options.encoding or json.detect_encoding(file.read(4))
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding) as text:
            if json_is_too_deep(chunk.encode() for chunk in iter(lambda: text.read(_CHUNK_CHARS), "")):
                raise UnreadableFile(f"it is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it.")
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding) as text:
            stream = _JsonStream(text)
            is_lines = ".json." not in f"{path.name.lower()}."
            is_list = stream.starts_with(r"\[\s*\{" if is_lines else r"\[")
            values = stream.items() if is_list else stream.values()
            first = next(values, _END)
            if isinstance(first, dict) and not (is_lines or is_list or stream.peek()):
                yield from _unwrapped(job, first)
            elif first is not _END:
                yield from map(_as_record, chain([first], values))
    except UnicodeError as error:
        raise UnreadableFile("it is not UTF-8. Save it so, or set its encoding under embedded.files.") from error


def _as_record(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {f"column_{position}": item for position, item in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"value": value}


def _unwrapped(job: LoadJob, document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The rows of a file that is one object, as an API or pandas writes it."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    tables = [key for key, items in lists.items() if items and all(isinstance(item, dict) for item in items)]
    titles, data = document.get("columns"), document.get("data")
    inner = [value.keys() for value in document.values() if isinstance(value, dict)]
    if isinstance(titles, list) and isinstance(data, list) and all(_has_length(row, len(titles)) for row in data):
        job.note("The rows are those under 'data', with the names under 'columns'.")
        yield from (dict(zip(map(str, titles), row, strict=True)) for row in data)
    elif len(tables) == 1:
        others = ", ".join(repr(key) for key in list(document)[:10] if key != tables[0])
        job.note(f"The rows are those under {tables[0]!r}" + (f"; left out: {others}." if others else "."))
        yield from lists[tables[0]]
    elif not tables and len(lists) == len(document) and len({len(items) for items in lists.values()}) == 1:
        job.note("Each key of the file's object is read as a column.")
        yield from (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    elif len(inner) == len(document) > 1 and inner[0] and all(keys == inner[0] for keys in inner):
        if all(map(str.isdecimal, inner[0])):
            job.note("Each key of the file's object is read as a column.")
            yield from ({name: column[key] for name, column in document.items()} for key in inner[0])
        else:
            job.note("Each key of the file's object is read as a row, and is in the column _key.")
            yield from ({"_key": key, **record} for key, record in document.items())
    elif len(json.dumps(document, default=float)) > MAX_RECORD_BYTES // 2:
        raise UnreadableFile("it is one large object, not a list of records. Export the records as JSON Lines.")
    else:
        job.note("The file is one object, so the table has one row.")
        yield document


def _has_length(row: Any, length: int) -> bool:
    return isinstance(row, list) and len(row) == length


class _JsonStream:
    """Decodes one value at a time, and keeps every digit of a number."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=_constant, strict=False)
        self._text = file.read(_CHUNK_CHARS).removeprefix("\ufeff")
        self._at = 0
        self._lines_before = 0

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self._at = json.decoder.WHITESPACE.match(self._text, self._at).end()  # type: ignore[attr-defined]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def starts_with(self, pattern: str) -> bool:
        return bool(self.peek() and re.compile(pattern).match(self._text, self._at))

    def values(self) -> Iterator[Any]:
        while self.peek():
            yield self._value()

    def items(self) -> Iterator[Any]:
        self._at += 1
        while self.peek() != "]":
            yield self._value()
            if self.peek() not in (",", "]"):
                raise self._error("Expecting ',' or ']'", self._at)
            self._at += self.peek() == ","
        self._at += 1
        if self.peek():
            raise self._error("Extra data after the list", self._at)

    def _value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # What looks wrong near the end of what has been read may only be cut off.
                is_cut = error.pos > len(self._text) - 20 or error.msg.startswith("Unterminated")
                position = error.pos - self._at
                if not (is_cut and self._read_more()):
                    raise self._error(error.msg, self._at + position) from None
            except (ValueError, ArithmeticError):
                raise self._error("A number is too long", self._at) from None
            else:
                if end < len(self._text) - 20 or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held > _MAX_VALUE_CHARS:
            raise UnreadableFile(f"one value has over {_MAX_VALUE_CHARS:,} characters. Export it as JSON Lines.")
        if more := self._file.read(max(_CHUNK_CHARS, held)):
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _error(self, cause: str, position: int) -> UnreadableFile:
        line = self._lines_before + self._text.count("\n", 0, position) + 1
        return UnreadableFile(f"line {line} is not valid JSON ({cause.removesuffix(' at')}). Fix that line.")


def _constant(name: str) -> float | None:
    """Python and pandas write NaN for no value."""
    return None if name == "NaN" else float(name)
