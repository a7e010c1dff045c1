"""Every field in the schema of a job's spec gets through a host. spec.c follows each through the model."""

import json
import re

import pytest
from harness import BUILD, ROOT, flavor, team
from test_placement import until_snapshot

TYPES = ROOT / "schemas" / "types"
# The fields that cannot take just any value of their type.
CHOSEN = {
    "namespace": "default",
    "local_queue": "a",
    "pod_sets": [{"name": "main", "count": 1, "requests": {"cpu": 1000}}],
    "duration": 1,
    "executor": "simulated",
}
PLAIN = {"string": "text", "integer": 3_600_000, "number": 1.5, "boolean": True}


def sample(schema):
    if "$ref" in schema:
        return sample(json.loads((TYPES / schema["$ref"]).read_text()))
    if "enum" in schema:
        return schema["enum"][-1]
    kind = schema["type"][0] if isinstance(schema["type"], list) else schema["type"]
    if kind == "array":
        return [sample(schema["items"])]
    if kind == "object":
        fields = schema.get("properties") or {"name": schema["additionalProperties"]}
        return {name: sample(each) for name, each in fields.items()}
    return PLAIN[kind]


def losses(spec, shown, but=()):
    """The fields that differ. A pod set is shown with its defaults."""
    return {name: shown.get(name) for name in spec if name not in (*but, "pod_sets") and shown.get(name) != spec[name]}


@pytest.mark.parametrize("snapshot", [False, True], ids=["events", "snapshot"])
def test_no_field_is_lost_in_the_journal_a_restart_or_a_simulation(berth, snapshot):
    spec = sample({"$ref": "job_spec.json"}) | CHOSEN
    del spec["queue"]  # A job names one or the other.
    del spec["flavor_scores"]  # Only hooks give these.
    del spec["owner"], spec["throttled"]  # And only the host these.
    queues = berth.write("queues.yaml", [flavor(), *team("a", {"cpu": 1}), *team("idle", {"cpu": 1})])
    settings = berth.write("berth.cfg", "snapshot_events = 5;" * snapshot)
    berth.serve("--executor", "simulated", "-c", settings, "-f", queues)
    [job] = berth.ask("request.job.submit", {"submissions": [{"spec": spec}]})["jobs"]
    berth.run("wait", job)
    if snapshot:
        until_snapshot(berth, "idle")
    berth.kill()
    berth.serve("--executor", "simulated", "-c", settings, "-f", queues)
    assert not losses(spec, berth.json("jobs", job)[0]["spec"])

    entry = f'name = "reciter"; path = "{BUILD / "tests" / "reciter.so"}"; runs = "host";'
    reciter = berth.write("reciter.cfg", f"plugins = ({{ {entry} }});")
    log = berth.run("simulate", "--trace", berth.state_dir, "-c", reciter, "-f", queues).stderr
    [recited] = re.findall(r"reciter: (.*)", log)
    # A replayed job goes to the queue that it waited in, lasts as long as it did, and is only simulated.
    assert not losses(spec, json.loads(recited)["spec"], but=["local_queue", "duration", "executor"])
