"""Berth's defaults against Kueue's rules with reclaim on generated loads, so that no rule is fitted to one trace."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

from figures import Setup, show, show_verdict
from inputs import config_text
from waits import DEFAULTS, QUEUE_SETTINGS, RECLAIM, Waits, one_cohort, show_headings, show_waits, simulate, summarise
from waits_loads import LOADS

NAME = "waits-generated"
RATIOS = {"mean": "mean wait", "gangs": "gangs' mean wait", "longest_gang": "gangs' longest wait"}


def replay(binary: Path, name: str, policy: str, seed: int) -> Waits:
    config = config_text(one_cohort(LOADS[name].pools(), QUEUE_SETTINGS[policy]))
    with tempfile.TemporaryDirectory(prefix="berth-") as folder:
        trace = Path(folder, "load.csv")
        trace.write_text(LOADS[name].trace(f"{name} {seed}"), encoding="utf-8")
        return summarise(simulate(binary, trace, config, []), lambda job: int(job["pods"]) > 1)


def compare(setup: Setup, name: str) -> dict[str, Waits]:
    """Each run has another seed, and each figure is the mean of the runs."""
    with ThreadPoolExecutor(2) as workers:
        runs = {policy: workers.map(partial(replay, setup.binary, name, policy), range(setup.runs))
                for policy in QUEUE_SETTINGS}
    print(f"{name} ({LOADS[name].offered:.0%} offered)")
    results = {policy: Waits(*map(fmean, zip(*map(astuple, each)))) for policy, each in runs.items()}
    for policy, waits in results.items():
        show_waits(policy, waits)
    return results


def ratio_of(pair: dict[str, Waits], figure: str) -> float:
    """A wait of less than a second counts as one."""
    ours, theirs = (max(1 / 60, float(getattr(pair[policy], figure))) for policy in (DEFAULTS, RECLAIM))
    return ours / theirs


def report_generated_waits(setup: Setup) -> None:
    show_headings(f"{NAME}, minutes")
    pairs = [compare(setup, name) for name in LOADS]
    for figure, text in RATIOS.items():
        ratios = [ratio_of(pair, figure) for pair in pairs]
        ratio = geometric_mean(ratios)
        spread = f"geometric mean, from {min(ratios):.2f} to {max(ratios):.2f}"
        show_verdict(NAME, f"{ratio:.2f}", f"times Kueue's {text}: {spread}", "at most 1", ratio <= 1)
    for figure, text in {"evictions": "evictions", "lost": "lost GPU-hours"}.items():
        ours, theirs = (sum(getattr(pair[policy], figure) for pair in pairs) for policy in (DEFAULTS, RECLAIM))
        show(NAME, f"{ours:,.0f}", f"{text} in all, against Kueue's {theirs:,.0f}")
