"""A disk that fails and a clock that jumps under a running host, as docs/operators/operating.md tells."""

import os
import time

import msgpack
import pytest
from harness import BUILD, TIMEOUT, annotated, flavor, receive, team

HOUR, DAY = 3600, 86400


class Faults:
    """Starts hosts with tests/doubles/system/faults.c preloaded, and turns its faults on and off."""

    def __init__(self, berth):
        self.berth = berth
        self.directory = berth.tmp / "faults"
        self.directory.mkdir()
        library = BUILD / "tests" / "faults.so"
        assert library.exists()
        self.env = {
            "LD_PRELOAD": str(library),
            "BERTH_FAULTS": str(self.directory),
            "ASAN_OPTIONS": berth.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    def serve(self, *args):
        queues = self.berth.write("queues.yaml", [flavor(), *team("a", {"cpu": 2})])
        self.berth.serve("--executor", "simulated", "-f", queues, *args, env=self.env)

    def set(self, name, value=1):
        os.symlink(str(value), self.directory / "next")
        os.replace(self.directory / "next", self.directory / name)


@pytest.fixture
def faults(berth):
    return Faults(berth)


def submission(key):
    spec = {"namespace": "default", "queue": "a", "pod_sets": [{"name": "main", "count": 1, "requests": {"cpu": 1}}]}
    return {"submissions": [{"spec": spec, "commands": [{"argv": ["true"]}]}], "key": key}


def states(berth):
    return {job["id"]: job["state"] for job in berth.ask("request.job.list", {"all": True})["jobs"]}


def two_running_and_one_waiting(berth):
    jobs = berth.submit("-q", "a", "--copies", 3, "--", "true")
    expected = dict(zip(jobs, ["running", "running", "pending"]))
    berth.until(lambda: states(berth) == expected, "the quota to be used")
    return jobs


def exit_status(berth):
    """Waits for the host to end by itself."""
    berth.host.wait(TIMEOUT)
    return berth._end(0)


def test_a_failing_sync_stops_the_host_before_it_acknowledges_and_loses_nothing(berth, faults):
    faults.serve()
    two_running_and_one_waiting(berth)
    before, history = states(berth), berth.history()
    client = berth.dealer()
    client.send_multipart([b"request.host.status", msgpack.packb({})])
    receive(client)

    faults.set("sync")
    client.send_multipart([b"request.job.submit", msgpack.packb(submission("once"))])
    assert exit_status(berth) == 1
    assert not client.poll(100)
    client.close()
    assert "journal.db: disk I/O error" in berth.log()
    assert "no acknowledged job is lost" in berth.log()

    refused = berth.run("serve", "--executor", "simulated", env=faults.env, check=False)
    assert refused.returncode == 1 and "journal.db" in refused.stderr

    faults.set("sync", 0)
    faults.serve()
    assert before.items() <= states(berth).items()
    assert berth.history()[:len(history)] == history
    # The write may have reached the disk although its sync failed. The key makes it one job either way.
    [job] = berth.ask("request.job.submit", submission("once"))["jobs"]
    assert states(berth) == {**before, job: "pending"}


@pytest.mark.parametrize("mode", [[], ["--isolate"]], ids=["one process", "isolated"])
def test_a_disk_that_takes_no_write_at_all_leaves_a_host_that_answers_and_resumes(berth, faults, mode):
    faults.serve(*mode)
    first, second, third = two_running_and_one_waiting(berth)
    berth.run("apply", "-f", berth.write("later.yaml", team("a", {"cpu": 2.5})))
    before, history = states(berth), berth.history()

    faults.set("full")
    topic, refusal = berth.request("request.job.submit", submission("once"))
    assert (topic, refusal["code"]) == ("reply.error", "unavailable") and "disk is full" in refusal["message"]
    berth.until(lambda: "disk is full" in berth.run("jobs", check=False).stdout, "an answer that says why jobs wait")
    berth._disconnect()
    assert (states(berth), berth.history(), berth.status()["disk_full"]) == (before, history, True)
    assert "disk is full" in berth.run("cancel", first, check=False).stderr

    faults.set("full", 0)
    berth.until(lambda: not berth.status()["disk_full"], "the host to resume")
    berth.run("cancel", first)
    berth.until_state(third, "running")
    assert berth.ask("request.job.submit", submission("once"))["jobs"] == [str(int(third) + 1)]
    assert "2.5" in berth.run("queues").stdout


def test_a_host_that_lives_on_its_reserve_resumes_although_its_journal_is_never_idle(berth, faults):
    faults.serve()
    jobs = berth.submit("-q", "a", "--hold", "--copies", 3, "--", "true")
    berth.stop()
    faults.set("tight")
    faults.serve()
    berth.ask("request.job.cancel", {"jobs": jobs[:1]})
    assert berth.status()["disk_full"]

    faults.set("tight", 0)
    for job in jobs[1:]:
        berth.ask("request.job.cancel", {"jobs": [job]})
    assert not berth.status()["disk_full"]


@pytest.mark.parametrize("fault, cause", [("full", "disk is full"), ("sync", "disk I/O error")])
def test_a_backup_to_a_failing_disk_says_so_and_leaves_no_copy(berth, faults, fault, cause):
    faults.serve()
    berth.stop()
    faults.set(fault)
    result = berth.run("backup", "copy", env=faults.env, check=False)
    assert result.returncode == 1 and not list(berth.tmp.glob("copy*"))
    assert cause in result.stderr


def cpu_hours(berth):
    return sum(account["cpu_hours"] for account in berth.ask("request.usage.read")["accounts"])


def one_ended_and_two_running(berth):
    first, second, third = two_running_and_one_waiting(berth)
    berth.ask("request.job.cancel", {"jobs": [first]})
    berth.until_state(third, "running")
    return {first: "cancelled", second: "running", third: "running"}


@pytest.mark.parametrize("mode", [[], ["--isolate"]], ids=["one process", "isolated"])
@pytest.mark.parametrize("jump", [-400 * DAY, 400 * DAY], ids=["backwards", "forwards"])
def test_a_running_host_keeps_its_own_time_across_a_jump(berth, faults, jump, mode):
    faults.serve(*mode)
    expected = one_ended_and_two_running(berth)
    [long] = berth.submit("-q", "a", "-r", "cpu=0", "--duration", "2h", "--", "true")
    faults.set("clock", jump)
    berth.until(lambda: "keeps its own time" in berth.log(), "the warning")
    [short] = berth.submit("-q", "a", "-r", "cpu=0", "--duration", "50ms", "--", "true")
    berth.until_state(short, "succeeded")
    assert states(berth) == {**expected, long: "running", short: "succeeded"}
    assert 0 < cpu_hours(berth) < 1 and abs(berth.history()[-1]["time"] / 1000 - time.time()) < HOUR


@pytest.mark.parametrize("rebooted", [False, True])
def test_a_restart_takes_the_new_time_and_neither_bills_the_jump_nor_ages_jobs_by_it(berth, faults, rebooted):
    faults.serve("-c", berth.write("berth.cfg", "snapshot_events = 1;"))
    expected = one_ended_and_two_running(berth)
    for jump in 400 * DAY, 0:
        berth.kill()
        if rebooted:
            anchor = berth.state_dir / "clock"
            anchor.write_text(anchor.read_text().rpartition(" ")[0] + " another-boot\n")
        faults.set("clock", jump)
        faults.serve("-c", "berth.cfg")
        assert abs(berth.history()[-1]["time"] / 1000 - time.time() - jump) < HOUR
        assert states(berth) == expected and 0 < cpu_hours(berth) < 1
    assert [round(event["by"] / 1000 / DAY) for event in berth.history("event.clock.jumped")] == [400, -400]
    assert berth.history()[0]["seq"] == 1


def test_an_outage_that_spans_a_reboot_counts_as_time_that_has_passed(berth, faults):
    faults.serve()
    one_ended_and_two_running(berth)
    berth.kill()
    anchor = berth.state_dir / "clock"
    anchor.write_text(anchor.read_text().rpartition(" ")[0] + " another-boot\n")
    faults.set("clock", 3 * HOUR)
    faults.serve()
    assert cpu_hours(berth) == pytest.approx(6, abs=0.1)


def test_a_jump_forwards_does_not_use_up_a_local_jobs_time_limit(berth, faults):
    berth.serve(env=faults.env)
    [job] = berth.submit("--time-limit", "1h", "--", "sh", "-c", "until [ -e go ]; do sleep 0.02; done")
    berth.until_state(job, "running")
    faults.set("clock", DAY)
    berth.run("wait", *berth.submit("-r", "cpu=0", "--", "true"))
    assert berth.job(job)["state"] == "running"
    berth.write("go", "")
    berth.until_state(job, "succeeded")


def test_a_jump_backwards_does_not_lengthen_a_local_jobs_time_limit(berth, faults):
    berth.serve(env=faults.env)
    set_back = f'sleep 0.2; ln -s -- {-DAY} "$0"; sleep {HOUR}'
    [job] = berth.submit("--time-limit", "1s", "--", "sh", "-c", set_back, faults.directory / "clock")
    assert "time limit" in str(berth.until_state(job, "failed"))


def test_the_hosts_timers_still_fire_after_the_clock_is_set_back(berth, faults):
    queue, local = team("b")
    faults.serve("-f", berth.write("b.yaml", [annotated(queue, **{"berth/min-runtime": "50ms"}), local]))
    faults.set("clock", -DAY)
    [job] = berth.submit("-q", "b", "--", "true")
    [matured] = berth.until(lambda: berth.history("event.job.matured"), "the minimum run time to end")
    [admitted] = berth.history("event.job.admitted")
    assert matured["job"] == job and matured["time"] >= admitted["time"] + 50
    berth.until(lambda: "keeps its own time" in berth.log(), "the warning")
