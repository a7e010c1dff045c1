"""Retries, requeueing, a job's attempts, and nodes that fail job after job."""

import pytest
from by_hand import ByHand, cluster


def show(berth, job):
    return berth.ask("request.job.show", {"job": job})


def drained(berth):
    nodes = berth.ask("request.node.list")["nodes"]
    return {node["name"]: node.get("reason") for node in nodes if node["state"] != "ready"}


def test_each_retry_takes_another_node_until_there_is_none(berth):
    hand = ByHand(berth, cluster(3) + "snapshot_events = 1;")
    job = hand.submit("--retries", 4)
    nodes = hand.end(job, 3) + hand.end(job, 3)
    hand.restart()
    nodes += hand.end(job, 3) + hand.end(job, 3) + hand.end(job, 5)
    assert len(set(nodes[:3])) == 3 and nodes[2] != nodes[3] != nodes[4]
    shown = show(berth, job)
    assert (shown["job"]["state"], shown["job"]["exit_code"], shown["job"]["retried"]) == ("failed", 5, 4)
    assert [(each["nodes"], each["exit_code"]) for each in shown["attempts"]] == [
        ([node], code) for node, code in zip(nodes, (3, 3, 3, 3, 5))]


def test_a_retry_waits_for_another_node_but_not_for_one_that_is_gone(berth):
    hand = ByHand(berth, cluster(2))
    job, other = hand.submit("--retries", 1), hand.submit()
    [bad] = hand.end(job, 1)
    assert hand.admitted() == [other]
    assert any(f"keeps off node {bad}" in note for note in berth.ask("request.job.explain", {"job": job})["notes"])
    berth.run("nodes", "drain", "n1" if bad == "n0" else "n0")
    assert hand.end(job) == [bad]


def test_a_gang_avoids_only_the_node_that_failed_it(berth):
    hand = ByHand(berth, cluster(3))
    job = hand.submit("--retries", 1, "--pods", 2)
    assert hand.end(job, 1, node="n1") == ["n0", "n1"]
    assert hand.end(job) == ["n0", "n2"]


def test_only_the_named_exit_codes_are_retried_and_evictions_use_no_retry(berth):
    hand = ByHand(berth, cluster(1))
    job = hand.submit("--retries", 2, "--retry-on", "75,76")
    hand.end(job, 76)
    berth.until_state(job, "provisioning")
    berth.ask("request.job.requeue", {"jobs": [job]})
    hand.end(job, outcome="stopped")
    hand.end(job, 1)
    ended = berth.job(job)
    assert (ended["state"], ended["attempts"], ended["retried"]) == ("failed", 3, 1)


def test_a_cancelled_job_that_exits_with_an_error_is_not_retried(berth):
    hand = ByHand(berth, cluster(1))
    job = hand.submit("--retries", 2)
    berth.until_state(job, "provisioning")
    berth.run("cancel", job)
    hand.end(job, 143)
    assert berth.job(job)["attempts"] == 1 and berth.job(job)["ended"]


def test_an_attempt_tells_who_evicted_it_and_what_it_used(berth):
    hand = ByHand(berth, cluster(1, queue='preempt = "LowerPriority";'))
    job = hand.submit()
    berth.until_state(job, "provisioning")
    urgent = hand.submit("--priority", 5)
    berth.until_state(job, "stopping")
    hand.end(job, outcome="stopped", cpu_time=40, peak_memory=900)
    hand.end(urgent)
    hand.end(job, cpu_time=2, peak_memory=100)
    shown = show(berth, job)
    first, second = shown["attempts"]
    assert (first["evicted_by"], first["evicted_by_user"], first["cpu_time"]) == (urgent, berth.job(urgent)["user"], 40)
    assert "evicted_by" not in second and second["peak_memory"] == 100
    assert (shown["job"]["cpu_time"], shown["job"]["peak_memory"]) == (42, 900)


def test_a_requeued_job_has_its_environment_and_one_that_succeeded_has_only_its_command(berth):
    berth.serve()
    script = 'echo "$SECRET" >> seen; test -e again || ! touch again'
    [job] = berth.submit("--", "sh", "-c", script, env={"SECRET": "hunter2"})
    berth.until_state(job, "failed")
    berth.stop()
    berth.serve()
    berth.ask("request.job.requeue", {"jobs": [job]})
    berth.until_state(job, "succeeded")
    assert (berth.tmp / "seen").read_text() == "hunter2\n" * 2
    assert [each["argv"] for each in show(berth, job)["commands"]] == [[b"sh", b"-c", script.encode()]]
    assert "submit it again" in berth.request("request.job.requeue", {"jobs": [job]})[1]["message"]
    assert not any(b"hunter2" in file.read_bytes() for file in berth.state_dir.glob("journal*") if file.is_file())


def fail_on(hand, node, *args):
    hand.end(hand.submit("--selector", f"at={node}", *args), 1)


def test_a_node_that_fails_jobs_which_succeed_elsewhere_is_drained(berth):
    hand = ByHand(berth, cluster(2) + "snapshot_events = 1;")
    for count in range(3):
        assert not drained(berth)
        job = hand.submit("--retries", 1)
        assert hand.end(job, 1) + hand.end(job) == ["n0", "n1"]
        hand.restart()
    assert "failed 3 different jobs in a row" in drained(berth)["n0"]
    berth.run("nodes", "resume", "n0")
    fail_on(hand, "n0")
    assert not drained(berth)


def test_one_users_failures_alone_take_longer_and_a_success_starts_the_count_again(berth):
    hand = ByHand(berth, cluster(2))
    for count in range(8):
        fail_on(hand, "n0")
        if count == 3:
            hand.end(hand.submit("--selector", "at=n0"))
    assert not drained(berth)
    fail_on(hand, "n0")
    assert set(drained(berth)) == {"n0"}


@pytest.mark.parametrize("nodes, setting, places", [
    (1, "", ["n0"]), (3, "", ["n0", "n1"]), (2, "max_node_failures = 0;", ["n0"]),
], ids=["the last node", "jobs that fail everywhere", "turned off"])
def test_failing_jobs_do_not_take_a_cluster_out_of_service(berth, nodes, setting, places):
    hand = ByHand(berth, cluster(nodes) + setting)
    for node in places * 7:
        fail_on(hand, node)
    assert not drained(berth)


@pytest.mark.parametrize("code, outcome", [(127, "failed"), (None, "failed"), (None, "rejected")])
def test_a_program_that_never_ran_counts_only_if_it_runs_elsewhere(berth, code, outcome):
    hand = ByHand(berth, cluster(2) + "max_node_failures = 1; max_failed_starts = 1; snapshot_events = 1;")
    for _ in range(4):
        hand.end(job := hand.submit(), code, outcome)
    hand.restart()
    assert hand.end(hand.submit(), code, outcome) == ["n0"] and not drained(berth)
    berth.run("requeue", job)
    assert hand.end(job) == ["n1"]
    hand.end(hand.submit(), code, outcome)
    assert set(drained(berth)) == {"n0"}


def test_a_broken_sweep_counts_as_one_job(berth):
    hand = ByHand(berth, cluster(2))
    array = hand.submit("--array", "1-12", "--selector", "at=n0")
    for index in range(1, 13):
        hand.end(str(int(array) + index), 1)
    assert not drained(berth)
