"""What `berth explain` and `berth submit --dry-run` say about a job."""

import re

import pytest
from harness import annotated, cluster_queue, flavor, local_queue, node, team, workload

GPU = "nvidia.com/gpu"
HOUR = 3600_000
PREEMPTS = {"withinClusterQueue": "LowerPriority"}


def serve(berth, *manifests):
    berth.serve("--executor", "simulated", "-f", berth.write("cluster.yaml", list(manifests)))


def backfilling(name, quota):
    return [annotated(cluster_queue(name, quota), **{"berth/strategy": "Backfill"}), local_queue(name, name)]


def running(berth, *args):
    (id,) = berth.submit(*args)
    berth.until_state(id, "running")
    return id


def dry_run(berth, *args):
    return berth.json("submit", "--dry-run", *args)


def hopeless(berth, *args):
    """The explanation of a job that is refused unless it is held."""
    assert "can never run" in berth.run("submit", "--dry-run", *args, check=False).stderr
    return dry_run(berth, "--hold", *args)


def only_verdict(answer):
    (verdict,) = answer["verdicts"]
    return verdict


def figures(verdict):
    return tuple(verdict[key] for key in ("limit", "resource", "needed", "available", "shortfall"))


def test_own_quota_binds_until_the_holder_reaches_its_time_limit(berth):
    serve(berth, flavor(), *team("default"))
    small = running(berth, "-r", "cpu=1")
    large = running(berth, "-r", "cpu=2", "--time-limit", "1h")
    (id,) = berth.submit("-r", "cpu=3")
    answer = berth.json("explain", id)
    verdict = only_verdict(answer)
    assert figures(verdict) == ("quota", "cpu", 3000, 1000, 2000)
    assert verdict["holders"] == [{"queue": "default", "amount": 3000, "borrowed": 0, "jobs": [large, small]}]
    assert verdict["remedy"] == (
        f"wait for job {large} to end; or raise the quota of queue default by 2 cpu; or ask for at most 1 cpu in all"
    )
    assert (answer["estimate"], answer["start"]) == ("at", berth.job(large)["started"] + HOUR)
    text = berth.run("explain", id).stdout
    assert re.search(r"Start: +\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \(in 5\dm", text)
    assert re.search(rf"Short by: +2 cpu\n +Held by: +queue default, 3; largest jobs {large}, {small}\n", text)


def test_the_cohort_and_a_borrowing_limit_are_told_apart(berth):
    capped = {"cpu": {"nominalQuota": 1, "borrowingLimit": 1}}
    serve(berth, flavor(), *team("a", cohort="lab"), *team("b", cohort="lab"), *team("c", capped, cohort="lab"))
    answer = hopeless(berth, "-q", "c", "-r", "cpu=3")
    assert figures(only_verdict(answer)) == ("borrowing-limit", "cpu", 3000, 2000, 1000)
    assert answer["estimate"] == "never"
    borrower = running(berth, "-q", "a", "-r", "cpu=7")
    answer = dry_run(berth, "-q", "b", "-r", "cpu=4")
    assert (figures(only_verdict(answer)), answer["estimate"]) == (("cohort", "cpu", 4000, 2000, 2000), "unknown")
    assert only_verdict(answer)["holders"] == [{"queue": "a", "amount": 7000, "borrowed": 3000, "jobs": [borrower]}]


def test_the_max_of_a_parent_queue_binds_its_children(berth):
    team_queue = {"name": "team", "resources": {"max": {"vcore": 3}}, "queues": [{"name": "a"}, {"name": "b"}]}
    tree = {"partitions": [{"name": "default", "queues": [{"name": "root", "queues": [team_queue]}]}]}
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", tree))
    running(berth, "-q", "root.team.a", "-r", "cpu=2")
    verdict = only_verdict(dry_run(berth, "-q", "root.team.b", "-r", "cpu=2"))
    assert (verdict["limit"], verdict["holders"][0]["queue"]) == ("borrowing-limit", "root.team.a")
    assert "raise the max of queue root.team by 1 cpu" in verdict["remedy"]


def test_a_claim_holds_room_while_its_victim_stops(berth):
    manifests = [flavor(), *team("default", {"cpu": 9}, preemption=PREEMPTS), node("localhost", {"cpu": 4})]
    berth.serve("-f", berth.write("cluster.yaml", manifests))
    stubborn = "trap '' TERM; touch begun; until [ -e go ]; do sleep 0.02; done"
    victim = running(berth, "-r", "cpu=2", "--grace", "1h", "--", "sh", "-c", stubborn)
    try:
        berth.until((berth.tmp / "begun").exists)
        (urgent,) = berth.submit("-r", "cpu=4", "--priority", "5", "--", "true")
        berth.until_state(victim, "stopping")
        verdict = only_verdict(dry_run(berth, "--", "true"))
        assert (verdict["limit"], verdict["holders"][0]["jobs"]) == ("nodes", [urgent, victim])
        answer = berth.json("explain", urgent)
        assert answer["notes"] == [f"it waits for the end of job {victim}"]
        assert "cleared" not in only_verdict(answer)["detail"]
    finally:
        (berth.tmp / "go").touch()


def test_each_flavor_gets_its_own_verdict(berth):
    queue = cluster_queue("default", flavor="spot")
    flavors = queue["spec"]["resourceGroups"][0]["flavors"]
    flavors.append({**flavors[0], "name": "arm"})
    taint = {"key": "spot", "value": "yes", "effect": "NoSchedule"}
    serve(berth, flavor("spot", nodeTaints=[taint]), flavor("arm", nodeLabels={"arch": "arm"}), queue)
    answer = hopeless(berth, "--selector", "arch=x86")
    spot, arm = answer["verdicts"]
    assert (spot["limit"], arm["limit"], answer["estimate"]) == ("unsuitable", "unsuitable", "never")
    assert "--tolerate spot" in spot["remedy"] and "arch is arm" in arm["detail"]
    assert dry_run(berth, "--selector", "arch=x86", "--tolerate", "spot")["estimate"] == "now"
    assert hopeless(berth, "--selector", "arch=x86", "--tolerate", "spot=no")["estimate"] == "never"
    assert figures(hopeless(berth, "-r", "fpga=2")["verdicts"][0]) == ("uncovered", "fpga", 2, 0, 2)


def test_pod_sets_that_fit_only_one_at_a_time_are_counted_together(berth):
    serve(berth, flavor(), *team("default"))
    job = workload("pair", "default", {"cpu": 3})
    job["spec"]["podSets"].append({**job["spec"]["podSets"][0], "name": "second"})
    first, second = hopeless(berth, "-f", berth.write("job.yaml", [job]))["verdicts"]
    assert (first["limit"], figures(second)) == ("none", ("quota", "cpu", 6000, 4000, 2000))


@pytest.mark.parametrize("quota", [32, 64])
def test_no_node_can_be_cleared_when_each_keeps_jobs_that_cannot_be_evicted(berth, quota):
    names = [f"n{i}" for i in range(4)]
    jobs = [
        annotated(
            workload(f"{name}-{i}", "default", {GPU: 1}, priority=10 if i < 6 else 0, running=True),
            **{"berth/nodes": name},
        )
        for name in names
        for i in range(8)
    ]
    nodes = [node(name, {GPU: 8}) for name in names]
    serve(berth, flavor(), *team("default", {GPU: quota}, preemption=PREEMPTS), *nodes, *jobs)
    before = dry_run(berth, "-r", f"{GPU}=8", "--priority", "10")
    (id,) = berth.submit("-r", f"{GPU}=8", "--priority", "10")
    assert berth.json("explain", id)["verdicts"] == before["verdicts"]
    assert "no node can be cleared" in only_verdict(before)["detail"]
    assert ("both must give way" in only_verdict(before)["remedy"]) == (quota == 32)
    assert not any("preempt" in note for note in before["notes"])
    urgent = dry_run(berth, "-r", f"{GPU}=8", "--priority", "11")
    assert "cleared" not in only_verdict(urgent)["detail"] and any("could preempt" in note for note in urgent["notes"])
    assert berth.history("event.job.evicted") == []


def test_nodes_bind_although_quota_is_free(berth):
    nodes = [node(name, {"cpu": 8, GPU: 2}, {"rack": name}) for name in ("n1", "n2")]
    serve(berth, flavor(), *team("default", {"cpu": 99, GPU: 99}), *nodes)
    large = hopeless(berth, "-r", f"cpu=1,{GPU}=3")
    assert (figures(only_verdict(large)), large["estimate"]) == (("nodes", GPU, 3000, 2000, 1000), "never")
    gang = hopeless(berth, "-r", "cpu=5", "--pods", "2", "--require-topology", "rack")
    assert gang["estimate"] == "never" and "--prefer-topology" in only_verdict(gang)["remedy"]
    assert dry_run(berth, "-r", "cpu=5", "--pods", "2", "--prefer-topology", "rack")["estimate"] == "now"
    shares = running(berth, "-r", f"{GPU}=0.75", "--pods", "4")
    verdict = only_verdict(dry_run(berth, "-r", f"{GPU}=0.5"))
    assert (figures(verdict), verdict["holders"][0]["jobs"]) == (("nodes", GPU, 500, 250, 250), [shares])
    berth.run("nodes", "drain", "n1", "n2")
    assert "resume node n1" in only_verdict(dry_run(berth))["remedy"]


def test_a_booking_is_passed_only_with_a_short_time_limit(berth):
    serve(berth, flavor(), *backfilling("default", {"cpu": 4}))
    first = running(berth, "-r", "cpu=2", "--time-limit", "1h")
    (large,) = berth.submit("-r", "cpu=4", "--time-limit", "2h")
    start = berth.until(lambda: berth.job(large)["booked"])
    assert start == berth.job(first)["started"] + HOUR
    answer = berth.json("explain", large)
    assert (answer["estimate"], answer["start"], answer["booked"]) == ("at", start, True)
    assert "booked for " in berth.run("jobs", large).stdout
    answer = dry_run(berth, "--time-limit", "90m")
    verdict = only_verdict(answer)
    assert (verdict["limit"], verdict["holders"][0]["jobs"]) == ("booking", [large])
    assert re.match(r"a time limit under 5\dm", verdict["remedy"])
    assert (answer["estimate"], answer["start"], answer["booked"]) == ("at", start + 2 * HOUR, False)
    assert dry_run(berth, "--time-limit", "30m")["estimate"] == "now"
    running(berth, "--time-limit", "30m")


def test_holds_and_a_strict_line_leave_the_start_unknown(berth):
    serve(berth, flavor(), *team("default", queueingStrategy="StrictFIFO"))

    def unknown_because(answer):
        assert (answer["estimate"], only_verdict(answer)["limit"]) == ("unknown", "none")
        return " ".join(answer["notes"])

    assert "berth release" in unknown_because(berth.json("explain", *berth.submit("--hold")))
    berth.run("hold", "-q", "default")
    assert "release -q" in unknown_because(dry_run(berth))
    berth.run("release", "-q", "default")
    berth.submit_anyway("-r", "cpu=5")
    assert "1 job is ahead" in unknown_because(dry_run(berth))


def test_jobs_ahead_make_the_estimate_a_lower_bound(berth):
    serve(berth, flavor(), *team("default"))
    running(berth, "-r", "cpu=4", "--time-limit", "1h")
    *_, last = berth.submit("-r", "cpu=4", "--copies", "3")
    answer = berth.json("explain", last)
    assert answer["estimate"] == "at"
    assert "2 jobs are ahead of it in line, so this is the earliest that it could start" in answer["notes"]


def test_an_evicted_job_names_who_evicted_it_even_after_a_restart(berth):
    serve(berth, flavor(), *team("default", preemption=PREEMPTS))
    victim = running(berth, "-r", "cpu=4")
    urgent = running(berth, "-r", "cpu=4", "--priority", "5", "--name", "urgent")
    berth.stop()
    berth.serve("--executor", "simulated")
    answer = berth.json("explain", victim)
    assert answer["evicted_by"] == urgent and "InClusterQueue" in answer["eviction"]
    assert re.search(r"Earlier: +evicted for job \d+ \(urgent\)", berth.run("explain", victim).stdout)
    assert berth.json("explain", urgent)["verdicts"] == []


def test_a_dry_run_leaves_no_trace(berth):
    serve(berth, flavor(), *team("default", preemption=PREEMPTS), node("n1", {"cpu": 4}))
    running(berth, "-r", "cpu=3")

    def state():
        quotas = [(queue["pending"], queue["quotas"][0]["used"]) for queue in berth.json("queues")]
        return berth.history(), berth.json("nodes"), berth.json("jobs"), quotas

    before = state()
    hopeless(berth, "-r", "cpu=5")
    for size in (1, 4):
        assert "dry run" in berth.run("submit", "--dry-run", "-r", f"cpu={size}", "--priority", "9").stdout
    assert state() == before
    assert running(berth) == "2"


def test_what_cannot_be_explained_is_refused(berth):
    serve(berth, flavor(), *team("default"))
    assert "no job 7" in berth.run("explain", "7", check=False).stderr
    assert '"nowhere"' in berth.run("submit", "--dry-run", "-q", "nowhere", check=False).stderr
    assert berth.request("request.job.explain")[0] == "reply.error"
