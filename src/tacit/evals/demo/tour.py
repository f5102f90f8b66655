"""The calls that the demo makes, and what came back. Every figure and quotation is read from a tool's result."""

import re
from dataclasses import dataclass
from decimal import Decimal

from tacit.client import Client
from tacit.errors import Unavailable
from tacit.evals.demo.home import DemoUsers
from tacit.evals.servers import Server
from tacit.evals.tasks import Task
from tacit.evals.teaching import promote_to_page, teach
from tacit.evals.toolbox import AgentTools, ToolOutcome
from tacit.evals.worlds.company import Company
from tacit.evals.worlds.company_traps import WINTER_RANGE, Trap


@dataclass(frozen=True)
class TrapResult:
    """One trap. `told` is the correcting fact as it came with the naive query's rows, or empty if it did not."""

    trap: Trap
    task: Task
    naive: Decimal
    warnings: list[str]
    told: str
    right: Decimal


@dataclass(frozen=True)
class Lesson:
    """What a colleague's search said of a term: before anyone taught it, while it awaited review, and after."""

    task: Task
    statement: str
    unknown: list[str]
    before_review: str
    after_review: str
    answer: Decimal
    by_words_alone: bool


def escape(client: Client, company: Company, trap: Trap) -> TrapResult:
    task = company.tasks_of(trap)[0]
    toolbox = AgentTools(client, budget=2)
    naive = _query(toolbox, task.naive_sql)
    warnings = [warning["message"] for warning in naive.structured.get("warnings", ())]
    return TrapResult(trap, task, _value(naive), warnings, _quotation(trap, naive), _checked_answer(toolbox, task))


def lesson(server: Server, users: DemoUsers, company: Company) -> Lesson:
    task, statement = company.tasks_of(WINTER_RANGE)[0], WINTER_RANGE.statement
    with server.client(users.teacher) as teacher, server.client(users.colleague) as colleague:
        toolbox = AgentTools(colleague, budget=4)
        untaught = toolbox.call("search", {"intent": task.prompt})
        fact = teach(teacher, statement)
        pending = toolbox.call("search", {"intent": task.prompt})
        promote_to_page(server.admin, fact, WINTER_RANGE.title, statement)
        applied = toolbox.call("search", {"intent": task.prompt})
        return Lesson(
            task=task,
            statement=statement,
            unknown=untaught.structured.get("undefined_terms", []),
            before_review=_quotation(WINTER_RANGE, pending),
            after_review=_quotation(WINTER_RANGE, applied),
            answer=_checked_answer(toolbox, task),
            by_words_alone=applied.structured.get("ranking") == "lexical",
        )


def _query(toolbox: AgentTools, sql: str) -> ToolOutcome:
    outcome = toolbox.call("trino_query", {"sql": sql})
    if outcome.failed:
        raise Unavailable(f"The demo's query failed: {toolbox.failure or outcome.text}")
    return outcome


def _value(outcome: ToolOutcome) -> Decimal:
    (value,) = outcome.structured["rows"][0].values()
    return Decimal(str(value))


def _checked_answer(toolbox: AgentTools, task: Task) -> Decimal:
    answer = _value(_query(toolbox, task.expected_sql))
    if answer != Decimal(str(task.grading.value)):
        raise Unavailable(f"The query for {task.id} gave {answer}, but the generated rows give {task.grading.value}.")
    return answer


def _quotation(trap: Trap, outcome: ToolOutcome) -> str:
    """The fullest sentence of the result that states the fact."""
    values = (re.sub(r"^\s*[^\s:]+: ", "", line) for line in outcome.words.split("\n"))
    sentences = [sentence for value in values for sentence in re.split(r"(?<=\.) (?=[A-Z]|\w+\.\w)", value)]
    return max(filter(trap.fact.found_in, sentences), key=len, default="")
