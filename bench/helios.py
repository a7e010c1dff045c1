"""Waits on the Helios trace under separate pools, Kueue's rules and Berth's defaults, through `berth simulate`."""

from pathlib import Path

from figures import Setup, show, show_verdict
from inputs import GPU, Json, config_text
from waits import (DEFAULTS, GPUS, QUEUE_SETTINGS, RECLAIM, gpu_nodes, one_cohort, show_headings, show_waits, simulate,
                   summarise)

TRACE = "helios_venus_2vc.csv.gz"
POOLS = {"vcvGl": 20, "vcvlY": 2}  # the nodes of each tenant
GANG = 16  # nodes


def separate_pools() -> Json:
    return {
        "flavors": [{"name": name, "labels": f"pool={name}"} for name in POOLS],
        "nodes": [gpu_nodes(name, count, name) for name, count in POOLS.items()],
        "queues": [{"name": name, "quota": f"{GPU}={GPUS * count}", "flavor": name, "strategy": "StrictFIFO"}
                   for name, count in POOLS.items()],
    }


POLICIES = {
    "strict FIFO, separate pools": separate_pools(),
    "Kueue's defaults": one_cohort(POOLS, {"strategy": "BestEffortFIFO", "reclaim": "Never", "take_turns": False}),
    RECLAIM: one_cohort(POOLS, QUEUE_SETTINGS[RECLAIM]),
    "Berth without reclaim": one_cohort(POOLS, {"reclaim": "Never"}),
    DEFAULTS: one_cohort(POOLS, QUEUE_SETTINGS[DEFAULTS]),
}


def compare(setup: Setup, trace: Path, title: str, flags: list[str]) -> None:
    show_headings(title)
    results = {}
    for name, settings in POLICIES.items():
        jobs = simulate(setup.binary, trace, config_text(settings), flags)
        results[name] = summarise(jobs, lambda job: int(job["pods"]) == GANG)
        show_waits(name, results[name])
    ours, theirs = results[DEFAULTS].mean, results[RECLAIM].mean
    show_verdict(title, f"{ours:.2f}", "min, mean wait", f"at most {theirs:.2f}, as under {RECLAIM}", ours <= theirs)


def report_helios(setup: Setup) -> None:
    if not setup.traces:
        show("helios", "LEFT OUT", f"(it needs --traces DIR, with {TRACE})")
        return
    compare(setup, setup.traces / TRACE, "helios, minutes, no time limits", [])
    compare(setup, setup.traces / TRACE, "helios, minutes, with limits", ["--time-limit-factor", "2"])
