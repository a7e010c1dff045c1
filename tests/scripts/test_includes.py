"""The check that includes follow the layout."""

import subprocess
import sys

import pytest

from harness import ROOT


def check(root, includes):
    for file, targets in includes.items():
        for path in root / file, *(root / target for target in targets):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        (root / file).write_text("".join(f'#include "{target}"\n' for target in targets))
    return subprocess.run([sys.executable, ROOT / "scripts/includes.py", root], text=True, capture_output=True)


def test_includes_that_point_down_pass(tmp_path):
    result = check(tmp_path, {"host/serve/a.c": ["host/ledger/ledger.h", "host/serve/own.h", "base/log.h"]})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("includes, complaint", [
    ({"model/round/a.c": ["bus/wire/wire.h"]}, "model/round/a.c:1: includes bus/wire/wire.h, but bus/ is not below"),
    ({"model/round/a.c": ["berth/plugin.h"]}, "bus/ is not below model/"),
    ({"formats/config/a.c": ["bus/wire/wire.h"]}, "may not use bus/"),
    ({"host/ledger/a.c": ["host/hub/hub.h"]}, "host/ledger may not know host/hub"),
    ({"cli/a.c": ["host/serve/host.h"]}, "others include only host/serve/serve.h"),
    ({"plugins/mine/a.c": ["base/log.h"]}, "only installed headers"),
    ({"bus/a/a.c": ["bus/b/b.h"], "bus/b/b.c": ["bus/c/c.h"], "bus/c/c.c": ["bus/a/a.h"]}, "in a circle"),
])
def test_a_wrong_include_is_named(tmp_path, includes, complaint):
    result = check(tmp_path, includes)
    assert result.returncode == 1 and complaint in result.stderr
