"""Runs one plugin on the bus: joins, answers heartbeats, stands by, keeps its lease and reports faults.

Whatever goes wrong with the link or the state, the cure is the same: stand down, and join on a new connection."""

from __future__ import annotations

import math
import os
import socket
import time
import traceback
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

from . import leader, wire
from . import messages as m
from .client import Client
from .codec import TOPICS, Body, Message, Request
from .plugin import Plugin
from .replica import Replica
from .wire import Address, BerthError, Connection, HostAway, Refused

MODEL_VERSION = 2
HEARTBEAT_S, SILENCE_S, PROBE_AFTER_S, RETRY_S = 1.0, 1.2, 3.0, 0.1


class GaveUp(BerthError):
    """The plugin cannot go on."""


class Rejoin(BaseException):
    """It has missed something or lost its post. A plugin's `except Exception` must not swallow that."""


def explain(error: BaseException) -> str:
    """The error, after the last line of the plugin's own file that led to it."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    frames = [each for each in traceback.extract_tb(error.__traceback__)
              if os.path.dirname(each.filename) != os.path.dirname(__file__) and not each.filename.startswith("<")]
    own = [each for each in frames if each.filename == frames[0].filename]
    return f"{own[-1].filename}:{own[-1].lineno}: {type(error).__name__}: {error}" if own else str(error)


def uptime() -> float:
    """A lease runs on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Session:
    """One join, on one connection."""

    def __init__(self, kind: type[Plugin], address: Address, plugin: Plugin | None) -> None:
        self.kind, self.plugin, self.address = kind, plugin, address
        self.bus, self.epoch = leader.find(address, math.inf, 0) if address.is_several else (Connection(address), 0)
        self.queries = Client(address, patience=0)
        self.replica: Replica | None = None
        self.lookout: leader.Survey | None = None
        self.backlog: deque[tuple[str, Body, bytes]] = deque()
        self.started = self.in_step = False
        self.seq = self.term = self.tags = 0
        self.state_epoch = self.first_epoch = 0  # it acts on no state from before the latter
        self.lease = self.renewed_at = self.tick_at = 0.0
        self.trust, self.confirmed_at = 0.0, -math.inf
        self.heard_at = uptime()
        self.signs: dict[bytes, float] = {}  # when each unanswered sign of life was sent, by tag

    def send(self, message: Message, tagged: bool = False) -> bytes:
        self.tags += 1
        tag = str(self.tags).encode()
        self.bus.send(message.TOPIC, message.to_body(), *[tag] * tagged)
        return tag

    def ask(self, request: Request[Any]) -> Any:
        try:
            tag = self.send(request, True)
            while (message := self.receive())[2] != tag:
                self.backlog.append(message)
            return TOPICS[message[0]].from_body(wire.accepted(*message[:2]))
        except HostAway:
            raise Rejoin from None

    def receive(self) -> tuple[str, Body, bytes]:
        leader.await_message(self.bus, self.address, self.epoch, math.inf)
        return self.bus.receive()

    def look_for_successor(self) -> None:
        """The other hosts are asked only while this one's heartbeats stay out."""
        if self.address.is_several and uptime() - self.heard_at > SILENCE_S:
            self.lookout = self.lookout or leader.Survey(self.address)
            self.lookout.step(0)
            if self.lookout.sees_successor(self.bus, self.epoch):
                raise Rejoin
        elif self.lookout:
            self.lookout.close()
            self.lookout = None

    def check_lease(self) -> None:
        if self.lease and uptime() >= self.renewed_at + self.lease:
            raise Rejoin

    def await_answer(self, tag: bytes) -> str:
        """Its topic. A plugin that the host has not started waits no longer than its lease."""
        while True:
            self.check_lease()
            self.look_for_successor()
            if self.bus.poll(RETRY_S):
                message, self.heard_at = self.bus.receive(), uptime()
                if message[2] == tag:
                    return message[0]
                self.backlog.append(message)

    def confirm(self) -> None:
        """Returns once no other host can lead. This one answers only while it does, and for `trust` longer nobody takes
        over. An answer may itself have waited, in the host or in a frozen process, so it can take a second question."""
        self.check_lease()
        while self.trust and (now := uptime()) >= self.confirmed_at + self.trust:
            if self.await_answer(self.send(m.RequestPluginAlive(seq=self.seq), True)) == m.ReplyError.TOPIC:
                raise Rejoin
            self.confirmed_at = self.renewed_at = now

    def act(self, method: Callable[[], object]) -> None:
        """Until the host's epoch begins, the state does not say what the takeover means for the jobs."""
        if self.state_epoch >= self.first_epoch:
            self.call(method)
        else:
            self.check_lease()

    def call(self, method: Callable[[], object]) -> None:
        """Runs the plugin's code, if it is in office. An error there is a fault, which the host is told."""
        if not self.started:
            return
        self.confirm()
        try:
            method()
        except HostAway:
            raise
        except Exception as error:
            self.send(m.RequestPluginFault(message=explain(error)[:2000]))

    def give_up(self, error: Exception) -> NoReturn:
        """The host should read why before it sees the process end."""
        try:
            self.ask(m.RequestPluginFault(message=explain(error)[:2000], fatal=True))
            time.sleep(HEARTBEAT_S)
        except (Rejoin, Refused):
            pass
        raise GaveUp(explain(error))

    def join(self) -> Plugin:
        kind = self.kind
        blank = kind.__new__(kind)
        request = m.RequestPluginJoin(name=kind.name, kind=kind.kind, pid=os.getpid(), machine=socket.gethostname(),
                                      stands_by=True, topics=list(blank.handlers()))
        if kind.kind != "decides":
            request.model, request.admitted_only = MODEL_VERSION, True
        blank.joining(request)
        try:
            welcome = self.ask(request)
            if welcome.shadow:
                self.replica, request.model = Replica(self.address), MODEL_VERSION
                welcome = self.ask(request)
        except Refused as error:
            if self.plugin or (error.code == "not-leader" and self.address.is_several):
                raise Rejoin from None
            raise GaveUp(f"it was not let in: {error}") from None
        try:
            if not self.plugin or self.plugin.welcome.settings != welcome.settings:
                self.plugin = kind(**welcome.settings)
                self.plugin.check()
        except Exception as error:
            self.give_up(error)
        self.plugin.host, self.plugin.welcome = self.replica or self.queries, welcome
        self.plugin.ask_as_plugin, self.plugin.await_office = self.ask, self.confirm
        self.trust, self.first_epoch = welcome.trust / 1000, welcome.epoch
        return self.plugin

    def start(self, plugin: Plugin) -> None:
        self.confirm()
        try:
            plugin.start()
        except HostAway:
            raise
        except Exception as error:
            self.give_up(error)
        self.started = True
        self.announce()

    def announce(self) -> None:
        self.in_step = True
        self.tell_alive()
        self.send(m.RequestPluginReady())

    def tell_alive(self) -> None:
        now = uptime()
        self.signs[self.send(m.RequestPluginAlive(seq=self.seq), True)] = now

    def stand_down(self, plugin: Plugin) -> None:
        started, self.started = self.started, False
        try:
            if started:
                plugin.stop()
        except (Exception, Rejoin) as error:
            plugin.log(explain(error))
        term, self.term, self.lease = self.term, 0, 0
        if term:
            self.send(m.RequestPluginResign(term=term))

    def take_state(self, plugin: Plugin, topic: str, body: Body) -> None:
        if topic == m.StateSnapshot.TOPIC:
            plugin.fold(part := m.StateSnapshot.from_body(body))
            self.seq = part.seq
            if not part.part:
                self.state_epoch = part.epoch
            if part.last:
                self.announce()
            return
        excerpt = m.StateExcerpt.from_body(body)
        if not self.in_step or not excerpt.after <= self.seq < excerpt.seq:
            raise Rejoin
        self.seq = excerpt.seq
        for entry in excerpt.entries:
            plugin.fold(entry)
            if isinstance(entry.event, m.EventHostStarted):
                self.state_epoch = entry.event.epoch
            self.act(lambda: plugin.on_event(entry.event))

    def replicate(self, plugin: Plugin, replica: Replica, topic: str, body: Body) -> None:
        is_batch = topic == m.StateBatch.TOPIC
        if is_batch and body["seq"] != self.seq + 1:
            raise Rejoin
        replica.feed(topic, body)
        self.seq = self.seq + len(body["events"]) if is_batch else body["seq"]
        if body.get("last"):
            self.start(plugin)

    def answer(self, handler: Callable[[Any], Message], topic: str, body: Body) -> None:
        if self.replica:
            if body["stamp"]["seq"] != self.seq:
                return
            self.replica.feed(topic, body)
        self.call(lambda: self.send(handler(TOPICS[topic].from_body(body))))

    def take(self, plugin: Plugin, topic: str, body: Body, tag: bytes) -> None:
        if topic in (handlers := plugin.handlers()):
            self.answer(handlers[topic], topic, body)
        elif self.replica and topic in (m.StateSnapshot.TOPIC, m.StateBatch.TOPIC):
            self.replicate(plugin, self.replica, topic, body)
        elif topic in (m.StateSnapshot.TOPIC, m.StateExcerpt.TOPIC):
            self.take_state(plugin, topic, body)
        elif topic == m.Heartbeat.TOPIC:
            if (plugin.kind != "decides" or self.replica) and body["seq"] != self.seq:
                raise Rejoin
            self.seq = body["seq"]
            self.tell_alive()
        elif topic == m.HolderAppointed.TOPIC and self.in_step and not self.started:
            self.term, self.lease = body["term"], body.get("lease", 0) / 1000
            self.start(plugin)
        elif topic == m.HolderDismissed.TOPIC and body["term"] == self.term:
            self.stand_down(plugin)
        elif (sent_at := self.signs.pop(tag, None)) is not None:
            if topic != m.ReplyError.TOPIC:
                self.renewed_at = max(self.renewed_at, sent_at)
            elif body["code"] == "denied":
                raise Rejoin
        elif topic == m.ReplyError.TOPIC:
            plugin.log(f"the host refused a message: {body['message']}")

    def turn(self, plugin: Plugin) -> None:
        """Takes what has come before it acts, so that it acts on the newest state."""
        wait = min(HEARTBEAT_S, self.tick_at - uptime()) if self.started else HEARTBEAT_S
        if self.lease:
            wait = min(wait, self.renewed_at + self.lease - uptime())
        if self.address.is_several:
            wait = min(wait, max(RETRY_S, self.heard_at + SILENCE_S - uptime()))
        until = uptime() + max(0, wait) + RETRY_S
        while (self.backlog or self.bus.poll(wait)) and uptime() < until + HEARTBEAT_S:
            self.heard_at, wait = uptime(), 0
            self.take(plugin, *(self.backlog.popleft() if self.backlog else self.bus.receive()))
        self.look_for_successor()
        # Over a link that was cut, only sending shows that the other end has let go.
        if uptime() - self.heard_at > PROBE_AFTER_S and not self.signs:
            self.tell_alive()
        if self.started and uptime() >= self.tick_at:
            self.tick_at = uptime() + plugin.interval
            self.act(plugin.tick)
        self.act(plugin.reconcile)

    def serve(self) -> NoReturn:
        try:
            plugin = self.join()
            try:
                if plugin.kind == "decides" and not self.replica:
                    self.start(plugin)
                while True:
                    self.turn(plugin)
            finally:
                self.bus.socket.linger = int(RETRY_S * 1000)
                try:
                    self.stand_down(plugin)
                except HostAway:
                    pass
        finally:
            if self.lookout:
                self.lookout.close()
            if self.replica:
                self.replica.end()
                self.replica.close()
            self.queries.close()
            self.bus.close()


def serve(kind: type[Plugin], address: Address) -> NoReturn:
    """Serves one host after another, until the plugin gives up or its key is refused."""
    plugin = None
    while True:
        session = None
        try:
            session = Session(kind, address, plugin)
            session.serve()
        except (HostAway, Rejoin):
            plugin = session.plugin if session else plugin
            time.sleep(RETRY_S)
