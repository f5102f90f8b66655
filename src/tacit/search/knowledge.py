"""Turns chosen documents into hits. Whatever can be withheld or retracted is read again from its own service."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.semantics import METRIC_PREFIXES
from tacit.catalog.model.types import Entity
from tacit.definitions.registry import Definitions
from tacit.history.history import History
from tacit.index import tuning
from tacit.index.documents import Document, Source
from tacit.index.reader import IndexReader
from tacit.memory.facts import Facts
from tacit.memory.model import FactView
from tacit.metrics.service import MetricService
from tacit.pages.model import Page
from tacit.pages.pages import Pages
from tacit.query.apis.arrangement import arranged
from tacit.references import parse_mcp_reference
from tacit.retrieval.picker import Pick
from tacit.search.hits import Hit, SearchContext
from tacit.search.precedents import example_hits
from tacit.text.output import clean_whole, clip
from tacit.text.passages import Passage

_LONGEST_SUMMARY = 600
_LONGEST_LISTING = 300
_SHORT_TEXT, _FULL_TEXT = 700, 4000
_MAX_DEFINITIONS = 4
_MAX_METRIC_CALLS, _MAX_DIMENSIONS = 2, 8
# Up to this many pages, a brief's map has room for all their titles.
_FEW_PAGES = 25


class Choice(NamedTuple):
    document: Document
    score: float


@dataclass(frozen=True)
class Knowledge:
    _reader: IndexReader
    _catalog: Catalog
    _definitions: Definitions
    _history: History
    _facts: Facts
    _pages: Pages
    _metrics: MetricService
    _passages: bool

    def hits(self, context: SearchContext, source: str, choices: Sequence[Choice]) -> list[Hit]:
        """For any source but pages and tables. Each choice's score is its value."""
        caller = context.caller
        by_reference = {choice.document.reference: choice for choice in choices}
        if not choices:
            return []
        if source == Source.PAST_QUERIES:
            return self.examples(context, choices, len(choices))
        if source == Source.ENDPOINTS:
            return list(map(_document_hit, self._with_lookups(context, choices) if context.question.text else choices))
        if source in (Source.MEMORY, Source.INSIGHTS):
            facts = self._facts.get_many(caller, list(by_reference))
            hits = [
                replace(_fact_hit(facts[key], choice.score), source=source)
                for key, choice in by_reference.items()
                if key in facts
            ]
        else:
            entities = self._catalog.entities(caller, [key for key in by_reference if key.startswith("urn:")])
            hits = [_document_hit(choice, entities.get(key)) for key, choice in by_reference.items()]
        self._add_definitions(context, hits)
        return hits

    def examples(self, context: SearchContext, valued: Iterable[tuple[Document, float]], most: int) -> list[Hit]:
        return list(islice(example_hits(self._history, context.caller, valued), most))

    def page_labels(self, context: SearchContext, pages: Sequence[Page]) -> list[Hit]:
        """A hit for each page, holding its title and summary, to which its passages are added."""
        labels = list(map(_page_label, {page.id: page for page in pages}.values()))
        self._add_definitions(context, labels)
        return labels

    def deliverable(self, picks: list[Pick]) -> list[Pick]:
        """With passages switched off, a page is given by its title and summary alone."""
        if self._passages:
            return picks
        return [pick._replace(passage=Passage("", "", clip(pick.page.summary, _LONGEST_SUMMARY))) for pick in picks]

    def titles_if_few(self, context: SearchContext, total: int, known: Sequence[str]) -> list[str]:
        if not len(known) < total <= _FEW_PAGES:
            return []
        return [page.title for page in self._pages.browse(context.caller, limit=total)[0] if page.title not in known]

    def in_state(self, context: SearchContext, status: str, urns: Sequence[str], limit: int) -> list[Hit]:
        """Insights by their state, among them the rejected and superseded ones that the index does not hold."""
        facts = self._facts.in_state(context.caller, status, words=context.question.text, urns=urns, limit=limit)
        return [_fact_hit(fact, 1) for fact in facts]

    def tables_of_terms(self, caller: Caller, references: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """The tables that carry each of the glossary terms among these."""
        terms = [reference for reference in references if reference.startswith("urn:li:glossaryTerm:")]
        return (
            {urn: entity.table_urns for urn, entity in self._catalog.entities(caller, terms).items()} if terms else {}
        )

    def browse(self, context: SearchContext, source: str, offset: int, limit: int) -> tuple[list[Hit], int]:
        if source == Source.PAGES:
            pages, total = self._pages.browse(context.caller, limit=limit, offset=offset)
            return [_page_label(page) for page in pages], total
        documents, total = self._reader.browse(context.scope, source, offset, limit)
        hits = self.hits(context, source, [Choice(document, 0) for document in documents])
        return [replace(hit, text=clip(hit.text, _LONGEST_LISTING)) for hit in hits], total

    def _with_lookups(self, context: SearchContext, choices: Sequence[Choice]) -> list[Choice]:
        """Operations in the order that suits the question, with those that supply the ids they need."""
        known = {choice.document.reference: choice.document for choice in choices}
        order = arranged(context.question.text, list(known.values()))
        if brought := [reference for reference in order if reference not in known]:
            known |= {each.reference: each for each in self._reader.get(context.scope, Source.ENDPOINTS, brought)}
        documents = [known[reference] for reference in order if reference in known]
        return [Choice(each, choices[0].score / (1 + place)) for place, each in enumerate(documents)]

    def _add_definitions(self, context: SearchContext, hits: Sequence[Hit]) -> None:
        """Executable definitions ride on the hit that owns them, those of the terms asked about first."""
        owners = {reference: hit for hit in hits for reference in (hit.reference, *hit.served)}
        asked = context.question.text.lower()
        measures = {reference: "" for reference in owners if reference.startswith(METRIC_PREFIXES)}
        for reference, stored in self._definitions.of(context.caller, list(owners)).items():
            terms = [each for each in stored if each.definition.is_term]
            terms.sort(key=lambda each: each.definition.term.lower() not in asked)
            shown = owners[reference].keys.setdefault("definitions", [])
            for each in terms[: _MAX_DEFINITIONS - len(shown)]:
                shown.append({key: value for key, value in each.to_json().items() if key != "reference"})
                if each.definition.kind == "measure":
                    measures.setdefault(reference, each.definition.term)
        for reference in [each for each in owners if asked and each in measures][:_MAX_METRIC_CALLS]:
            usage = self._metrics.usage(context.caller, reference, measures[reference], most=_MAX_DIMENSIONS)
            owners[reference].keys.update(usage)


def _page_label(page: Page) -> Hit:
    summary = page.body if page.withheld else page.summary
    keys = {"status": page.origin, "check": page.standing and page.standing.to_json(), "flags": list(page.flags)}
    return Hit(
        Source.PAGES,
        page.id,
        page.reference,
        0,
        clean_whole(f"{page.title}\n{summary if page.withheld else clip(summary, _LONGEST_SUMMARY)}".strip()),
        keys={"slug": page.slug, **keys},
        served=[*(() if page.withheld else (page.reference,)), *page.fact_references],
    )


def _fact_hit(fact: FactView, value: float) -> Hit:
    keys = {
        "status": str(fact.status),
        "entity_urns": list(fact.entity_urns),
        "dimension": fact.dimension,
        "captured_by": fact.captured_by,
        **fact.labels,
    }
    text = clean_whole(fact.text)
    short = text if value >= tuning.LIKELY_PAGE else clip(text, _SHORT_TEXT)
    served = () if fact.withheld else (fact.reference,)
    return Hit(fact.source, fact.id, fact.reference, value, short, text, keys, served=served)


def _document_hit(choice: Choice, entity: Entity | None = None) -> Hit:
    document = choice.document
    text = clean_whole(_entity_text(entity) if entity and entity.kind != "query" else _shown_text(document))
    reference = parse_mcp_reference(document.reference)
    return Hit(
        document.source,
        reference.id if reference else document.reference,
        document.reference,
        choice.score,
        clip(text, _SHORT_TEXT),
        clip(text, _FULL_TEXT),
        dict(document.payload.get("hit", {})),
        served=()
        if document.source == Source.ENDPOINTS
        else (document.reference, *(entity.knowledge if entity else ())),
    )


def _shown_text(document: Document) -> str:
    return str(document.payload.get("shown") or f"{document.title}\n{document.text}".strip())


def _entity_text(entity: Entity) -> str:
    also = f" (also: {', '.join(entity.synonyms)})" if entity.synonyms else ""
    warning = f"DEPRECATED. {entity.deprecation.note}" if entity.deprecation else ""
    return "\n".join(filter(None, (entity.name + also, warning, entity.description)))
