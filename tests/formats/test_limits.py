"""Past each limit comes a refusal, within a cap on memory and processor time."""

import gzip
import os
import resource
import subprocess
from pathlib import Path

import msgpack
import pytest
import zmq

from harness import BINARY, TIMEOUT, kueue_object, node, workload

QUEUE = 'queues = ({ name = "a"; quota = "cpu=4"; });\n'
MEMORY_MIB, LARGE_MEMORY_MIB, CPU_SECONDS = 768, 1536, 60
MANIFEST, CONFIG, TRACE = "plan -c berth.cfg -f", "plan -c", "simulate -c berth.cfg --trace"
FLEET = "fleet request --cluster c --queue q --compute-resource r --count 1 -f"
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}*a{i}]\n" for i in range(12))


def cap(pid, memory):
    """The address sanitizer reserves terabytes of addresses, so under it the cap is that of `sanitizer_cap`."""
    resource.prlimit(pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    if b"__asan_init" not in BINARY.read_bytes():
        resource.prlimit(pid, resource.RLIMIT_AS, (memory, memory))


def sanitizer_cap(berth):
    return {"ASAN_OPTIONS": f"{berth.env['ASAN_OPTIONS']}:hard_rss_limit_mb={LARGE_MEMORY_MIB}"}


def refusal(berth, command, path, memory_mib=MEMORY_MIB):
    berth.write("berth.cfg", QUEUE)
    berth.write("fleet.json", {"q": {"r": {"Api": "run-instances", "Instances": [{"InstanceType": "t"}]}}})
    result = subprocess.run([BINARY, *command.split(), path], cwd=berth.tmp, env={**berth.env, **sanitizer_cap(berth)},
                            preexec_fn=lambda: cap(0, memory_mib << 20), capture_output=True, timeout=TIMEOUT)
    assert result.returncode == 1, result.stderr
    return result.stderr.decode()


def labels(count, value="x"):
    return ",".join(f"k{i}={value}" for i in range(count))


def nodes(text):
    return f'nodes = ({{ name = "n"; count = 100000; capacity = "cpu=1"; labels = "{text}"; }});'


def resources(count):
    return {f"r{i}": 1 for i in range(count)}


def groups(text):
    return f'queues = ({{ name = "a"; resource_groups = ({text}); }});'


def pools(text):
    return f'fleet = {{ cluster = "c"; config = "fleet.json"; pools = ({text}); }};'


def series(pattern, count):
    return ",".join(pattern.replace("#", str(i)) for i in range(count))


def chain(depth):
    return [kueue_object("Cohort", f"c{i}", {"parentName": f"c{i + 1}"}) for i in range(depth)]


def pod_sets(count):
    manifest = workload("w", "a", {"cpu": 1})
    manifest["spec"]["podSets"] = [{**manifest["spec"]["podSets"][0], "name": f"s{i}"} for i in range(count)]
    return [manifest]


POOL = '{ queue = "q"; compute_resource = "r"; flavor = "default"; max_nodes = 20001; }'
GENERATOR = "span: 9999d\nclasses: [{name: a, every: 1ms, duration: 1s}]"
EXCESSES = {
    "nested-manifest": (MANIFEST, lambda: "[" * 300000, "nested more than 64"),
    "nested-config": (CONFIG, lambda: "a = " + "(" * 1000000, "nested more than 64"),
    "aliases": (MANIFEST, lambda: ALIASES, "aliases expand to more than the limit of 256 MiB"),
    "values-in-brackets": (MANIFEST, lambda: "[[" + "a: b," * 3000000 + "]]", "limit of 4000000 values"),
    "directives": (MANIFEST, lambda: "".join(f"%TAG !t{i}! a\n" for i in range(500000)), "limit of 100 directives"),
    "tag": (MANIFEST, lambda: f"%TAG ! {'x' * 4000000}\n---\n" + "- !a\n" * 1000000, "limit of 1024 bytes"),
    "values": (MANIFEST, lambda: "-\n" * 20000000, "limit of 4000000 values"),
    "keys": (MANIFEST, lambda: "".join(f"k{i}:\n" for i in range(20000)), "limit of 10000 keys"),
    "anchors": (MANIFEST, lambda: "- &a\n" * 600000, "limit of 500000 anchors"),
    "text": (MANIFEST, lambda: "a: " + "x" * (5 << 20), "longer than the limit of 4 MiB"),
    "lines": (CONFIG, lambda: "\n" * 70000, "limit of 65535 lines"),
    "settings": (CONFIG, lambda: "".join(f"s{i} = 1;" for i in range(200000)), "more than 1000 settings"),
    "labels": (CONFIG, lambda: nodes(labels(300000)), "more than 256 labels"),
    "long-labels": (CONFIG, lambda: nodes(labels(200, "x" * 10000)), "more than the limit of 256 MiB"),
    "flavors": (CONFIG, lambda: groups(f"{{ flavors = ({series('{}', 9000)}); }}"), "more than 256 entries"),
    "groups": (CONFIG, lambda: groups(series("{}", 9000)), "more than 256 entries"),
    "resources-of-a-group": (CONFIG, lambda: groups(f'{{ quota = "{labels(65, 1)}"; }}'), "more than 64 resources"),
    "resources-of-a-pod": (MANIFEST, lambda: [workload("w", "a", resources(65))], "at most 64 resources"),
    "resources-of-a-node": (MANIFEST, lambda: [node("n", resources(9000))], "more than 64 resources"),
    "gpus": (MANIFEST, lambda: [node("n", {"gpu": 2**40})], "more than 4096 GPUs"),
    "nodes": (CONFIG, lambda: nodes("").replace("100000", "2000000000"), "from 1 to 100000"),
    "pools": (CONFIG, lambda: pools(series("{}", 9000)), "more than 1000 entries"),
    "nodes-of-a-pool": (CONFIG, lambda: pools(POOL), "from 1 to 20000"),
    "cohorts": (MANIFEST, lambda: chain(5000), "more than 64 cohorts deep"),
    "quota-cells": (CONFIG, lambda: "queues = (%s);" % series('{ name = "q#"; quota = "r#=1"; }', 10000), "4194304"),
    "tree": (MANIFEST, lambda: "partitions:\n- queues: [%s]" % series("{name: q#}", 60000), "more than 50000 queues"),
    "nested-fleet": (FLEET, lambda: "[" * 4000000, "maximum parsing depth"),
    "pod-sets": (MANIFEST, lambda: pod_sets(33), "1 to 32 pod sets"),
    "nodes-in-all": (CONFIG, lambda: nodes("").replace("});", '}, { name = "m"; capacity = "cpu=1"; });'),
                     "more than 100000 nodes in all"),
    "pods": (MANIFEST, lambda: [workload("w", "a", {"cpu": 1}, count=2**31 - 1)], "at most 100000 pods"),
    "pods-of-a-trace": (TRACE, lambda: "submit,duration,pods\n0,1,2000000000\n", "from 1 to 100000"),
    "cells": (TRACE, lambda: "submit,duration" + ",x" * 1000000, "at most 1000 cells"),
    "generated-jobs": (TRACE, lambda: GENERATOR, "at most 5000000"),
    "choices": (TRACE, lambda: GENERATOR.replace("1s", "{one_of: [%s]}" % series("#s", 9000)), "than 1000 entries"),
    "rows": (TRACE, lambda: "submit,duration\n" + "0,1\n" * 5000000, "limit of 5000000 lines"),
    "span": (TRACE, lambda: "submit,duration\n0,1e300\n", "from 0 to 100 years"),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_a_file_past_a_limit_is_refused(berth, name):
    command, content, message = EXCESSES[name]
    assert message in refusal(berth, command, berth.write("input", content()))


@pytest.mark.parametrize("command, limit", [(MANIFEST, 128), (CONFIG, 4), (FLEET, 4)])
def test_an_endless_file_is_refused(berth, command, limit):
    assert f"larger than the limit of {limit} MiB" in refusal(berth, command, "/dev/zero")


def test_bars_in_the_names_of_jobs_take_no_memory(berth):
    rows = ("1|" + "x|" * 990 + "Unknown|1|cpu=1|PENDING\n") * 5000
    path = berth.write("input", "JobID|JobName|Submit|ElapsedRaw|ReqTRES|State\n" + rows)
    assert "holds no job" in refusal(berth, TRACE, path)


def test_a_trace_that_unzips_past_the_limit_is_refused(berth):
    path = berth.write("input", gzip.compress(b"\n" * (1 << 20)) * 4096)
    assert "limit of 512 MiB" in refusal(berth, TRACE, path, LARGE_MEMORY_MIB)


def submit(berth, copies, *args):
    return berth.run("submit", "-q", "a", "--copies", copies, *args, "--", "true", check=False)


def serve(berth, settings, *args):
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", QUEUE + settings), *args,
                env=sanitizer_cap(berth))


@pytest.fixture
def capped_host(berth):
    """The cap is on what comes on top of the addresses that its threads have reserved."""
    serve(berth, "")
    pages = int(Path(f"/proc/{berth.pid}/statm").read_text().split()[0])
    cap(berth.pid, pages * os.sysconf("SC_PAGE_SIZE") + (LARGE_MEMORY_MIB << 20))
    yield
    assert submit(berth, 1).stdout.split() == ["1"], "the host goes on, and has queued nothing"


def job(copies=1, **pods):
    spec = {"namespace": "default", "queue": "a", "pod_sets": [{"name": "main", "count": 1, **pods}]}
    return {"submissions": [{"spec": spec, "copies": copies}]}


REQUESTS = {
    "size": (lambda: {"later": bytes(60 << 20)}, "the limit is 16 MiB"),
    "nesting": (lambda: b"\x91" * (16 << 20), "nested too deep"),
    "claimed-length": (lambda: b"\xdd\x01\x00\x00\x00" * 30, "MessagePack"),
    "maps": (lambda: job(tolerations=[{}] * 16000000), "limit of 1000000 maps"),
    "pods": (lambda: job(count=2**62), "at most 100000 pods"),
    "name": (lambda: {"submissions": [{**job()["submissions"][0], "name": "x" * 254}]}, "at most 253 bytes"),
    "key": (lambda: {**job(), "key": "x" * 1025}, "at most 1024 bytes"),
    "copies": (lambda: job(copies=2**62), "at most 100000 jobs"),
    "copies-written-out": (lambda: job(copies=100000, node_selector={"a": "x" * 100000}), "at most 256 MiB"),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_past_a_limit_is_refused(berth, capped_host, name):
    body, message = REQUESTS[name]
    answer, reply = berth.request("request.job.submit", body())
    assert answer == "reply.error" and message in reply["message"]


def test_the_sender_of_a_huge_frame_is_cut_off(berth, capped_host):
    client = berth.dealer()
    with client.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
        client.send_multipart([b"request.job.submit", msgpack.packb({**job(), "later": bytes(65 << 20)})])
        berth.until(lambda: monitor.poll(100), "the connection to be cut")
        client.disable_monitor()


def test_a_list_of_jobs_comes_a_page_at_a_time(berth):
    serve(berth, "")
    berth.ask("request.job.submit", job(copies=10001, requests={"cpu": 4000}))
    page = berth.ask("request.job.list", {"limit": 20000})
    assert len(page["jobs"]) == 10000 and page["more"]
    assert len(berth.json("jobs")) == 10001


def test_the_local_executor_rejects_a_job_of_too_many_pods(berth):
    config = 'max_failed_starts = 1; queues = ({ name = "a"; quota = "cpu=20000"; });'
    berth.serve("-c", berth.write("berth.cfg", config))
    job_id = submit(berth, 1, "--pods", 10001).stdout.strip()
    assert "exec-local runs at most 10000" in str(berth.until_state(job_id, "failed"))


def test_a_socket_path_past_the_limit_is_refused(berth):
    result = berth.run("serve", env={"BERTH_STATE_DIR": str(berth.tmp / ("x" * 108))}, check=False)
    assert result.returncode == 1 and "at most 107 bytes" in result.stderr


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
