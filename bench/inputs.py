"""The manifests and submissions that benchmarks give to Berth."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

Json = dict[str, Any]
GPU = "nvidia.com/gpu"


def kueue(kind: str, name: str, **spec: object) -> Json:
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}


FLAVOR = kueue("ResourceFlavor", "default")


def cluster_queue(name: str, quota: Mapping[str, object], **spec: object) -> Json:
    resources = [{"name": resource, "nominalQuota": amount} for resource, amount in quota.items()]
    group = {"coveredResources": list(quota), "flavors": [{"name": "default", "resources": resources}]}
    return kueue("ClusterQueue", name, namespaceSelector={}, resourceGroups=[group], **spec)


def node_manifest(name: str, capacity: Mapping[str, object]) -> Json:
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"allocatable": capacity}}


def workload(name: str, queue: str, requests: Mapping[str, object], pods: int = 1, **spec: object) -> Json:
    template = {"spec": {"containers": [{"name": "main", "resources": {"requests": requests}}]}}
    pod_set = {"name": "main", "count": pods, "template": template}
    return kueue("Workload", name, queueName=queue, podSets=[pod_set], **spec)


def cpu_queues(cohorts: dict[str, str], cpus: int, **spec: object) -> list[Json]:
    """Equal queues, after their flavor. `cohorts` has the cohort of each."""
    return [FLAVOR, *(cluster_queue(name, {"cpu": cpus}, cohortName=cohorts[name], **spec) for name in cohorts)]


def cpu_nodes(count: int, cpus: int) -> list[Json]:
    return [node_manifest(f"node-{n}", {"cpu": cpus}) for n in range(count)]


def list_text(manifests: Iterable[Json]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(manifests)})


def config_value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {config_text(value)} }}"
    if isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
        return f"({', '.join(map(config_value, value))})"
    return json.dumps(value, ensure_ascii=False)


def config_text(settings: Json) -> str:
    """In the syntax of berth.cfg."""
    return " ".join(f"{key} = {config_value(value)};" for key, value in settings.items())


def job_of(queue: str, requests: Mapping[str, int], pods: int = 1, priority: int = 0, limit_ms: int = 0) -> Json:
    """A submission. CPUs and GPUs are in thousandths."""
    pod_set = {"name": "main", "count": pods, "requests": requests}
    spec = {"namespace": "default", "queue": queue, "pod_sets": [pod_set], "time_limit": limit_ms}
    return {"spec": spec, "priority": priority}


def submission(queue: str, copies: int = 1, cpus: int = 1, priority: int = 0, duration_ms: int = 0) -> Json:
    pod_set = {"name": "main", "count": 1, "requests": {"cpu": 1000 * cpus}}
    spec = {"namespace": "default", "queue": queue, "pod_sets": [pod_set], "duration": duration_ms}
    return {"spec": spec, "copies": copies, "priority": priority}
