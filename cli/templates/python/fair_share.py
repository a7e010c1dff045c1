"""Stands in for fair-share: by priority, and then the shortest time limit first."""

import berth
from berth import messages as m


class Policy(berth.Order):
    name = "@NAME@"

    def key(self, job: m.JobView) -> tuple[int, bool, int]:
        return -job.priority, not job.spec.time_limit, job.spec.time_limit
