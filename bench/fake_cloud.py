"""The tests' fake EC2 on loopback, behind a cluster's pools. The host gets dummy keys, and no way to reach AWS."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from host import BenchError
from inputs import Json

CLUSTER, TYPE = "bench", "bench.24xlarge"
TESTS = Path(__file__).resolve().parent.parent / "tests"


def confined_to(url: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return inherited | {
        "AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1", "no_proxy": "127.0.0.1",
        "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def market_of(resource: str) -> str:
    return "spot" if resource == "spot" else "on-demand"


def fleet_config(resources: list[str]) -> str:
    entry = {"Api": "create-fleet", "Instances": [{"InstanceType": TYPE}], "Networking": {"SubnetIds": ["subnet-a"]}}
    return json.dumps({"gpu": {name: entry | {"CapacityType": market_of(name)} for name in resources}})


def stock(ec2: "subprocess.Popen[str]", resources: list[str]) -> str:
    """Gives the fake its instance type and launch templates. Returns its address."""
    assert ec2.stdin and ec2.stdout
    calls = [f"shape type={TYPE} cpus=96 memory_mib={1 << 20} gpus=8"]
    calls += [f"template name={CLUSTER}-gpu-{name} type={TYPE} market={market_of(name)}" for name in resources]
    url = ec2.stdout.readline().strip()
    print(*calls, sep="\n", file=ec2.stdin, flush=True)
    if not url.startswith("http://127.0.0.1:") or any(ec2.stdout.readline() != "ok\n" for _ in calls):
        raise BenchError("the fake EC2 did not start")
    return url


@contextmanager
def cloud_for(settings: Json) -> Iterator[tuple[Json, Mapping[str, str]]]:
    """Gives the completed settings, and the host's environment. A compute resource is on demand unless it is `spot`."""
    if "fleet" not in settings:
        yield settings, os.environ
        return
    resources = [pool["compute_resource"] for pool in settings["fleet"]["pools"]]
    with tempfile.TemporaryDirectory(prefix="berth-") as folder:
        config = Path(folder, "fleet-config.json")
        config.write_text(fleet_config(resources), encoding="utf-8")
        fleet = settings["fleet"] | {"cluster": CLUSTER, "config": str(config)}
        command = [sys.executable, "-B", "-m", "fake_ec2"]  # It serves until its input ends.
        with subprocess.Popen(command, cwd=TESTS, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ec2:
            yield settings | {"fleet": fleet}, confined_to(stock(ec2, resources))
