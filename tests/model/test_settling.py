"""Evictions that would gain nothing are not made, and those that fairness needs still are."""

import json
import time

from cluster import GPU, WHOLE, pod_set, settle, submission
from mixes import config_text
from test_backfill import running, submit


def serve(berth, nodes, *queues, **settings):
    settings |= {"cohorts": [{"name": "all"}], "nodes": [{"name": "n", "count": nodes, "capacity": f"{GPU}=8"}],
                 "queues": [{"parent": "all", **queue} for queue in queues]}
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", config_text(settings)))


def two_borrowers(berth):
    owns = {"a": 0, "b": 0, "lender": 32}
    serve(berth, 4, *({"name": name, "quota": f"{GPU}={gpus}"} for name, gpus in owns.items()), order="fair-sharing")


def submit_many(berth, queue, count):
    job = submission(queue, pod_set({GPU: WHOLE})) | {"copies": count}
    berth.ask("request.job.submit", {"submissions": [job]})
    settle(berth)
    time.sleep(0.002)  # so that what follows has a later time


def gpus_by_queue(berth):
    return [sum(job["state"] == "running" and job["queue"] == queue for job in settle(berth)) for queue in "ab"]


def test_a_queue_that_has_just_begun_to_wait_gets_an_even_share(berth):
    two_borrowers(berth)
    submit_many(berth, "a", 32)
    submit_many(berth, "b", 32)
    assert gpus_by_queue(berth) == [16, 16]


def test_a_queue_that_has_been_overtaken_evicts_until_the_shares_are_nearly_even(berth):
    two_borrowers(berth)
    submit(berth, "b", 64)
    submit_many(berth, "a", 32)
    submit_many(berth, "b", 32)
    assert gpus_by_queue(berth) == [18, 14]


def test_one_large_job_does_not_keep_a_queue_that_it_has_overtaken_at_nothing(berth):
    two_borrowers(berth)
    submit(berth, "b", 64)
    berth.ask("request.job.submit", {"submissions": [submission("a", pod_set({GPU: 8 * WHOLE}, 4))]})
    settle(berth)
    small = submit(berth, "b", 1)
    assert running(berth) == [small]


def test_a_long_job_does_not_get_booked_room_by_evicting_a_short_one(berth):
    serve(berth, 1, {"name": "a", "quota": f"{GPU}=8", "preempt": "LowerPriority", "loans": False})
    busy, _ = submit(berth, "a", 4, 600, priority=9), submit(berth, "a", 8, 60, priority=9)
    short, _ = submit(berth, "a", 4, 30), submit(berth, "a", 4, 900, priority=5)
    assert running(berth) == [busy, short]


def test_a_loan_that_turns_out_too_small_is_not_offered_again_and_again(berth):
    flavors = [{"name": name, "quota": f"{GPU}={gpus}"} for name, gpus in (("x", 8), ("y", 1))]
    settings = {"flavors": [{"name": "x"}, {"name": "y"}], "queues": [{"name": "a", "loans": True, "flavors": flavors}]}
    berth.serve("--executor", "simulated", "-c", berth.write("berth.cfg", config_text(settings)))
    busy, _ = submit(berth, "a", 5, 600), submit(berth, "a", 8, 60)
    before = berth.status()["seq"]
    halves = [pod_set({GPU: 2 * WHOLE}, name=name) for name in ("one", "other")]
    berth.ask("request.job.submit", {"submissions": [submission("a", *halves)]})
    assert running(berth) == [busy]
    assert berth.status()["seq"] - before < 10


def test_a_booked_job_is_not_offered_a_loan_again_and_again_of_room_that_a_strict_queue_holds(berth):
    sizes = {"x": (1, 2), "y": (3, 8), "z": (2, 5)}
    flavors = [{"name": name, "quota": f"gpu={quota}"} for name, (_, quota) in sizes.items()]
    queues = {"a": {}, "b": {"strategy": "StrictFIFO", "reclaim": "LowerPriority"}, "c": {"reclaim": "Never"}}
    settings = {"flavors": [{"name": name} for name in sizes], "cohorts": [{"name": "all"}],
                "nodes": [{"name": name, "flavor": name, "count": count, "capacity": "gpu=8"}
                          for name, (count, _) in sizes.items()],
                "queues": [{"name": name, "parent": "all", "flavors": flavors, **own} for name, own in queues.items()]}
    jobs = """submit,duration,queue,pods,gpu,priority,time_limit,user
        10,3231,a,1,8,0,,u 70,2878,b,1,1,0,5756,v 70,5361,a,1,2,0,10722,u 80,4978,a,1,2,0,9956,v
        140,4580,b,1,4,5,4640,v 150,936,c,1,1,5,996,u 450,2275,a,2,2,0,,u 460,6544,c,1,2,5,6604,u
        760,3064,c,1,8,0,,v 770,1496,a,1,4,0,,u 770,3827,c,1,4,0,3887,u 770,2671,b,1,8,0,,u 770,1795,a,1,1,0,,v
        830,2292,c,1,8,0,,v 830,4603,c,1,2,0,,u 890,5691,a,1,1,0,11382,u"""
    result = berth.run("simulate", "-c", berth.write("berth.cfg", config_text(settings)), "-o", "json",
                       "--trace", berth.write("jobs.csv", "\n".join(jobs.split())))
    assert json.loads(result.stdout)["jobs"]["succeeded"] == 16 and "nothing changed" not in result.stderr
