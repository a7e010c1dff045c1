"""What four replicas of each stage do against one, when the stage sleeps for 5 ms over each question."""

import os
import time
from dataclasses import dataclass

from fake_cloud import cloud_for
from figures import Figures, Setup, medians, show, show_verdict
from host import PATIENCE_S, BenchError, Host, serving
from inputs import Json, config_text, job_of, submission

STAGES = ["fair-share", "flavor-assigner", "preemptor", "placer", "fleet-manager"]
JOBS, WAVES, QUESTION_S, TARGET = 200, 3, 0.005, 3
POOLS, GANG, CPUS = 8, 2, 96
ADMITTED = "event.job.admitted"
# Calls to EC2 are left out: those keep to its rate limits, however many replicas there are.
GOALS = {"preemptor": "event.job.evicted", "fleet-manager": "event.launch.planned"}
RATE = "jobs/s"


@dataclass
class Replicas:
    """Each queue is a tree of its own with a flavor of its own, which has one node or one pool."""

    stage: str
    count: int

    def queues(self) -> list[str]:
        return [f"q{n}" for n in range(POOLS if self.stage == "fleet-manager" else JOBS)]

    def settings(self, setup: Setup) -> Json:
        slow: Json = {"name": self.stage, "path": str(setup.build / "bench" / f"slow-{self.stage}.so"),
                      "replicas": self.count}
        names, machines = self.queues(), GANG * (WAVES + 1) * JOBS // POOLS
        room = f"cpu={1 if self.stage == 'preemptor' else CPUS * machines}"
        settings: Json = {
            "round_timeout": "1m",
            "plugin_timeout": "1m",
            "plugins": [slow],
            "flavors": [{"name": name, "labels": f"kind={name}"} for name in names],
            "queues": [{"name": name, "flavor": name, "quota": room, "preempt": "LowerPriority"} for name in names],
        }
        if self.stage != "fleet-manager":
            return settings | {"nodes": [{"name": name, "flavor": name, "capacity": room} for name in names]}
        slow["settings"] = {"poll_interval": "1h"}
        pools = [{"queue": "gpu", "compute_resource": name, "flavor": name, "max_nodes": machines} for name in names]
        return settings | {"fleet": {"pools": pools}}

    def jobs(self, priority: int) -> list[Json]:
        """A gang gets a launch of its own."""
        if self.stage == "fleet-manager":
            return [job_of(name, {"cpu": 1000 * CPUS}, GANG) for name in self.queues()] * (JOBS // POOLS)
        return [submission(name, priority=priority) for name in self.queues()]

    def wave(self, host: Host, events: object, number: int) -> float:
        """The seconds until each of its jobs has what the stage is for."""
        jobs, start, left = self.jobs(number), time.perf_counter(), JOBS
        host.submit_all(jobs)
        while left:
            left -= host.receive(events, "an event")[0] != "heartbeat"
        seconds = time.perf_counter() - start
        if self.stage == "preemptor":
            host.until_count("pending", JOBS * number)
        if self.stage != "fleet-manager":
            host.settle()
        return seconds

    def warm_up(self, host: Host, events: object) -> None:
        """Gives the preemptor its victims, and waits for the pools' shapes."""
        if self.stage != "preemptor":
            self.wave(host, events, 0)
            return
        host.submit_all(self.jobs(0))
        host.until_count("running", JOBS)
        host.settle()

    def measure(self, setup: Setup) -> Figures:
        with cloud_for(self.settings(setup)) as (settings, environment):
            with serving(setup.binary, setup.disk, [], config_text(settings), environment=environment) as host:
                host.deadline = time.monotonic() + PATIENCE_S
                events = host.subscribe(GOALS.get(self.stage, ADMITTED))
                self.warm_up(host, events)
                seconds = sum(self.wave(host, events, number + 1) for number in range(WAVES))
        if seconds < JOBS * WAVES * QUESTION_S / self.count:
            raise BenchError(f"{self.stage} has not slept for every job")
        return {RATE: JOBS * WAVES / seconds}


def report_replicas(setup: Setup) -> None:
    for stage in STAGES:
        one, four = medians(setup, {f"{stage}, {count}": Replicas(stage, count).measure for count in (1, 4)})
        gain = four[RATE] / one[RATE]
        show_verdict(stage, f"{gain:.2f}", "times as fast with four replicas", f"{TARGET} times", gain >= TARGET)
    show("load average", f"{os.getloadavg()[0]:.1f}", f"on {os.cpu_count()} cores")
