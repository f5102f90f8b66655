"""Runs a search or a query as an agent would, once under each profile."""

from dataclasses import dataclass, field
from typing import Any, get_args

from fastapi import APIRouter, Response

from tacit.config.settings import Profile
from tacit.portal.visit import SOURCE, Visit, Visiting
from tacit.server.pipeline import Pipeline
from tacit.server.reply import Reply
from tacit.server.request import ToolRequest

_ARGUMENTS = {"search": "intent", "trino_query": "sql"}
# These differ from one call to the next under any profile.
_PER_CALL = ("call_reference", "stats")


@dataclass(frozen=True)
class Column:
    """One profile's reply, or why it has none. `added` are the keys that differ from the profile before."""

    profile: Profile
    reply: Reply | None = None
    absent: str = ""
    added: list[str] = field(default_factory=list)

    @property
    def characters(self) -> int:
        return sum(map(len, self.reply.texts)) if self.reply else 0


def router(pipeline: Pipeline) -> APIRouter:
    routes = APIRouter()

    def run(visit: Visit, tool: str) -> list[Column]:
        arguments = {_ARGUMENTS[tool]: visit.value("text").strip()}
        if tool == "trino_query" and (connection := visit.value("connection").strip()):
            arguments["connection"] = connection
        columns: list[Column] = []
        before: dict[str, Any] | None = None
        for profile in get_args(Profile):
            if profile > visit.caller.profile:
                columns.append(Column(profile, absent=f"This server runs profile {visit.caller.profile}."))
            elif not visit.caller.as_profile(profile).allows_tool(tool):
                columns.append(Column(profile, absent=f"An agent of yours has no {tool} tool under this profile."))
            else:
                reply = pipeline.call(ToolRequest(visit.identity, tool, arguments, source=SOURCE, profile=profile))
                parts = {key: value for key, value in reply.structured.items() if key not in _PER_CALL}
                added = [key for key, value in parts.items() if before is not None and before.get(key) != value]
                columns.append(Column(profile, reply, added=added))
                before = parts
        return columns

    @routes.get("/playground")
    @routes.post("/playground")
    def playground(visit: Visiting) -> Response:
        """An address only fills in the form: running a call takes a POST."""
        tool = visit.value("tool") if visit.value("tool") in _ARGUMENTS else "search"
        asked = visit.request.method == "POST" and visit.value("text").strip()
        return visit.show("playground.html", tool=tool, columns=run(visit, tool) if asked else [])

    return routes
