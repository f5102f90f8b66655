"""What a SQL engine offers. It takes SQL in its own dialect, and reports values, types and errors as Trino does."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from tacit.cancellation import Cancellation
from tacit.errors import BackendError
from tacit.references import TableName
from tacit.sql.dialect import Dialect
from tacit.sql.statement import Statement

# As `max_rows`, for a listing that must be whole.
ALL_ROWS = 10**9


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a running query has come, in the engine's own units of work."""

    done: int
    total: int
    state: str


@dataclass(frozen=True, slots=True)
class QueryRequest:
    """One statement, without a terminator, and the limits on running it."""

    sql: str
    max_rows: int = 1000
    timeout_seconds: float = 120
    # An engine that sends its rows in pages stops, as at `max_rows`, once it has sent this much.
    max_bytes: int | None = None
    # The statement is not known to be a read: the engine must itself refuse any write.
    enforce_read_only: bool = False
    cancellation: Cancellation | None = None
    on_progress: Callable[[Progress], None] | None = None
    # Who to run as, where the engine has users; None is the connection's own account.
    user: str | None = None
    # The audit row's id, recorded in the engine's query log.
    trace_id: str | None = None
    # The statement can return no more rows than this, so the result is whole once they have come.
    own_limit: int | None = None
    # `sql` as already parsed. Read it through `parsed`, since `sql` may have been rewritten since.
    statement: Statement | None = None
    # If given, `sql` is `statement` with each table, by its name as written, replaced by this query. An engine that
    # parses may run that instead, and so spare itself a second parse.
    subqueries: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    # Tables or columns are closed to the caller: the engine must refuse a way to rows that the text does not show.
    confined: bool = False

    def parsed(self, dialect: Dialect) -> Statement:
        return self.statement if self.statement and self.statement.text == self.sql else dialect.parse(self.sql)


@dataclass(frozen=True, slots=True)
class ResultColumn:
    """A column of a result. `type` is Trino's text for it, in lower case: `decimal(12,2)`, `array(varchar)`."""

    name: str
    type: str


@dataclass(frozen=True, slots=True)
class QueryResult:
    """Rows as Trino's wire protocol encodes them, which loses nothing.

    Integers are `int`; decimals are text with their scale (`"12.50"`); doubles are `float`, or `"NaN"`, `"Infinity"`
    and `"-Infinity"`; dates, times and intervals are Trino's text (`"2025-03-30 01:30:00.123 UTC"`); binary is base64;
    JSON is text; an array and a row are lists; a map is a dict with text keys.
    """

    columns: list[ResultColumn]
    rows: list[list[Any]]
    # There was at least one row beyond `max_rows`.
    truncated: bool = False
    # Set for a write: its kind as the engine names it (`INSERT`), and the rows it changed.
    update_type: str | None = None
    update_count: int | None = None
    # Names that were found only with other capitals, as the engine spells them.
    respelled: tuple[str, ...] = ()


class QueryError(BackendError):
    """The engine refused or failed a statement.

    `name` is Trino's name for the cause: `TABLE_NOT_FOUND`, `SCHEMA_NOT_FOUND`, `CATALOG_NOT_FOUND`,
    `COLUMN_NOT_FOUND`, `SYNTAX_ERROR`, `READ_ONLY_VIOLATION`, `PERMISSION_DENIED`, `EXCEEDED_TIME_LIMIT`,
    `USER_CANCELED` and so on. Messages for a missing name follow Trino's: `Table 'a.b.c' does not exist`,
    `Column 'x' cannot be resolved`. They must not suggest other names, which the caller may be barred from.
    An engine that can't be reached raises `Unavailable` instead.
    """

    def __init__(self, message: str, *, name: str, hint: str | None = None) -> None:
        super().__init__(message, hint=hint)
        self.name = name


@dataclass(frozen=True, slots=True)
class ColumnInfo:
    name: str
    type: str
    nullable: bool = True
    comment: str | None = None
    # The end of the comment that says what was assumed in reading the column from a file.
    read_note: str | None = None

    @property
    def own_comment(self) -> str:
        """Without that note, which may quote a value."""
        return (self.comment or "").removesuffix(self.read_note or "").strip()


@dataclass(frozen=True, slots=True)
class DeclaredForeignKey:
    columns: tuple[str, ...]
    target: TableName
    target_columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class TableInfo:
    """A table or view as the engine declares it. Its name is in lower case; its columns' need not be."""

    name: TableName
    columns: tuple[ColumnInfo, ...] = ()
    comment: str | None = None
    is_view: bool = False
    # Changes whenever the rows do, where the engine can tell that cheaply (a file's size and time); else None.
    version: str | None = None
    # Why the table can't be read (a damaged file), and how to fix it. Such a table has no columns.
    problem: str | None = None
    # The end of the comment that says what was left out or assumed in reading the table from a file.
    read_note: str | None = None
    # Where the engine knows of keys, which Trino does not.
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[DeclaredForeignKey, ...] = ()


@dataclass(frozen=True, slots=True)
class ColumnStatistics:
    distinct_values: int | None = None
    null_fraction: float | None = None
    low: str | None = None
    high: str | None = None
    # Its values, where the engine takes these to be all. That is certain only for an enum.
    values: tuple[str, ...] = ()
    is_enum: bool = False


@dataclass(frozen=True, slots=True)
class TableStatistics:
    """What the engine knows without scanning. Anything may be missing, and counts may be estimates."""

    row_count: int | None = None
    columns: dict[str, ColumnStatistics] = field(default_factory=dict)


class Engine(Protocol):
    """Safe to call from many threads. Listings are sorted and leave out `information_schema`.

    A listing of something that does not exist raises `QueryError`. `user` is as in `QueryRequest`.
    """

    @property
    def dialect(self) -> Dialect: ...

    @property
    def default_catalog(self) -> str | None: ...

    @property
    def default_schema(self) -> str | None: ...

    def execute(self, request: QueryRequest) -> QueryResult:
        """Run one statement: a query, `SHOW`, `DESCRIBE`, `EXPLAIN` or, where the engine allows it, a write.

        On a timeout (`EXCEEDED_TIME_LIMIT`) or a cancellation (`USER_CANCELED`) the engine has stopped working on it.
        """
        ...

    def stream(self, request: QueryRequest) -> Generator[QueryResult, None, None]:
        """Run a query, and yield its whole result in batches, holding only one at a time.

        There is at least one batch, perhaps empty, and each has the columns. `max_rows` and `max_bytes` do not apply.
        Closing the generator stops the query.
        """
        ...

    def catalogs(self, *, user: str | None = None) -> list[str]: ...

    def schemas(self, catalog: str, *, user: str | None = None) -> list[str]: ...

    def table_names(self, catalog: str, schema: str, *, user: str | None = None) -> list[str]: ...

    def tables(self, catalog: str, schema: str) -> list[TableInfo]:
        """Every table of a schema with its columns, unreadable ones included, as they are now."""
        ...

    def table(self, name: TableName, *, user: str | None = None) -> TableInfo | None:
        """One table, or None if it, its schema or its catalog does not exist."""
        ...

    def statistics(self, name: TableName) -> TableStatistics: ...

    def close(self) -> None: ...
