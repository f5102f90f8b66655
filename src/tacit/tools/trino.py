"""The trino_* tools, on Trino or on the data folder."""

from dataclasses import dataclass
from typing import Literal

from tacit.tools.base import Call, Result, tool
from tacit.tools.connection import SQL_ALIASES
from tacit.tools.sql_handlers import (
    BROWSE_ALIASES,
    DESCRIBE_ALIASES,
    QUERY_ALIASES,
    BrowseArguments,
    DescribeArguments,
    ExplainArguments,
    QueryArguments,
    SqlHandlers,
)


class TrinoExplainArguments(ExplainArguments):
    type: Literal["logical", "distributed", "io", "validate"] = "logical"


@dataclass(frozen=True)
class TrinoTools:
    _handlers: SqlHandlers

    @tool(
        "trino_query",
        "trino",
        "Run one read-only Trino SQL statement. Heed the context and warnings that come with the rows. "
        "Decimals and integers past 2^53 come as exact text.",
        aliases=QUERY_ALIASES,
    )
    def query(self, call: Call, args: QueryArguments) -> Result:
        return self._handlers.rows(call, "trino_query", args)

    @tool(
        "trino_execute",
        "trino",
        "As trino_query, and also writes where the connection allows them.",
        read_only=False,
        destructive=True,
        aliases=QUERY_ALIASES,
        writes_backend=lambda args: True,
    )
    def execute(self, call: Call, args: QueryArguments) -> Result:
        return self._handlers.rows(call, "trino_execute", args)

    @tool("trino_explain", "trino", "Plan or validate a query without running it.", aliases=SQL_ALIASES)
    def explain(self, call: Call, args: TrinoExplainArguments) -> Result:
        return self._handlers.explain(call, args, args.type)

    @tool(
        "trino_browse",
        "trino",
        "List catalogs, a catalog's schemas, or a schema's tables. A pattern alone searches every schema.",
        aliases=BROWSE_ALIASES,
    )
    def browse(self, call: Call, args: BrowseArguments) -> Result:
        return self._handlers.browse(call, args)

    @tool(
        "trino_describe_table",
        "trino",
        "A table's columns and types, with known values, date ranges and joins.",
        aliases=DESCRIBE_ALIASES,
    )
    def describe(self, call: Call, args: DescribeArguments) -> Result:
        return self._handlers.describe(call, args)
