"""On nodes, a job evicts the cheapest victims that give it both quota and places, and keeps the room that they free."""

import random

import pytest
from harness import annotated, flavor, node, team, workload
from local_jobs import GATE, HERE, NOTE_SELF, events_of, open_gate, pid_of, shell

GPU = "nvidia.com/gpu"
NOW = "2024-01-02T00:00:00Z"
LOWER = {"withinClusterQueue": "LowerPriority"}
RECLAIM = {**LOWER, "reclaimWithinCohort": "Any"}
FAIR_SHARING = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "fairSharing": {}}
GUARANTEES = """
partitions:
  - name: default
    queues:
      - name: root
        queues:
          - {name: a, resources: {guaranteed: {vcore: 5}}}
          - {name: b, resources: {guaranteed: {vcore: 5}}}
"""


def cluster(*nodes, quota=None):
    return [flavor(), *team("q", quota or {"cpu": 1000, GPU: 1000}, preemption=LOWER), *nodes]


def running(name, nodes, requests, hours=1, priority=0, queue="q", stopping=False):
    """It has one pod on each of the nodes, or is charged to quota alone."""
    job = workload(name, queue, requests, len(nodes.split(",")), priority, running=True)
    conditions = job["status"]["conditions"]
    conditions[0]["lastTransitionTime"] = f"2024-01-01T{24 - hours:02}:00:00Z"
    if stopping:
        conditions.append({**conditions[0], "type": "Evicted", "reason": "Preempted"})
    return annotated(job, **{"berth/nodes": nodes}) if nodes else job


def urgent(requests, count=1, queue="q", **annotations):
    return annotated(workload("urgent", queue, requests, count, priority=10), **annotations)


def evictions(berth, manifests):
    plan = berth.plan(manifests, "--rounds", 1, "--now", NOW)
    return {entry["job"].removeprefix("default/"): entry["reason"] for entry in plan["preempted"]}


def victims(berth, manifests):
    return set(evictions(berth, manifests))


def cpus(amount):
    return {"cpu": amount}


def test_only_the_job_that_holds_what_is_short_goes(berth):
    jobs = [running("a", "n", cpus(16)), running("b", "n", cpus(8)), running("c", "n", {"cpu": 2, GPU: 1}, hours=20)]
    assert victims(berth, cluster(node("n", {"cpu": 26, GPU: 1}), *jobs, urgent({"cpu": 1, GPU: 1}))) == {"c"}


def test_a_small_need_takes_the_small_job(berth):
    jobs = [running("large", "n", cpus(32)), running("small", "n", cpus(1))]
    assert victims(berth, cluster(node("n", cpus(33)), *jobs, urgent(cpus(1)))) == {"small"}


def test_lower_priority_goes_first_whatever_work_it_loses(berth):
    jobs = [running("important", "n", cpus(4), priority=5), running("old", "n", cpus(2), hours=20)]
    assert victims(berth, cluster(node("n", cpus(6)), *jobs, urgent(cpus(2)))) == {"old"}


def test_all_nodes_are_compared(berth):
    jobs = [*(running(f"s{i}", "n1", cpus(1), hours=2) for i in range(5)), running("one", "n2", cpus(5))]
    assert victims(berth, cluster(node("n1", cpus(5)), node("n2", cpus(5)), *jobs, urgent(cpus(5)))) == {"one"}


def test_fewer_victims_are_better_when_they_lose_the_same_work(berth):
    jobs = [running("a", "n1", cpus(2)), running("b", "n1", cpus(2)), running("one", "n2", cpus(4))]
    assert victims(berth, cluster(node("n1", cpus(4)), node("n2", cpus(4)), *jobs, urgent(cpus(4)))) == {"one"}


def test_the_cheapest_set_is_found_where_a_greedy_choice_misses_it(berth):
    jobs = [running("young", "n", cpus(3), hours=4), *(running(name, "n", cpus(2), hours=5) for name in "ab")]
    assert victims(berth, cluster(node("n", cpus(7)), *jobs, urgent(cpus(4)))) == {"a", "b"}


@pytest.mark.parametrize("need, expected", [(2, set()), (3, {"small"})])
def test_slack_counts(berth, need, expected):
    jobs = [running("small", "n", cpus(1)), running("large", "n", cpus(3))]
    assert victims(berth, cluster(node("n", cpus(6)), *jobs, urgent(cpus(need)))) == expected


@pytest.mark.parametrize("priority", [0, 100])
@pytest.mark.parametrize("need, expected", [(4, set()), (5, {"healthy"})])
def test_a_job_that_is_stopping_is_coming_room(berth, priority, need, expected):
    jobs = [running("dying", "n", cpus(4), 20, priority, stopping=True), running("healthy", "n", cpus(4))]
    assert victims(berth, cluster(node("n", cpus(8)), *jobs, urgent(cpus(need)))) == expected


def test_quota_is_freed_too_when_the_node_alone_is_not_enough(berth):
    nodes = [node("n1", cpus(4)), node("n2", cpus(2)), node("n3", cpus(2))]
    jobs = [running("here", "n1", cpus(1), 9), running("young", "n2", cpus(2)), running("old", "n3", cpus(2), 9)]
    assert victims(berth, cluster(*nodes, *jobs, urgent(cpus(4)), quota=cpus(6))) == {"here", "young"}


def test_nothing_goes_if_quota_would_still_be_short(berth):
    jobs = [running("low", "n1", cpus(2)), running("high", "n2", cpus(4), priority=10)]
    assert not victims(berth, cluster(node("n1", cpus(4)), node("n2", cpus(4)), *jobs, urgent(cpus(4)), quota=cpus(6)))


def test_a_cheap_victim_is_spared_once_a_dear_one_makes_it_needless(berth):
    jobs = [running("cheap", "n1", cpus(1)), running("dear", "n1", cpus(4), hours=9)]
    nodes = [node("n1", cpus(5)), node("n2", cpus(4))]
    assert victims(berth, cluster(*nodes, *jobs, urgent(cpus(4)), quota=cpus(5))) == {"dear"}


def test_a_gang_uses_slack_and_then_the_cheapest_nodes(berth):
    nodes = [node(f"n{i}", cpus(4)) for i in range(5)]
    jobs = [running(f"j{i}", f"n{i}", cpus(4), hours) for i, hours in enumerate([5, 1, 7, 2])]
    assert victims(berth, cluster(*nodes, *jobs, urgent(cpus(4), count=3))) == {"j1", "j3"}


def test_a_gang_that_cannot_be_placed_whole_evicts_nobody(berth):
    jobs = [running("low", "n1", cpus(4)), running("high", "n2", cpus(1), priority=10)]
    assert not victims(berth, cluster(node("n1", cpus(4)), node("n2", cpus(4)), *jobs, urgent(cpus(4), count=2)))


@pytest.mark.parametrize("pods, expected", [(1, {"single"}), (2, {"gang"})])
def test_a_gang_victim_costs_and_frees_all_of_its_pods(berth, pods, expected):
    nodes = [node(f"n{i}", cpus(4)) for i in range(3)]
    jobs = [running("gang", "n0,n1", cpus(4), hours=2), running("single", "n2", cpus(4), hours=3)]
    assert victims(berth, cluster(*nodes, *jobs, urgent(cpus(4), count=pods))) == expected


def test_a_large_gang_takes_the_youngest_jobs(berth):
    nodes = [node(f"n{i}", cpus(4)) for i in range(300)]
    jobs = [running(f"j{i}", f"n{i}", cpus(4), hours=1 + i % 3) for i in range(300)]
    expected = {f"j{i}" for i in range(300) if i % 3 < 2}
    assert victims(berth, cluster(*nodes, *jobs, urgent(cpus(4), count=200), quota=cpus(2000))) == expected


@pytest.mark.parametrize(
    "kind, held, expected",
    [
        ("require", [], {"j2", "j3"}),
        ("prefer", [], {"j2", "j3"}),
        ("require", [1, 3], set()),
        ("prefer", [1, 3], {"j0", "j2"}),
    ],
)
def test_topology_compares_whole_domains(berth, kind, held, expected):
    nodes = [node(f"n{i}", cpus(4), {"rack": f"r{i // 2}"}) for i in range(4)]
    jobs = [running(f"j{i}", f"n{i}", cpus(4), hours, 10 * (i in held)) for i, hours in enumerate([1, 9, 2, 3])]
    gang = urgent(cpus(4), count=2, **{f"berth/{kind}-topology": "rack"})
    assert victims(berth, cluster(*nodes, *jobs, gang)) == expected


def test_nodes_that_do_not_suit_the_pod_are_not_cleared(berth):
    nodes = [node("n1", cpus(4), unschedulable=True), node("n2", cpus(4))]
    jobs = [running("young", "n1", cpus(4)), running("old", "n2", cpus(4), hours=9)]
    assert victims(berth, cluster(*nodes, *jobs, urgent(cpus(4)))) == {"old"}


@pytest.mark.parametrize("need, expected", [("0.7", {"b"}), ("1", {"c"})])
def test_shares_must_be_freed_on_one_gpu(berth, need, expected):
    """The first GPU has a and b, the second has c."""
    shares = [("a", "0.3", 20), ("b", "0.5", 1), ("c", "0.6", 2)]
    jobs = [running(name, "n", {GPU: share}, hours) for name, share, hours in shares]
    assert victims(berth, cluster(node("n", {GPU: 2}), *jobs, urgent({GPU: need}))) == expected


def test_a_share_evicts_although_enough_is_free_across_gpus(berth):
    jobs = [running("old", "n", {GPU: "0.6"}, hours=9), running("young", "n", {GPU: "0.6"})]
    assert victims(berth, cluster(node("n", {GPU: 2}), *jobs, urgent({GPU: "0.5"}))) == {"young"}


@pytest.mark.parametrize("need, expected", [(2, {"old"}), (4, set())])
def test_a_job_that_is_not_preemptible_stays(berth, need, expected):
    young = annotated(running("young", "n", cpus(2)), **{"berth/preemptible": "false"})
    jobs = [young, running("old", "n", cpus(2), 9)]
    assert victims(berth, cluster(node("n", cpus(4)), *jobs, urgent(cpus(need)))) == expected


@pytest.mark.parametrize("minimum, expected", [("30m", {"young"}), ("2h", {"old"}), ("10h", set())])
def test_a_job_stays_for_its_minimum_run_time(berth, minimum, expected):
    jobs = [running("young", "n", cpus(2)), running("old", "n", cpus(2), hours=9)]
    manifests = cluster(node("n", cpus(4)), *jobs, urgent(cpus(2)))
    manifests[1] = annotated(manifests[1], **{"berth/min-runtime": minimum})
    assert victims(berth, manifests) == expected


def test_the_order_of_the_manifests_does_not_matter(berth):
    nodes = [node(f"n{i}", cpus(4)) for i in range(3)]
    jobs = [running(f"j{i}", f"n{i % 3}", cpus(2)) for i in range(6)]
    for seed in range(3):
        manifests = cluster(*nodes, *jobs, urgent(cpus(4)))
        random.Random(seed).shuffle(manifests)
        assert victims(berth, manifests) == {"j0", "j3"}


def teams(**quotas):
    return sum((team(name, cpus(quota), cohort="all", preemption=RECLAIM) for name, quota in quotas.items()), [])


@pytest.mark.parametrize("policy", [[], [FAIR_SHARING]], ids=["priority", "fair-sharing"])
def test_a_queue_is_never_taken_below_its_quota_even_for_room_on_a_node(berth, policy):
    nodes = [node("n1", cpus(4)), node("n2", cpus(4))]
    jobs = [running(f"b{i}", f"n{1 + i // 2}", cpus(1), hours=1 + i, queue="b") for i in range(4)]
    manifests = [flavor(), *policy, *teams(a=5, b=3), *nodes, *jobs]
    assert evictions(berth, [*manifests, urgent(cpus(3), queue="a")]) == {"b0": "InCohortReclamation"}
    assert not victims(berth, [*manifests, urgent(cpus(4), queue="a")])


def test_fair_sharing_lets_a_borrower_evict_a_greater_one(berth):
    jobs = [running(f"b{i}", "n", cpus(2), hours=1 + i, queue="b") for i in range(4)]
    manifests = [flavor(), FAIR_SHARING, *teams(a=0, b=0, idle=8), node("n", cpus(8)), *jobs]
    expected = dict.fromkeys(["b0", "b1"], "InCohortFairSharing")
    assert evictions(berth, [*manifests, urgent(cpus(4), queue="a")]) == expected
    assert not victims(berth, [*manifests, urgent(cpus(6), queue="a")])


def test_among_many_nodes_the_initial_share_allows_what_the_final_one_refuses(berth):
    # With the need, a's share is just below b's, and above what b's would be without any one job.
    names = [f"n{i:03}" for i in range(200)]
    held = [running(name, name, cpus(4), hours=1 if name == "n150" else 2, queue="b") for name in names]
    manifests = [FAIR_SHARING, flavor(), *teams(a=0, b=0, c=2000), *(node(name, cpus(4)) for name in names), *held,
                 running("own", "", cpus(795), priority=20, queue="a"), urgent(cpus(4), queue="a")]
    assert evictions(berth, manifests) == {"n150": "InCohortFairSharing"}


def submit_running(berth, *args):
    ids = berth.submit(*args, "--", "true")
    for id in ids:
        berth.until_state(id, "running")
    return ids


def wait_for_turn(berth, id):
    berth.until(lambda: "deferred" in events_of(berth, id), f"job {id} to have a turn")


def wait_for_rest(berth, *queues):
    """A job that asks for nothing and is last in line starts only once the others have had their turns."""
    for queue in queues:
        submit_running(berth, "-q", queue, "-r", "cpu=0", "--priority", -1)


def count_running(berth, ids):
    return sum(berth.job(id)["state"] == "running" for id in ids)


@pytest.mark.parametrize("on_nodes", [True, False], ids=["nodes", "quota-only"])
@pytest.mark.parametrize("kind", ["priority", "fair-sharing"])
def test_two_teams_settle_after_two_evictions(berth, on_nodes, kind):
    """S1."""
    manifests = [flavor(), *teams(a=5, b=5, idle=1)]
    manifests += [node("n", cpus(11))] * on_nodes + [FAIR_SHARING] * (kind == "fair-sharing")
    berth.serve("--executor", "simulated", "-f", berth.write("cluster.yaml", manifests))
    check_two_teams_settle(berth, "a", "b")


@pytest.mark.parametrize("requests", ["cpu=2", "cpu=2,memory=2Gi"])
def test_two_teams_with_yunikorn_guarantees_settle_after_two_evictions(berth, requests):
    """S1, also with a resource that the guarantees leave out."""
    nodes = berth.write("nodes.yaml", [node("n", {"cpu": 11, "memory": "11Gi"})])
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", GUARANTEES), "-f", nodes)
    check_two_teams_settle(berth, "root.a", "root.b", requests)


def check_two_teams_settle(berth, first, second, requests="cpu=2"):
    a = submit_running(berth, "-q", first, "-r", requests, "--copies", 5)
    b = berth.submit("-q", second, "-r", requests, "--copies", 5, "--", "true")
    for id in b[:2]:
        berth.until_state(id, "running")
    wait_for_rest(berth, first, second)
    assert len(berth.history("event.job.evicted")) == 2
    assert (count_running(berth, a), count_running(berth, b)) == (3, 2)


@pytest.mark.parametrize("on_nodes", [True, False], ids=["nodes", "quota-only"])
@pytest.mark.parametrize("copies, priority", [(1, 10), (1, 0), (5, 0)])
def test_a_victim_does_not_get_back_in_ahead_of_its_preemptor(berth, on_nodes, copies, priority):
    """S2."""
    manifests = [flavor(), FAIR_SHARING, *teams(a=15, b=15, c=0), *[node("n", cpus(30))] * on_nodes]
    berth.serve("--executor", "simulated", "-f", berth.write("cluster.yaml", manifests))
    submit_running(berth, "-q", "a", "-r", f"cpu={25 // copies}", "--copies", copies, "--priority", priority)
    submit_running(berth, "-q", "c", "-r", "cpu=5")
    (late,) = berth.submit("-q", "a", "-r", "cpu=5", "--priority", 10, "--", "true")
    wait_for_turn(berth, late)
    wait_for_rest(berth, "a", "c")
    evicted = len(berth.history("event.job.evicted"))
    assert evicted == count_running(berth, [late]) == (priority < 10)


def crowded_gpus(on_nodes):
    nodes = [node(f"n{i}", {GPU: 8}) for i in range(4) if on_nodes]
    jobs = [
        running(f"j{i}-{k}", f"n{i}" * on_nodes, {GPU: 1}, priority=10 * (k < 6)) for i in range(4) for k in range(8)
    ]
    return cluster(*nodes, *jobs, urgent({GPU: 8}), quota={GPU: 32})


def test_nothing_is_evicted_when_no_node_can_be_cleared(berth):
    """S3."""
    plan = berth.plan(crowded_gpus(on_nodes=True), "--now", NOW)
    assert (plan["admitted"], plan["preempted"]) == ([], [])
    assert "no node can be cleared" in "; ".join(plan["pending"][0]["reasons"])


def test_without_nodes_the_same_evictions_are_enough(berth):
    assert victims(berth, crowded_gpus(on_nodes=False)) == {f"j{i}-{k}" for i in range(4) for k in (6, 7)}


class SlowEviction:
    """A node of 4 CPUs. A job of 3 has evicted one of 2, which does not stop until the gate opens."""

    def __init__(self, berth, config=""):
        manifests = [flavor(), *team("default", cpus(100), preemption=LOWER), node("n", cpus(4), HERE)]
        config += 'plugins = ({ name = "exec-local"; settings = { grace = "1h"; }; });'
        berth.serve("-c", berth.write("berth.cfg", config), "-f", berth.write("cluster.yaml", manifests))
        self.victim = shell(berth, f"trap '' TERM; {NOTE_SELF}; {GATE}", "-r", "cpu=2")
        pid_of(berth, self.victim)
        (self.preemptor,) = berth.submit("-r", "cpu=3", "--priority", 10, "--", "sleep", "600")
        berth.until_state(self.victim, "stopping")


@pytest.fixture
def gated(berth):
    yield berth
    open_gate(berth)


def test_freed_room_is_kept_until_the_preemptor_starts(gated):
    berth, scene = gated, SlowEviction(gated)
    (rival,) = berth.submit("-r", "cpu=2", "--priority", 20, "--", "sleep", "600")
    wait_for_turn(berth, rival)
    assert [event["claim"]["victims"] for event in berth.history("event.job.claimed")] == [[scene.victim]]
    assert berth.job(rival)["state"] == "pending"
    open_gate(berth)
    berth.until(lambda: berth.job(rival)["attempts"], "the rival to start")
    admitted = [event["job"] for event in berth.history("event.job.admitted")]
    assert admitted[:3] == [scene.victim, scene.preemptor, rival]


def test_a_job_does_not_wait_for_the_slow_victim_of_another(gated):
    berth = gated
    manifests = [flavor(), *team("default", cpus(100), preemption=LOWER), node("n", cpus(4), HERE)]
    config = berth.write("berth.cfg", 'plugins = ({ name = "exec-local"; settings = { grace = "1h"; }; });')
    berth.serve("-c", config, "-f", berth.write("cluster.yaml", manifests))
    slow = shell(berth, f"trap '' TERM; {NOTE_SELF}; {GATE}", "-r", "cpu=2")
    pid_of(berth, slow)
    (quick,) = berth.submit("-r", "cpu=2", "--priority", 1, "--", "sleep", "600")
    berth.until_state(quick, "running")
    first, second = berth.submit("-r", "cpu=2", "--priority", 10, "--copies", 2, "--", "sleep", "600")
    berth.until_state(second, "running")
    assert berth.job(first)["state"] == "pending"
    open_gate(berth)
    berth.until_state(first, "running")
    assert [event["job"] for event in berth.history("event.job.evicted")] == [slow, quick]


def test_cancelling_the_preemptor_frees_its_claim_at_once(gated):
    berth, scene = gated, SlowEviction(gated)
    (small,) = berth.submit("-r", "cpu=2", "--", "sleep", "600")
    wait_for_turn(berth, small)
    assert berth.job(small)["state"] == "pending"
    berth.run("cancel", scene.preemptor)
    berth.until_state(small, "running")
    assert berth.job(scene.victim)["state"] == "stopping"


def test_a_claim_lapses_and_its_victim_is_not_evicted_twice(gated):
    berth, scene = gated, SlowEviction(gated, 'claim_timeout = "100ms";')
    berth.until(lambda: events_of(berth, scene.preemptor).count("unclaimed") >= 2, "the claim to lapse twice")
    assert events_of(berth, scene.victim).count("evicted") == 1
    open_gate(berth)
    berth.until_state(scene.preemptor, "running")
    assert events_of(berth, scene.victim).count("evicted") == 1


@pytest.mark.parametrize("policy, victim, kept", [("best-fit", 3, 1), ("fragmentation", 3, 1), ("spread", 1, 2)])
def test_the_placer_keeps_off_room_that_is_claimed_in_the_same_round(berth, policy, victim, kept):
    config = berth.write("berth.cfg", f'plugins = ({{ name = "placer"; settings = {{ policy = "{policy}"; }}; }});')
    jobs = [running("victim", "n1", cpus(victim)), running("kept", "n2", cpus(kept), priority=20)]
    jobs += [*team("other", cpus(1)), workload("small", "other", cpus(1))]

    def first_round(*more):
        manifests = cluster(node("n1", cpus(4)), node("n2", cpus(3)), *jobs, *more)
        plan = berth.plan(manifests, "-c", config, "--rounds", 1, "--now", NOW)
        (small,) = plan["admitted"]
        return small["podSets"][0]["nodes"], [entry["job"] for entry in plan["preempted"]]

    assert first_round() == (["n1"], [])
    assert first_round(urgent(cpus(4))) == (["n2"], ["default/victim"])
