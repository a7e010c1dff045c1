"""Network namespaces, joined by a link or a router. They have no names and no other way out, and end with the test."""

import contextlib
import ctypes
import os
import shutil
import subprocess

CLONE_NEWNET = 0x40000000
IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
LIBC = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _current():
    return open("/proc/thread-self/ns/net", "rb")


@contextlib.contextmanager
def _returning():
    with _current() as home:
        try:
            yield
        finally:
            _check(LIBC.setns(home.fileno(), CLONE_NEWNET))


class Namespace:
    """An open file keeps it alive. Sockets with a path, such as the host's own, work across namespaces."""

    def __init__(self, address, path=None):
        """A new one, or the one that is mounted at `path`."""
        self.address = address
        if path:
            self.file = open(path, "rb")
            return
        with _returning():
            _check(LIBC.unshare(CLONE_NEWNET))
            self.file = _current()

    @contextlib.contextmanager
    def entered(self):
        """Processes that are started in this context live in the namespace."""
        with _returning():
            _check(LIBC.setns(self.file.fileno(), CLONE_NEWNET))
            yield

    def connections(self):
        """Those over TCP that are established."""
        with self.entered(), open("/proc/thread-self/net/tcp") as table:
            return [row for row in map(str.split, table) if row[3] == "01"]

    def ip(self, *args):
        with self.entered():
            subprocess.run([IP, *args], check=True)

    def script(self, *commands):
        """Several commands of `ip`."""
        with self.entered():
            subprocess.run([IP, "-batch", "-"], input="\n".join(commands), text=True, check=True)

    @property
    def path(self):
        return f"/proc/{os.getpid()}/fd/{self.file.fileno()}"


def _new_namespace(address):
    try:
        return Namespace(address)
    except PermissionError:
        raise PermissionError("cutting a link takes network namespaces, and making those takes root") from None


class Link:
    def __init__(self):
        try:
            self.near, self.far = _new_namespace("192.0.2.1"), _new_namespace("192.0.2.2")
        except PermissionError as error:
            import pytest  # The benchmarks use this module too, and do without it.
            pytest.skip(f"NOT TESTED: {error}")
        self.near.ip("link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", self.far.path)
        for end in (self.near, self.far):
            end.ip("address", "add", f"{end.address}/30", "dev", "wire")
            end.ip("link", "set", "wire", "up")

    @contextlib.contextmanager
    def cut(self):
        """Packets vanish, and no connection is told."""
        self.near.ip("link", "set", "wire", "down")
        try:
            yield
        finally:
            self.near.ip("link", "set", "wire", "up")

    def close(self):
        self.near.file.close()
        self.far.file.close()


class Network:
    """Up to 63 namespaces around a router, which drops what it is told to. They have routes only to one another."""

    def __init__(self, *names):
        self._router, self._members = _new_namespace(None), {}
        with self._router.entered(), open("/proc/sys/net/ipv4/ip_forward", "w") as setting:
            setting.write("1")
        for number, name in enumerate(names):
            gateway, member = f"192.0.2.{4 * number + 1}", _new_namespace(f"192.0.2.{4 * number + 2}")
            self._members[name] = member
            self._router.script(f"link add wire{number} type veth peer name wire netns {member.path}",
                                f"address add {gateway}/30 dev wire{number}", f"link set wire{number} up")
            member.script(f"address add {member.address}/30 dev wire", "link set wire up", "link set lo up",
                          f"route add 192.0.2.0/24 via {gateway}")

    def __getitem__(self, name):
        return self._members[name]

    @contextlib.contextmanager
    def dropping(self, *ways):
        """A way is a sender and a receiver. Its packets vanish in the router, and neither end is told."""
        rules = [f"from {self[sender].address} to {self[receiver].address} blackhole" for sender, receiver in ways]
        self._router.script(*(f"rule add {rule}" for rule in rules))
        try:
            yield
        finally:
            self._router.script(*(f"rule del {rule}" for rule in rules))

    def cut(self, name, *others):
        """Parts one from some others, or else from all, both ways."""
        others = others or [other for other in self._members if other != name]
        return self.dropping(*(way for other in others for way in [(name, other), (other, name)]))

    def close(self):
        for each in self._router, *self._members.values():
            each.file.close()
