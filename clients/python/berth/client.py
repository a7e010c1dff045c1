"""Requests to a host, and its events without gaps."""

from __future__ import annotations

import base64
import math
import os
import time
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence

import zmq

from . import messages as m
from . import wire
from .codec import TOPICS, Body, Event, M, Request, read_event
from .wire import Address, BerthError, Connection, HostAway

ENDED = ("succeeded", "failed", "cancelled")
JOBS_PER_PAGE = 10000
RETRY_S = 0.05
# How often the history is read while a subscription is silent, and while none has taken hold.
SILENCE_S, POLL_S = 2.0, 0.1
# Sent twice, these leave the same state as sent once.
REPEATABLE = (".list", ".read", ".status", ".explain", ".trace", ".cancel", ".hold", ".release", ".prioritize",
              ".apply", "node.change")


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


class Client:
    """For one thread. A request that is safe to repeat waits `patience` seconds for a host that has gone away."""

    def __init__(self, address: Address | None = None, *, patience: float = 30) -> None:
        self.address, self.patience = address or Address(), patience
        self._connection: Connection | None = None
        self._has_met = False

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _exchange(self, topic: str, body: Body) -> tuple[str, Body]:
        try:
            self._connection = self._connection or Connection(self.address)
            self._has_met = True
            self._connection.send(topic, body)
            return self._connection.receive()[:2]
        except BaseException:
            self.close()  # A late answer must not pass for that of the next request.
            raise

    def _insist(self, topic: str, body: Body, deadline: float | None = None) -> tuple[str, Body]:
        repeatable = topic.endswith(REPEATABLE) or (topic == m.RequestJobSubmit.TOPIC and "key" in body)
        while True:
            try:
                answer, reply = self._exchange(topic, body)
                return answer, wire.accepted(answer, reply)
            except HostAway:
                deadline = deadline or _deadline(self.patience)
                if not repeatable or not self._has_met or time.monotonic() >= deadline:
                    raise
            time.sleep(RETRY_S)

    def ask(self, request: Request[M]) -> M:
        """Sends any request, and returns its reply or raises Refused."""
        answer, body = self._insist(request.TOPIC, request.to_body())
        reply: M = TOPICS[answer].from_body(body)  # type: ignore[assignment]
        return reply

    def status(self) -> m.ReplyStatus:
        return self.ask(m.RequestHostStatus())

    def submit(self, command: Sequence[str] = (), *, queue: str = "default", namespace: str = "default", name: str = "",
               requests: Mapping[str, int] | None = None, pods: int = 1, copies: int = 1, priority: int | None = None,
               time_limit: int = 0, held: bool = False, environment: Mapping[str, str] | None = None,
               directory: str | None = None, labels: Mapping[str, str] | None = None, key: str = "") -> list[str]:
        """Queues a command, and returns the ids once they are durable. `requests` are for each pod, in the bus's units.

        As with `berth submit`, it runs with this process's environment and directory unless others are given."""
        if isinstance(command, str):
            raise TypeError('a command is a list of words, such as ["sh", "-c", "make"]')
        pod_set = m.PodSet(name="main", count=pods, requests=dict({"cpu": 1000} if requests is None else requests))
        spec = m.JobSpec(namespace=namespace, queue=queue, pod_sets=[pod_set], time_limit=time_limit)
        job = m.Submission(name=name, spec=spec, copies=copies, priority=priority, held=held, labels=dict(labels or {}),
                           commands=[m.Command(argv=list(command))] if command else [])
        variables = os.environ if environment is None else environment
        return self.submit_all([job], key=key, environment=variables if command else None,
                               directory=(directory or os.getcwd()) if command else "")

    def submit_all(self, submissions: Iterable[m.Submission], *, key: str = "",
                   environment: Mapping[str, str] | None = None, directory: str = "") -> list[str]:
        """Queues all or none. However often the request has to be sent, its key makes it count once."""
        return self.ask(m.RequestJobSubmit(
            submissions=list(submissions), key=key or uuid.uuid4().hex, directory=directory,
            environment=[f"{name}={value}" for name, value in (environment or {}).items()])).jobs

    def cancel(self, *jobs: str) -> None:
        self.ask(m.RequestJobCancel(jobs=list(jobs)))

    def job(self, job: str) -> m.JobView:
        return self.find([job])[0]

    def find(self, jobs: Sequence[str]) -> list[m.JobView]:
        """These jobs, in this order."""
        parts = (list(jobs[at:at + JOBS_PER_PAGE]) for at in range(0, len(jobs), JOBS_PER_PAGE))
        return [job for part in parts for job in self.ask(m.RequestJobList(jobs=part)).jobs]

    def pages(self, request: m.RequestJobList) -> Iterator[m.ReplyJobs]:
        while True:
            yield (page := self.ask(request))
            if not page.more:
                return
            request.after = page.jobs[-1].id

    def jobs(self, *, all: bool = False, queue: str = "", user: str = "",
             states: Iterable[m.JobState] = ()) -> list[m.JobView]:
        """The jobs that wait or run, oldest first. `all` adds those that have ended."""
        request = m.RequestJobList(all=all, queue=queue, user=user, states=list(states))
        return [job for page in self.pages(request) for job in page.jobs]

    def queues(self) -> list[m.QueueView]:
        """Queues and cohorts, each after its parent."""
        return self.ask(m.RequestQueueList()).queues

    def nodes(self) -> list[m.NodeView]:
        return self.ask(m.RequestNodeList()).nodes

    def wait(self, *jobs: str, timeout: float | None = None) -> list[m.JobView]:
        """The jobs, once all have ended. Raises TimeoutError after so many seconds."""
        after = self.status().seq
        waiting = {job.id for job in self.find(jobs) if job.state not in ENDED}
        for event in self.events(after, m.EventJobFinished.TOPIC, timeout=timeout) if waiting else ():
            assert isinstance(event, m.EventJobFinished)
            waiting.discard(event.job)
            if not waiting:
                break
        if waiting:
            raise TimeoutError(f"job {min(waiting, key=int)} has not ended after {timeout} s")
        return self.find(jobs)

    def logs(self, job: str, *, rank: int = 0, attempt: int = 0) -> bytes:
        """What one pod has written so far in an attempt, by default the latest. A line marks what was not kept."""
        attempt = attempt or self.job(job).attempts
        sizes = {each.rank: each.size for each in self.ask(m.RequestLogList(job=job, attempt=attempt)).logs}
        pieces, offset = [], 0
        while offset < sizes.get(rank, 0):
            piece = self.ask(m.RequestLogRead(job=job, attempt=attempt, rank=rank, offset=offset))
            if piece.resume > offset:
                pieces.append(f"\n[berth: {piece.resume - offset} bytes of output were not kept]\n".encode())
                offset = piece.resume
            elif piece.data:
                pieces.append(base64.b64decode(piece.data))
                offset += len(pieces[-1])
            else:
                break
        return b"".join(pieces)

    def events(self, after: int | None = None, prefix: str = "event.", *,
               timeout: float | None = None) -> Generator[Event, None, None]:
        """Each event with a `seq` past `after` (by default, from now on) once and in order, through restarts.

        It ends after `timeout` seconds, and raises Refused if the history that it needs has expired."""
        status = self.status()
        if after is not None and not 0 <= after <= status.seq:
            raise BerthError(f"there is no event {after}: this host's last is {status.seq}")
        return self._follow(1 + (status.seq if after is None else after), prefix, status.events, _deadline(timeout))

    def _follow(self, wanted: int, prefix: str, tcp_events: str, deadline: float) -> Generator[Event, None, None]:
        """The subscription is only a short cut. The history is read whenever it shows a gap or is silent."""
        with self.address.socket(zmq.SUB) as news:
            news.subscribe("event.")
            news.subscribe(m.Heartbeat.TOPIC)
            if where := self.address.events(tcp_events):
                news.connect(where)
            behind, pause, newest = True, POLL_S, wanted - 1
            while True:
                if behind:
                    try:
                        page = self._insist(m.RequestHistoryRead.TOPIC, {"from": wanted, "prefix": prefix}, deadline)[1]
                    except HostAway:
                        return
                    yield from (read_event(*each) for each in page["events"])
                    wanted, behind = max(wanted, page["next"]), page.get("more", False)
                elif not news.poll(1 + int(1000 * max(0, min(pause, deadline - time.monotonic())))):
                    behind = True
                else:
                    (topic, body, _), pause = wire.receive(news), SILENCE_S
                    if topic == m.Heartbeat.TOPIC:
                        if body["seq"] < newest and self.status().seq < wanted - 1:
                            raise BerthError(f"the host on {self.address.control} has come back with another history")
                        newest = body["seq"]
                    elif body["seq"] == wanted:
                        wanted += 1
                        if topic.startswith(prefix):
                            yield read_event(topic, body)
                    behind = body["seq"] >= wanted
                if time.monotonic() >= deadline:
                    return
