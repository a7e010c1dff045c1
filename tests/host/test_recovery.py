"""Jobs outlive their host: none is lost, none runs twice, and no quota stays charged."""

import os
import random
import signal
import time
from collections import Counter

import msgpack
import pytest
from harness import BUILD, SOAK, receive
from local_jobs import (
    GATE, NOTE_CHILD, NOTE_SELF, events_of, is_dead, lines, log, open_gate, pid_of, serve, shell, shim_of, stat, used,
)
from stores import is_shared, on_both, on_both_in_a_soak

GPU = "nvidia.com/gpu"


@on_both
@pytest.mark.parametrize("end, flags", [("kill", []), ("stop", []), ("kill", ["--isolate"])])
def test_a_running_job_is_adopted_by_the_next_host(berth, end, flags):
    serve(berth, *flags)
    id = shell(berth, f"echo before; {NOTE_SELF}; {GATE}; echo after; exit 5")
    pid_of(berth, id)
    getattr(berth, end)()
    serve(berth, *flags)
    berth.until_state(id, "running")
    open_gate(berth)
    job = berth.until_state(id, "failed")
    assert (job["exit_code"], job["attempts"]) == (5, 1)
    assert log(berth, id) == ["before", "after"]


@on_both_in_a_soak
def test_an_adopted_job_can_be_cancelled(berth):
    serve(berth)
    id = shell(berth, f"{NOTE_SELF}; {GATE}")
    pid = pid_of(berth, id)
    berth.kill()
    serve(berth)
    berth.run("cancel", id)
    berth.until_state(id, "cancelled")
    assert is_dead(pid)


@on_both
def test_a_job_that_ends_while_no_host_runs_keeps_its_outcome(berth):
    serve(berth)
    id = shell(berth, f"{NOTE_SELF}; {GATE}; echo done")
    shim = shim_of(pid_of(berth, id))
    berth.kill()
    open_gate(berth)
    berth.until(lambda: is_dead(shim), "the job to end")
    serve(berth)
    assert berth.until_state(id, "succeeded")["attempts"] == 1
    assert log(berth, id) == ["done"]


@on_both_in_a_soak
def test_a_job_that_is_done_before_the_signal_reaches_it_is_not_run_again(berth):
    serve(berth)
    id = shell(berth, f"{NOTE_SELF}; {GATE}")
    pid = pid_of(berth, id)
    shim = shim_of(pid)
    berth.until_state(id, "running")
    os.kill(shim, signal.SIGSTOP)
    try:
        berth.run("hold", id)
        berth.until_state(id, "stopping")
        open_gate(berth)
        berth.until(lambda: is_dead(pid), "the job to end")
    finally:
        os.kill(shim, signal.SIGCONT)
    assert berth.until_state(id, "succeeded")["attempts"] == 1


@on_both_in_a_soak
@pytest.mark.parametrize("on_term", ["-", "'exit 0'"], ids=["dies", "exits-cleanly"])
def test_a_job_that_a_shutdown_of_the_machine_ends_runs_again(berth, on_term):
    serve(berth)
    id = shell(berth, f"[ $BERTH_ATTEMPT = 2 ] && exit; trap {on_term} TERM; {NOTE_SELF}; {GATE}")
    pid = pid_of(berth, id)
    shim = shim_of(pid)
    berth.until_state(id, "running")
    berth.stop()
    # As systemd does it: all are stopped and signalled, and the pod may well die before the shim runs again.
    os.kill(shim, signal.SIGSTOP)
    try:
        berth.until(lambda: stat(shim)[0] == "T", "the shim to stop")
        for each in (shim, pid):
            os.kill(each, signal.SIGTERM)
        berth.until(lambda: is_dead(pid), "the pod to die")
    finally:
        os.kill(shim, signal.SIGCONT)
    serve(berth)
    assert berth.until_state(id, "succeeded")["attempts"] == 2


@on_both_in_a_soak
def test_the_time_limit_holds_while_no_host_runs(berth):
    serve(berth)
    id = shell(berth, f"trap '' TERM; {GATE}", "--time-limit", "1s", "--grace", "10ms")
    berth.until(lambda: berth.job(id)["started"], "the start")
    berth.kill()
    claim = berth.state_dir / "run" / f"{id}.1.claim"
    # On a slow machine the host has seen the end already, and has removed the claim.
    berth.until(lambda: not claim.exists() or "timed-out" in claim.read_text(), "the time limit")
    serve(berth)
    assert "time limit" in berth.until_state(id, "failed")["reason"]


@on_both
def test_an_attempt_lost_while_no_host_runs_is_never_started_again_under_its_number(berth):
    serve(berth)
    id = shell(berth, f"echo $BERTH_ATTEMPT >> runs; [ $BERTH_ATTEMPT = 2 ] && exit; sleep 600 & {NOTE_CHILD}; wait")
    child = pid_of(berth, id)
    berth.kill()
    os.kill(shim_of(child), signal.SIGKILL)
    serve(berth)
    berth.until_state(id, "succeeded")
    assert lines(berth.tmp / "runs") == ["1", "2"]
    assert is_dead(child)


@on_both_in_a_soak
def test_a_job_that_is_always_rejected_backs_off_and_fails_and_the_next_one_starts(berth):
    serve(berth, "-c", berth.write("berth.cfg", 'max_failed_starts = 3; start_backoff = "100ms";'), quota={"cpu": 1})
    (bad,) = berth.submit("--priority", 10, "--", "no-such-program")
    good = shell(berth, "true")
    berth.until_state(good, "succeeded")
    job = berth.until_state(bad, "failed")
    requeued = berth.history("event.job.requeued")
    assert job["attempts"] == len(requeued) + 1 == 3
    for reason in [job["reason"], *(event["failure"] for event in requeued)]:
        assert 'cannot run "no-such-program": No such file or directory' in reason
    assert all(event["not_before"] > event["time"] for event in requeued)
    assert used(berth, "cpu") == 0


@on_both_in_a_soak
def test_a_job_evicted_across_a_restart_frees_its_quota_and_is_requeued_once(berth):
    serve(berth, quota={GPU: 16})
    id = shell(berth, f"trap 'touch asked' TERM; {NOTE_SELF}; {GATE}", "-r", f"{GPU}=16")
    shim = shim_of(pid_of(berth, id))
    berth.run("hold", id)
    berth.until((berth.tmp / "asked").exists, "the signal")
    assert used(berth, GPU) == 16_000
    berth.kill()
    open_gate(berth)
    berth.until(lambda: is_dead(shim), "the job to stop")
    serve(berth, quota={GPU: 16})
    berth.until_state(id, "pending")
    assert used(berth, GPU) == 0
    berth.run("release", id)
    assert berth.until_state(id, "succeeded")["attempts"] == 2
    assert events_of(berth, id).count("requeued") == 1


@on_both
def test_after_a_restart_only_the_running_job_is_charged_and_exactly_one_more_starts(berth):
    serve(berth, quota={GPU: 8})
    running, cancelled, first, second = berth.submit("-r", f"{GPU}=4", "--copies", 4, "--", "sh", "-c", GATE)
    berth.until_state(running, "running")
    berth.until_state(cancelled, "running")
    berth.ask("request.queue.hold", {"queues": ["default"]})
    berth.run("cancel", cancelled)
    berth.until_state(cancelled, "cancelled")
    berth.kill()
    serve(berth, quota={GPU: 8})
    assert used(berth, GPU) == 4000
    berth.ask("request.queue.release", {"queues": ["default"]})
    berth.until_state(first, "running")
    assert [berth.job(id)["state"] for id in (running, second)] == ["running", "pending"]
    assert used(berth, GPU) == 8000
    assert [event["job"] for event in berth.history("event.job.admitted")] == [running, cancelled, first]


@on_both_in_a_soak
def test_a_child_that_a_killed_host_had_just_forked_does_not_keep_the_next_host_out(berth):
    config = f'plugins = ({{ name = "forker"; path = "{BUILD}/tests/forker.so"; runs = "host"; }});'
    linger = berth.write("linger", "")
    try:
        serve(berth, "--executor", "simulated", "-c", berth.write("berth.cfg", config))
        berth.kill()
        serve(berth, "--executor", "simulated")
        berth.run("wait", *berth.submit("--duration", "1ms"))
    finally:
        os.remove(linger)


def submit_until(berth, moment, rng, answered):
    """Keeps submissions in flight until the moment, kills the host, and returns the ids that it acknowledged.

    If `answered`, there is one of those at least, however slow the machine."""
    client, acknowledged, sent = berth.dealer(), [], 0
    while not sent or time.monotonic() < moment:
        script = f"echo $BERTH_JOB_ID >> runs; sleep {rng.choice([0, 0, 0.01, 0.1])}"
        submission = {
            "spec": {
                "namespace": "default",
                "queue": "default",
                "pod_sets": [{"name": "main", "count": 1, "requests": {"cpu": 1000}}],
            },
            "commands": [{"argv": ["/bin/sh", "-c", script]}],
        }
        request = {"submissions": [submission], "directory": str(berth.tmp)}
        client.send_multipart([b"request.job.submit", msgpack.packb(request)])
        sent += 1
        time.sleep(max(0, min(rng.uniform(0, 0.02), moment - time.monotonic())))
    if answered:
        berth.until(lambda: client.poll(0), "an answer")
    berth.kill()
    while client.poll(0):
        topic, reply = receive(client)
        assert topic == "reply.submitted", reply
        acknowledged += reply["jobs"]
    client.close()
    return acknowledged


@on_both
def test_killing_the_host_at_random_moments_loses_no_job_and_runs_none_twice(berth):
    seed = int(os.environ.get("BERTH_SEED", 1))
    print(f"BERTH_SEED={seed}")
    rng, acknowledged = random.Random(seed), []
    # On PostgreSQL each restart waits for the lease of the host before.
    for kill in range(int(os.environ.get("BERTH_SOAK_KILLS", 6 if is_shared(berth) and not SOAK else 50))):
        serve(berth, quota={"cpu": 8})
        acknowledged += submit_until(berth, time.monotonic() + rng.uniform(0, 0.15), rng, answered=kill % 5 == 0)
    serve(berth, quota={"cpu": 8})
    berth.until(lambda: not berth.json("jobs"), "all jobs to end")

    jobs = berth.json("jobs", "--all")
    assert acknowledged and len(set(acknowledged)) == len(acknowledged)
    assert set(acknowledged) <= {job["id"] for job in jobs}
    assert {job["state"] for job in jobs} == {"succeeded"}
    # A new leader passes over an attempt of which it finds no trace.
    assert is_shared(berth) or {job["attempts"] for job in jobs} == {1}
    assert Counter(lines(berth.tmp / "runs")) == Counter(job["id"] for job in jobs)
    assert used(berth, "cpu") == 0
    berth.until(lambda: not os.listdir(berth.state_dir / "run"), "the run files to go")
