"""Pools whose machines come from an operator's script: the example, behind a wrapper that can misbehave."""

import json
import shutil
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from cloud import BLOCK_SETTINGS, FLEET_SETTINGS, GPU, libconfig, on_demand, queue
from harness import ROOT

NODE = ("-q", "main", "-r", f"{GPU}=8")
# A file VERB.before or VERB.after holds commands to run around the example.
WRAPPER = f"""#!/bin/sh
cd "$(dirname "$0")" || exit
input=$(cat)
echo "$1 $input" >>calls
[ ! -e "$1.before" ] || . "./$1.before"
answer=$(echo "$input" | {sys.executable} -IS script_provider.py "$1") || exit
[ ! -e "$1.after" ] || . "./$1.after"
echo "$answer"
"""
HANG = "echo $$ >pid; exec sleep 1000"


class Site:
    def __init__(self, berth, name="lab", machines=2, **reservations):
        self.name, self.folder = name, berth.tmp / f"{name} $(site)"
        self.folder.mkdir()
        shutil.copy(ROOT / "examples/script_provider.py", self.folder)
        addresses = {f"m{number}": f"192.0.2.{number + 1}" for number in range(machines)}
        self.put("inventory.json", json.dumps({"machines": addresses, "reservations": reservations}))
        self.put("provide", WRAPPER).chmod(0o755)

    def put(self, name, text):
        (self.folder / "draft").write_text(text)
        return (self.folder / "draft").replace(self.folder / name)

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def mend(self, name):
        (self.folder / name).unlink()

    def leases(self):
        return json.loads(self.read("leases.json") or "{}")

    def calls(self, verb):
        return [json.loads(line.split(" ", 1)[1]) for line in self.read("calls").splitlines() if line.startswith(verb)]

    def pool(self, **more):
        return {"queue": "q", "compute_resource": self.name, "flavor": self.name, "max_nodes": 2,
                "script": f"{self.folder.name}/provide", "capacity": f"cpu=8,memory=8Gi,{GPU}=8", **more}


def configure(berth, pools, fleet=None, blocks=None, **top):
    flavors = [pool["flavor"] for pool in pools]
    slower = {"poll_interval": "200ms"}
    settings = {
        "executor": "simulated",
        "flavors": [{"name": name} for name in flavors],
        "queues": [queue("main", flavors)],
        "fleet": {"pools": pools},
        "plugins": [{"name": "fleet-manager", "settings": {**FLEET_SETTINGS, **slower, **(fleet or {})}},
                    {"name": "capacity-blocks", "settings": {**BLOCK_SETTINGS, **slower, **(blocks or {})}}],
        **top,
    }
    return berth.write("berth.cfg", "".join(f"{key} = {libconfig(value)};\n" for key, value in settings.items()))


def serve(berth, *args, **options):
    berth.serve("-c", configure(berth, *args, **options), "--executor", "simulated")
    berth.until(lambda: all(pool["capacity"] for pool in pools(berth)), "the pools' sizes")


def pools(berth):
    return json.loads(berth.run("fleet", "status", "-o", "json").stdout)


def until_noted(berth, text):
    berth.until(lambda: text in berth.run("fleet", "status").stdout, text)


def flavor_of(berth, job):
    return berth.until_state(job, "running")["pod_sets"][0]["flavors"][GPU]


def is_running(pid):
    try:
        return Path(f"/proc/{pid.strip()}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_gang_gets_its_machines_in_one_launch_and_they_are_released_when_idle(berth):
    site = Site(berth)
    serve(berth, [site.pool(idle_time="50ms")], fleet={"missing_grace": "1h"})
    [job] = berth.submit(*NODE, "--pods", "2")
    berth.until_state(job, "running")
    [order] = site.calls("launch")
    assert (order["pool"], order["count"], order["all_or_nothing"]) == ("q/lab", 2, True)
    assert {each["id"]: each["address"] for each in pools(berth)[0]["instances"]} == {
        id: lease["address"] for id, lease in site.leases().items()}
    berth.run("cancel", job)
    berth.until(lambda: not pools(berth)[0]["instances"], "the nodes to be off")
    assert site.leases() == {}
    assert "EC2" not in berth.log() and "AWS" not in berth.log()


def test_a_sold_out_pool_sends_the_job_to_its_next_flavor(berth):
    empty, other = Site(berth, "empty", machines=0), Site(berth, "other")
    serve(berth, [empty.pool(), other.pool()])
    assert flavor_of(berth, *berth.submit(*NODE)) == "other"
    until_noted(berth, "sold-out: 0 machines are free")
    assert (len(empty.calls("launch")), len(other.leases())) == (1, 1)


def test_a_script_and_ec2_each_get_only_their_own_machines(berth, cloud):
    site = Site(berth, machines=1)
    flavors = ["lab", "on-demand"]
    config = Path(cloud.configure([on_demand(idle_time="50ms")], fleet={"poll_interval": "200ms"},
                                  flavors=[{"name": name} for name in flavors], queues=[queue("main", flavors)]))
    own = libconfig(site.pool(max_nodes=1, idle_time="50ms"))
    config.write_text(config.read_text().replace("pools = (", f"pools = ({own},"))
    berth.serve("-c", config, "--executor", "simulated")
    berth.until(lambda: all(pool["capacity"] for pool in pools(berth)), "the pools' sizes")
    jobs = berth.submit(*NODE) + berth.submit(*NODE)
    assert [flavor_of(berth, job) for job in jobs] == flavors
    leased = list(site.leases())
    berth.run("cancel", *jobs)
    cloud.until_live(0)
    berth.until(lambda: not site.leases(), "the release")
    assert {id for call in site.calls("terminate") for id in call["ids"]} == set(leased)


def test_ec2_without_a_region_is_shown_and_stops_no_script(berth, cloud):
    site = Site(berth)
    flavors = ["on-demand", "lab"]
    config = Path(cloud.configure([on_demand()], fleet={"region": None, "poll_interval": "200ms"},
                                  flavors=[{"name": name} for name in flavors], queues=[queue("main", flavors)]))
    config.write_text(config.read_text().replace("pools = (", f"pools = ({libconfig(site.pool())},"))
    berth.serve("-c", config, "--executor", "simulated", env={"AWS_REGION": "No Region"})
    until_noted(berth, "the AWS region must be a name")
    assert flavor_of(berth, *berth.submit(*NODE)) == "lab"


@pytest.mark.parametrize("when, launches", [("before", 2), ("after", 1)])
def test_a_restart_in_the_middle_of_a_launch_gives_one_machine(berth, when, launches):
    site = Site(berth)
    site.put(f"launch.{when}", HANG)
    serve(berth, [site.pool()])
    [job] = berth.submit(*NODE)
    pid = berth.until(lambda: site.read("pid"), "the launch")
    berth.kill()
    site.mend(f"launch.{when}")
    serve(berth, [site.pool()])
    berth.until_state(job, "running")
    assert site.calls("launch") == site.calls("launch")[:1] * launches
    assert len(site.leases()) == 1 and not is_running(pid)


def test_a_launch_that_hangs_is_killed_and_repeated_with_its_token(berth):
    site = Site(berth)
    site.put("launch.before", HANG)
    serve(berth, [site.pool()], fleet={"request_timeout": "2s"})
    [job] = berth.submit(*NODE)
    pid = berth.until(lambda: site.read("pid"), "the launch")
    until_noted(berth, "provide launch did not end within 2 seconds")
    site.mend("launch.before")
    berth.until_state(job, "running")
    assert len({call["token"] for call in site.calls("launch")}) == len(site.leases()) == 1
    berth.until(lambda: not is_running(pid) and not pools(berth)[0].get("problem"), "the problem to end")


def test_the_machine_of_a_launch_that_fails_late_is_terminated(berth):
    site, other = Site(berth), Site(berth, "other")
    site.put("launch.after", "echo 'the switch is on fire' >&2; exit 3")
    serve(berth, [site.pool(), other.pool()], fleet={"error_pause": "1h"})
    assert flavor_of(berth, *berth.submit(*NODE)) == "other"
    until_noted(berth, "provide launch exited with 3: the switch is on fire")
    berth.until(lambda: site.calls("terminate") and not site.leases(), "the orphan to end")


def test_a_listing_that_cannot_be_read_is_shown_and_costs_no_job(berth):
    site = Site(berth)
    serve(berth, [site.pool()], fleet={"missing_grace": "3s"})
    [job] = berth.submit(*NODE)
    berth.until_state(job, "running")
    for commands, problem in [
        ("echo Welcome", "printed no valid JSON (line 1"),
        ("exec yes", "wrote over 16 MiB"),
        ("answer={}", 'printed an answer with no valid "machines"'),
        ("answer=$(echo $answer | sed s/running/up/)", 'printed an answer with no valid "state"'),
        ("kill -9 $$", "was killed by signal 9"),
    ]:
        site.put("list.after", commands)
        until_noted(berth, f"provide list {problem}")
        site.mend("list.after")
        berth.until(lambda: not pools(berth)[0].get("problem"), "the problem to end")
    assert berth.job(job)["state"] == "running" and not berth.history("event.job.evicted")


def test_a_termination_that_fails_is_shown_and_repeated_even_if_the_pool_is_gone(berth):
    site = Site(berth)
    site.put("terminate.before", "exit 1")
    serve(berth, [site.pool(idle_time="50ms")])
    berth.submit(*NODE, "--duration", "1ms")
    until_noted(berth, "provide terminate exited with 1")
    berth.run("delete", "pool", "q/lab")
    site.mend("terminate.before")
    berth.until(lambda: not site.leases(), "the machine to end")


def test_a_machine_of_another_owner_is_left_alone(berth):
    site = Site(berth)
    tags = {f"berth:{key}": "theirs" for key in ("cluster", "owner", "pool", "launch")}
    site.put("leases.json", json.dumps({"x": {"name": "m0", "address": "192.0.2.1", "tags": tags}}))
    serve(berth, [site.pool()], fleet={"orphan_grace": "1ms"})
    berth.until(lambda: len(site.calls("list")) > 3, "some listings")
    assert not site.calls("terminate")


def test_a_dated_reservation_is_drained_before_its_end(berth):
    now = datetime.now(timezone.utc)
    dates = {"size": 1, "start": now.isoformat(), "end": (now + timedelta(days=1)).isoformat()}
    site = Site(berth, may=dates)
    other = Site(berth, "other")
    serve(berth, [site.pool(reservation="may", max_nodes=None), other.pool()],
          blocks={"drain_lead": "1h", "warning_lead": "1h", "termination_lead": None})
    berth.until(lambda: berth.json("blocks")[0]["phase"] == "open", "the block to open")
    [job] = berth.submit(*NODE, "--checkpoints")
    assert flavor_of(berth, job) == "lab" and site.calls("launch")[0]["reservation"] == "may"

    def end_in(**span):
        end = (datetime.now(timezone.utc) + timedelta(**span)).isoformat()
        site.put("inventory.json", json.dumps({"machines": {}, "reservations": {"may": {**dates, "end": end}}}))

    end_in(minutes=90)
    berth.until(lambda: berth.history("event.job.warned"), "the warning")
    assert berth.job(job)["state"] == "running"
    end_in(hours=1, seconds=1)
    berth.until(lambda: other.leases() and not site.leases(), "the job to move")
    assert flavor_of(berth, job) == "other"
    [block] = berth.json("blocks")
    assert (block["phase"], block["size"], block["end"] - block["drain"]) == ("draining", 1, 3600_000)
    [evicted] = berth.history("event.job.evicted")
    assert evicted["reason"] == "BlockEnding" and block["drain"] <= evicted["time"] < block["end"]


def test_a_simulation_runs_no_script(berth):
    site = Site(berth)
    trace = berth.write("jobs.csv", "submit,duration,queue,gpu\n0,600,main,8\n")
    report = berth.json("simulate", "-c", configure(berth, [site.pool(price=1)], plugins=[]), "--trace", trace)
    assert report["jobs"]["succeeded"] == 1 and report["cost"]["total"] > 0
    assert not site.read("calls")


@pytest.mark.parametrize("change, cause", [
    ({"capacity": None}, "capacity is needed with a script"),
    ({"script": "berth.cfg"}, "berth.cfg is not an executable file"),
    ({"script": None}, "a script is needed, or fleet.config"),
    ({"script": None, "reservation": "may"}, "reservation is for a pool with a script"),
])
def test_a_mistake_in_a_pool_is_named(berth, change, cause):
    result = berth.run("check", "-c", configure(berth, [Site(berth).pool(**change)]), check=False)
    assert result.returncode == 1 and cause in result.stderr and 'pool "q/lab"' in result.stderr
