"""Gives no more jobs to the nodes of one rack."""

import berth
from berth import messages as m


class Policy(berth.NodeHook):
    name = "@NAME@"
    settings = ("rack",)
    rack = "hot"

    def closes(self, node: m.NodeSpec) -> str | None:
        return f"rack {self.rack} is closed" if node.labels.get("rack") == self.rack else None
