"""What the trino_* and sql_* tools do. Their helpers load on first use, with the services."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from tacit.enrichment.subject import StatementSubject, TableSubject
from tacit.errors import InvalidArguments, MissingArgument, NotFound, TacitError, Unauthorized
from tacit.text.output import compact_json, without_empty
from tacit.tools import trino_text
from tacit.tools.base import Call, Pageable, Result
from tacit.tools.connection import SQL_ALIASES, ConnectionArguments, connect, corrected, prepare

if TYPE_CHECKING:
    from tacit.catalog.catalog import Catalog
    from tacit.connectors.engine import Progress
    from tacit.query.connection import Connection
    from tacit.query.names import NameFinder
    from tacit.query.prepared import PreparedStatement
    from tacit.query.services import QueryServices
    from tacit.query.statements import SqlOutcome

_SAMPLE_ROWS = 5
_MAX_NAME = 1000
QUERY_ALIASES = {
    **SQL_ALIASES,
    **dict.fromkeys(("max_rows", "row_limit", "max_results"), "limit"),
    "timeout": "timeout_seconds",
    "database": "catalog",
}
_NAME_ALIASES = {"catalog_name": "catalog", "database": "catalog", "schema_name": "schema"}
BROWSE_ALIASES = {
    **_NAME_ALIASES,
    **dict.fromkeys(("path", "parent"), "catalog"),
    **dict.fromkeys(("like", "filter", "query", "table", "table_pattern"), "pattern"),
}
DESCRIBE_ALIASES = {
    **_NAME_ALIASES,
    **dict.fromkeys(("table_name", "name", "urn"), "table"),
    "sample": "include_sample",
}
_EXPLAIN_OPENING = re.compile(
    r"(?i)^\s*(explain\s*(\(\s*(type|format|analyze|verbose|costs|buffers)[^)]*\))?)?\s*(analyze\s+)?(verbose\s+)?"
)
_RENDERERS = {"json": compact_json, "csv": trino_text.rows_as_csv, "markdown": trino_text.rows_as_markdown}


class ScopedArguments(ConnectionArguments):
    catalog: str = Field("", max_length=_MAX_NAME)
    schema_: str = Field("", alias="schema", max_length=_MAX_NAME)


class QueryArguments(ScopedArguments):
    sql: str
    limit: int = Field(0, ge=0, description="Rows; default 1000.")
    timeout_seconds: int = Field(0, ge=0, le=10**6)
    format: Literal["json", "csv", "markdown"] = "json"
    unwrap_json: bool | None = None


class ExplainArguments(ConnectionArguments):
    sql: str


class BrowseArguments(ScopedArguments):
    pattern: str = Field("", max_length=200, description="SQL LIKE, on table names.")
    offset: int = Field(0, ge=0)


class DescribeArguments(ScopedArguments):
    table: str = Field(max_length=_MAX_NAME, description="Short or dotted name.")
    include_sample: bool = False
    offset: int = Field(0, ge=0)


@dataclass(frozen=True)
class SqlHandlers:
    # How the names of the tools start.
    _prefix: str
    _query: "QueryServices"
    _catalog: "Catalog"

    def explain(self, call: Call, args: ExplainArguments, kind: str) -> Result:
        name = f"{self._prefix}_explain"
        prepared = prepare(self._query, call, name, args, args.sql)
        if prepared.statement.explained or prepared.statement.verb == "ANALYZE":
            bare = _EXPLAIN_OPENING.sub("", args.sql)
            # The guard goes first, so that a write is refused as one.
            self._query.sql.authorize(call.caller, bare, prepared.connection.name)
            raise InvalidArguments(
                "sql must be the bare query: this tool adds EXPLAIN, and never runs it.",
                hint=f"For EXPLAIN ANALYZE, use {self._prefix}_query.",
                retry=corrected(name, args, sql=bare) if bare != args.sql else None,
            )

        def explain(query: "PreparedStatement") -> "SqlOutcome":
            return self._execute(call, query.with_sql(query.dialect.plans[kind].format(query.statement.text)))

        outcome, subject = self._run(call, name, args, prepared, explain)
        plan = "\n".join(str(row[0]) for row in outcome.result.rows)
        return Result({"plan": "valid" if kind == "validate" else plan, "type": kind}, subject=subject)

    def browse(self, call: Call, args: BrowseArguments) -> Result:
        from tacit.query.names import name_parts
        from tacit.tools.trino_browse import Browser

        parts = name_parts(args.catalog, args.schema_)
        is_schema = len(parts) == 1 and not args.catalog.strip()
        try:
            connection = connect(
                self._query, call, f"{self._prefix}_browse", args, set() if is_schema else set(parts[:1])
            )
        except (NotFound, Unauthorized) as error:
            if not parts and "candidates" in error.details:
                self._retry_as_schema(call, args, error)
            raise
        if (
            not parts
            and args.connection.strip().lower() == (connection.config.schema_ or "").lower() != connection.name
        ):
            parts, is_schema = name_parts(args.connection), True
        browser = Browser(call, self._finder(call, connection), args.connection)
        scope, names = browser.names(parts, args.pattern.strip(), is_schema=is_schema)
        rest = names[args.offset :]

        def first(count: int) -> dict[str, Any]:
            data = scope | {"items": rest[:count], "count": count}
            return (
                data
                | _continuation(args.offset + count, len(names))
                | ({"total": len(names)} if count < len(names) else {})
            )

        return Result(first(len(rest)), trino_text.names_as_markdown, pageable=Pageable(len(rest), first))

    def describe(self, call: Call, args: DescribeArguments) -> Result:
        from tacit.query.names import name_parts
        from tacit.query.values import row_objects
        from tacit.tools.trino_describe import columns_of, find_table, joins_of

        if not name_parts(args.table):
            raise MissingArgument(
                f"{self._prefix}_describe_table: `table` is blank.", hint=f"{self._prefix}_browse lists the tables."
            )
        parts = name_parts(args.catalog, args.schema_, args.table)
        if (
            all(given := tuple(text.strip().lower() for text in (args.catalog, args.schema_, args.table)))
            and len(parts) > 3
        ):
            # Three arguments are three names, whatever dots they hold.
            parts = given
        connection = connect(self._query, call, f"{self._prefix}_describe_table", args, set(parts[:-2][:1]))
        kept = corrected("", args, catalog=None, schema=None, table=None).arguments
        finder = self._finder(call, connection)
        info = find_table(call, finder, parts, dict(kept))
        known = None
        if call.caller.sees_catalog:
            known = self._catalog.named(call.caller, [info.name], connection=connection.name).get(info.name)
        columns = columns_of(call.caller, info, known)[args.offset :]
        joins = joins_of(call.caller, self._catalog, known) if known and not args.offset else []
        sample, masked = [], {}
        if args.include_sample:
            sql = f"SELECT * FROM {finder.directory.dialect.quote_name(info.name)} LIMIT {_SAMPLE_ROWS}"
            outcome = self._query.sql.run(
                call.caller, sql, connection=connection.name, cancellation=call.cancellation, trace_id=call.id
            )
            sample = [list(row.items())[args.offset :] for row in row_objects(outcome.result)[1]]
            masked = dict(outcome.masked)

        def first(count: int) -> dict[str, Any]:
            data = info.name._asdict() | {"columns": columns[:count], "column_count": len(info.columns)}
            extras = {"joins": joins, "sample": [dict(row[:count]) for row in sample], "masked_columns": masked}
            data |= without_empty(extras)
            return data | _continuation(args.offset + count, len(info.columns))

        subject = TableSubject(connection.name, info.name)
        return Result(first(len(columns)), trino_text.table_as_markdown, subject, Pageable(len(columns), first))

    def _retry_as_schema(self, call: Call, args: BrowseArguments, error: TacitError) -> None:
        """An unknown connection, named alone, is often the schema that its caller wants to see."""
        connection = self._query.connections.resolve_sql(call.caller, error.details["candidates"][0])
        with suppress(TacitError):
            for catalog, schema in self._finder(call, connection).nearest_schemas([args.connection.strip()])[:1]:
                error.retry = corrected(
                    f"{self._prefix}_browse", args, connection=connection.name, catalog=catalog, schema=schema
                )

    def rows(self, call: Call, name: str, args: QueryArguments) -> Result:
        from tacit.tools.trino_rows import rows_result

        catalog, schema = args.catalog.strip().lower(), args.schema_.strip().lower()
        prepared = prepare(self._query, call, name, args, args.sql, catalog=catalog, schema=schema)
        limits = {"limit": args.limit, "timeout_seconds": args.timeout_seconds, "allow_writes": name == "trino_execute"}
        outcome, subject = self._run(call, name, args, prepared, lambda each: self._execute(call, each, **limits))
        if args.limit > outcome.limit:
            call.note_resolved(f"limit lowered to {outcome.limit}")
        data, pageable = rows_result(outcome, self._query.unwrap_json if args.unwrap_json is None else args.unwrap_json)
        return Result(data, _RENDERERS[args.format], subject, pageable)

    def _run(
        self,
        call: Call,
        name: str,
        args: ConnectionArguments,
        prepared: "PreparedStatement",
        execute: Callable[["PreparedStatement"], "SqlOutcome"],
    ) -> tuple["SqlOutcome", StatementSubject]:
        from tacit.query.corrections import Corrector

        corrector = Corrector(
            prepared, lambda: self._finder(call, prepared.connection), lambda sql: corrected(name, args, sql=sql)
        )
        outcome = corrector.run(execute)
        call.resolved += corrector.notes
        if outcome.result.respelled:
            call.note_resolved(f"read names as Postgres spells them: {', '.join(outcome.result.respelled[:20])}")
        return outcome, StatementSubject(corrector.prepared)

    def _execute(self, call: Call, prepared: "PreparedStatement", **limits: Any) -> "SqlOutcome":
        started = time.monotonic()

        def report(step: "Progress") -> None:
            # Progress must rise with each report, which an engine's count of finished work does not.
            seconds = round(time.monotonic() - started, 3)
            call.progress(seconds, None, f"{step.state.lower()}: {step.done} of {step.total} splits done")

        return self._query.sql.execute(
            call.caller, prepared, cancellation=call.cancellation, on_progress=report, trace_id=call.id, **limits
        )

    def _finder(self, call: Call, connection: "Connection") -> "NameFinder":
        from tacit.catalog.live_names import LiveNames
        from tacit.query.names import NameFinder

        return NameFinder(self._query.directory(call.caller, connection), LiveNames(self._catalog))


def _continuation(reached: int, total: int) -> dict[str, Any]:
    if reached >= total:
        return {}
    return {
        "next_offset": reached,
        "note": f"{total - reached:,} of {total:,} remain: call again with offset={reached}.",
    }
