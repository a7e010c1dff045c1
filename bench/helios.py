"""Waits on the Helios trace under separate pools, Kueue's rules and Berth's defaults, through `berth simulate`."""

import csv
import math
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from figures import Setup, show, show_verdict
from host import BenchError

TRACE = "helios_venus_2vc.csv.gz"
POOLS = {"vcvGl": 20, "vcvlY": 2}  # the nodes of each tenant
GPUS = 8  # of a node
GANG = 16  # nodes
DEFAULTS = "Berth's defaults"
NEAR = 1.1


def nodes(name: str, count: int, flavor: str) -> str:
    return f'{{ name = "{name}"; count = {count}; flavor = "{flavor}"; capacity = "nvidia.com/gpu={GPUS}"; }}'


def queue(name: str, settings: str) -> str:
    return f'{{ name = "{name}"; quota = "nvidia.com/gpu={GPUS * POOLS[name]}"; {settings} }}'


def separate_pools() -> str:
    flavors = ", ".join(f'{{ name = "{name}"; labels = "pool={name}"; }}' for name in POOLS)
    machines = ", ".join(nodes(name, count, name) for name, count in POOLS.items())
    queues = ", ".join(queue(name, f'flavor = "{name}"; strategy = "StrictFIFO";') for name in POOLS)
    return f"flavors = ({flavors});\nnodes = ({machines});\nqueues = ({queues});\n"


def one_cohort(settings: str) -> str:
    queues = ", ".join(queue(name, f'parent = "venus"; {settings}') for name in POOLS)
    machines = nodes("gpu", sum(POOLS.values()), "default")
    return f'nodes = ({machines});\ncohorts = ({{ name = "venus"; }});\nqueues = ({queues});\n'


POLICIES = {
    "strict FIFO, separate pools": separate_pools(),
    "Kueue's defaults": one_cohort('strategy = "BestEffortFIFO"; reclaim = "Never";'),
    "Kueue with reclaim": one_cohort('strategy = "BestEffortFIFO"; reclaim = "Any";'),
    "Berth without reclaim": one_cohort('reclaim = "Never";'),
    DEFAULTS: one_cohort(""),
}


@dataclass
class Waits:
    """In minutes. A job waits for all the time before its final attempt."""

    mean: float
    p95: float
    gangs: float  # the mean of those of GANG nodes
    longest: float
    evictions: int
    lost: float  # GPU-hours


def simulate(binary: Path, trace: Path, config: str, flags: list[str]) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        path, jobs = Path(folder, "berth.cfg"), Path(folder, "jobs.csv")
        path.write_text(config, encoding="utf-8")
        command = [str(binary), "simulate", "-c", str(path), "--trace", str(trace), "--jobs", str(jobs), *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise BenchError(f"berth simulate failed: {result.stderr.strip()}")
        with jobs.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))


def wait_of(job: dict[str, str]) -> float:
    return (float(job["last_start"]) - float(job["submitted"])) / 60


def summarise(jobs: list[dict[str, str]]) -> Waits:
    if unfinished := sum(job["state"] != "succeeded" for job in jobs):
        raise BenchError(f"{unfinished} of {len(jobs)} jobs did not run to their end")
    waits = sorted(map(wait_of, jobs))
    return Waits(
        mean=mean(waits),
        p95=waits[math.ceil(0.95 * len(waits)) - 1],
        gangs=mean(wait_of(job) for job in jobs if int(job["pods"]) == GANG),
        longest=waits[-1],
        evictions=sum(int(job["attempts"]) - 1 for job in jobs),
        lost=sum(max(0, wait_of(job) - float(job["waited"]) / 60) * float(job["gpus"]) for job in jobs) / 60,
    )


def compare(setup: Setup, trace: Path, title: str, flags: list[str]) -> None:
    print(f"{title:<36}{'mean':>10}{'p95':>10}{'gangs':>10}{'longest':>10}{'evictions':>10}{'lost GPU-h':>12}")
    results = {}
    for name, config in POLICIES.items():
        results[name] = waits = summarise(simulate(setup.binary, trace, config, flags))
        print(f"  {name:<34}{waits.mean:>10.1f}{waits.p95:>10.1f}{waits.gangs:>10.1f}{waits.longest:>10,.0f}"
              f"{waits.evictions:>10}{waits.lost:>12,.1f}", flush=True)
    for figure, text in {"mean": "mean wait", "p95": "95th percentile", "gangs": f"{GANG}-node gangs"}.items():
        ours, best = getattr(results[DEFAULTS], figure), min(getattr(each, figure) for each in results.values())
        show_verdict(title, f"{ours:.1f}", f"min, {text}", f"within {NEAR - 1:.0%} of {best:.1f}", ours <= NEAR * best)


def report_helios(setup: Setup) -> None:
    if not setup.traces:
        show("helios", "LEFT OUT", f"(it needs --traces DIR, with {TRACE})")
        return
    compare(setup, setup.traces / TRACE, "helios, minutes, no time limits", [])
    compare(setup, setup.traces / TRACE, "helios, minutes, with limits", ["--time-limit-factor", "2"])
