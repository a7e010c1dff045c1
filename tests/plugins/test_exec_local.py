"""exec-local runs real commands: what they are given, how they end, and how they are stopped."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BINARY, TIMEOUT
from local_jobs import (
    GATE, NOTE_CHILD, NOTE_SELF, events_of, is_dead, lines, log, open_gate, pid_of, serve, shell, shim_of, stat,
)


def submit_sets(berth, counts, commands):
    """Submits pod sets named set0, set1, ... over the bus, where a command can say more than on the command line."""
    pod_sets = [{"name": f"set{i}", "count": count, "requests": {"cpu": 1}} for i, count in enumerate(counts)]
    submission = {"spec": {"namespace": "default", "queue": "default", "pod_sets": pod_sets}, "commands": commands}
    request = {"submissions": [submission], "directory": str(berth.tmp), "environment": ["A=submitter", "B=submitter"]}
    return berth.ask("request.job.submit", request)["jobs"][0]


def test_a_job_runs_and_its_output_and_errors_share_a_log(berth):
    serve(berth)
    id = shell(berth, "echo out; echo err >&2; echo out again")
    assert berth.until_state(id, "succeeded")["exit_code"] == 0
    assert log(berth, id) == ["out", "err", "out again"]
    assert events_of(berth, id) == ["submitted", "admitted", "started", "finished"]


@pytest.mark.parametrize("script, code, reason", [("exit 3", 3, "status 3"), ("kill -USR1 $$", 138, "signal 10")])
def test_a_failed_job_keeps_its_exit_code_and_is_not_tried_again(berth, script, code, reason):
    serve(berth)
    job = berth.until_state(shell(berth, script), "failed")
    assert (job["exit_code"], job["attempts"]) == (code, 1)
    assert reason in job["reason"]


def test_a_job_gets_the_directory_environment_and_path_of_its_submitter(berth):
    serve(berth)
    tool = Path(berth.write("bin/tool", '#!/bin/sh\npwd -P; printf "%s\\n" "$COLOUR" "$BERTH_RANK" "$@"\n'))
    tool.chmod(0o755)
    env = {"PATH": str(tool.parent), "COLOUR": "deep blue", "BERTH_RANK": "of another job"}
    (id,) = berth.submit("--", "tool", "two words", "", "$HOME;*", cwd=tool.parent, env=env)
    berth.until_state(id, "succeeded")
    assert log(berth, id) == [str(tool.parent.resolve()), "deep blue", "0", "two words", "", "$HOME;*"]


def test_a_job_inherits_no_descriptors_signal_settings_or_variables_from_the_host(berth):
    berth.serve(env={"ONLY_THE_HOST": "yes"})
    status = berth.submit("--", "cat", "/proc/self/status")[0]
    rest = shell(berth, 'ls /proc/$$/fd; readlink /proc/$$/fd/0; echo "${ONLY_THE_HOST-unset}"')
    berth.run("wait", status, rest)
    masks = dict(line.split(":", 1) for line in log(berth, status))
    standard_signals = 2**31 - 1
    assert int(masks["SigBlk"], 16) == int(masks["SigIgn"], 16) & standard_signals == 0
    assert log(berth, rest) == ["0", "1", "2", "/dev/null", "unset"]


def test_the_environment_reaches_neither_the_run_files_nor_the_shims_arguments(berth):
    serve(berth)
    id = shell(berth, f"{NOTE_SELF}; {GATE}", env={"TOKEN": "sesame"})
    shim = shim_of(pid_of(berth, id))
    files = [path for path in (berth.state_dir / "run").iterdir() if path.is_file()]
    assert files
    for path in [*files, Path(f"/proc/{shim}/cmdline"), Path(f"/proc/{shim}/environ")]:
        assert b"sesame" not in path.read_bytes()


def test_each_pod_knows_its_place_and_leads_its_own_process_group(berth):
    serve(berth)
    script = (
        "echo $BERTH_JOB_ID $BERTH_QUEUE $BERTH_ATTEMPT $BERTH_RANK $BERTH_SIZE $JOB_COMPLETION_INDEX;"
        'echo "$BERTH_JOB_NAME"; [ "$(cut -d" " -f5 /proc/$$/stat)" = $$ ]'
    )
    id = shell(berth, script, "--pods", 3)
    name = berth.until_state(id, "succeeded")["name"]
    for rank in range(3):
        assert log(berth, id, rank=rank) == [f"{id} default 1 {rank} 3 {rank}", name]


def test_ranks_run_over_all_pod_sets_and_a_command_overrides_its_submitter(berth):
    serve(berth)
    (berth.tmp / "inner").mkdir()
    argv = ["/bin/sh", "-c", "echo $BERTH_POD_SET $BERTH_RANK $BERTH_SIZE $A $B ${PWD##*/}"]
    id = submit_sets(berth, [1, 2], [{"argv": argv}, {"argv": argv, "environment": ["B=own"], "directory": "inner"}])
    berth.until_state(id, "succeeded")
    assert [log(berth, id, rank=rank) for rank in range(3)] == [
        [f"set0 0 3 submitter submitter {berth.tmp.name}"],
        ["set1 1 3 submitter own inner"],
        ["set1 2 3 submitter own inner"],
    ]


def test_pods_take_turns_at_completions_beyond_their_number(berth):
    serve(berth)
    id = submit_sets(berth, [2], [{"argv": ["/bin/sh", "-c", "echo $JOB_COMPLETION_INDEX"], "completions": 5}])
    berth.until_state(id, "succeeded")
    assert [log(berth, id, rank=rank) for rank in range(2)] == [["0", "2", "4"], ["1", "3"]]


def test_one_failed_pod_stops_the_others_and_gives_the_exit_code(berth):
    serve(berth)
    id = shell(berth, f"{NOTE_SELF}; [ $BERTH_RANK = 1 ] || exec sleep 600; {GATE}; exit 7", "--pods", 3)
    pids = [pid_of(berth, id, rank=rank) for rank in range(3)]
    open_gate(berth)
    job = berth.until_state(id, "failed")
    assert job["exit_code"] == 7 and "pod 1" in job["reason"]
    assert all(map(is_dead, pids))


@pytest.mark.parametrize("wrapper", ["", "setsid"])
def test_nothing_that_a_job_started_outlives_it(berth, wrapper):
    serve(berth)
    id = shell(berth, f"{wrapper} sh -c '{NOTE_SELF}; exec sleep 600' & {GATE}")
    child = pid_of(berth, id)
    open_gate(berth)
    berth.until_state(id, "succeeded")
    assert is_dead(child)


def test_an_ended_attempt_leaves_no_run_files_and_no_zombie(berth):
    serve(berth)
    id = shell(berth, f"{NOTE_SELF}; {GATE}")
    shim = shim_of(pid_of(berth, id))
    open_gate(berth)
    berth.until_state(id, "succeeded")
    assert stat(shim) is None
    berth.until(lambda: not os.listdir(berth.state_dir / "run"), "the run files to go")


def test_a_job_is_ended_at_its_time_limit(berth):
    serve(berth)
    job = berth.until_state(berth.submit("--time-limit", "50ms", "--", "sleep", "600")[0], "failed")
    assert "time limit" in job["reason"] and job["attempts"] == 1


def test_a_cancelled_job_may_clean_up_and_stays_cancelled_though_it_exits_with_0(berth):
    serve(berth)
    id = shell(berth, f"trap 'echo saved; exit 0' TERM; {NOTE_SELF}; {GATE}")
    pid_of(berth, id)
    berth.run("cancel", id)
    berth.until_state(id, "cancelled")
    assert log(berth, id)[-1] == "saved"


def test_a_job_that_ignores_the_signal_is_killed_after_its_grace(berth):
    serve(berth)
    id = shell(berth, f"trap '' TERM; sleep 600 & {NOTE_CHILD}; wait", "--grace", "200ms")
    child = pid_of(berth, id)
    berth.run("cancel", id)
    berth.until_state(id, "cancelled")
    assert is_dead(child)
    (asked,), (ended,) = berth.history("event.job.cancelling"), berth.history("event.job.finished")
    assert ended["time"] - asked["time"] >= 190


def test_an_evicted_job_is_gone_before_its_successor_starts_and_then_runs_again(berth):
    serve(berth, quota={"cpu": 1}, preemption={"withinClusterQueue": "LowerPriority"})
    save = "sleep 0.1; echo low saved >> order; exit 0"
    low = shell(berth, f"echo low $BERTH_ATTEMPT >> order; trap '{save}' TERM; {NOTE_SELF}; {GATE}")
    pid_of(berth, low)
    shell(berth, "echo high >> order; touch gate", "--priority", 10)
    assert berth.until_state(low, "succeeded")["attempts"] == 2
    assert lines(berth.tmp / "order") == ["low 1", "low saved", "high", "low 2"]


def test_twelve_jobs_of_3_cpus_run_three_at_a_time_on_9(berth):
    serve(berth, quota={"cpu": 9})
    marks = berth.tmp / "marks"
    ids = berth.submit("-r", "cpu=3", "--copies", 12, "--", "sh", "-c", f"echo 1 >> marks; {GATE}; echo -1 >> marks")
    berth.until(lambda: len(lines(marks)) >= 3, "three jobs to run")
    open_gate(berth)
    berth.run("wait", *ids)
    steps = [int(line) for line in lines(marks)]
    assert len(steps) == 24
    assert max(sum(steps[:end]) for end in range(len(steps))) == 3


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_an_attempt_whose_shim_is_killed_is_cleared_away_and_tried_again(berth, number):
    serve(berth)
    id = shell(berth, f"[ $BERTH_ATTEMPT = 2 ] && exit; sleep 600 & {NOTE_CHILD}; wait")
    child = pid_of(berth, id)
    os.kill(shim_of(child), number)
    assert berth.until_state(id, "succeeded")["attempts"] == 2
    assert is_dead(child)
    assert "shim" in berth.history("event.job.requeued")[0]["failure"]


def test_a_missing_directory_is_named_as_the_cause(berth):
    serve(berth)
    submit_sets(berth, [1], [{"argv": ["/bin/true"], "directory": str(berth.tmp / "absent")}])
    requeued = berth.until(lambda: berth.history("event.job.requeued"), "the rejection")[0]
    assert f'cannot enter the directory "{berth.tmp}/absent": No such file' in requeued["failure"]


def test_a_gang_with_a_pod_that_cannot_start_is_killed_and_never_counts_as_started(berth):
    serve(berth)
    id = submit_sets(berth, [2, 1], [{"argv": ["/bin/sleep", "600"]}, {"argv": [b"/no\nsuch\xff"]}])
    requeued = berth.until(lambda: berth.history("event.job.requeued"), "the rejection")[0]
    assert 'cannot run "/no\nsuch' in requeued["failure"]
    assert "started" not in events_of(berth, id)


def test_a_job_with_more_pods_than_may_run_here_fails_and_names_the_limit(berth):
    serve(berth, "-c", berth.write("berth.cfg", "max_failed_starts = 1;"))
    id = shell(berth, "true", "-r", "cpu=0", "--pods", 10001)
    assert "at most 10000" in berth.until_state(id, "failed")["reason"]
    assert "started" not in events_of(berth, id)


def test_logs_of_unknown_jobs_are_removed_at_start(berth):
    serve(berth)
    id = shell(berth, "echo kept")
    berth.until_state(id, "succeeded")
    berth.stop()
    orphan = berth.state_dir / "logs" / "999"
    orphan.mkdir()
    (orphan / "1.0.log").touch()
    serve(berth)
    berth.until(lambda: not orphan.exists(), "the orphan to go")
    assert log(berth, id) == ["kept"]


def test_logs_go_when_their_job_is_forgotten(berth):
    serve(berth, "-c", berth.write("berth.cfg", "retained_jobs = 1;"))
    first = shell(berth, f"echo first; {GATE}")
    berth.until(lambda: log(berth, first), "the log")
    open_gate(berth)
    berth.until_state(first, "succeeded")
    second = shell(berth, "echo second")
    berth.until_state(second, "succeeded")
    berth.until(lambda: not (berth.state_dir / "logs" / first).exists(), "the log to go")
    assert log(berth, second) == ["second"]


def with_settings(berth, settings):
    return berth.write("berth.cfg", f'plugins = ({{ name = "exec-local"; settings = {{ {settings} }}; }});')


def test_the_signal_and_the_grace_can_be_configured(berth):
    serve(berth, "-c", with_settings(berth, 'signal = "USR1"; grace = "1ms";'))
    heeds = shell(berth, f"trap 'echo warned; exit' USR1; {NOTE_SELF}; {GATE}", "--grace", "1h")
    deaf = shell(berth, f"trap '' USR1 TERM; {NOTE_SELF}; {GATE}")
    for id in (heeds, deaf):
        pid_of(berth, id)
        berth.run("cancel", id)
        berth.until_state(id, "cancelled")
    assert "warned" in log(berth, heeds)
    default_grace = 30_000
    assert berth.job(deaf)["ended"] - berth.history("event.job.cancelling")[-1]["time"] < default_grace


@pytest.mark.parametrize("name, value", [("signal", "LOUD"), ("grace", "soon"), ("log_limit", "64"), ("cgroups", "no")])
def test_a_bad_setting_is_named_and_stops_the_host_from_starting(berth, name, value):
    result = berth.run("serve", "-c", with_settings(berth, f'{name} = "{value}";'), check=False)
    assert result.returncode == 1
    assert f'setting "{name}"' in result.stderr and value in result.stderr


SAVES_SLOWLY = f"trap 'sleep 0.3; echo saved >> saves; exit' TERM; {NOTE_SELF}; while :; do sleep 0.02; done"


@pytest.mark.parametrize("wrapper", ["sh saver; :", "setsid sh saver & wait", "(setsid sh saver &); sleep 600"])
@pytest.mark.parametrize("cause", ["cancel", "hold", "time limit"])
def test_every_process_of_a_stopped_job_gets_the_signal_once_and_its_grace(berth, wrapper, cause):
    serve(berth)
    berth.write("saver", SAVES_SLOWLY)
    id = shell(berth, wrapper, "--grace", "1h", *(["--time-limit", "2s"] if cause == "time limit" else []))
    pid_of(berth, id)
    if cause != "time limit":
        berth.run(cause, id)
    berth.until_state(id, {"cancel": "cancelled", "hold": "pending", "time limit": "failed"}[cause])
    assert lines(berth.tmp / "saves") == ["saved"]


@pytest.mark.parametrize("ending", ["cancel", "shim", "shim and host"])
def test_a_daemon_without_session_parent_or_environment_does_not_outlive_its_job(berth, ending):
    serve(berth)
    daemon = f"(setsid env -i sh -c \"trap '' TERM; : > up; exec sleep 600\" & {NOTE_CHILD})"
    id = shell(berth, f"[ $BERTH_ATTEMPT = 2 ] && exit; {daemon}; exec sleep 600", "--grace", "10ms")
    child = pid_of(berth, id)
    berth.until(lambda: (berth.tmp / "up").exists(), "the daemon")
    shim = berth.until(lambda: Path(f"/proc/{stat(child)[1]}/comm").read_text() == "berth-shim\n" and stat(child)[1])
    if ending == "shim and host":
        berth.kill()
    berth.run("cancel", id) if ending == "cancel" else os.kill(int(shim), signal.SIGKILL)
    if ending == "shim and host":
        serve(berth)
    berth.until_state(id, "cancelled" if ending == "cancel" else "succeeded")
    assert is_dead(child)


def test_a_job_has_the_umask_and_soft_limits_of_its_submitter_up_to_the_hard_limits_of_the_host(berth):
    berth.serve(under=["prlimit", "--nofile=300:400", "--stack=4194304:"])
    show = "umask; ulimit -Ss; ulimit -Sn; ulimit -Hn; ulimit -St"
    script = f"umask 027; ulimit -Ss 6000; ulimit -Sn 500; ulimit -St 777; exec {BINARY} submit -- sh -c '{show}'"
    id = subprocess.check_output(["sh", "-c", script], env=berth.env, cwd=berth.tmp, text=True).strip()
    berth.until_state(id, "succeeded")
    assert log(berth, id) == ["0027", "6000", "400", "400", "777"]


def test_peak_memory_and_cpu_time_cover_all_attempts_and_survive_a_restart(berth):
    serve(berth)
    berth.write("work.py", "import time\nheld = b'x' * (40 << 20)\nwhile time.process_time() < 0.2: pass")
    id = shell(berth, f"[ $BERTH_ATTEMPT = 2 ] && exit; {sys.executable} work.py; {NOTE_SELF}; {GATE}")
    pid_of(berth, id)
    berth.run("hold", id)
    berth.until_state(id, "pending")
    berth.run("release", id)
    before = berth.until_state(id, "succeeded")
    assert before["peak_memory"] >= 40 << 20 and before["cpu_time"] >= 190
    assert berth.log().count("not enforced") == 1
    for end in (berth.kill, berth.stop):
        end()
        serve(berth)
        (after,) = berth.json("jobs", "--all")
        assert (after["peak_memory"], after["cpu_time"]) == (before["peak_memory"], before["cpu_time"])


def restored(text, whole):
    """Puts back what each mark says was left out. A mark that cuts a line is put on a new one."""
    result, *rest = re.split(r"\[berth: (\d+) bytes of output were not kept\]\n", text)
    for size, following in zip(rest[::2], rest[1::2]):
        # A cut just before a newline looks like one just after it, but for where the text goes on.
        if not (whole.startswith(result) and whole.startswith(following[:-1], len(result) + int(size))):
            result = result.removesuffix("\n")
        result += whole[len(result):][:int(size)] + following
    return result


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def log_bytes(berth, id):
    return sum(path.stat().st_size for path in (berth.state_dir / "logs" / id).iterdir())


def test_a_long_log_keeps_its_start_and_its_end_and_says_how_much_is_missing(berth):
    serve(berth, "-c", with_settings(berth, 'log_limit = "64Ki";'))
    fits, long = shell(berth, "seq 12000"), shell(berth, "seq 300000")
    gang = shell(berth, "seq 300000", "--pods", 2)
    berth.run("wait", fits, long, gang)
    assert berth.run("logs", fits).stdout == numbers(12000)
    shown = berth.run("logs", long).stdout
    assert shown.startswith(numbers(6000)) and shown.endswith(numbers(300000)[-24000:]) and shown.count("[berth") == 1
    assert restored(shown, numbers(300000)) == numbers(300000)
    assert max(log_bytes(berth, long), log_bytes(berth, gang)) <= 64 << 10
    assert re.findall(r"^\[(\d)\] \[berth: ", berth.run("logs", gang).stdout, re.M) == ["0", "1"]


def test_following_a_log_across_its_cuts_repeats_and_misplaces_nothing(berth):
    serve(berth, "-c", with_settings(berth, 'log_limit = "64Ki";'))
    id = shell(berth, f"echo 1; {GATE}; for i in $(seq 0 39); do seq $((i*9000+2)) $((i*9000+9001)); sleep 0.01; done")
    with subprocess.Popen([BINARY, "logs", "-f", id], env=berth.env, stdout=subprocess.PIPE, bufsize=0) as follower:
        first = follower.stdout.readline()
        open_gate(berth)
        shown = (first + follower.communicate(timeout=TIMEOUT)[0]).decode()
    assert "[berth" in shown and restored(shown, numbers(360001)) == numbers(360001)


def test_many_attempts_keep_only_the_logs_of_the_first_and_the_latest(berth):
    serve(berth, "-c", with_settings(berth, 'log_limit = "64Ki";'))
    id = shell(berth, f"seq 12000; {NOTE_SELF}; exec sleep 600")
    for attempt in range(1, 7):
        pid_of(berth, id, attempt)
        berth.run("hold", id)
        berth.until_state(id, "pending")
        if attempt < 6:
            berth.run("release", id)
    whole, gone = numbers(12000), f"[berth: {len(numbers(12000))} bytes of output were not kept]\n"
    shown = [berth.run("logs", id, "--attempt", attempt).stdout for attempt in range(1, 7)]
    assert shown == [whole, gone, gone, gone, whole, whole]


def test_at_the_limit_on_open_files_jobs_wait_and_the_host_goes_on_answering(berth):
    berth.serve("-c", berth.write("berth.cfg", "max_failed_starts = 1;"), under=["prlimit", "--nofile=128"])
    os.mkfifo(berth.tmp / "fifo")
    ids = berth.submit("-r", "cpu=0", "--copies", 130, "--", "sh", "-c", ": < fifo")
    berth.until(lambda: "limit on open files" in berth.log(), "jobs to wait")
    assert {job["state"] for job in berth.json("jobs")} <= {"running", "provisioning"}
    with open(berth.tmp / "fifo", "r+b", buffering=0):
        berth.run("wait", *ids)
    assert not berth.history("event.job.requeued")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_held_job_does_not_run_its_finished_indexes_again(berth, restarts):
    serve(berth)
    note = "echo $JOB_COMPLETION_INDEX >> runs"
    script = f"{note}; case $JOB_COMPLETION_INDEX in 3|4) trap 'exit 0' TERM; {NOTE_SELF}; {GATE};; esac"
    id = submit_sets(berth, [3], [{"argv": ["/bin/sh", "-c", script], "completions": 8}])
    pid_of(berth, id, rank=0), pid_of(berth, id, rank=1)
    finished = berth.state_dir / "logs" / id / "finished.0"
    berth.until(lambda: finished.read_bytes().count(b"+") == 4, "the third pod to finish")
    berth.run("hold", id)
    berth.until_state(id, "pending")
    if restarts:
        berth.kill()
        serve(berth)
    open_gate(berth)
    berth.run("release", id)
    berth.until_state(id, "succeeded")
    assert sorted(map(int, lines(berth.tmp / "runs"))) == [0, 1, 2, 3, 3, 4, 4, 5, 6, 7]
