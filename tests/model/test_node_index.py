"""Seeded runs on clusters large enough for the indexes, whose answers are checked against a visit to every node.

Nodes are added, changed, drained, lost and deleted all the while, so an index that falls behind answers wrongly."""

import json
import random
from collections import Counter

import pytest
from cluster import GPU, WHOLE, pod_set, settle, submission, submit_anyway
from harness import SOAK, flavor, node, team
from test_placement import places

SEEDS = range(40 if SOAK else 3)
NODES = 90  # more than are compared in full
TAINT = {"key": "kept", "effect": "NoSchedule"}


class Farm:
    """A host with one queue and ample quota, and what its nodes and running jobs must be."""

    def __init__(self, berth, seed, preempt="Never"):
        self.berth, self.dice = berth, random.Random(seed)
        self.nodes, self.marks, self.jobs = {}, {}, {}
        berth.serve("--executor", "simulated", "-f", berth.write("all.yaml", [flavor(), *team("q", {"cpu": 1})]))
        quota = {"flavor": "default", "nominal": {"cpu": 10**9, GPU: 10**9}}
        queue = {"name": "q", "weight": 1.0, "strategy": "BestEffortFIFO", "preempt": preempt,
                 "groups": [{"resources": ["cpu", GPU], "flavors": [quota]}]}
        self.nodes = {name: self.any_node(name) for name in (f"n{2 * i:03}" for i in range(NODES))}
        berth.ask("request.config.apply", {"config": {"queues": [queue], "nodes": list(self.nodes.values())}})

    def any_node(self, name):
        dice = self.dice
        return {"name": name, "flavors": ["default"], "taints": [TAINT] * (dice.random() < 0.1),
                "labels": {"rack": f"r{dice.randrange(8)}", "zone": dice.choice("aaaaab")},
                "capacity": {"cpu": dice.choice([8, 16]) * WHOLE, GPU: dice.choice([2, 4, 4]) * WHOLE}}

    def end(self, ids):
        if ids:
            self.berth.ask("request.job.cancel", {"jobs": list(ids)})
        self.jobs = {id: job for id, job in self.jobs.items() if id not in ids}

    def on(self, name):
        return [id for id, job in self.jobs.items() if any(place[0] == name for place in job["places"])]

    def change_a_node(self):
        name, verb = self.dice.choice(sorted(self.nodes)), self.dice.choice(["add", "relabel", "delete", "mark"])
        stranded = []
        if verb == "delete":
            stranded = self.on(name)
            self.berth.run("delete", "node", name)
            del self.nodes[name]
            self.marks.pop(name, None)
        elif verb == "mark":
            self.marks[name] = self.dice.choice(["ready", "drained", "lost"])
            stranded = self.on(name) if self.marks[name] == "lost" else []
            self.berth.ask("request.node.change", {"nodes": [name], "state": self.marks[name]})
        else:
            name = f"n{self.dice.randrange(2 * NODES):03}" if verb == "add" else name
            fresh = self.any_node(name)
            if self.on(name):
                fresh["capacity"] = {key: amount + WHOLE for key, amount in self.nodes[name]["capacity"].items()}
            self.nodes[name] = fresh
            self.berth.ask("request.config.apply", {"config": {"nodes": [fresh]}})
        self.end(stranded)
        self.look()

    def load(self, without=()):
        """By node and resource, and by node and the index of a GPU."""
        load = Counter()
        for id, job in self.jobs.items():
            for name, *devices in job["places"] if id not in without else ():
                take(load, name, devices, job["requests"])
        return load

    def suitable(self, pods):
        return [each for name, each in sorted(self.nodes.items())
                if self.marks.get(name, "ready") == "ready" and (not each["taints"] or "tolerations" in pods)
                and pods.get("node_selector", {}).items() <= each["labels"].items()]

    def any_pods(self, requests, count=1):
        more = {}
        if self.dice.random() < 0.3:
            more["node_selector"] = self.dice.choice([{"zone": "a"}, {"zone": "b"}, {"rack": "r1", "zone": "a"}])
        if self.dice.random() < 0.3:
            more["tolerations"] = [{"key": "kept", "operator": "Exists"}]
        return pod_set({key: amount for key, amount in requests.items() if amount}, count, **more)

    def look(self):
        """Notes where jobs run once the host is quiet, and ends those that wait."""
        views = settle(self.berth)
        self.jobs = {view["id"]: {"places": places(view), "priority": view["priority"], **view["spec"]["pod_sets"][0]}
                     for view in views if view["state"] == "running"}
        self.end([view["id"] for view in views if view["state"] == "pending"])

    def submit(self, *jobs):
        ids = submit_anyway(self.berth, *jobs)
        self.look()
        return ids


def take(load, name, devices, requests):
    load.update({(name, key): amount for key, amount in requests.items()})
    load.update({(name, device): min(requests[GPU], WHOLE) for device in devices})


def gpus_left(each, load):
    return [WHOLE - load[each["name"], device] for device in range(each["capacity"][GPU] // WHOLE)]


def room(each, requests, load):
    gpu, left = requests.get(GPU, 0), gpus_left(each, load)
    by_cpu = (each["capacity"]["cpu"] - load[each["name"], "cpu"]) // requests["cpu"]
    if not gpu:
        return by_cpu
    return min(by_cpu, left.count(WHOLE) * WHOLE // gpu if gpu >= WHOLE else sum(part // gpu for part in left))


def left_over(each, requests, load):
    free = {key: amount - load[each["name"], key] - requests.get(key, 0) for key, amount in each["capacity"].items()}
    return sum(free[key] / each["capacity"][key] for key in requests) + free[GPU] / WHOLE


def best_fit(nodes, pods, load):
    requests, places = pods["requests"], []
    for _ in range(pods["count"]):
        roomy = [each for each in nodes if room(each, requests, load)]
        if not roomy:
            return None
        best = min(roomy, key=lambda each: left_over(each, requests, load))
        gpu, left = requests.get(GPU, 0), gpus_left(best, load)
        able = sorted((part, device) for device, part in enumerate(left) if part >= min(gpu, WHOLE))
        devices = [device for _, device in able[:-(-gpu // WHOLE)]]
        take(load, best["name"], devices, requests)
        places.append((best["name"], *devices))
    return places


def expected_places(farm, pods, label):
    nodes, load = farm.suitable(pods), farm.load()
    if label:
        rooms = Counter()
        for each in nodes:
            rooms[each["labels"][label]] += room(each, pods["requests"], load)
        tightest = min(((size, value) for value, size in rooms.items() if size >= pods["count"]), default=(0, None))
        nodes = [each for each in nodes if each["labels"][label] == tightest[1]]
    return best_fit(nodes, pods, load)


@pytest.mark.parametrize("seed", SEEDS)
def test_pods_go_where_a_visit_to_every_node_would_put_them(berth, seed):
    farm, outcomes = Farm(berth, seed), Counter()
    dice = farm.dice
    for _ in range(150):
        requests = {"cpu": dice.randint(1, 12) * 500, GPU: dice.choice([0, 250, 600, 1000, 1000, 2000, 4000])}
        pods, label = farm.any_pods(requests, dice.choice([1, 1, 2, 5, 9])), dice.choice([None, None, "rack", "zone"])
        expected = expected_places(farm, pods, label)
        [id] = farm.submit(submission("q", pods, **({"topology": label, "topology_required": True} if label else {})))
        assert farm.jobs.get(id, {}).get("places") == expected, (pods, label)
        outcomes[bool(expected)] += 1
        if dice.random() < 0.4:
            farm.change_a_node()
        if dice.random() < 0.15:
            farm.end(dice.sample(sorted(farm.jobs), min(1, len(farm.jobs))))
            settle(berth)
    assert min(outcomes[True], outcomes[False]) > 5
    load = farm.load()
    assert [(each["name"], each["used"]) for each in berth.ask("request.node.list")["nodes"]] == [
        (name, {key: load[name, key] for key in ("cpu", GPU)}) for name in sorted(farm.nodes)]


def fill(farm):
    """With jobs of one pod, so that what one node needs is all that its victims cost."""
    dice, free = farm.dice, sum(each["capacity"][GPU] for each in farm.nodes.values())
    free -= sum(job["requests"][GPU] for job in farm.jobs.values())
    small = pod_set({"cpu": 100, GPU: WHOLE}, tolerations=[{"key": "kept", "operator": "Exists"}])
    ids = farm.submit(*(submission("q", small) for _ in range(free // WHOLE + 1)))
    for priority in range(1, 9):
        chosen = [id for id in ids if id in farm.jobs and dice.random() < 0.4]
        if chosen:
            farm.berth.ask("request.job.prioritize", {"jobs": chosen, "priority": priority})
        for id in chosen:
            farm.jobs[id]["priority"] = priority


def lowest_priority(farm, pods, ceiling):
    """The least that the highest priority among a set of victims can be; -1 if none is needed, None if none helps."""
    for priority in range(-1, ceiling):
        load = farm.load([id for id, job in farm.jobs.items() if job["priority"] <= priority])
        if any(room(each, pods["requests"], load) for each in farm.suitable(pods)):
            return priority
    return None


@pytest.mark.parametrize("seed", SEEDS)
def test_victims_are_found_whenever_there_are_any_and_none_of_a_lower_priority_would_do(berth, seed):
    farm, outcomes = Farm(berth, seed, preempt="LowerPriority"), Counter()
    dice = farm.dice
    for _ in range(40):
        fill(farm)
        pods, priority = farm.any_pods({"cpu": 100, GPU: dice.randint(1, 4) * WHOLE}), dice.randint(1, 9)
        expected, before = lowest_priority(farm, pods, priority), dict(farm.jobs)
        seq = berth.ask("request.host.status")["seq"]
        [id] = farm.submit(submission("q", pods, priority=priority))
        page = berth.ask("request.history.read", {"from": seq + 1, "prefix": "event.job.evicted"})
        victims = [event["job"] for _, event in page["events"] if event["by"] == id]  # they may evict in turn
        assert (id in farm.jobs) == (expected is not None), pods
        if victims:
            assert max(before[victim]["priority"] for victim in victims) == expected
            freed = [before[victim]["requests"][GPU] for victim in victims]
            assert sum(freed) - min(freed) < pods["requests"][GPU]
        outcomes[bool(victims)] += 1
        farm.change_a_node()
    assert min(outcomes[True], outcomes[False]) > 1


def test_hundreds_of_victims_that_are_slow_to_stop_cost_no_needless_one(berth):
    # Without its executor no job ever stops. The quota is that of the nodes, so it is as tight as they are.
    config = berth.write("berth.cfg", 'plugins = ({ name = "exec-simulated"; enabled = false; });')
    queue = team("q", {GPU: 8 * NODES}, preemption={"withinClusterQueue": "LowerPriority"})
    nodes = [node(f"n{i:02}", {GPU: 8}) for i in range(NODES)]
    berth.serve("--executor", "simulated", "-c", config, "-f", berth.write("all.yaml", [flavor(), *queue, *nodes]))

    def states():
        return Counter(job["state"] for job in berth.ask("request.job.list")["jobs"])

    def is_quiet():
        before = berth.ask("request.host.status")
        return not before["deciding"] and berth.ask("request.host.status") == before

    def claim(*sizes):
        jobs = [submission("q", pod_set({GPU: size * WHOLE}), priority=1) for size in sizes]
        berth.ask("request.job.submit", {"submissions": jobs})
        berth.until(is_quiet, "the rounds to end")
        return states()["stopping"]

    berth.submit("-q", "q", "-r", f"{GPU}=2", "--copies", 4 * NODES, "--", "true")
    berth.until(lambda: not states()["pending"], "the nodes to fill")
    assert claim(*[8] * 70) == 280
    assert claim(3) == 282
    assert claim(1) == 282  # it waits for what the job before leaves of its two victims
    assert claim(8) == 286


def test_the_total_of_a_yunikorn_root_follows_its_nodes(berth):
    queues = {"partitions": [{"name": "default", "queues": [{"name": "root", "queues": [{"name": "a"}]}]}]}
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", json.dumps(queues)),
                "-f", berth.write("nodes.yaml", [node(name, {"cpu": 4}) for name in ("n1", "n2")]))

    def total():
        [root] = [each for each in berth.ask("request.queue.list")["queues"] if each["name"] == "root"]
        return {each["resource"]: each["quota"] // WHOLE for each in root["quotas"] if each["quota"]}

    [large] = berth.submit_anyway("-q", "root.a", "-r", "cpu=4", "--pods", 3, "--", "true")
    assert total() == {"cpu": 8}
    berth.run("nodes", "lost", "n1")
    assert total() == {"cpu": 4}
    berth.run("nodes", "drain", "n1")
    assert total() == {"cpu": 8}
    berth.run("nodes", "resume", "n1")
    assert berth.job(large)["state"] == "pending"
    berth.run("apply", "-f", berth.write("more.yaml", [node("n3", {"cpu": 6})]))
    berth.until_state(large, "running")
    berth.run("apply", "-f", berth.write("gpus.yaml", [node("n3", {"cpu": 6, GPU: 2})]))
    assert total() == {"cpu": 14, GPU: 2}
    berth.run("delete", "node", "n2")
    assert total() == {"cpu": 10, GPU: 2}
    berth.run("delete", "node", "n3")
    assert total() == {"cpu": 4}
