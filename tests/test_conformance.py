"""One round of `berth plan` decides as Kueue did on each recorded case."""

import gzip
import subprocess
import sys

import pytest

from harness import BINARY, ROOT

FOLDER = ROOT / "tests" / "conformance"
FAMILIES = ["borrowing", "fair-sharing", "flavors", "fungibility", "mixed", "partial", "preemption"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_round_decides_as_kueue_does(berth, family):
    with gzip.open(FOLDER / "admission" / f"{family}.jsonl.gz") as lines:
        cases = sum(1 for _ in lines)
    command = [sys.executable, FOLDER / "check", BINARY, "admission", "--only", f"{family}-"]
    result = subprocess.run(command, env=berth.env, capture_output=True, text=True, check=False)
    assert result.stdout.endswith(f"\n{cases} passed, 0 failed\n"), result.stdout + result.stderr
