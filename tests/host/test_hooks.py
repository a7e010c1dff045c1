"""Labels, the example hooks, how hooks compose, and what a bad one can harm."""

import os
import signal
import subprocess

import pytest
from background import background
from harness import (BINARY, BUILD, ROOT, annotated, ask, flavor, local_queue, node, receive, skip_to, team, wire,
                     workload)

MOODY = BUILD / "tests" / "moody.so"
EXAMPLES = "require_project earliest_deadline cheapest_flavor spare_near_end avoid_hot_racks wait_for_licence".split()
EVICTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}
ZONES = [node(f"n{zone}", {"cpu": 2}, {"zone": zone, "rack": zone}) for zone in "abc"]


@pytest.fixture(scope="module")
def hook(tmp_path_factory):
    """Makes the entry in berth.cfg of an example."""
    folder = tmp_path_factory.mktemp("hooks")
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{ROOT}/include", f"-I{BUILD}/include"]
    library = [f"-L{BUILD}/lib", "-lberth", f"-Wl,-rpath,{BUILD}/lib"]

    def path(example):
        built = MOODY if example == "moody" else folder / f"{example}.so"
        if not built.exists():
            subprocess.run(["cc", *flags, ROOT / f"examples/{example}.c", *library, "-o", built], check=True)
        return built

    def entry(example, name=None, runs="process", **settings):
        given = " ".join(f'{key} = "{value}";' for key, value in settings.items())
        return f'{{ name = "{name or example}"; path = "{path(example)}"; runs = "{runs}"; settings = {{ {given} }}; }}'

    entry.path = path
    return entry


def config(berth, *hooks, more=""):
    return berth.write("berth.cfg", f"{more} plugins = ({', '.join(hooks)});")


def serve(berth, *hooks, objects=None, more="", flags=()):
    manifests = berth.write("all.yaml", [flavor(), *(objects or team("default"))])
    berth.serve("--executor", "simulated", "-f", manifests, "-c", config(berth, *hooks, more=more), *flags)


def until_reason(berth, job, text):
    berth.until(lambda: text in (berth.job(job).get("reason") or ""), f"the reason {text!r}")


def notes(berth, job):
    return "\n".join(berth.ask("request.job.explain", {"job": job})["notes"])


def node_of(berth, job):
    return berth.until_state(job, "running")["pod_sets"][0]["places"][0]["node"]


def labelled(manifest, **labels):
    return {**manifest, "metadata": {**manifest["metadata"], "labels": labels}}


def pid_of(berth, name):
    return next(plugin["pid"] for plugin in berth.json("plugins") if plugin["name"] == name)


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_is_short(example):
    assert len((ROOT / f"examples/{example}.c").read_text().splitlines()) < 40


def test_labels_are_shown_filtered_published_and_kept(berth):
    serve(berth)
    first, twin = berth.submit("--label", "project=x", "--annotation", "why=a b", "--copies", 2)
    manifest = annotated(labelled(workload("w", "default", {"cpu": 1}), project="y"), note="n", huge="x" * 2000)
    [second] = berth.submit("-f", berth.write("job.yaml", [manifest]), "-l", "team=t")
    berth.submit()
    assert berth.history("event.job.submitted")[0]["labels"] == {"project": "x"}
    berth.stop()
    serve(berth)
    shown = [(job["id"], job["labels"], job["annotations"]) for job in berth.json("jobs", "--label", "project")]
    assert shown == [
        (first, {"project": "x"}, {"why": "a b"}),
        (twin, {"project": "x"}, {"why": "a b"}),
        (second, {"project": "y", "team": "t"}, {"note": "n"}),
    ]
    assert [job["id"] for job in berth.json("jobs", "-l", "project=y", "-l", "team")] == [second]


def test_labels_have_limits(berth):
    serve(berth)
    for flags, error in [
        (["-l", "a b=c"], 'bad label name "a b"'),
        (["-l", "a=" + "x" * 254], "at most 253 bytes"),
        ([f"--label=k{i}=v" for i in range(65)], "at most 64 labels"),
        ([f"--annotation=k{i}={'x' * 9000}" for i in range(2)], "at most 16 KiB"),
        (["-l", "bare"], "--label must be KEY=VALUE"),
    ]:
        assert error in berth.run("submit", *flags, check=False).stderr
    assert not berth.json("jobs")


@pytest.mark.parametrize("runs", ["host", "process"])
def test_a_submit_hook_refuses_with_its_message(berth, hook, runs):
    serve(berth, hook("require_project", runs=runs))
    for flags in ([], ["--dry-run"]):
        result = berth.run("submit", *flags, check=False)
        assert result.returncode == 1 and 'hook "require_project" refuses it' in result.stderr
        assert "please name a project" in result.stderr
    assert berth.submit("-l", "project=x") == ["1"]


def test_submit_hooks_see_each_others_changes_in_the_order_of_their_names(berth, hook):
    serve(berth, hook("require_project", "b"), hook("require_project", "a", default="misc"))
    assert berth.job(*berth.submit())["labels"] == {"project": "misc"}


def test_a_plan_and_a_simulation_heed_a_submit_hook(berth, hook):
    cfg = config(berth, hook("require_project"), more='queues = ({ name = "default"; quota = "cpu=1"; });')
    jobs = berth.write("jobs.yaml", [local_queue("default", "default"), workload("w", "default", {"cpu": 1})])
    assert "please name a project" in berth.run("plan", "-c", cfg, "-f", jobs, check=False).stderr
    result = berth.run("simulate", "-c", cfg, "--trace", berth.write("jobs.csv", "submit,duration\n0,10\n5,10\n"))
    assert "jobs that hooks have refused: 2" in result.stderr


@pytest.mark.parametrize("runs", ["host", "process"])
def test_the_earliest_deadline_goes_first_within_a_priority(berth, hook, runs):
    jobs = [workload("none", "default", {"cpu": 1})]
    jobs += [labelled(workload(f"in-{span}", "default", {"cpu": 1}), deadline=span) for span in ("9h", "1h", "5h")]
    jobs += [workload("urgent", "default", {"cpu": 1}, priority=1)]
    plan = berth.plan([flavor(), *team("default"), *jobs], "-c", config(berth, hook("earliest_deadline", runs=runs)))
    assert [each["job"][8:] for each in plan["admitted"]] == ["urgent", "in-1h", "in-5h", "in-9h"]


def test_a_hook_that_is_loaded_orders_the_jobs_that_wait_and_one_that_is_unloaded_does_not(berth, hook):
    serve(berth, objects=team("default", {"cpu": 1}))
    [running] = berth.submit()
    berth.until_state(running, "running")
    late, soon, sooner = (berth.submit("-l", f"deadline={span}")[0] for span in ("9h", "2h", "1h"))
    berth.run("plugin", "load", hook.path("earliest_deadline"))
    berth.until(lambda: berth.job(sooner)["rulings"], "a ruling")
    assert 'hook "earliest-deadline" sets its place in line' in notes(berth, late)
    berth.run("cancel", running)
    berth.until_state(sooner, "running")
    berth.run("plugin", "unload", "earliest-deadline")
    berth.until(lambda: not berth.job(soon)["rulings"], "the ruling to be void")
    berth.run("cancel", sooner)
    berth.until_state(late, "running")


def test_the_cheapest_flavor_is_tried_first(berth, hook):
    prices = {"dear": "9", "cheap": "0.5", "fair": "2"}
    queue, local = team("default")
    [group] = queue["spec"]["resourceGroups"]
    group["flavors"] = [{"name": name, "resources": [{"name": "cpu", "nominalQuota": 2}]} for name in prices]
    flavors = [flavor(name, nodeLabels={"price": price}) for name, price in prices.items()]
    jobs = [workload(f"w{i}", "default", {"cpu": 1}) for i in range(5)]
    plan = berth.plan([*flavors, queue, local, *jobs], "-c", config(berth, hook("cheapest_flavor")))
    chosen = [each["podSets"][0]["flavors"]["cpu"] for each in plan["admitted"]]
    assert chosen == ["cheap", "cheap", "fair", "fair", "dear"]


@pytest.mark.parametrize("arrival, evictions", [(2900, 1), (3100, 0)])
def test_a_job_is_spared_once_it_is_near_its_end(berth, hook, arrival, evictions):
    queues = berth.write("queues.yaml", [flavor(), *team("default", {"cpu": 1}, **EVICTS)])
    trace = berth.write("jobs.csv", f"submit,duration,time_limit,priority\n0,3500,3600,0\n{arrival},10,60,5\n")
    report = berth.json("simulate", "-c", config(berth, hook("spare_near_end")), "-f", queues, "--trace", trace)
    assert report["evictions"]["all"]["count"] == evictions and report["jobs"]["succeeded"] == 2


@pytest.mark.parametrize("nodes", [[], [node("n", {"cpu": 3})]], ids=["quota", "nodes"])
def test_victims_go_by_their_cost_and_the_spared_stay(berth, hook, nodes):
    serve(berth, hook("moody"), objects=[*team("default", {"cpu": 3}, **EVICTS), *nodes])
    jobs = [berth.submit("-l", f"mood={mood}")[0] for mood in ("cheap", "dear", "spared")]
    for job in jobs:
        berth.until_state(job, "running")
    berth.until(lambda: [each["cost"] for each in berth.job(jobs[1])["rulings"]] == [1], "the cost")
    for _ in range(2):
        berth.until_state(*berth.submit("--priority", 5), "running")
    [third] = berth.submit("--priority", 5)
    assert f'hook "moody" spares job {jobs[2]}' in notes(berth, third)
    assert [event["job"] for event in berth.history("event.job.evicted")] == jobs[:2]


def test_hot_racks_are_closed_and_warm_ones_avoided_until_they_cool(berth, hook):
    readings = berth.write("racks.txt", "a 45\nb 30\nc 20\n")
    hot = hook("avoid_hot_racks", readings=readings, every="100ms")
    serve(berth, hot, objects=[*team("default", {"cpu": 6}), *ZONES])
    assert [node_of(berth, *berth.submit("-r", "cpu=2")) for _ in range(2)] == ["nc", "nb"]
    [waiting] = berth.submit()
    assert 'hook "avoid_hot_racks" has closed node na: rack a is too hot' in notes(berth, waiting)
    berth.stop()
    serve(berth, hot, objects=[*team("default", {"cpu": 6}), *ZONES])
    assert berth.job(waiting)["state"] == "pending"
    os.replace(berth.write("new.txt", "a 25\n"), readings)
    assert node_of(berth, waiting) == "na"


def test_a_job_keeps_to_the_nodes_that_a_hook_requires_and_leans_to_those_that_it_prefers(berth, hook):
    serve(berth, hook("moody"), objects=[*team("default", {"cpu": 6}), *ZONES])
    likes = [node_of(berth, *berth.submit("-r", "cpu=2", "-l", "mood=x", "-l", "likes=c")) for _ in range(2)]
    assert likes == ["nc", "na"]
    [picky] = berth.submit("-l", "mood=x", "-l", "needs=c")
    berth.until(lambda: 'hook "moody" limits the nodes' in notes(berth, picky), "the ruling")
    assert node_of(berth, *berth.submit()) == "nb" and berth.job(picky)["state"] == "pending"
    berth.run("cancel", "1")
    assert node_of(berth, picky) == "nc"


def test_a_job_waits_for_its_licence_even_across_a_restart(berth, hook):
    gate = hook("wait_for_licence", grants=berth.tmp / "grants", every="100ms")
    serve(berth, gate)
    [job] = berth.submit("-l", "licence=cad")
    berth.until_state(*berth.submit(), "running")
    until_reason(berth, job, 'waiting at gate "wait_for_licence": no licence for cad')
    berth.stop()
    serve(berth, gate)
    assert berth.job(job)["state"] == "provisioning"
    berth.write(f"grants/{job}.cad", "")
    berth.until_state(job, "running")
    assert "no licence has a slash" in berth.until_state(*berth.submit("-l", "licence=a/b"), "failed")["reason"]


def test_a_hook_that_has_merely_joined_keeps_its_gate_shut_across_a_restart(berth, hook):
    serve(berth)
    with background(berth, BINARY, "plugin", "run", hook.path("wait_for_licence")):
        berth.until(lambda: berth.history("event.hook."), "the hook to join")
        [job] = berth.submit("-l", "licence=cad")
        until_reason(berth, job, "no licence for cad")
    berth.stop()
    serve(berth)
    berth.until_state(*berth.submit(), "running")
    assert berth.job(job)["state"] == "provisioning"
    berth.run("plugin", "unload", "wait-for-licence")
    berth.until_state(job, "running")


PYTHON_GATE = """import berth


class Licence(berth.GateHook):
    name = "licence"

    def gate(self, job):
        return "no licence for cad"
"""


@pytest.mark.parametrize("name", ["licence.so", "licence.py"])
def test_a_loaded_hook_whose_file_is_gone_stays_in_force_until_it_is_unloaded(berth, hook, name):
    serve(berth)
    file = berth.tmp / name
    file.write_bytes(hook.path("wait_for_licence").read_bytes() if name.endswith(".so") else PYTHON_GATE.encode())
    berth.run("plugin", "load", file)
    [job] = berth.submit("-l", "licence=cad")
    until_reason(berth, job, "no licence for cad")
    berth.stop()
    file.unlink()
    serve(berth)
    until_reason(berth, job, "gate")
    [absent] = [each["name"] for each in berth.json("plugins") if each["health"] == "absent"]
    assert berth.job(job)["state"] == "provisioning"
    berth.run("plugin", "unload", absent)
    berth.until_state(job, "running")


def test_admission_checks_are_gates_that_must_all_open(berth):
    serve(berth, objects=team("default", admissionChecksStrategy={"admissionChecks": [{"name": "a"}, {"name": "b"}]}))
    [job] = berth.submit()
    until_reason(berth, job, 'waiting at gate "a"')
    assert "not waiting at a gate" in berth.run("release", "--gate", "c", job, check=False).stderr
    berth.run("release", "--gate", "a", job)
    assert 'waiting at gate "b"' in berth.job(job)["reason"]
    berth.run("release", "--gate", "b", job)
    berth.until_state(job, "running")


def test_a_hook_that_fails_or_crashes_on_a_job_holds_up_only_that_job(berth, hook):
    serve(berth, hook("moody"))
    moods = ["fail", "crash", "refuse", "fine"]
    manifests = [labelled(workload(mood, "default", {"cpu": 1}), mood=mood) for mood in moods]
    fails, crashes, refused, fine = berth.submit("-f", berth.write("jobs.yaml", manifests))
    berth.until_state(fine, "running")
    assert berth.until_state(refused, "failed")["reason"] == 'hook "moody" refuses it: never'
    until_reason(berth, fails, 'waiting for hook "moody": not in the mood')
    until_reason(berth, crashes, 'waiting for hook "moody": it is off the bus')
    berth.run("plugin", "unload", "moody")
    berth.until_state(fails, "running")
    berth.until_state(crashes, "running")


def test_jobs_go_on_without_the_advice_of_a_hung_hook_but_none_gets_past_a_hung_submit_hook(berth, hook):
    serve(berth, hook("earliest_deadline"), hook("require_project"), more='round_timeout = "2s";')
    advisor, warden = pid_of(berth, "earliest_deadline"), pid_of(berth, "require_project")
    os.kill(advisor, signal.SIGSTOP)
    job = berth.until_state(*berth.submit("-l", "project=x", "-l", "deadline=1h"), "running")
    assert "it does not answer in time" in job["rulings"][0]["error"]
    assert [plugin["name"] for plugin in berth.json("plugins") if plugin.get("fault")] == ["earliest_deadline"]
    os.kill(advisor, signal.SIGCONT)
    os.kill(warden, signal.SIGSTOP)
    result = berth.run("submit", "-l", "project=x", check=False)
    os.kill(warden, signal.SIGCONT)
    assert result.returncode == 1 and 'hook "require_project" must see every submission' in result.stderr
    assert len(berth.json("jobs")) == 1


def test_a_hook_on_a_plain_socket_rules_only_within_its_say_and_may_change_its_mind(berth):
    serve(berth)
    socket = berth.dealer()
    ask(socket, "request.plugin.join", name="outside", kind="decides", hook={"gate": True})
    ask(socket, "request.plugin.ready")
    berth.until(lambda: berth.history("event.hook.changed"), "the hook to be in force")
    [job] = berth.submit()
    question = skip_to(socket, "hook.rule")[1]
    assert [(each["job"], each["state"]) for each in question["jobs"]] == [(job, "provisioning")]
    assert "one ruling for each" in ask(socket, "request.hook.rule", question=question["question"])[1]["message"]
    ask(socket, "request.hook.rule", jobs=[{"job": job, "gate": "soon", "spared": True}])
    ask(socket, "request.hook.rule", jobs=[{"job": job, "attempt": 7}])
    [ruling] = berth.job(job)["rulings"]
    assert ruling["gate"] == "soon" and not ruling["spared"]
    ask(socket, "request.hook.rule", jobs=[{"job": job}])
    berth.until_state(job, "running")


def test_a_gate_stays_closed_when_its_hook_changes_or_leaves_until_that_is_unloaded(berth):
    serve(berth)
    socket = berth.dealer()
    for count, say in enumerate([{"gate": True}, {"gate": True, "victim": True}], 1):
        ask(socket, "request.plugin.join", name="outside", kind="decides", hook=say)
        ask(socket, "request.plugin.ready")
        berth.until(lambda: len(berth.history("event.hook.changed")) == count, "the hook to be in force")
        until_reason(berth, *berth.submit(), 'waiting at gate "outside"')
    socket.close()
    until_reason(berth, "1", "it is off the bus")
    berth.run("plugin", "unload", "outside")
    berth.until_state("1", "running")


def test_stages_that_start_from_a_snapshot_heed_the_rulings_in_it(berth, hook):
    hooks = hook("moody"), hook("earliest_deadline")
    hooks += (hook("avoid_hot_racks", readings=berth.write("racks.txt", "a 45\n")),)
    options = {"objects": [*team("default", {"cpu": 6}), *ZONES], "more": "snapshot_events = 5;"}
    serve(berth, *hooks, **options)
    berth.run("hold", "-q", "default")
    late, picky, soon = (
        berth.submit("-r", "cpu=2", *flags.split())[0]
        for flags in ("-l deadline=9h", "-l deadline=2h -l mood=x -l needs=b", "-l deadline=3h")
    )
    berth.until(lambda: not any("hook" in job["reason"] for job in berth.json("jobs")), "the rulings")
    berth.stop()
    serve(berth, *hooks, **options, flags=["--isolate"])
    berth.run("release", "-q", "default")
    assert [node_of(berth, picky), node_of(berth, soon), berth.job(late)["state"]] == ["nb", "nc", "pending"]


def submit_hook(berth):
    """The plain socket of a submit hook."""
    socket = berth.dealer()
    ask(socket, "request.plugin.join", name="outside", kind="decides", hook={"submit": True})
    ask(socket, "request.plugin.ready")
    berth.until(lambda: berth.history("event.hook.changed"), "the hook to be in force")
    return socket


def start_submitting(berth, **more):
    client = berth.dealer()
    spec = {"namespace": "default", "queue": "default", "pod_sets": [{"name": "main", "count": 1}]}
    wire.send(client, "request.job.submit", {"submissions": [{"name": "job", "spec": spec}], **more})
    return client


def amend(socket, amendment):
    question = skip_to(socket, "hook.submit")[1]["question"]
    return ask(socket, "request.hook.amend", question=question, amendments=[amendment])[0]


def test_a_repeated_submission_gets_its_ids_while_a_submit_hook_is_away(berth):
    serve(berth)
    socket, client = submit_hook(berth), start_submitting(berth, key="once")
    amend(socket, {})
    jobs = receive(client)[1]["jobs"]
    socket.close()
    assert receive(start_submitting(berth, key="new"))[1]["code"] == "unavailable"
    assert receive(start_submitting(berth, key="once"))[1].get("jobs") == jobs


def test_a_submission_that_a_hook_has_not_answered_goes_to_the_one_swapped_in(berth, hook):
    serve(berth, hook("require_project", default="old"), more='round_timeout = "1h"; plugin_timeout = "1h";')
    old = pid_of(berth, "require_project")
    os.kill(old, signal.SIGSTOP)
    client = start_submitting(berth)
    berth.run("plugin", "swap", "require_project", hook.path("require_project"), "--set", "default=new")
    answer = receive(client)[1]
    os.kill(old, signal.SIGKILL)
    assert berth.job(*answer["jobs"])["labels"] == {"project": "new"}


def test_an_answer_that_cannot_be_read_fails_only_its_own_submission(berth):
    serve(berth, more='round_timeout = "1h";')
    socket, first = submit_hook(berth), start_submitting(berth)
    assert amend(socket, {"refusal": 3}) == "reply.error"
    assert "amendments[0].refusal must be text" in receive(first)[1]["message"]
    second = start_submitting(berth)
    amend(socket, {})
    assert receive(second)[0] == "reply.submitted"


def test_a_ruling_that_cannot_be_read_is_the_reason_of_its_job(berth):
    serve(berth, more='round_timeout = "1h";')
    socket = berth.dealer()
    ask(socket, "request.plugin.join", name="outside", kind="decides", hook={"gate": True})
    ask(socket, "request.plugin.ready")
    berth.until(lambda: berth.history("event.hook.changed"), "the hook to be in force")
    [job] = berth.submit()
    question = skip_to(socket, "hook.rule")[1]["question"]
    ask(socket, "request.hook.rule", question=question, jobs=[{"job": job, "gate": True}])
    until_reason(berth, job, "jobs[0].gate must be text")
