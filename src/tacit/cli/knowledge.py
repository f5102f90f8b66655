"""`tacit export knowledge` and `tacit import knowledge`."""

from pathlib import Path
from typing import Annotated

import typer

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, open_app


def export_knowledge(
    folder: Annotated[Path, typer.Argument(help="Where to write the files, such as a folder in a git repository.")],
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Write all shared knowledge as text files: pages, facts, rules, checks, queries and their provenance."""
    with open_app(home, config, data, db) as app:
        counts = app.exchange.exporter.export(folder)
    console.print(f"Wrote to {folder}: pages {counts.pages:,}, facts {counts.facts:,}, changes {counts.changes:,}.")
    if counts.removed:
        console.print(f"Files removed because their knowledge was retired or renamed: {counts.removed:,}.")


def import_knowledge(
    folder: Annotated[Path, typer.Argument(help="A folder that `tacit export knowledge` wrote.")],
    check: Annotated[bool, typer.Option("--check", help="Validate against the warehouse, and load nothing.")] = False,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Load knowledge from text files, and return once it is searchable. Exits with 1 if a file has a problem."""
    from tacit.exchange.reader import read_folder

    found = read_folder(folder)
    with open_app(home, config, data, db) as app:
        app.catalog.index_data_folder()
        caller = app.core.personas.local
        if check:
            problems = app.exchange.validator.check(caller, found)
            read = len(found.pages) + len(found.facts) + len(found.applied)
            console.print(f"Files checked: {read:,}. Problems: {len(problems):,}. Nothing was changed.")
        else:
            counts, problems = app.exchange.importer.load(caller, found), found.problems
            for name, each in vars(counts).items():
                outcomes = (f"{each[outcome]:,} {outcome}" for outcome in ("created", "updated", "unchanged"))
                console.print(f"{name.title()}: {', '.join(outcomes)}.")
            for rival in app.definitions.conflicts(caller):
                errors.print(f"{rival.reference}: {rival.conflict}", style="yellow")
            if problem := app.index.embed_pending().problem:
                errors.print(f"It is found by its words only, until it can be embedded: {problem}")
    if problems:
        errors.print("\n".join(problems), style="red")
        raise typer.Exit(1)
