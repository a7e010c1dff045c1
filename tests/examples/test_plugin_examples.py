"""The example plugins and the resuming subscriber work against a real host, which waits for no subscriber."""

import contextlib
import signal
import subprocess
import sys

import pytest
import zmq
from background import background
from harness import BINARY, BUILD, PACKAGES, ROOT, SOAK, flavor, node, receive, team

EXAMPLES = ROOT / "examples"
PLACER = BINARY, "plugin", "run", EXAMPLES / "roomy_placer.py"
SUBSCRIBER = "env", f"PYTHONPATH={PACKAGES}", sys.executable, "-B", EXAMPLES / "resuming_subscriber.py"
GPU = "nvidia.com/gpu"
# How many messages the host keeps for one receiver.
BACKLOG = 200_000
# Events enough to fill the kernel's buffers, and in a soak the backlog too.
FLOOD = 8000 + (BACKLOG if SOAK else 0)


def serve(berth, manifests=None, config=""):
    manifests = berth.write("all.yaml", [flavor(), *(manifests or team("default"))])
    berth.serve("--executor", "simulated", "-f", manifests, "-c", berth.write("berth.cfg", config))


def ready(berth):
    return {plugin["name"] for plugin in berth.ask("request.plugin.list")["plugins"] if plugin["ready"]}


def newest(berth):
    return berth.ask("request.host.status")["seq"]


def run_jobs(berth, copies=5):
    berth.run("wait", *berth.submit("--copies", copies, "--duration", "1ms"))


@pytest.fixture(scope="module")
def shortest_first(tmp_path_factory):
    built = tmp_path_factory.mktemp("example") / "shortest_first.so"
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{ROOT}/include", f"-I{BUILD}/include"]
    library = [f"-L{BUILD}/lib", "-lberth", f"-Wl,-rpath,{BUILD}/lib"]
    subprocess.run(["cc", *flags, EXAMPLES / "shortest_first.c", *library, "-o", built], check=True)
    return built


def order_of_admission(berth, config):
    """Each job needs the whole cohort, and all are in line before any may start."""
    limits = {"endless": [], "long": ["--time-limit", "9h"], "short": ["--time-limit", "1h"]}
    serve(berth, [each for name in limits for each in team(name, {"cpu": 1}, cohort="all")], config)
    berth.ask("request.queue.hold", {"queues": list(limits)})
    ids = [berth.submit("-q", name, "-r", "cpu=3", "--duration", "1ms", *limit)[0] for name, limit in limits.items()]
    berth.ask("request.queue.release", {"queues": list(limits)})
    berth.run("wait", *ids)
    return [event["queue"] for event in berth.history("event.job.admitted")]


def test_the_standard_order_ignores_time_limits(berth):
    assert order_of_admission(berth, "") == ["endless", "long", "short"]


@pytest.mark.parametrize("runs", ["host", "process"])
def test_the_c_policy_admits_the_shortest_job_first(berth, shortest_first, runs):
    entry = f'name = "shortest-first"; path = "{shortest_first}"; runs = "{runs}";'
    config = f'plugins = ({{ name = "fair-share"; enabled = false; }}, {{ {entry} }});'
    assert order_of_admission(berth, config) == ["short", "long", "endless"]
    assert "fair-share" not in ready(berth)


@pytest.mark.parametrize("runs", ["host", "process"])
def test_a_simulation_compares_the_c_policy_with_the_built_in_one(berth, shortest_first, runs):
    objects = [flavor(), *team("a", {"cpu": 1}, cohort="c"), *team("b", {"cpu": 1}, cohort="c")]
    teams = berth.write("teams.yaml", objects)
    trace = berth.write("jobs.csv", "submit,duration,queue,cpu,time_limit\n0,1h,a,2,2h\n0,1m,b,2,2m\n")
    mine = f'plugins = ({{ name = "fair-share"; path = "{shortest_first}"; runs = "{runs}"; }});'
    configs = "-c", berth.write("a.cfg", ""), "--compare", berth.write("b.cfg", mine)
    first, other = berth.json("simulate", *configs, "-f", teams, "--trace", trace)["runs"]
    assert (first["waits"]["all"]["mean"], other["waits"]["all"]["mean"]) == (1800, 30)
    assert (first["plugins"], other["plugins"]["fair-share"]["path"]) == ({}, str(shortest_first))


def serve_nodes(berth):
    nodes = [node(name, {"cpu": 4, GPU: 4}, {"rack": name[0]}) for name in ("a1", "a2", "b1", "b2")]
    serve(berth, [*team("default", {"cpu": 99, GPU: 99}), *nodes], 'plugins = ({ name = "placer"; enabled = false; });')


@contextlib.contextmanager
def python_placer(berth):
    with background(berth, *PLACER) as placer:
        berth.until(lambda: placer.process.poll() or "roomy-placer" in ready(berth), "the placer to join")
        yield
        assert placer.process.poll() is None, placer.err()


def nodes_given(berth, *args):
    jobs = [berth.until_state(id, "running") for id in berth.submit("-r", f"cpu=1,{GPU}=1", *args)]
    return [place["node"] for job in jobs for place in job["pod_sets"][0]["places"]]


def test_the_python_placer_gives_jobs_their_own_nodes_while_there_are_any(berth):
    serve_nodes(berth)
    assert nodes_given(berth) + nodes_given(berth) == ["a1", "a1"]
    with python_placer(berth):
        assert [nodes_given(berth)[0] for _ in range(4)] == ["a2", "b1", "b2", "a1"]
    assert nodes_given(berth) == ["a1"]


def test_the_python_placer_separates_the_jobs_of_one_round(berth):
    serve_nodes(berth)
    berth.run("apply", "-f", berth.write("more.yaml", team("other", cohort="all")))
    with python_placer(berth):
        pods = [{"name": "main", "count": 1, "requests": {"cpu": 1000}}]
        jobs = [{"spec": {"namespace": "default", "queue": queue, "pod_sets": pods}} for queue in ("default", "other")]
        ids = berth.ask("request.job.submit", {"submissions": jobs})["jobs"]
        views = [berth.until_state(id, "running") for id in ids]
    assert sorted(view["pod_sets"][0]["places"][0]["node"] for view in views) == ["a1", "a2"]


def test_the_python_placer_keeps_a_job_in_its_rack(berth):
    serve_nodes(berth)
    with python_placer(berth):
        assert nodes_given(berth) + nodes_given(berth) == ["a1", "a2"]
        assert set(nodes_given(berth, "--pods", 2, "--require-topology", "rack")) <= {"a1", "a2"}


def test_the_python_placer_leaves_idle_nodes_alone_while_a_job_waits(berth):
    serve_nodes(berth)
    with python_placer(berth):
        assert nodes_given(berth) == ["a1"]
        berth.submit("-r", "cpu=4", "--pods", 4)
        assert nodes_given(berth, "--priority", 1) == ["a1"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_python_placer_joins_the_next_host(berth, end):
    serve_nodes(berth)
    with python_placer(berth):
        assert nodes_given(berth) + nodes_given(berth) == ["a1", "a2"]
        getattr(berth, end)()
        serve_nodes(berth)
        berth.until(lambda: "roomy-placer" in ready(berth), "the placer to join again")
        assert nodes_given(berth) == ["b1"]


def caught_up(berth, subscriber):
    last = newest(berth)
    berth.until(lambda: any(int(line.split()[0]) >= last for line in subscriber.lines()[-1:]), f"event {last}")
    return subscriber.lines()


def assert_whole_history(berth, lines):
    history = [f"{event['seq']} {event['topic']} {event.get('job', '-')}" for event in berth.history()]
    assert lines == history[:len(lines)]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_subscriber_fills_in_what_it_missed_around_a_restart(berth, end):
    serve(berth)
    run_jobs(berth)
    with background(berth, *SUBSCRIBER) as subscriber:
        caught_up(berth, subscriber)
        run_jobs(berth)
        caught_up(berth, subscriber)
        # Frozen, it cannot connect to the next host before that has published.
        subscriber.process.send_signal(signal.SIGSTOP)
        try:
            run_jobs(berth)
            getattr(berth, end)()
            serve(berth)
            run_jobs(berth)
        finally:
            subscriber.process.send_signal(signal.SIGCONT)
        caught_up(berth, subscriber)
        run_jobs(berth)
        assert_whole_history(berth, caught_up(berth, subscriber))


def test_the_subscriber_goes_on_where_its_last_run_ended(berth):
    serve(berth)
    with background(berth, *SUBSCRIBER) as subscriber:
        run_jobs(berth)
        before = caught_up(berth, subscriber)
    run_jobs(berth)
    with background(berth, *SUBSCRIBER, "--after", before[-1].split()[0]) as subscriber:
        run_jobs(berth)
        assert_whole_history(berth, before + caught_up(berth, subscriber))


def test_the_subscriber_refuses_to_go_on_from_an_event_that_never_was(berth):
    serve(berth)
    with background(berth, *SUBSCRIBER, "--after", "1000") as subscriber:
        assert subscriber.wait() == 1 and "there is no event 1000" in subscriber.err()


def seqs_until(socket, last):
    """Of the events that come before a message shows that `last` has been published."""
    seqs, body = [], {"seq": 0}
    while body["seq"] < last:
        topic, message = receive(socket)
        if not topic.startswith("round."):
            body = message
            seqs += [body["seq"]] * (topic != "heartbeat")
    return seqs


def test_a_subscriber_that_never_reads_stops_neither_rounds_nor_other_subscribers(berth):
    serve(berth)
    held = berth.submit("--hold", "--copies", 1000)
    with zmq.Context() as context, context.socket(zmq.SUB) as deaf:
        deaf.linger, deaf.rcvhwm = 0, 1
        deaf.subscribe(b"")
        deaf.connect(f"ipc://{berth.state_dir}/events.sock")
        receive(deaf)
        reader, first = berth.subscribe(), newest(berth) + 1
        for priority in range(1, FLOOD // len(held) + 1):
            berth.ask("request.job.prioritize", {"jobs": held, "priority": priority})
        run_jobs(berth)
        last = newest(berth)
        assert seqs_until(reader, last) == list(range(first, last + 1))
        assert (set(seqs_until(deaf, last)) >= set(range(first, last + 1))) == (FLOOD < BACKLOG)
