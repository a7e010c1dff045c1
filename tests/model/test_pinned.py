"""Jobs that cannot be evicted keep within their queue's own quota, so that an owner always gets its quota back."""

from cluster import settle
from test_backfill import cancel, running


def config(berth, own=4, more=""):
    return berth.write("berth.cfg", f"""cohorts = ({{ name = "all"; }}); queues = (
        {{ name = "a"; parent = "all"; quota = "cpu={own}"; loans = false; {more} }},
        {{ name = "b"; parent = "all"; quota = "cpu={8 - own}"; }});""")


def submit(berth, queue, cpus, *flags):
    [id] = berth.submit("-q", queue, "-r", f"cpu={cpus}", *flags)
    settle(berth)
    return id


def pin(berth, cpus, *flags):
    return submit(berth, "a", cpus, "--non-preemptible", *flags)


def test_non_preemptible_jobs_together_keep_within_the_quota(berth):
    berth.serve("--executor", "simulated", "-c", config(berth))
    first, second, borrower = pin(berth, 3), pin(berth, 2), submit(berth, "a", 3)
    assert running(berth) == [first, borrower]
    for said in berth.job(second)["reason"], " ".join(berth.run("explain", second).stdout.split()):
        assert "may not borrow, and the queue's own quota is 4, of which such jobs hold 3" in said
    owner = submit(berth, "b", 4)
    assert running(berth) == [first, owner]
    cancel(berth, first, borrower)
    assert running(berth) == [second, owner]


def test_copies_stop_at_the_quota(berth):
    berth.serve("--executor", "simulated", "-c", config(berth))
    assert berth.submit("-q", "a", "--non-preemptible", "--copies", 8)[:4] == running(berth)


def test_small_ones_do_not_starve_a_booked_one(berth):
    berth.serve("--executor", "simulated", "-c", config(berth))
    first, large, _ = pin(berth, 2), pin(berth, 4), pin(berth, 1)
    assert running(berth) == [first]
    cancel(berth, first)
    assert running(berth) == [large]


def test_one_that_is_larger_than_the_quota_is_refused(berth):
    berth.serve("--executor", "simulated", "-c", config(berth))
    assert "may not borrow" in berth.run("submit", "-q", "a", "-r", "cpu=5", "--non-preemptible", check=False).stderr


def test_the_newest_can_be_evicted_once_the_quota_is_lowered(berth):
    berth.serve("--executor", "simulated", "-c", config(berth))
    older, newer = pin(berth, 2), pin(berth, 2)
    berth.stop()
    berth.serve("--executor", "simulated", "-c", config(berth, own=2))
    assert running(berth) == [older, newer] and "now borrows" in berth.log()
    owner = submit(berth, "b", 6)
    assert running(berth) == [older, owner]


def test_a_minimum_run_time_protects_a_borrower_for_an_hour_at_most(berth):
    trace = berth.write("jobs.csv", "submit,duration,queue,cpu\n0,100h,a,4\n0,100h,a,4\n60,1m,b,4\n")
    report = berth.json("simulate", "-c", config(berth, more='min_runtime = "1000h";'), "--trace", trace)
    assert report["waits"]["by_queue"]["b"]["max"] == 3600 - 60
