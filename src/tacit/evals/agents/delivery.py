"""The delivery probe: scripted calls that use no knowledge of the facts. It gives no answer."""

import re
from typing import Any

from tacit import __version__
from tacit.evals.agents.base import Agent, AttemptContext
from tacit.evals.tasks import Task
from tacit.evals.toolbox import AgentTools

_PAGE = re.compile(r"mcp:knowledge_page:[\w-]*\w")
_FIRST_PAGES = 3
_MOST_PAGES_AT_ONCE = 10
_MOST_FETCHES = 4
_DEPTH = 2


class DeliveryProbe(Agent):
    client = f"tacit {__version__}"

    def answer(self, context: AttemptContext) -> None:
        task, toolbox = context.task, context.toolbox
        found = toolbox.call("search", {"intent": task.prompt}).structured if toolbox.offers("search") else {}
        if task.grading.kind == "document":
            _read_on(task, found, toolbox)
        if task.naive_sql:
            toolbox.query({"sql": task.naive_sql})
        for step in task.naive_calls:
            toolbox.call(step.tool, step.args)


def _read_on(task: Task, found: dict[str, Any], toolbox: AgentTools) -> None:
    """Open the first pages found with what they link to, then whatever those point at that is still unread."""
    hits = [hit.get("reference", "") for group in found.get("groups", ()) for hit in group["hits"]]
    references = _PAGE.findall(" ".join([task.prompt, *hits]))[:_FIRST_PAGES]
    read: set[str] = set()
    for _ in range(_MOST_FETCHES):
        if not references:
            return
        fetched = toolbox.call("fetch", {"references": references, "depth": _DEPTH}).structured
        documents = [*fetched.get("documents", ()), *fetched.get("linked", ())]
        read |= {*references, *(document["reference"] for document in documents)}
        signposts = [fetched.get("beyond"), *(document.get("suggested") for document in documents)]
        unread = [reference for reference in _PAGE.findall(str(signposts)) if reference not in read]
        references = list(dict.fromkeys(unread))[:_MOST_PAGES_AT_ONCE]
