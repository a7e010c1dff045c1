"""A stage that fails on a job, is wrong, hangs or stays down harms little."""

import os
import signal

import pytest
from background import background, frozen
from harness import BINARY, BUILD, built_in, flavor, team

PICKY, SLANDERER = BUILD / "tests/picky.so", BUILD / "tests/slanderer.so"
QUEUES = [f"q{i}" for i in range(6)]
PREEMPTS = {"withinClusterQueue": "LowerPriority"}


def serve(berth, config="", *args):
    teams = [each for name in QUEUES for each in team(name, {"cpu": 1}, preemption=PREEMPTS)]
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", [flavor(), *teams]),
                "-c", berth.write("berth.cfg", config), *args)


def picky(more=""):
    return f'plugins = ({{ name = "fair-share"; path = "{PICKY}"; {more} }});'


def submit(berth, queue, name="job", *args):
    return berth.submit("-q", queue, "--name", name, *args, "--", "true")[0]


def plugins(berth):
    return {plugin["name"]: plugin for plugin in berth.json("plugins")}


def verbs(berth):
    return [event["verb"] for event in berth.history("event.plugin.changed")]


def until_set_aside(berth, job):
    return berth.until(lambda: "set aside" in (why := berth.job(job).get("reason", "")) and why, "it to be set aside")


@pytest.mark.parametrize("name, error", [("error", "cannot stand this job"), ("crash", "it ends"), ("mute", "in time")])
def test_the_job_that_a_stage_fails_on_is_set_aside_and_comes_back_with_a_swap(berth, name, error):
    serve(berth, picky() + ('round_timeout = "300ms";' if name == "mute" else ""))
    berth.ask("request.queue.hold", {"queues": QUEUES})
    jobs = [submit(berth, queue, name if queue == "q3" else "job") for queue in QUEUES]
    behind = submit(berth, "q3", "job", "--duration", "1ms")
    berth.ask("request.queue.release", {"queues": QUEUES})
    culprit = jobs.pop(3)

    assert 'plugin "fair-share" fails on it' in (reason := until_set_aside(berth, culprit)) and error in reason
    for job in jobs:
        berth.until_state(job, "running")
    berth.until_state(behind, "succeeded")
    assert [event["job"] for event in berth.history("event.job.sidelined")] == [culprit]
    berth.run("plugin", "swap", "fair-share", "fair-share")
    berth.until_state(culprit, "running")


@pytest.mark.parametrize("victim, error", [(999, "is not admitted"), (2, "may not evict")])
def test_a_wrong_victim_is_held_against_the_preemptor_and_not_proposed_again(berth, victim, error):
    serve(berth, f'plugins = ({{ name = "preemptor"; path = "{SLANDERER}"; settings = {{ victim = "{victim}"; }}; }});')
    berth.run("apply", "-f", berth.write("wide.yaml", team("q0", {"cpu": 2}, preemption=PREEMPTS)))
    low, high = submit(berth, "q0"), submit(berth, "q0", "job", "--priority", 9)
    berth.until_state(high, "running")
    urgent = submit(berth, "q0", "job", "--priority", 5)
    assert 'plugin "preemptor"' in (reason := until_set_aside(berth, urgent)) and error in reason
    berth.until_state(submit(berth, "q1"), "running")
    assert berth.job(low)["state"] == berth.job(high)["state"] == "running" and "fair-share: error" not in berth.log()


def test_a_stage_that_fails_on_every_job_is_replaced_by_the_built_in_one(berth):
    serve(berth, picky())
    jobs = [submit(berth, queue, "error") for queue in QUEUES]
    for job in jobs:
        berth.until_state(job, "running")
    assert verbs(berth) == ["fell back"] and "stands in for it" in berth.log()
    assert plugins(berth)["fair-share"]["health"] == "failing"
    berth.run("plugin", "swap", "fair-share", PICKY)
    berth.until(lambda: "fair-share-fallback" not in plugins(berth), "the stand-in to go")


def test_a_visit_that_was_never_opened_says_so(berth):
    serve(berth, picky('settings = { own_heads = "1"; };') + 'fallback_after = "never";')
    assert "must handle round.open with berth_visit_open" in until_set_aside(berth, submit(berth, "q0"))


@pytest.mark.parametrize("fallback", ["200ms", "never"])
def test_a_stage_that_stays_down_is_shown_and_stood_in_for_until_it_returns(berth, fallback):
    serve(berth, f'fallback_after = "{fallback}"; plugins = ({{ name = "preemptor"; runs = "elsewhere"; }});')
    job = submit(berth, "q0")
    if fallback == "never":
        assert "no plugin handles round.search" in berth.job(job)["reason"]
        assert "no plugin handles round.search" in berth.run("explain", job).stdout
    else:
        berth.until_state(job, "running")
    with background(berth, BINARY, "plugin", "run", built_in("preemptor")) as stage:
        berth.until_state(job, "running")
        berth.until(lambda: berth.history("event.plugin.joined") and len(verbs(berth)) in (0, 2), "its return")
        assert verbs(berth) == ([] if fallback == "never" else ["fell back", "recovered"])
        os.kill(stage.process.pid, signal.SIGKILL)
        berth.until(lambda: 'plugin "preemptor" has left the bus' in berth.log(), "its loss to be logged")
        berth.until(lambda: any(event["plugin"] == "preemptor" for event in berth.history("event.plugin.left")), "it")


def test_submissions_are_taken_while_a_stage_hangs(berth):
    serve(berth, 'round_timeout = "1h"; plugin_timeout = "1h";', "--isolate")
    with frozen(plugins(berth)["flavor-assigner"]["pid"]):
        jobs = [submit(berth, queue) for queue in QUEUES]
        berth.run("cancel", jobs.pop())
        assert berth.status()["deciding"]
    for job in jobs:
        berth.until_state(job, "running")


def test_a_plugin_that_hangs_inside_the_host_is_moved_out_of_it(berth):
    serve(berth, picky('runs = "host";') + 'plugin_timeout = "1s";')
    pid = berth.pid
    berth.run("submit", "-q", "q0", "--name", "hang", "--", "true")
    berth.until(lambda: berth.log().count("ready in") == 2, "the host to start again")
    assert 'plugin "fair-share" hangs inside the host' in berth.log()
    berth._disconnect()
    berth.run("cancel", "1")
    berth.until_state(submit(berth, "q1"), "running")
    assert berth.status()["pid"] == pid and plugins(berth)["fair-share"]["runs"] == "process"


def test_a_change_outlasts_a_restart_until_the_configuration_changes(berth):
    snapshots = "snapshot_events = 1;"
    serve(berth, snapshots)
    berth.run("plugin", "swap", "fair-share", PICKY)
    berth.run("plugin", "scale", "preemptor", 2)
    berth.run("plugin", "load", BUILD / "tests/audit.so", "--set", "prefix=lab")
    for end in berth.kill, berth.stop:
        end()
        serve(berth, snapshots)
        names = [plugin["name"] for plugin in berth.json("plugins")]
        assert plugins(berth)["fair-share"]["path"] == str(PICKY) and names.count("preemptor") == 2 and "audit" in names
    berth.run("plugin", "unload", "audit")
    berth.stop()
    serve(berth, 'plugins = ({ name = "fair-share"; runs = "process"; });')
    assert plugins(berth)["fair-share"]["path"] == str(built_in("fair-share")) and "audit" not in plugins(berth)
    berth.until(lambda: verbs(berth) == ["swapped", "scaled", "loaded", "unloaded", "reset"], "the history")


def test_a_death_and_the_failover_are_events(berth):
    serve(berth, 'plugins = ({ name = "exec-simulated"; replicas = 2; });')
    [holder] = [each["pid"] for each in berth.json("plugins") if each["name"] == "exec-simulated" and each["active"]]
    os.kill(holder, signal.SIGKILL)
    berth.until(lambda: berth.history("event.plugin.joined"), "its replacement to join")
    [left], [appointed] = berth.history("event.plugin.left"), berth.history("event.plugin.appointed")
    assert left["pid"] == holder != appointed["pid"] and left["seq"] < appointed["seq"]
