"""Commands that a user attends: on pipes, or on a terminal of their own."""

import fcntl
import os
import select
import struct
import subprocess
import termios

from harness import BINARY, TIMEOUT, poll


class Attended:
    """`berth ARGS` in a session of its own. Its output and errors are read together."""

    def __init__(self, berth, *args, terminal=False, cwd=None, env=None):
        self.seen, self.terminal = "", None
        common = {"cwd": cwd or berth.tmp, "env": {**berth.env, **(env or {})}}
        command = ["/usr/bin/env", "--default-signal", BINARY, *map(str, args)]
        if terminal:
            self.output, self.terminal = os.openpty()
            self.resize(31, 97)
            self.modes = termios.tcgetattr(self.terminal)
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.terminal)
            self.process = subprocess.Popen(["setsid", "--ctty", *command], **streams, **common)
        else:
            self.output, end = os.pipe()
            streams = {"stdin": subprocess.DEVNULL, "stdout": end, "stderr": end}
            self.process = subprocess.Popen(command, start_new_session=True, **streams, **common)
            os.close(end)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        for fd in self.output, self.terminal:
            if fd is not None:
                os.close(fd)
        self.output = self.terminal = None

    def resize(self, rows, columns):
        fcntl.ioctl(self.output, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.output, text.encode())

    def read(self):
        while select.select([self.output], [], [], 0)[0] and (piece := os.read(self.output, 1 << 16)):
            self.seen += piece.decode(errors="replace")
        return self.seen

    def expect(self, text, patience=TIMEOUT):
        """Waits for the text, and returns what came before it."""
        poll(lambda: text in self.read(), repr(text), lambda: None, lambda: self.seen, patience)
        before, _, self.seen = self.seen.partition(text)
        return before

    def status(self, patience=TIMEOUT):
        poll(lambda: self.process.poll() is not None, "its exit", lambda: None, lambda: self.seen, patience)
        return self.process.returncode

    def is_restored(self):
        return termios.tcgetattr(self.terminal) == self.modes


def piped(berth, *args, stdin=b"", cwd=None, env=None):
    """Runs `berth ARGS` to its end, with any status, and keeps its output as bytes."""
    return subprocess.run(
        [BINARY, *map(str, args)], input=stdin, capture_output=True, cwd=cwd or berth.tmp,
        env={**berth.env, **(env or {})}, timeout=TIMEOUT,
    )
