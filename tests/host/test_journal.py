"""The state directory: who may open it, what a restart recovers, and what is deleted from it."""

import contextlib
import os
import re
import stat

import pytest
from harness import flavor, team
from stores import is_shared, on_both, on_postgres, sql
from test_faults import exit_status


def serve(berth, settings=""):
    queues = berth.write("queues.yaml", [flavor(), *team("a", {"cpu": 2}), *team("b", {"cpu": 300})])
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", settings), "-f", queues)


def journal_path(berth):
    return berth.state_dir / "journal.db"


def until_running(berth, count):
    def states():
        return [job["state"] for job in berth.ask("request.job.list")["jobs"]]

    berth.until(lambda: [state for state in states() if state != "pending"] == ["running"] * count, "jobs to run")


def churn(berth, copies=100):
    """Adds several events for each copy, and leaves no job behind."""
    jobs = berth.submit("-q", "b", "--copies", copies, "--", "true")
    berth.until_state(jobs[-1], "running")
    berth.ask("request.job.cancel", {"jobs": jobs})
    berth.until_state(jobs[-1], "cancelled")


def refusal(berth):
    """What a host says of a journal that it must refuse and leave as it is."""
    def content():
        if is_shared(berth):
            return sql(berth, "SELECT epoch, last_seq FROM berth_host")
        return journal_path(berth).read_bytes()

    before = content()
    result = berth.run("serve", "--executor", "simulated", check=False)
    assert result.returncode == 1
    assert ("the journal in the database" if is_shared(berth) else str(journal_path(berth))) in result.stderr
    assert content() == before
    return result.stderr


@on_both
def test_a_second_host_is_refused_and_the_first_goes_on(berth):
    serve(berth)
    result = berth.run("serve", check=False)
    assert result.returncode == 1
    assert f"another host (pid {berth.pid})" in result.stderr
    berth.until_state(berth.submit("-q", "a", "--", "true")[0], "running")


def test_the_journal_is_private_to_its_owner(berth):
    serve(berth)
    assert stat.S_IMODE(berth.state_dir.stat().st_mode) == 0o700
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in berth.state_dir.glob("journal.db*")}
    assert modes == dict.fromkeys(["journal.db", "journal.db-wal", "journal.db-shm"], 0o600)


@on_both
def test_a_journal_of_a_newer_format_is_refused(berth):
    serve(berth)
    berth.stop()
    sql(berth, "UPDATE berth_host SET format = 77" if is_shared(berth) else "PRAGMA user_version = 77")
    assert "format 77" in refusal(berth)
    assert "format 77" in berth.run("backup", "copy", check=False).stderr


def test_a_host_that_takes_over_raises_the_format_and_a_follower_stops_at_a_later_one(hosts):
    hosts.serve().stop()
    current = hosts.sql("SELECT format FROM berth_host")
    hosts.sql("UPDATE berth_host SET format = 1")
    hosts.serve()
    assert hosts.sql("SELECT format FROM berth_host") == current
    follower = hosts.serve()
    hosts.sql("UPDATE berth_host SET format = 77")
    follower.until(lambda: "format 77" in follower.log(), "the follower to notice")


@pytest.mark.parametrize("lines", [1, 1000])
def test_a_file_that_is_no_database_is_refused(berth, lines):
    berth.state_dir.mkdir()
    journal_path(berth).write_text("Dear diary\n" * lines)
    assert "not a Berth journal" in refusal(berth)


def test_the_database_of_another_program_is_refused(berth):
    berth.state_dir.mkdir()
    sql(berth, "CREATE TABLE recipes (name TEXT)")
    assert "not a Berth journal" in refusal(berth)


BEFORE_LAST = "last_seq = (SELECT last_seq FROM batches ORDER BY last_seq DESC LIMIT 1 OFFSET 1)"


@on_both
@pytest.mark.parametrize("damage, fault", [
    (f"UPDATE batches SET data = substr(data, 2) WHERE {BEFORE_LAST}", "fails its checksum"),
    (f"DELETE FROM batches WHERE {BEFORE_LAST}", "is missing"),
], ids=["overwritten", "deleted"])
def test_a_damaged_history_is_refused(berth, damage, fault):
    serve(berth)
    churn(berth, 2)
    berth.kill()
    sql(berth, damage)
    message = refusal(berth)
    assert "is damaged: event" in message and fault in message
    assert fault in berth.run("backup", "copy", check=False).stderr


@on_postgres
def test_tables_that_have_lost_their_last_row_are_refused(berth):
    serve(berth)
    churn(berth, 2)
    berth.kill()
    sql(berth, "DELETE FROM batches WHERE last_seq = (SELECT max(last_seq) FROM batches)")
    assert "is missing" in refusal(berth)
    assert "is missing" in berth.run("backup", "copy", check=False).stderr


@on_postgres
@pytest.mark.parametrize("damage, fault", [
    ("DELETE FROM snapshot", "snapshot part 0 is missing"), ("DELETE FROM berth_host", "berth_host is damaged"),
], ids=["snapshot", "host"])
def test_a_table_that_has_been_emptied_is_refused(berth, damage, fault):
    serve(berth, "snapshot_events = 50;")
    churn(berth)
    berth.stop()
    sql(berth, damage)
    for command in ["serve"], ["backup", "copy"], ["migrate", "--to", "sqlite"]:
        assert fault in berth.run(*command, check=False).stderr


@on_both
def test_a_damaged_snapshot_is_refused(berth):
    serve(berth, "snapshot_events = 50;")
    churn(berth)
    berth.stop()
    sql(berth, "UPDATE snapshot SET data = substr(data, 2)")
    assert "is damaged: snapshot part 0 fails its checksum" in refusal(berth)


def test_damage_that_only_a_write_meets_stops_the_host_before_it_acknowledges(berth):
    serve(berth)
    berth.stop()
    [(page,)] = sql(berth, "SELECT rootpage FROM sqlite_master WHERE name = 'records'")
    with journal_path(berth).open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\x55" * 4096)
    serve(berth)
    assert "is damaged" in berth.run("backup", "copy", check=False).stderr
    submitted = berth.run("submit", "-q", "a", "--", "true", check=False)
    assert (submitted.returncode, submitted.stdout) == (1, "")
    assert exit_status(berth) == 1
    assert re.search(r"journal.db is damaged: .*; restore a backup$", berth.log(), re.M)


def overwrite_the_middle(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2:len(content) // 2 + 8192] = b"\x55" * 8192
    path.write_bytes(content)


@pytest.mark.parametrize("name, damage", [
    ("journal.db-wal", overwrite_the_middle),
    ("journal.db-wal", lambda path: os.truncate(path, path.stat().st_size // 2)),
    ("journal.db-wal", os.unlink),
    ("journal.db", lambda path: os.truncate(path, 0)),
], ids=["log overwritten", "log cut short", "log deleted", "file emptied"])
def test_a_journal_that_has_lost_its_end_is_refused_until_the_loss_is_accepted(berth, name, damage):
    serve(berth)
    jobs = [berth.submit("-q", "a", "--hold", "--", "true")[0] for _ in range(5)]
    last = berth.status()["seq"]
    berth.kill()
    damage(berth.state_dir / name)
    assert f"to {last} are missing from its end" in refusal(berth)
    assert berth.run("backup", "copy", check=False).returncode == 1

    (berth.state_dir / "journal.mark").unlink()
    serve(berth)
    left = [job["id"] for job in berth.ask("request.job.list")["jobs"]]
    assert left == jobs[:len(left)] != jobs


def test_a_deleted_journal_is_not_taken_for_a_new_one(berth):
    serve(berth)
    berth.stop()
    journal_path(berth).unlink()
    assert "are missing" in berth.run("serve", check=False).stderr and not journal_path(berth).exists()


def test_a_host_does_not_write_behind_the_log_of_an_earlier_one(berth):
    """After a failed sync, what can be read of that log need not be on disk."""
    def salt():
        return (berth.state_dir / "journal.db-wal").read_bytes()[16:24]

    serve(berth)
    berth.kill()
    before = salt()
    serve(berth)
    assert salt() != before


@on_both
def test_a_job_whose_command_is_damaged_fails_and_says_why(berth):
    config = berth.write("berth.cfg", "max_failed_starts = 1;")
    berth.serve("-c", config)
    [job] = berth.submit("--hold", "--", "true")
    berth.stop()
    sql(berth, "UPDATE records SET data = substr(data, 2)")
    berth.serve("-c", config)
    berth.run("release", job)
    assert "is damaged" in str(berth.until_state(job, "failed"))


@on_both
def test_a_restart_from_a_snapshot_and_later_batches_gives_the_same_jobs_and_queues(berth):
    def view():
        queues = berth.ask("request.queue.list")["queues"]
        for quota in (quota for queue in queues for quota in queue["quotas"]):
            del quota["average"]  # It changes with the clock.
        return berth.ask("request.job.list", {"all": True})["jobs"], queues

    serve(berth, "snapshot_events = 200;")
    jobs = berth.submit("-q", "a", "--copies", 5, "--", "true")
    until_running(berth, 2)
    berth.ask("request.job.hold", {"jobs": [jobs[3]]})
    churn(berth)
    berth.ask("request.queue.hold", {"queues": ["a"]})
    # Of two events so close together, at most one is followed by a snapshot.
    for priority in (7, 8):
        berth.ask("request.job.prioritize", {"jobs": [jobs[4]], "priority": priority})
        [(covered,)] = sql(berth, "SELECT min(seq) FROM snapshot")
        if covered < berth.status()["seq"]:
            break
    before, history = view(), berth.history()
    assert 0 < covered < history[-1]["seq"]

    berth.kill()
    serve(berth, "snapshot_events = 200;")
    assert view() == before
    assert berth.history()[:len(history)] == history
    assert int(berth.submit("-q", "b", "--", "true")[0]) == int(before[0][-1]["id"]) + 1


@on_both
@pytest.mark.parametrize("limit", ['retained_bytes = "1Ki";', 'retention = "1ms";'], ids=["by size", "by age"])
def test_history_past_the_retention_expires_and_live_jobs_stay(berth, limit):
    settings = f"snapshot_events = 50; {limit}"
    serve(berth, settings)
    [survivor] = berth.submit("-q", "a", "--", "true")
    berth.until_state(survivor, "running")
    submitted = berth.status()["seq"]

    def expired():
        for verb in ("hold", "release") * 25:
            berth.ask(f"request.queue.{verb}", {"queues": ["b"]})
        return berth.status()["oldest"] > submitted

    berth.until(expired, "history to expire")
    answer, reply = berth.request("request.history.read", {"from": submitted})
    assert (answer, reply["code"]) == ("reply.error", "expired")

    berth.kill()
    serve(berth)
    assert berth.job(survivor)["state"] == "running"
    seqs = [event["seq"] for event in berth.history()]
    assert seqs[0] > submitted and seqs == list(range(seqs[0], seqs[-1] + 1))


def test_the_file_stops_growing_under_steady_work(berth):
    def pages_after(cycles):
        for _ in range(cycles):
            churn(berth, 200)
        return sql(berth, "PRAGMA page_count")[0][0]

    serve(berth, 'snapshot_events = 50; retained_bytes = "1Ki"; retained_jobs = 200;')
    early = pages_after(4)
    assert pages_after(16) < 2 * early


def holders_of(berth, secret):
    """The files of the state directory that contain the text."""
    found = []
    for path in berth.state_dir.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            if path.is_file() and secret.encode() in path.read_bytes():
                found.append(path.name)
    return found


def test_the_environment_of_an_ended_job_is_erased(berth):
    serve(berth)
    berth.ask("request.queue.hold", {"queues": ["a"]})
    spec = {"namespace": "default", "queue": "a", "pod_sets": [{"name": "main", "count": 1, "requests": {"cpu": 1}}]}
    submission = {"spec": spec, "commands": [{"argv": ["true"]}]}

    def submit(token, repeats):
        request = {"submissions": [submission], "environment": [f"TOKEN={token}"] * repeats}
        return berth.ask("request.job.submit", request)["jobs"][0]

    # Records of many sizes, among others that stay, so that SQLite has to split and merge its pages.
    doomed = []
    for i in range(60):
        doomed.append(submit("erase-this-token", 1 + i * i % 500))
        submit("keep-this-token", 1)
    assert holders_of(berth, "erase-this-token")

    berth.ask("request.job.cancel", {"jobs": doomed})
    assert not holders_of(berth, "erase-this-token")
    assert holders_of(berth, "keep-this-token")


def test_a_command_that_has_really_run_leaves_no_environment_behind(berth):
    berth.serve()
    token = "erase-this-token"
    [job] = berth.submit("--", "sh", "-c", 'test -n "$TOKEN"', env={"TOKEN": token})
    berth.until_state(job, "succeeded")
    berth.until(lambda: not holders_of(berth, token), "the environment to be erased")
