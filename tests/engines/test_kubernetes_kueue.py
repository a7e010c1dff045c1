"""Kueue's objects, followed from a real API server on which Kueue itself does not run."""

import pytest
from kinds import define, path_of
from kubernetes import job
from test_kubernetes import adopted, kube, serve, until_status  # noqa: F401


def objects(version):
    def made(kind, name, **fields):
        return {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind, "metadata": {"name": name}, **fields}

    def queue(name, quota):
        flavors = [{"name": "spare", "resources": [{"name": "cpu", "nominalQuota": quota}]}]
        spec = {
            "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}],
            "namespaceSelector": {"matchLabels": {"team": "vision"}},
            "cohort" if version == "v1beta1" else "cohortName": "campus",
        }
        return made("ClusterQueue", name, spec=spec)

    local = made("LocalQueue", "desk", spec={"clusterQueue": "research"})
    local["metadata"]["namespace"] = "default"
    return {
        "flavor": made("ResourceFlavor", "spare", spec={"nodeLabels": {"pool": "b"}}),
        "cohort": made("Cohort", "campus", spec={}),
        "cycle": made("Cohort", "loop", spec={"parentName": "loop"}),
        "class": made("WorkloadPriorityClass", "urgent", value=77),
        "queue": queue("research", "1"),
        "larger": queue("research", "2"),
        "bad": queue("broken", "plenty"),
        "twin": queue("main", "0"),
        "spare": queue("spare", "0"),
        "local": local,
    }


def queues(berth):
    return {each["name"] for each in berth.ask("request.queue.list")["queues"]}


def submit(berth, cluster, name):
    manifest = job(name, "desk", label="kueue.x-k8s.io/queue-name")
    manifest["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = "urgent"
    cluster.create(manifest)
    return adopted(berth, name)


@pytest.mark.parametrize("version", ["v1beta2", "v1beta1"])
def test_queues_are_added_changed_and_deleted_with_the_clusters(berth, kube, version):  # noqa: F811
    serve(berth)
    own = queues(berth)
    given = objects(version)
    larger = given.pop("larger")
    crds = {define(kube, each) for each in given.values()}
    kube.patch("/api/v1/namespaces/default", {"metadata": {"labels": {"team": "vision"}}})
    for each in given.values():
        kube.post(path_of(each, ""), each)

    first = submit(berth, kube, "first")
    berth.until_state(first, "running")
    assert berth.job(first)["priority"] == 77
    assert kube.pods("first")[0]["spec"]["nodeName"] == "b1"
    for source in "ClusterQueue/broken", "ClusterQueue/main", "Cohort/loop":
        berth.until(lambda: f"kubernetes:{source} is skipped" in berth.log(), source)
    second = submit(berth, kube, "second")
    until_status(kube, "second", "waiting")
    kube.patch(path_of(larger), larger)
    berth.until_state(second, "running")

    berth.stop()
    for name in "spare", "twin", "queue":
        kube.delete(path_of(given[name]))
    serve(berth)
    berth.until(lambda: "spare" not in queues(berth), "the idle queue to go")
    berth.until(lambda: "ClusterQueue/research is kept for now" in berth.log(), "the busy queue to stay")
    kube.kubelet.finish("first")
    kube.kubelet.finish("second")
    berth.until(lambda: "research" not in queues(berth), "the busy queue to go")

    for crd in crds:
        kube.delete(crd)
    berth.until(lambda: queues(berth) == own, "only the file's queues to be left")
    kube.until(lambda: all(kube.call("GET", crd)[0] == 404 for crd in crds), "the CRDs to go")
