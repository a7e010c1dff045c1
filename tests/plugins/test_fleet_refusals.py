"""fleet-manager against an EC2 that refuses some machines, loses a zone, or launches what a faulty template says."""

import signal

import pytest
from cloud import BLOCK, GPU, block, on_demand, queue, spot

NODE = ("-q", "main", "-r", f"{GPU}=8")
CANCEL = "CancelSpotInstanceRequests"


def gone(berth):
    instances = [event["instance"] for event in berth.history("event.instance.changed")]
    return {each["id"] for each in instances if each["phase"] == "off"}


def run(berth, *args):
    [job] = berth.submit(*NODE, *args)
    berth.until_state(job, "running")
    return job


def shape(berth):
    statuses = [event["status"] for event in berth.history("event.pool.changed")]
    return statuses[-1].get("capacity", {}) if statuses else {}


@pytest.mark.parametrize("code", ["OperationNotPermitted", "UnauthorizedOperation"])
def test_a_refused_machine_does_not_keep_the_others_running(berth, cloud, code):
    cloud.ec2.may_terminate = {"berth:cluster": "c"}
    cloud.serve([on_demand(idle_time="1ms")], fleet={"missing_grace": "50ms"})
    job = run(berth, "--pods", 4)
    stubborn = cloud.ec2.live()[1]
    if code == "OperationNotPermitted":
        stubborn.protected = True
    else:
        del stubborn.tags["berth:cluster"]
    berth.run("cancel", job)
    berth.until(lambda: len(gone(berth)) == 3)
    cloud.until_polled(5)
    assert cloud.ec2.live() == [stubborn] and stubborn.id not in gone(berth)
    assert f"cannot terminate instance {stubborn.id} yet: {code}" in berth.log()
    stubborn.protected, stubborn.tags["berth:cluster"] = False, "c"
    berth.until(lambda: stubborn.id in gone(berth))


def test_a_purged_machine_frees_its_node_though_the_policy_refuses_its_termination(berth, cloud):
    cloud.ec2.may_terminate = {"berth:cluster": "c"}
    cloud.serve([on_demand(min_nodes=1, max_nodes=1)], fleet={"missing_grace": "100ms"})
    run(berth)
    [purged] = cloud.ec2.live()
    cloud.ec2.purge(purged.id)
    berth.until(lambda: purged.id in gone(berth))
    assert cloud.until_live(1) != [purged]
    assert {call.error for call in cloud.ec2.calls("TerminateInstances")} == {"UnauthorizedOperation"}


def serve_with_bare_template(cloud, api):
    cloud.ec2.block(BLOCK)
    cloud.serve([block(api=api), on_demand()])
    cloud.berth.until(lambda: cloud.berth.json("blocks")[0]["phase"] == "open")
    cloud.berth.until(lambda: all(pool["capacity"] for pool in cloud.berth.json("fleet", "status")))
    cloud.ec2.template("c-q-block", "p5.48xlarge")
    return run(cloud.berth, "--checkpoints")


def test_a_launch_names_the_block_that_its_template_forgets(berth, cloud):
    serve_with_bare_template(cloud, "run-instances")
    assert [(each.market, each.reservation) for each in cloud.ec2.launched()] == [("capacity-block", BLOCK)]


def test_a_machine_outside_its_block_is_terminated_and_the_pool_paused(berth, cloud):
    job = serve_with_bare_template(cloud, "create-fleet")
    assert berth.job(job)["pod_sets"][0]["flavors"][GPU] == "on-demand"
    cloud.until_live(0, "c-q-block")
    assert len(cloud.ec2.launched("c-q-block")) == 1
    assert f"outside block {BLOCK}; launch template c-q-block" in berth.log()


@pytest.mark.parametrize("refusals", [0, 2])
def test_a_persistent_spot_request_brings_nothing_back(berth, cloud, refusals):
    cloud.ec2.fail(CANCEL, "UnauthorizedOperation", times=refusals)
    cloud.serve([spot(api="run-instances", idle_time="1ms")])
    cloud.ec2.templates["c-q-spot"].persistent = True
    job = run(berth)
    berth.until(lambda: not cloud.ec2.open_requests)
    berth.run("cancel", job)
    berth.until(lambda: gone(berth))
    assert not cloud.ec2.live() and len(cloud.ec2.calls(CANCEL)) == refusals + 1
    assert berth.log().count("cannot cancel spot request") == bool(refusals)


def test_a_fleets_spot_requests_are_left_alone(berth, cloud):
    cloud.serve([spot()])
    run(berth)
    cloud.until_polled()
    assert not cloud.ec2.calls(CANCEL)


def test_a_job_that_asks_for_efa_neuron_and_disk_gets_a_machine(berth, cloud):
    wanted = "aws.amazon.com/neuron=16,vpc.amazonaws.com/efa=8,ephemeral-storage=1Ti"
    cloud.serve([on_demand(types=("trn1.32xlarge",))], queues=[queue("main", ["on-demand"], f"cpu=9,{wanted}")])
    berth.until_state(*berth.submit("-q", "main", "-r", wanted), "running")
    assert shape(berth)["ephemeral-storage"] == 7600 * 10**9
    assert shape(berth)["aws.amazon.com/neuroncore"] == 2 * shape(berth)["aws.amazon.com/neuron"]


def test_a_pool_overrides_its_capacity_also_while_the_host_runs(berth, cloud):
    cloud.serve([on_demand(capacity=f"memory=1Ti,ephemeral-storage=100Gi,{GPU}=0")])
    assert berth.until(lambda: shape(berth)) == {"cpu": 192000, "memory": 1 << 40, "ephemeral-storage": 100 << 30}
    cloud.configure([on_demand(capacity="cpu=96")])
    berth.host.send_signal(signal.SIGHUP)
    berth.until(lambda: shape(berth) == {"cpu": 96000, "memory": 2 << 40, GPU: 8000})


@pytest.mark.parametrize("restart", [False, True])
def test_one_zones_outage_leaves_the_others_working(berth, cloud, restart):
    pools = [on_demand("a", max_nodes=1), spot("b", subnets=("subnet-b",), idle_time="1ms")]
    cloud.serve(pools, fleet={"missing_grace": "50ms", "orphan_grace": "1h"})
    berth.until(lambda: all(pool["capacity"] for pool in berth.json("fleet", "status")))
    stranded = run(berth)
    cloud.ec2.zones_out = {"a"}
    if restart:
        cloud.restart()
    job = run(berth)
    [machine] = cloud.ec2.live("c-q-b")
    berth.run("cancel", job)
    berth.until(lambda: gone(berth) == {machine.id})
    assert berth.job(stranded)["state"] == "running"
