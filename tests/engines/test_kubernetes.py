"""Jobs on a real Kubernetes control plane, whose kubelets are a stand-in."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BINARY, ROOT, TIMEOUT, local_queue
from kubernetes import job, job_of, job_path
from test_security import as_user  # noqa: F401

CONFIG = """
executor = "kubernetes";
start_backoff = "%s";
plugins = ({ name = "exec-kubernetes"; settings = { status_interval = "100ms"; ready_timeout = "%s"; }; });
flavors = ({ name = "a"; labels = "pool=a"; }, { name = "b"; labels = "pool=b"; });
cohorts = ({ name = "lab"; });
queues = ({ name = "main"; parent = "lab"; reclaim = "Any"; flavor = "a"; quota = "cpu=4"; },
          { name = "other"; parent = "lab"; reclaim = "Any"; flavor = "a"; quota = "cpu=4"; });
"""


@pytest.fixture
def kube(cluster, berth):
    cluster.reset()
    for name, pool in (("a1", "a"), ("a2", "a"), ("b1", "b")):
        cluster.add_node(name, {"cpu": 4}, {"pool": pool})
    berth.env["KUBECONFIG"] = cluster.kubeconfig()
    yield cluster
    cluster.kubelet.hold_stop.clear()


def serve(berth, backoff="1s", ready="0", config=CONFIG):
    berth.serve("-c", berth.write("berth.cfg", config % (backoff, ready)))


def all_jobs(berth):
    return berth.ask("request.job.list", {"all": True})["jobs"]


def adopted(berth, name):
    return berth.until(lambda: [each["id"] for each in all_jobs(berth) if each["name"] == name], name)[0]


def run(berth, kube, manifest):
    kube.create(manifest)
    id = adopted(berth, manifest["metadata"]["name"])
    berth.until_state(id, "running")
    return id


def until_status(kube, name, text):
    kube.until(lambda: text in kube.job(name)["metadata"].get("annotations", {}).get("berth/status", ""), text)


def until_failed(kube, name):
    def failed():
        return [each for each in kube.job(name)["status"].get("conditions", []) if each["type"] == "Failed"]

    return kube.until(failed, f"{name} to fail")[0]


def until_terminating(kube, name):
    kube.until(lambda: all("deletionTimestamp" in pod["metadata"] for pod in kube.pods(name)), "pods to terminate")


def test_a_gang_borrows_and_is_reclaimed_only_once_its_pods_are_gone(berth, kube):
    serve(berth)
    gang = run(berth, kube, job("gang", "other", {"cpu": 4}, pods=2))
    assert {pod["spec"]["nodeName"] for pod in kube.running("gang")} == {"a1", "a2"}
    kube.kubelet.hold_stop.add("gang")
    kube.create(job("owner", "main", {"cpu": 2}))
    owner = adopted(berth, "owner")
    until_terminating(kube, "gang")
    until_status(kube, "owner", "waiting: ")
    assert berth.job(gang)["state"] == "stopping" and not kube.pods("owner")
    kube.kubelet.hold_stop.clear()
    berth.until_state(owner, "running")
    until_status(kube, "gang", "waiting: ")
    assert "waiting: " in kube.kubectl("describe", "job", "gang", user="alice").stdout
    kube.kubelet.finish("owner")
    kube.kubelet.finish("gang", count=2)
    assert berth.until_state(gang, "succeeded")["attempts"] == 2


def test_a_failing_job_gives_its_exit_code_before_its_time_to_live_deletes_it(berth, kube):
    serve(berth)
    id = run(berth, kube, job("bad", ttlSecondsAfterFinished=0))
    kube.kubelet.finish("bad", 3)
    assert berth.until_state(id, "failed")["exit_code"] == 3
    kube.until(lambda: kube.job("bad") is None)


def test_deleting_a_job_or_removing_its_label_cancels_it(berth, kube):
    serve(berth)
    ids = [run(berth, kube, job(name)) for name in ("deleted", "unlabelled")]
    kube.create(job("waits", requests={"cpu": 99}))
    ids.append(adopted(berth, "waits"))
    kube.kubectl("delete", "job", "deleted", "waits", user="alice")
    kube.patch(job_path("unlabelled"), {"metadata": {"labels": {"berth/queue": None}}}, "berth")
    for id in ids:
        berth.until_state(id, "cancelled")
    assert not kube.running("deleted") and not kube.running("unlabelled")


def test_berth_cancel_and_a_time_limit_fail_the_job(berth, kube):
    serve(berth)
    berth.run("cancel", run(berth, kube, job("cancelled")))
    slow = job("slow")
    slow["metadata"]["labels"]["kueue.x-k8s.io/max-exec-time-seconds"] = "1"
    kube.create(slow)
    assert "was cancelled" in until_failed(kube, "cancelled")["message"]
    assert "time limit" in until_failed(kube, "slow")["message"]
    assert not kube.running("cancelled") and not kube.running("slow")


def test_a_partial_admission_is_undone_when_the_job_moves_to_another_flavor(berth, kube):
    serve(berth)
    own = [{"key": "mine", "operator": "Exists"}]
    least = {"kueue.x-k8s.io/job-min-parallelism": "1"}
    id = run(berth, kube, job("wide", requests={"cpu": 4}, pods=3, annotations=least, pod={"tolerations": own}))
    assert kube.job("wide")["spec"]["parallelism"] == 2
    berth.run("hold", id)
    until_status(kube, "wide", "waiting: ")
    spec = kube.job("wide")["spec"]
    assert spec["parallelism"] == 3 and not {"nodeSelector", "affinity"} & set(spec["template"]["spec"])
    berth.stop()
    serve(berth, config=CONFIG.replace('flavor = "a"', 'flavor = "b"'))
    berth.run("release", id)
    [pod] = kube.until_running("wide")
    assert pod["spec"]["nodeName"] == "b1" and own[0] in pod["spec"]["tolerations"]


def test_pods_that_are_not_ready_in_time_requeue_their_job(berth, kube):
    kube.kubelet.hold_start.add("*")
    serve(berth, backoff="1h", ready="500ms")
    kube.create(job("stuck"))
    [event] = berth.until(lambda: berth.history("event.job.requeued"))
    assert "ready_timeout" in event["failure"] and kube.job("stuck")["spec"]["suspend"]


def test_a_refused_job_says_why_and_is_adopted_once_its_queue_exists(berth, kube):
    serve(berth)
    kube.create(job("early", "later", label="kueue.x-k8s.io/queue-name"))
    kube.create(job("foreign", managedBy="example.com/other"))
    until_status(kube, "early", 'no local queue "later"')
    until_status(kube, "foreign", "managedBy")
    berth.run("apply", "-f", berth.write("local.yaml", local_queue("later", "main")))
    kube.until_running("early")


def test_nothing_is_lost_or_run_twice_when_berth_and_then_the_control_plane_are_killed(berth, kube):
    serve(berth)
    ends, goes_on = (run(berth, kube, job(name, requests={"cpu": 2})) for name in ("ends", "goes-on"))
    [made] = berth.submit("-q", "main", "--image", "busybox")
    berth.until_state(made, "running")
    berth.kill()
    kube.kubelet.finish("ends")
    kube.create(job("late"))
    serve(berth)
    berth.until_state(ends, "succeeded")
    berth.until_state(adopted(berth, "late"), "running")
    kube.kill("controller")
    kube.restart("api")
    kube.start("controller")
    names = [each["metadata"]["name"] for each in kube.jobs()]
    for name in set(names) - {"ends"}:
        kube.kubelet.finish(name)
    for id in (goes_on, made, adopted(berth, "late")):
        assert berth.until_state(id, "succeeded")["attempts"] == 1
    assert len(all_jobs(berth)) == 4 and kube.kubelet.started == dict.fromkeys(names, 1)
    run(berth, kube, job("all-the-quota", requests={"cpu": 4}, pods=2))


def test_a_name_and_a_command_full_of_shell_characters_stay_text(berth, kube):
    serve(berth)
    text = "a\"b'c\n$(touch x) `y`; }{ ../%2f"
    [id] = berth.submit("-q", "main", "--name", text, "--image", "busybox", "--", "echo", text, env={"SECRET": "s3"})
    assert berth.until_state(id, "running")["name"] == text
    [made] = kube.jobs()
    [container] = made["spec"]["template"]["spec"]["containers"]
    assert made["metadata"]["annotations"]["berth/name"] == text
    assert container["command"] == ["echo", text.replace("$", "$$")] and "SECRET" not in str(container)
    assert {"name": "BERTH_JOB_NAME", "value": text.replace("$", "$$")} in container["env"]
    assert "MASTER_ADDR" not in str(container)


def test_a_manifest_reaches_kubernetes_whole_and_a_refusal_fails_the_job(berth, kube):
    serve(berth)
    manifest = job("whole", pod={"volumes": [{"name": "scratch", "emptyDir": {}}]}, backoffLimit=2, suspend=False)
    result = berth.run("submit", "--executor", "kubernetes", "-f", berth.write("job.yaml", manifest))
    assert result.stderr == ""
    berth.until_state(result.stdout.strip(), "running")
    [made] = kube.jobs()
    assert made["spec"]["backoffLimit"] == 2 and made["spec"]["template"]["spec"]["volumes"][0]["name"] == "scratch"
    [id] = berth.submit("--executor", "kubernetes", "--retries", 1, "-f", "job.yaml")
    berth.until_state(id, "running")
    assert sorted(each["spec"]["backoffLimit"] for each in kube.jobs()) == [0, 2]
    [id] = berth.submit("-q", "main", "-n", "absent", "--image", "busybox")
    assert '"absent" not found' in berth.until_state(id, "failed")["reason"]


def test_the_guide_works_as_printed(berth, kube):
    guide = (ROOT / "docs/operators/kubernetes.md").read_text().split("\n## Guide\n")[1].split("\n## ")[0]
    install, start, *use = re.findall(r"```sh\n(.*?)```", guide, re.S)
    (berth.tmp / "packaging").symlink_to(ROOT / "packaging")
    path = os.pathsep.join([str(BINARY.parent), str(Path(shutil.which("kube-apiserver")).parent), os.environ["PATH"]])
    env = {**berth.env, "PATH": path, "HOME": str(berth.tmp), "KUBECONFIG": kube.kubeconfig("admin")}

    def shell(script):
        subprocess.run(["sh", "-ec", script], cwd=berth.tmp, env=env, check=True, timeout=2 * TIMEOUT)

    # The harness starts the host, so that it also ends it.
    configure, command = start.rstrip().rsplit("\n", 1)
    assert command == "KUBECONFIG=$PWD/berth.kubeconfig berth serve -c berth.cfg &"
    shell(install + configure)
    berth.serve("-c", "berth.cfg", env={"KUBECONFIG": str(berth.tmp / "berth.kubeconfig")})
    with ThreadPoolExecutor() as pool:
        for script in use:
            done = pool.submit(shell, script)
            [pod] = kube.until(lambda: (done.done() and done.result()) or kube.running(None))
            kube.kubelet.finish(job_of(pod))
            done.result()
    for id in (1, 2):
        berth.until_state(id, "succeeded")


def test_a_submitter_gains_no_rights_through_berth(berth, kube, as_user):  # noqa: F811
    rbac, named = "/apis/rbac.authorization.k8s.io/v1", {"metadata": {"name": "act"}}
    rule = {"apiGroups": [""], "resources": ["users"], "verbs": ["impersonate"], "resourceNames": ["nobody", "daemon"]}
    kube.post(f"{rbac}/clusterroles", {**named, "rules": [rule]})
    kube.kubectl(*"create clusterrolebinding act --clusterrole act --serviceaccount berth-system:berth".split())
    kube.kubectl("create", "clusterrolebinding", "daemon", "--clusterrole", "alice", "--user", "daemon")
    serve(berth, config=CONFIG + 'bus = { group = "daemon"; };')
    denied, allowed = (
        as_user(user, "submit", "-q", "main", "--image", "busybox").stdout.strip() for user in ("nobody", "daemon")
    )
    berth.until_state(allowed, "running")
    assert 'User "nobody" cannot create' in berth.until_state(denied, "failed")["reason"]
    assert len(kube.jobs()) == 1
    folder = berth.state_dir.parent / "shared"
    folder.mkdir()
    folder.chmod(0o1777)
    for name, mode in ("closed", 0o660), ("open", 0o666):
        (folder / name).write_text("root's")
        (folder / name).chmod(mode)
    closed, open_, own = (
        as_user("daemon", "submit", "-q", "main", "-o", str(folder / name), "--image", "busybox").stdout.strip()
        for name in ("closed", "open", "own")
    )
    assert "Permission denied" in berth.until_state(closed, "failed")["reason"]
    assert "not a plain file of the submitter's" in berth.until_state(open_, "failed")["reason"]
    berth.until_state(own, "running")
    assert (folder / "own").owner() == "daemon" and (folder / "open").read_text() == "root's"
