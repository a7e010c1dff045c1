"""How long jobs take from `sbatch` through the gate and Berth to their release, and what that costs the host.

It uses the controller of busy_slurm.py, whose nodes never come up, so a released job stays CONFIGURING."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from busy_slurm import PATH, controller, obstacle, run
from fake_cloud import TESTS
from figures import Setup, show
from host import BenchError, Host, serving
from inputs import cluster_queue, kueue

ARRAY, WAITING, NODES = 1_000, 10_000, 16
IDLE_S = 20
PATIENCE_S = 900
GATE = TESTS.parent / "packaging" / "slurm" / "job_submit.lua"


def count_commands(folder: Path) -> Path:
    """Puts wrappers in the folder, each of which adds a line to the file that is returned."""
    calls = folder / "calls"
    calls.touch()
    for name in ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue"):
        (folder / name).write_text(f'#!/bin/sh\necho {name} >> {calls}\nexec {shutil.which(name)} "$@"\n')
        (folder / name).chmod(0o755)
    return calls


def sbatch(queue: str, *options: str) -> str:
    return run("sbatch", "--parsable", f"--account={queue}", "--mem=10", *options, "--wrap", "true").strip()


def until_released(job: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while "0" in run("squeue", "--noheader", "--format=%Q", "--jobs", job).split():
        if time.monotonic() > deadline:
            raise BenchError(f"job {job} is still held after {PATIENCE_S} s")
        time.sleep(0.5)


def measure(name: str, host: Host, calls: Path, work: Callable[[], None]) -> None:
    began, cpu, before = time.monotonic(), host.cpu_seconds(), len(calls.read_text().split())
    work()
    commands = calls.read_text().split()[before:]
    show(name, f"{time.monotonic() - began:.1f}", f"s; {host.cpu_seconds() - cpu:.1f} s of CPU in the host and its "
         f"{len(commands)} commands, in {commands.count('squeue')} polls")


def main(binary: Path, disk: Path) -> None:
    queues = [kueue("ResourceFlavor", "default"), cluster_queue("open", {"cpu": 2 * ARRAY}),
              cluster_queue("full", {"cpu": 1})]
    with controller(NODES, "bf_interval=30", GATE), tempfile.TemporaryDirectory() as folder:
        calls = count_commands(Path(folder))
        environment = {**os.environ, "PATH": f"{folder}:{PATH}"}
        with serving(binary, disk, queues, executor="slurm", environment=environment) as host:
            until_released(sbatch("open"))
            measure("Slurm, one job", host, calls, lambda: until_released(sbatch("open")))
            measure(f"Slurm, an array of {ARRAY:,}", host, calls,
                    lambda: until_released(sbatch("open", f"--array=1-{ARRAY}")))

            def fill() -> None:
                for _ in range(WAITING + 1):
                    sbatch("full")
                host.until_count("pending", WAITING)

            measure(f"Slurm, {WAITING:,} calls of sbatch", host, calls, fill)
            measure("Slurm, while those wait", host, calls, lambda: time.sleep(IDLE_S))
            measure("Slurm, one job beside them", host, calls, lambda: until_released(sbatch("open")))


def report_slurm(setup: Setup) -> None:
    """Runs this file as a program, in a namespace of its own."""
    if cause := obstacle():
        show("Slurm", "LEFT OUT", f"({cause})")
        return
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "SBATCH_"))}
    subprocess.run(["sh", str(TESTS / "engines" / "isolate.sh"), sys.executable, "-uB", __file__, str(setup.binary),
                    str(setup.disk)], env=inherited | {"PATH": PATH}, check=True)


if __name__ == "__main__":
    if os.path.samefile("/proc/self/ns/net", f"/proc/{os.getppid()}/ns/net"):
        sys.exit("this needs a network namespace of its own; run `make bench ARGS=slurm`")
    main(Path(sys.argv[1]), Path(sys.argv[2]))
