"""Hosts that share a journal in PostgreSQL: one leads, and the others take over."""

import contextlib
import signal

import msgpack
import pytest
from harness import receive
from local_jobs import NOTE_SELF, is_dead, pid_of, shell
from postgres import PASSWORD, Hosts, Postgres, leads, until_follows, until_leads
from test_faults import DAY, Faults
from test_security import needs_root

QUEUE = 'queues = ({ name = "default"; quota = "cpu=2"; });'
PODS = {"name": "main", "count": 1, "requests": {"cpu": 1000}}
JOB = {"spec": {"namespace": "default", "queue": "default", "pod_sets": [PODS]}}


@pytest.fixture
def own(tmp_path):
    """Hosts on a server that the test may stop."""
    instance = Hosts(tmp_path, Postgres())
    yield instance
    try:
        instance.close()
    finally:
        instance.server.close()


def submit(host, **more):
    return host.ask("request.job.submit", {"submissions": [JOB], **more})["jobs"][0]


def states(host):
    return {job["id"]: job["state"] for job in host.ask("request.job.list", {"all": True})["jobs"]}


def until_it_has(host, jobs):
    """A host closes its sockets for a moment when it loads its state anew."""
    def has():
        with contextlib.suppress(AssertionError):
            return list(states(host)) == jobs

    host.until(has, "the former leader to catch up")


def refusal(host):
    topic, body = host.request("request.job.submit", {"submissions": [JOB]})
    assert topic == "reply.error"
    return body


@pytest.mark.parametrize("snapshots", ["", "snapshot_events = 3; retained_bytes = 0;"], ids=["events", "snapshots"])
@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_follower_answers_reads_and_takes_over_with_all_that_was_acknowledged(hosts, end, snapshots):
    first = hosts.serve(QUEUE + snapshots)
    jobs = [submit(first, key="once")]
    second = hosts.serve(QUEUE + snapshots)
    jobs += [submit(first) for _ in range(20)]
    first.until_state(jobs[1], "running")
    second.until(lambda: states(second) == states(first), "the follower to catch up")
    assert second.status()["leader"].endswith(str(first.state_dir))
    assert refusal(second)["code"] == "not-leader" and str(first.state_dir) in refusal(second)["message"]
    before, epoch = states(first), first.status()["epoch"]

    getattr(first, end)()
    until_leads(second)
    assert states(second) == before and second.status()["epoch"] == epoch + 1
    assert submit(second, key="once") == jobs[0]
    second.run("cancel", jobs[0])
    second.until_state(jobs[2], "running")
    first.serve("-c", "berth.cfg", "--executor", "simulated")
    first.until(lambda: states(first) == states(second), "the former leader to catch up")
    assert not leads(first)


def test_a_leader_that_is_resumed_acknowledges_nothing_and_follows(hosts):
    first, second = hosts.serve(QUEUE), hosts.serve(QUEUE)
    socket = first.dealer()
    socket.send_multipart([b"request.host.status", msgpack.packb({})])
    receive(socket)
    first.host.send_signal(signal.SIGSTOP)
    socket.send_multipart([b"request.job.submit", msgpack.packb({"submissions": [{**JOB, "name": "stale"}]})])
    until_leads(second)
    fresh = submit(second)
    first.host.send_signal(signal.SIGCONT)
    until_follows(first)
    until_it_has(first, [fresh])
    assert not socket.poll(0) or receive(socket)[0] == "reply.error"
    assert [job["name"] for job in second.ask("request.job.list")["jobs"]] == ["job"]


def test_a_leader_that_is_cut_off_answers_reads_refuses_changes_and_is_replaced(hosts):
    first, second = hosts.serve(QUEUE, relayed=True), hosts.serve(QUEUE)
    kept = submit(first)
    first.relay.open.clear()
    assert refusal(first)["code"] in ("lost", "not-leader")
    until_follows(first)
    assert list(states(first)) == [kept] and "until the database is back" in refusal(first)["message"]
    until_leads(second)
    fresh = submit(second)
    first.relay.open.set()
    until_it_has(first, [kept, fresh])


def test_the_database_refuses_the_commit_of_a_former_leader(hosts):
    host = hosts.serve(QUEUE)
    epoch, commits = hosts.sql("SELECT epoch, commits FROM berth_host").split("|")
    host.stop()
    host.serve("-c", "berth.cfg", "--executor", "simulated")
    with pytest.raises(AssertionError, match="no longer leads"):
        hosts.sql(f"SELECT berth_fence({epoch}, rewound_at, commits, last_seq) FROM berth_host")


def test_a_commit_whose_answer_is_lost_is_made_once_and_acknowledged(hosts):
    host = hosts.serve(QUEUE, relayed=True)
    epoch = host.status()["epoch"]
    host.relay.swallow = b"the-lost-one"
    job = host.ask("request.job.submit", {"submissions": [{**JOB, "name": "the-lost-one"}]})["jobs"][0]
    host.until_state(job, "running")
    assert host.relay.swallow is None and host.status()["epoch"] == epoch
    assert [event["job"] for event in host.history("event.job.submitted")] == [job]


def test_a_long_commit_is_made_and_deposes_nobody(hosts):
    """The commit that completes a snapshot deletes old history, and so would that of each successor."""
    hosts.sql(f"ALTER ROLE {hosts.database} SET statement_timeout = '2s'")
    first, second = (hosts.serve(QUEUE + "snapshot_events = 30;") for _ in range(2))
    epoch = first.status()["epoch"]
    hosts.sql("CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
              " AS $$ BEGIN PERFORM pg_sleep(6.5); RETURN NULL; END $$;"
              "CREATE TRIGGER slow AFTER DELETE ON berth_batches EXECUTE FUNCTION dawdle()")
    jobs = first.submit("--hold", "--copies", 30)
    first.until(lambda: hosts.sql("SELECT snapshot_seq FROM berth_host") != "0" or "no longer" in first.log())
    hosts.sql("DROP TRIGGER slow ON berth_batches")
    assert leads(first) and first.status()["epoch"] == epoch
    until_it_has(second, jobs)


@pytest.mark.parametrize("table", ["berth_terms", "berth_batches"], ids=["the takeover", "an event"])
def test_when_the_database_has_no_room_a_host_says_so_and_later_leads(hosts, table):
    def is_told(host):
        with contextlib.suppress(AssertionError):
            return "takes writes again (the journal's database: No space left" in refusal(host)["message"]

    first, second = hosts.serve(QUEUE), hosts.serve(QUEUE)
    kept = submit(first)
    first.until_state(kept, "running")
    hosts.sql("CREATE FUNCTION overflow() RETURNS trigger LANGUAGE plpgsql"
              " AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;"
              f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION overflow()")
    first.stop()
    second.until(lambda: "No space left" in second.log() and is_told(second), "the cause")
    until_it_has(second, [kept])
    hosts.sql(f"DROP TRIGGER no_room ON {table}")
    until_leads(second)
    second.until_state(submit(second), "running")


def test_a_host_does_not_go_by_its_own_note_of_the_time_once_another_has_led(hosts):
    first, second = hosts.add(QUEUE), hosts.add(QUEUE)
    clocks = Faults(first)

    def lead(host, day):
        clocks.set("clock", day * DAY)
        host.serve("-c", "berth.cfg", "--executor", "simulated", env=clocks.env)
        until_leads(host)

    lead(first, 0)
    first.stop()
    anchor = first.state_dir / "clock"
    anchor.write_text(anchor.read_text().rpartition(" ")[0] + " another-boot\n")
    lead(second, 40)
    second.stop()
    lead(first, 41)
    assert not first.history("event.clock.jumped")


def test_failover_hands_over_only_if_another_host_follows(hosts, berth):
    first = hosts.serve(QUEUE)
    assert "no other host" in first.request("request.host.failover")[1]["message"]
    second = hosts.serve(QUEUE)
    job = submit(first)
    for old, new in (first, second), (second, first):
        old.ask("request.host.failover")
        until_leads(new)
        until_follows(old)
        old.until(lambda: str(new.state_dir) in old.status().get("leader", ""), "it to see the new leader")
        assert list(states(new)) == [job]
    berth.serve("--executor", "simulated")
    assert "SQLite" in berth.request("request.host.failover")[1]["message"]


@needs_root
def test_a_failover_that_would_start_local_jobs_again_takes_force(hosts):
    first = hosts.serve(QUEUE, executor="local")
    pid = pid_of(first, shell(first, f"[ $BERTH_ATTEMPT = 2 ] && exit; {NOTE_SELF}; exec sleep 600"))
    first.until_state("1", "running")
    elsewhere = ["unshare", "--uts", "sh", "-c", 'echo other >/proc/sys/kernel/hostname && exec "$@"', "sh"]
    second = hosts.add(QUEUE)
    second.serve("-c", "berth.cfg", under=elsewhere)
    assert "1 job runs on this machine" in first.run("failover", check=False).stderr
    assert "other:" in first.run("failover", "--force").stdout
    until_leads(second)
    assert second.until_state("1", "succeeded")["attempts"] == 2
    first.until(lambda: is_dead(pid), "the end of the first attempt")


def test_a_host_whose_files_are_refused_takes_over_without_them(hosts):
    first = hosts.serve(QUEUE)
    second = hosts.serve('cohorts = ({ name = "a"; parent = "b"; }, { name = "b"; parent = "a"; });')
    first.stop()
    second.until(lambda: "without applying its files" in second.log(), "the refusal")
    until_leads(second)
    second.until_state(submit(second), "running")


def test_while_the_database_is_away_reads_are_answered_and_then_all_goes_on(own):
    host = own.serve(QUEUE + "snapshot_events = 4;")
    jobs = [submit(host) for _ in range(9)]
    host.until_state(jobs[1], "running")
    before = states(host)
    own.server.stop(signal.SIGQUIT)
    assert refusal(host)["code"] in ("lost", "not-leader")
    until_follows(host)
    assert states(host) == before and host.status()["journal_away"]
    assert "until the database is back" in refusal(host)["message"]
    assert "database" in host.run("explain", jobs[2]).stdout
    own.server.start()
    until_leads(host)
    assert states(host) == before
    assert int(submit(host)) == int(jobs[-1]) + 1
    assert not any(event.get("rewound") for event in host.history("event.host.started"))


@pytest.mark.parametrize("witness", ["the leader", "a restarted host", "a new host"])
def test_a_promoted_replica_that_lacks_the_end_is_noticed(own, witness):
    host = own.serve(QUEUE, relayed=True)
    kept = submit(host)
    primary, replica = own.server, Postgres(copy_of=own.server)
    try:
        own.server = replica
        replica.sql("ALTER SYSTEM SET primary_conninfo = ''")
        replica.stop()
        replica.start()
        lost = submit(host)
        if witness != "the leader":
            host.kill()
    finally:
        primary.close()
    replica.sql("SELECT pg_promote()")
    host.relay.target = replica.port
    if witness == "a new host":
        host = own.serve(QUEUE)
    elif witness == "a restarted host":
        host.serve("-c", "berth.cfg", "--executor", "simulated")
    host.until(lambda: "may have lost the events" in host.log(), "the loss to be noticed")
    until_leads(host)
    assert list(states(host)) == [kept] and host.history("event.host.started")[-1]["rewound"]
    assert int(submit(host)) > int(lost)


def test_an_empty_database_does_not_pass_for_the_journal(hosts):
    host = hosts.add(QUEUE)
    host.serve("--executor", "simulated")
    host.stop()
    assert "berth migrate" in host.run("serve", "-c", "berth.cfg", check=False).stderr
    other = hosts.serve(QUEUE)
    other.stop()
    assert "is in PostgreSQL" in other.run("serve", check=False).stderr
    hosts.sql(f"DROP OWNED BY {hosts.database}")
    assert "has seen one" in other.run("serve", "-c", "berth.cfg", check=False).stderr


@pytest.mark.parametrize("address, cause", [
    ("postgresql://{name}:{secret}x@127.0.0.1:{port}/{name}", "authentication failed"),
    ("postgresql://{name}:a@{secret}@127.0.0.1:{port}/{name}", "%40"),
    ("postgresql://{name}:{secret}/a@127.0.0.1:{port}/{name}", "%2F"),
    ("postgresql://{name}:{secret}%zz@127.0.0.1:{port}/{name}", "%25"),
    ("postgresql://{name}:{secret}@127.0.0.1:{port}/{name}?colour=red", "parameters"),
    ("postgresql://127.0.0.1:{secret}/{name}", "USER:PASSWORD@HOST"),
    ("postgresql://{name}@127.0.0.1:{port}/{name}&password={secret}", "?NAME=VALUE"),
    ("mysql://{name}:{secret}@127.0.0.1/{name}", "berth.cfg:1"),
])
def test_no_error_shows_the_password(hosts, address, cause):
    host = hosts.add()
    address = address.format(name=hosts.database, secret=PASSWORD, port=hosts.server.port)
    host.write("berth.cfg", f'journal = "{address}";')
    result = host.run("serve", "-c", "berth.cfg", check=False)
    assert result.returncode == 1 and cause in result.stderr and PASSWORD not in result.stderr
    checked = host.run("check", "-c", "berth.cfg", check=False)
    assert checked.stderr == result.stderr or cause == "authentication failed" and checked.returncode == 0
