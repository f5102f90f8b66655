"""In-memory caches of what the store holds. Each is dropped when any process commits `store.bump(name)`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import sqlalchemy as sa

from tacit.store.engine import Store

Value = TypeVar("Value")


@dataclass
class Cached(Generic[Value]):
    """One value, loaded on first use. Safe to share between threads."""

    store: Store
    name: str
    load: Callable[[sa.Connection], Value]
    _entry: tuple[int, Value] | None = field(default=None, init=False)

    def get(self) -> Value:
        generation, entry = self.store.generation(self.name), self._entry
        if entry is None or entry[0] != generation:
            with self.store.read() as db:
                entry = self._entry = generation, self.load(db)
        return entry[1]


@dataclass
class CachedByKey(Generic[Value]):
    """`load` returns the values of those keys that have one. The cache is emptied once it outweighs `capacity`."""

    store: Store
    name: str
    load: Callable[[list[str]], Mapping[str, Value]]
    capacity: int
    weigh: Callable[[Value], int] = lambda _: 1
    # Replaced as one, so that a slow reader can only add to the generation that it read.
    _entries: tuple[int, dict[str, Value]] = field(default_factory=lambda: (0, {}), init=False)
    _weight: int = field(default=0, init=False)

    def get_many(self, keys: Iterable[str]) -> dict[str, Value]:
        generation = self.store.generation(self.name)
        cached_for, cached = self._entries
        if cached_for != generation or self._weight > self.capacity:
            cached = {}
            self._entries, self._weight = (generation, cached), 0
        wanted = list(keys)
        if missing := [key for key in wanted if key not in cached]:
            loaded = self.load(missing)
            self._weight += sum(map(self.weigh, loaded.values()))
            cached.update(loaded)
        return {key: cached[key] for key in wanted if key in cached}
