"""Times one job at a time into an idle host, from the request to the published admission."""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

from figures import Figures, Setup, medians, show_verdict
from host import Host, send, serving
from inputs import cpu_queues, submission

SAMPLES = 500
TARGET_COMMITS = 3


def summary(seconds: list[float]) -> Figures:
    return {"µs median": 1e6 * median(seconds), "µs 99th percentile": 1e6 * quantiles(seconds, n=100)[-1]}


def bare_commits(setup: Setup) -> Figures:
    """One small row each, as durable as the journal and on the same disk."""
    with tempfile.TemporaryDirectory(prefix="berth-", dir=setup.disk) as folder:
        with closing(sqlite3.connect(Path(folder, "floor.db"), isolation_level=None)) as db:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (body BLOB)")
            seconds = []
            for _ in range(SAMPLES):
                start = time.perf_counter()
                db.execute("INSERT INTO rows VALUES (zeroblob(256))")
                seconds.append(time.perf_counter() - start)
    return summary(seconds)


def until_topic(host: Host, events: object, topic: str) -> None:
    while host.receive(events, topic)[0] != topic:
        pass


def admissions(setup: Setup) -> Figures:
    submissions = [submission("queue")]
    with serving(setup.binary, setup.disk, cpu_queues({"queue": "cohort"}, SAMPLES)) as host:
        admitted, started = host.subscribe("event.job.admitted"), host.subscribe("event.job.started")
        seconds = []
        for _ in range(SAMPLES):
            start = time.perf_counter()
            send(host.socket, "request.job.submit", submissions=submissions)
            until_topic(host, admitted, "event.job.admitted")
            seconds.append(time.perf_counter() - start)
            host.receive(host.socket, "the answer to request.job.submit")
            until_topic(host, started, "event.job.started")  # The host is idle again.
        host.expect("running", SAMPLES)
    return summary(seconds)


def report_latency(setup: Setup) -> None:
    commit, job = medians(setup, {"bare SQLite commit": bare_commits, "latency": admissions})
    commits = job["µs median"] / commit["µs median"]
    show_verdict("latency", f"{commits:.1f}", "commits", f"under {TARGET_COMMITS}", commits < TARGET_COMMITS)
