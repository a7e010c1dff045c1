"""Levels and formats of the log."""

import json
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


def test_an_unknown_level_is_refused(berth):
    assert "debug, info, warning, error" in berth.run("serve", "--log-level", "loud", check=False).stderr
