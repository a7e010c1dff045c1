"""Plugins that hang, and plugins that come and go while the host serves."""

import os
import signal
from collections import Counter

import pytest
from background import background, frozen
from harness import BINARY, BUILD, built_in, flavor, team
from local_jobs import lines

AUDIT = BUILD / "tests" / "audit.so"


def serve(berth, *args, config=""):
    queues = berth.write("queues.yaml", [flavor(), *team("default", {"cpu": 2})])
    berth.serve("-f", queues, "-c", berth.write("berth.cfg", config), *args)


def plugins(berth):
    return {plugin["name"]: plugin for plugin in berth.json("plugins")}


def submit_traced(berth, count):
    return [berth.submit("-r", "cpu=1", "--", "sh", "-c", "echo $BERTH_JOB_ID >> trace")[0] for _ in range(count)]


def assert_each_ran_once(berth, jobs):
    berth.run("wait", *jobs)
    assert Counter(lines(berth.tmp / "trace")) == Counter(jobs)


@pytest.mark.parametrize("name", ["flavor-assigner", "exec-local"])
def test_a_frozen_plugin_is_replaced_and_every_job_runs_once(berth, name):
    serve(berth, "--isolate", config='plugin_timeout = "2s"; round_timeout = "100ms";')
    old = plugins(berth)[name]["pid"]
    jobs = submit_traced(berth, 6)
    with frozen(old):
        assert_each_ran_once(berth, jobs + submit_traced(berth, 3))
    assert plugins(berth)[name]["pid"] != old
    assert f'plugin "{name}" has been silent' in berth.log()


def test_a_frozen_plugin_shows_as_silent_and_behind_until_it_goes_on(berth):
    serve(berth, "--executor", "simulated", config=f'plugins = ({{ name = "audit"; path = "{AUDIT}"; }});')

    def audit_is(health, behind):
        audit = plugins(berth)["audit"]
        return (audit["health"], audit["lag"] > 0) == (health, behind) and audit["latency_us"] and audit

    pid = berth.until(lambda: audit_is("ok", False), "an answer")["pid"]
    with frozen(pid):
        berth.submit("--duration", "1ms")
        berth.until(lambda: audit_is("silent", True), "the silence to show")
        assert "silent" in berth.run("plugins").stdout
    assert berth.until(lambda: audit_is("ok", False), "it to catch up")["pid"] == pid


def test_a_frozen_plugin_that_was_started_by_hand_is_dropped_and_joins_again(berth):
    serve(berth, "--executor", "simulated", config='plugin_timeout = "1s";')
    with background(berth, BINARY, "plugin", "run", AUDIT) as guest:
        berth.until(lambda: plugins(berth).get("audit", {}).get("health") == "ok", "the plugin to join")
        with frozen(guest.process.pid):
            berth.until(lambda: "audit" not in plugins(berth), "the plugin to be dropped")
        berth.until(lambda: plugins(berth).get("audit", {}).get("ready"), "the plugin to join again")


def homes(berth):
    return {name: plugin["pid"] for name, plugin in plugins(berth).items()}


def test_every_stage_is_swapped_under_load_and_every_job_runs_once(berth):
    serve(berth)
    jobs = []
    for name in ["fair-share", "flavor-assigner", "preemptor", "placer"] * 2:
        old = homes(berth)[name]
        with background(berth, BINARY, "plugin", "swap", name, built_in(name)) as swap:
            jobs += submit_traced(berth, 3)
            assert swap.wait() == 0, swap.err()
        assert homes(berth)[name] not in (old, berth.pid)
        berth.until(lambda: old == berth.pid or not os.path.exists(f"/proc/{old}"), "the old process to end")
    assert_each_ran_once(berth, jobs + submit_traced(berth, 1))
    assert len(berth.json("plugins")) == 5


def test_a_frozen_stage_can_be_swapped_out(berth):
    serve(berth, "--executor", "simulated", "--isolate", config='round_timeout = "100ms";')
    old = homes(berth)["fair-share"]
    with frozen(old):
        [job] = berth.submit("--duration", "1ms")
        berth.run("plugin", "swap", "fair-share", built_in("fair-share"))
        berth.run("wait", job)
        assert homes(berth)["fair-share"] != old


def test_a_change_that_fails_says_why_and_leaves_the_old_plugin(berth):
    serve(berth, "--executor", "simulated")
    before = homes(berth)
    for args, cause in [
        (["swap", "placer", "absent.so"], "No such file"),
        (["swap", "placer", BUILD / "tests" / "wrong_abi.so"], "built for plugin ABI 2"),
        (["swap", "placer", AUDIT], 'its kind is "acts", not "decides"; "placer" stays'),
        (["swap", "preemptor", built_in("placer")], "does not handle round.search"),
        (["swap", "exec-simulated", AUDIT], 'its kind is "acts", not "executes"'),
        (["swap", "nobody", AUDIT], 'no plugin "nobody"'),
        (["scale", "placer", 65], "from 1 to 64 replicas"),
        (["scale", "nobody", 2], 'no plugin "nobody"'),
        (["load", built_in("placer")], "swap it instead"),
        (["load", BUILD / "tests" / "greedy.so"], '"fair-share" handles round.open already'),
    ]:
        result = berth.run("plugin", *args, check=False)
        assert result.returncode == 1 and cause in result.stderr, result.stderr
    _, refusal = berth.request("request.plugin.swap", {"name": "placer", "path": str(berth.tmp / "berth.cfg")})
    assert "before it caught up" in refusal["message"]
    assert homes(berth) == before
    berth.run("wait", *berth.submit("--duration", "1ms"))


def test_a_replacement_that_cannot_start_with_the_settings_does_not_take_over(berth):
    entry = f'name = "placer"; path = "{built_in("placer")}"; settings = {{ policy = "spread"; }};'
    serve(berth, "--executor", "simulated", config=f"plugins = ({{ {entry} }});")
    before = homes(berth)
    result = berth.run("plugin", "swap", "placer", BUILD / "tests" / "idle_placer.so", check=False)
    assert result.returncode == 1 and 'it has no setting "policy"' in result.stderr
    assert homes(berth) == before


def test_a_trial_that_is_made_while_reading_a_reply_is_undone(berth):
    serve(berth, "--executor", "simulated")
    berth.run("plugin", "load", BUILD / "tests" / "doubter.so")
    berth.submit()
    berth.until(lambda: berth.log().count("doubter: the job is") == 2, "both replies")
    assert berth.log().count("doubter: the job is there") == 2


def test_a_loaded_plugin_hears_events_and_is_supervised_until_it_is_unloaded(berth):
    serve(berth, "--executor", "simulated")
    berth.run("plugin", "load", AUDIT.name, cwd=AUDIT.parent)
    berth.submit("--name", "short", "--duration", "1ms")
    berth.until(lambda: "audit: ended: short" in berth.log(), "the plugin's line")
    first = homes(berth)["audit"]
    os.kill(first, signal.SIGKILL)
    berth.until(lambda: homes(berth).get("audit", first) != first, "it to be started again")
    second = homes(berth)["audit"]
    berth.run("plugin", "unload", "audit")
    berth.until(lambda: not os.path.exists(f"/proc/{second}"), "its process to end")
    assert "audit" not in homes(berth)


def test_jobs_wait_while_a_stage_is_unloaded(berth):
    serve(berth, "--executor", "simulated")
    assert "nothing is admitted until" in berth.run("plugin", "unload", "flavor-assigner").stderr
    [job] = berth.submit("--duration", "1ms")
    assert berth.job(job)["state"] == "pending"
    berth.run("plugin", "load", "flavor-assigner")
    berth.run("wait", job)
