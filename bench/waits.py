"""Replays a trace with `berth simulate`, and sums up how long its jobs waited and what evictions cost."""

import csv
import math
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from host import BenchError
from inputs import GPU, Json

GPUS = 8  # of a node
DEFAULTS, RECLAIM = "Berth's defaults", "Kueue with reclaim"
QUEUE_SETTINGS: dict[str, Json] = {
    RECLAIM: {"strategy": "BestEffortFIFO", "reclaim": "Any", "take_turns": False},
    DEFAULTS: {},
}

Row = dict[str, str]


@dataclass
class Waits:
    """In minutes. A job waits for all the time before its final attempt."""

    mean: float
    p95: float
    longest: float
    gangs: float  # their mean
    longest_gang: float
    evictions: float
    lost: float  # GPU-hours


def gpu_nodes(name: str, count: int, flavor: str) -> Json:
    return {"name": name, "count": count, "flavor": flavor, "capacity": f"{GPU}={GPUS}"}


def one_cohort(pools: dict[str, int], settings: Json) -> Json:
    """Each tenant's quota is the nodes that it brings, and each queue has these settings."""
    queues = [{"name": name, "parent": "all", "quota": f"{GPU}={GPUS * pools[name]}", **settings} for name in pools]
    return {"nodes": [gpu_nodes("gpu", sum(pools.values()), "default")], "cohorts": [{"name": "all"}], "queues": queues}


def simulate(binary: Path, trace: Path, config: str, flags: list[str]) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path, jobs = Path(folder, "berth.cfg"), Path(folder, "jobs.csv")
        path.write_text(config, encoding="utf-8")
        command = [str(binary), "simulate", "-c", str(path), "--trace", str(trace), "--jobs", str(jobs), *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise BenchError(f"berth simulate failed: {result.stderr.strip()}")
        with jobs.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))


def wait_of(job: Row) -> float:
    return (float(job["last_start"]) - float(job["submitted"])) / 60


def percentile_95(waits: list[float]) -> float:
    return sorted(waits)[math.ceil(0.95 * len(waits)) - 1]


def summarise(jobs: list[Row], is_gang: Callable[[Row], bool]) -> Waits:
    if unfinished := sum(job["state"] != "succeeded" for job in jobs):
        raise BenchError(f"{unfinished} of {len(jobs)} jobs did not run to their end")
    waits, gangs = list(map(wait_of, jobs)), list(map(wait_of, filter(is_gang, jobs)))
    return Waits(
        mean=mean(waits),
        p95=percentile_95(waits),
        longest=max(waits),
        gangs=mean(gangs),
        longest_gang=max(gangs),
        evictions=sum(int(job["attempts"]) - 1 for job in jobs),
        lost=sum(max(0, wait_of(job) - float(job["waited"]) / 60) * float(job["gpus"]) for job in jobs) / 60,
    )


def show_headings(title: str) -> None:
    print(f"{title:<36}{'mean':>10}{'p95':>10}{'longest':>10}{'gangs':>10}{'longest gang':>14}"
          f"{'evictions':>10}{'lost GPU-h':>12}")


def show_waits(name: str, waits: Waits) -> None:
    print(f"  {name:<34}{waits.mean:>10.1f}{waits.p95:>10.1f}{waits.longest:>10,.0f}{waits.gangs:>10.1f}"
          f"{waits.longest_gang:>14,.0f}{waits.evictions:>10,.0f}{waits.lost:>12,.1f}", flush=True)
