"""A round that decides several cycles admits what as many rounds of one would."""

import json
import random
from collections import Counter

import pytest
from harness import annotated, flavor, node, team, workload

ORDERS = ["priority", "fair-sharing", "history", "guarantee"]
ONE_CYCLE_EACH = ["--rounds", "100000"]


def random_queue(rng, name, tree):
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": rng.choice(["Any", "Never"])}
    queue, local = team(name, {"cpu": rng.choice([30, 60, 200])}, cohort=tree, preemption=preemption)
    spare = {"name": "spare", "resources": [{"name": "cpu", "nominalQuota": 10}]}
    queue["spec"]["resourceGroups"][0]["flavors"] += rng.choice([[], [spare]])
    strategy = rng.choice(["Backfill", "BestEffortFIFO", "StrictFIFO"])
    return [annotated(queue, **{"berth/strategy": strategy}), local]


def random_line(rng, queue):
    """Runs of equal jobs, of which some share their specs with an earlier run."""
    jobs = []
    for _ in range(rng.randint(1, 6)):
        cpu, pods, priority = rng.randint(1, 4), rng.choice([1, 1, 1, 2]), rng.choice([0, 0, 1])
        jobs += [workload(f"{queue}-{len(jobs) + i}", queue, {"cpu": cpu}, count=pods, priority=priority)
                 for i in range(rng.choice([1, 1, 5, 20]))]
    return jobs


def by_tree(plan):
    return sorted(plan["admitted"], key=lambda admission: admission["queue"].partition("q")[0])


@pytest.mark.parametrize("seed", range(12))
def test_each_tree_admits_the_same_jobs_in_the_same_order(berth, seed):
    rng = random.Random(seed)
    manifests = [flavor("default"), flavor("spare")]
    for tree in range(5):
        for name in (f"t{tree}q{i}" for i in range(rng.randint(1, 3))):
            manifests += random_queue(rng, name, f"t{tree}") + random_line(rng, name)
    config = berth.write("berth.cfg", f'order = "{ORDERS[seed % len(ORDERS)]}";')
    args = ["-c", config, "-f", berth.write("all.json", manifests), "--now", "2024-01-01T00:10:00Z"]
    several, one = berth.json("plan", *args), berth.json("plan", *args, *ONE_CYCLE_EACH)
    assert by_tree(several) == by_tree(one)
    assert several["pending"] == one["pending"]
    assert sorted(several["preempted"], key=json.dumps) == sorted(one["preempted"], key=json.dumps)


def test_trees_share_the_last_room_on_nodes_by_turns(berth):
    manifests = [flavor("default"), node("n1", {"cpu": 5}), node("n2", {"cpu": 4})]
    for name in "ab":
        manifests += team(name, {"cpu": 100}) + [workload(f"{name}{i}", name, {"cpu": 1}) for i in range(20)]
    admitted = berth.plan(manifests)["admitted"]
    assert "".join(job["queue"] for job in admitted) == "ababababa"
    assert Counter(job["podSets"][0]["nodes"][0] for job in admitted) == {"n1": 5, "n2": 4}


def test_copies_that_fit_need_few_rounds(berth):
    queues = berth.write("team.json", [flavor("default"), *team("a", {"cpu": 500})])
    berth.serve("--executor", "simulated", "-f", queues)
    berth.submit("-q", "a", "--copies", "320", "--", "true")
    berth.until(lambda: berth.json("queues")[0]["running"] == 320)
    assert berth.ask("request.host.status")["rounds"] < 20
