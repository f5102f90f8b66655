"""`tacit connect`."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from tacit.cli.common import (
    ConfigOption,
    DataOption,
    DbOption,
    HomeOption,
    MaskOption,
    ProfileOption,
    console,
    errors,
    read_settings,
)
from tacit.errors import InvalidArguments

_NAME = "tacit"


def http_line(url: str, key: str | None = None, name: str = _NAME) -> str:
    """The command that adds a running server to Claude Code."""
    header = ["--header", f"Authorization: Bearer {key}"] if key else []
    return shlex.join(["claude", "mcp", "add", "--transport", "http", name, _endpoint(url), *header])


def stdio_command(flags: Sequence[str]) -> list[str]:
    return [*_program(), "serve", "--transport", "stdio", *flags]


def _program() -> list[str]:
    script = Path(sys.executable).with_name("tacit")
    return [str(script)] if script.is_file() else [sys.executable, "-m", "tacit"]


def connect(
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
    profile: ProfileOption = None,
    mask: MaskOption = False,
    url: Annotated[str | None, typer.Option(help="A running server. Without it, the client starts its own.")] = None,
    key: Annotated[str | None, typer.Option(help="Your API key, if the server has auth.")] = None,
    name: Annotated[str, typer.Option(help="What the client calls the server.")] = _NAME,
) -> None:
    """Print the line that adds Tacit to Claude Code, and the JSON for other clients."""
    from tacit.config.postgres_url import has_password, without_password
    from tacit.config.server import split_address
    from tacit.server.listener import local_url

    entry: dict[str, Any]
    address = None
    if url is None:
        settings = read_settings(home, config, data, db)
        address = settings.db and without_password(settings.db)
        if settings.auth.active:
            url = settings.server.public_url or local_url(settings, *split_address(settings.server.address))
            key = key or ("<key>" if settings.auth.api_keys.active else None)
    if url and mask:
        raise InvalidArguments("--mask can't change a server that runs by itself.", hint="Give it to `tacit serve`.")
    if url:
        line = http_line(url, key, name)
        entry = {"type": "http", "url": _endpoint(url)} | (
            {"headers": {"Authorization": f"Bearer {key}"}} if key else {}
        )
    else:
        # The home is spelt out, since a client may start the server with another environment.
        given = {"--config": config and config.resolve(), "--data": settings.data, "--db": address}
        command = stdio_command(_flags({"--home": settings.home, **given, "--profile": profile}))
        command += ["--mask"] if mask else []
        line = shlex.join(["claude", "mcp", "add", name, "--", *command])
        entry = {"command": command[0], "args": command[1:]}
    console.print("Claude Code:\n", style="bold")
    console.print(line)
    console.print("\nOther clients:\n", style="bold")
    console.print(json.dumps({"mcpServers": {name: entry}}, indent=2))
    if not url and settings.db and has_password(settings.db):
        errors.print(
            "\nThe password is left out. Put it in ~/.pgpass, or set PGPASSWORD in the client's entry "
            f"(with Claude Code: claude mcp add {name} -e PGPASSWORD=... -- ...).",
            style="yellow",
        )
    if not url:
        check = shlex.join(
            [
                *_program(),
                "doctor",
                *_flags({"--home": home, "--config": config, "--data": data, "--db": db and address}),
            ]
        )
        errors.print(f"\nTo see whether your tables can be read: {check}", style="dim")


def _flags(given: Mapping[str, object]) -> list[str]:
    return [str(part) for flag, value in given.items() if value for part in (flag, value)]


def _endpoint(url: str) -> str:
    return url.rstrip("/").removesuffix("/mcp") + "/mcp"
