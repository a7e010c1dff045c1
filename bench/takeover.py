"""Hosts that share a journal in PostgreSQL: how long a takeover holds up admissions, and what the database costs."""

import argparse
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from busy_runs import run_case
from busy_work import Case
from database import of_tests, postgres
from drain import DRAIN, Drain, show_share
from figures import Figures, Setup, medians, show, show_verdict
from host import BATCH, PATIENCE_S, POLL_S, BenchError, Host, send, serving
from inputs import cpu_queues, submission

from berth import wire  # `host` has found the package.

QUEUES = [f"queue-{number}" for number in range(20)]
DAY_MS = 86_400_000
PAUSE = "ms to the next admission"
RATE = "ends and arrivals/s"
KILL_MS, SILENCE_MS, TARGET_SHARE = 2_000, 10_000, 0.5


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"out of time while waiting for {what}")
        time.sleep(POLL_S)


def is_accepted(host: Host) -> bool:
    send(host.socket, "request.job.submit", submissions=[submission("spare")])
    host.until_readable(host.socket, "the answer to a submission")
    topic, body, _ = wire.receive(host.socket)
    if topic == "reply.error" and body["code"] != "not-leader":
        raise BenchError(f"a submission: {body['message']}")
    return bool(topic != "reply.error")


@dataclass
class Takeover:
    """The jobs all differ. Half of them run and half wait, and one more queue has room."""

    jobs: int = 100_000

    def serve(self, setup: Setup, journal: str) -> Any:
        manifests = cpu_queues({name: "all" for name in QUEUES}, self.jobs // 2 // len(QUEUES))
        return serving(setup.binary, setup.disk, manifests + cpu_queues({"spare": "spare"}, 1)[1:], journal)

    def fill(self, leader: Host, follower: Host) -> None:
        for first in range(0, self.jobs, BATCH):
            numbers = range(first, min(first + BATCH, self.jobs))
            leader.submit_all([submission(QUEUES[n % len(QUEUES)], duration_ms=DAY_MS + n) for n in numbers])
        seq = leader.settle()["seq"]
        until(lambda: follower.ask("request.host.status")["seq"] >= seq, "the follower")
        if not follower.ask("request.host.status").get("following"):
            raise BenchError("the follower has taken over unasked")

    def pause(self, follower: Host, start: float) -> Figures:
        """The host answers only with what is durable."""
        until(partial(is_accepted, follower), "the follower to lead")
        until(lambda: follower.ask("request.job.list", queue="spare")["jobs"][0].get("attempts"), "an admission")
        spent = time.perf_counter() - start
        follower.settle()
        if (kept := follower.count("running") + follower.count("pending")) != self.jobs + 1:
            raise BenchError(f"the new leader has {kept} jobs, not {self.jobs + 1}")
        return {PAUSE: 1000 * spent}

    @contextmanager
    def filled(self, setup: Setup, network: Any = None) -> Iterator[tuple[Host, Host]]:
        def place(name: str) -> Any:
            return network[name].entered() if network else nullcontext()

        with ExitStack() as stack:
            with place("database"):
                journal = stack.enter_context(postgres(setup.disk, network["database"].address if network else None))
            hosts = []
            for name in "leader", "follower":
                with place(name):
                    hosts.append(stack.enter_context(self.serve(setup, journal)))
                stack.callback(hosts[-1].process.kill)
            self.fill(*hosts)
            yield hosts[0], hosts[1]

    def killed(self, setup: Setup) -> Figures:
        with self.filled(setup) as (leader, follower):
            start = time.perf_counter()
            leader.process.send_signal(signal.SIGKILL)
            return self.pause(follower, start)

    def cut_off(self, setup: Setup) -> Figures:
        with closing(of_tests("namespaces").Network("database", "leader", "follower")) as network:
            with self.filled(setup, network) as (_, follower):
                start = time.perf_counter()
                with network.cut("leader"):
                    return self.pause(follower, start)


def report_takeover(setup: Setup, case: Takeover = Takeover()) -> None:
    def report(name: str, measure: Callable[[Setup], Figures], target: int) -> None:
        [figures] = medians(setup, {name: measure})
        show_verdict(name, f"{figures[PAUSE]:,.0f}", PAUSE, f"under {target:,}", figures[PAUSE] < target)

    report("takeover, kill -9", case.killed, KILL_MS)
    try:
        report("takeover, silence", case.cut_off, SILENCE_MS)
    except PermissionError as error:
        show("takeover, silence", "LEFT OUT", f"({error}; its target is NOT CHECKED)")


def drain_on_postgres(drain: Drain, setup: Setup) -> Figures:
    with postgres(setup.disk) as journal:
        return replace(drain, config=journal).measure(setup)


def full_cluster(case: Case, on_postgres: bool, setup: Setup) -> Figures:
    figures: Figures = {}
    with postgres(setup.disk) if on_postgres else nullcontext("") as journal:
        run_case(setup.binary, setup.disk, case, figures, journal)
    return {RATE: figures["finishes_a_second"]}


def report_postgres(setup: Setup, drain: Drain = DRAIN, busy: Case = Case("flat-out", patience=PATIENCE_S)) -> None:
    local, shared = medians(setup, {"drain": drain.measure, "drain, PostgreSQL": partial(drain_on_postgres, drain)})
    show_share("drain, PostgreSQL", shared["admissions/s"] / local["admissions/s"], "SQLite's rate", TARGET_SHARE)
    local, shared = medians(setup, {"busy, flat out": partial(full_cluster, busy, False),
                                    "busy, flat out, PostgreSQL": partial(full_cluster, busy, True)})
    show_share("busy, flat out, PostgreSQL", shared[RATE] / local[RATE], "SQLite's rate", TARGET_SHARE)


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs each of these benchmarks once, at a size of your choice.")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder (default: build)")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="holds the journal (default: /var/tmp)")
    parser.add_argument("--percent", type=int, default=100, help="of the usual sizes (default: 100)")
    args = parser.parse_args()
    if args.percent < 1:
        parser.error("--percent must be at least 1")
    setup = Setup(args.build.resolve(), args.disk.resolve(), 1)
    report_takeover(setup, Takeover(1_000 * args.percent))
    report_postgres(setup, replace(DRAIN, jobs_per_queue=100 * args.percent),
                    Case("flat-out", nodes=5 * args.percent, seconds=max(1, args.percent // 5), patience=PATIENCE_S))


if __name__ == "__main__":
    main()
