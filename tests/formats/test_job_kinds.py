"""The kinds of job beside batch/v1 Job, as `berth plan` reads them."""

import json

import pytest

CONFIG = 'flavors = ({ name = "any"; }); queues = ({ name = "main"; flavor = "any"; quota = "cpu=7"; });'
TEMPLATE = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]}}
ROLES = {"Master": {"template": TEMPLATE}, "Worker": {"replicas": 6, "template": TEMPLATE}}
SEVEN_CPUS = {
    "jobset.x-k8s.io/v1alpha2 JobSet": {
        "replicatedJobs": [
            {"name": "driver", "template": {"spec": {"template": TEMPLATE}}},
            {"name": "workers", "replicas": 2, "template": {"spec": {"parallelism": 3, "template": TEMPLATE}}},
        ]
    },
    "kubeflow.org/v1 PyTorchJob": {"pytorchReplicaSpecs": ROLES},
    "trainer.kubeflow.org/v1alpha1 TrainJob": {"trainer": {"numNodes": 7, "resourcesPerNode": {"limits": {"cpu": 1}}}},
    "ray.io/v1 RayJob": {
        "submitterPodTemplate": TEMPLATE,
        "rayClusterSpec": {
            "headGroupSpec": {"template": TEMPLATE},
            "workerGroupSpecs": [{"groupName": "gpu", "replicas": 5, "template": TEMPLATE}],
        },
    },
    "kubeflow.org/v1 TFJob": {"tfReplicaSpecs": ROLES},
}
ROW = {
    "apiVersion": "kubeflow.org/v1",
    "kind": "TFJob",
    "resource": "tfjobs",
    "pods": [{"each": "spec.tfReplicaSpecs", "template": "template", "replicas": "replicas"}],
    "suspend": "spec.runPolicy.suspend",
    "suspended": ["Suspended"],
    "succeeded": ["Succeeded"],
    "failed": ["Failed"],
}


def made(kind, name, spec, **metadata):
    version, kind = kind.split()
    metadata = {"name": name, "labels": {"berth/queue": "main"}, **metadata}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def plan(berth, *objects, row=ROW, quota=7):
    text = json.dumps([{"apiVersion": "berth/v1", "kind": "JobKind", "spec": row}, *objects])
    config = berth.write("berth.cfg", CONFIG.replace("7", str(quota)))
    return berth.run("plan", "-o", "json", "-c", config, "-f", berth.write("jobs.json", text), check=False)


@pytest.mark.parametrize("kind", SEVEN_CPUS)
def test_all_pods_of_a_kind_are_charged_once_unless_it_has_ended(berth, kind):
    job = made(kind, "train", SEVEN_CPUS[kind])
    owner = {"apiVersion": job["apiVersion"], "kind": job["kind"], "name": "train"}
    part = made("batch/v1 Job", "part", {"template": TEMPLATE}, ownerReferences=[owner])
    status = {"conditions": [{"type": "Failed", "status": "True"}], "jobDeploymentStatus": "Failed"}
    ended = {**made(kind, "ended", SEVEN_CPUS[kind]), "status": status}
    for quota, admitted in (7, 1), (6, 0):
        result = json.loads(plan(berth, ended, part, job, quota=quota).stdout)
        assert (len(result["admitted"]), len(result["pending"])) == (admitted, 1 - admitted)


@pytest.mark.parametrize(
    "change, complaint",
    [
        ({"suspend": "spec..suspend"}, "keys joined by dots"),
        ({"pods": []}, "pods is empty"),
        ({"apiVersion": "v1"}, "GROUP/VERSION"),
        ({"apiVersion": "batch/v1", "kind": "Job"}, "cannot be replaced"),
        ({"suspended": None}, "suspended"),
    ],
)
def test_a_bad_row_is_an_error_with_its_place(berth, change, complaint):
    result = plan(berth, row={**ROW, **change})
    assert result.returncode and "jobs.json:1" in result.stderr and complaint in result.stderr
