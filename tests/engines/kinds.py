"""Objects of the kinds that other projects define, and CRDs that accept them without checking anything."""

from kubernetes import job

RBAC = "/apis/rbac.authorization.k8s.io/v1"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def path_of(manifest, name=None):
    metadata = manifest["metadata"]
    space = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    kind = manifest["kind"].lower()
    plural = kind[:-1] + "ies" if kind.endswith("y") else kind + ("es" if kind.endswith("s") else "s")
    return f"/apis/{manifest['apiVersion']}{space}/{plural}/{metadata['name'] if name is None else name}".rstrip("/")


def allow(cluster, user, group, resource):
    metadata = {"name": f"{user}-{resource}"}
    rules = [{"apiGroups": [group], "resources": [resource], "verbs": ["*"]}]
    binding = {"roleRef": {"kind": "ClusterRole", **metadata}, "subjects": [user_of(user)]}
    cluster.call("POST", f"{RBAC}/clusterroles", {"metadata": metadata, "rules": rules})
    cluster.call("POST", f"{RBAC}/clusterrolebindings", {"metadata": metadata, **binding})


def user_of(user):
    account = {"kind": "ServiceAccount", "name": "berth", "namespace": "berth-system"}
    return account if user == "berth" else {"kind": "User", "name": user}


def define(cluster, manifest):
    """Installs the CRD of the manifest's kind, unless it is there, and lets alice use it. Returns the CRD's path."""
    group, version = manifest["apiVersion"].split("/")
    plural = path_of(manifest, "").rsplit("/", 1)[1]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    scope = "Namespaced" if "namespace" in manifest["metadata"] else "Cluster"
    spec = {"group": group, "scope": scope, "names": {"kind": manifest["kind"], "plural": plural}, "versions": [served]}
    status, reply = cluster.call("POST", CRDS, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
    assert status in (201, 409), reply
    allow(cluster, "alice", group, plural)
    cluster.until(lambda: cluster.call("GET", path_of(manifest, ""), user="alice")[0] == 200, plural)
    return f"{CRDS}/{plural}.{group}"


def template(cpu=1):
    return job("any", requests={"cpu": cpu})["spec"]["template"]


def labelled(version, kind, name, spec):
    metadata = {"name": name, "namespace": "default", "labels": {"berth/queue": "main"}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


# Each of these asks for three pods and three CPUs.


def jobset(name):
    def part(name, replicas):
        return {"name": name, "replicas": replicas, "template": {"spec": {"template": template()}}}

    spec = {"suspend": True, "ttlSecondsAfterFinished": 600, "replicatedJobs": [part("driver", 1), part("workers", 2)]}
    return labelled("jobset.x-k8s.io/v1alpha2", "JobSet", name, spec)


def pytorchjob(name):
    roles = {"Master": {"template": template()}, "Worker": {"replicas": 2, "template": template()}}
    spec = {"runPolicy": {"suspend": True}, "pytorchReplicaSpecs": roles}
    return labelled("kubeflow.org/v1", "PyTorchJob", name, spec)


def trainjob(name):
    trainer = {"numNodes": 3, "resourcesPerNode": {"limits": {"cpu": "1"}}}
    spec = {"suspend": True, "runtimeRef": {"name": "torch"}, "trainer": trainer, "runtimePatches": [{"manager": "me"}]}
    return labelled("trainer.kubeflow.org/v1alpha1", "TrainJob", name, spec)


def rayjob(name):
    groups = [
        {"groupName": "idle", "replicas": 0, "template": template()},
        {"groupName": "gpu", "replicas": 1, "numOfHosts": 2, "template": template()},
    ]
    cluster = {"headGroupSpec": {"template": template()}, "workerGroupSpecs": groups}
    spec = {"suspend": True, "shutdownAfterJobFinishes": True, "rayClusterSpec": cluster}
    return labelled("ray.io/v1", "RayJob", name, spec)
