"""Sweeps, pipelines and retries from the command line, and finding their jobs again."""

import csv
import getpass
import json
import subprocess
import time
from datetime import datetime, timedelta, timezone

import pytest
from harness import BINARY, TIMEOUT, annotated, flavor, team, workload

HOUR = 3600_000


def serve(berth, *args):
    berth.serve("-f", berth.write("queues.yaml", [flavor(), *team("default"), *team("other")]), *args)
    return berth


@pytest.fixture
def local(berth):
    return serve(berth)


@pytest.fixture
def simulated(berth):
    return serve(berth, "--executor", "simulated")


def listed(berth, *args):
    return [job["id"] for job in berth.json("jobs", *args)]


def indices(berth, *args):
    return [job["task"]["index"] for job in berth.json("jobs", "--tasks", *args)]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("submit --array 5-1 true", '--array: the range "5-1" ends before it starts'),
        ("submit --array 1,,2 true", '--array: "" is not an index'),
        ("submit --array 0-9:0 true", '--array: "0-9:0"'),
        ("submit --array 0-9%0 true", "--array: after %"),
        ("submit --array 0-100000 true", "--array: an array may have at most 100000 tasks"),
        ("submit --array 1-2 --copies 2 true", "--array or --copies"),
        ("submit --after first true", 'a job id of --after must be a whole number, not "first"'),
        ("submit --after-any 1, true", "--after-any"),
        ("submit --after-failure 1_x true", 'the index in "1_x"'),
        ("submit --begin soon true", '--begin: "soon" is not a time'),
        ("submit --begin 2030-02-30 true", "--begin"),
        ("submit --begin 1h true", "such as now+1h"),
        ("submit --retries -1 true", "--retries must be at least 0"),
        ("submit --retries 1001 true", "--retries must be at most 1000"),
        ("submit --retry-on 3 true", "--retry-on needs --retries"),
        ("submit --retries 1 --retry-on 0 true", '--retry-on: "0"'),
        ("submit --output out-%q true", '--output: "%q" stands for nothing'),
        ("submit --error 100% true", '--error: "%" stands for nothing'),
        ("submit --output missing/out true", "missing, which is no directory"),
        ("submit --output . true", '--output: "." is a directory'),
        ("submit -o yaml true", "table or json"),
        ("submit --env =1 true", "--env must be NAME or NAME=VALUE"),
        ("submit --env NOT_SET_ANYWHERE true", "--env: NOT_SET_ANYWHERE is not set"),
        ("submit --chdir missing true", '--chdir: cannot use "missing"'),
        ("submit --signal USR3@10s true", '--signal: "USR3" is not a signal'),
        ("submit --signal USR1@soon true", '--signal: "soon"'),
        ("jobs --state asleep", "--state must be one of pending, "),
        ("jobs --since 5", '--since: "5" is not a time'),
        ("jobs --since today --until yesterday", "--until must be later than --since"),
        ("jobs 1 --name a", "not both"),
        ("cancel", "a job id is needed"),
        ("cancel 1 --user ada", "not both"),
        ("hold -q a -q b --user ada", "only one -q"),
        ("release --gate g --user ada", "not both"),
        ("show 1 2", "expected `berth show ID`"),
    ],
)
def test_a_wrong_value_is_named_before_any_host_is_asked(berth, line, cause):
    result = berth.run(*line.split(), check=False)
    assert result.returncode == 2 and cause in result.stderr, result.stderr


def test_an_array_has_one_id_and_one_row_and_its_tasks_have_names(simulated):
    (array,) = simulated.submit("--hold", "--array", "30-50:10,7,1-2,2%3")
    (row,) = simulated.json("jobs")
    assert row["id"] == array and row["array"] == {**row["array"], "size": 6, "pending": 6, "limit": 3}
    assert "6 tasks: 6 pending (at most 3 at once)" in simulated.run("jobs").stdout
    assert indices(simulated, array) == indices(simulated) == [1, 2, 7, 30, 40, 50]
    assert f"\n{array}_30 " in simulated.run("jobs", "--tasks").stdout
    simulated.submit("--hold", "--array", "0-60")
    for index in 1, 2, 7, 30, 40, 50:
        assert simulated.json("jobs", f"{array}_{index}")[0]["task"] == {
            "array": array,
            "index": index,
            "size": 6,
            "limit": 3,
        }
    for index in 0, 8, 51:
        assert f"no task {array}_{index}" in simulated.run("cancel", f"{array}_{index}", check=False).stderr
    simulated.run("cancel", f"{array}_7")
    simulated.run("priority", f"{array}_40", 9)
    assert indices(simulated, array, "--state", "cancelled") == [7]
    assert [job["priority"] for job in simulated.json("jobs", "--tasks", array)] == [0, 0, 0, 0, 9, 0]
    assert "held" in simulated.run("explain", array).stdout
    assert f"task {array}_1" in simulated.run("trace", array).stderr


def test_an_array_is_listed_once_across_pages(simulated):
    simulated.submit("--hold", "--copies", 9999)
    ids = simulated.submit("--hold", "--array", "0-2") + simulated.submit("--hold")
    assert listed(simulated)[9999:] == ids


def test_a_sweep_is_waited_for_read_and_retried_as_one(local):
    task = 'echo "task $BERTH_ARRAY_INDEX"; [ -e mended ] || [ $BERTH_ARRAY_INDEX != 2 ] || exit 7'
    command = [BINARY, "submit", "--wait", "--array", "1-3%2", "sh", "-c", task]
    result = subprocess.run(command, cwd=local.tmp, env=local.env, capture_output=True, text=True, timeout=TIMEOUT)
    array = result.stdout.strip()
    assert result.returncode == 7 and f"task {array}_2 failed" in result.stderr
    assert f"array {array} failed: 3 tasks: 2 succeeded, 1 failed" in result.stderr
    assert local.run("wait", array, check=False).returncode == 1
    local.run("wait", f"{array}_3")
    assert local.run("logs", f"{array}_3").stdout == "task 3\n"
    assert local.run("logs", array).stdout == "\n".join(f"==> {array}_{i} <==\ntask {i}\n" for i in (1, 2, 3))
    local.write("mended", "")
    local.run("requeue", array)
    local.run("wait", array)
    assert [job["attempts"] for job in local.json("jobs", "--tasks", array)] == [1, 2, 1]


def test_a_pipeline_takes_the_branch_of_its_outcome(local):
    command = "sh", "-c", "exit $((2 + BERTH_ATTEMPT * 2))"
    (first,) = local.submit("--hold", "--retries", 2, "--retry-on", "3,4", *command)
    (good,), (bad,), (either,) = (local.submit(f"--after{kind}", first, "true") for kind in ("", "-failure", "-any"))
    local.run("release", first)
    local.run("wait", bad, either)
    assert f"job {first}" in local.run("wait", good, check=False).stderr
    shown = local.json("show", first)
    assert [attempt["exit_code"] for attempt in shown["attempts"]] == [4, 6]
    assert shown["commands"][0]["argv"][:2] == ["sh", "-c"]
    text = local.run("show", first).stdout
    assert "sh -c 'exit $((2 + BERTH_ATTEMPT * 2))'" in text and "1 of 2 used, only on exit status 3, 4" in text
    assert f"the failure of {first}" in local.run("show", bad).stdout


def test_show_says_for_whom_an_attempt_was_evicted(berth):
    queues = [flavor(), *team("default", {"cpu": 1}, preemption={"withinClusterQueue": "LowerPriority"})]
    berth.serve("-f", berth.write("queues.yaml", queues), "--executor", "simulated")
    (low,) = berth.submit("--", "\033[2J")
    berth.until_state(low, "running")
    (high,) = berth.submit("--priority", 1)
    berth.until_state(high, "running")
    text = berth.run("show", low).stdout
    assert f"evicted for job {high} of {getpass.getuser()}" in text and "\033" not in text


def test_output_is_a_file_or_a_format_or_both(local):
    (local.tmp / "sub").mkdir()
    flags = ["--output", "out-%03j", "--output", "json", "--error", "%x.err", "--chdir", "sub"]
    flags += ["--env", "A=1", "--env=B"]
    result = local.run("submit", "--wait", *flags, "sh", "-c", "echo $A $B; echo $PWD >&2", env={"B": "2"})
    assert json.loads(result.stdout)["jobs"] == ["1"]
    assert (local.tmp / "sub/out-001").read_text() == "1 2\n"
    assert (local.tmp / "sub/sh.err").read_text().endswith("/sub\n")


def test_begin_takes_local_and_relative_times(simulated):
    zone = timezone(timedelta(hours=2))

    def begin(text):
        (job,) = simulated.submit("--hold", "--begin", text, env={"TZ": "EET-2"})
        return simulated.job(job)["conditions"]["begin"]

    noon = datetime(2090, 1, 31, 12, tzinfo=zone).timestamp() * 1000
    for text in "2090-01-31T10:00:00Z", "2090-01-31T12:00", "2090-01-31 12:00:00", "01/31/90-12:00":
        assert begin(text) == noon, text
    assert begin("2090-01-31") == begin("013190") == noon - 12 * HOUR
    for text in "now+1h", "now+3600", "now+60minutes", "NOW+1hour":
        before = int(time.time() * 1000)
        assert before <= begin(text) - HOUR <= time.time() * 1000, text
    for text, hour in ("teatime", 16), ("4pm", 16), ("12:00 AM", 0), ("9:00", 9), ("tomorrow", 0):
        before, start = int(time.time() * 1000), begin(text)
        assert datetime.fromtimestamp(start / 1000, zone).hour == hour, text
        assert before <= start <= time.time() * 1000 + 24 * HOUR, text


def test_filters_select_what_is_listed_and_what_is_changed(simulated):
    (a,) = simulated.submit("--hold", "--name", "sweep-a", "-l", "p=x")
    (b,) = simulated.submit("--hold", "--name", "sweep-b", "-q", "other")
    (c,) = simulated.submit("--hold", "--name", "train", "-l", "p=x")
    assert listed(simulated, "--name", "sweep-*") == [a, b]
    assert listed(simulated, "--user", getpass.getuser(), "--label", "p=x", "--since", "1h") == [a, c]
    assert listed(simulated, "--user", "nobody") == listed(simulated, "--until", "2020-01-01") == []
    assert simulated.run("release", "--label", "p").stdout == "matched 2 jobs\n"
    simulated.until(lambda: listed(simulated, "--state", "RUNNING,failed") == [a, c])
    assert simulated.run("requeue", "--name", "train").stdout == "matched 1 job\n"
    simulated.until(lambda: simulated.job(c)["attempts"] == 2)
    assert simulated.run("hold", "-q", "default", "--name", "sweep-?").stdout == "matched 1 job\n"
    assert simulated.job(a)["held"] and not any(queue.get("inactive") for queue in simulated.json("queues"))
    assert simulated.run("cancel", "--name", "nothing").stdout == "matched 0 jobs\n"
    assert simulated.run("cancel", "-q", "other").stdout == "matched 1 job\n"
    assert listed(simulated) == [a, c] and listed(simulated, "--since", "yesterday") == [a, b, c]


def pipeline():
    def job(name, **notes):
        return annotated(workload(name, "default", {"cpu": 1}), **{f"berth/{key}": text for key, text in notes.items()})

    return [
        job("sweep", array="0-4%2", retries="1", **{"retry-on": "75"}),
        job("report", after="sweep"),
        job("later", begin="2090-01-01T00:00:00Z"),
    ]


def test_manifests_have_arrays_and_conditions_in_plan_and_submit(simulated):
    plan = simulated.plan([flavor(), *team("default"), *pipeline()])
    assert [each["job"] for each in plan["admitted"]] == ["default/sweep_0", "default/sweep_1"]
    assert [each["job"][8:] for each in plan["pending"]] == ["sweep_2", "sweep_3", "sweep_4", "report", "later"]
    sweep, report, _ = simulated.submit("-f", simulated.write("jobs.yaml", pipeline()))
    assert simulated.job(sweep)["conditions"]["retry"] == {"most": 1, "exit_codes": [75]}
    assert simulated.job(report)["conditions"]["after"][0]["job"] == sweep
    second, report, _ = simulated.submit("-f", "jobs.yaml", "--after", sweep)
    assert [each["job"] for each in simulated.job(report)["conditions"]["after"]] == [second, sweep]


@pytest.mark.parametrize("key, text", [("array", "9-1"), ("after", ","), ("begin", "noon"), ("retry-on", "3")])
def test_a_wrong_annotation_is_refused_with_its_line(berth, key, text):
    path = berth.write("plan.yaml", [annotated(workload("a", "default", {"cpu": 1}), **{f"berth/{key}": text})])
    message = berth.run("plan", "-f", path, check=False).stderr
    assert "plan.yaml:" in message and f"berth/{key}" in message


def replay(berth, trace):
    queues = berth.write("queues.yaml", [flavor(), *team("default")])
    berth.run("simulate", "-f", queues, "--trace", trace, "--jobs", "jobs.csv")
    return list(csv.DictReader((berth.tmp / "jobs.csv").read_text().splitlines()))


def test_a_trace_has_arrays_and_conditions(berth):
    trace = (
        "submit,duration,name,array,after,after_failure,begin,retries,time_limit\n"
        "0,100,sweep,0-3%2,,,,,\n"
        "0,10,report,,sweep,,,,\n"
        "0,100,slow,,,,,2,30\n"
        '0,10,rescue,,,"slow",,,\n'
        "0,10,later,,,,30d,,\n"
        "20d,10,summary,,report,,,,\n"
    )
    rows = replay(berth, berth.write("trace.csv", trace))
    assert [(row["name"], float(row["first_start"]), row["attempts"]) for row in rows] == [
        *(("sweep", start, "1") for start in (0, 0, 100, 100)),
        ("report", 200, "1"),
        ("slow", 0, "3"),
        ("rescue", 90, "1"),
        ("later", 30 * 86400, "1"),
        ("summary", 20 * 86400, "1"),
    ]


def test_a_simulation_counts_no_retry_as_an_eviction(berth):
    trace = berth.write("trace.csv", "submit,duration,retries,time_limit\n0,100,2,30\n")
    report = berth.json("simulate", "-f", berth.write("queues.yaml", [flavor(), *team("default")]), "--trace", trace)
    assert (report["jobs"]["timed_out"], report["evictions"]["all"]["count"]) == (1, 0)


def test_a_journal_with_arrays_is_replayed_whole(simulated):
    ids = simulated.submit("--duration", "1ms", "--name", "a")
    ids += simulated.submit("--duration", "1ms", "--name", "b", "--array", "0-1")
    simulated.run("wait", *ids, *simulated.submit("--duration", "1ms", "--name", "c"))
    simulated.stop()
    assert [row["name"] for row in replay(simulated, simulated.state_dir)] == ["a", "b", "b", "c"]
