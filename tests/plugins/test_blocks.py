"""Capacity Blocks: following them in EC2, filling them, and leaving them in time."""

import json
import math
import sqlite3
import time
from contextlib import closing

import pytest
from cloud import BLOCK, GPU, block, on_demand, queue, spot
from harness import local_queue, workload

DESCRIBE = "DescribeCapacityReservations"
OTHER = "cr-0fedcba9876543210"
MINUTE, HOUR = 60, 3600
# As by default: a block is closing for the 10 minutes before its drain, which is 40 minutes before its end.
REAL_LEADS = {"termination_lead": None, "drain_lead": None, "warning_lead": None}
NODE = ("-q", "main", "-r", f"{GPU}=8")


def view(berth, id=BLOCK):
    [found] = [each for each in berth.json("blocks") if each["id"] == id]
    return found


def pools(berth):
    return json.loads(berth.run("fleet", "status", "-o", "json").stdout)


def until_phase(berth, phase, id=BLOCK):
    return berth.until(lambda: (seen := view(berth, id))["phase"] == phase and seen.get("state") and seen, phase)


def until_shapes(berth):
    berth.until(lambda: all(pool["capacity"] for pool in pools(berth)), "the pools' shapes")


def serve(berth, cloud, listed, phase="open", blocks=None, **options):
    cloud.serve(listed, blocks={**REAL_LEADS, **(blocks or {})}, **options)
    until_shapes(berth)
    return until_phase(berth, phase)


def phases(berth):
    seen = [event["block"]["phase"] for event in berth.history("event.block.changed")]
    return [phase for phase, last in zip(seen, [None, *seen]) if phase != last]


def flavor_of(berth, job):
    return berth.until_state(job, "running")["pod_sets"][0]["flavors"][GPU]


def verdicts(answer):
    return {verdict["flavor"]: verdict for verdict in answer["verdicts"]}


def near(milliseconds, seconds):
    return abs(milliseconds / 1000 - seconds) < 0.01


def until_window(berth, reservation):
    return berth.until(lambda: near((seen := view(berth))["end"], reservation.end) and seen, "the block's new end")


# Following a block


def test_a_block_is_shown_with_its_window_and_use(berth, cloud):
    reservation = cloud.ec2.block(BLOCK, count=3)
    serve(berth, cloud, [block(max_nodes=None), spot()])
    berth.until_state(*berth.submit(*NODE, "--checkpoints"), "running")
    [machine] = cloud.ec2.live()

    seen = view(berth)
    assert (seen["state"], seen["size"], seen["machines"], seen["busy"]) == ("active", 3, 1, 1)
    assert near(seen["start"], reservation.start) and near(seen["drain"], reservation.end - 40 * MINUTE)
    assert berth.run("blocks").stdout.splitlines()[1].split()[:7] == f"{BLOCK} open active p5.48xlarge 3 1 1".split()
    assert [line.split() for line in berth.run("fleet", "status").stdout.splitlines()[1:]] == [
        "q/block block capacity-block 0 3 0 1 1 0".split(),
        "q/spot spot spot 0 4 0 0 0 0".split(),
    ]
    machines = [line.split()[-2:] for line in berth.run("nodes").stdout.splitlines()[1:]]
    assert sorted(machines) == [["off", "-"]] * 6 + [["ready", machine.id]]


def test_without_pools_the_lists_are_empty(berth):
    berth.serve("--executor", "simulated")
    assert berth.json("blocks") == pools(berth) == []
    assert "MACHINE" not in berth.run("nodes").stdout


def test_an_ultraserver_is_drained_half_an_hour_sooner(berth, cloud):
    reservation = cloud.ec2.block(BLOCK, ultraserver=True)
    assert near(serve(berth, cloud, [block()])["drain"], reservation.end - 70 * MINUTE)


def test_an_active_block_does_not_open_until_it_can_be_launched_into(berth, cloud):
    cloud.ec2.block(BLOCK, ultraserver=True)
    item = f"<capacityReservationId>{BLOCK}</capacityReservationId><state>active</state>"
    item += "<launchStatus>unlaunchable</launchStatus><endDate>2099-01-01T11:30:00.000Z</endDate>"
    items = f"<capacityReservationSet><item>{item}</item></capacityReservationSet>"
    cloud.ec2.garble(DESCRIBE, math.inf, 200, f"<{DESCRIBE}Response>{items}</{DESCRIBE}Response>")
    assert serve(berth, cloud, [block()], "upcoming")["state"] == "active"
    cloud.ec2.heal()
    until_phase(berth, "open")


def test_only_an_active_block_is_usable(berth, cloud):
    cloud.ec2.block(BLOCK)
    serve(berth, cloud, [block()])
    expected = dict.fromkeys(["payment-pending", "scheduled", "pending", "assessing", "delayed"], "upcoming")
    expected |= dict.fromkeys(["expired", "cancelled", "payment-failed", "brand-new", "unavailable"], "unusable")
    for state, phase in {**expected, "active": "open"}.items():
        cloud.ec2.set_block_state(BLOCK, state)
        assert berth.until(lambda: (seen := view(berth))["state"] == state and seen, state)["phase"] == phase


def test_a_block_opens_at_its_start_without_waiting_for_the_next_poll(berth, cloud):
    with cloud.ec2.lock:
        cloud.serve([block()], blocks={"poll_interval": "1h"})
        cloud.ec2.block(BLOCK, starts_in=1)
    assert until_phase(berth, "open")["size"] == 2


def test_an_unknown_id_does_not_hide_another_block(berth, cloud):
    cloud.ec2.block(BLOCK)
    serve(berth, cloud, [block(), block("gone", OTHER)])
    assert until_phase(berth, "unusable", OTHER)["state"] == "unknown"
    assert all("CapacityReservationId.2" not in call.params for call in cloud.ec2.calls(DESCRIBE))


@pytest.mark.parametrize("setting, value", [("drain_lead", "soon"), ("poll_interval", "0")])
def test_a_bad_setting_is_refused_by_name(berth, cloud, setting, value):
    config = cloud.configure([block()], blocks={setting: value})
    result = berth.run("serve", "-c", config, check=False)
    assert result.returncode == 1 and f'setting "{setting}"' in result.stderr


# Filling a block


def test_an_active_block_is_filled_before_anything_is_bought_even_if_listed_last(berth, cloud):
    cloud.ec2.block(BLOCK, count=2)
    serve(berth, cloud, [spot(), on_demand(), block()])
    jobs = berth.submit(*NODE, "--time-limit", "1h", "--copies", 2)
    assert [flavor_of(berth, job) for job in jobs] == ["block", "block"]
    assert len(cloud.ec2.launched()) == len(cloud.ec2.live("c-q-block")) == 2
    assert flavor_of(berth, *berth.submit(*NODE, "--time-limit", "1h")) == "spot"


def test_nothing_is_bought_before_a_new_block_has_been_asked_about(berth, cloud):
    cloud.ec2.block(BLOCK)
    slow = cloud.ec2.hold_reply(DESCRIBE)
    cloud.serve([spot(), block()], blocks={"request_timeout": "1h"})
    until_shapes(berth)
    [job] = berth.submit(*NODE, "--checkpoints")
    answer = berth.json("explain", job)
    assert answer["estimate"] == "unknown" and "nothing is bought until" in verdicts(answer)["spot"]["detail"]
    slow.release()
    assert flavor_of(berth, job) == "block"


def test_a_shared_block_counts_once(berth, cloud):
    cloud.ec2.block(BLOCK, count=2)
    serve(berth, cloud, [block("a"), block("b")], queues=[queue("main", ["a"]), queue("other", ["b"])])
    for name, flavor in ("main", "a"), ("other", "b"):
        assert flavor_of(berth, *berth.submit("-q", name, "-r", f"{GPU}=8", "--checkpoints")) == flavor
    [third] = berth.submit(*NODE, "--checkpoints")
    cloud.until_polled()

    assert berth.job(third)["state"] == "pending"
    assert sum(call.wanted for call in cloud.ec2.calls("launch")) == 2
    [seen] = berth.json("blocks")
    assert (seen["size"], seen["machines"], seen["pools"]) == (2, 2, ["q/a", "q/b"])
    assert sum(pool["max_nodes"] for pool in pools(berth)) == len(berth.json("nodes")) == 2


def test_nothing_is_launched_for_a_job_that_no_flavor_lasts_long_enough_for(berth, cloud):
    cloud.ec2.block(BLOCK, starts_in=0, lasts=70 * MINUTE)
    serve(berth, cloud, [block()])
    [job] = berth.submit(*NODE, "--time-limit", "60m")
    cloud.until_polled(action=DESCRIBE)

    answer = berth.json("explain", job)
    assert (answer["reason"], answer["estimate"]) == ("no flavor lasts long enough", "never")
    verdict = verdicts(answer)["block"]
    assert verdict["limit"] == "block"
    assert "a time limit under 1" in verdict["remedy"] and "--checkpoints" in verdict["remedy"]
    assert "does not last long enough" in berth.job(job)["reason"]
    assert "no flavor lasts long enough" in berth.run("submit", "--dry-run", *NODE).stdout
    assert not cloud.ec2.calls("launch")

    assert flavor_of(berth, *berth.submit(*NODE, "--time-limit", "10m")) == "block"
    cloud.ec2.extend_block(BLOCK, HOUR)
    assert flavor_of(berth, job) == "block"


def test_a_job_that_would_outlast_the_block_takes_the_next_flavor(berth, cloud):
    cloud.ec2.block(BLOCK, lasts=2 * HOUR)
    serve(berth, cloud, [block(), spot()])
    answer = berth.json("submit", "--dry-run", *NODE, "--time-limit", "3h")
    assert [verdict["limit"] for verdict in answer["verdicts"]] == ["block", "none"]
    assert (answer["reason"], answer["estimate"]) == ("it would be admitted", "now")
    assert flavor_of(berth, *berth.submit(*NODE, "--time-limit", "3h")) == "spot"


# Waiting for a block


def test_a_job_waits_for_a_block_and_keeps_nobody_from_buying(berth, cloud):
    reservation = cloud.ec2.block(BLOCK, starts_in=HOUR)
    assert serve(berth, cloud, [on_demand(max_nodes=1), block()], "upcoming")["size"] == 2
    [patient] = berth.submit(*NODE, "--time-limit", "1h", "--wait-for-block", "2h")

    answer = berth.json("explain", patient)
    assert answer["estimate"] == "at" and near(answer["start"], reservation.start)
    assert f"it waits for the start of block {BLOCK}" in answer["notes"]
    assert "--wait-for-block" in verdicts(answer)["on-demand"]["remedy"]
    assert verdicts(answer)["block"]["remedy"] == "wait for the block to start"

    assert flavor_of(berth, *berth.submit(*NODE, "--time-limit", "9h", "--wait-for-block", "30m")) == "on-demand"
    cloud.ec2.start_block(BLOCK)
    assert flavor_of(berth, patient) == "block"


def test_a_job_gives_up_on_a_late_block_at_the_time_it_chose(berth, cloud):
    cloud.ec2.block(BLOCK, forced_state="delayed")
    serve(berth, cloud, [block(), on_demand()], "upcoming")
    answer = berth.json("submit", "--dry-run", *NODE, "--checkpoints", "--wait-for-block", "1h")
    assert answer["estimate"] == "unknown" and "which is late" in answer["notes"][0]

    [job] = berth.submit(*NODE, "--checkpoints", "--wait-for-block", "700ms")
    assert flavor_of(berth, job) == "on-demand"
    [admitted] = berth.history("event.job.admitted")
    assert admitted["time"] >= berth.job(job)["queued"] + 700


def test_a_job_does_not_wait_for_a_block_that_is_too_short_or_too_small(berth, cloud):
    cloud.ec2.block(BLOCK, count=1, starts_in=HOUR, lasts=2 * HOUR)
    serve(berth, cloud, [block(), on_demand()], "upcoming")
    answer = berth.json("submit", "--dry-run", *NODE, "--time-limit", "3h")
    assert "does not last long enough" in verdicts(answer)["block"]["detail"]
    for shape in ("--time-limit", "3h"), ("--checkpoints", "--pods", 2):
        assert flavor_of(berth, *berth.submit(*NODE, *shape, "--wait-for-block", "2h")) == "on-demand"


def test_manifests_choose_by_annotations(berth, cloud):
    cloud.ec2.block(BLOCK, starts_in=HOUR)
    serve(berth, cloud, [on_demand(), block()], "upcoming")
    berth.run("apply", "-f", berth.write("queue.yaml", [local_queue("main", "main")]))
    manifest = workload("w", "main", {GPU: 8})
    manifest["metadata"]["annotations"] = {"berth/checkpoints": "true", "berth/wait-for-block": "2h"}
    [job] = berth.submit("-f", berth.write("job.yaml", [manifest]))
    cloud.ec2.start_block(BLOCK)
    assert flavor_of(berth, job) == "block"


# The end of a block


def test_a_job_is_warned_drained_and_requeued_before_ec2_terminates_its_machine(berth, cloud):
    reservation = cloud.ec2.block(BLOCK, termination_lead=30 * MINUTE)
    serve(berth, cloud, [block(), on_demand()], blocks={"warning_lead": "1h"})
    [job] = berth.submit(*NODE, "--checkpoints")
    assert flavor_of(berth, job) == "block"
    [machine] = cloud.ec2.live()

    cloud.ec2.end_block(BLOCK, after=70 * MINUTE)
    [warned] = berth.until(lambda: berth.history("event.job.warned"), "the warning")
    assert near(warned["deadline"], reservation.end - 40 * MINUTE) and berth.job(job)["state"] == "running"
    cloud.ec2.end_block(BLOCK, after=40 * MINUTE + 0.3)
    berth.until(lambda: berth.job(job)["attempts"] == 2, "a second attempt")
    assert flavor_of(berth, job) == "on-demand"
    cloud.until_live(0, "c-q-block")

    [evicted] = berth.history("event.job.evicted")
    assert (warned["job"], warned["block"], evicted["reason"]) == (job, BLOCK, "BlockEnding")
    assert evicted["time"] >= view(berth)["drain"]
    assert machine.reason == "Client.UserInitiatedShutdown"
    assert phases(berth) == ["open", "closing", "draining"]


def test_a_job_that_enters_a_closing_block_is_warned_at_once(berth, cloud):
    cloud.ec2.block(BLOCK, starts_in=0, lasts=49 * MINUTE)
    seen = serve(berth, cloud, [block(boot_timeout="2m")], "closing")
    [job] = berth.submit(*NODE, "--checkpoints")
    berth.until_state(job, "running")
    assert [(each["job"], each["deadline"]) for each in berth.history("event.job.warned")] == [(job, seen["drain"])]


def test_nothing_is_launched_into_a_draining_block_and_a_forgotten_one_blocks_no_change(berth, cloud):
    cloud.ec2.block(BLOCK, termination_lead=30 * MINUTE)
    serve(berth, cloud, [block(min_nodes=2), on_demand()])
    cloud.until_live(2)
    cloud.ec2.end_block(BLOCK, after=39 * MINUTE)
    until_phase(berth, "draining")
    cloud.until_live(0)
    assert flavor_of(berth, *berth.submit(*NODE, "--checkpoints")) == "on-demand"

    cloud.ec2.forget_block(BLOCK)
    seen = until_phase(berth, "unusable")
    cloud.until_polled(action=DESCRIBE)
    assert (seen["state"], seen["size"]) == ("unknown", 0)
    assert berth.log().count(f"warning: EC2 does not know block {BLOCK}") == 1
    assert len(cloud.ec2.launched("c-q-block")) == 2 and not any(call.error for call in cloud.ec2.calls("launch"))

    berth.run("apply", "-f", berth.write("queue.yaml", [local_queue("late", "main")]))
    berth.stop()
    cloud.serve([block(min_nodes=2), on_demand(), spot()], queues=[queue("main", ["block", "spot", "on-demand"])])
    until_shapes(berth)
    assert flavor_of(berth, *berth.submit("-q", "late", "-r", f"{GPU}=8", "--checkpoints")) == "spot"


def test_an_extension_reopens_a_closing_or_draining_block(berth, cloud):
    cloud.ec2.block(BLOCK)
    serve(berth, cloud, [block()])
    [job] = berth.submit(*NODE, "--checkpoints")
    berth.until_state(job, "running")
    for left, phase, evictions in (49 * MINUTE, "closing", 0), (39 * MINUTE, "draining", 1):
        cloud.ec2.end_block(BLOCK, after=left)
        until_phase(berth, phase)
        cloud.ec2.extend_block(BLOCK, 24 * HOUR)
        until_phase(berth, "open")
        assert berth.until_state(job, "running")["attempts"] == 1 + evictions


@pytest.mark.parametrize("lead, before", [(50 * MINUTE, "open"), (40 * MINUTE, "closing")])
def test_an_extension_is_looked_for_just_before_the_warning_and_the_drain(berth, cloud, lead, before):
    with cloud.ec2.lock:
        cloud.serve([block()], blocks={**REAL_LEADS, "poll_interval": "1h"})
        reservation = cloud.ec2.block(BLOCK, starts_in=0, lasts=lead + 7)
    berth.until(lambda: cloud.ec2.calls(DESCRIBE), "the first poll")
    cloud.ec2.extend_block(BLOCK, 24 * HOUR)
    until_window(berth, reservation)
    assert set(phases(berth)) <= {before, "open"}


# When EC2 cannot be asked


def test_the_last_view_is_kept_and_marked_while_ec2_cannot_be_asked(berth, cloud):
    cloud.ec2.block(BLOCK)
    before = serve(berth, cloud, [block()])
    cloud.ec2.fail(DESCRIBE, "UnauthorizedOperation", math.inf)
    seen = berth.until(lambda: (seen := view(berth)).get("problem") and seen, "a problem")
    cloud.until_polled(action=DESCRIBE)

    assert "UnauthorizedOperation" in seen["problem"] and {**seen, "problem": None} == {**before, "problem": None}
    assert "last known view" in berth.run("blocks").stdout
    assert berth.log().count(f"EC2 cannot be asked about block {BLOCK}") == 1
    assert flavor_of(berth, *berth.submit(*NODE, "--checkpoints")) == "block"
    cloud.ec2.heal()
    berth.until(lambda: not view(berth).get("problem"), "the problem to clear")


@pytest.mark.parametrize("fault, restart", [("drop", False), ("hold_reply", False), ("drop", True)])
def test_a_block_is_drained_without_an_answer_from_ec2(berth, cloud, fault, restart):
    reservation = cloud.ec2.block(BLOCK)
    serve(berth, cloud, [block()], blocks={"request_timeout": "1h"})
    [job] = berth.submit(*NODE, "--checkpoints")
    berth.until_state(job, "running")
    cloud.ec2.end_block(BLOCK, after=40 * MINUTE + 2)
    drain = until_window(berth, reservation)["drain"]
    getattr(cloud.ec2, fault)(DESCRIBE, math.inf)
    if restart:
        cloud.restart()

    berth.until_state(job, "pending")
    assert view(berth)["phase"] == "draining"
    assert berth.history("event.job.evicted")[0]["time"] >= drain
    cloud.ec2.heal()


def test_a_block_that_was_never_described_is_not_used(berth, cloud):
    cloud.ec2.block(BLOCK)
    cloud.ec2.fail(DESCRIBE, "UnauthorizedOperation", math.inf)
    cloud.serve([block(), spot()], queues=[queue("main", ["block"]), queue("other", ["spot"])])
    until_shapes(berth)
    berth.until(lambda: "UnauthorizedOperation" in view(berth)["problem"], "the refusal")
    [job] = berth.submit(*NODE, "--checkpoints")
    answer = berth.json("explain", job)
    assert answer["estimate"] == "unknown" and "UnauthorizedOperation" in verdicts(answer)["block"]["detail"]
    assert flavor_of(berth, *berth.submit("-q", "other", "-r", f"{GPU}=8")) == "spot"
    cloud.ec2.heal()
    berth.until_state(job, "running")


def test_views_survive_a_restart_through_a_snapshot(berth, cloud):
    def views():
        return [{**each, "problem": None} for each in berth.json("blocks") + pools(berth)]

    def covered():
        with closing(sqlite3.connect(berth.state_dir / "journal.db")) as journal:
            return journal.execute("SELECT max(seq) FROM snapshot").fetchone()[0] or 0

    cloud.ec2.block(BLOCK)
    serve(berth, cloud, [block(), spot()], snapshot_events=20)
    berth.until_state(*berth.submit(*NODE, "--checkpoints"), "running")
    before, seq = views(), berth.ask("request.host.status")["seq"]
    while covered() < seq:
        berth.ask("request.queue.hold", {"queues": ["main"]})
        berth.ask("request.queue.release", {"queues": ["main"]})
        assert berth.ask("request.host.status")["seq"] < seq + 1000

    berth.kill()
    cloud.ec2.drop("*", math.inf)
    cloud.start()
    berth.until(lambda: view(berth).get("problem"), "a problem")
    assert views() == before


# Explaining pools


def test_explain_gives_the_end_of_a_pause_as_the_start(berth, cloud):
    cloud.ec2.sell_out("c-q-spot")
    cloud.serve([spot()])
    [job] = berth.submit(*NODE)
    until = berth.until(lambda: pools(berth)[0]["paused_until"], "a pause")
    berth.until_state(job, "pending")

    answer = berth.json("explain", job)
    assert (answer["estimate"], answer["start"]) == ("at", until) and until > time.time() * 1000
    verdict = verdicts(answer)["spot"]
    assert verdict["limit"] == "pool" and "InsufficientInstanceCapacity" in verdict["detail"]
    assert "it waits for the pause of pool q/spot to end" in answer["notes"]
    assert "the pause ends at" in berth.run("fleet", "status").stdout


def test_explain_names_the_machines_that_a_job_waits_for(berth, cloud):
    cloud.ec2.boot_time = math.inf
    cloud.serve([spot()])
    [job] = berth.submit(*NODE, "--pods", 2)
    machines = cloud.until_live(2)
    berth.until(lambda: all(f"{each.id} is booting" in berth.run("explain", job).stdout for each in machines), "notes")
    assert "max_nodes" in berth.json("submit", "--dry-run", "--hold", *NODE, "--pods", 5)["verdicts"][0]["remedy"]


def test_plan_says_that_it_does_not_know_the_nodes_of_pools(berth, cloud):
    config = cloud.configure([block(), spot()])
    result = berth.plan([local_queue("main", "main"), workload("w", "main", {GPU: 8})], "-c", config)
    [pending] = result["pending"]
    assert "the size of the nodes of pool q/spot is not known" in " ".join(pending["reasons"])
    assert not cloud.ec2.calls()


# Moving into a block


def fill_block(berth, cloud):
    cloud.ec2.block(BLOCK, count=1)
    serve(berth, cloud, [block(), on_demand()])
    [first] = berth.submit(*NODE, "--checkpoints")
    assert flavor_of(berth, first) == "block"
    return first


def test_only_a_job_that_checkpoints_and_may_be_evicted_moves_into_a_block(berth, cloud):
    first = fill_block(berth, cloud)
    kinds = [("--time-limit", "1h"), ("--checkpoints", "--non-preemptible"), ("--checkpoints",), ("--checkpoints",)]
    jobs = [berth.submit(*NODE, *kind)[0] for kind in kinds]
    assert [flavor_of(berth, job) for job in jobs] == ["on-demand"] * 4
    berth.run("cancel", first)
    berth.until(lambda: berth.job(jobs[2])["attempts"] == 2)
    assert flavor_of(berth, jobs[2]) == "block"
    assert [(event["job"], event["reason"]) for event in berth.history("event.job.evicted")] == [(jobs[2], "BlockIdle")]


def test_a_patient_job_waits_for_room_in_a_full_block(berth, cloud):
    first = fill_block(berth, cloud)
    options = (*NODE, "--time-limit", "1h", "--wait-for-block")
    [patient], [hasty] = berth.submit(*options, "1h"), berth.submit(*options, "50ms")
    assert flavor_of(berth, hasty) == "on-demand"
    assert berth.job(patient)["state"] == "pending"
    berth.run("cancel", first)
    assert flavor_of(berth, patient) == "block"


def test_a_job_whose_machine_still_boots_moves_into_a_block(berth, cloud):
    first = fill_block(berth, cloud)
    cloud.ec2.boot_time = math.inf
    [job] = berth.submit(*NODE, "--time-limit", "1h")
    berth.until_state(job, "provisioning")
    berth.run("cancel", first)
    assert flavor_of(berth, job) == "block"
