"""The four stages of a round. `self.host` answers from the state that the round decides on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from . import messages as m
from .codec import Message
from .plugin import Plugin

Handlers = Mapping[str, Callable[[Any], Message]]


class Stage(Plugin, ABC):
    """A plugin that decides. It reads no clock: `now` is the time of the round."""

    kind = "decides"
    now = 0

    def _jobs(self, stamp: m.Stamp, jobs: list[str]) -> list[m.JobView]:
        self.now = stamp.now
        return self.host.find(jobs)


class Order(Stage):
    """In place of fair-share. Jobs leave each queue strictly in order, and a round settles one job of each tree."""

    @abstractmethod
    def key(self, job: m.JobView) -> Any:
        """What waiting jobs are sorted by, within their queues and between them. The least goes first."""

    def handlers(self) -> Handlers:
        return {m.RoundOpen.TOPIC: self._open, m.RoundProposals.TOPIC: self._decide}

    def _roots(self) -> dict[str, str]:
        roots: dict[str, str] = {}
        for queue in self.host.queues():
            roots[queue.name] = roots.get(queue.parent, queue.name)
        return roots

    def _open(self, opening: m.RoundOpen) -> Message:
        self.now = opening.stamp.now
        roots, only = self._roots(), opening.bounds.only if opening.bounds else []
        jobs = [job for job in self.host.jobs(states=["pending"]) if job.in_line
                if (not opening.trees or roots[job.queue] in opening.trees) and (not only or job.id in only)]
        keys = []
        for job in jobs:
            try:
                keys.append(self.key(job))
            except Exception:
                # The host can blame only a head. As the only one, it fails again in `_decide`, and is set aside.
                return m.RoundHeads(stamp=opening.stamp, heads=[m.Head(job=job.id)])
        heads: dict[str, m.Head] = {}
        for job in (jobs[at] for at in sorted(range(len(jobs)), key=keys.__getitem__)):
            heads.setdefault(job.queue, m.Head(job=job.id))
        if not heads:
            return m.RoundDecisions(stamp=opening.stamp)
        return m.RoundHeads(stamp=opening.stamp, heads=list(heads.values()))

    def _decide(self, offer: m.RoundProposals) -> Message:
        """Each proposal assumes that no other is taken, so only one is for each tree, and one for all nodes."""
        decisions, roots, taken = m.RoundDecisions(stamp=offer.stamp), self._roots(), set[str]()
        proposals = {each.job: each for each in offer.proposals}
        for job in sorted(self._jobs(offer.stamp, sorted(proposals, key=int)), key=self.key):
            proposal = proposals[job.id]
            needs = {roots[job.queue], *("" for pods in proposal.pod_sets if pods.places)}
            if needs & taken:
                decisions.deferrals.append(m.Deferral(job=job.id, turn="retry", reason="another job went first"))
            elif proposal.mode == "fit":
                decisions.admissions.append(m.Admission(job=job.id, pod_sets=proposal.pod_sets))
                taken |= needs
            elif proposal.victims:
                decisions.evictions.append(m.Eviction(by=job.id, victims=proposal.victims, pod_sets=proposal.pod_sets))
                taken |= needs
            else:
                decisions.deferrals.append(m.Deferral(job=job.id, turn="block", reason=proposal.reason or "no room",
                                                      wake=proposal.wake))
        return decisions


class Assigner(Stage):
    """In place of flavor-assigner."""

    @abstractmethod
    def propose(self, job: m.JobView) -> m.Proposal:
        """The flavors, and on flavors with nodes the places, that the job would get, or why it gets none."""

    def handlers(self) -> Handlers:
        return {m.RoundHeads.TOPIC: self._answer}

    def _answer(self, asked: m.RoundHeads) -> Message:
        jobs = self._jobs(asked.stamp, [head.job for head in asked.heads])
        return m.RoundProposals(stamp=asked.stamp, proposals=[self.propose(job) for job in jobs])


class Preemptor(Stage):
    """In place of preemptor."""

    @abstractmethod
    def victims(self, job: m.JobView, search: m.Search) -> m.Finding:
        """Who must stop for the job to get what the search needs. An empty finding evicts nobody."""

    def handlers(self) -> Handlers:
        return {m.RoundSearch.TOPIC: self._answer}

    def _answer(self, asked: m.RoundSearch) -> Message:
        jobs = self._jobs(asked.stamp, [search.job for search in asked.searches])
        return m.RoundVictims(stamp=asked.stamp, findings=[self.victims(*each) for each in zip(jobs, asked.searches)])


class Placer(Stage):
    """In place of placer."""

    @abstractmethod
    def place(self, admissions: list[m.Admission], jobs: list[m.JobView]) -> None:
        """May change the `places` of the round's admissions, which work as they are. `jobs` is in the same order."""

    def handlers(self) -> Handlers:
        return {m.RoundDecisions.TOPIC: self._answer}

    def _answer(self, asked: m.RoundDecisions) -> Message:
        if asked.admissions:
            self.place(asked.admissions, self._jobs(asked.stamp, [each.job for each in asked.admissions]))
        return m.RoundPlacements(stamp=asked.stamp, admissions=asked.admissions)
