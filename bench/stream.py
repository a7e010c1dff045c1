"""How long scheduling pauses, as a client sees it: the longest gap between two admissions."""

import time
from collections.abc import Callable

from host import Host


class Stream:
    """Submits a short job to the queue `stream` whenever the last one has been admitted."""

    def __init__(self, host: Host) -> None:
        self.host, self.admissions = host, host.subscribe("event.job.admitted")

    def longest_gap_until(self, done: Callable[[], bool]) -> float:
        """In milliseconds."""
        longest, last = 0.0, time.perf_counter()
        while True:
            self.host.until_event(self.admissions, self.host.submit("stream", duration_ms=1))
            now = time.perf_counter()
            longest, last = max(longest, now - last), now
            if done():
                return longest * 1000

    def longest_gap_for(self, seconds: float) -> float:
        end = time.perf_counter() + seconds
        return self.longest_gap_until(lambda: time.perf_counter() >= end)
