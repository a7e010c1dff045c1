"""The `steady` run on Slurm's controller, with the same jobs, in a network namespace that has only loopback.

Its nodes are cloud nodes that never come up, so an allocated job stays CONFIGURING and no slurmd is needed.
It has no quotas and no database, and saves its state every few seconds, so it does less than Berth."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random

from busy_jobs import pods_of
from busy_work import Case, churn
from fake_cloud import TESTS
from figures import Figures
from host import BenchError, cpu_clock
from inputs import GPU, Json

PEERS = {  # their SchedulerParameters
    "slurm": "bf_interval=30",
    "slurm-tuned": "bf_interval=1,bf_continue,bf_max_job_test=10000,bf_window=2880,bf_resolution=600",
}
PROGRAMS = ["slurmctld", "sbatch", "munged", "unshare", "ip", "hostname"]
PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
BACKFILL_PASS_S = 35
START_S = 30
CONFIG = """ClusterName=busy
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}
SlurmctldPidFile={folder}/slurmctld.pid
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
GresTypes=gpu
PriorityType=priority/multifactor
MaxJobCount=200000
ResumeProgram=/bin/true
SuspendProgram=/bin/true
SuspendTime=100000
ResumeTimeout=30000
ResumeRate=0
PrivateData=cloud
SchedulerParameters={parameters}
NodeName=n[1-{nodes}] CPUs=96 RealMemory=1048576 Gres=gpu:8 State=CLOUD
PartitionName=all Nodes=ALL Default=YES
"""


def run(*words: str) -> str:
    result = subprocess.run(words, capture_output=True, text=True)
    if result.returncode:
        raise BenchError(f"{words[0]} failed: {result.stderr.strip()}")
    return result.stdout


@dataclass
class Slurm:
    """The `Scheduler` of `churn`."""

    pid: int

    def submit(self, job: Json) -> str:
        pods, asks = pods_of(job)["count"], pods_of(job)["requests"]
        gpus = [f"--gres=gpu:{asks[GPU] // 1000}"] if GPU in asks else []
        return run("sbatch", "--parsable", f"--nodes={pods}", f"--cpus-per-task={max(1, asks['cpu'] // 1000)}", *gpus,
                   f"--mem={asks['memory'] >> 20}", f"--time={job['spec']['time_limit'] // 60_000}",
                   f"--nice={100 - job['priority']}", "--wrap", "true").strip()

    def cancel(self, job: str) -> None:
        run("scancel", job)

    def allocated(self) -> dict[str, int]:
        """The GPUs of each job that has nodes."""
        rows = map(str.split, run("squeue", "-h", "-t", "CF,R", "-o", "%i %D %b").splitlines())
        return {job: int(nodes) * int(gres.split(":")[-1]) if "gpu" in gres else 0 for job, nodes, gres in rows}

    def running(self) -> list[str]:
        return list(self.allocated())

    def cpu_seconds(self) -> float:
        return cpu_clock(self.pid)


@contextmanager
def server(command: list[str], is_up: Callable[[], bool]) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + START_S
            while not is_up():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"{command[0]} did not start")
                time.sleep(0.1)
            yield process.pid
        finally:
            process.terminate()


def controller_answers() -> bool:
    return "is UP" in subprocess.run(["scontrol", "ping"], capture_output=True, text=True).stdout


@contextmanager
def controller(nodes: int, parameters: str, gate: Path | None = None) -> Iterator[Slurm]:
    with tempfile.TemporaryDirectory(prefix="berth-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)  # munged refuses a socket that not everyone can reach.
        config, socket = Path(folder, "slurm.conf"), Path(folder, "munge.sock")
        text = CONFIG.format(folder=folder, nodes=nodes, parameters=parameters)
        config.write_text(text + ("JobSubmitPlugins=lua\n" if gate else ""), encoding="utf-8")
        if gate:
            shutil.copy(gate, folder)
        os.environ["SLURM_CONF"] = str(config)
        run("mungekey", "-c", "-k", f"{folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        with server(["munged", "-F", "-S", str(socket), "--origin=127.0.0.1", *files], socket.exists):
            with server(["slurmctld", "-D"], controller_answers) as pid:
                yield Slurm(pid)


def steady(slurm: Slurm, case: Case) -> Figures:
    dice = Random(case.seed)
    for job in case.first_batch(dice):
        slurm.submit(job)
    time.sleep(BACKFILL_PASS_S)
    used = case.percent_of_gpus(sum(slurm.allocated().values()))
    figures, tinies = churn(slurm, case, dice)
    allocated = slurm.allocated()
    return figures | {"tiny_started": sum(job in allocated for job in tinies), "gpus_used_percent": used,
                      "gpus_used_percent_after": case.percent_of_gpus(sum(allocated.values()))}


def obstacle() -> str:
    """Why Slurm cannot be run here, if so."""
    if missing := [program for program in PROGRAMS if not shutil.which(program, path=PATH)]:
        return f"it needs {', '.join(missing)}"
    if os.geteuid() or subprocess.run(["unshare", "--net", "--uts", "true"], capture_output=True).returncode:
        return "it needs root, and the right to make a network namespace"
    return ""


def run_peer(peer: str, case: Case) -> Figures:
    """Runs this file as a program, in a namespace of its own."""
    if (case.run, case.mix) != ("steady", "default"):
        raise BenchError("Slurm takes only the run `steady` of the default mix")
    if cause := obstacle():
        raise BenchError(f"Slurm cannot run: {cause}")
    command = ["sh", str(TESTS / "engines" / "isolate.sh"), sys.executable, "-B", __file__, peer]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "SBATCH_"))}
    result = subprocess.run(command, input=json.dumps(asdict(case)), env=inherited | {"PATH": PATH},
                            capture_output=True, text=True)
    if result.returncode:
        raise BenchError(f"{peer}: {result.stderr.strip()}")
    figures: Figures = json.loads(result.stdout)
    return figures


def main() -> None:
    if os.path.samefile("/proc/self/ns/net", f"/proc/{os.getppid()}/ns/net"):
        sys.exit("this needs a network namespace of its own; run busy.py steady --peer slurm")
    case = Case(**json.load(sys.stdin))
    try:
        with controller(case.nodes, PEERS[sys.argv[1]]) as slurm:
            print(json.dumps(steady(slurm, case)))
    except BenchError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
