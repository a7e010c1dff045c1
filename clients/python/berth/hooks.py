"""Hooks: small policies that compose with the stages and with each other. A class may derive from several."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from typing import ClassVar

from . import messages as m
from .plugin import Plugin
from .runtime import explain
from .stages import Handlers

NODE_RETRY_MS = 30000


class Refusal(Exception):
    """Refuses a submission, or fails a job that has not started. The user reads the message."""


class Hook(Plugin, ABC):
    """What all hooks share. An error in a method concerns only the job or node that it was given."""

    kind: ClassVar[m.PluginKind] = "decides"
    label: ClassVar[str] = ""  # if set, it is asked only about the jobs that have a label of this name
    now = 0  # the time of the question
    _again = 0

    def ask_again(self, time: int) -> None:
        """Has the host ask about the present job or node again at that time, even if it has not changed."""
        self._again = min(time, self._again or time)

    def joining(self, request: m.RequestPluginJoin) -> None:
        request.topics = []
        request.hook = m.HookSpec(
            label=self.label, submit=isinstance(self, SubmitHook), order=isinstance(self, OrderHook),
            flavor=isinstance(self, FlavorHook), place=isinstance(self, PlaceHook), node=isinstance(self, NodeHook),
            victim=isinstance(self, VictimHook), gate=isinstance(self, GateHook))

    def handlers(self) -> Handlers:
        return {m.HookSubmit.TOPIC: self._amend_all, m.HookRule.TOPIC: self._rule_all}

    def _amend_all(self, asked: m.HookSubmit) -> m.RequestHookAmend:
        self.now = asked.now
        return m.RequestHookAmend(question=asked.question, amendments=[self._amend(each) for each in asked.submissions])

    def _amend(self, asked: m.HookSubmission) -> m.Amendment:
        assert isinstance(self, SubmitHook)
        changed = copy.deepcopy(asked.submission)
        try:
            self.submit(changed, asked.user)
        except Exception as error:
            return m.Amendment(refusal=_words(error))
        return m.Amendment(submission=None if changed == asked.submission else changed)

    def _rule_all(self, asked: m.HookRule) -> m.RequestHookRule:
        self.now = asked.now
        return m.RequestHookRule(question=asked.question, jobs=[self._rule(job, asked.flavors) for job in asked.jobs],
                                 nodes=[self._rule_node(node) for node in asked.nodes])

    def _fill(self, ruling: m.Ruling, job: m.HookJob, flavors: list[m.Flavor]) -> None:
        if job.state == "pending":
            if isinstance(self, OrderHook):
                ruling.order = self.order(job)
            if isinstance(self, FlavorHook):
                ruling.flavors = {flavor.name: self.score_flavor(job, flavor) for flavor in flavors}
            if isinstance(self, PlaceHook):
                ruling.node_filter, ruling.node_preference = self.node_filter(job), self.node_preference(job)
            return
        if isinstance(self, VictimHook):
            ruling.spared, ruling.cost = self.spares(job), self.cost(job)
        if isinstance(self, GateHook) and job.state == "provisioning":
            ruling.gate = self.gate(job) or ""

    def _rule(self, job: m.HookJob, flavors: list[m.Flavor]) -> m.Ruling:
        ruling, self._again = m.Ruling(job=job.job, attempt=job.attempt), 0
        try:
            self._fill(ruling, job, flavors)
            _expect_integers(ruling.order, ruling.cost, self._again, *ruling.flavors.values())
        except Refusal as refusal:
            return m.Ruling(job=job.job, attempt=job.attempt, refusal=_words(refusal))
        except Exception as error:
            return m.Ruling(job=job.job, attempt=job.attempt, error=_words(error))
        ruling.spared, ruling.again = bool(ruling.spared), self._again
        return ruling

    def _rule_node(self, node: m.NodeSpec) -> m.NodeRuling:
        assert isinstance(self, NodeHook)
        self._again = 0
        try:
            closed, score = self.closes(node), self.score_node(node)
            _expect_integers(score, self._again)
        except Exception as error:
            return m.NodeRuling(node=node.name, closed=_words(error), again=self.now + NODE_RETRY_MS)
        return m.NodeRuling(node=node.name, closed=closed or "", score=score, again=self._again)


def _words(error: Exception) -> str:
    return ((str(error) or "refused") if isinstance(error, Refusal) else explain(error))[:1000]


def _expect_integers(*values: object) -> None:
    """The host would refuse the whole answer, and with it the rulings on other jobs."""
    for value in values:
        if type(value) is not int or not -1 << 63 <= value < 1 << 63:
            raise TypeError(f"it gave {value!r} where an integer of 64 bits is needed")


class SubmitHook(Hook):
    @abstractmethod
    def submit(self, job: m.Submission, user: str) -> None:
        """May change the submission, or raise Refusal."""


class OrderHook(Hook):
    @abstractmethod
    def order(self, job: m.HookJob) -> int:
        """Among the waiting jobs of one queue and priority, the lowest goes first."""


class FlavorHook(Hook):
    @abstractmethod
    def score_flavor(self, job: m.HookJob, flavor: m.Flavor) -> int:
        """Not negative. The highest is tried first."""


class PlaceHook(Hook):
    def node_filter(self, job: m.HookJob) -> m.Selector | None:
        """What the labels of the job's nodes must match."""
        return None

    def node_preference(self, job: m.HookJob) -> m.Selector | None:
        """What they should match, where such a node has room."""
        return None


class NodeHook(Hook):
    def closes(self, node: m.NodeSpec) -> str | None:
        """Why the node is to get no more jobs, if so."""
        return None

    def score_node(self, node: m.NodeSpec) -> int:
        """From -100 to 100. Of the nodes with room, one with the highest is taken."""
        return 0


class VictimHook(Hook):
    def spares(self, job: m.HookJob) -> bool:
        """Whether the admitted job is not to be evicted for another."""
        return False

    def cost(self, job: m.HookJob) -> int:
        """Among victims of one priority, the lowest goes first."""
        return 0


class GateHook(Hook):
    @abstractmethod
    def gate(self, job: m.HookJob) -> str | None:
        """Why the admitted job may not start yet, or None to let it. `ask_again` says when to look again."""
