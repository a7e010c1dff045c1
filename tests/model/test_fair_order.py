"""Whose turn comes first under the orders `guarantee` and `history`."""

import pytest
from harness import flavor, kueue_object, node, team, workload
from test_placement import until_snapshot

HISTORY = 'order = "history";'
# Workloads that the harness builds as running were admitted a week before.
A_WEEK_ON = "2024-01-08T00:00:00Z"
GPU = "nvidia.com/gpu"


def queue(name, *children, guaranteed=None, **properties):
    """A property's name has underscores for its dots."""
    resources = {"resources": {"guaranteed": {"vcore": guaranteed}}} if guaranteed else {}
    return {"name": name, **resources, **({"queues": list(children)} if children else {}),
            "properties": {key.replace("_", "."): str(value) for key, value in properties.items()}}


def waiting(path, copies=1, cpu=1, priority=0):
    """Jobs that are named for their leaf."""
    return [workload(f"{path.split('.')[-1]}-{priority}-{i}", path, {"cpu": cpu}, priority=priority)
            for i in range(copies)]


def using(path, cpu):
    return [workload(f"old-{path}", path, {"cpu": cpu}, running=True)]


def turns(plan):
    return "".join(each["job"].split("/")[1][0] for each in plan["admitted"])


def by_guarantee(berth, root, manifests, cpus=100):
    queues = berth.write("queues.yaml", {"partitions": [{"name": "default", "queues": [root]}]})
    return turns(berth.plan([node("n1", {"cpu": cpus}), *manifests], "-f", queues))


def test_the_lower_use_over_guarantee_goes_first_until_it_has_caught_up(berth):
    root = queue("root", queue("a", guaranteed=4), queue("b", guaranteed=10))
    jobs = using("root.a", 1) + waiting("root.a", 2) + waiting("root.b", 5)
    assert by_guarantee(berth, root, jobs) == "bbbabba"


def test_a_queue_without_a_guarantee_is_measured_against_the_cluster(berth):
    root = queue("root", queue("a", guaranteed=4), queue("b"))
    jobs = using("root.a", 1) + using("root.b", 20) + waiting("root.a") + waiting("root.b")
    assert by_guarantee(berth, root, jobs) == "ba"


def test_the_size_of_the_waiting_job_is_no_part_of_the_share(berth):
    root = queue("root", queue("a", guaranteed=10), queue("b", guaranteed=10))
    jobs = using("root.a", 1) + waiting("root.a") + waiting("root.b", cpu=50)
    assert by_guarantee(berth, root, jobs) == "ba"


def test_only_siblings_are_compared(berth):
    root = queue("root", queue("p", queue("a"), queue("c")), queue("b"))
    jobs = using("root.p.c", 9) + using("root.b", 5) + waiting("root.p.a") + waiting("root.b")
    assert by_guarantee(berth, root, jobs) == "ba"


def test_a_higher_priority_takes_all_the_room_whatever_its_share(berth):
    root = queue("root", queue("a"), queue("b"))
    jobs = using("root.b", 5) + waiting("root.a", 3) + waiting("root.b", 3, priority=1)
    assert by_guarantee(berth, root, jobs, cpus=8) == "bbb"


def test_a_queue_has_the_priority_of_what_still_waits(berth):
    root = queue("root", queue("a"), queue("b"))
    jobs = waiting("root.a", priority=9) + waiting("root.a", priority=1) + waiting("root.b", priority=5)
    assert by_guarantee(berth, root, jobs) == "aba"


@pytest.mark.parametrize("outer, inner, expected", [
    ({}, {}, "ba"),
    ({"priority_offset": 4}, {}, "ab"),
    ({"priority_offset": 2}, {"priority_offset": 2}, "ab"),
    ({"priority_offset": 4}, {"priority_offset": -4}, "ba"),
    ({"priority_offset": 4, "priority_policy": "fence"}, {"priority_offset": 100}, "ba"),
    ({"priority_offset": 9, "priority_policy": "fence"}, {"priority_offset": -100}, "ab"),
    ({"priority_offset": 4}, {"priority_policy": "fence"}, "ba"),
])
def test_offsets_add_up_and_a_fence_hides_what_is_below_it(berth, outer, inner, expected):
    root = queue("root", queue("p", queue("a", **inner), **outer), queue("b"))
    assert by_guarantee(berth, root, waiting("root.p.a", priority=5) + waiting("root.b", priority=8)) == expected


def test_priorities_stop_at_32_bits(berth):
    root = queue("root", queue("a", priority_offset=2**31 - 1), queue("b", priority_offset=2**31 - 1))
    jobs = using("root.a", 1) + waiting("root.a", priority=9) + waiting("root.b", priority=1)
    assert by_guarantee(berth, root, jobs) == "ba"


@pytest.mark.parametrize("used, expected", [(2, "ba"), (1, "ab")])
def test_a_parent_can_put_share_before_priority(berth, used, expected):
    root = queue("root", queue("a"), queue("b"), application_sort_priority="disabled")
    jobs = using("root.a", used) + using("root.b", 1) + waiting("root.b", cpu=5) + waiting("root.a", priority=9)
    assert by_guarantee(berth, root, jobs) == expected


def test_a_parent_has_the_highest_priority_below_it_even_if_another_child_goes_first(berth):
    root = queue("root", queue("p", queue("a"), queue("c"), application_sort_priority="disabled"), queue("b"))
    jobs = using("root.p.c", 5) + waiting("root.b", priority=5) + waiting("root.p.a") + waiting("root.p.c", priority=9)
    assert by_guarantee(berth, root, jobs) == "acb"


def test_on_a_tie_the_queue_with_more_waiting_goes_first(berth):
    root = queue("root", queue("a"), queue("b"))
    assert by_guarantee(berth, root, waiting("root.a", cpu=2) + waiting("root.b", 3))[0] == "b"


def test_on_a_full_tie_the_older_job_goes_first(berth):
    root = queue("root", queue("a"), queue("b"))
    assert by_guarantee(berth, root, waiting("root.b") + waiting("root.a")) == "ba"


def test_a_queue_whose_job_does_not_fit_keeps_no_other_waiting(berth):
    root = queue("root", queue("a", priority_offset=9), queue("b"))
    assert by_guarantee(berth, root, waiting("root.a", cpu=500) + waiting("root.b", 2)) == "bb"


def lab(quota, **teams):
    """A cohort that owns the quota, and teams that own what they are given of its resources."""
    group = team("", quota)[0]["spec"]["resourceGroups"]
    members = [each for name, own in teams.items() for each in team(name, dict.fromkeys(quota, own), cohort="lab")]
    return [flavor(), kueue_object("Cohort", "lab", {"resourceGroups": group}), *members]


def by_history(berth, manifests, settings=""):
    return berth.plan(manifests, "-c", berth.write("berth.cfg", HISTORY + settings), "--now", A_WEEK_ON)


def shares(queues):
    return {each["name"]: each["share"] for each in queues}


@pytest.mark.parametrize("settings, average", [("", 0.5), ('half_life = "84h";', 0.75)])
def test_one_gpu_for_a_week_counts_and_puts_its_team_behind_an_idle_one(berth, settings, average):
    jobs = [workload("week", "busy", {GPU: 1}, running=True), workload("busy", "busy", {GPU: 1}, priority=9),
            workload("idle", "idle", {GPU: 500})]
    plan = by_history(berth, lab({GPU: 1000}, busy=0, idle=0) + jobs, settings)
    assert shares(plan["queues"])["busy"] * 1000 == pytest.approx(average)
    assert turns(plan) == "ib"


def test_the_lighter_past_takes_all_that_is_lent(berth):
    jobs = using("a", 1) + waiting("a", 3) + waiting("b", 3)
    assert turns(by_history(berth, lab({"cpu": 4}, a=0, b=0) + jobs)) == "bbb"


def test_the_past_never_keeps_a_queue_from_its_own_quota(berth):
    jobs = using("a", 2) + waiting("b", 2) + waiting("a", 2)
    assert turns(by_history(berth, lab({"cpu": 0}, a=4, b=0) + jobs)) == "aa"


def test_equal_pasts_take_turns(berth):
    jobs = waiting("a", 3) + waiting("b", 3)
    assert turns(by_history(berth, lab({"cpu": 4}, a=0, b=0) + jobs)) == "abab"


def test_queues_without_a_cohort_meet_on_the_nodes_by_their_pasts(berth):
    manifests = [flavor(), node("n1", {"cpu": 1}), *team("a"), *team("b"), *using("a", 1), *waiting("a"), *waiting("b")]
    assert turns(by_history(berth, manifests)) == "b"


@pytest.mark.parametrize("snapshot", [False, True])
def test_the_past_survives_a_restart(berth, snapshot):
    config = berth.write("berth.cfg", HISTORY + "snapshot_events = 20;" * snapshot)
    files = "--executor", "simulated", "-c", config, "-f", berth.write("lab.yaml", lab({"cpu": 1}, a=0, b=0))
    berth.serve(*files)
    berth.run("wait", *berth.submit("-q", "a", "--duration", "20ms"))
    if snapshot:
        until_snapshot(berth, "a")
    before = shares(berth.json("queues"))
    assert before["a"] > before["b"] == 0
    berth.kill()

    berth.serve(*files)
    assert shares(berth.json("queues")) == pytest.approx(before, rel=1e-3, abs=0)
    first, second = berth.submit("-f", berth.write("jobs.yaml", waiting("a") + waiting("b")))
    berth.until_state(second, "running")
    assert berth.job(first)["state"] == "pending"


def test_a_busy_teams_booking_does_not_go_before_an_idle_team(berth):
    queues = ", ".join(f'{{ name = "{name}"; parent = "lab"; quota = "cpu=0"; }}' for name in ("busy", "idle"))
    config = f'{HISTORY} cohorts = ({{ name = "lab"; quota = "cpu=1"; }}); queues = ({queues});'
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", config))
    running, booked = berth.submit("-q", "busy", "--copies", 2, "--time-limit", "1h")
    berth.until(lambda: berth.job(booked)["booked"] and shares(berth.json("queues"))["busy"], "a booking and a past")
    [later] = berth.submit("-q", "idle", "--time-limit", "1h")
    berth.run("cancel", running)
    berth.until_state(later, "running")
    assert berth.job(booked)["state"] == "pending"
