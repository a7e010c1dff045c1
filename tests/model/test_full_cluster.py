"""A full cluster with a deep queue, in which no two jobs are alike: work settles, and cost follows change."""

from random import Random

import pytest
from mixes import GPU, HOUR, MIXES, ORDERS, config_text, job_of, tiny

NODES, QUEUES = 200, 20


def submit(berth, jobs):
    return berth.ask("request.job.submit", {"submissions": jobs})["jobs"]


def jobs_in(berth, *states):
    return berth.ask("request.job.list", {"states": states})["jobs"]


def until_quiet(berth):
    """Returns the seq of the last event."""
    def quiet():
        before = berth.status()
        steady = not before["deciding"] and not jobs_in(berth, "provisioning", "stopping")
        return steady and berth.status() == before and before["seq"]

    return berth.until(quiet, "the host to be quiet")


def fill(berth, count, **settings):
    """Gives one batch to an empty cluster."""
    mix, dice = MIXES["default"], Random(1)
    config = berth.write("berth.cfg", config_text(mix.settings(NODES, QUEUES) | settings))
    berth.serve("--executor", "simulated", "-c", config)
    submit(berth, [mix.job(dice, QUEUES) for _ in range(count)])
    until_quiet(berth)
    running = jobs_in(berth, "running")
    pod_sets = (job["spec"]["pod_sets"][0] for job in running)
    assert sum(pods["count"] * pods["requests"][GPU] for pods in pod_sets) > 0.9 * NODES * 8000
    return [job["id"] for job in running]


@pytest.mark.parametrize("order", ORDERS)
def test_a_first_fill_starts_few_jobs_only_to_evict_them(berth, order):
    running = fill(berth, 11 * NODES, order=order)
    assert len(berth.history("event.job.evicted")) < 0.05 * len(running)
    assert max(event["attempt"] for event in berth.history("event.job.admitted")) <= 2


def test_the_end_of_one_job_causes_few_events_however_many_wait(berth):
    running = fill(berth, 11 * NODES)
    admissions = len(berth.history("event.job.admitted"))
    for job in Random(1).sample(running, 20):
        before = berth.status()["seq"]
        berth.ask("request.job.cancel", {"jobs": [job]})
        assert until_quiet(berth) - before <= 50
    assert len(berth.history("event.job.admitted")) > admissions


def test_a_tiny_job_starts_behind_thousands_that_do_not_fit_while_jobs_keep_ending(berth):
    """Each end wakes the line. The tiny job has to start within a number of them that a scan of the line would not."""
    ends, dice = 200, Random(1)
    capacity = f"cpu=1000,{GPU}=8"
    settings = {"nodes": [{"name": "n", "capacity": capacity}], "queues": [{"name": "q", "quota": capacity}]}
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", config_text(settings)))
    _, *ending = submit(berth, [job_of("q", {GPU: 8000}, limit_ms=HOUR), *[job_of("q", {"cpu": 1000})] * ends])
    until_quiet(berth)
    submit(berth, [job_of("q", {GPU: 1000, "cpu": cpu}, limit_ms=dice.randint(HOUR, 9 * HOUR))
                   for cpu in range(1000, 4000)])
    until_quiet(berth)

    small = tiny("q")
    del small["spec"]["pod_sets"][0]["requests"]["memory"]
    [job] = submit(berth, [small])
    while not berth.job(job)["attempts"]:
        assert ending, berth.job(job)["reason"]
        berth.ask("request.job.cancel", {"jobs": [ending.pop()]})
    berth.until_state(job, "running")
    assert berth.job(int(job) - 1)["state"] == "pending"
