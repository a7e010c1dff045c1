"""Replays the Alibaba trace by its timestamps, on so few of its nodes that pods have to wait."""

import resource

from figures import Setup, show
from host import BenchError
from inputs import GPU, Json, config_text
from packing_loads import read_rows
from waits import QUEUE_SETTINGS, show_headings, show_waits, simulate, summarise

PODS, NODES = "openb_pod_list_default.csv.gz", "openb_node_list_gpu_node.csv.gz"
MODEL = "G3"  # Only its nodes have room for every pod of the trace.
SIZES = [6, 5, 4]  # nodes of 8 GPUs, for a demand that peaks at 66


def cluster(node: dict[str, str], count: int, queue: Json) -> str:
    def times(factor: int) -> str:
        cpu, memory, gpus = (factor * int(node[column]) for column in ("cpu_milli", "memory_mib", "gpu"))
        return f"cpu={cpu}m,memory={memory}Mi,{GPU}={gpus}"

    return config_text({"nodes": [{"name": "n", "count": count, "capacity": times(1)}],
                        "queues": [{"name": "default", "quota": times(count), **queue}]})


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report_alibaba(setup: Setup) -> None:
    """No job has several pods, so the gangs are the pods of several GPUs. With one queue, nothing is reclaimed."""
    if not setup.traces:
        show("alibaba", "LEFT OUT", f"(it needs --traces DIR, with {PODS} and {NODES})")
        return
    node = next(row for row in read_rows(setup.traces / NODES) if row["model"] == MODEL)
    pods = len(list(read_rows(setup.traces / PODS)))
    for count in SIZES:
        name, seconds = f"alibaba, {count} nodes", {}
        show_headings(f"{name}, minutes")
        for policy, queue in QUEUE_SETTINGS.items():
            before = cpu_of_children()
            jobs = simulate(setup.binary, setup.traces / PODS, cluster(node, count, queue), [])
            seconds[policy] = cpu_of_children() - before
            if len(jobs) != pods:
                raise BenchError(f"{len(jobs)} of the trace's {pods} pods were replayed")
            show_waits(policy, summarise(jobs, lambda job: float(job["gpus"]) > 1))
        for policy, spent in seconds.items():
            show(name, f"{spent:.1f}", f"CPU-seconds for {pods:,} pods under {policy}")
