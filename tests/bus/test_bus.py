"""The bus as a program in another language sees it: what the host sends, and what it refuses."""

import functools
import json
import os

import jsonschema
import msgpack
import pytest
from harness import ROOT, flavor, node, receive, team

SCHEMAS = ROOT / "schemas"
TOPICS = {entry["topic"]: entry for entry in json.loads((SCHEMAS / "topics.json").read_text())}
ROUND_TOPICS = [topic for topic in TOPICS if topic.startswith("round.")]


@functools.cache
def validator(topic):
    path = SCHEMAS / "messages" / f"{topic}.json"
    schema = json.loads(path.read_text())
    store = {each.as_uri(): json.loads(each.read_text()) for each in SCHEMAS.glob("types/*.json")}
    resolver = jsonschema.RefResolver(path.as_uri(), schema, store=store)
    return jsonschema.Draft202012Validator(schema, resolver=resolver)


def validate(topic, body):
    assert topic in TOPICS
    validator(topic).validate(body)
    for inner_topic, inner_body in body.get("events", []):
        validate(inner_topic, inner_body)


def submission(requests=None, count=1, **fields):
    pod_set = {"name": "main", "count": count, "requests": {"cpu": 1000} if requests is None else requests}
    return {"submissions": [{"spec": {"namespace": "default", "queue": "a", "pod_sets": [pod_set]}, **fields}]}


@pytest.fixture
def serve(berth):
    """Starts a host where queues `a` and `b` own 2 CPUs each, and `b` takes back what it has lent."""
    reclaims = {"reclaimWithinCohort": "Any"}
    queues = [flavor(), *team("a", {"cpu": 2}, cohort="all"), *team("b", {"cpu": 2}, cohort="all", preemption=reclaims)]
    start = functools.partial(berth.serve, "--executor", "simulated", "-f", berth.write("queues.yaml", queues))
    start()
    return start


def borrow_and_reclaim(berth):
    """Takes jobs through every state, and ends them all."""
    borrowers = berth.submit("-q", "a", "--copies", 4, "--", "true")
    for job in borrowers:
        berth.until_state(job, "running")
    [owner] = berth.submit("-q", "b", "-r", "cpu=2", "--", "true")
    berth.until_state(owner, "running")
    [huge] = berth.submit("-q", "a", "-r", "cpu=4", "--", "true")
    berth.ask("request.job.hold", {"jobs": [huge]})
    berth.ask("request.job.prioritize", {"jobs": [huge], "priority": -3})
    berth.ask("request.job.release", {"jobs": [huge]})
    berth.ask("request.queue.hold", {"queues": ["a"]})
    berth.ask("request.queue.release", {"queues": ["a"]})
    berth.ask("request.job.cancel", {"jobs": [*borrowers, owner, huge]})
    berth.until(lambda: not berth.ask("request.job.list")["jobs"], "all jobs to end")


def listen(socket, heard_all):
    """Validates and collects messages until `heard_all` says so of one."""
    messages = []
    while not messages or not heard_all(*messages[-1]):
        messages.append(receive(socket))
        validate(*messages[-1])
    return messages


def test_every_topic_has_a_valid_schema():
    assert {path.stem for path in SCHEMAS.glob("messages/*.json")} == set(TOPICS)
    for path in SCHEMAS.glob("*/*.json"):
        jsonschema.Draft202012Validator.check_schema(json.loads(path.read_text()))


def test_the_schemas_refuse_a_wrong_message():
    with pytest.raises(jsonschema.ValidationError):
        validate("state.batch", {"seq": 1, "time": 1, "events": [["event.job.started", {"job": 7, "attempt": 1}]]})


def test_events_follow_the_schemas_and_equal_the_history(berth, serve):
    subscriber, first = berth.subscribe(), berth.status()["seq"] + 1
    borrow_and_reclaim(berth)
    last = berth.status()["seq"]
    messages = listen(subscriber, lambda topic, body: topic == "heartbeat" and body["seq"] >= last)

    events = [{"topic": topic, **body} for topic, body in messages if topic != "heartbeat"]
    assert [event["seq"] for event in events] == list(range(first, last + 1))
    verbs = "submitted admitted started evicted requeued deferred held released reprioritized finished".split()
    assert {event["topic"] for event in events} >= {f"event.job.{verb}" for verb in verbs}
    history = berth.history()
    assert events == history[first - 1:]
    latest = {}
    for event in history:
        assert event.get("prev", 0) == latest.get(event["topic"], 0)
        latest[event["topic"]] = event["seq"]
    assert messages[-1][1]["prev"] == latest


def test_replies_follow_the_schemas(berth, serve):
    borrow_and_reclaim(berth)
    for topic, body in [
        ("request.job.submit", submission()),
        ("request.job.list", {"all": True}),
        ("request.queue.list", {}),
        ("request.queue.hold", {"queues": ["b"]}),
        ("request.plugin.list", {}),
        ("request.host.status", {}),
        ("request.history.read", {"from": 1}),
    ]:
        validate(topic, body)
        answer, reply = berth.request(topic, body)
        assert answer == TOPICS[topic]["reply"], reply
        validate(answer, reply)


@pytest.mark.parametrize("model", [0, 2], ids=["without the state", "with the state"])
def test_what_a_plugin_hears_follows_the_schemas(berth, serve, model):
    plugin = berth.dealer()
    join = {"name": "watcher", "kind": "acts", "pid": os.getpid(), "model": model, "topics": ROUND_TOPICS}
    plugin.send_multipart([b"request.plugin.join", msgpack.packb(join)])
    messages = listen(plugin, lambda topic, body: topic.startswith("reply."))
    assert messages[-1][0] == "reply.welcome", messages
    plugin.send_multipart([b"request.plugin.ready", msgpack.packb({})])
    messages += listen(plugin, lambda topic, body: topic.startswith("reply."))
    assert messages[-1][0] == "reply.done", messages

    berth.run("apply", "-f", berth.write("node.yaml", [node("n1", {"cpu": 4})]))  # The placer answers only on nodes.
    borrow_and_reclaim(berth)
    plugin.send_multipart([b"request.host.status", msgpack.packb({})])
    messages += listen(plugin, lambda topic, body: topic == "reply.status")

    assert {topic for topic, _ in messages} >= set(ROUND_TOPICS)
    if model:
        [seq] = [body["seq"] for topic, body in messages if topic == "state.snapshot" and body.get("last")]
        for batch in (body for topic, body in messages if topic == "state.batch"):
            assert batch["seq"] == seq + 1
            seq += len(batch["events"])
        assert seq == messages[-1][1]["seq"]


def test_a_replica_of_another_model_version_is_refused(berth, serve):
    answer, reply = berth.request("request.plugin.join", {"name": "future", "kind": "acts", "model": 999})
    assert answer == "reply.error" and "999" in reply["message"]


def test_a_reply_carries_the_tag_of_its_request(berth, serve):
    client = berth.dealer()
    client.send_multipart([b"request.job.submit", msgpack.packb(submission()), b"\x00first"])
    client.send_multipart([b"request.job.submit", b"\xc1", b"second"])
    answers = {}
    for _ in range(2):
        berth.until(lambda: client.poll(100), "an answer")
        topic, _, tag = client.recv_multipart()
        answers[tag] = topic
    assert answers == {b"\x00first": b"reply.submitted", b"second": b"reply.error"}


def test_unknown_fields_are_ignored(berth, serve):
    request = {"later": {"a": [1, 2.5, None, b"\xff"]}, **submission(name="known", colour=["red"])}
    [job] = berth.ask("request.job.submit", request)["jobs"]
    assert berth.until_state(job, "running")["name"] == "known"


def test_an_integer_is_read_in_any_form_and_written_back_the_same(berth, serve):
    [job] = berth.ask("request.job.submit", submission(held=True))["jobs"]
    edges = [2**bits for bits in (5, 7, 8, 15, 16, 31, 32)]
    forms = [msgpack.packb(number) for edge in edges for number in (edge - 1, edge, -edge, -edge - 1)]
    start = b"\x82" + msgpack.packb("jobs") + msgpack.packb([job]) + msgpack.packb("priority")
    for packed in [*forms, b"\xd1\x00\x07", b"\xd3\x80" + bytes(7)]:
        number, (_, reply) = msgpack.unpackb(packed), berth.request("request.job.prioritize", start + packed)
        if -(2**31) <= number < 2**31:
            assert berth.ask("request.job.list", {"jobs": [job]})["jobs"][0]["priority"] == number
        else:
            assert reply["message"].endswith(f"not {number}")


def test_unknown_fields_of_every_form_are_passed_over(berth, serve):
    sizes = (0, 1, 2, 4, 8, 16, 31, 32, 255, 256, 65535, 65536)
    values = [form for size in sizes for form in
              ("x" * size, bytes(size), msgpack.ExtType(1, bytes(size)), [True] * size, dict.fromkeys(range(size)))]
    body = msgpack.packb({(1, 2): values, "narrow": 0.5, **submission(name="é" * 20)}, use_single_float=True)
    [job] = berth.ask("request.job.submit", body)["jobs"]
    assert berth.job(job)["name"] == "é" * 20


def nested(depth):
    return b"\x82\xa5later" + b"\x91" * depth + b"\x00" + msgpack.packb(submission())[1:]


SUBMIT = "request.job.submit"
# By name: the topic, the body, and words of which the error must have one.
BAD_REQUESTS = {
    "empty": (SUBMIT, b"", ["MessagePack", "empty", "cut short"]),
    "garbled": (SUBMIT, b"\xc1\xff\x00", ["MessagePack"]),
    "cut short": (SUBMIT, msgpack.packb(submission())[:-3], ["MessagePack", "cut short"]),
    "bytes after the end": (SUBMIT, msgpack.packb(submission()) + b"\x00", ["after", "trailing"]),
    "a list that claims four billion items": (
        SUBMIT, b"\x81\xabsubmissions\xdd\xff\xff\xff\xff", ["MessagePack", "cut short"]),
    "not a map": (SUBMIT, [1, 2], ["map"]),
    "a missing field": (SUBMIT, {}, ["submissions"]),
    "text for a number": (SUBMIT, submission(copies="many"), ["copies"]),
    "a number for text": (SUBMIT, submission(name=7), ["name"]),
    "a negative count": (SUBMIT, submission(count=-1), ["count"]),
    "a negative amount": (SUBMIT, submission({"cpu": -1}), ["cpu", "requests"]),
    "an amount past 63 bits": (SUBMIT, submission({"cpu": 2**63}), ["cpu", "requests"]),
    "a product past 63 bits": (SUBMIT, submission({"cpu": 2**62}, count=4), ["cpu"]),
    "too many copies": (SUBMIT, submission(copies=2**62), ["copies", "jobs"]),
    "nested too deeply": (SUBMIT, nested(100_000), ["nest", "deep"]),
    "oversized": (SUBMIT, submission(name="x" * (17 << 20)), ["16"]),
    "an id that is no number": ("request.job.cancel", {"jobs": ["seven"]}, ["jobs"]),
    "an id past 63 bits": ("request.job.cancel", {"jobs": [str(2**64 + 1)]}, ["jobs"]),
    "an unknown job": ("request.job.cancel", {"jobs": ["1", "4711"]}, ["4711"]),
    "an unknown queue": ("request.queue.hold", {"queues": ["a", "nowhere"]}, ["nowhere"]),
    "an unknown topic": ("request.job.polish", {}, ["request.job.polish"]),
    "an event": ("event.job.finished", {"job": "1", "state": "succeeded"}, ["event.job.finished"]),
    "a report from a client": (
        "request.job.report", {"reports": [{"job": "1", "attempt": 1, "outcome": "succeeded"}]}, ["executor"]),
    "a client asking for a record": ("request.record.fetch", {"job": "1"}, ["executor"]),
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_a_bad_request_is_refused_with_its_cause_and_changes_nothing(berth, serve, case):
    topic, body, causes = BAD_REQUESTS[case]
    berth.until_state(berth.ask(SUBMIT, submission())["jobs"][0], "running")
    seq = berth.status()["seq"]

    answer, reply = berth.request(topic, body)
    assert answer == "reply.error"
    validate(answer, reply)
    assert any(cause in reply["message"] for cause in causes), reply
    assert berth.status()["seq"] == seq
    berth.until_state(berth.ask(SUBMIT, submission())["jobs"][0], "running")


@pytest.mark.parametrize("frames", [[], [b"\x80", b"tag", b"more"]], ids=["too few", "too many"])
def test_a_request_with_the_wrong_number_of_frames_is_refused(berth, serve, frames):
    client = berth.dealer()
    client.send_multipart([b"request.host.status", *frames])
    answer, reply = receive(client)
    assert answer == "reply.error" and "frame" in reply["message"]


def test_a_repeated_key_gives_the_same_jobs_even_after_a_crash(berth, serve):
    request = {**submission(copies=3), "key": "once"}
    jobs = berth.ask(SUBMIT, request)["jobs"]
    assert berth.ask(SUBMIT, request)["jobs"] == jobs
    for end in (berth.kill, berth.stop):
        end()
        serve()
        assert berth.ask(SUBMIT, request)["jobs"] == jobs
    assert [job["id"] for job in berth.ask("request.job.list")["jobs"]] == jobs
    assert set(berth.ask(SUBMIT, {**request, "key": "another"})["jobs"]).isdisjoint(jobs)
