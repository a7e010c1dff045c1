"""Plugins are swapped, killed and frozen while jobs flow. A seed fixes the order of faults, but not what each meets.

On a loaded machine the host may take a healthy plugin for hung. That is one more fault, which must do no harm."""

import contextlib
import os
import random
import signal
import time
from collections import Counter

from background import background
from cloud import BLOCK, GPU, block, on_demand
from harness import BINARY, SOAK, built_in, flavor, node, team
from local_jobs import GATE, lines, open_gate
from test_fleet_chaos import check_launches, of_topic

SEED = int(os.environ.get("BERTH_CHURN_SEED", 1))
TIMEOUTS = {"plugin_timeout": "2s", "round_timeout": "100ms"}
STAGES = ["fair-share", "flavor-assigner", "preemptor", "placer"]
TRACE = 'echo "$BERTH_JOB_ID $BERTH_ATTEMPT {}" >> trace'


class Churn:
    """`wave` submits a few jobs and returns their ids. `rest` waits until the cluster is as a wave should find it."""

    def __init__(self, berth, names, wave, rest):
        self.berth, self.names, self.wave, self.rest = berth, names, wave, rest
        self.rng = random.Random(SEED)
        self.jobs = []
        self.faults = Counter()

    def pids(self):
        """Waits until each plugin has exactly one process, and that is well."""

        def healthy():
            plugins = [p for p in self.berth.ask("request.plugin.list")["plugins"] if p["name"] in self.names]
            all_well = sorted((p["name"], p["health"]) for p in plugins) == [(n, "ok") for n in sorted(self.names)]
            return all_well and {p["name"]: p["pid"] for p in plugins}

        return self.berth.until(healthy, "every plugin to be well")

    @contextlib.contextmanager
    def signalled(self, names, number):
        """Gives the processes' ids. Whatever is still frozen on the way out goes on."""
        pids = self.pids()
        with contextlib.ExitStack() as thaws:
            for name in names:
                with contextlib.suppress(ProcessLookupError):
                    process = os.pidfd_open(pids[name])
                    thaws.callback(thaw, process)
                    signal.pidfd_send_signal(process, number)
            yield {pids[name] for name in names}

    def until_replaced(self, pids):
        self.berth.until(lambda: pids.isdisjoint(self.pids().values()), f"processes {pids} to be replaced")

    def swap(self, name):
        old = self.pids()[name]

        def swapped():
            with background(self.berth, BINARY, "plugin", "swap", name, built_in(name)) as command:
                self.jobs += self.wave()
                assert command.wait() == 0 or "before it caught up" in command.err(), command.err()
                return command.wait() == 0

        self.berth.until(swapped, f"{name} to be swapped")
        self.until_replaced({old})

    def kill(self, name):
        with self.signalled([name], signal.SIGKILL) as pids:
            self.jobs += self.wave()
            self.until_replaced(pids)

    def pause(self, name):
        with self.signalled([name], signal.SIGSTOP):
            self.jobs += self.wave()
            time.sleep(self.rng.uniform(0, 2.5 if SOAK else 0.15))

    def freeze(self, *names):
        with self.signalled(names, signal.SIGSTOP) as pids:
            self.jobs += self.wave()
            self.until_replaced(pids)

    def inflict(self, fault, *names):
        """Nothing is asked of the host after the fault's own wave, so scheduling has to resume by itself."""
        print(fault.__name__, *names)
        self.rest()
        first = len(self.jobs)
        self.jobs += self.wave()
        time.sleep(self.rng.uniform(0, 0.05))
        fault(*names)
        for job in self.jobs[first:]:
            self.berth.until_state(job, "succeeded")
        self.faults[fault.__name__] += len(names)

    def run(self, soak_passes):
        """A freeze takes seconds to be noticed, so outside a soak there is only the one of all plugins together."""
        faults = [self.swap, self.kill, self.pause] + [self.freeze] * SOAK
        steps = [(fault, name) for fault in faults for name in self.names] * (soak_passes if SOAK else 1)
        steps.append((self.freeze, *self.names))
        self.rng.shuffle(steps)
        for step in steps:
            self.inflict(*step)
        print(f"{len(self.jobs)} jobs met {dict(self.faults)}")


def thaw(process):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(process, signal.SIGCONT)
    os.close(process)


def check_attempts(history, jobs):
    """Each job succeeded once, no attempt started twice, and only an eviction led to another attempt."""
    finished = of_topic(history, "job.finished")
    assert sorted((event["job"], event["state"]) for event in finished) == [(job, "succeeded") for job in sorted(jobs)]
    starts = Counter((event["job"], event["attempt"]) for event in of_topic(history, "job.started"))
    assert set(starts.values()) == {1}
    evicted = {(event["job"], event["attempt"]) for event in of_topic(history, "job.evicted")}
    assert {(event["job"], event["attempt"]) for event in of_topic(history, "job.requeued")} <= evicted


def check_trace(trace, history, jobs):
    """What the commands themselves wrote: each ran to its end, and only in attempts that were admitted, in order."""
    assert set(Counter(trace).values()) == {1}
    admissions = Counter(event["job"] for event in of_topic(history, "job.admitted"))
    marks = {job: [] for job in jobs}
    for job, attempt, mark in map(str.split, trace):
        marks[job].append((int(attempt), mark))
    for job, written in marks.items():
        assert written == sorted(written), job
        assert written[-2:] == [(admissions[job], "began"), (admissions[job], "ended")], job


def test_no_command_is_lost_or_started_twice_while_plugins_come_and_go(berth):
    queue = team("default", {"cpu": 2}, preemption={"withinClusterQueue": "LowerPriority"})
    nodes = [node(name, {"cpu": 1}, {"kubernetes.io/hostname": "localhost"}) for name in ("n1", "n2")]
    cluster = berth.write("cluster.yaml", [flavor(), *queue, *nodes])
    config = berth.write("berth.cfg", "".join(f'{key} = "{value}";' for key, value in TIMEOUTS.items()))
    berth.serve("--isolate", "-f", cluster, "-c", config)

    def submit(script, *options):
        return berth.submit(*options, "--", "sh", "-c", f"{TRACE.format('began')}; {script}; {TRACE.format('ended')}")

    fillers = submit(GATE, "--copies", 2)
    churn = Churn(
        berth,
        [*STAGES, "exec-local"],
        wave=lambda: submit("sleep 0.03", "--copies", 3, "--priority", 1),
        rest=lambda: [berth.until_state(job, "running") for job in fillers],
    )
    churn.run(soak_passes=3)
    open_gate(berth)
    for job in fillers:
        berth.until_state(job, "succeeded")

    history = berth.history()
    check_attempts(history, churn.jobs + fillers)
    check_trace(lines(berth.tmp / "trace"), history, churn.jobs + fillers)
    assert {event["job"] for event in of_topic(history, "job.evicted")} == set(fillers)


def test_no_job_or_machine_is_lost_while_the_plugins_that_act_come_and_go(berth, cloud):
    ec2 = cloud.ec2
    ec2.block(BLOCK, "g5.xlarge", count=1)
    pools = [block(types=["g5.xlarge"], max_nodes=1), on_demand(types=["g5.xlarge"], max_nodes=2, idle_time="1ms")]
    cloud.serve(pools, "--isolate", **TIMEOUTS)

    def wave():
        """The gang is too large for the block, so it needs machines that have yet to be launched."""
        options = ["-q", "main", "-r", f"{GPU}=1", "--duration", "30ms", "--checkpoints"]
        return berth.submit(*options) + berth.submit(*options, "--pods", 2)

    names = ["exec-simulated", "fleet-manager", "capacity-blocks"]
    churn = Churn(berth, names, wave, rest=lambda: cloud.until_live(0, "c-q-on-demand"))
    churn.run(soak_passes=4)
    ec2.set_block_state(BLOCK, "unavailable")

    def at_rest():
        history = berth.history()
        is_answered = len(of_topic(history, "launch.planned")) == len(of_topic(history, "launch.ended"))
        return is_answered and not ec2.live() and history

    history = berth.until(at_rest, "every instance to be terminated")
    check_attempts(history, churn.jobs)
    check_launches(ec2, history)
    assert not of_topic(history, "job.requeued")
    assert ec2.launched("c-q-block")
    assert all(ec2.peak[pool.template] <= pool.settings["max_nodes"] for pool in pools), ec2.peak


def test_newcomers_to_a_large_state_get_all_of_it_and_all_that_happens_meanwhile(berth):
    """From 2,000 jobs on, a child of the host makes the snapshot while rounds go on."""
    queues = berth.write("queues.yaml", [flavor(), *team("default", {"cpu": 2})])
    berth.serve("--executor", "simulated", "-f", queues)
    held = berth.submit("--hold", "--copies", 5000, "--duration", "1ms")
    jobs = []
    for name in ["fair-share", "flavor-assigner", "exec-simulated"]:
        with background(berth, BINARY, "plugin", "swap", name, built_in(name)) as swap:
            while swap.process.poll() is None and len(jobs) < len(held) // 2:
                jobs.append(held[len(jobs)])
                berth.ask("request.job.release", {"jobs": jobs[-1:]})
                berth.until(lambda: berth.job(jobs[-1])["attempts"], "an admission")
            assert swap.wait() == 0, swap.err()
    berth.ask("request.job.release", {"jobs": held[-1:]})
    for job in jobs + held[-1:]:
        berth.until_state(job, "succeeded")
    check_attempts(berth.history(), jobs + held[-1:])
