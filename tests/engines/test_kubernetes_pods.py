"""What Berth does with single pods: where they go, what they are charged, and when the cluster takes them away."""

from collections import Counter

import pytest
from cloud import GPU
from kubernetes import job, job_of, pod_path
from test_kubernetes import adopted, run, until_status

CONFIG = """
executor = "kubernetes";
start_backoff = "100ms";
plugins = ({ name = "exec-kubernetes";
             settings = { status_interval = "100ms"; not_ready_grace = "1s"; image_timeout = "200ms"; }; });
flavors = ({ name = "any"; });
queues = ({ name = "main"; flavor = "any"; quota = "cpu=100,memory=1Ti,nvidia.com/gpu=8"; });
"""


@pytest.fixture
def kube(cluster, berth):
    cluster.reset()
    berth.env["KUBECONFIG"] = cluster.kubeconfig()
    yield cluster
    cluster.kubelet.forget()


def serve(berth, kube, *nodes, more=""):
    for name in nodes:
        kube.add_node(name, {"cpu": 4})
    berth.serve("-c", berth.write("berth.cfg", CONFIG + more))
    berth.until(lambda: berth.json("nodes"), "the report of Nodes")


def places(berth, id):
    admitted = [event for event in berth.history("event.job.admitted") if str(event["job"]) == str(id)]
    return [place["node"] for place in admitted[-1]["pod_sets"][0]["places"]]


def ranks(pods):
    return {int(pod["metadata"]["annotations"]["berth/rank"]): pod["spec"]["nodeName"] for pod in pods}


def first_failure(berth):
    return berth.until(lambda: berth.history("event.job.requeued"), "a requeue")[0]["failure"]


def test_a_job_waits_while_the_cluster_has_no_node(berth, kube):
    berth.serve("-c", berth.write("berth.cfg", CONFIG))
    [id] = berth.submit("-q", "main", "--image", "busybox")
    until_status(kube, kube.until(kube.jobs, "its Job")[0]["metadata"]["name"], "exec-kubernetes to report a node")
    assert "wait for the engine" in berth.run("explain", id).stdout
    kube.add_node("n1", {"cpu": 4})
    assert berth.until_state(id, "running")["attempts"] == 1
    assert places(berth, id) == ["n1"]
    kube.delete("/api/v1/nodes/n1")
    job = berth.until(lambda: berth.job(id)["state"] == "pending" and berth.job(id), "a requeue")
    assert job["attempts"] == 1 and "to report a node" in job["reason"]


def test_each_pod_runs_where_berth_placed_it_and_so_does_its_replacement(berth, kube):
    serve(berth, kube, "n1", "n2")
    id = run(berth, kube, job("gang", pods=5, completionMode="Indexed", completions=6))
    placed = dict(enumerate(places(berth, id)))
    assert sorted(Counter(placed.values()).values()) == [1, 4]  # Kubernetes would have spread them.
    pods = kube.until_running("gang", 5)
    assert ranks(pods) == placed
    for each in (pod["metadata"]["annotations"] for pod in pods):
        assert each["berth/rank"] == each["batch.kubernetes.io/job-completion-index"]
    berth.kill()
    kube.patch(f"{pod_path(pods[0])}/status", {"status": {"phase": "Succeeded"}})
    serve(berth, kube)
    assert ranks(kube.until_running("gang", 5)) == placed


def test_the_users_own_gate_and_node_names_are_kept(berth, kube):
    serve(berth, kube, "n1", "n2", "n3")
    terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]}]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    gates = [{"name": "example.com/mine"}]
    kube.create(job("picky", pod={"affinity": affinity, "schedulingGates": gates}))
    [pod] = kube.until(lambda: [pod for pod in kube.pods("picky") if pod["spec"]["schedulingGates"] == gates])
    kube.patch(pod_path(pod), {"spec": {"schedulingGates": None}})
    id = adopted(berth, "picky")
    assert ranks(kube.until_running("picky")) == {0: "n2"} and places(berth, id) == ["n2"]
    berth.run("hold", id)
    until_status(kube, "picky", "waiting: ")
    template = kube.job("picky")["spec"]["template"]
    assert template["spec"]["schedulingGates"] == gates and template["spec"]["affinity"] == affinity
    assert not [label for label in template["metadata"]["labels"] if label.startswith("berth/")]


@pytest.mark.parametrize("watched", [True, False])
def test_a_drain_queues_a_submitted_job_again(berth, kube, watched):
    serve(berth, kube, "n1", "n2")
    [id] = berth.submit("-q", "main", "--image", "busybox")
    berth.until_state(id, "running")
    [pod] = kube.running(None)
    node = pod["spec"]["nodeName"]
    if not watched:
        berth.kill()
    kube.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
    kube.evict(pod)
    if not watched:
        kube.until(lambda: kube.call("GET", pod_path(pod))[0] == 404, "the pod to go")
        serve(berth, kube)
    assert ("Eviction API" if watched else f"Node {node} is cordoned") in first_failure(berth)
    assert kube.until_running(job_of(pod))[0]["spec"]["nodeName"] != node
    kube.kubelet.finish(job_of(pod))
    assert berth.until_state(id, "succeeded")["attempts"] == 2


def until_attempt(berth, kube, id, attempt):
    """Its pods by rank."""
    berth.until(lambda: (berth.job(id)["state"], berth.job(id)["attempts"]) == ("running", attempt), "the attempt")
    return sorted(kube.running(None), key=lambda pod: pod["metadata"]["annotations"]["berth/rank"])


def test_each_attempt_of_a_gang_runs_all_its_pods_and_a_retry_avoids_the_node_that_failed(berth, kube):
    serve(berth, kube, "n1", "n2", "n3")
    [id] = berth.submit("-q", "main", "-r", "cpu=4", "--pods", 2, "--retries", 1, "-o", "out", "--image", "busybox")
    _, second = until_attempt(berth, kube, id, 1)
    kube.kubelet.end(second, 3)
    pods = until_attempt(berth, kube, id, 2)
    [retry] = berth.history("event.job.requeued")
    assert (retry["node"], retry["exit_code"]) == (second["spec"]["nodeName"], 3)
    assert retry["node"] not in ranks(pods).values()
    (berth.tmp / "out").write_text("kept")
    kube.kubelet.end(pods[0], 4)
    assert berth.until_state(id, "failed")["exit_code"] == 4
    kube.until(lambda: "berth/original" not in kube.jobs()[0]["metadata"]["annotations"], "Berth to let go of it")
    berth.run("requeue", id)
    kube.kubelet.end(until_attempt(berth, kube, id, 3)[0], 0)
    kube.until(lambda: kube.jobs()[0]["status"].get("succeeded"), "one pod to have succeeded")
    berth.run("requeue", id)
    assert len(until_attempt(berth, kube, id, 4)) == 2
    kube.until(lambda: len(kube.services()) == 1 and len(kube.pods()) == 2, "the earlier Services and pods to go")
    kube.kubelet.finish(None, count=2)
    berth.until_state(id, "succeeded")
    assert (berth.tmp / "out").read_text() == "kept"


def test_a_task_knows_its_index_and_what_kubernetes_cannot_do_is_named(berth, kube):
    serve(berth, kube, "n1")
    flags = "-q", "main", "--image", "busybox"
    assert "--error: " in berth.run("submit", *flags, "--error", "e", check=False).stderr
    assert not berth.json("jobs", "--all")
    wrong = {"--output: cannot write to": ["-o", "absent/o"]}
    wrong["a script must be UTF-8"] = ["latin.sh"]
    berth.write("latin.sh", b"#!/bin/sh\necho \xe9\n")
    for cause, [id] in [(cause, berth.submit(*flags, *more)) for cause, more in wrong.items()]:
        assert cause in berth.until_state(id, "failed")["reason"]
    kube.kubelet.hold_start.add("*")
    [id] = berth.submit(*flags, "--array", 7, "--time-limit", "1h", "--signal", "USR1")
    [pod] = kube.until(lambda: [pod for pod in kube.pods() if pod["spec"].get("nodeName")], "its pod")
    assert {"name": "BERTH_ARRAY_INDEX", "value": "7"} in pod["spec"]["containers"][0]["env"]
    [check] = pod["spec"]["initContainers"]
    ended = {"name": check["name"], "state": {"terminated": {"exitCode": 128, "reason": "StartError"}}}
    kube.patch(f"{pod_path(pod)}/status", {"status": {"phase": "Failed", "initContainerStatuses": [ended]}})
    assert "--signal needs /bin/sh" in berth.until_state(int(id) + 1, "failed")["reason"]


def test_a_drain_is_no_failed_start_but_an_eviction_by_a_kubelet_that_ran_short_is(berth, kube):
    serve(berth, kube, "n1", more="max_failed_starts = 1;")
    [id] = berth.submit("-q", "main", "--image", "busybox")
    berth.until_state(id, "running")
    kube.evict(kube.running(None)[0])
    assert "Eviction API" in first_failure(berth)
    assert berth.until_state(id, "running")["attempts"] == 2
    conditions = [{"type": "DisruptionTarget", "status": "True", "message": "The node was low on memory"}]
    status = {"phase": "Failed", "reason": "Evicted", "conditions": conditions}
    kube.patch(f"{pod_path(kube.running(None)[0])}/status", {"status": status})
    assert "low on memory (gave up after 1 tries)" in berth.until_state(id, "failed")["reason"]


def test_pods_on_a_dead_node_do_not_keep_their_job_from_moving(berth, kube):
    serve(berth, kube, "n1")
    run(berth, kube, job("mover"))
    kube.kubelet.hold_stop.add("mover")
    kube.add_node("n2")
    kube.set_ready("n1", "Unknown")
    kube.until(lambda: [pod["spec"]["nodeName"] for pod in kube.pods("mover")] == ["n2"], "the job to move")


def test_an_image_that_cannot_be_pulled_ends_the_attempt_with_the_kubelets_words(berth, kube):
    kube.kubelet.hold_start.add("*")
    serve(berth, kube, "n1")
    kube.create(job("typo"))
    [pod] = kube.until(lambda: [pod for pod in kube.pods("typo") if "nodeName" in pod["spec"]])
    state = {"waiting": {"reason": "ErrImagePull", "message": "no such repository"}}
    status = {"containerStatuses": [{"name": "main", "image": "busybox", "ready": False, "state": state}]}
    kube.patch(f"{pod_path(pod)}/status", {"status": status})
    assert "image busybox: ErrImagePull: no such repository" in first_failure(berth)


def test_the_defaults_of_a_limit_range_are_charged(berth, kube):
    limits = [{"type": "Container", "default": {"cpu": "3", "memory": "2Gi"}, "defaultRequest": {"memory": "1Gi"}}]
    kube.post("/api/v1/namespaces/default/limitranges", {"metadata": {"name": "usual"}, "spec": {"limits": limits}})
    serve(berth, kube, "n1")
    id = run(berth, kube, job("modest", requests={"cpu": 2}))
    [pod] = kube.running("modest")
    assert pod["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "2", "memory": "1Gi"}
    assert berth.job(id)["spec"]["pod_sets"][0]["requests"] == {"cpu": 2000, "memory": 1 << 30}


def test_a_submitted_job_takes_just_what_it_asks_for_under_a_limit_range(berth, kube):
    limits = {"type": "Container", "default": {"cpu": "1", "memory": "2Gi", GPU: "1"}}
    path = "/api/v1/namespaces/default/limitranges"
    kube.post(path, {"metadata": {"name": "usual"}, "spec": {"limits": [limits]}})
    serve(berth, kube, "n1")
    [id] = berth.submit("-q", "main", "-r", "cpu=2", "--image", "busybox")
    berth.until_state(id, "running")
    assert kube.running(None)[0]["spec"]["containers"][0]["resources"] == {
        "requests": {"cpu": "2", "memory": "0", GPU: "0"},
        "limits": {"cpu": "2", "memory": "2Gi", GPU: "0"},
    }
    berth.kill()
    kube.patch(f"{path}/usual", {"spec": {"limits": [{**limits, "min": {"memory": "1Gi"}}]}})
    serve(berth, kube)
    [id] = berth.submit("-q", "main", "--image", "busybox")
    reason = berth.until_state(id, "failed")["reason"]
    assert "LimitRange" in reason and "more memory" in reason


def test_a_taint_named_for_a_device_admits_only_the_pods_that_ask_for_it(berth, kube):
    kube.add_node("gpu", {GPU: 4}, taints=[{"key": GPU, "value": "present", "effect": "NoSchedule"}])
    serve(berth, kube)
    kube.create(job("plain"))
    run(berth, kube, job("train", requests={GPU: 1}))
    [id] = berth.submit("-q", "main", "-r", f"{GPU}=1", "--image", "busybox")
    berth.until_state(id, "running")
    assert berth.job(adopted(berth, "plain"))["attempts"] == 0
