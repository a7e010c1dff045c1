"""`berth plugin new --language python`: each kind passes its unit test, and does on a host what it says."""

import subprocess

import pytest
from harness import BINARY, TIMEOUT, flavor, node, team

from berth import messages as m

STAGES = "fair-share", "flavor-assigner", "preemptor", "placer"
HOOKS = "submit", "order", "flavor", "place", "node", "victim", "gate"
NODES = [node("n1", {"cpu": 2}, {"rack": "hot", "zone": "west"}), node("n2", {"cpu": 2}, {"zone": "east"})]


def new(berth, kind):
    berth.run("plugin", "new", "mine", "--kind", kind, "--language", "python")


def serve(berth, kind, *manifests):
    new(berth, kind)
    queue = team("default", {"cpu": 2}, preemption={"withinClusterQueue": "LowerPriority"})
    files = "-c", "mine/berth.cfg", "-f", berth.write("all.yaml", [flavor(), *(manifests or queue)])
    config = berth.tmp / "mine" / "berth.cfg"
    config.write_text(config.read_text().partition("\nqueues")[0])
    berth.serve(*files, *([] if kind == "executor" else ["--executor", "simulated"]))
    return berth.client()


@pytest.mark.parametrize("kind", [*STAGES, *HOOKS, "executor"])
def test_each_kind_passes_its_unit_test_and_the_check(berth, kind):
    new(berth, kind)
    tested = subprocess.run(["make", "-C", berth.tmp / "mine", "test", f"BERTH={BINARY}"], env=berth.env,
                            capture_output=True, text=True)
    assert tested.returncode == 0 and "Ran 0" not in tested.stderr, tested.stderr
    berth.run("check", "-c", "mine/berth.cfg")


def test_an_unknown_language_is_refused(berth):
    result = berth.run("plugin", "new", "mine", "--language", "cobol", check=False)
    assert result.returncode == 2 and "--language must be c or python" in result.stderr


@pytest.mark.parametrize("kind", ["fair-share", "order"])
def test_the_shorter_job_goes_first(berth, kind):
    client = serve(berth, kind)
    [first] = client.submit(requests={"cpu": 2000})
    berth.until_state(first, "running")
    [long], [short] = (client.submit(requests={"cpu": 2000}, time_limit=hours * 3600000) for hours in (9, 1))
    berth.until(lambda: kind != "order" or client.job(short).in_line, "the hook's ruling")
    client.cancel(first)
    berth.until_state(short, "running")
    assert client.job(long).state == "pending"


@pytest.mark.parametrize("kind", ["fair-share", "preemptor"])
def test_a_higher_priority_evicts(berth, kind):
    client = serve(berth, kind)
    old, newer = client.submit(copies=2)
    berth.until_state(newer, "running")
    berth.until_state(client.submit(priority=5)[0], "running")
    assert [job.state for job in client.find([old, newer])] == ["running", "pending"]


def test_the_order_settles_rival_queues_on_shared_nodes_without_a_refusal(berth):
    teams = [*team("a", {"cpu": 1}, cohort="lab"), *team("b", {"cpu": 1}, cohort="lab"), *team("c")]
    client = serve(berth, "fair-share", *teams, *NODES)
    pods = m.PodSet(name="main", count=1, requests={"cpu": 1000})
    jobs = client.submit_all(
        m.Submission(copies=6, spec=m.JobSpec(namespace="default", queue=queue, pod_sets=[pods], duration=5))
        for queue in "abc")
    assert {job.state for job in client.wait(*jobs, timeout=TIMEOUT)} == {"succeeded"}
    assert berth.log().count("\n") == 1


def test_the_assigner_admits_what_fits(berth):
    client = serve(berth, "flavor-assigner")
    *fitting, last = client.submit(copies=3)
    berth.until_state(fitting[-1], "running")
    assert client.job(last).state == "pending"
    client.cancel(*fitting)
    berth.until_state(last, "running")


@pytest.mark.parametrize("kind, labels", [("place", {"zone": "east"}), ("node", {})])
def test_a_hook_keeps_jobs_off_a_node(berth, kind, labels):
    client = serve(berth, kind, *team("default"), *NODES)
    [job] = client.submit(labels=labels)
    assert berth.until_state(job, "running")["pod_sets"][0]["places"][0]["node"] == "n2"


def test_the_submit_hook_refuses(berth):
    serve(berth, "submit")
    assert "say which project it is for" in berth.run("submit", check=False).stderr
    assert berth.submit("--label", "project=x")


def test_the_victim_hook_spares(berth):
    client = serve(berth, "victim")
    [old], [kept] = client.submit(), client.submit(labels={"keep": "yes"})
    berth.until(lambda: any(ruling.spared for ruling in client.job(kept).rulings), "the ruling")
    berth.until_state(client.submit(priority=5)[0], "running")
    assert client.job(old).state == "pending"
    berth.until_state(kept, "running")


def test_the_gate_holds_a_job_until_its_file_is_there(berth):
    client = serve(berth, "gate")
    [job] = client.submit(labels={"needs": "data"})
    berth.until(lambda: "waiting for data" in client.job(job).reason, "the gate")
    berth.write("data", "")
    berth.until_state(job, "running")


def test_the_executor_runs_a_job(berth):
    client = serve(berth, "executor")
    [job] = client.submit()
    berth.until_state(job, "running")
    berth.write(f"{job}.1.exit", "0")
    assert client.wait(job, timeout=TIMEOUT)[0].state == "succeeded"
