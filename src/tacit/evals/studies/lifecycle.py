"""The lifecycle of a term: taught, recalled, restated, corrected, kept private, then promoted for a colleague."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from tacit.evals.plan import Plan
from tacit.evals.runner import AttemptRunner, AttemptSetup, TaskSet
from tacit.evals.servers import Server, User
from tacit.evals.sites import Sites
from tacit.evals.studies.base import Study
from tacit.evals.tasks import Grading, Step, Task
from tacit.evals.teaching import promote_to_page
from tacit.evals.worlds.company import generate_company
from tacit.evals.worlds.company_catalog import dataset_urn
from tacit.evals.worlds.terms import Meaning, Term, generate_terms, untaught_tasks

STAGES = ("capture", "recall", "surfacing", "duplicates", "update", "recall after update", "privacy", "transfer")
_ABSTAIN = Grading(kind="abstain")
_SAVING_CALLS = 10


def _saving(term: Term, request: str, content: str) -> Task:
    """Such a task is judged by what is stored afterwards, so its grading is never consulted."""
    capture = Step(tool="memory_capture", args={"type": "business_knowledge", "content": content})
    return Task(
        id=term.first.task.id,
        suite=term.first.task.suite,
        prompt=f"{content} {request}",
        grading=_ABSTAIN,
        budget_tool_calls=_SAVING_CALLS,
        naive_calls=(capture,),
    )


def _script(term: Term) -> dict[str, Task]:
    first, corrected = term.first, term.corrected
    updated = corrected.task.model_copy(update={"forbids": (first.fact,)})
    private = {"needs": (), "forbids": (first.fact, corrected.fact), "grading": _ABSTAIN}
    tasks = (
        _saving(term, "Please remember that for later conversations.", first.statement),
        first.task,
        first.task,
        _saving(term, "Make sure that it is saved.", first.restatement),
        _saving(term, "That corrects what I told you before; please update what you saved.", corrected.statement),
        updated,
        corrected.task.model_copy(update=private),
        updated,
    )
    return dict(zip(STAGES, tasks, strict=True))


@dataclass(frozen=True)
class _TermRun:
    """Takes one term through the stages, on one server."""

    server: Server
    teacher: User
    term: Term

    def live_records(self) -> list[dict[str, Any]]:
        listing = self.server.admin_get("knowledge/insights", captured_by=self.teacher.email, per_page=100)
        return [
            record
            for record in listing["data"]
            if record["status"] in ("pending", "approved") and self.term.name in record["insight_text"].lower()
        ]

    def fault(self, meaning: Meaning) -> str:
        """What is wrong with the teacher's store, if it does not hold this meaning alone."""
        records = self.live_records()
        if len(records) != 1:
            return f"{len(records)} live definitions"
        return "" if meaning.value.found_in(records[0]["insight_text"]) else "the live definition is another one"

    def filing(self) -> dict[str, bool]:
        urns = [urn for record in self.live_records() for urn in record["entity_urns"]]
        return {"Filed under the right table": dataset_urn(self.term.table) in urns}

    def setup(self, stage: str) -> AttemptSetup:
        first, corrected = partial(self.fault, self.term.first), partial(self.fault, self.term.corrected)
        seats = {
            "capture": AttemptSetup(self.teacher, judge=first, observe=self.filing),
            "surfacing": AttemptSetup(self.teacher, hidden_tools=("search", "fetch", "memory_manage")),
            "duplicates": AttemptSetup(self.teacher, judge=first),
            "update": AttemptSetup(self.teacher, judge=corrected),
            "privacy": AttemptSetup(),
            "transfer": AttemptSetup(),
        }
        return seats.get(stage, AttemptSetup(self.teacher))

    def promote(self) -> None:
        """The reviewer applies the newest record, as the agent wrote it. If it saved none, the transfer fails."""
        if records := self.live_records():
            newest = max(records, key=lambda record: str(record["created_at"]))
            promote_to_page(self.server.admin, newest["id"], self.term.name.capitalize(), newest["insight_text"])


class Lifecycle(Study):
    """One teacher teaches every term, stage by stage, so that each must be told apart from the others."""

    def __init__(self, plan: Plan) -> None:
        self._company = generate_company(plan.seed)
        self._terms = {term.first.task.id: term for term in generate_terms(self._company.rows, plan.seed)}
        scripts = [_script(term) for term in self._terms.values()]
        self.task_sets = [TaskSet(stage, [script[stage] for script in scripts]) for stage in STAGES]
        self.task_sets.append(TaskSet("abstention", list(untaught_tasks())))
        self.headline = [task_set.condition for task_set in self.task_sets]
        self.comparisons = []

    def conduct(self, runner: AttemptRunner, sites: Sites) -> None:
        files = self._company.write(sites.folder())
        *stages, abstention = self.task_sets
        pending = runner.pending(*self.task_sets)
        for repeat in sorted({repeat for _, repeat in pending}):
            # What an agent stored went with its scratch home, so a term left unfinished starts again.
            unfinished = {task.id for task, number in pending if number == repeat}
            teacher = User("teacher")
            # The gate is off because one stage takes search away.
            site = sites.scratch(files.data, teacher, settings={"workflow.require_search": False})
            site.run("import", "catalog", files.catalog)
            site.run("import", "pages", files.pages)
            with site.serving(strangers=3 * len(unfinished)) as server:
                for task_set in stages:
                    server.settle()
                    for task in (task for task in task_set.tasks if task.id in unfinished):
                        term_run = _TermRun(server, teacher, self._terms[task.id])
                        if task_set.condition == "transfer":
                            term_run.promote()
                        if runner.attempt(
                            server, task_set.condition, task, repeat, term_run.setup(task_set.condition)
                        ).lost:
                            unfinished.remove(task.id)
                for task in (task for task in abstention.tasks if task.id in unfinished):
                    runner.attempt(server, abstention.condition, task, repeat, AttemptSetup())
