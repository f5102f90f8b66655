"""Tells work in one thread that its caller, in another, has given up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tacit.errors import Cancelled


class Cancellation:
    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []

    @property
    def cancelled(self) -> bool:
        return self._event.is_set()

    def cancel(self) -> None:
        """Runs the registered callbacks in this thread; they may block."""
        with self._lock:
            self._event.set()
            callbacks = list(self._callbacks)
        for callback in callbacks:
            callback()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled("The call was cancelled by the client.")

    def wait(self, seconds: float) -> bool:
        """Sleeps, waking early on cancellation. Returns whether it was cancelled."""
        return self._event.wait(seconds)

    @contextmanager
    def on_cancel(self, callback: Callable[[], object]) -> Iterator[None]:
        """Calls `callback` if the work is cancelled inside the block; raises if it already was."""
        with self._lock:
            self.check()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)
