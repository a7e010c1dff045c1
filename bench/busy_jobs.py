"""Makers of jobs that all differ, for a cluster whose nodes have 96 CPUs, 1 TiB and 8 GPUs.

The order of the draws fixes the work of a seed, and so every published figure."""

from collections.abc import Callable
from random import Random

from inputs import GPU, Json, job_of

GI, HOUR = 1 << 30, 3_600_000
PRIORITIES = [0, 0, 0, 10, 50, 100]
MODELS = ["h100", "a100", "l40"]
ZONES = ["a", "b", "c", "d"]
GENERATIONS = ["1", "2", "3"]
TAINT = "reserved"

Maker = Callable[[Random, str], Json]  # for a queue


def any_queue(dice: Random, queues: int) -> str:
    return f"q{dice.randrange(queues)}"


def uneven_queue(dice: Random, queues: int) -> str:
    """Every fourth queue only lends. Of the others, the nth gets jobs in proportion to 1/n."""
    while (rank := int((queues + 1) ** dice.random()) - 1) % 4 == 3:
        pass
    return f"q{rank}"


def any_limit(dice: Random) -> int:
    return dice.randint(HOUR, 48 * HOUR)


def gpu_requests(dice: Random, gpus: int) -> dict[str, int]:
    """The CPUs and memory of eight GPUs always fit on a node."""
    return {GPU: gpus * 1000, "cpu": gpus * dice.randint(2, 11) * 1000, "memory": gpus * dice.randint(8, 120) * GI}


def pods_of(job: Json) -> Json:
    pod_set: Json = job["spec"]["pod_sets"][0]
    return pod_set


def tiny(queue: str) -> Json:
    return job_of(queue, {"cpu": 100, "memory": GI // 8}, priority=-1, limit_ms=600_000)


def diverse(dice: Random, queue: str) -> Json:
    """12% are gangs of 2 to 16 whole nodes, and the rest ask for 1 to 8 GPUs."""
    priority, limit = dice.choice(PRIORITIES), any_limit(dice)
    if dice.random() < 0.12:
        pods, gpus = dice.choice([2, 2, 4, 4, 8, 16]), 8
    else:
        pods, gpus = 1, dice.choice([1, 1, 1, 1, 2, 2, 4, 8])
    return job_of(queue, gpu_requests(dice, gpus), pods, priority, limit)


def without_limit(dice: Random, queue: str) -> Json:
    job = diverse(dice, queue)
    job["spec"]["time_limit"] = 0
    return job


def choosing_model(dice: Random, queue: str) -> Json:
    """40% run on one model of GPU only."""
    job = diverse(dice, queue)
    if dice.random() < 0.4:
        pods_of(job)["node_selector"] = {"model": dice.choice(MODELS)}
    return job


def choosing_nodes(dice: Random, queue: str) -> Json:
    """Independently, 30% select a zone, 20% shun a generation of nodes, and 25% tolerate the taint."""
    job = diverse(dice, queue)
    if dice.random() < 0.3:
        pods_of(job)["node_selector"] = {"zone": dice.choice(ZONES)}
    if dice.random() < 0.2:
        shunned = {"key": "generation", "operator": "NotIn", "values": [dice.choice(GENERATIONS)]}
        pods_of(job)["affinity"] = [{"requirements": [shunned]}]
    if dice.random() < 0.25:
        pods_of(job)["tolerations"] = [{"key": TAINT, "operator": "Exists"}]
    return job


def keeping_to_rack(dice: Random, queue: str) -> Json:
    """A fifth of the single pods become 2 to 4. Half of the jobs of several pods require a rack; half prefer one."""
    job = diverse(dice, queue)
    if pods_of(job)["count"] == 1 and dice.random() < 0.2:
        pods_of(job)["count"] = dice.randint(2, 4)
    if pods_of(job)["count"] > 1:
        job["spec"] |= {"topology": "rack", "topology_required": dice.random() < 0.5}
    return job


def sharing_gpus(dice: Random, queue: str) -> Json:
    """40% ask for 0.05 to 0.95 of a GPU, with CPUs and memory in proportion."""
    if dice.random() >= 0.4:
        return diverse(dice, queue)
    hundredths = dice.randint(5, 95)
    requests = {name: amount * hundredths // 100 for name, amount in gpu_requests(dice, 1).items()}
    return job_of(queue, requests, 1, dice.choice(PRIORITIES), any_limit(dice))
