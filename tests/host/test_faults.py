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


@pytest.mark.parametrize("fault, cause", [("full", "disk is full"), ("sync", "disk I/O error")])
def test_a_failing_disk_stops_the_host_before_it_acknowledges_and_loses_nothing(berth, faults, fault, cause):
    faults.serve()
    two_running_and_one_waiting(berth)
    before, history = states(berth), berth.history()
    client = berth.dealer()
    client.send_multipart([b"request.host.status", msgpack.packb({})])
    receive(client)

    faults.set(fault)
    client.send_multipart([b"request.job.submit", msgpack.packb(submission("once"))])
    assert exit_status(berth) == 1
    assert not client.poll(100)
    client.close()
    assert f"journal.db: {cause}" in berth.log().replace("database or ", "")
    assert "no acknowledged job is lost" in berth.log()

    refused = berth.run("serve", "--executor", "simulated", env=faults.env, check=False)
    assert refused.returncode == 1 and "journal.db" in refused.stderr

    faults.set(fault, 0)
    faults.serve()
    assert before.items() <= states(berth).items()
    assert berth.history()[:len(history)] == history
    # The write may have reached the disk although its sync failed. The key makes it one job either way.
    [job] = berth.ask("request.job.submit", submission("once"))["jobs"]
    assert states(berth) == {**before, job: "pending"}


@pytest.mark.parametrize("fault, cause", [("full", "No space left"), ("sync", "disk I/O error")])
def test_a_backup_to_a_failing_disk_says_so_and_leaves_no_copy(berth, faults, fault, cause):
    faults.serve()
    berth.stop()
    faults.set(fault)
    result = berth.run("backup", "copy", env=faults.env, check=False)
    assert result.returncode == 1 and not list(berth.tmp.glob("copy*"))
    assert cause in result.stderr


@pytest.mark.parametrize("mode", [[], ["--isolate"]], ids=["one process", "isolated"])
@pytest.mark.parametrize("jump", [-DAY, DAY], ids=["backwards", "forwards"])
def test_jobs_are_kept_and_admitted_across_a_jump_of_the_clock(berth, faults, jump, mode):
    faults.serve(*mode)
    first, second, third = two_running_and_one_waiting(berth)
    faults.set("clock", jump)
    berth.ask("request.job.cancel", {"jobs": [first]})
    berth.until_state(third, "running")
    berth.until_state(first, "cancelled")

    berth.kill()
    faults.serve(*mode)
    assert states(berth) == {first: "cancelled", second: "running", third: "running"}
    times = [event["time"] for event in berth.history()]
    assert times == sorted(times)
    assert (times[-1] / 1000 > time.time() + HOUR) == (jump > 0)


def test_a_jump_past_the_retention_forgets_only_ended_jobs_and_says_so(berth, faults):
    faults.serve()
    first, second, third = two_running_and_one_waiting(berth)
    berth.ask("request.job.cancel", {"jobs": [first]})
    berth.until_state(third, "running")
    berth.until_state(first, "cancelled")
    [fourth] = berth.submit("-q", "a", "--", "true")

    faults.set("clock", 30 * DAY)
    berth.until(lambda: first not in states(berth), "the ended job to be forgotten")
    assert [event["job"] for event in berth.history("event.job.forgotten")] == [first]
    assert states(berth) == {second: "running", third: "running", fourth: "pending"}


def test_a_span_is_measured_on_the_wall_clock(berth, faults):
    faults.serve()
    [job] = berth.submit("-q", "a", "--duration", "2h", "--", "true")
    berth.until_state(job, "running")
    faults.set("clock", 3 * HOUR)
    berth.until_state(job, "succeeded")


def test_a_jump_forwards_does_not_use_up_a_local_jobs_time_limit(berth, faults):
    berth.serve(env=faults.env)
    [job] = berth.submit("--time-limit", "1h", "--", "sh", "-c", "until [ -e go ]; do sleep 0.02; done")
    berth.until_state(job, "running")
    faults.set("clock", DAY)
    berth.run("wait", *berth.submit("-r", "cpu=0", "--", "true"))
    assert berth.history()[-1]["time"] / 1000 > time.time() + HOUR and berth.job(job)["state"] == "running"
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
    berth.until(lambda: "behind the journal" in berth.log(), "the warning")
