"""What the plugins that act do when a host with another state directory takes over, or the journal loses its end."""

import math
import os
import signal
import time
from pathlib import Path

import pytest
from background import frozen
from cloud import GPU, on_demand
from local_jobs import GATE, NOTE_SELF, is_dead, lines, open_gate, pid_of, shell, shim_of, used
from succession import Succession

QUEUE = """
start_backoff = "1ms"; max_failed_starts = 1;
flavors = ({ name = "any"; });
queues = ({ name = "default"; flavors = ({ name = "any"; quota = "cpu=4"; }); });
"""
COUNT = 'echo "$BERTH_JOB_ID.$BERTH_ATTEMPT" >> starts'
NOTING = '''
import berth
from berth import messages

class Noting(berth.Executor):
    name = "exec-noting"
    interval = 0.02

    def note(self, word):
        with open("notes", "a") as notes:
            print(word, file=notes)

    def fold(self, news):
        super().fold(news)
        start = getattr(news, "event", news)
        if isinstance(start, (messages.StateSnapshot, messages.EventHostStarted)) and start.epoch:
            self.epoch = start.epoch

    def tick(self): self.note(f"epoch {self.epoch}" if getattr(self, "epoch", 0) >= self.welcome.epoch else "early")
    def launch(self, attempt): self.note("launch")
    def poll(self, attempt): self.note("poll")
    def halt(self, attempt): return True
'''


@pytest.fixture
def leaders(berth, postgres):
    instance = Succession(berth, postgres)
    yield instance
    instance.close()


def starts(berth):
    return sorted(lines(berth.tmp / "starts"))


def test_leaders_on_one_machine_hand_on_local_jobs_with_their_output_and_exit_codes(berth, leaders):
    leaders.serve(QUEUE)
    first = berth.state_dir
    ended = shell(berth, "echo early")
    job = shell(berth, f"{COUNT}; echo before; {GATE}; echo after; exit 3")
    doomed = shell(berth, f"{NOTE_SELF}; exec sleep 1000")
    berth.until_state(ended, "succeeded")
    berth.until(lambda: starts(berth))
    pid = pid_of(berth, doomed)
    leaders.take_over()
    leaders.take_over()
    berth.until_state(job, "running")
    assert berth.run("exec", job, "--", "echo", "inside").stdout == "inside\n"
    berth.run("cancel", doomed)
    berth.until_state(doomed, "cancelled")
    assert is_dead(pid)
    open_gate(berth)
    assert berth.until_state(job, "failed")["exit_code"] == 3
    assert starts(berth) == [f"{job}.1"]
    assert [berth.run("logs", id).stdout for id in (ended, job)] == ["early\n", "before\nafter\n"]
    berth.until(lambda: not os.listdir(first / "run") and not os.listdir(berth.state_dir / "run"), "a tidy end")


def test_an_attempt_that_is_out_of_reach_is_not_started_again_and_is_no_fault_of_the_job(berth, leaders):
    leaders.serve(QUEUE + 'plugins = ({ name = "exec-local"; runs = "process"; });')
    [executor] = [plugin["pid"] for plugin in berth.json("plugins") if plugin["name"] == "exec-local"]
    running = shell(berth, f"{COUNT}; {GATE}")
    berth.until_state(running, "running")
    os.kill(executor, signal.SIGSTOP)
    admitted = shell(berth, f"{COUNT}; {GATE}")
    berth.until_state(admitted, "provisioning")
    berth.kill()
    os.kill(executor, signal.SIGKILL)
    (berth.state_dir / "run").rename(berth.state_dir / "far")
    leaders.take_over()
    berth.until(lambda: len(starts(berth)) == 3)
    open_gate(berth)
    for id in running, admitted:
        assert berth.until_state(id, "succeeded")["attempts"] == 2
    assert starts(berth) == [f"{running}.1", f"{running}.2", f"{admitted}.2"]


def test_the_default_node_moves_to_another_machine_and_the_old_host_stops_what_it_left(berth, leaders):
    if os.geteuid():
        pytest.skip("NOT TESTED: naming another machine takes root")
    leaders.serve('start_backoff = "1ms"; max_failed_starts = 1;')
    job = shell(berth, f'echo "$BERTH_NODE $BERTH_ATTEMPT" >> starts; {NOTE_SELF}; {GATE}')
    left = pid_of(berth, job)
    leaders.take_over(machine="other")
    assert [node["name"] for node in berth.json("nodes")] == ["other"]
    berth.until(lambda: "other 2" in starts(berth))
    assert not is_dead(left)
    leaders.follow_in_first_directory()
    berth.until(lambda: is_dead(left), "the follower to stop the first attempt")
    open_gate(berth)
    berth.until_state(job, "succeeded")


def test_local_attempts_that_the_journal_has_lost_count_if_they_have_ended_and_are_stopped_if_not(berth, leaders):
    leaders.serve(QUEUE)
    berth.run("hold", "--queue", "default")
    ends = shell(berth, f"{COUNT}; {NOTE_SELF}; {GATE}; exit 7")
    runs = shell(berth, f"{COUNT}; {NOTE_SELF}; exec sleep 1000")
    cleared = shell(berth, f"{COUNT}; exit 8")
    leaders.remember()
    berth.run("release", "--queue", "default")
    unknown = shell(berth, f"{NOTE_SELF}; exec sleep 1000")
    shim, *pids = shim_of(pid_of(berth, ends)), pid_of(berth, runs), pid_of(berth, unknown)
    berth.until_state(cleared, "failed")
    berth.until(lambda: not list(berth.state_dir.glob(f"run/{cleared}.*")))
    berth.kill()
    open_gate(berth)
    berth.until(lambda: is_dead(shim))
    leaders.take_over(rewind=True)
    berth.run("release", "--queue", "default")
    assert berth.until_state(runs, "running")["attempts"] == 2
    assert all(map(is_dead, pids)) and used(berth, "cpu") == 1000
    assert [berth.until_state(id, "failed")["exit_code"] for id in (ends, cleared)] == [7, 8]
    pid_of(berth, runs, attempt=2)
    assert starts(berth) == [f"{ends}.1", f"{runs}.1", f"{runs}.2", f"{cleared}.1"]
    assert int(shell(berth, "true")) > int(unknown)


def serve_fleet(leaders, cloud, *args, **fleet):
    leaders.serve(Path(cloud.configure([on_demand()], fleet=fleet)).read_text(), "--executor", "simulated", *args)


def run_on_a_machine(berth):
    [job] = berth.submit("-q", "main", "-r", f"{GPU}=8")
    return berth.until_state(job, "running")


def test_the_next_leader_keeps_the_owner_of_an_older_state_directory_and_so_its_machines(berth, cloud, leaders):
    owner = "0b5a4c1e-7e0c-4c52-9d0e-2f1f6f1f7a11"
    berth.state_dir.mkdir(0o700)
    (berth.state_dir / "fleet-owner").write_text(owner)
    serve_fleet(leaders, cloud)
    run_on_a_machine(berth)
    [own] = cloud.ec2.live()
    leaders.take_over()
    orphan = cloud.ec2.foreign(own.tags)
    berth.until(lambda: not orphan.is_live)
    run_on_a_machine(berth)
    assert own.is_live and [machine.tags["berth:owner"] for machine in cloud.ec2.live()] == [owner, owner]


def test_nothing_is_admitted_until_the_machines_that_the_journal_has_lost_are_gone(berth, cloud, leaders):
    serve_fleet(leaders, cloud, orphan_grace="1h")
    run_on_a_machine(berth)
    [known] = cloud.ec2.live()
    leaders.remember()
    run_on_a_machine(berth)
    [lost] = [machine for machine in cloud.ec2.live() if machine is not known]
    berth.kill()
    cloud.ec2.fail("TerminateInstances", "UnauthorizedOperation", times=math.inf)
    leaders.take_over(rewind=True)
    [job] = berth.submit("-q", "main", "-r", f"{GPU}=8")
    leaders.take_over()
    assert "went back in time, and nothing is admitted until pool q/on-demand" in berth.job(job)["reason"]
    assert "berth plugin unload" in berth.run("explain", job).stdout
    berth.until(lambda: "until pool q/on-demand" in berth.log().rpartition("ready in")[2], "the log to name the pool")
    cloud.ec2.heal()
    berth.until_state(job, "running")
    assert known.is_live and not lost.is_live and len(cloud.ec2.live()) == 2
    berth.until(lambda: "jobs are admitted again" in berth.log(), "the log to tell of the end")


def test_a_plugins_process_falls_still_while_its_host_is_frozen_and_then_goes_on(berth, cloud, leaders):
    def is_still():
        before = len(cloud.ec2.calls("DescribeInstances"))
        time.sleep(0.5)
        return len(cloud.ec2.calls("DescribeInstances")) == before

    serve_fleet(leaders, cloud, "--isolate")
    cloud.until_polled()
    os.kill(berth.pid, signal.SIGSTOP)
    try:
        berth.until(is_still, "the manager to stop calling EC2")
    finally:
        os.kill(berth.pid, signal.SIGCONT)
    run_on_a_machine(berth)


def serve_python(berth, leaders, text):
    leaders.serve(QUEUE + f'plugins = ({{ name = "exec-noting"; path = "{berth.write("noting.py", text)}"; }});',
                  "--executor", "noting")


def test_a_python_executor_falls_still_while_its_host_is_frozen_and_then_goes_on(berth, leaders):
    serve_python(berth, leaders, NOTING)
    [executor] = [plugin["pid"] for plugin in berth.json("plugins") if plugin["name"] == "exec-noting"]
    [job] = berth.submit("--", "true")
    berth.until(lambda: "poll" in lines(berth.tmp / "notes"), "the job to run")

    def is_still():
        before = len(lines(berth.tmp / "notes"))
        time.sleep(0.5)
        return len(lines(berth.tmp / "notes")) == before

    with frozen(berth.pid):
        berth.until(is_still, "the executor to fall still")
    berth.run("cancel", job)
    berth.until_state(job, "cancelled")
    assert not is_dead(executor)


def test_a_python_executor_does_nothing_before_the_new_leaders_epoch_begins(berth, leaders):
    serve_python(berth, leaders, NOTING)
    berth.until_state(berth.submit("--", "true")[0], "running")
    berth.kill()
    leaders.take_over()
    berth.until(lambda: f"epoch {berth.status()['epoch']}" in lines(berth.tmp / "notes"), "the executor to go on")
    assert "early" not in lines(berth.tmp / "notes")
