"""Quota as a share of what a flavor's healthy nodes have."""

import csv
import json

import pytest
from harness import node, workload
from test_placement import until_snapshot

GPU = "nvidia.com/gpu"


def cluster(nodes=4, more="", **quotas):
    """A value of `quotas` is the rest of that queue's entry."""
    queues = ", ".join(f'{{ name = "{name}"; {rest} }}' for name, rest in quotas.items())
    machines = f'nodes = ({{ name = "n"; count = {nodes}; capacity = "cpu=10,{GPU}=4"; }});' if nodes else ""
    return f'flavors = ({{ name = "default"; }}); {machines} queues = ({queues}); {more}'


def serve(berth, config):
    berth.serve("-c", berth.write("berth.cfg", config), "--executor", "simulated")


def cells(berth, resource=GPU):
    return {queue["name"]: quota | {"average": 0} for queue in berth.ask("request.queue.list")["queues"]
            for quota in queue["quotas"] if quota["resource"] == resource}


def quotas(berth, resource=GPU):
    return {name: cell.get("quota", 0) / 1000 for name, cell in cells(berth, resource).items()}


def test_shares_follow_nodes_that_come_go_drain_and_are_lost(berth):
    serve(berth, cluster(a='quota = "25%";', b='quota = "75%";'))
    assert (quotas(berth), quotas(berth, "cpu")) == ({"a": 4, "b": 12}, {"a": 10, "b": 30})
    berth.run("nodes", "drain", "n-1")
    assert quotas(berth) == {"a": 3, "b": 9}
    berth.run("nodes", "lost", "n-2")
    assert quotas(berth) == {"a": 2, "b": 6}
    berth.run("delete", "node", "n-3")
    assert quotas(berth) == {"a": 1, "b": 3}
    berth.run("nodes", "resume", "n-1", "n-2")
    berth.run("apply", "-f", berth.write("new.yaml", [node("new", {"cpu": 10, GPU: 8, "example.com/fpga": 4})]))
    assert quotas(berth) == {"a": 5, "b": 15}
    assert {name: cell["quota"] for name, cell in cells(berth, "example.com/fpga").items()} == {"a": 1, "b": 3}
    berth.run("reserve", "--nodes", "new", "--maintenance", "--at", "now")
    assert quotas(berth) == {"a": 3, "b": 9}


def test_whole_gpus_are_neither_invented_nor_stranded(berth):
    shares = {"a": 33.33, "b": 33.33, "c": 22.34, "d": 11}
    serve(berth, cluster(7, **{name: f'quota = "{share}%";' for name, share in shares.items()}))
    for left in range(6, -1, -1):
        berth.run("nodes", "drain", f"n-{left + 1}")
        given = quotas(berth)
        assert sum(given.values()) == 4 * left
        assert all(given[name].is_integer() and abs(given[name] - 4 * left * share / 100) < 1
                   for name, share in shares.items())


@pytest.mark.parametrize("quota", [f'"cpu=7,{GPU}=50%"', '"50%,cpu=7"'])
def test_amounts_and_shares_mix(berth, quota):
    serve(berth, cluster(a=f"quota = {quota};", b='quota = { cpu = "12.5%"; memory = "1Gi"; };'))
    assert (quotas(berth), quotas(berth, "cpu")) == ({"a": 8}, {"a": 7, "b": 5})


def test_a_tree_that_has_followed_its_nodes_is_as_one_laid_out_afresh(berth):
    config = cluster(more='cohorts = ({ name = "lab"; quota = "25%"; }); snapshot_events = 20;',
                     a='parent = "lab"; quota = "50%"; lending_limit = "12.5%";',
                     b='parent = "lab"; quota = "25%"; borrowing_limit = "25%";')
    serve(berth, config)
    for queue, gpus in ("a", 4), ("b", 3), ("b", 3):
        berth.until_state(berth.submit("-q", queue, "-r", f"{GPU}={gpus}", "--", "true")[0], "running")
    berth.run("nodes", "drain", "n-1", "n-2")
    followed = cells(berth)
    assert quotas(berth) == {"lab": 5, "a": 4, "b": 2}
    assert (followed["lab"]["used"], followed["b"]["borrowing_limit"]) == (7000, 2000)
    assert not berth.history("event.job.evicted")
    until_snapshot(berth, "a")
    berth.kill()
    serve(berth, config)
    assert cells(berth) == followed


def test_a_job_waits_for_capacity_that_is_low_for_now_but_not_for_what_never_was(berth):
    serve(berth, cluster(a='quota = "25%";'))
    berth.run("nodes", "lost", "n-1", "n-2")
    (job,) = berth.submit("-q", "a", "-r", f"{GPU}=4", "--", "true")
    explained = berth.json("explain", job)
    assert explained["estimate"] == "unknown" and "share" in explained["verdicts"][0]["remedy"]
    assert "can never run" in berth.run("submit", "-q", "a", "-r", f"{GPU}=1", "--pods", 5, "--", "true",
                                        check=False).stderr
    assert quotas(berth) == {"a": 2}
    berth.run("nodes", "resume", "n-1", "n-2")
    berth.until_state(job, "running")


def test_a_job_waits_for_the_first_node(berth):
    serve(berth, cluster(0, a='quota = "100%";'))
    (job,) = berth.submit("-q", "a", "-r", f"cpu=1,{GPU}=1", "--", "true")
    assert berth.job(job)["state"] == "pending"
    berth.run("apply", "-f", berth.write("new.yaml", [node("new", {"cpu": 10, GPU: 8})]))
    berth.until_state(job, "running")


def test_the_estimate_counts_on_the_quota_that_returns_after_maintenance(berth):
    serve(berth, cluster(a='quota = "50%";'))
    [made] = berth.json("reserve", "--flavor", "default", "--maintenance", "--at", "now", "--for", "2h")
    (job,) = berth.submit("-q", "a", "-r", f"{GPU}=4", "--", "true")
    assert berth.json("explain", job)["start"] == made["end"]
    assert quotas(berth) == {"a": 0}


def test_a_plan_has_the_shares(berth):
    config = cluster(more='local_queues = ({ name = "a"; queue = "a"; });', a='quota = "50%";')
    plan = berth.plan([workload(name, "a", {GPU: 4}) for name in "xyz"], "-c", berth.write("berth.cfg", config))
    assert (len(plan["admitted"]), len(plan["pending"])) == (2, 1)


def test_shares_follow_a_block_as_it_opens(berth):
    pool = {"Api": "run-instances", "Instances": [{"InstanceType": "p5.48xlarge"}], "CapacityType": "capacity-block",
            "CapacityReservationId": "cr-1"}
    berth.write("fleet-config.json", {"q": {"block": pool}})
    config = f"""flavors = ({{ name = "default"; }}); queues = ({{ name = "a"; quota = "50%"; }});
        fleet = {{ cluster = "lab"; config = "fleet-config.json";
                  pools = ({{ queue = "q"; compute_resource = "block"; flavor = "default"; }}); }};
        simulation = {{ types = ({{ name = "p5.48xlarge"; capacity = "cpu=32,{GPU}=8"; }});
                       pools = ({{ name = "q/block"; boot_time = "1s"; }});
                       blocks = ({{ id = "cr-1"; size = 2; start = "2h"; end = "10h"; }}); }};"""
    trace = berth.write("trace.csv", "submit,duration,time_limit,gpu\n" + "0,1h,2h,8\n" * 2)
    report = berth.run("simulate", "-c", berth.write("berth.cfg", config), "--trace", trace, "--jobs", "jobs.csv",
                       "-o", "json")
    assert json.loads(report.stdout)["jobs"]["succeeded"] == 2
    starts = [float(row["first_start"]) / 3600 for row in csv.DictReader((berth.tmp / "jobs.csv").open())]
    assert starts == pytest.approx([2, 3], abs=0.1)


@pytest.mark.parametrize("first, second, cause", [
    ('"140%"', '"1%"', 'queue "a": quota: "140%" is not a share from 0% to 100%'),
    ('"-5%"', '"1%"', '"-5%" is not a share'),
    ('"cpu=1.23456%"', '"1%"', "at most 4 decimals"),
    ('"cpu=5%,cpu=6"', '"1%"', "cpu is given twice"),
    ('"5%,cpu"', '"1%"', '"cpu" is neither'),
    ('"60%"', '"40.5%"', 'berth.cfg:1: the shares of flavor "default" come to 100.5%'),
    ('"60%"', f'"{GPU}=50%"', f'shares of {GPU} in flavor "default" come to 110%, which is more than all of it (a 60%'),
])
def test_bad_shares_are_refused_by_name(berth, first, second, cause):
    config = berth.write("berth.cfg", cluster(a=f"quota = {first};", b=f"quota = {second};"))
    assert cause in berth.run("check", "-c", config, check=False).stderr
