"""This machine as a node. Its GPUs come from a stand-in for NVIDIA's library, tests/doubles/system/nvml.c."""

import os
import socket

import pytest
from harness import BUILD, cluster_queue, flavor, node, team
from local_jobs import GATE, HERE, log, open_gate, shell

GPU = "nvidia.com/gpu"
SHOW = 'echo "${BERTH_NODE-none} ${CUDA_VISIBLE_DEVICES-unset}"'


def uuid(letter):
    return f"GPU-{letter}0000000-0000-0000-0000-000000000000"


def serve(berth, *args, gpus=None, **variables):
    library = BUILD / "tests" / "nvml"
    assert (library / "libnvidia-ml.so.1").exists(), "`make test` builds it"
    berth.env.pop("CUDA_VISIBLE_DEVICES", None)
    count = {} if gpus is None else {"STAND_IN_GPUS": str(gpus)}
    berth.serve(*args, env={"LD_LIBRARY_PATH": str(library), **count, **variables})


def seen(berth, *args):
    """The node and the devices that each pod of a job is told of."""
    (id,) = berth.submit(*args, "--", "sh", "-c", SHOW, env={"CUDA_VISIBLE_DEVICES": "inherited"})
    berth.until_state(id, "succeeded")
    return [tuple(log.read_text()[:-1].split(" ")) for log in sorted((berth.state_dir / "logs" / id).iterdir())]


def quotas(berth):
    (queue,) = berth.json("queues")
    return {quota["resource"]: quota["quota"] for quota in queue["quotas"]}


def test_without_queues_the_machine_is_the_one_node_and_the_default_queue_has_it_all(berth):
    serve(berth, gpus=2)
    (machine,) = berth.json("nodes")
    assert (machine["name"], machine["flavors"]) == (socket.gethostname(), ["default"])
    assert machine["labels"]["nvidia.com/gpu.product"] == "Stand-in-GPU-80GB"
    capacity = machine["capacity"]
    assert (capacity["cpu"], capacity[GPU]) == (1000 * len(os.sched_getaffinity(0)), 2000)
    assert 0 < capacity["memory"] <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert quotas(berth) == capacity
    (applied,) = berth.history("event.config.applied")
    assert applied["config"]["queues"][0]["strategy"] == "Backfill"


def test_each_pod_sees_its_own_gpus_and_no_others(berth):
    serve(berth, gpus=3)
    here = socket.gethostname()
    assert seen(berth, "-r", f"{GPU}=2") == [(here, f"{uuid('a')},{uuid('b')}")]
    assert sorted(seen(berth, "-r", f"cpu=0,{GPU}=1", "--pods", "3")) == [(here, uuid(letter)) for letter in "abc"]
    assert seen(berth, "-r", f"cpu=0,{GPU}=0.5", "--pods", "2") == [(here, uuid("a"))] * 2
    assert seen(berth) == [(here, "")]


@pytest.mark.parametrize(
    "visible, letters", [("2,0", "ca"), ("GPU-b, 0", "ba"), ("1,7,2", "b"), ("1,1", "b"), ("GPU-", ""), ("", "")]
)
def test_the_host_offers_only_the_gpus_that_it_may_see(berth, visible, letters):
    serve(berth, gpus=3, CUDA_VISIBLE_DEVICES=visible)
    assert len(berth.json("nodes")[0]["devices"]) == len(letters)
    if letters:
        assert seen(berth, "-r", f"{GPU}={len(letters)}")[0][1] == ",".join(map(uuid, letters))


def test_a_broken_gpu_or_driver_is_warned_of_and_the_rest_is_used(berth):
    serve(berth, gpus=3, STAND_IN_BROKEN="1")
    assert "GPU 1 is left out" in berth.log()
    assert seen(berth, "-r", f"{GPU}=2")[0][1] == f"{uuid('a')},{uuid('c')}"
    berth.stop()
    serve(berth)
    assert "NVML gives error 9" in berth.log() and GPU not in berth.json("nodes")[0]["capacity"]


def test_the_default_queue_follows_the_machine_until_the_user_describes_it(berth):
    serve(berth, gpus=1)
    berth.stop()
    serve(berth, gpus=2)
    assert quotas(berth)[GPU] == 2000
    berth.run("apply", "-f", berth.write("own.yaml", [cluster_queue("default", {GPU: 1})]))
    berth.stop()
    serve(berth, gpus=3)
    assert (quotas(berth)[GPU], berth.json("nodes")[0]["capacity"][GPU]) == (1000, 3000)


def test_with_queues_the_machine_is_a_node_only_on_request(berth):
    labelled = [flavor("big", nodeLabels={"nvidia.com/gpu.product": "Stand-in-GPU-80GB"})]
    labelled += [flavor("other", nodeLabels={"nvidia.com/gpu.product": "Another"})]
    queues = berth.write("queues.yaml", [*labelled, *team("default", {GPU: 4}, flavor="big")])
    serve(berth, "-f", queues, "--local-node", gpus=1)
    assert [each["flavors"] for each in berth.json("nodes")] == [["big"]]
    berth.stop()
    serve(berth, "-f", queues, gpus=1)
    assert berth.json("nodes") == []
    assert seen(berth, "-r", f"{GPU}=1") == [("none", uuid("a"))]


def quota_only(berth, quota):
    return "-f", berth.write("queues.yaml", [flavor(), *team("default", {"cpu": 9, **quota})])


def holding(berth, request):
    """A job that prints its GPUs and keeps them until the gate opens."""
    return shell(berth, f"echo $CUDA_VISIBLE_DEVICES; {GATE}", "-r", request)


def devices_of(berth, id):
    return berth.until(lambda: log(berth, id), f"job {id} to print its GPUs")[0]


def test_without_nodes_jobs_get_gpus_of_their_own_also_across_a_restart_and_wait_for_them(berth):
    serve(berth, *quota_only(berth, {GPU: 8}), gpus=3)
    first = holding(berth, f"{GPU}=1")
    assert devices_of(berth, first) == uuid("a")
    berth.kill()
    serve(berth, gpus=3)
    assert devices_of(berth, holding(berth, f"{GPU}=2")) == f"{uuid('b')},{uuid('c')}"
    third = holding(berth, f"{GPU}=1")
    berth.until(lambda: "other jobs have the GPUs" in berth.log(), "the third job to wait")
    assert seen(berth) == [("none", "")]
    assert berth.job(third)["state"] == "provisioning"
    berth.run("cancel", first)
    assert devices_of(berth, third) == uuid("a")
    open_gate(berth)
    assert berth.until_state(third, "succeeded")["attempts"] == 1


def test_without_nodes_shares_fill_one_gpu_and_gpus_that_cannot_be_listed_go_by_index(berth):
    serve(berth, *quota_only(berth, {GPU: 4}))
    requests = (f"{GPU}=0.5", f"{GPU}=2", f"{GPU}=0.5", f"{GPU}=0.5")
    assert [devices_of(berth, holding(berth, request)) for request in requests] == ["0", "1,2", "0", "3"]


def test_a_job_that_wants_more_gpus_than_the_machine_has_fails_with_the_cause(berth):
    serve(berth, "-c", berth.write("berth.cfg", "max_failed_starts = 1;"), *quota_only(berth, {GPU: 8}), gpus=2)
    assert "does not have (2 were found)" in berth.until_state(holding(berth, f"{GPU}=3"), "failed")["reason"]


@pytest.mark.parametrize("wanted, expected", [
    ("cpu=1", "|none|||"), (f"{GPU}=1", "0|0|||"), ("amd.com/gpu=2", "0,1|none|0,1|0,1|0,1")])
def test_no_variable_of_the_submitter_shows_a_job_other_gpus(berth, wanted, expected):
    serve(berth, *quota_only(berth, {GPU: 1, "amd.com/gpu": 2}))
    names = [f"{prefix}_VISIBLE_DEVICES" for prefix in ("CUDA", "NVIDIA", "ROCR", "HIP")] + ["GPU_DEVICE_ORDINAL"]
    script = 'echo "' + "|".join(f"${{{name}-unset}}" for name in names) + '"'
    assert devices_of(berth, shell(berth, script, "-r", wanted, env=dict.fromkeys(names, "7"))) == expected


@pytest.mark.parametrize("name, labels", [(socket.gethostname(), {}), ("localhost", {}), ("n1", HERE)])
def test_a_described_node_that_is_this_machine_runs_jobs_on_its_gpus(berth, name, labels):
    nodes = [node("another", {GPU: 4}), node(name, {GPU: 2}, labels)]
    serve(berth, "-f", berth.write("all.yaml", [flavor(), *team("default", {GPU: 6}), *nodes]), gpus=2)
    assert sorted(seen(berth, "-r", f"{GPU}=1", "--pods", "2")) == [(name, uuid("a")), (name, uuid("b"))]
    assert "needs another machine" in berth.run("submit", "-r", f"{GPU}=3", "--", "true", check=False).stderr


def test_other_nodes_get_no_jobs_and_the_start_and_a_submission_say_what_they_need(berth):
    everything = berth.write("all.yaml", [flavor(), *team("default"), node("n1", {"cpu": 4}), node("n2", {"cpu": 4})])
    serve(berth, "-f", everything)
    refusals = [berth.run(*args, check=False) for args in (("submit", "--", "true"), ("nodes", "resume", "n1"))]
    assert [each.returncode for each in refusals] == [1, 1]
    for text in (berth.log(), *(each.stderr for each in refusals)):
        assert 'node "n1" or 1 more' in text and "Slurm or Kubernetes" in text and "--executor simulated" in text
    (id,) = berth.submit("--hold", "--", "true")
    berth.run("release", id)
    berth.until(lambda: berth.history("event.job.deferred"), "the job's turn")
    berth.stop()
    serve(berth)
    assert [each["state"] for each in berth.json("nodes")] == ["drained"] * 2
    assert berth.job(id)["attempts"] == 0
    berth.stop()
    serve(berth, "--executor", "simulated")
    berth.until_state(id, "running")


def test_with_nodes_but_no_queues_the_default_queue_has_those_nodes(berth):
    nodes = berth.write("nodes.yaml", [node("n1", {"cpu": 4, GPU: 2, "pods": 1}, HERE), node("n2", {"cpu": 3})])
    serve(berth, gpus=1)
    for args in (["-f", nodes], []):
        berth.stop()
        serve(berth, *args)
        assert [each["name"] for each in berth.json("nodes")] == ["n1", "n2"]
        assert quotas(berth) == {"cpu": 7000, GPU: 2000}
    assert seen(berth, "-r", f"{GPU}=2") == [("n1", "0,1")]
    berth.stop()
    serve(berth, "-f", nodes, "--local-node", gpus=1)
    assert (len(berth.json("nodes")), quotas(berth)[GPU]) == (3, 3000)


def test_the_default_queue_has_each_flavor_that_nodes_name(berth):
    config = f"""
    flavors = ({{ name = "big"; }});
    nodes = ({{ name = "localhost"; capacity = "cpu=2"; flavor = "default"; }},
             {{ name = "{socket.gethostname()}.example"; capacity = "cpu=2,nvidia.com/gpu=1"; flavor = "big"; }});
    """
    serve(berth, "-c", berth.write("berth.cfg", config), gpus=1)
    assert seen(berth, "-r", "cpu=2") == [("localhost", "")]
    assert seen(berth, "-r", f"{GPU}=1") == [(f"{socket.gethostname()}.example", uuid("a"))]
