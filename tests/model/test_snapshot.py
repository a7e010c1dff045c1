"""Snapshots of many jobs: copies share an image, and a restart gives each job back as it was."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from harness import flavor, node, team
from test_journal import sql, until_running
from test_placement import snapshot_seq, until_snapshot


def serve(berth, cpus, snapshot_events):
    nodes = [node(f"node-{n}", {"cpu": cpus // 4}) for n in range(4)]
    queues = berth.write("queues.yaml", [flavor(), *nodes, *team("a", {"cpu": cpus}), *team("idle", {"cpu": 1})])
    settings = berth.write("berth.cfg", f"snapshot_events = {snapshot_events};")
    berth.serve("--executor", "simulated", "-c", settings, "-f", queues)


def until_counts(berth, running, pending):
    def counts():
        [queue] = [each for each in berth.ask("request.queue.list")["queues"] if each["name"] == "a"]
        return queue["running"], queue["pending"]

    berth.until(lambda: counts() == (running, pending), "the counts of jobs")


@pytest.mark.parametrize("pods", [1, 2])
def test_copies_keep_their_own_places_times_and_changes_through_a_snapshot(berth, pods):
    def view():
        fields = "id", "state", "name", "priority", "held", "attempts", "started", "pod_sets"
        listed = berth.ask("request.job.list", {"all": True})["jobs"]
        return [[job.get(field) for field in fields] for job in listed], berth.ask("request.node.list")["nodes"]

    serve(berth, 8 * pods, 20)
    jobs = berth.submit("-q", "a", "--hold", "--pods", pods, "--copies", 14, "--", "true")
    for count, job in enumerate(jobs[:8], 1):
        berth.ask("request.job.release", {"jobs": [job]})
        until_running(berth, count)
    berth.ask("request.job.prioritize", {"jobs": [jobs[9]], "priority": 7})
    berth.ask("request.job.release", {"jobs": [jobs[11]]})
    until_snapshot(berth, "idle")
    before = view()
    assert len({str(job[-1]) for job in before[0][:8]}) > 1

    berth.kill()
    serve(berth, 8 * pods, 20)
    assert view() == before
    berth.ask("request.job.cancel", {"jobs": [jobs[5]]})
    berth.until_state(jobs[11], "running")


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_every_plugin_has_all_parts_of_a_snapshot_after_a_restart(berth, end):
    serve(berth, 4, 20)
    jobs = berth.submit("-q", "a", "--hold", "--copies", 5000, "--", "true")
    if end == "kill":
        berth.until(lambda: snapshot_seq(berth), "a snapshot")
    getattr(berth, end)()
    [(parts, size)] = sql(berth, "SELECT count(*), sum(length(data)) FROM snapshot")
    assert parts > 2 and size < len(jobs)

    serve(berth, 4, 20)
    chosen = [jobs[0], jobs[2047], jobs[2048], jobs[-1]]
    berth.ask("request.job.release", {"jobs": chosen})
    for job in chosen:
        berth.until_state(job, "running")
    until_counts(berth, 4, 4996)


def test_a_clean_stop_leaves_no_long_history_to_fold(berth):
    serve(berth, 4, 20)
    jobs = berth.submit("-q", "a", "--hold", "--copies", 200, "--", "true")
    berth.ask("request.job.prioritize", {"jobs": jobs[:30], "priority": 7})
    seq = berth.status()["seq"]
    assert sql(berth, "SELECT max(seq) FROM snapshot")[0][0] < seq
    berth.stop()
    assert sql(berth, "SELECT max(seq) FROM snapshot") == [(seq,)]


def freeze_a_snapshot(berth):
    """Changes 20,000 jobs that all differ until the child that makes a snapshot is caught alive. Returns its pid."""
    def children():
        return Path(f"/proc/{berth.pid}/task/{berth.pid}/children").read_text().split()

    def is_frozen(pid):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGSTOP)
            while (state := Path(f"/proc/{pid}/stat").read_text().split()[2]) not in "TZX":
                pass
            return state == "T"

    def attempt():
        berth.ask("request.job.prioritize", {"jobs": jobs, "priority": berth.status()["seq"]})
        return next(filter(is_frozen, map(int, children())), None)

    spec = {"namespace": "default", "queue": "a", "pod_sets": [{"name": "main", "count": 1, "requests": {"cpu": 1}}]}
    submissions = [{"held": True, "spec": {**spec, "time_limit": 1000 + n}} for n in range(20_000)]
    jobs = berth.ask("request.job.submit", {"submissions": submissions})["jobs"]
    berth.until(lambda: snapshot_seq(berth), "the first snapshot")
    return berth.until(attempt, "a snapshot under way")


def test_jobs_start_while_a_snapshot_is_made_and_a_crash_then_loses_nothing(berth):
    serve(berth, 4, 20)
    freeze_a_snapshot(berth)
    [job] = berth.submit("-q", "a", "--", "true")
    berth.until_state(job, "running")
    before = berth.ask("request.job.list", {"jobs": ["1", "20000", job]})["jobs"]
    berth.kill()
    serve(berth, 4, 20)
    assert berth.ask("request.job.list", {"jobs": ["1", "20000", job]})["jobs"] == before


def test_a_snapshot_that_breaks_off_is_made_again(berth):
    serve(berth, 4, 20)
    child = freeze_a_snapshot(berth)
    seq = berth.status()["seq"]
    os.kill(child, signal.SIGKILL)
    berth.until(lambda: snapshot_seq(berth) == seq, "the next snapshot")
    berth.kill()
    serve(berth, 4, 20)
    until_counts(berth, 0, 20_000)
