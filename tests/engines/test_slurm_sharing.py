"""Budgets, a queue's limits and reservations, for jobs on a real Slurm cluster."""

import shutil
import signal
import time

import pytest

from test_slurm import CONFIG, GPU, QUEUE, WAITS, Site, nodes_of, replace_command

BUDGET = 'budget = {{ gpu_hours = {}; grant = "g"; }};'


@pytest.fixture
def site(berth, slurm):
    yield Site(berth, slurm)
    slurm.cancel_all()


def configure(site, terms):
    """`terms` are those of the queue red."""
    queues = QUEUE.format("red").replace("reclaim", f"{terms} reclaim"), QUEUE.format("blue")
    return site.berth.write("berth.cfg", CONFIG.format(queues=", ".join(queues), settings='grace = "10m";'))


def serve(site, terms=""):
    site.berth.serve("--executor", "slurm", "-c", configure(site, terms))
    site.berth.until(lambda: site.berth.json("nodes"), "Slurm's nodes")


def reload(site, terms):
    configure(site, terms)
    site.berth.host.send_signal(signal.SIGHUP)


def until_ends_in_time(site, id):
    """Slurm may be half a minute late."""

    def is_in_time():
        stops, job = site.berth.json("budgets")[0]["stops"] / 1000 - 30, site.slurm.job(id)
        return "budget" in job["admin_comment"] and stops - (stops - time.time()) / 3 < job["end_time"] <= stops

    site.slurm.until(is_in_time, f"{id} to end in time for its budget")


def test_slurms_end_of_a_job_follows_its_budget(site, slurm):
    serve(site, BUDGET.format(10))
    first = site.start("red", "--gres=gpu:1")
    until_ends_in_time(site, first)
    flags = "-q", "red", "-r", f"{GPU}=2", "--time-limit", "3630s"
    [id] = site.berth.submit(*flags, "--", "sleep", 1000, cwd=slurm.work)
    site.berth.until_state(id, "running")
    limited = max(slurm.jobs())
    slurm.until(lambda: (job := slurm.job(limited))["end_time"] == job["start_time"] + 3630, "an exact limit")
    until_ends_in_time(site, first)
    reload(site, BUDGET.format(100))
    slurm.until(lambda: slurm.job(first)["time_limit"] > 70 * 60, "a later end")
    reload(site, "")
    slurm.until(lambda: not slurm.job(first)["time_limit"], "no end")

    reload(site, BUDGET.format(100))
    slurm.until(lambda: slurm.job(first)["time_limit"], "an end again")
    reload(site, BUDGET.format(0))
    site.until_note(first, "waiting: ")
    assert not slurm.job(first)["time_limit"] and site.until(first, "pending")["attempts"] == 1


def test_a_job_that_slurm_ends_for_its_budget_runs_again_if_it_can_be_requeued(site, slurm, berth, tmp_path):
    """Slurm takes half a minute to notice an end, so here a failure is shown as a TIMEOUT."""
    replace_command(berth, tmp_path, "squeue", f"""{shutil.which("squeue")} "$@" | sed 's/"FAILED"/"TIMEOUT"/'""")
    serve(site, BUDGET.format(10))
    kept, lost = (site.start("red", "--gres=gpu:1", flag, script=f"{WAITS}; exit 1")
                  for flag in ("--requeue", "--no-requeue"))
    berth.kill()
    site.end(kept, lost)
    ended = max(slurm.until_state(id, "FAILED")["end_time"] for id in (kept, lost))
    (slurm.work / f"end.{kept}").unlink()
    slurm.until(lambda: time.time() > ended + 1.5, "the end to be past")
    serve(site, BUDGET.format(10))
    assert "its budget ran out" in site.until(lost, "failed")["reason"]
    slurm.until(lambda: slurm.job(kept)["restart_cnt"], "the requeue")
    [requeue] = berth.history("event.job.requeued")
    assert requeue["excused"] and "its budget ran out" in requeue["failure"]
    assert len(berth.history("event.budget.refunded")) == 2
    site.until_note(kept, "attempt 2: admitted")


def test_a_queues_default_time_limit_and_its_limit_on_waiting_jobs_reach_sbatch(site, slurm):
    serve(site, 'default_time_limit = "1h"; max_time_limit = "2h"; limits = ({ users = ["*"]; waiting = 1; });')
    script = WAITS.replace("JOB_ID", "ARRAY_JOB_ID")
    array = slurm.sbatch("-A", "red", "--array=0-2", "-N2", "--gres=gpu:4", script=script)
    last = slurm.sbatch("-A", "red", "--time=2")
    for id in array, last:
        site.until_note(id, "is 1 waiting job, and this would make 2; it is taken in as others leave the line")
    site.until(f"{array}_0", "running")
    site.until(f"{array}_1", "pending")
    [running] = (job for job in slurm.jobs().values() if job["job_state"] == "RUNNING")
    assert running["time_limit"] == 60 and "admitted" in running["admin_comment"] and len(site.jobs()) == 2
    site.end(array)
    assert site.until(last, "succeeded")["id"] == "4" and slurm.job(last)["time_limit"] == 2
    site.until(f"{array}_2", "succeeded")


def test_a_reservation_keeps_its_node_for_a_team_and_maintenance_empties_it(site, slurm):
    serve(site)
    borrower = site.start("red", "-w", "n1", "--gres=gpu:1")
    site.berth.run("reserve", "deadline", "--nodes", "n1", "-q", "blue", "--at", "now", "--for", "1h")
    site.until_note(borrower, "deadline")
    own = site.start("blue", "--gres=gpu:1")
    assert nodes_of(site.until(own, "running")) == ["n1"]
    site.berth.run("reserve", "--cancel", "deadline")
    site.berth.run("reserve", "firmware", "--flavor", "a100", "--maintenance", "--at", "now")
    for id in own, borrower:
        site.until_note(id, "firmware")
    assert {event["reason"] for event in site.berth.history("event.job.evicted")} == {"Reserved"}
    fresh = slurm.sbatch("-A", "red")
    site.until_note(fresh, "firmware")
    site.berth.run("reserve", "--cancel", "firmware")
    site.until(fresh, "succeeded")
