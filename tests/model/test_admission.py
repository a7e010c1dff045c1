"""What happens from one round to the next, and the reasons that waiting jobs are given."""

import pytest

from harness import flavor, team, workload

OWN_LOWER = {"withinClusterQueue": "LowerPriority"}


def serve(berth, *manifests):
    berth.serve("--executor", "simulated", "-f", berth.write("cluster.yaml", [flavor(), *manifests]))


def submit(berth, queue, cpu, priority=0):
    return berth.submit("-q", queue, "-r", f"cpu={cpu}", "--priority", priority, "--", "true")[0]


def start(berth, queue, cpu, priority=0):
    job = submit(berth, queue, cpu, priority)
    berth.until_state(job, "running")
    return job


def deferrals(berth, job):
    return [event for event in berth.history("event.job.deferred") if event["job"] == job]


def until_turn(berth, job, turn):
    def latest():
        return [event for event in deferrals(berth, job)[-1:] if event.get("turn", "retry") == turn]

    return berth.until(latest, f"job {job} to get the turn {turn}")[0]


def admitted(berth):
    return [event["job"] for event in berth.history("event.job.admitted")]


def assert_rounds_stop(berth):
    """A host that spins runs a round between any two requests, so it never gives this many equal counts."""
    berth.until(lambda: len({berth.ask("request.host.status")["rounds"] for _ in range(50)}) == 1, "rounds to stop")


def with_flavors(name, cpus, **spec):
    """A team with this much cpu of each flavor."""
    queue, local = team(name, {"cpu": 0}, **spec)
    queue["spec"]["resourceGroups"][0]["flavors"] = [
        {"name": each, "resources": [{"name": "cpu", "nominalQuota": cpu}]} for each, cpu in cpus.items()
    ]
    return [queue, local]


def reasons(plan):
    return {job["job"].removeprefix("default/"): "; ".join(job["reasons"]) for job in plan["pending"]}


def test_a_parked_job_is_passed_and_starts_when_room_is_freed(berth):
    serve(berth, *team("a", {"cpu": 4}))
    first = start(berth, "a", 3)
    large = submit(berth, "a", 3)
    assert until_turn(berth, large, "park")["reason"] == "flavor default: needs 3 cpu, 1 free"
    small = start(berth, "a", 1)
    berth.run("cancel", first)
    berth.until_state(large, "running")
    assert admitted(berth) == [first, small, large]


def test_a_job_that_ends_wakes_the_other_queues_of_its_tree(berth):
    serve(berth, *team("a", {"cpu": 2}, cohort="all"), *team("b", {"cpu": 2}, cohort="all"))
    borrower = start(berth, "a", 4)
    owner = submit(berth, "b", 2)
    until_turn(berth, owner, "park")
    berth.run("cancel", borrower)
    berth.until_state(owner, "running")


def test_more_quota_wakes_a_parked_job(berth):
    serve(berth, *team("a", {"cpu": 2}))
    [job] = berth.submit_anyway("-q", "a", "-r", "cpu=3")
    assert until_turn(berth, job, "park")["reason"] == "flavor default: needs 3 cpu, but the queue can have at most 2"
    berth.run("apply", "-f", berth.write("more.yaml", team("a", {"cpu": 3})))
    berth.until_state(job, "running")


def test_equal_jobs_are_parked_in_one_turn(berth):
    serve(berth, *team("a", {"cpu": 4}))
    start(berth, "a", 3)
    berth.submit("-q", "a", "-r", "cpu=2", "--copies", 200, "--", "true")
    start(berth, "a", 1)
    assert berth.ask("request.host.status")["rounds"] < 50


def test_the_head_of_a_strict_queue_blocks_the_jobs_behind_it(berth):
    serve(berth, *team("a", {"cpu": 4}, queueingStrategy="StrictFIFO"))
    first = start(berth, "a", 3)
    large = submit(berth, "a", 3)
    until_turn(berth, large, "block")
    small = submit(berth, "a", 1)
    assert_rounds_stop(berth)
    assert berth.job(small)["state"] == "pending"
    berth.run("cancel", first)
    berth.until_state(small, "running")
    assert admitted(berth) == [first, large, small]


def test_cancelling_a_blocked_head_lets_the_next_job_start(berth):
    serve(berth, *team("a", {"cpu": 4}, queueingStrategy="StrictFIFO"))
    [large] = berth.submit_anyway("-q", "a", "-r", "cpu=5")
    small = submit(berth, "a", 1)
    until_turn(berth, large, "block")
    berth.run("cancel", large)
    berth.until_state(small, "running")


def test_an_idle_host_does_no_rounds(berth):
    serve(berth, *team("a", {"cpu": 4}))
    start(berth, "a", 3)
    until_turn(berth, submit(berth, "a", 3), "park")
    assert_rounds_stop(berth)


def test_a_job_that_loses_a_flavor_goes_on_from_its_bookmark(berth):
    cpus = {"default": 1, "spot": 1}
    teams = [*with_flavors("a", cpus, cohort="all"), *with_flavors("b", cpus, cohort="all")]
    serve(berth, flavor("spot"), *teams)
    jobs = [workload("winner", "a", {"cpu": 2}, priority=1), workload("loser", "b", {"cpu": 2})]
    _, loser = berth.submit("-f", berth.write("jobs.yaml", jobs))
    assert berth.until_state(loser, "running")["pod_sets"][0]["flavors"] == {"cpu": "spot"}
    [lost] = deferrals(berth, loser)
    assert lost["reason"] == "flavor default: needs 2 cpu, 0 free after the jobs ahead of it"
    assert [bookmark["flavor"] for bookmark in lost["bookmarks"]] == [1]


@pytest.mark.parametrize("strategy, turn", [("BestEffortFIFO", "park"), ("StrictFIFO", "block")])
def test_bookmarks_do_not_keep_rounds_going(berth, strategy, turn):
    queue, local = with_flavors("a", {"default": 1, "spot": 1}, queueingStrategy=strategy)
    memory = {"name": "ram", "resources": [{"name": "memory", "nominalQuota": "1Gi"}]}
    queue["spec"]["resourceGroups"].append({"coveredResources": ["memory"], "flavors": [memory]})
    serve(berth, flavor("spot"), flavor("ram"), queue, local)
    [job] = berth.submit_anyway("-q", "a", "-r", "cpu=1,memory=2Gi", "--", "true")
    assert "flavor ram: needs 2Gi memory" in until_turn(berth, job, turn)["reason"]
    assert deferrals(berth, job)[0]["bookmarks"]
    assert_rounds_stop(berth)


def test_a_preemptor_starts_first_and_its_victim_keeps_its_place(berth):
    serve(berth, *team("a", {"cpu": 4}, preemption=OWN_LOWER))
    victim = start(berth, "a", 4)
    later = submit(berth, "a", 4)
    urgent = start(berth, "a", 4, priority=5)
    first = deferrals(berth, urgent)[0]
    assert first["turn"] == "lead"
    assert first["reason"] == f"waiting for job {victim} ({berth.job(victim)['name']}) to stop"
    berth.run("cancel", urgent)
    berth.until_state(victim, "running")
    assert admitted(berth) == [victim, urgent, victim]
    assert berth.job(later)["state"] == "pending"


def test_reclaim_evicts_the_newest_borrower_first(berth):
    reclaims = {"reclaimWithinCohort": "Any"}
    serve(berth, *team("a", {"cpu": 2}, cohort="all"), *team("b", {"cpu": 2}, cohort="all", preemption=reclaims))
    start(berth, "a", 2)
    newest = start(berth, "a", 2)
    start(berth, "b", 2)
    assert [event["job"] for event in berth.history("event.job.evicted")] == [newest]


def test_two_preemptors_share_one_victim(berth):
    reclaims = {"cohort": "all", "preemption": {"reclaimWithinCohort": "Any"}}
    owners = [*team("b", {"cpu": 2}, **reclaims), *team("c", {"cpu": 2}, **reclaims)]
    serve(berth, *team("a", {"cpu": 0}, cohort="all"), *owners)
    victim = start(berth, "a", 4)
    jobs = berth.submit("-f", berth.write("jobs.yaml", [workload(name, name, {"cpu": 2}) for name in "bc"]))
    for job in jobs:
        berth.until_state(job, "running")
        assert deferrals(berth, job)[0]["reason"].startswith(f"waiting for job {victim} ")
    assert len(berth.history("event.job.evicted")) == 1


def test_a_job_with_a_minimum_starts_with_the_pods_that_fit(berth):
    serve(berth, *team("a", {"cpu": 5, "pods": 10}))
    elastic = workload("elastic", "a", {"cpu": 1}, count=8)
    elastic["spec"]["podSets"][0]["minCount"] = 2
    [job] = berth.submit("-f", berth.write("job.yaml", [elastic]))
    [given] = berth.until_state(job, "running")["pod_sets"]
    assert (given["count"], given["flavors"]) == (5, {"cpu": "default", "pods": "default"})


def test_a_reason_covers_every_flavor(berth):
    tainted = flavor("spot", nodeTaints=[{"key": "interruptible", "effect": "NoSchedule"}])
    queue = with_flavors("a", {"default": 4, "small": 1, "spot": 8}, preemption=OWN_LOWER)
    jobs = [workload("old", "a", {"cpu": 3}, running=True), workload("new", "a", {"cpu": "1500m"})]
    plan = berth.plan([flavor(), flavor("small"), tainted, *queue, *jobs])
    default, small, spot, eviction = reasons(plan)["new"].split("; ")
    assert default == "flavor default: needs 1.5 cpu, 1 free"
    assert small == "flavor small: needs 1.5 cpu, but the queue can have at most 1"
    assert spot.startswith("flavor spot: ") and "interruptible" in spot
    assert eviction == "no eviction that is allowed would make room"


def test_a_reason_names_a_resource_that_the_queue_lacks(berth):
    plan = berth.plan([flavor(), *team("a"), workload("w", "a", {"cpu": 1, "example.com/fpga": 1})])
    assert reasons(plan) == {"w": "queue a has no quota of example.com/fpga"}


def test_a_rejected_namespace_does_not_block_a_strict_queue(berth):
    only = {"matchLabels": {"kubernetes.io/metadata.name": "lab"}}
    queue, local = team("a", queueingStrategy="StrictFIFO", namespaceSelector=only)
    welcome = workload("welcome", "a", {"cpu": 1})
    lab = [{**each, "metadata": {**each["metadata"], "namespace": "lab"}} for each in (local, welcome)]
    plan = berth.plan([flavor(), queue, local, *lab, workload("stranger", "a", {"cpu": 1}, priority=1)])
    assert [job["job"] for job in plan["admitted"]] == ["lab/welcome"]
    assert reasons(plan) == {"stranger": "the namespace selector of queue a does not accept namespace default"}
