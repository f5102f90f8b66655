"""Finds the passages that bear on a result, and gives them and the definitions within a budget."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import StoredDefinition
from tacit.enrichment.focus import Focus
from tacit.enrichment.pieces import Piece, Rank
from tacit.index import tuning
from tacit.index.backend import vectors_generation
from tacit.index.documents import Source
from tacit.index.index import Index, scope_of
from tacit.index.question import Question
from tacit.retrieval.picker import Asked, Pick, Picker, excerpt
from tacit.text.output import clean, without_empty
from tacit.text.terms import term_words

if TYPE_CHECKING:
    from tacit.catalog.access import Access
    from tacit.store.engine import Store

BY_SEARCH = "search"

_MAX_DEFINITIONS = 6
_PAGES_FOUND = 8
_MAX_PASSAGES = 24
# The search has already given the likeliest passages.
_SHARE_AFTER_SEARCH = 2 / 3


class Rules:
    def __init__(self, store: Store, index: Index, access: Access, picker: Picker) -> None:
        self._store = store
        self._index = index
        self._access = access
        self._picker = picker
        self._ask = lru_cache(maxsize=512)(self._rank)

    def bearing_on(self, caller: Caller, focus: Focus, references: Sequence[str]) -> list[Pick]:
        """The passages that are linked to the references, or answer the statement's words or the last question."""
        generation = self._store.generation(vectors_generation(Source.PAGES))
        if not generation:
            return []
        barred = self._access.barred(caller)
        columns = [column.name for table in focus.tables for column in focus.named_columns(table)]
        statement = self._ask(" ".join([focus.wording, *columns, *focus.functions]), False, barred, generation)
        asked = [replace(statement, gain=tuning.STATEMENT_GAIN)]
        if focus.question:
            asked.append(self._ask(focus.question, self._index.vector(focus.question) is not None, barred, generation))
        gains = dict.fromkeys(references, tuning.QUERY_LINK_GAIN)
        pages = self._picker.with_links(caller, asked, self._picker.answering(caller, asked), gains)
        dismissed = self._picker.links.dismissed(references)
        picks = [pick for pick in self._picker.best(pages, _MAX_PASSAGES) if pick.id not in dismissed]
        least = max([tuning.WEAKEST_RULE, *(tuning.WEAKEST_RULE_SHARE * pick.score for pick in picks[:1])])
        picks = [pick for pick in picks if pick.score >= least]
        # A written link wins: the best passage that has one goes before all that were inferred.
        cited = next((pick for pick in picks if not gains.keys().isdisjoint(pick.page.entity_urns)), None)
        return sorted(picks, key=lambda pick: pick is not cited)

    def _rank(self, text: str, by_meaning: bool, barred: frozenset[str], _generation: int) -> Asked:
        """Callers with the same bars share the answer."""
        question = Question.read(text).with_vector(self._index.vector(text) if by_meaning else None)
        scope = scope_of(Caller.system(), barred)
        return Asked(question, self._index.reader.rank(scope, question, Source.PAGES, _PAGES_FOUND))


def rule_pieces(
    focus: Focus, picks: Sequence[Pick], definitions: Sequence[StoredDefinition], budget: int, sent: Mapping[str, str]
) -> Iterator[Piece]:
    """Definitions that the statement names come first, then passages, then its tables' other definitions.

    A passage that was `sent` by a search gives up its room. One sent with a result keeps it, so that a repeat of that
    call brings nothing new.
    """
    if focus.question:
        budget = int(budget * _SHARE_AFTER_SEARCH)
    ranked = sorted(((_bearing(stored, focus), stored) for stored in definitions), key=lambda entry: -entry[0])
    bearing = [(score, _definition_piece(stored)) for score, stored in ranked[:_MAX_DEFINITIONS] if score]

    def takes(size: int) -> bool:
        nonlocal budget
        if size > budget:
            return False
        budget -= size
        return True

    yield from (piece for score, piece in bearing if score > 1 and takes(piece.size))
    pages: dict[str, list[Pick]] = defaultdict(list)
    for pick in (pick for pick in picks if sent.get(pick.key) != BY_SEARCH):
        own = pages[pick.page.id]
        if takes(len(pick.passage.text) + len(pick.passage.lead) + 6 if own else _page_piece([pick]).size):
            own.append(pick)
    for own in pages.values():
        if fresh := [pick for pick in own if pick.key not in sent]:
            yield _page_piece(fresh)
    yield from (piece for score, piece in bearing if score == 1 and takes(piece.size))


def _page_piece(picks: Sequence[Pick]) -> Piece:
    page = picks[0].page
    item = {"id": page.id, "slug": page.slug, "title": clean(page.title, 200), "origin": page.origin} | without_empty(
        passage=excerpt(picks, with_headings=False),
        check=page.standing and page.standing.to_json(),
        flags=list(page.flags),
    )
    served, keys = [page.reference, *page.fact_references], [pick.key for pick in picks]
    return Piece("knowledge_pages", item, Rank.KNOWLEDGE, listed=True, served=served, passages=keys)


def _definition_piece(stored: StoredDefinition) -> Piece:
    identity = f"definition:{stored.reference}:{stored.definition.term}:{stored.definition.urn}"
    return Piece(
        "definitions", stored.to_json(), Rank.KNOWLEDGE, listed=True, identity=identity, served=[stored.reference]
    )


def _bearing(stored: StoredDefinition, focus: Focus) -> int:
    definition = stored.definition
    if not definition.is_term:
        return 0
    if any(focus.words.issuperset(term_words(term)) for term in (definition.term, *definition.synonyms)):
        return 2
    return int(focus.every_column or not focus.identifiers.isdisjoint(definition.columns))
