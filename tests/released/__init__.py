"""The public interface as sections of named entries, and what counts as breaking it. `make record-interface` writes it
to fixtures/interface.json."""

import sys

from harness import ROOT

sys.path.insert(0, str(ROOT / "schemas"))

from . import c_api, messages, program  # noqa: E402

RECORD = ROOT / "tests" / "fixtures" / "interface.json"
# Plugins and clients must understand every value of these, so they gain none.
CLOSED = ("enum berth_job_state", "enum berth_log_level")


def interface(berth):
    return c_api.library() | c_api.headers(berth.tmp) | messages.sections() | program.sections(berth)


def objection(section, was, value):
    """Why a recorded section may not gain an entry of this value, if it may not."""
    if section in CLOSED:
        return "cannot be added"
    if section == "symbols" and value in was.values():
        return "must go in a new node of its library's map in mk/"
    if section.startswith(("message ", "type ")) and value.startswith("required"):
        return "must be optional"
    if c_api.SIZE in was and c_api.offset(value) < was.get(c_api.ROOM, was[c_api.SIZE]):
        return "must take its place from `reserved`"
    return None


def breaches(earlier, current):
    """What would break a plugin, client, script or configuration that was made for `earlier`."""
    found = []
    for section, was in earlier.items():
        now = current.get(section)
        if now is None:
            found.append(f"{section} is gone")
            continue
        for name in sorted((was.keys() | now.keys()) - {c_api.ROOM}):
            if name not in now:
                found.append(f"{section}: {name} is gone")
            elif name in was and now[name] != was[name]:
                found.append(f"{section}: {name} was {was[name]!r} and is {now[name]!r}")
            elif name not in was and name != c_api.SIZE and (why := objection(section, was, now[name])):
                found.append(f"{section}: the new {name} {why}")
    return found
