"""Builds the agent that a plan names. Each loads only when chosen, since the API agents' SDKs are optional."""

from tacit.errors import ConfigError
from tacit.evals.agents.base import Agent
from tacit.evals.agents.delivery import DeliveryProbe
from tacit.evals.agents.replay import Replay
from tacit.evals.plan import Plan


def build_agent(plan: Plan) -> Agent:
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
