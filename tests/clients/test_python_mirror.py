"""A subscriber rebuilds what `berth jobs`, `queues` and `nodes` show from a snapshot and the events."""

import random

import pytest
from harness import SOAK, flavor, node, team

from berth import Mirror, Refused, messages as m
from berth.mirror import recorded

GPU = "nvidia.com/gpu"
NODES = [f"n{i}" for i in range(5)]
PREEMPTION = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}


def cluster(cpus=8):
    quotas = {
        "a": {"cpu": cpus, GPU: 3},
        "b": {"cpu": {"nominalQuota": 6, "lendingLimit": 2}, GPU: 4},
        "c": {"cpu": {"nominalQuota": 4, "borrowingLimit": 3}, GPU: 3},
    }
    teams = (team(name, quota, cohort="lab", preemption=PREEMPTION) for name, quota in quotas.items())
    return [flavor(), *sum(teams, []), *(node(name, {"cpu": 4, GPU: 2, "pods": 10}) for name in NODES)]


def serve(berth):
    berth.serve("--executor", "simulated", "-f", berth.write("all.yaml", cluster()))


def act(client, dice):
    live = [job.id for job in client.jobs()]
    roll = dice.random()
    if roll < 0.6 or not live:
        requests = {"cpu": dice.choice([500, 1000, 3000]), GPU: dice.choice([0, 0, 500, 1000, 2000])}
        pods = m.PodSet(name="main", count=dice.choice([1, 1, 2]), requests={k: v for k, v in requests.items() if v})
        spec = m.JobSpec(namespace="default", queue=dice.choice("abc"), pod_sets=[pods],
                         duration=dice.choice([0, 0, 1, 30]))
        client.submit_all([m.Submission(spec=spec, priority=dice.randrange(4), copies=dice.randint(1, 3))])
    elif roll < 0.72:
        client.ask(m.RequestNodeChange(nodes=[dice.choice(NODES)],
                                       state=dice.choice(["ready", "ready", "drained", "lost"])))
    elif roll < 0.8:
        client.ask(m.RequestJobPrioritize(jobs=[dice.choice(live)], priority=dice.randrange(6)))
    else:
        client.ask(dice.choice([m.RequestJobCancel, m.RequestJobHold, m.RequestJobRelease])(jobs=[dice.choice(live)]))


def churn(client, dice, steps):
    for _ in range(steps):
        try:
            act(client, dice)
        except Refused as refusal:
            assert refusal.code in ("conflict", "invalid"), refusal


def torn_mirror(berth, dice):
    """A mirror whose snapshot has small pages, with changes between them."""
    client, other = berth.client(), berth.client()
    whole = client.pages

    def pages(request):
        request.limit = 20
        for page in whole(request):
            churn(other, dice, 2)
            yield page

    client.pages = pages
    return Mirror(client)


def shown(berth):
    """What the three commands print, and its `seq`, if no event came in between."""
    seq = berth.status()["seq"]
    jobs = [recorded(m.JobView.from_body(each)) for each in berth.json("jobs", "--all")]
    queues = [m.QueueView.from_body(each) for each in berth.json("queues", "--cohorts")]
    nodes = [m.NodeView.from_body(each) for each in berth.json("nodes")]
    for queue in queues:
        queue.share = 0
        for quota in queue.quotas:
            quota.average = 0
    return berth.status()["seq"] == seq and (seq, jobs, queues, nodes)


def expect_the_same(berth, *mirrors):
    seq, jobs, queues, nodes = berth.until(lambda: shown(berth), "a moment without events")
    for mirror in mirrors:
        mirror.catch_up(seq)
        assert mirror.seq == seq
        for ours, theirs in zip([*mirror.jobs(all=True), *mirror.queues(), *mirror.nodes()], [*jobs, *queues, *nodes],
                                strict=True):
            assert vars(ours) == vars(theirs)


@pytest.mark.parametrize("seed", range(20 if SOAK else 2))
def test_a_mirror_follows_evictions_node_changes_and_a_restart(berth, seed):
    serve(berth)
    client, dice = berth.client(), random.Random(seed)
    mirrors = []
    for turn in range(6):
        # Each begins while the host is busy, and from then on may only follow events.
        churn(client, dice, 15)
        mirrors += [torn_mirror(berth, dice)] if turn < 3 else []
        churn(client, dice, 15)
        if turn == 3:
            berth.kill()
            berth.serve("--executor", "simulated")
        expect_the_same(berth, *mirrors)
    assert [mirror.snapshots for mirror in mirrors] == [1, 1, 1]
    topics = {event["topic"] for event in berth.history()}
    assert {"event.job.evicted", "event.job.requeued", "event.job.finished", "event.node.changed"} <= topics


def test_a_mirror_starts_again_when_the_configuration_changes(berth):
    serve(berth)
    client, dice, mirror = berth.client(), random.Random(0), Mirror(berth.client())
    churn(client, dice, 20)
    berth.run("apply", "-f", berth.write("more.yaml", [*cluster(cpus=12), node("n9", {"cpu": 4})]))
    churn(client, dice, 20)
    expect_the_same(berth, mirror)
    assert mirror.snapshots == 2
