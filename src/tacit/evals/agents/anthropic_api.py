"""A model behind the Anthropic Messages API."""

import os

import anthropic
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam

from tacit.errors import ConfigError
from tacit.evals.agents.base import AttemptContext
from tacit.evals.agents.tool_loop import MAX_OUTPUT_TOKENS, RETRIES, TIMEOUT_SECONDS, ApiAgent, Conversation, Turn
from tacit.evals.plan import Plan

_KEY = "ANTHROPIC_API_KEY"
_CACHE_WRITE_PRICE = 1.25
_CACHE_READ_PRICE = 0.1


class AnthropicAgent(ApiAgent):
    client = f"anthropic {anthropic.__version__}"

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        if not (key := os.environ.get(_KEY)):
            raise ConfigError(f"{_KEY} is not set.", hint="Export it, or leave --agent out to measure delivery.")
        self._api = anthropic.Anthropic(
            api_key=key, base_url=plan.base_url, max_retries=RETRIES, timeout=TIMEOUT_SECONDS
        )

    def converse(self, system: str, context: AttemptContext) -> Conversation:
        tools = [
            ToolParam(name=tool.name, description=tool.description or "", input_schema=tool.input_schema)
            for tool in context.toolbox.tools
        ]
        messages: list[MessageParam] = [{"role": "user", "content": context.task.prompt}]
        while True:
            try:
                reply = self._api.messages.create(
                    model=self.model,
                    max_tokens=MAX_OUTPUT_TOKENS,
                    system=system,
                    tools=tools,
                    messages=messages,
                    cache_control={"type": "ephemeral"},
                )
            except anthropic.APIError as error:
                raise self.failure(error, _KEY) from error
            uses = [block for block in reply.content if block.type == "tool_use"]
            usage = reply.usage
            written, read = usage.cache_creation_input_tokens or 0, usage.cache_read_input_tokens or 0
            outcomes = yield Turn(
                text="\n".join(block.text for block in reply.content if block.type == "text"),
                calls=[(use.name, use.input) for use in uses],
                input_tokens=usage.input_tokens + written + read,
                output_tokens=usage.output_tokens,
                billed_input=usage.input_tokens + written * _CACHE_WRITE_PRICE + read * _CACHE_READ_PRICE,
                is_cut=reply.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            )
            results = [
                ToolResultBlockParam(type="tool_result", tool_use_id=use.id, content=one.text, is_error=one.failed)
                for use, one in zip(uses, outcomes, strict=True)
            ]
            messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]

    def close(self) -> None:
        self._api.close()
