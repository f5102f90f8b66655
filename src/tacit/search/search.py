"""Search and browsing, for one caller at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tacit.access.caller import Caller
from tacit.index.documents import Source
from tacit.index.index import Index, scope_of
from tacit.index.question import Question
from tacit.query.connections import Connections
from tacit.search.connections import connection_hits
from tacit.search.deadline import Deadline, Sources
from tacit.search.gathering import Gathered, Gathering
from tacit.search.hits import Hit, Layout, SearchContext, lay_out, size
from tacit.search.knowledge import Knowledge
from tacit.search.request import CONNECTIONS, DEFAULT_LIMIT, SOURCES, Brief, SearchRequest
from tacit.search.tables import Tables
from tacit.search.undefined import Known, undefined_terms

_CHARACTERS_PER_EXTRA_HIT = 500
_ROOM_FOR_NOTICES = 400
_PERMISSIONS = "permissions"


@dataclass(frozen=True)
class _Prepared:
    inquiry: SearchContext
    stocked: list[str]
    notice: str


@dataclass(frozen=True)
class Search:
    index: Index
    tables: Tables
    knowledge: Knowledge
    connections: Connections
    barred: Callable[[Caller], frozenset[str]]
    sources: Sources
    budget: int

    def search(self, caller: Caller, request: SearchRequest) -> Brief:
        question = Question.read(request.intent, request.context)
        question = replace(question, vector=self.index.vector(request.intent) if request.intent else None)
        wanted = [source for source in request.sources or SOURCES if _may_search(caller, source)]
        deadline, found, notice = Deadline(self.sources), Gathered(), ""
        prepare = partial(self._prepare, caller, question, wanted)
        if prepared := deadline.gather({_PERMISSIONS: prepare}).get(_PERMISSIONS):
            gathering = Gathering(self.index.reader, self.tables, self.knowledge, self.connections, request, deadline)
            found, notice = gathering.run(prepared.inquiry, wanted, prepared.stocked), prepared.notice
        else:
            # Without knowing what is barred, nothing can be shown.
            deadline.missing = dict.fromkeys(wanted, deadline.missing[_PERMISSIONS])

        layout = lay_out(found.hits, request.sources, found.matched, request.limit, self._room(request))
        # A term may be defined in a source that was not heard from.
        undefined = [] if request.sources or deadline.missing else _undefined(request.intent, found)
        notices = [*_notices(layout, undefined, deadline.missing), found.tables.notice, notice]
        ranking = "entity" if not request.intent else "lexical" if question.vector is None else "hybrid"
        more = {
            "undefined_terms": undefined,
            "missing_sources": sorted(deadline.missing),
            "notice": " ".join(filter(None, notices)),
        }
        data = layout.data | {"ranking": ranking} | {key: value for key, value in more.items() if value}
        return Brief(data, _served(layout.shown), undefined, found.tables.resolved)

    def browse(self, caller: Caller, source: str, offset: int, limit: int, budget: int) -> Brief:
        """One source in order, a page at a time."""
        hits, total = self._listing(caller, source, offset, limit)
        items: list[dict[str, Any]] = []
        room = budget - _ROOM_FOR_NOTICES
        for hit in hits:
            room -= size(item := hit.to_json()) + 1
            if room < 0 and items:
                break
            items.append(item)
        data = {"source": source, "total": total, "offset": offset, "limit": limit, "count": len(items), "items": items}
        if (following := offset + (limit if len(items) == len(hits) else len(items))) < total:
            data["next_offset"] = following
        if source == Source.CATALOG and (notice := self.tables.notice(caller)):
            data["notice"] = notice
        return Brief(data, _served(hits[: len(items)]))

    def _listing(self, caller: Caller, source: str, offset: int, limit: int) -> tuple[list[Hit], int]:
        if not _may_search(caller, source):
            return [], 0
        if source == Source.CATALOG:
            return self.tables.browse(caller, offset, limit)
        inquiry = SearchContext(caller, scope_of(caller, self.barred(caller)), Question.read(""))
        if source == CONNECTIONS:
            hits = connection_hits(self.connections, inquiry)
            return hits[offset : offset + limit], len(hits)
        return self.knowledge.browse(inquiry, source, offset, limit)

    def _prepare(self, caller: Caller, question: Question, sources: Sequence[str]) -> _Prepared:
        scope, reader = scope_of(caller, self.barred(caller)), self.index.reader
        inquiry = SearchContext(caller, scope, reader.with_synonyms(scope, question))
        return _Prepared(inquiry, reader.stocked(sources), self.index.notice(question) if question.text else "")

    def _room(self, request: SearchRequest) -> int:
        extra = _CHARACTERS_PER_EXTRA_HIT * max(0, request.limit - DEFAULT_LIMIT)
        return min(self.budget + extra, request.budget) - _ROOM_FOR_NOTICES


def _may_search(caller: Caller, source: str) -> bool:
    if source in (Source.MEMORY, Source.INSIGHTS):
        return caller.sees_memory
    if source == Source.ENDPOINTS:
        return caller.allows_tool("api_invoke_endpoint") or caller.allows_tool("api_list_endpoints")
    return source in SOURCES


def _undefined(intent: str, found: Gathered) -> list[str]:
    others = [hit for hit in found.hits if hit.source != Source.CATALOG]
    texts = [f"{hit.fuller or hit.text} {hit.keys.get('definitions', '')}" for hit in others]
    known = Known(found.tables.words, texts, found.names, found.known_words, found.tables.open_columns)
    return undefined_terms(intent, known)


def _notices(layout: Layout, undefined: Sequence[str], missing: dict[str, str]) -> list[str]:
    said = [f"Partial result: {name} {why}." for name, why in sorted(missing.items())]
    if undefined:
        listed = ", ".join(f"'{term}'" for term in undefined)
        said.append(f"No definition was found for {listed}. If the answer depends on one, ask; do not invent it.")
    if not (layout.shown or said):
        said.append('Nothing matched. To list the tables, search with sources ["catalog"] and no intent.')
    if layout.over_budget:
        said.append(f"{layout.over_budget} more did not fit; a higher limit makes room.")
    return said


def _served(hits: Sequence[Hit]) -> list[str]:
    return list(dict.fromkeys(reference for hit in hits for reference in hit.served))
