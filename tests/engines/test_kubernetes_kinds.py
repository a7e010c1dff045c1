"""The kinds of job beside batch/v1 Job, on a real API server. The tests play their controllers."""

import json

import pytest
from kinds import allow, define, jobset, labelled, path_of, pytorchjob, rayjob, template, trainjob
from kubernetes import job, job_path, pod_path
from test_kubernetes import CONFIG, adopted, all_jobs, kube, serve  # noqa: F401

CONDITIONS = {"JobSet": "Completed", "PyTorchJob": "Succeeded", "TrainJob": "Complete", "MPIJob": "Succeeded"}
MPI_KIND = """
apiVersion: berth/v1
kind: JobKind
spec:
  apiVersion: kubeflow.org/v2beta1
  kind: MPIJob
  resource: mpijobs
  pods: [{each: spec.mpiReplicaSpecs, template: template, replicas: replicas}]
  suspend: spec.runPolicy.suspend
  suspended: [Suspended]
  succeeded: [Succeeded]
  failed: [Failed]
"""


def mpijob(name):
    roles = {"Launcher": {"template": template()}, "Worker": {"replicas": 2, "template": template()}}
    return labelled("kubeflow.org/v2beta1", "MPIJob", name, {"runPolicy": {"suspend": True}, "mpiReplicaSpecs": roles})


class Controller:
    """Does for one object what its controller would, when told to."""

    def __init__(self, cluster, manifest):
        self.cluster, self.path, self.kind = cluster, path_of(manifest), manifest["kind"]
        self.name = manifest["metadata"]["name"]
        define(cluster, manifest)
        cluster.post(path_of(manifest, ""), manifest, "alice")
        self.say("Suspended")

    def get(self):
        return self.cluster.get(self.path)

    def say(self, word):
        if self.kind == "RayJob":
            status = {"jobDeploymentStatus": word, "message": "as it went"}
        else:
            type = CONDITIONS[self.kind] if word == "Complete" else word
            status = {"conditions": [{"type": type, "status": "True", "message": "as it went"}]}
        self.cluster.patch(f"{self.path}/status", {"status": status})

    def until_suspended(self, wanted):
        def is_so():
            spec = self.get()["spec"]
            return spec.get("runPolicy", spec)["suspend"] == wanted

        self.cluster.until(is_so, f"suspend to be {wanted}")

    def until_status(self, text):
        self.cluster.until(lambda: text in self.get()["metadata"].get("annotations", {}).get("berth/status", ""), text)

    def templates(self):
        """One for each pod."""
        spec = self.get()["spec"]
        if self.kind == "RayJob":
            cluster = spec["rayClusterSpec"]
            return [cluster["headGroupSpec"]["template"]] + 2 * [cluster["workerGroupSpecs"][1]["template"]]
        if self.kind == "TrainJob":
            (part,) = spec["runtimePatches"][-1]["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
            patch = part["template"]["spec"]["template"]
            return 3 * [{**patch, "spec": {**template()["spec"], **patch["spec"]}}]
        if self.kind == "JobSet":
            parts = spec["replicatedJobs"]
            return [part["template"]["spec"]["template"] for part in parts for _ in range(part["replicas"])]
        roles = spec[self.kind.lower().replace("job", "ReplicaSpecs")].values()
        return [role["template"] for role in roles for _ in range(role.get("replicas", 1))]

    def start(self):
        self.until_suspended(False)
        self.say("Running")
        for index, pod in enumerate(self.templates()):
            pod = {**pod, "metadata": {**pod["metadata"], "name": f"{self.name}-{index}"}}
            self.cluster.post("/api/v1/namespaces/default/pods", pod)

    def end(self, word):
        self.say(word)
        for pod in self.cluster.pods():
            self.cluster.delete(pod_path(pod))


@pytest.mark.parametrize("make", [jobset, pytorchjob, trainjob, rayjob, mpijob])
def test_a_kind_that_appears_is_admitted_evicted_and_followed_to_its_end(berth, kube, make):  # noqa: F811
    manifest = make("train")
    allow(kube, "berth", "kubeflow.org", "mpijobs")
    kinds = berth.write("kinds.yaml", MPI_KIND)
    serve(berth, config=CONFIG.replace("settings = {", f'settings = {{ kinds = "{kinds}";'))
    controller = Controller(kube, manifest)
    id = adopted(berth, "train")
    controller.start()
    berth.until_state(id, "running")
    assert [pod["spec"]["nodeSelector"]["pool"] for pod in kube.pods()] == ["a"] * 3
    if make in (jobset, trainjob):
        assert not any("affinity" in each["spec"] for each in controller.templates())

    berth.run("hold", id)
    controller.until_suspended(True)
    controller.end("Suspended")
    controller.until_status("waiting")
    assert controller.get()["spec"] == manifest["spec"]

    berth.run("release", id)
    controller.start()
    berth.until_state(id, "running")
    controller.end("Complete")
    berth.until_state(id, "succeeded")
    kube.delete(controller.path)


@pytest.mark.parametrize("make", [pytorchjob, rayjob])
def test_a_failure_is_told_in_the_controllers_words_across_a_restart(berth, kube, make):  # noqa: F811
    controller = Controller(kube, make("fails"))
    serve(berth)
    id = adopted(berth, "fails")
    controller.start()
    berth.until_state(id, "running")
    berth.stop()
    controller.end("Failed")
    serve(berth)
    berth.until_state(id, "failed")
    assert "as it went" in json.dumps(all_jobs(berth))
    kube.delete(controller.path)


def test_a_cancelled_one_stays_suspended_and_an_unfit_one_says_why(berth, kube):  # noqa: F811
    serve(berth)
    controller = Controller(kube, jobset("unwanted"))
    id = adopted(berth, "unwanted")
    controller.until_suspended(False)
    berth.run("cancel", id)
    controller.until_status("was cancelled")
    controller.until_suspended(True)

    unsized, lasting = trainjob("unsized"), rayjob("lasting")
    del unsized["spec"]["trainer"]["numNodes"], lasting["spec"]["shutdownAfterJobFinishes"]
    Controller(kube, unsized).until_status("numNodes")
    Controller(kube, lasting).until_status("cannot be queued without spec.shutdownAfterJobFinishes")
    assert [each["name"] for each in all_jobs(berth)] == ["unwanted"]
    for path in controller.path, path_of(unsized), path_of(lasting):
        kube.delete(path)


@pytest.mark.parametrize("make", [jobset, pytorchjob, trainjob, rayjob])
def test_the_gate_leaves_resuming_and_resizing_to_berth(kube, make):  # noqa: F811
    def refusal(method, path, body):
        status, reply = kube.call(method, path, body, "alice")
        return reply["message"] if status == 422 else ""

    manifest, eager = make("gated"), make("eager")
    controller = Controller(kube, manifest)
    eager["spec"].get("runPolicy", eager["spec"])["suspend"] = False
    assert "must be created with suspend" in refusal("POST", path_of(eager, ""), eager)
    assert "only Berth may resume" in refusal("PATCH", controller.path, {"spec": eager["spec"]})
    assert "change the spec" in refusal("PATCH", controller.path, {"spec": {"more": 1}})
    assert "its queue" in refusal("PATCH", controller.path, {"metadata": {"labels": None}})
    kube.patch(controller.path, {"metadata": {"labels": {"team": "vision"}}}, "alice")
    kube.delete(controller.path)


def test_only_its_controller_makes_the_jobs_of_a_jobset_and_they_are_not_queued_again(berth, kube):  # noqa: F811
    serve(berth)
    controller = Controller(kube, jobset("parent"))
    controller.until_suspended(False)
    owner = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "name": "parent", "controller": True}
    child = job("child", pods=3, suspend=False, template=controller.templates()[1])
    child["metadata"]["ownerReferences"] = [{**owner, "uid": controller.get()["metadata"]["uid"]}]
    assert kube.call("POST", job_path(), child, "alice")[0] == 422
    child["spec"].update(parallelism=2, completions=2)
    kube.create(child, "admin")
    kube.until_running("child", 2)
    assert [each["name"] for each in all_jobs(berth)] == ["parent"]
    kube.delete(controller.path)
