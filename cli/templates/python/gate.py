"""Holds an admitted job with the label `needs` until a file of that name is in a folder."""

import os

import berth
from berth import messages as m


class Policy(berth.GateHook):
    name = "@NAME@"
    kind = "acts"  # It reads the world, so plans and simulations leave it out.
    label = "needs"
    settings = ("folder",)
    folder = "."

    def gate(self, job: m.HookJob) -> str | None:
        if job.labels["needs"] in os.listdir(self.folder):
            return None
        self.ask_again(self.now + 1000)
        return f"waiting for {job.labels['needs']}"
