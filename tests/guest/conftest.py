"""These tests change cgroups, mounts, devices and units, so they exist only in the guest, where `main` runs them."""

import os

import pytest
from harness import Berth

if not os.environ.get("BERTH_IN_GUEST"):
    collect_ignore_glob = ["*"]


@pytest.fixture
def berth(tmp_path):
    instance = Berth(tmp_path)
    del instance.env["BERTH_CGROUPS"]
    yield instance
    instance.close()
