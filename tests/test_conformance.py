"""Berth does as Kueue, YuniKorn or ParallelCluster did on each recorded case."""

import gzip
import subprocess
import sys

import pytest

from harness import BINARY, ROOT

FOLDER = ROOT / "tests" / "conformance"
FAMILIES = ["borrowing", "fair-sharing", "flavors", "fungibility", "mixed", "partial", "preemption"]


def check(berth, suite, file, *options):
    with gzip.open(FOLDER / suite / f"{file}.jsonl.gz") as lines:
        cases = sum(1 for _ in lines)
    command = [sys.executable, FOLDER / "check", BINARY, suite, *options]
    result = subprocess.run(command, env=berth.env, capture_output=True, text=True, check=False)
    assert result.stdout.endswith(f"\n{cases} passed, 0 failed\n"), result.stdout + result.stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_a_round_decides_as_kueue_does(berth, family):
    check(berth, "admission", family, "--only", f"{family}-")


def test_queues_have_the_shares_and_the_order_that_yunikorn_gives_them(berth):
    check(berth, "fair-share", "shares")


def test_launch_requests_are_those_that_parallelcluster_sends(berth):
    check(berth, "fleet", "requests")
