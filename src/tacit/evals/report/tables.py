"""A summary as tables of text, which the terminal and the HTML page both show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter

from tacit.errors import InvalidArguments
from tacit.evals.report.summary import ConditionSummary, Grid, Summary, task_scores
from tacit.evals.runs import Attempt, Run
from tacit.evals.statistics import Estimate, paired_difference


@dataclass(frozen=True)
class Cell:
    """`detail` is small print, and `share` shades the cell."""

    text: str
    detail: str = ""
    share: float | None = None


@dataclass(frozen=True)
class ReportTable:
    """The first `text_columns` hold words, and the rest numbers."""

    title: str
    header: list[str]
    rows: list[list[Cell]] = field(default_factory=list)
    note: str = ""
    text_columns: int = 1


def percent(share: float) -> str:
    """Never rounds to 0% or 100% what is neither."""
    whole = f"{share:.0%}"
    return f"{share:.1%}" if whole in ("0%", "100%") and 0 < share < 1 else whole


def _rate(estimate: Estimate | None) -> Cell:
    if estimate is None:
        return Cell("")
    detail = f"{estimate.low * 100:.0f}–{estimate.high * 100:.0f}, n={estimate.tasks}"
    return Cell(percent(estimate.value), detail, estimate.value)


def _gain(estimate: Estimate) -> list[Cell]:
    interval = f"{estimate.low * 100:+.0f} to {estimate.high * 100:+.0f}"
    return [Cell(f"{estimate.value * 100:+.0f}"), Cell(interval), Cell(str(estimate.tasks))]


def overview(summary: Summary) -> ReportTable:
    """Columns that say nothing about this run are left out."""
    manifest = summary.manifest
    is_probe = manifest.plan.agent == "delivery"
    columns: list[tuple[str, Callable[[ConditionSummary], float | None], Callable[[float], str]]] = [
        (f"pass^{manifest.plan.repeats}", lambda row: row.pass_k, percent),
        ("Facts delivered", lambda row: None if is_probe else row.facts_delivered, percent),
        ("Calls", lambda row: row.calls, "{:g}".format),
        ("Calls to the facts", lambda row: row.calls_to_facts, "{:g}".format),
        ("Searches per fact", lambda row: row.searches_per_fact, "{:.2f}".format),
        ("Characters", lambda row: row.characters, "{:,.0f}".format),
        ("Context tokens", lambda row: row.context_tokens or None, "{:,.0f}".format),
        ("Errors", lambda row: row.errors or None, "{:g}".format),
        ("Out of calls", lambda row: row.out_of_calls or None, "{:g}".format),
    ]
    shown = [column for column in columns if any(column[1](row) is not None for row in summary.conditions)]
    rows = [
        [Cell(row.name), _rate(row.score)]
        + [Cell("" if (value := read(row)) is None else show(value)) for _, read, show in shown]
        for row in summary.conditions
    ]
    header = ["Condition", manifest.measure.capitalize(), *(name for name, _, _ in shown)]
    note = "With 95% intervals over n tasks. Calls and sizes are medians for one attempt, read from the audit log."
    return ReportTable("By condition", header, rows, note)


def _grid(title: str, label: str, grid: Grid, summary: Summary) -> ReportTable:
    conditions = [row.name for row in summary.conditions if any(row.name in cells for cells in grid.values())]
    names = [name.replace("_", " ") for name in grid]
    if len(conditions) > len(grid):
        rows = [[Cell(name), *(_rate(cells.get(name)) for cells in grid.values())] for name in conditions]
        return ReportTable(title, ["Condition", *names], rows)
    rows = [
        [Cell(name), *(_rate(cells.get(condition)) for condition in conditions)]
        for name, cells in zip(names, grid.values(), strict=True)
    ]
    return ReportTable(title, [label, *conditions], rows)


def breakdowns(summary: Summary) -> list[ReportTable]:
    tables = []
    if len(summary.by_suite) > 1:
        tables.append(_grid("By suite", "Suite", summary.by_suite, summary))
    if summary.by_trap:
        tables.append(_grid("By trap", "Trap", summary.by_trap, summary))
    tables += [_grid(name, "Suite", grid, summary) for name, grid in summary.observed.items()]
    if summary.differences:
        rows = [[Cell(one.before), Cell(one.after), *_gain(one.gain)] for one in summary.differences]
        header = ["From", "To", "Points", "95% interval", "Tasks"]
        tables.append(ReportTable("Paired differences", header, rows, "The same tasks on both sides.", text_columns=2))
    return tables


def failures(summary: Summary) -> list[ReportTable]:
    def table(
        title: str, attempts: list[Attempt], note: str, tell: Callable[[Attempt], str] = _what_happened
    ) -> ReportTable:
        rows = [[Cell(one.condition), Cell(one.task), Cell(tell(one))] for one in attempts]
        return ReportTable(title, ["Condition", "Task", "What happened"], rows, note, text_columns=3)

    tables = [
        table("Missed", summary.misses, f"Attempts that fell short {_scope(summary)}."),
        table("Failed calls", summary.failed_probes, "A call that fails brings no context.", attrgetter("first_error")),
        table("Lost", summary.lost, "These count in no figure. `tacit eval resume` tries them again."),
    ]
    return [table for table in tables if table.rows]


def _scope(summary: Summary) -> str:
    headline = summary.manifest.headline
    return (
        "over all conditions"
        if 1 < len(headline) == len(summary.manifest.conditions)
        else f"under {'; '.join(headline)}"
    )


def _what_happened(attempt: Attempt) -> str:
    parts = (
        attempt.lost and f"lost to the {attempt.lost}",
        attempt.reason,
        attempt.answer and f"answered {attempt.answer[:120]}",
        attempt.missing and f"not delivered: {', '.join(attempt.missing)}",
        attempt.leaked and f"wrongly delivered: {', '.join(attempt.leaked)}",
    )
    return "; ".join(part for part in parts if isinstance(part, str) and part)


def verdict(summary: Summary) -> list[str]:
    """The run in a few sentences."""
    manifest, lines = summary.manifest, []
    if headline := summary.headline:
        lines.append(
            f"{manifest.measure.capitalize()} is {percent(headline.value)} "
            f"(95% interval {percent(headline.low)} to {percent(headline.high)}) {_scope(summary)}."
        )
    if manifest.plan.threshold is not None:
        outcome = "is not met" if summary.below_threshold else "is met"
        lines.append(f"The threshold of {percent(manifest.plan.threshold)} {outcome}.")
    if summary.unmeasured:
        lacking = (
            "the task gives nothing to look for" if manifest.plan.agent == "delivery" else "no answer was recorded"
        )
        lines.append(f"Attempts with no score, because {lacking}: {summary.unmeasured}.")
    if summary.tables_only:
        lines.append(f"Tasks that name no facts, so that only their tables were looked for: {summary.tables_only}.")
    if summary.lost or summary.not_run:
        lines.append(f"The run is incomplete. Attempts lost: {len(summary.lost)}; not yet made: {summary.not_run}.")
    if "lexical" in manifest.rankings:
        lines.append("Search ran on words alone, with no embedding model.")
    if summary.tokens.total():
        spent = f", costing ${summary.cost:.2f}" if summary.cost else ""
        lines.append(
            f"The model read {summary.tokens['input']:,} tokens and wrote {summary.tokens['output']:,}{spent}."
        )
    return lines


def comparison(before: Run, after: Run) -> ReportTable:
    """Paired differences between two runs of one agent on the same tasks, such as with and without a switch."""
    for what, first, second in (
        ("agents", before.manifest.plan.agent, after.manifest.plan.agent),
        ("models", before.manifest.plan.model, after.manifest.plan.model),
        ("clients", before.manifest.client, after.manifest.client),
        ("tasks", before.manifest.task_hash, after.manifest.task_hash),
    ):
        if first != second:
            raise InvalidArguments(
                f"The runs have different {what} ({first} and {second}).", hint="Read their reports separately."
            )
    rows = []
    for name in before.manifest.conditions:
        scores = [task_scores(one for one in run.attempts.values() if one.condition == name) for run in (before, after)]
        if gain := paired_difference(scores[0], scores[1], before.manifest.plan.seed):
            rows.append([Cell(name), *_gain(gain)])
    title = f"{before.manifest.measure.capitalize()}, from {before.folder.name} to {after.folder.name}"
    return ReportTable(title, ["Condition", "Points", "95% interval", "Tasks"], rows)
