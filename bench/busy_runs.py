"""The runs on a full cluster. Each adds to `figures` as it goes, so one that runs out of time shows how far it came."""

import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random

from busy_jobs import GI, PRIORITIES, any_limit, gpu_requests, pods_of
from busy_mixes import MIXES
from busy_work import Case, churn, next_to_end
from fake_cloud import cloud_for
from figures import Figures
from host import BATCH, POLL_S, BenchError, Host, cpu_clock, serving
from inputs import GPU, Json, config_text, job_of

MEMORY_CAP = 8 * GI
QUERIES = {"jobs": "request.job.list", "nodes": "request.node.list", "queues": "request.queue.list"}


@dataclass
class Cluster:
    """A host under one case. It is the `Scheduler` of `churn`."""

    host: Host
    case: Case
    dice: Random
    figures: Figures
    newest: str = ""  # job

    def timed(self, name: str, topic: str, **body: object) -> Json:
        answer, spent = self.host.timed(topic, **body)
        unit = f"slowest_{name}_ms"
        self.figures[unit] = max(self.figures.get(unit, 0), round(spent, 1))
        return answer

    def submit(self, job: Json) -> str:
        [self.newest] = self.timed("submit", "request.job.submit", submissions=[job])["jobs"]
        return self.newest

    def cancel(self, job: str) -> None:
        self.host.ask("request.job.cancel", jobs=[job])

    def running(self) -> list[str]:
        return [job["id"] for job in self.host.jobs("running")]

    def cpu_seconds(self) -> float:
        return cpu_clock(self.host.process.pid)

    def gpus_used(self) -> float:
        pod_sets = map(pods_of, self.host.jobs("running"))
        return self.case.percent_of_gpus(sum(each["count"] * each["requests"].get(GPU, 0) for each in pod_sets) // 1000)

    def until_started(self) -> None:
        """Waits for the host to be quiet, and for the machines of pools to boot."""
        self.host.settle()
        while self.host.ask("request.job.list", states=["provisioning"], limit=1).get("jobs"):
            time.sleep(0.2)
            self.host.settle()


def fill(cluster: Cluster) -> None:
    """One batch into an empty cluster."""
    host = cluster.host
    submitted = host.submit_all(cluster.case.first_batch(cluster.dice))
    cluster.until_started()
    cpu, running = cluster.cpu_seconds(), host.jobs("running")
    attempts = [job["attempts"] for job in running + host.jobs("pending")]
    if len(attempts) != len(submitted):
        raise BenchError(f"only {len(attempts)} of {len(submitted)} jobs are running or pending")
    cluster.figures.update(fill_cpu_s=round(cpu, 2), fill_running=len(running),
                           fill_evictions=sum(attempts) - len(running), fill_most_attempts=max(attempts, default=0),
                           gpus_used_percent=cluster.gpus_used())


def finish(cluster: Cluster) -> None:
    """What the end of one running job costs, until the host is quiet again."""
    fill(cluster)
    host, running = cluster.host, cluster.running()
    if len(running) < cluster.case.count:
        raise BenchError(f"only {len(running)} jobs are running, and {cluster.case.count} are to end")
    ending, before, cpu = cluster.dice.sample(running, cluster.case.count), host.settle(), cluster.cpu_seconds()
    for done, job in enumerate(ending, 1):
        cluster.cancel(job)
        after = host.settle()
        cluster.figures.update(finishes=done, cpu_ms_each=round((cluster.cpu_seconds() - cpu) / done * 1000, 2),
                               peak_mib=host.peak_memory() >> 20,
                               events_each=round((after["seq"] - before["seq"]) / done),
                               rounds_each=round((after["rounds"] - before["rounds"]) / done))
    cluster.figures["gpus_used_percent_after"] = cluster.gpus_used()


def steady(cluster: Cluster, each_second: Callable[[], None] = lambda: None) -> None:
    """The churn, and how soon its tiny jobs start."""
    fill(cluster)
    figures, tinies = churn(cluster, cluster.case, cluster.dice, each_second)
    views = cluster.host.ask("request.job.list", jobs=tinies)["jobs"]
    waits = [job["started"] - job["queued"] for job in views if job.get("started")]
    cluster.figures.update(figures, tiny_started=len(waits), gpus_used_percent_after=cluster.gpus_used())
    if waits:
        cluster.figures["tiny_longest_wait_ms"] = max(waits)


def flat_out(cluster: Cluster) -> None:
    """One client ends a job and submits another, each as soon as the last is durable, so the journal's delay counts."""
    fill(cluster)
    case, done, start = cluster.case, 0, time.monotonic()
    while time.monotonic() - start < case.seconds:
        for job in next_to_end(cluster, cluster.dice, [])[:case.count]:
            cluster.cancel(job)
            cluster.submit(*case.draw(cluster.dice, 1))
            done += 1
    cluster.figures["finishes_a_second"] = round(done / (time.monotonic() - start), 1)


def ask_each_query(cluster: Cluster) -> None:
    """None names a limit, so each gets the largest page that the host gives."""
    cluster.timed("explain", "request.job.explain", job=cluster.newest)
    for name, topic in QUERIES.items():
        cluster.timed(name, topic)


def answers(cluster: Cluster) -> None:
    """`steady` with a reader, who asks each query once a second."""
    steady(cluster, partial(ask_each_query, cluster))


def borrow_all(cluster: Cluster, mixed: bool) -> None:
    dice, gpus = cluster.dice, 8 * cluster.case.nodes
    borrowers = [job_of("q0", gpu_requests(dice, 1), limit_ms=any_limit(dice)) for _ in range(gpus)]
    cluster.host.submit_all([job | {"priority": dice.choice(PRIORITIES)} for job in borrowers] if mixed else borrowers)
    cluster.host.settle()
    cluster.host.expect("running", gpus)


def storm(cluster: Cluster, mixed: bool = False) -> None:
    """One of two queues has every GPU, for 1-GPU jobs. The other takes its half back, for jobs of a whole node."""
    host, dice, nodes = cluster.host, cluster.dice, cluster.case.nodes
    borrow_all(cluster, mixed)
    cpu, wanted = cluster.cpu_seconds(), nodes // 2
    host.submit_all([job_of("q1", gpu_requests(dice, 8), limit_ms=any_limit(dice)) for _ in range(wanted)])
    while cluster.figures.get("started") != wanted:
        time.sleep(0.2)
        counts = {queue["name"]: queue["running"] for queue in host.ask("request.queue.list")["queues"]}
        cluster.figures.update(wanted=wanted, started=counts["q1"], evicted=8 * nodes - counts["q0"],
                               cpu_s=round(cluster.cpu_seconds() - cpu, 2))
    cluster.until_started()
    # A victim that has started again is missing from `evicted`. Each of the owner's jobs needs exactly eight.
    running = host.jobs("running")
    evictions = sum(job["attempts"] for job in running + host.jobs("pending")) - len(running)
    cluster.figures["needless_victims"] = evictions - 8 * wanted


def batches(cluster: Cluster, size: int) -> Iterator[list[Json]]:
    total = cluster.case.jobs
    return (cluster.case.draw(cluster.dice, min(size, total - at)) for at in range(0, total, size))


def memory(cluster: Cluster) -> None:
    """Peak memory for each job that waits in a held queue."""
    host, case = cluster.host, cluster.case
    host.ask("request.queue.hold", queues=[f"q{i}" for i in range(case.queues)])
    before = host.peak_memory()
    for batch in batches(cluster, BATCH):
        host.submit_all(batch)
    host.settle()
    host.expect("pending", case.jobs)
    cluster.figures["bytes_each"] = (host.peak_memory() - before) // case.jobs


def ended(cluster: Cluster) -> None:
    """Peak memory for each job that has run for a millisecond and is still kept. Few wait or run at a time."""
    host, case = cluster.host, cluster.case
    before = host.peak_memory()
    for batch in batches(cluster, max(1, case.nodes // 2)):
        host.submit_all([job | {"spec": job["spec"] | {"duration": 1}} for job in batch])
        host.until_idle()
    grown = host.peak_memory() - before
    if (kept := len(host.jobs("succeeded"))) != case.jobs:
        raise BenchError(f"{kept} jobs are kept as succeeded, not {case.jobs}")
    cluster.figures["bytes_each"] = grown // case.jobs


def cost_of(cluster: Cluster, topic: str, **body: object) -> float:
    """Processor milliseconds, until the host is quiet again."""
    seq, cpu = cluster.host.ask("request.host.status")["seq"], cluster.cpu_seconds()
    cluster.host.ask(topic, **body)
    if cluster.host.settle()["seq"] == seq:
        raise BenchError(f"{topic} changed nothing")
    return 1000 * (cluster.cpu_seconds() - cpu)


def change_node(cluster: Cluster) -> Figures:
    page = cluster.host.ask("request.node.list", offset=cluster.dice.randrange(cluster.case.nodes), limit=1)
    if not page.get("nodes"):
        raise BenchError("the mix has no nodes")
    node = {key: value for key, value in page["nodes"][0].items() if key in ("name", "flavors", "taints", "capacity")}
    node["labels"] = page["nodes"][0].get("labels", {}) | {"firmware": str(cluster.dice.getrandbits(32))}
    return {
        "drain_cpu_ms": cost_of(cluster, "request.node.change", nodes=[node["name"]], state="drained"),
        "resume_cpu_ms": cost_of(cluster, "request.node.change", nodes=[node["name"]], state="ready"),
        "apply_cpu_ms": cost_of(cluster, "request.config.apply", config={"nodes": [node]}),
    }


def nodes(cluster: Cluster) -> None:
    """What it costs to drain one node, to resume it, and to apply it with a new label."""
    fill(cluster)
    costs = [change_node(cluster) for _ in range(cluster.case.count)]
    cluster.figures.update({unit: round(sum(each[unit] for each in costs) / len(costs), 2) for unit in costs[0]})


STORMS: dict[str, Callable[[Cluster], None]] = {"storm": storm, "storm-priorities": partial(storm, mixed=True)}
RUNS: dict[str, Callable[[Cluster], None]] = {
    "fill": fill, "finish": finish, "steady": steady, "answers": answers, "flat-out": flat_out, **STORMS,
    "memory": memory, "ended": ended, "nodes": nodes,
}


def settings_of(case: Case) -> Json:
    mix = replace(MIXES[case.mix], order=case.order or MIXES[case.mix].order)
    settings = mix.settings(case.nodes, 2 if case.run in STORMS else case.queues)
    return settings | ({"retained_jobs": case.jobs} if case.run == "ended" else {})


@contextmanager
def capped_host(binary: Path, disk: Path, case: Case, config: str = "") -> Iterator[Host]:
    """Under a cap of memory and of time. It is killed at the end, since one that has stalled is slow to stop."""
    with cloud_for(settings_of(case)) as (settings, environment):
        with serving(binary, disk, [], config + config_text(settings), environment=environment) as host:
            host.deadline = time.monotonic() + case.patience
            resource.prlimit(host.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            try:
                while not all(pool.get("capacity") for pool in host.ask("request.fleet.list", brief=True)["pools"]):
                    time.sleep(POLL_S)
                yield host
            finally:
                host.process.kill()


def run_case(binary: Path, disk: Path, case: Case, figures: Figures, config: str = "") -> None:
    with capped_host(binary, disk, case, config) as host:
        RUNS[case.run](Cluster(host, case, Random(case.seed), figures))
