"""exec-simulated starts nothing, and ends jobs by the clock."""

import pytest
from local_jobs import events_of, serve


def simulate(berth, **queue):
    serve(berth, "--executor", "simulated", **queue)


def test_a_job_succeeds_after_its_duration_and_its_command_is_never_run(berth):
    simulate(berth)
    (id,) = berth.submit("--duration", "100ms", "--", "touch", "ran")
    job = berth.until_state(id, "succeeded")
    assert job["ended"] - job["started"] >= 100 and job["exit_code"] == 0
    assert events_of(berth, id) == ["submitted", "admitted", "started", "finished"]
    assert not (berth.tmp / "ran").exists()


def test_a_job_without_a_duration_runs_until_it_is_cancelled(berth):
    simulate(berth)
    (endless,) = berth.submit("--", "true")
    berth.run("wait", *berth.submit("--duration", "50ms", "--", "true"))
    assert berth.job(endless)["state"] == "running"
    berth.run("cancel", endless)
    berth.until_state(endless, "cancelled")


def test_a_short_job_does_not_wait_for_a_long_one_that_started_earlier(berth):
    simulate(berth)
    (long,) = berth.submit("--duration", "1h", "--", "true")
    berth.until_state(long, "running")
    berth.run("wait", *berth.submit("--duration", "10ms", "--copies", 9, "--", "true"))
    assert berth.job(long)["state"] == "running"


@pytest.mark.parametrize("duration, state", [("0", "failed"), ("1h", "failed"), ("50ms", "succeeded")])
def test_the_time_limit_ends_only_a_job_that_would_outlast_it(berth, duration, state):
    simulate(berth)
    (id,) = berth.submit("--duration", duration, "--time-limit", "50ms", "--", "true")
    job = berth.until_state(id, state)
    assert ("time limit" in job.get("reason", "")) == (state == "failed")


def test_an_evicted_job_stops_at_once_and_runs_again(berth):
    simulate(berth, quota={"cpu": 1}, preemption={"withinClusterQueue": "LowerPriority"})
    (low,) = berth.submit("--duration", "1h", "--", "true")
    berth.until_state(low, "running")
    berth.run("wait", *berth.submit("--priority", 10, "--duration", "10ms", "--", "true"))
    assert berth.until_state(low, "running")["attempts"] == 2


def test_a_duration_counts_from_the_start_across_a_restart(berth):
    simulate(berth)
    (id,) = berth.submit("--duration", "1s", "--", "true")
    started = berth.until(lambda: berth.job(id).get("started"), "the start")
    berth.kill()
    simulate(berth)
    job = berth.until_state(id, "succeeded")
    assert (job["started"], job["attempts"]) == (started, 1)
    assert job["ended"] >= started + 1000
