"""The names of pages, for lists and links, without reading their text."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.knowledge.pages.cache import PageCache
from tacit.knowledge.pages.model import PageLabel
from tacit.knowledge.pages.records import Records, batches
from tacit.knowledge.pages.visibility import Visibility
from tacit.knowledge.pages.withholding import label_when_withheld
from tacit.memory.claims.services import Claims
from tacit.store.engine import Store
from tacit.store.tables.pages import pages

_CACHED_LABELS = 20_000


@dataclass(frozen=True, slots=True)
class _Named:
    label: PageLabel
    when_withheld: PageLabel
    entity_urns: tuple[str, ...]


class Labels:
    def __init__(self, store: Store, records: Records, visibility: Visibility, claims: Claims) -> None:
        self._store = store
        self._records = records
        self._visibility = visibility
        self._claims = claims
        self._cache = PageCache(store, self._load, weigh=lambda _: 1, capacity=_CACHED_LABELS)

    def of(self, caller: Caller, page_ids: Iterable[str]) -> dict[str, PageLabel]:
        """In the order given. Deleted and hidden pages are absent."""
        named = self._cache.get_many(page_ids)
        barred = self._visibility.barred_among(caller, {urn for each in named.values() for urn in each.entity_urns})
        telling = [each.label.reference for each in named.values() if each.when_withheld is not each.label]
        withheld = self._claims.withheld(telling) if telling else ()
        return {
            page_id: each.when_withheld if each.label.reference in withheld else each.label
            for page_id, each in named.items()
            if barred.isdisjoint(each.entity_urns)
        }

    def _load(self, page_ids: list[str]) -> dict[str, _Named]:
        columns = sa.select(pages.c.id, pages.c.slug, pages.c.title, pages.c.properties)
        named = {}
        with self._store.read() as db:
            filed_on = self._records.filed_on(page_ids)
            for batch in batches(page_ids):
                for row in db.execute(columns.where(pages.c.id.in_(batch), pages.c.slug.is_not(None))):
                    label = PageLabel(row.id, row.slug, row.title)
                    named[row.id] = _Named(label, label_when_withheld(label, row.properties), tuple(filed_on[row.id]))
        return named
