"""`tacit call`."""

import json
import sys
from typing import Annotated

import typer

from tacit.errors import InvalidArguments


def call(
    tool: Annotated[str, typer.Argument(help="The tool's name.")],
    arguments: Annotated[str, typer.Argument(help="A JSON object, or - to read one from standard input.")] = "{}",
    url: Annotated[str, typer.Option(envvar="TACIT_URL", help="The server.")] = "http://127.0.0.1:8080",
    key: Annotated[str | None, typer.Option(envvar="TACIT_API_KEY", help="An API key or a token.")] = None,
) -> None:
    """Make one MCP call and print the result's text. Exits with 1 if the result is an error."""
    from tacit.client import Client

    example = """Write them like '{"intent": "monthly revenue"}'."""
    try:
        values = json.loads(sys.stdin.read() if arguments == "-" else arguments)
    except (ValueError, RecursionError) as error:
        raise InvalidArguments(f"The arguments are not JSON: {error}.", hint=example) from None
    if not isinstance(values, dict):
        raise InvalidArguments("The arguments must be a JSON object.", hint=example)
    with Client(url, key) as client:
        reply = client.call(tool, values)
    print(reply.text)
    raise typer.Exit(int(reply.is_error))
