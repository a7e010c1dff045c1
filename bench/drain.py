"""Fills held queues that have quota for all their jobs, releases them, and times the admissions from a client."""

import time
from dataclasses import dataclass
from pathlib import Path

from host import PATIENCE_S, BenchError, Host, Json, serving

# Asking more often would take the host's time from what is measured.
POLL_S = 0.01


@dataclass
class Drain:
    cohorts: int
    queues_per_cohort: int
    jobs_per_queue: int

    def queues(self) -> dict[str, str]:
        """The cohort of each queue."""
        return {f"queue-{c}-{q}": f"cohort-{c}" for c in range(self.cohorts) for q in range(self.queues_per_cohort)}

    def manifests(self) -> list[Json]:
        def kueue(kind: str, name: str, **spec: object) -> Json:
            return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}

        quota = {"name": "default", "resources": [{"name": "cpu", "nominalQuota": self.jobs_per_queue}]}
        groups = [{"coveredResources": ["cpu"], "flavors": [quota]}]
        return [kueue("ResourceFlavor", "default")] + [
            kueue("ClusterQueue", name, cohortName=cohort, namespaceSelector={}, resourceGroups=groups)
            for name, cohort in self.queues().items()
        ]

    def fill(self, host: Host) -> int:
        host.ask("request.queue.hold", queues=list(self.queues()))
        for queue in self.queues():
            host.run("submit", "-q", queue, "--copies", str(self.jobs_per_queue), "--", "true")
        jobs = len(self.queues()) * self.jobs_per_queue
        expect(host, "pending", jobs)
        return jobs

    def release(self, host: Host) -> float:
        """Returns the seconds until no job is pending."""
        start = time.perf_counter()
        host.ask("request.queue.release", queues=list(self.queues()))
        while host.count("pending"):
            if time.perf_counter() - start > PATIENCE_S:
                raise BenchError(f"jobs are still pending after {PATIENCE_S} s")
            time.sleep(POLL_S)
        return time.perf_counter() - start

    def measure(self, binary: Path, disk: Path) -> dict[str, float]:
        with serving(binary, disk, self.manifests()) as host:
            jobs = self.fill(host)
            seconds = self.release(host)
            expect(host, "running", jobs)
            return {"admissions/s": jobs / seconds, "MiB peak memory": host.peak_memory() / 2**20}


def expect(host: Host, state: str, jobs: int) -> None:
    if (found := host.count(state)) != jobs:
        raise BenchError(f"{found} jobs are {state}, not {jobs}")
