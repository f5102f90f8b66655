"""The same tasks under each profile: on the generated company, or on a user's own questions and set-up."""

import itertools
from collections.abc import Callable

from tacit.client import Client
from tacit.evals.plan import PROFILES, Plan
from tacit.evals.runner import AttemptRunner, AttemptSetup, TaskSet
from tacit.evals.servers import Server, Site, User
from tacit.evals.sites import Sites
from tacit.evals.studies.base import Study
from tacit.evals.tasks import Task
from tacit.evals.teaching import teach
from tacit.evals.worlds.company import generate_company
from tacit.evals.worlds.company_traps import WINTER_RANGE


class _ByProfile(Study):
    def __init__(self, plan: Plan, tasks: list[Task]) -> None:
        profiles = sorted(set(plan.profiles or PROFILES))
        self.task_sets = [TaskSet(profile, list(tasks)) for profile in profiles]
        self.headline = profiles[-1:]
        self.comparisons = list(itertools.pairwise(profiles))
        if len(profiles) > 2:
            self.comparisons.append((profiles[0], profiles[-1]))

    def _run_each(
        self, runner: AttemptRunner, site: Site, full: Server, setup: Callable[[Task], AttemptSetup] | None = None
    ) -> None:
        """`full` serves a3, and stays up beside the others: only it can tell when their store is ready."""
        full.settle()
        for task_set in self.task_sets:
            if task_set.condition == "a3":
                runner.run_attempts(full, task_set, setup)
            elif pending := runner.pending(task_set):
                with site.serving(
                    profile=task_set.condition, strangers=len(pending), read_only=full.read_only
                ) as server:
                    runner.run_attempts(server, task_set, setup)


class Ablation(_ByProfile):
    """The catalog holds three traps' facts, pages three, and one user's memory the taught term."""

    def __init__(self, plan: Plan) -> None:
        self._company = generate_company(plan.seed)
        super().__init__(plan, self._company.tasks)

    def conduct(self, runner: AttemptRunner, sites: Sites) -> None:
        files = self._company.write(sites.folder())
        regular = User("regular")
        site = sites.scratch(files.data, regular)
        site.run("import", "catalog", files.catalog)
        site.run("import", "pages", files.pages)

        def setup(task: Task) -> AttemptSetup:
            return AttemptSetup(regular if WINTER_RANGE.name in task.trap_classes else None)

        with site.serving(strangers=len(runner.pending(self.task_sets[-1]))) as full:
            with full.client(regular) as client:
                teach(client, WINTER_RANGE.statement)
            self._run_each(runner, site, full, setup)


class OwnAblation(_ByProfile):
    def conduct(self, runner: AttemptRunner, sites: Sites) -> None:
        site = sites.own()
        with site.serving(strangers=len(runner.pending(self.task_sets[-1])), read_only=True) as full:
            self._run_each(runner, site, full)


class RunningServer(Study):
    """A server that is already up has one profile, and every attempt is made with the one key."""

    def __init__(self, url: str, tasks: list[Task], key: str | None, admin_key: str | None) -> None:
        self.task_sets = [TaskSet("live", tasks)]
        self.headline = ["live"]
        self.comparisons = []
        self._url = url
        self._user = User("caller", key=key or admin_key or "")
        self._admin_key = admin_key or key

    def conduct(self, runner: AttemptRunner, sites: Sites) -> None:
        with Client(self._url, self._admin_key) as admin:
            server = Server(self._url, admin, itertools.repeat(self._user), read_only=True)
            server.admin_get("audit/events", per_page=1)
            runner.run.amend(version=str(admin.call("platform_info").structured.get("version", "")), commit="")
            runner.run_attempts(server, self.task_sets[0])
