"""Plugins propose and the ledger decides: what a wrong plugin or a wrong request cannot bring about."""

import pytest
from deciding import admission, decide, eviction, exchange, given
from harness import BUILD, cluster_queue, flavor, kueue_object, team, workload
from local_jobs import GATE, events_of, lines, open_gate, shell

WITHOUT_FAIR_SHARE = 'round_timeout = "10m"; plugins = ({ name = "fair-share"; enabled = false; });'


def serve_undecided(berth, *manifests):
    """Starts a host that lacks fair-share, and returns the ids of its jobs by name."""
    files = ["-c", berth.write("berth.cfg", WITHOUT_FAIR_SHARE), "-f", berth.write("all.yaml", [flavor(), *manifests])]
    berth.serve("--executor", "simulated", *files)
    return {job["name"]: job["id"] for job in berth.ask("request.job.list")["jobs"]}


def jobs_of(berth, verb):
    return [event["job"] for event in berth.history(f"event.job.{verb}")]


@pytest.mark.parametrize("runs", ["host", "process"])
def test_a_plugin_that_admits_everything_twice_cannot_exceed_the_quota(berth, runs):
    config = f'plugins = ({{ name = "fair-share"; path = "{BUILD}/tests/greedy.so"; runs = "{runs}"; }});'
    queues = berth.write("queues.yaml", [flavor(), *team("a", {"cpu": 9})])
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", config), "-f", queues)
    jobs = berth.submit("-q", "a", "-r", "cpu=3", "--copies", 12, "--duration", "20ms")
    berth.run("wait", *jobs)

    admitted = most = 0
    for event in berth.history("event.job."):
        admitted += {"event.job.admitted": 1, "event.job.finished": -1}.get(event["topic"], 0)
        most = max(most, admitted)
    assert most == 3
    assert sorted(jobs_of(berth, "started")) == sorted(jobs)
    assert 'would exceed the quota of queue "a"' in berth.log()


@pytest.mark.parametrize("outcome, state", [("succeeded",) * 2, ("failed",) * 2, ("stopped", "cancelled")])
def test_a_job_that_runs_out_although_it_was_stopped_before_its_start_was_known_has_started(berth, outcome, state):
    config = berth.write("berth.cfg", 'plugins = ({ name = "exec-simulated"; runs = "elsewhere"; });')
    berth.serve("--executor", "simulated", "-c", config)
    executor = berth.dealer()
    exchange(executor, "request.plugin.join", {"name": "exec-simulated", "kind": "executes"}, "reply.welcome")
    [job] = berth.submit("-r", "cpu=1m", "--duration", "1s")
    berth.until_state(job, "provisioning")
    berth.run("cancel", job)
    reports = [{"job": job, "attempt": 1, "outcome": outcome}]
    exchange(executor, "request.job.report", {"reports": reports}, "reply.done")
    ended = berth.until_state(job, state)
    assert ended.get("started", 0) == (0 if outcome == "stopped" else ended["ended"])


BOTH = {"cpu": "default", "memory": "default"}
# By name: what a job of two pods is given, and the cause of the refusal.
WRONG_ASSIGNMENTS = {
    "half a gang": ([given(1, flavors=BOTH)], "cannot start with 1 pods"),
    "no pods": ([given(0, flavors=BOTH)], "cannot start with 0 pods"),
    "more pods than asked for": ([given(3, flavors=BOTH)], "cannot start with 3 pods"),
    "no pod sets": ([], "0 of its 1 pod sets"),
    "a pod set too many": ([given(2, flavors=BOTH)] * 2, "2 of its 1 pod sets"),
    "another queue's flavor": ([given(2, flavors=dict.fromkeys(BOTH, "spot"))], 'does not list flavor "spot"'),
    "an undefined flavor": ([given(2, flavors=dict.fromkeys(BOTH, "none"))], 'does not list flavor "none"'),
    "two flavors in one group": ([given(2, flavors={**BOTH, "memory": "spot"})], "must share a flavor"),
    "a resource left uncharged": ([given(2)], "memory has no flavor"),
    "a resource without quota": ([given(2, flavors={**BOTH, "gpu": "default"})], "no quota for gpu"),
    "charges of its own": ([given(2, flavors=BOTH, usage={"cpu": 1})], "may not state what a job is charged"),
}


@pytest.mark.parametrize("case", WRONG_ASSIGNMENTS)
def test_a_wrong_assignment_is_refused_and_the_rest_of_its_round_stands(berth, case):
    pod_sets, cause = WRONG_ASSIGNMENTS[case]
    quota, requests = {"cpu": 8, "memory": "8Gi"}, {"cpu": 1, "memory": "1Gi"}
    ids = serve_undecided(
        berth, flavor("spot"), *team("a", quota, cohort="all"), *team("b", quota, cohort="all", flavor="spot"),
        workload("gang", "a", requests, count=2), workload("fine", "a", requests))
    wrong = {"job": ids["gang"], "pod_sets": pod_sets}
    decide(berth, admissions=[wrong, admission(ids["fine"], given(flavors=BOTH))])

    assert jobs_of(berth, "admitted") == [ids["fine"]]
    assert cause in berth.job(ids["gang"])["reason"]


def test_a_plugin_cannot_borrow_past_a_limit(berth):
    ids = serve_undecided(
        berth, *team("a", {"cpu": {"nominalQuota": 1, "borrowingLimit": 1}}, cohort="all"),
        *team("b", {"cpu": 8}, cohort="all"), *(workload(name, "a", {"cpu": 1}) for name in "xyz"))
    decide(berth, admissions=[admission(ids[name]) for name in "xyz"])
    assert jobs_of(berth, "admitted") == [ids["x"], ids["y"]]
    assert "would exceed the quota" in berth.job(ids["z"])["reason"]


def test_a_plugin_cannot_put_a_job_on_a_tainted_flavor(berth):
    spot = flavor("spot", nodeTaints=[{"key": "spot", "effect": "NoSchedule"}])
    ids = serve_undecided(berth, spot, *team("a", flavor="spot"), workload("x", "a", {"cpu": 1}))
    decide(berth, admissions=[admission(ids["x"], given(flavors={"cpu": "spot"}))])
    assert not jobs_of(berth, "admitted")
    assert "taint spot is not tolerated" in berth.job(ids["x"])["reason"]


def test_only_a_job_that_is_in_line_is_admitted_and_only_once(berth):
    ids = serve_undecided(
        berth, *team("a", {"cpu": 100}), *team("stopped", stopPolicy="Hold"),
        workload("running", "a", {"cpu": 1}, running=True), workload("held", "a", {"cpu": 1}, active=False),
        workload("elsewhere", "stopped", {"cpu": 1}), workload("waiting", "a", {"cpu": 1}))
    decide(berth, admissions=[admission(job) for job in [*ids.values(), *ids.values(), "4711"]])
    berth.until_state(ids["waiting"], "running")
    assert jobs_of(berth, "admitted") == jobs_of(berth, "started") == [ids["running"], ids["waiting"]]


@pytest.mark.parametrize("field", ["epoch", "round", "try"])
def test_the_decisions_of_another_round_are_ignored(berth, field):
    ids = serve_undecided(berth, *team("a"), workload("x", "a", {"cpu": 1}))
    decide(berth, stamp={field: 7}, admissions=[admission(ids["x"])])
    assert not jobs_of(berth, "admitted")


def test_a_job_that_is_deferred_again_and_again_for_nothing_is_parked(berth):
    ids = serve_undecided(berth, *team("a"), workload("x", "a", {"cpu": 1}), workload("y", "a", {"cpu": 2}))
    plugin = berth.dealer()
    me = {"name": "restless", "kind": "decides", "topics": ["round.open", "round.proposals"]}
    exchange(plugin, "request.plugin.join", me, "reply.welcome")
    opened = exchange(plugin, "request.plugin.ready", {}, "round.open")
    for turn in range(1000):
        deferral = {"job": ids["x"], "turn": "retry", "reason": f"excuse {turn}"}
        opened = exchange(plugin, "round.decisions", {"stamp": opened["stamp"], "deferrals": [deferral]}, "round.open")
    exchange(plugin, "request.plugin.join", {"name": "restless", "kind": "decides"}, "reply.welcome")

    assert [event["turn"] for event in berth.history("event.job.deferred")] == ["retry"] * 999 + ["park"]
    assert "has had 1000 turns in which nothing changed" in berth.log()


def test_a_client_cannot_send_decisions(berth):
    ids = serve_undecided(berth, *team("a"), workload("x", "a", {"cpu": 1}))
    stamp = {"epoch": 1, "round": 1, "seq": 0, "now": 0}
    answer, reply = berth.request("round.decisions", {"stamp": stamp, "admissions": [admission(ids["x"])]})
    assert (answer, reply["code"]) == ("reply.error", "denied")


@pytest.mark.parametrize("victim", ["equal", "neighbour", "stranger", "waiting"])
def test_an_eviction_against_policy_evicts_nobody_and_frees_nothing(berth, victim):
    ids = serve_undecided(
        berth, *team("a", {"cpu": 2}, cohort="all", preemption={"withinClusterQueue": "LowerPriority"}),
        *team("b", {"cpu": 1}, cohort="all"), *team("c", {"cpu": 1}),
        workload("low", "a", {"cpu": 1}, running=True), workload("equal", "a", {"cpu": 1}, priority=5, running=True),
        workload("neighbour", "b", {"cpu": 1}, running=True), workload("stranger", "c", {"cpu": 1}, running=True),
        workload("waiting", "a", {"cpu": 1}), workload("urgent", "a", {"cpu": 1}, priority=5))
    decide(berth, evictions=[eviction(ids["urgent"], ids["low"], ids[victim])], admissions=[admission(ids["waiting"])])

    assert not jobs_of(berth, "evicted")
    assert f"may not evict job {ids[victim]}" in berth.job(ids["urgent"])["reason"]
    assert berth.job(ids["waiting"])["state"] == "pending"


@pytest.mark.parametrize("restart", [False, True], ids=["in one run", "across a crash"])
def test_a_job_admitted_on_a_victims_quota_starts_only_once_that_is_gone(berth, restart):
    queues = [flavor(), *team("default", {"cpu": 1}, preemption={"withinClusterQueue": "LowerPriority"})]
    files = ["-c", berth.write("berth.cfg", WITHOUT_FAIR_SHARE), "-f", berth.write("queues.yaml", queues)]
    trace = berth.tmp / "trace"
    berth.serve(*files)
    slow_to_stop = f"stop() {{ echo asked >> trace; {GATE}; echo gone >> trace; exit; }}; trap stop TERM"
    victim = shell(berth, f"{slow_to_stop}; echo victim >> trace; sleep 600 & wait", "--grace", "10m")
    try:
        decide(berth, admissions=[admission(victim)])
        berth.until(lambda: lines(trace), "the victim to start")
        heir = shell(berth, "echo heir >> trace", "--priority", 1)
        decide(berth, evictions=[eviction(heir, victim)], admissions=[admission(heir)])
        berth.until(lambda: "asked" in lines(trace), "the victim to be asked to stop")
        if restart:
            berth.kill()
            berth.serve(*files)
        assert berth.job(heir)["reason"] == "waiting for evicted jobs to stop"
    finally:
        open_gate(berth)
    berth.run("wait", heir)

    assert lines(trace) == ["victim", "asked", "gone", "heir"]
    assert events_of(berth, heir) == ["submitted", "admitted", "cleared", "started", "finished"]
    [requeued], [cleared] = berth.history("event.job.requeued"), berth.history("event.job.cleared")
    assert requeued["seq"] < cleared["seq"]


def cohort(name, parent):
    return kueue_object("Cohort", name, {"parentName": parent})


HUGE = {"memory": "7Ei"}
# By name: the command, the manifests that it is given, and the cause of the refusal.
REFUSALS = {
    "a cycle through a stored cohort": (["apply"], [cluster_queue("new"), cohort("top", "lab")], "top -> lab -> top"),
    "quotas whose sum overflows": (["apply"], [cluster_queue(name, HUGE, cohort="lab") for name in "xy"], "overflow"),
    "an unknown queue": (["submit", "-q", "nowhere"], None, '"nowhere"'),
    "one unknown queue among known ones": (
        ["submit"], [workload("x", "a", {"cpu": 1}), workload("y", "nowhere", {"cpu": 1})], '"nowhere"'),
    "pods whose sum overflows": (["submit", "-q", "a", "-r", "memory=7Ei", "--pods", 2], None, "overflow"),
    "deleting a queue with a running job": (["delete", "queue", "idle", "a"], None, '"a" still has jobs'),
    "deleting a queue with a waiting job": (["delete", "queue", "idle", "b"], None, '"b" still has jobs'),
    "deleting a local queue with a job": (["delete", "local-queue", "a"], None, '"a" still has jobs'),
    "deleting an unknown queue": (["delete", "queue", "idle", "nowhere"], None, '"nowhere"'),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refused_change_leaves_no_event(berth, case):
    command, manifests, cause = REFUSALS[case]
    serve_undecided(
        berth, cohort("lab", "top"), *team("a", cohort="lab"), *team("b"), *team("idle"),
        workload("running", "a", {"cpu": 1}, running=True), workload("waiting", "b", {"cpu": 1}))
    before = berth.ask("request.host.status")["seq"], berth.json("queues")

    result = berth.run(*command, *(["-f", berth.write("change.yaml", manifests)] if manifests else []),
                       *(["--duration", "1s"] if command[0] == "submit" else []), check=False)
    assert result.returncode == 1 and cause in result.stderr, result.stderr
    assert (berth.ask("request.host.status")["seq"], berth.json("queues")) == before
