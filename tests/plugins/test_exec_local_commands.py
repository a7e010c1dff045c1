"""What exec-local makes of a gang's variables, and of a command's script, files and warning."""

import os
import pwd
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from harness import ask
from local_jobs import GATE, NOTE_SELF, lines, log, open_gate, pid_of, serve, shell, shim_of
from test_security import Site, needs_root

TRAINING = "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK", "NODE_RANK", "BERTH_HOSTS"
# Rank 0 binds without SO_REUSEADDR, and adds up what the others send.
MEET = """
import os, socket, time
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
port, hosts = int(os.environ["MASTER_PORT"]), os.environ["BERTH_HOSTS"].split(",")
assert len(hosts) == size and hosts[0] == os.environ["MASTER_ADDR"] and int(os.environ["NODE_RANK"]) == rank
if rank == 0:
    server = socket.socket()
    server.bind(("", port))
    server.listen()
    print(port, sorted(server.accept()[0].recv(1)[0] for _ in range(1, size)), flush=True)
    while not os.path.exists("gate"):
        time.sleep(0.02)
else:
    while (link := socket.socket()).connect_ex((os.environ["MASTER_ADDR"], port)):
        time.sleep(0.02)
    link.send(bytes([rank]))
"""


def request(directory, command, pods=1, queue="default", **spec):
    pod_sets = [{"name": "main", "count": pods, "requests": {"cpu": 1}}]
    submission = {"name": "trial", "spec": {"namespace": "default", "queue": queue, "pod_sets": pod_sets, **spec}}
    return {
        "submissions": [{**submission, "commands": [command]}], "directory": str(directory), "umask": 0o027,
        "environment": [f"PATH={os.environ['PATH']}"],
    }


def submit(berth, script=None, pods=1, spec=None, **command):
    command = {"argv": ["sh", "-c", script], **command} if script else command
    return str(berth.ask("request.job.submit", request(berth.tmp, command, pods, **(spec or {})))["jobs"][0])


def submit_text(berth, text, *arguments):
    body = request(berth.tmp, {"argv": ["gone/job.sh", *arguments], "script": text})
    return str(berth.ask("request.job.submit", body)["jobs"][0])


def variables(berth, id, rank=0):
    berth.until_state(id, "succeeded")
    return dict(line.split("=", 1) for line in log(berth, id, rank=rank) if "=" in line)


def test_the_pods_of_two_gangs_at_once_each_meet_their_own(berth):
    serve(berth, quota={"cpu": 5})
    stale = dict.fromkeys(TRAINING, "7")
    ids = [berth.submit("--pods", pods, "--", sys.executable, "-S", "-c", MEET, env=stale)[0] for pods in (3, 2)]
    ports, ranks = zip(*(berth.until(lambda: log(berth, id))[0].split(" ", 1) for id in ids))
    assert ranks == ("[1, 2]", "[1]") and ports[0] != ports[1]
    open_gate(berth)
    berth.run("wait", *ids)


def test_a_commands_own_variables_beat_those_for_training(berth):
    serve(berth)
    got = variables(berth, submit(berth, "env", pods=2, environment=["MASTER_PORT=1", "RANK=9", "WORLD_SIZE=16"]), 1)
    assert [got[name] for name in TRAINING] == ["127.0.0.1", "1", "16", "9", "1", "127.0.0.1,127.0.0.1"]


def test_a_job_of_one_pod_inherits_no_place_in_a_gang_or_an_array(berth):
    serve(berth)
    names = *TRAINING, "BERTH_ARRAY_ID", "BERTH_ARRAY_INDEX", "SLURM_ARRAY_TASK_ID", "BERTH_NODE"
    assert not set(names) & set(variables(berth, shell(berth, "env", env=dict.fromkeys(names, "7"))))
    by_hand = {"MASTER_PORT": "1234", "SLURM_ARRAY_TASK_ID": "5"}
    assert by_hand.items() <= variables(berth, shell(berth, "env", env=by_hand)).items()


@pytest.mark.parametrize("text, output", [
    ('echo "${0##*/}" "$#" "$1"', "job.sh 2 two words"),
    (f"#! {sys.executable}  -S \nimport sys; print(sys.flags.no_site, sys.argv[1:])", "1 ['two words', '']"),
    ("#!/usr/bin/env bash\necho ${BASH_VERSION:+bash}", "bash"),
])
def test_the_kept_text_of_a_script_runs_under_its_interpreter(berth, text, output):
    serve(berth)
    id = submit_text(berth, text, "two words", "")
    berth.until_state(id, "succeeded")
    assert log(berth, id) == [output]


def test_a_missing_interpreter_is_named(berth):
    serve(berth)
    id = submit_text(berth, "#!/no/such/shell\n")
    berth.until(lambda: 'cannot run "/no/such/shell"' in berth.job(id).get("reason", ""))


@pytest.mark.parametrize("shim_is_killed", [False, True])
def test_the_copy_of_a_script_is_private_and_does_not_outlast_its_attempt(berth, shim_is_killed):
    serve(berth)
    id = submit_text(berth, f'echo "$0"; {NOTE_SELF}; {GATE}')
    copy = Path(berth.until(lambda: log(berth, id))[0])
    assert copy.stat().st_mode & 0o777 == 0o500
    if shim_is_killed:
        os.kill(shim_of(pid_of(berth, id)), signal.SIGKILL)
    open_gate(berth)
    berth.until_state(id, "succeeded")
    assert not copy.parent.exists()


def test_output_and_errors_go_to_their_files_and_to_the_logs(berth):
    serve(berth)
    id = submit(berth, f'echo "out $RANK"; echo "err $RANK" >&2; {GATE}', 2, output="%x-%j.%t", errors="errors")
    berth.until(lambda: berth.run("logs", id).stdout.count("\n") == 4, "the output of the running job")
    open_gate(berth)
    berth.until_state(id, "succeeded")
    assert [lines(berth.tmp / f"trial-{id}.{rank}") for rank in (0, 1)] == [["out 0"], ["out 1"]]
    assert sorted(lines(berth.tmp / "errors")) == ["err 0", "err 1"]
    assert (berth.tmp / "errors").stat().st_mode & 0o777 == 0o640
    assert sorted(log(berth, id)) == ["err 0", "err 1", "out 0"] and log(berth, id, rank=1) == ["out 1"]


def test_each_attempt_adds_to_the_file_and_has_only_its_own_part_in_its_log(berth):
    serve(berth)
    file = Path(berth.write("out", "of an earlier job\n"))
    id = submit(berth, f'echo "attempt $BERTH_ATTEMPT" >&2; {GATE}', output="out")
    berth.until(lambda: "attempt 1" in lines(file))
    berth.run("hold", id)
    berth.until_state(id, "pending")
    open_gate(berth)
    berth.run("release", id)
    berth.until_state(id, "succeeded")
    assert lines(file) == ["of an earlier job", "attempt 1", "attempt 2"]
    assert [log(berth, id, attempt) for attempt in (1, 2)] == [["attempt 1"], ["attempt 2"]]


def test_tasks_that_share_a_file_lose_nothing(berth):
    serve(berth)
    berth.write("job.sh", "#SBATCH -a 1-4%2 -o out --open-mode=append\necho $SLURM_ARRAY_TASK_ID\n")
    berth.run("submit", "--wait", "job.sh")
    assert sorted(lines(berth.tmp / "out")) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("name, cause", [("missing/out", "No such file"), ("fifo", "No such device")])
def test_a_file_that_cannot_be_opened_fails_the_job_before_it_runs(berth, name, cause):
    serve(berth)
    os.mkfifo(berth.tmp / "fifo")
    job = berth.until_state(submit(berth, "touch ran", errors=name), "failed")
    assert f'"{name}": {cause}' in job["reason"] and job["attempts"] == 1
    assert not (berth.tmp / "ran").exists()


@pytest.fixture
def common():
    """A directory in which every user may write."""
    path = Path(tempfile.mkdtemp(dir="/tmp"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


@needs_root
def test_scripts_and_files_belong_to_the_jobs_user_and_lend_it_no_rights(berth, common):
    site = Site(berth)
    site.serve("local")
    socket, _ = site.connect("ann")
    (common / "roots").write_text("precious\n")
    (common / "roots").chmod(0o600)

    def submit_as_nobody(output):
        command = {"argv": ["job.sh"], "script": 'stat -c %U "$0"', "output": output}
        return ask(socket, "request.job.submit", **request(common, command, queue="vision"))[1]["jobs"][0]

    own, foreign = submit_as_nobody("own"), submit_as_nobody("roots")
    site.context.destroy(0)
    berth.until_state(own, "succeeded")
    assert lines(common / "own") == ["nobody"] and (common / "own").stat().st_uid == pwd.getpwnam("nobody").pw_uid
    assert "Permission denied" in berth.until_state(foreign, "failed")["reason"]
    assert lines(common / "roots") == ["precious"]


def test_a_warning_that_would_come_at_the_start_is_refused_and_one_without_a_limit_is_remarked_on(berth):
    serve(berth)
    refused = berth.run("submit", "--time-limit", "1m", "--signal", "USR1", "--", "true", check=False)
    assert "--signal would come 1m before" in refused.stderr and not berth.json("jobs", "--all")
    assert "--signal is never sent" in berth.run("submit", "--signal", "USR1", "--", "true").stderr


def test_the_warning_reaches_each_pod_before_the_time_limit_while_the_host_is_down(berth):
    serve(berth)
    hour = 3600 * 1000
    script = f"trap 'touch warned.$RANK' USR1; {GATE}"
    id = submit(berth, script, 2, {"time_limit": hour}, warning={"number": signal.SIGUSR1, "before": hour - 3000})
    early = submit(berth, GATE, 1, {"time_limit": hour}, warning={"number": signal.SIGUSR1, "before": 3000})
    berth.until_state(id, "running")
    berth.until_state(early, "running")
    berth.kill()
    berth.until(lambda: len(list(berth.tmp.glob("warned.*"))) == 2, "the warnings")
    berth.serve()
    open_gate(berth)
    berth.run("wait", id, early)
