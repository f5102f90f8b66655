"""Batches the same work from concurrent threads into one round trip to the store."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass
class _Batch(Generic[Item, Outcome]):
    items: list[Item] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    error: BaseException | None = None
    done: threading.Event = field(default_factory=threading.Event)


class Batcher(Generic[Item, Outcome]):
    """Items that arrive while `work` runs go into its next run, so a run always begins after its items arrived."""

    def __init__(self, work: Callable[[list[Item]], Outcome]) -> None:
        self._work = work
        self._next: _Batch[Item, Outcome] = _Batch()
        self._joining = threading.Lock()
        self._working = threading.Lock()

    def submit(self, item: Item) -> Outcome:
        with self._joining:
            batch = self._next
            batch.items.append(item)
            leads = len(batch.items) == 1
        if leads:
            self._run(batch)
        batch.done.wait()
        if batch.error:
            raise batch.error
        return batch.outcomes[0]

    def _run(self, batch: _Batch[Item, Outcome]) -> None:
        with self._working:
            with self._joining:
                self._next = _Batch()
            try:
                batch.outcomes.append(self._work(batch.items))
            except BaseException as error:
                batch.error = error
        batch.done.set()
