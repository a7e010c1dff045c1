"""A plugin's timers and watches."""

import re

import pytest
from harness import BUILD

SEQUENCE = ["first", "sooner", "writable", "readable", "stop"]


@pytest.mark.parametrize("runs", ["host", "process"])
def test_only_the_timers_and_watches_that_stand_are_called_and_none_after_stop(berth, runs):
    entry = f'name = "waiter"; path = "{BUILD}/tests/waiter.so"; runs = "{runs}";'
    berth.serve("-c", berth.write("berth.cfg", f"plugins = ({{ {entry} }});"), "--executor", "simulated")
    berth.until(lambda: "call: readable" in berth.log(), "the last call")
    berth.run("plugin", "unload", "waiter")
    berth.until(lambda: "call: stop" in berth.log(), "its stop")
    berth.stop()
    assert re.findall(r"call: (\w+)", berth.log()) == SEQUENCE
