#!/usr/bin/env python3
"""A provider of machines for a pool with `script`; docs/operators/scripts.md has the protocol.

It lends out the machines of inventory.json, which lies beside it, and notes the loans in leases.json:

    {"machines": {"m1": "10.0.0.1", "m2": "10.0.0.2"},
     "reservations": {"may": {"size": 2, "start": "2027-05-01T00:00:00Z", "end": "2027-06-01T00:00:00Z"}}}

Fill in `power` to have it switch them on and off.
"""

import fcntl
import json
import sys
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FOLDER = Path(__file__).parent
LEASES = FOLDER / "leases.json"


def power(name: str, on: bool) -> None:
    """Call IPMI, libvirt or your cloud here. It may be asked twice for the same."""
    print(f"{name} is switched {'on' if on else 'off'}", file=sys.stderr)


def save(leases: Json) -> None:
    draft = LEASES.with_suffix(".new")
    draft.write_text(json.dumps(leases))
    draft.replace(LEASES)


def launch(order: Json, inventory: Json, leases: Json) -> Json:
    """A repeat of a token gets the same machines. A lease is saved first, so that no machine is on without one."""
    ids = [id for id, lease in leases.items() if lease["tags"]["berth:launch"] == order["token"]]
    if not ids:
        taken = {lease["name"] for lease in leases.values()}
        free = [name for name in inventory["machines"] if name not in taken][: order["count"]]
        if len(free) < (order["count"] if order["all_or_nothing"] else 1):
            return {"error": "sold-out", "message": f"{len(free)} machines are free"}
        for name in free:
            ids.append(f"{name}-{order['token'][:8]}")
            leases[ids[-1]] = {"name": name, "address": inventory["machines"][name], "tags": order["tags"]}
        save(leases)
    for id in ids:
        power(leases[id]["name"], True)
    return {"machines": [{"id": id} for id in ids]}


def list_machines(_: Json, inventory: Json, leases: Json) -> Json:
    return {"machines": [{"id": id, "state": "running", **lease} for id, lease in leases.items()]}


def terminate(request: Json, inventory: Json, leases: Json) -> Json:
    for id in leases.keys() & request["ids"]:
        power(leases.pop(id)["name"], False)
    save(leases)
    return {}


def reservation(request: Json, inventory: Json, leases: Json) -> Json:
    found = inventory.get("reservations", {}).get(request["id"])
    if not found:
        return {"error": "not-found"}
    start, end = (datetime.fromisoformat(found[key].replace("Z", "+00:00")) for key in ("start", "end"))
    now = datetime.now(timezone.utc)
    return {**found, "state": "scheduled" if now < start else "active" if now < end else "ended"}


def main() -> None:
    verbs = {"launch": launch, "list": list_machines, "terminate": terminate, "reservation": reservation}
    with open(FOLDER / "leases.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        inventory = json.loads((FOLDER / "inventory.json").read_text())
        leases = json.loads(LEASES.read_text()) if LEASES.exists() else {}
        print(json.dumps(verbs[sys.argv[1]](json.load(sys.stdin), inventory, leases)))


if __name__ == "__main__":
    main()
