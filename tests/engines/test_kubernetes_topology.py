"""Kueue's Topology, followed from a real API server."""

from harness import flavor, kueue_object, team
from kinds import define, path_of
from kubernetes import job
from test_kubernetes import kube, run, serve  # noqa: F401


def test_a_gang_takes_the_tightest_domain_of_the_clusters_topology(berth, kube):  # noqa: F811
    for name, block in {"c1": "x", "c2": "y", "c3": "y"}.items():
        kube.add_node(name, {"cpu": 1}, {"pool": "c", "block": block, "rack": "1"})
    given = [flavor("racks", nodeLabels={"pool": "c"}, topologyName="hall"), *team("desk", flavor="racks")]
    hall = kueue_object("Topology", "hall", {"levels": [{"nodeLabel": "block"}, {"nodeLabel": "rack"}]})
    crds = {define(kube, each) for each in [*given, hall]}
    for each in [*given, hall]:
        kube.post(path_of(each, ""), each)
    serve(berth)
    gang = job("gang", "desk", {"cpu": 1}, pods=2, label="kueue.x-k8s.io/queue-name")
    gang["spec"]["template"]["metadata"] = {"annotations": {"kueue.x-k8s.io/podset-required-topology": "rack"}}
    run(berth, kube, gang)
    assert {pod["spec"]["nodeName"] for pod in kube.running("gang")} == {"c2", "c3"}
    for crd in crds:
        kube.delete(crd)
    kube.until(lambda: all(kube.call("GET", crd)[0] == 404 for crd in crds), "the CRDs to go")
