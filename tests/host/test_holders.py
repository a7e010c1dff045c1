"""Replicas of plugins, and the one holder among those that act."""

import contextlib
import itertools
import os
import signal
from collections import Counter

import msgpack
import pytest
import zmq
from background import background, frozen
from cloud import BLOCK, block, on_demand
from harness import BINARY, BUILD, ask, built_in, flavor, team
from local_jobs import lines

OFFICER = BUILD / "tests" / "officer.so"


def serve(berth, *entries, executor="simulated", top=""):
    queues = berth.write("queues.yaml", [flavor(), *team("default", {"cpu": 2})])
    listed = ", ".join(f"{{ {entry} }}" for entry in entries)
    berth.serve("-f", queues, "-c", berth.write("berth.cfg", f"{top} plugins = ({listed});"), "--executor", executor)


def officer(more=""):
    return f'name = "officer"; path = "{OFFICER}"; {more}'


def views(berth, name):
    return [plugin for plugin in berth.ask("request.plugin.list")["plugins"] if plugin["name"] == name]


def holder(berth, name, other_than=None):
    """Waits until one replica is active, and returns its pid."""

    def active():
        pids = [plugin["pid"] for plugin in views(berth, name) if plugin["active"]]
        assert len(pids) <= 1
        return pids != [other_than] and pids

    return berth.until(active, f"a holder of {name}")[0]


def standbys(berth, name, count):
    def waiting():
        pids = [plugin["pid"] for plugin in views(berth, name) if plugin["health"] == "standby" and plugin["ready"]]
        return len(pids) == count and pids

    return berth.until(waiting, f"{count} standbys of {name}")


def diary(berth):
    """What the officers have done, as (what, pid), without repeats."""
    entries = [(what, int(pid)) for what, pid, _ in map(str.split, whole_lines(berth))]
    return [entry for entry, _ in itertools.groupby(entries)]


def whole_lines(berth):
    path = berth.tmp / "diary"
    return path.read_text().split("\n")[:-1] if path.exists() else []


def term(pid, ended=True):
    return [("start", pid), ("deed", pid), ("stop", pid)][: 2 + ended]


def test_a_stage_is_scaled_and_all_its_replicas_are_swapped(berth):
    serve(berth, 'name = "preemptor"; replicas = 2;')

    def pids():
        return {plugin["pid"] for plugin in views(berth, "preemptor") if plugin["active"]}

    first = pids()
    assert len(first) == 2
    berth.run("plugin", "swap", "preemptor", built_in("preemptor"))
    second = pids()
    assert len(second) == 2 and not first & second
    berth.run("plugin", "scale", "preemptor", 3)
    assert len(pids()) == 3 and second < pids()
    berth.run("plugin", "scale", "preemptor", 1)
    assert len(views(berth, "preemptor")) == 1
    berth.run("wait", *berth.submit("--duration", "1ms"))


def test_a_plugin_that_runs_elsewhere_is_absent_until_it_joins_and_gets_its_settings(berth):
    serve(berth, 'name = "officer"; runs = "elsewhere"; settings = { motto = "onward"; };')
    assert [plugin["health"] for plugin in views(berth, "officer")] == ["absent"]
    assert "absent" in berth.run("plugins").stdout
    assert "runs elsewhere" in berth.run("plugin", "swap", "officer", OFFICER, check=False).stderr
    with background(berth, BINARY, "plugin", "run", OFFICER) as guest:
        assert holder(berth, "officer") == guest.process.pid
        assert [plugin["runs"] for plugin in views(berth, "officer")] == ["elsewhere"]
        assert whole_lines(berth)[0] == f"start {guest.process.pid} onward"
    berth.until(lambda: views(berth, "officer")[0]["health"] == "absent", "it to leave")


def test_a_second_policy_for_a_stage_is_refused(berth):
    serve(berth)
    result = berth.run("plugin", "run", BUILD / "tests" / "greedy.so", check=False)
    assert result.returncode == 1 and '"fair-share" handles round.open already' in result.stderr


@pytest.mark.parametrize("runs", ["host", "process"])
def test_in_a_swap_the_old_holder_stops_before_the_new_one_starts(berth, runs):
    serve(berth, officer(f'runs = "{runs}"; settings = {{ motto = "old"; }};'))
    old = holder(berth, "officer")
    berth.run("plugin", "swap", "officer", OFFICER, "--set", "motto=a=b")
    new = holder(berth, "officer")
    assert old != new and diary(berth) == term(old) + term(new, ended=False)
    assert whole_lines(berth)[-1].endswith(" a=b")
    berth.run("plugin", "swap", "officer", OFFICER, "--set", "motto=")
    assert whole_lines(berth)[-1].endswith(" -")


@pytest.mark.parametrize("runs", ["host", "process"])
def test_the_old_holder_is_back_in_force_if_its_successor_cannot_start(berth, runs):
    serve(berth, officer(f'runs = "{runs}";'))
    old = holder(berth, "officer")
    result = berth.run("plugin", "swap", "officer", OFFICER, "--set", "diary=absent/diary", check=False)
    assert result.returncode == 1 and 'cannot open absent/diary; "officer" stays' in result.stderr
    assert holder(berth, "officer") == old
    assert diary(berth) == term(old) + term(old, ended=False)


@pytest.mark.parametrize("args", [["load", OFFICER, "--set", "motto"], ["load", OFFICER, "--set", "=x"],
                                  ["load", OFFICER, "--set", "a=1", "--set", "a=2"], ["unload", "x", "--set", "a=1"]])
def test_a_malformed_setting_is_a_usage_error(berth, args):
    result = berth.run("plugin", *args, check=False)
    assert result.returncode == 2 and "--set" in result.stderr


def test_a_standby_does_nothing_until_the_holder_dies(berth):
    serve(berth, officer("replicas = 2;"))
    first, [second] = holder(berth, "officer"), standbys(berth, "officer", 1)
    assert diary(berth) == term(first, ended=False)
    os.kill(first, signal.SIGKILL)
    assert holder(berth, "officer", other_than=first) == second
    standbys(berth, "officer", 1)
    berth.run("plugin", "scale", "officer", 1)
    assert [plugin["pid"] for plugin in views(berth, "officer")] == [second]
    assert diary(berth) == term(first, ended=False) + term(second, ended=False)


def test_a_frozen_holder_stops_by_itself_and_comes_back_as_a_standby(berth):
    serve(berth, top='plugin_timeout = "1s";')
    with background(berth, BINARY, "plugin", "run", OFFICER):
        first = holder(berth, "officer")
        with contextlib.ExitStack() as successor:
            with frozen(first):
                successor.enter_context(background(berth, BINARY, "plugin", "run", OFFICER))
                second = holder(berth, "officer", other_than=first)
                thaw = len(whole_lines(berth))
            berth.until(lambda: first in [plugin["pid"] for plugin in views(berth, "officer")], "it to join again")
        assert holder(berth, "officer", other_than=second) == first
    late = [what for what, pid, _ in map(str.split, whole_lines(berth)[thaw:]) if int(pid) == first]
    # A callback that the freeze interrupted runs to its end.
    assert late[: late.index("start")] in (["stop"], ["deed", "stop"], [])
    assert [what for what, pid in diary(berth) if pid == first][:3] == ["start", "deed", "stop"]


def test_a_stopped_host_deposes_only_holders_that_it_did_not_start(berth):
    serve(berth, officer('runs = "host";'), f'name = "child"; path = "{OFFICER}"; settings = {{ diary = "child"; }};',
          top='plugin_timeout = "1s";')
    with background(berth, BINARY, "plugin", "run", BUILD / "tests" / "audit.so") as guest:
        holder(berth, "audit")
        with frozen(berth.pid):
            berth.until(lambda: "lease has run out" in guest.err(), "the guest to stop")
        holder(berth, "audit")
    assert diary(berth) == term(berth.pid, ended=False)
    assert not [line for line in lines(berth.tmp / "child") if line.startswith("stop")]


def reply(socket, topic, body):
    return ask(socket, topic, **body)[1]


def test_a_standby_can_neither_report_nor_fetch_records(berth):
    serve(berth)
    [job] = berth.submit("--duration", "1h")
    berth.until_state(job, "running")
    socket, join = berth.dealer(), {"name": "exec-simulated", "kind": "executes"}
    assert "cannot stand by" in reply(socket, "request.plugin.join", join)["message"]
    assert reply(socket, "request.plugin.join", {**join, "stands_by": True})["standby"]
    report = {"reports": [{"job": job, "attempt": 1, "outcome": "succeeded"}]}
    for topic, body in [("request.job.report", report), ("request.record.fetch", {"job": job})]:
        assert "is a standby" in reply(socket, topic, body)["message"]
    assert berth.job(job)["state"] == "running"


def test_everything_from_a_deposed_holder_is_refused(berth):
    serve(berth, top='plugin_timeout = "1s";')
    [job] = berth.submit("--duration", "1h")
    socket = berth.dealer()
    assert not reply(socket, "request.plugin.join", {"name": "mute", "kind": "acts"})["standby"]
    reply(socket, "request.plugin.ready", {})
    reply(socket, "request.plugin.alive", {"seq": 0})
    berth.until(lambda: not views(berth, "mute"), "it to be dropped")
    assert "was deposed" in reply(socket, "request.job.cancel", {"jobs": [job]})["message"]
    berth.until_state(job, "running")


def test_a_peer_over_tcp_is_not_taken_for_the_member_whose_pid_it_gives(berth):
    public, secret = zmq.curve_keypair()
    berth.run("keygen", "host")
    berth.write("keys.cfg", f'keys = ({{ name = "far"; public = "{public.decode()}"; role = "admin"; }});')
    ports = 'listen = "tcp://127.0.0.1:*"; events = "tcp://127.0.0.1:*";'
    serve(berth, officer(), top=f'bus = {{ {ports} secret_key = "host.key"; keys = "keys.cfg"; }};')
    child = holder(berth, "officer")
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.curve_publickey, socket.curve_secretkey = 0, public, secret
        socket.curve_serverkey = (berth.tmp / "host.pub").read_bytes().strip()
        socket.connect(berth.ask("request.host.status")["listen"])
        join = {"name": "twin", "kind": "acts", "pid": child, "machine": "yonder"}
        assert reply(socket, "request.plugin.join", join)["state_mark"]
        os.kill(child, signal.SIGKILL)
        holder(berth, "officer", other_than=child)
        assert [(view["runs"], view["key"]) for view in views(berth, "twin")] == [("elsewhere", "far")]
        assert "far@yonder" in berth.run("plugins").stdout


def test_the_local_executor_refuses_a_state_directory_that_is_not_the_hosts(berth):
    serve(berth, 'name = "exec-local"; runs = "elsewhere";', executor="local")
    address, host = f"ipc://{berth.state_dir}/relay.sock", berth.dealer()
    with zmq.Context() as context, context.socket(zmq.ROUTER) as relay:
        relay.linger = 0
        relay.bind(address)
        with background(berth, BINARY, "plugin", "run", built_in("exec-local"), "--connect", address) as guest:
            route = []

            def pass_on_as_another_machine():
                while relay.poll(0):
                    sender, *frames = relay.recv_multipart()
                    route[:] = [sender]
                    host.send_multipart(frames)
                while host.poll(0):
                    topic, body, *tag = host.recv_multipart()
                    if topic == b"reply.welcome":
                        body = msgpack.packb({**msgpack.unpackb(body), "state_mark": "another-boot:1:2"})
                    relay.send_multipart([*route, topic, body, *tag])
                return guest.process.poll() is not None

            berth.until(pass_on_as_another_machine, "the executor to give up")
            assert guest.wait() == 1 and "must share the host's state directory" in guest.err()


def test_running_jobs_outlast_swaps_of_the_local_executor_and_each_runs_once(berth):
    serve(berth, executor="local")
    script = "echo $BERTH_JOB_ID >> trace; until test -e go; do sleep 0.02; done"
    jobs = berth.submit("-r", "cpu=1", "--", "sh", "-c", script)
    berth.until_state(jobs[0], "running")
    assert berth.run("plugin", "swap", "exec-local", built_in("exec-local"), "--set", "grace=x", check=False).returncode
    for _ in range(2):
        with background(berth, BINARY, "plugin", "swap", "exec-local", built_in("exec-local")) as swap:
            jobs += [berth.submit("-r", "cpu=1", "--", "sh", "-c", "echo $BERTH_JOB_ID >> trace")[0] for _ in range(3)]
            assert swap.wait() == 0, swap.err()
    assert berth.job(jobs[0])["state"] == "running"
    berth.write("go", "")
    berth.run("wait", *jobs)
    assert Counter(lines(berth.tmp / "trace")) == Counter(jobs)


def test_simulated_jobs_end_once_across_a_swap_and_a_failover(berth):
    serve(berth, 'name = "exec-simulated"; replicas = 2;')
    jobs = [berth.submit("-r", "cpu=1", "--duration", "100ms")[0] for _ in range(6)]
    berth.run("plugin", "swap", "exec-simulated", built_in("exec-simulated"))
    jobs += berth.submit("-r", "cpu=1", "--duration", "100ms")
    os.kill(holder(berth, "exec-simulated"), signal.SIGKILL)
    berth.run("wait", *jobs)
    assert Counter(event["job"] for event in berth.history("event.job.started")) == Counter(jobs)


def test_a_fleet_manager_that_is_swapped_before_the_answer_launches_nothing_twice(berth, cloud):
    answer = cloud.ec2.hold_reply("launch")
    cloud.serve([on_demand()])
    [job] = berth.submit("-q", "main", "-r", "nvidia.com/gpu=8", "--pods", 2)
    berth.until(answer.arrived.is_set)
    berth.run("plugin", "swap", "fleet-manager", built_in("fleet-manager"))
    berth.until_state(job, "running")
    cloud.until_polled()
    assert len(cloud.ec2.launched()) == len(cloud.ec2.live()) == 2


def test_a_job_stays_on_its_block_while_the_cloud_plugins_are_swapped(berth, cloud):
    cloud.ec2.block(BLOCK, count=1)
    cloud.serve([block(max_nodes=1)])
    [job] = berth.submit("-q", "main", "-r", "nvidia.com/gpu=8", "--time-limit", "10m")
    berth.until_state(job, "running")
    for name in ["capacity-blocks", "fleet-manager"]:
        berth.run("plugin", "swap", name, built_in(name))
        assert holder(berth, name) != berth.pid
    cloud.until_polled(action="DescribeCapacityReservations")
    cloud.until_polled()
    assert len(cloud.ec2.launched()) == len(berth.history("event.job.started")) == 1
    assert berth.job(job)["state"] == "running"
