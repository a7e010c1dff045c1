"""The commands, as a user at a shell meets them."""

import contextlib
import json
import os
import re
import subprocess

import msgpack
import pytest
import zmq
from background import background
from harness import BINARY, TIMEOUT, cluster_queue, flavor, local_queue, node, team, workload

COMMANDS = (
    "serve plan simulate submit run exec "
    "explain trace wait logs cancel hold release requeue priority jobs show queues nodes "
    "reserve fleet blocks usage budgets plugins dashboard apply delete events plugin "
    "keygen key check backup migrate hosts failover"
)
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


def serve(berth, *args):
    queues = [flavor(), *team("default", {"cpu": 4, "memory": "8Gi"}, cohort="lab"), *team("other", cohort="lab")]
    berth.serve("-f", berth.write("queues.yaml", queues), *args)
    return berth


@pytest.fixture
def local(berth):
    return serve(berth)


@pytest.fixture
def simulated(berth):
    return serve(berth, "--executor", "simulated")


def refusal(berth, *args, status=1, **options):
    result = berth.run(*args, check=False, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("berth: ")
    return result.stderr


class FakeHost:
    """The two sockets of a host, for answers and losses that the real one cannot be made to produce on demand."""

    def __init__(self, berth):
        berth.state_dir.mkdir(exist_ok=True)
        self.context = zmq.Context()
        self.control, self.events = self.context.socket(zmq.ROUTER), self.context.socket(zmq.XPUB)
        self.control.bind(f"ipc://{berth.state_dir}/control.sock")
        self.events.bind(f"ipc://{berth.state_dir}/events.sock")

    def expect(self, topic):
        assert self.control.poll(TIMEOUT * 1000), f"no {topic}"
        self.route, name, body, *self.tag = self.control.recv_multipart()
        assert name.decode() == topic
        return msgpack.unpackb(body)

    def answer(self, topic, **body):
        self.control.send_multipart([self.route, topic.encode(), msgpack.packb(body), *self.tag])

    def publish(self, topic, **body):
        self.events.send_multipart([topic.encode(), msgpack.packb(body)])

    def greet_follower(self):
        self.expect("request.host.status")
        self.answer("reply.status", version="0", pid=1, epoch=1, seq=0, oldest=1, rounds=0)
        self.replay(1, [], next=1)
        for _ in ("events", "heartbeat"):
            assert self.events.poll(TIMEOUT * 1000), "no subscription"
            self.events.recv()

    def replay(self, start, seqs, next):
        assert self.expect("request.history.read")["from"] == start
        events = [["event.job.held", {"seq": seq, "job": "1"}] for seq in seqs]
        self.answer("reply.history", events=events, next=next)

    def close(self):
        self.context.destroy(linger=0)


def fake_host(berth):
    return contextlib.closing(FakeHost(berth))


def test_every_command_has_help_with_examples(berth):
    overview = berth.run("help").stdout
    assert re.findall(r"^  (\w+) ", overview, re.MULTILINE) == COMMANDS.split()
    for command in COMMANDS.split():
        text = berth.run(command, "--help").stdout
        assert text.startswith(f"Usage: berth {command} ") and f"berth {command}" in text.split("Examples:")[1]
        for verb in re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE):
            own = berth.run("help", command, verb).stdout
            assert own.startswith(f"Usage: berth {command} {verb} ") and own == berth.run(command, verb, "-h").stdout
    assert "\n  scale  " in berth.run("help", "plugin").stdout
    assert berth.run("help", "submit").stdout == berth.run("submit", "-h").stdout
    assert re.fullmatch(r"berth \d+\.\d+\.\d+\n", berth.run("--version").stdout)


@pytest.mark.parametrize(
    "line, cause",
    [
        ("launch", 'unknown command "launch"'),
        ("-o json jobs", "options come after it"),
        ("usage -o xml", "table, json or csv"),
        ("submit --idempotency-key \udce9 true", r'must be UTF-8, not "\xe9"'),
        ("jobs --bogus", "--bogus"),
        ("jobs -o xml", "table or json"),
        ("queues extra", 'unexpected argument "extra"'),
        ("wait", "a job id is needed"),
        ("cancel twelve", 'not "twelve"'),
        ("logs 1 2", "only one job"),
        ("hold 1 -q a", "not both"),
        ("priority 5", "a job id and a priority"),
        ("submit -q", "-q"),
        ("submit --pods 0 true", "--pods must be at least 1"),
        ("submit --copies 99999999999999999999 true", "out of range"),
        ("submit -r cpu=-1 true", "negative"),
        ("submit --time-limit 5 true", "--time-limit"),
        ("submit -f job.yaml true", "with -f"),
        ("apply", "-f FILE is needed"),
        ("delete pod x", 'unknown kind "pod"'),
        ("events nothing.", '"nothing."'),
        ("plan", "-f FILE or -c FILE"),
        ("plan -f x --now noon", "--now"),
        ("plugin stop x", 'expected load, unload, swap, shadow, scale, run, replica or new, not "stop"'),
        ("fleet", "expected status or request (see `berth help fleet`)"),
        ("plugin swap", "expected `berth plugin swap NAME [FILE]` (see `berth help plugin swap`)"),
        ("plugin unload x --set a=b", "unknown option --set"),
        ("key revoke x -o json", "unknown option -o"),
        ("serve --log-level loud", "must be one of debug"),
        ("serve queues.yaml", 'unexpected argument "queues.yaml"'),
        ("check -c a.cfg -c b.cfg", "only one berth.cfg"),
        ("delete -f a.yaml queue a", "not both"),
        ("submit --requests= true", "--requests must not be empty"),
        ("submit --queue= true", "--queue must not be empty"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_mistake(berth, line, cause):
    assert cause in refusal(berth, *line.split(), status=2)


@pytest.mark.parametrize("line", ["submit true", "wait 1", "logs -f 1", "cancel 1", "jobs -o json", "queues", "events"])
def test_a_client_without_a_host_says_so(berth, line):
    assert f"no host is running on {berth.state_dir}" in refusal(berth, *line.split())


def test_the_socket_of_a_killed_host_is_no_host(simulated):
    simulated.kill()
    assert "no host is running" in refusal(simulated, "jobs")


def test_the_state_directory_has_a_default_and_is_made_absolute(berth):
    home = berth.state_dir.parent
    unset = {"BERTH_STATE_DIR": "", "XDG_STATE_HOME": "", "HOME": str(home)}
    assert f"{home}/.local/state/berth " in refusal(berth, "jobs", env=unset)
    assert f"{home}/x/berth " in refusal(berth, "jobs", env={**unset, "XDG_STATE_HOME": f"{home}/x"})
    assert f"{home}/here " in refusal(berth, "jobs", cwd=home, env={"BERTH_STATE_DIR": "here"})


def test_a_failed_write_is_a_failure(simulated):
    for args in (["--version"], ["queues"], ["events", "--from", "1"], ["submit"]):
        with open("/dev/full", "w") as full:
            result = subprocess.run(
                [BINARY, *args], stdout=full, stderr=subprocess.PIPE, env=simulated.env, text=True, timeout=TIMEOUT
            )
        assert result.returncode == 1 and "cannot write to standard output" in result.stderr
    key = result.stderr.split()[-1]
    assert simulated.submit("--idempotency-key", key) == [job["id"] for job in simulated.json("jobs")]


def test_submit_describes_the_job_by_its_flags(simulated):
    (plain,) = simulated.submit("/bin/echo", "-n", "--pods")
    job = simulated.job(plain)
    assert (job["name"], job["queue"], job["priority"]) == ("echo", "default", 0)
    assert [(pods["name"], pods["count"], pods["requests"]) for pods in job["spec"]["pod_sets"]] == [
        ("main", 1, {"cpu": 1000})
    ]
    flags = "-q other -n lab -r memory=1Gi --pods 3 --copies 2 --priority -7 --time-limit 2h --grace 0 --name x --hold"
    jobs = simulated.json("jobs", *simulated.submit(*flags.split()))
    assert [(job["name"], job["queue"], job["priority"], job["held"]) for job in jobs] == [("x", "other", -7, True)] * 2
    spec = jobs[0]["spec"]
    assert (spec["namespace"], spec["time_limit"], spec["grace"]) == ("lab", 7_200_000, 0)
    assert (spec["pod_sets"][0]["count"], spec["pod_sets"][0]["requests"]) == (3, {"cpu": 1000, "memory": 1 << 30})


def test_submit_gives_its_ids_as_json(simulated):
    assert simulated.json("submit", "--copies", 2) == {"jobs": ["1", "2"], "warnings": []}


def test_one_f_takes_all_the_files_of_a_pattern(berth):
    files = [berth.write("f.yaml", [flavor()]), *(berth.write(f"{name}.yaml", team(name)) for name in "ab")]
    berth.run("check", "-f", *files)
    berth.serve("--executor", "simulated", "-f", *files)
    assert [queue["name"] for queue in berth.json("queues")] == ["a", "b"]
    berth.run("delete", "-f", *files)
    assert berth.json("queues") == []


def test_arguments_environment_and_directory_pass_unchanged(local):
    directory = local.tmp / os.fsdecode(b"caf\xe9")
    directory.mkdir()
    script = 'printf "%s|" "$@" "$ODD" "$(pwd)"'
    env = {"LC_ALL": "C", "ODD": os.fsdecode(b"\xfe=\n")}
    (job,) = local.submit("--", "sh", "-c", script, "sh", b"\xff", "é $x", "", "--", "-h", cwd=directory, env=env)
    local.run("wait", job)
    assert os.fsencode(local.run("logs", job).stdout) == b"\xff|\xc3\xa9 $x||--|-h|\xfe=\n|%s|" % bytes(directory)


def test_submit_and_apply_point_to_each_other(simulated):
    mixed = simulated.write("mixed.yaml", [cluster_queue("new"), workload("w", "default", {"cpu": 1})])
    assert "berth apply" in refusal(simulated, "submit", "-f", mixed)
    assert "berth submit" in refusal(simulated, "apply", "-f", mixed)
    assert simulated.json("jobs") == [] and len(simulated.json("queues")) == 2


def test_a_job_that_the_executor_cannot_run_is_refused_with_a_way_out_that_works(local):
    assert "as in `berth submit -- make test`" in refusal(local, "submit")
    assert "leave out --image" in refusal(local, "submit", "--image", "busybox", "true")
    job = workload("w", "default", {"cpu": 1})
    job["spec"]["podSets"][0]["template"]["spec"]["containers"][0] |= {"image": "busybox", "command": ["true"]}
    manifest = local.write("job.yaml", job)
    assert "pass --ignore-image" in refusal(local, "submit", "-f", manifest)
    local.run("wait", *local.submit("-f", manifest, "--ignore-image"))


def test_an_executor_that_is_not_built_in_is_refused_with_those_that_are(berth):
    assert "exec-local, exec-simulated, exec-slurm" in refusal(berth, "serve", "--executor", "slrum")


def test_flags_override_a_manifest(simulated):
    manifest = json.dumps(workload("w", "default", {"cpu": 1}, priority=3))
    (same,) = simulated.json("jobs", *simulated.submit("-f", "-", stdin=manifest))
    (moved,) = simulated.json("jobs", *simulated.submit("-f", "-", "-q", "other", "--priority", 9, stdin=manifest))
    assert [(job["queue"], job["priority"]) for job in (same, moved)] == [("default", 3), ("other", 9)]


def test_an_oversized_request_is_refused_before_it_is_sent(berth):
    jobs = [workload(f"w{i}", "default", {"cpu": 1}) for i in range(170)]
    assert "16 MiB" in refusal(berth, "submit", "-f", berth.write("jobs.json", jobs), "--name", "x" * 100_000)


def test_submit_repeats_its_key_to_a_host_that_returns(berth):
    with fake_host(berth) as first, background(berth, BINARY, "submit", "true") as submit:
        key = first.expect("request.job.submit")["key"]
        first.close()
        with fake_host(berth) as second:
            assert second.expect("request.job.submit")["key"] == key
            second.answer("reply.submitted", jobs=["41"], warnings=["take care"])
            assert (submit.wait(), submit.out(), submit.err()) == (0, "41\n", "berth: warning: take care\n")


def test_submit_says_how_to_retry_if_the_host_stays_away(berth):
    with fake_host(berth) as host, background(berth, BINARY, "submit", "true") as submit:
        key = host.expect("request.job.submit")["key"]
        host.close()
        assert submit.wait() == 1
        assert f"--idempotency-key {key}" in submit.err()


def test_wait_says_why_jobs_did_not_succeed(local):
    good, bad, cancelled = local.submit("true") + local.submit("sh", "-c", "exit 3") + local.submit("--hold", "true")
    local.run("cancel", cancelled)
    said = refusal(local, "wait", good, bad, cancelled, bad)
    assert re.search(rf"job {bad} failed: .*3", said) and f"job {cancelled} was cancelled" in said
    assert "2 of 3 jobs" in said
    assert local.run("wait", good).stderr == ""
    assert "999" in refusal(local, "wait", good, 999)


def test_jobs_and_wait_cope_with_more_than_a_page(simulated):
    ids = simulated.submit("--hold", "--copies", 10_000) + simulated.submit("--hold")
    assert [job["id"] for job in simulated.json("jobs")] == ids
    with background(simulated, BINARY, "wait", *ids) as waiting:
        simulated.run("cancel", *ids)
        assert waiting.wait() == 1
        assert "10001 of 10001 jobs" in waiting.err()


def test_followers_ride_out_a_restart(local):
    done, job = local.submit("false") + local.submit("sh", "-c", f"echo before; {UNTIL_GO}; echo after")
    with (
        background(local, BINARY, "wait", done, job) as waiting,
        background(local, BINARY, "logs", "--follow", job) as logs,
        background(local, BINARY, "events", "--from", "1") as events,
    ):
        local.until(lambda: waiting.err() and logs.lines() and events.lines(), "all three to have reached the host")
        local.kill()
        (local.tmp / "go").touch()
        local.serve()
        assert waiting.wait() == 1 and "1 of 2 jobs" in waiting.err()
        assert (logs.wait(), logs.out()) == (0, "before\nafter\n")
        history = local.history()
        local.until(lambda: len(events.lines()) >= len(history), "every event")
        assert [json.loads(line) for line in events.lines()][: len(history)] == history


@pytest.mark.parametrize("prefix", ["job.", "job.held"])
def test_events_fills_gaps_from_the_history(berth, prefix):
    with fake_host(berth) as host, background(berth, BINARY, "events", prefix) as events:
        host.greet_follower()
        for seq in (1, 1, 3):
            host.publish("event.job.held", seq=seq, prev=seq - 1, job="1")
        host.replay(2, [2, 3], next=4)
        host.publish("heartbeat", epoch=1, seq=4, prev={"event.job.held": 4})
        host.replay(4, [4], next=5)
        host.publish("heartbeat", epoch=1, seq=9, prev={"event.job.held": 9})
        host.expect("request.history.read")
        host.answer("reply.error", code="expired", message="event 5 has expired")
        assert events.wait() == 1 and "expired" in events.err()
        assert [json.loads(line)["seq"] for line in events.lines()] == [1, 2, 3, 4]


def test_events_prints_the_history_of_a_prefix(simulated):
    ids = simulated.submit("--copies", 2, "--duration", "1ms")
    simulated.run("wait", *ids)
    finished = simulated.history("event.job.finished")
    for prefix in ("event.job.fin", "job.finished"):
        assert list(map(json.loads, simulated.run("events", "--no-follow", prefix).stdout.splitlines())) == finished
    last = simulated.run("events", "--no-follow", "--from", finished[1]["seq"], "job.f").stdout
    assert json.loads(last) == finished[1]


def test_logs_labels_the_lines_of_several_pods(local):
    (job,) = local.submit("--pods", 2, "--", "sh", "-c", 'echo one; printf "rank $BERTH_RANK" >&2')
    local.run("wait", job)
    assert local.run("logs", job).stdout == "[0] one\n[0] rank 0\n[1] one\n[1] rank 1\n"
    assert local.run("logs", job, "--rank", 1).stdout == "one\nrank 1"
    assert "no rank 2" in refusal(local, "logs", job, "--rank", 2)
    assert "no attempt 2" in refusal(local, "logs", job, "--attempt", 2)


def test_logs_follows_a_pending_job_across_attempts(local):
    (job,) = local.submit("--hold", "sh", "-c", f"echo attempt $BERTH_ATTEMPT; {UNTIL_GO}")
    assert "no log yet" in local.run("logs", job).stderr
    with (
        background(local, BINARY, "logs", "-f", job) as every,
        background(local, BINARY, "logs", "-f", job, "--attempt", "1") as first,
    ):
        local.run("release", job)
        local.until(lambda: every.lines() and first.lines(), "the first attempt's output")
        local.run("hold", job)
        assert (first.wait(), first.out()) == (0, "attempt 1\n")
        (local.tmp / "go").touch()
        local.run("release", job)
        assert (every.wait(), every.out()) == (0, "attempt 1\nattempt 2\n")
    assert local.run("logs", job).stdout == "attempt 2\n"


def test_a_held_queue_keeps_its_jobs_waiting_and_says_why(simulated):
    simulated.run("hold", "-q", "default")
    (job,) = simulated.submit()
    assert re.search(rf"^{job} .* pending .*held", simulated.run("jobs").stdout, re.MULTILINE)
    assert simulated.json("jobs", "-q", "other") == []
    simulated.run("release", "-q", "default")
    simulated.until_state(job, "running")
    simulated.run("cancel", job)
    simulated.until_state(job, "cancelled")
    assert simulated.json("jobs") == [] and len(simulated.json("jobs", "--all")) == 1


@pytest.mark.parametrize("words", [["12"], ["-5"], ["--", "-5"]])
def test_priority_may_be_negative(simulated, words):
    ids = simulated.submit("--hold", "--copies", 2)
    simulated.run("priority", *ids, *words)
    assert [job["priority"] for job in simulated.json("jobs")] == [int(words[-1])] * 2


def test_queues_shows_the_tree_and_the_borrowing(simulated):
    simulated.until_state(simulated.submit("-q", "other", "-r", "cpu=5500m")[0], "running")
    shown = simulated.run("queues").stdout
    assert re.findall(r"^ {0,2}[a-z]\S*", shown, re.MULTILINE) == ["lab/", "  default", "  other"]
    assert re.search(r"other +0 +1 +\S+ +default +cpu +4 +5\.5 +1\.5 +2\.5\n", shown)
    assert [(queue["name"], queue["running"]) for queue in simulated.json("queues")] == [("default", 0), ("other", 1)]
    assert [queue["name"] for queue in simulated.json("queues", "--cohorts")] == ["lab", "default", "other"]


def test_plugins_lists_each_with_its_process(simulated):
    names = {"fair-share", "flavor-assigner", "preemptor", "placer", "exec-simulated"}
    assert {(each["name"], each["pid"]) for each in simulated.json("plugins")} == {(n, simulated.pid) for n in names}
    rows = [line.split(maxsplit=7) for line in simulated.run("plugins").stdout.splitlines()[1:]]
    assert {row[0] for row in rows} == names and {len(row) for row in rows} == {8}


def test_users_text_cannot_drive_the_terminal(berth):
    spec = {"namespace": "default", "pod_sets": [{"name": "main", "count": 1}]}
    job = {"queue": "q", "user": "u", "state": "pending", "priority": 0, "attempts": 0, "spec": spec}
    jobs = [{**job, "id": "1", "name": "\x1b[2J\n", "reason": "\x9b\u202e"}, {**job, "id": "2", "name": "日本"}]
    with fake_host(berth) as host, background(berth, BINARY, "jobs") as listing:
        host.expect("request.job.list")
        host.answer("reply.jobs", jobs=jobs, seq=1)
        assert listing.wait() == 0
        _, first, second = listing.lines()
    assert first.startswith(r"1   \x1b[2J\x0a  q") and first.endswith(r"\xc2\x9b\xe2\x80\xae")
    assert second.startswith("2   日本         q")
    assert r'"\x1b[2J\xff"' in refusal(berth, b"\x1b[2J\xff", status=2)


def test_objects_are_applied_and_deleted(simulated):
    files = [simulated.write(f"{name}.yaml", [cluster_queue(name), local_queue("in", name, name)]) for name in "ab"]
    simulated.run("apply", "-f", *files)
    assert [queue["name"] for queue in simulated.json("queues")] == ["a", "b", "default", "other"]
    simulated.run("delete", "-f", files[0])
    simulated.run("delete", "local-queue", "-n", "b", "in")
    simulated.run("delete", "ClusterQueue", "b")
    assert [queue["name"] for queue in simulated.json("queues")] == ["default", "other"]
    assert '"b"' in refusal(simulated, "delete", "queue", "b")


def test_what_has_jobs_is_not_deleted_and_takes_nothing_with_it(simulated):
    (job,) = simulated.submit("-q", "other", "--hold")
    for kind in ("queue", "local-queue"):
        assert f'{kind} "other" still has jobs' in refusal(simulated, "delete", kind, "default", "other")
    simulated.run("cancel", job)
    for kind in ("local-queue", "queue"):
        simulated.run("delete", kind, "default", "other", "other")
    assert simulated.json("queues") == []


def test_a_dry_run_refuses_what_is_too_large_to_submit(simulated):
    for more in ([], ["--dry-run"]):
        assert "at most 100000 jobs" in refusal(simulated, "submit", "--copies", 100_001, *more)


def test_plan_prints_its_decisions_in_both_forms(berth):
    manifests = [
        flavor(),
        *team("a", cohort="lab"),
        *team("b", cohort="lab", preemption={"reclaimWithinCohort": "Any"}),
        workload("borrower", "a", {"cpu": 8}, running=True),
        workload("owner", "b", {"cpu": 2}, count=2),
    ]
    plan = berth.plan(manifests)
    pod_sets = [{"name": "main", "count": 2, "flavors": {"cpu": "default"}, "nodes": [], "devices": []}]
    assert plan["admitted"] == [{"job": "default/owner", "queue": "b", "podSets": pod_sets}]
    assert plan["preempted"] == [{"job": "default/borrower", "by": "default/owner", "reason": "InCohortReclamation"}]
    assert [(each["job"], bool(each["reasons"])) for each in plan["pending"]] == [("default/borrower", True)]
    shares = [(queue["name"], queue["cohort"], queue["share"] > 0) for queue in plan["queues"]]
    assert shares == [("lab", True, False), ("a", False, True), ("b", False, False)]
    rows = [line.split()[:2] for line in berth.run("plan", "-f", berth.write("m.yaml", manifests)).stdout.splitlines()]
    assert [decision for _, decision in rows[1:]] == ["admitted", "preempted", "pending"]


def test_plan_names_the_node_and_the_gpus_of_each_pod(berth):
    manifests = [flavor(), *team("a", {"gpu": 8}), node("n1", {"gpu": 2}), node("n2", {"gpu": 2})]
    manifests.append(workload("gang", "a", {"gpu": 2}, count=2))
    (pod_set,) = berth.plan(manifests)["admitted"][0]["podSets"]
    assert (pod_set["nodes"], pod_set["devices"]) == (["n1", "n2"], [[0, 1], [0, 1]])
    assert ", on n1,n2\n" in berth.run("plan", "-f", berth.write("m.yaml", manifests)).stdout


def test_nodes_are_applied_listed_drained_lost_and_deleted(berth):
    berth.serve("--executor", "simulated", "-f", berth.write("q.yaml", [flavor(), *team("default", {"gpu": 8})]))
    berth.run("apply", "-f", berth.write("nodes.yaml", [node("n1", {"gpu": 2}), node("n2", {"gpu": 2})]))
    berth.run("nodes", "drain", "n1")
    (id,) = berth.submit("-r", "gpu=0.25")
    berth.until_state(id, "running")
    shown = berth.run("nodes").stdout
    assert re.search(r"n1 +drained +default +0 +gpu=0/2 +0 0 +-\nn2 +ready +default +1 +gpu=0\.25/2 +0\.25 0 ", shown)
    assert re.search(r"gpu=0\.25 +n2\n", berth.run("jobs").stdout)
    berth.run("nodes", "lost", "n2")
    berth.until_state(id, "pending")
    berth.run("nodes", "resume", "n1")
    berth.until_state(id, "running")
    berth.run("delete", "node", "n2")
    assert [(each["name"], each["state"], each["jobs"]) for each in berth.json("nodes")] == [("n1", "ready", [id])]
    assert '"n2"' in refusal(berth, "nodes", "drain", "n2")
    assert "drain, resume and lost" in refusal(berth, "nodes", "stop", "n1", status=2)


def test_submit_says_where_a_job_may_run(simulated):
    flags = ["--non-preemptible", "--require-topology", "rack", "--selector", "zone=a", "--selector", "zone=b"]
    spec = simulated.job(*simulated.submit(*flags, "--tolerate", "spot", "--tolerate", "team=x"))["spec"]
    assert (spec["non_preemptible"], spec["topology"], spec["topology_required"]) == (True, "rack", True)
    (pods,) = spec["pod_sets"]
    assert pods["node_selector"] == {"zone": "b"}
    assert [(each["key"], each["operator"]) for each in pods["tolerations"]] == [("spot", "Exists"), ("team", "Equal")]
    assert "KEY=VALUE" in refusal(simulated, "submit", "--selector", "zone", status=2)
    assert "not both" in refusal(simulated, "submit", "--require-topology", "a", "--prefer-topology", "b", status=2)


def test_a_tree_without_nodes_or_maxima_shows_as_unlimited(berth):
    tree = "partitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n    - name: a\n"
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", tree))
    assert re.search(r"root/ .* cpu +unlimited +0 +0 +unlimited\n", berth.run("queues").stdout)
