"""Turns chosen documents into hits. Whatever can be withheld or retracted is read again from its own service."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.types import Entity
from tacit.definitions.registry import Definitions
from tacit.index.documents import Document, Source
from tacit.index.reader import IndexReader
from tacit.memory.facts import Facts
from tacit.memory.model import FactView
from tacit.pages.model import Page
from tacit.pages.pages import Pages
from tacit.query.apis.arrangement import arranged
from tacit.references import parse_mcp_reference
from tacit.search.hits import Hit, Priority, SearchContext, clip
from tacit.search.passages import excerpt
from tacit.search.selection import Choice

_LONGEST_SUMMARY = 600
_LONGEST_LISTING = 300
_SHORT_PASSAGES, _FULL_PASSAGES = 450, 1500
_SHORT_TEXT, _FULL_TEXT = 700, 4000
_MAX_DEFINITIONS = 4
_SURE_ENDPOINTS = 5


class Knowledge:
    def __init__(
        self,
        reader: IndexReader,
        catalog: Catalog,
        definitions: Definitions,
        facts: Facts,
        pages: Pages,
        passages: bool,
    ) -> None:
        self._reader = reader
        self._catalog = catalog
        self._definitions = definitions
        self._facts = facts
        self._pages = pages
        self._passages = passages

    def hits(
        self, inquiry: SearchContext, source: str, choices: Sequence[Choice], weights: Mapping[str, float]
    ) -> list[Hit]:
        caller = inquiry.caller
        by_reference = {choice.document.reference: choice for choice in choices}
        if not choices:
            return []
        if source == Source.PAGES:
            pages = self._pages.get_many(caller, by_reference)
            hits = [self._page_hit(inquiry, page, by_reference[key], weights) for key, page in pages.items()]
        elif source in (Source.MEMORY, Source.INSIGHTS):
            facts = self._facts.get_many(caller, list(by_reference))
            hits = [
                replace(_fact_hit(facts[key], choice.need), source=source, score=choice.score)
                for key, choice in by_reference.items()
                if key in facts
            ]
        elif source == Source.ENDPOINTS:
            return [_document_hit(each) for each in (self._with_lookups(inquiry, choices) if weights else choices)]
        else:
            entities = self._catalog.entities(caller, [key for key in by_reference if key.startswith("urn:")])
            hits = [_document_hit(choice, entities.get(key)) for key, choice in by_reference.items()]
        self._add_definitions(inquiry, hits)
        return hits

    def in_state(self, inquiry: SearchContext, status: str, urns: Sequence[str], limit: int) -> list[Hit]:
        """Insights by their state, among them the rejected and superseded ones that the index does not hold."""
        facts = self._facts.in_state(inquiry.caller, status, words=inquiry.question.text, urns=urns, limit=limit)
        return [_fact_hit(fact, Priority.ANSWERS) for fact in facts]

    def tables_of(self, caller: Caller, term_urns: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """The tables that carry each glossary term."""
        return {urn: entity.table_urns for urn, entity in self._catalog.entities(caller, term_urns).items()}

    def browse(self, inquiry: SearchContext, source: str, offset: int, limit: int) -> tuple[list[Hit], int]:
        if source == Source.PAGES:
            pages, total = self._pages.browse(inquiry.caller, limit=limit, offset=offset)
            return [_page_label(page) for page in pages], total
        documents, total = self._reader.browse(inquiry.scope, source, offset, limit)
        hits = self.hits(inquiry, source, [Choice(document, 0, Priority.POSSIBLE) for document in documents], {})
        return [replace(hit, text=clip(hit.text, _LONGEST_LISTING)) for hit in hits], total

    def _page_hit(self, inquiry: SearchContext, page: Page, choice: Choice, weights: Mapping[str, float]) -> Hit:
        hit = replace(_page_label(page), score=choice.score, need=choice.need)
        if not self._passages or page.withheld:
            return hit
        nearest = partial(self._reader.closest_chunk, inquiry.question, Source.PAGES, choice.document.reference)
        if choice.need == Priority.BROUGHT:
            # It is here for what it says about the tables.
            weights = {**dict.fromkeys(inquiry.table_words, 0.1), **weights}

        def with_passages(room: int, by_meaning: bool = False) -> str:
            passages = excerpt(page.title, page.body, weights, room, nearest if by_meaning else str)
            return hit.text if passages in hit.text else f"{hit.text}\n{passages}"

        fuller = with_passages(_FULL_PASSAGES, by_meaning=True) if choice.need <= Priority.ANSWERS else ""
        bare = choice.need == Priority.POSSIBLE and page.summary
        return replace(hit, text=hit.text if bare else with_passages(_SHORT_PASSAGES), fuller=fuller)

    def _with_lookups(self, inquiry: SearchContext, choices: Sequence[Choice]) -> list[Choice]:
        """Operations in the order that suits the question, with those that supply the ids they need."""
        order = arranged(inquiry.question.text, [choice.document for choice in choices])
        known = {choice.document.reference: choice for choice in choices}
        if brought := [reference for reference in order if reference not in known]:
            for document in self._reader.get(inquiry.scope, Source.ENDPOINTS, brought):
                known[document.reference] = Choice(document, choices[0].score / 2, Priority.BROUGHT)
        needs = chain([Priority.ESSENTIAL], [Priority.ANSWERS] * (_SURE_ENDPOINTS - 1), repeat(Priority.POSSIBLE))
        return [replace(known[reference], need=next(needs)) for reference in order if reference in known]

    def _add_definitions(self, inquiry: SearchContext, hits: Sequence[Hit]) -> None:
        """Executable definitions ride on the hit that owns them, those of the terms asked about first."""
        owners = {reference: hit for hit in hits for reference in (hit.reference, *hit.served)}
        asked = inquiry.question.text.lower()
        for reference, stored in self._definitions.of(inquiry.caller, list(owners)).items():
            terms = [each for each in stored if each.definition.is_term]
            terms.sort(key=lambda each: each.definition.term.lower() not in asked)
            shown = owners[reference].keys.setdefault("definitions", [])
            for each in terms[: _MAX_DEFINITIONS - len(shown)]:
                shown.append({key: value for key, value in each.to_json().items() if key != "reference"})


def _page_label(page: Page) -> Hit:
    summary = page.body if page.withheld else page.summary
    keys = {"status": page.origin, "check": page.standing and page.standing.to_json(), "flags": list(page.flags)}
    return Hit(
        Source.PAGES,
        page.id,
        page.reference,
        0,
        Priority.POSSIBLE,
        f"{page.title}\n{clip(summary, _LONGEST_SUMMARY)}".strip(),
        keys={"slug": page.slug, **keys},
        served=[*(() if page.withheld else (page.reference,)), *page.fact_references],
    )


def _fact_hit(fact: FactView, need: Priority) -> Hit:
    keys = {
        "status": str(fact.status),
        "entity_urns": list(fact.entity_urns),
        "dimension": fact.dimension,
        "captured_by": fact.captured_by,
        **fact.labels,
    }
    short = fact.text if need == Priority.ESSENTIAL else clip(fact.text, _SHORT_TEXT)
    served = () if fact.withheld else (fact.reference,)
    return Hit(fact.source, fact.id, fact.reference, 1, need, short, fact.text, keys, served=served)


def _document_hit(choice: Choice, entity: Entity | None = None) -> Hit:
    document = choice.document
    text = _entity_text(entity) if entity and entity.kind != "query" else _shown_text(document)
    reference = parse_mcp_reference(document.reference)
    return Hit(
        document.source,
        reference.id if reference else document.reference,
        document.reference,
        choice.score,
        choice.need,
        clip(text, _SHORT_TEXT),
        clip(text, _FULL_TEXT) if choice.need < Priority.POSSIBLE else "",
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
