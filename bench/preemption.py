"""The work that single-pod preemptions lose, beside Aurora's greedy rule and the exhaustive optimum.

Only Berth's victims come from the binary. The other rules and every cost are worked out in preemption_cases.py."""

import json
import subprocess
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

from figures import Setup, show, show_verdict
from host import BenchError
from inputs import FLAVOR, Json, cluster_queue, kueue, list_text, node_manifest, workload
from preemption_cases import Amounts, Case, Job, Node, aurora, optimum, random_case, total

RESOURCES = ("cpu", "memory", "nvidia.com/gpu")  # in the order in which Aurora compares them
NOW = datetime(2026, 1, 10, tzinfo=timezone.utc)
CASES = 1000
TARGET = 0.05


def quantities(amounts: Amounts) -> Json:
    return {name: f"{amount}{unit}" for name, amount, unit in zip(RESOURCES, amounts, ("", "Gi", "")) if amount}


def timestamp(age_s: int) -> str:
    return f"{NOW - timedelta(seconds=age_s):%Y-%m-%dT%H:%M:%SZ}"


def running(job: Job, node: Node) -> Json:
    usage = quantities(job.size)
    manifest = workload(job.name, "all", usage)
    manifest["metadata"]["annotations"] = {"berth/nodes": node.name}
    given = {"name": "main", "count": 1, "flavors": dict.fromkeys(usage, "default"), "resourceUsage": usage}
    manifest["status"] = {
        "admission": {"clusterQueue": "all", "podSetAssignments": [given]},
        "conditions": [{"type": "QuotaReserved", "status": "True", "lastTransitionTime": timestamp(job.age_s)}],
    }
    return manifest


def manifests(case: Case) -> Iterator[Json]:
    quota = quantities(total(node.capacity for node in case.nodes))
    yield FLAVOR
    yield cluster_queue("all", quota, preemption={"withinClusterQueue": "LowerPriority"})
    yield kueue("LocalQueue", "all", clusterQueue="all")
    for node in case.nodes:
        yield node_manifest(node.name, quantities(node.capacity))
        yield from (running(job, node) for job in node.jobs)
    yield workload("urgent", "all", quantities(case.need), priority=1)


def berth(binary: Path, case: Case) -> list[Job]:
    command = [str(binary), "plan", "-f", "-", "--rounds", "1", "--now", timestamp(0), "-o", "json"]
    plan = json.loads(subprocess.check_output(command, input=list_text(manifests(case)), text=True))
    names = {entry["job"] for entry in plan["preempted"]}
    victims = [job for node in case.nodes for job in node.jobs if f"default/{job.name}" in names]
    if not any(node.has_room(case.need, victims) for node in case.nodes):
        raise BenchError(f"evicting {sorted(names)} makes no room in {case}")
    return victims


def report_lost_work(setup: Setup) -> None:
    cases = [random_case(seed) for seed in range(CASES)]
    least = [optimum(case) for case in cases]
    losses = {
        "optimum": least,
        "Berth": [case.lost(berth(setup.binary, case)) for case in cases],
        "Aurora": [case.lost(next(aurora(case))) for case in cases],
        "Aurora on its best node": [min(map(case.lost, aurora(case))) for case in cases],
    }
    for rule, lost in losses.items():
        optimal = sum(mine <= best * (1 + 1e-9) for mine, best in zip(lost, least))
        rank = f"{sum(lost) / sum(least):.2f} x the optimum; optimal in {optimal:,} of {CASES:,}"
        show("preemption", f"{sum(lost):,.1f}", f"cluster-hours lost: {rule} ({rank})")
    excess = max(0.0, sum(losses["Berth"]) / sum(least) - 1)
    show_verdict("preemption", f"{excess:.1%}", "above the optimum", f"{TARGET:.0%}", excess <= TARGET)
