"""Real commands that all differ, through a contended host with the local executor. Each start and end leaves a mark."""

import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import mean

from figures import Figures, Setup, medians
from host import BenchError, Host, cpu_clock, serving
from inputs import GPU, Json, config_text, job_of
from waits import percentile_95

NODES, QUEUES = 4, 4  # The nodes are only described: every pod runs on this machine.
NODE = f"cpu=16,memory=64Gi,{GPU}=4"
WAVE = 100  # jobs
# Each line is one short write to a file that is opened for appending, so lines never mingle.
SCRIPT = """pod="$BERTH_JOB_ID $BERTH_ATTEMPT $BERTH_RANK"
echo "start $pod" >>"$1" && result=$({work}) && echo "end $pod $result" >>"$1"
"""


def config() -> str:
    queues = [{"name": f"q{i}", "parent": "all", "quota": NODE, "preempt": "LowerPriority" if i % 2 else "Never"}
              for i in range(QUEUES)]
    nodes = [{"name": "n", "count": NODES, "capacity": NODE}]
    return config_text({"nodes": nodes, "cohorts": [{"name": "all"}], "queues": queues})


def draw_work(dice: Random) -> tuple[str, int]:
    """A command, and the number that it prints."""
    size = dice.randint(500, 5000)
    return dice.choice([
        (f"sleep {dice.uniform(0.02, 0.5):.3f} && echo {size}", size),
        (f"i=0 s=0; while [ $i -lt {size} ]; do i=$((i + 1)) s=$((s + i)); done; echo $s", size * (size + 1) // 2),
        (f"seq {size} | sort -rn | sed -n 7p", size - 6),
    ])


def draw_job(dice: Random, queue: str, marks: Path) -> tuple[Json, int]:
    work, result = draw_work(dice)
    requests = {"cpu": dice.randint(5, 60) * 100, "memory": dice.randint(256, 16_384) << 20,
                GPU: dice.choice([0, 0, 250, 500, 1000, 1000, 2000])}
    pods, priority = dice.choice([1] * 8 + [2, 4]), dice.choice([0, 0, 0, 10, 100])
    job = job_of(queue, requests, pods, priority, dice.choice([0, dice.randint(60_000, 600_000)]))
    argv = ["/bin/sh", "-c", SCRIPT.format(work=work), "sh", str(marks)]
    return job | {"commands": [{"argv": [word.encode() for word in argv], "environment": [b"PATH=/usr/bin:/bin"],
                                "directory": bytes(marks.parent)}]}, result


def check_marks(jobs: list[Json], results: dict[str, int], marks: Path) -> None:
    lines = Counter(marks.read_text(encoding="utf-8").splitlines())
    if twice := [line for line, count in lines.items() if count > 1]:
        raise BenchError(f"an attempt ran twice, and left this mark twice: {twice[0]}")
    for job in jobs:
        for rank in range(job["spec"]["pod_sets"][0]["count"]):
            if (mark := f"end {job['id']} {job['attempts']} {rank} {results[job['id']]}") not in lines:
                raise BenchError(f"job {job['id']} has succeeded without the mark: {mark}")


@dataclass
class Real:
    jobs: int = 3_000

    def feed(self, host: Host, marks: Path) -> dict[str, int]:
        """Most of a wave goes to one queue, which borrows until the next takes its quota back. Returns the results."""
        dice = Random(1)
        results: dict[str, int] = {}
        for wave, at in enumerate(range(0, self.jobs, WAVE)):
            queues = [wave if dice.random() < 0.8 else dice.randrange(QUEUES) for _ in range(min(WAVE, self.jobs - at))]
            jobs, numbers = zip(*(draw_job(dice, f"q{queue % QUEUES}", marks) for queue in queues))
            results.update(zip(host.submit_all(list(jobs)), numbers))
            host.until_count("pending", WAVE, or_fewer=True)
        return results

    def measure(self, setup: Setup) -> Figures:
        with tempfile.TemporaryDirectory(prefix="berth-") as folder:
            with serving(setup.binary, setup.disk, [], config(), executor="local") as host:
                start, marks = time.monotonic(), Path(folder, "marks")
                results = self.feed(host, marks)
                host.until_idle()
                seconds, cpu, jobs = time.monotonic() - start, cpu_clock(host.process.pid), host.jobs("succeeded")
                if failed := host.jobs("failed", "cancelled"):
                    raise BenchError(f"{len(failed)} jobs failed; job {failed[0]['id']}: {failed[0].get('reason')}")
            if len(jobs) != self.jobs:
                raise BenchError(f"{len(jobs)} of {self.jobs} jobs succeeded")
            check_marks(jobs, results, marks)
        if unstarted := [job["id"] for job in jobs if not job.get("started")]:
            raise BenchError(f"job {unstarted[0]} has succeeded without a time of starting")
        waits = [(job["started"] - job["queued"]) / 1000 for job in jobs]
        return {
            f"s for {self.jobs:,} jobs": seconds, "CPU-seconds of the host": cpu, "s mean wait": mean(waits),
            "s 95th percentile": percentile_95(waits), "s longest wait": max(waits),
            "evictions": sum(job["attempts"] - 1 for job in jobs),
            "admissions of one job at most": max(job["attempts"] for job in jobs),
        }


def report_real(setup: Setup) -> None:
    medians(setup, {"real": Real().measure})
