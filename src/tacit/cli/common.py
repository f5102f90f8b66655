"""What commands share: the common flags, the settings and services that they lead to, and the console.

A command takes `HomeOption`, `ConfigOption`, `DataOption` and `DbOption`, and raises `TacitError` to
fail: `main` prints it and exits with 1.
"""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.console import Console

if TYPE_CHECKING:
    from tacit.app import App
    from tacit.config import Settings

HomeOption = Annotated[
    Path | None, typer.Option("--home", help="The folder for Tacit's state. Default: one per --data or --db.")
]
ConfigOption = Annotated[Path | None, typer.Option("--config", envvar="TACIT_CONFIG", help="A YAML config file.")]
DataOption = Annotated[
    Path | None, typer.Option("--data", help="A folder of CSV, Parquet, Excel, JSON or database files.")
]
DbOption = Annotated[
    str | None, typer.Option("--db", metavar="URL", help="A Postgres database to query: postgresql://user@host/name.")
]
ProfileOption = Annotated[
    Literal["a0", "a1", "a2", "a3"] | None, typer.Option(help="Which layers are on. Default: a3.")
]
MaskOption = Annotated[
    bool, typer.Option("--mask", help="Mask every column that is tagged or detected as personal or sensitive.")
]

# Markup is off so that users' text stays text. Style with `style=` or `rich.text.Text`.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def read_settings(
    home: Path | None, config: Path | None, data: Path | None, db: str | None, flags: Mapping[str, Any] | None = None
) -> "Settings":
    """`flags` maps more dotted config keys to the values of their flags."""
    from tacit.config import load_settings
    from tacit.config.home import folders_with_other_homes

    settings = load_settings(config, {"home": home, "data": data, "db": db, **(flags or {})})
    if not (home or config) and (folders := folders_with_other_homes(settings)):
        choices = " or ".join(f"--data {shlex.quote(str(folder))}" for folder in folders[:5])
        errors.print(f"Using the default home. Each data folder has its own: did you mean {choices}?", style="yellow")
    return settings


@contextmanager
def open_app(home: Path | None, config: Path | None, data: Path | None, db: str | None) -> Iterator["App"]:
    """The services, with no server and no background workers. The caller is `app.core.personas.local`."""
    from tacit.app import build_app
    from tacit.config.home import remember_data_folder, remember_db, with_remembered_sources

    settings = with_remembered_sources(read_settings(home, config, data, db))
    app = build_app(settings)
    try:
        if settings.data:
            remember_data_folder(settings)
        if db:
            remember_db(settings)
        yield app
    finally:
        app.close()
