"""`tacit sync`: copies DataHub into the catalog now."""

from typing import Annotated

import typer

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, open_app


def sync(
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
    restart: Annotated[bool, typer.Option("--restart", help="Start over, where a sync was cut short.")] = False,
) -> None:
    """Copy DataHub's catalog into Tacit's, and write the promotions that wait for DataHub."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description:<14}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with open_app(home, config, data, db) as app, Progress(*columns, console=errors, transient=True) as progress:
        task = progress.add_task("connecting", total=None)
        done = app.datahub.sync.run(
            restart=restart,
            on_progress=lambda kind, count, total: progress.update(
                task, description=kind, completed=count, total=total
            ),
        )
        progress.reset(task, description="indexing", total=None)
        app.core.jobs.drain("datahub.write")
        app.index.embed_pending()
    read = ", ".join(f"{count:,} {kind}" for kind, count in done.read.items() if count) or "nothing"
    console.print(f"Read {read}. {done.changed:,} changed, {done.removed:,} removed.")
    for kind, reason in done.skipped.items():
        errors.print(f"Left out every {kind}. {reason}", style="yellow")
    for kind, count in done.unreadable.items():
        errors.print(f"Left out {count:,} {kind} that the token may not read.", style="yellow")
