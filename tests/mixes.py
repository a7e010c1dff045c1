"""The benchmark's kinds of full cluster, for tests: `MIXES`, with the helpers that write their settings and jobs."""

import sys

from harness import ROOT

sys.path.append(str(ROOT / "bench"))

from busy_jobs import HOUR, tiny  # noqa: E402
from busy_mixes import MIXES, ORDERS  # noqa: E402
from fake_cloud import TYPE, fleet_config  # noqa: E402
from inputs import GPU, config_text, job_of  # noqa: E402

__all__ = ["GPU", "HOUR", "MIXES", "ORDERS", "TYPE", "config_text", "fleet_config", "job_of", "tiny"]
