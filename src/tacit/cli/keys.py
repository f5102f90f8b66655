"""`tacit keys`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, read_settings
from tacit.clock import rfc3339
from tacit.errors import InvalidArguments

if TYPE_CHECKING:
    from tacit.core import Core

commands = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The key's name, which is also its user's.")]


@contextmanager
def _open_core(home: Path | None, config: Path | None, data: Path | None, db: str | None) -> Iterator["Core"]:
    from tacit.core import build_core

    core = build_core(read_settings(home, config, data, db))
    try:
        yield core
    finally:
        core.store.close()


@commands.command()
def create(
    name: Name,
    role: Annotated[list[str], typer.Option(help="A role that a persona lists. Repeat it for several.")],
    email: Annotated[str, typer.Option(help="Shown as the author of what this user teaches.")] = "",
    description: Annotated[str, typer.Option(help="A note for administrators.")] = "",
    expires_in: Annotated[str | None, typer.Option(help="A duration such as 90d. Default: never.")] = None,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Print a new key. Only its digest is stored, so it cannot be shown again."""
    from tacit.config.base import parse_duration

    try:
        lifetime = parse_duration(expires_in) if expires_in else None
    except ValueError as error:
        raise InvalidArguments(f"--expires-in: {error}.") from None
    with _open_core(home, config, data, db) as core:
        with core.store.write():
            key, secret = core.identities.keys.create(
                name, role, email=email, description=description, lifetime=lifetime
            )
            core.audit.record_action(core.personas.local, "key.create", key.to_json(), source="cli")
        if not core.settings.auth.api_keys.active:
            errors.print("The key works once the config has auth.api_keys.enabled: true.", style="yellow")
        if core.identities.caller_for(key.identity.user_id) is None:
            errors.print("No persona lists these roles yet, so the key can do nothing.", style="yellow")
    errors.print("Store this key now. It cannot be shown again.")
    console.print(secret)


@commands.command("list")
def list_keys(
    home: HomeOption = None, config: ConfigOption = None, data: DataOption = None, db: DbOption = None
) -> None:
    """List the keys of the config and of the store."""
    table = Table("Name", "Email", "Roles", "Expires", "Kept in", box=None)
    with _open_core(home, config, data, db) as core:
        for key in core.identities.keys.all():
            expiry = "expired" if key.expired else rfc3339(key.expires_at) if key.expires_at else "never"
            table.add_row(key.name, key.email, ", ".join(key.roles), expiry, key.source)
    console.print(table if table.rows else "No keys yet. Create one with `tacit keys create NAME --role ROLE`.")


@commands.command()
def revoke(
    name: Name, home: HomeOption = None, config: ConfigOption = None, data: DataOption = None, db: DbOption = None
) -> None:
    """Revoke a key. Every replica refuses it from the next call on."""
    with _open_core(home, config, data, db) as core, core.store.write():
        core.identities.keys.revoke(name)
        core.audit.record_action(core.personas.local, "key.revoke", {"name": name}, source="cli")
    console.print(f"Revoked {name}.")
