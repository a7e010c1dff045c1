"""Seeing the stages talk: their topics, a job's trace, and a candidate in their shadow."""

import json
import subprocess

import zmq
from background import frozen
from harness import BINARY, flavor, node, receive, team
from test_bad_stages import PICKY, PREEMPTS, plugins, submit

CLUSTER = [flavor(nodeLabels={"a": "b"}), *team("a", {"cpu": 8}), *team("b", {"cpu": 8}),
           *(node(name, {"cpu": 4}, {"a": "b"}) for name in ("n1", "n2"))]
TOPICS = ["round.open", "round.heads", "round.proposals", "round.decisions", "round.placements"]


def serve(berth):
    berth.serve("--executor", "simulated", "-f", berth.write("cluster.yaml", CLUSTER))


def run_one(berth, name="job"):
    job = submit(berth, "a", name)
    berth.until_state(job, "running")
    return job


def report(berth, stage, condition):
    return berth.until(lambda: condition(found := berth.json("plugin", "shadow", stage)) and found, "the report")


def test_a_subscriber_hears_every_stage_and_is_told_that_it_is_not_durable(berth):
    serve(berth)
    socket = berth._socket(zmq.SUB, "events.sock")
    socket.subscribe(b"round.")
    socket.subscribe(b"heartbeat")
    receive(socket)
    run_one(berth)
    heard = []
    while len(heard) < len(TOPICS):
        heard += [message for message in [receive(socket)] if message[0] != "heartbeat"]
    assert [topic for topic, _ in heard] == TOPICS and all(body["durable"] is False for _, body in heard)
    assert heard[1][1]["heads"][0]["job"] == "1"


def test_events_follows_rounds(berth):
    serve(berth)
    lines = berth.tmp / "lines"
    with lines.open("w") as out, subprocess.Popen([BINARY, "events", "round.dec"], env=berth.env, stdout=out) as reader:
        try:
            berth.until(lambda: submit(berth, "a", "job", "--duration", "1ms") and "\n" in lines.read_text(), "a line")
        finally:
            reader.terminate()
    first = json.loads(lines.read_text().splitlines()[0])
    assert (first["topic"], first["durable"]) == ("round.decisions", False)


def test_trace_shows_what_each_stage_said_of_one_job(berth):
    serve(berth)
    run_one(berth)
    job = run_one(berth)
    remarks = berth.json("trace", job)
    assert [remark["topic"] for remark in remarks] == TOPICS[1:]
    assert {json.loads(remark["said"])["job"] for remark in remarks} == {job}
    assert "place" in berth.run("trace", job).stdout


def test_a_shadow_is_compared_changes_nothing_and_can_be_promoted(berth):
    serve(berth)
    berth.run("plugin", "shadow", "placer", "placer", "--set", "policy=spread")
    first, second = run_one(berth), run_one(berth)
    found = report(berth, "placer", lambda found: found["answers"] == 2)
    [difference] = found["differences"]
    assert difference["job"] == second and "n1" in difference["live"] and "n2" in difference["shadow"]
    assert found["mean_us"] > 0 and "1 differ" in berth.run("plugin", "shadow", "placer").stdout

    def node_of(job):
        return berth.job(job)["pod_sets"][0]["places"][0]["node"]

    assert node_of(first) == node_of(second)
    berth.run("plugin", "swap", "placer")
    assert node_of(run_one(berth)) != node_of(first) and "placer-shadow" not in plugins(berth)


def test_an_equal_shadow_of_each_stage_never_differs(berth):
    serve(berth)
    berth.run("apply", "-f", berth.write("a.yaml", team("a", {"cpu": 2}, preemption=PREEMPTS)))
    stages = "fair-share", "flavor-assigner", "preemptor", "placer"
    for stage in stages:
        berth.run("plugin", "shadow", stage, stage)
    for priority in range(5):
        berth.until_state(submit(berth, "a", "job", "--priority", priority), "running")
    for stage in stages:
        found = report(berth, stage, lambda found: found["answers"] >= 3)
        assert (found["differing"], found["faults"]) == (0, 0), found


def test_a_shadow_that_fails_crashes_or_freezes_holds_up_no_round(berth):
    serve(berth)
    berth.run("plugin", "shadow", "fair-share", PICKY)
    run_one(berth, "error")
    assert "cannot stand" in report(berth, "fair-share", lambda found: found["faults"])["fault"]
    with frozen(plugins(berth)["fair-share-shadow"]["pid"]):
        run_one(berth)
    run_one(berth, "crash")
    run_one(berth)
    assert "will be run again" not in berth.log() and not berth.history("event.job.sidelined")
    berth.until(lambda: berth.run("plugin", "unload", "fair-share-shadow", check=False).returncode == 0, "it to go")
    assert "has no shadow" in berth.run("plugin", "swap", "fair-share", check=False).stderr
