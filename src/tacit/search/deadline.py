"""Asks the sources of one search, so that one that is slow or failing costs only its own part."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import TypeVar

from tacit.errors import TacitError
from tacit.store.engine import Store, StoreUnavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

_THREADS = 128
_HEAD_START_SECONDS = 0.2
# What later steps still get when an earlier one has used up the time.
_GRACE_SECONDS = 1.0
# A source with this many calls still hanging is not asked again until one of them returns.
_MAX_OVERDUE = 2


class Sources:
    """Shared by all searches of a process."""

    def __init__(self, store: Store, seconds: float) -> None:
        self.store = store
        self.seconds = seconds
        self.pool = ThreadPoolExecutor(_THREADS, "tacit-search")
        self.lock = threading.Lock()
        self.overdue: Counter[str] = Counter()


class Deadline:
    """One search's time. `missing` says which sources did not answer, and why; they are not asked again."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._ends = time.monotonic() + sources.seconds
        self._running: set[str] = set()
        self._abandoned: set[str] = set()
        self.missing: dict[str, str] = {}

    def gather(self, steps: Mapping[str, Callable[[], T]]) -> dict[str, T]:
        """Steps take a millisecond or so, which one thread does best. The rest get their own once it lags."""
        sources = self._sources
        self.missing |= {name: "is not answering" for name in steps if sources.overdue[name] >= _MAX_OVERDUE}
        queue = deque((name, step) for name, step in steps.items() if name not in self.missing)
        results: dict[str, T] = {}
        if not queue:
            return results
        work = sources.store.carrying_pin(partial(self._work, queue, results))
        workers = [sources.pool.submit(work)]
        if wait(workers, min(_HEAD_START_SECONDS, sources.seconds / 2)).not_done:
            workers += [sources.pool.submit(work) for _ in range(len(queue))]
            wait(workers, max(self._ends - time.monotonic(), min(_GRACE_SECONDS, sources.seconds)))
        with sources.lock:
            queue.clear()
            answered = dict(results)
            for name in steps.keys() - answered.keys() - self.missing.keys():
                self.missing[name] = "did not answer in time"
                if name in self._running:
                    self._abandoned.add(name)
                    sources.overdue[name] += 1
        for worker in workers:
            if worker.done():
                worker.result()
        return answered

    def _work(self, queue: deque[tuple[str, Callable[[], T]]], results: dict[str, T]) -> None:
        with self._sources.store.read():
            for name, step in _taking(queue):
                self._running.add(name)
                try:
                    results[name] = step()
                except StoreUnavailable:
                    raise
                except Exception as error:
                    log.warning("Search source %s failed: %s", name, error, exc_info=not isinstance(error, TacitError))
                    self.missing[name] = "failed"
                finally:
                    with self._sources.lock:
                        self._running.discard(name)
                        if name in self._abandoned:
                            self._sources.overdue[name] -= 1


def _taking(queue: deque[T]) -> Iterator[T]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()
