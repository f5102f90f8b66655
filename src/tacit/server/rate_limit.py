"""A token bucket for each key, in this process."""

import threading
import time


class RateLimiter:
    def __init__(self, per_minute: int, burst: int) -> None:
        self._per_second = per_minute / 60
        self._burst = burst
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def take(self, key: str) -> float:
        """Zero if the call may go ahead, else the seconds until one may."""
        with self._lock:
            moment = time.monotonic()
            tokens, then = self._buckets.get(key, (self._burst, moment))
            tokens = min(self._burst, tokens + (moment - then) * self._per_second)
            self._buckets[key] = (tokens - 1 if tokens >= 1 else tokens, moment)
            return 0 if tokens >= 1 else (1 - tokens) / self._per_second
