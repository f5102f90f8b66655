"""`tacit import api`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, open_app
from tacit.errors import InvalidArguments
from tacit.text.output import without_empty

_SECRET_KEYS = {"api_key": "credential", "bearer": "credential", "basic": "password"}


def import_api(
    name: Annotated[str, typer.Argument(help="The name of the connection.")],
    file: Annotated[Path, typer.Argument(help="An OpenAPI 3.0 or 3.1 description, as JSON or YAML.")],
    base_url: Annotated[str, typer.Option("--base-url", help="Every request goes to this address or below it.")],
    auth: Annotated[str | None, typer.Option(help="none, api_key, bearer or basic.")] = None,
    secret_env: Annotated[
        str | None, typer.Option(help="The environment variable that holds the key, token or password.")
    ] = None,
    username: Annotated[str | None, typer.Option(help="The user, for basic.")] = None,
    writable: Annotated[bool | None, typer.Option("--writable/--read-only", help="Allow more than reads.")] = None,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Add an HTTP API, or update its description. Its operations are searchable when this returns."""
    from tacit.query.apis.openapi import MAX_SPEC_BYTES
    from tacit.textfile import read_text

    text = read_text(file, max_bytes=MAX_SPEC_BYTES)
    given = {"base_url": base_url, "auth_mode": auth, "username": username, **_secret(auth, secret_env)}
    settings = without_empty(given)
    if writable is not None:
        settings["read_only"] = not writable
    with open_app(home, config, data, db) as app:
        spec = app.query.api_catalogs.import_api(app.core.personas.local, name, text, str(file), settings)
    count = len(spec.operations)
    console.print(f"Imported {count:,} operation{'s' if count != 1 else ''} as the API {name}.")


def _secret(auth: str | None, variable: str | None) -> dict[str, Any]:
    """A secret is never a flag's value, which other users of the machine could read."""
    if variable is None:
        return {}
    if auth not in _SECRET_KEYS:
        raise InvalidArguments("--secret-env needs --auth.", hint=f"Choose from {', '.join(_SECRET_KEYS)}.")
    if not os.environ.get(variable):
        raise InvalidArguments("The variable that --secret-env names is not set.", hint="Give its name, not its value.")
    return {_SECRET_KEYS[auth]: os.environ[variable]}
