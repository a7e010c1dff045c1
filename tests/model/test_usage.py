"""berth usage. Expected figures are worked out from the times in the events, so no test depends on speed."""

import csv
import io

import pytest
from cloud import BLOCK, block, on_demand
from harness import flavor, team

HOUR = 3600e3


def hours_run(berth, id):
    job = berth.until_state(id, "succeeded")
    return (job["ended"] - job["started"]) / HOUR


def serve_teams(berth, *args):
    quota = {"cpu": 64, "nvidia.com/gpu": 16}
    manifests = berth.write("queues.yaml", [flavor(), *team("a", quota), *team("b", quota)])
    berth.serve("-f", manifests, "--executor", "simulated", *args)


def test_hours_are_counted_by_queue_and_can_be_summed(berth):
    serve_teams(berth)
    [a] = berth.submit("-q", "a", "-r", "cpu=2,nvidia.com/gpu=4", "--pods", 2, "--duration", "50ms")
    [b] = berth.submit("-q", "b", "-r", "nvidia.com/gpu=0.5", "--duration", "50ms")
    a, b = hours_run(berth, a), hours_run(berth, b)
    rows = {row["queue"]: (row["gpu_hours"], row["cpu_hours"], row["cost"]) for row in berth.json("usage")["accounts"]}
    assert rows == {"a": pytest.approx((8 * a, 4 * a, 0)), "b": pytest.approx((0.5 * b, b, 0))}
    [total] = berth.json("usage", "--by", "flavor")["accounts"]
    assert (total["flavor"], total["gpu_hours"]) == ("default", pytest.approx(8 * a + 0.5 * b))
    assert "queue" not in total
    assert berth.run("usage", "--by", "team", check=False).returncode == 2


def test_a_running_job_counts_so_far(berth):
    serve_teams(berth)
    berth.submit("-q", "a", "-r", "nvidia.com/gpu=1")
    [first] = berth.until(lambda: berth.json("usage")["accounts"], "an account")
    berth.until(lambda: berth.json("usage")["accounts"][0]["gpu_hours"] > first["gpu_hours"], "the hours to grow")


def test_the_sums_outlast_forgotten_jobs_and_a_restart_from_a_snapshot(berth):
    config = berth.write("berth.cfg", "retained_jobs = 1; snapshot_events = 1;")
    serve_teams(berth, "-c", config)
    expected = sum(hours_run(berth, *berth.submit("-q", "a", "--duration", "10ms")) for _ in range(4))
    berth.kill()
    serve_teams(berth, "-c", config)
    assert len(berth.json("jobs", "--all")) == 1
    assert [row["cpu_hours"] for row in berth.json("usage")["accounts"]] == [pytest.approx(expected)]


def test_a_job_pays_for_its_part_of_a_node_and_the_pool_for_all_of_it(berth, cloud):
    cloud.serve([on_demand(price=40.0, idle_time="10ms")])
    ran = hours_run(berth, *berth.submit("-q", "main", "-r", "nvidia.com/gpu=2", "--duration", "100ms"))

    def times():
        return {event["instance"]["phase"]: event["time"] for event in berth.history("event.instance.")}

    berth.until(lambda: "off" in times(), "the machine to be released")
    lived = (times()["off"] - times()["booting"]) / HOUR
    usage = berth.json("usage")
    assert [row["cost"] for row in usage["accounts"]] == [pytest.approx(40 * ran / 4)]
    [bill] = usage["bills"]
    assert (bill["prepaid"], bill["cost"]) == (False, pytest.approx(40 * lived))
    assert bill["idle_node_hours"] == pytest.approx(lived - ran / 4)


def test_an_open_block_that_nobody_uses_is_idle_prepaid_time(berth, cloud):
    cloud.ec2.block(BLOCK, count=2)
    cloud.serve([block(price=30.0)])

    def paid():
        return [bill for bill in berth.json("usage")["bills"] if bill["node_hours"]]

    [bill] = berth.until(paid, "the block to be paid for")
    opened = next(event["time"] for event in berth.history("event.block.") if event["block"]["phase"] == "open")
    idle = 2 * (bill["time"] - opened) / HOUR
    assert bill["prepaid"]
    assert (bill["idle_node_hours"], bill["idle_gpu_hours"], bill["cost"]) == pytest.approx((idle, 8 * idle, 30 * idle))
    assert [row["kind"] for row in csv.DictReader(io.StringIO(berth.run("usage", "-o", "csv").stdout))] == ["block"]


def test_a_name_stays_text_in_a_spreadsheet(berth):
    name = '=cmd("a,b")'
    quota = {"resources": ["cpu"], "flavors": [{"flavor": "default", "nominal": {"cpu": 1000}}]}
    berth.serve("--executor", "simulated")
    berth.ask("request.config.apply", {"config": {"queues": [{"name": name, "weight": 1, "groups": [quota]}]}})
    ran = hours_run(berth, *berth.submit("-q", name, "--duration", "10ms"))
    [row] = csv.DictReader(io.StringIO(berth.run("usage", "-o", "csv").stdout))
    assert (row["queue"], float(row["cpu_hours"])) == ("'" + name, pytest.approx(ran, abs=1e-9))
