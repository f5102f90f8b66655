"""A run on disk: its manifest, one line for each attempt, and the transcripts. Reports need nothing else."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from tacit.errors import InvalidArguments
from tacit.evals.plan import Plan
from tacit.evals.task_files import describe
from tacit.evals.tasks import Task, TaskModel

Key = tuple[str, str, int]

RUNS_FOLDER = Path("tacit-eval")
MANIFEST = "manifest.json"
ATTEMPTS = "attempts.jsonl"
TRANSCRIPTS = "transcripts.jsonl"
TASKS = "tasks.jsonl"


class Manifest(TaskModel):
    """`headline` names the conditions that a threshold applies to; `comparisons` are (before, after) pairs."""

    format: Literal[1] = 1
    plan: Plan
    started_at: str
    version: str
    commit: str
    project_commit: str
    client: str
    task_hash: str
    switches: dict[str, bool]
    conditions: tuple[str, ...]
    headline: tuple[str, ...]
    comparisons: tuple[tuple[str, str], ...]
    planned: int
    rankings: tuple[str, ...] = ()

    @property
    def measure(self) -> str:
        return {"delivery": "delivery", "replay": "replayed accuracy"}.get(self.plan.agent, "accuracy")


class Attempt(TaskModel):
    """One try at one task. It scores `earned` of `possible`; none possible means that it could not be measured."""

    condition: str
    task: str
    repeat: int
    suite: str
    traps: tuple[str, ...] = ()
    earned: int = 0
    possible: int = 0
    answer: str = ""
    reason: str = ""
    lost: Literal["harness", "provider"] | None = None
    tables_only: bool = False
    facts_needed: int = 0
    missing: tuple[str, ...] = ()
    leaked: tuple[str, ...] = ()
    calls_to_facts: int | None = None
    calls: int = 0
    searches: int = 0
    errors: int = 0
    first_error: str = ""
    characters: int = 0
    context_tokens: int = 0
    out_of_calls: bool = False
    observed: dict[str, bool] = Field(default_factory=dict)
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0

    @property
    def key(self) -> Key:
        return self.condition, self.task, self.repeat


class Run:
    """Lines are only appended. When an attempt is made again, its last line counts, and every line's cost does."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.attempts: dict[Key, Attempt] = {}
        self.cost = 0.0

    @classmethod
    def create(cls, folder: Path, manifest: Manifest, tasks: list[Task]) -> Self:
        if (folder / MANIFEST).exists():
            hint = f"Carry it on with `tacit eval resume {folder}`, or choose another --out."
            raise InvalidArguments(f"{folder} already holds a run.", hint=hint)
        run = cls(folder, manifest)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lines = dict.fromkeys(task.model_dump_json(exclude_defaults=True) + "\n" for task in tasks)
            (folder / TASKS).write_text("".join(lines), encoding="utf-8")
            run.amend()
        except OSError as error:
            raise InvalidArguments(f"Cannot write to {folder}: {error.strerror}.", hint="Choose --out.") from error
        return run

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            run = cls(folder, Manifest.model_validate_json((folder / MANIFEST).read_bytes()))
            for line in _whole_lines(folder / ATTEMPTS):
                run._keep(Attempt.model_validate_json(line))
        except OSError as error:
            hint = "Give the folder that `tacit eval` printed."
            raise InvalidArguments(f"{folder} holds no run: {error.strerror}.", hint=hint) from error
        except ValidationError as error:
            raise InvalidArguments(f"The run in {folder} is damaged: {describe(error)}.") from error
        return run

    def amend(self, **changes: Any) -> None:
        self.manifest = self.manifest.model_copy(update=changes)
        draft = self.folder / f"{MANIFEST}.new"
        draft.write_text(self.manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        draft.replace(self.folder / MANIFEST)

    def record(self, attempt: Attempt, transcript: dict[str, Any]) -> None:
        place = {"task": attempt.task, "arm": attempt.condition, "repeat": attempt.repeat}
        _append(self.folder / TRANSCRIPTS, json.dumps(place | transcript))
        _append(self.folder / ATTEMPTS, attempt.model_dump_json(exclude_defaults=True))
        self._keep(attempt)

    def has(self, key: Key) -> bool:
        return key in self.attempts and not self.attempts[key].lost

    def _keep(self, attempt: Attempt) -> None:
        self.attempts[attempt.key] = attempt
        self.cost += attempt.cost


def latest_run() -> Path:
    manifests = list(RUNS_FOLDER.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise InvalidArguments(f"There is no run in ./{RUNS_FOLDER}.", hint="Name a run's folder, or run `tacit eval`.")
    return max(manifests, key=lambda path: path.stat().st_mtime).parent


def _whole_lines(path: Path) -> Iterator[bytes]:
    if path.exists():
        with path.open("rb") as file:
            yield from (line for line in file if line.endswith(b"\n"))


def _append(path: Path, line: str) -> None:
    with path.open("ab+") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                # A run that was killed left half a line.
                file.truncate(sum(map(len, _whole_lines(path))))
        file.write(line.encode() + b"\n")
