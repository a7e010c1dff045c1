"""A copy of what `berth jobs`, `queues` and `nodes` show, kept from a snapshot and the events.

The snapshot is the three listings. They are read at different moments, so the events are followed from before the
first, and a job skips those that its page already reflects. Counts and use are always summed from the jobs."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator

from . import messages as m
from .client import ENDED, Client
from .codec import Event
from .wire import Rewound

HOLDING = ("provisioning", "running", "stopping")
# These can change the trees, the quotas or the nodes by rules that only the host has.
REARRANGING = ("event.config.", "event.clock.")
RESIZING = ("event.pool.", "event.block.", "event.instance.", "event.launch.", "event.queue.", "event.node.changed",
            "event.reservation.")


def recorded(job: m.JobView) -> m.JobView:
    """Empties what the host works out when it is asked, and what it makes of hooks' rulings."""
    job.reason, job.booked, job.in_line, job.may_start = "", 0, False, False
    job.rulings, job.spec.flavor_scores = [], {}
    for pods in job.spec.pod_sets:
        pods.node_filter = pods.node_preference = None
    return job


class Mirror:
    """`seq` is the last event that it reflects. Jobs are as `recorded` leaves them, and a queue's `share` and a
    quota's `average` are 0."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.snapshots = 0
        self._snapshot()

    def _snapshot(self) -> None:
        self.snapshots += 1
        status = self.client.status()
        self.seq, self._epoch, self._executor = status.seq, status.epoch, status.executor
        self._jobs: dict[str, m.JobView] = {}
        self._pages: list[tuple[int, int]] = []  # the last job that each covers, and its seq
        for page in self.client.pages(m.RequestJobList(all=True)):
            self._pages.append((int(page.jobs[-1].id) if page.more else 1 << 63, page.seq))
            for job in page.jobs:
                self._jobs[job.id] = recorded(job)
        self._read_layout()

    def _read_layout(self) -> None:
        queues, nodes = self.client.ask(m.RequestQueueList()), self.client.ask(m.RequestNodeList())
        self._queues, self._nodes = queues.queues, {node.name: node for node in nodes.nodes}
        self._layout_seq, self._whole_at = queues.seq, nodes.seq

    def follow(self, timeout: float | None = None) -> Iterator[Event]:
        """Applies each event and then yields it, through restarts and takeovers. If the history has gone back, it
        takes a fresh snapshot and raises Rewound; it can then follow again."""
        try:
            for event in self.client.events(self.seq, epoch=self._epoch, timeout=timeout):
                if event.seq > self.seq:
                    self.apply(event)
                    yield event
        except Rewound:
            self._snapshot()
            raise

    def catch_up(self, seq: int | None = None) -> None:
        """Follows until it reflects at least that event, by default the host's newest."""
        seq = self.client.status().seq if seq is None else seq
        events = self.follow()
        while self.seq < max(seq, self._whole_at):
            next(events)

    def apply(self, event: Event) -> None:
        """Takes the event after `seq`."""
        self.seq = event.seq
        if isinstance(event, m.EventHostStarted):
            self._epoch = event.epoch
        if event.TOPIC.startswith("event.job."):
            job = getattr(event, "job")
            if event.seq > next(seq for last, seq in self._pages if int(job) <= last):
                self._change_job(job, event)
        elif isinstance(event, m.EventConfigApplied) and event.config == m.Config():
            pass
        elif event.TOPIC.startswith(REARRANGING) or (
                isinstance(event, m.EventHostStarted) and event.executor != self._executor):
            self._snapshot()
        elif event.seq <= self._layout_seq:
            pass
        elif event.TOPIC.startswith(RESIZING):
            self._read_layout()

    def _change_job(self, id: str, event: Event) -> None:
        if isinstance(event, m.EventJobSubmitted):
            self._jobs[id] = m.JobView(
                id=id, name=event.name, queue=event.queue, user=event.user, priority=event.priority, held=event.held,
                queued=event.queued or event.time, spec=event.spec, origin=event.origin, labels=event.labels,
                annotations=event.annotations, executor=event.spec.executor or self._executor, task=event.task,
                conditions=event.conditions)
        job = self._jobs[id]
        if isinstance(event, m.EventJobAdmitted):
            job.state, job.attempts, job.started, job.on_loan = "provisioning", event.attempt, 0, event.loan
            job.queue, job.pod_sets = event.queue, event.pod_sets
        elif isinstance(event, m.EventJobStarted):
            job.state, job.started = "running", event.since or event.time
        elif isinstance(event, (m.EventJobEvicted, m.EventJobCancelling)):
            job.state = "stopping"
        elif isinstance(event, m.EventJobMoved):
            job.pod_sets = event.pod_sets
        elif isinstance(event, m.EventJobDiverted):
            job.spec.avoids = event.avoids
        elif isinstance(event, (m.EventJobHeld, m.EventJobReleased)):
            job.held = isinstance(event, m.EventJobHeld)
        elif isinstance(event, m.EventJobReprioritized):
            job.priority = event.priority
        elif isinstance(event, m.EventJobRevived):
            job.state, job.ended, job.exit_code, job.out_of_memory, job.retried = "pending", 0, None, False, 0
        elif isinstance(event, m.EventJobForgotten):
            del self._jobs[id]
        elif isinstance(event, (m.EventJobRequeued, m.EventJobFinished)):
            job.peak_memory, job.cpu_time = max(job.peak_memory, event.peak_memory), job.cpu_time + event.cpu_time
            job.on_loan = False
            if isinstance(event, m.EventJobRequeued):
                job.state, job.retried = "pending", job.retried + event.retry
                return
            if job.state == "stopping" and not job.started and event.state != "cancelled":
                job.started = event.time
            job.state, job.ended, job.exit_code = event.state, event.time, event.exit_code
            job.out_of_memory = event.out_of_memory

    def jobs(self, *, all: bool = False) -> list[m.JobView]:
        """Oldest first. They are the mirror's own, and change with it."""
        return [job for job in self._jobs.values() if all or job.state not in ENDED]

    def nodes(self) -> list[m.NodeView]:
        nodes = copy.deepcopy(self._nodes)
        for node in nodes.values():
            node.used, node.devices, node.jobs = dict.fromkeys(node.capacity, 0), [0] * len(node.devices), []
        for job in self.jobs():
            for wanted, given in zip(job.spec.pod_sets, job.pod_sets) if job.state in HOLDING else ():
                for place in given.places:
                    if place.node in nodes:
                        _occupy(nodes[place.node], job.id, wanted.requests, place.devices)
        return list(nodes.values())

    def queues(self) -> list[m.QueueView]:
        """Queues and cohorts, each after its parent."""
        queues = {queue.name: queue for queue in copy.deepcopy(self._queues)}
        use: dict[str, Counter[tuple[str, str]]] = {name: Counter() for name in ("", *queues)}
        for queue in queues.values():
            queue.pending = queue.running = 0
            queue.share = 0
        for job in self.jobs():
            if job.queue in queues:
                queues[job.queue].pending += job.state == "pending"
                queues[job.queue].running += job.state in HOLDING
                use[job.queue].update(charges(job) if job.state in HOLDING else Counter())
        for queue in reversed(queues.values()):
            kept = Counter({(quota.flavor, quota.resource): quota.kept for quota in queue.quotas})
            use[queue.parent].update(use[queue.name] - kept)
            if parent := queues.get(queue.parent):
                parent.pending, parent.running = parent.pending + queue.pending, parent.running + queue.running
        room: dict[tuple[str, str, str], int] = {}
        for queue in queues.values():
            for quota in queue.quotas:
                quota.used = use[queue.name][quota.flavor, quota.resource]
                left = _room(quota, room.get((queue.parent, quota.flavor, quota.resource), 0) if queue.parent else None)
                room[queue.name, quota.flavor, quota.resource] = left
                quota.borrowed, quota.free, quota.average = max(0, quota.used - quota.quota), max(0, left), 0
        return list(queues.values())


def _room(quota: m.QuotaView, above: int | None) -> int:
    """Negative if more is used than there is. `above` is the room of the parent, if there is one."""
    if above is None:
        return quota.quota - quota.used
    if quota.borrowing_limit is not None:
        above = min(above, quota.quota - max(quota.kept, quota.used) + quota.borrowing_limit)
    return max(0, quota.kept - quota.used) + above


def charges(job: m.JobView) -> Counter[tuple[str, str]]:
    """The quota that an admitted job holds, by flavor and resource."""
    held: Counter[tuple[str, str]] = Counter()
    for wanted, given in zip(job.spec.pod_sets, job.pod_sets):
        for resource, flavor in given.flavors.items():
            each = 1 if resource == "pods" else wanted.requests.get(resource, 0)
            held[flavor, resource] += given.usage.get(resource, each * given.count)
    return held


def _occupy(node: m.NodeView, job: str, requests: dict[str, int], devices: list[int]) -> None:
    for resource in node.used:
        node.used[resource] += 1 if resource == "pods" else requests.get(resource, 0)
    gpus = sum(amount for resource, amount in requests.items() if resource.endswith("gpu"))
    for device in devices:
        if device < len(node.devices):
            node.devices[device] += gpus // len(devices)
    if job not in node.jobs[-1:]:
        node.jobs.append(job)
