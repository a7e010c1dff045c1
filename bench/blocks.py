"""Cost and the work lost at blocks' ends in generated months, with block awareness and without."""

import json
import math
import os
import random
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from figures import Setup, show_verdict
from host import BenchError

HOUR, DAY = 3600, 86400
DAYS, JOBS_A_DAY = 30, 40
SIZES = {(1, 1): 30, (1, 2): 15, (1, 4): 15, (1, 8): 25, (2, 8): 10, (4, 8): 5}  # pods and GPUs of each, to weight
BLOCKS = {"first": (3, 10), "second": (17, 24)}  # the days on which each starts and ends
BLOCK_SIZE = 4
MIXES = ((1.0, "0"), (0.0, "0"), (0.0, "12h"))  # the share that checkpoints, and how long the rest wait
MISSED, KILLED = "missed prepaid hours, in %", "jobs killed at blocks' ends"
TYPE = [{"InstanceType": "p5.48xlarge"}]

Report = dict[str, Any]


def month(seed: int, share: float, patience: str) -> str:
    """Every job keeps to its time limit, and that share of them checkpoints. The others wait for a block."""
    dice, savers = random.Random(seed), random.Random(f"checkpoints {seed}")
    rows = ["submit,duration,time_limit,pods,gpu,checkpoints,wait_for_block"]
    for submit in sorted(dice.randrange(DAYS * DAY) for _ in range(DAYS * JOBS_A_DAY)):
        pods, gpus = dice.choices(list(SIZES), list(SIZES.values()))[0]
        duration = math.ceil(min(DAY, dice.lognormvariate(math.log(3 * HOUR), 1)))
        limit = math.ceil(duration * dice.uniform(1.1, 2))
        kind = "true,0" if savers.random() < share else f"false,{patience}"
        rows.append(f"{submit},{duration},{limit},{pods},{gpus},{kind}")
    return "\n".join(rows) + "\n"


def fleet_config() -> str:
    kinds = {name: {"CapacityType": "capacity-block", "CapacityReservationId": f"cr-{name}"} for name in BLOCKS}
    kinds |= {name: {"CapacityType": name} for name in ("spot", "on-demand")}
    return json.dumps({"gpu": {name: {"Api": "run-instances", "Instances": TYPE} | kinds[name] for name in kinds}})


def config(seed: int, aware: bool, strategy: str) -> str:
    pools = {name: (BLOCK_SIZE, 32) for name in BLOCKS} | {"spot": (4, 25), "on-demand": (16, 55)}
    flavors = ", ".join(f'{{ name = "{name}"; }}' for name in pools)
    quotas = ", ".join(f'{{ name = "{name}"; quota = "nvidia.com/gpu={8 * n}"; }}' for name, (n, _) in pools.items())
    entries = ", ".join(
        f'{{ queue = "gpu"; compute_resource = "{name}"; flavor = "{name}"; max_nodes = {nodes}; price = {price}; }}'
        for name, (nodes, price) in pools.items()
    )
    blocks = ", ".join(
        f'{{ id = "cr-{name}"; size = {BLOCK_SIZE}; start = "{start}d"; end = "{end}d"; }}'
        for name, (start, end) in BLOCKS.items()
    )
    return f"""
        flavors = ({flavors});
        queues = ({{ name = "default"; {strategy} flavors = ({quotas}); }});
        fleet = {{ cluster = "bench"; config = "fleet-config.json"; pools = ({entries}); }};
        plugins = ({{ name = "capacity-blocks"; settings = {{ aware = {str(aware).lower()}; }}; }},
                   {{ name = "exec-simulated"; settings = {{ checkpoint_interval = "15m"; }}; }});
        simulation = {{
            seed = {seed};
            types = ({{ name = "p5.48xlarge"; capacity = "cpu=192,memory=2Ti,nvidia.com/gpu=8"; }});
            pools = ({{ name = "gpu/spot"; sell_out_chance = 0.2; interruption_rate = 0.02; }});
            blocks = ({blocks});
        }};"""


def simulate(binary: Path, share: float, patience: str, seed: int) -> list[Report]:
    """With awareness, and without."""
    strategy = "" if patience == "0" else 'strategy = "BestEffortFIFO";'  # A booking would keep room idle for a gang.
    files = {"on.cfg": config(seed, True, strategy), "off.cfg": config(seed, False, strategy)}
    files["month.csv"] = month(seed, share, patience)
    with tempfile.TemporaryDirectory(prefix="berth-") as folder:
        for name, text in (files | {"fleet-config.json": fleet_config()}).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        command = [str(binary), "simulate", "-c", "on.cfg", "--compare", "off.cfg", "--trace", "month.csv"]
        runs: list[Report] = json.loads(subprocess.check_output([*command, "-o", "json"], cwd=folder))["runs"]
    if any(run["jobs"]["succeeded"] != DAYS * JOBS_A_DAY for run in runs):
        raise BenchError(f"not every job of month {seed} succeeded")
    return runs


def killed_in_blocks(run: Report) -> float:
    """Nothing is preempted here, so only its end takes a running job out of a block."""
    evictions = [run["evictions"]["by_pool"].get(f"gpu/{name}", {}) for name in BLOCKS]
    return float(sum(each.get("running", 0) - each.get("checkpointing", 0) for each in evictions))


def figures(run: Report) -> dict[str, float]:
    cost = run["cost"]
    prepaid = sum(pool["node_hours"] for pool in cost["by_pool"].values() if pool["prepaid"])
    return {
        "cost": cost["total"],
        KILLED: killed_in_blocks(run),
        "jobs moved into a block": run["evictions"]["by_reason"].get("BlockIdle", {}).get("count", 0),
        "GPU-hours run, with repeated work": run["utilisation"]["nvidia.com/gpu"]["used_hours"],
        "idle prepaid GPU-hours": cost["idle_prepaid_gpu_hours"],
        MISSED: 100 * cost["missed_prepaid_node_hours"] / prepaid,
        "missed by movable jobs, in %": 100 * cost["missed_movable_node_hours"] / prepaid,
        "mean wait, in seconds": run["waits"]["all"]["total_mean"],
    }


def report_share(setup: Setup, share: float, patience: str) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        pairs = workers.map(partial(simulate, setup.binary, share, patience), range(setup.runs))
    months = [[figures(run) for run in pair] for pair in pairs]
    title = f"blocks: {share:.0%} checkpoint, wait {patience}"
    print(f"{title:<36}{'aware':>12}{'not aware':>12}  difference in a month")
    for name in months[0][0]:
        aware, unaware = (mean(pair[side][name] for pair in months) for side in (0, 1))
        gaps = [on[name] - off[name] for on, off in months]
        print(f"  {name:<34}{aware:>12,.1f}{unaware:>12,.1f}  from {min(gaps):+,.0f} to {max(gaps):+,.0f}")
    missed = [on[MISSED] for on, _ in months]
    text = f"of prepaid hours missed, {max(missed):.1f}% in the worst month"
    show_verdict("blocks", f"{mean(missed):.1f}%", text, "under 2%", mean(missed) < 2)
    killed = sum(on[KILLED] for on, _ in months)
    show_verdict("blocks", f"{killed:.0f}", "jobs killed by a block's end with awareness", "0", not killed)
    if killed:
        raise BenchError("a block's end killed a job that kept to its time limit")


def report_blocks(setup: Setup) -> None:
    for share, patience in MIXES:
        report_share(setup, share, patience)
