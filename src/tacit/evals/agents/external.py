"""Hands tasks to any agent that can reach an MCP server, `tacit call` included, and takes its answers back."""

import json
import threading
from pathlib import Path
from typing import Any

from mcp import types

from tacit.evals.agents.base import Agent, AttemptContext
from tacit.evals.agents.relay import Relay
from tacit.evals.grading import final_answer
from tacit.evals.plan import Plan
from tacit.evals.toolbox import ToolOutcome

# Under the time limit of common MCP clients.
_WAIT_SECONDS = 45
_INSTRUCTIONS = "This is an exam. Call exam_task, work on it with the other tools, then call exam_answer."
_EXAM_TOOLS = [
    types.Tool(
        name="exam_task",
        description="The task to work on now, with the tools that it offers.",
        input_schema={"type": "object", "properties": {}},
    ),
    types.Tool(
        name="exam_answer",
        description="Hand in the answer to the present task. The reply says whether there are more.",
        input_schema={"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]},
    ),
]


def _say(**facts: Any) -> ToolOutcome:
    return ToolOutcome((json.dumps(facts, ensure_ascii=False),), facts)


class External(Agent):
    """An agent is never shown a task's id or condition, which could give the trap away."""

    client = "external"

    def __init__(self, plan: Plan) -> None:
        self._changed = threading.Condition()
        self._context: AttemptContext | None = None
        self._handed_out = False
        self._reply: str | None = None
        self._over = False
        self._relay = Relay(self._tools, self._call, _INSTRUCTIONS, plan.port)

    def invitation(self, folder: Path) -> str:
        url, address = self._relay.url, folder / "exam-url"
        address.touch(mode=0o600)
        address.write_text(f"{url}\n", encoding="utf-8")
        return (
            f"The exam is open at {url} (also in {address}). For each task:\n"
            f"  tacit call exam_task --url {url}\n"
            f"  tacit call TOOL 'JSON' --url {url}\n"
            f"""  tacit call exam_answer '{{"answer": "FINAL ANSWER: ..."}}' --url {url}"""
        )

    def answer(self, context: AttemptContext) -> str | None:
        with self._changed:
            self._context, self._handed_out, self._reply = context, False, None
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._context is None)
            return self._reply

    def close(self) -> None:
        with self._changed:
            self._over = True
            self._changed.notify_all()
        self._relay.close()

    def _next(self) -> AttemptContext | None:
        """Between conditions a server restarts, so there may be no task for a while."""
        self._changed.wait_for(lambda: self._context is not None or self._over, _WAIT_SECONDS)
        return self._context

    def _tools(self) -> list[types.Tool]:
        with self._changed:
            context = self._next()
        return _EXAM_TOOLS + (context.toolbox.tools if context else [])

    def _call(self, tool: str, arguments: dict[str, Any]) -> ToolOutcome:
        with self._changed:
            if tool == "exam_task":
                return self._hand_out()
            context = self._context
            if context is None or not self._handed_out:
                return ToolOutcome.refusal("No task is open. Call exam_task first.")
            if tool == "exam_answer":
                return self._take(context, arguments.get("answer"))
        return context.toolbox.call(tool, arguments)

    def _hand_out(self) -> ToolOutcome:
        if (context := self._next()) is None:
            return _say(done=True) if self._over else _say(waiting="The next task is being set up. Call again.")
        self._handed_out = True
        toolbox = context.toolbox
        tools = [{"name": one.name, "description": one.description, "input": one.input_schema} for one in toolbox.tools]
        return _say(task=context.task.prompt, instructions=f"{context.briefing} {toolbox.instructions}", tools=tools)

    def _take(self, context: AttemptContext, answer: object) -> ToolOutcome:
        if not isinstance(answer, str | int | float) or not (reply := str(answer).strip()):
            return ToolOutcome.refusal('Give the answer as text: {"answer": "FINAL ANSWER: ..."}.')
        is_bare = final_answer(reply) is None and context.task.grading.kind != "document"
        self._reply, self._context = f"FINAL ANSWER: {reply}" if is_bare else reply, None
        self._changed.notify_all()
        self._next()
        return _say(recorded=True, more=not self._over)
