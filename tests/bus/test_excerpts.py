"""What a plugin that is `admitted_only` is told: of a job from its admission until it leaves, and of no other."""

import msgpack
import pytest
from harness import ask, flavor, receive, team
from test_bus import validate


@pytest.fixture(autouse=True)
def host(berth):
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", [flavor(), *team("a", {"cpu": 2})]))


def join(berth, **more):
    plugin, request = berth.dealer(), {"name": "thin", "kind": "acts", "model": 2, "admitted_only": True, **more}
    return plugin, ask(plugin, "request.plugin.join", **request)


def until_idle(berth, plugin):
    """The excerpts up to a heartbeat of the present state."""
    seq, excerpts = berth.status()["seq"], []
    while (message := receive(plugin))[0] != "heartbeat" or message[1]["seq"] < seq:
        validate(*message)
        assert message[0] != "state.batch"
        excerpts += [message[1]] * (message[0] == "state.excerpt")
    assert excerpts[-1]["seq"] == message[1]["seq"]
    return excerpts


def test_it_gets_the_admitted_jobs_and_their_events_and_nothing_of_those_that_wait(berth):
    first, second, third, fourth = berth.submit("-q", "a", "--name", "copy", "--copies", 4, "--", "true")
    berth.until_state(second, "running")
    plugin, _ = join(berth)
    topic, snapshot = receive(plugin)
    assert topic == "state.snapshot" and snapshot["last"]
    assert sum(1 + image.get("copies", 0) for image in snapshot["jobs"]) == 2
    plugin.send_multipart([b"request.plugin.ready", msgpack.packb({})])

    berth.run("cancel", fourth)
    berth.run("cancel", first)
    berth.until_state(third, "running")
    berth.submit("-q", "a", "--", "true")
    excerpts = until_idle(berth, plugin)
    entries = [entry for excerpt in excerpts for entry in excerpt["entries"]]
    assert [(topic.rpartition(".")[2], body["job"]) for topic, body in (entry["event"] for entry in entries)] == [
        ("cancelling", first), ("finished", first), ("admitted", third), ("started", third)
    ]
    assert (entries[2]["name"], entries[2]["like"]) == ("copy", second)
    assert excerpts[0]["after"] <= snapshot["seq"]
    assert [each["after"] for each in excerpts[1:]] == [each["seq"] for each in excerpts[:-1]]


@pytest.mark.parametrize("part", [{"kind": "decides"}, {"topics": ["round.decisions"]}], ids=str)
def test_a_plugin_that_takes_part_in_rounds_is_refused(berth, part):
    topic, refusal = join(berth, **part)[1]
    assert topic == "reply.error" and "admitted_only" in refusal["message"]
