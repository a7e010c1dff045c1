"""Runs benchmarks, and prints their medians beside the floor: the cost of the bus alone, measured between the runs."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from drain import Drain
from host import BenchError
from preemption import report_lost_work


@dataclass
class Benchmark:
    measure: Callable[[Path, Path], dict[str, float]]  # figures by their unit
    rate: str  # the unit of the figure that is compared with the floor
    target: float  # as a share of the floor


BENCHMARKS = {
    "drain": Benchmark(Drain(cohorts=5, queues_per_cohort=6, jobs_per_queue=10_000).measure, "admissions/s", 0.05),
}
# These judge decisions and not speed, so one run gives the figure.
QUALITIES: dict[str, Callable[[Path], None]] = {"preemption": report_lost_work}
NAMES = [*BENCHMARKS, *QUALITIES]


def floor(build: Path) -> float:
    return float(subprocess.check_output([build / "bench" / "floor", "loop", "30"], text=True).split()[0])


def show(name: str, unit: str, values: list[float]) -> None:
    print(f"{name:<14}{median(values):>12,.0f} {unit} (from {min(values):,.0f} to {max(values):,.0f})")


def report(name: str, build: Path, disk: Path, runs: int) -> None:
    benchmark, floors, results = BENCHMARKS[name], [], []
    for run in range(runs):
        print(f"{name}: run {run + 1} of {runs}", file=sys.stderr)
        floors.append(floor(build))
        results.append(benchmark.measure(build / "bin" / "berth", disk))
    show("floor loop 30", "jobs/s", floors)
    for unit in results[0]:
        show(name, unit, [result[unit] for result in results])
    share = median(result[benchmark.rate] for result in results) / median(floors)
    verdict = "met" if share >= benchmark.target else "MISSED"
    print(f"{name:<14}{share:>12.1%} of the floor (target {benchmark.target:.0%}: {verdict})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NAMES)} (default: all)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder (default: build)")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="holds the journal (default: /var/tmp)")
    parser.add_argument("--runs", type=int, default=5, help="how many runs to take the median of (default: 5)")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"no benchmark is called {unknown[0]}")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        for name in args.names or NAMES:
            if name in QUALITIES:
                QUALITIES[name](args.build / "bin" / "berth")
            else:
                report(name, args.build, args.disk.resolve(), args.runs)
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
