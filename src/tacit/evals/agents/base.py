"""What every agent is given, and how one may fail."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from tacit.evals.grading import ANSWER_FORMAT
from tacit.evals.tasks import Task
from tacit.evals.toolbox import AgentTools


class ProviderFailure(Exception):
    """The model's provider failed, so the attempt says nothing about the agent or the server."""


class CapReached(Exception):
    """The run has spent what it may."""


@dataclass
class Meter:
    """What one attempt has used. `allowance` is what the run had left, in dollars, when it began."""

    allowance: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0

    def add(self, input_tokens: int, output_tokens: int, cost: float) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.cost += cost

    def check(self) -> None:
        if self.allowance is not None and self.cost >= self.allowance:
            raise CapReached


@dataclass
class AttemptContext:
    """One attempt. `remarks` is what the agent said on the way, for the transcript."""

    task: Task
    condition: str
    repeat: int
    toolbox: AgentTools
    meter: Meter
    remarks: list[str] = field(default_factory=list)

    @property
    def briefing(self) -> str:
        """The same words for every agent. They name no tool and no fact, so that only the server can teach those."""
        budget = f"You may make {self.toolbox.budget} tool calls."
        ending = "Reply with the document itself." if self.task.grading.kind == "document" else ANSWER_FORMAT
        return f"You are a data analyst. Use the tools to do what is asked. {budget} {ending}"


class Agent(ABC):
    client: str

    def covers(self, task: Task, condition: str) -> bool:
        return True

    def invitation(self, folder: Path) -> str:
        """What a person must be told before the first attempt of the run in `folder`."""
        return ""

    @abstractmethod
    def answer(self, context: AttemptContext) -> str | None:
        """The agent's last message, or None if it gives no answers."""

    def close(self) -> None:  # noqa: B027
        """Most agents hold nothing open."""
