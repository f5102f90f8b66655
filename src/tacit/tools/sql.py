"""The sql_* tools, on a database that is queried in its own SQL."""

from dataclasses import dataclass
from typing import Literal

from tacit.config import Settings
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


class SqlExplainArguments(ExplainArguments):
    type: Literal["logical", "validate"] = "logical"


@dataclass(frozen=True)
class SqlTools:
    _handlers: SqlHandlers

    @staticmethod
    def has_database(settings: Settings) -> bool:
        return settings.has_postgres

    @tool(
        "sql_query",
        "postgres",
        "Run one read-only PostgreSQL statement. Heed the context and warnings that come with the rows. "
        "Numerics and integers past 2^53 come as exact text.",
        aliases=QUERY_ALIASES,
        listed="has_database",
    )
    def query(self, call: Call, args: QueryArguments) -> Result:
        return self._handlers.rows(call, "sql_query", args)

    @tool(
        "sql_explain",
        "postgres",
        "Plan or validate a PostgreSQL query without running it.",
        aliases=SQL_ALIASES,
        listed="has_database",
    )
    def explain(self, call: Call, args: SqlExplainArguments) -> Result:
        return self._handlers.explain(call, args, args.type)

    @tool(
        "sql_browse",
        "postgres",
        "List the Postgres database (its catalog), its schemas, or a schema's tables. "
        "A pattern alone searches every schema.",
        aliases=BROWSE_ALIASES,
        listed="has_database",
    )
    def browse(self, call: Call, args: BrowseArguments) -> Result:
        return self._handlers.browse(call, args)

    @tool(
        "sql_describe_table",
        "postgres",
        "A Postgres table's columns and types, with known values, date ranges and joins.",
        aliases=DESCRIBE_ALIASES,
        listed="has_database",
    )
    def describe(self, call: Call, args: DescribeArguments) -> Result:
        return self._handlers.describe(call, args)
