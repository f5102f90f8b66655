"""Runs a search or a query as an agent would, once under each profile."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from fastapi import APIRouter, Response

from tacit.config.settings import Profile
from tacit.errors import InvalidArguments, TacitError
from tacit.portal.names import Names
from tacit.portal.visit import SOURCE, Visit, Visiting
from tacit.query.connections import Connections
from tacit.server.pipeline import Pipeline
from tacit.server.reply import Reply
from tacit.server.request import ToolRequest
from tacit.sql.statement import Effect, parse
from tacit.sql.tokens import tokenize

_ARGUMENTS = {"search": "intent", "trino_query": "sql"}
# These differ from one call to the next under any profile.
_PER_CALL = ("call_reference", "stats")


@dataclass(frozen=True)
class PlaygroundColumn:
    """One profile's reply, or why it has none. `changed` are the keys that differ from the last reply, if any."""

    profile: Profile
    reply: Reply | None = None
    absent: str = ""
    changed: list[str] | None = None

    @property
    def characters(self) -> int:
        return sum(map(len, self.reply.texts)) if self.reply else 0

    @property
    def found(self) -> list[str]:
        """The references of a search's hits, and of the evidence for a query's warnings."""
        result = self.reply.structured if self.reply else {}
        hits = [hit["reference"] for group in result.get("groups", ()) for hit in group["hits"] if "reference" in hit]
        return hits + [warning["evidence"] for warning in result.get("warnings", ()) if "evidence" in warning]


def router(pipeline: Pipeline, connections: Connections, names: Names) -> APIRouter:
    routes = APIRouter()

    def run(visit: Visit, tool: str) -> list[PlaygroundColumn]:
        arguments = {_ARGUMENTS[tool]: visit.value("text").strip()}
        if tool == "trino_query":
            if connection := visit.value("connection").strip():
                arguments["connection"] = connection
            # The call itself reports a connection that is wrong.
            with suppress(TacitError):
                tool = connections.resolve_sql(visit.caller, connection).tool("query")
        columns: list[PlaygroundColumn] = []
        before: dict[str, Any] | None = None
        for profile in get_args(Profile):
            if profile > visit.caller.profile:
                columns.append(PlaygroundColumn(profile, absent=f"This server runs profile {visit.caller.profile}."))
            elif not visit.caller.as_profile(profile).allows_tool(tool):
                columns.append(PlaygroundColumn(profile, absent=f"Your agent has no {tool} tool here."))
            else:
                reply = pipeline.call(ToolRequest(visit.identity, tool, arguments, source=SOURCE, profile=profile))
                parts = {key: value for key, value in reply.structured.items() if key not in _PER_CALL}
                changed = None if before is None else [k for k in before | parts if before.get(k) != parts.get(k)]
                columns.append(PlaygroundColumn(profile, reply, changed=changed))
                before = parts
        return columns

    @routes.get("/playground")
    def form(visit: Visiting) -> Response:
        """An address only fills in the form: running a call takes a POST."""
        return visit.show("playground.html", columns=[])

    @routes.post("/playground")
    def compare(visit: Visiting) -> Response:
        columns = run(visit, _tool(visit)) if visit.value("text").strip() else []
        named = names.of(visit.caller, (reference for column in columns for reference in column.found))
        return visit.show("playground.html", columns=columns, names=named)

    return routes


def _tool(visit: Visit) -> str:
    if visit.value("tool") in _ARGUMENTS:
        return visit.value("tool")
    return "trino_query" if _is_sql(visit.value("text")) else "search"


def _is_sql(text: str) -> bool:
    """A question may open with "show" or "with" too, so a statement must parse, or look like one that is mistyped."""
    try:
        statement = parse(text)
    except InvalidArguments:
        return text.lstrip().upper().startswith(("SELECT", "WITH", "--", "/*")) and not text.rstrip().endswith("?")
    tokens = tokenize(text)
    if tokens[0].kind == "comment" or statement.tree or statement.listing:
        return True
    keywords = [token.keyword for token in tokens]
    if keywords[0] == "SELECT" and ("FROM" in keywords or "*" in keywords):
        return True
    is_worded_as_sql = tokens[0].text.isupper() or "." in keywords[:-1] or len(tokens) == 2
    return is_worded_as_sql and keywords[-1] != "?" and statement.effect is not Effect.UNKNOWN
