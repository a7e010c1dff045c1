"""What `berth simulate` makes of each format of trace."""

import csv
import gzip
import json
import statistics

import pytest

ROOMY = """queues = ({ name = "a"; quota = "cpu=9999,memory=99Ti,nvidia.com/gpu=9999"; },
                     { name = "b"; quota = "cpu=9999,memory=99Ti,nvidia.com/gpu=9999"; });"""
CSV = 'submit,duration,queue,name,pods,gpu\n0,60,a,"one, ""first""",2,8\n1m30s,0.5,b,two,,0.5\n'
PODS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
SACCT = "JobID|JobName|User|Account|Submit|Start|End|Elapsed|Timelimit|AllocTRES\n"
NOON = "2025-03-01T12:00:00"


def simulate(berth, trace, *args, config=ROOMY, **options):
    files = ["-c", berth.write("berth.cfg", config)] if config else []
    return berth.run("simulate", *files, "--trace", berth.write("trace", trace), "-o", "json", *args, **options)


def replay(berth, trace, *args, **options):
    """The rows of the jobs, each with how long it `ran`, and the command's result."""
    result = simulate(berth, trace, "--jobs", "jobs.csv", *args, **options)
    with open(berth.tmp / "jobs.csv", newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row["ran"] = round(float(row["end"]) - float(row["last_start"]), 3) if row["end"] else None
        row.update({key: float(row[key]) for key in ("submitted", "pods", "gpus", "cpus")})
    return rows, result


def columns(rows, names):
    return [tuple(row[name] for name in names.split()) for row in rows]


def test_a_csv_gives_its_jobs(berth):
    rows, result = replay(berth, CSV)
    assert columns(rows, "name queue submitted ran pods gpus") == [
        ('one, "first"', "a", 0, 60, 2, 16),
        ("two", "b", 90, 0.5, 1, 0.5),
    ]
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CSV.replace("\n", "\r\n").encode(),
        gzip.compress(CSV.encode()),
        "\n# made by hand\n" + CSV.replace("\n", "\n\n,,,,,\n").rstrip(",\n"),
        'GPU;Note;Name;Pods;Queue;Duration;Submit\n0.5;"two\nlines";two;;b;0.5;90\n8;;"one, ""first""";2.0; a ;60;0\n',
    ],
    ids=["bom-crlf", "gzip", "blank-lines", "rearranged"],
)
def test_a_file_as_users_save_it_gives_the_clean_result(berth, saved):
    assert replay(berth, saved)[0] == replay(berth, CSV)[0]


def test_a_trace_may_come_on_standard_input(berth):
    clean = simulate(berth, CSV).stdout
    args = ("simulate", "-c", berth.tmp / "berth.cfg", "--trace", "-", "-o", "json")
    assert berth.run(*args, stdin=CSV).stdout == clean


def test_helios_jobs_are_gangs_in_the_queue_of_their_tenant(berth):
    header = "job_id,user,vc,submit_s,duration_s,gpu_num,node_num,state\n"
    rows, result = replay(berth, header + "1,u1,a,5,30,16,2,FAILED\n2,u2,b,6,9,5,2,COMPLETED\n3,u2,b,7,9,0,1,FAILED\n")
    assert columns(rows, "user queue submitted ran pods gpus") == [("u1", "a", 5, 30, 2, 16), ("u2", "b", 6, 9, 2, 5)]
    assert "left out 1 job that asked for no GPU" in result.stderr


def test_alibaba_pods_run_on_the_nodes_of_the_node_list(berth):
    nodes = "sn,cpu_milli,memory_mib,gpu,model\nsmall,8000,4096,1,T4\nlarge,8000,4096,2,P100\nplain,8000,4096,0,\n"
    pods = PODS + "share,500,64,1,460,T4|A10,10,100,40\npair,1000,64,2,1000,,20,50,\n"
    rows, _ = replay(berth, pods, "--nodes", berth.write("nodes.csv.gz", gzip.compress(nodes.encode())), config=None)
    assert columns(rows, "name queue submitted ran gpus cpus nodes") == [
        ("share", "default", 10, 60, 0.46, 0.5, "small"),
        ("pair", "default", 20, 30, 2, 1, "large"),
    ]


def test_swf_jobs_keep_their_processors_and_limits(berth):
    trace = (
        "; UnixStartTime: 1000000000\n"
        "1 0 5 100 4 -1 -1 4 200 -1 1 7 3 -1 1 -1 -1 -1\n"
        "2 10 5 -1 -1 -1 -1 4 200 -1 5 7 3 -1 1 -1 -1 -1\n"
        "  3\t20 5 100 -1 1.5 -1 2 50 1024 0 8 4 -1 1 -1 -1 -1\n"
    )
    rows, result = replay(berth, trace, "--map", "group-4=b", "-q", "a")
    assert columns(rows, "user queue submitted ran cpus state") == [
        ("user-7", "a", 0, 100, 4, "succeeded"),
        ("user-8", "b", 20, 50, 2, "timed-out"),
    ]
    assert "left out 1 job" in result.stderr


def test_sacct_jobs_are_read_without_their_steps(berth):
    trace = SACCT + (
        f"7|a|b|ann|a|{NOON}|{NOON}|2025-03-02T14:00:03|1-02:00:03|UNLIMITED|"
        "billing=8,cpu=8,gres/gpu:a100=4,gres/gpu=4,mem=1.5G,node=2\n"
        f"7.batch|batch||a|{NOON}|{NOON}|2025-03-02T14:00:03|1-02:00:03||cpu=4,node=1\n"
        f"8_1|x|bo|b|2025-03-01T12:01:00|{NOON}|2025-03-01T12:20:00|00:20:00|10:00|cpu=1,mem=500M,node=1\n"
        f"9|x|bo|b|{NOON}|None|{NOON}|00:00:00|Partition_Limit|\n"
        f"10|x|bo|b|{NOON}|Unknown|Unknown|00:00:00|01:00:00|\n"
        f"11|x|bo|b|{NOON}|{NOON}|Unknown|00:05:00|01:00:00|cpu=1,node=1\n"
    )
    rows, result = replay(berth, trace)
    assert columns(rows, "name user queue submitted ran pods gpus cpus state") == [
        ("7", "ann", "a", 0, 93603, 2, 4, 8, "succeeded"),
        ("8_1", "bo", "b", 60, 600, 1, 0, 1, "timed-out"),
    ]
    assert "left out 2 jobs that never started" in result.stderr
    assert "left out 1 job that had not ended" in result.stderr


def test_a_recorded_trace_runs_in_the_only_queue_without_what_that_does_not_share_out(berth):
    trace = f"JobID|Account|Submit|ElapsedRaw|ReqTRES|\n1|physics|{NOON}|30|cpu=2,mem=1G|\n"
    rows, result = replay(berth, trace, config='queues = ({ name = "all"; quota = "cpu=2"; });')
    assert columns(rows, "queue ran") == [("all", 30)]
    assert "no queue has quota for memory" in result.stderr and 'the only queue, "all"' in result.stderr


def test_a_generator_makes_steady_streams(berth):
    rows, _ = replay(berth, "classes: [{name: s, queues: [a, b], every: 100ms, count: 2, from: 1s, duration: 200ms}]")
    assert columns(rows, "queue submitted ran") == [("a", 1, 0.2), ("b", 1, 0.2), ("a", 1.1, 0.2), ("b", 1.1, 0.2)]


def test_a_generator_draws_from_its_distributions_by_its_seed(berth):
    drawn = """
  - {name: drawn, queue: a, every: {mean: 1m}, duration: {median: 100s, sigma: 1, max: 10m}, pods: {min: 1, max: 3},
     requests: {one_of: ["cpu=1", "cpu=1,gpu=1"], weights: [3, 1]}}"""
    rows, _ = replay(berth, "seed: 3\nspan: 10h\nclasses:" + drawn)
    assert 520 < len(rows) < 680
    assert 85 < statistics.median(row["ran"] for row in rows) < 115 and max(row["ran"] for row in rows) == 600
    assert {row["pods"] for row in rows} == {1, 2, 3}
    assert 0.19 < sum(row["gpus"] > 0 for row in rows) / len(rows) < 0.31

    def early(generator):
        return columns([row for row in replay(berth, generator)[0] if row["name"] == "drawn"][:5], "submitted ran")

    other = "\n  - {name: other, queue: a, every: {mean: 5m}, duration: 1m}"
    assert early("seed: 3\nspan: 1h\nclasses:" + other + drawn) == columns(rows[:5], "submitted ran")
    assert early("seed: 4\nspan: 1h\nclasses:" + drawn) != columns(rows[:5], "submitted ran")


def test_time_limits_can_be_set_and_removed(berth):
    trace = "submit,duration,queue,time_limit\n0,100,a,30\n"
    options = [], ["--time-limit-factor=0"], ["--time-limit-factor=0.5"]
    ran = [replay(berth, trace, *args)[0][0]["ran"] for args in options]
    assert ran == [30, 100, 50]
    assert json.loads(simulate(berth, trace, "--time-limit-factor=2").stdout)["jobs"]["succeeded"] == 1


@pytest.mark.parametrize(
    "trace, cause",
    [
        ("", "trace:1: the file is empty"),
        ("what,ever\n1,2\n", "--format"),
        ("submit,duration\n", "holds no job"),
        ("submit,queue\n1,a\n", 'trace:1: the header has no column "duration"'),
        ("submit,duration,Submit\n", "twice"),
        (CSV + "\n5,soon,a,x,1,1\n", "trace:5: duration must be a number of seconds"),
        (CSV + "-5,1,a,x,1,1\n", "trace:4: submit must be"),
        (CSV + "5,1,a,x,0,1\n", "trace:4: pods must be a whole number from 1"),
        (CSV + "5,1,a\n", "trace:4: the row has 3 cells and the header 6"),
        (CSV + '5,1,a,"x,1,1\n', "trace:4: a quote is opened"),
        (CSV + "5,1,c,x,1,1\n", 'trace:4: there is no queue "c" (queues: a, b); define it, or give --map c=QUEUE'),
        (CSV + "5,1,,x,1,1\n", "trace:4: the job names no queue; choose one with -q"),
        (CSV + "5,1,a,x,1,1.5\n", 'trace:4: job "x": a pod asks for 1.5'),
        ("submit,duration,queue,memory\n0,1,a,512m\n", "thousandths of a byte"),
        (CSV.encode("utf-16"), "save it as UTF-8"),
        (gzip.compress(CSV.encode(), mtime=0)[:-12], "damaged or cut short"),
        ("1 0 5 100\n", "trace:1: the line has 4 fields"),
        ("; header\n1 0 x\n", 'trace:2: field 3 must be a number of at most 3e9, not "x"'),
        (PODS + "p,1,1,1,1000,,20,10,\n", "trace:2: deletion_time must be no earlier"),
        ("JobID|State\n1|FAILED\n", 'no column "Submit"; run sacct'),
        (SACCT + f"1|x|u|a|{NOON}|{NOON}|{NOON}|long||cpu=1\n", "trace:2: Elapsed must be a span"),
        (SACCT + f"1|x|u|a|{NOON}|{NOON}|{NOON}|00:01||cpu=many\n", "trace:2: AllocTRES must be a list"),
        ("classes:\n- {name: x, every: 1s, duration: 1s}", 'trace:2: class "x": its jobs never stop coming'),
        ("classes:\n- {name: x, every: 1s, duration: {min: 2s, max: 1s}, count: 1}", '"min" is above "max"'),
        ("classes:\n- {name: x, every: 1s, duration: 1s, count: 1, size: 3}", '"size"'),
        ("span: 1d\nclasses:\n- {name: x, every: 0, duration: 1s}", "at most 5000000 jobs"),
    ],
    ids=lambda value: "trace" if isinstance(value, bytes) else value[-24:],
)
def test_a_bad_trace_is_refused_with_its_place_and_cause(berth, trace, cause):
    result = simulate(berth, trace, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
