"""What the tools that reach a backend share: choosing the connection, and offering a corrected call."""

from typing import TYPE_CHECKING, Any

from tacit.errors import TacitError, ToolCall
from tacit.tools.base import Arguments, Call

if TYPE_CHECKING:
    from tacit.query.connection import Connection
    from tacit.query.services import QueryServices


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
    kind, name = tool.partition("_")[0], args.connection.strip()
    try:
        if kind == "trino":
            connection = query.sql.connection_for(call.caller, name, catalogs or set())
        else:
            connection = query.connections.resolve(call.caller, kind, name)
    except TacitError as error:
        if names := error.details.pop("connections", None):
            error.retry = corrected(tool, args, connection=names[0])
        raise
    call.connection = connection.name
    if name and name not in (connection.name, connection.instance):
        call.note_resolved(f"read connection {name!r} as {connection.name!r}")
    return connection
