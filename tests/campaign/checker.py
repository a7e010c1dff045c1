"""Judges what clients, jobs and EC2 have seen against the journal as it stands in the end. A rule yields breaches."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

HOUR = 3_600_000
GPU = "nvidia.com/gpu"
ATTEMPT_ENDS = ("event.job.finished", "event.job.requeued")


@dataclass
class Evidence:
    """A job's name is the key that it was submitted with."""

    calls: list  # {"key", "outcome"}: "accepted" with a "job", "refused", or "unknown"
    jobs: list  # as the last leader lists them
    events: list = field(default_factory=list)  # its history
    heard: dict = field(default_factory=dict)  # by subscriber, the `trace` of each event
    starts: list = field(default_factory=list)  # (job, attempt, key), as each real command wrote when it began
    machines: list = field(default_factory=list)  # {"id", "token", "is_live"}
    most_machines: int = 0  # that were live at once
    quotas: dict = field(default_factory=dict)  # thousandths of CPUs, by queue
    budgets: dict = field(default_factory=dict)  # GPU-hours, by queue
    max_nodes: int = 0

    def of(self, topic):
        return [event for event in self.events if event["topic"] == f"event.{topic}"]

    def takeovers(self):
        leaders = [event["state_dir"] for event in self.of("host.started")]
        return sum(old != new for old, new in zip(leaders, leaders[1:]))


def trace(event):
    return event["seq"], event["topic"], event["time"]


def requested(spec, resource):
    return sum(each["count"] * each["requests"].get(resource, 0) for each in spec["pod_sets"])


def nothing_acknowledged_is_lost(seen):
    names = {job["id"]: job["name"] for job in seen.jobs}
    for call in seen.calls:
        if call["outcome"] == "accepted" and names.get(call["job"]) != call["key"]:
            yield f"{call['key']} was accepted as job {call['job']}, which is {names.get(call['job'], 'gone')}"


def a_key_makes_one_job(seen):
    for key, count in Counter(job["name"] for job in seen.jobs).items():
        if count > 1:
            yield f"{key} has made {count} jobs"


def a_refusal_makes_no_job(seen):
    tried = {call["key"] for call in seen.calls if call["outcome"] != "refused"}
    for job in seen.jobs:
        if job["name"] not in tried:
            yield f"job {job['id']} exists, although {job['name']} was refused or never sent"


def every_job_succeeds(seen):
    for job in seen.jobs:
        if job["state"] != "succeeded":
            yield f"job {job['id']} is {job['state']}: {job.get('reason')}"


def no_attempt_runs_twice(seen):
    for (job, attempt), count in Counter(start[:2] for start in seen.starts).items():
        if count > 1:
            yield f"attempt {attempt} of job {job} has started {count} times"


def only_what_was_admitted_runs(seen):
    names = {job["id"]: job["name"] for job in seen.jobs}
    admitted = {(event["job"], event["attempt"], names.get(event["job"])) for event in seen.of("job.admitted")}
    for job, attempt, key in set(seen.starts) - admitted:
        yield f"{key} ran as attempt {attempt} of job {job}, which the history does not admit"


def what_succeeded_has_run(seen):
    started = {start[:2] for start in seen.starts}
    for job in seen.jobs:
        if job["state"] == "succeeded" and job["executor"] == "local" and (job["id"], job["attempts"]) not in started:
            yield f"job {job['id']} has succeeded, but its attempt {job['attempts']} never began"


def admissions(seen):
    """Each, with the specs that then hold quota in its queue, and the GPU-hours that the queue has surely spent."""
    specs, holders, spent = {}, defaultdict(dict), Counter()
    for event in seen.events:
        if event["topic"] == "event.job.submitted":
            specs[event["job"]] = event["spec"]
        elif event["topic"] == "event.job.admitted":
            queue = event["queue"]
            holders[queue][event["job"], event["attempt"]] = specs[event["job"]]
            yield event, holders[queue].values(), spent[queue]
        elif event["topic"] in ATTEMPT_ENDS:
            spec = specs[event["job"]]
            holders[spec["queue"]].pop((event["job"], event.get("attempt")), None)
            if event.get("state") == "succeeded":
                spent[spec["queue"]] += gpu_hours(spec, "duration")


def gpu_hours(spec, span):
    return requested(spec, GPU) / 1000 * spec.get(span, 0) / HOUR


def no_quota_is_exceeded(seen):
    for event, holders, _ in admissions(seen):
        if (used := sum(requested(spec, "cpu") for spec in holders)) > seen.quotas[event["queue"]]:
            yield f"event {event['seq']} takes queue {event['queue']} to {used / 1000} CPUs"


def no_budget_is_exceeded(seen):
    for event, holders, spent in admissions(seen):
        taken = spent + sum(gpu_hours(spec, "time_limit") for spec in holders)
        if taken > seen.budgets.get(event["queue"], taken):
            yield f"event {event['seq']} takes queue {event['queue']} to {taken:.3f} GPU-hours"


def no_machine_leaks(seen):
    planned = {event["launch"]["token"] for event in seen.of("launch.planned")}
    for machine in seen.machines:
        if machine["is_live"]:
            yield f"{machine['id']} still runs"
        if machine["token"] not in planned:
            yield f"{machine['id']} came from a launch that the history does not have"
    if seen.most_machines > seen.max_nodes:
        yield f"a pool of {seen.max_nodes} nodes had {seen.most_machines} machines at once"


def the_history_is_whole(seen):
    for number, event in enumerate(seen.events, 1):
        if event["seq"] != number:
            yield f"event {event['seq']} stands in the place of {number}"
            return


def a_subscriber_sees_every_event_once(seen):
    history = list(map(trace, seen.events))
    for name, heard in seen.heard.items():
        if wrong := next((pair for pair in zip(heard, history) if pair[0] != pair[1]), None):
            yield f"{name} heard {wrong[0]} in the place of {wrong[1]}"
        elif len(heard) != len(history):
            yield f"{name} heard {len(heard)} events of {len(history)}"


RULES = [
    nothing_acknowledged_is_lost, a_key_makes_one_job, a_refusal_makes_no_job, every_job_succeeds,
    no_attempt_runs_twice, only_what_was_admitted_runs, what_succeeded_has_run, no_quota_is_exceeded,
    no_budget_is_exceeded, no_machine_leaks, the_history_is_whole, a_subscriber_sees_every_event_once,
]


def breaches(seen):
    """By the name of each rule that is broken."""
    return {rule.__name__: found for rule in RULES if (found := list(rule(seen)))}
