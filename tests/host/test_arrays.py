"""Arrays and dependencies, as the ledger keeps them."""

import time

import pytest
from by_hand import ByHand, cluster


def tasks(array, *indices):
    return [str(int(array) + 1 + index) for index in indices]


def counts(berth, array):
    return {key: value for key, value in berth.job(array)["array"].items() if value and key not in ("id", "limit")}


@pytest.mark.parametrize("snapshots", ["", "snapshot_events = 1;"], ids=["from events", "from a snapshot"])
def test_an_array_keeps_to_its_limit_and_lets_others_pass_across_a_restart(berth, snapshots):
    hand = ByHand(berth, cluster(1, 8) + snapshots)
    array = hand.submit("--array", "10-14%2")
    other = hand.submit()
    assert hand.admitted() == [*tasks(array, 0, 1), other]
    assert "limit is 2 at a time" in berth.job(tasks(array, 2)[0])["reason"]
    hand.end(tasks(array, 0)[0])
    hand.restart()
    assert hand.admitted() == [*tasks(array, 1, 2), other]
    assert berth.job(tasks(array, 2)[0])["task"]["index"] == 12
    assert counts(berth, array) == {"size": 5, "succeeded": 1, "running": 2, "pending": 2}


def test_an_array_is_one_row_on_any_page(berth):
    hand = ByHand(berth, cluster(1))
    ids = [hand.submit(), hand.submit("--array", "0-3"), hand.submit("--array", "0-2"), hand.submit()]
    for newest_first in False, True:
        seen, page = [], {"more": True}
        while page.get("more"):
            after = {"after": seen[-1]} if seen else {}
            query = {"fold_arrays": True, "limit": 1, "newest_first": newest_first, **after}
            page = berth.ask("request.job.list", query)
            seen += [job["id"] for job in page["jobs"]]
        assert seen == (ids[::-1] if newest_first else ids)


def test_a_repeated_key_gives_the_ids_of_arrays_again(berth):
    ByHand(berth, cluster(1))
    spec = {"namespace": "default", "queue": "default", "pod_sets": [{"name": "main", "count": 1}]}
    array = {"spec": spec, "array": {"indices": [0, 1, 2]}}
    request = {"key": "once", "submissions": [array, {"spec": spec, "copies": 2}, array]}
    assert berth.ask("request.job.submit", request)["jobs"] == ["1", "5", "6", "7"]
    assert berth.ask("request.job.submit", request)["jobs"] == ["1", "5", "6", "7"]


def test_only_the_failed_tasks_of_an_array_run_again(berth):
    hand = ByHand(berth, cluster(1, 4))
    array = hand.submit("--array", "0-3")
    for task, code in zip(tasks(array, 0, 1, 2, 3), (0, 7, 0, 8)):
        hand.end(task, code)
    assert berth.job(array)["state"] == "failed" and "2 of 4 tasks failed" in berth.job(array)["reason"]
    hand.restart()
    berth.ask("request.job.requeue", {"jobs": [array]})
    assert hand.admitted() == tasks(array, 1, 3)
    for task in tasks(array, 1, 3):
        hand.end(task)
    assert berth.job(array)["state"] == "succeeded"
    assert "has no failed task" in berth.request("request.job.requeue", {"jobs": [array]})[1]["message"]


def test_an_array_remembers_a_failed_task_that_is_forgotten(berth):
    hand = ByHand(berth, cluster(1, 2) + "retained_jobs = 1; snapshot_events = 1;")
    array = hand.submit("--array", "0-2")
    follower = hand.submit("--after", array)
    hand.end(tasks(array, 0)[0], 1)
    hand.end(tasks(array, 1)[0])
    hand.restart()
    assert counts(berth, array)["failed"] == 1
    hand.end(tasks(array, 2)[0])
    [end] = [event for event in berth.history("event.job.finished") if event["job"] == follower]
    assert end["state"] == "failed" and f"array {array} (true) to succeed" in end["message"]


@pytest.mark.parametrize("ending, run", [("success", "sa"), ("failure", "fa"), ("cancel", "fa")])
def test_a_dependency_is_met_or_ends_the_job_with_the_cause(berth, ending, run):
    hand = ByHand(berth, cluster(1, 8))
    first = hand.submit("--name", "prepare")
    flags = {"s": "--after", "f": "--after-failure", "a": "--after-any"}
    early = {kind: hand.submit(flag, first) for kind, flag in flags.items()}
    assert hand.admitted() == [first]
    explanation = berth.ask("request.job.explain", {"job": early["s"]})
    assert f"waiting for job {first} (prepare) to succeed" in explanation["reason"]
    assert explanation["estimate"] == "unknown"
    hand.restart()
    if ending == "cancel":
        berth.run("cancel", first)
    hand.end(first, int(ending == "failure"), "stopped" if ending == "cancel" else None)
    late = {kind: hand.submit(flag, first) for kind, flag in flags.items()}
    assert hand.admitted() == [jobs[kind] for jobs in (early, late) for kind in run]
    hopeless = "f" if "s" in run else "s"
    assert "it would fail" in berth.run("submit", "--dry-run", flags[hopeless], first, "--", "true").stdout
    for jobs in early, late:
        broken = berth.job(jobs[hopeless])
        assert broken["state"] == "failed" and f"can no longer be met: it needs job {first}" in broken["reason"]


def test_a_long_pipeline_fails_whole_and_can_be_requeued_whole(berth):
    hand = ByHand(berth, cluster(1))
    spec = {"namespace": "default", "queue": "default", "pod_sets": [{"name": "main", "count": 1}]}
    steps = [{"name": f"s{n}", "spec": spec, "after": [{"name": f"s{n - 1}"}] if n else []} for n in range(3000)]
    jobs = berth.ask("request.job.submit", {"submissions": steps})["jobs"]
    hand.end(jobs[0], 1)
    assert berth.job(jobs[-1])["state"] == "failed"
    assert berth.ask("request.job.requeue", {"jobs": [], "matching": {"name": "s*"}})["matched"] == len(jobs)
    hand.end(jobs[0])
    assert hand.admitted() == [jobs[1]]
    assert berth.job(jobs[-1])["state"] == "pending"


def test_a_job_begins_no_sooner_than_it_asks(berth):
    hand = ByHand(berth, cluster(1, 2))
    spec = {"namespace": "default", "queue": "default", "pod_sets": [{"name": "main", "count": 1}]}
    soon, far = (int(time.time() * 1000) + span for span in (300, 3600000))
    both = [{"spec": spec, "begin": at} for at in (soon, far)]
    first, second = berth.ask("request.job.submit", {"submissions": both})["jobs"]
    hand.restart()
    berth.until_state(first, "provisioning")
    assert berth.history("event.job.admitted")[0]["time"] >= soon
    explanation = berth.ask("request.job.explain", {"job": second})
    assert (explanation["estimate"], explanation["start"]) == ("at", far) and "to begin at" in explanation["reason"]


@pytest.mark.parametrize("wrong, cause", [
    ({"after": [{"job": "99"}]}, "there is no job 99"),
    ({"after": [{"name": "nothing"}]}, '"nothing"'),
    ({"after": [{"on": "any"}]}, "either a job or a name"),
    ({"array": {"indices": [2, 2]}}, "must ascend"),
    ({"array": {"indices": []}}, "an index at least"),
    ({"array": {"indices": [0]}, "copies": 2}, "copies"),
    ({"array": {"indices": list(range(100001))}}, "at most 100000"),
    ({"retry": {"most": 1001}}, "at most 1000 retries"),
    ({"retry": {"most": 1, "exit_codes": [0]}}, "not 0"),
])
def test_a_wrong_condition_queues_nothing(berth, wrong, cause):
    ByHand(berth, cluster(1))
    spec = {"namespace": "default", "queue": "default", "pod_sets": [{"name": "main", "count": 1}]}
    both = [{"spec": spec}, {"spec": spec, **wrong}]
    assert cause in berth.request("request.job.submit", {"submissions": both})[1]["message"]
    assert not berth.ask("request.job.list", {"all": True})["jobs"]
