"""One case of the full cluster, and the work that it gives to any scheduler: the first batch and the steady churn."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Protocol

from busy_jobs import tiny
from busy_mixes import MIXES
from figures import Figures
from host import BenchError
from inputs import Json


@dataclass(frozen=True)
class Case:
    run: str
    mix: str = "default"
    order: str = ""  # in place of the mix's own
    nodes: int = 500
    queues: int = 20
    seed: int = 1
    depth: int = 11  # jobs a node in the first batch: about one runs, and ten wait
    count: int = 30  # ends in `finish`, and changes of each kind in `nodes`
    rate: int = 20  # ends and arrivals a second
    seconds: int = 20  # of churn
    jobs: int = 200_000  # in `memory` and `ended`
    patience: int = 50  # seconds for the whole run

    def draw(self, dice: Random, count: int) -> list[Json]:
        return [MIXES[self.mix].job(dice, self.queues) for _ in range(count)]

    def first_batch(self, dice: Random) -> list[Json]:
        return self.draw(dice, self.depth * self.nodes)

    def percent_of_gpus(self, gpus: int) -> float:
        return round(gpus / self.nodes / 0.08, 1)


class Scheduler(Protocol):
    def submit(self, job: Json) -> str: ...

    def cancel(self, job: str) -> None: ...

    def running(self) -> list[str]: ...

    def cpu_seconds(self) -> float: ...


def next_to_end(scheduler: Scheduler, dice: Random, spared: list[str]) -> list[str]:
    running = [job for job in scheduler.running() if job not in spared]
    if not running:
        raise BenchError("no job is running")
    dice.shuffle(running)
    return running


def churn(scheduler: Scheduler, case: Case, dice: Random,
          each_second: Callable[[], None] = lambda: None) -> tuple[Figures, list[str]]:
    """Jobs end and arrive at the case's rate. Each second a tiny job comes, which fits. Returns those too."""
    running: list[str] = []
    tinies: list[str] = []
    slowest, done, start, cpu = 0.0, 0, time.monotonic(), scheduler.cpu_seconds()
    while (spent := time.monotonic() - start) < case.seconds:
        time.sleep(max(0, done / case.rate - spent))
        if done % case.rate == 0 or not running:
            running = next_to_end(scheduler, dice, tinies)
        asked, new_second = time.monotonic(), len(tinies) <= spent
        if new_second:
            tinies.append(scheduler.submit(tiny(MIXES[case.mix].pick_queue(dice, case.queues))))
        scheduler.cancel(running.pop())
        scheduler.submit(*case.draw(dice, 1))
        slowest, done = max(slowest, time.monotonic() - asked), done + 1
        if new_second:
            each_second()
    time.sleep(1)
    return {
        "finishes_a_second": round(done / case.seconds, 1),
        "cpu_ms_each": round((scheduler.cpu_seconds() - cpu) / done * 1000, 2),
        "slowest_step_ms": round(slowest * 1000),
        "tiny": len(tinies),
    }, tinies
