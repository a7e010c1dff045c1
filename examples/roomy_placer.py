"""Stands in for the placer: while no job is left waiting, each gets nodes to itself.

It keeps nothing between rounds. It asks the host, whose state stands still while a round is open."""

from collections import Counter

import berth
from berth.messages import Admission, JobSpec, JobView, NodeView, Place


def places_of(admission: Admission) -> list[Place]:
    return [place for pods in admission.pod_sets for place in pods.places]


def interchangeable(a: NodeView, b: NodeView, spec: JobSpec) -> bool:
    """Whether the job cannot tell the two nodes apart. A pool's node may be off, and would have to be paid for."""
    keys = {spec.topology}
    for pods in spec.pod_sets:
        keys.update([*a.labels, *b.labels] if pods.affinity or pods.node_filter else pods.node_selector)
    return (
        not b.pool
        and (a.state, a.flavors, a.taints, a.capacity) == (b.state, b.flavors, b.taints, b.capacity)
        and all(a.labels.get(key) == b.labels.get(key) for key in keys)
    )


class RoomyPlacer(berth.Placer):
    def place(self, admissions: list[Admission], jobs: list[JobView]) -> None:
        """Moves a job's pods from each node that it would share to an idle one, where the same GPUs are free."""
        # A node that looks idle may be claimed by or booked for a job that waits.
        if sum(queue.pending for queue in self.host.queues() if not queue.cohort) > len(admissions):
            return
        nodes = {node.name: node for node in self.host.nodes()}
        homes = [sorted({place.node for place in places_of(admission)}) for admission in admissions]
        tenants = Counter(name for names in homes for name in names)
        tenants.update({name: len(node.jobs) for name, node in nodes.items()})
        for admission, job, names in zip(admissions, jobs, homes):
            moves = {}
            for old in names:
                idle = (new for new in nodes if not tenants[new] and interchangeable(nodes[old], nodes[new], job.spec))
                if tenants[old] > 1 and (new := next(idle, None)):
                    moves[old] = new
                    tenants.update({old: -1, new: 1})
            for place in places_of(admission):
                place.node = moves.get(place.node, place.node)
