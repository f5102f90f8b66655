"""Packs the next unread sources, and the tables that they may be about, into one result."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from tacit.access.caller import Caller
from tacit.catalog.catalog import Catalog
from tacit.catalog.model.definitions import rules_among
from tacit.catalog.model.types import Table
from tacit.catalog.model.units import units_to_show
from tacit.curation.progress import CurationProgress
from tacit.curation.sources import CurationSource, CurationSources, Topic
from tacit.definitions.registry import Definitions
from tacit.search.table_text import FULL, describe, query_name
from tacit.text.output import clean, json_size, without_empty

# Of a batch's room. A model reads less closely in a longer text, and the tables need the rest.
_TEXT_SHARE = 1 / 3
_MAX_OTHER_TABLES = 300
# What one more page and its tables are likely to need.
_TOPIC_CHARACTERS = 6000
# More than an agent reads in one conversation.
MANY_PAGES = 100


@dataclass
class _Packing:
    room: int
    text_room: int
    items: list[dict[str, Any]] = field(default_factory=list)
    tables: dict[str, str] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)
    served: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CurationBatch:
    data: dict[str, Any]
    served: list[str]


@dataclass(frozen=True)
class Batches:
    _catalog: Catalog
    _definitions: Definitions
    _sources: CurationSources
    _progress: CurationProgress

    def next(self, caller: Caller, *, limit: int, room: int) -> CurationBatch:
        """At most `limit` pages or tables.

        Pages come first, since their rules settle most habits and observations, unless there are too many to finish.
        """
        read, packing = self._progress.read_ids(), _Packing(room, int(room * _TEXT_SHARE))
        pages = self._sources.unread_pages(caller, read)
        remaining = {"pages": len(pages)}

        def pack_pages() -> None:
            topics = (self._sources.of_page(page, read) for page in pages)
            remaining["pages"] -= self._pack(caller, topics, packing, limit)
            if packing.items:
                self._add_other_tables(caller, packing)

        def pack_tables() -> None:
            topics = list(self._sources.unread_on_tables(caller, read))
            remaining["tables"] = len(topics) - self._pack(caller, topics, packing, limit)

        for pack in (pack_tables, pack_pages) if len(pages) > MANY_PAGES else (pack_pages, pack_tables):
            if not packing.items:
                pack()
        if not packing.items:
            return CurationBatch({}, [])
        data = {"batch": self._progress.hand_out(packing.owners), "items": packing.items}
        tables = list(packing.tables.values())
        return CurationBatch(data | without_empty(tables=tables, remaining=without_empty(remaining)), packing.served)

    def _pack(self, caller: Caller, topics: Iterable[Topic], packing: _Packing, limit: int) -> int:
        """Gives how many topics are dealt with. One is cut only if it would not fit a batch of its own."""
        taken = 0
        for topic in topics:
            if topic.sources:
                fitting = list(_within(topic.sources, packing.text_room))
                is_whole = len(fitting) == len(topic.sources)
                if packing.items and (not is_whole or len(packing.items) >= limit or packing.room < _TOPIC_CHARACTERS):
                    break
                self._add(caller, replace(topic, sources=fitting or topic.sources[:1]), packing)
                if fitting != topic.sources and len(topic.sources) > 1:
                    break
                if topic.page_mark:
                    packing.owners[topic.page_mark] = topic.sources[0].owner
            taken += 1
        return taken

    def _add(self, caller: Caller, topic: Topic, packing: _Packing) -> None:
        found = self._catalog.tables(caller, topic.urns)
        candidates = list({found[urn].urn: found[urn] for urn in topic.urns if urn in found}.values())
        item: dict[str, Any] = {"page" if topic.page_mark else "table": clean(topic.title, 200)}
        item["sources"] = list(_shown(topic.sources))
        if topic.page_mark and candidates:
            item["candidate_tables"] = [query_name(table) for table in candidates]
        packing.items.append(item)
        packing.room -= json_size(item)
        packing.text_room -= json_size(item)
        packing.owners |= {source.id: source.owner for source in topic.sources}
        packing.served += [topic.sources[0].owner] if topic.page_mark else []
        for table in candidates:
            self._add_table(caller, table, packing)

    def _add_other_tables(self, caller: Caller, packing: _Packing) -> None:
        """An inferred link can miss, so a catalog that is small enough goes along whole."""
        others = list(islice(self._sources.tables(caller), _MAX_OTHER_TABLES + 1))
        for table in others if len(others) <= _MAX_OTHER_TABLES else ():
            self._add_table(caller, table, packing)

    def _add_table(self, caller: Caller, table: Table, packing: _Packing) -> None:
        if table.urn in packing.tables:
            return
        stated = self._definitions.on_tables(caller, table.urns)
        units = {name: each.unit.name for name, each in units_to_show(table, stated).items()}
        rules = [each.definition.instruction for each in rules_among(stated, table.urns)]
        terms = (f"\nTerm: {clean(each.definition.instruction)}" for each in stated if each.definition.is_term)
        text = "".join(chain([describe(table, (), units, rules, FULL)], terms))
        if json_size(text) < packing.room:
            packing.tables[table.urn] = text
            packing.room -= json_size(text) + 1


def _within(sources: Iterable[CurationSource], room: int) -> Iterator[CurationSource]:
    for source, shown in zip(sources, _shown(sources), strict=True):
        room -= json_size(shown) + 1
        if room < 0:
            return
        yield source


def _shown(sources: Iterable[CurationSource]) -> Iterator[dict[str, Any]]:
    heading = ""
    for source in sources:
        yield without_empty(
            id=source.id,
            under=clean(source.heading) if source.heading != heading else "",
            **{source.kind: clean(source.text)},
            suggestion=source.suggestion,
        )
        heading = source.heading
