"""Kubernetes' Nodes as Berth's nodes, and the machines of a pool in a fake EC2 as Nodes."""

import pytest
from cloud import FLEET_SETTINGS, GPU, libconfig, on_demand, queue
from kubernetes import job

GIB = 1 << 30
PODS = "/api/v1/namespaces/default/pods"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
LOCAL_QUEUES = [{"name": "main", "namespace": "default", "queue": "main"}]
POOL_NODE = "q-dy-on-demand-1"


@pytest.fixture
def kube(cluster, berth):
    cluster.reset()
    berth.env["KUBECONFIG"] = cluster.kubeconfig()
    return cluster


def serve(berth, **settings):
    config = {
        "executor": "kubernetes",
        "flavors": [{"name": "any"}],
        "queues": [queue("main", ["any"])],
        "local_queues": LOCAL_QUEUES,
        "plugins": [{"name": "exec-kubernetes", "settings": settings}],
    }
    berth.serve("-c", berth.write("berth.cfg", "".join(f"{key} = {libconfig(v)};\n" for key, v in config.items())))


def serve_pool(cloud, fleet=None, grace="1h", **pool):
    plugins = [
        {"name": "fleet-manager", "settings": {"region": cloud.ec2.region, **FLEET_SETTINGS, **(fleet or {})}},
        {"name": "exec-kubernetes", "settings": {"not_ready_grace": grace}},
    ]
    pools = [on_demand(max_nodes=1, **pool)]
    path = cloud.configure(pools, executor="kubernetes", plugins=plugins, local_queues=LOCAL_QUEUES)
    cloud.berth.serve("-c", path)
    return path


def nodes(berth):
    return {node["name"]: node for node in berth.ask("request.node.list").get("nodes", [])}


def until_node(berth, name, **fields):
    def found():
        node = nodes(berth).get(name)
        return node and all(node.get(key) == value for key, value in fields.items()) and node

    return berth.until(found, f"node {name} to have {fields}")


def until_phase(berth, phase):
    berth.until(lambda: nodes(berth)[POOL_NODE]["instance"]["phase"] == phase, f"the machine to be {phase}")


def until_a_pass(berth, kube, name):
    """Once a new Node has reached the host, so has all that follows from earlier changes of Nodes."""
    kube.add_node(name, {"cpu": "1m"})
    until_node(berth, name)


def add_pod(kube, name, node, requests=None, metadata=None, **spec):
    container = {"name": "main", "image": "busybox", "resources": {"limits": requests or {}}}
    spec = {"nodeName": node, "containers": [container], **spec}
    kube.post(PODS, {"metadata": {"name": name, **(metadata or {})}, "spec": spec})


def join(kube, instance, name="ip-10-0-0-1", cpu=192):
    kube.add_node(name, {"cpu": cpu, "memory": "2Ti", GPU: 8}, providerID=f"aws:///us-east-1a/{instance.id}")
    return f"/api/v1/nodes/{name}"


def test_a_node_brings_its_labels_taints_and_health(berth, kube):
    taint = {"key": "team", "value": "vision", "effect": "NoSchedule"}
    kube.add_node("n1", {"cpu": "7500m", GPU: 4, "amd.com/gpu": 0}, {"rack": "r1"}, taints=[taint])
    serve(berth, not_ready_grace="1s")
    node = until_node(berth, "n1", state="ready", taints=[taint], flavors=["any"])
    assert node["capacity"] == {"cpu": 7500, "memory": 32 * GIB, "pods": 110, GPU: 4000}
    assert node["labels"]["rack"] == "r1"
    kube.patch("/api/v1/nodes/n1", {"spec": {"unschedulable": True}})
    until_node(berth, "n1", state="drained")
    kube.patch("/api/v1/nodes/n1", {"spec": {"unschedulable": None, "taints": None}})
    assert not until_node(berth, "n1", state="ready").get("taints")
    kube.set_ready("n1", "Unknown")
    until_node(berth, "n1", state="lost")
    kube.set_ready("n1", "True")
    until_node(berth, "n1", state="ready")
    kube.delete("/api/v1/nodes/n1")
    berth.until(lambda: not nodes(berth), "the node to go")


def test_a_node_that_is_briefly_not_ready_keeps_its_job(berth, kube):
    kube.add_node("n1")
    serve(berth, not_ready_grace="1h")
    kube.create(job("steady"))
    kube.until_running("steady")
    kube.set_ready("n1", "False")
    until_node(berth, "n1", state="drained")
    kube.set_ready("n1", "True")
    until_node(berth, "n1", state="ready")
    kube.kubelet.finish("steady")
    berth.until_state(1, "succeeded")
    assert kube.kubelet.started["steady"] == 1


def test_a_job_leaves_a_node_that_is_deleted(berth, kube):
    kube.add_node("n1")
    serve(berth)
    kube.create(job("mover"))
    kube.until_running("mover")
    kube.add_node("n2")
    kube.delete("/api/v1/nodes/n1")
    kube.until(lambda: [pod["spec"]["nodeName"] for pod in kube.running("mover")] == ["n2"], "the job to move")


def test_other_pods_take_room_until_they_end_and_berth_s_own_do_not(berth, kube):
    kube.add_node("n1", {GPU: 4})
    setup = {"name": "setup", "image": "busybox", "resources": {"requests": {"cpu": "3"}}}
    notes = {"annotations": {"note": "a\0b"}}
    add_pod(kube, "web", "n1", {"cpu": "1", "memory": "2Gi", GPU: "1"}, notes, initContainers=[setup])
    serve(berth)
    shared = {"cpu": 5000, "memory": 30 * GIB, "pods": 109, GPU: 3000}
    until_node(berth, "n1", capacity=shared)
    kube.create(job("small", requests={"cpu": 2}))
    kube.until_running("small")
    kube.create(job("large", requests={"cpu": 6}))
    add_pod(kube, "later", "n1")
    until_node(berth, "n1", capacity={**shared, "pods": 108})
    assert kube.job("large")["spec"]["suspend"]
    kube.until(lambda: kube.get(f"{PODS}/web")["status"]["phase"] == "Running")
    kube.patch(f"{PODS}/web/status", {"status": {"phase": "Succeeded"}})
    kube.until_running("large")
    until_node(berth, "n1", capacity={"cpu": 8000, "memory": 32 * GIB, "pods": 109, GPU: 4000})


def test_a_machine_joins_runs_its_job_and_is_drained_before_it_is_terminated(berth, kube, cloud):
    config = serve_pool(cloud, idle_time="100ms", fleet={"drain_timeout": "1h"})
    kube.create(job("train", requests={GPU: 8}))
    [instance] = cloud.until_live(1)
    until_phase(berth, "running")
    until_a_pass(berth, kube, "own")
    assert berth.job(1)["state"] == "provisioning"
    assert nodes(berth)[POOL_NODE]["capacity"]["cpu"] == 190540
    assert nodes(berth)[POOL_NODE]["capacity"]["memory"] == 1992294 << 20
    node = join(kube, instance, cpu=190)
    [pod] = kube.until_running("train")
    assert "leaves jobs only cpu=190," in berth.log() and "only memory" not in berth.log()
    assert pod["spec"]["nodeName"] == "ip-10-0-0-1" and set(nodes(berth)) == {POOL_NODE, "own"}

    selector = {"matchLabels": {"app": "guarded"}}
    kube.post(BUDGETS, {"metadata": {"name": "guard"}, "spec": {"minAvailable": 1, "selector": selector}})
    add_pod(kube, "guarded", "ip-10-0-0-1", metadata={"labels": {"app": "guarded"}})
    add_pod(kube, "static", "ip-10-0-0-1", metadata={"annotations": {"kubernetes.io/config.mirror": "1"}})
    kube.until(lambda: kube.get(f"{PODS}/guarded")["status"]["phase"] == "Running")
    kube.kubelet.hold_stop.add("guarded")
    kube.kubelet.finish("train")
    berth.until(lambda: "cannot evict pod default/guarded yet" in berth.log(), "the budget to refuse")
    assert kube.get(node)["spec"]["unschedulable"]

    berth.kill()
    berth.serve("-c", config)
    kube.delete(f"{BUDGETS}/guard")
    kube.until(lambda: "deletionTimestamp" in kube.get(f"{PODS}/guarded")["metadata"], "the eviction")
    cloud.until_polled()
    assert not cloud.ec2.calls("TerminateInstances") and kube.get(node)
    kube.kubelet.hold_stop.clear()
    cloud.until_live(0)
    assert kube.call("GET", node)[0] == 404
    assert "deletionTimestamp" not in kube.get(f"{PODS}/static")["metadata"]
    assert "not drained in time" not in berth.log()


def test_a_drain_that_takes_too_long_is_cut_short_and_its_node_is_removed_later(berth, kube, cloud):
    serve_pool(cloud, idle_time="100ms", fleet={"drain_timeout": "300ms"})
    kube.create(job("train"))
    node = join(kube, cloud.until_live(1)[0])
    kube.kubelet.hold_stop.add("stubborn")
    add_pod(kube, "stubborn", "ip-10-0-0-1")
    kube.kubelet.finish("train")
    cloud.until_live(0)
    until_phase(berth, "off")
    assert "was not drained in time" in berth.log()
    until_a_pass(berth, kube, "own")
    assert kube.get(node) and set(nodes(berth)) == {POOL_NODE, "own"}
    kube.set_ready("ip-10-0-0-1", "Unknown")
    kube.until(lambda: kube.call("GET", node)[0] == 404, "the Node to go")


def test_a_machine_whose_node_stays_not_ready_is_replaced(berth, kube, cloud):
    serve_pool(cloud, grace="1s", fleet={"drain_timeout": "1h"})
    kube.create(job("train"))
    [first] = cloud.until_live(1)
    node = join(kube, first)
    kube.until_running("train")
    kube.set_ready("ip-10-0-0-1", "Unknown")
    [second] = berth.until(lambda: [each for each in cloud.ec2.live() if each.id != first.id], "another machine")
    assert kube.call("GET", node)[0] == 404
    join(kube, second, "ip-10-0-0-2")
    kube.until(lambda: [pod["spec"]["nodeName"] for pod in kube.running("train")] == ["ip-10-0-0-2"], "the job to move")
    kube.kubelet.finish("train")
    berth.until_state(1, "succeeded")


def test_a_cordoned_machine_keeps_its_job_and_gets_no_other(berth, kube, cloud):
    serve_pool(cloud)
    kube.create(job("first"))
    node = join(kube, *cloud.until_live(1))
    berth.until_state(1, "running")
    [name] = nodes(berth)
    kube.patch(node, {"spec": {"unschedulable": True}})
    until_node(berth, name, state="drained")
    kube.create(job("second"))
    berth.until(lambda: [each for each in berth.json("jobs") if each["id"] == "2" and each["reason"]], "a reason")
    assert (berth.job(1)["state"], berth.job(2)["state"]) == ("running", "pending")
    kube.patch(node, {"spec": {"unschedulable": None}})
    until_node(berth, name, state="ready")
    kube.kubelet.finish("first")
    kube.until_running("second")
