"""Suggested edges: places where a page mentions another page's title without linking to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.config.pages import PagesSection
from tacit.pages.citations import plain_prose
from tacit.pages.graph import Graph
from tacit.pages.labels import PageLabels
from tacit.pages.markdown import words
from tacit.pages.model import Page, PageLabel
from tacit.pages.pages import Pages
from tacit.pages.records import GENERATION
from tacit.store.cache import Cached, CachedByKey
from tacit.store.engine import Store
from tacit.store.tables.pages import page_names

_MAX_SCANNED_CHARACTERS = 100_000
_MAX_SUGGESTIONS = 20
_SHORTEST_TITLE = 4
_CACHED_SUGGESTIONS = 60_000


class _Titles:
    """Every title and alias, arranged so that reading a page costs the same however many pages there are."""

    def __init__(self, db: sa.Connection) -> None:
        # A title that several pages share points at none of them.
        self._pages: dict[str, str | None] = {}
        # By a title's first word, how many words such titles have.
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for name, page_id in db.execute(sa.select(*page_names.c["name", "page_id"]).where(page_names.c.is_title)):
            if len(name) >= _SHORTEST_TITLE:
                self._pages[name] = None if name in self._pages else page_id
                self._lengths[name.partition("-")[0]].add(name.count("-") + 1)

    def said_in(self, text: list[str]) -> Iterator[str]:
        """The ids of the pages whose titles stand among these words. A title inside a longer one is no mention."""
        reached = 0
        for at, word in enumerate(text):
            for length in sorted(self._lengths.get(word, ()), reverse=True):
                if at >= reached and (name := "-".join(text[at : at + length])) in self._pages:
                    reached = at + length
                    if page_id := self._pages[name]:
                        yield page_id


class Suggestions:
    def __init__(self, store: Store, settings: PagesSection, pages: Pages, labels: PageLabels, graph: Graph) -> None:
        self._store = store
        self._settings = settings
        self._pages = pages
        self._labels = labels
        self._graph = graph
        self._titles = Cached(store, GENERATION, _Titles)
        self._mentioned = CachedByKey(
            store, GENERATION, self._load, weigh=lambda ids: len(ids) + 1, capacity=_CACHED_SUGGESTIONS
        )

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
        titles, outgoing = self._titles.get(), self._graph.outgoing(system, pages)
        mentioned = {}
        for page_id, page in pages.items():
            text = words(plain_prose(f"{page.summary}\n\n{page.body[:_MAX_SCANNED_CHARACTERS]}"))
            linked = {page_id, *(link.page.id for link in outgoing[page_id] if link.page)}
            mentioned[page_id] = [each for each in dict.fromkeys(titles.said_in(text)) if each not in linked]
        return mentioned
