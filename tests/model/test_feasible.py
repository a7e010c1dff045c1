"""What a request means, and the refusal of a job that could never start."""

import pytest
from cluster import GPU, pod_set, submission
from harness import flavor, node, team, workload

CONFIG = f"""
flavors = ({{ name = "f"; }}, {{ name = "bare"; }});
nodes = (
  {{ name = "n1"; flavor = "f"; capacity = "cpu=4,memory=8Gi,{GPU}=1"; labels = "rack=a"; }},
  {{ name = "n2"; flavor = "f"; capacity = "cpu=6,memory=4Gi"; labels = "rack=b"; }});
cohorts = ({{ name = "all"; }});
queues = (
  {{ name = "default"; flavors = ({{ name = "f"; quota = "cpu=100,memory=1Ti,{GPU}=8"; }}); }},
  {{ name = "gpus"; flavors = ({{ name = "bare"; quota = "{GPU}=8"; }}); }},
  {{ name = "no-cpu"; flavors = ({{ name = "bare"; quota = "cpu=0,{GPU}=8"; }}); }},
  {{ name = "a"; parent = "all"; flavors = ({{ name = "bare"; quota = "cpu=2"; }}); }},
  {{ name = "b"; parent = "all"; flavors = ({{ name = "bare"; quota = "cpu=3"; }}); }});
"""


@pytest.fixture
def host(berth):
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", CONFIG))
    return berth


def test_a_job_that_can_never_fit_is_refused_with_the_cause_unless_it_is_held(host):
    causes = {
        "-q a -r cpu=6": "needs 6 cpu, but the queue can have at most 5, borrowing included",
        "-q a -r memory=1Gi": "the queue has no quota of memory",
        "-r cpu=7": "a pod needs 7 cpu, but no node that it may use has more than 6",
        "-r cpu=5,memory=5Gi": "no one node has all that a pod needs",
        "--pods 11": "needs room for 11 pods, but the nodes hold at most 10",
        "--pods 7 --require-topology rack": "needs room for 7 pods within one rack, but the nodes hold at most 6",
        "--selector rack=c": "no node matches its node selector or affinity",
    }
    for flags, cause in causes.items():
        for more in [], ["--dry-run"]:
            result = host.run("submit", *flags.split(), *more, check=False)
            assert result.returncode == 1 and "can never run" in result.stderr and cause in result.stderr
    assert [host.submit("--hold", *flags.split()) for flags in causes] == [[str(i + 1)] for i in range(len(causes))]


def test_pod_sets_count_together_and_a_request_is_refused_whole(host):
    good = submission("a", pod_set({"cpu": 3000}))
    bad = submission("a", pod_set({"cpu": 3000}), pod_set({"cpu": 3000}, name="more"))
    _, reply = host.request("request.job.submit", {"submissions": [good, bad]})
    assert "pod set more: flavor bare: needs 6 cpu" in reply["message"] and not host.json("jobs")


@pytest.mark.parametrize("verb", ["drain", "lost"])
def test_nodes_that_may_return_count(host, verb):
    host.run("nodes", verb, "n2")
    [job] = host.submit("-r", "cpu=5")
    host.run("nodes", "resume", "n2")
    host.until_state(job, "running")


def test_a_taint_is_named_and_jobs_in_files_wait(berth):
    tainted = node("n", {"cpu": 4}, taints=[{"key": "k", "effect": "NoSchedule"}])
    manifests = [flavor(), *team("default", {"cpu": 4}), tainted, workload("w", "default", {"cpu": 1})]
    berth.serve("--executor", "simulated", "-f", berth.write("cluster.yaml", manifests))
    assert "has a taint that it does not tolerate" in berth.run("submit", check=False).stderr
    berth.until_state(*berth.submit("--tolerate", "k"), "running")
    assert berth.job(1)["state"] == "pending"


def test_a_pod_gets_one_cpu_unless_it_names_cpu_or_its_queue_has_none(host):
    for queue, more, cpu in ("default", "", 1000), ("default", ",cpu=0", 0), ("gpus", "", 0), ("no-cpu", "", 0):
        [job] = host.submit("-q", queue, "-r", f"{GPU}=0.5{more}")
        assert host.until_state(job, "running")["spec"]["pod_sets"][0]["requests"].get("cpu", 0) == cpu


@pytest.mark.parametrize("size", ["memory=64", "memory=1.5", "ephemeral-storage=500m", "hugepages-2Mi=512"])
def test_a_size_without_its_unit_is_refused(berth, size):
    config = berth.write("berth.cfg", f'queues = ({{ name = "q"; quota = "{size}"; }});')
    for command in ["submit", "-r", size], ["plan", "-c", config]:
        result = berth.run(*command, check=False)
        assert result.returncode and size.split("=")[0] in result.stderr and "Mi" in result.stderr.split('"')[-1]


def test_a_plausible_count_of_bytes_is_taken(host):
    for size in "0", "1048576", "64Ki":
        host.until_state(*host.submit("-r", f"memory={size}"), "running")
