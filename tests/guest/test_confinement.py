"""What holds a pod to its request, on a kernel with cgroup v2. The GPUs are device files with no driver behind them."""

import os
import pwd
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from local_jobs import NOTE_CHILD, NOTE_SELF, is_dead, log, pid_of, serve, shell, shim_of

GPU = "nvidia.com/gpu"
QUOTA = {"cpu": 9, "memory": "1Gi", GPU: 3, "amd.com/gpu": 1}
TOP = Path("/sys/fs/cgroup")
# A program that touches so many MiB.
EAT = "dd if=/dev/zero of=/dev/null bs={}M count=1"
AS_ANN = ["setpriv", "--reuid=ann", "--regid=ann", "--clear-groups"]


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def cgroup_of(pid):
    return TOP / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def give_to_ann(berth):
    berth.state_dir.mkdir(mode=0o700)
    for path in (berth.state_dir.parent, berth.state_dir, berth.tmp):
        shutil.chown(path, "ann", "ann")
    for path in berth.tmp.parents[:2]:
        path.chmod(0o755)


def as_ann(berth, *args):
    command = [*AS_ANN, "berth", *map(str, args)]
    return subprocess.check_output(command, env=berth.env, cwd=berth.tmp, text=True).split()


@pytest.fixture
def swap():
    Path("/sys/block/zram0/disksize").write_text("512M")
    run("mkswap", "/dev/zram0")
    run("swapon", "/dev/zram0")
    yield
    run("swapoff", "/dev/zram0")


def test_a_pod_past_its_memory_is_killed_whole_despite_swap_and_that_is_reported(berth, swap):
    serve(berth, quota=QUOTA)
    modest = shell(berth, EAT.format(20), "-r", "cpu=1,memory=64Mi")
    greedy = shell(berth, f"{EAT.format(100)}; echo survived", "-r", "cpu=1,memory=64Mi")
    job = berth.until_state(greedy, "failed")
    assert job["out_of_memory"] and job["exit_code"] == 137 and "out of memory" in job["reason"]
    assert "64.0 MiB" in job["reason"] and "survived" not in log(berth, greedy)
    job = berth.until_state(modest, "succeeded")
    assert 20 << 20 <= job["peak_memory"] < 64 << 20 and job["cpu_time"] > 0 and not job.get("out_of_memory")
    assert not berth.until_state(shell(berth, "kill -9 $$"), "failed").get("out_of_memory")
    assert "not enforced" not in berth.log()
    berth.kill()
    serve(berth, quota=QUOTA)
    assert berth.job(greedy)["out_of_memory"] and berth.job(modest)["peak_memory"] == job["peak_memory"]


def test_each_pod_has_a_cgroup_weighted_by_its_cpus_until_it_ends(berth):
    serve(berth, quota=QUOTA)
    small = shell(berth, f"{NOTE_SELF}; exec sleep 600", "-r", "cpu=0.5", "--pods", 2)
    large = shell(berth, f"{NOTE_SELF}; exec sleep 600", "-r", "cpu=4")
    groups = [cgroup_of(pid_of(berth, id, rank=rank)) for id, rank in ((small, 0), (small, 1), (large, 0))]
    assert len(set(groups)) == 3
    assert [int((group / "cpu.weight").read_text()) for group in groups] == [5, 5, 40]
    berth.run("cancel", small, large)
    berth.until_state(small, "cancelled"), berth.until_state(large, "cancelled")
    assert not any(group.exists() for group in groups)


def test_a_pod_can_open_only_its_own_gpus(berth):
    devices = {"nvidia0": (195, 0), "nvidia1": (195, 1), "nvidia2": (195, 2), "nvidiactl": (195, 255), "kfd": (240, 0)}
    for name, numbers in devices.items():
        os.mknod(f"/dev/{name}", stat.S_IFCHR | 0o666, os.makedev(*numbers))
    berth.env["STAND_IN_GPUS"] = "3"
    serve(berth, quota=QUOTA)
    # Without a driver, an open that is allowed fails with another error.
    script = f"for name in {' '.join(devices)} null; do cat /dev/$name 2>&1 | grep -q permitted || echo $name; done"

    def allowed(request, pods=1):
        id = shell(berth, script, "-r", request, "--pods", pods)
        berth.until_state(id, "succeeded")
        return [log(berth, id, rank=rank) for rank in range(pods)]

    assert allowed("cpu=1") == [["nvidiactl", "null"]]
    assert allowed(f"{GPU}=1", 2) == [["nvidia2", "nvidiactl", "null"], ["nvidia1", "nvidiactl", "null"]]
    assert allowed(f"{GPU}=2") == [["nvidia1", "nvidia2", "nvidiactl", "null"]]
    assert allowed("amd.com/gpu=1") == [["nvidiactl", "kfd", "null"]]


def test_what_has_shed_every_mark_dies_with_its_cgroup_when_the_shim_is_killed(berth):
    serve(berth, quota=QUOTA)
    daemon = f"(setsid env -i prlimit --locks=unlimited sleep 600 & {NOTE_CHILD}); echo $$ > leader"
    id = shell(berth, f"[ $BERTH_ATTEMPT = 2 ] && exit; {daemon}; exec sleep 600")
    child = pid_of(berth, id)
    berth.until(lambda: Path(f"/proc/{child}/comm").read_text() == "sleep\n")
    group, leader = cgroup_of(child), berth.tmp / "leader"
    os.kill(shim_of(int(berth.until(lambda: leader.exists() and leader.read_text()))), signal.SIGKILL)
    berth.until_state(id, "succeeded")
    assert is_dead(child) and not group.exists()


def test_cgroups_can_be_turned_off(berth):
    berth.env["BERTH_CGROUPS"] = "off"
    serve(berth, quota=QUOTA)
    assert cgroup_of(pid_of(berth, shell(berth, f"{NOTE_SELF}; exec sleep 600"))) == cgroup_of(berth.pid)
    assert berth.log().count("not enforced") == 1


@pytest.mark.parametrize("user", ["root", "ann"])
def test_under_the_unit_a_job_outlives_restarts_and_that_of_a_root_host_stays_confined(berth, user):
    if user == "ann":
        give_to_ann(berth)
    Path("/etc/berth").mkdir(exist_ok=True)
    Path("/etc/berth/berth.cfg").write_text("")
    more = Path("/etc/systemd/system/berth.service.d/test.conf")
    more.parent.mkdir(exist_ok=True)
    more.write_text(f"[Service]\nUser={user}\nEnvironment=BERTH_STATE_DIR={berth.state_dir}\n")
    run("systemctl", "daemon-reload")
    run("systemctl", "start", "berth")
    try:
        os.mkfifo(berth.tmp / "fifo")
        (berth.tmp / "fifo").chmod(0o666)
        args = ("-r", "cpu=1,memory=64Mi", "--", "sh", "-c", f"{NOTE_SELF}; : < fifo; {EAT.format(100)}")
        (id,) = as_ann(berth, "submit", *args) if user == "ann" else berth.submit(*args)
        pid = pid_of(berth, id)
        assert Path(f"/proc/{pid}").stat().st_uid == pwd.getpwnam(user).pw_uid
        for command in ("restart", "daemon-reload", "stop", "start"):
            run("systemctl", command, *["berth"] * (command != "daemon-reload"))
            assert user == "ann" or (cgroup_of(pid) / "memory.max").read_text() == f"{64 << 20}\n", command
        (berth.tmp / "fifo").write_text("")
        job = berth.until_state(id, "failed" if user == "root" else "succeeded")
        assert (bool(job.get("out_of_memory")), job["attempts"]) == (user == "root", 1)
        assert user == "root" or "DelegateSubgroup=host" in run("journalctl", "--no-pager", "-u", "berth")
    finally:
        run("systemctl", "stop", "berth")
        print(run("journalctl", "--no-pager", "-u", "berth"))


@pytest.mark.parametrize("name, subgroup", [("lent.scope", ""), ("lent.service", "host")])
def test_a_host_that_is_not_root_confines_pods_within_a_cgroup_that_is_delegated_to_it(berth, name, subgroup):
    give_to_ann(berth)
    (TOP / name / subgroup).mkdir(parents=True)
    run("chown", "-R", "ann", TOP / name)
    os.setxattr(TOP / name, "user.delegate", b"1")
    berth.serve(under=["sh", "-c", f'echo $$ > {TOP / name / subgroup}/cgroup.procs && exec "$@"', "sh", *AS_ANN])
    script = f"cat /proc/self/cgroup; {EAT.format(100)}"
    (id,) = as_ann(berth, "submit", "-r", "cpu=1,memory=64Mi", "--", "sh", "-c", script)
    assert berth.until_state(id, "failed")["out_of_memory"]
    assert log(berth, id)[0].startswith(f"0::/{name}/job-")
    assert "not enforced: its access to GPUs" in berth.log()


def test_in_a_container_jobs_run_and_the_machine_has_no_more_than_its_cgroup_allows(berth):
    box = TOP / "box"
    box.mkdir()
    (TOP / "cgroup.subtree_control").write_text("+cpu +memory")
    (box / "cpu.max").write_text("50000 100000")
    (box / "memory.max").write_text("256M")
    enter = f'echo $$ > {box}/cgroup.procs && exec unshare --cgroup --mount "$@"'
    mount = f'umount {TOP} && mount -t cgroup2 none {TOP} && exec "$@"'
    berth.serve(under=["sh", "-c", enter, "sh", "sh", "-c", mount, "sh"])
    assert berth.json("nodes")[0]["capacity"] == {"cpu": 1000, "memory": 256 << 20}
    assert "not enforced: its memory and its CPU" in berth.log()
    berth.until_state(shell(berth, "true"), "succeeded")


def test_at_the_limit_on_processes_jobs_wait_and_no_gang_starts_in_part(berth):
    give_to_ann(berth)
    config = berth.write("berth.cfg", "max_failed_starts = 1;")
    berth.serve("-c", config, under=["prlimit", "--nproc=30", *AS_ANN])
    assert "not delegated" in berth.log()
    os.mkfifo(berth.tmp / "fifo")
    (berth.tmp / "fifo").chmod(0o666)
    ids = as_ann(berth, "submit", "-r", "cpu=0", "--pods", 3, "--copies", 10, "--", "sh", "-c", "echo ran; : < fifo")
    berth.until(lambda: "jobs wait to start" in berth.log(), "jobs to wait")
    with open(berth.tmp / "fifo", "r+b", buffering=0):
        berth.run("wait", *ids)
    assert [log(berth, id, rank=rank) for id in ids for rank in range(3)] == [["ran"]] * 30
    assert not berth.history("event.job.requeued")


def test_a_job_runs_on_when_the_disk_of_its_log_is_full_and_the_log_says_what_is_missing(berth):
    logs = berth.state_dir / "logs"
    serve(berth)
    run("mount", "-t", "tmpfs", "-o", "size=64k", "none", logs)
    try:
        id = shell(berth, "seq 100000")
        berth.until_state(id, "succeeded")
        shown = berth.run("logs", id).stdout
        assert shown.startswith("1\n2\n") and shown.endswith(" bytes of output were not kept]\n")
    finally:
        run("umount", "-l", logs)


def test_a_command_that_enters_a_pod_is_in_its_cgroup(berth):
    serve(berth, quota=QUOTA)
    id = shell(berth, f"{NOTE_SELF}; exec sleep 9999", "--pods", 2)
    berth.until_state(id, "running")
    inside = berth.run("exec", id, "--pod", 1, "--", "cat", "/proc/self/cgroup").stdout
    assert TOP / inside.strip().removeprefix("0::/") == cgroup_of(pid_of(berth, id, rank=1)) != TOP
