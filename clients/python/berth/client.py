"""Requests to a host, and its events without gaps."""

from __future__ import annotations

import base64
import logging
import math
import os
import time
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import zmq

from . import leader, wire
from . import messages as m
from .codec import TOPICS, Body, Event, M, Request, read_event
from .wire import Address, BerthError, Connection, HostAway, Refused, Rewound

ENDED = ("succeeded", "failed", "cancelled")
JOBS_PER_PAGE = 10000
RETRY_S = 0.05
# How often the history is read while a subscription is silent, and while none has taken hold.
SILENCE_S, POLL_S = 2.0, 0.1
# How long reads go to a follower without a new search for the leader.
SETTLED_S = 1.0
READS = (".list", ".read", ".status", ".explain", ".trace", ".show")
# Sent twice, these leave the same state as sent once.
REPEATABLE = (*READS, "job.cancel", ".hold", ".release", ".prioritize", ".apply", "node.change", "key.revoke")
# A page from here is empty, and only tells how the history stands.
NO_EVENT = 1 << 62
LOG = logging.getLogger("berth")


@dataclass
class Position:
    """Where a subscriber stands: the event that it wants next, and the run of the host that it last knew of."""

    wanted: int
    epoch: int
    tcp_events: str
    started: int = 0  # the seq at which that run began, once a page has told


def _may_be_repeated(topic: str, body: Body) -> bool:
    """A filter may match other jobs the second time."""
    if topic == m.RequestJobSubmit.TOPIC:
        return "key" in body
    return topic.endswith(READS) or (topic.endswith(REPEATABLE) and "matching" not in body)


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


class Client:
    """For one thread. A request that is safe to repeat waits `patience` seconds for a host that has gone away.

    Of several addresses it uses the leader's, and any request waits that long for one to lead."""

    def __init__(self, address: Address | None = None, *, patience: float = 30) -> None:
        self.address, self.patience = address or Address(), patience
        self._connection: Connection | None = None
        self._has_met = self._has_said_stale = False
        self._epoch, self._settled_till = 0, 0.0  # the epoch is 0 unless the host was found to lead

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _reach(self, follower_will_do: bool, deadline: float) -> Connection:
        if not self.address.is_several:
            self._connection = self._connection or Connection(self.address)
            return self._connection
        now = time.monotonic()
        suits = self._epoch or (follower_will_do and now < self._settled_till)
        if not (self._connection and self._connection.is_open() and suits):
            self.close()
            wait = math.inf if not follower_will_do else 0 if self._has_said_stale else leader.TAKEOVER_S
            self._connection, self._epoch = leader.find(self.address, min(wait, deadline - now), deadline - now)
            self._settled_till = time.monotonic() + SETTLED_S
            self._has_said_stale &= not self._epoch
        return self._connection

    def _exchange(self, connection: Connection, topic: str, body: Body) -> tuple[str, Body]:
        try:
            self._has_met = True
            connection.send(topic, body)
            leader.await_message(connection, self.address, self._epoch, self.patience)
            answer, reply, _ = connection.receive()
        except BaseException:
            self.close()  # A late answer must not pass for that of the next request.
            raise
        wire.accepted(answer, reply)
        if self.address.is_several and not self._epoch and not self._has_said_stale and topic.endswith(READS):
            self._has_said_stale = True
            LOG.warning("berth: no host leads; this is what %s knows, which may be out of date",
                        connection.address.control)
        return answer, reply

    def _insist(self, topic: str, body: Body, deadline: float | None = None) -> tuple[str, Body]:
        """Sends it again only if the last try did nothing, or if twice is the same as once."""
        follower_will_do, loss, several = topic.endswith(READS), None, self.address.is_several
        while True:
            connection = None
            if several:
                deadline = deadline or _deadline(self.patience)
            try:
                connection = self._reach(follower_will_do, deadline or math.inf)
                return self._exchange(connection, topic, body)
            except HostAway as error:
                failure: BerthError = error
                loss = error if connection and not topic.endswith(READS) else loss
                goes_on = self._has_met and (_may_be_repeated(topic, body) or (several and not connection))
            except Refused as error:
                if error.code != "not-leader":
                    raise
                failure, follower_will_do, goes_on = error, False, several or loss is not None
            self.close()
            deadline = deadline or _deadline(self.patience)
            if not goes_on or time.monotonic() >= deadline:
                # A later refusal must not hide that an earlier try may have been carried out.
                raise loss or failure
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
        deadline = _deadline(timeout)
        while True:
            try:
                if waiting := self._await_ends(jobs, deadline):
                    raise TimeoutError(f"job {min(waiting, key=int)} has not ended after {timeout} s")
                return self.find(jobs)
            except Rewound:
                pass  # A fresh list makes up for it.

    def _await_ends(self, jobs: Sequence[str], deadline: float) -> set[str]:
        start = self._mark()
        waiting = {job.id for job in self.find(jobs) if job.state not in ENDED}
        for event in self._events(start, m.EventJobFinished.TOPIC, deadline) if waiting else ():
            assert isinstance(event, m.EventJobFinished)
            waiting.discard(event.job)
            if not waiting:
                break
        return waiting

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

    def events(self, after: int | None = None, prefix: str = "event.", *, epoch: int | None = None,
               timeout: float | None = None) -> Generator[Event, None, None]:
        """Each event with a `seq` past `after` (by default, from now on) once and in order, through restarts.

        It ends after `timeout` seconds. It raises Refused if the history that it needs has expired, and Rewound if
        that has lost events which it had passed. `epoch`, if given, is that in which `after` was seen."""
        return self._events(self._mark(after, epoch), prefix, _deadline(timeout))

    def _mark(self, after: int | None = None, epoch: int | None = None) -> Position:
        status = self.status()
        at = Position(1 + (status.seq if after is None else after), epoch or status.epoch, status.events)
        if at.epoch != status.epoch:
            self._read_page(at, "event.", _deadline(self.patience), NO_EVENT)
        if at.wanted < 1 or (at.wanted > status.seq + 1 and not status.following):
            raise BerthError(f"there is no event {after}: this host's last is {status.seq}")
        return at

    def _check_starts(self, at: Position, page: Body, deadline: float) -> None:
        """A history that went back may have grown past `wanted` again, so the numbers alone do not show it."""
        epoch, seq = page.get("epoch", 0), page.get("started", 0)
        if page.get("following") and epoch < at.epoch:
            return  # It only lags.
        # The start that was known may itself be among what is lost.
        is_new = epoch != at.epoch or at.started not in (0, seq)
        while seq and is_new:
            try:
                found = self._insist(m.RequestHistoryRead.TOPIC, {"from": seq, "prefix": m.EventHostStarted.TOPIC},
                                     deadline)[1]["events"]
            except Refused as error:
                if error.code != "expired":
                    raise
                break
            start = found[0][1] if found else {}
            if start.get("rewound") and seq < at.wanted:
                raise Rewound(seq)
            is_new, seq = start.get("epoch", 0) - 1 > at.epoch, start.get("prev", 0)
        at.epoch, at.started = epoch or at.epoch, page.get("started", 0)

    def _read_page(self, at: Position, prefix: str, deadline: float, start: int) -> Body:
        """A host that is stepping down, or has lost its database, may refuse to read."""
        while True:
            try:
                page = self._insist(m.RequestHistoryRead.TOPIC, {"from": start, "prefix": prefix}, deadline)[1]
                self._check_starts(at, page, deadline)
                return page
            except Refused as error:
                if error.code not in ("not-leader", "unavailable"):
                    raise
                if time.monotonic() >= deadline:
                    raise HostAway(error.message) from None
            time.sleep(POLL_S)

    def _has_checked(self, at: Position, deadline: float) -> bool:
        try:
            self._read_page(at, "event.", deadline, NO_EVENT)
        except HostAway:
            return False
        return True

    def _events(self, at: Position, prefix: str, deadline: float) -> Generator[Event, None, None]:
        """The subscription is only a short cut. The history is read whenever it shows a gap or is silent."""
        with self.address.socket(zmq.SUB) as news:
            news.subscribe("event.")
            news.subscribe(m.Heartbeat.TOPIC)
            if not self.address.is_several and (where := self.address.events(at.tcp_events)):
                news.connect(where)
            behind, pause, newest = True, POLL_S, at.wanted - 1
            while True:
                if behind:
                    try:
                        page = self._read_page(at, prefix, deadline, at.wanted)
                    except HostAway:
                        return
                    yield from (read_event(*each) for each in page["events"])
                    at.wanted, behind = max(at.wanted, page["next"]), page.get("more", False)
                    pause = POLL_S if page.get("following") else pause
                elif not news.poll(1 + int(1000 * max(0, min(pause, deadline - time.monotonic())))):
                    behind = True
                else:
                    (topic, body, _), pause = wire.receive(news), SILENCE_S
                    is_new_run = topic in (m.Heartbeat.TOPIC, m.EventHostStarted.TOPIC) and body["epoch"] != at.epoch
                    if is_new_run and not self._has_checked(at, deadline):
                        return
                    if topic == m.Heartbeat.TOPIC:
                        if body["seq"] < newest and self.status().seq < at.wanted - 1:
                            raise BerthError(f"the host on {self.address.control} has come back with another history")
                        newest = body["seq"]
                    elif body["seq"] == at.wanted:
                        at.wanted += 1
                        if topic.startswith(prefix):
                            yield read_event(topic, body)
                    behind = body["seq"] >= at.wanted
                if time.monotonic() >= deadline:
                    return
