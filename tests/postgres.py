"""A private PostgreSQL on loopback, and several hosts on one of its databases."""

import glob
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

from harness import TIMEOUT, Berth, poll

BIN = Path(max(glob.glob("/usr/lib/postgresql/*/bin"), key=lambda path: int(Path(path).parent.name), default="."))
PASSWORD = "open-sesame-4711"
# The server refuses to run as root.
NOBODY = pwd.getpwnam("nobody")
AS_OWNER = {} if os.geteuid() else {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
NAMES = (f"berth{number}" for number in itertools.count())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    """`under` is a command that executes the server, such as nsenter. Without `durable` it never waits for the disk."""

    def __init__(self, host="127.0.0.1", under=(), durable=False, copy_of=None, parent="/tmp"):
        self.home = Path(tempfile.mkdtemp(prefix="berth-postgres-", dir=parent))
        self.data, self.host, self.under, self.durable = self.home / "data", host, under, durable
        self.port, self.process = free_port(), None
        if AS_OWNER:
            os.chown(self.home, AS_OWNER["user"], AS_OWNER["group"])
        if copy_of:
            self.run("pg_basebackup", *copy_of.locally(), "-D", self.data, "-R", "--no-sync", "-c", "fast")
        else:
            self.run("initdb", "-D", self.data, "-U", "admin", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust")
            rules = "local all all trust\nlocal replication all trust\nhost all all all scram-sha-256\n"
            (self.data / "pg_hba.conf").write_text(rules)
        self.start()

    def run(self, program, *args):
        command = [BIN / program, *map(str, args)]
        result = subprocess.run(command, cwd=self.home, env={}, capture_output=True, text=True, timeout=TIMEOUT,
                                **AS_OWNER)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def locally(self):
        return "-h", self.home, "-p", self.port, "-U", "admin"

    def sql(self, statement, database="postgres"):
        options = "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", database
        return self.run("psql", *self.locally(), *options, "-c", statement).strip()

    def start(self):
        def is_up():
            if self.process is None or self.process.poll() is not None:
                self._launch()  # Its port, or its predecessor's memory, may be in use for a moment.
            ready = subprocess.run([BIN / "pg_isready", "-q", *map(str, self.locally()), "-d", "postgres"], env={})
            return ready.returncode == 0

        poll(is_up, "PostgreSQL to start", lambda: None, (self.home / "log").read_text)

    def _launch(self):
        settings = {"listen_addresses": self.host, "port": self.port, "unix_socket_directories": self.home,
                    "fsync": "on" if self.durable else "off", "shared_buffers": "32MB",
                    "dynamic_shared_memory_type": "mmap"}
        become = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = [*self.under, *(become if AS_OWNER else []), BIN / "postgres", "-D", self.data, *options]
        with (self.home / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.home, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def stop(self, how=signal.SIGINT):
        """With SIGQUIT, as in a crash."""
        process, self.process = self.process, None
        if process:
            process.send_signal(how)
            process.wait(TIMEOUT)

    def close(self):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.home)

    def new_database(self):
        """Its owner has its name, and no other right."""
        name = next(NAMES)
        self.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        self.sql(f"CREATE DATABASE {name} OWNER {name}")
        return name

    def address(self, database, port=None):
        return f"postgresql://{database}@{self.host}:{port or self.port}/{database}"


class Relay:
    """Carries a host's connections to the database, until the test says otherwise."""

    def __init__(self, port):
        self.target, self.open, self.swallow = port, threading.Event(), None
        self.open.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            try:
                near = self._listener.accept()[0]
            except OSError:
                return
            threading.Thread(target=self._connect, args=(near,), daemon=True).start()

    def _connect(self, near):
        self.open.wait()
        try:
            far = socket.create_connection(("127.0.0.1", self.target))
        except OSError:
            near.close()
            return
        self._sockets += near, far
        doomed = threading.Event()
        threading.Thread(target=self._carry, args=(far, near, doomed, False), daemon=True).start()
        self._carry(near, far, doomed, True)

    def _carry(self, source, sink, doomed, is_question):
        """The answer to the first question that holds the bytes `swallow` is lost, with its connection."""
        try:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and self.open.wait() and (is_question or not doomed.is_set()):
                if is_question and self.swallow and self.swallow in data:
                    self.swallow = None
                    doomed.set()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass

    def close(self):
        self.open.set()
        for each in self._sockets:
            try:
                each.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass
            each.close()


class Hosts:
    """Hosts that share a database, each with a state directory of its own."""

    def __init__(self, tmp, server):
        self.tmp, self.server, self.database = tmp, server, server.new_database()
        self.all, self.relays = [], []

    def add(self, config="", relayed=False):
        """A host that is yet to be served, with its berth.cfg. A relayed one has a `relay`."""
        folder = self.tmp / f"host{len(self.all)}"
        folder.mkdir()
        self.all.append(host := Berth(folder))
        host.env["PGPASSWORD"] = PASSWORD
        if relayed:
            self.relays.append(Relay(self.server.port))
            host.relay = self.relays[-1]
        address = self.server.address(self.database, relayed and host.relay.port)
        host.write("berth.cfg", f'journal = "{address}";\n{config}')
        return host

    def serve(self, config="", executor="simulated", relayed=False):
        """The first that is served leads."""
        host = self.add(config, relayed)
        host.serve("-c", "berth.cfg", "--executor", executor)
        return host

    def sql(self, statement):
        return self.server.sql(statement, self.database)

    def close(self):
        """The leader comes first, since it may have jobs to end."""
        try:
            for host in self.all:
                if host.host:
                    host.host.send_signal(signal.SIGCONT)
            for relay in self.relays:
                relay.open.set()
            for host in sorted(self.all, key=lambda host: not (host.host and leads(host))):
                host._may_have_processes &= bool(host.host) and leads(host)
                host.close()
        finally:
            for host in self.all:
                if host.host:
                    host.kill()
            for relay in self.relays:
                relay.close()


def leads(host):
    """A host that is stepping down is away for a moment."""
    try:
        return not host.status().get("following")
    except AssertionError:
        return False


def until_leads(host):
    host.until(lambda: leads(host), "the host to lead")


def until_follows(host):
    def follows():
        try:
            return host.status().get("following")
        except AssertionError:
            return False

    host.until(follows, "the host to follow")
