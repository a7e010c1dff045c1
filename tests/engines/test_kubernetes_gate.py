"""The shipped role and admission policy, on a real API server and with no host."""

import pytest

from kubernetes import PACKAGING, job, job_path

LABELS = ["berth/queue", "kueue.x-k8s.io/queue-name"]
ANNOTATIONS = ["berth/job", "berth/attempt", "berth/stopped", "berth/original", "berth/status"]
RESUME = {"spec": {"suspend": False}}


@pytest.fixture
def kube(cluster):
    cluster.reset()
    return cluster


def refusal(kube, method, path, body, user="alice"):
    status, reply = kube.call(method, path, body, user)
    assert status == 422 and "ValidatingAdmissionPolicy 'berth'" in reply["message"], reply
    return reply["message"]


def may(kube, verb, resource, group="", **more):
    attributes = {"verb": verb, "resource": resource, "group": group, **more}
    review = {"spec": {"resourceAttributes": attributes}}
    return kube.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review, "berth")["status"]["allowed"]


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("user", ["alice", "admin"])
def test_only_berth_starts_a_job_that_names_a_queue(kube, label, user):
    assert "suspend: true" in refusal(kube, "POST", job_path(), job("train", label=label, suspend=False), user)
    kube.create(job("train", label=label), user)
    assert "only Berth may resume" in refusal(kube, "PATCH", job_path("train"), RESUME, user)
    assert kube.patch(job_path("train"), RESUME, "berth")["spec"]["suspend"] is False


@pytest.mark.parametrize("label", LABELS)
def test_a_job_cannot_join_leave_or_change_its_queue(kube, label):
    kube.create(job("queued", label=label))
    kube.create(job("free", label=None, suspend=False))
    [other] = set(LABELS) - {label}
    changes = [("queued", label, None), ("queued", label, "b"), ("queued", other, "b"), ("free", label, "b")]
    for name, key, value in changes:
        assert "its queue" in refusal(kube, "PATCH", job_path(name), {"metadata": {"labels": {key: value}}})


@pytest.mark.parametrize("label", LABELS)
def test_a_user_cannot_change_the_size_or_the_nodes_that_berth_decides_on(kube, label):
    kube.create(job("train", label=label, pods=2, pod={"nodeSelector": {"pool": "a"}}, completionMode="Indexed"))
    for size in ({"parallelism": 3}, {"parallelism": 3, "completions": 3}):
        assert "resize" in refusal(kube, "PATCH", job_path("train"), {"spec": size})
    for place in ({"nodeSelector": None}, {"tolerations": [{"operator": "Exists"}]}):
        assert "pod template" in refusal(kube, "PATCH", job_path("train"), {"spec": {"template": {"spec": place}}})
    assert "nodeName" in refusal(kube, "POST", job_path(), job("bound", label=label, pod={"nodeName": "n1"}))


@pytest.mark.parametrize("key", ANNOTATIONS)
def test_only_berth_writes_its_annotations(kube, key):
    def note(value):
        return {"metadata": {"annotations": {key: value}}}

    assert key in refusal(kube, "POST", job_path(), job("train", annotations={key: "1"}))
    kube.create(job("train"))
    assert key in refusal(kube, "PATCH", job_path("train"), note("1"))
    kube.patch(job_path("train"), note("1"), "berth")
    for value in ("2", None):
        assert key in refusal(kube, "PATCH", job_path("train"), note(value))


@pytest.mark.parametrize("label", ["berth/queue", None])
def test_no_job_can_pass_its_pods_off_as_admitted(kube, label):
    manifest = job("train", label=label)
    manifest["spec"]["template"]["metadata"] = {"labels": {"berth/job": "1"}}
    assert "label pods berth/job" in refusal(kube, "POST", job_path(), manifest)


def test_a_job_that_names_no_queue_is_not_gated(kube):
    kube.create(job("free", label=None))
    changed = kube.patch(job_path("free"), {"spec": {"suspend": False, "parallelism": 2}}, "alice")
    assert (changed["spec"]["suspend"], changed["spec"]["parallelism"]) == (False, 2)


def test_the_owner_and_the_controllers_can_still_do_their_part_on_an_admitted_job(kube):
    kube.add_node("n1")
    template = {"metadata": {"labels": {"berth/job": "1"}}, "spec": {"nodeSelector": {"kubernetes.io/hostname": "n1"}}}
    admission = {"metadata": {"annotations": {"berth/job": "1"}}, "spec": {"suspend": False, "template": template}}
    for name in ("ends", "goes"):
        kube.kubectl("apply", "--validate=false", "-f-", stdin=job(name), user="alice")
        kube.patch(job_path(name), admission, "berth")
        kube.until_running(name)

    mine = {"metadata": {"annotations": {"berth/preemptible": "true"}}, "spec": {"ttlSecondsAfterFinished": 0}}
    kube.patch(job_path("ends"), mine, "alice")
    kube.kubelet.finish("ends")
    kube.until(lambda: not kube.job("ends"), "the finished Job to expire")

    kube.patch(job_path("goes"), {"spec": {"suspend": True}}, "alice")
    kube.kubectl("delete", "job", "goes", "--cascade=foreground", "--wait=false", user="alice")
    kube.until(lambda: not kube.job("goes") and not kube.pods(), "the collector to remove the Job and its pods")


def test_berth_reads_no_secret_and_acts_as_a_listed_user_only_once_that_is_allowed(kube):
    assert may(kube, "patch", "jobs", "batch", subresource="status")
    assert not may(kube, "get", "secrets") and not may(kube, "create", "pods", subresource="exec")
    assert not may(kube, "impersonate", "users", name="alice")
    kube.kubectl("create", "--validate=false", "-f", PACKAGING / "optional" / "impersonate.yaml")
    kube.until(lambda: may(kube, "impersonate", "users", name="alice"), "the role to take effect")
    assert not may(kube, "impersonate", "users", name="admin")
