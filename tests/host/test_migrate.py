"""Moving a journal between SQLite and PostgreSQL, and keeping the database's password secret."""

import contextlib
import gzip
import itertools
import json
import shutil
import signal
from pathlib import Path

import pytest
from fixtures.make_journal import HERE, serve, views
from harness import flavor, team
from stores import sql
from test_faults import Faults
from test_released import JOURNALS, cut_to

QUEUE = 'queues = ({ name = "default"; quota = "cpu=2"; }); snapshot_events = 20;'
SIMULATED = "--executor", "simulated"
COLUMNS = {"batches": "first_seq, last_seq, time, position", "snapshot": "seq, part", "records": "id",
           "usage": "seq, time, whole"}


def migrate(host, to):
    host.run("migrate", "-c", "berth.cfg", "--to", to)


def refusal(host, *args):
    result = host.run(*args, check=False)
    assert result.returncode == 1
    return result.stderr


def refused_move(host, to):
    return refusal(host, "migrate", "-c", "berth.cfg", "--to", to)


def serve_file(host):
    host.serve("-c", host.write("file.cfg", QUEUE), *SIMULATED)


def serve_database(host):
    host.serve("-c", "berth.cfg", *SIMULATED)


def hold(host):
    return host.submit("--hold", "--", "true")[0]


def ids(host):
    return [job["id"] for job in host.ask("request.job.list")["jobs"]]


def rewinds(host):
    return sum(bool(event.get("rewound")) for event in host.history("event.host.started"))


@pytest.fixture
def host(hosts):
    """A stopped host with job 1 in SQLite, whose berth.cfg names an empty database."""
    instance = hosts.add(QUEUE)
    serve_file(instance)
    hold(instance)
    instance.stop()
    return instance


def rows(host):
    return {table: sql(host, f"SELECT {columns}, checksum, data FROM {table} ORDER BY 1, 2")
            for table, columns in COLUMNS.items()}


def test_a_journal_goes_there_and_back_whole_and_only_one_place_serves_it(hosts, host):
    serve_file(host)
    host.run("wait", *host.submit("--copies", 30, "--duration", "5ms"))
    history = host.history()
    host.kill()
    crashed = host.state_dir.with_name("crashed")
    shutil.copytree(host.state_dir, crashed, ignore=shutil.ignore_patterns("*.sock", "*.reserve"))
    before = rows(host)
    shutil.copytree(crashed, host.state_dir, dirs_exist_ok=True)  # Reading has folded the log into the file.
    assert all(before.values())

    for to in "postgresql", "postgresql", "sqlite", "sqlite":
        migrate(host, to)
    assert rows(host) == before
    assert "is a journal in SQLite" in refusal(host, "serve", "-c", "berth.cfg")
    other = hosts.add()
    assert "has been moved" in refusal(other, "serve", "-c", "berth.cfg")
    assert "has been moved" in refused_move(other, "sqlite")

    serve_file(host)
    jobs = ["1", hold(host)]
    host.stop()
    migrate(host, "postgresql")
    assert "is in PostgreSQL" in refusal(host, "serve")
    assert len(list(host.state_dir.glob("journal.db*"))) == len(list(host.state_dir.glob("journal.db.migrated-*"))) == 2
    serve_database(other)
    assert other.history()[:len(history)] == history
    assert ids(other) == jobs == ["1", "32"] and hold(other) == "33" and not rewinds(other)


@pytest.mark.parametrize("name", JOURNALS)
def test_a_released_journal_opens_whole_after_a_move_either_way(hosts, name):
    recorded = json.loads((HERE / f"{name}.json").read_text())
    host = hosts.add()
    journal = (host.tmp / "berth.cfg").read_text()
    host.state_dir.mkdir(mode=0o700)
    (host.state_dir / "journal.db").write_bytes(gzip.decompress((HERE / f"{name}.db.gz").read_bytes()))
    for to, settings in ("postgresql", journal), ("sqlite", ""):
        host.write("berth.cfg", journal)
        migrate(host, to)
        serve(host, settings=settings + JOURNALS[name][1])
        current = views(host)
        del current["history"][len(recorded["history"]):]
        assert cut_to(recorded, current) == recorded and not rewinds(host)
        host.stop()


def test_the_files_beside_the_journal_reach_whichever_host_comes_first(hosts, host):
    (host.state_dir / "mine").mkdir()
    (host.state_dir / "mine/notes").write_bytes(b"\0\xff")
    (host.state_dir / "empty").touch()
    migrate(host, "postgresql")
    other = hosts.serve()
    other.stop()
    last = hosts.add()
    migrate(last, "sqlite")
    for each in other, last:
        assert (each.state_dir / "mine/notes").read_bytes() == b"\0\xff" and (each.state_dir / "empty").exists()
        assert not (each.state_dir / "mine/notes").stat().st_mode & 0o077


def test_nothing_moves_under_a_host_or_onto_a_journal(hosts, host):
    serve_file(host)
    assert "already running" in refused_move(host, "postgresql")
    host.stop()
    assert "has no journal" in refused_move(hosts.add(), "sqlite")
    leader = hosts.serve()
    assert "has a journal already" in refused_move(host, "postgresql")
    assert "exists already" in refused_move(host, "sqlite")
    assert f"{leader.state_dir} leads" in refused_move(hosts.add(), "sqlite")
    assert "is a journal in SQLite" in refusal(host, "serve", "-c", "berth.cfg")
    leader.stop()
    assert "has a journal already" in refused_move(host, "postgresql")
    migrate(leader, "sqlite")
    assert "has a journal already" in refused_move(host, "postgresql")
    assert "names no database" in refusal(host, "migrate", "-c", "file.cfg", "--to", "postgresql")
    serve_file(host)
    assert ids(host) == ["1"]


def test_a_copy_that_differs_is_not_used(hosts, host):
    stranger = hosts.add()
    stranger.state_dir.mkdir()
    assert "no journal in SQLite" in refused_move(stranger, "postgresql")  # The tables are there now.
    hosts.sql("CREATE FUNCTION drop_it() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;"
              "CREATE TRIGGER leak BEFORE INSERT ON berth_records FOR EACH ROW EXECUTE FUNCTION drop_it()")
    assert "does not hold what was written" in refused_move(host, "postgresql")
    assert hosts.sql("SELECT count(*) FROM berth_batches") == "0"
    serve_file(host)
    assert ids(host) == ["1"]


def test_a_journal_that_has_lost_its_end_is_not_moved(host):
    sql(host, "DELETE FROM batches WHERE last_seq = (SELECT max(last_seq) FROM batches)")
    assert "missing from its end" in refused_move(host, "postgresql")


def test_a_move_that_loses_its_connection_is_finished_by_the_next(hosts):
    host = hosts.add(QUEUE, relayed=True)
    serve_file(host)
    hold(host)
    host.stop()
    host.relay.swallow = b"INSERT INTO berth_records"
    refused_move(host, "postgresql")
    serve_file(host)
    host.stop()
    migrate(host, "postgresql")
    host.relay.swallow = b"SET moved_to = $1"
    refused_move(host, "sqlite")
    assert "is in PostgreSQL" in refusal(host, "serve")
    migrate(host, "sqlite")
    serve_file(host)
    assert ids(host) == ["1"] and not rewinds(host)


@pytest.mark.parametrize("to", ["postgresql", "sqlite"])
def test_a_move_that_is_killed_at_any_step_leaves_one_journal_and_can_be_run_again(hosts, host, to):
    """It dies before and after each of its renames in turn, which lie on both sides of the commit."""
    back = "sqlite" if to == "postgresql" else "postgresql"
    if to == "sqlite":
        migrate(host, back)
    faults = Faults(host)
    for step in itertools.count(1):
        faults.set("death", step)
        result = host.run("migrate", "-c", "berth.cfg", "--to", to, check=False, env=faults.env)
        if not result.returncode:
            break
        assert not result.stderr
        database_serves = hosts.sql("SELECT last_seq > 0 AND moved_to = '' FROM berth_host") == "t"
        mark = (host.state_dir / "journal.mark").read_text()
        file_serves = (host.state_dir / "journal.db").exists() and " " not in mark
        assert not (database_serves and file_serves)
        migrate(host, to)
        migrate(host, back)
    assert step > 4
    (serve_database if to == "postgresql" else serve_file)(host)
    assert ids(host) == ["1"] and hold(host) == "2" and not rewinds(host)


def test_a_former_follower_knows_the_journal_again_in_another_database(hosts):
    first, second = hosts.serve(QUEUE), hosts.serve(QUEUE)
    hold(first)
    second.until(lambda: ids(second), "the follower to catch up")
    second.stop()
    first.stop()
    migrate(first, "sqlite")
    elsewhere = hosts.server.address(hosts.server.new_database())
    for each in first, second:
        each.write("berth.cfg", f'journal = "{elsewhere}";')
    migrate(first, "postgresql")
    serve_database(second)
    assert hold(second) == "2" and not rewinds(second)


@pytest.mark.parametrize("to", ["postgresql", "sqlite"])
def test_the_file_that_a_move_left_behind_has_gone_back_in_time(hosts, host, to):
    migrate(host, "postgresql")
    serve_database(host)
    lost = hold(host)
    host.stop()
    next(host.state_dir.glob("journal.db.migrated-*")).rename(host.state_dir / "journal.db")
    (host.state_dir / "journal.mark").unlink()
    if to == "postgresql":
        host.write("berth.cfg", f'journal = "{hosts.server.address(hosts.server.new_database())}";')
        migrate(host, to)
    (serve_database if to == "postgresql" else serve_file)(host)
    assert ids(host) == ["1"] and rewinds(host) == 1 and int(hold(host)) > int(lost)


def test_a_file_that_is_older_than_its_directory_has_seen_has_gone_back_in_time(hosts, host):
    older = (host.state_dir / "journal.db").read_bytes()
    migrate(host, "postgresql")
    serve_database(host)
    host.stop()
    (host.state_dir / "journal.db").write_bytes(older)
    host.write("berth.cfg", f'journal = "{hosts.server.address(hosts.server.new_database())}";')
    migrate(host, "postgresql")
    serve_database(host)
    assert ids(host) == ["1"] and rewinds(host) == 1


def test_commands_that_read_the_file_say_what_to_do_on_a_shared_journal(hosts):
    host = hosts.serve(QUEUE)
    host.run("wait", *host.submit("--duration", "1ms"))
    assert "pass -c" in refusal(host, "backup", "copy")
    assert "berth backup -c" in refusal(host, "simulate", "--trace", host.state_dir)
    host.run("backup", "-c", "berth.cfg", "copy", env={"BERTH_STATE_DIR": str(host.tmp / "none")})
    host.run("simulate", "--trace", "copy")


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            yield path.read_bytes()


@pytest.mark.parametrize("way", ["variable", "file", "address"])
def test_the_password_is_in_no_log_event_command_line_or_job(hosts, way):
    host, secret = hosts.add(), f"only-{hosts.server.port}-{way}"
    hosts.sql(f"ALTER ROLE {hosts.database} PASSWORD '{secret}'")
    address = hosts.server.address(hosts.database)
    del host.env["PGPASSWORD"]
    Path(host.write("pgpass", f"*:*:*:*:{secret}\n")).chmod(0o600)
    env = {"variable": {"PGPASSWORD": secret}, "file": {"PGPASSFILE": str(host.tmp / "pgpass")}}.get(way, {})
    if way == "address":
        address = address.replace("@", f":{secret}@")
    container = {"name": "main", "command": ["env"], "resources": {"requests": {"cpu": "1m"}}}
    job = {"apiVersion": "batch/v1", "kind": "Job",
           "metadata": {"name": "env", "labels": {"kueue.x-k8s.io/queue-name": "default"}},
           "spec": {"template": {"spec": {"containers": [container]}}}}
    host.write("berth.cfg", f'journal = "{address}";')
    files = host.write("job.yaml", [flavor(), *team("default"), job])
    host.serve("-c", "berth.cfg", "-f", files, "--isolate", "--log-level", "debug", env=env)
    host.run("wait", "1", *host.submit("--", "env"))
    host.write("berth.cfg", f'journal = "{address}?connect_timeout=9";')
    host.host.send_signal(signal.SIGHUP)
    host.until(lambda: "reloaded" in host.log(), "the reload")
    backup = host.run("backup", "-c", "berth.cfg", "copy", env=env)

    outputs = [host.run("logs", job).stdout for job in (1, 2)]
    assert all("BERTH_JOB_ID" in output for output in outputs)
    texts = [*outputs, host.log(), backup.stdout, backup.stderr, host.history(), host.status(), host.json("plugins")]
    files = [path.read_bytes() for folder in (host.state_dir, host.tmp / "copy")
             for path in folder.glob("*") if path.is_file()]
    assert not [text for text in texts if secret in str(text)]
    pids = {host.pid, *(plugin["pid"] for plugin in host.json("plugins"))}
    environments = [Path(f"/proc/{pid}/environ").read_bytes() for pid in pids]
    assert not any(secret.encode() in content for content in [*files, *command_lines(), *environments])
