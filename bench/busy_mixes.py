"""The kinds of full cluster: each is a berth.cfg and a maker of jobs. In all, the quotas add up to the nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from random import Random

import busy_jobs as jobs
from inputs import GPU, Json

CAPACITY = f"cpu=96,memory=1024Gi,{GPU}=8"
RACK = 20  # nodes
MARKETS = ["on-demand", "spot"]

Layout = Callable[[int, int], Json]  # the settings for so many nodes and queues


def quota(nodes: int, queues: int) -> str:
    return f"cpu={nodes * 96_000 // queues}m,memory={nodes * 1024 // queues}Gi,{GPU}={nodes * 8000 // queues}m"


def parts(total: int, count: int) -> list[int]:
    """As equal as can be."""
    return [len(range(part, total, count)) for part in range(count)]


def node_group(name: str, count: int, flavor: str = "f", **settings: object) -> Json:
    return {"name": name, "count": count, "flavor": flavor, "capacity": CAPACITY, **settings}


def quota_only(nodes: int, queues: int) -> Json:
    equal = [{"name": f"q{i}", "parent": "all", "flavor": "f", "quota": quota(nodes, queues)} for i in range(queues)]
    return {"flavors": [{"name": "f"}], "cohorts": [{"name": "all"}], "queues": equal}


def plain(nodes: int, queues: int) -> Json:
    """Equal queues in one cohort, on equal nodes."""
    return quota_only(nodes, queues) | {"nodes": [node_group("n", nodes)]}


def over_flavors(sizes: dict[str, int], queues: int) -> Json:
    """Every queue owns an equal part of each flavor, and tries them in an order that starts one further on."""
    owned = [{"name": flavor, "quota": quota(nodes, queues)} for flavor, nodes in sizes.items()]
    orders = [owned[first:] + owned[:first] for first in range(len(owned))]
    return {
        "flavors": [{"name": flavor, "labels": f"model={flavor}"} for flavor in sizes],
        "cohorts": [{"name": "all"}],
        "queues": [{"name": f"q{i}", "parent": "all", "flavors": orders[i % len(orders)]} for i in range(queues)],
    }


def three_models(nodes: int, queues: int) -> Json:
    sizes = dict(zip(jobs.MODELS, parts(nodes, len(jobs.MODELS))))
    return over_flavors(sizes, queues) | {"nodes": [node_group(model, sizes[model], model) for model in sizes]}


def two_pools(nodes: int, queues: int) -> Json:
    """Every node is off until a job is placed on it."""
    sizes = dict(zip(MARKETS, parts(nodes, len(MARKETS))))
    pools = [{"queue": "gpu", "compute_resource": name, "flavor": name, "max_nodes": sizes[name]} for name in sizes]
    return over_flavors(sizes, queues) | {"fleet": {"pools": pools}}


def labelled(nodes: int, queues: int) -> Json:
    """Each zone has each generation. Two of those twelve groups are tainted."""
    kinds = list(product(jobs.ZONES, jobs.GENERATIONS))
    groups = [node_group(zone + generation, count, labels=f"zone={zone},generation={generation}")
              for (zone, generation), count in zip(kinds, parts(nodes, len(kinds))) if count]
    for group in groups[0], groups[-1]:
        group["taints"] = [f"{jobs.TAINT}=true"]
    return quota_only(nodes, queues) | {"nodes": groups}


def racked(nodes: int, queues: int) -> Json:
    racks = [node_group(f"r{at // RACK}", min(RACK, nodes - at), labels=f"rack=r{at // RACK}")
             for at in range(0, nodes, RACK)]
    return quota_only(nodes, queues) | {"nodes": racks}


def deep_tree(nodes: int, queues: int) -> Json:
    """A binary tree, numbered as a heap: 20 queues lie under 4 or 5 cohorts, and 1,000 under 9 or 10."""
    settings = plain(nodes, queues)
    for place, queue in enumerate(settings["queues"], queues):
        queue["parent"] = f"c{max(1, place // 2)}"
    return settings | {"cohorts": [{"name": "c1"}, *({"name": f"c{i}", "parent": f"c{i // 2}"}
                                                     for i in range(2, queues))]}


def weighted(nodes: int, queues: int) -> Json:
    settings = plain(nodes, queues)
    for i, queue in enumerate(settings["queues"]):
        queue["weight"] = [1, 2, 4, 1, 8][i % 5]
    return settings


@dataclass(frozen=True)
class Mix:
    layout: Layout = plain
    make: jobs.Maker = jobs.diverse
    order: str = "priority"
    pick_queue: Callable[[Random, int], str] = jobs.any_queue
    each_queue: Json = field(default_factory=dict)  # more settings

    def settings(self, nodes: int, queues: int) -> Json:
        settings = self.layout(nodes, queues)
        return settings | {"order": self.order, "queues": [queue | self.each_queue for queue in settings["queues"]]}

    def job(self, dice: Random, queues: int) -> Json:
        return self.make(dice, self.pick_queue(dice, queues))


ORDERS = ["priority", "fair-sharing", "guarantee", "history"]
PREEMPTING = {"preempt": "LowerPriority"}
MIXES = {
    "default": Mix(),
    "flavors": Mix(three_models, jobs.choosing_model),
    "selectors": Mix(labelled, jobs.choosing_nodes),
    "racks": Mix(racked, jobs.keeping_to_rack),
    "shares": Mix(make=jobs.sharing_gpus),
    "no-limits": Mix(make=jobs.without_limit),
    "deep": Mix(deep_tree),
    "weights": Mix(weighted, order="fair-sharing", pick_queue=jobs.uneven_queue),
    **{order: Mix(order=order) for order in ORDERS[1:]},
    "preempt": Mix(each_queue=PREEMPTING),
    "quota": Mix(quota_only),
    "pools": Mix(two_pools),
    "combined": Mix(weighted, jobs.sharing_gpus, "fair-sharing", jobs.uneven_queue, PREEMPTING),
}
