"""Finds the pages that bear on a result, and gives their key passages and definitions within a budget."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import StoredDefinition
from tacit.catalog.model.types import Table
from tacit.catalog.model.units import term_words
from tacit.enrichment.focus import Focus
from tacit.enrichment.passages import Cues, PageText, key_passage, page_text
from tacit.enrichment.pieces import Piece, Rank
from tacit.index.documents import Source
from tacit.index.writer import documents_generation
from tacit.pages.cache import GENERATION as PAGES_GENERATION
from tacit.pages.model import Page
from tacit.text.output import clean, present

if TYPE_CHECKING:
    from tacit.index.index import Index
    from tacit.pages.pages import Pages
    from tacit.store.engine import Store

MAX_PAGES = 5
_MAX_DEFINITIONS = 6
_MOST_CITING = 30
_MAX_LOOKUPS = 8
_FOUND_PER_LOOKUP = 6
_CALENDAR_WORDS = "fiscal financial year quarter calendar"
_CALENDAR = re.compile(r"\b(?:fiscal|financial|reporting|retail|accounting) (?:year|quarter|calendar)", re.IGNORECASE)
_DEFINES_CALENDAR = re.compile(rf"{_CALENDAR.pattern}[^.]{{0,30}}\b(?:starts?|begins?|runs?|ends?)\b", re.IGNORECASE)
_CALENDAR_CUES = Cues(words=frozenset({"start", "begin", "run", "end"}))


class Rule(NamedTuple):
    page: Page
    text: PageText
    passage: str


class Rules:
    """Candidates are looked up as the system, so that callers share the answers. Each is then read as the caller."""

    def __init__(self, store: Store, index: Index, pages: Pages) -> None:
        self._store = store
        self._index = index
        self._pages = pages
        self._lookup = lru_cache(maxsize=4096)(self._look_up)
        self._citing = lru_cache(maxsize=1024)(self._look_up_citing)

    def bearing_on(self, caller: Caller, focus: Focus, references: Sequence[str], owners: Iterable[str]) -> list[Rule]:
        """Pages that cite one of the references, own a definition on the tables, or speak of the columns in use."""
        cues = Cues.of(focus)
        cited = {*owners, *self._citing(frozenset(references), self._store.generation(PAGES_GENERATION))}
        scores, rules = [], []
        for reference, page in self._pages.get_many(caller, cited.union(self._by_words(focus))).items():
            text = page_text(page.title, page.summary, page.body)
            cites = reference in cited or any(urn in page.entity_urns for urn in references)
            on_calendar = focus.spans_months and _sets_calendar(page, text, cites=cites)
            named = any(focus.words.issuperset(term) for term in map(term_words, (page.title, *page.terms)) if term)
            if cites or on_calendar or any(named or _speaks_of(page, text, table, cues) for table in focus.tables):
                bearing, passage = key_passage(text, _CALENDAR_CUES if on_calendar else cues)
                scores.append(bearing + 6 * on_calendar + 6 * named + cites)
                rules.append(Rule(page, text, passage))
        overlaps = focus.overlaps([rule.text.vocabulary | rule.text.title_words for rule in rules])
        order = sorted(range(len(rules)), key=lambda n: (-scores[n] - 3 * overlaps[n], rules[n].page.slug))
        return [rules[position] for position in order]

    def _look_up_citing(self, references: frozenset[str], _generation: int) -> list[str]:
        return [page.reference for page in self._pages.citing(Caller.system(), references, limit=_MOST_CITING)]

    def _by_words(self, focus: Focus) -> list[str]:
        lookups = [_CALENDAR_WORDS] if focus.spans_months else []
        if focus.wording and not focus.tables:
            lookups.append(" ".join(sorted(focus.words)))
        lookups += [f"{table.short_name} table" for table in focus.tables[:3]]
        lookups += [
            " ".join([table.short_name, column.name, *(column.values.values[:6] if column.values else ())])
            for table in focus.tables
            for column in focus.named_columns(table)
            if not column.name.lower().endswith("id")
        ]
        generation = self._store.generation(documents_generation(Source.PAGES))
        if not generation:
            return []
        return list(
            dict.fromkeys(found for words in lookups[:_MAX_LOOKUPS] for found in self._lookup(words, generation))
        )

    def _look_up(self, words: str, _generation: int) -> list[str]:
        found = self._index.find(Caller.system(), words, Source.PAGES, limit=_FOUND_PER_LOOKUP, ranking="lexical")
        return [match.document.reference for match in found]


def rule_pieces(
    focus: Focus, rules: Sequence[Rule], definitions: Sequence[StoredDefinition], budget: int
) -> Iterator[Piece]:
    """Definitions that the statement names come first, then pages, then its tables' other definitions."""
    ranked = sorted(((_bearing(stored, focus), stored) for stored in definitions), key=lambda entry: -entry[0])
    bearing = [(score, _definition_piece(stored)) for score, stored in ranked[:_MAX_DEFINITIONS] if score]
    pieces = [piece for score, piece in bearing if score > 1]
    pieces += [_page_piece(rule) for rule in rules[:MAX_PAGES]]
    pieces += [piece for score, piece in bearing if score == 1]
    for piece in pieces:
        if piece.size <= budget:
            budget -= piece.size
            yield piece


def _page_piece(rule: Rule) -> Piece:
    page = rule.page
    item = {"id": page.id, "slug": page.slug, "title": clean(page.title, 200), "origin": page.origin} | present(
        passage=rule.passage,
        check=page.standing and page.standing.to_json(),
        flags=list(page.flags),
    )
    served = [page.reference, *page.fact_references]
    return Piece("knowledge_pages", item, Rank.KNOWLEDGE, listed=True, identity=f"page:{page.id}", served=served)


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


def _sets_calendar(page: Page, text: PageText, *, cites: bool) -> bool:
    """A calendar that is tied to no table holds for all of them."""
    return (cites or not _cites_tables(page)) and _defines_calendar(" ".join([page.title, *page.terms]), text)


@lru_cache(maxsize=1024)
def _defines_calendar(heading: str, text: PageText) -> bool:
    return bool(_CALENDAR.search(heading)) or any(_DEFINES_CALENDAR.search(each.text) for each in text.passages[:12])


def _cites_tables(page: Page) -> bool:
    return any(urn.startswith("urn:li:dataset:") for urn in page.entity_urns)


def _speaks_of(page: Page, text: PageText, table: Table, cues: Cues) -> bool:
    """Without a link, ordinary words such as `orders` and `status` are not enough: the page must mean this data."""
    short = table.short_name.lower()
    if short in text.vocabulary and _names_table(page.summary, page.body, table.name, short):
        return True
    if text.vocabulary.isdisjoint(cues.used_columns) or _cites_tables(page):
        return False
    for passage in text.passages:
        if not (columns := passage.names & cues.used_columns):
            continue
        with_values = len(passage.names & cues.values) >= 2
        in_formula = len(columns) >= 2 and "=" in passage.text
        by_identifier = any("_" in name and not name.endswith("_id") for name in columns)
        if with_values or in_formula or by_identifier or _names_with_table(passage.text, short, columns):
            return True
    return False


def _names_with_table(text: str, short: str, columns: Iterable[str]) -> bool:
    """As people write of a file: "Fare in Day Tickets", or "the fare column of tickets"."""
    if not re.search(rf"\b{'[ _-]'.join(map(re.escape, short.split('_')))}\b", text, re.IGNORECASE):
        return False
    names = "|".join(map(re.escape, columns))
    marked = rf"`(?:{names})`|\b(?:{names})\W{{1,3}}(?:column|field)\b|\b(?:column|field)\W{{1,3}}(?:{names})\b"
    return "_" in short or bool(re.search(marked, text, re.IGNORECASE))


@lru_cache(maxsize=1024)
def _names_table(summary: str, body: str, name: str, short: str) -> bool:
    word, qualified = re.escape(short), re.escape(".".join(name.split(".")[-2:]))
    forms = rf"\b{qualified}\b|`{word}`|\*\*{word}\*\*|\b{word} table\b|\btable {word}\b|\bFROM {word}\s+WHERE\b"
    return bool(re.search(rf"\b{word}\b" if "_" in short else forms, f"{summary}\n{body}", re.IGNORECASE))
