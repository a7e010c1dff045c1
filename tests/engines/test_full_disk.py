"""A real file system that fills up: a small tmpfs, in the mount namespace that isolate.sh has made."""

import errno
import subprocess

import pytest


@pytest.fixture
def disk(berth):
    berth.state_dir.mkdir(mode=0o700, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "disk", berth.state_dir], check=True)
    yield berth.state_dir
    (berth.state_dir / "hog").unlink(missing_ok=True)
    berth.stop()
    subprocess.run(["umount", "-l", berth.state_dir], check=True)


def fill(disk):
    with pytest.raises(OSError) as failure, (disk / "hog").open("ab", buffering=0) as hog:
        while True:
            hog.write(bytes(4096))
    assert failure.value.errno == errno.ENOSPC


def submit_until_refused(berth, disk):
    jobs = []
    while len(jobs) < 100:
        fill(disk)
        result = berth.run("submit", "--", "true", check=False)
        if result.returncode:
            assert "disk is full" in result.stderr
            return jobs
        jobs += result.stdout.split()
    raise AssertionError("a full disk took every job")


def test_a_full_disk_refuses_new_work_records_what_ends_and_resumes(berth, disk):
    berth.serve("--executor", "simulated")
    [running] = berth.submit("--", "true")
    berth.until_state(running, "running")
    pid, taken = berth.pid, submit_until_refused(berth, disk)

    fill(disk)
    berth.run("cancel", running)
    berth.until_state(running, "cancelled")
    assert berth.status()["disk_full"] and berth.status()["epoch"] == 1

    (disk / "hog").unlink()
    berth.until(lambda: not berth.status()["disk_full"], "the host to resume")
    berth.run("wait", *berth.submit("-r", "cpu=0", "--duration", "1ms", "--", "true"))
    assert berth.pid == pid and set(taken) <= {job["id"] for job in berth.json("jobs", "--all")}


def test_a_host_starts_on_a_full_disk(berth, disk):
    berth.serve("--executor", "simulated")
    [job] = berth.submit("--", "true")
    berth.stop()
    fill(disk)
    berth.serve("--executor", "simulated")
    assert berth.status()["disk_full"] and berth.job(job)["state"] != "cancelled"
    assert not submit_until_refused(berth, disk)
