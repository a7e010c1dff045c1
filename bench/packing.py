"""How much of a cluster's GPUs a policy allocates when pods arrive one at a time and never leave.

docs/operators/quality.md has the method."""

import csv
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import mean

from figures import Setup, show, show_verdict
from host import BenchError
from inputs import FLAVOR, GPU, Json, cluster_queue, list_text, node_manifest
from packing_loads import DEVICE, Load, generated_load, published_loads, read_rows

DEMANDS = (100, 130)  # percent of the cluster
GENERATED_SEEDS = range(30)
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "gpu_spec", "qos", "pod_phase",
               "creation_time", "deletion_time", "scheduled_time")
# The GPU thousandths that the authors' BestFit has allocated at the end of one run.
CHECKED_SEED, CHECKED_TOTAL = 42, 5_785_450

Curve = dict[int, float]  # percent allocated, by the percent that has arrived


def manifests(load: Load) -> list[Json]:
    """Quota is ample, so only room counts. Ties go by name, so the names follow the load's order."""
    nodes = [node_manifest(f"n{i:05}", {"cpu": f"{cpu}m", "memory": f"{memory}Mi", GPU: gpu // DEVICE})
             for i, (cpu, memory, gpu) in enumerate(load.nodes)]
    queue = cluster_queue("all", {"cpu": "1G", "memory": "1Pi", GPU: "1M"}, queueingStrategy="BestEffortFIFO")
    return [FLAVOR, queue, *nodes]


def write_trace(path: Path, load: Load) -> None:
    """A pod a second, each of which outlasts the simulation."""
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(POD_COLUMNS)
        for i, (cpu, memory, gpu) in enumerate(load.pods):
            rows.writerow([f"p{i}", cpu, memory, -(-gpu // DEVICE), min(gpu, DEVICE), "", "LS", "Running",
                           i, i + 2 * len(load.pods), i])


def allocations(setup: Setup, load: Load, placer: str) -> list[int]:
    """The GPU thousandths that each pod is given. `placer` is the rest of that plugin's configuration."""
    with tempfile.TemporaryDirectory(prefix="berth-") as folder:
        config, cluster, trace, jobs = (Path(folder, name) for name in ("berth.cfg", "all.json", "in.csv", "out.csv"))
        config.write_text(f'plugins = ({{ name = "placer"; {placer} }});', encoding="utf-8")
        cluster.write_text(list_text(manifests(load)), encoding="utf-8")
        write_trace(trace, load)
        subprocess.run([setup.binary, "simulate", "-c", config, "-f", cluster, "--trace", trace, "-q", "all",
                        "--until", f"{len(load.pods)}s", "--jobs", jobs], check=True, stdout=subprocess.DEVNULL)
        with jobs.open(encoding="utf-8", newline="") as file:
            rows = {row["name"]: row for row in csv.DictReader(file)}
    if any(row["end"] or row["first_start"] not in ("", row["submitted"]) for row in rows.values()):
        raise BenchError(f"seed {load.seed}: a pod ended, or started later than it arrived")
    return [pod.gpu if rows.get(f"p{i}", {}).get("first_start") else 0 for i, pod in enumerate(load.pods)]


def curve_of(load: Load, given: list[int]) -> Curve:
    """The authors' measure: the mean over the pods after which the demand rounds to that percentage."""
    capacity, arrived, allocated = sum(node.gpu for node in load.nodes), 0, 0
    samples = defaultdict(list)
    for pod, amount in zip(load.pods, given):
        arrived += pod.gpu
        allocated += amount
        samples[round(100 * arrived / capacity)].append(round(100 * allocated / capacity, 2))
    return {demand: mean(values) for demand, values in samples.items()}


def run_all(setup: Setup, name: str, loads: list[Load], placer: str) -> list[list[int]]:
    runs: list[list[int]] = []
    for load in loads:
        print(f"{name}: run {len(runs) + 1} of {len(loads)}", file=sys.stderr)
        runs.append(allocations(setup, load, placer))
    return runs


def show_curves(name: str, curves: Iterable[Curve]) -> float:
    """Returns the mean at the highest demand."""
    for demand, values in zip(DEMANDS, zip(*([curve[demand] for demand in DEMANDS] for curve in curves))):
        show(name, f"{mean(values):.2f}", f"% allocated at {demand}% (from {min(values):.2f} to {max(values):.2f})")
    return float(mean(values))


def published_curves(traces: Path, policy: str) -> list[Curve]:
    rows = read_rows(traces / "fgd_published_allocation.csv.gz")
    return [{demand: float(row[str(demand)]) for demand in DEMANDS} for row in rows if policy in row["sc_policy"]]


def with_policy(policy: str) -> str:
    return f'settings = {{ policy = "{policy}"; }};'


def check_set_up(setup: Setup, traces: Path, loads: list[Load]) -> None:
    plugin = json.dumps(str(setup.build / "bench" / "published_best_fit.so"), ensure_ascii=False)
    runs = run_all(setup, "packing, BestFit", loads, f'path = {plugin}; runs = "host";')
    published = show_curves("packing, BestFit as published", published_curves(traces, "BestFit"))
    repeated = show_curves("packing, BestFit repeated", map(curve_of, loads, runs))
    total = sum(runs[[load.seed for load in loads].index(CHECKED_SEED)])
    show_verdict("packing, set-up", f"{total:,}", f"thousandths with seed {CHECKED_SEED}",
                 f"{CHECKED_TOTAL:,} and {published:.2f}%", total == CHECKED_TOTAL and abs(repeated - published) < 0.01)


def report_packing(setup: Setup) -> None:
    if not setup.traces:
        show("packing", "LEFT OUT", "(it needs --traces DIR)")
        return
    loads = published_loads(setup.traces)
    check_set_up(setup, setup.traces, loads)
    runs = run_all(setup, "packing, fragmentation", loads, with_policy("fragmentation"))
    target = show_curves("packing, FGD as published", published_curves(setup.traces, "FGD"))
    reached = show_curves("packing, fragmentation", map(curve_of, loads, runs))
    show_verdict("packing", f"{reached:.2f}", "% allocated", f"over {target:.2f}", reached > target)


def report_generated_packing(setup: Setup) -> None:
    """The workloads on which to choose between policies, so that the published one stays a test."""
    loads = [generated_load(seed) for seed in GENERATED_SEEDS]
    for policy in ("best-fit", "fragmentation"):
        name = f"packing-generated, {policy}"
        shares = [100 * sum(given) / sum(node.gpu for node in load.nodes)
                  for load, given in zip(loads, run_all(setup, name, loads, with_policy(policy)))]
        show(name, f"{mean(shares):.2f}", f"% allocated at the end (from {min(shares):.2f} to {max(shares):.2f})")
