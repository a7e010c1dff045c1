"""Budgets, a queue's limits and reservations, for jobs on a real Kubernetes control plane."""

import signal
import time
from datetime import datetime

import pytest
from kubernetes import job, job_path
from test_kubernetes import CONFIG, adopted, all_jobs, kube, run, serve, until_failed, until_status  # noqa: F401
from test_kubernetes_groups import PODS, gated

pytestmark = pytest.mark.usefixtures("kube")
GPU = "nvidia.com/gpu"
ONE_GPU = {"cpu": "100m", GPU: 1}


def config(terms):
    """`terms` are those of the queue main."""
    return CONFIG.replace('"cpu=4"; },', f'"cpu=4,{GPU}=8"; {terms} }},')


def budget(seconds):
    return config(f'budget = {{ gpu_hours = {seconds / 3600}; grant = "g"; grace = "0"; }};')


def reload(berth, text):
    berth.write("berth.cfg", text % ("1s", "0"))
    berth.host.send_signal(signal.SIGHUP)


def deadline_of(manifest):
    """In seconds since the epoch, or None."""
    seconds, start = manifest["spec"].get("activeDeadlineSeconds"), manifest["status"].get("startTime")
    return seconds and start and datetime.fromisoformat(start).timestamp() + seconds


def until_ends_in_time(berth, cluster, name):
    def is_in_time():
        stops = berth.json("budgets")[0]["stops"] / 1000
        return stops - (stops - time.time()) / 3 < (deadline_of(cluster.job(name)) or 0) <= stops

    cluster.until(is_in_time, f"{name} to end in time for its budget")


def test_a_jobs_deadline_follows_its_budget_and_an_eviction_leaves_it_as_written(berth, cluster):
    cluster.add_node("gpus", {GPU: 8}, {"pool": "a"})
    serve(berth, config=budget(36000))
    id = run(berth, cluster, job("open", requests=ONE_GPU))
    until_ends_in_time(berth, cluster, "open")
    assert cluster.call("PATCH", job_path("open"), {"spec": {"activeDeadlineSeconds": None}}, "alice")[0] == 422
    run(berth, cluster, job("limited", requests=ONE_GPU, activeDeadlineSeconds=18000))
    until_ends_in_time(berth, cluster, "open")
    cluster.until(lambda: cluster.job("limited")["spec"]["activeDeadlineSeconds"] == 18000, "its own limit")

    pod = gated("plain")
    pod["metadata"]["labels"]["kueue.x-k8s.io/max-exec-time-seconds"] = "600"
    pod["spec"]["containers"][0]["resources"] = {"limits": ONE_GPU}
    cluster.post(PODS, pod)
    started = berth.until_state(adopted(berth, "plain"), "running")["started"] // 1000
    assert cluster.until(lambda: deadline_of(cluster.get(f"{PODS}/plain")), "a deadline") == started + 602

    reload(berth, budget(3600))
    cluster.until(lambda: cluster.job("limited")["spec"]["activeDeadlineSeconds"] < 3600, "a lower deadline")
    reload(berth, budget(0))
    for name in "open", "limited":
        until_status(cluster, name, "waiting")
    assert [cluster.job(name)["spec"].get("activeDeadlineSeconds") for name in ("open", "limited")] == [None, 18000]
    assert berth.job(id)["state"] == "pending"


def test_kubernetes_ends_jobs_for_their_budget_while_the_host_is_down(berth, cluster):
    """The deadline is brought forward, or the test would have to wait for it."""
    cluster.add_node("gpus", {GPU: 8}, {"pool": "a"})
    serve(berth, config=budget(3600))
    theirs = run(berth, cluster, job("theirs", requests=ONE_GPU))
    [ours] = berth.submit("-q", "main", "-r", f"{GPU}=1", "--image", "busybox")
    berth.until_state(ours, "running")
    berth.kill()
    names = [each["metadata"]["name"] for each in cluster.jobs()]
    for name in names:
        assert cluster.job(name)["spec"]["activeDeadlineSeconds"] < 3600
        cluster.patch(job_path(name), {"spec": {"activeDeadlineSeconds": 1}}, "berth")
    ended = max(datetime.fromisoformat(until_failed(cluster, name)["lastTransitionTime"]) for name in names)
    cluster.until(lambda: time.time() > ended.timestamp() + 2, "the end to be past")
    serve(berth, config=budget(3600))
    assert "its budget ran out" in berth.until_state(theirs, "failed")["reason"]
    berth.until(lambda: (seen := berth.job(ours))["attempts"] == 2 and seen["state"] == "running", "another attempt")
    [requeue] = berth.history("event.job.requeued")
    assert requeue["excused"] and len(berth.history("event.budget.refunded")) == 2


def test_a_queues_default_time_limit_and_its_limit_on_waiting_jobs_reach_kubectl(berth, cluster):
    serve(berth, config=config('max_time_limit = "1s"; limits = ({ users = ["*"]; waiting = 1; });'))
    cluster.kubelet.hold_start.add("j1")
    for name in "j1", "j2", "j3", "j4":
        cluster.create(job(name, requests={"cpu": 4}, pods=2))
    for name in "j3", "j4":
        until_status(cluster, name, "is 1 waiting job, and this would make 2; it is taken in as others leave the line")
    adopted(berth, "j2")
    cluster.kubelet.hold_start.add("j2")
    cluster.kubelet.hold_start.remove("j1")
    assert "time limit" in until_failed(cluster, "j1")["message"]
    adopted(berth, "j3")
    assert [each["name"] for each in all_jobs(berth)] == ["j1", "j2", "j3"]


def test_a_reservation_keeps_its_node_for_a_team_and_maintenance_empties_it(berth, cluster):
    serve(berth)
    run(berth, cluster, job("borrower", pod={"nodeSelector": {"kubernetes.io/hostname": "a2"}}))
    berth.run("reserve", "deadline", "--nodes", "a2", "-q", "other", "--at", "now", "--for", "1h")
    until_status(cluster, "borrower", "deadline")
    run(berth, cluster, job("own", "other"))
    assert [pod["spec"]["nodeName"] for pod in cluster.pods()] == ["a2"]
    berth.run("reserve", "firmware", "--nodes", "a1", "--maintenance", "--at", "now")
    berth.run("reserve", "--cancel", "deadline")
    cluster.until_running("borrower")
    berth.run("reserve", "cables", "--nodes", "a2", "--maintenance", "--at", "now")
    until_status(cluster, "borrower", "cables")
    berth.run("reserve", "--cancel", "firmware")
    cluster.until(lambda: [pod["spec"].get("nodeName") for pod in cluster.running(None)] == ["a1"], "the move")
    assert {event["reason"] for event in berth.history("event.job.evicted")} == {"Reserved"}
