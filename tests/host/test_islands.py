"""Replicas share trees that use different nodes, and the placing of different flavors, and change no decision."""

import json
import random
import re
from collections import defaultdict

import pytest
from harness import SOAK, annotated, flavor, node, plugin_list, team, workload
from test_replicas import GPU, NOW, ORDERS, PATIENT, STAGES, random_job, random_queue

# The island of each tree. Tree n uses flavor n, and the nodes of flavor 0 belong to flavor 1 too.
ISLANDS = [0, 0, 1, 2]


def islands(seed):
    rng = random.Random(seed)
    manifests, queues = [], []
    for tree, island in enumerate(ISLANDS):
        kind = f"f{tree}"
        manifests.append(flavor(kind, nodeLabels={"island": str(island)}))
        manifests += [node(f"n{tree}-{i}", {"cpu": 16, GPU: 8}, {"island": str(island)}) for i in range(6)]
        for name in (f"t{tree}q{i}" for i in range(3)):
            queues.append(name)
            manifests += random_queue(rng, name, f"t{tree}", kind)
        for i in range(36):
            job = workload(f"old-{tree}-{i}", f"t{tree}q0", {"cpu": 2}, priority=rng.choice([0, 0, 1]), running=kind,
                           maximumExecutionTimeSeconds=rng.choice([1, 3]) * 3600)
            manifests.append(annotated(job, **{"berth/nodes": f"n{tree}-{i % 6}"}))
    return manifests + [random_job(rng, f"job-{i}", rng.choice(queues)) for i in range(500)]


def plan(berth, file, replicas, policy, order="priority"):
    """The plan, and by stage how often each replica was asked."""
    entries = [f'{{ name = "{name}"; replicas = {replicas}; }}' for name in STAGES[:-1]]
    entries.append(f'{{ name = "placer"; replicas = {replicas}; settings = {{ policy = "{policy}"; }}; }}')
    config = berth.write("berth.cfg", f'{PATIENT} order = "{order}"; plugins = ({", ".join(entries)});')
    result = berth.run("plan", "-o", "json", "-c", config, "-f", file, "--now", NOW)
    asked = defaultdict(list)
    for name, times in re.findall(r"a replica of (\S+) was asked (\d+) times", result.stderr):
        asked[name].append(int(times))
    return json.loads(result.stdout), asked


def by_island(result):
    groups = defaultdict(list)
    for admission in result["admitted"]:
        groups[ISLANDS[int(admission["queue"][1])]].append(admission)
    return groups, sorted(result["preempted"], key=str), result["pending"]


@pytest.mark.parametrize("seed", range(30 if SOAK else 3))
def test_replicas_share_the_islands_and_decide_as_one_does(berth, seed):
    file = berth.write("workload.json", islands(seed))
    policy, order = ["best-fit", "spread", "fragmentation"][seed % 3], ORDERS[seed // 3 % 3]
    alone, _ = plan(berth, file, 1, policy, order)
    shared, asked = plan(berth, file, 3, policy, order)
    assert len(alone["admitted"]) > 50 and len(alone["preempted"]) > 10
    assert by_island(shared) == by_island(alone)
    assert len(asked["fair-share"]) == 3 and min(asked["fair-share"]) > 0


@pytest.mark.parametrize("islands_of_flavors, placers", [("abc", 3), ("aac", 2), ("aaa", 1)])
def test_one_round_is_placed_by_a_replica_for_each_set_of_flavors_that_share_nodes(berth, islands_of_flavors, placers):
    manifests = []
    for i, island in enumerate(islands_of_flavors):
        manifests += [flavor(f"f{i}", nodeLabels={"island": island})]
        manifests += team(f"q{i}", {"cpu": 8}, cohort="all", flavor=f"f{i}")
        manifests += [node(f"n{i}-{k}", {"cpu": 8}, {"island": island}) for k in range(2)]
        manifests += [workload(f"job-{i}-{k}", f"q{i}", {"cpu": 1}) for k in range(4)]
    file = berth.write("workload.json", manifests)
    alone, _ = plan(berth, file, 1, "spread")
    shared, asked = plan(berth, file, 3, "spread")
    assert len(alone["admitted"]) == 12 and shared["admitted"] == alone["admitted"]
    assert sum(asked["placer"]) == placers


def test_a_new_node_that_two_flavors_share_puts_their_trees_on_one_replica(berth):
    manifests = [node(f"n{i}", {"cpu": 1}, {"a": "1"} if i else {"b": "1"}) for i in range(40)]
    for name in "ab":
        manifests += [flavor(name, nodeLabels={name: "1"}), *team(name, {"cpu": 100}, flavor=name)]
    config = berth.write("berth.cfg", PATIENT + plugin_list(["fair-share"], "replicas = 2;"))
    berth.serve("--executor", "simulated", "-c", config, "-f", berth.write("cluster.json", manifests))
    berth.run("apply", "-f", berth.write("node.json", [node("both", {"cpu": 4}, {"a": "1", "b": "1"})]))
    pods = [{"name": "main", "count": 1, "requests": {"cpu": 4000}}]
    specs = [{"namespace": "default", "queue": name, "pod_sets": pods, "duration": 1} for name in "ab"]
    for job in berth.ask("request.job.submit", {"submissions": [{"spec": spec} for spec in specs]})["jobs"]:
        berth.until_state(job, "succeeded")
    reply = berth.ask("request.plugin.list")
    assert sorted(bool(each.get("asked")) for each in reply["plugins"] if each["name"] == "fair-share") == [False, True]
