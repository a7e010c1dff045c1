"""The drain with a million jobs on 10,000 nodes: its rate, the memory of a waiting job, and the time to restart."""

import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from drain import DRAIN, Drain, floor, show_share
from figures import Figures, Setup, medians, number, show_verdict
from host import Host, serving

TARGET_BYTES = 1024
TARGET_S = 5
RATE, BYTES, RESTART = "admissions/s", "bytes a waiting job and replica", "s to restart"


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

    @contextmanager
    def filled(self, setup: Setup) -> Iterator[Host]:
        with serving(setup.binary, setup.disk, self.drain.manifests()) as host:
            self.drain.fill(host)
            yield host

    def restarts(self, host: Host, state: str) -> Figures:
        with restarted(host, signal.SIGKILL, state, self.drain.jobs()) as (second, killed):
            with restarted(second, signal.SIGTERM, state, self.drain.jobs()) as (_, stopped):
                return {f"{RESTART} after a kill": killed, f"{RESTART} after a clean stop": stopped}

    def waiting(self, setup: Setup) -> Figures:
        with self.filled(setup) as host:
            replicas = 1 + len(host.ask("request.plugin.list")["plugins"])  # The ledger has one too.
            peak = host.peak_memory()
            memory = {"MiB peak memory": peak / 2**20, BYTES: peak / self.drain.jobs() / replicas}
            return memory | self.restarts(host, "pending")

    def running(self, setup: Setup) -> Figures:
        with self.filled(setup) as host:
            seconds = self.drain.release(host)
            host.expect("running", self.drain.jobs())
            figures = {RATE: self.drain.jobs() / seconds, "MiB peak memory": host.peak_memory() / 2**20}
            self.drain.expect_places(host)
            return figures | self.restarts(host, "running")


def report_scale(setup: Setup) -> None:
    scale = Scale(Drain(cohorts=10, queues_per_cohort=100, jobs_per_queue=1_000, nodes=10_000))
    _, drain, waiting, running = medians(
        setup,
        {
            "floor loop 30": floor,
            "drain": DRAIN.measure,
            "scale, waiting": scale.waiting,
            "scale, running": scale.running,
        },
    )
    show_share("scale", running[RATE] / drain[RATE], "drain", 0.5)
    show_verdict("scale", number(waiting[BYTES]), BYTES, f"under {TARGET_BYTES:,}", waiting[BYTES] < TARGET_BYTES)
    slowest = max(value for figures in (waiting, running) for unit, value in figures.items() if RESTART in unit)
    show_verdict("scale", number(slowest), f"{RESTART} at worst", f"under {TARGET_S} s", slowest < TARGET_S)
