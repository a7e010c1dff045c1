"""Stands in for preemptor: evicts the newest jobs of lower priority in the same queue. For flavors without nodes."""

from collections import Counter

import berth
from berth import messages as m


class Policy(berth.Preemptor):
    name = "@NAME@"

    def victims(self, job: m.JobView, search: m.Search) -> m.Finding:
        [queue] = [each for each in self.host.queues() if each.name == job.queue]
        short = Counter({(charge.flavor, charge.resource): charge.amount for charge in search.need})
        short -= Counter({(quota.flavor, quota.resource): quota.free for quota in queue.quotas})
        victims = []
        for other in reversed(self.host.jobs(queue=job.queue, states=["provisioning", "running"])):
            stays = other.spec.non_preemptible or any(ruling.spared for ruling in other.rulings)
            if other.priority < job.priority and not stays and short & berth.charges(other):
                victims.append(m.Victim(job=other.id, reason="InClusterQueue"))
                short -= berth.charges(other)
        return m.Finding(victims=[] if short else victims)
