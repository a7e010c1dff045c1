"""Jobs on pools while EC2 misbehaves and the host is killed, judged by what EC2 saw and by the host's history.

A seed fixes the pools, the jobs and the sequence of faults, but not which call meets which fault."""

import os
import random
from collections import Counter

import pytest
from cloud import BLOCK, CLUSTER, GPU, block, on_demand, spot
from fake_ec2 import CAPACITY_CODES, THROTTLED
from harness import SOAK

RUNS = int(os.environ.get("BERTH_CHAOS_RUNS", 200 if SOAK else 4))
SETTINGS = {"capacity_pause": "100ms", "error_pause": "100ms", "gang_timeout": "300ms", "orphan_grace": "100ms"}
RATES = {"throttled": 0.05, "lost": 0.05, "dropped": 0.02, "garbled": 0.02, "short": 0.15, "throttled_inside": 0.1}
# More lost replies in a row than the client makes tries, so that the plugin has to deal with them.
OUTAGE = 6
ATTEMPT_ENDS = ("event.job.finished", "event.job.requeued")


def random_pools(rng):
    """The first can be given fewer machines than it asks for: with several types and subnets EC2 has no minimum."""

    def size():
        return {"max_nodes": rng.randint(3, 5), "idle_time": rng.choice(["1ms", "30ms", "150ms"])}

    pools = [
        spot(types=["g5.xlarge", "g5.2xlarge"], subnets=["subnet-a", "subnet-b"], **size()),
        on_demand(types=["g5.xlarge"], api=rng.choice(["create-fleet", "run-instances"]), **size()),
    ]
    return pools + [block(types=["g5.xlarge"], max_nodes=2)] * (rng.random() < 0.4)


def submit(berth, rng, nodes=None):
    duration = f"{rng.randint(20, 200)}ms"
    options = ["--duration", duration, "--pods", nodes or rng.choice([1, 1, 2, 3]), "--checkpoints"]
    return berth.submit("-q", "main", "-r", f"{GPU}=1", *options)


def add_strangers(cloud):
    """Another host's instances, which differ from this one's in one tag, and an untagged one."""
    tags = cloud.ec2.launched()[0].tags
    assert tags["berth:cluster"] == CLUSTER and tags["berth:owner"]
    cloud.ec2.foreign({**tags, "berth:owner": "another-host"})
    cloud.ec2.foreign({**tags, "berth:owner": "another-host", "berth:cluster": "another"})
    cloud.ec2.foreign()


def meet_every_fault(berth, cloud, rng):
    """A gang of three is throttled both ways and gets too few machines, and the host dies before it learns of them."""
    ec2 = cloud.ec2
    ec2.throttle("launch")
    ec2.fall_short(THROTTLED)
    ec2.fall_short(rng.choice(CAPACITY_CODES), launch=rng.randint(1, 2))
    ec2.lose_reply("launch")
    held = ec2.hold_reply("launch")
    jobs = submit(berth, rng, nodes=3)
    berth.until(held.arrived.is_set, "a launch whose answer is held back")
    add_strangers(cloud)
    cloud.restart()
    held.release()
    return jobs


def play_at_random(berth, cloud, rng):
    """Returns the jobs, and the ids of the instances that were interrupted."""
    ec2, jobs, interrupted = cloud.ec2, [], set()
    for _ in range(rng.randint(6, 10)):
        if rng.random() < 0.25:
            ec2.lose_reply("launch", times=OUTAGE)
        jobs += submit(berth, rng)
        cloud.until_polled(rng.randint(0, 2))
        if rng.random() < 0.25:
            cloud.restart()
        if rng.random() < 0.3 and (live := ec2.live()):
            ec2.hide(rng.choice(live).id, rng.uniform(0.05, 0.3))
        if rng.random() < 0.15 and (live := ec2.live("c-q-spot")):
            victim = rng.choice(live).id
            ec2.interrupt(victim)
            interrupted.add(victim)
    return jobs, interrupted


def of_topic(history, topic):
    return [event for event in history if event["topic"] == f"event.{topic}"]


def check_launches(ec2, history):
    """Each instance came from a launch that was planned, and belonged to exactly one of that launch's nodes."""
    planned = {event["launch"]["token"]: event["launch"]["nodes"] for event in of_topic(history, "launch.planned")}
    known = [event["instance"] for event in of_topic(history, "instance.changed")]
    homes = {(instance["id"], instance["node"]) for instance in known if "id" in instance}
    assert sorted(id for id, _ in homes) == [instance.id for instance in ec2.launched()]
    for instance in ec2.launched():
        assert dict(homes)[instance.id] in planned[instance.tags["berth:launch"]]
    effective = Counter(call.params["ClientToken"] for call in ec2.calls("launch") if call.launched)
    assert set(effective.values()) == {1}
    assert not {call.error for call in ec2.calls()} & {"IdempotentParameterMismatch", "AuthFailure"}


def check_terminations(ec2, history, interrupted):
    """No job ran on an instance after Berth had terminated it, and only an interruption took a node from a job."""
    machines, places, running = {}, {}, {}
    for event in history:
        topic, job = event["topic"], event.get("job")
        if topic == "event.instance.changed":
            machines[event["instance"]["node"]] = event["instance"].get("id")
        elif topic in ("event.job.admitted", "event.job.moved"):
            places[job] = [place["node"] for pod_set in event["pod_sets"] for place in pod_set["places"]]
        elif topic == "event.job.started":
            running[job] = {machines[node] for node in places[job]}
        elif topic == "event.job.evicted" and job in running:
            assert running[job] & interrupted, event
        elif topic in ATTEMPT_ENDS:
            for id in running.pop(job, set()) - interrupted:
                assert ec2.instances[id].ended_at * 1000 >= event["time"], (id, event)
    assert len(ec2.live("foreign")) == 3


def check_that_faults_occurred(ec2):
    launches = ec2.calls("launch")
    assert any(call.error == THROTTLED for call in launches)
    assert any(THROTTLED in call.errors for call in launches)
    assert any(0 < len(call.launched) < call.wanted for call in launches)
    assert any(call.fault == "lost" for call in launches)
    assert any(call.replayed for call in launches)
    listings = [call.time for call in ec2.calls("DescribeInstances") if call.fault is None]
    assert any(i.launched < time < i.listed_at for i in ec2.launched() for time in listings)


@pytest.mark.parametrize("seed", range(RUNS))
def test_no_instance_or_job_is_lost_whatever_fails(berth, cloud, seed):
    rng, ec2 = random.Random(seed), cloud.ec2
    pools = random_pools(rng)
    ec2.block(BLOCK, "g5.xlarge", count=2)
    ec2.page_size = rng.choice([3, 5, 1000])
    ec2.listing_lag = rng.uniform(0.08, 0.2)
    ec2.address_lag, ec2.boot_time, ec2.shutdown_time = (rng.choice([0, 0.05, 0.25]) for _ in range(3))
    cloud.serve(pools, *["--isolate"] * (rng.random() < 0.2), fleet=SETTINGS)
    berth.until(
        lambda: len({e["status"]["pool"] for e in berth.history("event.pool.") if e["status"].get("capacity")})
        == len(pools),
        "the shapes of the pools",
    )
    jobs = meet_every_fault(berth, cloud, rng)
    ec2.chaos(seed, **RATES)
    more, interrupted = play_at_random(berth, cloud, rng)
    for job in jobs + more:
        berth.until_state(job, "succeeded")
    # Prepaid machines are kept while their block is open. In this state EC2 leaves it to Berth to terminate them.
    ec2.set_block_state(BLOCK, "unavailable")

    def is_at_rest():
        history = berth.history()
        is_answered = len(of_topic(history, "launch.planned")) == len(of_topic(history, "launch.ended"))
        return is_answered and not ec2.live() and history

    berth.until(is_at_rest, "every instance to be terminated")
    cloud.until_polled()
    history = berth.history()
    assert not ec2.live()
    assert sorted(event["job"] for event in of_topic(history, "job.finished")) == sorted(jobs + more)
    assert all(ec2.peak[pool.template] <= pool.settings["max_nodes"] for pool in pools), ec2.peak
    check_launches(ec2, history)
    check_terminations(ec2, history, interrupted)
    check_that_faults_occurred(ec2)
