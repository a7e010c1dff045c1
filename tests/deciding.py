"""Takes the place of fair-share on the bus, to make a decision that the test has written out."""

import msgpack
from harness import receive


def exchange(socket, topic, body, awaited):
    socket.send_multipart([topic.encode(), msgpack.packb(body)])
    while (message := receive(socket))[0] != awaited:
        assert message[0] != "reply.error", message
    return message[1]


def decide(berth, stamp=None, **decisions):
    """Joins in place of fair-share, ends one round with these decisions, and takes no part in later ones."""
    plugin, me = berth.dealer(), {"name": "wrong", "kind": "decides"}
    exchange(plugin, "request.plugin.join", {**me, "topics": ["round.open", "round.proposals"]}, "reply.welcome")
    opened = exchange(plugin, "request.plugin.ready", {}, "round.open")
    result = {"stamp": {**opened["stamp"], **(stamp or {})}, **decisions}
    plugin.send_multipart([b"round.decisions", msgpack.packb(result)])
    exchange(plugin, "request.plugin.join", me, "reply.welcome")


def given(count=1, **fields):
    return {"count": count, "flavors": {"cpu": "default"}, **fields}


def admission(job, *pod_sets):
    return {"job": job, "pod_sets": list(pod_sets or [given()])}


def eviction(by, *victims):
    return {"by": by, "victims": [{"job": victim, "reason": "InClusterQueue"} for victim in victims]}
