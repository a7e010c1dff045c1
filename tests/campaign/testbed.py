"""Everything that a campaign runs, and the evidence that it leaves. Only the test uses the hosts' own sockets."""

import contextlib
import getpass
import json
import math
import subprocess
import sys
import time
from pathlib import Path

from cloud import CLUSTER, FLEET_SETTINGS, GPU, libconfig, on_demand, queue
from fake_ec2 import FakeEC2
from harness import BINARY, PACKAGES, TIMEOUT, Address, HostAway, poll
from namespaces import Network
from postgres import Hosts, Postgres

from berth import leader

from .checker import Evidence, trace

PORT = 7420
POOL = on_demand("pool", types=["g5.xlarge"], max_nodes=3, idle_time="100ms")
CPUS = {"real": 3, "budgeted": 8, "pooled": 4}
# A job holds an hour while it runs, so this lets two run at once.
GPU_HOURS = {"budgeted": 2.9}
# The first two hosts share a machine, and so its running jobs.
MACHINES = {"a": "one", "b": "one", "c": "two"}


def settings(tmp, region, snapshot_events):
    def team(name, flavor, **more):
        return queue(name, [flavor], f"cpu={CPUS[name]},{GPU}=100", **more)

    fleet = {**FLEET_SETTINGS, "region": region, "poll_interval": "200ms", "request_timeout": "3s"}
    return {
        "snapshot_events": snapshot_events, "start_backoff": "10ms", "max_failed_starts": 1000,
        "flavors": [{"name": "here"}, *({"name": name, "executor": "simulated"} for name in ("paid", "pool"))],
        "queues": [team("real", "here"), team("pooled", "pool"),
                   team("budgeted", "paid", budget={"gpu_hours": GPU_HOURS["budgeted"], "grant": "all"})],
        "fleet": {"cluster": CLUSTER, "config": str(tmp / "fleet-config.json"), "pools": [POOL.settings]},
        "plugins": [{"name": "fleet-manager", "settings": fleet}],
    }


def whole_lines(path):
    return path.read_text().split("\n")[:-1]


class Tail:
    """The entries of a file of JSON lines that grows."""

    def __init__(self, path):
        path.touch()
        self.path, self._entries, self._offset = path, [], 0

    def read(self):
        with self.path.open("rb") as file:
            file.seek(self._offset)
            *lines, rest = file.read().split(b"\n")
            self._offset = file.tell() - len(rest)
        self._entries += map(json.loads, lines)
        return self._entries


class Testbed(contextlib.ExitStack):
    __test__ = False

    def __init__(self, tmp, seed):
        super().__init__()
        self.tmp, self.seed, self.hosts, self.programs, self.diary = tmp, seed, {}, {}, []
        self.isolated = ()
        self.calls = Tail(tmp / "calls")
        self.heard = {"the Python client": Tail(tmp / "heard"), "berth events": Tail(tmp / "events")}
        (tmp / "starts").touch()

    def _own(self, thing):
        self.callback(thing.close)
        return thing

    def open(self, names="abc", isolated=(), snapshot_events=100, subscribe=True):
        """The hosts in `isolated` run their plugins as processes, which go on while the host is frozen."""
        self.isolated = isolated
        self.network = self._own(Network(*names, "database", "ec2", "clients"))
        with self.network["database"].entered():
            self.database = self._own(Postgres(self.network["database"].address))
        with self.network["ec2"].entered():
            self.ec2 = self._own(FakeEC2(host=self.network["ec2"].address))
        self.ec2.template(POOL.template, "g5.xlarge")
        self.ec2.boot_time, self.ec2.listing_lag = 0.1, 0.1
        (self.tmp / "fleet-config.json").write_text(json.dumps({"q": {"pool": POOL.entry}}))
        self.shared = Hosts(self.tmp, self.database)
        for name in names:
            self._add_host(name, settings(self.tmp, self.ec2.region, snapshot_events))
        self.callback(self._end_hosts)
        self._make_keys()
        for name in names:
            self.start(name)
        self._start_clients(subscribe)

    def _add_host(self, name, common):
        bus = {"listen": f"tcp://{self.network[name].address}:{PORT}",
               "events": f"tcp://{self.network[name].address}:{PORT + 1}",
               "secret_key": str(self.tmp / "host.key"), "keys": str(self.tmp / "keys.cfg")}
        text = "".join(f"{key} = {libconfig(value)};\n" for key, value in {**common, "bus": bus}.items())
        self.hosts[name] = self._own(self.shared.add(text))
        self.hosts[name].env.update(self.ec2.environment())

    def _make_keys(self):
        for name in "host", "client":
            self.hosts["a"].run("keygen", name, cwd=self.tmp)
        key = {"name": "client", "public": (self.tmp / "client.pub").read_text().strip(), "role": "admin",
               "user": getpass.getuser()}
        (self.tmp / "keys.cfg").write_text(f"keys = {libconfig([key])};")

    def _start_clients(self, subscribe):
        env = {**self.hosts["a"].env, "PYTHONPATH": str(PACKAGES), "BERTH_KEY": "client.key",
               "BERTH_HOST_KEY": "host.pub",
               "BERTH_CONNECT": ",".join(f"tcp://{self.network[name].address}:{PORT}" for name in self.hosts)}
        commands = {"clients": [sys.executable, "-B", Path(__file__).with_name("clients.py"), str(self.seed), self.tmp]}
        if subscribe:
            commands["clients"].append("subscribe")
            commands["events"] = [BINARY, "events", "--from", "1"]
        for name, command in commands.items():
            with self.network["clients"].entered(), (self.tmp / name).open("ab") as out:
                with (self.tmp / "errors").open("ab") as err:
                    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=err, cwd=self.tmp,
                                               env=env)
            self.programs[name] = self.enter_context(process)
            self.callback(process.kill)

    def _end_hosts(self):
        """The commands end by themselves, so no host is needed for that."""
        for name, host in self.hosts.items():
            host._may_have_processes = False
            (self.tmp / f"{name}.log").write_text(host.log())
            if host.host and host.host.poll() is None:
                host.kill()
            host.host = None

    def note(self, text):
        self.diary.append({"time": time.time(), "fault": text})

    def _dead(self):
        running = self.programs | {f"host {name}": host.host for name, host in self.hosts.items() if host.host}
        return next((name for name, process in running.items() if process.poll() is not None), None)

    def until(self, condition, what):
        return poll(condition, what, self._dead, (self.tmp / "errors").read_text, longest_pause=0.1)

    def start(self, name):
        """A host gives up if the database is slow just then, and one that steps down at once drops the first answer."""
        host = self.hosts[name]
        machine = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', MACHINES[name]]

        def has_started():
            try:
                with self.network[name].entered():
                    host.serve("-c", "berth.cfg", *["--isolate"] * (name in self.isolated), under=machine)
            except AssertionError:
                if not host.host and "the journal's database" not in host.log().splitlines()[-1]:
                    raise
            return host.host

        poll(has_started, f"host {name} to start", lambda: None, host.log)

    def leader(self, but=None):
        """Waits until one of the hosts says that it leads."""
        names = {host.address.control: name for name, host in self.hosts.items() if name != but and host.host}

        def find():
            with contextlib.suppress(HostAway):
                connection, _ = leader.find(Address(list(names)), math.inf, 0)
                connection.close()
                return names[connection.address.control]

        return self.until(find, f"a host other than {but} to lead" if but else "a host to lead")

    def until_accepted(self, client=""):
        """Waits until a submission that is sent from now on has been accepted."""
        now, known = time.time(), len(self.calls.read())
        self.until(lambda: any(call["began"] > now and call["outcome"] == "accepted" and call["key"].startswith(client)
                               for call in self.calls.read()[known:]), f"a submission of {client or 'anyone'}")

    def stop_submitting(self):
        self.programs["clients"].stdin.close()
        self.until((self.tmp / "done").exists, "the last answers")

    def jobs(self, *names):
        """As the leader among these hosts, or among all, lists them."""
        client = self._client(*names)
        return [job.to_body() for job in client.jobs(all=True)]

    def _client(self, *names):
        return self.hosts["a"].client(Address([self.hosts[name].address.control for name in names or self.hosts]))

    def _hopes(self, condition):
        """It is the checker that says what is amiss if the wait is in vain."""
        deadline = time.monotonic() + TIMEOUT
        while not condition() and not self._dead() and time.monotonic() < deadline:
            time.sleep(0.2)

    def finish(self):
        """Lets the work run out, and gathers the evidence."""
        self.stop_submitting()
        client = self._client()
        self._hopes(lambda: not client.jobs() and not self.ec2.live())
        last = client.status().seq
        self._hopes(lambda: all(len(tail.read()) >= last for tail in self.heard.values()))
        assert not self._dead(), f"{self._dead()} has died:\n{(self.tmp / 'errors').read_text()}"
        events = []
        for event in client.events(0, timeout=TIMEOUT):
            events.append({"topic": event.TOPIC, **event.to_body()})
            if event.seq >= last:
                break
        return Evidence(
            calls=self.calls.read(), jobs=self.jobs(), events=events,
            heard={name: list(map(trace, tail.read()[:last])) for name, tail in self.heard.items()},
            starts=[(job, int(n), key) for job, n, key in map(str.split, whole_lines(self.tmp / "starts"))],
            machines=[{"id": each.id, "token": each.tags["berth:launch"], "is_live": each.is_live}
                      for each in self.ec2.launched()],
            most_machines=self.ec2.peak[POOL.template], max_nodes=POOL.settings["max_nodes"],
            quotas={name: 1000 * cpus for name, cpus in CPUS.items()}, budgets=GPU_HOURS)

    def story(self):
        """The faults, the clients' calls and the events that they heard, in the order of time."""
        events = [event | {"time": event["time"] / 1000} for event in self.heard["berth events"].read()]
        entries = sorted(self.diary + self.calls.read() + events, key=lambda entry: entry["time"])
        return "\n".join(f"{entry['time']:.3f} {json.dumps(entry)[:300]}" for entry in entries)
