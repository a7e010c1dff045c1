"""Runs one case of the full cluster whose jobs all differ, and prints its figures as a line of JSON.

If the work is not done, the line has `gave_up` and what was measured until then, and the exit status is 1."""

import argparse
import json
import sys
from dataclasses import fields
from pathlib import Path

from busy_mixes import MIXES, ORDERS
from busy_runs import RUNS, run_case
from busy_slurm import PEERS, run_peer
from busy_work import Case
from figures import Figures
from host import BenchError

SIZES = [each for each in fields(Case) if each.type is int]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=RUNS)
    parser.add_argument("--mix", choices=MIXES, default="default")
    parser.add_argument("--order", choices=ORDERS, default="", help="default: that of the mix")
    parser.add_argument("--peer", choices=PEERS, help="give the work of `steady` to this, in place of Berth")
    for size in SIZES:
        parser.add_argument(f"--{size.name}", type=int, default=size.default, metavar="N", help="default: %(default)s")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder (default: build)")
    parser.add_argument("--binary", type=Path, help="the program, in place of that of the build folder")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="holds the journal (default: /var/tmp)")
    args = parser.parse_args()
    for size in SIZES:
        if getattr(args, size.name) < (least := 0 if size.name in ("seed", "depth") else 1):
            parser.error(f"--{size.name} must be at least {least}")
    return args


def main() -> None:
    args = options()
    case = Case(**{each.name: getattr(args, each.name) for each in fields(Case)})
    figures: Figures = {}
    try:
        if args.peer:
            figures = run_peer(args.peer, case)
        else:
            run_case(args.binary or args.build / "bin" / "berth", args.disk, case, figures)
    except (BenchError, OSError) as error:
        cause, _, log = str(error).partition("\n")
        print(json.dumps({**figures, "gave_up": cause}))
        sys.exit(log.strip() or 1)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
