"""Copying a live journal, and starting from the copy."""

import shutil


def test_a_backup_of_a_live_host_restores_its_jobs(berth):
    berth.serve("--executor", "simulated")
    kept = berth.submit("--hold", "--copies", 3, "--duration", "1s")
    berth.run("backup", "it's monday.db")
    berth.submit("--hold", "--duration", "1s")
    berth.stop()
    copy = berth.tmp / "it's monday.db"
    assert list(berth.tmp.glob("it's*")) == [copy] and copy.stat().st_mode & 0o777 == 0o600

    berth.state_dir.rename(berth.state_dir.with_name("old"))
    berth.state_dir.mkdir(mode=0o700)
    shutil.copy(copy, berth.state_dir / "journal.db")
    berth.serve("--executor", "simulated")
    assert [str(job["id"]) for job in berth.ask("request.job.list")["jobs"]] == kept
    berth.run("release", kept[0])
    berth.until_state(kept[0], "succeeded")


def test_a_backup_replaces_nothing_and_leaves_nothing_when_it_fails(berth):
    assert "journal.db" in berth.run("backup", "copy.db", check=False).stderr
    assert not list(berth.tmp.glob("copy*")) and not berth.state_dir.exists()
    berth.serve("--executor", "simulated")
    berth.stop()
    berth.write("copy.db", "mine")
    assert "exists already" in berth.run("backup", "copy.db", check=False).stderr
    assert [path.read_text() for path in berth.tmp.glob("copy*")] == ["mine"]
    assert "cannot write" in berth.run("backup", "nowhere/copy.db", check=False).stderr


def test_a_backup_names_the_other_files_that_a_restore_needs(berth):
    berth.serve("--executor", "simulated")
    (berth.state_dir / "revoked-keys").touch()
    warnings = berth.run("backup", "copy.db").stderr
    assert "revoked-keys" in warnings and "fleet-owner" not in warnings
