"""The state as a round saw it, for a shadow, which is asked when the host has moved on."""

from __future__ import annotations

import contextlib
import os
import subprocess

from . import messages as m
from . import wire
from .client import Client
from .codec import Body
from .wire import Address, HostAway

VIEWS = {m.RequestJobList.TOPIC, m.RequestJobExplain.TOPIC, m.RequestNodeList.TOPIC, m.RequestQueueList.TOPIC,
         m.RequestFleetList.TOPIC, m.RequestBudgetList.TOPIC}
GONE = "the shadow's copy of the state has gone"


class Replica(Client):
    """`berth plugin replica` does the folding, and answers what a state can. The host answers the rest."""

    def __init__(self, address: Address) -> None:
        super().__init__(address, patience=0)
        self._process = subprocess.Popen([os.environ["BERTH_PROGRAM"], "plugin", "replica"], stdin=subprocess.PIPE,
                                         stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def end(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._input.close()
        self._output.close()
        self._process.wait()

    def feed(self, topic: str, body: Body) -> None:
        packed = wire.pack(body)
        try:
            self._input.write(f"{topic} {len(packed)}\n".encode() + packed)
            self._input.flush()
        except BrokenPipeError:
            raise HostAway(GONE) from None

    def _insist(self, topic: str, body: Body, deadline: float | None = None) -> tuple[str, Body]:
        if topic not in VIEWS:
            return super()._insist(topic, body, deadline)
        self.feed(topic, body)
        answer, _, size = self._output.readline().decode().partition(" ")
        if not size:
            raise HostAway(GONE)
        return answer, wire.accepted(answer, wire.unpack(self._output.read(int(size))))
