"""An executor that hands jobs to something else through a folder. JOB.ATTEMPT.start asks for a start and .stop for a
stop, and the other side writes the exit status to .exit. It keeps nothing itself, so a standby can take over."""

from pathlib import Path

import berth


class Policy(berth.Executor):
    name = "exec-@NAME@"
    settings = ("folder",)
    folder = "."

    def file(self, attempt: berth.Attempt, kind: str) -> Path:
        return Path(self.folder, f"{attempt.job}.{attempt.number}.{kind}")

    def launch(self, attempt: berth.Attempt) -> None:
        self.file(attempt, "start").touch()

    def poll(self, attempt: berth.Attempt) -> int | None:
        status = self.file(attempt, "exit").read_text() if self.file(attempt, "exit").exists() else ""
        return int(status) if status else None

    def halt(self, attempt: berth.Attempt) -> bool:
        self.file(attempt, "stop").touch()
        return not self.file(attempt, "start").exists() or self.poll(attempt) is not None
