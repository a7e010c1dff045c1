"""Seeded loads of several teams, with gangs and small jobs of heavy-tailed durations, that differ in kind."""

import math
from dataclasses import dataclass
from itertools import accumulate
from random import Random
from typing import NamedTuple

from waits import GPUS

HOUR = 3600
JOBS = 2_000
LONGEST_S = 48 * HOUR


class Job(NamedTuple):
    team: int
    pods: int
    gpus: int  # of each pod
    duration: int
    limit: str
    priority: int


@dataclass(frozen=True)
class Load:
    offered: float  # GPU time asked for, over that of the cluster while jobs arrive
    limited: float  # the share of the jobs that have a time limit
    teams: tuple[int, ...] = (8, 8, 8, 8)  # the nodes that each owns
    demand: tuple[int, ...] = ()  # each team's share of the jobs, if not that of the nodes
    gangs: float = 0.1  # their share of the jobs
    gang_sizes: tuple[int, ...] = (2, 2, 4, 4, 8)
    sigma: float = 1.5  # of the log-normal durations
    slack: float = 3  # A limit is up to so many times the duration.
    burst: int = 1  # Up to so many jobs of one team and size arrive at once.
    priorities: tuple[int, ...] = (0,)

    def pools(self) -> dict[str, int]:
        return {f"team-{team}": nodes for team, nodes in enumerate(self.teams)}

    def draw_job(self, dice: Random, team: int, pods: int, gpus: int) -> Job:
        """The median is half an hour, and an hour for a gang."""
        duration = math.ceil(min(LONGEST_S, dice.lognormvariate(math.log(HOUR if pods > 1 else HOUR / 2), self.sigma)))
        limit = math.ceil(duration * dice.uniform(1.1, self.slack))
        return Job(team, pods, gpus, duration, str(limit) if dice.random() < self.limited else "",
                   dice.choice(self.priorities))

    def draw_burst(self, dice: Random) -> list[Job]:
        [team] = dice.choices(range(len(self.teams)), self.demand or self.teams)
        if dice.random() < self.gangs:
            pods, gpus = dice.choice(self.gang_sizes), GPUS
        else:
            pods, gpus = 1, dice.choice([1, 1, 1, 2, 2, 4, 8])
        return [self.draw_job(dice, team, pods, gpus) for _ in range(dice.randint(1, self.burst))]

    def trace(self, seed: str) -> str:
        """As CSV. Arrivals are Poisson's, stretched so that the jobs that were drawn offer just the stated load."""
        dice = Random(seed)
        bursts = [self.draw_burst(dice) for _ in range(2 * JOBS // (1 + self.burst))]
        times = list(accumulate(dice.expovariate(1) for _ in bursts))
        work = sum(job.pods * job.gpus * job.duration for burst in bursts for job in burst)
        stretch = work / (self.offered * GPUS * sum(self.teams)) / times[-1]
        rows = [f"{round(time * stretch)},team-{job.team},{','.join(map(str, job[1:]))}\n"
                for time, burst in zip(times, bursts) for job in burst]
        return "".join(["submit,queue,pods,gpu,duration,time_limit,priority\n", *rows])


LOADS = {
    "light": Load(0.7, limited=0),
    "light, limits": Load(0.7, limited=1),
    "heavy": Load(0.9, limited=0),
    "heavy, limits": Load(0.9, limited=1),
    "full, some limits": Load(1, limited=0.5),
    "wide gangs": Load(0.8, limited=0, teams=(16, 16), gangs=0.05, gang_sizes=(8, 12, 16)),
    "mostly gangs, limits": Load(0.85, limited=1, teams=(20, 8, 4), gangs=0.5),
    "rare gangs": Load(0.95, limited=0, teams=(4, 4, 4, 4), gangs=0.02),
    "one greedy team, limits": Load(0.85, limited=1, demand=(12, 2, 1, 1)),
    "many small teams": Load(0.8, limited=0, teams=(2,) * 12),
    "bursts, loose limits": Load(0.75, limited=1, slack=20, burst=12),
    "long tail, priorities": Load(0.85, limited=0.5, sigma=2.2, priorities=(0, 0, 0, 10, 100)),
}
