"""Reservations: who gets reserved nodes when, what is refused, and what waiting jobs are told."""

import csv
import signal

import pytest
from deciding import decide
from harness import node, workload
from test_placement import until_snapshot

GPU = "nvidia.com/gpu"
HOUR = 3600


def cluster(nodes=2, more=""):
    return f"""flavors = ({{ name = "default"; }});
        nodes = ({{ name = "n"; count = {nodes}; capacity = "cpu=8,{GPU}=4"; }});
        cohorts = ({{ name = "lab"; }});
        queues = ({{ name = "a"; parent = "lab"; quota = "cpu=99,{GPU}=99"; }},
                  {{ name = "b"; quota = "cpu=99,{GPU}=99"; }},
                  {{ name = "steady"; quota = "cpu=99,{GPU}=99"; min_runtime = "3h"; }},
                  {{ name = "small"; quota = "cpu=1,{GPU}=1"; }});
        {more}"""


def serve(berth, nodes=2, more=""):
    berth.serve("-c", berth.write("berth.cfg", cluster(nodes, more)), "--executor", "simulated")


def reserve(berth, *args):
    [made] = berth.json("reserve", *args)
    return made


def refusal(berth, *args):
    result = berth.run(*args, check=False)
    assert result.returncode
    return result.stderr


def submit(berth, queue, *args):
    """A job that takes a node for each pod."""
    return berth.submit("-q", queue, "-r", f"{GPU}=4", *args, "--", "true")[0]


def dry_run(berth, queue, *args):
    return berth.json("submit", "--dry-run", "-q", queue, "-r", f"{GPU}=4", *args, "--", "true")


def node_of(berth, job):
    return berth.until_state(job, "running")["pod_sets"][0]["places"][0]["node"]


def simulate(berth, nodes, reservations, *jobs):
    """Each job is submit,duration,time_limit,queue,user,pods. Returns the report, and first and last starts (h)."""
    config = berth.write("berth.cfg", cluster(nodes, f"reservations = ({reservations});"))
    trace = "submit,duration,time_limit,queue,user,pods,gpu\n" + "".join(f"{job},4\n" for job in jobs)
    report = berth.json("simulate", "-c", config, "--trace", berth.write("trace.csv", trace), "--jobs", "jobs.csv")
    assert report["jobs"]["succeeded"] == len(jobs)
    rows = csv.DictReader((berth.tmp / "jobs.csv").open())
    return report, [(float(row["first_start"]) / HOUR, float(row["last_start"]) / HOUR) for row in rows]


@pytest.mark.parametrize("team", ['queues = ["a"];', 'cohorts = ["lab"];', 'users = ["ann"];'])
def test_the_room_is_lent_until_the_start_and_is_then_the_teams(berth, team):
    entry = f'{{ name = "r"; flavor = "default"; gpus = 8; start = "4h"; end = "8h"; {team} }}'
    report, starts = simulate(berth, 2, entry,
                              "0,10h,,b,bob,1", "0,1h,2h,b,bob,1", "2h,1h,,a,ann,2", "6h,1h,1h,b,bob,1",
                              "7h,30m,,a,ann,1")
    assert [first for first, _ in starts] == pytest.approx([0, 0, 4, 8, 7], abs=0.01)
    assert starts[0][1] == 8 and starts[2][0] <= 4
    assert report["evictions"]["by_reason"]["Reserved"]["count"] == report["evictions"]["all"]["count"] == 1


def test_nothing_runs_during_maintenance_however_long(berth):
    entry = '{ name = "r"; flavor = "default"; maintenance = true; start = "2h"; end = "50h"; }'
    report, starts = simulate(berth, 3, entry,
                              "0,5h,5h,steady,x,1", "0,1h,1h,steady,x,1", "1h55m,1h,,a,x,1", "1h55m,1m,2m,b,x,1")
    assert [first for first, _ in starts] == pytest.approx([50, 0, 50, 1 + 55 / 60])
    assert not report["evictions"]["all"]["count"]


def test_a_booking_for_after_a_reservation_does_not_keep_its_team_out(berth):
    _, starts = simulate(berth, 2, '{ name = "r"; nodes = ["n-1"]; queues = ["a"]; start = "0"; end = "4h"; }',
                         "0,5h,5h,b,x,1", "1m,1h,1h,b,x,2", "1h,8h,8h,a,x,1")
    assert [first for first, _ in starts] == [0, 9, 1]


def test_a_booked_job_starts_when_maintenance_is_over(berth):
    _, starts = simulate(berth, 2, '{ name = "r"; nodes = ["n-1"]; maintenance = true; start = "1h"; end = "4h"; }',
                         "0,2h,2h,steady,x,1", "1m,3h,3h,steady,x,2", "2m,5h,5h,steady,x,1")
    assert starts[1][0] == 4


def test_who_gets_in_before_the_start(berth):
    serve(berth, 1)
    made = reserve(berth, "fix", "--nodes", "n-1", "--maintenance", "--at", "now+2h", "--for", "1h", "--reason", "fans")
    lent = dry_run(berth, "b")
    assert lent["estimate"] == "now" and "would be evicted" in lent["notes"][0]
    short = dry_run(berth, "b", "--non-preemptible", "--time-limit", "1h")
    assert short["estimate"] == "now" and not short.get("notes")
    slow_to_stop = ["b", "--non-preemptible", "--time-limit", "1h", "--grace", "1h"]
    for args in ["b", "--non-preemptible"], ["steady"], slow_to_stop:
        kept = dry_run(berth, *args)
        assert (kept["start"], kept["verdicts"][0]["limit"]) == (made["end"], "reservation")
        assert "time limit under" in kept["verdicts"][0]["remedy"]
    job = submit(berth, "b", "--non-preemptible")
    berth.until(lambda: "(reservation fix: fans)" in berth.job(job).get("reason", ""), "its reason")
    berth.run("reserve", "--cancel", "fix")
    berth.until_state(job, "running")


def test_the_teams_job_is_booked_for_the_start(berth):
    serve(berth, 1)
    berth.until_state(submit(berth, "b"), "running")
    job = submit(berth, "a")
    made = reserve(berth, "--flavor", "default", "--count", 1, "-q", "a", "--at", "now+2h", "--for", "1h")
    berth.until(lambda: berth.job(job).get("booked") == made["start"], "its booking")
    assert berth.json("explain", job)["start"] == made["start"]


def test_jobs_prefer_their_teams_nodes_and_avoid_those_that_are_only_lent(berth):
    serve(berth, 4)
    reserve(berth, "--nodes", "n-1", "--maintenance", "--at", "now+2h")
    reserve(berth, "--nodes", "n-4", "-q", "a", "--at", "now", "--for", "1h")
    assert [node_of(berth, submit(berth, queue)) for queue in "abbb"] == ["n-4", "n-2", "n-3", "n-1"]


def test_a_waiting_job_gets_the_nodes_that_are_then_reserved_for_its_user(berth):
    serve(berth, 1)
    berth.run("nodes", "drain", "n-1")
    job = submit(berth, "b")
    reserve(berth, "--nodes", "n-1", "--user", berth.job(job)["user"], "--at", "now", "--for", "1h")
    berth.run("nodes", "resume", "n-1")
    berth.until_state(job, "running")


def test_a_borrower_is_evicted_early_enough_for_its_grace(berth):
    serve(berth)
    slow, quick = submit(berth, "b", "--grace", "2h"), submit(berth, "b", "--grace", "1m")
    assert (node_of(berth, slow), node_of(berth, quick)) == ("n-1", "n-2")
    reserve(berth, "far", "--flavor", "default", "--maintenance", "--at", "now+1h", "--for", "1h")
    assert [(each["job"], each["reason"]) for each in berth.history("event.job.evicted")] == [(slow, "Reserved")]


def test_a_reservation_starts_and_ends_by_itself(berth):
    serve(berth, 1)
    job = submit(berth, "b")
    berth.until_state(job, "running")
    command = "reserve", "--nodes", "n-1", "--maintenance", "--at", "now+300ms", "--for", "300ms"
    # On a slow machine it can be over before the host hears of it, which is refused.
    berth.until(lambda: berth.run(*command, check=False).returncode == 0, "a reservation")
    berth.until(lambda: berth.job(job)["attempts"] == 2, "a second attempt")
    *_, last, ended = berth.history("event.reservation.changed")
    assert "reservation" not in ended and berth.json("reserve") == []
    assert berth.history("event.job.admitted")[-1]["time"] >= last["reservation"]["end"]


def test_an_amount_spares_busy_nodes_and_replaces_those_that_fail(berth):
    serve(berth, 4)
    assert node_of(berth, submit(berth, "b")) == "n-1"
    made = reserve(berth, "r", "--flavor", "default", "--gpus", 6, "-q", "a", "--at", "now+1h", "--for", "1h")
    assert made["nodes"] == ["n-2", "n-3"]
    berth.run("nodes", "lost", "n-2")
    assert berth.json("reserve")[0]["nodes"] == ["n-3", "n-4"]
    assert [each.get("reservation") for each in berth.json("nodes")] == [None, None, "r", "r"]


def test_a_node_that_joins_a_flavor_joins_its_maintenance(berth):
    serve(berth, 1)
    reserve(berth, "--flavor", "default", "--maintenance", "--at", "now")
    job = submit(berth, "a")
    berth.run("apply", "-f", berth.write("new.yaml", [node("new", {"cpu": 8, GPU: 4})]))
    assert berth.json("reserve")[0]["nodes"] == ["n-1", "new"]
    assert berth.json("explain", job)["verdicts"][0]["limit"] == "reservation"


def test_conflicts_and_impossible_reservations_are_refused_with_the_cause(berth):
    serve(berth, 3)
    berth.until_state(submit(berth, "b", "--non-preemptible"), "running")
    reserve(berth, "first", "--nodes", "n-2", "-q", "a", "--at", "now+1h", "--for", "2h")
    when = "--at", "now+2h", "--for", "1h"
    for args, cause in [
        (["--nodes", "n-2", "--maintenance", *when], '"n-2" is reserved for a team'),
        (["--nodes", "n-1", "-q", "a", *when], "is non-preemptible"),
        (["--flavor", "default", "--count", 2, "-q", "a", *when], "has 1 to be had then; other reservations have 1"),
        (["--nodes", "n-9", "-q", "a", *when], 'no node "n-9"'),
        (["--nodes", "n-3,n-3", "-q", "a", *when], "named twice"),
        (["--flavor", "h100", "-q", "a", *when], 'no flavor "h100"'),
        (["--nodes", "n-3", "-q", "z", *when], '"z"'),
        (["--nodes", "n-3", "--cohort", "z", *when], 'no cohort "z"'),
        (["first", "--nodes", "n-3", "-q", "a", *when], "it exists"),
        (["a b", "--nodes", "n-3", "-q", "a", *when], "a name is made of"),
        (["--nodes", "n-3", "-q", "a", "--at", "now+2h", "--until", "now+1h"], "must end after it starts"),
        (["--nodes", "n-3", "-q", "a", "--at", "2020-01-01", "--until", "now+1h"], "has passed"),
        (["--nodes", "n-3", "-q", "a", "--at", "soon", "--for", "1h"], '--at: "soon"'),
        (["--nodes", "n-3", *when], "who it is for"),
        (["--cancel", "first", "second"], 'no reservation "second"'),
    ]:
        assert cause in refusal(berth, "reserve", *args)
    assert [each["name"] for each in berth.json("reserve")] == ["first"]
    assert "quota allows at most 1" in berth.run("reserve", "--nodes", "n-3", "-q", "small", *when).stderr
    reserve(berth, "--nodes", "n-1", "--maintenance", "--at", "now", "--force")
    assert len(berth.history("event.job.evicted")) == 1


def test_a_drain_with_a_time_is_lifted_by_resume(berth):
    serve(berth)
    assert "--at TIME is needed" in refusal(berth, "nodes", "drain", "n-1", "--for", "1h")
    assert "go with drain" in refusal(berth, "nodes", "lost", "n-1", "--at", "now")
    berth.run("nodes", "drain", "n-1", "n-2", "--at", "now", "--reason", "new cables")
    assert {(each["state"], each["reason"]) for each in berth.json("nodes")} == {("drained", "new cables")}
    job = submit(berth, "a")
    assert berth.json("explain", job)["estimate"] == "unknown"
    berth.run("nodes", "resume", "n-2")
    assert node_of(berth, job) == "n-2"
    berth.run("nodes", "resume", "n-1")
    assert berth.json("reserve") == []


@pytest.mark.parametrize("snapshot", [False, True])
def test_reservations_survive_a_restart(berth, snapshot):
    more = "snapshot_events = 20;" * snapshot + """reservations = (
        { name = "filed"; flavor = "default"; count = 1; queues = ["a"];
          start = "2020-01-01T00:00:00Z"; end = "2999-01-01T00:00:00Z"; },
        { name = "over"; nodes = ["gone"]; maintenance = true;
          start = "2020-01-01T00:00:00Z"; end = "2020-01-02T00:00:00Z"; });"""
    serve(berth, more=more)
    reserve(berth, "asked", "--nodes", "n-2", "--user", "ann", "--at", "now", "--for", "1d")
    before = berth.json("reserve")
    assert [each["name"] for each in before] == ["filed", "asked"]
    if snapshot:
        until_snapshot(berth, "a")
    berth.kill()
    serve(berth, more=more)
    assert berth.json("reserve") == before
    assert dry_run(berth, "b")["start"] == before[1]["end"]
    assert node_of(berth, submit(berth, "a")) == "n-1"


def test_a_reload_changes_a_reservation_and_warns_of_one_that_is_refused(berth):
    def entry(name, where):
        return f'{{ name = "{name}"; nodes = ["{where}"]; maintenance = true; start = "2999-01-01T00:00:00Z"; }}'

    serve(berth, more=f"reservations = ({entry('x', 'n-1')});")
    berth.write("berth.cfg", cluster(more=f"reservations = ({entry('y', 'n-9')}, {entry('x', 'n-2')});"))
    berth.host.send_signal(signal.SIGHUP)
    berth.until(lambda: "not reserved" in berth.log(), "the reload")
    assert [each["nodes"] for each in berth.json("reserve")] == [["n-2"]]


def test_an_entry_that_a_running_job_is_in_the_way_of_does_not_keep_the_host_from_returning(berth):
    serve(berth, nodes=1)
    job = submit(berth, "b", "--non-preemptible")
    berth.until_state(job, "running")
    berth.kill()
    serve(berth, 1, """reservations = (
        { name = "x"; flavor = "default"; maintenance = true; start = "2999-01-01T00:00:00Z"; });""")
    assert 'not reserved: reservation "x": job' in berth.log() and not berth.json("reserve")
    assert berth.job(job)["state"] == "running"


def test_a_plan_keeps_to_them_and_a_host_needs_dates(berth):
    config = berth.write("berth.cfg", cluster(more="""local_queues = ({ name = "b"; queue = "b"; });
        reservations = ({ name = "r"; nodes = ["n-1"]; queues = ["a"]; start = "0"; end = "1h"; });"""))
    plan = berth.plan([workload(name, "b", {GPU: 4}) for name in "xy"], "-c", config)
    assert [each["podSets"][0]["nodes"] for each in plan["admitted"]] == [["n-2"]]
    assert "reservation r" in str(plan["pending"])
    assert 'berth.cfg:9: reservation "r": only a plan' in refusal(berth, "check", "-c", config)


def test_the_ledger_refuses_a_plugins_admission_that_breaks_one(berth):
    off = '{ name = "fair-share"; enabled = false; }, { name = "placer"; enabled = false; }'
    serve(berth, more=f'round_timeout = "10m"; plugins = ({off});')
    reserve(berth, "--flavor", "default", "-q", "a", "--at", "now", "--for", "1h")
    own, other = (berth.submit("-q", queue, "-r", "cpu=1", "--", "true")[0] for queue in "ab")
    placed = [{"count": 1, "flavors": {"cpu": "default"}, "places": [{"node": "n-1"}]}]
    decide(berth, admissions=[{"job": job, "pod_sets": placed} for job in (other, own)])
    assert [each["job"] for each in berth.history("event.job.admitted")] == [own]
    assert f'refused the admission of job {other}: node "n-1"' in berth.log()
