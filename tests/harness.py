"""Drives the real `berth` binary and its sockets, and builds Kueue manifests for it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import zmq

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("BERTH_BUILD", "build")
BINARY = BUILD / "bin" / "berth"
PACKAGES = BUILD / "lib" / "python3" / "dist-packages"
SOAK = os.environ.get("BERTH_SOAK") == "1"
# Seconds after which a wait has failed. Only a broken test takes this long.
TIMEOUT = float(os.environ.get("BERTH_TEST_TIMEOUT", 90))
SANITIZER_EXIT = 99
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|: runtime error: |GLib-CRITICAL")
# A developer's own settings, which would send a test to their account, host, cluster or proxy, or change its log.
LEADS_ELSEWHERE = re.compile(r"AWS_.*|BERTH_(CONNECT|KEY|HOST_KEY|LOG_.*)|KUBECONFIG|KUBERNETES_.*|(?i:.*_proxy)")
KUEUE = "kueue.x-k8s.io/v1beta2"

sys.path.insert(0, str(PACKAGES))
from berth import Address, Client, Connection, HostAway, wire  # noqa: E402


def kueue_object(kind, name, spec, **metadata):
    return {"apiVersion": KUEUE, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def flavor(name="default", **spec):
    return kueue_object("ResourceFlavor", name, spec)


def cluster_queue(name, quota=None, cohort=None, flavor="default", **spec):
    """A value of `quota` is the nominal quota, or a dict such as {"nominalQuota": 4, "borrowingLimit": 0}."""
    quota = {"cpu": 4} if quota is None else quota
    resources = [
        {"name": resource, **(amount if isinstance(amount, dict) else {"nominalQuota": amount})}
        for resource, amount in quota.items()
    ]
    group = {"coveredResources": list(quota), "flavors": [{"name": flavor, "resources": resources}]}
    parent = {"cohortName": cohort} if cohort else {}
    return kueue_object("ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": [group], **parent, **spec})


def local_queue(name, queue, namespace="default"):
    return kueue_object("LocalQueue", name, {"clusterQueue": queue}, namespace=namespace)


def team(name, quota=None, **kw):
    return [cluster_queue(name, quota, **kw), local_queue(name, name)]


def workload(name, queue, requests, count=1, priority=0, running=False, **spec):
    """A running one is charged to the ClusterQueue named `queue`, on the flavor `running` (True means "default")."""
    container = {"name": "main", "resources": {"requests": requests}}
    pod_set = {"name": "main", "count": count, "template": {"spec": {"containers": [container]}}}
    spec = {"queueName": queue, "priority": priority, "podSets": [pod_set], **spec}
    manifest = kueue_object("Workload", name, spec, namespace="default")
    if running:
        flavors = {resource: "default" if running is True else running for resource in requests}
        assignment = {"name": "main", "count": count, "flavors": flavors}
        if count == 1 or all(isinstance(amount, int) for amount in requests.values()):
            assignment["resourceUsage"] = {resource: amount * count for resource, amount in requests.items()}
        manifest["status"] = {
            "admission": {"clusterQueue": queue, "podSetAssignments": [assignment]},
            "conditions": [{"type": "QuotaReserved", "status": "True", "lastTransitionTime": "2024-01-01T00:00:00Z"}],
        }
    return manifest


def node(name, allocatable, labels=None, **spec):
    metadata = {"name": name, "labels": labels or {}}
    status = {"allocatable": allocatable}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def annotated(manifest, **annotations):
    """A copy of the manifest with more annotations."""
    metadata = manifest["metadata"]
    return {**manifest, "metadata": {**metadata, "annotations": {**metadata.get("annotations", {}), **annotations}}}


def receive(socket):
    """The next message of a socket, as (topic, body)."""
    assert socket.poll(int(TIMEOUT * 1000)), "timed out waiting for a message"
    return wire.receive(socket)[:2]


def skip_to(socket, *prefixes):
    """The next message whose topic has one of the prefixes."""
    while not (message := receive(socket))[0].startswith(prefixes):
        pass
    return message


def ask(socket, topic, /, **body):
    """Sends a request on a socket that gets other messages too, and returns the answer as (topic, body)."""
    wire.send(socket, topic, body)
    return skip_to(socket, "reply.")


def built_in(name):
    return BUILD / "lib" / "berth" / f"{name}.so"


def plugin_list(names, setting):
    return "plugins = (" + ", ".join(f'{{ name = "{name}"; {setting} }}' for name in names) + ");"


def poll(condition, what, dead, log, patience=TIMEOUT, longest_pause=0.05):
    """Waits until the condition gives a true value, and returns that. Fails at once if `dead` names a server."""
    deadline, pause = time.monotonic() + patience, longest_pause / 25
    while not (value := condition()):
        waiting = f"waiting for {what or 'a condition'}"
        assert not dead(), f"{dead()} died while {waiting}:\n{log()}"
        assert time.monotonic() < deadline, f"timed out {waiting}:\n{log()}"
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return value


class Berth:
    """One state directory, with at most one host on it."""

    def __init__(self, tmp):
        self.tmp = Path(tmp)
        # The path of a Unix socket holds about 100 bytes, which pytest's own directories can exceed.
        self._home = Path(tempfile.mkdtemp(prefix="berth-", dir="/tmp"))
        self.state_dir = self._home / "state"
        self.address = Address(state_dir=self.state_dir)
        self.env = self._environment()
        self.host = None
        self._context = zmq.Context()
        self._sockets = []
        self._clients = []
        self._control = None
        self._log = self._home / "host.log"
        self._log.touch()
        self._may_have_processes = False

    def _environment(self):
        env = {name: value for name, value in os.environ.items() if not LEADS_ELSEWHERE.fullmatch(name)}
        reporting = f"exitcode={SANITIZER_EXIT}:log_path={self._home}/sanitizer"
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            env[name] = f"{env.get(name, '')}:{reporting}"
        return {
            **env,
            "BERTH_STATE_DIR": str(self.state_dir),
            "BERTH_PYTHON": sys.executable,
            # A test must leave the cgroups of its machine alone. Those in tests/guest have a machine of their own.
            "BERTH_CGROUPS": "off",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def run(self, *args, stdin=None, check=True, cwd=None, env=None):
        """Runs a command to its end. `env` adds to the environment. A crash fails even without `check`."""
        result = subprocess.run(
            [BINARY, *(arg if isinstance(arg, bytes) else str(arg) for arg in args)],
            input=stdin.decode(errors="surrogateescape") if isinstance(stdin, bytes) else stdin or "",
            cwd=cwd or self.tmp,
            env={**self.env, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=TIMEOUT,
        )
        outcome = f"berth {args} exited with {result.returncode}:\n{result.stderr}"
        assert result.returncode in ((0,) if check else (0, 1, 2)), outcome
        assert not SANITIZER_REPORT.search(result.stderr), outcome
        return result

    def json(self, command, *args, **options):
        return json.loads(self.run(command, "-o", "json", *args, **options).stdout)

    def write(self, name, content):
        """Writes text, bytes or manifests to a file in `tmp`, and returns its path."""
        if isinstance(content, list):
            content = {"apiVersion": "v1", "kind": "List", "items": content}
        if isinstance(content, dict):
            content = json.dumps(content, indent=1)
        path = self.tmp / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    def plan(self, manifests, *args):
        return self.json("plan", "-f", self.write("plan.yaml", manifests), *args)

    def serve(self, *args, env=None, under=()):
        """Starts the host, and returns once it answers. `under` is a command that executes it, such as prlimit."""
        assert self.host is None, "a host is already running"
        args = [str(arg) for arg in args]
        start = self._log.stat().st_size
        with self._log.open("ab") as log:
            self.host = subprocess.Popen(
                [*under, BINARY, "serve", *args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.tmp,
                env={**self.env, **(env or {})},
            )

        def ready():
            if self.host.poll() is not None:
                status, self.host = self.host.returncode, None
                raise AssertionError(f"the host exited with {status}:\n{self.log()}")
            return re.search(rb"\bready\b", self._log.read_bytes()[start:])

        # Only `ready` may notice the host's end, since it also forgets the process.
        poll(ready, "the host to be ready", lambda: None, self.log)
        self._may_have_processes |= "simulated" not in args
        self.status()

    @property
    def pid(self):
        return self.host.pid

    def log(self):
        """What every host on this state directory has written so far."""
        return self._log.read_text(errors="replace")

    def stop(self):
        status = self._end(signal.SIGTERM)
        assert status == 0, f"the host exited with {status}:\n{self.log()}"

    def kill(self):
        status = self._end(signal.SIGKILL)
        assert status == -signal.SIGKILL, f"the host had exited with {status}:\n{self.log()}"

    def _end(self, number):
        host, self.host = self.host, None
        self._disconnect()
        host.send_signal(number)
        try:
            return host.wait(TIMEOUT)
        finally:
            host.kill()
            host.wait()

    def _disconnect(self):
        if self._control is not None:
            self._control.close()
        self._control = None

    def _socket(self, kind, name):
        socket = self.address.socket(kind, self._context)
        socket.rcvhwm = 0
        socket.reconnect_ivl = 10
        socket.connect(f"ipc://{self.state_dir}/{name}")
        self._sockets.append(socket)
        return socket

    def client(self, address=None):
        """A client of the Python package, closed when the test ends."""
        self._clients.append(Client(address or self.address, patience=TIMEOUT))
        return self._clients[-1]

    def dealer(self):
        """A new connection to the request socket, closed when the test ends."""
        return self._socket(zmq.DEALER, "control.sock")

    def subscribe(self):
        """A subscriber to all but rounds. It misses nothing after this returns, for it has received a heartbeat."""
        socket = self._socket(zmq.SUB, "events.sock")
        for prefix in b"event.", b"ext.", b"heartbeat":
            socket.subscribe(prefix)
        while receive(socket)[0] != "heartbeat":
            pass
        return socket

    def request(self, topic, body=None):
        """Returns the answer as (topic, body). A body of bytes is sent as it is."""
        self.until(lambda: self._send(topic, {} if body is None else body), f"a host to take {topic}")
        try:
            self.until(lambda: self._control.poll(0.1), f"an answer to {topic}")
        except (AssertionError, HostAway) as error:
            self._disconnect()  # A late answer must not pass for that of the next request.
            raise AssertionError(f"{error}\n{self.log()}" if isinstance(error, HostAway) else error) from None
        return self._control.receive()[:2]

    def _send(self, topic, body):
        try:
            self._control = self._control or Connection(self.address, self._context)
            self._control.send(topic, body)
        except HostAway:
            self._disconnect()
        return self._control

    def ask(self, topic, body=None):
        """The body of the answer to a request that must succeed."""
        answer, reply = self.request(topic, body)
        assert answer != "reply.error", f"{topic}: {reply}"
        return reply

    def status(self):
        return self.ask("request.host.status")

    def submit(self, *args, **options):
        return self.run("submit", *args, **options).stdout.split()

    def submit_anyway(self, *args, **options):
        """Puts jobs in line that could never start, and so would be refused."""
        jobs = self.submit("--hold", *args, **options)
        self.run("release", *jobs)
        return jobs

    def job(self, id):
        return self.ask("request.job.list", {"jobs": [str(id)]})["jobs"][0]

    def history(self, prefix="event."):
        events, page = [], {"next": self.status()["oldest"], "more": True}
        while page.get("more"):
            page = self.ask("request.history.read", {"from": page["next"], "prefix": prefix})
            events += [{"topic": topic, **body} for topic, body in page["events"]]
        return events

    def until(self, condition, what=""):
        return poll(condition, what, lambda: self.host and self.host.poll() is not None and "the host", self.log)

    def until_state(self, id, state):
        def reached():
            job = self.job(id)
            assert job["state"] == state or job["state"] not in ("succeeded", "failed", "cancelled"), job
            return job["state"] == state and job

        return self.until(reached, f"job {id} to be {state}")

    def _cancel_all(self):
        def none_left():
            jobs = self.ask("request.job.list")["jobs"]
            if jobs:
                self.request("request.job.cancel", {"jobs": [job["id"] for job in jobs]})
            return not jobs

        self.until(none_left, "leftover jobs to end")

    def _shut_down(self):
        # Jobs outlive their host, so it takes another to end them.
        if self.host is None and self._may_have_processes:
            try:
                self.serve()
            except AssertionError:
                pass  # The test has left a state directory that no host accepts.
        if self.host is not None:
            try:
                if self._may_have_processes:
                    self._cancel_all()
            finally:
                self.stop()

    def close(self):
        """Ends all that the test started, and fails if any of it crashed or leaked."""
        try:
            self._shut_down()
        finally:
            log = self.log()
            reports = "".join(path.read_text(errors="replace") for path in self._home.glob("sanitizer.*"))
            self._disconnect()
            for client in self._clients:
                client.close()
            self._context.destroy(linger=0)
            shutil.rmtree(self._home, ignore_errors=True)
            print(log, reports)
        assert not SANITIZER_REPORT.search(log + reports), log + reports
