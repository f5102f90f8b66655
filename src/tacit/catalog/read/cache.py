"""Caches what was read from the catalog, until the store's counters say that it changed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from tacit.catalog.model.facets import Facet
from tacit.catalog.model.locator import UrnLocator
from tacit.catalog.model.naming import Naming
from tacit.catalog.model.progress import CRAWL_PREFIX
from tacit.catalog.read.loading import Variants, load_facets, load_tables
from tacit.query.instances import GENERATION as CONNECTIONS_GENERATION
from tacit.store.engine import Store
from tacit.store.tables.catalog import sources

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

GENERATION = "catalog"
NAMES_GENERATION = "catalog.names"
"""Changes only when entries, their locations or their links do: not with each new description or sample."""

_MAX_CACHED = 3000


class ReadCache:
    """Cached reads of one generation, bounded in number. Safe to share between threads."""

    def __init__(self, store: Store, generation: int) -> None:
        self.generation = generation
        self.store = store
        self._cached: dict[Hashable, dict[Any, Any]] = {}

    def each(
        self, kind: Hashable, keys: Collection[K], read: Callable[[sa.Connection, list[K]], Mapping[K, T]]
    ) -> dict[K, T]:
        """Reads the keys that are not cached, in one batch. Those that `read` does not know are left out."""
        cached = self._cached.setdefault(kind, {})
        if missing := [key for key in keys if key not in cached]:
            with self.store.read() as db:
                loaded = read(db, missing)
            if len(cached) > _MAX_CACHED:
                cached = self._cached[kind] = {key: cached[key] for key in keys if key in cached}
            cached.update({key: loaded.get(key) for key in missing})
        return {key: value for key in keys if (value := cached[key]) is not None}

    def one(self, kind: Hashable, key: Hashable, read: Callable[[sa.Connection], T]) -> T:
        return self.each(kind, [key], lambda db, _: {key: read(db)})[key]


@dataclass(frozen=True)
class Snapshot:
    locator: UrnLocator
    memo: ReadCache
    names: ReadCache
    """For answers that rest only on which entries exist, where they are and what they link to."""

    def tables(self, urns: Collection[str]) -> dict[str, Variants]:
        """By canonical URN."""
        return self.memo.each("tables", urns, lambda db, missing: load_tables(db, self.locator, missing))

    def facets(self, urns: Collection[str]) -> dict[str, Facet]:
        return self.memo.each("facets", urns, load_facets)


class Snapshots:
    def __init__(self, store: Store, naming: Naming) -> None:
        self._store = store
        self._naming = naming
        self._latest: tuple[int, Snapshot] | None = None

    def current(self) -> Snapshot:
        generation, connections = self._store.generations(GENERATION, CONNECTIONS_GENERATION)
        latest = self._latest[1] if self._latest and self._latest[0] == connections else None
        if latest and latest.memo.generation == generation:
            return latest
        with self._store.read() as db:
            names = self._store.generation(NAMES_GENERATION) if generation >= 0 else generation
            crawls = db.execute(sa.select(sources.c.source, sources.c.catalogs).where(sources.c.catalogs.is_not(None)))
            catalogs = {source.removeprefix(CRAWL_PREFIX): found for source, found in crawls}
            snapshot = Snapshot(
                UrnLocator(self._naming.schemes(), catalogs, self._naming.storage_connections()),
                ReadCache(self._store, generation),
                latest.names if latest and latest.names.generation == names else ReadCache(self._store, names),
            )
        # A negative generation belongs to a transaction that has not committed.
        if min(generation, connections) >= 0:
            self._latest = connections, snapshot
        return snapshot
