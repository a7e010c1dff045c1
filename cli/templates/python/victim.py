"""Never evicts a job that has the label `keep=yes`."""

import berth
from berth import messages as m


class Policy(berth.VictimHook):
    name = "@NAME@"
    label = "keep"

    def spares(self, job: m.HookJob) -> bool:
        return job.labels["keep"] == "yes"
