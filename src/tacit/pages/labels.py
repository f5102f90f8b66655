"""The names of pages, for lists and links, without reading their text."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from tacit.access.caller import Caller
from tacit.catalog.access import Access
from tacit.claims.claims import Claims
from tacit.pages.model import PageLabel
from tacit.pages.records import GENERATION
from tacit.pages.withholding import safe_labels
from tacit.placements.placements import Placements
from tacit.store.cache import CachedByKey
from tacit.store.engine import Store
from tacit.store.rows import KEYS, batches
from tacit.store.tables.pages import pages

_CACHED_LABELS = 20_000
_NAMES = sa.select(*pages.c["id", "slug", "title", "origin", "entity_urns"]).where(pages.c.id.in_(KEYS))


@dataclass(frozen=True, slots=True)
class _Named:
    label: PageLabel
    reviewed: bool
    entity_urns: tuple[str, ...]


class PageLabels:
    def __init__(self, store: Store, access: Access, claims: Claims, placements: Placements) -> None:
        self._store = store
        self._access = access
        self._claims = claims
        self._placements = placements
        self._cache = CachedByKey(store, GENERATION, self._load, capacity=_CACHED_LABELS)

    def of(self, caller: Caller, page_ids: Iterable[str]) -> dict[str, PageLabel]:
        """In the order given. Deleted and hidden pages are absent."""
        named = self._cache.get_many(page_ids)
        barred = self._access.barred_among(caller, {urn for each in named.values() for urn in each.entity_urns})
        visible = [each for each in named.values() if barred.isdisjoint(each.entity_urns)]
        reviewed = [each.label.id for each in visible if each.reviewed]
        labels = safe_labels([each.label for each in visible], reviewed, self._claims, self._placements)
        return {label.id: label for label in labels}

    def _load(self, page_ids: list[str]) -> dict[str, _Named]:
        with self._store.read() as db:
            rows = [row for batch in batches(page_ids) for row in db.execute(_NAMES, {"keys": batch})]
        return {
            row.id: _Named(PageLabel(row.id, row.slug, row.title), row.origin == "reviewed", tuple(row.entity_urns))
            for row in rows
            if row.slug is not None
        }
