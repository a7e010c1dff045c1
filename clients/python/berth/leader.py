"""Finds the leader among several addresses, and notices when it has been replaced.

All are asked for their status at once, and again and again, so that one that is silent delays no other."""

from __future__ import annotations

import math
import time

import zmq

from . import wire
from .codec import Body
from .wire import Address, BerthError, Connection, HostAway

# A leader's answer stands for longer than a claim to lead waits for silent addresses, of which one may have a later.
ASK_AGAIN_S, RIVAL_S, ASK_LEADER_AGAIN_S = 0.1, 0.2, 0.5
# How long a read waits for a leader, and any request for a sign of some host.
TAKEOVER_S = 2.0


class Sighting:
    """What is known of one address. `status` is empty if it has failed, or its next answer is awaited."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.status: Body = {}
        self.failure: BerthError | None = None
        self.connection: Connection | None = None
        self.has_spoken, self.ask_at = False, 0.0
        self.led_at = time.monotonic()  # when it last claimed to lead, or else when the survey began

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def _note(self, status: Body, failure: BerthError | None = None) -> None:
        self.status, self.failure, self.has_spoken = status, failure, True
        self.ask_at = time.monotonic() + ASK_AGAIN_S
        if status and not status.get("following"):
            self.led_at, self.ask_at = time.monotonic(), time.monotonic() + ASK_LEADER_AGAIN_S

    def tend(self, may_ask: bool) -> None:
        try:
            if may_ask and time.monotonic() >= self.ask_at:
                self.status, self.ask_at = {}, math.inf
                self.connection = self.connection or Connection(self.address, wait=False)
                self.connection.send("request.host.status", {})
            if not may_ask and self.connection and self.connection.poll(0):
                self._note(wire.accepted(*self.connection.receive()[:2]))
        except BerthError as error:
            self.close()
            self._note({}, error)


class Survey:
    def __init__(self, address: Address) -> None:
        self.hosts = [Sighting(each) for each in address.each()]

    def close(self) -> None:
        for host in self.hosts:
            host.close()

    def step(self, timeout: float = ASK_AGAIN_S, also: Connection | None = None) -> None:
        """Asks those whose turn it is, and takes the answers. It waits only until there is news, here or on `also`."""
        poller = zmq.Poller()
        for host in self.hosts:
            host.tend(may_ask=True)
        connections = [each for each in (also, *(host.connection for host in self.hosts)) if each]
        for connection in connections:
            connection.register(poller)
        if connections:
            poller.poll(int(1000 * timeout))
        else:
            time.sleep(timeout)
        for host in self.hosts:
            host.tend(may_ask=False)

    def best(self, following: bool = False) -> Sighting | None:
        """Of the hosts that claim to lead, or of those that follow, the one that knows the latest history."""
        found = [host for host in self.hosts if host.status and bool(host.status.get("following")) == following]
        return max(found, key=lambda host: (host.status["epoch"], host.status["seq"])) if found else None

    def sees_successor(self, old: Connection, epoch: int) -> bool:
        """After the database has gone back in time, the successor's epoch need not be higher."""
        if not (leader := self.best()):
            return False
        own = next(host for host in self.hosts if host.address.control == old.address.control)
        has_lapsed = leader is not own and time.monotonic() - own.led_at >= TAKEOVER_S
        return has_lapsed or leader.status["epoch"] > epoch

    def failure(self) -> BerthError:
        refusals = [host.failure for host in self.hosts if host.failure and not isinstance(host.failure, HostAway)]
        causes = (str(host.failure or f"{host.address.control} {'follows' if host.status else 'is silent'}")
                  for host in self.hosts)
        return refusals[0] if refusals else HostAway(f"no host leads: {'; '.join(causes)}")

    def choose(self, settle_at: float, deadline: float) -> Sighting:
        began, decide_at = time.monotonic(), math.inf
        while True:
            self.step(RIVAL_S / 4)
            now = time.monotonic()
            if leader := self.best():
                decide_at = min(decide_at, now + RIVAL_S)
                if now >= decide_at or all(host.has_spoken for host in self.hosts):
                    return leader
            elif now >= settle_at and (follower := self.best(following=True)):
                return follower
            elif now >= deadline or (now >= began + TAKEOVER_S and all(host.failure for host in self.hosts)):
                raise self.failure()


def find(address: Address, settle_after: float, patience: float) -> tuple[Connection, int]:
    """A connection to the leader, with its epoch, or after `settle_after` seconds to a follower, with 0."""
    survey, now = Survey(address), time.monotonic()
    try:
        host = survey.choose(now + max(settle_after, RIVAL_S), now + max(patience, TAKEOVER_S) + RIVAL_S)
        connection, host.connection = host.connection, None
        assert connection
        return connection, 0 if host.status.get("following") else max(1, host.status["epoch"])
    finally:
        survey.close()


def await_message(connection: Connection, address: Address, epoch: int, patience: float) -> None:
    """A leader that is frozen or cut off leaves its connections open. One that is only slow still gives its status."""
    if not address.is_several or connection.poll(ASK_LEADER_AGAIN_S):
        return
    survey, led_at = Survey(address), time.monotonic()
    try:
        while not connection.poll(0):
            if survey.sees_successor(connection, epoch) or time.monotonic() - led_at >= max(patience, TAKEOVER_S):
                raise HostAway(f"the host at {connection.address.control} fell silent before it answered")
            survey.step(also=connection)
            led_at = time.monotonic() if survey.best() else led_at
    finally:
        survey.close()
