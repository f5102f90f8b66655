"""`tacit import catalog`."""

from pathlib import Path
from typing import Annotated

import typer

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, open_app
from tacit.text.words import counted

_PROBLEMS_SHOWN = 20


def import_catalog(
    file: Annotated[Path, typer.Argument(help="A DataHub metadata file, a dbt manifest.json, or an OSI model.")],
    connection: Annotated[str | None, typer.Option(help="For dbt: the connection that has its tables.")] = None,
    catalog: Annotated[
        str | None, typer.Option(help="For dbt: the Trino catalog of its database, if the names differ.")
    ] = None,
    schema: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="For dbt: a schema's live name. May be repeated.")
    ] = None,
    embed: Annotated[bool, typer.Option(help="Wait for embeddings. Otherwise a server makes them later.")] = True,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Load table and column descriptions, keys, lineage and glossary terms."""
    from rich.progress import Progress

    from tacit.metrics.importing import store_metrics

    schemas = dict(map(_renaming, schema or ()))
    with open_app(home, config, data, db) as app, Progress(console=errors, transient=True) as progress:
        task = progress.add_task("Checking", total=None)

        def advance(stage: str, done: int, total: int) -> None:
            progress.update(task, description=stage, completed=done, total=total)

        report = app.catalog.importer.run(
            file, connection=connection, catalog=catalog, schemas=schemas, advance=advance
        )
        notes = store_metrics(app.metrics.vocabulary.layers, app.definitions, report)
        for mismatch in app.catalog.matcher.mismatches(report.source):
            notes += [mismatch.summary, mismatch.remedy]
        if embed:
            progress.reset(task, description="Embedding", total=None, start=False)
            if problem := app.index.embed_pending().problem:
                notes.append(f"Search will match words only for now: {problem}")

    counts = f"{counted(report.tables, 'table')} and {counted(report.others, 'other entry')}"
    console.print(f"Imported {counts} from {file}; {report.changed:,} new or changed.")
    if report.skipped:
        console.print(f"Passed over {counted(report.skipped, 'aspect')} that Tacit has no use for.")
    for line in notes + report.problems[:_PROBLEMS_SHOWN]:
        errors.print(line)
    if report.problems:
        errors.print(
            f"{counted(len(report.problems), 'item')} could not be read. Correct the file and import it again."
        )
        raise typer.Exit(1)


def _renaming(given: str) -> tuple[str, str]:
    old, _, new = given.lower().partition("=")
    if not old or not new:
        raise typer.BadParameter(f"write {given!r} as OLD=NEW", param_hint="--schema")
    return old, new
