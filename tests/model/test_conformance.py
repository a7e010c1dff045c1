"""Berth does as Kueue, YuniKorn or ParallelCluster did on each recorded case."""

import gzip
import json
import shlex
import subprocess
import sys

import pytest

from harness import BINARY, BUILD, ROOT, SOAK

FOLDER = ROOT / "tests" / "conformance"
FAMILIES = ["borrowing", "fair-sharing", "flavors", "fungibility", "mixed", "partial", "preemption"]


def check(berth, suite, file, only="", binary=BINARY):
    with gzip.open(FOLDER / suite / f"{file}.jsonl.gz") as lines:
        cases = sum(json.loads(line)["name"].startswith(only) for line in lines)
    assert cases
    command = [sys.executable, FOLDER / "check", binary, suite, "--only", only]
    result = subprocess.run(command, env=berth.env, capture_output=True, text=True, check=False)
    assert result.stdout.endswith(f"\n{cases} passed, 0 failed\n"), result.stdout + result.stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_a_round_decides_as_kueue_does(berth, family):
    check(berth, "admission", family, f"{family}-")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_round_decides_as_kueue_does_with_each_plugin_in_a_process(berth, family):
    """Five sanitized processes for each case take minutes, so that build runs only the first cases of each family."""
    isolated = berth.tmp / "isolated"
    isolated.write_text(f'#!/bin/sh\nexec {shlex.quote(str(BINARY))} "$@" --isolate\n')
    isolated.chmod(0o755)
    only = f"{family}-000" if BUILD.name == "sanitize" and not SOAK else f"{family}-"
    check(berth, "admission", family, only, isolated)


def test_queues_have_the_shares_and_the_order_that_yunikorn_gives_them(berth):
    check(berth, "fair-share", "shares")


def test_launch_requests_are_those_that_parallelcluster_sends(berth):
    check(berth, "fleet", "requests")
