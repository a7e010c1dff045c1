"""Copying the state directory of a live host, and starting from the copy."""

from background import background
from cloud import GPU, on_demand
from harness import BINARY
from stores import is_shared, on_both, restore, sql
from test_sdk import files


@on_both
def test_a_backup_of_a_live_host_restores_its_jobs(berth):
    berth.serve("--executor", "simulated")
    kept = berth.submit("--hold", "--copies", 3, "--duration", "1s")
    berth.run("backup", "it's monday/")
    [lost] = berth.submit("--hold", "--duration", "1s")
    berth.stop()
    assert [path.name for path in berth.tmp.glob("it's*")] == ["it's monday"]

    restore(berth, "it's monday")
    berth.serve("--executor", "simulated")
    assert [job["id"] for job in berth.ask("request.job.list")["jobs"]] == kept
    berth.run("release", kept[0])
    berth.until_state(kept[0], "succeeded")
    berth.stop()
    berth.serve("--executor", "simulated")
    assert [bool(event.get("rewound")) for event in berth.history("event.host.started")] == [False, True, False]
    assert int(berth.submit("--hold", "--duration", "1s")[0]) > int(lost)


def test_a_backup_of_a_database_restores_to_sqlite(hosts, berth):
    leader, follower = hosts.serve(), hosts.serve()
    kept = leader.submit("--hold", "--duration", "1s")
    follower.run("backup", "-c", "berth.cfg", berth.state_dir)
    berth.serve("--executor", "simulated")
    assert [job["id"] for job in berth.ask("request.job.list")["jobs"]] == kept
    assert berth.history("event.host.started")[-1]["rewound"]


@on_both
def test_a_backup_taken_amid_submissions_has_every_job_that_was_acknowledged_before_it(berth):
    berth.serve("-c", berth.write("berth.cfg", "snapshot_events = 50;"), "--executor", "simulated")
    before = berth.submit("--hold", "--copies", 200, "--duration", "1s")
    config = ("-c", "shared.cfg") if is_shared(berth) else ()
    with background(berth, BINARY, "backup", *config, "copy") as backup:
        during = [job for _ in range(10) for job in berth.submit("--hold", "--copies", 20, "--duration", "1s")]
        assert backup.wait() == 0, backup.err()
    berth.stop()
    restore(berth, "copy")
    berth.serve("--executor", "simulated")
    kept = [job["id"] for job in berth.ask("request.job.list")["jobs"]]
    assert kept == (before + during)[:len(kept)] and len(kept) >= len(before) and len(kept) % 20 == 0


@on_both
def test_a_local_job_that_was_running_runs_again_after_a_restore(berth):
    berth.serve("-c", berth.write("berth.cfg", 'start_backoff = "1ms";'))
    [job] = berth.submit("--", "sh", "-c", 'until [ -e go ]; do sleep 0.02; done; echo "attempt $BERTH_ATTEMPT"')
    berth.until_state(job, "running")
    berth.run("backup", "copy")
    berth.write("go", "")
    berth.until_state(job, "succeeded")
    berth.stop()
    restore(berth, "copy")
    berth.serve("-c", "berth.cfg")
    berth.until_state(job, "succeeded")
    assert berth.run("logs", job).stdout == "attempt 2\n"


@on_both
def test_a_restored_host_keeps_its_machines_and_ends_those_that_it_has_forgotten(berth, cloud):
    def run_on_a_machine():
        return berth.until_state(*berth.submit("-q", "main", "-r", f"{GPU}=8"), "running")["id"]

    cloud.serve([on_demand()])
    job = run_on_a_machine()
    [known] = cloud.ec2.live()
    berth.run("backup", "copy")
    run_on_a_machine()
    cloud.until_live(2)
    berth.stop()
    restore(berth, "copy")
    cloud.start()
    assert cloud.until_live(1) == [known] and berth.job(job)["state"] == "running"


@on_both
def test_a_revoked_key_stays_revoked_after_a_restore(berth):
    public = berth.run("keygen", "ann").stdout.strip()
    berth.write("keys.cfg", f'keys = ({{ name = "ann"; public = "{public}"; role = "observer"; }});')
    options = "-c", berth.write("berth.cfg", 'bus = { keys = "keys.cfg"; };'), "--executor", "simulated"
    berth.serve(*options)
    berth.run("key", "revoke", "ann")
    berth.run("backup", "copy")
    berth.stop()
    restore(berth, "copy")
    berth.serve(*options)
    assert [key["revoked"] for key in berth.ask("request.key.list")["keys"]] == [True]


@on_both
def test_a_backup_is_private_and_holds_what_plugins_keep_but_no_logs(berth):
    berth.serve()
    berth.run("wait", *berth.submit("--", "echo", "hello"))
    (berth.state_dir / "slurm").mkdir()
    for name in ("kubernetes-host-id", "slurm/7"):
        (berth.state_dir / name).write_text(name)
    berth.run("backup", "copy")
    copy = berth.tmp / "copy"
    assert files(copy) == {"journal.db", "clock", "kubernetes-host-id", "slurm/7"}
    assert (copy / "slurm/7").read_text() == "slurm/7"
    assert not any(path.stat().st_mode & 0o077 for path in (copy, *copy.rglob("*")))


@on_both
def test_a_backup_replaces_nothing_and_leaves_nothing_when_it_fails(berth):
    def refusal(name, **env):
        result = berth.run("backup", name, check=False, env=env)
        assert result.returncode == 1
        return result.stderr

    assert ("has no journal" if is_shared(berth) else "set BERTH_STATE_DIR") in refusal("copy")
    assert not list(berth.tmp.glob("copy*")) and not berth.state_dir.exists()
    berth.serve("--executor", "simulated")
    berth.stop()
    assert "BERTH_CONNECT names a host" in refusal("copy", BERTH_CONNECT="tcp://127.0.0.1:1")
    berth.write("copy", "mine")
    assert "exists already" in refusal("copy")
    assert "cannot write" in refusal("nowhere/copy")
    assert "inside the state directory" in refusal(berth.state_dir / "copy")
    sql(berth, "UPDATE batches SET data = substr(data, 2)")
    assert "is damaged" in refusal("copy2")
    assert [path.read_text() for path in berth.tmp.glob("copy*")] == ["mine"]
