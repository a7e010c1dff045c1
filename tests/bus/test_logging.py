"""Levels and formats of the log."""

import json
import re
import subprocess
from datetime import datetime

import pytest

from harness import BINARY, BUILD, TIMEOUT, local_queue


@pytest.mark.parametrize("place", [(), ("--isolate",)])
def test_the_host_and_its_plugins_log_json_lines(berth, place):
    entry = f'name = "audit"; path = "{BUILD}/tests/audit.so"; settings = {{ prefix = "a\\"b\\\\c\\nd"; }};'
    config = berth.write("berth.cfg", f"plugins = ({{ {entry} }});")
    berth.serve("-c", config, "--executor", "simulated", "--log-format", "json", *place)
    berth.submit("--name", "short", "--duration", "1ms")
    berth.until(lambda: "d short" in berth.log(), "the plugin's line")
    berth.stop()
    lines = [json.loads(line) for line in berth.log().splitlines()]
    assert all(datetime.fromisoformat(line.pop("time")[:19]) for line in lines)
    assert {"level": "info", "source": "audit", "message": 'a"b\\c d short'} in lines


def test_lines_below_the_level_are_dropped(berth):
    dangling = berth.write("queues.yaml", [local_queue("lost", "nowhere")])
    command = [BINARY, "serve", "-f", dangling, "--executor", "simulated", "--log-level", "warning"]
    with subprocess.Popen(command, env=berth.env, stderr=subprocess.PIPE, text=True) as host:
        try:
            berth.until(lambda: berth.run("queues", check=False).returncode == 0, "the host")
        finally:
            host.terminate()
        log = host.communicate(timeout=TIMEOUT)[1]
    assert host.returncode == 0 and '"nowhere"' in log and "ready in" not in log


def test_a_failure_to_start_is_a_json_line_too(berth):
    line = json.loads(berth.run("serve", "--log-format", "json", "-c", "gone.cfg", check=False).stderr)
    assert line["level"] == "error" and "gone.cfg" in line["message"]


def test_the_debug_level_tells_of_plugins_that_join_and_requests_that_are_refused(berth):
    berth.serve("--executor", "simulated", env={"BERTH_LOG_LEVEL": "debug", "BERTH_LOG_FORMAT": ""})
    berth.run("cancel", 7, check=False)
    berth.request("request.nonsense")
    assert 'berth: debug: plugin "placer" has joined' in berth.log()
    assert len(re.findall(r"^berth: debug: refused .* from ", berth.log(), re.M)) == 2


def test_a_warning_has_its_level_once_in_either_format(berth):
    check = "check", "-f", berth.write("queues.yaml", [local_queue("lost", "nowhere")])
    line = json.loads(berth.run(*check, env={"BERTH_LOG_FORMAT": "json"}).stderr)
    assert line["level"] == "warning" and not line["message"].startswith("warning")
    assert berth.run(*check).stderr == f"berth: warning: {line['message']}\n"


def test_an_unknown_level_is_refused_and_the_error_says_where_it_came_from(berth):
    cause = 'must be one of debug, info, warning, error, not "loud"'
    assert f"--log-level {cause}" in berth.run("serve", "--log-level", "loud", check=False).stderr
    assert f"BERTH_LOG_LEVEL {cause}" in berth.run("serve", env={"BERTH_LOG_LEVEL": "loud"}, check=False).stderr
