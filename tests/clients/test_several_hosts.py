"""Commands, subscribers, plugins and keys through takeovers between real hosts on PostgreSQL."""

import contextlib
import json
import signal

import pytest
from background import background, frozen
from harness import BINARY, BUILD, TIMEOUT, Address
from postgres import Hosts, Postgres, until_follows, until_leads

from berth import Mirror, Rewound

BUS = 'bus = {{ listen = "tcp://127.0.0.1:*"; secret_key = "{keys}/host.key"; keys = "keys.cfg"; }};'
PYTHON_PLUGIN = 'import berth\n\nclass Idler(berth.Plugin):\n    pass\n'


def connect(*hosts):
    return "--connect", ",".join(host.address.control for host in hosts)


def leader_name(host):
    return host.status()["leader"]


def assert_printed_the_history(host, events):
    history = host.history()
    host.until(lambda: len(events.lines()) >= len(history), "the subscriber to catch up")
    assert [json.loads(line) for line in events.lines()][: len(history)] == history


def test_clients_and_plugins_go_on_at_the_successor_of_a_frozen_leader(hosts):
    old, new = hosts.serve(), hosts.serve()
    both = connect(old, new)
    mirror = Mirror(new.client(Address(both[1])))
    [held] = new.submit(*both, "--hold")
    with (
        background(new, BINARY, "events", "--from", "1", *both) as events,
        background(new, BINARY, "wait", held, *both) as waiting,
        background(new, BINARY, "plugin", "run", BUILD / "tests" / "onlooker.so", *both),
        background(new, BINARY, "plugin", "run", new.write("idler.py", PYTHON_PLUGIN), *both),
    ):
        def have_joined(host):
            return {"onlooker", "idler"} <= {each["name"] for each in host.ask("request.plugin.list")["plugins"]}

        old.until(lambda: have_joined(old) and events.lines(), "the plugins to join")
        with frozen(old.pid):
            [second] = new.submit(*both, "--hold", env={"BERTH_PATIENCE": f"{TIMEOUT:.0f}s"})
            new.until(lambda: have_joined(new), "the plugins to join again")
            new.run("cancel", held, *both)
            assert waiting.wait() == 1 and "was cancelled" in waiting.err()
            mirror.catch_up()
            assert [job.id for job in mirror.jobs()] == [second]
        until_follows(old)
        assert_printed_the_history(new, events)


def test_failover_names_the_successor_and_hosts_shows_it(hosts):
    first, second = hosts.serve(), hosts.serve()
    both = connect(first, second)
    with background(first, BINARY, "events", "--from", "1") as events:
        first.until(events.lines)
        assert first.json("failover")["leader"] == leader_name(second)
        until_follows(first)
        assert [each["role"] for each in first.json("hosts", *both)] == ["follower", "leader"]
        assert str(second.state_dir) in first.run("submit", check=False).stderr
        [job] = second.submit("--hold")
        first.until(lambda: first.json("jobs"), "the follower to have the job")
        with background(first, BINARY, "wait", job) as waiting:
            second.run("cancel", job)
            assert waiting.wait() == 1 and "was cancelled" in waiting.err()
        assert_printed_the_history(second, events)
    assert str(first.state_dir) in first.run("failover", *both).stdout


def test_subscribers_are_told_when_a_promoted_replica_lacks_what_they_have_seen(tmp_path):
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(contextlib.closing(Postgres()))
        hosts = Hosts(tmp_path, primary)
        replicas = stack.enter_context(contextlib.ExitStack())
        host = stack.enter_context(contextlib.closing(hosts)).serve(relayed=True)
        [kept] = host.submit("--hold")
        replica = replicas.enter_context(contextlib.closing(Postgres(copy_of=primary)))
        replica.sql("ALTER SYSTEM SET primary_conninfo = ''")
        replica.stop()
        replica.start()
        events = stack.enter_context(background(host, BINARY, "events", "--from", "1", "job.submitted"))
        mirror = Mirror(host.client())
        [lost] = host.submit("--hold")
        waiting = stack.enter_context(background(host, BINARY, "wait", lost))
        mirror.catch_up()
        host.until(lambda: len(events.lines()) == 2)
        primary.stop()
        replica.sql("SELECT pg_promote()")
        host.relay.target = replica.port
        assert events.wait() == 1 and "gone back in time" in events.err()
        assert waiting.wait() == 1 and f"job {lost}" in waiting.err()
        with pytest.raises(Rewound):
            next(mirror.follow(TIMEOUT))
        assert [job.id for job in mirror.jobs()] == [kept]


class Keyed:
    """Hosts on TCP with one key pair, and a keys file each."""

    def __init__(self, hosts, berth):
        self.hosts, self.berth = hosts, berth
        self.public = {name: berth.run("keygen", name).stdout.strip() for name in ("host", "ann", "bob", "eve")}

    def list_keys(self, host, *names):
        entries = (f'{{ name = "{name}"; public = "{self.public[name]}"; role = "observer"; }}' for name in names)
        host.write("keys.cfg", f"keys = ({', '.join(entries)});")

    def serve(self, *names, **options):
        host = self.hosts.add(BUS.format(keys=self.berth.tmp), **options)
        if names:
            self.list_keys(host, *names)
        host.serve("-c", "berth.cfg", "--executor", "simulated")
        return host

    def run(self, name, hosts, *args):
        addresses = ",".join(host.status()["listen"] for host in hosts)
        keys = "--key", f"{name}.key", "--host-key", "host.pub"
        return self.berth.run(*args, "--connect", addresses, *keys, check=False)

    def admitted(self, host):
        return {name for name in ("ann", "bob", "eve") if self.run(name, [host], "jobs").returncode == 0}


@pytest.mark.parametrize("old_file", [("ann", "bob", "eve"), ()], ids=["older", "missing"])
def test_keys_and_revocations_move_with_the_journal(hosts, berth, old_file):
    site = Keyed(hosts, berth)
    old = site.serve("bob", "eve")
    new = site.serve(*old_file)
    site.list_keys(old, "ann", "eve")
    assert 'adds "ann", removes "bob"' in old.run("key", "reload").stderr
    old.run("key", "revoke", "eve")
    new.until(lambda: site.admitted(new) == {"ann"}, "the follower to learn the keys")
    assert site.run("ann", [new, old], "jobs").returncode == 0
    assert "refuses this key" in site.run("eve", [new, old], "jobs").stderr
    old.kill()
    until_leads(new)
    new.host.send_signal(signal.SIGHUP)
    new.until(lambda: "reloaded" in new.log())
    assert site.admitted(new) == {"ann"} and "stay in force" in new.log()
    site.list_keys(new, "ann", "bob", "eve")
    new.run("key", "reload")
    assert site.admitted(new) == {"ann", "bob"}


def test_a_leader_that_loses_the_database_still_knows_its_keys(hosts, berth):
    site = Keyed(hosts, berth)
    host = site.serve("ann", "eve", relayed=True)
    host.run("key", "revoke", "eve")
    host.relay.open.clear()
    until_follows(host)
    assert site.admitted(host) == {"ann"}
