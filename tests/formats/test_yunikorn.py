"""YuniKorn's queues.yaml: what it means, what gets a warning, and how a bad one is refused."""

import json
import re

import pytest
import yaml
from harness import ROOT, annotated, flavor, node, workload

GPU = "nvidia.com/gpu"
MACHINE = node("n1", {"cpu": 8, "memory": "8Gi", GPU: 4})


def queue(name, *children, guaranteed=None, max=None, **keys):
    resources = {key: value for key, value in {"guaranteed": guaranteed, "max": max}.items() if value}
    parts = {"resources": resources, "queues": list(children)}
    return {"name": name, **{key: value for key, value in parts.items() if value}, **keys}


def tree(*queues, **keys):
    return yaml.safe_dump({"partitions": [{"name": "default", "queues": list(queues), **keys}]})


def run(berth, text, manifests=(), **options):
    files = ["-f", berth.write("queues.yaml", text), "-f", berth.write("state.yaml", [MACHINE, *manifests])]
    return berth.run("plan", "-o", "json", *files, **options)


def plan(berth, text, manifests=()):
    return json.loads(run(berth, text, manifests).stdout)


def running(path, requests, name=None):
    return annotated(workload(name or "old-" + path, path, requests, running=True), **{"berth/nodes": "n1"})


def waiting(path, requests=None, **options):
    return workload("new-" + path, path, requests or {"cpu": 1}, **options)


def shares(result):
    return {each["name"]: each["share"] for each in result["queues"]}


def served(result):
    return [each["queue"] for each in result["admitted"]]


@pytest.mark.parametrize("wrap", [lambda *top: top, lambda *top: [queue("root", *top)]], ids=["bare", "root"])
def test_parents_become_cohorts_and_leaves_queues_named_by_path_in_lower_case(berth, wrap):
    result = plan(berth, tree(*wrap(queue("Lab", queue("X")), queue("b"), queue("later", parent=True))))
    kinds = {each["name"]: each["cohort"] for each in result["queues"]}
    assert kinds == {"root": True, "root.lab": True, "root.lab.x": False, "root.b": False, "root.later": True}


def test_a_file_saved_on_windows_means_the_same(berth):
    text, jobs = tree(queue("a", guaranteed={"vcore": 4})), [running("root.a", {"cpu": 1})]
    assert plan(berth, "\ufeff" + text.replace("\n", "\r\n"), jobs) == plan(berth, text, jobs)


def test_a_root_alone_loads_and_says_that_nothing_can_run(berth):
    assert "jobs run only in leaves" in run(berth, tree(queue("root", submitacl="*"))).stderr


def test_a_job_can_name_a_path_with_any_of_the_allowed_signs(berth):
    assert served(plan(berth, tree(queue("a:b#c/d@e")), [workload("w", "root.a:b#c/d@e", {"cpu": 1})])) == [
        "root.a:b#c/d@e"
    ]


@pytest.mark.parametrize(
    "guaranteed, used, share",
    [
        ({"vcore": "500m"}, {"cpu": 1}, 2),
        ({"vcore": "010"}, {"cpu": 1}, 0.1),
        ({"vcore": "2k"}, {"cpu": 1}, 0.0005),
        ({"memory": "4 Gi"}, {"memory": "1Gi"}, 0.25),
        ({GPU: 2}, {GPU: 1}, 0.5),
        ({"vcore": 0}, {"cpu": 1}, 1 / 8),
        ({"vcore": 0, "memory": 1}, {"cpu": 1}, 1),
        ({"cpu": 2}, {"cpu": 1}, 1 / 8),
    ],
)
def test_a_share_is_use_over_the_guarantee_as_yunikorn_reads_it(berth, guaranteed, used, share):
    result = plan(berth, tree(queue("a", guaranteed=guaranteed)), [running("root.a", used)])
    assert shares(result)["root.a"] == pytest.approx(share)


def test_a_parents_max_limits_its_leaves_together(berth):
    text = tree(queue("p", queue("a"), queue("b"), max={"vcore": 3}))
    assert len(served(plan(berth, text, [waiting(path, {"cpu": 2}) for path in ("root.p.a", "root.p.b")]))) == 1


@pytest.mark.parametrize("limit, admitted", [({GPU: 0}, 1), ({GPU: 0, "vcore": 1}, 0)])
def test_a_max_of_zero_counts_only_beside_a_positive_one(berth, limit, admitted):
    assert len(served(plan(berth, tree(queue("a", max=limit)), [waiting("root.a", {GPU: 1})]))) == admitted


@pytest.mark.parametrize("setting, admitted", [
    ({"maxapplications": 3}, 3),
    ({"limits": [{"users": ["*"], "maxapplications": 2}]}, 2),
    ({"limits": [{"users": ["*"], "maxresources": {"vcore": "1500m"}}]}, 1),
    ({"limits": [{"users": ["someone-else"], "maxapplications": 1}]}, 4),
])
def test_a_parents_limits_hold_for_its_leaves_together(berth, setting, admitted):
    caps = {key: value for key, value in setting.items() if key == "maxapplications"}
    text = tree(queue("p", queue("a", **caps), queue("b", **caps), **setting))
    result = run(berth, text, [workload(f"j{n}", f"root.p.{leaf}", {"cpu": 1}) for n, leaf in enumerate("abab")])
    outcome = json.loads(result.stdout)
    assert len(served(outcome)) == admitted and not result.stderr
    assert all("the limit of" in each["reasons"][0] for each in outcome["pending"])


def test_a_deeper_queue_named_root_has_no_resources(berth):
    text = tree(queue("root", max={"vcore": 1}), queue("b"))
    assert served(plan(berth, text, [waiting("root.root", {"cpu": 2})])) == ["root.root"]


@pytest.mark.parametrize("enabled, victims", [(True, 1), (False, 0)])
def test_a_guarantee_is_reclaimed_unless_the_partition_forbids_preemption(berth, enabled, victims):
    text = tree(queue("a", guaranteed={"vcore": 4}), queue("b"), preemption={"enabled": enabled})
    jobs = [running("root.b", {"cpu": 4}, name) for name in "xy"] + [waiting("root.a", {"cpu": 4})]
    assert len(plan(berth, text, jobs)["preempted"]) == victims


@pytest.mark.parametrize(
    "of_owner, of_parent, victims", [("default", "default", 1), ("fence", "default", 0), ("disabled", "Disabled", 0)]
)
def test_a_preemption_policy_spares_jobs(berth, of_owner, of_parent, victims):
    owner = queue("a", guaranteed={"vcore": 4}, properties={"preemption.policy": of_owner})
    text = tree(owner, queue("p", queue("b"), properties={"preemption.policy": of_parent}))
    jobs = [running("root.p.b", {"cpu": 4}, name) for name in "xy"] + [waiting("root.a", {"cpu": 4})]
    assert len(plan(berth, text, jobs)["preempted"]) == victims


@pytest.mark.parametrize(
    "of_root, of_busy, first",
    [
        ({}, {}, "busy"),
        ({}, {"priority.offset": "-6"}, "idle"),
        ({}, {"priority.offset": "low"}, "busy"),
        ({}, {"priority.policy": "Fence"}, "idle"),
        ({"application.sort.priority": "Disabled"}, {}, "idle"),
        ({"priority.policy": "fence"}, {}, "busy"),
    ],
)
def test_priority_goes_before_share_as_the_properties_say(berth, of_root, of_busy, first):
    text = tree(queue("root", queue("p", queue("busy", properties=of_busy), queue("idle")), properties=of_root))
    jobs = [running("root.p.busy", {"cpu": 1}), waiting("root.p.busy", priority=5), waiting("root.p.idle")]
    assert served(plan(berth, text, jobs))[0] == "root.p." + first


@pytest.mark.parametrize("names, used", [(["x", "Default"], "root.default"), (["x", "y"], "root.x")])
def test_the_default_partition_is_used_or_else_the_first(berth, names, used):
    result = run(berth, yaml.safe_dump({"partitions": [{"name": n, "queues": [queue(n)]} for n in names]}))
    assert set(shares(json.loads(result.stdout))) == {"root", used}
    assert len(re.findall('partition "." is not honoured', result.stderr)) == 1


def test_a_defined_default_flavor_is_kept(berth):
    tainted = flavor(nodeTaints=[{"key": "k", "effect": "NoSchedule"}])
    assert served(plan(berth, tree(queue("a")), [tainted, waiting("root.a")])) == []


@pytest.mark.parametrize("order, first", [("", "root.b"), ('order = "priority";', "root.a")])
def test_an_import_brings_the_guarantee_order_unless_another_is_given(berth, order, first):
    berth.write("queues.yaml", tree(queue("a"), queue("b", properties={"priority.offset": "9"})))
    config = berth.write("berth.cfg", 'import = ["queues.yaml"];' + order)
    jobs = berth.write("jobs.yaml", [MACHINE, waiting("root.a", priority=1), waiting("root.b")])
    assert served(berth.json("plan", "-c", config, "-f", jobs))[0] == first


def test_a_running_host_takes_the_file_and_runs_jobs_by_path(berth):
    berth.serve("--executor", "simulated", "-f", berth.write("nodes.yaml", [MACHINE]))
    berth.run("apply", "-f", berth.write("queues.yaml", tree(queue("a"), queue("b"))))
    (job,) = berth.submit("-q", "root.b", "--", "true")
    berth.until_state(job, "running")
    assert berth.job(job)["queue"] == "root.b"


def test_the_example_in_the_manual_loads_without_warnings(berth):
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/operators/yunikorn.md").read_text(), re.S)
    result = run(berth, example)
    assert result.stderr == ""
    assert "root.lab.vision" in shares(json.loads(result.stdout))


def test_each_setting_that_is_not_honoured_gets_one_warning(berth):
    properties = {
        "application.sort.policy": "fair",
        "application.sort.priority": "disabled",
        "preemption.delay": "1m",
        "quota.preemption.delay": "1m",
        "application.unschedasks.backoff": "3",
        "application.unschedasks.backoff.delay": "1m",
    }
    of_queue = {"childtemplate": {"maxapplications": 1}}
    of_partition = {
        "placementrules": [{"name": "User"}],
        "nodesortpolicy": {"type": "binpacking"},
        "usergroupresolver": {"type": "os"},
    }
    queues = [queue(name, properties=properties, **of_queue) for name in "ab"]
    warnings = run(berth, tree(*queues, preemption={"quotapreemptionenabled": True}, **of_partition)).stderr
    named = re.findall(r"(\S+) is not honoured", warnings)
    assert sorted(named) == sorted([*properties, *of_queue, *of_partition, "quotapreemptionenabled"])
    assert len(warnings.splitlines()) == len(named)


def test_access_lists_add_up_along_the_path(berth):
    leaves = queue("own", submitacl="bob,eve dev"), queue("open", submitacl="*"), queue("plain")
    berth.serve("--executor", "simulated", "-f", berth.write("q.yaml", tree(queue("root", *leaves, adminacl=" ops"))))
    [applied] = berth.history("event.config.applied")
    assert {each["name"]: each.get("access") for each in applied["config"]["queues"]} == {
        "root.own": {"users": ["bob", "eve"], "groups": ["dev", "ops"]},
        "root.open": None,
        "root.plain": {"users": [], "groups": ["ops"]},
    }


def test_settings_that_change_nothing_get_no_warning(berth):
    properties = {"application.sort.policy": "stateaware", "preemption.policy": "Default"}
    text = tree(queue("a", submitacl="*", adminacl="", maxapplications=0, properties=properties)) + "checksum: AB\n"
    assert run(berth, text).stderr == ""


def limit(cap=1, **names):
    return {"maxapplications": cap, **names}


WARNINGS = {
    "below a fenced parent": tree(queue("a", queue("b"), properties={"preemption.policy": "fence"})),
    "memory is in bytes": tree(queue("a", max={"memory": 500000})),
    "cpu is not vcore": tree(queue("a", max={"cpu": 1})),
    'unknown key "priority.ofset"': tree(queue("a", properties={"priority.ofset": "1"})),
    '"Fair" is not one of its values': tree(queue("a", properties={"application.sort.policy": "Fair"})),
    "no higher than its parent's 2": tree(queue("a", queue("b"), maxapplications=2)),
    "at most one space": tree(queue("a", submitacl="a b c")),
    "needs users or groups": tree(queue("a", limits=[limit()])),
    "needs maxresources or maxapplications": tree(queue("a", limits=[{"users": ["u"]}])),
    '"*" must come last': tree(queue("a", limits=[limit(users=["*"]), limit(users=["u"])])),
    "cannot be the only group": tree(queue("a", limits=[limit(groups=["*"])])),
    'more than the limit for u in "root.a"': tree(
        queue("a", queue("b", limits=[limit(2, users=["u"])]), limits=[limit(users=["u"])])
    ),
    "must be identical": tree(queue("root", queue("a"), limits=[limit(users=["u"])]), limits=[limit(users=["v"])]),
    '"group" is not one of provided': tree(queue("a"), placementrules=[{"name": "group"}]),
    '"Fair" is not one of fair': tree(queue("a"), nodesortpolicy={"type": "Fair"}),
}


@pytest.mark.parametrize("message", WARNINGS)
def test_a_mistake_that_changes_no_decision_is_a_warning(berth, message):
    assert message in run(berth, WARNINGS[message]).stderr


ONE, TWO = {"vcore": 1}, {"vcore": 2}
REFUSALS = {
    'queues.yaml:4: queue "root.a": unknown key "Max"': "partitions:\n- queues:\n  - name: a\n    resources: {Max: {}}",
    'unknown key "queue"': tree(queue("a"), queue=[]),
    'unknown key "version"': tree(queue("a")) + "version: 1\n",
    'duplicate key "name"': "partitions:\n- queues:\n  - {name: a, name: b}\n",
    "partitions is empty": "partitions: []\n",
    'has no "queues"': "partitions:\n- name: default\n",
    'two partitions are named "default"': "partitions:\n- queues: []\n- {name: DEFAULT, queues: []}\n",
    'two of its queues are named "a"': tree(queue("a"), queue("A")),
    '"a.b" is not a queue\'s name': tree(queue("a.b")),
    "1 to 64 letters": tree(queue("a" * 65)),
    'must be spelled "root"': tree(queue("ROOT", queue("a"))),
    "the root cannot have resources": tree(queue("root", queue("a"), max=ONE)),
    "guaranteed (vcore 2) is more than its max (1)": tree(queue("a", guaranteed=TWO, max=ONE)),
    "is more than its max (0)": tree(queue("a", guaranteed=ONE, max={"vcore": 0})),
    'max (vcore 2) is more than the max of "root.a"': tree(queue("a", queue("b", queue("c", max=TWO)), max=ONE)),
    "guarantees (vcore 2) is more than its own guarantee": tree(
        queue("a", queue("b", guaranteed=ONE), queue("c", queue("d", guaranteed=ONE)), guaranteed=ONE)
    ),
    'guarantees (vcore 2) is more than the max of "root.a"': tree(
        queue("a", queue("b", queue("c", guaranteed=TWO)), max=ONE)
    ),
    '"8Ei" is too large': tree(queue("a", max={"memory": "8Ei"})),
    '"10P" is too large': tree(queue("a", max={"vcore": "10P"})),
    "more than 64 resource types": tree(*(queue(f"q{i}", max={f"r{i}": 1}) for i in range(65))),
    **{
        f'"{text}" is not a whole number': tree(queue("a", max={"memory": text}))
        for text in ["1.5", "-1", "+1", "1e3", "1K", "1GiB", "500m", ""]
    },
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_file_is_refused_with_its_cause(berth, message):
    result = run(berth, REFUSALS[message], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_deleting_the_file_removes_its_queues_and_says_that_the_order_stays(berth):
    text = "partitions: [{name: default, queues: [{name: root, queues: [{name: a}]}]}]"
    path = berth.write("queues.yaml", text)
    berth.serve("--executor", "simulated", "-f", path)
    warning = berth.run("delete", "-f", path).stderr
    assert "keeps its order" in warning and "Configuration" not in warning
    assert berth.json("queues") == []
