"""Exports of sacct and SWF logs in the shapes that clusters have give the jobs that ran, or an error with the cause."""

import csv
import json

import pytest

CONFIG = 'queues = ({ name = "a"; quota = "cpu=999,memory=9Ti,nvidia.com/gpu=99"; });'
AT = "2025-03-01T12:00:00"
TRES = "billing=8,cpu=8,gres/gpu=4,mem=16G,node=2"
JOB = {"JobID": "7", "User": "ann", "Account": "a", "Submit": AT, "Elapsed": "01:00:00", "AllocTRES": TRES}
OLD = {"AllocTRES": None, "NCPUS": "8", "NNodes": "2", "AllocGRES": "gpu:4", "ReqMem": "2Gc"}


def simulate(berth, trace, **options):
    files = ("-c", berth.write("berth.cfg", CONFIG), "--trace", berth.write("trace", trace))
    return berth.run("simulate", *files, "-o", "json", "--jobs", "jobs.csv", **options)


def replay(berth, trace):
    """The rows of the jobs, and the hours used of CPUs, GPUs and GiB."""
    use = json.loads(simulate(berth, trace).stdout)["utilisation"]
    with open(berth.tmp / "jobs.csv", newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    cpus, gpus, memory = (use[name]["used_hours"] for name in ("cpu", "nvidia.com/gpu", "memory"))
    return rows, (round(cpus, 2), round(gpus, 2), round(memory / 2**30, 2))


def table(*changes):
    jobs = [{key: cell for key, cell in {**JOB, **change}.items() if cell is not None} for change in changes]
    return [list(jobs[0]), *(list(job.values()) for job in jobs)]


def export(*changes, bar="|", end=""):
    return "".join(bar.join(row) + end + "\n" for row in table(*changes))


def fixed(*changes, **widths):
    header, *rows = table(*changes)
    sizes = [widths.get(name, 45) for name in header]
    return "".join(
        "".join((cell if len(cell) <= n else cell[: n - 1] + "+").rjust(n) + " " for cell, n in zip(row, sizes)) + "\n"
        for row in [header, ["-" * n for n in sizes], *rows]
    )


def before_submit(text, name, cell):
    return text.replace("|Submit|", f"|{name}|Submit|").replace(f"|{AT}|", f"|{cell}|{AT}|")


STEP = {"JobID": "7.batch", "User": ""}
ALIKE = {
    "-p": export({}, STEP, end="|"),
    **{f"delimiter {bar!r}": export({}, STEP, bar=bar) for bar in [",", ";", "\t", "@", "|||", "^|^", "::"]},
    "lists between commas": export({"ReqTRES": TRES, "NodeList": "n[1,3]", "State": "COMPLETED"}, bar=","),
    "fixed width": fixed({}, STEP),
    "fixed width twice": fixed({}) * 2,
    "a step whose id is cut": fixed({}, {"JobID": "7000000.batch", "User": ""}, JobID=6),
    "two periods": export({}) * 2,
    "a column twice": export({"user": "ann"}),
    "bars in a name": before_submit(export({}), "JobName", "a|1|b"),
    "bars in two cells": before_submit(export({"SubmitLine": "a | b"}), "Constraints", "x|y"),
    "lines in the last cell": export({"SubmitLine": "sbatch\n\n# note\n2 | b"}),
    "lines in the last cell of -p": export({"SubmitLine": "sbatch\n"}, end="|"),
    "lines in a middle cell": before_submit(export({}), "Comment", "one\ntwo|three"),
    "GPUs by model": export({"AllocTRES": TRES.replace("gpu=4", "gpu:a=1,gres/gpu:b=3,gres/gpumem=9G")}),
    **{gres: export({**OLD, "AllocGRES": gres}) for gres in ["gpu:v100:4(IDX:0,2)", "7696487:4", "nic:1,gpu:3,gpu:t4"]},
    **{gres: export({**OLD, "AllocGRES": None, "ReqGRES": gres}) for gres in ["gpu:2", "PER_JOB:gpu:4"]},
    **{memory: export({**OLD, "ReqMem": memory}) for memory in ["2048Mc", "8Gn", "16G", "2048c"]},
    **{span: export({"Elapsed": span}) for span in ["60:00", "0-01:00:00", "0-01", "01:00:00.000"]},
    **{at: export({"Submit": at}) for at in ["2025-03-01 12:00:00", "2025/03/01 12:00", "1740830400"]},
    **{limit: export({"Timelimit": limit}) for limit in ["UNLIMITED", "49710-06:28:14", "120:00:00"]},
    "no Submit": export({"Submit": None, "Start": AT}),
    "completed past its limit": export({"Timelimit": "59:00", "State": "COMPLETED"}),
    "cancelled in line": export({"State": "FAILED"}, {"JobID": "8", "Elapsed": "00:00", "State": "CANCELLED by 1"}),
    "an array in line": export({}, {"JobID": "8_[1-9%2]", "Elapsed": "00:00:00"}),
}


@pytest.mark.parametrize("shape", ALIKE)
def test_each_shape_of_an_export_gives_the_same_job(berth, shape):
    (job,), hours = replay(berth, ALIKE[shape])
    assert [job[key] for key in ("name", "user", "pods", "state")] == ["7", "ann", "2", "succeeded"]
    assert hours == (8, 4, 16)


def test_each_run_of_a_requeued_job_and_each_task_of_an_array_counts(berth):
    rows, _ = replay(berth, export({}, {"Submit": "2025-03-01T14:00:00"}, {"JobID": "8_1"}, {"JobID": "8_2"}))
    assert [row["name"] for row in rows] == ["7", "8_1", "8_2", "7"]


def line(job=1, submit=0, run=3600, limit=7200, memory=2097152, status=1, user=7, rest=" -1 1 -1 -1 -1"):
    return f"{job} {submit} 5 {run} 4 -1 -1 4 {limit} {memory} {status} {user} 3{rest}\n"


LOGS = {
    "plain": "; UnixStartTime: -1\n" + line(),
    "memory in bytes": line(memory=2**31),
    "times since 1970": "; UnixStartTime: 1556000000\n" + line(submit=1556000000),
    "past its limit": line(limit=3000),
    "no limit": line(limit=4294967295),
    "fewer fields": line(rest=""),
    "a user's name": line(user="ann"),
    "parts and their sum": line(run=600, status=2) + line(run=3000, status=3) + line(),
    "a part alone": line(status=3),
}


@pytest.mark.parametrize("shape", LOGS)
def test_each_shape_of_a_log_gives_the_same_job(berth, shape):
    (job,), hours = replay(berth, LOGS[shape])
    assert (float(job["submitted"]), job["state"], hours) == (0, "succeeded", (4, 0, 8))


UNCLEAR = {
    "Slurm's JSON is not read": json.dumps({"jobs": [{"job_id": 7}]}),
    "trace:3: AllocTRES is cut short": fixed({}, AllocTRES=16),
    "trace:3: AllocGRES is cut short": fixed({**OLD, "AllocGRES": "gpu:a100_80g:4"}, AllocGRES=12),
    "trace:3: the row is not in line": fixed({}).replace("ann", "annabel"),
    "trace:1: the table starts with a row, and needs a header": export({}).split("\n", 1)[1],
    "trace:2: User is unclear": f"JobID|JobName|User|Constraints|Submit|Elapsed|NCPUS\n7|a|b|c|d|{AT}|01:00|1\n",
    "trace:2: the row has 2 cells": export({"SubmitLine": "x"}).replace("\n", "\n6|ann\n", 1),
    "trace:2: ReqMem must be": export({**OLD, "ReqMem": "lots"}),
    "trace:2: ReqGRES must be": export({**OLD, "AllocGRES": "", "ReqGRES": "PER_TASK:gpu:1"}),
    "trace:2: Submit must be a time": export({"Submit": "01/02/25 12:00"}),
    "trace:2: the line has 13 fields, and needs 18": line() + line(2, rest=""),
}


@pytest.mark.parametrize("message", UNCLEAR)
def test_what_has_no_sure_reading_is_refused(berth, message):
    result = simulate(berth, UNCLEAR[message], check=False)
    assert result.returncode == 1 and message in result.stderr
