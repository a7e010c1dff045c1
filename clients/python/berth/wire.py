"""Addresses, keys and frames. Bodies are plain maps here.

A connection is thrown away as soon as it breaks, so ZeroMQ never delivers a request to a later host unasked."""

from __future__ import annotations

import os
import socket
from pathlib import Path
from typing import Any

import msgpack
import zmq
from zmq.utils.monitor import recv_monitor_message

from .codec import Body

CONTROL, EVENTS = "control.sock", "events.sock"
KEY_LETTERS = 40
GIVE_UP_MS = 10000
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


def send(to: Socket, topic: str, body: Body | bytes, *tag: bytes) -> None:
    packed = body if isinstance(body, bytes) else msgpack.packb(body, unicode_errors="surrogateescape")
    to.send_multipart([topic.encode(), packed, *tag])


def receive(source: Socket) -> tuple[str, Body, bytes]:
    """The next message's topic, body and tag."""
    topic, packed, *tag = source.recv_multipart()
    return topic.decode(), msgpack.unpackb(packed, unicode_errors="surrogateescape"), b"".join(tag)


def accepted(topic: str, body: Body) -> Body:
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
    """Where a host is. With no argument, it is the one that the `berth` commands would talk to."""

    def __init__(self, connect: str | None = None, *, key: str | Path | None = None,
                 host_key: str | Path | None = None, state_dir: str | Path | None = None) -> None:
        env = os.environ
        if not connect and not state_dir:
            connect = env.get("BERTH_CONNECT")
            state_home = env.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
            state_dir = env.get("BERTH_STATE_DIR") or Path(state_home, "berth")
        self.control = connect or f"ipc://{os.path.abspath(state_dir or '')}/{CONTROL}"
        self.is_remote = self.control.startswith("tcp://")
        if self.is_remote:
            key, host_key = key or env.get("BERTH_KEY"), host_key or env.get("BERTH_HOST_KEY")
            if not key or not host_key:
                raise BerthError("TCP always needs keys: give key and host_key, the files that `berth keygen` makes")
            self._secret, self._host_key = _read_key(key, True), _read_key(host_key, False)
        elif not self.control.startswith("ipc://"):
            raise BerthError(f'"{connect}" is not a ZeroMQ address such as tcp://HOST:PORT or ipc://PATH')
        elif key or host_key:
            raise BerthError("key files are only for tcp://HOST:PORT")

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
    """One connection to one host. Every method raises HostAway once that has gone."""

    def __init__(self, address: Address, context: Any = None) -> None:
        self.address = address
        if not address.is_remote:
            self._probe()
        self.socket = address.socket(zmq.DEALER, context)
        self.socket.sndhwm = 0
        handshakes = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH if address.is_remote else 0
        self._monitor = self.socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED | handshakes, f"inproc://monitor-{os.urandom(8).hex()}")
        self._poller = zmq.Poller()
        self._poller.register(self.socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        try:
            self._dial()
        except BaseException:
            self.close()
            raise

    def _probe(self) -> None:
        """ZeroMQ would go on trying in silence, so this asks the kernel."""
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(self.address.control.removeprefix("ipc://"))
            except (FileNotFoundError, ConnectionError):
                raise HostAway(f"no host is running on {self.address.control}") from None
            except OSError as error:
                raise BerthError(f"cannot reach the host at {self.address.control}: {error}") from None

    def _dial(self) -> None:
        where = self.address.control
        try:
            self.socket.connect(where)
        except zmq.ZMQError as error:
            raise BerthError(f'cannot connect to "{where}": {error}') from None
        news = recv_monitor_message(self._monitor)["event"] if self.address.is_remote else zmq.EVENT_HANDSHAKE_SUCCEEDED
        if news == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise Refused("denied", f"the host at {where} refuses this key: it is not in its keys file, or is revoked")
        if news != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            raise HostAway(f"no host answers at {where}, or host_key is not its public key")

    def close(self) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()
            self._monitor.close(0)
            self.socket.close()

    def send(self, topic: str, body: Body | bytes, *tag: bytes) -> None:
        if self.socket.closed or self._monitor.poll(0):
            raise HostAway(f"the host at {self.address.control} has gone away")
        send(self.socket, topic, body, *tag)

    def poll(self, timeout: float | None = None) -> bool:
        """Whether a message comes within so many seconds."""
        ready = dict(self._poller.poll(None if timeout is None else int(max(0, timeout) * 1000) + (timeout > 0)))
        if ready and not self.socket.poll(0):
            raise HostAway(f"the host at {self.address.control} went away before it answered")
        return bool(ready)

    def receive(self) -> tuple[str, Body, bytes]:
        self.poll()
        return receive(self.socket)
