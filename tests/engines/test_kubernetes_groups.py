"""Plain pods behind a scheduling gate, alone and in groups."""

from kinds import allow, template
from kubernetes import pod_path
from test_kubernetes import adopted, all_jobs, kube, serve  # noqa: F401

PODS = "/api/v1/namespaces/default/pods"


def gated(name, cpu=1, group=None, size=None, queue="main"):
    metadata = {"name": name, "namespace": "default", "labels": {"berth/queue": queue}}
    if group:
        metadata["labels"]["kueue.x-k8s.io/pod-group-name"] = group
        metadata["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": str(size)}
    return {"metadata": metadata, "spec": {**template(cpu)["spec"], "schedulingGates": [{"name": "berth/admission"}]}}


def end(cluster, name, code=0):
    pod = cluster.get(f"{PODS}/{name}")
    cluster.patch(f"{pod_path(pod)}/status", cluster.kubelet._ended(pod, code))


def until_note(cluster, name, text):
    def note():
        return cluster.get(f"{PODS}/{name}")["metadata"].get("annotations", {}).get("berth/status", "")

    cluster.until(lambda: text in note(), text)


def test_a_group_is_one_job_once_it_is_whole_and_each_pod_goes_to_its_place(berth, kube):  # noqa: F811
    serve(berth)
    kube.post(PODS, gated("leader", 1, "team", 3))
    kube.post(PODS, gated("worker-0", 3, "team", 3))
    kube.post(PODS, gated("alone", 2))
    alone = adopted(berth, "alone")
    berth.until_state(alone, "running")
    assert len(all_jobs(berth)) == 1
    kube.post(PODS, gated("worker-1", 3, "team", 3))
    team = adopted(berth, "team")
    until_note(kube, "leader", "waiting")

    berth.stop()
    end(kube, "alone", 3)
    serve(berth)
    berth.until_state(alone, "failed")
    assert berth.job(alone)["exit_code"] == 3
    berth.until_state(team, "running")
    nodes = {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in kube.pods()}
    assert {nodes["worker-0"], nodes["worker-1"]} == {"a1", "a2"}
    end(kube, "leader")
    kube.delete(f"{PODS}/leader")
    end(kube, "worker-0")
    end(kube, "worker-1")
    berth.until_state(team, "succeeded")
    assert len(all_jobs(berth)) == 2


def test_pods_that_are_stopped_or_cancelled_or_lose_a_fellow_are_deleted(berth, kube):  # noqa: F811
    serve(berth)
    kube.post(PODS, gated("big-0", 4, "big", 2))
    kube.post(PODS, gated("big-1", 4, "big", 2))
    big = adopted(berth, "big")
    berth.until_state(big, "running")
    for pod in gated("unwanted"), gated("pair-0", 1, "pair", 2), gated("pair-1", 1, "pair", 2):
        kube.post(PODS, pod)
    unwanted, pair = adopted(berth, "unwanted"), adopted(berth, "pair")
    berth.run("cancel", unwanted)
    kube.delete(f"{PODS}/pair-0")
    berth.until_state(pair, "cancelled")
    berth.run("hold", big)
    berth.until_state(big, "cancelled")
    kube.until(lambda: not kube.pods(), "all pods to go")


def test_a_pod_that_cannot_be_queued_says_why(berth, kube):  # noqa: F811
    serve(berth)
    kube.post(PODS, gated("lost", queue="nowhere"))
    kube.post(PODS, gated("vague", group="some", size="many"))
    until_note(kube, "lost", "nowhere")
    until_note(kube, "vague", "pod-group-total-count")
    assert not all_jobs(berth)


def test_only_berth_opens_the_gate(kube):  # noqa: F811
    def refusal(method, path, body):
        status, reply = kube.call(method, path, body, "alice")
        return reply["message"] if status == 422 else ""

    allow(kube, "alice", "", "pods")
    eager = gated("eager")
    del eager["spec"]["schedulingGates"]
    kube.until(lambda: "must be created with" in refusal("POST", f"{PODS}?dryRun=All", eager), "the gate")
    kube.post(PODS, gated("patient"), "alice")
    assert "only Berth may remove" in refusal("PATCH", f"{PODS}/patient", {"spec": {"schedulingGates": None}})
    assert "its queue" in refusal("PATCH", f"{PODS}/patient", {"metadata": {"labels": None}})
    kube.patch(f"{PODS}/patient", {"metadata": {"labels": {"team": "vision"}}}, "alice")
    del eager["metadata"]["labels"]
    kube.post(PODS, eager, "alice")
