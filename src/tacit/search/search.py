"""One search: rank every source, let rules and tables bring each other, and say what is not known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tacit.access.caller import Caller
from tacit.index.documents import Source
from tacit.index.question import Question
from tacit.index.ranking import Ranking
from tacit.index.services import Index, scope_of
from tacit.query.connections import Connections
from tacit.search.connections import connection_hits
from tacit.search.deadline import Deadline, Sources
from tacit.search.hits import Hit, Inquiry, Layout, Need, lay_out, size
from tacit.search.knowledge import Knowledge
from tacit.search.request import CONNECTIONS, DEFAULT_LIMIT, SOURCES, Brief, SearchRequest
from tacit.search.selection import Choice, bring, choose
from tacit.search.table_choice import TableChoice
from tacit.search.tables import FoundTables, Tables
from tacit.search.undefined import Known, undefined_terms

_FACTS = (Source.MEMORY, Source.INSIGHTS)
_RULES = (Source.PAGES, *_FACTS, Source.GOVERNANCE, Source.QUERIES)
# How many documents filed on the question's tables come along without having matched it.
_BROUGHT: Mapping[str, int] = {Source.PAGES: 1, Source.INSIGHTS: 3, Source.MEMORY: 2}
_FILED_POOL = 50
_TABLE_POOL = 80
_POOL = 12
_CHARACTERS_PER_EXTRA_HIT = 500
_ROOM_FOR_NOTICES = 400
_GLOSSARY_TERM = "urn:li:glossaryTerm:"
_PERMISSIONS = "permissions"


@dataclass(frozen=True)
class _Given:
    """What `entity_urns` turned out to be."""

    tables: Sequence[str] = ()
    others: Sequence[str] = ()
    notes: Sequence[str] = ()


class Search:
    def __init__(
        self,
        index: Index,
        tables: Tables,
        knowledge: Knowledge,
        connections: Connections,
        barred: Callable[[Caller], frozenset[str]],
        sources: Sources,
        budget: int,
    ) -> None:
        self._index = index
        self._tables = tables
        self._knowledge = knowledge
        self._connections = connections
        self._barred = barred
        self._sources = sources
        self._budget = budget

    def search(self, caller: Caller, request: SearchRequest) -> Brief:
        deadline = Deadline(self._sources)
        sources = [source for source in request.sources or SOURCES if _may_search(caller, source)]
        vector = self._index.vector(request.intent) if request.intent else None
        prepared = deadline.gather({_PERMISSIONS: partial(self._prepare, caller, request, sources)})
        if not prepared:
            # Without knowing what is barred, nothing can be shown.
            deadline.missing = dict.fromkeys(sources, deadline.missing[_PERMISSIONS])
            return _brief(lay_out([], request.sources, {}, 0, 0), deadline, "lexical")
        inquiry, stocked = prepared[_PERMISSIONS]
        inquiry = replace(inquiry, question=replace(inquiry.question, vector=vector))
        rankings = deadline.gather(
            {source: partial(self._rank, inquiry, source, request.limit) for source in stocked if request.intent}
        )
        best = max((ranking.candidates[0].score for ranking in rankings.values() if ranking.candidates), default=0.0)
        depth = _depth(request)
        choices = {
            source: choose(source, ranking, best, depth) for source, ranking in rankings.items() if source != "catalog"
        }
        find_tables = partial(self._find_tables, inquiry, request, rankings.get("catalog", Ranking()), choices, best)
        given, tables = deadline.gather({"catalog": find_tables}).get("catalog", (_Given(), FoundTables()))
        inquiry = replace(inquiry, table_words=tables.lead_words)
        steps: dict[str, Callable[[], list[Hit]]] = {
            source: partial(
                self._find_knowledge, inquiry, request, source, rankings.get(source, Ranking()),
                choices.get(source, []), [*tables.lead_urns, *given.others], given.others,
            )
            for source in stocked
            if source != "catalog"
        }  # fmt: skip
        if request.status and Source.INSIGHTS in sources:
            urns = [*given.tables, *given.others]
            steps["insights"] = partial(self._knowledge.in_state, inquiry, request.status, urns, request.limit)
        if CONNECTIONS in request.sources:
            steps[CONNECTIONS] = partial(connection_hits, self._connections, inquiry)
        hits = [hit for found in deadline.gather(steps).values() for hit in found]
        hits += tables.hits if "catalog" in sources else []
        matched = {source: len(chosen) for source, chosen in choices.items() if len(chosen) > request.limit}
        layout = lay_out(
            hits, request.sources, matched | {"catalog": tables.matched}, request.limit, self._room(request)
        )
        undefined: list[str] = []
        if request.intent and not request.sources and not deadline.missing:
            undefined = _undefined(request.intent, hits, tables, rankings)
        ranking = "entity" if not request.intent else "lexical" if vector is None else "hybrid"
        notices = [tables.notice, self._index.notice(inquiry.question) if request.intent else ""]
        return replace(_brief(layout, deadline, ranking, undefined, notices), resolved=given.notes)

    def browse(self, caller: Caller, source: str, offset: int, limit: int, budget: int) -> Brief:
        """One source in order, a page at a time."""
        inquiry = Inquiry(caller, scope_of(caller, self._barred(caller)), Question.read(""))
        hits: list[Hit] = []
        total = 0
        if source == CONNECTIONS:
            hits = connection_hits(self._connections, inquiry)
            hits, total = hits[offset : offset + limit], len(hits)
        elif source == Source.CATALOG:
            hits, total = self._tables.browse(caller, offset, limit)
        elif _may_search(caller, source):
            hits, total = self._knowledge.browse(inquiry, source, offset, limit)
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
        return Brief(data, [reference for hit in hits[: len(items)] for reference in hit.served])

    def _prepare(self, caller: Caller, request: SearchRequest, sources: Sequence[str]) -> tuple[Inquiry, list[str]]:
        scope = scope_of(caller, self._barred(caller))
        question = self._index.reader.with_synonyms(scope, Question.read(request.intent, request.context))
        return Inquiry(caller, scope, question), self._index.reader.stocked(sources)

    def _rank(self, inquiry: Inquiry, source: str, limit: int) -> Ranking:
        pool = _TABLE_POOL if source == Source.CATALOG else _POOL
        return self._index.reader.rank(inquiry.scope, inquiry.question, source, max(pool, limit + 1))

    def _find_tables(
        self, inquiry: Inquiry, request: SearchRequest, ranking: Ranking, rules: Mapping[str, list[Choice]], best: float
    ) -> tuple[_Given, FoundTables]:
        given = _Given(*self._tables.resolve(inquiry.caller, request.entity_urns))
        answering = [each for source in _RULES for each in rules.get(source, ()) if each.need <= Need.ANSWERS]
        scores = dict.fromkeys(given.others, 1.0) | {each.document.reference: each.score for each in answering}
        filed_on = {each.document.reference: each.document.entity_urns for each in answering}
        if terms := [reference for reference in scores if reference.startswith(_GLOSSARY_TERM)]:
            filed_on |= self._knowledge.tables_of(inquiry.caller, terms)
        cited: dict[str, float] = {}
        for reference, urns in filed_on.items():
            datasets = [urn for urn in urns if urn.startswith("urn:li:dataset:")]
            for urn in datasets:
                # A rule about many tables says little about which one is meant.
                cited[urn] = max(cited.get(urn, 0.0), scores[reference] / len(datasets) ** 0.5)
        choice = TableChoice(ranking, cited, best, _depth(request))
        return given, self._tables.find(inquiry, choice, given.tables, request.limit)

    def _find_knowledge(
        self,
        inquiry: Inquiry,
        request: SearchRequest,
        source: str,
        ranking: Ranking,
        choices: list[Choice],
        subjects: Sequence[str],
        asked_for: Sequence[str],
    ) -> list[Hit]:
        reader, scope = self._index.reader, inquiry.scope
        if asked_for:
            choices = [*(Choice(each, 1, Need.ESSENTIAL) for each in reader.get(scope, source, asked_for)), *choices]
        most = request.limit if request.entity_urns else _BROUGHT.get(source, 0)
        if subjects and most:
            filed = reader.about(scope, source, subjects, _FILED_POOL)
            choices = bring(choices, filed, ranking, most, asked=bool(request.entity_urns))
        return self._knowledge.hits(inquiry, source, choices[: request.limit], ranking.weights)

    def _room(self, request: SearchRequest) -> int:
        extra = _CHARACTERS_PER_EXTRA_HIT * max(0, request.limit - DEFAULT_LIMIT)
        return min(self._budget + extra, request.budget) - _ROOM_FOR_NOTICES


def _brief(
    layout: Layout,
    deadline: Deadline,
    ranking: str,
    undefined: Sequence[str] = (),
    notices: Sequence[str] = (),
) -> Brief:
    data, said = {**layout.data, "ranking": ranking}, []
    if undefined:
        data["undefined_terms"] = list(undefined)
        listed = ", ".join(f"'{term}'" for term in undefined)
        said.append(f"No definition was found for {listed}. If the answer depends on one, ask; do not invent it.")
    if deadline.missing:
        data["missing_sources"] = sorted(deadline.missing)
        said += [f"Partial result: {name} {why}." for name, why in sorted(deadline.missing.items())]
    elif not layout.shown and not undefined:
        said.append('Nothing matched. To list the tables, search with sources ["catalog"] and no intent.')
    if layout.over_budget:
        said.append(f"{layout.over_budget} more did not fit; a higher limit makes room.")
    if notice := " ".join(filter(None, (*said, *notices))):
        data["notice"] = notice
    return Brief(data, list(dict.fromkeys(each for hit in layout.shown for each in hit.served)), undefined)


def _may_search(caller: Caller, source: str) -> bool:
    if source in _FACTS:
        return caller.sees_memory
    if source == Source.ENDPOINTS:
        return caller.allows_tool("api_invoke_endpoint") or caller.allows_tool("api_list_endpoints")
    return source in SOURCES


def _depth(request: SearchRequest) -> float:
    """Asking for more hits than usual is asking for weaker ones too."""
    return float(max(1.0, request.limit / DEFAULT_LIMIT) ** 0.3)


def _undefined(intent: str, hits: Sequence[Hit], tables: FoundTables, rankings: Mapping[str, Ranking]) -> list[str]:
    texts = [f"{hit.fuller or hit.text} {hit.keys.get('definitions', '')}" for hit in hits if hit.source != "catalog"]
    texts += [" ".join(each.named_by) for ranking in rankings.values() for each in ranking.candidates if each.named_by]
    anywhere = frozenset().union(*(ranking.known_words for ranking in rankings.values()))
    return undefined_terms(intent, Known(tables.words, texts, anywhere))
