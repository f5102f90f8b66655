"""Suggested edges: places where a page says another page's title without linking to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.config.pages import PagesSection
from tacit.knowledge.pages.cache import PageCache
from tacit.knowledge.pages.citations import plain_prose
from tacit.knowledge.pages.graph import Graph
from tacit.knowledge.pages.labels import Labels
from tacit.knowledge.pages.markdown import words
from tacit.knowledge.pages.model import Page, PageLabel
from tacit.knowledge.pages.pages import Pages
from tacit.knowledge.pages.records import batches
from tacit.store.engine import Store
from tacit.store.tables.pages import page_names

_MAX_SCANNED_CHARACTERS = 100_000
_MAX_SUGGESTIONS = 20
_SHORTEST_TITLE = 4
_CACHED_SUGGESTIONS = 60_000

_LENGTHS = sa.select(page_names.c.opening, sa.func.length(page_names.c.name)).distinct()
_TITLED = sa.select(page_names.c.name, page_names.c.page_id, page_names.c.opening)


class Suggestions:
    """A page's cost depends on its own length, not on the number of pages.

    The store is asked which of its word pairs open a title and how long those titles are, then for exactly the
    stretches of text that could be one.
    """

    def __init__(self, store: Store, settings: PagesSection, pages: Pages, labels: Labels, graph: Graph) -> None:
        self._store = store
        self._settings = settings
        self._pages = pages
        self._labels = labels
        self._graph = graph
        self._mentioned = PageCache(store, self._load, weigh=lambda ids: len(ids) + 1, capacity=_CACHED_SUGGESTIONS)

    def of(self, caller: Caller, pages: Sequence[Page]) -> dict[str, list[PageLabel]]:
        """For each page that has any, the pages that it names and does not link to."""
        if not self._settings.suggested_edges:
            return {}
        with self._store.read():
            mentioned = self._mentioned.get_many(page.id for page in pages if not page.withheld)
            targets = {page_id for ids in mentioned.values() for page_id in ids}
            labels = self._labels.of(caller, targets) if targets else {}
        visible = {page_id: [labels[each] for each in ids if each in labels] for page_id, ids in mentioned.items()}
        return {page_id: found[:_MAX_SUGGESTIONS] for page_id, found in visible.items() if found}

    def _load(self, page_ids: list[str]) -> dict[str, list[str]]:
        system = Caller.system()
        pages = self._pages.get_many(system, page_ids)
        texts = {
            page_id: words(plain_prose(f"{page.summary}\n\n{page.body[:_MAX_SCANNED_CHARACTERS]}"))
            for page_id, page in pages.items()
        }
        lengths = self._title_lengths({opening for text in texts.values() for opening in _openings(text)})
        stretches = {page_id: list(_stretches(text, lengths)) for page_id, text in texts.items()}
        titled = self._titled({name for found in stretches.values() for _, name in found})
        outgoing = self._graph.outgoing(system, pages)
        mentioned = {}
        for page_id, found in stretches.items():
            linked = {page_id, *(link.page.id for link in outgoing[page_id] if link.page)}
            # A title that several pages share points at none of them.
            named = (titled[name][0] for name in _longest_titles(found, titled) if len(titled[name]) == 1)
            mentioned[page_id] = [each for each in dict.fromkeys(named) if each not in linked]
        return mentioned

    def _title_lengths(self, openings: set[str]) -> dict[str, list[int]]:
        lengths = defaultdict(list)
        with self._store.read() as db:
            for batch in batches(openings):
                for opening, length in db.execute(_LENGTHS.where(page_names.c.opening.in_(batch))):
                    if length >= _SHORTEST_TITLE:
                        lengths[opening].append(length)
        return lengths

    def _titled(self, names: set[str]) -> dict[str, list[str]]:
        titled = defaultdict(list)
        with self._store.read() as db:
            for batch in batches(names):
                for name, page_id, opening in db.execute(_TITLED.where(page_names.c.name.in_(batch))):
                    if opening:
                        titled[name].append(page_id)
        return titled


def _openings(text: list[str]) -> list[str]:
    return [*text, *map("-".join, pairwise(text))]


def _stretches(text: list[str], lengths: dict[str, list[int]]) -> Iterator[tuple[int, str]]:
    """Where a title could stand, and its name if so: left to right, longest first."""
    joined, start = "-".join(text) + "-", 0
    for word, following in pairwise([*text, ""]):
        for length in sorted([*lengths.get(word, ()), *lengths.get(f"{word}-{following}", ())], reverse=True):
            if joined[start + length : start + length + 1] == "-":
                yield start, joined[start : start + length]
        start += len(word) + 1


def _longest_titles(stretches: list[tuple[int, str]], titled: dict[str, list[str]]) -> Iterator[str]:
    """A title inside a longer one is no mention."""
    reached = 0
    for start, name in stretches:
        if start >= reached and name in titled:
            reached = start + len(name)
            yield name
