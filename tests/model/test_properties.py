"""What must hold on any cluster, checked on random ones. BERTH_SOAK=1 tries many more, and BERTH_SEEDS=4,7 only those.

Each test counts the situations that it has judged, and fails if there were none."""

import math
import os
from collections import Counter
from itertools import takewhile

import pytest
from cluster import GPU, HOUR, WHOLE, Grant, Run, unplaced, usage_of
from harness import SOAK, Berth

CHOSEN = [int(seed) for seed in os.environ.get("BERTH_SEEDS", "").split(",") if seed]
# In 611 a forecast finds flavors that admission does not. In 720 a job with a claim would rather evict elsewhere.
# In 763 a booking overtakes the one that it has just given way to.
SEEDS = CHOSEN or (range(1000) if SOAK else [*range(40), 441, 598, 611, 720, 763])
# Limits are whole hours, and a run takes far less than this.
DRIFT = HOUR // 2


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def play(seed):
        berth = Berth(tmp_path_factory.mktemp("cluster"))
        try:
            return Run(berth, seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
        finally:
            berth.close()

    return [play(seed) for seed in SEEDS]


def events(runs, *verbs):
    for run in runs:
        for position, event, model in run.replay():
            if event["topic"].removeprefix("event.job.") in verbs:
                yield run, position, event, model


def where(run, event):
    return f"seed {run.seed}: {event}"


def occurred(seen, *situations):
    assert CHOSEN or all(seen[situation] for situation in situations), seen


def check_places(cluster, grant, seen):
    racks = set()
    for pods, given in grant.pod_sets():
        nodes = [name for name, node in cluster.nodes.items() if given["flavors"]["cpu"] in node["flavors"]]
        places, gpu = given.get("places", []), pods["requests"].get(GPU, 0)
        assert given["count"] == pods["count"] and len(places) == (pods["count"] if nodes else 0)
        for place in places:
            assert place["node"] in nodes
            node, devices = cluster.nodes[place["node"]], set(place.get("devices", []))
            assert len(devices) == math.ceil(gpu / WHOLE) and devices <= set(range(node["capacity"][GPU] // WHOLE))
            racks.add(node["labels"]["rack"])
        seen.update({"gang": len(places) > 1, "share": bool(places and gpu % WHOLE), "quota only": not places})
    if grant.spec.get("topology_required"):
        assert len(racks) <= 1
        seen["rack"] += len(racks)


def test_no_node_device_or_quota_is_overfilled(runs):
    seen = Counter()
    for run, _, event, model in events(runs, "admitted", "cleared"):
        job = event["job"]
        grant = model.grants.get(job) or Grant(model.specs[job], event["pod_sets"])
        others = [each for id, each in model.grants.items() if id != job]
        check_places(run.cluster, grant, seen)
        assert run.cluster.within_nodes([grant, *others]), where(run, event)
        assert run.cluster.within_allowance([grant, *others]), where(run, event)
        if not event.get("after"):
            assert run.cluster.within_quota([grant, *(each for each in others if not each.gated)]), where(run, event)
        seen["borrowing"] += bool(run.cluster.borrowed_slots(grant, others))
    occurred(seen, "gang", "share", "quota only", "rack", "borrowing")


def test_the_ledger_refuses_nothing_that_the_plugins_decide(runs):
    for run in runs:
        assert "refused" not in run.log and "no result" not in run.log, f"seed {run.seed}: {run.log}"


def test_without_arrivals_preemption_settles(runs):
    """Every run has come to rest after each step. On the way, no job may be passed back and forth."""
    seen, evictions = Counter(), Counter()
    for run, _, event, model in events(runs, "submitted", "cancelling", "evicted"):
        if event["topic"] != "event.job.evicted":
            evictions.clear()
            continue
        job = event["job"]
        evictions[job, event["by"]] += 1
        assert evictions[job, event["by"]] <= 3, where(run, event)
        assert not model.specs[job].get("non_preemptible"), where(run, event)
        seen["on nodes" if model.grants[job].given[0].get("places") else "quota only"] += 1
        seen["own queue" if model.queue(job) == model.queue(event["by"]) else "other queue"] += 1
    occurred(seen, "on nodes", "quota only", "own queue", "other queue")


def test_no_victim_could_have_been_spared(runs):
    """Judges the evictions that had the cluster to themselves: no other job was stopping or had a claim."""
    seen = Counter()
    for run, position, event, model in events(runs, "evicted"):
        cluster, by = run.cluster, event["by"]
        spec = model.specs[by]
        if model.claims or len(spec["pod_sets"]) > 1 or any(each.stopping for each in model.grants.values()):
            continue
        victims = {each["job"] for each in takewhile(lambda each: each.get("by") == by, run.events[position:])}
        staying = [each for id, each in model.grants.items() if id not in victims]
        flavors = set.intersection(*({key[1] for key in usage_of([model.grants[id]])} for id in victims))
        flavors = [flavor for flavor in flavors if cluster.fits(spec, flavor, staying)]
        assert flavors, f"an eviction for nothing, {where(run, event)}"

        def can_spare(victim, flavor):
            # A job may evict more in order not to borrow.
            wanted, kept = unplaced(spec, flavor), [*staying, model.grants[victim]]
            may_borrow = cluster.borrowed_slots(wanted, staying)
            return cluster.fits(spec, flavor, kept) and (may_borrow or not cluster.borrowed_slots(wanted, kept))

        assert any(not any(can_spare(id, flavor) for id in victims) for flavor in flavors), where(run, event)
        seen["several victims" if len(victims) > 1 else "one victim"] += 1
        seen["on nodes"] += any(flavors[0] in node["flavors"] for node in cluster.nodes.values())
    occurred(seen, "one victim", "several victims", "on nodes")


def outranks(model, job, level, booked):
    """Whether a job that borrows at `level` or above may go ahead of the booked one."""
    if job in model.claims:
        return True
    if model.queue(job) == model.queue(booked):
        return (-model.priorities[job], int(job)) < (-model.priorities[booked], int(booked))
    if model.order == "history":
        return True  # Rank between queues then follows past use, which this model does not keep.
    own, other = model.bookings.get(job), model.bookings[booked]
    mine = (own.get("level", 0) if own else level, -model.priorities[job], own["since"] if own else math.inf, int(job))
    return mine < (other.get("level", 0), -model.priorities[booked], other["since"], int(booked))


def start_of(booking):
    return booking.get("start") or math.inf


def judge_pass(cluster, model, event, booked):
    """What the admission of another job means for a booking."""
    job, booking = event["job"], model.bookings[booked]
    grant = Grant(model.specs[job], event["pod_sets"], event["time"])
    wanted = Grant(model.specs[booked], booking["pod_sets"])
    staying = [each for id, each in model.grants.items() if id not in event.get("after", [])]
    borrowed = cluster.borrowed_slots(grant, staying)
    if outranks(model, job, int(bool(borrowed)), booked):
        return "outranks"
    if booking.get("start") and grant.deadline <= booking["start"] + DRIFT:
        return "ends in time"
    then = [wanted] + [
        each
        for id, each in model.grants.items()
        if id not in booking.get("awaits", []) and each.deadline > booking.get("start", 0) + DRIFT and not each.stopping
    ]
    if not cluster.within_nodes(then) or not cluster.within_quota(then):
        return "outranks"  # An earlier job has, and the booking is yet to be made anew.
    if not cluster.within_nodes([grant, *then]):
        return "delays"
    if cluster.within_quota([grant, *then]):
        return "leaves room"
    own_quota = model.queue(job) != model.queue(booked) and len(borrowed) < len(usage_of([grant]))
    return "outranks" if own_quota else "delays"


def test_a_job_that_passes_a_booking_ends_in_time_or_leaves_it_room(runs):
    seen = Counter()
    for run, position, event, model in events(runs, "admitted"):
        # A round's deferrals follow its admissions, which may have been judged by a booking that it has changed.
        changed = {
            model.queue(each["job"])
            for each in run.rest_of_instant(position)
            if each["job"] in model.specs and (each.get("booking") or each.get("turn") == "lead" or each.get("claim"))
        }
        # A booked job that starts in the same instant has not been delayed, whichever GPUs it gets.
        started = {each["job"] for each in run.rest_of_instant(position) if each["topic"] == "event.job.admitted"}
        for booked in model.bookings.keys() - {event["job"]} - started:
            verdict = judge_pass(run.cluster, model, event, booked)
            assert verdict != "delays" or model.queue(booked) in changed, f"job {booked}, {where(run, event)}"
            seen[verdict] += 1
    occurred(seen, "outranks", "ends in time", "leaves room")


def test_a_booked_start_moves_later_only_for_a_job_that_outranks_it(runs):
    seen, overtaken = Counter(), {}
    for run, _, event, model in events(runs, "admitted", "claimed", "deferred"):
        job = event["job"]
        for booked in model.bookings.keys() - {job}:
            admitted = event["topic"] == "event.job.admitted"
            if event.get("claim") or admitted and judge_pass(run.cluster, model, event, booked) == "outranks":
                overtaken[run.seed, booked] = event["time"]
        if not event.get("booking"):
            continue
        if job in model.bookings:
            before, after = start_of(model.bookings[job]), start_of(event["booking"])
            behind = any(outranks(model, other, 0, job) for other in model.bookings.keys() - {job})
            if not behind and (run.seed, job) not in overtaken:
                assert after <= before + DRIFT, where(run, event)
                seen["earlier" if after < before - DRIFT else "kept"] += 1
        # A retry may repeat a booking, and a booking may have been made before an admission of the same round.
        if event["turn"] != "retry" and overtaken.get((run.seed, job)) != event["time"]:
            overtaken.pop((run.seed, job), None)
    occurred(seen, "earlier", "kept")


def test_once_all_others_have_ended_every_job_that_can_fit_has_started(runs):
    seen = Counter()
    for run in runs:
        stuck = [job for job in run.left if run.cluster.surely_fits(job["spec"])]
        assert not stuck, f"seed {run.seed}: {stuck}"
        seen["never fits"] += len(run.left)
    for _, _, event, model in events(runs, "admitted"):
        seen.update({"was booked": event["job"] in model.bookings, "was evicted": event["attempt"] > 1})
    occurred(seen, "never fits", "was booked", "was evicted")
