"""A blocked job of a Backfill queue books a start, and others pass only if they do not delay it.

Jobs have long limits and no duration, so they run until a test ends them."""

import contextlib
import sqlite3

import pytest
from cluster import GPU, HOUR, WHOLE, pod_set, settle, submission, submit_anyway
from harness import annotated, flavor, node, team, workload

MINUTE = HOUR // 60
on_nodes_or_not = pytest.mark.parametrize("on_nodes", [True, False], ids=["on nodes", "quota only"])


def backfilling(name, quota, **more):
    queue, local = team(name, quota, **more)
    return [annotated(queue, **{"berth/strategy": "Backfill"}), local]


def two_kinds_of_gpu(on_nodes):
    kinds = ["h100", "a100"]
    queue, local = backfilling("team", {GPU: 8})
    queue["spec"]["resourceGroups"][0]["flavors"] = [
        {"name": kind, "resources": [{"name": GPU, "nominalQuota": 8}]} for kind in kinds
    ]
    nodes = [node(f"{kind}-1", {GPU: 8}, {"gpu": kind}) for kind in kinds if on_nodes]
    return [*(flavor(kind, nodeLabels={"gpu": kind}) for kind in kinds), *nodes, queue, local]


def gpu_workload(name, kind, gpus, minutes, **more):
    manifest = workload(name, "team", {GPU: gpus}, maximumExecutionTimeSeconds=minutes * 60, **more)
    manifest["spec"]["podSets"][0]["template"]["spec"]["nodeSelector"] = {"gpu": kind}
    return manifest


def plan_at(berth, on_nodes, time, busy=True):
    """Four H100s are busy from midnight for an hour. Returns the names admitted, and the reasons of the others."""
    running = gpu_workload("busy", "h100", 4, 60, running="h100")
    running = annotated(running, **{"berth/nodes": "h100-1"}) if on_nodes else running
    line = [gpu_workload("large", "h100", 8, 120), gpu_workload("other", "a100", 8, 120)]
    line += [gpu_workload(f"small-{i}", "h100", 1, 40) for i in range(6)]
    plan = berth.plan(two_kinds_of_gpu(on_nodes) + [running] * busy + line, "--now", f"2024-01-01T{time}Z")
    assert not plan["preempted"]
    admitted = [each["job"].removeprefix("default/") for each in plan["admitted"]]
    return admitted, {each["job"].removeprefix("default/"): each["reasons"][0] for each in plan["pending"]}


@on_nodes_or_not
@pytest.mark.parametrize("time", ["00:00:00", "00:20:00"])
def test_small_jobs_that_end_by_the_booked_start_pass(berth, on_nodes, time):
    admitted, _ = plan_at(berth, on_nodes, time)
    assert admitted == ["other", "small-0", "small-1", "small-2", "small-3"]


@on_nodes_or_not
def test_small_jobs_that_would_end_a_second_late_wait_and_another_flavor_goes_on(berth, on_nodes):
    admitted, reasons = plan_at(berth, on_nodes, "00:20:01")
    assert admitted == ["other"]
    assert "would delay" in reasons["small-0"] and "large" in reasons["small-0"]


@on_nodes_or_not
def test_the_large_job_starts_when_the_busy_gpus_are_free(berth, on_nodes):
    assert plan_at(berth, on_nodes, "01:00:00", busy=False)[0] == ["large", "other"]


def serve(berth, *manifests, settings=""):
    files = ["-c", berth.write("berth.cfg", settings), "-f", berth.write("cluster.yaml", [flavor(), *manifests])]
    berth.serve("--executor", "simulated", *files)


def eight_gpus(on_nodes):
    return backfilling("a", {GPU: 8}) + [node("n1", {GPU: 8})] * on_nodes


def submit(berth, queue, gpus, minutes=0, **more):
    """Returns the job's id, once it has had its turn."""
    job = submission(queue, pod_set({GPU: gpus * WHOLE}), time_limit=minutes * MINUTE, **more)
    [id] = submit_anyway(berth, job)
    settle(berth)
    return id


def running(berth):
    return [job["id"] for job in settle(berth) if job["state"] == "running"]


def cancel(berth, *ids):
    berth.ask("request.job.cancel", {"jobs": list(ids)})
    settle(berth)


def book(berth, queue="a"):
    """Of eight GPUs, four are busy for ten hours, all are booked, and a long job is held back."""
    return submit(berth, queue, 4, 600), submit(berth, queue, 8, 60), submit(berth, queue, 1, 900)


@on_nodes_or_not
def test_the_booked_start_is_the_end_of_the_job_in_the_way_and_is_kept(berth, on_nodes):
    serve(berth, *eight_gpus(on_nodes))
    busy, large, _ = book(berth)
    short = submit(berth, "a", 1, 300)
    assert running(berth) == [busy, short]
    assert berth.job(large)["booked"] == berth.job(busy)["started"] + 600 * MINUTE
    cancel(berth, short, busy)
    assert running(berth) == [large]


@on_nodes_or_not
def test_a_job_without_a_limit_may_use_what_the_booking_leaves_over(berth, on_nodes):
    serve(berth, *eight_gpus(on_nodes))
    busy, large = submit(berth, "a", 4, 600), submit(berth, "a", 6, 60)
    small = [submit(berth, "a", 1) for _ in range(3)]
    assert running(berth) == [busy, *small[:2]]
    cancel(berth, busy)
    assert running(berth) == [large, *small[:2]]


STREAMS = {
    "its own queue on nodes": ("a", eight_gpus(True)),
    "its own queue on quota": ("a", eight_gpus(False)),
    "another tree on its nodes": ("b", eight_gpus(True) + team("b", {GPU: 8})),
    "a backfilling tree on its nodes": ("b", eight_gpus(True) + backfilling("b", {GPU: 8})),
    "a borrower of its quota": ("b", backfilling("a", {GPU: 8}, cohort="all") + team("b", {GPU: 0}, cohort="all")),
}


@pytest.mark.parametrize("source", STREAMS)
def test_a_large_job_does_not_starve_behind_small_ones_without_limits(berth, source):
    queue, manifests = STREAMS[source]
    serve(berth, *manifests)
    first = [submit(berth, queue, 2) for _ in range(4)]
    large = submit(berth, "a", 8)
    while first:
        assert running(berth) == first
        submit(berth, queue, 2)
        cancel(berth, first.pop(0))
    assert running(berth) == [large]
    cancel(berth, large)
    assert len(running(berth)) == 4


@on_nodes_or_not
def test_a_booking_that_borrows_does_not_keep_the_lender_from_its_own_quota(berth, on_nodes):
    queues = backfilling("a", {GPU: 4}, cohort="all") + backfilling("b", {GPU: 4}, cohort="all")
    serve(berth, *queues, *[node("n1", {GPU: 8})] * on_nodes)
    busy, large = submit(berth, "a", 4, 600), submit(berth, "a", 8, 60, priority=9)
    assert berth.job(large)["booked"]
    owner = submit(berth, "b", 4)
    assert running(berth) == [busy, owner]


def test_a_booking_that_awaits_a_borrower_does_not_keep_a_third_queue_from_its_own_quota(berth):
    quotas = {"a": 4, "b": 4, "guest": 0}
    serve(berth, *(each for name in quotas for each in backfilling(name, {GPU: quotas[name]}, cohort="all")))
    guests = [submit(berth, "guest", 3, minutes) for minutes in (300, 600)]
    assert berth.job(submit(berth, "a", 4, 60))["booked"]
    held_back, owner = submit(berth, "guest", 2), submit(berth, "b", 2)
    assert "would delay" in berth.job(held_back)["reason"]
    assert running(berth) == [*guests, owner]


@on_nodes_or_not
def test_a_job_of_higher_priority_passes_and_the_start_is_booked_anew(berth, on_nodes):
    serve(berth, *eight_gpus(on_nodes))
    busy, large, _ = book(berth)
    urgent = submit(berth, "a", 1, 900, priority=1)
    assert running(berth) == [busy, urgent]
    cancel(berth, busy)
    assert berth.job(large)["booked"] == berth.job(urgent)["started"] + 900 * MINUTE


def test_a_job_held_back_by_a_booking_that_ends_in_the_same_round_gets_another_turn(berth):
    queues = backfilling("a", {GPU: 8}, cohort="all", preemption={"reclaimWithinCohort": "Any"})
    serve(berth, *queues, *backfilling("b", {GPU: 8}, cohort="all"), node("n1", {GPU: 8}), node("n2", {GPU: 8}))
    busy, first = submit(berth, "b", 8, 600), submit(berth, "a", 8, 900)
    borrower, short = submit(berth, "b", 8, 600), submit(berth, "a", 8, 60)
    cancel(berth, first)  # The borrower now awaits the short job, and keeps the rank that it had within its quota.
    owner = submit(berth, "a", 8, 600)
    cancel(berth, short)
    berth.until_state(owner, "running")
    assert running(berth) == [busy, owner] and berth.job(borrower)["state"] == "pending"


def test_bookings_of_several_trees_do_not_wait_for_each_other_in_a_circle(berth):
    cohort = backfilling("a", {GPU: 8}, cohort="all") + backfilling("guest", {GPU: 0}, cohort="all")
    serve(berth, node("n1", {GPU: 8}), *cohort, *backfilling("b", {GPU: 8}))
    current = submit(berth, "b", 8, 60)
    owner, guest, other = (submit(berth, queue, 8, 60, priority=p) for queue, p in [("a", 0), ("guest", 9), ("b", 5)])
    for following in (other, owner, guest):
        cancel(berth, current)
        assert running(berth) == [following]
        current = following


@pytest.mark.parametrize("manifests", [eight_gpus(False), backfilling("a", {GPU: 16}) + [node("n1", {GPU: 8})]],
                         ids=["beyond the quota", "beyond any node"])
def test_a_job_that_can_never_fit_blocks_nobody(berth, manifests):
    serve(berth, *manifests)
    busy, never, small = submit(berth, "a", 4, 600), submit(berth, "a", 9, 60), submit(berth, "a", 2)
    large = submit(berth, "a", 6, 60)
    assert running(berth) == [busy, small]
    assert not berth.job(never).get("booked") and berth.job(large)["booked"]


def test_admissions_in_an_unrelated_queue_do_not_stall_the_jobs_behind_a_blocked_one(berth):
    serve(berth, *team("a", {GPU: 8}), *backfilling("b", {GPU: 8}))
    others = {**submission("a", pod_set({GPU: WHOLE})), "copies": 8}
    line = [submission("b", pod_set({GPU: gpus * WHOLE})) for gpus in (9, 1)]
    *started, _, small = submit_anyway(berth, others, *line)
    assert running(berth) == [*started, small]


@on_nodes_or_not
@pytest.mark.parametrize("verb", ["cancel", "hold"])
def test_taking_the_booked_job_out_of_the_line_frees_those_held_back(berth, on_nodes, verb):
    serve(berth, *eight_gpus(on_nodes))
    busy, large, long = book(berth)
    assert running(berth) == [busy]
    berth.ask(f"request.job.{verb}", {"jobs": [large]})
    assert running(berth) == [busy, long]


def test_cancelling_the_booked_job_frees_another_queue_on_its_nodes(berth):
    serve(berth, *eight_gpus(True), *team("b", {GPU: 8}))
    busy, large, other = submit(berth, "a", 4, 600), submit(berth, "a", 8, 60), submit(berth, "b", 1)
    assert running(berth) == [busy]
    cancel(berth, large)
    assert running(berth) == [busy, other]


def last_snapshot(berth):
    with contextlib.closing(sqlite3.connect(berth.state_dir / "journal.db")) as db:
        return db.execute("SELECT coalesce(max(seq), 0) FROM snapshot").fetchone()[0]


def force_snapshot(berth):
    """Makes events that do not concern queue `a`, until a snapshot covers all that went before."""
    seq = berth.ask("request.host.status")["seq"]

    def covered():
        cancel(berth, submit(berth, "idle", 1))
        return last_snapshot(berth) >= seq

    berth.until(covered, "a snapshot")


@on_nodes_or_not
@pytest.mark.parametrize("snapshot", [False, True], ids=["from events", "from a snapshot"])
def test_a_booking_survives_a_restart(berth, on_nodes, snapshot):
    manifests, settings = eight_gpus(on_nodes) + team("idle", {GPU: 0}), "snapshot_events = 20;" * snapshot
    serve(berth, *manifests, settings=settings)
    busy, large, _ = book(berth)
    if snapshot:
        force_snapshot(berth)
    booked, first = berth.job(large)["booked"], berth.history("event.job.deferred")[0]["booking"]
    berth.kill()
    serve(berth, *manifests, settings=settings)
    submit(berth, "a", 2, 900)
    assert running(berth) == [busy] and berth.job(large)["booked"] == booked
    cancel(berth, submit(berth, "a", 1, 60))
    latest = [event for event in berth.history("event.job.deferred") if event["job"] == large][-1]
    assert latest["booking"] == first
    cancel(berth, busy)
    assert running(berth) == [large]


@on_nodes_or_not
def test_a_host_with_a_booking_goes_idle(berth, on_nodes):
    serve(berth, *eight_gpus(on_nodes))
    _, large, _ = book(berth)
    before = berth.ask("request.host.status")
    berth.subscribe()  # Returns with a heartbeat, for which the host's loop has turned.
    assert berth.job(large)["booked"]
    assert berth.ask("request.host.status") == before and before["rounds"] < 10
