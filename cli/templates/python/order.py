"""Within a queue and a priority, the job with the shortest time limit goes first."""

import berth
from berth import messages as m


class Policy(berth.OrderHook):
    name = "@NAME@"

    def order(self, job: m.HookJob) -> int:
        return job.spec.time_limit or 1 << 62
