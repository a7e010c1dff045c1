"""Random clusters in which one pod must evict, and whom rules other than Berth's would evict there."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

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
