"""Replicas of the deciding stages share a round's work, change no decision, and come and go under load."""

import contextlib
import json
import os
import random
import re
import signal
from collections import Counter, defaultdict

import msgpack
import pytest
from background import background, frozen
from harness import BINARY, SOAK, annotated, built_in, flavor, node, plugin_list, receive, team, workload

STAGES = ["fair-share", "flavor-assigner", "preemptor", "placer"]
ORDERS = ["priority", "fair-sharing", "history"]
GPU = "nvidia.com/gpu"
NOW = "2024-01-01T00:10:00Z"
# With these, a test can only pass if the host waits for no timeout.
PATIENT = 'round_timeout = "1h"; plugin_timeout = "1h";'


def random_queue(rng, name, tree, kind):
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": rng.choice(["Any", "LowerPriority"])}
    queue, local = team(name, {"cpu": rng.choice([40, 60, 90]), GPU: 24}, cohort=tree, flavor=kind,
                        preemption=preemption)
    return [annotated(queue, **{"berth/strategy": rng.choice(["Backfill", "Backfill", "BestEffortFIFO"])}), local]


def random_job(rng, name, queue):
    requests = {"cpu": rng.choice([1, 1, 1, 2, 3]), **({GPU: rng.choice([1, 2])} if rng.random() < 0.2 else {})}
    return workload(name, queue, requests, count=rng.choice([1, 1, 1, 1, 2, 6]), priority=rng.choice([0, 1, 2]),
                    maximumExecutionTimeSeconds=rng.choice([1, 2, 8]) * 3600)


def long_workload(seed):
    """Six trees of three queues and 2,000 jobs. Two trees share nodes, and each starts with a queue that borrows."""
    rng = random.Random(seed)
    manifests = [flavor("quota", nodeLabels={"kind": "none"}), flavor("metal", nodeLabels={"kind": "metal"})]
    manifests += [node(f"n{i}", {"cpu": 16, GPU: 8}, {"kind": "metal"}) for i in range(16)]
    queues = []
    for tree in range(6):
        kind = "metal" if tree < 2 else "quota"
        for name in (f"t{tree}q{i}" for i in range(3)):
            queues.append(name)
            manifests += random_queue(rng, name, f"t{tree}", kind)
        for i in range(48):
            job = workload(f"old-{tree}-{i}", f"t{tree}q0", {"cpu": 2}, priority=rng.choice([0, 0, 1]), running=kind,
                           maximumExecutionTimeSeconds=rng.choice([1, 3]) * 3600)
            manifests.append(annotated(job, **{"berth/nodes": f"n{i % 16}"}) if kind == "metal" else job)
    return manifests + [random_job(rng, f"job-{i}", rng.choice(queues)) for i in range(1712)]


def by_group(plan):
    """The admissions in order, apart for each tree but together for those that share nodes."""
    groups = defaultdict(list)
    for admission in plan["admitted"]:
        tree = admission["queue"].split("q")[0]
        groups["nodes" if tree in ("t0", "t1") else tree].append(admission)
    return groups


# In the second, a booking on quota ends in a round that parks jobs on nodes.
QUICK_SEEDS = [0, 20]
# This workload ends with a job whose reason is a booking.
ENDS_BOOKED = 0


@pytest.mark.parametrize("seed", range(30) if SOAK else QUICK_SEEDS)
def test_a_long_workload_gets_the_same_decisions_in_the_host_in_processes_and_from_replicas(berth, seed):
    file = berth.write("workload.json", long_workload(seed))

    def plan(plugins, *args):
        config = berth.write("berth.cfg", f'{PATIENT} order = "{ORDERS[seed % len(ORDERS)]}"; {plugins}')
        result = berth.run("plan", "-o", "json", "-c", config, "-f", file, "--now", NOW, *args)
        return json.loads(result.stdout), result.stderr

    alone, _ = plan("")
    assert len(alone["admitted"]) > 200 and len(alone["preempted"]) > 50
    if seed == ENDS_BOOKED:
        assert any("booked" in reason for job in alone["pending"] for reason in job["reasons"])
    assert plan("", "--isolate")[0] == alone

    shared, log = plan(plugin_list(STAGES, "replicas = 3;"))
    assert by_group(shared) == by_group(alone)
    assert sorted(shared["preempted"], key=str) == sorted(alone["preempted"], key=str)
    assert shared["pending"] == alone["pending"]
    workloads = re.findall(r"a replica of (\S+) was asked (\d+) times", log)
    assert Counter(name for name, asked in workloads if int(asked)) == dict.fromkeys(STAGES, 3)


def serve(berth, config, trees=3):
    """Each tree is one queue, and the first has a node."""
    evicts = {"withinClusterQueue": "LowerPriority"}
    manifests = [flavor("quota", nodeLabels={"kind": "none"}), flavor("metal", nodeLabels={"kind": "metal"}),
                 node("n", {"cpu": 2}, {"kind": "metal"})]
    for i in range(trees):
        manifests += team(f"q{i}", {"cpu": 2}, flavor="quota" if i else "metal", preemption=evicts)
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", config),
                "-f", berth.write("queues.json", manifests))


def submit(berth, copies=1, priority=0, duration=1):
    """Jobs for every queue at once, so that one round has them all."""
    pods = [{"name": "main", "count": 1, "requests": {"cpu": 1000}}]
    specs = [{"namespace": "default", "queue": f"q{i}", "pod_sets": pods, "duration": duration} for i in range(3)]
    submissions = [{"priority": priority, "spec": spec} for spec in specs] * copies
    return berth.ask("request.job.submit", {"submissions": submissions})["jobs"]


def assert_each_ran_once(berth, jobs):
    berth.run("wait", *jobs)
    assert Counter(event["job"] for event in berth.history("event.job.started")) == Counter(jobs)
    assert "refused" not in berth.log()


def views(berth, name):
    return {each["pid"]: each for each in berth.json("plugins") if each["name"] == name}


@contextlib.contextmanager
def replica(berth, name):
    with background(berth, BINARY, "plugin", "run", built_in(name)) as running:
        berth.until(lambda: views(berth, name).get(running.process.pid, {}).get("ready"), f"a {name} to join")
        yield running.process


def test_replicas_join_take_work_and_leave_under_load(berth):
    serve(berth, PATIENT)
    jobs = []

    def has_worked(name, process):
        jobs.extend(submit(berth, copies=4))
        return views(berth, name)[process.pid]["asked"]

    with contextlib.ExitStack() as stack:
        joined = []
        for name in STAGES * 2:
            jobs += submit(berth, copies=10)
            joined.append((name, stack.enter_context(replica(berth, name))))
        for name, process in joined:
            if name != "preemptor":
                berth.until(lambda: has_worked(name, process), f"a {name} to get work")
        for number, (_, process) in enumerate(joined):
            jobs += submit(berth, copies=10)
            process.send_signal(signal.SIGKILL if number % 3 else signal.SIGTERM)
            process.wait()
    assert_each_ran_once(berth, jobs + submit(berth))


@pytest.mark.parametrize("name", ["fair-share", "flavor-assigner", "preemptor"])
def test_a_frozen_replica_is_passed_over_and_gets_work_again_when_it_goes_on(berth, name):
    serve(berth, 'round_timeout = "200ms"; plugin_timeout = "1h";')
    priorities = iter(range(1, 100000))

    def evict_everywhere():
        for job in submit(berth, copies=2, priority=next(priorities), duration=3_600_000):
            berth.until_state(job, "running")
        return views(berth, name)[process.pid]["asked"]

    with replica(berth, name) as process:
        berth.until(evict_everywhere, "the replica to get work")
        with frozen(process.pid):
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            asked = evict_everywhere()
            assert "got no result" in berth.log()
            assert evict_everywhere() == asked
        berth.until(lambda: evict_everywhere() > asked, "the replica to get work again")
    assert "refused" not in berth.log()


class Stage:
    """A deciding plugin that the test plays by hand."""

    def __init__(self, berth, name, *topics):
        self.socket = berth.dealer()
        self.send("request.plugin.join", name=name, kind="decides", topics=topics)
        self.expect("reply.welcome")
        self.send("request.plugin.ready")
        self.expect("reply.done")

    def send(self, topic, **body):
        self.socket.send_multipart([topic.encode(), msgpack.packb(body)])

    def expect(self, topic):
        while (message := receive(self.socket))[0] != topic:
            assert not message[0].startswith(("round.", "reply.")), message
        return message[1]


def by_hand(berth, name, *topics):
    serve(berth, PATIENT + plugin_list([name], "enabled = false;"))
    return [Stage(berth, name, *topics) for _ in range(2)]


def excluded(heads, reason):
    return [{"job": head["job"], "mode": "excluded", "reason": reason} for head in heads["heads"]]


def reasons(berth, jobs):
    berth.until(lambda: len(berth.history("event.job.deferred")) == len(jobs), "the round to end")
    given = {event["job"]: event["reason"] for event in berth.history("event.job.deferred")}
    return [given[job] for job in jobs]


def test_heads_are_dealt_by_queue_and_only_the_awaited_answers_count(berth):
    first, second = by_hand(berth, "flavor-assigner", "round.heads")
    jobs = submit(berth)
    one, two = first.expect("round.heads"), second.expect("round.heads")
    assert [[head["job"] for head in heads["heads"]] for heads in (one, two)] == [jobs[::2], jobs[1:2]]
    for stale in ({"try": 7}, {"step": 7}, {"round": 77}):
        second.send("round.proposals", stamp={**two["stamp"], **stale}, proposals=excluded(two, "stale"))
    second.send("round.proposals", stamp=two["stamp"], proposals=excluded(two, "second"))
    second.send("round.proposals", stamp=two["stamp"], proposals=excluded(two, "again"))
    first.send("round.proposals", stamp=one["stamp"], proposals=excluded(one, "first"))
    assert reasons(berth, jobs) == ["first", "second", "first"]


def test_a_round_is_run_again_without_a_timeout_when_a_replica_leaves_with_its_share(berth):
    first, second = by_hand(berth, "flavor-assigner", "round.heads")
    jobs = submit(berth)
    old = first.expect("round.heads")
    second.expect("round.heads")
    second.socket.close()
    again = first.expect("round.heads")
    assert (again["stamp"]["try"], [head["job"] for head in again["heads"]]) == (1, jobs)
    first.send("round.proposals", stamp=old["stamp"], proposals=excluded(old, "late"))
    first.send("round.proposals", stamp=again["stamp"], proposals=excluded(again, "alone"))
    assert reasons(berth, jobs) == ["alone"] * 3


def test_an_answer_of_the_wrong_length_is_refused_and_the_others_serve(berth):
    first, second = by_hand(berth, "flavor-assigner", "round.heads")
    jobs = submit(berth)
    one = first.expect("round.heads")
    second.send("round.proposals", stamp=second.expect("round.heads")["stamp"], proposals=excluded(one, "wrong"))
    assert "2 proposals answer 1 heads" in second.expect("reply.error")["message"]
    again = first.expect("round.heads")
    first.send("round.proposals", stamp=again["stamp"], proposals=excluded(again, "right"))
    assert reasons(berth, jobs) == ["right"] * 3


def test_an_ordering_stage_that_ignores_its_trees_decides_only_on_those(berth):
    stages = by_hand(berth, "fair-share", "round.open", "round.proposals")
    jobs = submit(berth)
    opens = [stage.expect("round.open") for stage in stages]
    assert [each["trees"] for each in opens] == [["q0", "q2"], ["q1"]]
    for stage, opened, reason in zip(stages, opens, ["first", "second"]):
        deferrals = [{"job": job, "turn": "park", "reason": reason} for job in jobs]
        stage.send("round.decisions", stamp=opened["stamp"], deferrals=deferrals)
    assert reasons(berth, jobs) == ["first", "second", "first"]
