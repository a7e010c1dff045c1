"""Files as a cluster keeps them: wrapped configurations, pods that choose nodes, and files with nothing to read."""

import json

import pytest
import yaml
from harness import flavor, node, team

GPU = "nvidia.com/gpu"
QUEUES = "partitions:\n- name: default\n  statedumpfilepath: x\n  queues:\n  - name: lab\n  - name: ci\n"
OTHER = QUEUES.replace("lab", "other")
NODES = [node(f"n{i}", {"cpu": 8, GPU: 4}, {"rack": "ab"[i // 2]}) for i in range(3)]


def config_map(data, name="yunikorn-configs"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def job(pods=1, metadata=None, gpus=1, **pod):
    containers = [{"name": "main", "resources": {"requests": {GPU: gpus}}}]
    template = {"metadata": metadata or {}, "spec": {"containers": containers, **pod}}
    spec = {"parallelism": pods, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec}


WRAPPED = {
    "ConfigMap": config_map({"log.level": "INFO", "queues.yaml": QUEUES}),
    "values": {"yunikornDefaults": {"queues.yaml": QUEUES}},
    "values of a parent chart": {"yunikorn": {"yunikornDefaults": {"queues.yaml": QUEUES}}},
    "values of an old chart": {"replicaCount": 1, "configuration": QUEUES},
    "a release": {"apiVersion": "a/v2", "kind": "HelmRelease", "spec": {"values": {"configuration": QUEUES}}},
    "a policy group": config_map({"service.policyGroup": "g", "queues.yaml": OTHER, "g.yaml": QUEUES}),
    "defaults too": [config_map({"queues.yaml": QUEUES}), config_map({"queues.yaml": OTHER}, "yunikorn-defaults")],
}


@pytest.mark.parametrize("wrapper", WRAPPED)
def test_a_wrapped_queues_yaml_gives_its_queues(berth, wrapper):
    assert {each["name"] for each in berth.plan(WRAPPED[wrapper])["queues"]} == {"root", "root.lab", "root.ci"}


BAD = QUEUES + "    color: red\n"
REFUSALS = {
    'in.yaml:9: queue "root.ci": unknown key': "yunikornDefaults:\n  queues.yaml: |\n"
    + "".join("    " + line for line in BAD.splitlines(True)),
    'in.yaml:1: queues.yaml:7: queue "root.ci": unknown key': json.dumps({"queues.yaml": BAD}),
    "a second tree of queues": [config_map({"queues.yaml": QUEUES}), config_map({"queues.yaml": OTHER})],
    "queues.yaml is empty": config_map({"queues.yaml": "# partitions: none yet\n"}),
    "holds no queues": "replicaCount: 1\nkafka: {partitions: 3}\n",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_wrapped_file_is_refused_with_its_place(berth, message):
    result = berth.run("check", "-f", berth.write("in.yaml", REFUSALS[message]), check=False)
    assert result.returncode == 1 and message in result.stderr


def test_kueues_configuration_is_read_from_its_config_map(berth):
    settings = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}
    text = yaml.safe_dump({**settings, "fairSharing": {"preemptionStrategies": ["Never"]}})
    path = berth.write("in.yaml", config_map({"controller_manager_config.yaml": text}))
    assert '"Never" is not one of' in berth.run("check", "-f", path, check=False).stderr


NOTHING = {
    "the file is empty": "# to do\n---\n",
    "only an empty list": [],
    'kind "Deployment"': {"apiVersion": "apps/v1", "kind": "Deployment"},
    "a ConfigMap is read only if": config_map({"log.level": "INFO"}),
}


@pytest.mark.parametrize("command", ["check", "apply", "plan", "serve", "submit", "simulate"])
def test_a_file_from_which_nothing_is_read_is_refused(berth, command):
    trace = ["--trace", berth.write("trace", "submit,duration\n0,1\n")] if command == "simulate" else []
    for cause, content in NOTHING.items():
        result = berth.run(command, "-f", berth.write("in.yaml", content), *trace, check=False)
        assert result.returncode == 1 and "nothing was read" in result.stderr and cause in result.stderr


def test_beside_other_files_only_an_empty_list_passes(berth):
    files = ["-f", berth.write("queues.yaml", QUEUES), "-f"]
    assert berth.run("check", *files, berth.write("none.yaml", []), check=False).returncode == 0
    assert berth.run("check", *files, berth.write("empty.yaml", ""), check=False).returncode == 1


def test_a_berth_cfg_without_settings_is_not_called_valid(berth):
    assert "nothing was read" in berth.run("check", "-c", berth.write("berth.cfg", "# none\n"), check=False).stderr


@pytest.mark.parametrize(
    "metadata",
    [
        {"labels": {"queue": "root.Lab"}},
        {"labels": {"queue": "lab", "applicationId": "x"}},
        {"labels": {"queue": "root.ci"}, "annotations": {"yunikorn.apache.org/queue": "root.lab"}},
        {"labels": {"yunikorn.apache.org/queue": "lab"}},
    ],
)
def test_a_pod_names_its_queue_as_for_yunikorn(berth, metadata):
    plan = berth.plan([WRAPPED["ConfigMap"], *NODES, job(metadata=metadata)])
    assert [each["queue"] for each in plan["admitted"]] == ["root.lab"]


def nodes_of(berth, *manifests):
    plan = berth.plan([flavor(), *team("default", {GPU: 99}), *NODES, *manifests])
    return sorted(name for each in plan["admitted"] for name in each["podSets"][0]["nodes"])


def required(kind, terms):
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def test_a_pod_goes_to_the_node_that_it_names(berth):
    field = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    affinity = required("nodeAffinity", {"nodeSelectorTerms": [field]})
    assert nodes_of(berth, job(nodeName="n2")) == ["n2"]
    assert nodes_of(berth, job(affinity=affinity)) == ["n1"]
    assert nodes_of(berth, job(affinity=affinity, nodeName="n2")) == []


@pytest.mark.parametrize(
    "labels, pods, used", [({"app": "x"}, 3, 3), ({"job-name": "j"}, 3, 3), ({"app": "x"}, 4, 0), ({"app": "y"}, 3, 1)]
)
def test_pods_that_repel_each_other_get_a_node_each(berth, labels, pods, used):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}}
    apart = job(pods, {"labels": {"app": "x"}}, affinity=required("podAntiAffinity", [term]))
    assert len(set(nodes_of(berth, apart))) == used


@pytest.mark.parametrize("pods, nodes", [(2, ["n0", "n1"]), (3, [])])
def test_pods_that_attract_each_other_share_a_domain(berth, pods, nodes):
    term = {"topologyKey": "rack", "labelSelector": {"matchLabels": {"job-name": "j"}}}
    assert nodes_of(berth, job(pods, gpus=4, affinity=required("podAffinity", [term]))) == nodes


def test_a_node_with_two_kinds_of_gpu_offers_the_more_numerous(berth):
    assert nodes_of(berth, node("mixed", {"amd.com/gpu": 1, GPU: 8}), job(gpus=8)) == ["mixed"]


def test_the_priority_classes_of_kubernetes_need_no_definition(berth):
    jobs = [
        {**job(gpus=4, nodeName="n0", priorityClassName=f"system-{name}-critical"), "metadata": {"name": name}}
        for name in ("cluster", "node")
    ]
    plan = berth.plan([flavor(), *team("default", {GPU: 99}), *NODES, *jobs])
    assert [each["job"] for each in plan["admitted"]] == ["default/node"]


def test_variables_in_a_command_are_expanded_as_in_kubernetes(berth):
    env = [{"name": "A", "value": "a$(B)"}, {"name": "B", "value": "$(A)b"}]
    container = {"command": ["echo", "$(B)"], "args": ["$$(A)", "$(date) $A $("], "env": env}
    berth.serve()
    (started,) = berth.submit("-q", "default", "-f", berth.write("job.yaml", job(containers=[container])))
    berth.run("wait", started)
    assert berth.run("logs", started).stdout == "a$(B)b $(A) $(date) $A $(\n"


def test_variables_cannot_expand_without_end(berth):
    env = [{"name": "A", "value": "x"}] + [{"name": "A", "value": "$(A)$(A)"}] * 60
    path = berth.write("job.yaml", job(containers=[{"env": env}]))
    assert "limit of 4 MiB" in berth.run("check", "-f", path, check=False).stderr


def test_a_pods_deadline_limits_its_job(berth):
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", [flavor(), *team("default", {GPU: 9})]))
    (started,) = berth.submit("-f", berth.write("job.yaml", job(activeDeadlineSeconds=90)))
    assert berth.job(started)["spec"]["time_limit"] == 90000
