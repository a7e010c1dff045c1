"""The pause in scheduling that a swap causes."""

import time
from dataclasses import dataclass
from statistics import median

from figures import Figures, Setup, medians, show_verdict
from host import send, serving
from inputs import cpu_queues
from stream import Stream

TARGET_MS = 10
STAGE = "flavor-assigner"
QUEUES = 10
SWAPS = 5
# The old plugin ends, and the new one takes its first rounds, after the swap has been answered.
AFTERMATH_S = 0.1
FROM_LOOP, FROM_PROCESS, NO_SWAP = (
    f"ms longest gap {case}" for case in ("in a swap out of the host", "in a swap of a process", "without a swap")
)


def swap(setup: Setup, stream: Stream) -> tuple[float, float]:
    """Returns the longest gap, and the seconds that it was looked for."""
    operator, start = stream.host.dealer(), time.perf_counter()
    send(operator, "request.plugin.swap", name=STAGE, path=str(setup.build / "lib/berth" / f"{STAGE}.so"))
    gap = stream.longest_gap_until(lambda: bool(operator.poll(0)))
    stream.host.receive(operator, "the answer to the swap")
    return max(gap, stream.longest_gap_for(AFTERMATH_S)), time.perf_counter() - start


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
            from_loop, _ = swap(setup, stream)
            swaps, calms = [], []
            for _ in range(SWAPS):
                gap, seconds = swap(setup, stream)
                swaps.append(gap)
                calms.append(stream.longest_gap_for(seconds))
            return {FROM_LOOP: from_loop, FROM_PROCESS: median(swaps), NO_SWAP: median(calms)}


def report_swap(setup: Setup) -> None:
    for jobs in (10_000, 100_000):
        name = f"swap, {jobs:,} jobs"
        [gaps] = medians(setup, {name: Swap(jobs).measure})
        pause = max(gaps[FROM_LOOP], gaps[FROM_PROCESS])
        show_verdict(name, f"{pause:.1f}", "ms in the slower kind of swap", f"under {TARGET_MS} ms", pause < TARGET_MS)
