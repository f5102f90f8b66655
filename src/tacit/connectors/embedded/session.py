"""Opens DuckDB, bounds the time that work on it may take, and turns its errors into Trino's."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from tacit.cancellation import Cancellation
from tacit.config.embedded import EmbeddedSection
from tacit.connectors.engine import QueryError
from tacit.textfile import path_text

POLL_SECONDS = 0.02

_CAUSES = (
    ("Division by zero", "DIVISION_BY_ZERO"),
    ("Out of Range Error", "NUMERIC_VALUE_OUT_OF_RANGE"),
    ("Conversion Error", "INVALID_CAST_ARGUMENT"),
    ("Out of Memory Error", "EXCEEDED_LOCAL_MEMORY_LIMIT"),
    ("GROUP BY clause", "EXPRESSION_NOT_AGGREGATE"),
    ("Ambiguous reference", "AMBIGUOUS_NAME"),
    ("More than one row", "SUBQUERY_MULTIPLE_ROWS"),
    ("Function with name", "FUNCTION_NOT_FOUND"),
    ("No function matches", "FUNCTION_NOT_FOUND"),
    ("Binder Error", "TYPE_MISMATCH"),
    ("Parser Error", "NOT_SUPPORTED"),
    ("Not implemented Error", "NOT_SUPPORTED"),
    ("Permission Error", "PERMISSION_DENIED"),
    ("Invalid Input Error", "INVALID_FUNCTION_ARGUMENT"),
)
_HINTS = {
    "NUMERIC_VALUE_OUT_OF_RANGE": "Cast an operand to a wider type, such as BIGINT or DOUBLE.",
    "EXCEEDED_LOCAL_MEMORY_LIMIT": "Raise embedded.memory_limit, or work on less data.",
    "DIVISION_BY_ZERO": "Divide by NULLIF(x, 0) to get NULL there.",
}
_MISSING_COLUMN = (
    re.compile(r'Referenced column "?(.+?)"? (?:was )?not found'),
    re.compile(r'"([^"]+)" does not have a column named "([^"]+)"'),
    re.compile(r'Column "([^"]+)" does not exist on \w+ side'),
    re.compile(r'Column "([^"]+)" referenced that exists in the SELECT clause'),
    re.compile(r'Alias with name "([^"]+)" exists, but aliases cannot be used'),
)


def connect(settings: EmbeddedSection, scratch: Path | None) -> duckdb.DuckDBPyConnection:
    """Work that passes the memory limit spills to the folder `scratch`, or fails if there is none."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "allow_community_extensions": False,
        "allow_persistent_secrets": False,
        "python_enable_replacements": False,
        "enable_external_file_cache": False,
        "integer_division": True,
        "memory_limit": settings.memory_limit,
        "temp_directory": path_text(scratch or ""),
    }
    db = duckdb.connect(config=config | ({"threads": settings.threads} if settings.threads else {}))
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    return db


def quote(name: str) -> str:
    """Always in quotes, since DuckDB reserves words that Trino does not."""
    return '"' + name.replace('"', '""') + '"'


class QueryDeadline:
    """The moment, or the cancellation, after which work must stop."""

    def __init__(self, seconds: float = float("inf"), cancellation: Cancellation | None = None) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds
        self._cancellation = cancellation

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._end or bool(self._cancellation and self._cancellation.cancelled)

    def check(self, hint: str | None = None) -> None:
        if self._cancellation and self._cancellation.cancelled:
            raise QueryError("Query was canceled", name="USER_CANCELED")
        if self.passed:
            message = f"Query exceeded maximum time limit of {self._seconds:.2f}s"
            raise QueryError(message, name="EXCEEDED_TIME_LIMIT", hint=hint)


class Watchdog:
    """Interrupts cursors whose deadline has passed, from one thread that runs only while there are any."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watched: dict[duckdb.DuckDBPyConnection, QueryDeadline] = {}
        self._running = False

    @contextmanager
    def watching(self, cursor: duckdb.DuckDBPyConnection, deadline: QueryDeadline) -> Iterator[None]:
        deadline.check()
        with self._lock:
            self._watched[cursor] = deadline
            if not self._running:
                self._running = True
                threading.Thread(target=self._patrol, name="embedded-watchdog", daemon=True).start()
        try:
            yield
        except duckdb.Error:
            deadline.check()
            raise
        finally:
            with self._lock:
                del self._watched[cursor]

    def interrupt_all(self) -> None:
        with self._lock:
            self._watched = dict.fromkeys(self._watched, QueryDeadline(0))

    def _patrol(self) -> None:
        # An interrupt that falls between two statements is lost, so it is repeated until the work has ended.
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                if not self._watched:
                    self._running = False
                    return
                for cursor, deadline in self._watched.items():
                    if deadline.passed:
                        cursor.interrupt()


def as_query_error(error: duckdb.Error) -> QueryError:
    """Keeps the first line only: the rest quotes the translated SQL, and suggests names that may be barred."""
    line = str(error).split("\n", 1)[0]
    for pattern in _MISSING_COLUMN:
        if match := pattern.search(line):
            return QueryError(
                f"Column '{'.'.join(match.groups()).lower()}' cannot be resolved", name="COLUMN_NOT_FOUND"
            )
    name = next((name for sign, name in _CAUSES if sign in line), "GENERIC_INTERNAL_ERROR")
    message = "Division by zero" if name == "DIVISION_BY_ZERO" else re.sub(r"^[\w ]+ Error: ", "", line)
    return QueryError(message[:500], name=name, hint=_HINTS.get(name))
