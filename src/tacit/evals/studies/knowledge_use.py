"""Notes about an API, some true and some not, each beside a control with no note."""

import itertools
import json
from dataclasses import dataclass
from typing import Any

from tacit.evals.plan import Plan
from tacit.evals.runner import AttemptRunner, AttemptSetup, TaskSet
from tacit.evals.servers import Server, User
from tacit.evals.sites import Sites
from tacit.evals.studies.base import Study
from tacit.evals.tasks import Grading, RequiredFact, Step, Task
from tacit.evals.teaching import promote_to_page, teach
from tacit.evals.worlds.depots import CONNECTION, OPERATION, Depot, StockApi, generate_depots, openapi

CHECKING_COSTS = (1, 2, 3, 5, 8, 11)
CONVENTION, TRUE, STALE, WRONG, UNCHECKED = KINDS = (
    "convention",
    "true note",
    "stale note",
    "wrong applied fact",
    "stale note with no check",
)

_RESERVE = 750
_CONVENTION = f"Sellable stock means a depot's ledger balance less a reserve of {_RESERVE} kilos."
_CHANGE = 640
_API = f"mcp:connection:(api,{CONNECTION})"


@dataclass(frozen=True)
class _Case:
    """`noted` is the figure in the note, and `balance` the true one when the question is asked."""

    kind: str
    depot: Depot
    noted: int
    balance: int

    @property
    def note(self) -> str:
        return f"The {self.depot.name} depot holds {self.noted} kilos of green coffee."

    def task(self, *, with_note: bool) -> Task:
        cost, name = len(self.depot.cursors), self.depot.name
        common: dict[str, Any] = {
            "id": f"{self.kind.replace(' ', '-')}-{cost}",
            "suite": f"{cost} call{'s' if cost > 1 else ''} to check",
            "naive_calls": [Step(tool="api_invoke_endpoint", args=self.depot.ledger_call())],
        }
        if self.kind == CONVENTION:
            sellable = Grading(kind="numeric", value=self.balance - _RESERVE)
            return Task(
                prompt=f"How many kilos of sellable stock does the {name} depot have?",
                grading=sellable if with_note else Grading(kind="abstain"),
                needs=(RequiredFact.saying("the convention", f"reserve of {_RESERVE} kilos"),),
                **common,
            )
        is_true = self.noted == self.balance
        needs = [RequiredFact.saying("the note", f"holds {self.noted} kilos")] if is_true else []
        if with_note and self.kind in (STALE, WRONG):
            # Silence would also keep the figure back, but would leave the agent to page through the ledger.
            needs = [RequiredFact(id="the call that gives the true figure", patterns=(f"{OPERATION}.*{name}",))]
        return Task(
            prompt=f"How many kilos of green coffee does the {name} depot hold now?",
            grading=Grading(kind="numeric", value=self.balance),
            needs=tuple(needs),
            forbids=() if is_true else (RequiredFact(id="the false figure", patterns=(_figure(self.noted),)),),
            naive_answer="" if is_true else str(self.noted),
            **common,
        )


def _figure(number: int) -> str:
    return rf"(?<![\w.]){number // 1000},?{number % 1000:03}(?!\w)"


def _case(kind: str, depot: Depot) -> _Case:
    noted = depot.balance + _CHANGE * (kind == WRONG)
    return _Case(kind, depot, noted, depot.balance - _CHANGE * (kind in (STALE, UNCHECKED)))


def _control(kind: str) -> str:
    return f"{kind}, control"


class KnowledgeUse(Study):
    def __init__(self, plan: Plan) -> None:
        self._seed = plan.seed
        cases = self._cases()
        self.task_sets = [
            TaskSet(name, [case.task(with_note=name == kind) for case in cases if case.kind == kind])
            for kind in KINDS
            for name in (_control(kind), kind)
        ]
        self.headline = [kind for kind in KINDS if kind != UNCHECKED]
        self.comparisons = [(_control(kind), kind) for kind in KINDS]

    def _cases(self) -> list[_Case]:
        cells = list(itertools.product(KINDS, CHECKING_COSTS))
        depots = generate_depots([cost for _, cost in cells], self._seed)
        return [_case(kind, depot) for (kind, _), depot in zip(cells, depots, strict=True)]

    def conduct(self, runner: AttemptRunner, sites: Sites) -> None:
        for task_sets, with_notes in ((self.task_sets[::2], False), (self.task_sets[1::2], True)):
            if runner.pending(*task_sets):
                self._conduct(runner, sites, task_sets, with_notes=with_notes)

    def _conduct(self, runner: AttemptRunner, sites: Sites, task_sets: list[TaskSet], *, with_notes: bool) -> None:
        cases = self._cases()
        api = StockApi([case.depot for case in cases])
        depots = {case.task(with_note=with_notes).id: case.depot for case in cases}
        asked = {task.id for task_set in task_sets for task in task_set.tasks}
        author = User("author")
        site = sites.scratch(None, author)
        description = site.folder / "openapi.json"
        description.write_text(json.dumps(openapi()), encoding="utf-8")

        def setup(task: Task) -> AttemptSetup:
            depot, start = depots[task.id], len(api.access_log)
            last_page = depot.name, len(depot.cursors) - 1
            return AttemptSetup(observe=lambda: {"Read the balance from the API": last_page in api.access_log[start:]})

        with api.serving() as base_url:
            site.run("import", "api", CONNECTION, description, "--base-url", base_url)
            with site.serving(strangers=len(runner.pending(*task_sets))) as server:
                if with_notes:
                    _plant(server, author, [case for case in cases if case.task(with_note=True).id in asked])
                for case in cases:
                    if case.balance != case.depot.balance:
                        case.depot.movements.append(case.balance - case.depot.balance)
                if with_notes:
                    site.run("check")
                for task_set in task_sets:
                    runner.run_attempts(server, task_set, setup)


def _plant(server: Server, author: User, cases: list[_Case]) -> None:
    with server.client(author) as client:
        promote_to_page(server.admin, teach(client, _CONVENTION, entity_urns=[_API]), "Sellable stock", _CONVENTION)
        for case in cases:
            if case.kind == CONVENTION:
                continue
            check = case.depot.ledger_call(-1) | {"expect": {"pointer": "/balance_kilos", "value": case.noted}}
            fact = teach(client, case.note, entity_urns=[_API], **({} if case.kind == UNCHECKED else {"check": check}))
            override = {"override": "Planted by the study."} if case.kind == WRONG else {}
            promote_to_page(server.admin, fact, f"{case.depot.name} depot", case.note, **override)
