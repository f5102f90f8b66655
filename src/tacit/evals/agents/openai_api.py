"""A model behind an OpenAI-compatible chat completions endpoint."""

import json
import os
from typing import Any

import openai
from openai.types.chat import ChatCompletionFunctionToolParam

from tacit.errors import ConfigError
from tacit.evals.agents.base import AttemptContext, ProviderFailure
from tacit.evals.agents.tool_loop import MAX_OUTPUT_TOKENS, RETRIES, TIMEOUT_SECONDS, ApiAgent, Conversation, Turn
from tacit.evals.plan import Plan

_KEY = "OPENAI_API_KEY"


class OpenAiAgent(ApiAgent):
    client = f"openai {openai.__version__}"

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        key = os.environ.get(_KEY)
        if not key and not plan.base_url:
            raise ConfigError(f"{_KEY} is not set.", hint="Export it, or give --base-url for a server that needs none.")
        self._api = openai.OpenAI(
            api_key=key or "none", base_url=plan.base_url, max_retries=RETRIES, timeout=TIMEOUT_SECONDS
        )

    def converse(self, system: str, context: AttemptContext) -> Conversation:
        tools = [
            ChatCompletionFunctionToolParam(
                type="function",
                function={"name": tool.name, "description": tool.description or "", "parameters": tool.input_schema},
            )
            for tool in context.toolbox.tools
        ]
        messages: list[Any] = [{"role": "system", "content": system}, {"role": "user", "content": context.task.prompt}]
        while True:
            try:
                reply = self._api.chat.completions.create(
                    model=self.model, messages=messages, tools=tools, max_completion_tokens=MAX_OUTPUT_TOKENS
                )
            except openai.APIError as error:
                raise self.failure(error, _KEY) from error
            # Gateways report an upstream failure as HTTP 200 with no choices, and the SDK passes it on.
            if not getattr(reply, "choices", None):
                raise ProviderFailure("The endpoint's reply held no message.")
            message = reply.choices[0].message
            calls = [call for call in message.tool_calls or () if call.type == "function"]
            read, written = (reply.usage.prompt_tokens, reply.usage.completion_tokens) if reply.usage else (0, 0)
            if not reply.usage and context.meter.allowance is not None:
                raise ConfigError("The endpoint reports no token counts.", hint="It cannot be used with --max-cost.")
            outcomes = yield Turn(
                text=message.content or "",
                calls=[(call.function.name, _arguments(call.function.arguments)) for call in calls],
                input_tokens=read,
                output_tokens=written,
                billed_input=read,
                is_cut=reply.choices[0].finish_reason == "length",
            )
            messages.append(message.model_dump(exclude_none=True))
            messages += [
                {"role": "tool", "tool_call_id": call.id, "content": outcome.text}
                for call, outcome in zip(calls, outcomes, strict=True)
            ]

    def close(self) -> None:
        self._api.close()


def _arguments(text: str) -> dict[str, Any] | None:
    try:
        arguments = json.loads(text or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None
