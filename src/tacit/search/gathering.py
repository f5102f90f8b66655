"""The three rounds of one search: rank every source, let the rules sway the tables, let the tables sway the rules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import exp

from tacit.index import tuning
from tacit.index.documents import Document, Source
from tacit.index.index import Index
from tacit.index.question import Question
from tacit.index.ranking import Ranking
from tacit.query.connections import Connections
from tacit.references import DATASET_PREFIX
from tacit.retrieval.picker import Asked, Pick, Picker, ScoredPage
from tacit.search.connections import connection_hits
from tacit.search.deadline import Deadline
from tacit.search.hits import ASKED_FOR, Hit, SearchContext, rule_chance
from tacit.search.knowledge import Choice, Knowledge
from tacit.search.packing import Offer
from tacit.search.precedents import likely_examples, table_votes
from tacit.search.request import CONNECTIONS, SearchRequest
from tacit.search.tables import FoundTables, Tables

_FACTS = (Source.MEMORY, Source.INSIGHTS)
_RULES = (*_FACTS, Source.GOVERNANCE, Source.QUERIES)
_POOLS: Mapping[str, int] = {Source.CATALOG: 110, Source.PAGES: 18}
_POOL = 12
_FILED_POOL = 50
# How many of the best rules point to tables, how many tables bring rules, and how many passages a brief is offered.
_POINTING, _BRINGING, _OFFERED = 20, 8, 60


@dataclass(frozen=True)
class Gathered:
    offer: Offer = field(default_factory=Offer)
    tables: FoundTables = field(default_factory=FoundTables)
    known_words: frozenset[str] = frozenset()
    """The question's words that anything visible uses."""


@dataclass(frozen=True)
class Gathering:
    index: Index
    picker: Picker
    tables: Tables
    knowledge: Knowledge
    connections: Connections
    request: SearchRequest
    deadline: Deadline

    def run(self, context: SearchContext, wanted: Sequence[str], stocked: Sequence[str]) -> Gathered:
        """`stocked` are those of the `wanted` sources that the index has documents for."""
        request, gather = self.request, self.deadline.gather
        rankings = gather({source: partial(self._rank, context, source) for source in stocked})
        nearest = rankings.pop(Source.PAST_QUERIES, Ranking())
        known_words = frozenset().union(*(ranking.known_words for ranking in rankings.values()))
        totals = {source: ranking.total for source, ranking in rankings.items()}
        nearest = nearest if _matches(nearest) else Ranking()
        if not (nearest.candidates or any(map(_matches, rankings.values()))):
            rankings = dict.fromkeys(rankings, Ranking())
        asked = [Asked(context.question, rankings.get(Source.PAGES, Ranking()))]
        pages = gather({Source.PAGES: partial(self.picker.answering, context.caller, asked)}).get(Source.PAGES, [])

        find_tables = partial(self._find_tables, context, rankings, pages, nearest)
        needs_tables = Source.CATALOG in wanted or request.entity_urns
        tables = gather({Source.CATALOG: find_tables} if needs_tables else {}).get(Source.CATALOG, FoundTables())

        gains = self._link_gains(tables)
        others = [source for source in rankings if source not in (Source.CATALOG, Source.PAGES)]
        choices = gather({source: partial(self._choose, context, source, rankings[source], gains) for source in others})
        with_links = partial(self.picker.with_links, context.caller, asked, pages, gains)
        pages = gather({Source.PAGES: with_links} if Source.PAGES in rankings else {}).get(Source.PAGES, [])
        picks = self.picker.best(pages, _OFFERED)
        # Rules of every kind are on one scale, and each is valued against the best.
        scores = [*(pick.score for pick in picks), *(choice.score for own in choices.values() for choice in own)]
        best = max(scores, default=0.0)
        picks = _valued(picks, best)

        steps: dict[str, Callable[[], list[Hit]]] = {
            source: partial(self._hits, context, source, own, best, tables) for source, own in choices.items()
        }
        steps[Source.PAGES] = partial(self.knowledge.page_labels, context, [pick.page for pick in picks])
        if nearest.candidates:
            examples = likely_examples(nearest, list(tables.scores)[: tuning.EXAMPLE_TABLES])
            most = self._most if request.sources else 1
            steps[Source.PAST_QUERIES] = partial(self.knowledge.examples, context, examples, most)
        if request.status and Source.INSIGHTS in wanted:
            urns = [*tables.given, *tables.not_tables]
            steps[Source.INSIGHTS] = partial(self.knowledge.in_state, context, request.status, urns, self._most)
        if CONNECTIONS in request.sources:
            steps[CONNECTIONS] = partial(connection_hits, self.connections, context)
        found = gather(steps)
        labels = {label.ref: label for label in found.pop(Source.PAGES, ())}
        hits, picks = _each_fact_once([hit for own in found.values() for hit in own], picks if labels else [])
        shown = tables if Source.CATALOG in wanted else FoundTables()
        titles = list(dict.fromkeys(pick.page.title for pick in picks))
        titles += self.knowledge.titles_if_few(context, totals.get(Source.PAGES, 0), titles)
        passages = self.knowledge.deliverable(picks)
        offer = Offer([*hits, *shown.hits], labels, passages, shown.names, titles, totals, shown.is_unsure)
        return Gathered(offer, tables, known_words)

    @property
    def _most(self) -> int:
        return self.request.limit or tuning.USUAL_HITS

    def _rank(self, context: SearchContext, source: str) -> Ranking:
        pool = max(_POOLS.get(source, _POOL), self.request.limit + 1)
        return self.index.reader.rank(context.scope, context.question, source, pool)

    def _find_tables(
        self, context: SearchContext, rankings: Mapping[str, Ranking], pages: list[ScoredPage], nearest: Ranking
    ) -> FoundTables:
        picks = self.picker.best(pages, _POINTING) if Source.CATALOG in rankings or self.request.entity_urns else []
        pointers = [*self._passage_pointers(picks), *self._rule_pointers(context, rankings)]
        best = max((score for score, _, _ in pointers), default=0.0)
        gains: dict[str, float] = {}
        for score, urn, strength in pointers:
            gain = tuning.RULE_GAIN * strength * min(1, score) ** 2 * exp((score - best) / tuning.RULE_SPREAD)
            gains[urn] = max(gains.get(urn, 0.0), gain)
        gains |= {urn: gains.get(urn, 0.0) + vote for urn, vote in table_votes(nearest).items()}
        catalog = rankings.get(Source.CATALOG, Ranking())
        return self.tables.find(context, catalog, gains, self.request.entity_urns, self.request.limit)

    def _passage_pointers(self, picks: list[Pick]) -> list[tuple[float, str, float]]:
        """A passage's score, a table that it points to, and how strongly."""
        links = self.picker.links.of_pages({pick.page.reference for pick in picks})
        pointers = []
        for pick in picks:
            own = links[pick.page.reference]
            pointers += [(pick.score, link.urn, link.strength) for link in own if link.passage == pick.id]
            pointers += _cited(pick.score, pick.page.entity_urns)
        return pointers

    def _rule_pointers(self, context: SearchContext, rankings: Mapping[str, Ranking]) -> list[tuple[float, str, float]]:
        rules = [each for source in _RULES for each in rankings.get(source, Ranking()).candidates]
        rules.sort(key=lambda each: -each.score())
        scores = dict.fromkeys(self.request.entity_urns, 1.0) | {
            each.document.reference: each.score() for each in rules
        }
        filed_on = {each.document.reference: each.document.entity_urns for each in rules[:_POINTING]}
        filed_on |= self.knowledge.tables_of_terms(context.caller, scores)
        pointers = [pointer for reference, urns in filed_on.items() for pointer in _cited(scores[reference], urns)]
        # The best fact, if it is filed on no table, points to those that its own words find.
        if rules and (fact := rules[0].document).source in _FACTS and not fact.entity_urns:
            question = Question.read(fact.text).with_vector(self.index.vector(fact.text))
            found = self.index.reader.rank(context.scope, question, Source.CATALOG, tuning.LINKS_PER_PASSAGE)
            pointers += [(rules[0].score(), each.document.reference, each.score()) for each in found.candidates]
        return pointers

    def _link_gains(self, tables: FoundTables) -> dict[str, float]:
        """How much a full link to each table, or to another entity that was asked for, adds to a rule's score."""
        likely = list(tables.scores.items())[:_BRINGING]
        gains = {
            urn: tuning.SEARCH_LINK_GAIN
            * exp((score - likely[0][1]) / tuning.TABLE_SPREAD)
            * min(1, score / tuning.GOOD_TABLE)
            for urn, score in likely
        }
        return gains | dict.fromkeys([*tables.given, *tables.not_tables], 1.0)

    def _choose(
        self, context: SearchContext, source: str, ranking: Ranking, gains: Mapping[str, float]
    ) -> list[Choice]:
        """What matched, and the facts that are filed on the likely tables."""
        reader, scope = self.index.reader, context.scope
        documents = {each.document.reference: each.document for each in ranking.candidates}
        # A fact's title is the term that it defines, which a long question names in few of its words.
        own = {
            each.document.reference: each.score() + tuning.TITLE_GAIN * (source in _FACTS and each.title_share == 1)
            for each in ranking.candidates
        }
        if gains and (source in _FACTS or self.request.entity_urns):
            documents |= {each.reference: each for each in reader.about(scope, source, gains, _FILED_POOL)}

        def score(document: Document) -> float:
            gain = max((gains.get(urn, 0.0) for urn in document.entity_urns), default=0.0)
            return own.get(document.reference, 0.0) + tuning.CITED_LINK * gain

        return sorted((Choice(each, score(each)) for each in documents.values()), key=lambda choice: -choice.score)

    def _hits(
        self, context: SearchContext, source: str, choices: list[Choice], best: float, tables: FoundTables
    ) -> list[Hit]:
        asked_for = self.index.reader.get(context.scope, source, tables.not_tables) if tables.not_tables else []
        valued = [Choice(document, ASKED_FOR) for document in asked_for]
        valued += [
            Choice(document, rule_chance(tuning.ENTRY_ODDS, place, score, best))
            for place, (document, score) in enumerate(choices)
            if score and document not in asked_for
        ]
        return self.knowledge.hits(context, source, valued[: self._most])


def _valued(picks: list[Pick], best: float) -> list[Pick]:
    return [
        pick._replace(score=rule_chance(tuning.PASSAGE_ODDS, place, pick.score, best))
        for place, pick in enumerate(picks)
    ]


def _matches(ranking: Ranking) -> bool:
    return any(each.wording or (each.closeness or 0) >= tuning.LEAST_CLOSENESS for each in ranking.candidates)


def _cited(score: float, urns: Sequence[str]) -> list[tuple[float, str, float]]:
    """A rule about many tables says little about which one is meant."""
    tables = [urn for urn in urns if urn.startswith(DATASET_PREFIX)]
    return [(score, urn, tuning.CITING_POINTER / len(tables) ** 0.5) for urn in tables]


def _each_fact_once(hits: list[Hit], picks: list[Pick]) -> tuple[list[Hit], list[Pick]]:
    """A fact that was applied to a page arrives as that page's passages, at the greater of the two values.

    One that is in conflict arrives as itself, since only its own hit can say so.
    """
    if not hits:
        return hits, picks
    values = {pick.key: pick.score for pick in picks}
    kept = []
    for hit in hits:
        said = " ".join((hit.fuller or hit.text).split())
        on_page = [pick for pick in picks if hit.reference in pick.page.fact_references]
        same = [pick for pick in on_page if pick.passage.text in said or said in pick.passage.text]
        if hit.keys.get("conflict"):
            values |= {pick.key: 0.0 for pick in same if pick.passage.text in said}
        else:
            values |= {pick.key: max(values[pick.key], hit.value) for pick in same}
        if hit.keys.get("conflict") or sum(len(pick.passage.text) + 1 for pick in same) < len(said):
            kept.append(hit)
    return kept, sorted((pick._replace(score=values[pick.key]) for pick in picks), key=lambda pick: -pick.score)
