"""What a task is: a question, how its answer is graded, and the facts that it needs."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


class TaskModel(BaseModel):
    """A value that is saved with a run. An unknown key is an error, since it is usually a typing slip."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class RequiredFact(TaskModel):
    """Something that an agent must be told. It has arrived when every pattern is found in a result."""

    id: str
    patterns: tuple[str, ...] = Field(min_length=1)

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
        return patterns

    @classmethod
    def saying(cls, id: str, *phrases: str) -> Self:
        """A fact recognised by literal phrases, whatever their case, spacing and Markdown emphasis."""
        return cls(id=id, patterns=tuple(_literal(phrase) for phrase in phrases))

    def found_in(self, text: str) -> bool:
        return all(re.search(pattern, text, re.IGNORECASE) for pattern in self.patterns)


def _literal(phrase: str) -> str:
    words = r"[*`]*\s+[*`]*".join(re.escape(word) for word in phrase.split())
    return rf"(?<!\w){words}(?!\w)"


class Grading(TaskModel):
    kind: Literal["numeric", "entity", "exec_sql", "abstain", "document"]
    value: float | None = None
    abs_tolerance: float = Field(default=0.0, ge=0)
    rel_tolerance: float = Field(default=0.0, ge=0)
    aliases: tuple[str, ...] = ()
    wrong_aliases: tuple[str, ...] = ()
    ordered: bool = False

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "numeric" and self.value is None:
            raise ValueError("numeric grading needs a value")
        if self.kind == "entity" and not self.aliases:
            raise ValueError("entity grading needs aliases")
        return self


class Step(TaskModel):
    """One tool call, as a script or a recording gives it."""

    model_config = ConfigDict(extra="ignore")

    tool: str
    args: dict[str, Any] = Field(default_factory=dict)


class Task(TaskModel):
    id: str = Field(min_length=1)
    prompt: str = Field(min_length=1)
    grading: Grading
    suite: str = "questions"
    trap_classes: tuple[str, ...] = ()
    budget_tool_calls: int = Field(default=30, ge=1)
    expected_sql: str = ""
    gold_operations: tuple[str, ...] = ()
    needs: tuple[RequiredFact, ...] = ()
    # Set on a task that names no facts, whose `needs` are then the tables that answer it.
    tables_only: bool = False
    # What must not arrive: a stale figure, a superseded definition, another person's private note.
    forbids: tuple[RequiredFact, ...] = ()
    # What someone without the facts would run, and the wrong answer that it gives.
    naive_sql: str = ""
    naive_calls: tuple[Step, ...] = ()
    naive_answer: str = ""

    @model_validator(mode="after")
    def _gradable(self) -> Self:
        if self.grading.kind == "exec_sql" and not self.expected_sql:
            raise ValueError("exec_sql grading needs expected_sql")
        if self.grading.kind == "document" and not self.needs:
            raise ValueError("document grading needs the facts that the document must state, in needs")
        return self


def task_hash(tasks: Iterable[Task]) -> str:
    """Identifies a task set, whatever its order or the file it came from."""
    lines = sorted({task.model_dump_json(exclude_defaults=True) for task in tasks})
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
