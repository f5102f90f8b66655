"""The loop that both API agents run: ask the model, make its calls, give it the results."""

from abc import abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from tacit.errors import ConfigError
from tacit.evals.agents.base import Agent, AttemptContext, ProviderFailure
from tacit.evals.plan import Plan
from tacit.evals.toolbox import ToolOutcome

MAX_OUTPUT_TOKENS = 4096
RETRIES = 6
TIMEOUT_SECONDS = 300.0
# Turns left for a model to give its answer after it is told that its calls are used up.
_SPARE_TURNS = 3


@dataclass(frozen=True)
class Turn:
    """A call's arguments are None when the model wrote something other than a JSON object.

    `billed_input` weighs cached tokens by their share of the full price. `is_cut` means that a token limit ended it.
    """

    text: str
    calls: list[tuple[str, dict[str, Any] | None]]
    input_tokens: int
    output_tokens: int
    billed_input: float
    is_cut: bool


Conversation = Generator[Turn, list[ToolOutcome], None]


class ApiAgent(Agent):
    def __init__(self, plan: Plan) -> None:
        self.model = plan.model or ""
        self._input_price = (plan.input_price or 0) / 1e6
        self._output_price = (plan.output_price or 0) / 1e6

    @abstractmethod
    def converse(self, system: str, context: AttemptContext) -> Conversation:
        """Yields each of the model's turns, and is sent the outcomes of that turn's calls."""

    def answer(self, context: AttemptContext) -> str:
        toolbox = context.toolbox
        conversation = self.converse(f"{context.briefing}\n\n{toolbox.instructions}".strip(), context)
        turn = next(conversation)
        for _ in range(toolbox.budget + _SPARE_TURNS):
            if turn.is_cut or not turn.calls:
                break
            self._charge(turn, context)
            context.meter.check()
            context.remarks += [turn.text] if turn.text else []
            outcomes = [
                ToolOutcome.refusal("The arguments must be one JSON object.")
                if args is None
                else toolbox.call(name, args)
                for name, args in turn.calls
            ]
            turn = conversation.send(outcomes)
        self._charge(turn, context)
        if turn.is_cut:
            raise ProviderFailure(f"The reply was cut off at a token limit, after {turn.output_tokens:,} tokens.")
        return turn.text

    def _charge(self, turn: Turn, context: AttemptContext) -> None:
        cost = turn.billed_input * self._input_price + turn.output_tokens * self._output_price
        context.meter.add(turn.input_tokens, turn.output_tokens, cost)

    def failure(self, error: Exception, key_variable: str) -> Exception:
        """A wrong key or model would lose every attempt, so it stops the run. A reply may quote the key."""
        status = getattr(error, "status_code", None)
        if status in (401, 403):
            return ConfigError(f"The provider refused the key (HTTP {status}).", hint=f"Check {key_variable}.")
        if status == 404:
            return ConfigError(f"The provider has no model {self.model!r}.", hint="Check --model and --base-url.")
        return ProviderFailure(str(error)[:300])
