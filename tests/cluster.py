"""Random clusters, a driver that plays one through a real host, and a model of its history that shares no code with
the product.

Time limits are whole hours and jobs end only by being cancelled, so the real clock decides nothing."""

import math
import random
from collections import Counter
from dataclasses import dataclass

GPU = "nvidia.com/gpu"
WHOLE = 1000
HOUR = 3_600_000
# More events than any step of these small clusters can need. A host that makes them is not going to settle.
RESTLESS = 5000


def pod_set(requests, count=1, name="main", **more):
    return {"name": name, "count": count, "requests": requests, **more}


def submission(queue, *pod_sets, priority=0, **spec):
    return {"priority": priority, "spec": {"namespace": "default", "queue": queue, "pod_sets": list(pod_sets), **spec}}


def submit_anyway(berth, *jobs):
    """Returns their ids. If one could never start, they get in line by way of a hold."""
    topic, reply = berth.request("request.job.submit", {"submissions": list(jobs)})
    if topic == "reply.error":
        assert "can never run" in reply["message"], reply
        reply = berth.ask("request.job.submit", {"submissions": [job | {"held": True} for job in jobs]})
        berth.ask("request.job.release", {"jobs": reply["jobs"]})
    return reply["jobs"]


def settle(berth):
    """Waits until no job starts or stops and no round is run, and returns the jobs that have not ended."""
    first = berth.ask("request.host.status")["seq"]

    def quiet():
        before = berth.ask("request.host.status")
        assert before["seq"] < first + RESTLESS, "the host does not settle"
        jobs = berth.ask("request.job.list")["jobs"]
        steady = all(job["state"] in ("pending", "running") for job in jobs)
        return steady and not before["deciding"] and berth.ask("request.host.status") == before and [jobs]

    return berth.until(quiet, "the host to settle")[0]


class Cluster:
    """One resource group of CPUs and GPUs, over flavors that have nodes or are quota only."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.flavors = ["x", "y"][:rng.choice([1, 1, 2])]
        backed = [name for name in self.flavors if rng.random() < 0.7]
        nodes = [self._node(f"{name}{i}", name) for name in backed for i in range(rng.randint(1, 4))]
        self.nodes = {node["name"]: node for node in nodes}
        cohorts = rng.choice([[], [("top", None)], [("top", None)], [("top", None), ("sub", "top")]])
        self.cohorts = {name: {"name": name, "weight": 1.0, **({"parent": up} if up else {})} for name, up in cohorts}
        evicts = rng.random() < 0.7
        self.queues = {f"q{i}": self._queue(f"q{i}", evicts) for i in range(rng.randint(1, 4))}
        self.order = rng.choice(["priority", "priority", "fair-sharing", "guarantee", "history"])
        self.unlimited = rng.choice([0, 0.2, 1])

    def _node(self, name, flavor):
        capacity = {"cpu": self.random.choice([4, 8]) * WHOLE, GPU: self.random.choice([2, 4]) * WHOLE}
        return {"name": name, "flavors": [flavor], "labels": {"rack": self.random.choice("ab")}, "capacity": capacity}

    def _quota(self, flavor, shared):
        rng = self.random
        nominal = {"cpu": rng.choice([2, 6, 12, 24]) * WHOLE, GPU: rng.choice([0, 2, 4, 8, 8]) * WHOLE}
        quota = {"flavor": flavor, "nominal": nominal}
        for limit in ("borrowing_limit", "lending_limit"):
            if shared and rng.random() < 0.3:
                quota[limit] = {name: rng.randint(0, amount // WHOLE) * WHOLE for name, amount in nominal.items()}
        return quota

    def _queue(self, name, evicts):
        rng = self.random
        shared = self.cohorts and rng.random() < 0.85
        queue = {
            "name": name,
            "weight": rng.choice([1.0, 1.0, 2.0]),
            "strategy": rng.choice(["Backfill"] * 4 + ["BestEffortFIFO", "StrictFIFO"]),
            "groups": [{"resources": ["cpu", GPU], "flavors": [self._quota(each, shared) for each in self.flavors]}],
            "next_flavor_before_borrowing": rng.random() < 0.3,
            "preempt_before_next_flavor": rng.random() < 0.3,
        }
        if shared:
            queue["parent"] = rng.choice(list(self.cohorts))
        if evicts:
            queue["preempt"] = rng.choice(["Never", "LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority"])
            queue["reclaim"] = rng.choice(["Never", "LowerPriority", "Any"])
            queue["preempt_while_borrowing"] = queue["reclaim"] != "Never" and rng.random() < 0.3
        return queue

    def config(self):
        return {
            "flavors": [{"name": name} for name in self.flavors],
            "nodes": list(self.nodes.values()),
            "cohorts": list(self.cohorts.values()),
            "queues": list(self.queues.values()),
            "policy": {"order": self.order},
        }

    def _pod_set(self, name):
        rng = self.random
        requests = {"cpu": rng.choice([1, 1, 2, 4]) * WHOLE, GPU: rng.choice([0, 250, 600, 1000, 1000, 2000, 4000])}
        return pod_set({key: value for key, value in requests.items() if value}, rng.choice([1, 1, 1, 2, 3]), name)

    def job(self):
        rng = self.random
        pod_sets = [self._pod_set(name) for name in ["main", "more"][:1 + (rng.random() < 0.1)]]
        spec = {"non_preemptible": rng.random() < 0.15}
        if rng.random() >= self.unlimited:
            spec["time_limit"] = rng.choice([1, 2, 3, 5, 8]) * HOUR
        if rng.random() < 0.25:
            spec.update(topology="rack", topology_required=rng.random() < 0.6)
        return submission(rng.choice(list(self.queues)), *pod_sets, priority=rng.choice([0, 0, 0, 1, 2]), **spec)

    def terms(self, queue, flavor):
        return next(each for each in self.queues[queue]["groups"][0]["flavors"] if each["flavor"] == flavor)

    def _balance(self, spec, is_queue, flavor, resource, usage):
        """What a queue or cohort lends to its parent and what it asks of it, which is infinite past a limit."""
        if is_queue:
            terms = self.terms(spec["name"], flavor)
            own, used = terms["nominal"][resource], usage[spec["name"], flavor, resource]
        else:
            terms = {}
            below = [
                self._balance(child, family is self.queues, flavor, resource, usage)
                for family in (self.queues, self.cohorts)
                for child in family.values()
                if child.get("parent") == spec["name"]
            ]
            own, used = sum(lent for lent, _ in below), sum(asked for _, asked in below)
        lent = terms.get("lending_limit", {}).get(resource, own)
        most = own + (terms.get("borrowing_limit", {}).get(resource, math.inf) if "parent" in spec else 0)
        return lent, math.inf if used > most else max(0, used - (own - lent))

    def within_quota(self, grants):
        usage = usage_of(grants)
        return all(
            self._balance(root, family is self.queues, flavor, resource, usage)[1] < math.inf
            for family in (self.queues, self.cohorts)
            for root in family.values()
            if "parent" not in root
            for flavor, resource in {key[1:] for key in usage}
        )

    def within_allowance(self, grants):
        """Whether no queue's non-preemptible jobs need to borrow."""
        pinned = usage_of([grant for grant in grants if grant.spec.get("non_preemptible")])
        return all(used <= self.terms(*key[:2])["nominal"][key[2]] for key, used in pinned.items())

    def borrowed_slots(self, grant, others):
        usage = usage_of([grant, *others])
        return {
            (flavor, resource)
            for queue, flavor, resource in usage_of([grant])
            if usage[queue, flavor, resource] > self.terms(queue, flavor)["nominal"][resource]
        }

    def within_nodes(self, grants):
        return all(
            amount <= (self.nodes[name]["capacity"][part] if isinstance(part, str) else WHOLE)
            for (name, part), amount in load_of(grants).items()
        )

    def _room(self, node, requests, load):
        name, gpu = node["name"], requests.get(GPU, 0)
        room = (node["capacity"]["cpu"] - load[name, "cpu"]) // requests["cpu"]
        left = [WHOLE - load[name, device] for device in range(node["capacity"][GPU] // WHOLE)]
        if gpu >= WHOLE:
            return min(room, left.count(WHOLE) * WHOLE // gpu)
        return min(room, sum(each // gpu for each in left)) if gpu else room

    def fits(self, spec, flavor, others):
        """Whether a job of one pod set has quota and places on the flavor, beside the other grants."""
        [pods] = spec["pod_sets"]
        own = unplaced(spec, flavor)
        if not self.within_quota([own, *others]) or not self.within_allowance([own, *others]):
            return False
        rooms, load = Counter(), load_of(others)
        for node in self.nodes.values():
            if flavor in node["flavors"]:
                domain = node["labels"]["rack"] if spec.get("topology_required") else ""
                rooms[domain] += self._room(node, pods["requests"], load)
        return not rooms or max(rooms.values()) >= pods["count"]

    def surely_fits(self, spec):
        """Unequal pod sets are placed greedily, so nothing is promised of them."""
        return len(spec["pod_sets"]) == 1 and any(self.fits(spec, flavor, []) for flavor in self.flavors)


@dataclass
class Grant:
    """What a job has, or is to have."""

    spec: dict
    given: list
    since: int = 0
    gated: bool = False
    stopping: bool = False

    @property
    def deadline(self):
        return self.since + (self.spec.get("time_limit") or math.inf)

    def pod_sets(self):
        return zip(self.spec["pod_sets"], self.given)


def unplaced(spec, flavor):
    given = [{"count": pods["count"], "flavors": dict.fromkeys(pods["requests"], flavor)} for pods in spec["pod_sets"]]
    return Grant(spec, given)


def usage_of(grants):
    usage = Counter()
    for grant in grants:
        for pods, given in grant.pod_sets():
            for resource, amount in pods["requests"].items():
                usage[grant.spec["queue"], given["flavors"][resource], resource] += amount * given["count"]
    return usage


def load_of(grants):
    """By node and resource, and by node and the index of a GPU."""
    load = Counter()
    for grant in grants:
        for pods, given in grant.pod_sets():
            for place in given.get("places", []):
                for resource, amount in pods["requests"].items():
                    load[place["node"], resource] += amount
                for device in place.get("devices", []):
                    load[place["node"], device] += min(pods["requests"][GPU], WHOLE)
    return load


class Model:
    """The fold of a history."""

    def __init__(self, order):
        self.order = order
        self.specs, self.priorities, self.grants, self.claims, self.bookings = {}, {}, {}, {}, {}

    def queue(self, job):
        return self.specs[job]["queue"]

    def _defer(self, job, event):
        if event.get("turn") in ("park", "block"):
            self.bookings.pop(job, None)
            victims = self.claims.get(job, {}).get("victims", [])
            if not any(id in self.grants and self.grants[id].stopping for id in victims):
                self.claims.pop(job, None)
        if event.get("booking"):
            self.bookings = {id: each for id, each in self.bookings.items() if self.queue(id) != self.queue(job)}
            self.bookings[job] = event["booking"]

    def apply(self, event):
        verb, job = event["topic"].removeprefix("event.job."), event.get("job")
        if verb in ("admitted", "claimed", "unclaimed", "finished"):
            self.claims.pop(job, None)
            self.bookings.pop(job, None)
        if verb == "submitted":
            self.specs[job], self.priorities[job] = event["spec"], event.get("priority", 0)
        elif verb == "deferred":
            self._defer(job, event)
        elif verb == "admitted":
            self.grants[job] = Grant(self.specs[job], event["pod_sets"], event["time"], bool(event.get("after")))
        elif verb == "claimed":
            self.claims[job] = event["claim"]
        elif verb == "cleared":
            self.grants[job].gated = False
        elif verb in ("evicted", "cancelling"):
            self.grants[job].stopping = True
        elif verb in ("requeued", "finished"):
            self.grants.pop(job, None)


class Run:
    """Plays a cluster: jobs arrive and end at random, and then end one by one until none runs."""

    STEPS = 14

    def __init__(self, berth, seed):
        self.seed, self.cluster = seed, Cluster(seed)
        self._berth, self._random = berth, self.cluster.random
        berth.serve("--executor", "simulated", "-f", berth.write("flavor.json", self._first_queue()))
        berth.ask("request.config.apply", {"config": self.cluster.config()})
        for _ in range(self.STEPS):
            jobs = [self.cluster.job() for _ in range(self._random.randint(1, 4))]
            submit_anyway(berth, *jobs)
            self._end(self._running(settle(berth)), self._random.choice([0, 0, 1, 2]))
        self.left = self._drain()
        self.events, self.log = berth.history("event.job."), berth.log()

    @staticmethod
    def _first_queue():
        """Keeps the host from taking this machine as a node."""
        return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ClusterQueue", "metadata": {"name": "q0"}, "spec": {}}

    @staticmethod
    def _running(jobs):
        return [job for job in jobs if job["state"] == "running"]

    def _end(self, jobs, most):
        if chosen := self._random.sample(jobs, min(most, len(jobs))):
            self._berth.ask("request.job.cancel", {"jobs": [job["id"] for job in chosen]})

    def _blocks_for_ever(self, job):
        strict = self.cluster.queues[job["queue"]]["strategy"] == "StrictFIFO"
        return strict and not self.cluster.surely_fits(job["spec"])

    def _drain(self):
        while True:
            jobs = settle(self._berth)
            ending = self._running(jobs) or [job for job in jobs if self._blocks_for_ever(job)]
            if not ending:
                return jobs
            self._end(ending, 3)

    def replay(self):
        """Yields the position of each event, the event, and the model as it stood before it."""
        model = Model(self.cluster.order)
        for position, event in enumerate(self.events):
            yield position, event, model
            model.apply(event)

    def rest_of_instant(self, position):
        """The later events that may belong to the same round."""
        now = self.events[position]["time"]
        return [event for event in self.events[position + 1:position + 50] if event["time"] == now]
