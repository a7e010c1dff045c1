"""Stands in for placer: moves a job of one pod to the last idle node that is like the one it was given."""

import berth
from berth import messages as m


class Policy(berth.Placer):
    name = "@NAME@"

    def place(self, admissions: list[m.Admission], jobs: list[m.JobView]) -> None:
        places = [place for admission in admissions for pods in admission.pod_sets for place in pods.places]
        # A node that looks idle may be claimed by or booked for a job that waits.
        if len(places) != 1 or len(self.host.jobs(states=["pending"])) > 1:
            return
        nodes = self.host.nodes()
        [given] = [node for node in nodes if node.name == places[0].node]
        for node in nodes:
            fields = "state", "flavors", "labels", "taints", "capacity"
            if not node.jobs and not node.pool and all(getattr(node, each) == getattr(given, each) for each in fields):
                places[0].node = node.name
