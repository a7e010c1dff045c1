"""An executor: it follows the jobs that hold quota, and brings the world in line with them."""

from __future__ import annotations

import copy
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from . import messages as m
from .plugin import Plugin
from .runtime import explain

# A turn lasts so long at most, after which the runtime looks at its lease and its messages.
TURN_S = 0.2


@dataclass
class Attempt:
    """One start of a job."""

    job: str
    number: int = 1
    name: str = ""
    user: str = ""
    spec: m.JobSpec = field(default_factory=m.JobSpec)
    pod_sets: list[m.Assignment] = field(default_factory=list)
    state: m.JobState = "provisioning"
    started: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    reported: m.Outcome | None = None
    polled_at: float = 0


class Executor(Plugin, ABC):
    """Runs jobs. Its name is exec-NAME. After a restart or a failover, its methods get attempts that another began."""

    kind = "executes"
    needs_command: ClassVar[bool] = False
    needs_image: ClassVar[bool] = False
    needs_pods_apart: ClassVar[bool] = False

    @abstractmethod
    def launch(self, attempt: Attempt) -> None:
        """Starts it, unless it has been started. After an error, the job backs off and is tried again."""

    @abstractmethod
    def poll(self, attempt: Attempt) -> int | None:
        """Its exit status, or None while it runs. Called every `interval` seconds."""

    @abstractmethod
    def halt(self, attempt: Attempt) -> bool:
        """Tells it to stop, and says whether nothing of it is left. Called until then, even if it never started."""

    def record(self, attempt: Attempt) -> m.Record:
        """The job's commands, environment and directory."""
        return self.ask(m.RequestRecordFetch(job=attempt.job)).record

    def joining(self, request: m.RequestPluginJoin) -> None:
        request.needs_command, request.needs_image = self.needs_command, self.needs_image
        request.needs_pods_apart = self.needs_pods_apart

    def _restore(self, part: m.StateSnapshot) -> None:
        if not part.part:
            self._attempts: dict[str, Attempt] = {}
            self._default = part.executor
        for image in part.jobs:
            places, times = iter(image.copy_places), [image.started, *image.copy_times[1::2]]
            for at in range(1 + image.copies):
                job, pod_sets = str(int(image.job) + at), copy.deepcopy(image.pod_sets)
                for pods in pod_sets if at else ():
                    pods.places = [next(places) for _ in pods.places]
                self._attempts[job] = Attempt(job, image.attempts, image.name, image.user, part.specs[image.spec],
                                              pod_sets, image.state, times[at], (image.tags or m.Tags()).labels)

    def fold(self, news: m.StateSnapshot | m.ExcerptEntry) -> None:
        if isinstance(news, m.StateSnapshot):
            return self._restore(news)
        event = news.event
        if isinstance(event, m.EventHostStarted):
            self._default = event.executor
        elif isinstance(event, m.EventJobAdmitted):
            self._attempts[event.job] = Attempt(
                event.job, event.attempt, news.name, news.user, news.spec or self._attempts[news.like].spec,
                event.pod_sets, labels=(news.tags or m.Tags()).labels)
        elif attempt := self._attempts.get(getattr(event, "job", "")):
            attempt.polled_at = 0
            if isinstance(event, m.EventJobStarted):
                attempt.state, attempt.started = "running", event.since or event.time
            elif isinstance(event, (m.EventJobEvicted, m.EventJobCancelling)):
                attempt.state = "stopping"
            elif isinstance(event, (m.EventJobRequeued, m.EventJobFinished)):
                del self._attempts[event.job]

    def _may_start(self, attempt: Attempt) -> bool:
        """Victims, machines and gates can hold it up, by rules that the host has."""
        job = self.host.job(attempt.job)
        attempt.pod_sets = job.pod_sets
        return job.may_start and job.attempts == attempt.number

    def _step(self, attempt: Attempt) -> m.Report | None:
        report = m.Report(job=attempt.job, attempt=attempt.number, outcome="started")
        limit = attempt.spec.time_limit
        if attempt.state == "provisioning" and not self._may_start(attempt):
            return None
        self.await_office()
        if attempt.state == "provisioning":
            try:
                self.launch(attempt)
            except Exception as error:
                report.outcome, report.message = "rejected", explain(error)[:1000]
        elif attempt.state == "stopping":
            report.outcome = "stopped"
            return report if self.halt(attempt) else None
        elif limit and time.time() * 1000 >= attempt.started + limit:
            report.outcome, report.message = "timed-out", "it reached its time limit"
            return report if self.halt(attempt) else None
        elif (status := self.poll(attempt)) is None:
            return None
        else:
            report.outcome, report.exit_code = "failed" if status else "succeeded", status
        return report

    def reconcile(self) -> None:
        now, reports = time.monotonic(), []
        due = [each for each in self._attempts.values()
               if (each.spec.executor or self._default) == self.welcome.executor and each.reported in (None, "started")
               and now >= each.polled_at + self.interval]
        try:
            for attempt in sorted(due, key=lambda each: each.polled_at):
                if time.monotonic() > now + TURN_S:
                    break
                attempt.polled_at = now
                if report := self._step(attempt):
                    attempt.reported = report.outcome
                    reports.append(report)
        finally:
            if reports:
                self.ask(m.RequestJobReport(reports=reports))
