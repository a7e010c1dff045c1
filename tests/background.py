"""Programs that run beside a test, with their output in files."""

import contextlib
import os
import signal
import subprocess
import tempfile

from harness import TIMEOUT


class Running:
    def __init__(self, berth, command):
        self._out, self._err = (tempfile.NamedTemporaryFile(dir=berth.tmp) for _ in range(2))
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=self._out, stderr=self._err, cwd=berth.tmp, env=berth.env
        )

    def out(self):
        with open(self._out.name) as file:
            return file.read()

    def err(self):
        with open(self._err.name) as file:
            return file.read()

    def lines(self):
        """The lines of standard output that are complete."""
        return self.out().split("\n")[:-1]

    def wait(self):
        return self.process.wait(TIMEOUT)

    def close(self):
        self.process.terminate()
        self.wait()
        self._out.close()
        self._err.close()


def background(berth, *command):
    """A context that gives a Running, and ends it on the way out."""
    return contextlib.closing(Running(berth, command))


@contextlib.contextmanager
def frozen(pid):
    """Stops a process, and lets it go on afterwards unless its host has killed it."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
