"""The clusters and streams of pods that the packing benchmarks place: published ones, and generated ones."""

import csv
import gzip
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

DEVICE = 1000
OVERLOAD = 1.3


class Amounts(NamedTuple):
    """Of a node or a pod."""

    cpu: int  # thousandths
    memory: int  # MiB
    gpu: int  # thousandths


@dataclass
class Load:
    seed: int
    nodes: list[Amounts]  # the winner of a tie first
    pods: list[Amounts]  # in order of arrival


def read_rows(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def published_loads(traces: Path) -> list[Load]:
    """The ten runs of the FGD experiment."""
    nodes = [Amounts(int(row["cpu_milli"]), int(row["memory_mib"]), int(row["gpu"]) * DEVICE)
             for row in read_rows(traces / "openb_node_list_gpu_node.csv.gz")]
    pods = [Amounts(int(row["cpu_milli"]), int(row["memory_mib"]), int(row["num_gpu"]) * int(row["gpu_milli"]))
            for row in read_rows(traces / "openb_pod_list_default.csv.gz")]
    with gzip.open(traces / "fgd_runs.jsonl.gz", "rt", encoding="utf-8") as file:
        return [Load(run["seed"], [nodes[i] for i in run["nodeOrder"]], [pods[i] for i in run["pods"]])
                for run in map(json.loads, file)]


def random_node(rng: random.Random) -> Amounts:
    gpus, cores = rng.choice([1, 2, 4, 4, 8, 8, 16]), rng.choice([6, 8, 12, 16, 24, 32])
    return Amounts(1000 * cores * gpus, 1024 * rng.choice([4, 6, 8]) * cores * gpus, DEVICE * gpus)


def random_pod(rng: random.Random, nodes: list[Amounts], sharing: float, appetite: float) -> Amounts:
    """`appetite` is the median of what a pod asks for with each GPU, as a fraction of what the cluster has."""
    gpu = rng.randrange(50, 900, 25) if rng.random() < sharing else DEVICE * rng.choices([1, 2, 4, 8], [12, 3, 2, 1])[0]
    size = appetite * rng.lognormvariate(0, 0.5) * gpu / sum(node.gpu for node in nodes)
    cpu = size * sum(node.cpu for node in nodes)
    memory = size * rng.lognormvariate(-0.2, 0.4) * sum(node.memory for node in nodes)
    return Amounts(500 * max(1, round(cpu / 500)), 256 * max(1, round(memory / 256)), gpu if rng.random() > 0.1 else 0)


def generated_load(seed: int) -> Load:
    """Each seed has its own kinds of node, shapes of pod, liking for shares and need of CPUs."""
    rng = random.Random(seed)
    nodes = rng.choices([random_node(rng) for _ in range(rng.randint(2, 6))], k=200)
    sharing, appetite = rng.uniform(0.1, 0.9), rng.uniform(0.4, 0.9)
    shapes = [random_pod(rng, nodes, sharing, appetite) for _ in range(rng.randint(12, 50))]
    weights = [1 / rank for rank in range(1, len(shapes) + 1)]
    pods: list[Amounts] = []
    wanted = OVERLOAD * sum(node.gpu for node in nodes)
    while wanted > 0:
        pods += rng.choices(shapes, weights)
        wanted -= pods[-1].gpu
    return Load(seed, nodes, pods)
