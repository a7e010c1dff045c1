"""Draws a simulated cluster's dashboard in Chromium: screenshot.py FILE [WIDTH]. `make screenshot` runs it."""

import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from browser import Browser, Tab
from cloud import BLOCK, GPU, Cloud, block, on_demand
from dashboard import log_in
from harness import Berth
from web import PLUGIN, Web

JOBS = [  # queue, name, pods, GPUs, hours
    ("language", "pretrain", 3, 8, 6),
    ("vision", "detector", 1, 8, 3),
    ("vision", "ablation", 1, 3, 3),
    ("speech", "transcribe", 1, 5, 2),
    ("speech", "notebook", 1, 0.5, 8),
    ("vision", "segmenter", 2, 8, 5),
]


def fill(berth, cloud):
    flavors = [{"name": "h100", "quota": f"cpu=192,{GPU}=16"}]
    queues = [{"name": name, "parent": "research", "flavors": flavors}
              for name in ("language", "speech", "vision")]
    queues.append({"name": "burst", "flavors": [{"name": "on-demand", "quota": f"cpu=768,{GPU}=32"}]})
    cloud.ec2.block(BLOCK, count=2, starts_in=4 * 3600)
    cloud.serve(
        [block(price=31.5), on_demand(price=55.0)], more_plugins=[PLUGIN], queues=queues,
        flavors=[{"name": "h100"}, {"name": "block"}, {"name": "on-demand"}],
        nodes=[{"name": "gpu", "count": 6, "flavor": "h100", "capacity": f"cpu=96,{GPU}=8"}],
        cohorts=[{"name": "research"}],
    )
    for queue, name, pods, gpus, hours in JOBS:
        [job] = berth.submit("-q", queue, "--name", name, "--pods", pods, "-r", f"{GPU}={gpus},cpu={8 * gpus}",
                             "--time-limit", f"{hours}h")
        berth.until(lambda: berth.job(job)["state"] == "running" or berth.job(job)["booked"], "a start or a booking")
    berth.until_state(berth.submit("-q", "burst", "--name", "sweep", "-r", f"{GPU}=6,cpu=48")[0], "running")
    berth.run("nodes", "drain", "gpu-6")
    berth.run("reserve", "firmware", "--nodes", "gpu-1,gpu-2", "--maintenance", "--at", "now+16h", "--for", "3h")


def main(path, width=1360):
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        berth = stack.enter_context(closing(Berth(scratch)))
        fill(berth, stack.enter_context(closing(Cloud(berth))))
        tab = Tab(stack.enter_context(closing(Browser(Path(scratch, "profile")))))
        tab.resize(int(width))
        log_in(tab, Web(berth))
        for panel, text in {"queues": "vision", "timeline": BLOCK, "jobs": "sweep", "nodes": "drained"}.items():
            tab.until(f"#{panel}", text)
        Path(path).write_bytes(tab.screenshot())


if __name__ == "__main__":
    main(*sys.argv[1:])
