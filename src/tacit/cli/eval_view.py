"""A run in a terminal: its progress, its tables and its exit code."""

import shlex

import rich.table
import typer
from rich import box
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from tacit.cli.common import console, errors
from tacit.errors import TacitError
from tacit.evals.agents.base import CapReached
from tacit.evals.harness import Harness
from tacit.evals.report import tables
from tacit.evals.report.page import write_report
from tacit.evals.report.summary import Summary, summarise
from tacit.evals.runs import Attempt, Run
from tacit.evals.servers import sigterm_interrupts

BELOW_THRESHOLD, INCOMPLETE = 1, 3

_MOST_FAILURES_SHOWN = 12
_LOG_LINES = 10


def conduct(harness: Harness, run: Run) -> None:
    """However a run stops, what it has made so far is reported."""
    if invitation := harness.agent.invitation(run.folder):
        console.print(invitation)
    stopped = ""
    try:
        with sigterm_interrupts():
            _with_progress(harness, run)
    except CapReached:
        stopped = f"The spending cap is reached, at ${run.cost:.2f}. Resume with a higher --max-cost."
    except KeyboardInterrupt:
        stopped = "Interrupted."
    except TacitError as error:
        stopped = f"Error: {error}"
    summary = publish(run) if run.attempts else None
    if stopped:
        errors.print(stopped, style="red")
    if stopped or summary is None or summary.lost or summary.not_run:
        errors.print(f"Carry on with: tacit eval resume {shlex.quote(str(run.folder))}")
        raise typer.Exit(INCOMPLETE)
    if summary.below_threshold:
        raise typer.Exit(BELOW_THRESHOLD)


def _with_progress(harness: Harness, run: Run) -> None:
    planned = run.manifest.planned
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as progress:
        bar = progress.add_task("Setting up", total=planned, completed=sum(map(run.has, run.attempts)))

        def advance(attempt: Attempt) -> None:
            done = sum(map(run.has, run.attempts))
            doing = attempt.condition + (f", ${run.cost:.2f} spent" if run.cost else "")
            progress.update(bar, description=doing, completed=done)
            if attempt.lost:
                errors.print(f"{attempt.task} was lost to the {attempt.lost}: {attempt.reason}")
            elif not errors.is_terminal and done % max(1, planned // _LOG_LINES) == 0:
                errors.print(f"{done} of {planned} attempts ({doing})")

        harness.conduct(run, advance)


def publish(run: Run) -> Summary:
    summary = summarise(run)
    page = write_report(summary, run.folder)
    for table in (tables.overview(summary), *tables.breakdowns(summary)):
        show(table)
    for table in tables.failures(summary):
        show(table, _MOST_FAILURES_SHOWN)
    console.print("", *tables.verdict(summary), f"Report: {page}", sep="\n")
    return summary


def show(table: tables.ReportTable, most_rows: int | None = None) -> None:
    if not table.rows:
        return
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(table.header):
        drawn.add_column(Text(name), justify="left" if place < table.text_columns else "right", overflow="fold")
    for row in table.rows[:most_rows]:
        drawn.add_row(*(Text(cell.text) for cell in row))
    console.print(f"\n{table.title}", style="bold")
    console.print(drawn, soft_wrap=False)
    if more := len(table.rows) - drawn.row_count:
        console.print(f"and {more} more, in the report.", style="dim")
