"""Plugins that hang, and plugins that come and go while the host serves."""

import os
import signal
from collections import Counter

import pytest
from background import background
from harness import BINARY, BUILD, flavor, team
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
    frozen = plugins(berth)[name]["pid"]
    jobs = submit_traced(berth, 6)
    os.kill(frozen, signal.SIGSTOP)
    assert_each_ran_once(berth, jobs + submit_traced(berth, 3))
    assert plugins(berth)[name]["pid"] != frozen
    assert f'plugin "{name}" has been silent' in berth.log()


def test_a_frozen_plugin_shows_as_silent_and_behind_until_it_goes_on(berth):
    serve(berth, "--executor", "simulated", config=f'plugins = ({{ name = "audit"; path = "{AUDIT}"; }});')

    def audit_is(health, behind):
        audit = plugins(berth)["audit"]
        return (audit["health"], audit["lag"] > 0) == (health, behind) and audit["latency_us"] and audit

    pid = berth.until(lambda: audit_is("ok", False), "an answer")["pid"]
    os.kill(pid, signal.SIGSTOP)
    berth.submit("--duration", "1ms")
    berth.until(lambda: audit_is("silent", True), "the silence to show")
    assert "silent" in berth.run("plugins").stdout
    os.kill(pid, signal.SIGCONT)
    assert berth.until(lambda: audit_is("ok", False), "it to catch up")["pid"] == pid


def test_a_frozen_plugin_that_was_started_by_hand_is_dropped_and_joins_again(berth):
    serve(berth, "--executor", "simulated", config='plugin_timeout = "1s";')
    with background(berth, BINARY, "plugin", "run", AUDIT):
        berth.until(lambda: plugins(berth).get("audit", {}).get("health") == "ok", "the plugin to join")
        pid = plugins(berth)["audit"]["pid"]
        os.kill(pid, signal.SIGSTOP)
        try:
            berth.until(lambda: "audit" not in plugins(berth), "the plugin to be dropped")
        finally:
            os.kill(pid, signal.SIGCONT)
        berth.until(lambda: plugins(berth).get("audit", {}).get("ready"), "the plugin to join again")
