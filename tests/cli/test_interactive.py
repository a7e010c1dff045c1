"""`berth run` and `berth exec`, under exec-local."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from attended import Attended, piped
from harness import BINARY, BUILD, TIMEOUT
from local_jobs import GATE, NOTE_CHILD, NOTE_SELF, is_dead, open_gate, pid_of, serve, shell, stat, used
from test_security import Site, as_user, needs_root  # noqa: F401

STAYS = f"{NOTE_SELF}; echo ready; exec sleep 9999"


def running(berth, *args, **options):
    id = shell(berth, GATE, *args, **options)
    berth.until_state(id, "running")
    return id


def test_run_passes_on_input_output_errors_and_the_status_and_then_holds_nothing(berth):
    serve(berth)
    data = os.urandom(1 << 20)
    script = f'cat; echo "$BERTH_JOB_ID $A" > /dev/stderr; sleep 9999 & {NOTE_CHILD}; exit 7'
    result = piped(berth, "run", "--env", "A=b", "--", "sh", "-c", script, stdin=data)
    assert (result.returncode, result.stdout == data) == (7, True) and b"1 b\n" in result.stderr
    assert used(berth, "cpu") == 0 and is_dead(pid_of(berth, 1))
    assert (berth.job(1)["state"], berth.job(1)["exit_code"]) == ("failed", 7)
    assert "berth run" in berth.run("requeue", 1, check=False).stderr


def test_run_without_a_command_starts_the_users_shell(berth):
    serve(berth)
    result = piped(berth, "run", stdin=b"echo ${BASH_VERSION:+bash}", env={"SHELL": shutil.which("bash")})
    assert (result.returncode, result.stdout) == (0, b"bash\n") and berth.job(1)["state"] == "succeeded"


def test_a_missing_program_is_named_and_a_reader_may_leave_early(berth):
    serve(berth)
    result = piped(berth, "run", "--", "no-such-program")
    assert result.returncode == 127 and b'cannot run "no-such-program"' in result.stderr
    with subprocess.Popen([BINARY, "run", "--", "yes"], stdout=subprocess.PIPE, env=berth.env) as flood:
        assert flood.stdout.read(2) == b"y\n"
        flood.stdout.close()
        assert flood.wait(TIMEOUT) == 128 + signal.SIGPIPE


def test_a_shell_gets_a_terminal_with_its_size_and_keys_and_leaves_ours_as_it_was(berth):
    serve(berth)
    with Attended(berth, "run", "--", "sh", "-i", terminal=True, env={"PS1": "prompt> ", "TERM": "vt220"}) as user:
        user.expect("prompt> ")
        assert not user.is_restored()
        user.type('echo "$TERM $(stty size)"\r')
        user.expect("vt220 31 97")
        user.type('until [ "$(stty size)" = "40 120" ]; do sleep 0.02; done; echo re""sized\r')
        user.resize(40, 120)
        user.expect("resized")
        user.type("sh -c 'echo sl\"\"eeps; exec sleep 9999'\r")
        user.expect("sleeps")
        user.type("\x03")
        user.expect("prompt> ")
        user.type("exit 5\r")
        assert user.status() == 5 and user.is_restored()
    assert used(berth, "cpu") == 0


def test_run_says_why_it_waits_and_until_when_and_rides_out_a_restart(berth):
    serve(berth, quota={"cpu": 1})
    running(berth, "--time-limit", "1h")
    with Attended(berth, "run", "--", "echo", "my turn") as user:
        user.expect("job 2 waits: ")
        assert "cpu" in user.expect("; start: ")
        user.expect(" (in 5")
        berth.stop()
        user.expect("waits for the host")
        berth.serve()
        open_gate(berth)
        user.expect("job 2 runs\nmy turn\n")
        assert user.status() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_job_that_still_waits_is_cancelled_when_run_is_ended(berth, number):
    serve(berth, quota={"cpu": 1})
    running(berth)
    with Attended(berth, "run", "--", "true") as user:
        user.expect("job 2 waits")
        os.killpg(user.process.pid, number)
        assert user.status() == -number
    berth.until_state(2, "cancelled")


@pytest.mark.parametrize("end", ["kill", "terminate", "hang up"])
def test_a_running_job_is_freed_however_run_ends(berth, end):
    serve(berth)
    with Attended(berth, "run", "--", "sh", "-c", STAYS, terminal=True) as user:
        user.expect("ready")
        {"kill": user.process.kill, "terminate": user.process.terminate, "hang up": user.hang_up}[end]()
        user.status()
        berth.until_state(1, "cancelled")
        berth.until(lambda: end == "hang up" or user.is_restored(), "the terminal to be restored")
    assert is_dead(pid_of(berth, 1))


def test_killing_run_by_its_command_line_would_miss_the_process_that_frees_the_job(berth):
    serve(berth)
    with Attended(berth, "run", "--", "sh", "-c", STAYS) as user:
        user.expect("ready")
        parent = str(user.process.pid)
        others = [pid for pid in os.listdir("/proc") if pid.isdigit() and (stat(pid) or "  ")[1] == parent]
        names = {Path(f"/proc/{pid}/comm").read_text().strip(): Path(f"/proc/{pid}/cmdline") for pid in others}
        assert names["berth-guardian"].read_text().replace("\0", " ").split() == [str(BINARY)]


def test_a_session_outlasts_the_host_and_its_job_gets_its_status_when_that_returns(berth):
    serve(berth)
    with Attended(berth, "run", "--", "sh", "-c", f"echo ready; {GATE}; echo done") as user:
        user.expect("ready")
        berth.kill()
        open_gate(berth)
        user.expect("done\nberth: job 1 will be ended once the host can be reached")
        assert user.status() == 0
    berth.serve()
    berth.until_state(1, "succeeded")


@pytest.mark.parametrize("name", ["INT", "TERM", "USR1"])
def test_signals_reach_a_command_without_a_terminal(berth, name):
    serve(berth)
    with Attended(berth, "run", "--", "sh", "-c", f"trap 'exit 9' {name}; echo ready; {GATE}") as user:
        user.expect("ready")
        user.process.send_signal(signal.Signals[f"SIG{name}"])
        assert user.status() == 9


def test_a_job_that_is_stopped_under_its_user_says_so_and_does_not_run_again(berth):
    serve(berth)
    with Attended(berth, "run", "--", "sh", "-c", STAYS) as user:
        user.expect("ready")
        berth.run("hold", 1)
        user.expect("job 1 was stopped")
        assert user.status() == 128 + signal.SIGTERM
    assert berth.job(1)["state"] == "cancelled"


def test_the_time_limit_is_named(berth):
    serve(berth)
    with Attended(berth, "run", "--time-limit", "1s", "--", "sleep", "9999") as user:
        assert user.status() != 0
        assert "time limit" in user.read() or "has ended" in user.read()
    berth.run("requeue", "--state", "failed", check=False)
    assert not berth.history("event.job.revived")


def test_run_queues_nothing_that_it_cannot_attend(berth):
    berth.serve("--executor", "simulated")
    for flag in "--array=0-1", "--copies=2", "--signal=USR1@1s":
        assert flag.split("=")[0] in berth.run("run", flag, "--", "true", check=False).stderr
    assert '"nowhere"' in berth.run("run", "-q", "nowhere", "--", "true", check=False).stderr
    assert not berth.json("jobs", "--all")
    assert "executor simulated" in berth.run("run", "--", "true", check=False).stderr
    assert not berth.json("jobs")


def test_exec_has_the_directory_and_environment_of_the_pod(berth):
    serve(berth)
    (berth.tmp / "work").mkdir()
    id = running(berth, "--pods", 2, cwd=berth.tmp / "work", env={"A": "the job's"})
    script = 'echo "${PWD##*/} $A ${B-unset} $RANK $BERTH_JOB_ID ${MASTER_PORT:+port} $1"; exit 3'
    result = piped(berth, "exec", id, "--pod", 1, "--", "sh", "-c", script, "sh", "--pod", env={"A": "mine", "B": "b"})
    assert (result.returncode, result.stdout) == (3, f"work the job's unset 1 {id} port --pod\n".encode())
    assert berth.job(id)["state"] == "running"


def test_what_exec_starts_ends_with_the_job(berth):
    serve(berth)
    id = running(berth, "--pods", 2)
    berth.run("exec", id, "--", "sh", "-c", f"setsid sleep 9999 & {NOTE_CHILD}")
    with Attended(berth, "exec", id, "--pod", 1, "--", "sh", "-c", STAYS) as user:
        user.expect("ready")
        open_gate(berth)
        user.expect("the job has ended")
        assert user.status() == 128 + signal.SIGKILL
    berth.until_state(id, "succeeded")
    assert is_dead(pid_of(berth, id)) and is_dead(pid_of(berth, id, rank=1))
    berth.until(lambda: not list((berth.state_dir / "enter").iterdir()), "the socket to be removed")


def test_a_command_is_hung_up_on_when_exec_is_killed_and_the_job_goes_on(berth):
    serve(berth)
    id = running(berth)
    with Attended(berth, "exec", id, "--", "sh", "-c", STAYS) as user:
        user.expect("ready")
    berth.until(lambda: is_dead(pid_of(berth, id)), "the command to end")
    berth.stop()
    berth.serve()
    assert berth.run("exec", id, "--", "echo", "again").stdout == "again\n"


def test_exec_says_what_cannot_be_entered(berth):
    serve(berth)
    held, half = shell(berth, "true", "--hold"), shell(berth, f'{NOTE_SELF}; [ $RANK = 1 ] || {GATE}', "--pods", 2)
    berth.until_state(half, "running")
    ended = pid_of(berth, half, rank=1)
    berth.until(lambda: not os.path.exists(f"/proc/{ended}"))
    for args, cause in [
        ([held], "not running (state: pending)"), ([99], "99"), ([half, "--pod", 2], "its pods are 0 to 1"),
        ([half, "--pod", 1], "that pod has ended"), ([half, "--pod=-1"], "--pod must be at least 0"),
        ([half, "--", "echo", *["x" * 50000] * 3], "longer than 128 KiB"), ([], "a job id is needed"),
    ]:
        result = berth.run("exec", *args, check=False)
        assert result.returncode and cause in result.stderr


def test_exec_enters_a_task_of_an_array(berth):
    serve(berth)
    array = shell(berth, GATE, "--array", "4,7", env={"BERTH_ARRAY_INDEX": "0", "SLURM_ARRAY_TASK_ID": "0"})
    berth.until(lambda: not berth.run("exec", f"{array}_7", "true", check=False).stderr)
    script = "echo $BERTH_ARRAY_ID $BERTH_ARRAY_INDEX $SLURM_ARRAY_TASK_ID"
    assert berth.run("exec", f"{array}_7", "--", "sh", "-c", script).stdout == f"{array} 7 7\n"
    assert "name one of its tasks" in berth.run("exec", array, check=False).stderr


def test_a_local_job_cannot_be_entered_over_tcp(berth):
    site = Site(berth)
    site.serve("local")
    site.context.destroy(0)
    id = running(berth, "-q", "vision")
    assert "cannot be entered over TCP" in site.refusal("boss", "exec", id, "--", "true")


@needs_root
def test_only_its_owner_and_admins_enter_a_job_and_always_as_its_user(berth, as_user):  # noqa: F811
    folder = berth.state_dir.parent / "lib" / "berth"
    folder.mkdir()
    for path in folder, shutil.copy(BUILD / "lib/berth/berth-shim", folder):
        os.chmod(path, 0o755)
    serve(berth, "-c", berth.write("berth.cfg", 'bus = { group = "daemon"; };'))
    assert as_user("nobody", "run", "--", "sh", "-c", "id -un > /dev/stdout").stdout == "nobody\n"
    id = as_user("nobody", "submit", "--", "sleep", "9999").stdout.strip()
    berth.until_state(id, "running")
    assert berth.run("exec", id, "--", "id", "-un").stdout == "nobody\n"
    assert "belongs to another user" in as_user("daemon", "exec", id, "--", "true").stderr
    command = [folder / "berth-shim", "--enter", berth.state_dir / "enter" / f"{id}.1", "0", "--pipes", "true"]
    direct = subprocess.run(command, user="daemon", group="daemon", capture_output=True, text=True, timeout=TIMEOUT,
                            env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert direct.returncode == 1 and "only its owner" in direct.stderr
