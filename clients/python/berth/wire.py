"""Addresses, keys and frames. Bodies are plain maps here.

A connection is thrown away as soon as it breaks, so ZeroMQ never delivers a request to a later host unasked."""

from __future__ import annotations

import copy
import os
import re
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgpack
import zmq
from zmq.utils.monitor import recv_monitor_message

from .codec import Body

CONTROL, EVENTS = "control.sock", "events.sock"
KEY_LETTERS = 40
GIVE_UP_MS = 10000
MOST_ADDRESSES = 16
# pyzmq's sockets are generic in some of its versions and not in others.
Socket = Any


class BerthError(Exception):
    """The base of this package's errors."""


class Refused(BerthError):
    """The host has refused a request, which has changed nothing."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


class HostAway(BerthError):
    """No host answers. If it went away after a request was sent, it may have carried that out."""


class Rewound(BerthError):
    """The history has gone back in time. The events from `seq` on are lost, and others take their numbers."""

    def __init__(self, seq: int) -> None:
        super().__init__(seq)
        self.seq = seq

    def __str__(self) -> str:
        return f"the history has gone back in time: events from {self.seq} on are lost, and others take their numbers"


def pack(body: Body) -> bytes:
    packed: bytes = msgpack.packb(body, unicode_errors="surrogateescape")
    return packed


def unpack(packed: bytes) -> Body:
    body: Body = msgpack.unpackb(packed, unicode_errors="surrogateescape")
    return body


def send(to: Socket, topic: str, body: Body | bytes, *tag: bytes) -> None:
    to.send_multipart([topic.encode(), body if isinstance(body, bytes) else pack(body), *tag])


def receive(source: Socket) -> tuple[str, Body, bytes]:
    """The next message's topic, body and tag."""
    topic, packed, *tag = source.recv_multipart()
    return topic.decode(), unpack(packed), b"".join(tag)


def accepted(topic: str, body: Body) -> Body:
    if topic == "reply.error" and body["code"] == "lost":
        raise HostAway(body["message"])
    if topic == "reply.error":
        raise Refused(body["code"], body["message"])
    return body


def _read_key(path: str | Path, secret: bool) -> bytes:
    try:
        key, mode = Path(path).read_bytes().strip(), os.stat(path).st_mode
    except OSError as error:
        raise BerthError(f"cannot read {path}: {error.strerror}") from None
    if len(key) != KEY_LETTERS:
        raise BerthError(f"{path}: it is not a key; `berth keygen NAME` makes one")
    if secret and mode & 0o077:
        raise BerthError(f"{path}: a secret key must be private to its owner; name the .key file, and give it mode 600")
    return key


class Address:
    """Where a host is, or several that share a journal: as a list, or divided by commas. With no argument, it is what
    the `berth` commands would talk to. `control` is the first."""

    def __init__(self, connect: str | Sequence[str] | None = None, *, key: str | Path | None = None,
                 host_key: str | Path | None = None, state_dir: str | Path | None = None) -> None:
        env = os.environ
        if not connect and not state_dir:
            connect = env.get("BERTH_CONNECT")
            state_home = env.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
            state_dir = env.get("BERTH_STATE_DIR") or Path(state_home, "berth")
        if isinstance(connect, str) and connect:
            connect = re.split(r"\s*,\s*(?=\w+://)", connect)
        self.controls = list(connect or [f"ipc://{os.path.abspath(state_dir or '')}/{CONTROL}"])
        if len(self.controls) > MOST_ADDRESSES:
            raise BerthError(f"cannot connect to {len(self.controls)} addresses: the limit is {MOST_ADDRESSES}")
        for each in self.controls:
            if not re.fullmatch(r"tcp://[^,]*|ipc://.*", each, re.DOTALL):
                raise BerthError(f'"{each}" is not a ZeroMQ address such as tcp://HOST:PORT or ipc://PATH')
        if any(each.startswith("tcp://") for each in self.controls):
            key, host_key = key or env.get("BERTH_KEY"), host_key or env.get("BERTH_HOST_KEY")
            if not key or not host_key:
                raise BerthError("TCP always needs keys: give key and host_key, the files that `berth keygen` makes")
            self._secret, self._host_key = _read_key(key, True), _read_key(host_key, False)
        elif key or host_key:
            raise BerthError("key files are only for tcp://HOST:PORT")

    @property
    def control(self) -> str:
        return self.controls[0]

    @property
    def is_remote(self) -> bool:
        return self.control.startswith("tcp://")

    @property
    def is_several(self) -> bool:
        return len(self.controls) > 1

    def each(self) -> list[Address]:
        """The address of each host alone."""
        hosts = [copy.copy(self) for _ in self.controls]
        for host, control in zip(hosts, self.controls):
            host.controls = [control]
        return hosts

    def events(self, tcp_events: str = "") -> str:
        """Where to subscribe, or "". A remote host's status has the port, but not by what name it is reached."""
        if self.is_remote:
            return tcp_events and f"{self.control.rpartition(':')[0]}:{tcp_events.rpartition(':')[2]}"
        return f"{self.control.rpartition('/')[0]}/{EVENTS}"

    def socket(self, kind: int, context: Any = None) -> Socket:
        """A socket that has the keys, and is yet to be connected."""
        made = (context or zmq.Context.instance()).socket(kind)
        made.linger = 0
        if self.is_remote:
            made.ipv6 = "[" in self.control
            made.curve_serverkey, made.curve_secretkey = self._host_key, self._secret
            made.curve_publickey = zmq.curve_public(self._secret)
            made.tcp_keepalive, made.tcp_keepalive_idle, made.tcp_keepalive_intvl = 1, 2, 1
            made.tcp_maxrt = made.connect_timeout = GIVE_UP_MS
        return made


class Connection:
    """One connection to one host. Every method raises HostAway once that has gone.

    Without `wait`, it is made in the background, and `send` or `poll` tells if that has failed."""

    def __init__(self, address: Address, context: Any = None, *, wait: bool = True) -> None:
        self.address, self._is_up = address, not address.is_remote
        if not address.is_remote:
            self._probe(wait)
        self.socket = address.socket(zmq.DEALER, context)
        self.socket.sndhwm = 0
        handshakes = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH if address.is_remote else 0
        self._monitor = self.socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED | handshakes, f"inproc://monitor-{os.urandom(8).hex()}")
        self._poller = zmq.Poller()
        self.register(self._poller)
        try:
            self._dial()
            if wait and not self._is_up:
                self._shake_hands()
        except BaseException:
            self.close()
            raise

    def _probe(self, wait: bool) -> None:
        """ZeroMQ would go on trying in silence, so this asks the kernel."""
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(wait)
            try:
                probe.connect(self.address.control.removeprefix("ipc://"))
            except (FileNotFoundError, ConnectionError):
                raise HostAway(f"no host is running on {self.address.control}") from None
            except BlockingIOError:
                raise HostAway(f"no host answers at {self.address.control}") from None
            except OSError as error:
                raise BerthError(f"cannot reach the host at {self.address.control}: {error}") from None

    def _dial(self) -> None:
        where = self.address.control
        try:
            self.socket.connect(where)
        except zmq.ZMQError as error:
            raise BerthError(f'cannot connect to "{where}": {error}') from None

    def _shake_hands(self) -> None:
        where, news = self.address.control, recv_monitor_message(self._monitor)["event"]
        if news == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise Refused("denied", f"the host at {where} refuses this key: it is not in its keys file, or is revoked")
        if news != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            raise HostAway(f"no host answers at {where}, or host_key is not its public key")
        self._is_up = True

    def _has_broken(self) -> bool:
        if not self._is_up and self._monitor.poll(0):
            self._shake_hands()
        return self._is_up and bool(self._monitor.poll(0))

    def register(self, poller: zmq.Poller) -> None:
        """Makes the poller wake when `poll` has something to tell."""
        poller.register(self.socket, zmq.POLLIN)
        poller.register(self._monitor, zmq.POLLIN)

    def close(self) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()
            self._monitor.close(0)
            self.socket.close()

    def is_open(self) -> bool:
        return not self.socket.closed and not self._has_broken()

    def send(self, topic: str, body: Body | bytes, *tag: bytes) -> None:
        if not self.is_open():
            raise HostAway(f"the host at {self.address.control} has gone away")
        send(self.socket, topic, body, *tag)

    def poll(self, timeout: float | None = None) -> bool:
        """Whether a message comes within so many seconds."""
        ready = dict(self._poller.poll(None if timeout is None else int(max(0, timeout) * 1000) + (timeout > 0)))
        has_broken = bool(ready) and self.socket not in ready and self._has_broken()
        if has_broken and not self.socket.poll(0):
            raise HostAway(f"the host at {self.address.control} went away before it answered")
        return has_broken or self.socket in ready

    def receive(self) -> tuple[str, Body, bytes]:
        while not self.poll():
            pass
        return receive(self.socket)
