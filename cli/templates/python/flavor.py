"""Tries first the flavor that a job names in its label `prefers`."""

import berth
from berth import messages as m


class Policy(berth.FlavorHook):
    name = "@NAME@"
    label = "prefers"

    def score_flavor(self, job: m.HookJob, flavor: m.Flavor) -> int:
        return int(flavor.name == job.labels["prefers"])
