"""`tacit check`."""

import json
from collections import Counter
from functools import partial
from typing import Annotated

import typer
from rich.progress import Progress

from tacit.cli.common import ConfigOption, DataOption, DbOption, HomeOption, console, errors, open_app


def check(
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if any claim is refuted.")] = False,
    home: HomeOption = None,
    config: ConfigOption = None,
    data: DataOption = None,
    db: DbOption = None,
) -> None:
    """Run every claim's check now, and withhold or restore the claims accordingly."""
    from tacit.claims.model import CLAIM_CHANGED, Verdict

    with open_app(home, config, data, db) as app, Progress(console=errors, disable=not errors.is_terminal) as progress:
        references = app.claims.references()
        app.claims.run(references, partial(progress.advance, progress.add_task("Checking", total=len(references))))
        app.core.jobs.drain(CLAIM_CHANGED)
        standings = app.claims.statuses(app.core.personas.local, references)
    for reference, standing in standings.items():
        if standing.verdict is Verdict.UNVERIFIED:
            console.print(f"unverified  {reference}  {standing.reason}", style="yellow")
        elif standing.verdict is Verdict.REFUTED:
            figures = {key: value for key, value in standing.for_review().items() if key in ("claimed", "observed")}
            console.print(f"refuted     {reference}  {json.dumps(figures, ensure_ascii=False)}", style="red")
    counts = Counter(standing.verdict for standing in standings.values())
    console.print(
        f"Claims: {counts[Verdict.HOLDS]:,} hold, {counts[Verdict.REFUTED]:,} refuted, "
        f"{counts[Verdict.UNVERIFIED]:,} unverified."
    )
    if strict and any(standing.refuted for standing in standings.values()):
        raise typer.Exit(1)
