"""How the demo looks in a terminal."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tacit.cli.common import console
from tacit.cli.connect import http_line
from tacit.evals.demo import stocktake
from tacit.evals.demo.home import DemoUsers
from tacit.evals.demo.tour import Lesson, TrapResult
from tacit.evals.worlds.company import Company
from tacit.evals.worlds.company_traps import NET_OF

_WIDEST = 110


def introduce(company: Company) -> None:
    rows = company.rows
    facts = f"{len(rows.invoices):,} invoices to {len(rows.cafes)} cafes"
    console.print("\nTacit demo", style="bold")
    _show(Text(f"Juniper is an imaginary coffee roaster: {facts}. Each figure below comes from a real MCP call."))


def show_traps(escapes: Sequence[TrapResult]) -> None:
    first = next(escape for escape in escapes if escape.trap is NET_OF)
    _heading(1, "A fair question, and a confident wrong answer")
    _steps(
        ("Question", Text(first.task.prompt, "bold")),
        ("Naive query", Text(first.task.naive_sql, "cyan")),
        ("Wrong answer", _wrong(first.naive)),
        *(("Warning", Text(warning, "yellow")) for warning in first.warnings),
        ("With the rows", _told(first.told)),
        ("Better query", Text(first.task.expected_sql, "cyan")),
        ("Right answer", _right(first.right)),
    )
    _heading(2, "Five more traps. Nobody searched: each fact came with the rows")
    _steps(*(_in_brief(escape) for escape in escapes if escape is not first), gap=1)


def _in_brief(escape: TrapResult) -> tuple[str, Text]:
    figures = Text.assemble("Naive ", _wrong(escape.naive), ", right ", _right(escape.right))
    story = Text("\n").join([Text(escape.task.prompt, "bold"), _told(escape.told), figures])
    return escape.trap.name.replace("_", " ").capitalize(), story


def show_lesson(lesson: Lesson, users: DemoUsers) -> None:
    unknown = ", ".join(f"'{term}'" for term in lesson.unknown)
    asker = users.colleague.name
    _heading(3, "Taught once, known to everyone")
    _steps(
        (f"{asker} asks", Text(lesson.task.prompt, "bold")),
        ("Tacit says", Text(f"Nothing defines {unknown}." if unknown else "It has no definition to give.", "yellow")),
        (f"{users.teacher.name} teaches", Text(lesson.statement)),
        (f"{asker} asks again", Text(lesson.before_review or "Still nothing: it has not been reviewed.", "yellow")),
        (f"{users.reviewer.name} applies it", Text("It is now a page, and can be rolled back.")),
        (f"{asker} asks again", _told(lesson.after_review)),
        ("Right answer", _right(lesson.answer)),
    )
    if lesson.by_words_alone:
        console.print()
        _show(Text("No embedding model could be loaded, so this ran on word search alone.", "yellow"))


def show_curation(curated: stocktake.Curated) -> None:
    labels = {"habit": "Past queries say", "passage": "The wiki says"}
    _heading(4, "Rules from what the team already has: import, curate, review")
    _steps(
        ("Question", Text(stocktake.QUESTION, "bold")),
        ("Naive query", Text(stocktake.NAIVE_SQL, "cyan")),
        ("Wrong answer", _wrong(curated.naive)),
        *(
            (labels[kind], Text.assemble(text, (f"\nDrafted as a rule. {effect}", "dim")))
            for kind, text, effect in curated.drafts
        ),
        (
            "Reviewed",
            Text("Tacit drafted the habit; a script stood in for the agent that reads the wiki. Both are applied."),
        ),
        *(("Warning", Text(warning, "yellow")) for warning in curated.warnings),
        ("Corrected SQL", Text(curated.corrected_sql, "cyan")),
        ("Right answer", _right(curated.right)),
    )


def invite(url: str, users: DemoUsers, folder: Path) -> None:
    _heading(5, "Your turn")
    console.print("Add it to Claude Code, and ask any of the questions above:")
    console.print(f"\n  {http_line(url, users.colleague.key)}\n", style="green")
    console.print("Review what is waiting, in the portal:")
    console.print(f"\n  {url}/portal/sign-in?token={users.reviewer.key}\n", style="green")
    console.print(f"Serving from {folder}, which the next demo starts afresh. Ctrl-C stops it.", style="dim")


def _show(what: RenderableType) -> None:
    console.print(what, width=min(console.width, _WIDEST), soft_wrap=False)


def _heading(number: int, title: str) -> None:
    console.print(f"\n{number}. {title}\n", style="bold")


def _steps(*steps: tuple[str, Text], gap: int = 0) -> None:
    grid = Table.grid(padding=(gap, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for step in steps:
        grid.add_row(*step)
    _show(Padding(grid, (0, 0, 0, 3)))


def _told(quotation: str) -> Text:
    return Text(quotation, "yellow") if quotation else Text("The fact did not arrive.", "red")


def _wrong(figure: Decimal) -> Text:
    return Text(f"{figure:,}", "bold red")


def _right(figure: Decimal) -> Text:
    return Text(f"{figure:,}", "bold green")
