"""Containers under a real kubelet, all in one boot of its machine. The last test powers that off."""

import pytest
from kubernetes import job
from machine import IMAGE, Machine, control_plane, start_dns

CONFIG = """
executor = "kubernetes";
start_backoff = "100ms";
plugins = ({ name = "exec-kubernetes"; settings = { not_ready_grace = "5s"; image_timeout = "1s"; }; });
flavors = ({ name = "any"; });
queues = ({ name = "default"; flavor = "any"; quota = "cpu=1,memory=1Gi"; });
"""
SAVES = "trap 'echo warned; sleep 5; echo saved; exit 1' TERM; echo started; sleep 9999 & wait"
MEETS = """#!/bin/busybox sh
trap 'warned=yes' USR1
if [ $RANK = 0 ]; then
    echo "heard $(trap '' USR1; busybox nc -l -p $MASTER_PORT)"
else
    (trap '' USR1; until echo "$RANK of  $WORLD_SIZE" | busybox nc $MASTER_ADDR $MASTER_PORT; do sleep 1; done 2>&-)
fi
until [ "$warned" ]; do (trap '' USR1; sleep 1); done
echo "warned $NODE_RANK $BERTH_ATTEMPT $PWD $OWN $1"
[ "$BERTH_HOSTS" = "$MASTER_ADDR,$(echo $MASTER_ADDR | busybox sed 's/-0[.]/-1./')" ]
"""


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as cluster:
        machine = Machine(cluster, "guest")
        try:
            machine.until(machine.is_ready, "its Node to be Ready")
            yield machine
        finally:
            machine.power_off()


@pytest.fixture
def machine(booted, berth):
    berth.env["KUBECONFIG"] = booted.cluster.kubeconfig()
    berth.serve("-c", berth.write("berth.cfg", CONFIG))
    berth.until(lambda: berth.json("nodes"), "the report of Nodes")
    return booted


def submit(berth, script, *options, image=IMAGE):
    return berth.submit("-r", "cpu=100m", "--image", image, *options, "--", "sh", "-c", script)[0]


def until_ended(berth, machine, id):
    machine.until(lambda: berth.job(id)["state"] in ("succeeded", "failed", "cancelled"), f"job {id} to end")
    return berth.job(id)


def logs(berth, id, *options):
    return berth.run("logs", id, *options).stdout


def until_started(berth, machine, id, attempt=1):
    def started():
        view = berth.job(id)
        return view["state"] == "running" and view["attempts"] == attempt and "started\n" in logs(berth, id)

    machine.until(started, f"attempt {attempt} to start")


def test_a_gang_runs_its_script_meets_and_is_warned_and_its_output_outlasts_its_pods(berth, machine):
    start_dns(machine.cluster)
    word = "$(OWN) $$ `x`"
    flags = "-r cpu=100m --pods 2 --chdir /bin --env OWN=$(RANK) -o out.%t --time-limit 1h --signal USR1@3597s".split()
    berth.write("meets.sh", MEETS)
    [good] = berth.submit(*flags, "--image", IMAGE, "meets.sh", word)
    bad = submit(berth, "echo; echo -n no newline >&2; exit 3")
    assert until_ended(berth, machine, good)["state"] == "succeeded", logs(berth, good)
    assert until_ended(berth, machine, bad)["exit_code"] == 3
    assert berth.run("wait", good).returncode == 0 and berth.run("wait", bad, check=False).returncode == 1
    machine.cluster.kubectl("delete", "jobs", "--all")
    machine.until(lambda: not machine.cluster.pods() and not machine.cluster.services(), "all of them to go")
    for rank, start in enumerate(["heard 1 of  2\n", ""]):
        written = (berth.tmp / f"out.{rank}").read_text()
        assert written == logs(berth, good, "--rank", rank) == f"{start}warned {rank} 1 /bin $(RANK) {word}\n"
    assert logs(berth, good).startswith("[0] heard 1 of  2\n")
    assert logs(berth, bad) in ("\nno newline", "no newline\n")


def test_an_eviction_gives_its_grace_and_a_restart_of_berth_repeats_no_output(berth, machine):
    id = submit(berth, SAVES, "--grace", "2m")
    until_started(berth, machine, id)
    berth.run("hold", id)
    machine.until(lambda: "warned" in logs(berth, id), "the signal")
    machine.until(lambda: berth.job(id)["state"] == "pending", "the eviction to end")
    assert logs(berth, id) == "started\nwarned\nsaved\n"

    berth.run("release", id)
    until_started(berth, machine, id, 2)
    berth.kill()
    berth.serve("-c", "berth.cfg")
    machine.until(lambda: berth.job(id)["state"] == "running")
    machine.cluster.evict(machine.cluster.running(None)[0])
    until_started(berth, machine, id, 3)
    assert logs(berth, id, "--attempt", "2") == "started\nwarned\nsaved\n"
    berth.run("cancel", id)
    assert logs(berth, id, "--follow") == "started\nwarned\nsaved\n"


def test_an_out_of_memory_kill_is_named(berth, machine):
    manifest = job("greedy", "default", {"cpu": "500m", "memory": "48Mi"})
    script = "sleep 3; x=grow; while :; do x=$x$x; done"
    manifest["spec"]["template"]["spec"]["containers"][0] |= {"image": IMAGE, "command": ["sh", "-c", script]}
    machine.cluster.create(manifest)
    berth.until(lambda: berth.history("event.job.submitted"), "the adoption")
    ended = until_ended(berth, machine, 1)
    assert ended["exit_code"] == 137 and ended["out_of_memory"] and "ran out of memory" in ended["reason"]


def test_a_wrong_image_is_explained(berth, machine):
    berth.stop()
    berth.serve("-c", berth.write("berth.cfg", CONFIG.replace('"100ms"', '"1h"')))
    id = submit(berth, "true", image="localhost/absent:1")
    machine.until(lambda: berth.history("event.job.requeued"), "the attempt to end")
    explanation = berth.run("explain", id).stdout
    assert "its image cannot be pulled" in explanation and "localhost/absent:1" in explanation
    berth.run("cancel", id)
    until_ended(berth, machine, id)


def test_a_machine_that_dies_frees_its_quota(berth, machine):
    id = submit(berth, SAVES)
    until_started(berth, machine, id)
    machine.power_off()
    cluster = machine.cluster
    cluster.flags["controller"] = ["--controllers", "nodelifecycle", "--node-monitor-grace-period", "6s"]
    cluster.restart("controller")
    cluster.until(lambda: berth.job(id)["state"] == "pending", "the job to wait again")
    assert not cluster.running(None) and berth.json("queues")[0]["running"] == 0
    assert logs(berth, id) == "started\n"
