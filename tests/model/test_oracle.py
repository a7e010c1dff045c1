"""Seeded runs of full clusters whose jobs all differ. Whenever the host is quiet, the program in tests/oracle gives
every waiting job a turn the plain way."""

import subprocess
from collections import Counter
from random import Random

import msgpack
import pytest
from harness import BUILD, SANITIZER_REPORT, SOAK, TIMEOUT
from mixes import GPU, HOUR, MIXES, ORDERS, TYPE, config_text, fleet_config, job_of

SEEDS = range(100) if SOAK else range(3, 5)
DEPTH, STEPS = 4, 60  # jobs a node in the first batch, and arrivals after it


def oracle(berth, settings, first, later, seed=0, *fault):
    config = berth.write("berth.cfg", config_text(settings))
    jobs = berth.write("jobs.msgpack", msgpack.packb({"submissions": first + later}))
    command = [BUILD / "bin" / "oracle", config, jobs, str(len(first)), str(seed), *fault]
    result = subprocess.run(command, env=berth.env, capture_output=True, text=True, timeout=TIMEOUT)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr[-4000:]
    return result


def lasting(job, duration):
    job["spec"]["duration"] = duration
    return job


def draw_job(mix, dice, queues):
    """Half run to their limits, which leaves a booking no slack."""
    job = mix.job(dice, queues)
    limit = job["spec"]["time_limit"] or 48 * HOUR
    return lasting(job, dice.choice([limit, dice.randint(limit // 10, limit)]))


def with_simulated_cloud(berth, settings):
    markets = [pool["compute_resource"] for pool in settings["fleet"]["pools"]]
    settings["fleet"] |= {"cluster": "c", "config": berth.write("fleet-config.json", fleet_config(markets))}
    settings["simulation"] = {"types": [{"name": TYPE, "capacity": f"cpu=96,memory=1024Gi,{GPU}=8"}]}


def vary_policies(settings, dice):
    settings["order"] = dice.choice(ORDERS)
    for queue in settings["queues"]:
        queue["strategy"] = dice.choice(["Backfill", "Backfill", "BestEffortFIFO", "StrictFIFO"])
        queue["preempt"] = dice.choice(["Never", "LowerPriority"])
        queue["reclaim"] = dice.choice(["Any", "Any", "LowerPriority", "Never"])
        # Any other blocked head of a strict line keeps quota from later visits, which a turn on its own does not show.
        if queue["strategy"] == "StrictFIFO":
            queue["reclaim"] = "Any"


def run_seed(berth, name, seed, queue_counts=(2, 4, 7), fault=()):
    """An even seed has the mix as the benchmark does, and an odd one draws the order and each queue's policies."""
    mix, dice = MIXES[name], Random(f"{name} {seed}")
    nodes, queues = dice.choice([12, 24, 45]), dice.choice(queue_counts)
    settings = mix.settings(nodes, queues)
    if "fleet" in settings:
        with_simulated_cloud(berth, settings)
    if seed % 2:
        vary_policies(settings, dice)
    first, later = ([draw_job(mix, dice, queues) for _ in range(count)] for count in (DEPTH * nodes, STEPS))
    return oracle(berth, settings, first, later, seed, *fault)


def campaign(berth, mix, seeds, **options):
    """Returns how much was checked."""
    checked = Counter()
    for seed in seeds:
        result = run_seed(berth, mix, seed, **options)
        assert result.returncode == 0, f"seed {seed}, {result.stdout[-500:]}{result.stderr[-2000:]}"
        checked.update({name: int(count) for name, count in map(str.split, result.stdout.splitlines())})
    return checked


@pytest.mark.parametrize("mix", MIXES)
def test_a_quiet_host_leaves_no_job_waiting_that_could_start_or_evict(berth, mix):
    checked = campaign(berth, mix, SEEDS)
    assert checked["turns"] > 1000 and checked["searches"] and checked["deferrals"]
    assert checked["kept"] or mix == "no-limits"
    assert checked["held-back"] or mix == "pools"


@pytest.mark.parametrize("mix", ["default", "flavors", "racks", "quota"])
def test_the_same_holds_while_a_hook_keeps_changing_its_rulings(berth, mix):
    checked = campaign(berth, mix, SEEDS, fault=["rulings"])
    assert checked["turns"] > 1000 and checked["searches"]


@pytest.mark.parametrize("mix", ["default", "flavors", "selectors", "racks", "shares", "quota"])
def test_a_booked_job_starts_as_promised_where_no_other_queue_can_excuse_a_delay(berth, mix):
    assert campaign(berth, mix, [2 * seed for seed in SEEDS], queue_counts=[1])["kept"]


def job(cpus, hours, priority=0, limit=None):
    return lasting(job_of("q", {"cpu": cpus * 1000}, 1, priority, (limit or hours) * HOUR), hours * HOUR)


# By finding: the first batch and the arrival on 4 CPUs, and the fault.
FINDINGS = {
    "job 2 could start": ([job(2, 1)], job(1, 1), ["no-rounds"]),
    "the booked job 2 could start": ([job(4, 1), job(3, 1)], job(4, 2), ["no-rounds"]),
    "job 2 could evict job 1": ([job(4, 1)], job(4, 2, priority=1), ["no-rounds"]),
    "job 3 still waits": ([job(2, 5, limit=1), job(1, 2), job(3, 1)], job(4, 1), []),
    "job 2 is deferred twice": ([job(4, 1), job(3, 1)], job(4, 2), ["repeats"]),
}


@pytest.mark.parametrize("finding", FINDINGS)
def test_the_oracle_notices(berth, finding):
    first, arrival, fault = FINDINGS[finding]
    settings = {"queues": [{"name": "q", "quota": "cpu=4", "preempt": "LowerPriority"}]}
    result = oracle(berth, settings, first, [arrival], 0, *fault)
    assert result.returncode == 1 and f": {finding}" in result.stdout, result.stdout + result.stderr
