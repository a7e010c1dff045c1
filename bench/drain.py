"""Fills held queues that have quota for all their jobs, releases them, and times the admissions from a client."""

import subprocess
import time
from dataclasses import dataclass

from figures import Figures, Setup, medians, show_verdict
from host import Host, cpu_queues, serving

TARGET = 0.05  # as a share of the floor


@dataclass
class Drain:
    cohorts: int
    queues_per_cohort: int
    jobs_per_queue: int
    stuck_subscribers: int = 0  # They take every topic, and never read.

    def queues(self) -> dict[str, str]:
        """The cohort of each queue."""
        return {f"queue-{c}-{q}": f"cohort-{c}" for c in range(self.cohorts) for q in range(self.queues_per_cohort)}

    def fill(self, host: Host) -> int:
        host.ask("request.queue.hold", queues=list(self.queues()))
        for queue in self.queues():
            host.run("submit", "-q", queue, "--copies", str(self.jobs_per_queue), "--", "true")
        jobs = len(self.queues()) * self.jobs_per_queue
        host.expect("pending", jobs)
        return jobs

    def release(self, host: Host) -> float:
        """Returns the seconds until no job is pending."""
        start = time.perf_counter()
        host.ask("request.queue.release", queues=list(self.queues()))
        host.until_count("pending", 0)
        return time.perf_counter() - start

    def measure(self, setup: Setup) -> Figures:
        with serving(setup.binary, setup.disk, cpu_queues(self.queues(), self.jobs_per_queue)) as host:
            for _ in range(self.stuck_subscribers):
                host.subscribe("", backlog=1)
            jobs = self.fill(host)
            seconds = self.release(host)
            host.expect("running", jobs)
            return {"admissions/s": jobs / seconds, "MiB peak memory": host.peak_memory() / 2**20}


def floor(setup: Setup) -> Figures:
    """The cost of the bus alone."""
    output = subprocess.check_output([setup.build / "bench" / "floor", "loop", "30"], text=True)
    return {"jobs/s": float(output.split()[0])}


def report_drain(setup: Setup) -> None:
    drain = Drain(cohorts=5, queues_per_cohort=6, jobs_per_queue=10_000)
    bus, host = medians(setup, {"floor loop 30": floor, "drain": drain.measure})
    share = host["admissions/s"] / bus["jobs/s"]
    show_verdict("drain", f"{share:.1%}", "of the floor", f"{TARGET:.0%}", share >= TARGET)
