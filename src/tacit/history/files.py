"""Reads past queries from SQL files, JSON, CSV, Trino's event log and dbt manifests."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import ijson

from tacit.errors import InvalidArguments
from tacit.text.words import squash
from tacit.textfile import decode_text, encoding_of

SUFFIXES = (".sql", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".log")

_FORMATS = "Give .sql files, JSON Lines or CSV with a `query` field, Trino's event log, or dbt's manifest.json."
_FIELDS = {
    "sql": ("preparedquery", "query", "sql", "querytext", "sqltext", "statement"),
    "user": ("user", "username", "author"),
    "time": ("time", "timestamp", "createtime", "created", "starttime"),
    "catalog": ("catalog",),
    "schema": ("schema", "schemaname"),
    "state": ("querystate", "state", "executionstatus"),
}
_FAILURES = ("FAILED", "FAIL", "CANCELED", "CANCELLED")
_DBT_QUERIES = ("model", "snapshot", "analysis")
_HEAD_BYTES = 1 << 20
_MAX_TITLE_ROWS = 20
# No quote reaches past a line that ends in a semicolon, so that a stray one spoils only its own statement.
_SEMICOLON = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'(?:[^';]++|;(?![ \t]*\n))*+'|"(?:[^";]++|;(?![ \t]*\n))*+"|(?P<end>;)""", re.DOTALL
)
_BLANK = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)


@dataclass(frozen=True, slots=True)
class LoggedQuery:
    """`sql` is empty for an entry that could not be read."""

    place: str
    sql: str = ""
    user: str = ""
    time: datetime | None = None
    catalog: str = ""
    schema: str = ""
    dialect: str = ""
    failed: bool = False


def query_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InvalidArguments(f"{path} does not exist.", hint=_FORMATS)
    if not path.is_dir():
        return [path]
    shown = (each for each in path.rglob("*") if not any(p.startswith(".") for p in each.relative_to(path).parts))
    files = sorted(each for each in shown if each.is_file() and _suffix(each) in SUFFIXES)
    if not files:
        raise InvalidArguments(f"{path} holds no file of queries.", hint=_FORMATS)
    return files


def read_queries(path: Path) -> Iterator[tuple[LoggedQuery, int]]:
    """Each query, with how many of the file's bytes are done. Logs are streamed, so their size does not matter."""
    try:
        with path.open("rb") as raw:
            file: Any = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
            if _suffix(path) == ".sql":
                text, size = decode_text(file.read(), str(path)), raw.tell()
                for sql, line, end in split_statements(text):
                    yield LoggedQuery(f"{path}, line {line}", sql), size * end // len(text)
            else:
                yield from ((query, raw.tell()) for query in _entries(path, file))
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged"
        raise InvalidArguments(f"Cannot read {path}: {cause}.", hint="Check the file.") from error
    except UnicodeError as error:
        raise InvalidArguments(f"{path} is in a mixed or unknown encoding.", hint="Save it as UTF-8.") from error
    except ijson.JSONError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InvalidArguments(f"{path} is not valid JSON: {cause}.", hint=_FORMATS) from error


def split_statements(text: str) -> Iterator[tuple[str, int, int]]:
    """Each statement, the line that it starts on, and where it ends."""
    start, counted, line = 0, 0, 1
    for end in [*(match.start() for match in _SEMICOLON.finditer(text) if match["end"]), len(text)]:
        blank = _BLANK.match(text, start, end)
        if blank and blank.end() < end:
            line += text.count("\n", counted, blank.end())
            counted = blank.end()
            yield text[counted:end], line, end
        start = end + 1


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _entries(path: Path, file: IO[bytes]) -> Iterator[LoggedQuery]:
    encoding = _encoding(file)
    head = file.read(_HEAD_BYTES).decode(encoding, "ignore").lstrip()
    file.seek(0)
    if not head:
        return
    text = io.TextIOWrapper(file, encoding, newline="")
    # ijson takes UTF-8 alone.
    as_utf8 = SimpleNamespace(read=lambda size: text.read(size // 4).encode())
    if re.search(r'"dbt_schema_version"\s*:\s*"[^"]*/manifest/', head):
        yield from _dbt_models(path, as_utf8, head)
    elif re.match(r"\[\s*[{\]]|\{[ \t\r]*\n", head):
        items = ijson.items(as_utf8, "item" if head[0] == "[" else "", multiple_values=True, use_float=True)
        yield from _recognised(path, (_entry(f"{path}, item {n}", item) for n, item in enumerate(items, 1)))
    else:
        is_json = head[0] == "{" or _suffix(path) in (".jsonl", ".ndjson", ".json", ".log")
        yield from _recognised(path, _json_lines(path, text)) if is_json else _csv_rows(path, text)


def _encoding(file: IO[bytes]) -> str:
    """The first stretch that is not plain ASCII decides."""
    while (stretch := file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES)).isascii() and stretch:
        if b"\0" in stretch:
            break
    file.seek(0)
    return encoding_of(stretch)


def _recognised(path: Path, entries: Iterator[LoggedQuery]) -> Iterator[LoggedQuery]:
    """A file in which nothing is a query is the wrong file, not one with many bad entries."""
    unread = []
    for entry in entries:
        unread.append(entry)
        if entry.sql:
            yield from unread
            yield from entries
            return
    if unread:
        raise InvalidArguments(f"{path} has no entry with a `query` field.", hint=_FORMATS)


def _json_lines(path: Path, text: IO[str]) -> Iterator[LoggedQuery]:
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                # A logger may put its own time and level before the event.
                item = json.loads(line[max(0, line.find("{")) :])
            except (ValueError, RecursionError):
                item = None
            yield _entry(f"{path}, line {number}", item)


def _csv_rows(path: Path, text: IO[str]) -> Iterator[LoggedQuery]:
    csv.field_size_limit(2**31 - 1)
    skipped, delimiter, header = _csv_header(path, text)
    rows = csv.reader(text, delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        place = f"{path}, line {skipped + rows.line_num + 1}"
        try:
            row = next(rows)
        except StopIteration:
            return
        except csv.Error:
            yield LoggedQuery(place)
            continue
        # More cells than names means SQL with unquoted commas, of which the first part might still parse.
        if any(row[len(header) :]):
            yield LoggedQuery(place)
        elif any(map(str.strip, row)) and row != header:
            yield _entry(place, dict(zip(header, row, strict=False)))


def _csv_header(path: Path, text: IO[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(text, _MAX_TITLE_ROWS), 1):
        for delimiter in ",;\t|":
            header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if any(squash(name) in _FIELDS["sql"] for name in header):
                return number, delimiter, header
    raise InvalidArguments(f"{path} has no column named `query`.", hint=_FORMATS)


def _entry(place: str, item: object) -> LoggedQuery:
    if isinstance(item, dict):
        # Trino's Kafka listener wraps the event that its HTTP listener sends bare.
        item = item.get("eventPayload", item)
    if not isinstance(item, dict):
        return LoggedQuery(place)
    metadata, context = item.get("metadata"), item.get("context")
    if isinstance(metadata, dict) and "query" in metadata:
        item = (context if isinstance(context, dict) else {}) | metadata | {"time": item.get("createTime")}
        # A query is also logged when it is created, before anyone knows whether it will succeed.
        item["queryState"] = "FINISHED" if item.get("queryState", "FINISHED") == "FINISHED" else "FAILED"
    given = {squash(name): value for name, value in item.items() if value and isinstance(value, str | int | float)}
    sql, user, time, catalog, schema, state = (
        next((str(given[name]).strip() for name in names if name in given), "") for names in _FIELDS.values()
    )
    return LoggedQuery(
        place, sql, user, _moment(time), catalog.lower(), schema.lower(), failed=state.upper() in _FAILURES
    )


def _moment(text: str) -> datetime | None:
    """It only chooses the latest run as the example, so a time in another form is done without."""
    try:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def _dbt_models(path: Path, file: Any, head: str) -> Iterator[LoggedQuery]:
    adapter = re.search(r'"adapter_type"\s*:\s*"(\w+)"', head)
    found = False
    for name, node in ijson.kvitems(file, "nodes"):
        # Tests are left out: they look for the rows that should not be there.
        if not isinstance(node, dict) or node.get("resource_type") not in _DBT_QUERIES:
            continue
        sql = node.get("compiled_code") or node.get("compiled_sql")
        if isinstance(sql, str) and node.get("language") != "python":
            found = True
            yield LoggedQuery(f"{path}, {name}", sql, user=name, dialect=adapter[1] if adapter else "")
    if not found:
        raise InvalidArguments(f"{path} holds no compiled SQL.", hint="Run `dbt compile`, which writes it there.")
