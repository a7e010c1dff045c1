"""Slurm's nodes as Berth's, and the machines of pools as Slurm's. Slurm is real and EC2 is the fake.

A test stands in for a machine's boot by starting its slurmd. Each has a cluster of its own, for it changes the nodes.
"""

import os
import re
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from cloud import BLOCK, GPU, Cloud, block, on_demand, queue
from fake_ec2.world import Instance
from harness import Berth
from slurm import GATE, Slurm

NODE_NAME = GATE.with_name("node-name")
TYPE = "g.small"
CLOUD = "State=CLOUD Gres=gpu:4"
RESERVATION = f"berth-{BLOCK}"
CONF = [
    "PartitionName=main Nodes=ALL Default=YES SuspendTime=31536000",
    "CommunicationParameters=NoCtldInAddrAny",  # so that a slurmd answers at its machine's address
]
# As by default: a block drains 40 minutes before its end, so the test moves the end and never waits for it.
REAL_LEADS = {"termination_lead": None, "drain_lead": None, "warning_lead": None}
UNTIL_TOLD = 'echo $$ $PPID > pids; echo "$SLURM_JOB_NODELIST" >> ran; until [ -e finish ]; do sleep 0.1; done'


class Site:
    def __init__(self, tmp, stack):
        self._tmp, self._stack = tmp, stack

    def build(self, nodes):
        self.slurm = self._stack.enter_context(Slurm(nodes, CONF))
        self.berth = Berth(self._tmp)
        self.cloud = Cloud(self.berth)
        self.ec2 = self._stack.enter_context(closing(self.cloud.ec2))
        self._stack.callback(self.berth.close)
        self.berth.env.update(self.slurm.env)
        self.ec2.shape(TYPE, 8, 8000, 4)
        return self.slurm, self.berth, self.ec2

    def serve(self, pools=(), fixed=()):
        """The queue "main" lists the pools' flavors and then the `fixed` ones, each of which is a feature."""
        flavors = [each.settings["flavor"] for each in pools] + list(fixed)
        path = self.cloud.configure(
            pools,
            fleet={"poll_interval": "200ms"},
            blocks={"poll_interval": "200ms", **REAL_LEADS},
            more_plugins=[{"name": "exec-slurm", "settings": {"poll_interval": "200ms", "grace": "0"}}],
            executor="slurm",
            flavors=[{"name": name, "labels": f"{name}=true"} for name in flavors],
            queues=[queue("main", flavors)],
        )
        if not pools:
            self.berth.write("berth.cfg", re.sub(r"(?m)^fleet = .*\n", "", Path(path).read_text()))
        self.berth.serve("-c", path)

    def list_gpus(self, name):
        with (self.slurm.dir / "gres.conf").open("a") as file:
            file.write(f"NodeName={name} Name=gpu File={self.slurm.dir}/gpu[0-3]\n")

    def restart(self):
        self.berth.kill()
        self.berth.serve("-c", "berth.cfg")

    def nodes(self):
        return {node["name"]: node for node in self.berth.ask("request.node.list")["nodes"]}

    def until_node(self, name, **fields):
        def matches():
            node = self.nodes().get(name)
            return node and all(node.get(key) == value for key, value in fields.items()) and node

        return self.berth.until(matches, f"node {name} to have {fields}")

    def machine(self, name):
        return self.nodes().get(name, {}).get("instance", {})

    def until_phase(self, name, phase):
        return self.berth.until(lambda: (seen := self.machine(name)).get("phase") == phase and seen, f"{name} {phase}")

    def until_off(self, name):
        """Until Slurm has the node powered down, and fit for its next machine."""

        def off():
            node = self.slurm.nodes().get(name)
            return node and node["state"] == "idle" and "POWERED_DOWN" in node["state_flags"] and node

        return self.berth.until(off, f"{name} to be powered down")

    def boot(self, name, *options):
        address = self.until_phase(name, "running")["address"]
        self.berth.until(lambda: self.until_off(name)["address"] == address, f"Slurm to have the address of {name}")
        assert self.slurm.run(NODE_NAME, address).stdout == f"{name}\n"
        self.slurm.start_node(name, "-b", *options)
        return self.until_phase(name, "ready")

    def sbatch(self, *options):
        return self.slurm.sbatch("--account=main", "--time=10", *options, script=UNTIL_TOLD)

    def only_job(self):
        [job] = self.berth.until(lambda: self.berth.ask("request.job.list").get("jobs"), "the job to be adopted")
        return job["id"]

    def until_ran(self, *node_lists):
        path = self.slurm.work / "ran"
        self.berth.until(lambda: path.exists() and path.read_text().count("\n") >= len(node_lists), "the job to start")
        assert path.read_text().split() == list(node_lists)

    def finish(self, job):
        (self.slurm.work / "finish").touch()
        return self.berth.until_state(job, "succeeded")

    def reservations(self):
        lines = self.slurm.run("scontrol", "--oneliner", "show", "reservation").stdout.splitlines()
        found = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines if line.startswith("ReservationName=")]
        return {each["ReservationName"]: each for each in found}

    def reserve(self, name, nodes):
        window = "StartTime=now", "Duration=60", "Users=root", "Flags=MAINT,IGNORE_JOBS"
        self.slurm.run("scontrol", "create", "reservation", f"ReservationName={name}", f"Nodes={nodes}", *window)

    def set_node(self, name, state):
        self.slurm.run("scontrol", "update", f"NodeName={name}", f"State={state}", "Reason=a bad fan")


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(Instance, "address", property(lambda self: f"127.0.1.{int(self.id[2:], 16) % 250 + 1}"))
    with ExitStack() as stack:
        yield Site(tmp_path, stack)


def reasons(berth):
    return [event["reason"] for event in berth.history("event.job.evicted")]


# Fixed nodes


def test_slurms_nodes_come_with_their_features_gpus_and_health(site):
    site.build({"n1": "Features=a100,rack1 Gres=gpu:a100:4", "n2": "Features=rack2"})
    site.serve(fixed=["a100"])
    first, second = site.until_node("n1", state="ready"), site.until_node("n2", state="ready")
    assert first["labels"] == {"a100": "true", "rack1": "true", "gpu-type": "a100",
                               "slurm/fixed": "true", "slurm/partition-main": "true"}
    assert first["capacity"] == {"cpu": 8000, "memory": 8000 << 20, GPU: 4000}
    assert first["flavors"] == ["a100"]
    assert second["capacity"] == {"cpu": 8000, "memory": 8000 << 20}
    assert not second.get("flavors")

    for state, seen in (("DRAIN", "drained"), ("RESUME", "ready"), ("DOWN", "lost"), ("RESUME", "ready")):
        site.set_node("n1", state)
        site.until_node("n1", state=seen)
    site.reserve("repairs", "n2")
    site.until_node("n2", state="drained")
    assert site.nodes()["n1"]["state"] == "ready"


def test_a_job_from_before_berth_keeps_its_share_of_a_node(site):
    slurm, _, _ = site.build({"n1": "Features=a100 Gres=gpu:a100:4"})
    foreign = site.sbatch("--cpus-per-task=3", "--mem=1000", "--gres=gpu:1")
    slurm.run("scontrol", "release", foreign)
    slurm.until_state(foreign, "RUNNING")
    site.serve(fixed=["a100"])
    site.until_node("n1", capacity={"cpu": 5000, "memory": 7000 << 20, GPU: 3000})
    (slurm.work / "finish").touch()
    site.until_node("n1", capacity={"cpu": 8000, "memory": 8000 << 20, GPU: 4000})


def test_a_controller_that_is_down_changes_no_node_and_no_machine(site):
    slurm, berth, ec2 = site.build({"n1": "Features=own", "q-st-on-demand-1": CLOUD})
    site.serve([on_demand(types=[TYPE], min_nodes=1, max_nodes=1)], fixed=["own"])
    site.boot("q-st-on-demand-1")
    site.until_node("n1", state="ready")
    before = site.nodes()
    slurm.stop_controller()
    berth.until(lambda: "Slurm's nodes are kept as last seen" in berth.log(), "the outage to be noticed")
    assert site.nodes() == before

    slurm.start_controller()
    site.set_node("n1", "DRAIN")
    site.until_node("n1", state="drained")
    assert site.machine("q-st-on-demand-1") == before["q-st-on-demand-1"]["instance"]
    assert len(ec2.launched()) == len(ec2.live()) == 1


# Pools


def test_berth_creates_the_nodes_that_slurm_lacks_and_deletes_only_those(site):
    slurm, berth, ec2 = site.build({"n1": "Features=own", "q-dy-spare-1": CLOUD})
    name = "q-dy-on-demand-1"
    site.list_gpus(name)
    spare = on_demand("spare", types=[TYPE], max_nodes=1)
    site.serve([on_demand(types=[TYPE], max_nodes=1, idle_time="1ms"), spare], fixed=["own"])
    created = site.until_off(name)
    assert (created["cpus"], created["real_memory"], created["gres"]) == (8, 7600, "gpu:4")
    assert set(created["features"].split(",")) == {"berth-pool", "on-demand"}

    site.sbatch("--gres=gpu:4")
    job = site.only_job()
    site.boot(name, "-Z", "--conf", "CPUs=8 RealMemory=7600 Gres=gpu:4")
    site.until_ran(name)
    site.finish(job)
    site.cloud.until_live(0)
    site.until_off(name)
    last = [event["instance"] for event in berth.history("event.instance.changed")]
    assert [each.get("drained", False) for each in last if each["phase"] == "terminating"] == [False, True]

    site.until_phase(name, "off")
    berth.run("delete", "pool", "q/on-demand", "q/spare")
    berth.until(lambda: name not in slurm.nodes(), "the node to be deleted")
    assert set(slurm.nodes()) == {"n1", "q-dy-spare-1"}


def test_a_created_node_follows_its_pools_instance_type(site):
    slurm, berth, ec2 = site.build({"n1": "Features=own"})
    name = "q-dy-on-demand-1"
    site.list_gpus(name)
    ec2.shape("g.tiny", 4, 4000, 1)
    site.serve([on_demand(types=[TYPE], max_nodes=1)], fixed=["own"])
    assert site.until_off(name)["cpus"] == 8
    berth.stop()
    site.serve([on_demand(types=["g.tiny"], max_nodes=1)], fixed=["own"])
    berth.until(lambda: site.until_off(name)["gres"] == "gpu:1", "the node to be created again")


def test_a_machine_whose_node_is_down_is_replaced_under_the_same_name(site):
    name = "q-st-on-demand-1"
    slurm, berth, ec2 = site.build({name: CLOUD})
    site.serve([on_demand(types=[TYPE], min_nodes=1, max_nodes=1)])
    first = site.boot(name)
    started = slurm.nodes()[name]["slurmd_start_time"]
    berth.until(lambda: time.time() > started + 1, "a later second, for Slurm tells slurmds apart by no less")
    site.set_node(name, "DOWN")
    berth.until(lambda: not ec2.instances[first["id"]].is_live, "the machine to be terminated")
    slurm.stop_node(name)
    berth.until(lambda: site.machine(name).get("id") not in (None, first["id"]), "another machine")
    second = site.boot(name)
    assert slurm.nodes()[name]["address"] == second["address"] != first["address"]
    changes = [event["instance"] for event in berth.history("event.instance.changed")]
    assert "its node is down in Slurm: a bad fan" in [each.get("reason") for each in changes]


def test_srun_reaches_a_machine_whose_name_does_not_resolve_and_no_job_gets_its_last_memory(site):
    name = "q-st-on-demand-1"
    slurm, berth, _ = site.build({name: f"{CLOUD} RealMemory=7600"})
    site.serve([on_demand(types=[TYPE], min_nodes=1, max_nodes=1)])
    site.boot(name)
    assert site.nodes()[name]["capacity"]["memory"] == 7600 << 20
    slurm.sbatch("--account=main", "--mem=7600", script="srun sh -c 'echo $SLURMD_NODENAME' > ran")
    site.until_ran(name)


# Capacity Blocks


def test_only_berths_leftover_reservations_are_deleted(site):
    _, berth, ec2 = site.build({"n1": "Features=own", "q-dy-block-1": CLOUD, "q-dy-block-2": CLOUD})
    others = {"repairs", "berth-repairs", f"pcluster-{BLOCK}", f"{RESERVATION}-mine"}
    for name in (*others, "berth-cr-0fedcba9876543210", RESERVATION):
        site.reserve(name, "n1")
    ec2.block(BLOCK, TYPE, count=2, starts_in=3600)
    site.serve([block(types=[TYPE], max_nodes=None)], fixed=["own"])
    berth.until(lambda: site.reservations()[RESERVATION]["Nodes"] == "q-dy-block-[1-2]", "the right nodes")
    assert set(site.reservations()) == {*others, RESERVATION}

    berth.run("delete", "pool", "q/block")
    berth.until(lambda: RESERVATION not in site.reservations(), "the removed block's reservation to go")
    assert set(site.reservations()) == others


def test_a_job_waits_for_a_block_runs_in_it_and_finishes_on_another_flavor(site):
    in_block = ["q-dy-block-1", "q-dy-block-2"]
    own = {name: "Features=own Gres=gpu:4" for name in ("n1", "n2")}
    slurm, berth, ec2 = site.build({**own, **{name: CLOUD for name in in_block}})
    site.set_node("n1,n2", "DRAIN")
    ec2.block(BLOCK, TYPE, count=2, starts_in=3600)
    site.serve([block(types=[TYPE], max_nodes=None)], fixed=["own"])
    held = berth.until(lambda: site.reservations().get(RESERVATION), "the block's nodes to be reserved")
    assert held["Nodes"] == "q-dy-block-[1-2]" and "MAINT" in held["Flags"].split(",")
    in_slurm = site.sbatch("--nodes=2", "--gres=gpu:4")
    job = site.only_job()
    site.cloud.until_polled(action="DescribeCapacityReservations")
    assert berth.job(job)["state"] == "pending" and slurm.job(in_slurm)["priority"] == 0
    assert not ec2.launched()

    ec2.start_block(BLOCK)
    berth.until(lambda: not site.reservations(), "the reservation to go")
    site.cloud.until_live(2)
    site.boot(in_block[0])
    site.restart()
    assert berth.job(job)["state"] == "provisioning" and slurm.job(in_slurm)["priority"] == 0
    site.boot(in_block[1])
    site.until_ran("q-dy-block-[1-2]")
    assert berth.until_state(job, "running")["pod_sets"][0]["flavors"][GPU] == "block"

    site.set_node("n1,n2", "RESUME")
    ec2.end_block(BLOCK, after=35 * 60)
    site.until_ran("q-dy-block-[1-2]", "n[1-2]")
    assert berth.until_state(job, "running")["pod_sets"][0]["flavors"][GPU] == "own"
    site.finish(job)
    assert reasons(berth) == ["BlockEnding"]
    assert slurm.until_state(in_slurm, "COMPLETED")["restart_cnt"] == 1
    site.cloud.until_live(0)
    for name in in_block:
        site.until_off(name)
    berth.until(lambda: RESERVATION in site.reservations(), "the block's nodes to be reserved again")
    assert len(ec2.launched()) == 2


def test_a_job_of_an_interrupted_machine_runs_again_on_the_next(site):
    name = "q-dy-on-demand-1"
    slurm, berth, ec2 = site.build({name: CLOUD})
    site.serve([on_demand(types=[TYPE], max_nodes=1)])
    in_slurm = site.sbatch("--gres=gpu:4")
    job = site.only_job()
    first = site.boot(name)
    site.until_ran(name)
    berth.until_state(job, "running")
    started = slurm.nodes()[name]["slurmd_start_time"]
    berth.until(lambda: time.time() > started + 1, "a later second, for Slurm tells slurmds apart by no less")
    slurm.stop_node(name)
    # A machine takes the job's slurmstepd with it, which would otherwise still report to the controller.
    script, step = map(int, (slurm.work / "pids").read_text().split())
    os.kill(step, signal.SIGKILL)
    os.kill(script, signal.SIGKILL)
    ec2.interrupt(first["id"])
    berth.until(lambda: site.machine(name).get("id") not in (None, first["id"]), "another machine")
    site.boot(name)
    site.until_ran(name, name)
    site.finish(job)
    assert reasons(berth) == ["NodeLost"]
    assert slurm.job(in_slurm)["restart_cnt"] == 1
