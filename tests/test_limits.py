"""Past each limit comes a refusal, within a cap on memory and processor time."""

import gzip
import resource
import subprocess

import pytest

from harness import BINARY, TIMEOUT, workload

QUEUE = 'queues = ({ name = "a"; quota = "cpu=4"; });\n'
MEMORY_MIB, CPU_SECONDS = 1536, 60
MANIFEST, CONFIG, TRACE = "plan -c berth.cfg -f", "plan -c", "simulate -c berth.cfg --trace"
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}*a{i}]\n" for i in range(12))


def refusal(berth, command, path):
    """The address sanitizer reserves terabytes of addresses, so under it the cap is its own, on resident memory."""
    sanitized = b"__asan_init" in BINARY.read_bytes()

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        if not sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_MIB << 20, MEMORY_MIB << 20))

    berth.write("berth.cfg", QUEUE)
    env = {**berth.env, "ASAN_OPTIONS": f"{berth.env['ASAN_OPTIONS']}:hard_rss_limit_mb={MEMORY_MIB}"}
    words = [BINARY, *command.split(), path]
    result = subprocess.run(words, cwd=berth.tmp, env=env, preexec_fn=cap, capture_output=True, timeout=TIMEOUT)
    assert result.returncode == 1, result.stderr
    return result.stderr.decode()


EXCESSES = {
    "nested-manifest": (MANIFEST, lambda: "[" * 5000000, "nested more than 64"),
    "nested-config": (CONFIG, lambda: "a = " + "(" * 1000000, "nested more than 64"),
    "aliases": (MANIFEST, lambda: ALIASES, "aliases expand to more than the limit of 256 MiB"),
    "list-in-a-list": (MANIFEST, lambda: "[[" + '"abcdef",' * 6000000 + "1]]", "longer than the limit of 4 MiB"),
    "text": (MANIFEST, lambda: "a: " + "x" * (5 << 20), "longer than the limit of 4 MiB"),
    "lines": (CONFIG, lambda: "\n" * 70000, "limit of 65535 lines"),
    "settings": (CONFIG, lambda: "".join(f"s{i} = 1;" for i in range(200000)), "more than 1000 settings"),
    "pods": (MANIFEST, lambda: [workload("w", "a", {"cpu": 1}, count=2**31 - 1)], "at most 100000 pods"),
    "pods-of-a-trace": (TRACE, lambda: "submit,duration,pods\n0,1,2000000000\n", "from 1 to 100000"),
    "cells": (TRACE, lambda: "submit,duration" + ",x" * 1000000, "at most 1000 cells"),
    "gzip": (TRACE, lambda: gzip.compress(b"\n" * (1 << 20)) * 4096, "limit of 512 MiB"),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_a_file_past_a_limit_is_refused(berth, name):
    command, content, message = EXCESSES[name]
    assert message in refusal(berth, command, berth.write("input", content()))


@pytest.mark.parametrize("command, limit", [(MANIFEST, 128), (CONFIG, 4)])
def test_an_endless_file_is_refused(berth, command, limit):
    assert f"larger than the limit of {limit} MiB" in refusal(berth, command, "/dev/zero")


def submit(berth, copies, *args):
    return berth.run("submit", "-q", "a", "--copies", copies, *args, "--", "true", check=False)


def serve(berth, settings, *args):
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", QUEUE + settings), *args)


def test_a_user_past_the_rate_is_refused_and_nothing_is_queued(berth):
    serve(berth, "submit_rate = 1; submit_burst = 1000;")
    assert "more than submit_burst, 1000" in submit(berth, 1001).stderr
    assert submit(berth, 990, "--idempotency-key", "first").returncode == 0
    refused = submit(berth, 1000)
    assert refused.returncode == 1 and "submits too fast" in refused.stderr and "try again in" in refused.stderr
    assert submit(berth, 990, "--idempotency-key", "first").returncode == 0, "a repeat queues and costs nothing"
    assert submit(berth, 1).stdout.split() == ["991"]


def test_the_allowance_comes_back(berth):
    serve(berth, "submit_rate = 50; submit_burst = 10;")
    assert submit(berth, 10).returncode == 0
    assert berth.until(lambda: submit(berth, 10).stdout.split(), "the allowance")[0] == "11"


def test_the_rate_does_not_bind_the_hosts_own_files_or_a_simulation(berth):
    jobs = berth.write("jobs.yaml", [workload(f"w{i}", "a", {"cpu": 1}) for i in range(3)])
    serve(berth, "submit_rate = 1; submit_burst = 1;", "-f", jobs)
    assert submit(berth, 1).stdout.split() == ["4"]
    trace = berth.write("trace", "submit,duration\n" + "0,1\n" * 3)
    berth.run("simulate", "-c", "berth.cfg", "--trace", trace, "--jobs", "jobs.csv")
    assert (berth.tmp / "jobs.csv").read_text().count("succeeded") == 3
