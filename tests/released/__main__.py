"""Records the interface as it is now, and lists what that breaks of the record that it replaces."""

import json
import tempfile

from harness import Berth

from . import RECORD, breaches, interface

with tempfile.TemporaryDirectory() as folder:
    berth = Berth(folder)
    try:
        current = interface(berth)
    finally:
        berth.close()
try:
    for breach in breaches(json.loads(RECORD.read_text()), current):
        print("breaks the last record:", breach)
except json.JSONDecodeError:
    print("the last record is not JSON, so nothing was compared")
RECORD.write_text(json.dumps(dict(sorted(current.items())), indent=1) + "\n")
