"""The full cluster against its targets. A case that does not do its work has no figures, and fails the benchmark."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from busy_mixes import MIXES, ORDERS
from busy_runs import QUERIES, STORMS, run_case
from busy_slurm import PEERS, obstacle, run_peer
from busy_work import Case
from drain import floor
from figures import Figures, Setup, in_turns, median_figures, number, show, show_verdict
from host import PATIENCE_S, BenchError

FLOOR_JOBS = 4_000  # An end may take as long as the bus alone needs for so many, which is about 5 ms.
GROWTH = 4  # times the cost, for 10 times the nodes or 50 times the queues
GPUS_PERCENT = 99
WAITING_BYTES = 1024
ANSWER_MS = 100

Measure = Callable[[Setup], Figures]


def text_of(value: float) -> str:
    if math.isnan(value):
        return "NO FIGURE"
    return f"{value:,.0f}" if value == int(value) else f"{value:.2f}" if value < 10 else number(value)


def at_most(name: str, value: float, text: str, limit: float) -> None:
    show_verdict(name, text_of(value), text, f"at most {text_of(limit)}", value <= limit)


def under(name: str, value: float, text: str, limit: float) -> None:
    show_verdict(name, text_of(value), text, f"under {text_of(limit)}", value < limit)


def at_least(name: str, value: float, text: str, limit: float) -> None:
    show_verdict(name, text_of(value), text, f"at least {text_of(limit)}", value >= limit)


def show_growth(name: str, large: float, small: float, text: str) -> None:
    at_most(name, large / small, f"times the cost {text}: {text_of(large)} ms against {text_of(small)}", GROWTH)


def show_gpus(name: str, figures: Figures) -> None:
    at_least(name, figures["gpus_used_percent_after"], "% of the GPUs in use afterwards", GPUS_PERCENT)


def figures_of(case: Case, setup: Setup) -> Figures:
    figures: Figures = {}
    run_case(setup.binary, setup.disk, case, figures)
    return figures


def figures_of_peer(peer: str, _: Setup) -> Figures:
    return run_peer(peer, Case("steady"))


@dataclass
class Table:
    """Measures the cases of one mix, and goes on past those that fail."""

    setup: Setup
    mix: str = "default"
    failed: list[str] = field(default_factory=list)

    def name(self, text: str) -> str:
        return f"{'busy' if self.mix == 'default' else self.mix}, {text}"

    def case(self, run: str, order: str = "", **sizes: int) -> Measure:
        return partial(figures_of, Case(run, self.mix, order, patience=PATIENCE_S, **sizes))

    def attempt(self, name: str, measure: Measure, setup: Setup) -> Figures:
        try:
            return {} if name in self.failed else measure(setup)
        except BenchError as error:
            print(f"{name}: {error}", file=sys.stderr)
            show(name, "FAILED", f"({str(error).splitlines()[0]})")
            self.failed.append(name)
            return {}

    def measure(self, cases: dict[str, Measure]) -> list[Figures]:
        """The medians of each case. A figure that is missing is not a number, and so misses any target."""
        attempts = {name: partial(self.attempt, name, measure) for name, measure in cases.items()}
        return [defaultdict(lambda: math.nan, median_figures(runs)) for runs in in_turns(self.setup, attempts).values()]


def finish_rows(table: Table) -> None:
    name, wide, split = (table.name(f"finish{text}") for text in ("", ", 5,000 nodes", ", 1,000 queues"))
    bus, usual, nodes, queues = table.measure({
        "floor loop 30": floor, name: table.case("finish"),
        wide: table.case("finish", nodes=5_000), split: table.case("finish", queues=1_000),
    })
    allowed = 1000 * FLOOR_JOBS / bus["jobs/s"]
    at_most(name, usual["cpu_ms_each"], f"ms of CPU an end, against {FLOOR_JOBS:,} jobs of the floor", allowed)
    at_most(name, usual["events_each"], f"events an end, in {text_of(usual['rounds_each'])} rounds", 50)
    show_gpus(name, usual)
    show_growth(wide, nodes["cpu_ms_each"], usual["cpu_ms_each"], "at 500")
    show_gpus(wide, nodes)
    show_growth(split, queues["cpu_ms_each"], usual["cpu_ms_each"], "with 20")
    under(split, queues["peak_mib"], "MiB peak memory", 300)


def show_churn(name: str, figures: Figures) -> None:
    show(name, text_of(figures["cpu_ms_each"]),
         f"ms of CPU an end and arrival, at {text_of(figures['finishes_a_second'])} a second")


def show_steady(name: str, figures: Figures, wait_ms: int) -> None:
    show_churn(name, figures)
    at_least(name, figures["tiny_started"], "tiny jobs started", figures["tiny"])
    at_most(name, figures["tiny_longest_wait_ms"], "ms longest wait of those", wait_ms)
    show_gpus(name, figures)


def steady_rows(table: Table, peers: list[str]) -> None:
    name, fast = table.name("steady"), table.name("steady, 5,000 at 200/s")
    cases = {name: table.case("steady"), fast: table.case("steady", nodes=5_000, rate=200)}
    usual, large, *others = table.measure(cases | {peer: partial(figures_of_peer, peer) for peer in peers})
    show_steady(name, usual, 100)
    show_steady(fast, large, 1000)
    for peer, figures in zip(peers, others):
        show_churn(table.name(f"steady, {peer}"), figures)
        show(table.name(f"steady, {peer}"), text_of(figures["gpus_used_percent_after"]), "% of the GPUs in use")
        if peer == "slurm-tuned":
            at_most(name, usual["cpu_ms_each"] / figures["cpu_ms_each"], "of tuned Slurm's CPU", 1 / 5)


def fill_rows(table: Table, orders: list[str]) -> None:
    cases = {table.name(f"fill, {order}"): table.case("fill", order, nodes=200) for order in orders}
    for name, figures in zip(cases, table.measure(cases)):
        evictions, running = figures["fill_evictions"], figures["fill_running"]
        under(name, 100 * evictions / running, f"% evictions: {text_of(evictions)} for {text_of(running)} running", 5)
        at_most(name, figures["fill_most_attempts"], "admissions of one job", 2)


def storm_rows(table: Table) -> None:
    cases = {table.name(run): table.case(run, nodes=5_000) for run in STORMS}
    for name, figures in zip(cases, table.measure(cases)):
        at_most(name, figures["cpu_s"], f"CPU-seconds until all {text_of(figures['wanted'])} have started", 5)
        at_most(name, figures["needless_victims"], f"needless victims of {text_of(figures['evicted'])}", 0)


def memory_rows(table: Table) -> None:
    name = table.name("memory")
    waiting, ended = table.measure({name: table.case("memory"), f"{name}, ended": table.case("ended", jobs=100_000)})
    at_most(name, waiting["bytes_each"], "bytes a waiting job", WAITING_BYTES)
    under(name, ended["bytes_each"], "bytes an ended job", min(waiting["bytes_each"], WAITING_BYTES))


def answer_rows(table: Table) -> None:
    name = table.name("answers, 5,000 nodes")
    [figures] = table.measure({name: table.case("answers", nodes=5_000)})
    for request in ["submit", *QUERIES, "explain"]:
        at_most(name, figures[f"slowest_{request}_ms"], f"ms for the slowest `{request}`", ANSWER_MS)


def node_rows(table: Table) -> None:
    name = table.name("one of 10,000 nodes")
    small, large = table.measure({table.name("one of 500 nodes"): table.case("nodes"),
                                  name: table.case("nodes", nodes=10_000)})
    for change in ("drain", "resume", "apply"):
        show_growth(name, large[f"{change}_cpu_ms"], small[f"{change}_cpu_ms"], f"of `{change}` at 500")


def expect_no_failure(failed: list[str]) -> None:
    if failed:
        raise BenchError(f"these did not do their work: {'; '.join(failed)}")


def report_busy(setup: Setup) -> None:
    table = Table(setup)
    finish_rows(table)
    if cause := obstacle():
        show(table.name("steady, Slurm"), "LEFT OUT", f"({cause}; the target against it is NOT CHECKED)")
    steady_rows(table, [] if cause else list(PEERS))
    fill_rows(table, ORDERS)
    for rows in storm_rows, memory_rows, answer_rows, node_rows:
        rows(table)
    expect_no_failure(table.failed)


def report_busy_mixes(setup: Setup) -> None:
    """One run of each case, since there are so many."""
    tables = [Table(replace(setup, runs=1), mix) for mix in MIXES if mix != "default"]
    for table in tables:
        finish_rows(table)
        steady_rows(table, [])
        fill_rows(table, [MIXES[table.mix].order])
    expect_no_failure([name for table in tables for name in table.failed])
