"""Runs a test on both stores: with `on_both`, the fixture `berth` has its journal in SQLite and then in PostgreSQL."""

import contextlib
import re
import shutil
import sqlite3

import pytest
from harness import SOAK, Berth
from postgres import PASSWORD

on_both = pytest.mark.parametrize("berth", ["sqlite", "postgresql"], indirect=True)
# A restart after a kill waits a second for the lease.
on_both_in_a_soak = pytest.mark.parametrize("berth", ["sqlite", "postgresql"] if SOAK else ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("berth", ["postgresql"], indirect=True)


class OnPostgres(Berth):
    """Adds `journal` to the berth.cfg of the commands that need it."""

    def __init__(self, tmp, server):
        super().__init__(tmp)
        self.server, self.database = server, server.new_database()
        self.env["PGPASSWORD"] = PASSWORD

    def _configured(self, args):
        args, settings = list(args), ""
        if "-c" in args:
            settings = (self.tmp / args.pop(at := args.index("-c") + 1)).read_text()
            del args[at - 1]
        return "-c", self.write("shared.cfg", f'journal = "{self.server.address(self.database)}"; {settings}'), *args

    def serve(self, *args, **options):
        super().serve(*self._configured(args), **options)

    def run(self, command, *args, **options):
        args = self._configured(args) if command in ("serve", "backup", "migrate") else args
        return super().run(command, *args, **options)


def is_shared(berth):
    return isinstance(berth, OnPostgres)


def sql(berth, statement):
    """Tables have their names in SQLite."""
    if is_shared(berth):
        statement = re.sub(r"\b(batches|snapshot|records|usage)\b", r"berth_\1", statement)
        lines = berth.server.sql(statement, berth.database).splitlines()
        return [tuple(int(each) if each.isdigit() else each for each in line.split("|")) for line in lines]
    with contextlib.closing(sqlite3.connect(berth.state_dir / "journal.db", isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def restore(berth, name):
    """As docs/operators/operating.md says."""
    berth.state_dir.rename(berth.state_dir.with_name("old"))
    shutil.copytree(berth.tmp / name, berth.state_dir)
    if is_shared(berth):
        berth.database = berth.server.new_database()
        berth.run("migrate", "--to", "postgresql")
