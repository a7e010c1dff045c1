"""Keeps a job with the label `zone` to the nodes of that zone."""

import berth
from berth import messages as m


class Policy(berth.PlaceHook):
    name = "@NAME@"
    label = "zone"

    def node_filter(self, job: m.HookJob) -> m.Selector:
        return m.Selector(requirements=[m.Requirement(key="zone", operator="In", values=[job.labels["zone"]])])
