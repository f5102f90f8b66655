"""What the tools that reach a backend share: choosing the connection, and offering a corrected call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tacit.errors import InvalidArguments, TacitError, ToolCall
from tacit.text.nearest import nearest
from tacit.tools.base import Arguments, Call

if TYPE_CHECKING:
    from tacit.query.connection import Connection
    from tacit.query.prepared import PreparedStatement
    from tacit.query.services import QueryServices

SQL_ALIASES = dict.fromkeys(("query", "statement", "sql_query", "q"), "sql")
_FOR_ANY_ENGINE = ("trino_export",)


class ConnectionArguments(Arguments):
    connection: str = ""


def corrected(tool: str, args: Arguments, **changes: Any) -> ToolCall:
    """The same call with these arguments changed. None takes one away."""
    given = args.model_dump(exclude_defaults=True, by_alias=True) | changes
    return ToolCall(tool, {name: value for name, value in given.items() if value is not None})


def connect(
    query: "QueryServices", call: Call, tool: str, args: ConnectionArguments, catalogs: set[str] | None = None
) -> "Connection":
    """The connection of a call to `tool`, whose name starts with its kind. `catalogs` are those that the call names."""
    name = args.connection.strip()
    with _offering_a_connection(tool, args):
        if kind := _sql_kind(query, call, tool, args):
            connection = query.sql.connection_for(call.caller, name, catalogs or set(), kind)
        else:
            connection = query.connections.resolve(call.caller, tool.partition("_")[0], name)
    _record(call, name, connection)
    return connection


def prepare(
    query: "QueryServices", call: Call, tool: str, args: ConnectionArguments, sql: str, **scope: str
) -> "PreparedStatement":
    """As `connect`, for a call that carries a statement. `scope` is as in `SqlService.prepare`."""
    name = args.connection.strip()
    with _offering_a_connection(tool, args):
        kind = "" if tool in _FOR_ANY_ENGINE else _sql_kind(query, call, tool, args)
        prepared = query.sql.prepare(call.caller, sql, name, kind=kind, **scope)
    _record(call, name, prepared.connection)
    return prepared


def _sql_kind(query: "QueryServices", call: Call, tool: str, args: ConnectionArguments) -> str:
    """The kind of a SQL tool's connections. Raises if the call can only be meant for another engine's tool."""
    from tacit.query.connection import SQL_TOOL_PREFIXES

    prefix, _, action = tool.partition("_")
    kind = next((kind for kind, own in SQL_TOOL_PREFIXES.items() if own == prefix), "")
    connections, name = query.connections, args.connection.strip()
    if not kind or not connections.has_postgres:
        return kind
    visible = [each for each in connections.all_sql() if call.caller.allows_connection(each.name)]
    meant = [each for each in visible if each.name == name] or visible
    if meant and all(each.kind != kind for each in meant):
        other, dialect = meant[0].tool(action.replace("execute", "query")), connections.engine(meant[0]).dialect
        raise InvalidArguments(
            f"The connection {meant[0].name!r} takes {dialect.title} statements, through {other}.",
            retry=corrected(other, args) if call.caller.allows_tool(other) else None,
        )
    return kind


@contextmanager
def _offering_a_connection(tool: str, args: ConnectionArguments) -> Iterator[None]:
    """An error about the connection gets a corrected call, if only one connection can be meant."""
    try:
        yield
    except TacitError as error:
        if names := error.details.pop("connections", None):
            meant = nearest(args.connection, names) or names
            error.details["candidates"] = names
            error.retry = corrected(tool, args, connection=meant[0]) if len(meant) == 1 else None
        raise


def _record(call: Call, written: str, connection: "Connection") -> None:
    call.connection = connection.name
    if written and written not in (connection.name, connection.instance):
        call.note_resolved(f"read connection {written!r} as {connection.name!r}")
