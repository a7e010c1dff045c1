"""Prices of fixed nodes, and the use in a period. Expected figures come from the times in the events."""

import csv
import gzip
import io
import random
import signal
from datetime import datetime, timezone
from fractions import Fraction

import pytest
from harness import ROOT, plugin_list
from test_faults import Faults
from test_journal import sql
from test_security import Site

HOUR, DAY = 3600_000, 86400
NODES = """
flavors = ({{ name = "default"; price = 12.0; }});
nodes = ({{ name = "n"; flavor = "default"; capacity = "cpu=96,gpu=8"; {price} }});
queues = ({{ name = "a"; quota = "cpu=96,gpu=8"; }}, {{ name = "b"; quota = "cpu=96,gpu=8"; }});
"""


def serve(berth, price="", more="", **options):
    berth.serve("-c", berth.write("berth.cfg", NODES.format(price=price) + more), "--executor", "simulated", **options)


def instant(time):
    return datetime.fromtimestamp(time // 1000, timezone.utc).strftime(f"%Y-%m-%dT%H:%M:%S.{time % 1000:03}Z")


def exact(account):
    return Fraction(account["cost_millionths"] * HOUR + account["cost_rest"], 10**6 * HOUR)


def cost(berth, start=0, end=0):
    return sum(map(exact, berth.ask("request.usage.read", {"from": start, "to": end})["accounts"]))


def now(berth):
    return berth.ask("request.usage.read")["to"]


def pass_time(berth, span=20):
    end = now(berth) + span
    berth.until(lambda: now(berth) > end)


def run(berth, *args):
    return berth.until_state(*berth.submit(*args, "--duration", "30ms"), "succeeded")


def start(berth, *args):
    return berth.until_state(*berth.submit(*args), "running")


@pytest.mark.parametrize("price, hourly", [("", 12), ("price = 0.3;", Fraction(3, 10)), ("price = 0;", 0)])
def test_a_pod_pays_its_largest_share_of_its_nodes_price_or_else_of_its_flavors(berth, price, hourly):
    serve(berth, price)
    job = run(berth, "-q", "a", "-r", "cpu=32,gpu=1")
    assert cost(berth) == Fraction(hourly) / 3 * (job["ended"] - job["started"]) / HOUR


def test_the_flavor_default_prices_the_hosts_own_machine(berth):
    berth.serve("-c", berth.write("berth.cfg", 'flavors = ({ name = "default"; price = 5.0; });'))
    [node] = berth.json("nodes")
    job = berth.until_state(*berth.submit("-r", f"cpu={node['capacity']['cpu']}m", "--", "sleep", "0.05"), "succeeded")
    assert cost(berth) == Fraction(5 * (job["ended"] - job["started"]), HOUR)


def test_a_new_price_counts_from_when_it_was_given(berth):
    serve(berth, "price = 8;")
    job = start(berth, "-q", "a", "-r", "gpu=8")
    berth.write("berth.cfg", NODES.format(price="price = 80;"))
    berth.host.send_signal(signal.SIGHUP)
    berth.until(lambda: "reloaded" in berth.log())
    changed = berth.history("event.config.applied")[-1]["time"]
    pass_time(berth)
    end = now(berth)
    assert cost(berth, 0, changed) == Fraction(8 * (changed - job["started"]), HOUR)
    assert cost(berth, changed, end) == Fraction(80 * (end - changed), HOUR)


def test_any_period_is_exact_after_its_jobs_and_their_history_are_gone(berth):
    forgetful = 'retained_jobs = 1; snapshot_events = 5; retained_bytes = "1";'
    dice, spans = random.Random(17), []
    serve(berth, more=forgetful)
    spans.append((start(berth, "-q", "b", "-r", "gpu=2")["started"], 2**62, 2))
    for index in range(9):
        gpus = dice.randint(1, 6)
        job = run(berth, "-q", "a", "-r", f"gpu={gpus}")
        spans.append((job["started"], job["ended"], gpus))
        if index % 3 == 1:
            berth.kill()
            serve(berth, more=forgetful)
    berth.until(lambda: berth.status()["oldest"] > 20, "the history to expire")
    assert len(berth.json("jobs", "--all")) == 2

    edges = [time + by for span in spans[1:] for time in span[:2] for by in (-1, 0, 7)]
    bounds = sorted({spans[0][0] - 5, *(time for time in edges if time < now(berth))})
    for first, last in [*zip(bounds, bounds[1:]), (bounds[0], bounds[-1])]:
        used = sum(gpus * max(0, min(end, last) - max(begin, first)) for begin, end, gpus in spans)
        assert cost(berth, first, last) == Fraction(12 * used, 8 * HOUR)

    period = "--from", instant(bounds[3]), "--to", instant(bounds[9]), "--by", "queue"
    rows = {row["queue"]: row for row in csv.DictReader(io.StringIO(berth.run("usage", *period, "-o", "csv").stdout))}
    assert float(rows["b"]["gpu_hours"]) == pytest.approx(2 * (bounds[9] - bounds[3]) / HOUR, abs=1e-9)
    assert berth.json("usage", "--month", "2001-02")["accounts"] == []
    assert berth.json("usage", "--from", "2200-01-01")["accounts"] == []


def test_a_period_is_read_from_the_last_whole_page_before_it(berth):
    queues = [f"q{index}-{'x' * 200}" for index in range(1200)]
    entries = ", ".join(f'{{ name = "{name}"; quota = "cpu=1"; }}' for name in queues)
    berth.serve("-c", berth.write("berth.cfg", f"queues = ({entries});"), "--executor", "simulated")
    pods = [{"name": "main", "count": 1, "requests": {"cpu": 1000}}]
    specs = [{"spec": {"namespace": "default", "queue": name, "pod_sets": pods}} for name in queues]
    berth.ask("request.job.submit", {"submissions": specs})
    berth.until(lambda: len(berth.ask("request.usage.read")["accounts"]) == len(queues))
    for job in 1, 2:
        pass_time(berth)
        last = now(berth)
        berth.run("cancel", job)
        berth.until_state(job, "cancelled")
    assert sql(berth, "SELECT count(*) FROM usage WHERE whole") == [(2,)]
    sql(berth, "DELETE FROM usage WHERE seq < (SELECT max(seq) FROM usage WHERE whole)")
    accounts = berth.ask("request.usage.read", {"from": last - 10, "to": last})["accounts"]
    assert [each["cpu_hours"] for each in accounts] == [10 / HOUR] * (len(queues) - 1)


def test_a_damaged_history_is_an_error_and_not_a_smaller_sum(berth):
    serve(berth)
    job = run(berth, "-q", "a", "-r", "gpu=1")
    sql(berth, "UPDATE usage SET data = zeroblob(length(data))")
    assert "is damaged" in berth.run("usage", "--to", instant(job["ended"]), check=False).stderr


@pytest.mark.parametrize("jump", [400 * DAY, -400 * DAY])
def test_use_keeps_its_dates_when_a_wrong_clock_is_corrected(berth, jump):
    faults = Faults(berth)
    serve(berth)
    job = run(berth, "-q", "a", "-r", "gpu=8")
    whole = cost(berth)
    berth.stop()
    faults.set("clock", jump)
    serve(berth, more="snapshot_events = 1;", env=faults.env)
    assert cost(berth) == cost(berth, 0, now(berth)) == whole
    assert jump < 0 or cost(berth, job["started"], job["ended"]) == whole
    berth.stop()
    serve(berth)
    assert cost(berth, job["started"] - 1000, job["ended"] + 1000) == whole


def gpu_hours_in(berth, end):
    """By the history, which must be whole."""
    gpus, started, used = {}, {}, 0
    for event in berth.history("event.job."):
        job, topic = event["job"], event["topic"]
        if topic == "event.job.submitted":
            sets = event["spec"]["pod_sets"]
            gpus[job] = sum(pods["count"] * pods["requests"].get("nvidia.com/gpu", 0) for pods in sets)
        elif topic == "event.job.started":
            started[job] = min(event["time"], end)
        elif topic in ("event.job.finished", "event.job.requeued") and job in started:
            used += gpus[job] * (min(event["time"], end) - started.pop(job))
    return (used + sum(gpus[job] * (end - time) for job, time in started.items())) / 1000 / HOUR


@pytest.mark.parametrize("name", ["journal-1-fleet", "journal-2-fleet"])
def test_an_earlier_state_directory_keeps_its_totals_and_says_that_they_have_no_dates(berth, name):
    berth.state_dir.mkdir(mode=0o700)
    (berth.state_dir / "journal.db").write_bytes(gzip.decompress((ROOT / f"tests/fixtures/{name}.db.gz").read_bytes()))
    off = plugin_list(["fleet-manager", "capacity-blocks"], 'runs = "elsewhere";')
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", off))
    end = now(berth)
    whole, early = (berth.ask("request.usage.read", {"to": time}) for time in (end, 1000))
    assert early["accounts"] and early["bills"][0]["node_hours"] and not whole["dated_from"]
    assert sum(row["gpu_hours"] for row in whole["accounts"]) == pytest.approx(gpu_hours_in(berth, end), rel=1e-12)
    later = berth.ask("request.usage.read", {"from": 1000, "to": end})
    assert later["dated_from"] == early["dated_from"] > 0
    for table, key in ("accounts", "gpu_hours"), ("bills", "node_hours"):
        sums = [sum(row[key] for row in each[table]) for each in (early, later, whole)]
        assert sums[0] + sums[1] == pytest.approx(sums[2])
    assert "known only as a total" in berth.run("usage", "--month", "2001-01").stderr


def test_a_submitter_sees_their_own_use_and_nobody_elses(berth):
    site = Site(berth)
    site.write_keys({"ann": 'role = "submitter"; user = "nobody"; queues = ["vision"];'})
    site.serve()
    for job in site.submit("ann"), *berth.submit("-q", "vision", "--", "true"):
        berth.until_state(job, "running")
    pass_time(berth)
    assert len(berth.json("usage")["accounts"]) == 2
    rows = csv.DictReader(io.StringIO(site.run("ann", "usage", "--from", "1h", "-o", "csv").stdout))
    assert [row["user"] for row in rows] == ["nobody"]
    assert "another user" in site.refusal("ann", "usage", "--user", "root")
    site.context.destroy(0)


@pytest.mark.parametrize("args, named", [
    (["--from", "soon"], '--from: "soon"'),
    (["--to", "2030-13-01"], '--to: "2030-13-01"'),
    (["--month", "2030-1"], '--month: "2030-1"'),
    (["--month", "2030-01", "--to", "now"], "--month goes with neither"),
    (["--from", "2030-02-01", "--to", "2030-01-01"], "is before --from"),
])
def test_a_wrong_period_is_named(berth, args, named):
    result = berth.run("usage", *args, check=False)
    assert result.returncode == 2 and named in result.stderr
