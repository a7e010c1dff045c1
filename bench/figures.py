"""Repeats measurements, and prints their medians."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

Figures = dict[str, float]  # by their unit


@dataclass
class Setup:
    build: Path
    disk: Path
    runs: int
    traces: Path | None = None

    @property
    def binary(self) -> Path:
        return self.build / "bin" / "berth"


def show(name: str, figure: str, text: str) -> None:
    print(f"{name:<36}{figure:>10} {text}")


def show_verdict(name: str, figure: str, text: str, target: str, met: bool) -> None:
    show(name, figure, f"{text} (target {target}: {'met' if met else 'MISSED'})")


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1}f}"


def in_turns(setup: Setup, cases: Mapping[str, Callable[[Setup], Figures]]) -> dict[str, list[Figures]]:
    """The runs of each case. The cases take turns, so that a noisy spell falls on all of them."""
    results: dict[str, list[Figures]] = {name: [] for name in cases}
    for run in range(setup.runs):
        for name, measure in cases.items():
            print(f"{name}: run {run + 1} of {setup.runs}", file=sys.stderr)
            results[name].append(measure(setup))
    return results


def median_figures(runs: list[Figures]) -> Figures:
    return {unit: median(figures[unit] for figures in runs) for unit in runs[0]}


def medians(setup: Setup, cases: Mapping[str, Callable[[Setup], Figures]]) -> list[Figures]:
    """Prints and returns those of each case."""
    results = in_turns(setup, cases)
    for name, runs in results.items():
        for unit in runs[0]:
            values = [figures[unit] for figures in runs]
            show(name, number(median(values)), f"{unit} (from {number(min(values))} to {number(max(values))})")
    return [median_figures(runs) for runs in results.values()]
