"""Each rule of the campaign's checker can fail, and does so alone."""

import pytest
from campaign.checker import GPU, HOUR, RULES, Evidence, breaches, trace


def submitted(job, queue, **spec):
    pod_set = {"count": 1, "requests": {"cpu": 1000, GPU: 1000}}
    return {"topic": "event.job.submitted", "job": job, "spec": {"queue": queue, "pod_sets": [pod_set], **spec}}


def attempt(job, queue, number=1, end="finished"):
    ending = {"state": "succeeded"} if end == "finished" else {}
    return [{"topic": "event.job.admitted", "job": job, "attempt": number, "queue": queue},
            {"topic": f"event.job.{end}", "job": job, "attempt": number, **ending}]


def job(id, name, attempts=1, executor="simulated"):
    return {"id": id, "name": name, "attempts": attempts, "executor": executor, "state": "succeeded"}


def sound():
    """It is at each of its limits."""
    paid = {"duration": HOUR // 2, "time_limit": HOUR}
    events = [{"topic": "event.host.started", "state_dir": name} for name in "aab"]
    events += [submitted("1", "real"), submitted("2", "paid", **paid), submitted("3", "paid", **paid),
               {"topic": "event.launch.planned", "launch": {"token": "t"}},
               *attempt("1", "real", end="requeued"), *attempt("1", "real", 2), *attempt("2", "paid"),
               *attempt("3", "paid")]
    events = [{**event, "seq": seq, "time": 10 * seq} for seq, event in enumerate(events, 1)]
    calls = [{"key": "x", "outcome": "accepted", "job": "1"}, {"key": "x", "outcome": "accepted", "job": "1"},
             {"key": "y", "outcome": "unknown"}, {"key": "z", "outcome": "unknown"}, {"key": "w", "outcome": "refused"}]
    return Evidence(
        calls, [job("1", "x", 2, "local"), job("2", "y"), job("3", "z")], events, {"s": list(map(trace, events))},
        starts=[("1", 1, "x"), ("1", 2, "x")], machines=[{"id": "i-1", "token": "t", "is_live": False}],
        most_machines=1, max_nodes=1, quotas={"real": 1000, "paid": 2000}, budgets={"paid": 1.5})


def admit_before_the_end(seen):
    ended, admitted = seen.events[8:10]
    seen.events[8:10] = {**admitted, "seq": ended["seq"]}, {**ended, "seq": admitted["seq"]}
    seen.heard.clear()


DAMAGE = [
    ("nothing_acknowledged_is_lost", lambda seen: seen.calls.append({"key": "v", "outcome": "accepted", "job": "4"})),
    ("nothing_acknowledged_is_lost", lambda seen: seen.calls.append({"key": "v", "outcome": "accepted", "job": "1"})),
    ("a_key_makes_one_job", lambda seen: seen.jobs.append(job("4", "y"))),
    ("a_refusal_makes_no_job", lambda seen: seen.jobs.append(job("4", "w"))),
    ("every_job_succeeds", lambda seen: seen.jobs[1].update(state="pending")),
    ("no_attempt_runs_twice", lambda seen: seen.starts.append(("1", 1, "x"))),
    ("only_what_was_admitted_runs", lambda seen: seen.starts.append(("1", 3, "x"))),
    ("only_what_was_admitted_runs", lambda seen: seen.starts.append(("2", 1, "v"))),
    ("what_succeeded_has_run", lambda seen: seen.starts.pop()),
    ("no_quota_is_exceeded", admit_before_the_end),
    ("no_budget_is_exceeded", lambda seen: seen.budgets.update(paid=1.49)),
    ("no_machine_leaks", lambda seen: seen.machines[0].update(is_live=True)),
    ("no_machine_leaks", lambda seen: seen.machines[0].update(token="u")),
    ("no_machine_leaks", lambda seen: setattr(seen, "most_machines", 2)),
    ("the_history_is_whole", lambda seen: (seen.events.pop(1), seen.heard["s"].pop(1))),
    ("a_subscriber_sees_every_event_once", lambda seen: seen.heard["s"].pop()),
    ("a_subscriber_sees_every_event_once", lambda seen: seen.heard["s"].insert(3, seen.heard["s"][3])),
    ("a_subscriber_sees_every_event_once", lambda seen: seen.events[3].update(time=1)),
]


def test_sound_evidence_breaks_no_rule():
    assert breaches(sound()) == {} and sound().takeovers() == 1


@pytest.mark.parametrize("rule", [rule.__name__ for rule in RULES])
def test_each_rule_notices_its_breaches(rule):
    cases = [damage for name, damage in DAMAGE if name == rule]
    assert cases
    for damage in cases:
        damage(seen := sound())
        assert list(breaches(seen)) == [rule]
