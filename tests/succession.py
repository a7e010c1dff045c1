"""Moves the fixture `berth` from one host to the next, each with a state directory of its own on one database."""

import signal
import subprocess

from harness import BINARY, TIMEOUT, Address
from postgres import PASSWORD, until_leads


def on_machine(name):
    """A command that executes another under that host name."""
    return ("unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', name) if name else ()


class Succession:
    def __init__(self, berth, server):
        self.berth, self.server, self.database = berth, server, server.new_database()
        self.first_dir, self.count, self.args, self.follower = berth.state_dir, 0, (), None
        berth.env["PGPASSWORD"] = PASSWORD

    def serve(self, config="", *args):
        journal = f'journal = "{self.server.address(self.database)}";\n'
        self.args = ("-c", self.berth.write("shared.cfg", journal + config), *args)
        self.berth.serve(*self.args)

    def _dump_with(self, program, *args):
        self.server.run(program, *self.server.locally(), "-d", self.database, *args, self.server.home / self.database)

    def remember(self):
        """This is what the database goes back to."""
        self._dump_with("pg_dump", "-Fc", "-f")

    def take_over(self, rewind=False, machine=None):
        """Kills the leader, unless it is gone, and starts the next."""
        berth = self.berth
        if berth.host:
            berth.kill()
        if rewind:
            self._dump_with("pg_restore", "--clean")
            self.server.sql("UPDATE berth_host SET rewound_at = last_seq", self.database)
        self.count += 1
        berth.state_dir = self.first_dir.with_name(f"state{self.count}")
        berth.address = Address(state_dir=berth.state_dir)
        berth.env["BERTH_STATE_DIR"] = str(berth.state_dir)
        berth.serve(*self.args, under=on_machine(machine))
        until_leads(berth)

    def follow_in_first_directory(self):
        env = {**self.berth.env, "BERTH_STATE_DIR": str(self.first_dir)}
        self.follower = subprocess.Popen([BINARY, "serve", *self.args], cwd=self.berth.tmp, env=env)

    def close(self):
        if self.follower:
            self.follower.send_signal(signal.SIGTERM)
            assert self.follower.wait(TIMEOUT) == 0
