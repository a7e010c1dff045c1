"""Scripts given to `berth submit`, and their #SBATCH lines."""

import os
import shutil

import pytest
from harness import flavor, node, team

GIB = 1 << 30
QUOTA = {"cpu": 64, "memory": "256Gi", "amd.com/gpu": 16}


@pytest.fixture
def cluster(berth):
    size = {"cpu": 16, "memory": "64Gi", "amd.com/gpu": 4}
    labels = [{}, {"ib": "true"}, {"gpu-type": "mi300"}, {"ib": "true", "gpu-type": "mi300"}]
    nodes = [node(f"n{number:02}", size, each) for number, each in enumerate(labels)]
    queues = [flavor(), *team("default", QUOTA), *team("vision", QUOTA)]
    berth.serve("-f", berth.write("cluster.yaml", queues + nodes), "--executor", "simulated")
    return berth


@pytest.fixture
def local(berth):
    berth.serve("-f", berth.write("queues.yaml", [flavor(), *team("default", QUOTA)]))
    return berth


def script(berth, *directives, body="true"):
    berth.write("job.sh", "#!/bin/sh\n" + "".join(f"#SBATCH {each}\n" for each in directives) + body + "\n")
    return "job.sh"


def submitted(berth, *directives, flags=()):
    (job,) = berth.submit("--hold", *flags, script(berth, *directives))
    return berth.job(job)


def output_of(berth, *args, **options):
    (job,) = berth.submit("--wait", *args, **options)
    return berth.run("logs", job).stdout


def test_directives_describe_the_job_and_flags_win(cluster):
    (first,) = cluster.submit("--hold")
    directives = (
        '--job-name="my #1" # it\'s the first',
        "-p vision -t 1:30:00",
        "-c4 --mem 2G#enough",
        "--gres=gpu:2 --accou=lab --comment 'for ada' --nice=5 --requeue",
        f"--array=0-9:3%2 -d afterok:{first},afternotok:{first} --begin=2090-01-01",
        "-o out-%A_%03a.txt -e %J.err --signal=B:USR1@90",
    )
    job = submitted(cluster, *directives)
    assert (job["name"], job["queue"], job["priority"], job["spec"]["time_limit"]) == ("my #1", "vision", -5, 5400_000)
    assert job["spec"]["pod_sets"][0]["requests"] == {"cpu": 4000, "memory": 2 * GIB, "amd.com/gpu": 2000}
    assert (job["labels"], job["annotations"]) == ({"account": "lab"}, {"slurm/comment": "for ada"})
    assert (job["array"]["size"], job["array"]["limit"]) == (4, 2) and job["conditions"]["begin"] > 3.7e12
    assert [each.get("on", "success") for each in job["conditions"]["after"]] == ["success", "failure"]
    (command,) = cluster.json("show", job["id"])["commands"]
    assert (command["output"], command["errors"]) == ("out-%A_%3a.txt", "%j.err")
    assert command["warning"] == {"number": 10, "before": 90_000}

    flags = f"--name mine -q default --time-limit 2m -r cpu=2 --array 1-2 --after-any {first}".split()
    job = submitted(cluster, *directives, flags=flags)
    assert (job["name"], job["queue"]) == ("mine", "default")
    assert (job["spec"]["time_limit"], job["array"]["size"]) == (120_000, 2)
    assert job["spec"]["pod_sets"][0]["requests"] == {"cpu": 2000, "memory": 2 * GIB, "amd.com/gpu": 2000}
    assert [each["on"] for each in job["conditions"]["after"]] == ["any"]


def test_time_has_all_the_forms_of_sbatch(cluster):
    forms = {"90": 5400, "5:30": 330, "48:00:01": 172801, "2-1": 176400, "0-1:30": 5400, "1-0:0:5": 86405}
    for text, seconds in {**forms, "0": 0, "UNLIMITED": 0}.items():
        assert submitted(cluster, f"--time={text}")["spec"].get("time_limit", 0) == seconds * 1000, text


def test_a_pod_is_as_large_as_the_tasks_of_its_node(cluster):
    for line, pods, cpus, memory, gpus in [
        ("-n 4 -c 2 --mem-per-cpu=1024", 1, 8, 8, 0),
        ("-N2 --ntasks-per-node=2 --gpus-per-task=2 --mem-per-gpu=1GB", 2, 2, 4, 4),
        ("-n 5 --ntasks-per-node=2", 3, 2, 0, 0),
        ("--nodes=2-4 -G 4 --cpus-per-gpu=3", 2, 6, 0, 2),
        ("--gres gpu --mem=1g", 1, 1, 1, 1),
    ]:
        (found,) = submitted(cluster, line)["spec"]["pod_sets"]
        wanted = {"cpu": cpus * 1000, "memory": memory * GIB, "amd.com/gpu": gpus * 1000}
        assert (found["count"], found["requests"]) == (pods, {k: v for k, v in wanted.items() if v}), line


def test_nodes_are_chosen_by_name_feature_and_type(cluster):
    for line, nodes in [
        ("-w n[01-02]", ["n01", "n02"]),
        ("-x n00,n[01,03]", ["n02"]),
        ("-C ib --gres=gpu:mi300:1", ["n03"]),
        ("-C 'missing|ib' -x n03", ["n01"]),
    ]:
        (job,) = cluster.submit(script(cluster, line))
        assert sorted(each["node"] for each in cluster.until_state(job, "running")["pod_sets"][0]["places"]) == nodes


def test_the_account_is_the_queue_if_the_partition_is_none(cluster):
    assert submitted(cluster, "-A vision")["queue"] == submitted(cluster, "-A vision -p gpu")["queue"] == "vision"
    assert submitted(cluster, "-A vision -p default")["queue"] == "default"
    assert '"gpu"' in cluster.run("submit", script(cluster, "-p gpu"), check=False).stderr


@pytest.mark.parametrize(
    "directives, body, cause",
    [
        (["--mail-type END", "--exclusive"], "", "2: Berth cannot honour #SBATCH --mail-type, --exclusive (line 3)"),
        (["-J a", "-q high"], "", "3: Berth cannot honour #SBATCH --qos; remove it"),
        (["--colour=red"], "", "2: #SBATCH --colour is not an option"),
        (["--ntask=1"], "", "2: #SBATCH --ntask is not an option"),
        (["hetjob"], "", "2: Berth cannot honour #SBATCH hetjob"),
        (["\u2013-time=5"], "", "type its dashes and spaces again"),
        (["-J my job"], "", '2: #SBATCH has "job" where an option should be'),
        (["-J 'my job"], "", "2: a quote is not closed"),
        (["--time"], "", "2: #SBATCH --time needs a value"),
        (["--hold=no"], "", "2: #SBATCH --hold takes no value"),
        (["--time=1h"], "", '2: #SBATCH --time: "1h" is not a time limit'),
        (["--time=1:2-3"], "", "--time"),
        (["--mem=1.5G"], "", '2: #SBATCH --mem: "1.5G" is not a size'),
        (["--mem=0"], "", "--mem: Berth cannot honour 0"),
        (["--mem=1G", "--mem-per-cpu=1G"], "", "3: #SBATCH has more than one of --mem"),
        (["--mem-per-gpu=1G"], "", "2: #SBATCH --mem-per-gpu needs GPUs"),
        (["--gres=gpu:a:1,gpu:b:1"], "", '--gres: Berth cannot honour "gpu:b:1"'),
        (["-p a,b"], "", "--partition: a job is in one queue"),
        (["-d singleton"], "", '--dependency: Berth cannot honour "singleton"'),
        (["-d afterok:1?afterok:2"], "", '--dependency: Berth cannot honour "?"'),
        (["-d afterok:$FIRST"], "", '"$FIRST" is not a job\'s id'),
        (["-w n[1-99999]"], "", "--nodelist"),
        (["-N3 -w a,b"], "", "--nodelist must name all 3 nodes"),
        (["-C '[a|b]'"], "", "--constraint: Berth cannot honour"),
        (["-o logs/%j.out"], "", ' #SBATCH --output: "logs/%j.out" would be in'),
        (["-D $HOME"], "", ' #SBATCH --chdir: cannot use "$HOME"'),
        (["-N 2"], "# srun\nmpirun ./a", "4: mpirun cannot start tasks on the 2 nodes of #SBATCH --nodes (line 2)"),
        (["-n 4"], "time srun ./a", "3: srun cannot start the 4 tasks of #SBATCH --ntasks"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_before_any_host_is_asked(berth, directives, body, cause):
    message = berth.run("submit", script(berth, *directives, body=body), check=False).stderr
    assert message.startswith("berth: job.sh:") and cause in message, message


def test_what_runs_otherwise_than_in_slurm_gets_a_warning(cluster):
    def warnings(*directives, body="true", flags=()):
        return cluster.run("submit", "--hold", *flags, script(cluster, *directives, body=body)).stderr

    assert "job.sh:2: the script runs on each of the 2 nodes" in warnings("-N2")
    assert warnings("-N2", flags=["--pods", 2]) == warnings("-n4", body="mpirun ./a") == ""
    assert "job.sh:3: srun works only" in warnings("-n1", body="srun ./a")
    assert "job.sh:3: Berth does not set SLURM_PROCID; use $BERTH_RANK" in warnings("-n1", body="echo $SLURM_PROCID")
    assert "job.sh:3: #SBATCH lines after the first command are ignored" in warnings(body="true\n#SBATCH --bb=x")
    assert "job.sh:2: this line is ignored" in warnings(body="  #SBATCH -t 5\n##SBATCH --bb=x")


def test_a_script_runs_as_it_was_at_submission(local):
    os.chmod(local.write("job.sh", '#!/bin/sh\necho "old $1"\n'), 0o755)
    jobs = local.submit("--hold", "job.sh", "a") + local.submit("--hold", "--", "./job.sh", "a")
    local.write("job.sh", "#!/bin/sh\necho new\n")
    local.run("release", *jobs)
    local.run("wait", *jobs)
    assert [local.run("logs", job).stdout for job in jobs] == ["old a\n"] * 2


def test_a_program_that_needs_its_place_runs_from_there(local):
    local.write("tools/data", "beside\n")
    os.chmod(local.write("tools/run.sh", '#!/bin/sh\ncat "$(dirname "$0")/data"\n'), 0o755)
    shutil.copy("/bin/echo", local.tmp / "binary")
    local.write("echo", "#!/bin/sh\nexit 1\n")
    assert output_of(local, "tools/run.sh") == output_of(local, "--chdir", "tools", "./run.sh") == "beside\n"
    assert output_of(local, "./binary", "a") == output_of(local, "echo", "a") == "a\n"


def test_a_script_is_read_however_it_was_saved(local):
    text = b"#!/bin/sh\n\n# caf\xe9\n#SBATCH\t--job-name=saved\necho $BERTH_JOB_NAME\n"
    windows = b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")
    for saved in windows, text.replace(b"\n", b"\r"), text.rstrip(), text.partition(b"\n")[2]:
        assert output_of(local, local.write("job.sh", saved)) == "saved\n"
    assert output_of(local, "-", stdin=text) == "saved\n"


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("job.sh", "#!/bin/sh\ntrue\n".encode("utf-16"), "it is UTF-16"),
        ("job.sh", b"#!/bin/sh\n#SBATCH -t 5\n\0", "it has binary data"),
        ("job.sh", b"#!/bin/sh\n".ljust((1 << 20) + 1, b"#"), "a script may have at most 1 MiB"),
        ("job.sh", b"\n", "the script is empty"),
        ("job.sh", b"\n#!/bin/bash\ntrue", "#! must be the file's first two bytes"),
        ("job.yaml", b"kind: Job\n", "it has no #! line"),
        ("job.sh", None, "cannot read it: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_script_is_refused_with_the_cause(berth, name, content, cause):
    if content:
        berth.write(name, content)
    assert berth.run("submit", name, check=False).stderr.startswith(f"berth: {name}: {cause}")


def test_a_script_gets_the_variables_that_it_exports_and_those_of_slurm_that_it_reads(local):
    body = 'echo "$A,$B,$C,$SLURM_JOB_ID,$SLURM_NTASKS,$SLURM_CPUS_PER_TASK,$SLURM_JOB_NAME,$SLURM_SUBMIT_DIR"'
    name, env = script(local, "--export=A,C=3 -n2 -c2", body=body), {"A": "1", "B": "2"}
    assert output_of(local, name, env=env) == f"1,,3,1,2,2,job.sh,{local.tmp}\n"
    name = script(local, "--export=ALL,C=3 -n2 -c2", body=body)
    assert output_of(local, "--env", "C=4", "-r", "cpu=6", name, env=env) == f"1,2,4,2,2,3,job.sh,{local.tmp}\n"
