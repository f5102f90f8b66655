"""The three rounds of one search: rank every source, let the rules bring tables, let the tables bring rules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tacit.index.documents import Source
from tacit.index.ranking import Ranking
from tacit.index.reader import IndexReader
from tacit.query.connections import Connections
from tacit.search.connections import connection_hits
from tacit.search.deadline import Deadline
from tacit.search.hits import Hit, Priority, SearchContext
from tacit.search.knowledge import Knowledge
from tacit.search.request import CONNECTIONS, DEFAULT_LIMIT, SearchRequest
from tacit.search.ruled_tables import ruled_tables
from tacit.search.selection import Choice, bring, choose
from tacit.search.subject import LikelySchema
from tacit.search.table_choice import TableChoice
from tacit.search.tables import FoundTables, Tables

_RULES = (Source.PAGES, Source.MEMORY, Source.INSIGHTS, Source.GOVERNANCE, Source.QUERIES)
# How many documents filed on the question's tables come along without having matched it.
_BROUGHT: Mapping[str, int] = {Source.PAGES: 1, Source.INSIGHTS: 3, Source.MEMORY: 2}
# When the question is nothing but the names of tables.
_BROUGHT_BY_A_NAME = 4
_FILED_POOL = 50
_TABLE_POOL = 110
_POOL = 12
_ONE_SOURCE_DEPTH = 1.25


@dataclass(frozen=True)
class Gathered:
    hits: list[Hit] = field(default_factory=list)
    tables: FoundTables = field(default_factory=FoundTables)
    matched: Mapping[str, int] = field(default_factory=dict)
    names: Sequence[tuple[str, ...]] = ()
    """The runs of the question's words that are some document's name."""
    known_words: frozenset[str] = frozenset()
    """The question's words that anything visible uses."""


@dataclass(frozen=True)
class Gathering:
    reader: IndexReader
    tables: Tables
    knowledge: Knowledge
    connections: Connections
    request: SearchRequest
    deadline: Deadline

    def run(self, inquiry: SearchContext, wanted: Sequence[str], stocked: Sequence[str]) -> Gathered:
        """`stocked` are those of the `wanted` sources that the index has documents for."""
        request, gather = self.request, self.deadline.gather
        rankings = gather({source: partial(self._rank, inquiry, source) for source in stocked if request.intent})
        best = max((ranking.best for ranking in rankings.values()), default=0.0)
        others = {source: rankings.get(source, Ranking()) for source in stocked if source != Source.CATALOG}
        catalog = rankings.get(Source.CATALOG, Ranking())
        subject = LikelySchema(inquiry.question, catalog)
        choices = {source: choose(source, ranking, subject, best, self._depth) for source, ranking in others.items()}

        find_tables = partial(self._find_tables, inquiry, catalog, subject, choices, best)
        needs_tables = Source.CATALOG in wanted or request.entity_urns
        tables = gather({Source.CATALOG: find_tables} if needs_tables else {}).get(Source.CATALOG, FoundTables())

        inquiry = replace(inquiry, table_words=tables.lead_words)
        steps: dict[str, Callable[[], list[Hit]]] = {
            source: partial(self._find_knowledge, inquiry, source, ranking, choices[source], tables)
            for source, ranking in others.items()
        }
        if request.status and Source.INSIGHTS in wanted:
            urns = [*tables.lead_urns, *tables.not_tables] if request.entity_urns else []
            steps[Source.INSIGHTS] = partial(self.knowledge.in_state, inquiry, request.status, urns, request.limit)
        if CONNECTIONS in request.sources:
            steps[CONNECTIONS] = partial(connection_hits, self.connections, inquiry)
        hits = [hit for found in gather(steps).values() for hit in found]

        # A promoted fact is part of the page or table that it was placed on, and need not also come along by itself.
        placed = {each for hit in (*hits, *tables.hits) for each in hit.served if each != hit.reference}
        hits = [
            hit
            for hit in hits
            if hit.need != Priority.BROUGHT or hit.source == Source.PAGES or hit.reference not in placed
        ]

        matched = {source: len(chosen) for source, chosen in choices.items() if len(chosen) > request.limit}
        return Gathered(
            [*hits, *(tables.hits if Source.CATALOG in wanted else ())],
            tables,
            matched | {Source.CATALOG: tables.matched},
            [each.named_by for ranking in others.values() for each in ranking.candidates if each.named_by],
            frozenset().union(*(ranking.known_words for ranking in rankings.values())),
        )

    @property
    def _depth(self) -> float:
        """Asking for more hits than usual, or for one source alone, is asking for weaker hits too."""
        narrowed = _ONE_SOURCE_DEPTH if len(self.request.sources) == 1 else 1.0
        return float(max(1.0, self.request.limit / DEFAULT_LIMIT) ** 0.3) * narrowed

    def _rank(self, inquiry: SearchContext, source: str) -> Ranking:
        pool = _TABLE_POOL if source == Source.CATALOG else _POOL
        return self.reader.rank(inquiry.scope, inquiry.question, source, max(pool, self.request.limit + 1))

    def _find_tables(
        self,
        inquiry: SearchContext,
        ranking: Ranking,
        subject: LikelySchema,
        choices: Mapping[str, list[Choice]],
        best: float,
    ) -> FoundTables:
        rules = [each for source in _RULES for each in choices.get(source, ()) if each.need <= Priority.ANSWERS]
        scores = dict.fromkeys(self.request.entity_urns, 1.0) | {each.document.reference: each.score for each in rules}
        filed_on = {each.document.reference: each.document.entity_urns for each in rules}
        if terms := [reference for reference in scores if reference.startswith("urn:li:glossaryTerm:")]:
            filed_on |= self.knowledge.tables_of(inquiry.caller, terms)
        links = {reference: (scores[reference], urns) for reference, urns in filed_on.items()}
        rank = partial(self.reader.rank, inquiry.scope, source=Source.CATALOG, limit=_POOL)
        ruled = ruled_tables(rules, links, subject, ranking, rank)
        choice = TableChoice(inquiry.question.text, ranking, ruled, best, self._depth)
        return self.tables.find(inquiry, choice, self.request.entity_urns, self.request.limit)

    def _find_knowledge(
        self, inquiry: SearchContext, source: str, ranking: Ranking, choices: list[Choice], tables: FoundTables
    ) -> list[Hit]:
        request, scope = self.request, inquiry.scope
        if tables.not_tables:
            asked_for = self.reader.get(scope, source, tables.not_tables)
            choices = [*(Choice(document, 1, Priority.ESSENTIAL) for document in asked_for), *choices]
        subjects = [*tables.lead_urns, *tables.not_tables]
        most = request.limit if request.entity_urns else _BROUGHT.get(source, 0)
        if most and tables.lead_words.issuperset(set(inquiry.question.words) - inquiry.question.background):
            most = max(most, _BROUGHT_BY_A_NAME)
        if subjects and most:
            filed = self.reader.about(scope, source, subjects, _FILED_POOL)
            least = max((hit.score for hit in tables.hits), default=1.0) / 2
            choices = bring(choices, filed, ranking, most, least, asked=bool(request.entity_urns))
        return self.knowledge.hits(inquiry, source, choices[: request.limit], ranking.weights)
