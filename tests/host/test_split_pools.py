"""Replicas of the cloud's plugins split the pools and the blocks, and no pool has two holders."""

import os
import signal

from cloud import block, on_demand, queue
from harness import BUILD, built_in
from test_holders import serve, views, whole_lines

POOLS = [f"p{i}" for i in range(4)]
STEWARD = BUILD / "tests" / "steward.so"


def holders(berth, name, count, without=()):
    def settled():
        pids = {plugin["pid"] for plugin in views(berth, name) if plugin["active"]}
        return len(pids) == count == len(views(berth, name)) and pids.isdisjoint(without) and pids

    return berth.until(settled, f"{count} holders of {name}")


def test_no_name_has_two_holders_through_scaling_deaths_and_swaps(berth):
    serve(berth, f'name = "steward"; path = "{STEWARD}"; replicas = 3;')
    killed = set()

    def held_now():
        """Reads the diary from its start, in which a holder takes only what all others have let go."""
        held = {}
        for what, pid, *names in map(str.split, whole_lines(berth)):
            assert what != "start" or not held.keys() & names
            held = {name: own for name, own in held.items() if own != int(pid)} | dict.fromkeys(names, int(pid))
        return held

    def settle(count):
        pids = holders(berth, "steward", count, killed)
        berth.until(lambda: len(held := held_now()) == 12 and set(held.values()) == pids, "every name to be held")
        return pids

    settle(3)
    for count in (4, 2):
        berth.run("plugin", "scale", "steward", count)
        pids = settle(count)
    killed.add(victim := pids.pop())
    with open(berth.tmp / "diary", "a") as diary:
        print("stop", victim, file=diary)
    os.kill(victim, signal.SIGKILL)
    killed |= settle(2)
    berth.run("plugin", "swap", "steward", STEWARD)
    settle(2)


def test_each_machine_is_launched_and_terminated_once_while_the_managers_change(berth, cloud):
    cloud.serve([on_demand(name, idle_time="50ms") for name in POOLS], queues=[queue(name, [name]) for name in POOLS])

    def submit():
        return [job for name in POOLS for job in berth.submit("-q", name, "-r", "nvidia.com/gpu=8")]

    jobs = submit()
    berth.run("plugin", "scale", "fleet-manager", 4)
    pids = holders(berth, "fleet-manager", 4)
    jobs += submit()
    os.kill(max(pids - {berth.pid}), signal.SIGKILL)
    jobs += submit()
    berth.run("plugin", "swap", "fleet-manager", built_in("fleet-manager"))
    for job in jobs:
        berth.until_state(job, "running")
    holders(berth, "fleet-manager", 4)
    cloud.until_polled(12)
    assert len(cloud.ec2.launched()) == len(cloud.ec2.live()) == len(jobs)
    berth.run("cancel", *jobs)
    cloud.until_live(0)


def test_each_orphan_is_terminated_by_one_replica(berth, cloud):
    cloud.serve([on_demand(name) for name in POOLS], fleet={"poll_interval": "300ms"})
    berth.run("plugin", "scale", "fleet-manager", 3)
    holders(berth, "fleet-manager", 3)
    berth.until_state(berth.submit("-q", "main", "-r", "nvidia.com/gpu=8")[0], "running")
    [own] = cloud.ec2.live()
    orphans = [cloud.ec2.foreign({**own.tags, "berth:pool": f"q/{name}"}) for name in [*POOLS, "deleted"]]
    berth.until(lambda: not any(each.is_live for each in orphans), "the orphans to be terminated")
    cloud.until_polled(6)
    assert cloud.ec2.live() == [own]
    assert [berth.log().count(f"orphan {each.id}") for each in orphans] == [1] * len(orphans)


def test_each_block_is_followed_by_one_replica(berth, cloud):
    ids = [f"cr-{i:017x}" for i in range(2)]
    for each in ids:
        cloud.ec2.block(each, count=1)
    cloud.serve([block(f"b{i}", each, max_nodes=1) for i, each in enumerate(ids)], blocks={"poll_interval": "1h"})
    berth.until(lambda: len(berth.history("event.block.changed")) == 2, "both blocks to be known")
    berth.run("plugin", "scale", "capacity-blocks", 2)
    holders(berth, "capacity-blocks", 2)
    berth.until(lambda: len(cloud.ec2.calls("DescribeCapacityReservations")) >= 4, "the new holders to ask")
    for job in berth.submit("-q", "main", "-r", "nvidia.com/gpu=8", "--time-limit", "10m", "--copies", 2):
        berth.until_state(job, "running")
    assert len(cloud.ec2.calls("DescribeCapacityReservations")) == 4
