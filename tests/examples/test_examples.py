"""The programs in examples/ do what they say."""

import re
import sys
from pathlib import Path

import msgpack
import zmq
from background import background
from harness import BINARY, ROOT, TIMEOUT, flavor, team

SUBSCRIBER = ROOT / "examples" / "subscriber.py"


def test_the_subscriber_follows_events_without_a_gap(berth):
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", [flavor(), *team("default")]))
    with background(berth, sys.executable, SUBSCRIBER) as subscriber:
        berth.until(lambda: berth.submit("--hold") and subscriber.lines(), "the subscription to take hold")
        ids = berth.submit("--copies", 20, "--duration", "1ms")
        berth.run("wait", *ids)
        last = berth.history()[-1]["seq"]
        berth.until(lambda: int(subscriber.lines()[-1].split()[0]) >= last, "the last event")
        seen = [line.split() for line in subscriber.lines()]
    assert [int(fields[0]) for fields in seen] == list(range(int(seen[0][0]), int(seen[-1][0]) + 1))
    assert {fields[2] for fields in seen if fields[1] == "event.job.finished"} == set(ids)


def test_the_subscriber_notices_a_gap(berth):
    berth.state_dir.mkdir()
    with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
        publisher.linger = 0
        publisher.bind(f"ipc://{berth.state_dir}/events.sock")
        with background(berth, sys.executable, SUBSCRIBER) as subscriber:
            assert publisher.poll(TIMEOUT * 1000)
            for seq in (7, 8, 10):
                publisher.send_multipart([b"event.job.held", msgpack.packb({"seq": seq, "job": "1"})])
            assert subscriber.wait() == 1
            assert "gap after event 8" in subscriber.err()


def test_the_demo_borrows_reclaims_and_cleans_up(berth):
    with background(berth, "bash", ROOT / "examples" / "demo" / "run.sh", BINARY) as demo:
        assert demo.wait() == 0, demo.out() + demo.err()
        shown = demo.out()
    assert re.search(r"vision .* cpu +2 +4 +2 ", shown), "vision borrows 2 CPUs"
    assert "InCohortReclamation" in shown
    assert re.search(r"saved step (\d+)\n.*resuming from step \1\n", shown, re.DOTALL)
    assert shown.count(" succeeded ") == 4
    assert not Path(re.search(r"BERTH_STATE_DIR=(\S+)", shown)[1]).parent.exists()


def test_the_cloud_demo_fills_a_block_falls_back_and_drains(berth):
    berth.env["PYTHON"] = sys.executable
    with background(berth, "bash", ROOT / "examples" / "demo-cloud" / "run.sh", BINARY) as demo:
        assert demo.wait() == 0, demo.out() + demo.err()
        shown = demo.out()
    assert re.search("upcoming.*InsufficientInstanceCapacity.*job.warned.*BlockEnding.*expired", shown, re.DOTALL)
    assert re.search(r"^http://127.0.0.1:\d+/login\?ticket=\S+$", shown, re.MULTILINE)
    usage = shown.split("$ berth usage")[1]
    assert set(re.findall(r"^research +\S+ +(\S+)", usage, re.MULTILINE)) == {"block", "spot", "on-demand"}
    assert not Path(re.search(r"BERTH_STATE_DIR=(\S+)", shown)[1]).parent.exists()
