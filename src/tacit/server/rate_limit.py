"""A token bucket for each key, in this process."""

import threading
import time
from dataclasses import dataclass, field


@dataclass
class RateLimiter:
    per_minute: int
    burst: int
    # For each key: its tokens, and when they were counted.
    _buckets: dict[str, tuple[float, float]] = field(default_factory=dict, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def take(self, key: str) -> float:
        """Zero if the call may go ahead, else the seconds until one may."""
        per_second = self.per_minute / 60
        with self._lock:
            moment = time.monotonic()
            tokens, then = self._buckets.get(key, (self.burst, moment))
            tokens = min(self.burst, tokens + (moment - then) * per_second)
            self._buckets[key] = (tokens - 1 if tokens >= 1 else tokens, moment)
            return 0 if tokens >= 1 else (1 - tokens) / per_second
