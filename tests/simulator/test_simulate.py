"""`berth simulate` as a whole: that it repeats itself, compares, and replays a host's own history."""

import csv
import json
import re

import pytest
from harness import BUILD, ROOT, SOAK, local_queue

EXAMPLE = ROOT / "examples/simulate"
CONFIG = (EXAMPLE / "berth.cfg").read_text()
SERIAL = 'queues = ({ name = "default"; quota = "cpu=1"; });'
# A round that times out on a loaded machine would be decided again later.
PATIENCE = 'round_timeout = "10m"; plugin_timeout = "10m";'
THREE = "submit,duration\n0,10\n0,10\n0,10\n"


def outputs(berth, config, *args):
    """The JSON, the CSV and the page, for a part of the example month or for all of it."""
    until = [] if SOAK else ["--until", "4d"]
    files = ["--trace", EXAMPLE / "month.yaml", "--jobs", "jobs.csv", "--html", "page.html"]
    result = berth.run("simulate", "-c", berth.write("berth.cfg", config), *files, *until, "-o", "json", *args)
    return result.stdout, (berth.tmp / "jobs.csv").read_bytes(), (berth.tmp / "page.html").read_bytes()


def test_two_runs_are_identical_to_the_byte(berth):
    assert outputs(berth, CONFIG) == outputs(berth, CONFIG)


@pytest.mark.parametrize("replicas", [1, 3])
def test_deciders_in_processes_decide_the_same(berth, replicas):
    patient = CONFIG + PATIENCE
    expected = outputs(berth, patient)
    report = json.loads(expected[0])
    assert report["jobs"]["succeeded"] > 300 and report["waits"]["all"]["max"] > 0
    deciders = ("fair-share", "flavor-assigner", "preemptor", "placer")
    plugins = ", ".join(f'{{ name = "{name}"; runs = "process"; replicas = {replicas}; }}' for name in deciders)
    assert outputs(berth, f"{patient} plugins = ({plugins});") == expected


def test_isolated_plugins_decide_the_same(berth):
    args = ("-c", berth.write("berth.cfg", SERIAL + PATIENCE), "--trace", berth.write("jobs.csv", THREE))
    assert berth.json("simulate", *args, "--isolate") == berth.json("simulate", *args)


def test_isolate_starts_a_process_even_for_a_plugin_that_would_run_in_the_host(berth):
    broken = f'plugins = ({{ name = "placer"; runs = "host"; path = "{BUILD}/tests/no_entry.so"; }});'
    args = ("simulate", "-c", berth.write("berth.cfg", SERIAL + broken), "--trace", berth.write("jobs.csv", THREE))
    said = [berth.run(*args, *more, check=False).stderr for more in ([], ["--isolate"])]
    assert ['"placer" ended with status 1' in each for each in said] == [False, True]


@pytest.mark.parametrize("runs", ["host", "process", "elsewhere"])
@pytest.mark.parametrize("command", ["plan", "simulate --trace jobs.csv"])
def test_no_plugin_acts_on_what_is_only_imagined(berth, command, runs):
    berth.write("jobs.csv", THREE)
    officer = f'{{ name = "officer"; runs = "{runs}"; path = "{BUILD}/tests/officer.so"; }}'
    config = berth.write("berth.cfg", f'{SERIAL} plugins = ({officer}, {{ name = "far"; runs = "elsewhere"; }});')
    assert re.search('"far".* is left out', berth.run(*command.split(), "-c", config).stderr)
    assert not (berth.tmp / "diary").exists()


def test_compare_runs_the_trace_under_both_configurations(berth):
    one, three = berth.write("one.cfg", SERIAL), berth.write("three.cfg", SERIAL.replace("cpu=1", "cpu=3"))
    runs = berth.json("simulate", "-c", one, "--compare", three, "--trace", "-", stdin=THREE)["runs"]
    assert [(run["waits"]["all"]["mean"], run["last_end"]) for run in runs] == [(10, 30), (0, 10)]


def test_compare_shows_how_plugins_differ_and_warns_of_one_that_it_cannot_try(berth):
    plugins = f"""plugins = ({{ name = "exec-simulated"; settings = {{ checkpoint_interval = "15m"; }}; }},
                             {{ name = "officer"; path = "{BUILD}/tests/officer.so"; }});"""
    one, other = berth.write("one.cfg", SERIAL), berth.write("other.cfg", SERIAL + plugins)
    result = berth.run("simulate", "-c", one, "--compare", other, "--trace", "-", stdin=THREE)
    assert result.stdout.splitlines()[-1].split() == ["exec-simulated", "-", "-", "-", "checkpoint_interval=15m"]
    assert re.findall(r'differ in plugin "(.*)", which the figures do not show', result.stderr) == ["officer"]


def test_until_stops_the_clock(berth):
    args = ("-c", berth.write("berth.cfg", SERIAL), "--trace", "-", "--until", "15s")
    report = berth.json("simulate", *args, stdin=THREE)
    assert (report["span"], report["jobs"]["succeeded"], report["jobs"]["never_ended"]) == (15, 1, 2)


def test_the_csv_in_the_manual_runs(berth):
    (trace,) = re.findall(r"```csv\n(.*?)```", (ROOT / "docs/users/simulate.md").read_text(), re.S)
    report = berth.json("simulate", "-c", EXAMPLE / "separate.cfg", "--trace", "-", stdin=trace)
    assert report["jobs"]["succeeded"] == 2


def test_a_journal_is_replayed_under_its_own_queues_while_the_host_runs_and_after(berth):
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", SERIAL + "snapshot_events = 5;"))
    ids = berth.submit("--duration", "30ms", "--copies", 3)
    berth.run("wait", *ids)
    berth.run("cancel", *berth.submit("--hold"))
    berth.submit("--hold")
    lasted = [max(job["ended"] - job["started"], 1) / 1000 for job in map(berth.job, ids)]

    live = berth.run("simulate", "--trace", berth.state_dir, "--jobs", "jobs.csv", "-o", "json")
    rows = list(csv.DictReader((berth.tmp / "jobs.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["end"]) - float(row["last_start"]) for row in rows] == pytest.approx(lasted)
    assert json.loads(live.stdout)["last_end"] == pytest.approx(sum(lasted))
    assert "1 job that ended while waiting" in live.stderr and "1 job that had not ended" in live.stderr

    berth.stop()
    journal = berth.state_dir / "journal.db"
    before = journal.read_bytes()
    wider = berth.write("wider.cfg", SERIAL.replace("cpu=1", "cpu=3"))
    runs = berth.json("simulate", "--trace", journal, "--compare", wider)["runs"]
    assert [run["last_end"] for run in runs] == pytest.approx([sum(lasted), max(lasted)])
    assert journal.read_bytes() == before
    partial = berth.write("partial.yaml", [local_queue("in", "default")])
    assert "define no queue" in berth.run("simulate", "--trace", journal, "-f", partial, check=False).stderr


@pytest.mark.parametrize(
    "line, status, cause",
    [
        ("-c berth.cfg", 2, "--trace FILE is needed"),
        ("--trace jobs.csv --format xml", 2, "--format must be one of"),
        ("--trace jobs.csv --time-limit-factor -1", 2, "--time-limit-factor must be a factor"),
        ("--trace jobs.csv --map a", 2, "TENANT=QUEUE"),
        ("--trace jobs.csv --start noon", 2, "--start"),
        ("--trace jobs.csv -c berth.cfg --jobs ./jobs.csv", 2, "jobs.csv is an input"),
        ("--trace jobs.csv --html out --jobs ./out", 2, "would both write ./out"),
        ("--trace jobs.csv --jobs -", 2, "need a file's name"),
        ("--trace jobs.csv -f - --compare berth.cfg", 2, "standard input would be read twice"),
        ("--trace jobs.csv", 1, "no queue is defined"),
        ("--trace missing.csv", 1, "missing.csv: cannot read it"),
        ("--trace .", 1, "cannot open ./journal.db"),
        ("--trace jobs.csv --format journal", 1, "is not a Berth journal"),
        ("--trace jobs.csv -c berth.cfg -q other", 1, '--queue: there is no queue "other" (queues: default)'),
        ("--trace jobs.csv --nodes jobs.csv", 1, 'jobs.csv:1: the header has no column "sn"'),
    ],
)
def test_a_mistake_is_named(berth, line, status, cause):
    berth.write("berth.cfg", SERIAL)
    berth.write("jobs.csv", THREE)
    result = berth.run("simulate", *line.split(), check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr
