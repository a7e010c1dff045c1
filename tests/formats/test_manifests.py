"""Kueue and Kubernetes manifests: what they mean, and how bad ones are refused."""

import json

import pytest
import yaml
from harness import KUEUE, cluster_queue, flavor, kueue_object, local_queue, team, workload

SETUP = [flavor(), *team("a", {"cpu": 4, "memory": "4Gi", "nvidia.com/gpu": 2})]


def container(requests, **fields):
    return {"name": "c", "resources": {"requests": requests}, **fields}


def batch_job(name="j", pod=None, labels=None, annotations=None, **spec):
    labels = {"kueue.x-k8s.io/queue-name": "a", **(labels or {})}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"template": {"spec": {"containers": [container({"cpu": 1})], **(pod or {})}}, **spec},
    }


def admitted(plan):
    return [each["job"].split("/")[1] for each in plan["admitted"]]


def plan_file(berth, content, **options):
    return berth.run("plan", "-o", "json", "-f", berth.write("in.yaml", content), **options)


def refusal(berth, content):
    result = plan_file(berth, content, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def served_jobs(berth, manifests):
    berth.serve("--executor", "simulated", "-f", berth.write("in.yaml", SETUP + manifests))
    return berth.ask("request.job.list")["jobs"]


ONE_JOB = SETUP + [workload("w", "a", {"cpu": 1})]
AS_YAML = yaml.safe_dump_all(ONE_JOB)
FORMS = {
    "documents": AS_YAML,
    "windows": "\ufeff" + AS_YAML.replace("\n", "\r\n"),
    "empty documents": "---\n# nothing\n---\n" + AS_YAML + "---\n",
    "json on one line": json.dumps({"apiVersion": "v1", "kind": "List", "items": ONE_JOB}, separators=(",", ":")),
    "json with tabs": json.dumps({"apiVersion": "v1", "kind": "List", "items": ONE_JOB}, indent="\t"),
    "typed lists": yaml.safe_dump_all(
        {"apiVersion": KUEUE, "kind": m["kind"] + "List", "items": [{"metadata": m["metadata"], "spec": m["spec"]}]}
        for m in ONE_JOB
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_plan(berth, form):
    result = plan_file(berth, FORMS[form])
    assert (admitted(json.loads(result.stdout)), result.stderr) == (["w"], "")


def test_a_dash_reads_standard_input(berth):
    assert admitted(berth.json("plan", "-f", "-", stdin=AS_YAML)) == ["w"]


def test_a_maps_own_keys_win_over_merged_ones(berth):
    jobs = f"""---
kind: List
items:
- &first {json.dumps(workload("first", "a", {"cpu": 1}))}
- metadata: {{name: second}}
  <<: *first
"""
    assert admitted(berth.plan(yaml.safe_dump_all(SETUP) + jobs)) == ["first", "second"]


POD_LEVEL = {"containers": [container({"cpu": 1, "memory": 5})], "resources": {"requests": {"cpu": 3}}}
SIDECAR = container({"cpu": 1}, restartPolicy="Always")
REQUESTS = [
    ({"containers": [container({"cpu": "0.1", "memory": "1.5Ki"})]}, {"cpu": 100, "memory": 1536}),
    ({"containers": [container({"cpu": "5E-1", "memory": "1e3"})]}, {"cpu": 500, "memory": 1000}),
    ({"containers": [container({"cpu": "400u", "memory": "300m"})] * 2}, {"cpu": 1, "memory": 1}),
    ({"containers": [container({"cpu": 0, "nvidia.com/gpu": "0.25"})]}, {"cpu": 0, "nvidia.com/gpu": 250}),
    ({"containers": [{"resources": {"limits": {"cpu": 2}}}], "overhead": {"cpu": "10m"}}, {"cpu": 2010}),
    ({"initContainers": [SIDECAR, container({"cpu": 2})]}, {"cpu": 3000}),
    ({"initContainers": [container({"cpu": 2}), SIDECAR]}, {"cpu": 2000}),
    (POD_LEVEL, {"cpu": 3000, "memory": 5}),
    ({**POD_LEVEL, "resources": {"limits": {"cpu": 4}}}, {"cpu": 1000, "memory": 5}),
    ({"containers": [container({"memory": 5})], "resources": {"limits": {"cpu": 4}}}, {"cpu": 4000, "memory": 5}),
]


def test_a_pods_requests_are_added_exactly_and_rounded_once(berth):
    jobs = served_jobs(berth, [batch_job(f"j{i}", pod) for i, (pod, _) in enumerate(REQUESTS)])
    requests = {job["name"].split("/")[-1]: job["spec"]["pod_sets"][0]["requests"] for job in jobs}
    assert requests == {f"j{i}": expected for i, (_, expected) in enumerate(REQUESTS)}


def test_a_job_gives_its_counts_priority_and_times(berth):
    urgent = {"apiVersion": KUEUE, "kind": "WorkloadPriorityClass", "metadata": {"name": "urgent"}, "value": 7}
    manifest = batch_job(
        pod={"terminationGracePeriodSeconds": 9},
        labels={"kueue.x-k8s.io/priority-class": "urgent", "kueue.x-k8s.io/max-exec-time-seconds": "7200"},
        annotations={"kueue.x-k8s.io/job-min-parallelism": "2", "berth/duration": "30m"},
        parallelism=5,
        completions=3,
        activeDeadlineSeconds=3600,
    )
    (job,) = served_jobs(berth, [urgent, manifest])
    spec = job["spec"]
    assert (job["priority"], spec["time_limit"], spec["duration"], spec["grace"]) == (7, 3600000, 1800000, 9000)
    assert (spec["pod_sets"][0]["count"], spec["pod_sets"][0]["min_count"]) == (3, 2)


def test_jobs_with_a_generated_name_do_not_replace_each_other(berth):
    manifest = batch_job()
    manifest["metadata"]["generateName"] = manifest["metadata"].pop("name") + "-"
    assert admitted(berth.plan(SETUP + [manifest, manifest])) == ["j", "j"]


def test_a_job_and_its_workload_are_one_job(berth):
    owned = workload("job-j-1", "a", {"cpu": 1})
    owned["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "j"}]
    assert admitted(berth.plan(SETUP + [batch_job("j"), owned])) == ["job-j-1"]


def test_the_smaller_uid_wins_a_tie(berth):
    jobs = [workload(name, "a", {"cpu": 4}) for name in "xy"]
    jobs[0]["metadata"]["uid"], jobs[1]["metadata"]["uid"] = "b", "a"
    assert admitted(berth.plan(SETUP + jobs)) == ["y"]


def test_reclaimable_pods_free_their_part_of_a_running_workload(berth):
    running = workload("old", "a", {"cpu": 1}, count=4, running=True)
    running["status"]["admission"]["podSetAssignments"][0]["resourceUsage"] = {"cpu": "4"}
    running["status"]["reclaimablePods"] = [{"name": "main", "count": 1}]
    jobs = [workload(name, "a", {"cpu": 1}) for name in "xy"]
    assert admitted(berth.plan(SETUP + [running] + jobs)) == ["x"]


def test_a_finished_workload_is_left_out_and_an_inactive_one_waits(berth):
    done = workload("done", "a", {"cpu": 1})
    done["status"] = {"conditions": [{"type": "Finished", "status": "True"}]}
    plan = berth.plan(SETUP + [done, workload("off", "a", {"cpu": 1}, active=False)])
    assert (admitted(plan), [each["job"] for each in plan["pending"]]) == ([], ["default/off"])


def test_a_queue_without_a_namespace_selector_admits_nothing(berth):
    assert admitted(berth.plan([flavor(), *team("a", namespaceSelector=None), workload("w", "a", {"cpu": 1})])) == []


def test_a_request_above_its_limit_waits_and_says_why(berth):
    pod = {"containers": [{"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}]}
    (waiting,) = berth.plan(SETUP + [batch_job(pod=pod)])["pending"]
    assert "above its own limit" in " ".join(waiting["reasons"])


def test_v1beta1_names_its_cohort_differently(berth):
    old = [cluster_queue(name, flavorFungibility={"whenCanBorrow": "Borrow"}) for name in "ab"]
    for queue in old:
        queue["apiVersion"] = "kueue.x-k8s.io/v1beta1"
        queue["spec"]["cohort"] = "all"
    assert admitted(berth.plan([flavor(), *old, local_queue("a", "a"), workload("w", "a", {"cpu": 8})])) == ["w"]


def test_the_later_of_two_definitions_wins(berth):
    result = plan_file(berth, SETUP + [cluster_queue("a", {"cpu": 9}), workload("w", "a", {"cpu": 9})])
    assert admitted(json.loads(result.stdout)) == ["w"]
    assert "defined twice" in result.stderr


CONFIGURATION = {"apiVersion": "config." + KUEUE, "kind": "Configuration"}
WARNINGS = {
    '"Deployment"': {"apiVersion": "apps/v1", "kind": "Deployment"},
    "batch.volcano.sh": {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job"},
    '"512m" is in thousandths of a byte': cluster_queue("millibytes", {"memory": "512m"}),
    '"64m" is in thousandths of a byte': batch_job("millibytes", {"containers": [container({"memory": "64m"})]}),
    'unknown key "cohortname"': cluster_queue("b", cohortname="x"),
    'unknown key "borrowLimit"': cluster_queue("c", {"cpu": {"nominalQuota": 1, "borrowLimit": 1}}),
    'unknown key "spec"': {**flavor(), "metadata": {"name": "indented", "spec": {"nodeLabels": {"a": "b"}}}},
    'unknown key "resource"': batch_job("g", {"containers": [{"resource": {"requests": {"cpu": 1}}}]}),
    'unknown key "nodeselector"': batch_job("h", {"nodeselector": {"a": "b"}}),
    "admissionScope is not honoured": cluster_queue("d", admissionScope={"admissionMode": "x"}),
    "transformations is not honoured": {**CONFIGURATION, "resources": {"transformations": [{"input": "cpu"}]}},
    "TOKEN is not set": batch_job("e", {"containers": [{"env": [{"name": "TOKEN", "valueFrom": {"x": 1}}]}]}),
    "only the first of a pod's containers": batch_job("f", {"initContainers": [{"command": ["prepare"]}]}),
}


def test_what_is_not_honoured_gets_a_warning_that_names_it(berth):
    warnings = plan_file(berth, SETUP + list(WARNINGS.values())).stderr
    assert [text for text in WARNINGS if text not in warnings] == []


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))
REFUSALS = {
    "in.yaml:2: not valid YAML": 'a: 1\nb: "open\n',
    'in.yaml:3: duplicate key "kind"': "kind: A\nx: 1\nkind: B\n",
    "in.yaml:2: not UTF-8": b"a: 1\nb: \xe9\n",
    "in.yaml:2: not valid YAML or JSON: control characters are not allowed (U+001B)": "a: 1\nb: \x1b\n",
    "a tab character that violates indentation in line 3": "a:\n  b: 1\n\tc: 2\n",
    "in.yaml:3: not valid YAML or JSON: did not find expected ',' or '}'": '{\n"a": "b"\n"c": 1}',
    "invalid Unicode character escape": '{"kind": "\\ud83d alone"}',
    "indent with spaces, not tabs": "a:\n\tb: 1\n",
    "remove the ```": "```yaml\na: 1\n```\n",
    "holds a NUL": 'kind: "a\\0b"\n',
    'has no "kind"': "a: 1\n",
    "expected keys with values": "just words\n",
    "names no complete anchor": "a: &a [*a]\n",
    "aliases expand to more than": BOMB,
    "nested more than 64": "[" * 100 + "]" * 100,
    "in.yaml:1: nested more than": "[" * 100000,
    '"-1" is negative': [cluster_queue("a", {"cpu": -1})],
    '"8Ei" is too large': [cluster_queue("a", {"memory": "8Ei"})],
    '"1e16" is too large': [cluster_queue("a", {"cpu": "1e16"})],
    '"4GB" is not a quantity': [cluster_queue("a", {"memory": "4GB"})],
    "request for memory is too large": [batch_job(pod={"containers": [container({"memory": "5Ei"})] * 2})],
    "not one of BestEffortFIFO, StrictFIFO": [cluster_queue("a", queueingStrategy="LIFO")],
    '"a\\x1b[2J" is not a valid name': [flavor("a\x1b[2J")],
    'count: "-1" is not a whole number': [workload("w", "a", {"cpu": 1}, count=-1)],
    "podSets is empty": [kueue_object("Workload", "w", {"podSets": []})],
    'v9" is not supported': [{**flavor(), "apiVersion": "kueue.x-k8s.io/v9"}],
    "more than 256 resources": [workload("w", "a", {f"r{i}": 1 for i in range(257)})],
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_file_is_refused_with_its_cause(berth, message):
    assert message in refusal(berth, REFUSALS[message])


def test_an_error_names_the_line_and_the_object(berth):
    text = yaml.safe_dump_all([flavor(), cluster_queue("a", {"cpu": "lots"})])
    line = text[: text.index("lots")].count("\n") + 1
    assert f'in.yaml:{line}: ClusterQueue "a": nominalQuota: "lots"' in refusal(berth, text)


def test_a_file_past_the_size_limit_is_refused(berth):
    with (berth.tmp / "huge.yaml").open("wb") as file:
        file.truncate(129 << 20)
    assert "larger than the limit of 128 MiB" in berth.run("plan", "-f", "huge.yaml", check=False).stderr
