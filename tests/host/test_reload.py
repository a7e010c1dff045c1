"""Checking a configuration, and reloading it at SIGHUP."""

import os
import re
import signal

import pytest

from cloud import block, on_demand
from harness import flavor, team, workload

OUTCOME = re.compile(r"^berth: (?:error: not )?reloaded.*\n", re.MULTILINE)


def configure(berth, *queues, more=""):
    entries = ", ".join(f'{{ name = "{name}"; flavor = "f"; quota = "cpu=1"; }}' for name in queues)
    return berth.write("berth.cfg", f'flavors = ({{ name = "f"; }});\nqueues = ({entries});\n{more}\n')


def reload(berth):
    """What the host logs, up to the outcome."""
    start = len(berth.log())
    os.kill(berth.pid, signal.SIGHUP)
    berth.until(lambda: OUTCOME.search(berth.log()[start:]), "the reload")
    return berth.log()[start:]


def queues(berth):
    return sorted(queue["name"] for queue in berth.ask("request.queue.list")["queues"])


def both_refuse(berth, config, cause):
    for command in ("check", "serve"):
        result = berth.run(command, "-c", config, check=False)
        assert result.returncode == 1 and cause in result.stderr, result.stderr


def test_check_accepts_good_files_and_writes_nothing(berth):
    assert "valid" in berth.run("check", "-c", configure(berth, "a")).stdout
    assert "no group" in berth.run("check", "-c", configure(berth, "a", more='bus = { group = "no-such"; };')).stderr
    assert not berth.state_dir.exists()
    assert berth.run("check", check=False).returncode == 2


@pytest.mark.parametrize(
    "line, cause",
    [
        ("retension = 1;", "berth.cfg:3"),
        ('plugins = ({ name = "mine"; path = "gone.so"; });', "gone.so"),
        ('plugins = ({ name = "placer"; settings = { colour = "red"; }; });', 'no setting "colour"'),
        ('cohorts = ({ name = "x"; parent = "y"; }, { name = "y"; parent = "x"; });', "berth.cfg:3"),
    ],
)
def test_check_refuses_what_serve_refuses(berth, line, cause):
    both_refuse(berth, configure(berth, "a", more=line), cause)


@pytest.mark.parametrize(
    "plugin, setting, value",
    [
        ("placer", "policy", "tidy"),
        ("web", "listen", "everywhere"),
        ("exec-local", "grace", "30"),
        ("exec-slurm", "queue_from", "user"),
        ("exec-kubernetes", "host_id", "Too-Long-For-It"),
        ("exec-kubernetes", "page_size", "0"),
    ],
)
def test_check_refuses_the_value_of_a_setting_that_serve_refuses(berth, plugin, setting, value):
    executor = plugin.removeprefix("exec-") if plugin.startswith("exec-") else "simulated"
    more = f'executor = "{executor}"; plugins = ({{ name = "{plugin}"; settings = {{ {setting} = "{value}"; }}; }});'
    both_refuse(berth, configure(berth, "a", more=more), setting)


@pytest.mark.parametrize("plugin", ["fleet", "blocks"])
def test_check_reads_the_settings_of_the_cloud_and_does_not_call_it(berth, cloud, plugin):
    berth.run("check", "-c", cloud.configure([block()]))
    assert not cloud.ec2.calls() and not berth.state_dir.exists()
    both_refuse(berth, cloud.configure([block()], **{plugin: {"poll_interval": "0"}}), "poll_interval")
    both_refuse(berth, cloud.configure([block()], **{plugin: {"region": "US East"}}), "region")


def test_a_reload_applies_all_or_nothing(berth):
    berth.serve("-c", configure(berth, "a"), "--executor", "simulated")
    configure(berth, "a", "b", more="retension = 1;")
    assert re.search(r"not reloaded: .*berth.cfg:3.*retension", reload(berth))
    assert queues(berth) == ["a"]
    configure(berth, "a", "b", more="max_jobs = 5;")
    assert re.findall(r"warning: (\S+) has changed", reload(berth)) == ["max_jobs"]
    assert queues(berth) == ["a", "b"]


def test_a_reload_names_once_each_plugin_that_has_changed(berth):
    def plugins(placer, preemptor, fair_share):
        entries = {"placer": placer, "preemptor": preemptor, "fair-share": fair_share}
        listed = ", ".join(f'{{ name = "{name}"; {keys} }}' for name, keys in entries.items() if keys)
        return configure(berth, "a", more=f"plugins = ({listed});")

    spread = 'settings = { policy = "spread"; };'
    berth.serve("-c", plugins(spread, "replicas = 1;", ""), "--executor", "simulated")
    for entries, changed in [
        ((spread, 'runs = "host";', ""), []),
        (('settings = { policy = "best-fit"; };', "enabled = false;", ""), ["placer", "preemptor"]),
        (("", "replicas = 2;", "enabled = false;"), ["fair-share", "placer", "preemptor"]),
    ]:
        plugins(*entries)
        assert sorted(re.findall(r'plugin "(.*)" has changed', reload(berth))) == changed


def test_the_first_pool_starts_its_plugin_even_if_the_file_changes_the_executor_too(berth, cloud):
    berth.serve("-c", configure(berth, "a", more='executor = "simulated";'))
    cloud.configure([on_demand()], executor="local")
    log = reload(berth)
    assert "executor has changed" in log
    berth.until(lambda: "fleet-manager" in [plugin["name"] for plugin in berth.json("plugins")], "the pool's plugin")


def test_a_reload_keeps_a_queue_held(berth):
    berth.serve("-c", configure(berth, "a"), "--executor", "simulated")
    berth.run("hold", "-q", "a")
    configure(berth, "a", "b")
    reload(berth)
    held, free = (berth.submit("-q", queue, "--", "true")[0] for queue in "ab")
    berth.until_state(free, "running")
    assert berth.job(held)["state"] == "pending"


def test_a_reload_queues_no_job(berth):
    objects = [flavor(), *team("a"), workload("one", "a", {"cpu": 100})]
    berth.serve("-f", berth.write("all.yaml", objects), "--executor", "simulated")
    berth.write("all.yaml", [*objects, *team("b"), workload("two", "a", {"cpu": 100})])
    reload(berth)
    assert queues(berth) == ["a", "b"]
    assert [job["name"] for job in berth.ask("request.job.list")["jobs"]] == ["one"]


def test_keys_and_objects_are_reloaded_together(berth):
    public = berth.run("keygen", "ann").stdout.strip()
    bus = 'bus = { keys = "keys.cfg"; };'
    berth.write("keys.cfg", "keys = ();")
    berth.serve("-c", configure(berth, "a", more=bus), "--executor", "simulated")
    configure(berth, "a", "b", more=bus)
    berth.write("keys.cfg", "keys = (;")
    assert re.search(r"not reloaded: .*keys.cfg:1", reload(berth))
    assert queues(berth) == ["a"]
    berth.write("keys.cfg", f'keys = ({{ name = "ann"; public = "{public}"; role = "observer"; }});')
    reload(berth)
    assert queues(berth) == ["a", "b"]
    assert [key["name"] for key in berth.ask("request.key.list")["keys"]] == ["ann"]


def test_jobs_and_plugins_outlive_a_reload_and_jobs_can_still_be_hung_up(berth):
    berth.serve("-c", configure(berth, "a"), "--isolate")
    (job,) = berth.submit("-q", "a", "--", "sh", "-c", "until [ -e go ]; do sleep 0.02; done")
    berth.until_state(job, "running")
    assert "not reloaded" not in reload(berth)
    berth.write("go", "")
    berth.until_state(job, "succeeded")
    (job,) = berth.submit("-q", "a", "--", "sh", "-c", "kill -HUP $$; exit 0")
    berth.until_state(job, "failed")
    assert "started again" not in berth.log()
