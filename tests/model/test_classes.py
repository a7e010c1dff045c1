"""A job follows the class that its priority came from, and priorities have 32 bits."""

import os
import signal

import pytest
from cluster import pod_set, settle, submission
from test_backfill import last_snapshot


def config(berth, value):
    return berth.write("berth.cfg", f"""snapshot_events = 1;
        queues = ({{ name = "default"; quota = "cpu=1"; }});
        priority_classes = ({{ name = "sweep"; value = {value}; }}, {{ name = "daily"; value = 20; }});""")


def priorities(berth):
    return [job.get("priority", 0) for job in settle(berth)]


@pytest.mark.parametrize("how", ["apply", "reload", "restart"])
def test_jobs_follow_their_class_unless_their_priority_was_set_by_hand(berth, how):
    berth.serve("--executor", "simulated", "-c", config(berth, 10))
    *_, by_hand = berth.submit("--priority-class", "sweep", "--copies", 4)
    berth.submit("--priority-class", "daily")
    berth.submit("--priority-class", "sweep", "--priority", 10)
    berth.ask("request.job.prioritize", {"jobs": [by_hand], "priority": 10})
    assert [job["state"] for job in settle(berth)].count("running") == 1
    if how == "apply":
        berth.ask("request.config.apply", {"config": {"priority_classes": [{"name": "sweep", "value": 30}]}})
    elif how == "reload":
        config(berth, 30)
        os.kill(berth.pid, signal.SIGHUP)
        berth.until(lambda: "reloaded" in berth.log(), "the reload")
    else:
        seq = berth.status()["seq"]
        berth.until(lambda: berth.run("cancel", *berth.submit("--hold")) and last_snapshot(berth) >= seq, "a snapshot")
        berth.stop()
        berth.serve("--executor", "simulated", "-c", config(berth, 30))
    assert priorities(berth) == [30, 30, 30, 10, 20, 10]


@pytest.mark.parametrize("value", [2**31, -(2**31) - 1])
def test_a_priority_past_32_bits_is_refused(berth, value):
    berth.serve("--executor", "simulated", "-c", config(berth, 10))
    jobs = berth.submit("--priority", 2**31 - 1)
    for topic, body in [
        ("job.submit", {"submissions": [submission("default", pod_set({"cpu": 1}), priority=value)]}),
        ("job.prioritize", {"jobs": jobs, "priority": value}),
        ("config.apply", {"config": {"priority_classes": [{"name": "x", "value": value}]}}),
        ("config.apply", {"config": {"pod_priority_classes": [{"name": "x", "value": value}]}}),
        ("config.apply", {"config": {"queues": [{"name": "x", "weight": 1, "priority_offset": value}]}}),
    ]:
        answer, reply = berth.request(f"request.{topic}", body)
        assert answer == "reply.error" and "must be from -2147483648 to 2147483647" in reply["message"]
    assert priorities(berth) == [2**31 - 1]
