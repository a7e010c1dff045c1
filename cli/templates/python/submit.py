"""Refuses jobs that do not say which project they are for."""

import berth
from berth import messages as m


class Policy(berth.SubmitHook):
    name = "@NAME@"

    def submit(self, job: m.Submission, user: str) -> None:
        if "project" not in job.labels:
            raise berth.Refusal("say which project it is for, with --label project=NAME")
