"""The figures of `berth simulate`, against cases small enough to work out by hand."""

import csv
import json
import re
from xml.etree import ElementTree

import pytest
from pytest import approx

GPU = "nvidia.com/gpu"


def job(name, at, lasts, gpus=0, queue="a", **more):
    requests = f"cpu=1,{GPU}={gpus}" if gpus else "cpu=1"
    return {"name": name, "queue": queue, "from": at, "duration": lasts, "requests": {"one_of": [requests]},
            "every": "1ms", "count": 1, **more}


def quota(gpus):
    return f'queues = ({{ name = "a"; quota = "cpu=8,{GPU}={gpus}"; }});'


def arguments(berth, config, jobs):
    return "-c", berth.write("a.cfg", config), "--trace", berth.write("jobs.yaml", {"classes": jobs})


def simulate(berth, config, jobs, *more):
    return berth.json("simulate", *arguments(berth, config, jobs), *more)


def rows(berth):
    with open(berth.tmp / "jobs.csv", newline="") as file:
        return list(csv.DictReader(file))


def charts(berth):
    """The page's charts by title."""
    page = (berth.tmp / "report.html").read_text()
    drawn = [ElementTree.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", page, re.S)]
    return {svg.get("aria-label"): svg for svg in drawn}


def lines(text):
    return [re.split(r"\s{2,}", line) for line in text.splitlines()]


# On four GPUs they run 0-60, 60-90 and 90-120 minutes, and so wait 0, 50 and 60.
THREE = [job("first", "0", "1h", 4, user="ann"), job("second", "10m", "30m", 2, user="bob", pods=2),
         job("third", "30m", "30m", 1, user="bob")]

LENDERS = f"""cohorts = ({{ name = "lab"; }});
queues = ({{ name = "a"; parent = "lab"; quota = "cpu=8,{GPU}=4"; reclaim = "Any"; lending_limit = "cpu=2"; }},
          {{ name = "b"; parent = "lab"; quota = "cpu=8,{GPU}=4"; }});"""


def test_waits_are_given_overall_by_queue_and_by_size(berth):
    waits = simulate(berth, quota(4), THREE)["waits"]
    assert waits["all"] == {"jobs": 3, "never_started": 0, "mean": 2200, "p50": 3000, "p90": 3600, "p95": 3600,
                            "p99": 3600, "max": 3600, "total_mean": 2200, "total_p95": 3600}
    assert waits["by_queue"] == {"a": waits["all"]}
    assert {size: each["mean"] for size, each in waits["by_gpus"].items()} == {"1": 3600, "4-7": 1500}
    assert {size: each["mean"] for size, each in waits["by_pods"].items()} == {"1": 1800, "2-3": 3000}
    assert {bound: count for bound, count in waits["distribution"].items() if count} == {"0": 1, "1h": 2}


def test_percentiles_are_by_nearest_rank(berth):
    """The hundred jobs run one at a time, so they wait 0, 1, ... 99 seconds."""
    waits = simulate(berth, quota(1), [job("many", "0", "1001ms", requests={"one_of": ["cpu=8"]}, count=100)])["waits"]
    assert [waits["all"][key] for key in ("mean", "p50", "p90", "p95", "p99", "max")] == [49.5, 49, 89, 94, 98, 99]
    assert list(waits["by_cpus"]) == ["8-15"]


def test_utilisation_is_of_quota_without_nodes(berth):
    report = simulate(berth, quota(4), THREE)
    assert report["span"] == report["last_end"] == 7200
    assert report["utilisation"][GPU] == {"of": "quota", "used_hours": 6.5, "capacity_hours": 8, "fraction": 6.5 / 8}
    assert report["queues"]["a"] == {"gpu_hours": 6.5, "cpu_hours": 2.5, "service": approx(120 / 230)}


def test_utilisation_is_of_nodes_where_there_are_some(berth):
    nodes = f'nodes = ({{ name = "n"; count = 2; flavor = "default"; capacity = "cpu=8,{GPU}=2"; }});'
    report = simulate(berth, quota(100) + nodes, [job("gang", "0", "1h", 2, pods=2), job("share", "1h", "1h", 0.5)],
                      "--jobs", "jobs.csv")
    assert report["utilisation"][GPU] == {"of": "nodes", "used_hours": 4.5, "capacity_hours": 8, "fraction": 4.5 / 8}
    assert list(report["waits"]["by_gpus"]) == ["<1", "4-7"]
    assert sorted(rows(berth)[0]["nodes"].split()) == ["n-1", "n-2"]


def test_fairness_is_jains_index_of_service(berth):
    ann, bob = 1, 60 / (60 + 110)
    assert simulate(berth, quota(4), THREE)["fairness"] == {
        "queues": approx(1), "users": approx((ann + bob) ** 2 / (2 * (ann ** 2 + bob ** 2)))}


@pytest.mark.parametrize("checkpoints", [False, True])
def test_an_evicted_attempt_is_lost_and_runs_again_in_full(berth, checkpoints):
    jobs = [job("borrower", "0", "2h", 8, queue="b", checkpoints=checkpoints), job("owner", "30m", "1h", 4)]
    report = simulate(berth, LENDERS, jobs, "--jobs", "jobs.csv")
    lost = {"count": 1, "running": 1, "checkpointing": int(checkpoints), "lost_gpu_hours": 4, "lost_cpu_hours": 0.5}
    assert report["evictions"] == {"all": lost, "by_reason": {"InCohortReclamation": lost}, "by_pool": {}}
    assert (report["waits"]["all"]["mean"], report["waits"]["all"]["total_mean"]) == (0, 1800)
    assert report["utilisation"][GPU]["used_hours"] == 4 + 4 + 16
    assert report["utilisation"]["cpu"]["capacity_hours"] == 16 * 3.5, "quota that is not lent counts too"
    assert rows(berth)[0] == {
        "id": "1", "name": "borrower", "user": "borrower", "queue": "b", "pods": "1", "gpus": "8", "cpus": "1",
        "submitted": "0.000", "first_start": "0.000", "last_start": "5400.000", "end": "12600.000",
        "state": "succeeded", "attempts": "2", "nodes": "", "waited": "3600.000"}


def test_jobs_that_time_out_never_end_or_never_start_are_counted(berth):
    jobs = [job("exact", "0", "10m", time_limit="10m"), job("overruns", "0", "1h", time_limit="10m"),
            job("long", "0", "9h", 4), job("behind", "1h", "1h", 4)]
    report = simulate(berth, quota(4), jobs, "--until", "2h", "--jobs", "jobs.csv")
    assert report["jobs"] == {"submitted": 4, "succeeded": 1, "timed_out": 1, "failed": 0, "never_ended": 2,
                              "never_started": 1}
    assert report["utilisation"][GPU]["fraction"] == 1
    assert [(row["state"], row["first_start"], row["end"], row["waited"]) for row in rows(berth)] == [
        ("succeeded", "0.000", "600.000", "0.000"), ("timed-out", "0.000", "600.000", "0.000"),
        ("running", "0.000", "", "0.000"), ("pending", "", "", "3600.000")]


def test_figures_of_nothing_are_null_and_the_page_still_draws(berth):
    report = simulate(berth, quota(4), [job("huge", "0", "1h", 8)], "--html", "report.html")
    assert report["waits"]["all"]["mean"] is report["last_end"] is report["fairness"]["queues"] is None
    assert len(charts(berth)) == 3
    assert not re.search(r"nan|inf\b", "".join(ElementTree.tostring(svg, "unicode") for svg in charts(berth).values()))


def block(berth):
    """Two machines of eight GPUs for ten hours, at 10 an hour each."""
    berth.write("fleet-config.json", {"q": {"block": {
        "Api": "run-instances", "Instances": [{"InstanceType": "p5.48xlarge"}], "CapacityType": "capacity-block",
        "CapacityReservationId": "cr-0123456789abcdef0"}}})
    return f"""flavors = ({{ name = "block"; }});
        queues = ({{ name = "a"; flavor = "block"; quota = "cpu=64,{GPU}=16"; }});
        fleet = {{ cluster = "lab"; config = "fleet-config.json";
                   pools = ({{ queue = "q"; compute_resource = "block"; flavor = "block"; price = 10; }}); }};
        simulation = {{ types = ({{ name = "p5.48xlarge"; capacity = "cpu=32,{GPU}=8"; }});
                        blocks = ({{ id = "cr-0123456789abcdef0"; size = 2; start = "0"; end = "10h"; }}); }};"""


def test_work_lost_at_a_blocks_end_is_counted_by_reason_and_by_pool(berth):
    """The block is drained 40 minutes before its end."""
    report = simulate(berth, block(berth), [job("long", "1h", "20h", 6, checkpoints=True)], "--jobs", "jobs.csv")
    hours = 9 + 20 / 60 - float(rows(berth)[0]["first_start"]) / 3600
    lost = approx({"count": 1, "running": 1, "checkpointing": 1, "lost_gpu_hours": 6 * hours, "lost_cpu_hours": hours})
    assert report["evictions"] == {"all": lost, "by_reason": {"BlockEnding": lost}, "by_pool": {"q/block": lost}}


def block_and_bought(berth):
    """One machine from the second hour to the tenth, and machines by the hour. Work is saved every 25 minutes."""
    kind = {"Api": "run-instances", "Instances": [{"InstanceType": "p5.48xlarge"}]}
    reserved = {"CapacityType": "capacity-block", "CapacityReservationId": "cr-1"}
    berth.write("fleet-config.json", {"q": {"block": kind | reserved, "bought": kind}})
    return f"""flavors = ({{ name = "block"; }}, {{ name = "bought"; }});
        queues = ({{ name = "a"; flavors = ({{ name = "bought"; quota = "cpu=64,{GPU}=16"; }},
                                            {{ name = "block"; quota = "cpu=64,{GPU}=16"; }}); }});
        fleet = {{ cluster = "lab"; config = "fleet-config.json"; pools = (
            {{ queue = "q"; compute_resource = "block"; flavor = "block"; }},
            {{ queue = "q"; compute_resource = "bought"; flavor = "bought"; max_nodes = 2; }}); }};
        plugins = ({{ name = "exec-simulated"; settings = {{ checkpoint_interval = "25m"; }}; }});
        simulation = {{ types = ({{ name = "p5.48xlarge"; capacity = "cpu=32,{GPU}=8"; }});
                        pools = ({{ name = "q/block"; boot_time = "1s"; }}, {{ name = "q/bought"; boot_time = "1s"; }});
                        blocks = ({{ id = "cr-1"; size = 1; start = "2h"; end = "10h"; }}); }};"""


@pytest.mark.parametrize("limit, missed", [("5h", 1), ("9h", 0)])
def test_idle_hours_are_missed_while_a_job_that_fits_runs_elsewhere(berth, limit, missed):
    report = simulate(berth, block_and_bought(berth), [job("half", "0", "4h", 4, time_limit=limit)])
    assert report["cost"]["missed_prepaid_node_hours"] == pytest.approx(missed, abs=0.02)
    assert report["cost"]["missed_movable_node_hours"] == report["evictions"]["all"]["count"] == 0


def test_a_job_that_checkpoints_moves_into_a_block_and_resumes_there(berth):
    report = simulate(berth, block_and_bought(berth), [job("half", "0", "4h", 4, checkpoints=True)])
    assert list(report["evictions"]["by_reason"]) == ["BlockIdle"]
    assert report["last_end"] == pytest.approx(4 * 3600 + 20 * 60, abs=60)
    assert report["cost"]["missed_prepaid_node_hours"] < 0.01


def test_no_job_moves_for_a_blocks_last_minutes(berth):
    config = block_and_bought(berth).replace('end = "10h"', 'end = "3h"')
    assert not simulate(berth, config, [job("half", "0", "4h", 4, checkpoints=True)])["evictions"]["all"]["count"]


def test_a_block_is_paid_for_to_its_end_and_its_idle_hours_are_counted(berth):
    report = simulate(berth, block(berth), [job("half", "1h", "4h", 4, time_limit="5h")], "--html", "report.html")
    pool = {"node_hours": 20, "idle_node_hours": 18, "idle_gpu_hours": 144, "cost": 200, "idle_cost": 180}
    assert report["cost"]["by_pool"]["q/block"] == approx({"prepaid": True, **pool})
    assert [report["cost"][key] for key in ("total", "idle_prepaid_node_hours", "idle_prepaid_gpu_hours")] == approx(
        [200, 18, 144])
    assert report["utilisation"][GPU]["fraction"] == approx(16 / 160)
    assert [title.text for title in charts(berth)["Cost by pool"].iter("title")] == [
        "q/block, used by jobs: 20", "q/block, idle: 180"]


def test_the_table_words_the_figures(berth):
    table = lines(berth.run("simulate", *arguments(berth, quota(4), THREE)).stdout)
    assert ["Mean wait", "36m40s"] in table
    assert ["a", "3", "0", "36m40s", "50m", "1h", "1h", "1h"] in table
    assert [GPU, "81.2%", "quota"] in table


def test_two_configurations_stand_side_by_side_in_every_form(berth):
    given = *arguments(berth, quota(4), THREE), "--compare", berth.write("b.cfg", quota(9))
    runs = berth.json("simulate", *given, "--html", "report.html", "--jobs", "jobs.csv")["runs"]
    assert [run["waits"]["all"]["mean"] for run in runs] == [2200, 0]
    assert runs[0] == simulate(berth, quota(4), THREE)
    assert ["Mean wait", "36m40s", "0s"] in lines(berth.run("simulate", *given).stdout)
    assert [row["run"] for row in rows(berth)] == list("AAABBB")
    a, b = (charts(berth)[f"{run}: GPUs in use, by queue"] for run in "AB")
    assert [text.text for text in a.iter("text")] == [text.text for text in b.iter("text")], "the scales are shared"


def area(svg, name, most, hours):
    """Under a layer of a chart over time whose axes end at `most` and `hours`."""
    grid = [list(map(float, re.findall(r"[\d.]+", path.get("d")))) for path in svg.findall("path[@class='grid']")]
    (left, bottom, right), top = grid[0], grid[-1][1]
    outline = next(path.get("d") for path in svg.iter("path") if path.findtext("title") == name)
    total, x = 0, left
    for y, end in re.findall(r"V([\d.]+)H([\d.]+)", outline):
        total, x = total + (bottom - float(y)) * (float(end) - x), float(end)
    return total * most * hours / (bottom - top) / (right - left)


def test_charts_over_time_enclose_the_hours_used_and_waited(berth):
    simulate(berth, quota(4), THREE, "--html", "report.html")
    assert area(charts(berth)["GPUs in use, by queue"], "a", 4, 2) == approx(6.5, rel=0.002)
    assert area(charts(berth)["Jobs waiting"], "jobs", 2, 2) == approx(110 / 60, rel=0.002)


def test_the_page_stands_alone_and_stays_small(berth):
    names = [f"q{i}" for i in range(10)]
    config = "queues = (%s);" % ",".join(f'{{ name = "{name}"; quota = "cpu=1"; }}' for name in names)
    simulate(berth, config, [job(name, "0", "5h", queue=name, every="1d", count=100) for name in names],
             "--html", "report.html")
    page = (berth.tmp / "report.html").read_text()
    assert len(page) < 60000
    assert not re.search(r"<script|src=|href=|url\(|@import", page)
    assert {title.text for title in charts(berth)["CPUs in use, by queue"].iter("title")} == {
        *names[:7], "other queues"}


def test_users_text_stays_text(berth):
    config = berth.write("<img src=x>&\x1b.cfg", quota(4))
    trace = berth.write("jobs.yaml", {"classes": [job("one", "0", "1h", user='=SUM(1,"2")')]})
    shown = berth.run("simulate", "-c", config, "--trace", trace, "--html", "report.html", "--jobs", "jobs.csv").stdout
    page = (berth.tmp / "report.html").read_text()
    assert "&lt;img src=x&gt;&amp;" in page and "<img" not in page
    assert "\x1b" not in shown + page
    assert rows(berth)[0]["user"] == '\'=SUM(1,"2")'


@pytest.mark.parametrize("flag", ["--html", "--jobs"])
@pytest.mark.parametrize("path, cause", [("missing/out", "No such file"), ("/dev/full", "No space left")])
def test_a_file_that_cannot_be_written_fails_and_keeps_the_figures(berth, flag, path, cause):
    result = berth.run("simulate", *arguments(berth, quota(4), THREE), "-o", "json", flag, path, check=False)
    assert result.returncode == 1 and f"cannot write {path}: {cause}" in result.stderr
    assert json.loads(result.stdout)["jobs"]["succeeded"] == 3
