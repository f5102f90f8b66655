"""Runs attempts: gives an agent a task and a toolbox, checks the audit log, scores the result and records it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from tacit.errors import Unavailable
from tacit.evals.agents.base import Agent, AttemptContext, CapReached, Meter, ProviderFailure
from tacit.evals.grading import BadQuery, Rows, Ungradable, grade
from tacit.evals.runs import Attempt, Run
from tacit.evals.servers import Server, User
from tacit.evals.tasks import Task
from tacit.evals.toolbox import AgentTools, Exchange

_MOST_LOST_IN_A_ROW = 5
_MOST_ROWS_COMPARED = 10_000


@dataclass(frozen=True)
class TaskSet:
    """The tasks of one condition."""

    condition: str
    tasks: list[Task]
    hidden_tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class AttemptSetup:
    """How one attempt is set up.

    `user` is a stranger unless given. `judge` scores the attempt by the state it left, in place of its answer,
    giving what is wrong or nothing. `observe` reports what else was seen, such as an API's access log.
    """

    user: User | None = None
    hidden_tools: tuple[str, ...] = ()
    judge: Callable[[], str] | None = None
    observe: Callable[[], Mapping[str, bool]] = field(default=dict)


class AttemptRunner:
    def __init__(self, run: Run, agent: Agent, on_attempt: Callable[[Attempt], None]) -> None:
        self.run = run
        self._plan = run.manifest.plan
        self._agent = agent
        self._on_attempt = on_attempt
        self._lost_in_a_row = 0

    def pending(self, *task_sets: TaskSet) -> list[tuple[Task, int]]:
        """Each task and repeat that has yet to be attempted, or was lost."""
        return [
            (task, repeat)
            for task_set in task_sets
            for repeat in range(self._plan.repeats)
            for task in task_set.tasks
            if not self.run.has((task_set.condition, task.id, repeat))
        ]

    def run_attempts(
        self, server: Server, task_set: TaskSet, setup: Callable[[Task], AttemptSetup] | None = None
    ) -> None:
        server.settle()
        for task, repeat in self.pending(task_set):
            self.attempt(
                server,
                task_set.condition,
                task,
                repeat,
                setup(task) if setup else AttemptSetup(None, task_set.hidden_tools),
            )

    def attempt(self, server: Server, condition: str, task: Task, repeat: int, setup: AttemptSetup) -> Attempt:
        cap = self._plan.max_cost
        meter = Meter(None if cap is None else cap - self.run.cost)
        meter.check()
        transcript: dict[str, Any] = {"prompt": task.prompt}
        capped = False
        try:
            with server.client(setup.user or next(server.unused)) as client:
                budget = self._plan.budget or task.budget_tool_calls
                toolbox = AgentTools(client, budget, setup.hidden_tools, read_only=server.read_only)
                result = self._examine(
                    server, AttemptContext(task, condition, repeat, toolbox, meter), setup, transcript
                )
        except ProviderFailure as error:
            result = {"lost": "provider", "reason": str(error)}
        except (Unavailable, Ungradable) as error:
            result = {"lost": "harness", "reason": str(error)}
        except CapReached:
            result, capped = {"lost": "harness", "reason": "the spending cap was reached"}, True
        spent = {"input_tokens": meter.input_tokens, "output_tokens": meter.output_tokens, "cost": meter.cost}
        attempt = Attempt.model_validate(
            {"condition": condition, "task": task.id, "repeat": repeat, "suite": task.suite, "traps": task.trap_classes}
            | result
            | spent
        )
        self.run.record(attempt, transcript | ({"lost": attempt.lost} if attempt.lost else {}))
        self._on_attempt(attempt)
        if capped:
            raise CapReached
        self._lost_in_a_row = self._lost_in_a_row + 1 if attempt.lost else 0
        if self._lost_in_a_row >= _MOST_LOST_IN_A_ROW:
            raise Unavailable(f"{self._lost_in_a_row} attempts in a row were lost. The last: {attempt.reason}")
        return attempt

    def _examine(
        self, server: Server, context: AttemptContext, setup: AttemptSetup, transcript: dict[str, Any]
    ) -> dict[str, Any]:
        task, toolbox = context.task, context.toolbox
        try:
            reply = self._agent.answer(context)
        finally:
            transcript |= {"calls": [_transcribed(one) for one in toolbox.exchanges], "remarks": context.remarks}
        transcript["reply"] = reply
        if toolbox.failure:
            raise Unavailable(str(toolbox.failure))
        self._note_ranking(toolbox.exchanges)
        result = asdict(toolbox.audited_usage(server))
        result |= {"out_of_calls": toolbox.out_of_calls, "observed": dict(setup.observe())}
        errors = (f"{one.tool}: {one.outcome.text[:200]}" for one in toolbox.exchanges if one.outcome.failed)
        result["first_error"] = next(errors, "")
        # An echo of the question tells the agent nothing.
        arrivals = [exchange.outcome.words.replace(task.prompt, "") for exchange in toolbox.exchanges]
        result |= _delivery(task, arrivals)
        if setup.judge:
            fault = setup.judge()
            return result | {"earned": int(not fault), "possible": 1, "reason": fault}
        if reply is not None:
            return result | asdict(grade(task, reply, "\n".join(arrivals), partial(_rows_of, server)))
        if self._plan.agent != "delivery":
            return result
        if task.grading.kind == "document":
            return result | {"earned": len(task.needs) - len(result["missing"]), "possible": len(task.needs)}
        measurable = bool(task.needs or task.forbids)
        delivered = measurable and not result["missing"] and not result["leaked"]
        return result | {"earned": int(delivered), "possible": int(measurable)}

    def _note_ranking(self, exchanges: list[Exchange]) -> None:
        known = set(self.run.manifest.rankings)
        seen = {exchange.outcome.structured.get("ranking") for exchange in exchanges if exchange.tool == "search"}
        if new := (seen & {"hybrid", "lexical"}) - known:
            self.run.amend(rankings=tuple(sorted(known | new)))


def _transcribed(exchange: Exchange) -> dict[str, Any]:
    outcome = exchange.outcome
    return {"tool": exchange.tool, "args": exchange.arguments, "failed": outcome.failed, "result": outcome.text}


def _delivery(task: Task, arrivals: list[str]) -> dict[str, Any]:
    so_far = ["\n".join(arrivals[:count]) for count in range(len(arrivals) + 1)]
    missing = [fact.id for fact in task.needs if not fact.found_in(so_far[-1])]
    complete = (count for count, text in enumerate(so_far) if all(fact.found_in(text) for fact in task.needs))
    return {
        "tables_only": task.tables_only,
        "facts_needed": len(task.needs),
        "missing": missing,
        "leaked": [fact.id for fact in task.forbids if fact.found_in(so_far[-1])],
        "calls_to_facts": next(complete) if task.needs and not missing else None,
    }


def _rows_of(server: Server, sql: str) -> Rows:
    """Runs under a handle of its own, so that grading adds no row to the attempt's."""
    toolbox = AgentTools(server.admin, budget=5)
    query = {"sql": sql, "limit": _MOST_ROWS_COMPARED}
    outcome = toolbox.query(query)
    if outcome.error_code == "search_required":
        toolbox.call("search", {"intent": sql[:200]})
        outcome = toolbox.query(query)
    if toolbox.failure or outcome.error_code in ("feature_unavailable", "internal_error"):
        raise Unavailable(f"A query could not be run for grading: {toolbox.failure or outcome.text}")
    if outcome.failed or outcome.structured["stats"]["truncated"]:
        raise BadQuery(outcome.text[:300] if outcome.failed else "it gives more rows than can be compared")
    columns = [column["name"] for column in outcome.structured["columns"]]
    return [tuple(row.get(column) for column in columns) for row in outcome.structured["rows"]]
