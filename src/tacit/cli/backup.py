"""`tacit backup` and `tacit restore`."""

from pathlib import Path
from typing import Annotated

import typer

from tacit import __version__
from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, open_app
from tacit.clock import now, rfc3339

_FINGERPRINT = "backup fingerprint"


def backup(
    file: Annotated[Path, typer.Argument(help="Where to write, such as tacit-backup.jsonl.gz.")],
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Write everything in the store to one file. Servers may keep running."""
    from tacit.migrations.runner import HEAD
    from tacit.store.backup import write_backup

    with open_app(home, config, data, db) as app:
        core = app.core
        header = {"schema": HEAD, "tacit": __version__, "taken_at": rfc3339(now())}
        rows = write_backup(core.store, file, header | {"key_fingerprint": core.vault.derive(_FINGERPRINT)})
    console.print(f"Wrote {rows:,} rows to {file}. It holds private memories and the audit log, so keep it safe.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `tacit backup` wrote.")],
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard what the store holds now.")] = False,
) -> None:
    """Load a backup into an empty store, SQLite or Postgres. Stop its servers first."""
    from tacit.migrations.backups import current_backup
    from tacit.store.backup import read_header, restore_backup

    header = read_header(file)
    with open_app(home, config, data, db) as app, current_backup(file, app.core.settings.home) as current:
        rows = restore_backup(app.core.store, current, replace=replace)
    with open_app(home, config, data, db) as app:
        app.index.rebuild()
        other_key = header["key_fingerprint"] != app.core.vault.derive(_FINGERPRINT)
        has_secrets = any(connection.source == "database" for connection in app.query.connections.all())
    console.print(f"Restored {rows:,} rows, as they were at {header['taken_at']}.")
    if other_key and has_secrets:
        errors.print(
            "Stored connections keep their secrets under the old server's key. Set secrets.key to it "
            "(by default it is in secret.key in the old home), or enter the secrets again.",
            style="yellow",
        )
