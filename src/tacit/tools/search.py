"""The `search` tool."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tacit.audit.event import Finding
from tacit.enrichment.subject import SearchSubject
from tacit.errors import InvalidArguments, MissingArgument, ToolCall
from tacit.index.tuning import USUAL_HITS
from tacit.search import request as limits
from tacit.search.request import SOURCES, SearchRequest, source_named
from tacit.tools.base import Arguments, Call, Result, tool

if TYPE_CHECKING:
    from tacit.search.search import Search


class SearchArguments(Arguments):
    intent: str = Field("", max_length=limits.MAX_INTENT, description="The question, in full.")
    entity_urns: list[str] = Field([], max_length=limits.MAX_URNS, description="Tables or terms to look up.")
    context: str = Field("", max_length=limits.MAX_INTENT, description="Background that counts for less.")
    status: Literal["", "pending", "approved", "applied", "rejected", "superseded", "retracted"] = Field(
        "", description="Insights in this state."
    )
    sources: list[str] = Field([], max_length=30, description=f"Default all: {', '.join(SOURCES)}.")
    limit: int = Field(0, ge=0, description="Most hits. Default: what fits.")
    offset: int = Field(0, ge=0, le=2**31)


@dataclass(frozen=True)
class SearchTools:
    _search: "Search"

    @tool(
        "search",
        "search",
        "Call first, with the whole question. Returns what is needed to write the query: the rules that govern it, "
        "tables with columns, values and joins, and terms that nothing defines. `more` has further passages, and "
        "names other tables and pages: fetch any that may be the one meant. "
        "One source and no intent lists that source.",
        aliases={
            **dict.fromkeys(("query", "q", "question", "text", "search", "keywords", "term"), "intent"),
            **dict.fromkeys(("urn", "urns", "table", "tables"), "entity_urns"),
            **dict.fromkeys(("max_results", "top_k", "k"), "limit"),
        },
    )
    def search(self, call: Call, args: SearchArguments) -> Result:
        sources, unknown = _sources(call, args.sources)
        intent = args.intent.strip() or args.context.strip()
        if not (intent or args.entity_urns or args.status):
            return self._browse(call, args, sources, unknown)
        limit = _clamped(call, args.limit, limits.MAX_LIMIT)
        if args.offset:
            wider = args.model_dump(exclude_defaults=True, exclude={"offset"})
            raise InvalidArguments(
                "offset is for listing a source; a search has no pages.",
                hint="Raise limit instead.",
                retry=ToolCall("search", wider | {"limit": min((limit or USUAL_HITS) + args.offset, limits.MAX_LIMIT)}),
            )
        if args.status and sources and "insights" not in sources:
            sources.append("insights")
            call.note_resolved("status applies to insights, so they were searched too")
        request = SearchRequest(intent, args.context, args.entity_urns, args.status, sources, limit, call.budget)
        brief = self._search.search(call.caller, request)
        for note in brief.resolved:
            call.note_resolved(note)
        findings = [Finding("undefined_term", term) for term in brief.undefined]
        if intent and not brief.data["count"] and "missing_sources" not in brief.data:
            findings.append(Finding("empty_search", intent))
        data = brief.data | ({"unknown_sources": unknown} if unknown else {})
        return Result(data, subject=SearchSubject(intent, brief.passages), served=brief.served, findings=findings)

    def _browse(self, call: Call, args: SearchArguments, sources: list[str], unknown: list[str]) -> Result:
        if len(sources) != 1 or unknown:
            named = f"There is no source {unknown[0][:80]!r}. " if unknown else ""
            raise (InvalidArguments if args.sources else MissingArgument)(
                f"{named}search needs an intent, entity_urns, or exactly one source to list.",
                hint=f"Sources: {', '.join(SOURCES)}.",
                retry=ToolCall("search", {"sources": sources[:1]}) if sources else None,
            )
        limit = _clamped(call, args.limit or limits.DEFAULT_PAGE, limits.MAX_PAGE)
        brief = self._search.browse(call.caller, sources[0], args.offset, limit, call.budget)
        return Result(brief.data, served=brief.served)


def _sources(call: Call, names: list[str]) -> tuple[list[str], list[str]]:
    """The sources meant, and the names that mean none."""
    sources, unknown = [], []
    for name in (part.strip() for listed in names for part in listed.split(",") if part.strip()):
        if source := source_named(name):
            sources.append(source)
            if source != name:
                call.note_resolved(f"source {name} read as {source}")
        elif name.lower() not in ("all", "*"):
            unknown.append(name)
    return list(dict.fromkeys(sources)), unknown


def _clamped(call: Call, limit: int, most: int) -> int:
    if limit > most:
        call.note_resolved(f"limit lowered to {most}")
    return min(limit, most)
