"""Booked room is lent to jobs that can be evicted, and comes back when the booked job needs it."""

import pytest
from cluster import GPU, WHOLE, pod_set, settle, submission
from harness import annotated, node, team
from test_backfill import MINUTE, backfilling, cancel, force_snapshot, on_nodes_or_not, running, serve, submit


def lending(on_nodes, **annotations):
    queue, local = backfilling("a", {GPU: 8})
    return [annotated(queue, **{"berth/strategy": "Backfill", "berth/loans": "true"} | annotations), local,
            *[node("n1", {GPU: 8})] * on_nodes]


def attempts(berth, *ids):
    return [berth.job(each)["attempts"] for each in ids]


@on_nodes_or_not
@pytest.mark.parametrize("minutes", [600, 0], ids=["with limits", "without"])
def test_a_loan_runs_until_the_booked_job_has_nothing_else_to_wait_for(berth, on_nodes, minutes):
    serve(berth, *lending(on_nodes))
    first, second = submit(berth, "a", 2, minutes), submit(berth, "a", 2, minutes)
    large, long = submit(berth, "a", 8, 60), submit(berth, "a", 3, 900)
    assert running(berth) == [first, second, long]
    assert berth.job(long)["on_loan"] and not berth.job(first).get("on_loan")
    cancel(berth, second)
    assert running(berth) == [first, long]
    cancel(berth, first)
    assert running(berth) == [large]
    assert [(each["job"], each["reason"]) for each in berth.history("event.job.evicted")] == [(long, "LoanRecalled")]
    cancel(berth, large)
    assert running(berth) == [long]


@on_nodes_or_not
def test_a_dry_run_says_that_the_job_would_start_on_loan(berth, on_nodes):
    serve(berth, *lending(on_nodes))
    submit(berth, "a", 4, 600), submit(berth, "a", 8, 60)
    said = berth.run("submit", "--dry-run", "-q", "a", "-r", f"{GPU}=1", "--", "true").stdout
    assert "now" in next(line for line in said.splitlines() if line.startswith("Start:")) and "on loan" in said


@on_nodes_or_not
def test_only_the_loans_in_the_way_are_recalled(berth, on_nodes):
    serve(berth, *lending(on_nodes))
    busy, large = submit(berth, "a", 4, 600), submit(berth, "a", 6, 60)
    small = [submit(berth, "a", 1) for _ in range(4)]
    assert running(berth) == [busy, *small]
    cancel(berth, busy)
    assert running(berth) == [large, *small[:2]]


@on_nodes_or_not
def test_a_job_that_ends_in_time_goes_before_a_loan(berth, on_nodes):
    serve(berth, *lending(on_nodes))
    busy, leaving = submit(berth, "a", 4, 600), submit(berth, "a", 4, 500)
    _, _, short = submit(berth, "a", 8, 60), submit(berth, "a", 4, 900), submit(berth, "a", 4, 30)
    cancel(berth, leaving)
    assert running(berth) == [busy, short]


@on_nodes_or_not
@pytest.mark.parametrize("busy_for, annotations, more", [
    (600, {}, {"non_preemptible": True}),
    (600, {}, {"grace": 2 * MINUTE}),
    (600, {"berth/min-runtime": "5m"}, {}),
    (600, {"berth/loans": "false"}, {}),
    (9, {}, {}),
], ids=["not preemptible", "long grace", "minimum run time", "turned off", "booked for soon"])
def test_no_room_is_lent_that_could_not_be_had_back_in_time(berth, on_nodes, busy_for, annotations, more):
    serve(berth, *lending(on_nodes, **annotations))
    busy, _ = submit(berth, "a", 4, busy_for), submit(berth, "a", 8, 60)
    held = submit(berth, "a", 1, 900, **more)
    assert running(berth) == [busy]
    assert "would delay" in berth.job(held)["reason"]


@on_nodes_or_not
def test_a_job_loses_at_most_one_attempt_to_a_recall(berth, on_nodes):
    serve(berth, *lending(on_nodes))
    busy, large, long = submit(berth, "a", 4, 600), submit(berth, "a", 5, 600), submit(berth, "a", 4, 900)
    cancel(berth, busy)
    urgent = submit(berth, "a", 8, 60, priority=2)
    other = submit(berth, "a", 1, 600, priority=3)
    cancel(berth, large)
    assert running(berth) == [other]
    assert attempts(berth, long, urgent) == [1, 0]


@on_nodes_or_not
def test_a_later_booking_waits_for_a_loan_as_for_any_job(berth, on_nodes):
    serve(berth, *lending(on_nodes))
    busy, large, long = submit(berth, "a", 4, 600), submit(berth, "a", 8, 60), submit(berth, "a", 4, 900)
    cancel(berth, large)
    later = submit(berth, "a", 8, 60)
    cancel(berth, busy)
    assert running(berth) == [long]
    assert berth.job(later)["booked"] == berth.job(long)["started"] + 900 * MINUTE


INTERRUPTIONS = {
    "a higher priority": lambda berth, job: berth.ask("request.job.prioritize", {"jobs": [job], "priority": 5}),
    "a hold": lambda berth, job: [berth.ask(f"request.job.{verb}", {"jobs": [job]}) for verb in ("hold", "release")],
    "a blocked job ahead": lambda berth, job: cancel(berth, submit(berth, "a", 8, 60, priority=9)),
}


@on_nodes_or_not
@pytest.mark.parametrize("interruption", INTERRUPTIONS)
def test_a_job_that_is_booked_anew_can_still_recall_its_loans(berth, on_nodes, interruption):
    serve(berth, *lending(on_nodes))
    busy, large, long = submit(berth, "a", 4, 600), submit(berth, "a", 8, 60), submit(berth, "a", 4, 9000)
    INTERRUPTIONS[interruption](berth, large)
    assert running(berth) == [busy, long]
    assert berth.job(large)["booked"] == berth.job(busy)["started"] + 600 * MINUTE
    cancel(berth, busy)
    assert running(berth) == [large]


@on_nodes_or_not
def test_a_more_urgent_job_does_not_wait_for_a_loan(berth, on_nodes):
    serve(berth, *lending(on_nodes))
    busy, _, long = submit(berth, "a", 4, 600), submit(berth, "a", 8, 60), submit(berth, "a", 4, 9000)
    assert "on loan" in berth.job(long)["reason"]
    urgent = submit(berth, "a", 1, 5, priority=10)
    assert running(berth) == [busy, urgent]


@on_nodes_or_not
def test_a_large_job_does_not_starve_behind_a_stream_of_loans(berth, on_nodes):
    serve(berth, *lending(on_nodes))
    before = [submit(berth, "a", 1) for _ in range(8)]
    large = submit(berth, "a", 8)
    for job in before:
        assert len(running(berth)) == 8
        submit(berth, "a", 1)
        cancel(berth, job)
    assert running(berth) == [large]


@pytest.mark.parametrize("snapshot", [False, True], ids=["from events", "from a snapshot"])
def test_a_loan_is_still_one_after_a_restart(berth, snapshot):
    manifests, settings = lending(True) + team("idle", {GPU: 0}), "snapshot_events = 20;" * snapshot
    serve(berth, *manifests, settings=settings)
    busy, large, long = submit(berth, "a", 4, 600), submit(berth, "a", 8, 60), submit(berth, "a", 4, 900)
    if snapshot:
        force_snapshot(berth)
    berth.kill()
    serve(berth, *manifests, settings=settings)
    assert running(berth) == [busy, long]
    cancel(berth, busy)
    assert running(berth) == [large]


@pytest.mark.parametrize("keys, lends", [
    ('parent = "all";', True),
    ('parent = "all"; reclaim = "Never";', False),
    ('parent = "all"; loans = false;', False),
    ("", False),
    ("loans = true;", True),
])
def test_by_default_loans_go_only_to_queues_whose_jobs_can_be_evicted_anyway(berth, keys, lends):
    settings = f'cohorts = ({{ name = "all"; }}); queues = ({{ name = "a"; quota = "{GPU}=8"; {keys} }});'
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", settings))
    jobs = [submission("a", pod_set({GPU: gpus * WHOLE})) for gpus in (4, 8, 1)]
    busy, _, small = berth.ask("request.job.submit", {"submissions": jobs})["jobs"]
    settle(berth)
    assert running(berth) == [busy] + [small] * lends
