"""The host on one side of a real link, and every plugin and a subscriber on the other, over TCP with CURVE."""

import contextlib
import json
from collections import Counter

import pytest
from background import background
from cloud import libconfig
from harness import BINARY, built_in, flavor, node, team
from local_jobs import GATE, lines, open_gate
from namespaces import Link

PLUGINS = ["fair-share", "flavor-assigner", "preemptor", "placer", "exec-local"]
TRACE = "echo $BERTH_JOB_ID >> trace"
# Nothing else lives in the host's namespace, so these are free.
REQUEST_PORT, EVENT_PORT = 7420, 7421


@pytest.fixture
def link():
    with contextlib.closing(Link()) as instance:
        yield instance


def make_key(berth, name, **grant):
    berth.run("keygen", name)
    return {"name": name, "public": (berth.tmp / f"{name}.pub").read_text().strip(), **grant}


def serve(berth, link, plugin_timeout):
    berth.run("keygen", "host")
    keys = [
        make_key(berth, "plugins", role="plugin", topics=["round.", "request.job.report", "request.record.fetch"]),
        make_key(berth, "watcher", role="observer"),
    ]
    berth.write("keys.cfg", f"keys = {libconfig(keys)};")
    listen, events = (f"tcp://{link.near.address}:{port}" for port in (REQUEST_PORT, EVENT_PORT))
    settings = {
        "plugin_timeout": plugin_timeout,
        "round_timeout": "100ms",
        "bus": {"listen": listen, "events": events, "secret_key": "host.key", "keys": "keys.cfg"},
        "plugins": [{"name": name, "runs": "elsewhere"} for name in PLUGINS],
    }
    config = berth.write("berth.cfg", "".join(f"{key} = {libconfig(value)};\n" for key, value in settings.items()))
    cluster = berth.write("cluster.yaml", [flavor(), *team("default", {"cpu": 3}), node("localhost", {"cpu": 3})])
    with link.near.entered():
        berth.serve("-c", config, "-f", cluster)


def remote(berth, link, key, *command):
    address = f"tcp://{link.near.address}:{REQUEST_PORT}"
    options = ["--connect", address, "--key", f"{key}.key", "--host-key", "host.pub"]
    with link.far.entered():
        return background(berth, BINARY, *command, *options)


def health(berth):
    return {plugin["name"]: plugin["health"] for plugin in berth.ask("request.plugin.list")["plugins"]}


def submit(berth, copies, script=TRACE):
    return berth.submit("--copies", copies, "--", "sh", "-c", script)


def assert_saw_every_event_once(berth, subscriber):
    history = [(event["seq"], event["topic"]) for event in berth.history()]
    berth.until(lambda: len(subscriber.lines()) >= len(history), "the subscriber to catch up")
    seen = [(event["seq"], event["topic"]) for event in map(json.loads, subscriber.lines())]
    assert seen[: len(history)] == history


# By name: plugin_timeout, and how to tell that the cut has lasted long enough.
CUTS = {
    "briefly": ("1h", lambda berth, link: "ok" not in health(berth).values()),
    "until the plugins are dropped": ("2s", lambda berth, link: set(health(berth).values()) == {"absent"}),
    "until the connections break": ("1h", lambda berth, link: not link.near.connections() + link.far.connections()),
}


@pytest.mark.parametrize("cut", CUTS)
def test_a_link_that_is_cut_and_healed_loses_nothing(berth, link, cut):
    plugin_timeout, has_lasted = CUTS[cut]
    serve(berth, link, plugin_timeout)
    with contextlib.ExitStack() as far:
        plugins = [
            far.enter_context(remote(berth, link, "plugins", "plugin", "run", built_in(name)))
            for name in PLUGINS
        ]
        subscriber = far.enter_context(remote(berth, link, "watcher", "events", "--from", "1"))
        berth.until(lambda: health(berth) == dict.fromkeys(PLUGINS, "ok"), "the plugins to join")
        waiting = submit(berth, 2, f"{TRACE}; {GATE}; echo >> ended")
        for job in waiting:
            berth.until_state(job, "running")
        assert_saw_every_event_once(berth, subscriber)
        assert len(link.far.connections()) > len(PLUGINS)
        in_flight = submit(berth, 4)

        with link.cut():
            open_gate(berth)
            meanwhile = submit(berth, 4)
            berth.until(lambda: len(lines(berth.tmp / "ended")) == len(waiting), "commands to end beyond the cut")
            berth.until(lambda: has_lasted(berth, link), "the cut to take effect")
            assert [berth.job(job)["state"] for job in waiting + meanwhile] == ["running"] * 2 + ["pending"] * 4

        jobs = waiting + in_flight + meanwhile
        assert [berth.until_state(job, "succeeded")["attempts"] for job in jobs] == [1] * len(jobs)
        assert Counter(lines(berth.tmp / "trace")) == Counter(jobs)
        assert_saw_every_event_once(berth, subscriber)
        berth.until(lambda: health(berth) == dict.fromkeys(PLUGINS, "ok"), "every plugin to be back")
        assert [plugin.process.poll() for plugin in plugins] == [None] * len(PLUGINS)
