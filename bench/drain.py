"""Fills held queues that have quota for all their jobs, releases them, and times the admissions from a client."""

import subprocess
import time
from dataclasses import dataclass, replace
from functools import partial

from figures import Figures, Setup, medians, show_verdict
from host import BenchError, Host, serving
from inputs import Json, cpu_nodes, cpu_queues


@dataclass
class Drain:
    cohorts: int
    queues_per_cohort: int
    jobs_per_queue: int
    stuck_subscribers: int = 0  # They take every topic, and never read.
    nodes: int = 0  # Together they have room for all.
    isolate: bool = False
    config: str = ""

    def queues(self) -> dict[str, str]:
        """The cohort of each queue."""
        return {f"queue-{c}-{q}": f"cohort-{c}" for c in range(self.cohorts) for q in range(self.queues_per_cohort)}

    def jobs(self) -> int:
        return self.cohorts * self.queues_per_cohort * self.jobs_per_queue

    def manifests(self) -> list[Json]:
        nodes = cpu_nodes(self.nodes, self.jobs() // self.nodes + 1) if self.nodes else []
        return cpu_queues(self.queues(), self.jobs_per_queue) + nodes

    def fill(self, host: Host) -> None:
        host.ask("request.queue.hold", queues=list(self.queues()))
        for queue in self.queues():
            host.run("submit", "-q", queue, "--copies", str(self.jobs_per_queue), "--", "true")
        host.expect("pending", self.jobs())

    def release(self, host: Host) -> float:
        """Returns the seconds until no job is pending."""
        start = time.perf_counter()
        host.ask("request.queue.release", queues=list(self.queues()))
        host.until_count("pending", 0)
        return time.perf_counter() - start

    def expect_places(self, host: Host) -> None:
        used = sum(node["used"].get("cpu", 0) for node in host.ask("request.node.list")["nodes"]) // 1000
        if used != self.jobs():
            raise BenchError(f"{used} CPUs of the nodes are in use, not {self.jobs()}")

    def measure(self, setup: Setup) -> Figures:
        with serving(setup.binary, setup.disk, self.manifests(), self.config, self.isolate) as host:
            for _ in range(self.stuck_subscribers):
                host.subscribe("", backlog=1)
            self.fill(host)
            seconds = self.release(host)
            host.expect("running", self.jobs())
            figures = {"admissions/s": self.jobs() / seconds, "MiB peak memory": host.peak_memory() / 2**20}
            if self.nodes:
                self.expect_places(host)
            return figures


DRAIN = Drain(cohorts=5, queues_per_cohort=6, jobs_per_queue=10_000)


def floor(setup: Setup, transport: str = "loop") -> Figures:
    """The cost of the bus alone."""
    output = subprocess.check_output([setup.build / "bench" / "floor", transport, "30"], text=True)
    return {"jobs/s": float(output.split()[0])}


def show_share(name: str, share: float, of: str, target: float) -> None:
    show_verdict(name, f"{share:.1%}", f"of {of}", f"{target:.0%}", share >= target)


def report_drain(setup: Setup) -> None:
    bus, host = medians(setup, {"floor loop 30": floor, "drain": DRAIN.measure})
    show_share("drain", host["admissions/s"] / bus["jobs/s"], "the floor", 0.25)


def report_isolated_drain(setup: Setup) -> None:
    name = "drain --isolate"
    isolated = replace(DRAIN, isolate=True)
    bus, host = medians(setup, {"floor ipc 30": partial(floor, transport="ipc"), name: isolated.measure})
    show_share(name, host["admissions/s"] / bus["jobs/s"], "the floor", 0.55)


def report_place(setup: Setup) -> None:
    on_nodes = replace(DRAIN, nodes=5_000)
    _, unplaced, placed = medians(setup, {"floor loop 30": floor, "drain": DRAIN.measure, "place": on_nodes.measure})
    show_share("place", placed["admissions/s"] / unplaced["admissions/s"], "drain", 0.5)
