"""Two network namespaces and a link between them. They have no names and no other way out, and end with the test."""

import contextlib
import ctypes
import os
import shutil
import subprocess

import pytest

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


class Link:
    def __init__(self):
        try:
            self.near, self.far = Namespace("192.0.2.1"), Namespace("192.0.2.2")
        except PermissionError:
            pytest.skip("NOT TESTED: cutting a link takes network namespaces, and making those takes root")
        far = f"/proc/{os.getpid()}/fd/{self.far.file.fileno()}"
        self.near.ip("link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", far)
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
