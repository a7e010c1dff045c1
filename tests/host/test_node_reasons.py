"""Why a node is out of service, and what a submitter sees of the nodes."""

import json

import pytest

from test_placement import until_snapshot
from test_security import Site

CLUSTER = """
flavors = ({ name = "default"; });
nodes = ({ name = "n1"; flavor = "default"; capacity = "cpu=4"; });
queues = ({ name = "default"; quota = "cpu=4"; });
"""


def serve(berth, more=""):
    berth.serve("-c", berth.write("berth.cfg", CLUSTER + more), "--executor", "simulated")


def reason(berth):
    return berth.json("nodes")[0].get("reason")


def test_the_reason_is_shown_until_the_node_is_resumed(berth):
    serve(berth)
    berth.run("nodes", "drain", "n1", "--reason", "bad fan\x1b[2J")
    table = berth.run("nodes").stdout
    assert "REASON" in table and "bad fan" in table and "\x1b" not in table
    berth.run("nodes", "drain", "n1", "--reason", "new fan on order")
    berth.run("nodes", "drain", "n1")
    assert reason(berth) == "new fan on order"
    (job,) = berth.submit("-r", "cpu=1", "--", "true")
    assert "which is drained (new fan on order)" in berth.json("explain", job)["verdicts"][0]["remedy"]
    berth.run("nodes", "resume", "n1")
    assert not reason(berth) and "REASON" not in berth.run("nodes").stdout


@pytest.mark.parametrize("snapshot", [False, True])
def test_the_reason_survives_a_restart(berth, snapshot):
    more = "snapshot_events = 20;" if snapshot else ""
    serve(berth, more)
    berth.run("nodes", "lost", "n1", "--reason", "no power")
    if snapshot:
        until_snapshot(berth, "default")
    berth.kill()
    serve(berth, more)
    assert reason(berth) == "no power"


def test_a_reason_that_cannot_be_kept_is_refused(berth):
    serve(berth)
    assert "--reason goes with" in berth.run("nodes", "resume", "n1", "--reason", "x", check=False).stderr
    assert "longer than 1024" in berth.run("nodes", "drain", "n1", "--reason", "x" * 1025, check=False).stderr
    assert berth.json("nodes")[0]["state"] == "ready"


def test_a_submitter_sees_the_nodes_and_only_their_own_jobs_on_them(berth):
    site = Site(berth)
    try:
        site.write_keys({"ann": 'role = "submitter"; user = "nobody"; queues = ["default"];'})
        berth.write("berth.cfg", (berth.tmp / "berth.cfg").read_text() + CLUSTER)
        berth.serve("-c", "berth.cfg", "--executor", "simulated")
        site.status = berth.status()
        (own,) = site.run("ann", "submit", "-r", "cpu=1", "--", "true").stdout.split()
        (other,) = berth.submit("-r", "cpu=1", "--", "true")
        for job in own, other:
            berth.until_state(job, "running")
        (node,) = json.loads(site.run("ann", "nodes", "-o", "json").stdout)
        assert (node["jobs"], node["other_jobs"], node["used"]) == ([own], 1, {"cpu": 2000})
        assert berth.json("nodes")[0]["jobs"] == [own, other]
    finally:
        site.context.destroy(0)
