"""How long the web plugin takes to answer with 100,000 jobs, and how long it makes scheduling pause."""

import http.client
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from statistics import median

from figures import Figures, Setup, medians, show_verdict
from host import PATIENCE_S, BenchError, Host, serving
from inputs import cpu_nodes, cpu_queues
from stream import Stream

TARGET_MS = 200
JOBS, QUEUES, NODES = 100_000, 100, 1_000
SAMPLES = 21
WATCH_S = 3
CONFIG = 'plugins = ({ name = "web"; settings = { listen = "127.0.0.1:0"; }; });'
# Each list is asked for its largest page, and the jobs also with a filter that steps over all of them.
LISTS = [
    "/healthz", "/metrics", "/api/status", "/api/plugins", "/api/fleet", "/api/bookings?limit=1000",
    "/api/queues?limit=1000", "/api/nodes?limit=1000", "/api/usage?limit=1000", "/api/jobs?limit=1000",
    "/api/jobs?user=nobody", "/api/jobs?search=no-such-job", "/api/jobs?search=key%3Dvalue",
    "/api/jobs?queue_like=QUEUE&sort=-queue&offset=50000", "/api/jobs?sort=name&fold_arrays=1",
    "/api/jobs?sort=-started", "/api/nodes?sort=-jobs&limit=1000", "/api/series?queue=queue-0",
    "/api/series?queue=cohort-0", "/api/me", "/api/job?job=1", "/api/logs?job=1", "/api/budgets", "/api/reservations",
    "/api/usage?from=1&limit=1000", "/api/usage.csv?from=1&by=queue",
]
EXPLAIN = f"/api/explain?job={JOBS}"
READERS: dict[str, list[str]] = {
    "with no reader": [], "while lists are read": LISTS, "while a job is explained": [EXPLAIN],
}


def fetch(port: int, token: str, path: str) -> float:
    """Returns the milliseconds until the whole answer has come."""
    start = time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        body = response.read()
    if response.status != http.client.OK:
        raise BenchError(f"{path}: {response.status} {body.decode()}")
    return 1000 * (time.perf_counter() - start)


def read_without_pause(port: int, token: str, paths: list[str]) -> None:
    end = time.monotonic() + WATCH_S
    while paths and time.monotonic() < end:
        for path in paths:
            fetch(port, token, path)
    time.sleep(max(0, end - time.monotonic()))


def port_of(host: Host) -> int:
    found = re.search(r"the dashboard is at http://127.0.0.1:(\d+)/", host.log())
    if not found:
        raise BenchError("the web plugin has not said where it listens")
    return int(found[1])


def measure(setup: Setup) -> Figures:
    queues = [f"queue-{i}" for i in range(QUEUES)]
    cohorts = {name: f"cohort-{i % 10}" for i, name in enumerate(queues)} | {"stream": "apart"}
    manifests = cpu_queues(cohorts, JOBS // QUEUES // 2) + cpu_nodes(NODES, JOBS // NODES)
    with serving(setup.binary, setup.disk, manifests, CONFIG) as host, ProcessPoolExecutor(1) as reader:
        host.ask("request.queue.hold", queues=queues)
        for queue in queues:
            host.submit(queue, copies=JOBS // QUEUES)
        host.ask("request.queue.release", queues=queues)
        host.until_count("running", JOBS // 2)
        port, stream = port_of(host), Stream(host)
        token = host.ask("request.login.make", kind="token")["secret"]
        stream.longest_gap_for(1)
        host.expect("pending", JOBS // 2)
        figures: Figures = {}
        for path in [*LISTS, EXPLAIN]:
            before = host.cpu_seconds()
            figures[f"ms for {path}"] = median(fetch(port, token, path) for _ in range(SAMPLES))
            figures[f"ms of CPU for {path}"] = 1000 * (host.cpu_seconds() - before) / SAMPLES
        for case, paths in READERS.items():
            reading = reader.submit(read_without_pause, port, token, paths)
            figures[f"ms longest gap {case}"] = stream.longest_gap_until(reading.done)
            reading.result()
        return figures


def report_web(setup: Setup) -> None:
    [figures] = medians(setup, {"web": measure})
    slowest = max(figures[f"ms for {path}"] for path in [*LISTS, EXPLAIN])
    show_verdict("web", f"{slowest:.1f}", "ms for the slowest path", f"under {TARGET_MS} ms", slowest < TARGET_MS)
