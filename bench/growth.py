"""Whether ten times the input costs ten times as much: the processor time of `plan` and `simulate`."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from figures import Setup, show_verdict
from host import BenchError
from inputs import Json, list_text, workload

TARGET = 20  # Linear growth gives 10, and quadratic 100.
QUEUE = 'queues = ({ name = "a"; quota = "cpu=1000000"; });\n'
Command = tuple[str, dict[str, str]]  # its arguments, and the files that they name


def cpu_job(name: str, pods: int = 1) -> Json:
    return workload(name, "a", {"cpu": 1}, pods)


def documents(size: int) -> Command:
    jobs = "".join(f"--- {json.dumps(cpu_job(f'w{i}'))}\n" for i in range(size))
    return "plan -c cfg -f jobs", {"cfg": QUEUE, "jobs": jobs}


def one_line(size: int) -> Command:
    return "plan -c cfg -f jobs", {"cfg": QUEUE, "jobs": list_text(cpu_job(f"w{i}") for i in range(size))}


def config(size: int) -> Command:
    queues = ",\n".join(f'{{ name = "q{i}"; parent = "all"; quota = "cpu=1"; }}' for i in range(size))
    return "plan -c cfg", {"cfg": f'cohorts = ({{ name = "all"; }});\nqueues = ({queues});'}


def queue_tree(size: int) -> Command:
    leaves = "".join(f"    - {{name: q{i}, resources: {{max: {{vcore: 1}}}}}}\n" for i in range(size))
    return "plan -f tree", {"tree": f"partitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n{leaves}"}


def trace(size: int) -> Command:
    rows = "".join(f"{i},30,a\n" for i in range(size))
    return "simulate -c cfg --trace jobs", {"cfg": QUEUE, "jobs": f"submit,duration,queue\n{rows}"}


def anchors(size: int) -> Command:
    jobs = (json.dumps(cpu_job(f"w{i}")) for i in range(size))
    items = "".join(f"- &w{i} {job}\n- {{<<: *w{i}, metadata: {{name: x{i}}}}}\n" for i, job in enumerate(jobs))
    return "plan -c cfg -f jobs", {"cfg": QUEUE, "jobs": items}


def nodes(size: int) -> Command:
    texts = (f"--- {{apiVersion: v1, kind: Node, metadata: {{name: n{i}}}, status: {{capacity: {{cpu: 8}}}}}}\n"
             for i in range(size))
    return "plan -c cfg -f nodes", {"cfg": QUEUE, "nodes": "".join(texts)}


def gang(size: int) -> Command:
    nodes = f'nodes = ({{ name = "n"; count = {size // 10}; capacity = "cpu=10"; }});'
    return "plan -c cfg -f job", {"cfg": QUEUE + nodes, "job": json.dumps(cpu_job("gang", size))}


CASES: dict[str, tuple[Callable[[int], Command], int]] = {
    "Workloads, a document each": (documents, 3000),
    "Workloads in one line of JSON": (one_line, 3000),
    "anchors, each merged once": (anchors, 1500),
    "Nodes, a document each": (nodes, 3000),
    "queues in berth.cfg": (config, 3000),
    "queues in queues.yaml": (queue_tree, 3000),
    "rows of a trace": (trace, 3000),
    "pods of a job, ten to a node": (gang, 10000),
}


def cost(setup: Setup, command: Command) -> float:
    """The least processor seconds of the runs."""
    arguments, files = command
    seconds: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        for _ in range(setup.runs):
            words = [str(setup.binary), *arguments.split()]
            with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise BenchError(f"berth {arguments} failed")
            seconds.append(usage.ru_utime + usage.ru_stime)
    return min(seconds)


def report_growth(setup: Setup) -> None:
    for name, (make, size) in CASES.items():
        small, large = cost(setup, make(size)), cost(setup, make(10 * size))
        text = f"times the time for {10 * size:,} as for {size:,}: {large:.2f} s"
        show_verdict(name, f"{large / small:.1f}", text, f"under {TARGET}", large / small < TARGET)
