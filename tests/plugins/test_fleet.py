"""fleet-manager against the fake EC2: what it launches, what it releases, and what it leaves alone."""

import math
import os
import signal

import pytest
from cloud import BLOCK, GPU, block, on_demand, queue, spot
from fake_ec2 import CAPACITY_CODES, THROTTLED
from fake_ec2.listings import STATE_CODES
from harness import team

WHOLE_NODE = ("-q", "main", "-r", f"{GPU}=8")
# With several types and several subnets, EC2 cannot launch all or nothing.
SCATTERED = {"types": ("p5.48xlarge", "p4d.24xlarge"), "subnets": ("subnet-a", "subnet-b")}
APIS = ["create-fleet", "run-instances"]


def changes(berth, phase):
    events = berth.history("event.instance.changed")
    return [event["instance"] for event in events if event["instance"]["phase"] == phase]


def statuses(berth):
    return [event["status"] for event in berth.history("event.pool.changed")]


def was_paused(berth):
    return any(status.get("paused_until") for status in statuses(berth))


def plugin_names(berth):
    return {plugin["name"] for plugin in berth.json("plugins")}


def run(berth, *args):
    [job] = berth.submit(*WHOLE_NODE, *args)
    berth.until_state(job, "running")
    return job


@pytest.mark.parametrize("api", APIS)
def test_a_job_waits_for_its_machine_which_is_released_once_idle(berth, cloud, api):
    cloud.ec2.boot_time = math.inf
    cloud.serve([on_demand(api=api, idle_time="50ms")])
    cloud.until_polled()
    assert not cloud.ec2.launched()
    [job] = berth.submit(*WHOLE_NODE)
    [machine] = cloud.until_live(1)
    cloud.until_polled()
    assert berth.job(job)["state"] == "provisioning"
    cloud.ec2.finish_booting()
    berth.until_state(job, "running")
    [call] = cloud.ec2.calls("launch")
    assert call.action == {"create-fleet": "CreateFleet", "run-instances": "RunInstances"}[api]
    assert machine.tags == {
        "berth:cluster": "c",
        "berth:owner": (berth.state_dir / "fleet-owner").read_text(),
        "berth:pool": "q/on-demand",
        "berth:launch": call.params["ClientToken"],
    }
    assert changes(berth, "ready")[0]["address"] == machine.address
    cloud.until_polled(5)
    assert machine.is_live
    berth.run("cancel", job)
    berth.until(lambda: changes(berth, "off"))
    assert not machine.is_live and "idle" in changes(berth, "off")[0]["reason"]


def test_an_idle_machine_is_used_again(berth, cloud):
    cloud.serve([on_demand()])
    for _ in range(2):
        [job] = berth.submit(*WHOLE_NODE, "--duration", "1ms")
        berth.until_state(job, "succeeded")
    assert len(cloud.ec2.launched()) == 1


def test_the_minimum_is_launched_kept_and_replaced(berth, cloud):
    cloud.serve([spot(min_nodes=2, idle_time="1ms")])
    first, second = cloud.until_live(2)
    berth.run("cancel", run(berth, "--pods", 3))
    assert cloud.until_live(2) == [first, second]
    cloud.ec2.interrupt(first.id)
    assert second in cloud.until_live(2)


def test_a_node_has_the_least_of_its_types(berth, cloud):
    cloud.serve([spot(types=("g5.xlarge", "c5.2xlarge"))])
    berth.until(lambda: statuses(berth))
    assert statuses(berth)[0]["capacity"] == {"cpu": 4000, "memory": 16 << 30}


def test_an_outage_is_reported_once_and_then_cleared(berth, cloud):
    cloud.serve([spot()])
    berth.until(lambda: statuses(berth))
    cloud.ec2.fail("DescribeInstances", "UnauthorizedOperation", times=math.inf)
    cloud.until_polled(5)
    cloud.ec2.heal()
    berth.until(lambda: len(statuses(berth)) == 3)
    assert ["UnauthorizedOperation" in (s.get("problem") or "") for s in statuses(berth)] == [False, True, False]


def test_a_prioritized_pool_falls_to_its_next_subnet(berth, cloud):
    cloud.ec2.sell_out("c-q-on-demand", subnet="subnet-a")
    subnets = ("subnet-a", "subnet-b", "subnet-c")
    cloud.serve([on_demand(subnets=subnets, entry={"AllocationStrategy": "prioritized"})])
    run(berth)
    assert [machine.subnet for machine in cloud.ec2.launched()] == ["subnet-b"]
    assert cloud.ec2.calls("launch")[0].params["LaunchTemplateConfigs.1.Overrides.3.Priority"] == "2.0"
    assert not was_paused(berth)


@pytest.mark.parametrize("code", CAPACITY_CODES)
@pytest.mark.parametrize("api", APIS)
def test_a_sold_out_pool_sends_the_job_to_its_next_flavor(berth, cloud, api, code):
    cloud.ec2.sell_out("c-q-spot", code)
    cloud.serve([spot(api=api), on_demand(max_nodes=1)])
    berth.until(lambda: len(statuses(berth)) == 2)
    run(berth)
    assert [call.errors for call in cloud.ec2.calls("launch")] == [[code], []]
    assert len(cloud.ec2.live("c-q-on-demand")) == 1
    assert code in statuses(berth)[-1]["pause_cause"]


def test_a_job_sent_to_its_next_flavor_keeps_its_place(berth, cloud):
    cloud.ec2.sell_out("c-q-spot")
    cloud.serve([spot(max_nodes=1), on_demand(max_nodes=1)])
    berth.until(lambda: len(statuses(berth)) == 2)
    answer = cloud.ec2.hold_reply("launch")
    [first] = berth.submit(*WHOLE_NODE)
    berth.until(answer.arrived.is_set)
    blocker = run(berth)
    [later] = berth.submit(*WHOLE_NODE)
    answer.release()
    berth.until_state(first, "pending")
    berth.run("cancel", blocker)
    berth.until_state(first, "running")
    assert berth.job(later)["state"] == "pending"


def test_a_refused_launch_is_tried_again_after_a_short_pause(berth, cloud):
    cloud.ec2.fail("launch", "UnauthorizedOperation")
    cloud.serve([on_demand()])
    run(berth)
    assert was_paused(berth) and "UnauthorizedOperation" in berth.log()


@pytest.mark.parametrize("inside", [False, True])
def test_throttling_does_not_pause_the_pool(berth, cloud, inside):
    if inside:
        cloud.ec2.fall_short(THROTTLED, times=3)
    else:
        cloud.ec2.throttle("launch", times=3)
    cloud.serve([spot(), on_demand()])
    berth.until(lambda: len(statuses(berth)) == 2)
    run(berth)
    assert len(cloud.ec2.launched("c-q-spot")) == 1
    assert not was_paused(berth) and not berth.history("event.job.evicted")


def test_a_pool_never_passes_its_maximum(berth, cloud):
    cloud.serve([on_demand(max_nodes=608, min_nodes=510)], fleet={"poll_interval": "500ms"})
    berth.submit(*WHOLE_NODE, "--copies", 627)
    berth.until(lambda: len(cloud.ec2.launched()) >= 608)
    cloud.until_polled(2)
    assert len(cloud.ec2.launched()) == cloud.ec2.peak["c-q-on-demand"] == 608
    assert max(call.wanted for call in cloud.ec2.calls("launch")) == 500


def test_a_dying_machine_counts_against_the_maximum(berth, cloud):
    cloud.ec2.shutdown_time = math.inf
    cloud.serve([on_demand(max_nodes=1, idle_time="1ms")])
    berth.run("cancel", run(berth))
    cloud.until_live(0)
    [job] = berth.submit(*WHOLE_NODE)
    cloud.until_polled(5)
    [dying] = cloud.ec2.launched()
    dying.gone_at = 0
    berth.until_state(job, "running")


def test_a_gang_is_launched_all_or_nothing(berth, cloud):
    cloud.serve([on_demand(api="run-instances")])
    run(berth, "--pods", 4)
    [call] = cloud.ec2.calls("launch")
    assert (call.params["MinCount"], call.params["MaxCount"]) == ("4", "4")


def test_a_gang_finds_its_last_machine(berth, cloud):
    cloud.ec2.fall_short("InsufficientInstanceCapacity", launch=3)
    cloud.serve([spot(**SCATTERED)])
    run(berth, "--pods", 4)
    assert [call.wanted for call in cloud.ec2.calls("launch")] == [4, 1]
    assert len(cloud.ec2.live()) == 4


def test_a_gang_that_is_sold_short_gives_its_machines_back(berth, cloud):
    cloud.ec2.sell_out("c-q-spot", after=3)
    cloud.serve([spot(idle_time="1h", **SCATTERED)], fleet={"gang_timeout": "1h"})
    [job] = berth.submit(*WHOLE_NODE, "--pods", 4)
    berth.until(lambda: len(changes(berth, "off")) == 3)
    assert not cloud.ec2.live() and berth.job(job)["state"] == "pending"


@pytest.mark.parametrize("crash", [False, True])
def test_a_gang_that_stays_short_gives_its_machines_back_in_time(berth, cloud, crash):
    cloud.ec2.fall_short(THROTTLED, launch=3)
    cloud.ec2.fall_short(THROTTLED, times=math.inf)
    cloud.serve([spot(idle_time="1h", **SCATTERED)], fleet={"gang_timeout": "500ms"})
    [job] = berth.submit(*WHOLE_NODE, "--pods", 4)
    berth.until(lambda: changes(berth, "booting"))
    if crash:
        cloud.restart()
    berth.until(lambda: len(changes(berth, "off")) == 3)
    assert not cloud.ec2.live()
    cloud.ec2.heal()
    berth.until_state(job, "running")


def test_a_spot_interruption_requeues_the_job(berth, cloud):
    cloud.serve([spot()])
    job = run(berth)
    [first] = cloud.ec2.live()
    cloud.ec2.interrupt(first.id)
    berth.until(lambda: len(berth.history("event.job.started")) == 2)
    [eviction] = berth.history("event.job.evicted")
    assert eviction["job"] == job and "Server.SpotInstanceTermination" in eviction["message"]
    assert len(cloud.ec2.live()) == 1


def interrupt(berth, cloud, times):
    for _ in range(times):
        starts = len(berth.history("event.job.started"))
        cloud.ec2.interrupt(cloud.ec2.live("c-q-spot")[0].id)
        berth.until(lambda: len(berth.history("event.job.started")) > starts)


def test_the_third_interruption_sends_a_job_to_its_next_flavor_across_restarts(berth, cloud):
    cloud.serve([spot(), on_demand()])
    berth.until(lambda: len(statuses(berth)) == 2)
    run(berth)
    interrupt(berth, cloud, 2)
    cloud.restart(kill=False)
    assert not cloud.ec2.launched("c-q-on-demand")
    interrupt(berth, cloud, 1)
    assert len(cloud.ec2.live("c-q-on-demand")) == 1 and not cloud.ec2.live("c-q-spot")
    run(berth)
    assert len(cloud.ec2.live("c-q-spot")) == 1


def test_a_job_returns_to_the_flavor_that_it_avoids_when_it_has_no_other(berth, cloud):
    cloud.serve([spot(), on_demand(max_nodes=1)])
    berth.until(lambda: len(statuses(berth)) == 2)
    job = run(berth)
    interrupt(berth, cloud, 3)
    berth.run("hold", job)
    berth.until_state(job, "pending")
    cloud.restart(kill=False)
    assert "kept losing its machines" in berth.json("explain", job)["verdicts"][0]["detail"]
    berth.run("nodes", "lost", "q-dy-on-demand-1")
    berth.run("release", job)
    berth.until_state(job, "running")
    assert len(cloud.ec2.live("c-q-spot")) == 1


def test_a_gang_that_ec2_cannot_serve_leaves_the_pool_to_smaller_jobs(berth, cloud):
    cloud.ec2.sell_out("c-q-spot", after=2)
    cloud.serve([spot()], fleet={"capacity_pause": "1h"})
    [gang] = berth.submit(*WHOLE_NODE, "--pods", 4)
    berth.until(lambda: berth.history("event.job.requeued"))
    cloud.restart(kill=False)
    run(berth)
    explanation = berth.json("explain", gang)
    assert explanation["estimate"] == "unknown"
    assert "paused for jobs of 4 machines or more" in explanation["verdicts"][0]["detail"]
    assert berth.job(gang)["attempts"] == 1


def test_a_gang_starts_once_ec2_has_its_machines(berth, cloud):
    cloud.ec2.sell_out("c-q-spot", after=2)
    cloud.serve([spot()], fleet={"capacity_pause": "100ms"})
    [gang] = berth.submit(*WHOLE_NODE, "--pods", 4)
    berth.until(lambda: berth.history("event.job.requeued"))
    cloud.ec2.restock("c-q-spot")
    berth.until_state(gang, "running")


def test_a_job_leaves_a_booting_machine_for_a_ready_one_ahead_of_later_jobs(berth, cloud):
    cloud.serve([on_demand(max_nodes=2)])
    first = run(berth)
    cloud.ec2.boot_time = math.inf
    second, third = berth.submit(*WHOLE_NODE, "--copies", 2)
    cloud.until_live(2)
    berth.run("cancel", first)
    berth.until_state(second, "running")
    berth.until_state(third, "provisioning")
    cloud.restart()
    job = berth.job(second)
    assert job["attempts"] == 1 and job["pod_sets"][0]["places"][0]["node"] == "q-dy-on-demand-1"
    assert not berth.history("event.job.evicted")


def test_a_stopped_machine_is_terminated_and_replaced(berth, cloud, monkeypatch):
    monkeypatch.setitem(STATE_CODES, "stopped", 80)
    cloud.serve([on_demand()])
    run(berth)
    [machine] = cloud.ec2.live()

    class Stopped(type(machine)):
        state = property(lambda self: "stopped" if self.is_live else "terminated")

    machine.__class__ = Stopped
    berth.until(lambda: len(berth.history("event.job.started")) == 2 and changes(berth, "off"))
    assert not machine.is_live and "is stopped" in changes(berth, "off")[0]["reason"]


def test_the_machine_of_a_lost_node_is_released(berth, cloud):
    cloud.serve([on_demand(min_nodes=1, max_nodes=1)])
    berth.until(lambda: changes(berth, "ready"))
    berth.run("nodes", "lost", "q-st-on-demand-1")
    berth.until(lambda: changes(berth, "off"))
    cloud.until_polled()
    assert not cloud.ec2.live()


def test_a_launch_that_is_never_answered_is_given_up(berth, cloud):
    cloud.ec2.drop("CreateFleet", times=math.inf)
    pools = [spot(boot_timeout="1ms"), on_demand(api="run-instances")]
    cloud.serve(pools, fleet={"missing_grace": "1ms", "error_pause": "1h", "backoff": "1ms"})
    berth.until(lambda: len(statuses(berth)) == 2)
    run(berth)
    assert was_paused(berth) and len(cloud.ec2.live("c-q-on-demand")) == 1


def test_a_machine_that_does_not_boot_is_replaced(berth, cloud):
    cloud.ec2.boot_time = math.inf
    cloud.serve([on_demand(boot_timeout="500ms")])
    [job] = berth.submit(*WHOLE_NODE)
    berth.until(lambda: changes(berth, "off"))
    assert "was not ready within 500ms" in changes(berth, "off")[0]["reason"]
    assert not cloud.ec2.launched()[0].is_live
    cloud.ec2.finish_booting()
    berth.until_state(job, "running")


def test_machines_that_keep_failing_to_boot_send_the_job_to_its_next_flavor(berth, cloud):
    cloud.ec2.boot_time = math.inf
    cloud.serve([spot(boot_timeout="100ms"), on_demand()], fleet={"error_pause": "1h"})
    berth.until(lambda: len(statuses(berth)) == 2)
    [job] = berth.submit(*WHOLE_NODE)
    cloud.until_live(1, "c-q-on-demand")
    cloud.ec2.finish_booting()
    berth.until_state(job, "running")
    cloud.until_live(0, "c-q-spot")
    assert len(cloud.ec2.launched("c-q-spot")) == 2
    assert "failing to become ready" in statuses(berth)[-1]["pause_cause"]


def test_a_job_does_not_wait_for_ever_for_a_node_whose_machine_never_ends(berth, cloud):
    cloud.ec2.shutdown_time = math.inf
    cloud.serve([spot(max_nodes=1, idle_time="1ms"), on_demand()])
    berth.until(lambda: len(statuses(berth)) == 2)
    berth.run("cancel", run(berth))
    cloud.until_live(0)
    berth.stop()
    impatient = [spot(max_nodes=1, boot_timeout="100ms"), on_demand()]
    cloud.serve(impatient, fleet={"error_pause": "1h", "missing_grace": "2s"})
    run(berth)
    assert len(cloud.ec2.live("c-q-on-demand")) == 1
    assert "waited too long" in statuses(berth)[-1]["pause_cause"]


def test_a_block_is_filled_first_even_if_the_queue_must_borrow_it(berth, cloud):
    cloud.ec2.block(BLOCK)
    main = queue("main", ["on-demand", "block"], parent="all", next_flavor_before_borrowing=True)
    main["flavors"][1]["quota"] = f"cpu=0,memory=0,{GPU}=0"
    lender = queue("lender", ["block"], parent="all")
    cloud.serve([on_demand(), block()], queues=[main, lender], cohorts=[{"name": "all"}])
    berth.until(lambda: len(statuses(berth)) == 2 and berth.history("event.block.changed"))
    run(berth, "--time-limit", "1m")
    assert len(cloud.ec2.launched()) == len(cloud.ec2.live("c-q-block")) == 1


def test_an_isolated_manager_that_is_killed_before_the_answer_launches_nothing_twice(berth, cloud):
    answer = cloud.ec2.hold_reply("launch")
    cloud.serve([on_demand()], "--isolate")
    [job] = berth.submit(*WHOLE_NODE, "--pods", 2)
    berth.until(answer.arrived.is_set)
    [pid] = [plugin["pid"] for plugin in berth.json("plugins") if plugin["name"] == "fleet-manager"]
    assert pid != berth.pid
    os.kill(pid, signal.SIGKILL)
    berth.until_state(job, "running")
    cloud.until_polled()
    assert len(cloud.ec2.launched()) == len(cloud.ec2.live()) == 2


def test_a_machine_that_listings_leave_out_for_a_while_is_kept(berth, cloud):
    cloud.serve([on_demand()])
    job = run(berth)
    [machine] = cloud.ec2.live()
    cloud.ec2.hide(machine.id)
    cloud.until_polled(10)
    assert not changes(berth, "terminating") and berth.job(job)["state"] == "running"


def test_a_machine_that_stays_unlisted_is_terminated_and_replaced(berth, cloud):
    cloud.serve([on_demand(max_nodes=1)], fleet={"missing_grace": "200ms"})
    run(berth)
    [machine] = cloud.ec2.live()
    cloud.ec2.hide(machine.id)
    berth.until(lambda: len(berth.history("event.job.started")) == 2)
    assert cloud.ec2.calls("TerminateInstances")[0].params["InstanceId.1"] == machine.id


def test_a_failed_termination_is_repeated(berth, cloud):
    cloud.ec2.fail("TerminateInstances", "UnauthorizedOperation", times=2)
    cloud.serve([on_demand(idle_time="1ms")])
    berth.run("cancel", run(berth))
    berth.until(lambda: changes(berth, "off"))
    assert not cloud.ec2.live()


@pytest.mark.parametrize("api", APIS)
def test_a_lost_reply_launches_nothing_twice(berth, cloud, api):
    cloud.ec2.lose_reply("launch", times=2)
    cloud.serve([on_demand(api=api)])
    run(berth)
    assert len(cloud.ec2.launched()) == 1


@pytest.mark.parametrize("listed", [True, False])
def test_a_crash_before_the_answer_launches_nothing_twice(berth, cloud, listed):
    answer = cloud.ec2.hold_reply("launch")
    cloud.ec2.listing_lag = 0 if listed else math.inf
    cloud.serve([on_demand()])
    [job] = berth.submit(*WHOLE_NODE, "--pods", 2)
    berth.until(answer.arrived.is_set)
    cloud.restart()
    berth.until(lambda: len(changes(berth, "booting")) == 2)
    for machine in cloud.ec2.launched():
        cloud.ec2.hide(machine.id, 0)
    berth.until_state(job, "running")
    assert len(cloud.ec2.launched()) == len(cloud.ec2.live()) == 2
    assert [call.replayed for call in cloud.ec2.calls("launch")] == ([False] if listed else [False, True])


def test_the_machines_of_an_open_launch_are_not_orphans(berth, cloud):
    answer = cloud.ec2.hold_reply("launch")
    cloud.serve([on_demand()], fleet={"orphan_grace": "1ms"})
    [job] = berth.submit(*WHOLE_NODE)
    berth.until(answer.arrived.is_set)
    cloud.until_polled(5)
    answer.release()
    berth.until_state(job, "running")
    assert not cloud.ec2.calls("TerminateInstances")


def test_an_orphan_is_terminated_and_nothing_else_is(berth, cloud):
    cloud.serve([on_demand()])
    run(berth)
    [own] = cloud.ec2.live()
    others = [cloud.ec2.foreign(), cloud.ec2.foreign({**own.tags, "berth:owner": "another"})]
    others += [cloud.ec2.foreign({k: v for k, v in own.tags.items() if k != left_out}) for left_out in own.tags]
    orphan = cloud.ec2.foreign(own.tags)
    berth.until(lambda: not orphan.is_live)
    cloud.until_polled()
    assert orphan.ended_at - orphan.launched >= 0.29 and f"orphan {orphan.id}" in berth.log()
    assert all(machine.is_live for machine in [own, *others])


def test_a_blocks_machine_is_kept_until_the_block_drains(berth, cloud):
    cloud.ec2.block(BLOCK)
    cloud.serve([block(idle_time="1ms")], blocks={"drain_lead": "1h"})
    berth.run("cancel", run(berth, "--time-limit", "1m"))
    cloud.until_polled(5)
    [machine] = cloud.ec2.live()
    cloud.ec2.end_block(BLOCK, after=1800)
    cloud.until_live(0)
    assert machine.reason == "Client.UserInitiatedShutdown"


def test_a_pool_is_refused_with_the_local_executor(berth, cloud):
    result = berth.run("serve", "-c", cloud.configure([spot()]), "--executor", "local", check=False)
    assert result.returncode == 1 and 'pool "q/spot" cannot be combined with exec-local' in result.stderr
    assert not cloud.ec2.calls()


def test_a_bad_setting_is_named(berth, cloud):
    result = berth.run("serve", "-c", cloud.configure([spot()], fleet={"poll_interval": "0"}), check=False)
    assert result.returncode == 1 and 'setting "poll_interval" must be more than 0' in result.stderr


def test_the_plugins_are_loaded_only_when_they_have_work(berth, cloud):
    settings = berth.write("bare.cfg", 'plugins = ({ name = "fleet-manager"; }, { name = "capacity-blocks"; });')
    berth.serve("-c", settings, "-f", berth.write("team.json", team("a")), "--executor", "simulated")
    assert not plugin_names(berth) & {"fleet-manager", "capacity-blocks"}
    berth.stop()
    berth.run("plan", "-c", cloud.configure([block()]))
    assert not cloud.ec2.calls()
    cloud.serve([spot()])
    assert plugin_names(berth) & {"fleet-manager", "capacity-blocks"} == {"fleet-manager"}
    berth.stop()
    berth.serve("--executor", "simulated")
    assert "fleet-manager" in plugin_names(berth)
