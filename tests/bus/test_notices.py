"""Topics that plugins add."""

import pytest
from harness import BUILD, ask, skip_to


def serve(berth, topic="ext.lab.ended"):
    entry = f'{{ name = "herald"; path = "{BUILD}/tests/herald.so"; settings = {{ topic = "{topic}"; }}; }}'
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", f"plugins = ({entry});"))


def join(berth, name, *notices):
    socket = berth.dealer()
    assert ask(socket, "request.plugin.join", name=name, kind="acts", notices=notices)[0] == "reply.welcome"
    assert ask(socket, "request.plugin.ready")[0] == "reply.done"
    return socket


def test_a_notice_reaches_subscribers_and_the_plugins_that_listen_for_it(berth):
    serve(berth)
    subscriber, listener = berth.subscribe(), join(berth, "listener", "ext.lab.")
    berth.submit("--name", "train", "--duration", "1ms")
    notice = {"topic": "ext.lab.ended", "from": "herald", "fields": {"job": "train"}}
    assert skip_to(subscriber, "ext.") == ("ext.lab.ended", notice)
    assert skip_to(listener, "notice") == ("notice", notice)


def test_a_plugin_hears_only_the_topics_that_it_listens_for(berth):
    serve(berth)
    speaker = join(berth, "speaker")
    for topic in ("ext.other.hello", "ext.lab.hello"):
        assert ask(speaker, "request.notice.publish", topic=topic, fields={"text": "hi"})[0] == "reply.done"
    berth.until(lambda: "heard ext.lab.hello from speaker: hi" in berth.log(), "the notice")
    assert "ext.other" not in berth.log()


@pytest.mark.parametrize("topic", ["event.job.finished", "heartbeat", "ext.", "ext.lab", "ext.lab.a b", "ext.a.b\n"])
def test_a_topic_that_is_not_a_plugins_own_is_refused(berth, topic):
    berth.serve("--executor", "simulated")
    answer, refusal = ask(join(berth, "speaker"), "request.notice.publish", topic=topic)
    assert (answer, refusal["code"]) == ("reply.error", "denied") and "ext.AUTHOR.NAME" in refusal["message"]


def test_a_refused_notice_shows_in_the_log(berth):
    serve(berth, "event.job.finished")
    berth.submit("--duration", "1ms")
    berth.until(lambda: "is no topic for a plugin" in berth.log(), "the refusal")


def test_a_large_notice_and_a_clients_notice_are_refused(berth):
    berth.serve("--executor", "simulated")
    large = ask(join(berth, "speaker"), "request.notice.publish", topic="ext.a.b", fields={"text": "x" * 70000})
    assert large[1]["code"] == "limit"
    assert berth.request("request.notice.publish", {"topic": "ext.a.b"})[1]["code"] == "denied"
