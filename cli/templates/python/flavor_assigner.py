"""Stands in for flavor-assigner: takes the flavor with the most free quota. For flavors without nodes."""

from collections import Counter

import berth
from berth import messages as m


class Policy(berth.Assigner):
    name = "@NAME@"

    def propose(self, job: m.JobView) -> m.Proposal:
        need: Counter[str] = Counter()
        for pods in job.spec.pod_sets:
            need.update({resource: amount * pods.count for resource, amount in pods.requests.items()})
        [queue] = [each for each in self.host.queues() if each.name == job.queue]
        free = {(quota.flavor, quota.resource): quota.free for quota in queue.quotas}
        for quota in sorted(queue.quotas, key=lambda each: -each.free):
            if all(free.get((quota.flavor, resource), 0) >= amount for resource, amount in need.items()):
                given = [m.Assignment(count=pods.count, flavors=dict.fromkeys(pods.requests, quota.flavor))
                         for pods in job.spec.pod_sets]
                return m.Proposal(job=job.id, mode="fit", pod_sets=given)
        return m.Proposal(job=job.id, mode="no-fit", reason="no flavor has enough free quota")
