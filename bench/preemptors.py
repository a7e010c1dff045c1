"""A load in which every admission takes a search for victims, with one preemptor process and with two."""

import time
from dataclasses import dataclass

from figures import Figures, Setup, medians, show
from host import BenchError, serving
from inputs import cpu_queues

QUEUES = 8
CPUS = 4_000
URGENT_JOBS = 100
URGENT_CPUS = 4


@dataclass
class Preemptors:
    processes: int

    def measure(self, setup: Setup) -> Figures:
        queues = {f"queue-{i}": f"cohort-{i}" for i in range(QUEUES)}
        manifests = cpu_queues(queues, CPUS, preemption={"withinClusterQueue": "LowerPriority"})
        config = f'plugins = ({{ name = "preemptor"; runs = "process"; replicas = {self.processes}; }});'
        with serving(setup.binary, setup.disk, manifests, config) as host:
            for queue in queues:
                host.submit(queue, copies=CPUS)
            host.until_count("running", QUEUES * CPUS)
            plugins = host.ask("request.plugin.list")["plugins"]
            if (found := sum(each["name"] == "preemptor" and each["ready"] for each in plugins)) != self.processes:
                raise BenchError(f"{found} preemptors are ready, not {self.processes}")
            host.ask("request.queue.hold", queues=list(queues))
            urgent: set[str] = set()
            for queue in queues:
                urgent |= host.submit(queue, copies=URGENT_JOBS, cpus=URGENT_CPUS, priority=1)
            admissions = host.subscribe("event.job.admitted")
            start = time.perf_counter()
            host.ask("request.queue.release", queues=list(queues))
            host.until_event(admissions, urgent)
            seconds = time.perf_counter() - start
            host.until_count("pending", len(urgent) * URGENT_CPUS)
            return {"preempting admissions/s": len(urgent) / seconds}


def report_preemptors(setup: Setup) -> None:
    one, two = medians(setup, {f"preemptors, {count}": Preemptors(count).measure for count in (1, 2)})
    [unit] = one
    show("preemptors", f"{two[unit] / one[unit]:.2f}", "times as fast with two")
