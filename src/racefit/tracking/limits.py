"""Rate limits. They go by record and never by address: a class shares one address, and none is to be kept."""

import threading
import time
from collections.abc import Callable, Hashable


class RateLimit:
    """A token bucket for each caller."""

    def __init__(self, burst: int, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._burst = burst
        self._per_second = per_second
        self._clock = clock
        self._buckets: dict[Hashable, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def allows(self, caller: Hashable) -> bool:
        with self._lock:
            now = self._clock()
            tokens, then = self._buckets.get(caller, (self._burst, now))
            tokens = min(self._burst, tokens + (now - then) * self._per_second)
            allowed = tokens >= 1
            self._buckets[caller] = (tokens - allowed, now)
            return allowed
