"""Kueue's baseline scalability scenario, in real time: three streams of jobs into each of 30 queues that preempt."""

import time
from dataclasses import dataclass
from statistics import mean

from figures import Setup, number, show, show_verdict
from host import PATIENCE_S, BenchError, Host, send, serving
from inputs import Json, cpu_queues, submission

TARGET_S, TARGET_CPU_S, TARGET_MIB = 74, 2, 35
QUEUES = {f"queue-{c}-{q}": f"cohort-{c}" for c in range(5) for q in range(6)}
QUOTA, BORROWING_LIMIT = 20, 100


@dataclass
class Class:
    name: str
    jobs: int
    every_ms: int
    duration_ms: int
    cpus: int
    priority: int

    def submission(self, queue: str) -> Json:
        return submission(queue, cpus=self.cpus, priority=self.priority, duration_ms=self.duration_ms)


CLASSES = [
    Class("small", 350, 100, 200, 1, 50),
    Class("medium", 100, 500, 500, 5, 100),
    Class("large", 50, 1200, 1000, 20, 200),
]
JOBS = len(QUEUES) * sum(each.jobs for each in CLASSES)


class Watch:
    """Follows the jobs by their events. A job's wait lasts until its last admission."""

    def __init__(self, host: Host) -> None:
        self.host, self.events = host, host.subscribe("event.job.")
        self.submitted: dict[str, Json] = {}
        self.admitted: dict[str, int] = {}
        self.finished = self.evictions = 0

    def take(self) -> None:
        topic, event = self.host.receive(self.events, "an event")
        if topic == "event.job.submitted":
            self.submitted[event["job"]] = event
        elif topic == "event.job.admitted":
            self.admitted[event["job"]] = event["time"]
        elif topic == "event.job.evicted":
            self.evictions += 1
        elif topic == "event.job.finished":
            if event["state"] != "succeeded":
                raise BenchError(f"job {event['job']} has ended as {event['state']}")
            self.finished += 1

    def until(self, moment: float) -> None:
        while (left := moment - time.monotonic()) > 0:
            if self.events.poll(1 + int(left * 1000)):
                self.take()

    def mean_wait(self, of: Class) -> float:
        """In seconds."""
        events = [event for event in self.submitted.values() if event["priority"] == of.priority]
        return float(mean(self.admitted[event["job"]] - event["time"] for event in events)) / 1000


def manifests() -> list[Json]:
    preemption = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
    flavor, *queues = cpu_queues(QUEUES, QUOTA, preemption=preemption)
    for queue in queues:
        queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["borrowingLimit"] = BORROWING_LIMIT
    return [flavor, *queues]


def play(host: Host, watch: Watch) -> float:
    """Submits each job in a request of its own, and returns the seconds until all have finished."""
    arrivals = sorted((n * each.every_ms, i) for i, each in enumerate(CLASSES) for n in range(each.jobs))
    start = time.monotonic()
    for at_ms, index in arrivals:
        watch.until(start + at_ms / 1000)
        for queue in QUEUES:
            send(host.socket, "request.job.submit", submissions=[CLASSES[index].submission(queue)])
        while host.socket.poll(0):
            host.receive(host.socket, "the answer to a submission")
    while watch.finished < JOBS:
        if time.monotonic() > start + PATIENCE_S:
            raise BenchError(f"{watch.finished} of {JOBS} jobs have finished after {PATIENCE_S} s")
        watch.take()
    return time.monotonic() - start


def report_paced(setup: Setup) -> None:
    """Runs once, since the clock sets the pace."""
    with serving(setup.binary, setup.disk, manifests()) as host:
        watch = Watch(host)
        seconds = play(host, watch)
        for each in CLASSES:
            show("paced", f"{watch.mean_wait(each):.2f}", f"s mean wait of {each.name} jobs")
        show("paced", f"{watch.evictions:,}", "evictions")
        cpu, memory = host.cpu_seconds(), host.peak_memory() / 2**20
    show_verdict("paced", number(cpu), "s of the host's CPU time", f"at most {TARGET_CPU_S} s", cpu <= TARGET_CPU_S)
    show_verdict("paced", number(memory), "MiB peak memory", f"at most {TARGET_MIB} MiB", memory <= TARGET_MIB)
    show_verdict("paced", number(seconds), "s until all have finished", f"within {TARGET_S} s", seconds <= TARGET_S)
