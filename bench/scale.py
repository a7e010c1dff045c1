"""The drain with a million jobs on 10,000 nodes: its rate, its memory, and the time to restart.
It is run with copies, and again with jobs that all differ."""

import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from drain import DRAIN, Drain, floor, show_share
from figures import Figures, Setup, medians, number, show_verdict
from host import BATCH, Host, serving
from inputs import submission

TARGET_SHARE, TARGET_MIB, TARGET_S = 0.6, 1024, 2
RATE, MEMORY, RESTART = "admissions/s", "MiB peak memory", "s to restart"
DAY_MS = 86_400_000


@contextmanager
def restarted(host: Host, how: signal.Signals, state: str, jobs: int) -> Iterator[tuple[Host, float]]:
    """Gives the next host, and the seconds from its start to its first answer. That waits for every replica."""
    host.process.send_signal(how)
    host.process.wait()
    start = time.perf_counter()
    with subprocess.Popen(host.process.args, env=host.env, stderr=subprocess.DEVNULL) as process:
        successor = Host(host.binary, host.env, process)
        try:
            successor.expect(state, jobs)
            yield successor, time.perf_counter() - start
        finally:
            successor.context.destroy(linger=0)
            process.kill()


@dataclass
class Scale:
    drain: Drain
    differ: bool = False  # Each job has a duration of its own, which outlasts the run.

    def fill_with_differing(self, host: Host) -> None:
        queues = list(self.drain.queues())
        host.ask("request.queue.hold", queues=queues)
        for first in range(0, self.drain.jobs(), BATCH):
            numbers = range(first, min(first + BATCH, self.drain.jobs()))
            host.submit_all([submission(queues[n % len(queues)], duration_ms=DAY_MS + n) for n in numbers])
        host.expect("pending", self.drain.jobs())

    @contextmanager
    def filled(self, setup: Setup) -> Iterator[Host]:
        with serving(setup.binary, setup.disk, self.drain.manifests()) as host:
            (self.fill_with_differing if self.differ else self.drain.fill)(host)
            yield host

    def restarts(self, host: Host, state: str) -> Figures:
        with restarted(host, signal.SIGKILL, state, self.drain.jobs()) as (second, killed):
            with restarted(second, signal.SIGTERM, state, self.drain.jobs()) as (_, stopped):
                return {f"{RESTART} after a kill": killed, f"{RESTART} after a clean stop": stopped}

    def waiting(self, setup: Setup) -> Figures:
        with self.filled(setup) as host:
            return {MEMORY: host.peak_memory() / 2**20} | self.restarts(host, "pending")

    def running(self, setup: Setup) -> Figures:
        with self.filled(setup) as host:
            seconds = self.drain.release(host)
            host.expect("running", self.drain.jobs())
            figures = {RATE: self.drain.jobs() / seconds, MEMORY: host.peak_memory() / 2**20}
            self.drain.expect_places(host)
            return figures | self.restarts(host, "running")


MILLION = Drain(cohorts=10, queues_per_cohort=100, jobs_per_queue=1_000, nodes=10_000)


def report_scale(setup: Setup) -> None:
    scale = Scale(MILLION)
    _, drain, waiting, running = medians(
        setup,
        {
            "floor loop 30": floor,
            "drain": DRAIN.measure,
            "scale, waiting": scale.waiting,
            "scale, running": scale.running,
        },
    )
    show_share("scale", running[RATE] / drain[RATE], "drain", TARGET_SHARE)
    show_verdict("scale", number(running[MEMORY]), MEMORY, f"under {TARGET_MIB:,} MiB", running[MEMORY] < TARGET_MIB)
    slowest = max(value for figures in (waiting, running) for unit, value in figures.items() if RESTART in unit)
    show_verdict("scale", number(slowest), f"{RESTART} at worst", f"under {TARGET_S} s", slowest < TARGET_S)


def report_differing_scale(setup: Setup) -> None:
    scale = Scale(MILLION, differ=True)
    medians(setup, {"differing, waiting": scale.waiting, "differing, running": scale.running})
