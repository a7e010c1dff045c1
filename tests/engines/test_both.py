"""One host that serves a real Slurm and a real Kubernetes control plane under one quota tree."""

import shutil

import pytest

from kubernetes import job
from slurm import Slurm
from succession import Succession

# No flavor has labels, so only its executor keeps a job from the other engine's flavor and nodes.
CONFIG = """
executor = "slurm";
plugins = ({ name = "exec-slurm"; settings = { poll_interval = "200ms"; grace = "0s"; }; },
           { name = "exec-kubernetes"; settings = { status_interval = "200ms"; }; });
flavors = ({ name = "hpc"; }, { name = "pods"; executor = "kubernetes"; });
cohorts = ({ name = "lab"; });
local_queues = ({ name = "vision"; queue = "vision"; }, { name = "speech"; queue = "speech"; });
queues = ({ name = "vision"; parent = "lab"; reclaim = "Any";
            flavors = ({ name = "hpc"; quota = "cpu=2"; }, { name = "pods"; quota = "cpu=2"; }); },
          { name = "speech"; parent = "lab"; reclaim = "Any";
            flavors = ({ name = "pods"; quota = "cpu=2"; }, { name = "hpc"; quota = "cpu=2"; }); });
"""
FOR_EVER = "exec sleep 100000"


@pytest.fixture(scope="module")
def slurm():
    with Slurm(nodes={"s1": "", "s2": ""}) as cluster:
        yield cluster


@pytest.fixture
def kube(cluster):
    cluster.reset()
    return cluster


@pytest.fixture(autouse=True)
def host(slurm, kube, berth):
    slurm.cancel_all()
    kube.add_node("k1")
    berth.env.update(slurm.env, KUBECONFIG=kube.kubeconfig())
    berth.serve("-c", berth.write("berth.cfg", CONFIG))
    berth.until(lambda: len(berth.json("nodes")) == 3, "the nodes of both engines")


def named(berth, name):
    """The id of the unfinished job of that name, once there is one."""
    jobs = berth.until(lambda: [j for j in berth.ask("request.job.list")["jobs"] if j["name"] == name], f"job {name}")
    [found] = jobs
    return found["id"]


def place_of(berth, id):
    """The flavor of a job once it runs, and the initials of its nodes, which tell their engine."""
    [pods] = berth.until_state(id, "running")["pod_sets"]
    return pods["flavors"]["cpu"], {place["node"][0] for place in pods["places"]}


def usage(berth, figure="used"):
    """Whole CPUs by queue and flavor, where there are any."""
    quotas = [(queue["name"], quota) for queue in berth.json("queues") for quota in queue["quotas"]]
    return {(name, quota["flavor"]): quota[figure] // 1000 for name, quota in quotas if quota[figure]}


@pytest.mark.parametrize("engine, args, nodes", [("slurm", [], ["s1", "s2"]), ("kubernetes", ["--image", "x"], ["k1"])])
def test_with_no_configuration_an_engines_nodes_serve_the_queue_default(berth, engine, args, nodes):
    berth.stop()
    shutil.rmtree(berth.state_dir)
    berth.serve("--executor", engine)
    berth.until(lambda: [node["name"] for node in berth.json("nodes")] == nodes, "the engine's nodes alone")
    [id] = berth.submit(*args, "--", "sleep", "100000")
    assert place_of(berth, id) == ("default", {nodes[0][0]})


def test_each_engines_job_gets_only_that_engines_flavor_and_both_count_in_one_queue(berth, slurm, kube):
    assert {node["name"]: node["flavors"] for node in berth.json("nodes")} == {
        "s1": ["hpc"],
        "s2": ["hpc"],
        "k1": ["pods"],
    }
    in_slurm = slurm.sbatch("-A", "vision", "-J", "batch", "-c", 4, script=FOR_EVER)
    batch = named(berth, "batch")
    assert place_of(berth, batch) == ("hpc", {"s"})
    slurm.sbatch("-A", "vision", "-J", "next")
    following = named(berth, "next")
    assert "its executor is kubernetes, not slurm" in berth.run("explain", following).stdout
    assert berth.job(following)["state"] == "pending"

    kube.kubectl("create", "--validate=false", "-f-", stdin=job("train", "vision", {"cpu": 3}), user="alice")
    train = named(berth, "train")
    assert place_of(berth, train) == ("pods", {"k"})
    assert usage(berth) == {("vision", "hpc"): 4, ("vision", "pods"): 3}
    assert usage(berth, "borrowed") == {("vision", "hpc"): 2, ("vision", "pods"): 1}

    slurm.run("scancel", in_slurm, user="nobody")
    kube.kubelet.finish("train")
    for id, state in ((batch, "cancelled"), (following, "succeeded"), (train, "succeeded")):
        berth.until_state(id, state)
    assert usage(berth) == {}


@pytest.mark.parametrize("queue", ["vision", "speech"])
def test_an_image_decides_the_engine_of_a_submitted_job_whichever_flavor_comes_first(berth, slurm, kube, queue):
    script = f"echo $SLURM_JOB_ID > {queue}.id; {FOR_EVER}"
    [plain] = berth.submit("-q", queue, "--", "sh", "-c", script, cwd=slurm.work)
    [boxed] = berth.submit("-q", queue, "--image", "busybox", "--", "true")
    assert place_of(berth, plain) == ("hpc", {"s"})
    assert place_of(berth, boxed) == ("pods", {"k"})
    assert usage(berth) == {(queue, "hpc"): 1, (queue, "pods"): 1}

    written = slurm.work / f"{queue}.id"
    in_slurm = int(berth.until(lambda: written.exists() and written.read_text(), "the command to run"))
    assert [id for id, record in slurm.jobs().items() if record["job_state"] == "RUNNING"] == [in_slurm]
    [created] = kube.jobs()
    assert created["spec"]["template"]["spec"]["containers"][0]["image"] == "busybox"
    kube.kubelet.finish(created["metadata"]["name"])
    berth.until_state(boxed, "succeeded")


def test_a_killed_host_takes_up_both_engines_and_a_reclaim_on_one_leaves_the_other_alone(berth, slurm, kube):
    in_slurm = slurm.sbatch("-A", "vision", "-J", "batch", "-c", 4, script=FOR_EVER)
    kube.create(job("borrower", "vision", {"cpu": 4}))
    batch, borrower = named(berth, "batch"), named(berth, "borrower")
    for id in (batch, borrower):
        berth.until_state(id, "running")

    berth.kill()
    kube.create(job("owner", "speech", {"cpu": 2}))
    berth.serve("-c", "berth.cfg")
    assert place_of(berth, named(berth, "owner")) == ("pods", {"k"})
    berth.until_state(borrower, "pending")
    assert usage(berth) == {("vision", "hpc"): 4, ("speech", "pods"): 2}
    assert [event["job"] for event in berth.history("event.job.evicted")] == [borrower]
    assert (slurm.job(in_slurm)["job_state"], slurm.job(in_slurm)["restart_cnt"]) == ("RUNNING", 0)
    assert kube.kubelet.started == {"borrower": 1, "owner": 1} and not kube.running("borrower")

    slurm.run("scancel", in_slurm, user="nobody")
    berth.until_state(batch, "cancelled")


def test_an_engine_that_is_down_keeps_its_jobs_and_does_not_hold_up_the_other(berth, slurm, kube):
    kube.create(job("train", "vision"))
    train = named(berth, "train")
    berth.until_state(train, "running")
    kube.kill("api")
    try:
        berth.until(lambda: "will keep trying" in berth.log(), "the host to miss the API server")
        [plain] = berth.submit("-q", "vision", "--", "true", cwd=slurm.work)
        berth.until_state(plain, "succeeded")
        assert usage(berth) == {("vision", "pods"): 1}
    finally:
        kube.start("api")
    kube.kubelet.finish("train")
    berth.until_state(train, "succeeded")
    assert kube.kubelet.started == {"train": 1}


@pytest.fixture
def leaders(berth, postgres):
    berth.stop()
    shutil.rmtree(berth.state_dir)
    instance = Succession(berth, postgres)
    instance.serve(CONFIG)
    berth.until(lambda: len(berth.json("nodes")) == 3, "the nodes of both engines")
    yield instance
    instance.close()


def until_file(name):
    return f"until [ -e {name} ]; do sleep 0.1; done"


def test_a_leader_with_another_state_directory_takes_up_the_jobs_of_both_engines(berth, leaders, slurm, kube):
    script = f"echo said; {until_file('go')}; exit 4"
    [plain] = berth.submit("-q", "vision", "--output", "named.txt", "--", "sh", "-c", script, cwd=slurm.work)
    [boxed] = berth.submit("-q", "vision", "--image", "busybox", "--", "true")
    for id in (plain, boxed):
        berth.until_state(id, "running")
    made, [created] = max(slurm.jobs()), kube.jobs()
    berth.kill()
    shutil.rmtree(berth.state_dir / "logs")
    (slurm.work / "go").touch()
    kube.kubelet.finish(created["metadata"]["name"], code=5)
    leaders.take_over()
    ended = [berth.until_state(id, "failed") for id in (plain, boxed)]
    assert [(each["attempts"], each["exit_code"]) for each in ended] == [(1, 4), (1, 5)]
    assert "said" in berth.run("logs", plain).stdout
    assert max(slurm.jobs()) == made and len(kube.jobs()) == 1


def test_what_both_engines_did_in_a_lost_end_of_the_journal_is_counted_or_taken_back(berth, leaders, slurm, kube):
    berth.run("hold", "--queue", "vision")
    [plain_ends] = berth.submit("-q", "vision", "--", "sh", "-c", "exit 4", cwd=slurm.work)
    [plain_runs] = berth.submit("-q", "vision", "--", "sh", "-c", FOR_EVER, cwd=slurm.work)
    [boxed_ends] = berth.submit("-q", "vision", "--name", "ends", "--image", "busybox", "--", "true")
    in_slurm = slurm.sbatch("-A", "vision", "-J", "batch", script=FOR_EVER)
    kube.create(job("train", "vision"))
    batch, train = named(berth, "batch"), named(berth, "train")
    leaders.remember()
    berth.run("release", "--queue", "vision")
    unknown_in_slurm = slurm.sbatch("-A", "vision", "-J", "late", script=FOR_EVER)
    kube.create(job("later", "vision"))
    for id in (plain_runs, boxed_ends, batch, train, named(berth, "late"), named(berth, "later")):
        berth.until_state(id, "running")
    kube.kubelet.finish(next(name for name in kube.kubelet.started if name.startswith("ends")))
    berth.until_state(boxed_ends, "succeeded")
    berth.until_state(plain_ends, "failed")

    leaders.take_over(rewind=True)
    [first] = berth.submit("-q", "speech", "--", "true", cwd=slurm.work)
    berth.until_state(first, "succeeded")
    assert berth.job(plain_ends)["exit_code"] == 4 and berth.job(boxed_ends)["state"] == "succeeded"
    for id in (plain_runs, batch, train):
        assert (berth.job(id)["state"], berth.job(id)["attempts"]) == ("pending", 1)
    assert "RUNNING" not in [record["job_state"] for record in slurm.jobs().values()]
    assert [slurm.job(id)["job_state"] for id in (in_slurm, unknown_in_slurm)] == ["PENDING", "PENDING"]
    assert not kube.running("train") and not kube.running("later")
    late, later = named(berth, "late"), named(berth, "later")
    berth.run("release", "--queue", "vision")
    for id in (plain_runs, train, later):
        berth.until_state(id, "running")
    for id in (batch, late):
        berth.until(lambda: berth.job(id)["state"] != "pending", f"job {id} to be admitted")
