"""Starts or resumes a run: from a plan to attempts on disk."""

import fnmatch
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

import tacit
from tacit.clock import now, rfc3339
from tacit.errors import ConfigError, Conflict, InvalidArguments
from tacit.evals.agents.base import Agent
from tacit.evals.agents.delivery import DeliveryProbe
from tacit.evals.agents.replay import Replay
from tacit.evals.plan import Plan
from tacit.evals.runner import AttemptRunner
from tacit.evals.runs import RUNS_FOLDER, Attempt, Manifest, Run
from tacit.evals.servers import SERVER_LOG
from tacit.evals.sites import Sites
from tacit.evals.studies.ablation import Ablation, OwnAblation, RunningServer
from tacit.evals.studies.base import Study
from tacit.evals.studies.cold_start import ColdStart
from tacit.evals.studies.graph import GraphStudy
from tacit.evals.studies.knowledge_use import KnowledgeUse
from tacit.evals.studies.lifecycle import Lifecycle
from tacit.evals.task_files import load_tasks
from tacit.evals.tasks import Task, task_hash

_STUDIES: dict[str, Callable[[Plan], Study]] = {
    "ablation": Ablation,
    "cold-start": ColdStart,
    "lifecycle": Lifecycle,
    "knowledge-use": KnowledgeUse,
    "graph": GraphStudy,
}


@dataclass(frozen=True)
class Keys:
    """For a server that is already running. They are never saved."""

    caller: str | None = None
    admin: str | None = None


@dataclass(frozen=True)
class Harness:
    plan: Plan
    study: Study
    agent: Agent
    sites: Sites

    def start(self, folder: Path | None) -> Run:
        name = f"{self.plan.study}-{self.plan.agent}-{now():%Y%m%d-%H%M%S}"
        return Run.create(folder or RUNS_FOLDER / name, self._manifest(), self._tasks())

    def check_continues(self, run: Run) -> None:
        """Refuses to resume a run whose settings have changed."""
        present = self._manifest()
        for what in ("client", "task_hash", "switches"):
            if (old := getattr(run.manifest, what)) != (new := getattr(present, what)):
                message = f"The run's {what.replace('_', ' ')} was {old}, and is now {new}."
                raise Conflict(message, hint="Start a new run; results under different terms are never pooled.")

    def conduct(self, run: Run, on_attempt: Callable[[Attempt], None]) -> None:
        runner = AttemptRunner(run, self.agent, on_attempt)
        try:
            with FileLock(run.folder / ".lock", timeout=0):
                if runner.pending(*self.study.task_sets):
                    self.study.conduct(runner, self.sites)
        except Timeout as error:
            raise Conflict(f"Another process is working on {run.folder}.", hint="Wait for it to end.") from error
        finally:
            self.sites.keep_logs(run.folder / SERVER_LOG)

    def _tasks(self) -> list[Task]:
        return [task for task_set in self.study.task_sets for task in task_set.tasks]

    def _manifest(self) -> Manifest:
        source = Path(tacit.__file__).parents[2]
        return Manifest(
            plan=self.plan,
            started_at=rfc3339(now()),
            version=tacit.__version__,
            commit=_commit(source) if (source / "src" / "tacit").is_dir() else "",
            project_commit=_commit(Path.cwd()),
            client=self.agent.client,
            task_hash=task_hash(self._tasks()),
            switches=self.sites.switches(),
            conditions=tuple(task_set.condition for task_set in self.study.task_sets),
            headline=tuple(self.study.headline),
            comparisons=tuple(self.study.comparisons),
            planned=len(self._tasks()) * self.plan.repeats,
        )


@contextmanager
def open_harness(plan: Plan, keys: Keys) -> Iterator[Harness]:
    study = _study(plan, keys)
    with closing(_build_agent(plan)) as agent, tempfile.TemporaryDirectory(prefix="tacit-eval-") as scratch:
        for task_set in study.task_sets:
            task_set.tasks[:] = [
                task for task in task_set.tasks if _chosen(task, plan) and agent.covers(task, task_set.condition)
            ]
        if not any(task_set.tasks for task_set in study.task_sets):
            cause = "matches --only" if plan.only else "is in the recording"
            raise InvalidArguments(f"No task {cause}.", hint="Tasks go by their id, suite or trap.")
        yield Harness(plan, study, agent, Sites(plan, Path(scratch)))


def _study(plan: Plan, keys: Keys) -> Study:
    if not plan.tasks:
        return _STUDIES[plan.study](plan)
    tasks = load_tasks(plan.tasks, plan.facts)
    return RunningServer(plan.url, tasks, keys.caller, keys.admin) if plan.url else OwnAblation(plan, tasks)


def _chosen(task: Task, plan: Plan) -> bool:
    names = (task.id, task.suite, *task.trap_classes)
    return not plan.only or any(fnmatch.filter(names, pattern) for pattern in plan.only)


def _commit(folder: Path) -> str:
    """Empty outside a repository, or without git."""
    command = ["git", "-C", str(folder), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except OSError:
        return ""


def _build_agent(plan: Plan) -> Agent:
    """Each loads only when chosen, since the API agents' SDKs are optional."""
    if plan.recording:
        return Replay(plan.recording)
    if plan.agent == "external":
        from tacit.evals.agents.external import External

        return External(plan)
    if plan.agent == "claude-code":
        from tacit.evals.agents.claude_code import ClaudeCode

        return ClaudeCode(plan)
    try:
        if plan.agent == "anthropic":
            from tacit.evals.agents.anthropic_api import AnthropicAgent

            return AnthropicAgent(plan)
        if plan.agent == "openai":
            from tacit.evals.agents.openai_api import OpenAiAgent

            return OpenAiAgent(plan)
    except ModuleNotFoundError as error:
        hint = f"Install Tacit's `eval` extra, or run `pip install {plan.agent}` in its environment."
        raise ConfigError(f"--agent {plan.agent} needs the {error.name} package.", hint=hint) from error
    return DeliveryProbe()
