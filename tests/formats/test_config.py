"""berth.cfg: what it means, and how a bad one is refused."""

import re

import pytest
from harness import ROOT, flavor, local_queue, team, workload


def plan(berth, config, manifests):
    jobs = berth.write("jobs.yaml", [local_queue("a", "a"), *manifests])
    return berth.json("plan", "-c", berth.write("berth.cfg", config), "-f", jobs)


def flavors_given(result):
    return {each["job"].split("/")[1]: each["podSets"][0]["flavors"] for each in result["admitted"]}


SIMPLE = '# One queue.\nqueues = ({ name = "a"; quota = "cpu=2, memory=8Gi"; }); # no newline follows'


@pytest.mark.parametrize("config", [SIMPLE, "\ufeff" + SIMPLE.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_a_quota_alone_makes_a_queue_on_the_default_flavor(berth, config):
    jobs = [workload(name, "a", {"memory": "8Gi"}) for name in "xy"]
    assert flavors_given(plan(berth, config, jobs)) == {"x": {"memory": "default"}}


def test_a_queue_borrows_up_to_its_limit(berth):
    config = """
        cohorts = ({ name = "all"; });
        queues = ({ name = "a"; parent = "all"; quota = "cpu=1"; borrowing_limit = "cpu=1"; },
                  { name = "b"; parent = "all"; quota = "cpu=9"; });
    """
    assert list(flavors_given(plan(berth, config, [workload(n, "a", {"cpu": 1}) for n in "xyz"]))) == ["x", "y"]


@pytest.mark.parametrize("setting, evicted", [("", ["default/borrower"]), ('reclaim = "Never";', [])])
def test_a_queue_takes_back_what_it_lent_unless_told_not_to(berth, setting, evicted):
    config = f"""
        cohorts = ({{ name = "all"; }});
        queues = ({{ name = "a"; parent = "all"; quota = "cpu=1"; {setting} }},
                  {{ name = "b"; parent = "all"; quota = "cpu=0"; }});
    """
    borrower = workload("borrower", "b", {"cpu": 1}, priority=9, running=True)
    result = plan(berth, config, [local_queue("b", "b"), borrower, workload("owner", "a", {"cpu": 1})])
    assert [each["job"] for each in result["preempted"]] == evicted


def test_each_resource_group_gives_its_first_flavor_that_a_job_tolerates(berth):
    config = """
        flavors = ({ name = "spot"; taints = ["spot=true"]; },
                   { name = "h100"; labels = "gpu=h100"; taints = ["gpu:NoExecute"]; tolerations = ["gpu"]; });
        queues = ({ name = "a"; resource_groups = (
            { quota = "cpu=4"; },
            { flavors = ({ name = "spot"; quota = "nvidia.com/gpu=1"; },
                         { name = "h100"; quota = "nvidia.com/gpu=1"; }); }
        ); });
    """
    result = plan(berth, config, [workload("x", "a", {"cpu": 1, "nvidia.com/gpu": 1})])
    assert flavors_given(result) == {"x": {"cpu": "default", "nvidia.com/gpu": "h100"}}


def test_a_queue_preempts_as_it_is_told(berth):
    config = 'queues = ({ name = "a"; quota = "cpu=1"; preempt = "LowerPriority"; });'
    old = workload("old", "a", {"cpu": 1}, running=True)
    old["status"]["admission"]["podSetAssignments"][0]["resourceUsage"] = {"cpu": 1}
    result = plan(berth, config, [old, workload("new", "a", {"cpu": 1}, priority=1)])
    assert [each["job"] for each in result["preempted"]] == ["default/old"]


def test_a_queue_keeps_out_other_namespaces(berth):
    config = 'queues = ({ name = "a"; quota = "cpu=1"; namespaces = ["research"]; });'
    assert plan(berth, config, [workload("x", "a", {"cpu": 1})])["admitted"] == []


def test_an_import_is_relative_to_the_file(berth):
    berth.write("etc/kueue/queues.yaml", [flavor("big"), *team("a", flavor="big")])
    berth.write("etc/berth.cfg", 'import = ["kueue/queues.yaml"]; queues = ({name="b"; flavor="big"; quota="cpu=1";});')
    assert sorted(each["name"] for each in berth.json("plan", "-c", "etc/berth.cfg")["queues"]) == ["a", "b"]


def test_the_example_in_the_manual_loads(berth):
    blocks = re.findall(r"```\n(.*?)```", (ROOT / "docs/operators/configuration.md").read_text(), re.S)
    (example,) = [block for block in blocks if block.startswith("order")]
    queues = berth.json("plan", "-c", berth.write("berth.cfg", example))["queues"]
    assert sorted(each["name"] for each in queues) == ["lab", "speech", "vision"]


def test_the_host_takes_its_executor_plugins_and_limits_from_the_file(berth):
    config = """
        executor = "simulated"; max_jobs = 1;
        plugins = ({ name = "preemptor"; runs = "process"; });
        queues = ({ name = "default"; quota = "cpu=1"; });
    """
    berth.serve("-c", berth.write("berth.cfg", config))
    berth.until_state(berth.submit("--", "false")[0], "running")
    pids = {plugin["name"]: plugin["pid"] for plugin in berth.json("plugins")}
    assert pids["exec-simulated"] == berth.pid != pids["preemptor"]
    assert berth.run("submit", "--", "false", check=False).returncode == 1


def queue(settings):
    return f'queues = ({{ name = "a"; {settings} }});'


REFUSALS = {
    "berth.cfg:2: syntax error in: queues = (};": "max_jobs = 1;\nqueues = (};",
    "berth.cfg:2: a comment is left open": "max_jobs = 1;\n/* Teams\n" + queue(""),
    "berth.cfg:2: a quote is left open": 'retention = "1d";\n"\nmax_jobs = 1;',
    'berth.cfg:2: unknown key "queus" (known: executor, ': "\nqueus = ();",
    'queue "a": unknown key "qouta" (known: name, ': queue('qouta = "cpu=1";'),
    'berth.cfg:2: queue "a" names flavor "h10", which is not defined (defined: a100, h100)': (
        'flavors = ({ name = "h100"; }, { name = "a100"; });\n' + queue('flavor = "h10"; quota = "cpu=1";')
    ),
    'names cohort "lab", which is not defined (defined: none)': queue('parent = "lab";'),
    'names queue "q"': 'local_queues = ({ name = "l"; queue = "q"; });',
    'berth.cfg:2: queue "a": defined twice': 'queues = ({ name = "a"; },\n{ name = "a"; });',
    'plugin "p": defined twice': 'plugins = ({ name = "p"; }, { name = "p"; });',
    "8589934592 is too large for a bare number": "retained_bytes = 8589934592;",
    "berth.cfg:1: retention:": "retention = 7;",
    "round_timeout must be more than 0": 'round_timeout = "0";',
    'quota: memory: "512m" is in thousandths of a byte': queue('quota = "memory=512m";'),
    'quota: cpu: "-1" is negative': queue('quota = "cpu=-1";'),
    "cpu is given twice": queue('quota = "cpu=1,cpu=2";'),
    'lending_limit names memory, which "quota" does not': queue('quota = "cpu=1"; lending_limit = "memory=1Gi";'),
    "for the same resources": queue('flavors = ({name="x"; quota="cpu=1";}, {name="y"; quota="memory=1Gi";});'),
    "cpu is in two resource groups": queue('resource_groups = ({ quota = "cpu=1"; }, { quota = "cpu=2"; });'),
    "cannot be given beside": queue('quota = "cpu=1"; flavors = ();'),
    "not one of host, process": 'plugins = ({ name = "p"; runs = "thread"; });',
    "expected a list": 'queues = { name = "a"; };',
    "gone.yaml: cannot read it": 'import = ["gone.yaml"];',
    "@include is not supported": '@include "."\n',
    "nested more than 64": "a = " + "(" * 100000,
    "cycle": 'cohorts = ({ name = "x"; parent = "y"; }, { name = "y"; parent = "x"; });',
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_file_is_refused_with_its_cause(berth, message):
    result = berth.run("plan", "-c", berth.write("berth.cfg", REFUSALS[message]), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
