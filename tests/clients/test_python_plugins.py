"""Stages and executors that are Python files, wherever a library can go."""

import os
import signal

import pytest
from background import background
from harness import BINARY, TIMEOUT, flavor, node, team, workload

CLUSTER = [flavor(), *team("default", {"cpu": 8}), node("n1", {"cpu": 4}), node("n2", {"cpu": 4})]
PLACER = '''
import berth

class Onto(berth.Placer):
    settings = ("node", "most")
    node, most = "n2", 4

    def place(self, admissions, jobs):
        print("placing")
        for admission, job in zip(admissions, jobs):
            if job.name == "poison":
                raise RuntimeError("I cannot place that")
            admission.pod_sets[0].places[0].node = self.node
'''
EXECUTOR = '''
import os, pathlib, berth

class Files(berth.Executor):
    name = "exec-files"
    interval = 0.02

    def launch(self, attempt):
        [word] = self.record(attempt).commands[0].argv
        if word == "broken":
            raise OSError("no such program")
        with open(f"{attempt.job}.starts", "a") as starts:
            print(word, file=starts)

    def poll(self, attempt):
        end = pathlib.Path(f"{attempt.job}.end")
        return int(end.read_text()) if end.exists() and end.read_text() else None

    def halt(self, attempt):
        pathlib.Path(f"{attempt.job}.halted").touch()
        return True
'''
DIARY = '''
import os, berth

class Diary(berth.Plugin):
    interval = 0.02

    def note(self, word):
        with open("diary", "a") as diary:
            print(os.getpid(), word, file=diary)

    def start(self): self.note("start")
    def tick(self): self.note("tick")
    def stop(self): self.note("stop")
'''


def diary(berth):
    return [line.split() for line in (berth.tmp / "diary").read_text().splitlines()]


def serve(berth, config="", executor="simulated"):
    berth.serve("--executor", executor, "-f", berth.write("all.yaml", CLUSTER), "-c", berth.write("berth.cfg", config))


def configured(berth, text=PLACER, more=""):
    return f'plugins = ({{ name = "placer"; path = "{berth.write("onto.py", text)}"; {more} }});'


def node_of(berth, *args):
    [job] = berth.submit("-r", "cpu=100m", *args)
    return berth.until_state(job, "running")["pod_sets"][0]["places"][0]["node"]


def replicas(berth, name):
    return [plugin for plugin in berth.json("plugins") if plugin["name"] == name]


def test_a_stage_is_configured_and_gets_a_process_even_if_told_to_run_in_the_host(berth):
    serve(berth, configured(berth, more='runs = "host";'))
    assert node_of(berth) == "n2"
    [placer] = replicas(berth, "placer")
    assert placer["pid"] != berth.pid
    os.kill(placer["pid"], signal.SIGKILL)
    assert node_of(berth) == "n2"


def test_a_stage_is_shadowed_promoted_and_given_settings(berth):
    serve(berth)
    berth.run("plugin", "shadow", "placer", berth.write("onto.py", PLACER))
    assert node_of(berth) == "n1"
    berth.until(lambda: berth.ask("request.shadow.read", {"name": "placer"}).get("differing"), "the shadow to differ")
    berth.run("plugin", "swap", "placer")
    assert node_of(berth) == "n2"
    refusal = berth.run("plugin", "swap", "placer", "onto.py", "--set", "most=many", check=False)
    assert 'setting "most": "many" is not an integer' in refusal.stderr
    berth.run("plugin", "swap", "placer", "onto.py", "--set", "node=n1")
    assert node_of(berth) == "n1"


def test_a_shadow_sees_the_state_of_the_round_although_the_host_has_moved_on(berth):
    serve(berth)
    jobs = berth.submit("-r", "cpu=1")
    berth.until_state(jobs[0], "running")
    berth.run("plugin", "shadow", "placer", berth.write("witness.py", """
import berth

class Witness(berth.Placer):
    def place(self, admissions, jobs):
        used = sum(each.used.get("cpu", 0) for each in self.host.nodes())
        print("saw", jobs[0].id, jobs[0].state, used, self.host.status().seq > 0, flush=True)
"""))
    for used in (1000, 2000, 3000):
        [job] = berth.submit("-r", "cpu=1")
        berth.until(lambda: f"saw {job} " in berth.log(), "the shadow's turn")
        assert f"saw {job} pending {used} True" in berth.log()
    berth.until(lambda: berth.ask("request.shadow.read", {"name": "placer"}).get("answers", 0) >= 3, "the report")
    assert not berth.ask("request.shadow.read", {"name": "placer"}).get("differing")


@pytest.mark.parametrize("given, cause", [("nonsense\n", "expected a topic and a size"),
                                          ("no.such 0\n", "no such topic"), ("state.batch 9\nab", "cut short")])
def test_a_replica_names_what_is_wrong_with_its_input(berth, given, cause):
    assert cause in berth.run("plugin", "replica", stdin=given, check=False).stderr


def test_a_job_that_a_placer_fails_on_keeps_its_place_and_the_log_has_the_line(berth):
    serve(berth, configured(berth))
    [poison] = berth.client().submit(name="poison")
    assert berth.until_state(poison, "running")["pod_sets"][0]["places"][0]["node"] == "n1"
    assert "onto.py:12: RuntimeError: I cannot place that" in berth.log()
    assert node_of(berth) == "n2"


def test_a_job_without_a_key_is_set_aside_and_the_order_stays(berth):
    berth.write("ranked.py", """
import berth

class Ranked(berth.Order):
    def key(self, job):
        return int(job.labels["rank"])
""")
    serve(berth, 'plugins = ({ name = "fair-share"; path = "ranked.py"; });')
    [poison], [job] = berth.submit("-l", "rank=x"), berth.submit("-l", "rank=1")
    berth.until_state(job, "running")
    assert not replicas(berth, "fair-share-fallback")
    assert "set aside" in (reason := berth.job(poison)["reason"]) and "ranked.py:6: ValueError" in reason


def test_plan_and_simulate_run_it(berth):
    config = berth.write("berth.cfg", configured(berth))
    manifests = berth.write("all.yaml", [*CLUSTER, workload("one", "default", {"cpu": 1})])
    plan = str(berth.json("plan", "-c", config, "-f", manifests))
    assert "n2" in plan and "n1" not in plan
    trace = berth.write("jobs.swf", "1 0 0 60 1 -1 -1 1 60 -1 1 1 1 1 1 1 -1 -1\n")
    assert "placing" in berth.run("simulate", "-c", berth.write("simulated.cfg", configured(berth)),
                                  "-f", berth.write("cluster.yaml", CLUSTER), "--trace", trace).stderr


@pytest.mark.parametrize("text, error", [
    ("import berth\n\nclass Bad(berth.Placer:\n", "onto.py:3: SyntaxError"),
    ("import berth, json\njson.loads('{')\n", "onto.py:2: JSONDecodeError"),
    ("import berth\n", "it must define one subclass of berth.Plugin"),
    ("import berth\nclass Bad(berth.Placer): pass\n", "class Bad lacks the method place"),
])
def test_an_error_in_the_file_is_reported_with_its_line(berth, text, error):
    config = berth.write("berth.cfg", configured(berth, text))
    for command in ("check", "-c", config), ("plugin", "load", "onto.py"), ("serve", "-c", config):
        result = berth.run(*command, check=False)
        assert result.returncode == 1 and error in result.stderr, command


def test_check_finds_a_wrong_setting_and_a_missing_interpreter(berth):
    config = berth.write("berth.cfg", configured(berth, more='settings = { nod = "n1"; };'))
    assert 'no setting "nod" (its settings: node, most)' in berth.run("check", "-c", config, check=False).stderr
    config = berth.write("berth.cfg", configured(berth))
    berth.run("check", "-c", config)
    assert "cannot start /none" in berth.run("check", "-c", config, check=False, env={"BERTH_PYTHON": "/none"}).stderr


def test_an_executor_starts_ends_and_stops_jobs_and_a_standby_takes_them_over(berth):
    path = berth.write("files.py", EXECUTOR)
    plugins = f'plugins = ({{ name = "exec-files"; path = "{path}"; replicas = 2; }});'
    serve(berth, f"max_failed_starts = 1; {plugins}", executor="files")
    client = berth.client()
    good, bad, cancelled = client.submit(["work"], copies=3)
    for job in good, bad, cancelled:
        berth.until_state(job, "running")
    [holder] = [each for each in replicas(berth, "exec-files") if each["active"]]
    os.kill(holder["pid"], signal.SIGKILL)
    berth.write(f"{good}.end", "0")
    berth.write(f"{bad}.end", "7")
    client.cancel(cancelled)
    [broken], [slow] = client.submit(["broken"]), client.submit(["work"], time_limit=1)
    ended = client.wait(good, bad, cancelled, broken, slow, timeout=TIMEOUT)
    assert [(job.state, job.exit_code) for job in ended] == [
        ("succeeded", 0), ("failed", 7), ("cancelled", None), ("failed", None), ("failed", None)]
    assert "files.py:11: OSError: no such program" in ended[3].reason and "time limit" in ended[4].reason
    assert {path.stem for path in berth.tmp.glob("*.halted")} == {cancelled, slow}
    assert {path.read_text() for path in berth.tmp.glob("*.starts")} == {"work\n"}


def test_only_the_holder_acts_and_it_stops_when_unloaded(berth):
    berth.write("diary.py", DIARY)
    serve(berth)
    berth.run("plugin", "load", "diary.py")
    berth.run("plugin", "scale", "diary", 2)
    [first] = [each["pid"] for each in replicas(berth, "diary") if each["active"]]
    assert {pid for pid, _ in diary(berth)} == {str(first)}
    berth.run("plugin", "unload", "diary")
    berth.until(lambda: diary(berth)[-1] == [str(first), "stop"], "the holder to stop")


def test_a_holder_that_wakes_after_its_lease_stops_before_it_acts_again(berth):
    path = berth.write("diary.py", DIARY)
    serve(berth, f'plugin_timeout = "1s"; plugins = ({{ name = "diary"; path = "{path}"; }});')
    [first] = replicas(berth, "diary")
    with background(berth, BINARY, "plugin", "run", path) as second:
        berth.until(lambda: len(replicas(berth, "diary")) == 2, "the standby")
        os.kill(first["pid"], signal.SIGTERM)
        holder = str(second.process.pid)
        berth.until(lambda: [holder, "tick"] in diary(berth), "the standby to take over")
        second.process.send_signal(signal.SIGSTOP)
        berth.until(lambda: [pid for pid, word in diary(berth) if word == "start"][-1] != holder, "a successor")
        before = len(diary(berth))
        second.process.send_signal(signal.SIGCONT)
        berth.until(lambda: [holder, "stop"] in diary(berth), "the old holder to stop")
        # It may have been stopped in the middle of a tick.
        assert diary(berth)[before:].count([holder, "tick"]) <= 1


def test_a_stage_that_runs_elsewhere_joins_each_new_host(berth):
    config = 'plugins = ({ name = "placer"; enabled = false; });'
    serve(berth, config)
    with background(berth, BINARY, "plugin", "run", berth.write("onto.py", PLACER)):
        for _ in range(2):
            berth.until(lambda: any(each["ready"] for each in replicas(berth, "onto")), "the placer to join")
            assert node_of(berth) == "n2"
            berth.kill()
            serve(berth, config)


def test_a_stage_joins_over_tcp_with_a_plugins_key(berth):
    public = {name: berth.run("keygen", name).stdout.strip() for name in ("host", "far")}
    topics = 'topics = ["round.", "request.job.list"];'
    berth.write("keys.cfg", f'keys = ({{ name = "far"; public = "{public["far"]}"; role = "plugin"; {topics} }});')
    serve(berth, 'bus = { listen = "tcp://127.0.0.1:*"; secret_key = "host.key"; keys = "keys.cfg"; };'
                 'plugins = ({ name = "placer"; enabled = false; });')
    keys = "--connect", berth.status()["listen"], "--key", "far.key", "--host-key", "host.pub"
    with background(berth, BINARY, "plugin", "run", berth.write("onto.py", PLACER), *keys):
        berth.until(lambda: any(each["ready"] for each in replicas(berth, "onto")), "the placer to join")
        assert node_of(berth) == "n2" and replicas(berth, "onto")[0]["key"] == "far"


def test_one_class_is_several_hooks_and_its_error_concerns_one_job(berth):
    berth.write("several.py", '''
import berth

class Several(berth.SubmitHook, berth.FlavorHook):
    def submit(self, job, user):
        job.labels["by"] = user

    def score_flavor(self, job, flavor):
        return 1 // (job.name != "poison") * (flavor.name == "second")
''')
    queue, local = team("default")
    flavors = queue["spec"]["resourceGroups"][0]["flavors"]
    flavors.append({**flavors[0], "name": "second"})
    berth.serve("--executor", "simulated", "-f", berth.write("all.yaml", [flavor(), flavor("second"), queue, local]))
    berth.run("plugin", "load", "several.py")
    client = berth.client()
    [poison], [job] = client.submit(name="poison"), client.submit()
    started = berth.until_state(job, "running")
    assert started["pod_sets"][0]["flavors"] == {"cpu": "second"} and started["labels"] == {"by": started["user"]}
    berth.until(lambda: "several.py:9: ZeroDivisionError" in str(client.job(poison)), "the hook's error")
