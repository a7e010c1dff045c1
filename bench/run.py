"""Runs the benchmarks that are named on the command line."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from alibaba import report_alibaba
from blocks import report_blocks
from busy_targets import report_busy, report_busy_mixes
from drain import report_drain, report_isolated_drain, report_place
from figures import Setup
from growth import report_growth
from helios import report_helios
from host import BenchError
from latency import report_latency
from paced import report_paced
from packing import report_generated_packing, report_packing
from preemption import report_lost_work
from preemptors import report_preemptors
from real import report_real
from replicas import report_replicas
from scale import report_differing_scale, report_scale
from slurm_gate import report_slurm
from stuck import report_stuck_subscribers
from swap import report_swap
from takeover import report_postgres, report_takeover
from waits_generated import report_generated_waits
from web import report_web

BENCHMARKS: dict[str, Callable[[Setup], None]] = {
    "busy": report_busy,
    "busy-mixes": report_busy_mixes,
    "real": report_real,
    "drain": report_drain,
    "isolate": report_isolated_drain,
    "place": report_place,
    "scale": report_scale,
    "scale-differing": report_differing_scale,
    "takeover": report_takeover,
    "postgres": report_postgres,
    "paced": report_paced,
    "growth": report_growth,
    "latency": report_latency,
    "subscriber": report_stuck_subscribers,
    "swap": report_swap,
    "replicas": report_replicas,
    "web": report_web,
    "slurm": report_slurm,
    "preemptors": report_preemptors,
    "preemption": report_lost_work,
    "blocks": report_blocks,
    "packing": report_packing,
    "packing-generated": report_generated_packing,
    "helios": report_helios,
    "alibaba": report_alibaba,
    "waits-generated": report_generated_waits,
}
NAMES = list(BENCHMARKS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NAMES)} (default: all)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder (default: build)")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="holds the journal (default: /var/tmp)")
    parser.add_argument("--runs", type=int, default=5, help="how many runs to take the median of (default: 5)")
    parser.add_argument("--traces", type=Path, metavar="DIR", help="the public traces, for the benchmarks of quality")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"no benchmark is called {unknown[0]}")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        for name in args.names or NAMES:
            BENCHMARKS[name](Setup(args.build.resolve(), args.disk.resolve(), args.runs, args.traces))
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
