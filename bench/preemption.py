"""The work that single-pod preemptions lose, beside Aurora's greedy rule and the exhaustive optimum.

Only Berth's victims come from the binary. The other rules and every cost are worked out here."""

import json
import random
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import combinations
from pathlib import Path

from figures import show, show_verdict
from host import BenchError, Json, kueue

RESOURCES = ("cpu", "memory", "nvidia.com/gpu")  # in the order in which Aurora compares them
NOW = datetime(2026, 1, 10, tzinfo=timezone.utc)
CASES = 1000
TARGET = 0.05
MOST_JOBS_ON_A_NODE = 12

Amounts = tuple[int, ...]  # CPUs, GiB, GPUs
MACHINES: list[Amounts] = [(32, 256, 4), (64, 512, 8), (96, 768, 8)]


def total(all_amounts: Iterable[Amounts]) -> Amounts:
    return tuple(map(sum, zip((0, 0, 0), *all_amounts)))


def covers(room: Amounts, need: Amounts) -> bool:
    return all(have >= want for have, want in zip(room, need))


@dataclass(frozen=True)
class Job:
    name: str
    size: Amounts
    age_s: int


@dataclass
class Node:
    name: str
    capacity: Amounts
    jobs: list[Job]

    def has_room(self, need: Amounts, without: Iterable[Job] = ()) -> bool:
        gone = {job.name for job in without}
        return covers(self.capacity, total([need, *(job.size for job in self.jobs if job.name not in gone)]))


@dataclass
class Case:
    nodes: list[Node]
    need: Amounts

    def lost(self, victims: Iterable[Job]) -> float:
        """In hours of the whole cluster: each victim's age times its largest fraction of a resource."""
        cluster = total(node.capacity for node in self.nodes)
        return sum(job.age_s / 3600 * max(part / whole for part, whole in zip(job.size, cluster)) for job in victims)


def random_size(rng: random.Random, gpus: list[int]) -> Amounts:
    return rng.choice([1, 2, 4, 8, 12, 16, 32]), rng.choice([4, 8, 16, 32, 64, 128, 256]), rng.choice(gpus)


def random_node(rng: random.Random, name: str) -> Node:
    node = Node(name, rng.choice(MACHINES), [])
    for index in range(40):
        size = random_size(rng, [0, 0, 1, 1, 1, 2, 4])
        if len(node.jobs) < MOST_JOBS_ON_A_NODE and node.has_room(size):
            node.jobs.append(Job(f"{name}-{index}", size, rng.randint(60, 48 * 3600)))
    return node


def random_case(seed: int) -> Case:
    """The pod has room on no node, and would have on some if it were empty."""
    rng = random.Random(seed)
    while True:
        case = Case([random_node(rng, f"n{i}") for i in range(rng.randint(3, 8))], random_size(rng, [1, 1, 2, 4, 8]))
        possible = any(covers(node.capacity, case.need) for node in case.nodes)
        if possible and not any(node.has_room(case.need) for node in case.nodes):
            return case


def aurora(case: Case) -> Iterator[list[Job]]:
    """For each node that can be cleared: its largest jobs, until the pod fits. Aurora takes the first such node."""
    for node in case.nodes:
        jobs = sorted(node.jobs, key=lambda job: job.size, reverse=True)
        for count in range(1, len(jobs) + 1):
            if node.has_room(case.need, jobs[:count]):
                yield jobs[:count]
                break


def optimum(case: Case) -> float:
    best = float("inf")
    for node in case.nodes:
        lost = {job.name: case.lost([job]) for job in node.jobs}
        for count in range(1, len(node.jobs) + 1):
            for victims in combinations(node.jobs, count):
                cost = sum(lost[job.name] for job in victims)
                if cost < best and node.has_room(case.need, victims):
                    best = cost
    return best


def quantities(amounts: Amounts) -> Json:
    return {name: f"{amount}{unit}" for name, amount, unit in zip(RESOURCES, amounts, ("", "Gi", "")) if amount}


def timestamp(age_s: int) -> str:
    return f"{NOW - timedelta(seconds=age_s):%Y-%m-%dT%H:%M:%SZ}"


def workload(name: str, size: Amounts, priority: int) -> Json:
    pod = {"containers": [{"name": "main", "resources": {"requests": quantities(size)}}]}
    return kueue("Workload", name, queueName="all", priority=priority, podSets=[{"template": {"spec": pod}}])


def running(job: Job, node: Node) -> Json:
    manifest, usage = workload(job.name, job.size, 0), quantities(job.size)
    manifest["metadata"]["annotations"] = {"berth/nodes": node.name}
    given = {"name": "main", "count": 1, "flavors": dict.fromkeys(usage, "default"), "resourceUsage": usage}
    manifest["status"] = {
        "admission": {"clusterQueue": "all", "podSetAssignments": [given]},
        "conditions": [{"type": "QuotaReserved", "status": "True", "lastTransitionTime": timestamp(job.age_s)}],
    }
    return manifest


def manifests(case: Case) -> Iterator[Json]:
    quota = quantities(total(node.capacity for node in case.nodes))
    resources = [{"name": name, "nominalQuota": amount} for name, amount in quota.items()]
    group = {"coveredResources": RESOURCES, "flavors": [{"name": "default", "resources": resources}]}
    policy = {"withinClusterQueue": "LowerPriority"}
    yield kueue("ResourceFlavor", "default")
    yield kueue("ClusterQueue", "all", namespaceSelector={}, resourceGroups=[group], preemption=policy)
    yield kueue("LocalQueue", "all", clusterQueue="all")
    for node in case.nodes:
        status = {"allocatable": quantities(node.capacity)}
        yield {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name}, "status": status}
        yield from (running(job, node) for job in node.jobs)
    yield workload("urgent", case.need, 1)


def berth(binary: Path, case: Case) -> list[Job]:
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(manifests(case))})
    command = [str(binary), "plan", "-f", "-", "--rounds", "1", "--now", timestamp(0), "-o", "json"]
    plan = json.loads(subprocess.check_output(command, input=text, text=True))
    names = {entry["job"] for entry in plan["preempted"]}
    victims = [job for node in case.nodes for job in node.jobs if f"default/{job.name}" in names]
    if not any(node.has_room(case.need, victims) for node in case.nodes):
        raise BenchError(f"evicting {sorted(names)} makes no room in {case}")
    return victims


def report_lost_work(binary: Path) -> None:
    cases = [random_case(seed) for seed in range(CASES)]
    least = [optimum(case) for case in cases]
    losses = {
        "optimum": least,
        "Berth": [case.lost(berth(binary, case)) for case in cases],
        "Aurora": [case.lost(next(aurora(case))) for case in cases],
        "Aurora on its best node": [min(map(case.lost, aurora(case))) for case in cases],
    }
    for rule, lost in losses.items():
        optimal = sum(mine <= best * (1 + 1e-9) for mine, best in zip(lost, least))
        rank = f"{sum(lost) / sum(least):.2f} x the optimum; optimal in {optimal:,} of {CASES:,}"
        show("preemption", f"{sum(lost):,.1f}", f"cluster-hours lost: {rule} ({rank})")
    excess = max(0.0, sum(losses["Berth"]) / sum(least) - 1)
    show_verdict("preemption", f"{excess:.1%}", "above the optimum", f"{TARGET:.0%}", excess <= TARGET)
