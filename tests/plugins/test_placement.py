"""Where pods go: gangs, topology, labels, GPUs, the placer's policies, nodes' states, and what the ledger refuses."""

import contextlib
import sqlite3

import msgpack
import pytest
from deciding import decide, exchange
from harness import annotated, flavor, node, receive, team, workload
from test_ledger import jobs_of, serve_undecided

GPU = "nvidia.com/gpu"
QUEUE = team("a", {"cpu": 1000, GPU: 1000})
POLICIES = ["best-fit", "spread", "fragmentation"]
NO_PLACER = 'plugins = ({ name = "placer"; enabled = false; });'


def with_policy(policy):
    return f'plugins = ({{ name = "placer"; settings = {{ policy = "{policy}"; }}; }});'


def job(name, requests=None, count=1, **template):
    manifest = workload(name, "a", requests or {"cpu": 1}, count)
    manifest["spec"]["podSets"][0]["template"]["spec"].update(template)
    return manifest


def cpus(**sizes):
    return [node(name, {"cpu": size}) for name, size in sizes.items()]


def planned(berth, *manifests, config=""):
    """The nodes of each job that is admitted, by its name."""
    plan = berth.plan([flavor(), *QUEUE, *manifests], "-c", berth.write("berth.cfg", config))
    return {each["job"].split("/")[1]: sorted(name for pods in each["podSets"] for name in pods["nodes"])
            for each in plan["admitted"]}


def serve(berth, *manifests, config=""):
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", config),
                "-f", berth.write("all.yaml", [flavor(), *QUEUE, *manifests]))


def places(view):
    return [(place["node"], *place.get("devices", [])) for pods in view["pod_sets"] for place in pods["places"]]


def submit(berth, requests, *args):
    [id] = berth.submit("-q", "a", "-r", requests, *args, "--", "true")
    return id


def start(berth, requests, *args):
    return places(berth.until_state(submit(berth, requests, *args), "running"))


def until_deferred(berth, id):
    berth.until(lambda: id in jobs_of(berth, "deferred"), f"job {id} to have had its turn")
    assert berth.job(id)["state"] == "pending"


def test_a_job_within_quota_waits_if_no_single_node_has_room(berth):
    assert planned(berth, *cpus(n1=2, n2=2), job("wide", {"cpu": 3}), job("fits", {"cpu": 2})) == {"fits": ["n1"]}


@pytest.mark.parametrize("policy", POLICIES)
def test_a_gang_is_placed_whole_or_not_at_all(berth, policy):
    jobs = job("five", {"cpu": 2}, 5), job("four", {"cpu": 2}, 4)
    assert planned(berth, *cpus(n1=5, n2=5), *jobs, config=with_policy(policy)) == {"four": ["n1", "n1", "n2", "n2"]}


def test_unequal_pod_sets_of_a_gang_are_placed_together(berth):
    gang = job("gang", {"cpu": 1}, 2)
    gang["spec"]["podSets"].append({**job("", {"cpu": 3})["spec"]["podSets"][0], "name": "leader"})
    assert planned(berth, *cpus(n1=3, n2=2), gang) == {"gang": ["n1", "n2", "n2"]}
    assert planned(berth, *cpus(n1=3, n2=1), gang) == {}


RACKS = [node(name, {"cpu": 2}, {"rack": rack}) for name, rack in [("n1", "x"), ("n2", "y"), ("n3", "y")]]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("wish", ["require", "prefer"])
def test_a_gang_keeps_to_one_rack_if_one_has_room(berth, wish, policy):
    gang = annotated(job("gang", {"cpu": 2}, 2), **{f"berth/{wish}-topology": "rack"})
    assert planned(berth, *RACKS, gang, config=with_policy(policy)) == {"gang": ["n2", "n3"]}


@pytest.mark.parametrize("wish, expected", [("require", {}), ("prefer", {"gang": ["n1", "n2", "n3"]})])
def test_only_a_preferred_topology_is_given_up(berth, wish, expected):
    gang = annotated(job("gang", {"cpu": 2}, 3), **{f"berth/{wish}-topology": "rack"})
    assert planned(berth, *RACKS, gang) == expected


def test_a_node_without_the_label_is_in_no_domain(berth):
    assert planned(berth, *cpus(n1=2), annotated(job("x"), **{"berth/require-topology": "rack"})) == {}


def test_selectors_and_affinity_choose_among_nodes(berth):
    term = {"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": ["y"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    jobs = (job("y", nodeSelector={"rack": "y"}), job("not-y", affinity=affinity), job("z", nodeSelector={"rack": "z"}))
    assert planned(berth, *RACKS, *jobs) == {"y": ["n2"], "not-y": ["n1"]}


def test_a_node_backs_only_the_flavors_whose_labels_it_carries(berth):
    racked = [flavor("y", nodeLabels={"rack": "y"}), *team("b", {"cpu": 100}, flavor="y")]
    jobs = workload("three", "b", {"cpu": 2}, 3), workload("two", "b", {"cpu": 2}, 2)
    assert planned(berth, *RACKS, *racked, *jobs) == {"two": ["n2", "n3"]}


def test_only_a_pod_that_tolerates_a_taint_gets_that_node(berth):
    tainted = node("n1", {"cpu": 4}, taints=[{"key": "spot", "effect": "NoSchedule"}])
    jobs = job("plain"), job("tolerant", tolerations=[{"key": "spot", "operator": "Exists"}])
    assert planned(berth, tainted, *jobs) == {"tolerant": ["n1"]}


def test_an_unschedulable_node_gets_no_pods(berth):
    assert planned(berth, node("n1", {"cpu": 1}, unschedulable=True), *cpus(n2=9), job("x")) == {"x": ["n2"]}


@pytest.mark.parametrize("policy", POLICIES)
def test_a_share_never_combines_what_is_left_of_two_gpus(berth, policy):
    serve(berth, node("n1", {"cpu": 8, GPU: 2}), config=with_policy(policy))
    assert [start(berth, f"{GPU}=0.6") for _ in range(2)] == [[("n1", 0)], [("n1", 1)]]
    half = submit(berth, f"{GPU}=0.5")
    until_deferred(berth, half)
    berth.run("cancel", half)
    assert start(berth, f"{GPU}=0.4") == [("n1", 0)]


def test_whole_gpus_are_never_ones_that_are_shared(berth):
    serve(berth, node("n1", {"cpu": 8, GPU: 4}))
    assert start(berth, f"{GPU}=0.1") == [("n1", 0)]
    assert start(berth, f"{GPU}=2") == [("n1", 1, 2)]
    until_deferred(berth, submit(berth, f"{GPU}=2"))


@pytest.mark.parametrize("config, expected", [
    ("", "n2 n2 n1 n1"), (with_policy("best-fit"), "n2 n2 n1 n1"), (with_policy("spread"), "n1 n1 n2 n1"),
    (with_policy("fragmentation"), "n2 n2 n1 n1"), (NO_PLACER, "n2 n2 n1 n1")])
def test_pods_are_packed_unless_the_policy_spreads_them(berth, config, expected):
    jobs = [job(name) for name in "pqrs"]
    assert [nodes[0] for nodes in planned(berth, *cpus(n1=5, n2=2), *jobs, config=config).values()] == expected.split()


@pytest.mark.parametrize("policy, device", [("best-fit", 0), ("spread", 1)])
def test_the_policy_chooses_the_gpu_of_a_share(berth, policy, device):
    serve(berth, node("n1", {"cpu": 8, GPU: 2}), config=with_policy(policy))
    assert [start(berth, f"{GPU}=0.25") for _ in range(2)] == [[("n1", 0)], [("n1", device)]]


@pytest.mark.parametrize("policy, trainers", [("best-fit", 1), ("fragmentation", 2)])
def test_fragmentation_leaves_the_cpus_that_the_expected_gpu_pods_need(berth, policy, trainers):
    nodes = node("n1", {"cpu": 4, GPU: 1}), node("n2", {"cpu": 8, GPU: 1})
    jobs = job("prepare", {"cpu": 4}), *(job(f"train-{i}", {"cpu": 4, GPU: 1}) for i in range(2))
    assert len(planned(berth, *nodes, *jobs, config=with_policy(policy))) == 1 + trainers


def test_fragmentation_looks_past_the_next_pod(berth):
    # Either node would still take one trainer after `prepare`, but only n2 has CPUs to spare.
    nodes = node("n1", {"cpu": 8, GPU: 2}), node("n2", {"cpu": 12, GPU: 2})
    jobs = job("prepare", {"cpu": 4}), *(job(f"train-{i}", {"cpu": 4, GPU: 1}) for i in range(4))
    plan = planned(berth, *nodes, *jobs, config=with_policy("fragmentation"))
    assert plan["prepare"] == ["n2"]


@pytest.mark.parametrize("policy, device", [("best-fit", 0), ("fragmentation", 1)])
def test_fragmentation_leaves_a_gap_that_the_commonest_share_fills(berth, policy, device):
    serve(berth, node("n1", {"cpu": 8, GPU: 2}), config=with_policy(policy))
    berth.submit("-q", "a", "-r", f"{GPU}=0.4", "--copies", 20, "--hold", "--", "true")
    assert start(berth, f"{GPU}=0.6") == [("n1", 0)]
    assert start(berth, f"{GPU}=0.2") == [("n1", device)]


def test_fragmentation_expects_jobs_that_come_after_its_first_placement(berth):
    serve(berth, node("n1", {"cpu": 8, GPU: 2}), config=with_policy("fragmentation"))
    assert start(berth, f"{GPU}=0.6") == [("n1", 0)]
    berth.submit("-q", "a", "-r", f"{GPU}=0.4", "--copies", 20, "--hold", "--", "true")
    assert start(berth, f"{GPU}=0.2") == [("n1", 1)]


@pytest.mark.parametrize("policy", POLICIES)
def test_jobs_of_one_round_are_not_moved_onto_each_other(berth, policy):
    teams = [each for name in "pqrs" for each in team(name, {"cpu": 9})]
    jobs = [workload(name, name, {"cpu": size}) for name, size in zip("pqrs", [1, 1, 4, 4])]
    assert planned(berth, *cpus(n1=2, n2=4, n3=4), *teams, *jobs, config=with_policy(policy)) == {
        "p": ["n1"], "q": ["n1"], "r": ["n2"], "s": ["n3"]}


def test_a_job_is_not_spread_onto_a_node_that_is_booked(berth):
    backfilling = annotated(QUEUE[0], **{"berth/strategy": "Backfill"})
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", with_policy("spread")), "-f",
                berth.write("all.yaml", [flavor(), backfilling, QUEUE[1], *cpus(n1=8, n2=1)]))
    assert start(berth, "cpu=2", "--time-limit", "1h") == [("n1",)]
    large = submit(berth, "cpu=8")
    berth.until(lambda: berth.job(large).get("booked"), "a booking")
    assert start(berth, "cpu=1") == [("n2",)]


def test_an_unknown_policy_keeps_the_host_from_starting(berth):
    config = berth.write("berth.cfg", with_policy("tetris"))
    result = berth.run("serve", "--executor", "simulated", "-c", config, check=False)
    assert result.returncode == 1
    assert 'berth.cfg:1: plugin "placer"' in result.stderr and 'policy "tetris" is not known' in result.stderr


def test_a_placer_in_a_process_of_its_own_chooses_the_same(berth):
    manifests = [flavor(), *QUEUE, *cpus(n1=5, n2=2), job("x", count=4)]
    config = "-c", berth.write("berth.cfg", with_policy("spread"))
    assert berth.plan(manifests, *config, "--isolate") == berth.plan(manifests, *config) != berth.plan(manifests)


def test_a_drained_node_keeps_its_jobs_and_takes_more_only_once_resumed(berth):
    serve(berth, *cpus(n1=4))
    first = submit(berth, "cpu=1")
    berth.until_state(first, "running")
    berth.run("nodes", "drain", "n1")
    second = submit(berth, "cpu=1")
    until_deferred(berth, second)
    berth.run("nodes", "resume", "n1")
    assert places(berth.until_state(second, "running")) == [("n1",)]
    assert (berth.job(first)["state"], berth.job(first)["attempts"]) == ("running", 1)


@pytest.mark.parametrize("command", [("nodes", "lost", "n1"), ("delete", "node", "n1")], ids=["lost", "deleted"])
def test_a_node_that_is_gone_requeues_the_whole_of_its_jobs_and_no_others(berth, command):
    serve(berth, *cpus(n1=2, n2=2, n3=1, n4=3))
    gang, other = submit(berth, "cpu=2", "--pods", 2), submit(berth, "cpu=1")
    assert places(berth.until_state(gang, "running")) == [("n1",), ("n2",)]
    berth.until_state(other, "running")
    berth.run(*command)
    berth.until(lambda: berth.job(gang)["attempts"] == 2, "a second attempt")
    assert places(berth.until_state(gang, "running")) == [("n2",), ("n4",)]
    assert [(event["job"], event["reason"]) for event in berth.history("event.job.evicted")] == [(gang, "NodeLost")]


def test_the_last_node_of_a_flavor_is_deleted_only_once_there_are_no_jobs(berth):
    serve(berth, *cpus(n1=1, n2=1))
    job = submit(berth, "cpu=1")
    assert 'is the last of flavor "default"' in berth.run("delete", "node", "n1", "n2", check=False).stderr
    berth.run("cancel", job)
    berth.until_state(job, "cancelled")
    berth.run("delete", "node", "n1", "n2")
    assert not berth.until_state(submit(berth, "cpu=2"), "running")["pod_sets"][0].get("places")


def snapshot_seq(berth):
    with contextlib.closing(sqlite3.connect(berth.state_dir / "journal.db")) as db:
        return db.execute("SELECT coalesce(max(seq), 0) FROM snapshot").fetchone()[0]


def until_snapshot(berth, queue):
    """Makes events until a snapshot covers all that has happened so far."""
    seq = berth.ask("request.host.status")["seq"]

    def covered():
        berth.ask("request.queue.hold", {"queues": [queue]})
        berth.ask("request.queue.release", {"queues": [queue]})
        return snapshot_seq(berth) >= seq

    berth.until(covered, "a snapshot")


@pytest.mark.parametrize("snapshot", [False, True])
def test_places_and_the_states_of_nodes_survive_a_restart(berth, snapshot):
    def view():
        return berth.ask("request.node.list")["nodes"], [places(job) for job in berth.ask("request.job.list")["jobs"]]

    nodes = [node(name, {"cpu": 4, GPU: 2}) for name in ("n1", "n2")]
    config = with_policy("spread") + "snapshot_events = 20;" * snapshot
    serve(berth, *nodes, config=config)
    start(berth, f"cpu=1,{GPU}=0.75", "--pods", 3)
    start(berth, f"{GPU}=1")
    berth.run("nodes", "drain", "n2")
    if snapshot:
        until_snapshot(berth, "a")
    before = view()
    berth.kill()
    serve(berth, *nodes, config=config)
    assert view() == before
    assert start(berth, f"{GPU}=0.25") == [("n1", 0)]
    until_deferred(berth, submit(berth, f"{GPU}=0.5"))


def at(name, *devices):
    return {"node": name, "devices": list(devices)}


def placed(id, *where):
    return {"job": id, "pod_sets": [{"count": 1, "flavors": {"cpu": "default", GPU: "default"}, "places": where}]}


# The first job has 3 CPUs and 0.6 of GPU 0 on n1. By name: the second's CPUs, its places, and why they are refused.
CROWDED = [node("n1", {"cpu": 4, GPU: 2}), node("n2", {"cpu": 4, GPU: 2}),
           node("n3", {"cpu": 4, GPU: 2}, unschedulable=True)]
WRONG_PLACES = {
    "a full node": (2, [at("n1", 1)], 'would overfill node "n1"'),
    "a full GPU": (1, [at("n1", 0)], 'would overfill node "n1"'),
    "a share of two GPUs": (1, [at("n1", 0, 1)], "is given 2 GPUs"),
    "a share of no GPU": (1, [at("n1")], "is given 0 GPUs"),
    "a GPU that is not there": (1, [at("n1", 2)], "has no GPU 2"),
    "a drained node": (1, [at("n3", 0)], "is not ready"),
    "an undefined node": (1, [at("n4", 0)], 'there is no node "n4"'),
    "no place": (1, [], "has 0 places"),
}


def crowd(size):
    return job("first", {"cpu": 3, GPU: "0.6"}), workload("second", "b", {"cpu": size, GPU: "0.6"})


@pytest.mark.parametrize("case", WRONG_PLACES)
def test_a_wrong_decider_cannot_overfill_a_node_or_a_gpu(berth, case):
    size, where, cause = WRONG_PLACES[case]
    config = 'round_timeout = "10m"; plugins = ({ name = "fair-share"; enabled = false; }, ' \
             '{ name = "placer"; enabled = false; });'
    serve(berth, *CROWDED, *team("b", {"cpu": 9, GPU: 9}), *crowd(size), config=config)
    first, second = (each["id"] for each in berth.ask("request.job.list")["jobs"])
    decide(berth, admissions=[placed(first, at("n1", 0)), placed(second, *where)])
    assert jobs_of(berth, "admitted") == [first]
    assert cause in berth.job(second)["reason"]


def test_the_placer_answers_decisions_that_make_no_sense(berth):
    ids = serve_undecided(berth, *QUEUE, *CROWDED, job("x", {"cpu": 1, GPU: 1}), job("y", {"cpu": 2, GPU: 1}))
    endless = placed(ids["y"], at("n4", 9))
    endless["pod_sets"][0]["count"] = 2**40
    decide(berth, admissions=[placed("99", at("n1", 0)), endless, placed(ids["x"], at("n1", 0))])
    assert berth.until(lambda: jobs_of(berth, "admitted"), "the round to end") == [ids["x"]]


def place_wrongly(berth, size, answer):
    """Joins in place of the placer, and answers the round in which both jobs are admitted. Returns their ids."""
    serve(berth, *CROWDED, *team("b", {"cpu": 9, GPU: 9}), config='round_timeout = "10m";' + NO_PLACER)
    plugin, me = berth.dealer(), {"name": "wrong", "kind": "decides"}
    exchange(plugin, "request.plugin.join", {**me, "topics": ["round.decisions"]}, "reply.welcome")
    exchange(plugin, "request.plugin.ready", {}, "reply.done")
    ids = berth.submit("-f", berth.write("jobs.yaml", list(crowd(size))))
    while (message := receive(plugin))[0] != "round.decisions":
        pass
    placements = {"stamp": message[1]["stamp"], "admissions": answer(*ids)}
    plugin.send_multipart([b"round.placements", msgpack.packb(placements)])
    exchange(plugin, "request.plugin.join", me, "reply.welcome")
    return ids


@pytest.mark.parametrize("case", WRONG_PLACES)
def test_a_wrong_placer_cannot_overfill_a_node_or_a_gpu(berth, case):
    size, where, cause = WRONG_PLACES[case]
    place_wrongly(berth, size, lambda first, second: [placed(first, at("n1", 0)), placed(second, *where)])
    assert cause in berth.log()
    for each in berth.ask("request.node.list")["nodes"]:
        assert each["used"]["cpu"] <= each["capacity"]["cpu"] and max(each["devices"]) <= 1000


def test_a_placer_cannot_drop_a_job(berth):
    ids = place_wrongly(berth, 1, lambda first, second: [])
    assert jobs_of(berth, "admitted") == ids
