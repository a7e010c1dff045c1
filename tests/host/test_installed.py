"""The host starts what is installed by what it provides, so an installation that is not whole must not pass."""

import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, TIMEOUT

POOLS = ["-c", ROOT / "examples/buy-a-block/today.cfg", "--executor", "simulated"]


@pytest.mark.parametrize("damage, arguments, complaint", [
    (lambda lib: (lib / "placer.so").write_bytes(b"\x7fELF"), ["serve"], "placer.so is damaged"),
    (lambda lib: shutil.copy(lib / "placer.so", lib / "placer-old.so"), ["serve"], "handles round.decisions already"),
    (lambda lib: (lib / "fleet-manager.so").unlink(), ["check", *POOLS], "no installed plugin would launch"),
    (lambda lib: shutil.copy(lib / "fleet-manager.so", lib / "old.so"), ["check", *POOLS], '"fleet-manager" and "old"'),
])
def test_a_damaged_missing_or_doubled_plugin_is_refused(berth, damage, arguments, complaint):
    shutil.copytree(BUILD / "lib", berth.tmp / "lib", symlinks=True)
    (berth.tmp / "bin").mkdir()
    program = shutil.copy(BUILD / "bin/berth", berth.tmp / "bin")
    damage(berth.tmp / "lib/berth")
    result = subprocess.run([program, *arguments], env=berth.env, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 1 and complaint in result.stderr
