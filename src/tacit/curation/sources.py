"""What there is to curate, as one caller may see it: pages' passages, habits and observations."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import StoredDefinition, rules_among
from tacit.catalog.model.facets import digest_of
from tacit.catalog.model.types import Observation, Table
from tacit.definitions.registry import Definitions
from tacit.history.habits import Habit
from tacit.history.history import History
from tacit.pages.model import Page
from tacit.pages.pages import Pages
from tacit.references import PAGE_PREFIX
from tacit.retrieval.links import Links
from tacit.review.evidence import SourceKind
from tacit.text.passages import passages

_ID_LENGTH = 10
_TABLES_AT_ONCE = 200
_MAX_PAGES = 100_000
_CANDIDATES_PER_PAGE = 8


@dataclass(frozen=True)
class CurationSource:
    """`owner` is a passage's page, or the table of a habit or observation."""

    id: str
    kind: SourceKind
    owner: str
    text: str
    heading: str = ""
    """For a passage: what it stands under, and what introduces its list or table."""
    suggestion: dict[str, Any] | None = None


@dataclass(frozen=True)
class Topic:
    """The unread sources of one page or one table, and the tables that they may be about, likeliest first."""

    title: str
    sources: Sequence[CurationSource]
    urns: Sequence[str]
    page_mark: str = ""
    """Once this id is read, this version of the page need not be cut into passages again."""


def page_mark(page: Page) -> str:
    return _id("page", page.reference, str(page.version))


def habit_source(habit: Habit) -> CurationSource:
    return CurationSource(_id("habit", habit.id), "habit", habit.urn, habit.summary, suggestion=habit.rule)


@dataclass(frozen=True)
class CurationSources:
    _catalog: Catalog
    _definitions: Definitions
    _history: History
    _pages: Pages
    _links: Links

    def find(self, caller: Caller, owner: str, source_id: str) -> CurationSource | None:
        """None if it has changed since it was handed out, or the caller may not see it."""
        if owner.startswith(PAGE_PREFIX):
            page = self._pages.find(caller, owner) if caller.sees_pages else None
            own = _passages_of(page) if page and not page.withheld else []
        else:
            table = self._catalog.table(caller, owner)
            own = self._of_table(caller, table, ()) if table else []
        return next((source for source in own if source.id == source_id), None)

    def unread_pages(self, caller: Caller, read: Collection[str]) -> list[Page]:
        """Those that are most closely tied to a table first. What came through review is curated already."""
        every = self._pages.browse(caller, limit=_MAX_PAGES)[0] if caller.sees_pages else []
        pages = [each for each in every if each.origin == "authored" and not each.withheld]
        pages = [page for page in pages if page_mark(page) not in read]
        links = self._links.of_pages(page.reference for page in pages)

        def closeness(page: Page) -> float:
            return max((link.strength for link in links[page.reference]), default=0.0) + bool(page.entity_urns)

        return sorted(pages, key=lambda page: (-closeness(page), page.slug))

    def of_page(self, page: Page, read: Collection[str]) -> Topic:
        unread = [source for source in _passages_of(page) if source.id not in read]
        strengths: Counter[str] = Counter()
        for link in self._links.of_pages([page.reference])[page.reference]:
            strengths[link.urn] = max(strengths[link.urn], round(1000 * link.strength))
        linked = [urn for urn, _ in strengths.most_common(_CANDIDATES_PER_PAGE)]
        return Topic(page.title, unread, list(dict.fromkeys([*page.entity_urns, *linked])), page_mark(page))

    def unread_on_tables(self, caller: Caller, read: Collection[str]) -> Iterator[Topic]:
        """Habits and observations that no rule speaks of yet, the caller's own drafts included."""
        for table in self.tables(caller):
            stated = self._definitions.on_tables(caller, table.urns)
            if unread := [source for source in self._of_table(caller, table, stated) if source.id not in read]:
                yield Topic(table.name, unread, [table.urn])

    def tables(self, caller: Caller) -> Iterator[Table]:
        offset, total = 0, 1
        while offset < total:
            page = self._catalog.browse(caller, limit=_TABLES_AT_ONCE, offset=offset)
            yield from page.tables
            offset, total = offset + _TABLES_AT_ONCE, page.total

    def _of_table(self, caller: Caller, table: Table, stated: Sequence[StoredDefinition]) -> list[CurationSource]:
        habits = [habit for habit in self._history.habits(caller, [table]) if not habit.is_settled_by(stated)]
        ruled = {name for each in rules_among(stated, table.urns) for name in each.definition.columns}
        ruled |= {name for each in stated for name in each.definition.markers}
        observed = [each for each in table.observations if each.column.lower() not in ruled]
        return [*map(habit_source, habits), *(_observation_source(table, each) for each in observed)]


def _id(*parts: str) -> str:
    return digest_of(*parts)[:_ID_LENGTH]


def _passages_of(page: Page) -> list[CurationSource]:
    return [
        CurationSource(
            _id("passage", page.reference, passage.id),
            "passage",
            page.reference,
            passage.text,
            " / ".join(part for part in (passage.heading, passage.lead) if part not in ("", page.title)),
        )
        for passage in passages(page.own.body)
    ]


def _observation_source(table: Table, observation: Observation) -> CurationSource:
    id_ = _id("observation", table.urn, observation.kind, observation.column)
    return CurationSource(
        id_, "observation", table.urn, observation.text, suggestion={"table": table.name, **observation.rule}
    )
