"""Values derived from the pages, kept until any page changes in any process."""

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

import sqlalchemy as sa

from tacit.store.engine import Store

GENERATION = "pages"

Value = TypeVar("Value")


class PageCache(Generic[Value]):
    """`load` gives the values of the keys that have one. The cache starts over when it outweighs `capacity`."""

    def __init__(
        self,
        store: Store,
        load: Callable[[list[str]], Mapping[str, Value]],
        weigh: Callable[[Value], int],
        capacity: int,
    ) -> None:
        self._store = store
        self._load = load
        self._weigh = weigh
        self._capacity = capacity
        # Replaced as one, so that a slow reader can only add to the generation that it read.
        self._kept: tuple[int, dict[str, Value]] = (0, {})
        self._weight = 0

    def get_many(self, keys: Iterable[str]) -> dict[str, Value]:
        generation = self._store.generation(GENERATION)
        kept_for, kept = self._kept
        if kept_for != generation or self._weight > self._capacity:
            kept = {}
            self._kept, self._weight = (generation, kept), 0
        wanted = list(keys)
        if missing := [key for key in wanted if key not in kept]:
            loaded = self._load(missing)
            self._weight += sum(map(self._weigh, loaded.values()))
            kept.update(loaded)
        return {key: kept[key] for key in wanted if key in kept}


class PageMemo(Generic[Value]):
    """One value that is derived from all the pages."""

    def __init__(self, store: Store, load: Callable[[sa.Connection], Value]) -> None:
        self._store = store
        self._load = load
        self._kept: tuple[int, Value] | None = None

    def get(self) -> Value:
        with self._store.read() as db:
            generation, kept = self._store.generation(GENERATION), self._kept
            if kept is None or kept[0] != generation:
                kept = self._kept = (generation, self._load(db))
        return kept[1]
