"""Snapshots of many jobs: copies share an image, and a restart gives each job back as it was."""

import pytest
from harness import flavor, node, team
from test_journal import sql, until_running
from test_placement import until_snapshot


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
def test_every_replica_has_all_parts_of_a_snapshot_after_a_restart(berth, end):
    serve(berth, 4, 20)
    jobs = berth.submit("-q", "a", "--hold", "--copies", 5000, "--", "true")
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
