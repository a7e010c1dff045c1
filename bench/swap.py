"""The pause in scheduling that a swap causes, as a client sees it: the longest gap between two admissions."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from figures import Figures, Setup, medians, show_verdict
from host import Host, cpu_queues, send, serving

TARGET_MS = 10
STAGE = "flavor-assigner"
QUEUES = 10
SWAPS = 5
# The old plugin ends, and the new one takes its first rounds, after the swap has been answered.
AFTERMATH_S = 0.1
FROM_LOOP, FROM_PROCESS, NO_SWAP = (
    f"ms longest gap {case}" for case in ("in a swap out of the host", "in a swap of a process", "without a swap")
)


class Stream:
    """Submits a short job whenever the last one has been admitted."""

    def __init__(self, host: Host) -> None:
        self.host, self.admissions, self.operator = host, host.subscribe("event.job.admitted"), host.dealer()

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

    def swap(self, setup: Setup) -> tuple[float, float]:
        """Returns the longest gap, and the seconds that it was looked for."""
        start = time.perf_counter()
        send(self.operator, "request.plugin.swap", name=STAGE, path=str(setup.build / "lib/berth" / f"{STAGE}.so"))
        gap = self.longest_gap_until(lambda: bool(self.operator.poll(0)))
        self.host.receive(self.operator, "the answer to the swap")
        return max(gap, self.longest_gap_for(AFTERMATH_S)), time.perf_counter() - start


@dataclass
class Swap:
    jobs: int  # Half of them run, and half wait.

    def measure(self, setup: Setup) -> Figures:
        full = [f"queue-{i}" for i in range(QUEUES)]
        manifests = cpu_queues({name: f"{name}-cohort" for name in [*full, "stream"]}, self.jobs // QUEUES // 2)
        with serving(setup.binary, setup.disk, manifests) as host:
            for queue in full:
                host.submit(queue, copies=self.jobs // QUEUES)
            host.until_count("running", self.jobs // 2)
            stream = Stream(host)
            stream.longest_gap_for(1)
            from_loop, _ = stream.swap(setup)
            swaps, calms = [], []
            for _ in range(SWAPS):
                gap, seconds = stream.swap(setup)
                swaps.append(gap)
                calms.append(stream.longest_gap_for(seconds))
            return {FROM_LOOP: from_loop, FROM_PROCESS: median(swaps), NO_SWAP: median(calms)}


def report_swap(setup: Setup) -> None:
    for jobs in (10_000, 100_000):
        name = f"swap, {jobs:,} jobs"
        [gaps] = medians(setup, {name: Swap(jobs).measure})
        pause = max(gaps[FROM_LOOP], gaps[FROM_PROCESS])
        show_verdict(name, f"{pause:.1f}", "ms in the slower kind of swap", f"under {TARGET_MS} ms", pause < TARGET_MS)
