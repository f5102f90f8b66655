"""`tacit import pages` and `tacit export pages`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, open_app

_PROBLEMS_SHOWN = 50


def import_pages(
    path: Annotated[
        Path, typer.Argument(help="A folder or zip file of Markdown or HTML, one such file, or JSON Lines.")
    ],
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Create or update knowledge pages, and return once they are searchable."""
    from tacit.pages.files import entries
    from tacit.pages.model import PAGE_CHANGED

    found = entries(path)
    with open_app(home, config, data, db) as app, Progress(console=errors, disable=not errors.is_terminal) as progress:
        # Pages name tables and define terms on them, so a folder that no server has seen is read first.
        app.catalog.index_data_folder()
        reading = progress.add_task("Importing", total=len(found))
        report = app.pages.transfer.load(app.core.personas.local, found, partial(progress.advance, reading))
        app.core.jobs.drain(PAGE_CHANGED)
        report.notes += [
            f"{each.reference}: {each.conflict}" for each in app.definitions.conflicts(app.core.personas.local)
        ]
        embedding = progress.add_task("Embedding", total=None)
        status = app.index.embed_pending()
        progress.remove_task(embedding)
    console.print(f"Pages: {report.created:,} created, {report.updated:,} updated, {report.unchanged:,} unchanged.")
    if status.problem:
        errors.print(f"They are found by their words only, until they can be embedded: {status.problem}")
    for note in report.notes[:_PROBLEMS_SHOWN]:
        errors.print(note)
    if report.problems:
        errors.print(f"{len(report.problems):,} left out:", style="red")
        errors.print("\n".join(report.problems[:_PROBLEMS_SHOWN]))
        raise typer.Exit(1)


def export_pages(
    folder: Annotated[Path, typer.Argument(help="Where to write one Markdown file for each page.")],
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Write the knowledge pages as Markdown that imports back unchanged."""
    with open_app(home, config, data, db) as app:
        count = app.pages.transfer.export(app.core.personas.local, folder)
    console.print(f"Pages: {count:,} written to {folder}.")
    errors.print(
        "Facts on tables, saved queries and filing are not in these files. For all of it: tacit export knowledge"
    )
