"""Search and browsing, for one caller at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tacit.access.caller import Caller
from tacit.index import tuning
from tacit.index.documents import Source
from tacit.index.index import Index, scope_of
from tacit.index.question import Question
from tacit.query.connections import Connections
from tacit.retrieval.picker import Picker
from tacit.search.connections import connection_hits
from tacit.search.deadline import Deadline, Sources
from tacit.search.gathering import Gathered, Gathering
from tacit.search.hits import Hit, SearchContext
from tacit.search.knowledge import Knowledge
from tacit.search.packing import pack
from tacit.search.request import CONNECTIONS, SOURCES, Brief, SearchRequest
from tacit.search.tables import Tables
from tacit.search.undefined import undefined_terms
from tacit.text.output import json_size, without_empty

_CHARACTERS_PER_EXTRA_HIT = 500
_ROOM_FOR_NOTICES = 400
_PERMISSIONS = "permissions"


@dataclass(frozen=True)
class _Prepared:
    context: SearchContext
    stocked: list[str]
    notice: str


@dataclass(frozen=True)
class Search:
    index: Index
    picker: Picker
    tables: Tables
    knowledge: Knowledge
    connections: Connections
    barred: Callable[[Caller], frozenset[str]]
    sources: Sources
    budget: int

    def search(self, caller: Caller, request: SearchRequest) -> Brief:
        question = Question.read(request.intent, request.context)
        question = question.with_vector(self.index.vector(request.intent) if request.intent else None)
        wanted = [source for source in request.sources or SOURCES if _may_search(caller, source)]
        deadline, found, notice = Deadline(self.sources), Gathered(), ""
        prepare = partial(self._prepare, caller, question, wanted)
        if prepared := deadline.gather({_PERMISSIONS: prepare}).get(_PERMISSIONS):
            gathering = Gathering(
                self.index, self.picker, self.tables, self.knowledge, self.connections, request, deadline
            )
            found, notice = gathering.run(prepared.context, wanted, prepared.stocked), prepared.notice
        else:
            # Without knowing what is barred, nothing can be shown.
            deadline.missing = dict.fromkeys(wanted, deadline.missing[_PERMISSIONS])

        # A term may be defined in a source that was not heard from.
        heard_all = not (request.sources or deadline.missing)
        undefined = undefined_terms(request.intent, found.known_words, found.tables.words) if heard_all else []
        notices = list(filter(None, [*_notices(undefined, deadline.missing), found.tables.notice, notice]))
        more = {
            "ranking": "entity" if not request.intent else "lexical" if question.vector is None else "hybrid",
            "undefined_terms": undefined,
            "missing_sources": sorted(deadline.missing),
        }
        beside = json_size([without_empty(more), notices])
        packed = pack(found.offer, request.sources, request.limit, self._room(request), beside)
        if not (packed.data["count"] or deadline.missing):
            notices.insert(0, 'Nothing matched. To list the tables, search with sources ["catalog"] and no intent.')
        data = packed.data | without_empty(more, notice=" ".join(notices))
        return Brief(data, packed.served, undefined, found.tables.resolved, [pick.key for pick in packed.passages])

    def browse(self, caller: Caller, source: str, offset: int, limit: int, budget: int) -> Brief:
        """One source in order, a page at a time."""
        hits, total = self._listing(caller, source, offset, limit)
        items: list[dict[str, Any]] = []
        room = budget - _ROOM_FOR_NOTICES
        for hit in hits:
            room -= json_size(item := hit.to_json()) + 1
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
        context = SearchContext(caller, scope_of(caller, self.barred(caller)), Question.read(""))
        if source == CONNECTIONS:
            hits = connection_hits(self.connections, context)
            return hits[offset : offset + limit], len(hits)
        return self.knowledge.browse(context, source, offset, limit)

    def _prepare(self, caller: Caller, question: Question, sources: Sequence[str]) -> _Prepared:
        scope, reader = scope_of(caller, self.barred(caller)), self.index.reader
        context = SearchContext(caller, scope, reader.with_synonyms(scope, question))
        return _Prepared(context, reader.stocked(sources), self.index.notice(question) if question.text else "")

    def _room(self, request: SearchRequest) -> int:
        extra = _CHARACTERS_PER_EXTRA_HIT * max(0, request.limit - tuning.USUAL_HITS)
        return min(self.budget + extra, request.budget)


def _may_search(caller: Caller, source: str) -> bool:
    if source in (Source.MEMORY, Source.INSIGHTS):
        return caller.sees_memory
    if source == Source.ENDPOINTS:
        return caller.allows_tool("api_invoke_endpoint") or caller.allows_tool("api_list_endpoints")
    return source in SOURCES


def _notices(undefined: Sequence[str], missing: dict[str, str]) -> list[str]:
    said = [f"Partial result: {name} {why}." for name, why in sorted(missing.items())]
    if undefined:
        listed = ", ".join(f"'{term}'" for term in undefined)
        said.append(f"No definition was found for {listed}. If the answer depends on one, ask; do not invent it.")
    return said


def _served(hits: Sequence[Hit]) -> list[str]:
    return list(dict.fromkeys(reference for hit in hits for reference in hit.served))
