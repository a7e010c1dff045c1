"""While a job waits for its victims to stop, the jobs behind it run wherever they take nothing from it."""

import socket

import pytest
from local_jobs import GATE, NOTE_SELF, open_gate, pid_of, shell

NODE = f'nodes = ({{ name = "{socket.gethostname()}"; flavor = "f"; capacity = "cpu=10"; }});'


@pytest.fixture
def gated(berth):
    yield berth
    open_gate(berth)


def serve(berth, strategy, nodes):
    berth.serve("-c", berth.write("berth.cfg", f"""flavors = ({{ name = "f"; }}); {nodes}
        plugins = ({{ name = "exec-local"; settings = {{ grace = "1h"; }}; }});
        cohorts = ({{ name = "all"; }});
        queues = ({{ name = "default"; parent = "all"; strategy = "{strategy}"; preempt = "LowerPriority";
                     flavors = ({{ name = "f"; quota = "cpu=10"; }}); }},
                  {{ name = "other"; parent = "all"; flavors = ({{ name = "f"; quota = "cpu=0"; }}); }});"""))


def sleeper(berth, cpus, *flags):
    return berth.submit("-r", f"cpu={cpus}", *flags, "--", "sleep", "600")[0]


def evict(berth, queue):
    """Of 10 CPUs, a victim holds 8 and the preemptor needs 7."""
    victim = shell(berth, f"trap '' TERM; {NOTE_SELF}; {GATE}", "-r", "cpu=8", "-q", queue)
    pid_of(berth, victim)
    preemptor = sleeper(berth, 7, "--priority", 10)
    berth.until_state(victim, "stopping")
    return victim, preemptor


@pytest.mark.parametrize("queue", ["default", "other"])
@pytest.mark.parametrize("nodes", ["", NODE], ids=["quota only", "on nodes"])
@pytest.mark.parametrize("strategy", ["Backfill", "BestEffortFIFO"])
def test_later_jobs_get_what_neither_the_victim_nor_the_preemptor_needs(gated, strategy, nodes, queue):
    berth = gated
    serve(berth, strategy, nodes)
    victim, preemptor = evict(berth, queue)
    berth.until_state(sleeper(berth, 2), "running")
    last = sleeper(berth, 1)
    berth.until(lambda: last in [event["job"] for event in berth.history("event.job.deferred")], "its turn")
    assert [berth.job(each)["state"] for each in (victim, preemptor, last)] == ["stopping", "pending", "pending"]
    open_gate(berth)
    berth.until_state(preemptor, "running")
    assert [event["job"] for event in berth.history("event.job.evicted")] == [victim]


def test_a_strict_line_waits(gated):
    berth = gated
    serve(berth, "StrictFIFO", "")
    _, preemptor = evict(berth, "default")
    later = sleeper(berth, 2, "--priority", 5)
    assert berth.job(later)["reason"].startswith(f"behind job {preemptor}")
    open_gate(berth)
    berth.until_state(later, "running")
    assert [event["job"] for event in berth.history("event.job.admitted")][1:3] == [preemptor, later]
