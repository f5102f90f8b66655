"""Teaches one fact at a time on bare tables, and has new users try the traps again after each."""

import itertools

from tacit.evals.plan import Plan
from tacit.evals.runner import AttemptRunner, TaskSet
from tacit.evals.servers import Server, User
from tacit.evals.sites import Sites
from tacit.evals.studies.base import Study
from tacit.evals.teaching import promote_to_page, promote_to_table, teach
from tacit.evals.worlds.company import generate_company
from tacit.evals.worlds.company_catalog import dataset_urn
from tacit.evals.worlds.company_traps import TRAPS, Trap


class ColdStart(Study):
    def __init__(self, plan: Plan) -> None:
        self._company = generate_company(plan.seed)
        tasks = [task for task in self._company.tasks if task.suite == "traps"]
        steps = ["empty", *(f"+ {trap.name.replace('_', ' ')}" for trap in TRAPS)]
        self.task_sets = [TaskSet(name, list(tasks)) for name in (*steps, "never promoted")]
        self.headline = steps[-1:]
        self.comparisons = [*itertools.pairwise(steps), (steps[0], steps[-1]), (steps[0], "never promoted")]

    def conduct(self, runner: AttemptRunner, sites: Sites) -> None:
        data = self._company.write(sites.folder()).data
        teacher = User("teacher")
        empty, *steps, unpromoted = self.task_sets
        if pending := runner.pending(empty, *steps):
            with sites.scratch(data, teacher).serving(strangers=len(pending)) as server:
                runner.run_attempts(server, empty)
                for trap, task_set in zip(TRAPS, steps, strict=True):
                    fact = _teach(server, teacher, trap)
                    if trap.layer == "page":
                        promote_to_page(server.admin, fact, trap.title, trap.statement)
                    else:
                        promote_to_table(server.admin, fact, trap.table, trap.statement)
                    runner.run_attempts(server, task_set)
        if pending := runner.pending(unpromoted):
            with sites.scratch(data, teacher).serving(strangers=len(pending)) as server:
                for trap in TRAPS:
                    _teach(server, teacher, trap)
                runner.run_attempts(server, unpromoted)


def _teach(server: Server, teacher: User, trap: Trap) -> str:
    with server.client(teacher) as client:
        return teach(client, trap.statement, entity_urns=[dataset_urn(trap.table)])
