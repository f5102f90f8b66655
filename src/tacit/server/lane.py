"""Runs short calls back to back on one thread, and audits them in one commit.

With a plain thread pool, `fetch` serves about a quarter fewer calls a second (`benchmarks.server_speed throughput`).
"""

import asyncio
import contextlib
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Generic, TypeVar

Ran = TypeVar("Ran")
Answer = TypeVar("Answer")

_STALL_SECONDS = 0.02
_MAX_BATCH = 32


class Lane(Generic[Ran, Answer]):
    """Each job is run, and then all that have run are finished together.

    When nothing has moved for a moment, another thread takes up the rest, so a slow job holds up only itself.
    """

    def __init__(self, pool: Executor, finish: Callable[[Sequence[Ran]], Sequence[Answer]]) -> None:
        self._pool = pool
        self._finish = finish
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Callable[[], Ran], asyncio.Future[Answer]]] = deque()
        self._ran: list[tuple[Ran, asyncio.Future[Answer]]] = []
        self._workers = 0
        self._steps = 0
        self._watching = False

    def submit(self, job: Callable[[], Ran]) -> asyncio.Future[Answer]:
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Answer] = loop.create_future()
        with self._lock:
            self._waiting.append((job, answer))
            if not self._workers:
                self._add_worker()
        if not self._watching:
            self._watch(None)
        return answer

    def _add_worker(self) -> None:
        self._pool.submit(self._work)
        self._workers += 1

    def _watch(self, steps_before: int | None) -> None:
        with self._lock:
            self._watching = bool(self._workers)
            if self._steps == steps_before and (self._waiting or self._ran):
                self._add_worker()
        if self._watching:
            asyncio.get_running_loop().call_later(_STALL_SECONDS, self._watch, self._steps)

    def _work(self) -> None:
        while True:
            with self._lock:
                self._steps += 1
                if self._waiting and len(self._ran) < _MAX_BATCH:
                    next_job, ran = self._waiting.popleft(), []
                elif self._ran:
                    next_job, ran, self._ran = None, self._ran, []
                else:
                    self._workers -= 1
                    return
            if next_job:
                self._run(*next_job)
            else:
                self._answer(*zip(*ran, strict=True))

    def _run(self, job: Callable[[], Ran], answer: asyncio.Future[Answer]) -> None:
        try:
            result = job()
        except Exception as error:
            _on_loop(answer.get_loop(), answer.set_exception, error)
        else:
            with self._lock:
                self._ran.append((result, answer))

    def _answer(self, results: Sequence[Ran], answers: Sequence[asyncio.Future[Answer]]) -> None:
        loop = answers[0].get_loop()
        try:
            _on_loop(loop, _set_results, answers, self._finish(results))
        except Exception as error:
            for answer in answers:
                _on_loop(loop, answer.set_exception, error)


def _set_results(answers: Sequence[asyncio.Future[Answer]], values: Sequence[Answer]) -> None:
    for answer, value in zip(answers, values, strict=True):
        answer.set_result(value)


def _on_loop(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *arguments: object) -> None:
    # A server that is stopping still audits its calls, with no one left to answer.
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *arguments)
