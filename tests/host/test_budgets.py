"""Budgets, as docs/operators/budgets.md tells. tests/host/budgets.c tries them against many more interleavings."""

import csv
import io
import random
import signal
from datetime import datetime, timezone

import pytest
from harness import local_queue, workload
from local_jobs import NOTE_SELF, is_dead, pid_of
from test_faults import Faults

HOUR = 3600_000
ONE_GPU = "-q", "a", "-r", "gpu=1", "--grace", "0"


def config(budget, more=""):
    return f'queues = ({{ name = "a"; quota = "cpu=64,gpu=64"; {budget} }}); {more}'


def monthly(hours):
    return f'budget = {{ gpu_hours = {hours}; per = "month"; }};'


def granted(hours):
    return f'budget = {{ gpu_hours = {hours}; grant = "g"; }};'


def serve(berth, text, **options):
    berth.serve("-c", berth.write("berth.cfg", text), "--executor", "simulated", **options)


def reload(berth, text):
    before = berth.log().count("reloaded")
    berth.write("berth.cfg", text)
    berth.host.send_signal(signal.SIGHUP)
    berth.until(lambda: berth.log().count("reloaded") > before, "the reload")
    assert "not reloaded" not in berth.log()


def standings(berth):
    return [event["standing"] for event in berth.history("event.budget.changed")]


def simulate(berth, text, trace, start="2030-01-31T00:00:00Z"):
    files = "-c", berth.write("berth.cfg", text), "--trace", berth.write("trace.csv", trace), "--jobs", "jobs.csv"
    report = berth.json("simulate", *files, "--start", start)
    return report, list(csv.DictReader(io.StringIO((berth.tmp / "jobs.csv").read_text())))


def test_admission_holds_the_worst_case_and_an_early_end_refunds_the_rest(berth):
    serve(berth, config(monthly(10)))
    first, second, third = berth.submit(*ONE_GPU, "--time-limit", "4h", "--copies", 3)
    berth.until_state(second, "running")
    [budget] = berth.json("budgets")
    assert (budget["spent"] + budget["held"], budget["left"]) == (pytest.approx(8), 2)
    reason = "it needs 4 GPU-hours for its time limit and grace, and the monthly budget of queue a has 2 GPU-hours left"
    assert reason in berth.run("jobs").stdout and reason in berth.run("explain", third).stdout
    assert berth.run("budgets").stdout.split("\n")[1].split()[:4] == ["queue/a", "month", "gpu-hours", "10.000"]
    assert standings(berth) == ["low"] and not berth.history("event.job.deferred")

    berth.until_state(*berth.submit("-q", "a", "-r", "cpu=1"), "running")
    berth.run("cancel", first)
    berth.until_state(third, "running")


def test_a_cohorts_budget_holds_for_its_whole_tree_and_outlasts_a_kill(berth):
    tree = f"""snapshot_events = 1;
        cohorts = ({{ name = "top"; {granted(3)} }}, {{ name = "mid"; parent = "top"; }});
        queues = ({{ name = "a"; parent = "mid"; quota = "gpu=8"; }},
                  {{ name = "b"; parent = "top"; quota = "gpu=8"; }});"""
    serve(berth, tree)
    ended = berth.until_state(*berth.submit(*ONE_GPU, "--time-limit", "1h", "--duration", "20ms"), "succeeded")
    berth.until_state(*berth.submit(*ONE_GPU, "--time-limit", "2h"), "running")
    [waiting] = berth.submit("-q", "b", "-r", "gpu=1", "--grace", "0", "--time-limit", "1h")
    berth.kill()
    serve(berth, tree)
    assert "grant g of cohort top has 0.99" in berth.job(waiting)["reason"]
    [budget] = berth.json("budgets", "-q", "b")
    assert budget["left"] == pytest.approx(1 - (ended["ended"] - ended["started"]) / HOUR, abs=1e-9)
    reload(berth, tree.replace(granted(3), granted(4)))
    berth.until_state(waiting, "running")


def test_a_job_that_could_never_fit_is_told_so(berth):
    serve(berth, config(monthly(10)))
    job = "-q", "a", "-r", "gpu=8", "--time-limit", "75m"
    refusal = berth.run("submit", *job, check=False).stderr
    assert "it needs 10.067 GPU-hours" in refusal and "is only 10 GPU-hours; shorten its time limit" in refusal
    assert berth.json("explain", *berth.submit_anyway(*job))["estimate"] == "never"
    berth.until_state(*berth.submit(*job, "--grace", "0"), "running")


def test_a_job_without_a_limit_draws_as_it_runs_and_is_stopped_in_time(berth):
    serve(berth, config(granted(0.001)))
    [job] = berth.submit(*ONE_GPU)
    berth.until(lambda: berth.history("event.job.requeued"), "it to be stopped")
    assert "grant g of queue a" in berth.job(job)["reason"] and standings(berth) == ["low", "exhausted"]
    [started], [evicted] = berth.history("event.job.started"), berth.history("event.job.evicted")
    assert evicted["reason"] == "BudgetExhausted" and evicted["time"] - started["time"] >= 1600
    assert berth.json("budgets")[0]["spent"] == pytest.approx(berth.json("usage")["accounts"][0]["gpu_hours"])
    reload(berth, config(granted(1)))
    berth.until_state(job, "running")


def test_a_local_job_is_stopped_even_while_the_host_is_down(berth):
    text = berth.write("berth.cfg", config(granted(0.0015)))
    berth.serve("-c", text)
    [job] = berth.submit(*ONE_GPU, "--", "sh", "-c", f"{NOTE_SELF}; exec sleep 1000")
    process = pid_of(berth, job)
    berth.until(lambda: (berth.state_dir / "run" / f"{job}.1.until").exists())
    berth.kill()
    berth.until(lambda: is_dead(process), "the shim to stop it")
    receipt = berth.state_dir / "run" / f"{job}.1.claim"
    berth.until(lambda: "ended" in receipt.read_text() and datetime.now().timestamp() > receipt.stat().st_mtime + 0.5)
    berth.serve("-c", text)
    berth.until_state(job, "pending")
    [refund], [admitted] = berth.history("event.budget.refunded"), berth.history("event.job.admitted")
    assert 0 < berth.json("budgets")[0]["spent"] <= (refund["ended"] - admitted["time"]) / HOUR + 1e-9


def test_a_budget_that_is_added_counts_from_then_and_one_that_is_lowered_stops_jobs(berth):
    serve(berth, config(""))
    job = berth.until_state(*berth.submit(*ONE_GPU, "--time-limit", "10h"), "running")["id"]
    reload(berth, config(granted(1)))
    [budget] = berth.json("budgets")
    assert budget["since"] == berth.history("event.config.applied")[-1]["time"]
    assert budget["left"] == 0 and budget["stops"] == budget["since"] + HOUR - 2000
    assert berth.job(job)["state"] == "running"
    reload(berth, config(granted(0)))
    assert "is only 0 GPU-hours" in berth.until_state(job, "pending")["reason"]
    spent = berth.json("budgets")[0]["spent"]
    reload(berth, config(""))
    berth.until_state(job, "running")
    reload(berth, config(granted(100)))
    assert berth.json("budgets")[0]["spent"] >= spent > 0


def test_a_job_keeps_to_free_nodes_once_the_money_is_gone(berth):
    serve(berth, """flavors = ({ name = "own"; }, { name = "rented"; price = 10.0; });
        nodes = ({ name = "o"; flavor = "own"; capacity = "gpu=1"; },
                 { name = "r"; flavor = "rented"; capacity = "gpu=4"; });
        queues = ({ name = "a"; flavors = ({ name = "own"; quota = "gpu=1"; }, { name = "rented"; quota = "gpu=4"; });
                    budget = { cost = 6; per = "month"; }; });""")
    jobs = berth.submit(*ONE_GPU, "--time-limit", "1h", "--copies", 5)
    berth.until(lambda: "it needs 2.5 in cost" in berth.job(jobs[4])["reason"], "the reason")
    berth.until_state(jobs[2], "running")
    assert berth.json("budgets")[0]["left"] == 1 and "refused" not in berth.log()
    assert berth.json("explain", jobs[4])["estimate"] == "at"
    berth.run("hold", jobs[0])
    assert berth.until_state(jobs[3], "running")["pod_sets"][0]["flavors"] == {"gpu": "own"}


def test_a_job_waits_for_the_nodes_of_its_flavor_that_it_can_afford(berth):
    serve(berth, """flavors = ({ name = "any"; });
        nodes = ({ name = "o"; flavor = "any"; capacity = "gpu=1"; },
                 { name = "r"; flavor = "any"; capacity = "gpu=4"; price = 10.0; });
        queues = ({ name = "a"; flavor = "any"; quota = "gpu=5"; budget = { cost = 1; grant = "g"; }; });""")
    jobs = berth.submit(*ONE_GPU, "--time-limit", "1h", "--copies", 2)
    berth.until(lambda: "it needs 2.5 in cost" in berth.job(jobs[1])["reason"], "the reason")
    assert berth.json("explain", jobs[1])["estimate"] == "unknown"
    berth.run("cancel", jobs[0])
    assert berth.until_state(jobs[1], "running")["pod_sets"][0]["places"][0]["node"] == "o"


DEAR_FIRST = """flavors = ({ name = "rented"; price = 10.0; }, { name = "own"; });
    nodes = ({ name = "r"; flavor = "rented"; capacity = "gpu=4"; },
             { name = "o"; flavor = "own"; capacity = "gpu=2"; });
    queues = ({ name = "a"; strategy = "%s"; budget = { cost = 6; grant = "g"; };
                flavors = ({ name = "rented"; quota = "gpu=4"; }, { name = "own"; quota = "gpu=2"; }); });"""


@pytest.mark.parametrize("strategy", ["Backfill", "BestEffortFIFO", "StrictFIFO"])
def test_a_job_passes_over_a_flavor_that_it_cannot_afford(berth, strategy):
    serve(berth, DEAR_FIRST % strategy)
    jobs = berth.submit(*ONE_GPU, "--time-limit", "1h", "--copies", 6)
    flavors = [berth.until_state(job, "running")["pod_sets"][0]["flavors"]["gpu"] for job in jobs[:4]]
    assert flavors == ["rented", "rented", "own", "own"]
    berth.until(lambda: "flavor rented: it needs 2.5" in berth.job(jobs[4])["reason"], "the reason")
    assert [each["limit"] for each in berth.json("explain", jobs[4])["verdicts"]] == ["budget", "quota"]
    berth.run("cancel", jobs[2])
    assert berth.until_state(jobs[4], "running")["pod_sets"][0]["flavors"] == {"gpu": "own"}
    berth.run("cancel", jobs[0])
    assert berth.until_state(jobs[5], "running")["pod_sets"][0]["flavors"] == {"gpu": "rented"}
    assert "refused" not in berth.log()


def test_a_jump_of_the_clock_turns_no_month(berth):
    faults = Faults(berth)
    serve(berth, config(monthly(1)))
    berth.until_state(*berth.submit(*ONE_GPU, "--time-limit", "1h", "--duration", "20ms"), "succeeded")
    [before] = berth.json("budgets")
    berth.stop()
    faults.set("clock", 100 * 86400)
    serve(berth, config(monthly(1)), env=faults.env)
    [after] = berth.json("budgets")
    assert after["spent"] == before["spent"] > 0 and after["renews"] > before["renews"]


def test_jobs_go_on_when_the_month_turns_and_one_that_straddles_it_is_split(berth):
    trace = "submit,duration,gpu,time_limit\n0,8h,1,8h\n0,8h,1,8h\n23h,90m,1,90m\n23h,2h,1,2h\n"
    budget = 'budget = { gpu_hours = 10; per = "month"; grace = "0"; };'
    report, jobs = simulate(berth, config(budget), trace)
    assert report["jobs"]["succeeded"] == 4
    february = datetime(2030, 2, 1, tzinfo=timezone.utc), datetime(2030, 3, 1, tzinfo=timezone.utc)
    march = (february[1] - february[0]).total_seconds() + 86400
    assert [float(job["first_start"]) for job in jobs] == [0, 86400, 23 * 3600, march]


def test_a_simulation_ends_although_a_job_is_too_long_for_any_month(berth):
    report, _ = simulate(berth, config(monthly(10)), "submit,duration,gpu\n0,20h,1\n")
    assert report["jobs"]["never_ended"] == 1


def test_a_simulation_spends_money_on_fixed_nodes(berth):
    nodes = 'flavors = ({ name = "default"; }); nodes = ({ name = "n"; capacity = "gpu=8"; price = 16; });'
    trace = "submit,duration,gpu,time_limit\n" + "0,1h,2,2h\n" * 9
    report, _ = simulate(berth, config('budget = { cost = 20; grant = "g"; grace = "0"; };', nodes), trace)
    assert (report["jobs"]["succeeded"], report["cost"]["jobs"]) == (4, 16)


def test_a_plan_keeps_to_budgets(berth):
    jobs = [workload(f"job-{index}", "a", {"gpu": 1}, maximumExecutionTimeSeconds=3600) for index in range(3)]
    text = berth.write("berth.cfg", config(monthly(2.5)))
    plan = berth.run("plan", "-c", text, "-f", berth.write("jobs.yaml", [local_queue("a", "a"), *jobs])).stdout
    assert plan.count("the monthly budget of queue a has 0.483333 GPU-hours left") == 1


@pytest.mark.parametrize("seed", [1, 2])
def test_what_is_spent_and_held_never_exceeds_a_budget_through_kills(berth, seed):
    dice, amount = random.Random(seed), 7200
    text = config(granted(amount / HOUR), "snapshot_events = 30;")
    serve(berth, text)
    for _ in range(4):
        for _ in range(3):
            berth.submit("-q", "a", "-r", f"gpu={dice.randint(1, 8)}", "--grace", "0", "--copies", dice.randint(1, 8),
                         "--time-limit", f"{dice.randint(50, 300)}ms", "--duration", f"{dice.randint(1, 200)}ms")
        berth.kill()
        serve(berth, text)
    berth.until(lambda: not berth.status()["deciding"] and not berth.json("budgets")[0]["held"], "the jobs to end")

    berth.run("hold", "-q", "a")
    berth.until(lambda: not berth.json("budgets")[0]["held"])
    specs = {job["id"]: job["spec"] for job in berth.json("jobs", "--all")}
    started, committed = {}, 0
    for event in berth.history("event.job."):
        gpus, limit = specs[event["job"]]["pod_sets"][0]["requests"]["gpu"] // 1000, specs[event["job"]]["time_limit"]
        if event["topic"] == "event.job.admitted":
            committed += gpus * limit
        elif event["topic"] == "event.job.started":
            started[event["job"]] = event["time"]
        elif event["topic"] in ("event.job.finished", "event.job.requeued"):
            committed -= gpus * max(0, limit - (event["time"] - started.pop(event["job"], event["time"])))
        assert committed <= amount
    assert committed <= round(berth.json("budgets")[0]["spent"] * HOUR) <= amount
    assert any(job["state"] == "pending" for job in berth.json("jobs"))


@pytest.mark.parametrize("budget, cause", [
    ('budget = { per = "month"; };', "needs either gpu_hours or cost"),
    ("budget = { cost = 5; };", "needs either per or grant"),
    ('budget = { cost = 5; per = "week"; };', "week"),
    ('budget = { cost = -5; per = "month"; };', 'cost: "-5" is not an amount'),
    ('budget = { cost = 5; per = "month"; warn_at = 120; };', "warn_at"),
    ('budgets = ({ cost = 5; per = "month"; }, { cost = 6; per = "month"; });', "two budgets of cost for the month"),
])
def test_a_wrong_budget_is_named_with_its_place(berth, budget, cause):
    said = berth.run("check", "-c", berth.write("berth.cfg", config(budget)), check=False).stderr
    assert "berth.cfg:1" in said and cause in said
