"""A pool that changes or goes while it has machines: their jobs run on, and they are released afterwards."""

import math
import signal

import pytest
from cloud import BLOCK, GPU, block, on_demand, queue

OTHER_BLOCK = "cr-0123456789abcdef1"


def submit(berth, *args, gpus=8):
    return berth.submit("-q", "main", "-r", f"{GPU}={gpus}", *args)


def run(berth, *args, gpus=8):
    jobs = submit(berth, *args, gpus=gpus)
    for job in jobs:
        berth.until_state(job, "running")
    return jobs


def change(berth, cloud, pools, restart=False, **options):
    before = len(berth.history("event.config.applied"))
    cloud.configure(pools, **options)
    if restart:
        cloud.restart()
    else:
        berth.host.send_signal(signal.SIGHUP)
    berth.until(lambda: len(berth.history("event.config.applied")) > before)


def node_of(berth, job):
    [node] = [node for node in berth.json("nodes") if job in node.get("jobs", [])]
    return node


def machine_of(berth, cloud, job):
    return cloud.ec2.instances[node_of(berth, job)["instance"]["id"]]


def evictions(berth):
    return [(event["job"], event["reason"]) for event in berth.history("event.job.evicted")]


@pytest.mark.parametrize("restart", [False, True])
def test_a_higher_minimum_kills_no_job_and_keeps_to_the_maximum(berth, cloud, restart):
    cloud.serve([on_demand(idle_time="1ms")])
    jobs = run(berth, "--copies", 4)
    change(berth, cloud, [on_demand(min_nodes=2, idle_time="1ms")], restart)
    cloud.restart(kill=False)
    cloud.until_polled()
    assert not evictions(berth) and len(cloud.ec2.launched()) == 4
    berth.run("cancel", *jobs)
    berth.until(
        lambda: [each["node"] for each in berth.json("fleet", "status")[0].get("instances", [])]
        == ["q-st-on-demand-1", "q-st-on-demand-2"]
    )
    cloud.until_live(2)


def test_a_lower_maximum_takes_the_idle_machines_first(berth, cloud):
    cloud.serve([on_demand(idle_time="1h")])
    jobs = sorted(run(berth, "--copies", 4), key=lambda job: node_of(berth, job)["name"])
    busy = {machine_of(berth, cloud, job).id for job in jobs[2:]}
    berth.run("cancel", *jobs[:2])
    change(berth, cloud, [on_demand(max_nodes=2, idle_time="1h")])
    assert {machine.id for machine in cloud.until_live(2)} == busy
    berth.until(lambda: len(berth.json("fleet", "status")[0]["instances"]) == 2)
    [late] = submit(berth)
    explanation = berth.json("explain", late)
    assert explanation["estimate"] == "unknown" and "old machines" in explanation["verdicts"][0]["detail"]
    berth.run("cancel", jobs[2])
    berth.until_state(late, "running")
    assert len(cloud.ec2.live()) == 2 and not evictions(berth)


def test_a_lower_minimum_releases_the_machine_that_it_no_longer_has(berth, cloud):
    cloud.serve([on_demand(min_nodes=2)])
    first, second = cloud.until_live(2)
    change(berth, cloud, [on_demand(min_nodes=1)], restart=True)
    assert cloud.until_live(1) == [first]


def test_a_node_keeps_its_size_and_labels_until_its_machine_is_replaced(berth, cloud):
    cloud.serve([on_demand(max_nodes=2, idle_time="1h", labels="generation=old")])
    [old] = run(berth, gpus=2)
    change(berth, cloud, [on_demand(max_nodes=2, idle_time="1h", types=["g5.xlarge"], labels="generation=new")])
    [new] = run(berth, gpus=1)
    cloud.restart(kill=False)
    described = [(node["capacity"][GPU], node["labels"]) for node in (node_of(berth, old), node_of(berth, new))]
    assert described == [(8000, {"generation": "old"}), (1000, {"generation": "new"})]
    berth.run("cancel", old)
    assert [machine.type for machine in cloud.until_live(1)] == ["g5.xlarge"] and not evictions(berth)


def test_an_idle_machine_of_the_minimum_is_replaced_by_the_new_type(berth, cloud):
    cloud.serve([on_demand(min_nodes=1, max_nodes=1, types=["g5.xlarge"])])
    berth.run("cancel", *run(berth, gpus=1))
    change(berth, cloud, [on_demand(min_nodes=1, max_nodes=1)])
    [job] = run(berth)
    assert machine_of(berth, cloud, job).type == "p5.48xlarge"


def test_a_job_for_the_new_type_waits_while_the_old_machine_fills_the_pool(berth, cloud):
    cloud.serve([on_demand(max_nodes=1, types=["g5.xlarge"])])
    [old] = run(berth, gpus=1)
    change(berth, cloud, [on_demand(max_nodes=1)])
    [job] = berth.submit("-q", "main", "-r", "nvidia.com/gpu=8")
    berth.run("cancel", old)
    berth.until_state(job, "running")
    assert machine_of(berth, cloud, job).type == "p5.48xlarge"


def test_a_machine_stays_when_its_pool_gains_a_type_that_is_no_smaller(berth, cloud):
    cloud.serve([on_demand(types=["g5.xlarge"], idle_time="1h")])
    berth.run("cancel", *run(berth, gpus=1))
    change(berth, cloud, [on_demand(types=["g5.xlarge", "g5.12xlarge"], idle_time="1h")])
    berth.until(lambda: berth.json("fleet", "status")[0].get("capacity"))
    run(berth, gpus=1)
    assert len(cloud.ec2.launched()) == 1


def test_a_machine_keeps_its_price(berth, cloud):
    cloud.serve([on_demand(price=1000.0)])
    run(berth)
    change(berth, cloud, [on_demand(price=1.0)], restart=True)
    cloud.until_polled()
    usage = berth.json("usage")
    [bill], [account] = usage["bills"], usage["accounts"]
    assert bill["cost"] == pytest.approx(1000 * bill["node_hours"], rel=1e-3)
    assert account["cost"] == pytest.approx(1000 * account["gpu_hours"] / 8, rel=1e-3)


def test_a_pool_that_gives_up_its_block_is_billed_by_its_machines(berth, cloud):
    cloud.ec2.block(BLOCK, count=3)
    cloud.serve([block()])
    run(berth, "--time-limit", "1h")
    change(berth, cloud, [on_demand("block")])
    run(berth)
    [bill] = berth.json("usage")["bills"]
    assert not bill.get("prepaid") and bill["nodes"] == 1 and not evictions(berth)


def test_a_job_does_not_wait_for_a_node_that_has_become_too_small(berth, cloud):
    cloud.ec2.shutdown_time = math.inf
    cloud.serve([on_demand(max_nodes=1, idle_time="1ms")])
    berth.run("cancel", *run(berth))
    cloud.until_live(0)
    [job] = submit(berth)
    berth.until_state(job, "provisioning")
    change(berth, cloud, [on_demand(max_nodes=1, types=["g5.xlarge"])])
    berth.until_state(job, "pending")
    assert evictions(berth) == [(job, "PoolChanged")]


def test_the_machine_of_a_deleted_pool_goes_when_its_job_has_ended(berth, cloud):
    cloud.serve([on_demand(idle_time="1h")])
    [job] = run(berth)
    berth.run("delete", "pool", "q/on-demand")
    cloud.until_polled()
    [pool] = berth.json("fleet", "status")
    assert pool["busy"] == 1 and "removed" in pool["obstacle"] and not evictions(berth)
    berth.run("cancel", job)
    cloud.until_live(0)


def test_a_renamed_pool_leaves_no_machine_behind(berth, cloud):
    cloud.serve([on_demand(min_nodes=2)])
    [job] = run(berth)
    change(berth, cloud, [on_demand("renamed", flavor="on-demand")])
    cloud.restart(kill=False)
    assert cloud.until_live(1) == [machine_of(berth, cloud, job)]
    berth.run("cancel", job)
    cloud.until_live(0)
    berth.until(lambda: [pool["name"] for pool in berth.json("fleet", "status")] == ["q/renamed"])
    assert not evictions(berth)


def test_a_pool_that_has_left_the_file_keeps_no_minimum(berth, cloud):
    cloud.serve([on_demand(min_nodes=1, idle_time="1ms")])
    cloud.until_live(1)
    change(berth, cloud, [on_demand("other")])
    cloud.until_live(0)


def test_a_new_flavor_is_not_quota_only_while_the_old_machine_is_busy(berth, cloud):
    cloud.serve([on_demand(max_nodes=1)])
    [old] = run(berth)
    change(berth, cloud, [on_demand(max_nodes=1, flavor="new")], queues=[queue("main", ["new"])])
    [new] = submit(berth)
    cloud.until_polled()
    assert berth.job(new)["state"] == "pending"
    berth.run("cancel", old)
    berth.until_state(new, "running")
    assert len(cloud.ec2.launched()) == 2


def test_a_job_is_drained_in_time_from_a_block_that_its_pool_no_longer_names(berth, cloud):
    cloud.ec2.block(BLOCK)
    cloud.ec2.block(OTHER_BLOCK)
    cloud.serve([block()], blocks={"drain_lead": "1h"})
    [job] = run(berth, "--time-limit", "1m")
    change(berth, cloud, [block(id=OTHER_BLOCK)], restart=True, blocks={"drain_lead": "1h"})
    cloud.until_polled()
    assert not evictions(berth)
    cloud.ec2.end_block(BLOCK, after=1800)
    berth.until(lambda: evictions(berth) == [(job, "BlockEnding")])
