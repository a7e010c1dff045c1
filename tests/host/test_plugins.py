"""Loading plugins, running them in processes of their own, and what happens when they or the host end."""

import os
import re
import signal
import subprocess

import pytest
from background import background
from harness import BINARY, BUILD, ROOT, flavor, team, workload
from local_jobs import GATE, lines, open_gate, shell

DECIDERS = ["fair-share", "flavor-assigner", "preemptor"]
AUDIT = BUILD / "tests" / "audit.so"
QUEUES = [
    flavor(),
    *team("a", {"cpu": 2}, cohort="all"),
    *team("b", {"cpu": 2}, cohort="all", preemption={"reclaimWithinCohort": "Any"}),
]


def serve(berth, *args):
    berth.serve("-f", berth.write("queues.yaml", QUEUES), *args)


def config(berth, entry):
    return "-c", berth.write("berth.cfg", f"plugins = ({{ {entry} }});")


def pids(berth):
    return {plugin["name"]: plugin["pid"] for plugin in berth.json("plugins") if plugin["ready"]}


def reclaim(berth):
    """Needs all three deciders and the executor."""
    [borrower] = berth.submit("-q", "a", "-r", "cpu=4", "--", "true")
    berth.until_state(borrower, "running")
    berth.run("wait", *berth.submit("-q", "b", "--duration", "1ms"))
    assert berth.until_state(borrower, "running")["attempts"] == 2


# By name: the plugin's entry in berth.cfg, and the cause.
BAD_PLUGINS = {
    "missing": ('path = "absent.so";', "absent.so: No such file"),
    "not built in": ("", "extra.so: No such file"),
    "not a shared object": ('path = "queues.yaml";', "queues.yaml: invalid ELF header"),
    "not a plugin": (f'path = "{BUILD}/tests/no_entry.so";', "it is not a Berth plugin"),
    "wrong ABI": (f'path = "{BUILD}/tests/wrong_abi.so";', "built for plugin ABI 2"),
    "unknown setting": (f'path = "{AUDIT}"; settings = {{ perfix = "x"; }};', '"perfix" (its settings: prefix)'),
}


@pytest.mark.parametrize("runs", ["host", "process"])
@pytest.mark.parametrize("case", BAD_PLUGINS)
def test_a_plugin_that_cannot_start_is_named_and_nothing_is_stored(berth, case, runs):
    entry, cause = BAD_PLUGINS[case]
    serve(berth, "--executor", "simulated")
    berth.submit("-q", "a", "--hold", "--", "true")
    history = berth.history()
    berth.stop()

    more = berth.write("more.yaml", [*team("new"), workload("new", "new", {"cpu": 1})])
    bad = config(berth, f'name = "extra"; runs = "{runs}"; {entry}')
    result = berth.run("serve", "--executor", "simulated", "-f", more, *bad, check=False)
    assert result.returncode == 1
    assert cause in result.stderr and 'berth.cfg:1: plugin "extra"' in result.stderr, result.stderr

    berth.serve("--executor", "simulated")
    *old, started, _ = berth.history()
    assert old == history and started["epoch"] == 2


def test_a_state_directory_that_plugins_cannot_be_told_of_is_refused(berth):
    latin1 = berth.state_dir.with_name(os.fsdecode(b"caf\xe9"))
    result = berth.run("serve", env={"BERTH_STATE_DIR": str(latin1)}, check=False)
    assert result.returncode == 1 and "not UTF-8" in result.stderr
    assert not latin1.exists()


def test_an_unknown_executor_is_named(berth):
    result = berth.run("serve", "--executor", "abacus", check=False)
    assert result.returncode == 1 and "exec-abacus" in result.stderr


@pytest.mark.parametrize("runs", ["host", "process"])
def test_a_plugin_gets_its_settings_and_hears_events(berth, runs):
    entry = f'name = "log"; path = "{AUDIT}"; runs = "{runs}"; settings = {{ prefix = "over:"; }};'
    serve(berth, "--executor", "simulated", *config(berth, entry))
    berth.submit("-q", "a", "--name", "short", "--duration", "1ms")
    berth.until(lambda: "audit: over: short" in berth.log(), "the plugin's line")
    assert (pids(berth)["log"] == berth.pid) == (runs == "host")


def test_a_plugin_hears_of_each_change_of_a_jobs_status_and_of_no_other(berth):
    serve(berth, "--executor", "simulated", *config(berth, f'name = "audit"; path = "{AUDIT}";'))
    berth.until(lambda: "audit: in step" in berth.log(), "the plugin to start")
    [job] = berth.submit("-q", "a", "--name", "one", "--hold", "--", "true")
    berth.run("release", job)
    berth.until_state(job, "running")
    berth.run("cancel", job)
    berth.until(lambda: "one is over" in berth.log(), "the last change")
    # Submitted; admitted, started and cancelling; finished, which its handler hears first.
    assert re.findall(r"audit: (?:one is )?(out|in$|over|ended)", berth.log(), re.M) == (
        ["out", "in", "in", "in", "ended", "over"]
    )


@pytest.mark.parametrize("runs", ["host", "process"])
def test_a_deciding_plugin_cannot_tell_the_hosts_own_state_from_a_replica(berth, runs):
    serve(berth, "--executor", "simulated")
    berth.submit("-q", "a", "--hold", "--", "true")
    berth.stop()
    entry = f'name = "onlooker"; path = "{BUILD / "tests" / "onlooker.so"}"; runs = "{runs}";'
    serve(berth, "--executor", "simulated", *config(berth, entry))
    berth.submit("-q", "a", "-r", "cpu=4", "--copies", "2", "--", "true")
    berth.until(lambda: "2 is running" in berth.log(), "the last change")
    assert re.findall(r"onlooker: (.*)", berth.log()) == [
        *["starts with 0", "synced with 1", "job 2 of 2", "2 is pending", "job 3 of 3", "3 is pending"],
        *["2 is provisioning", "2 is running"],
    ]
    assert [job["state"] for job in berth.json("jobs")] == ["pending", "running", "pending"]


def test_a_plugin_gets_the_hosts_library_wherever_its_rpath_leads(berth):
    stale = ["-Wl,-soname,libberth.so.1", "-o", "libberth.so.1", berth.write("stale.c", "int stale;")]
    plugin = [f"-I{ROOT}/include", f"-I{BUILD}/include", ROOT / "tests/doubles/audit.c", f"-L{BUILD}/lib", "-lberth"]
    for arguments in stale, [*plugin, f"-Wl,-rpath,{berth.tmp}", "-o", "audit.so"]:
        subprocess.run(["cc", "-shared", "-fPIC", *arguments], cwd=berth.tmp, check=True)
    serve(berth, "--executor", "simulated", *config(berth, 'name = "audit"; path = "audit.so";'))
    berth.until(lambda: "audit: in step" in berth.log(), "the plugin's line")


def test_only_a_third_party_plugin_gets_a_process_unasked(berth):
    serve(berth, "--executor", "simulated", *config(berth, f'name = "log"; path = "{AUDIT}";'))
    assert [name for name, pid in pids(berth).items() if pid != berth.pid] == ["log"]


def test_isolated_plugins_schedule_from_their_own_processes_and_end_with_the_host(berth):
    serve(berth, "--executor", "simulated", "--isolate")
    children = set(pids(berth).values())
    assert len(children) == 5 and berth.pid not in children
    reclaim(berth)
    berth.stop()
    assert not any(os.path.exists(f"/proc/{pid}") for pid in children)


def test_an_isolated_plan_is_the_same_plan(berth):
    jobs = [workload("borrower", "a", {"cpu": 4}, running=True), workload("owner", "b", {"cpu": 2})]
    plan = berth.plan(QUEUES + jobs, "--isolate")
    assert [entry["job"] for entry in plan["preempted"] + plan["admitted"]] == ["default/borrower", "default/owner"]
    assert plan == berth.plan(QUEUES + jobs)


@pytest.mark.parametrize("name", [*DECIDERS, "exec-simulated"])
def test_a_killed_plugin_is_started_again_and_scheduling_goes_on(berth, name):
    serve(berth, "--executor", "simulated", "--isolate")
    before = pids(berth)
    os.kill(before[name], signal.SIGKILL)
    reclaim(berth)
    after = pids(berth)
    assert [each for each in before if after[each] != before[each]] == [name]
    assert f'plugin "{name}" ended with signal 9' in berth.log()


def test_a_round_whose_plugin_dies_in_it_is_run_again(berth):
    serve(berth, "--executor", "simulated", "--isolate")
    assigner = pids(berth)["flavor-assigner"]
    os.kill(assigner, signal.SIGSTOP)
    [job] = berth.submit("-q", "a", "--duration", "1ms")
    assert berth.job(job)["state"] == "pending"
    os.kill(assigner, signal.SIGKILL)
    berth.run("wait", job)
    assert "will be run again" in berth.log()


def test_a_job_outlives_its_killed_executor_and_runs_once(berth):
    serve(berth, "--isolate")
    job = shell(berth, f"echo ran >> trace; {GATE}", "-q", "a")
    berth.until_state(job, "running")
    os.kill(pids(berth)["exec-local"], signal.SIGKILL)
    open_gate(berth)
    berth.run("wait", job)
    assert lines(berth.tmp / "trace") == ["ran"]


def test_a_second_plugin_for_the_default_executor_is_refused(berth):
    serve(berth, "--executor", "simulated")
    _, refusal = berth.request("request.plugin.join", {"name": "mine", "kind": "executes"})
    assert '"exec-simulated" is the executor already' in refusal["message"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_plugin_that_was_started_by_hand_joins_the_next_host_too(berth, end):
    serve(berth, "--executor", "simulated")
    with background(berth, BINARY, "plugin", "run", AUDIT) as plugin:
        berth.until(lambda: "audit" in pids(berth), "the plugin to join")
        getattr(berth, end)()
        serve(berth, "--executor", "simulated")
        berth.until(lambda: "audit" in pids(berth), "the plugin to join again")
        berth.submit("-q", "a", "--name", "later", "--duration", "1ms")
        berth.until(lambda: "audit: ended: later" in plugin.err(), "the plugin's line")
