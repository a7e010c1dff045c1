"""Nodes and the settings for placement and time, as manifests and berth.cfg give them."""

import re

import pytest
from harness import ROOT, annotated, flavor, local_queue, node, team, workload

SETUP = [flavor(), *team("a", {"cpu": 100})]
RACKS = [node(f"n{i}", {"cpu": 1}, {"rack": rack}) for i, rack in enumerate("xyz", 1)]


def served_nodes(berth, *args):
    berth.serve("--executor", "simulated", "-f", berth.write("team.yaml", team("other")), *args)
    return {each["name"]: each for each in berth.ask("request.node.list")["nodes"]}


def with_status(manifest, **status):
    return {**manifest, "status": {**manifest["status"], **status}}


def places(plan):
    return [name for job in plan["admitted"] for pods in job["podSets"] for name in pods["nodes"]]


def on(nodes, job):
    return annotated(job, **{"berth/nodes": nodes})


def test_a_node_has_the_state_that_its_cluster_reports(berth):
    def reported(name, ready, **spec):
        conditions = [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": ready}]
        return with_status(node(name, {"cpu": 1}, **spec), conditions=conditions)

    nodes = [
        node("plain", {"cpu": 1}),
        reported("up", "True", podCIDR="10.0.0.0/24"),
        reported("cordoned", "True", unschedulable=True),
        reported("down", "False"),
        reported("silent", "Unknown", unschedulable=True),
    ]
    listed = served_nodes(berth, "-f", berth.write("nodes.yaml", nodes))
    states = {name: each.get("state", "ready") for name, each in listed.items()}
    assert states == {"plain": "ready", "up": "ready", "cordoned": "drained", "down": "lost", "silent": "lost"}


def test_allocatable_is_used_or_else_capacity(berth):
    nodes = [with_status(node(n, given), capacity={"cpu": 8}) for n, given in [("a", {"cpu": "7500m"}), ("b", None)]]
    listed = served_nodes(berth, "-f", berth.write("nodes.yaml", nodes))
    assert [listed[name]["capacity"] for name in "ab"] == [{"cpu": 7500}, {"cpu": 8000}]


def test_a_nodes_taint_keeps_pods_off(berth):
    nodes = [node("n1", {"cpu": 2}, taints=[{"key": "k", "effect": "NoSchedule"}]), node("n2", {"cpu": 1})]
    assert places(berth.plan(SETUP + nodes + [workload(name, "a", {"cpu": 1}) for name in "xy"])) == ["n2"]


def test_nodes_can_be_deleted_by_their_file(berth):
    first, second = (berth.write(f"{i}.yaml", [RACKS[i]]) for i in range(2))
    served_nodes(berth, "-f", first, "-f", second)
    berth.run("delete", "-f", first)
    assert [each["name"] for each in berth.ask("request.node.list")["nodes"]] == ["n2"]


def test_a_running_workload_names_its_nodes_over_its_pod_sets_in_order(berth):
    old = workload("old", "a", {"cpu": 1}, count=2, running=True)
    other = workload("other", "a", {"cpu": 3}, running=True)
    old["spec"]["podSets"].append({**other["spec"]["podSets"][0], "name": "big"})
    assignments = old["status"]["admission"]["podSetAssignments"]
    assignments.insert(0, {**other["status"]["admission"]["podSetAssignments"][0], "name": "big"})
    nodes = [node(name, {"cpu": 4}) for name in ("n1", "n2")]
    listed = served_nodes(berth, "-f", berth.write("in.yaml", SETUP + nodes + [on("n1, n1,n2", old)]))
    assert [listed[name]["used"] for name in ("n1", "n2")] == [{"cpu": 2000}, {"cpu": 3000}]


@pytest.mark.parametrize(
    "names, message",
    [("n1", "(nodes: 1, pods: 2)"), ("n1,", "an empty name"), ("n1,n9", 'node "n9", which is not defined')],
)
def test_a_wrong_list_of_nodes_is_refused(berth, names, message):
    job = on(names, workload("old", "a", {"cpu": 1}, count=2, running=True))
    result = berth.run("plan", "-f", berth.write("in.yaml", SETUP + RACKS + [job]), check=False)
    assert result.returncode == 1 and message in result.stderr


def test_nodes_on_a_job_that_waits_get_a_warning(berth):
    file = berth.write("in.yaml", SETUP + RACKS + [on("n1", workload("w", "a", {"cpu": 1}))])
    assert "berth/nodes is not honoured" in berth.run("plan", "-f", file).stderr


def asking(way, strength):
    job = workload("w", "a", {"cpu": 1}, count=2)
    pods = job["spec"]["podSets"][0]
    if way == "berth":
        verb = "require" if strength == "required" else "prefer"
        return annotated(job, **{f"berth/{verb}-topology": "rack"})
    if way == "request":
        pods["topologyRequest"] = {strength: "rack", "podIndexLabel": "index"}
    else:
        pods["template"]["metadata"] = {"annotations": {f"kueue.x-k8s.io/podset-{strength}-topology": "rack"}}
    return job


@pytest.mark.parametrize("way", ["berth", "request", "template"])
def test_a_required_topology_must_be_met_and_a_preferred_one_is_tried(berth, way):
    assert places(berth.plan(SETUP + RACKS + [asking(way, "required")])) == []
    assert len(places(berth.plan(SETUP + RACKS + [asking(way, "preferred")]))) == 2
    roomy = SETUP + RACKS + [node("n4", {"cpu": 1}, {"rack": "z"})]
    for strength in ("required", "preferred"):
        assert sorted(places(berth.plan(roomy + [asking(way, strength)]))) == ["n3", "n4"]


def test_of_two_topologies_the_required_one_wins_with_a_warning(berth):
    job = annotated(asking("request", "required"), **{"berth/prefer-topology": "zone"})
    result = berth.run("plan", "-f", berth.write("in.yaml", SETUP + RACKS + [job]))
    assert "topology zone is not honoured" in result.stderr and "pending" in result.stdout


@pytest.mark.parametrize(
    "of_queue, of_job, victims",
    [({}, {}, 1), ({}, {"berth/preemptible": "false"}, 0), ({"berth/min-runtime": "10m"}, {}, 0)],
)
def test_annotations_protect_a_running_job(berth, of_queue, of_job, victims):
    queue, local = team("a", {"cpu": 1}, preemption={"withinClusterQueue": "LowerPriority"})
    jobs = [annotated(workload("old", "a", {"cpu": 1}, running=True), **of_job), workload("new", "a", {"cpu": 1}, 1, 9)]
    plan = berth.plan([flavor(), annotated(queue, **of_queue), local, *jobs], "--now", "2024-01-01T00:05:00Z")
    assert len(plan["preempted"]) == victims


def applied(berth, *args):
    berth.serve("--executor", "simulated", *args)
    return berth.history("event.config.applied")[0]["config"]


def test_an_annotation_makes_a_cluster_queue_backfill(berth):
    queue = annotated(SETUP[1], **{"berth/strategy": "Backfill"})
    assert applied(berth, "-f", berth.write("in.yaml", [flavor(), queue]))["queues"][0]["strategy"] == "Backfill"


def test_the_config_sets_the_order_and_its_queues_backfill_by_default(berth):
    text = 'order = "history"; half_life = "1h"; claim_timeout = "1m"; queues = ({ name = "a"; min_runtime = "1s"; });'
    config = applied(berth, "-c", berth.write("berth.cfg", text))
    assert (config["policy"]["order"], config["policy"]["half_life"]) == ("history", 3600000)
    assert (config["queues"][0]["strategy"], config["queues"][0]["min_runtime"]) == ("Backfill", 1000)


def test_counted_nodes_are_numbered_and_carry_the_labels_of_a_flavor_from_any_file(berth):
    text = 'nodes = ({ name = "n"; count = 2; capacity = "cpu=1"; flavor = "x"; labels = "rack=r"; taints = ["k"]; });'
    flavors = berth.write("flavors.yaml", [flavor("x", nodeLabels={"gpu": "h100"})])
    listed = served_nodes(berth, "-c", berth.write("berth.cfg", text), "-f", flavors)
    assert sorted(listed) == ["n-1", "n-2"]
    for each in listed.values():
        assert (each["flavors"], each["labels"]) == (["x"], {"rack": "r", "gpu": "h100"})
        assert each["taints"] == [{"key": "k", "effect": "NoSchedule"}]


def test_the_nodes_in_the_manual_take_a_job(berth):
    blocks = re.findall(r"```\n(.*?)```", (ROOT / "docs/operators/configuration.md").read_text(), re.S)
    (example,) = [block for block in blocks if "\nnodes = " in block]
    config = berth.write("berth.cfg", example + 'queues = ({ name = "a"; flavor = "h100"; quota = "cpu=999"; });')
    jobs = berth.write("jobs.yaml", [local_queue("a", "a"), workload("w", "a", {"cpu": 64}, count=4)])
    assert sorted(places(berth.json("plan", "-c", config, "-f", jobs))) == [f"gpu-{i}" for i in range(1, 5)]


def machine(settings):
    return f'nodes = ({{ name = "n"; capacity = "gpu=2"; {settings} }});'


REFUSALS = {
    'berth.cfg:1: node "n" names flavor "x", which is not defined': machine('flavors = ["default", "x"];'),
    'has no "capacity"': 'nodes = ({ name = "n"; });',
    "cannot be given beside": machine('flavor = "default"; flavors = ["default"];'),
    'has the label a=1, but its flavor "x" has a=2': (
        machine('flavor = "x"; labels = "a=1";') + 'flavors = ({ name = "x"; labels = "a=2"; });'
    ),
    'node "n-2": defined twice': 'nodes = ({name="n-2"; capacity="cpu=1";}, {name="n"; count=2; capacity="cpu=1";});',
    "from 1 to 100000": machine("count = 0;"),
    "as many device ids as GPUs": machine('device_ids = ["a"];'),
    '"a" is listed twice': machine('device_ids = ["a", "a"];'),
    "half_life needs order": 'half_life = "1h";',
    "claim_timeout must be more than 0": 'claim_timeout = "0";',
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_config_is_refused_with_its_cause(berth, message):
    result = berth.run("plan", "-c", berth.write("berth.cfg", REFUSALS[message]), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
