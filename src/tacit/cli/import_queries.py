"""`tacit import queries`."""

import dataclasses
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, open_app
from tacit.text.words import counted

if TYPE_CHECKING:
    from tacit.app import App
    from tacit.history.importer import QueryImportReport, QueryOrigin

_STATEMENTS_VIEW = "pg_stat_statements"


def import_queries(
    path: Annotated[
        Path,
        typer.Argument(
            help="A file or folder: SQL, JSON Lines, CSV, Trino's event log or a dbt manifest. "
            f"Or {_STATEMENTS_VIEW}, to read that view of a Postgres connection."
        ),
    ],
    connection: Annotated[str | None, typer.Option(help="The connection that has their tables.")] = None,
    dialect: Annotated[str, typer.Option(help="Their SQL dialect, if not the connection's: mysql, snowflake…")] = "",
    catalog: Annotated[str, typer.Option(help="The catalog of their tables, if they call it something else.")] = "",
    schema: Annotated[str, typer.Option(help="The schema of tables that they name without one.")] = "",
    replace: Annotated[bool, typer.Option(help="Forget the queries of earlier imports.")] = False,
    embed: Annotated[bool, typer.Option(help="Wait for embeddings. Otherwise a server makes them later.")] = True,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Learn joins, habits and examples from past SQL. Nothing is run."""
    from rich.progress import Progress

    from tacit.history.importer import ImportOutcome, QueryOrigin
    from tacit.history.records import HABITS_CHANGED

    origin = QueryOrigin(connection, dialect, catalog.lower(), schema.lower())
    with open_app(home, config, data, db) as app, Progress(console=errors, transient=True) as progress:
        task = progress.add_task("Reading the catalog", total=None)
        app.catalog.index_data_folder()

        def advance(stage: str, done: int, total: int) -> None:
            progress.update(task, description=stage, completed=done, total=total or None)

        with _source(app, path, origin) as (source, origin):
            report = app.history.importer.run(source, origin, replace=replace, advance=advance)
        progress.reset(task, description="Drafting rules from habits", total=None, start=False)
        app.core.jobs.drain(HABITS_CHANGED, hurry=True)
        if embed:
            progress.reset(task, description="Embedding", total=None, start=False)
            if problem := app.index.embed_pending().problem:
                errors.print(f"Search will match words only for now: {problem}")
        habits = sum(habit.is_strong for habit in app.history.history.all_habits(app.core.personas.local))

    imported = report.counts[ImportOutcome.LEARNED] + report.counts[ImportOutcome.UNKNOWN_TABLES]
    if imported or not report.bad_files:
        console.print(
            f"Imported {counted(imported, 'query')} from {path}; {report.new_shapes:,} distinct and new. "
            f"Past queries now show {counted(habits, 'strong habit')}."
        )
    _explain_the_rest(report)
    if report.bad_files or (report.counts[ImportOutcome.UNPARSED] and not imported):
        raise typer.Exit(1)


@contextmanager
def _source(app: "App", path: Path, origin: "QueryOrigin") -> Iterator[tuple[Path, "QueryOrigin"]]:
    if str(path) != _STATEMENTS_VIEW or path.exists():
        yield path, origin
        return
    from tacit.connectors.postgres.engine import PostgresEngine

    connection = app.query.connections.resolve(app.core.personas.local, "postgres", origin.connection)
    engine = app.query.connections.engine(connection)
    assert isinstance(engine, PostgresEngine)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"{_STATEMENTS_VIEW}.jsonl")
        file.write_text("".join(json.dumps({"query": sql, "user": role}) + "\n" for sql, role in engine.past_queries()))
        yield file, dataclasses.replace(origin, connection=connection.name)


def _explain_the_rest(report: "QueryImportReport") -> None:
    from tacit.history.importer import ImportOutcome

    if count := report.counts[ImportOutcome.PASSED_OVER]:
        console.print(f"Passed over {count:,} that did not succeed or query no table.")
    if count := report.counts[ImportOutcome.UNKNOWN_TABLES]:
        console.print(
            f"{count:,} read only tables that the catalog lacks, such as {report.unknown_table}. "
            "If it has them under other names, import again with --catalog, --schema or --connection."
        )
    if count := report.counts[ImportOutcome.UNPARSED]:
        console.print(f"{count:,} could not be parsed. If they are in another SQL dialect, give --dialect.")
        for place in report.unparsed_at:
            errors.print(f"  {place}")
    for error in report.bad_files:
        errors.print(f"Error: {error.message} {error.hint or ''}", style="red")
