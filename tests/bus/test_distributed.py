"""The deployment of docs/operators/distributed.md, run as it is written. Its shell has mounts and a network of its
own, so the namespaces' names are seen nowhere else."""

import contextlib
import os
import re
import signal
import subprocess
from collections import Counter

import pytest
from fake_ec2 import FakeEC2
from harness import BINARY, ROOT, TIMEOUT, poll
from namespaces import Namespace

STAGES = ["fair-share", "flavor-assigner", "preemptor", "placer", "fleet-manager"]
PAGE = (ROOT / "docs/operators/distributed.md").read_text()
NETWORK, CONFIGURE, START, STOP = re.findall(r"^```sh\n(.*?)^```", PAGE, re.M | re.S)


class Shell:
    def __init__(self, berth):
        self.log = berth.tmp / "shell.log"
        path = f"{os.path.dirname(BINARY)}:{os.environ['PATH']}:/usr/sbin:/sbin"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["unshare", "--mount", "--net", "bash", "-e"], stdin=subprocess.PIPE, stdout=log, stderr=log, text=True,
                cwd=berth.tmp, env={**berth.env, "PATH": path}, start_new_session=True)
        self.steps = 0

    def run(self, script):
        self.steps += 1
        print(f"{script}\necho step {self.steps} is done", file=self.process.stdin, flush=True)
        self.until(lambda: f"step {self.steps} is done" in self.log.read_text(), script)

    def until(self, condition, what):
        return poll(condition, what, lambda: self.process.poll() is not None, self.log.read_text, 2 * TIMEOUT)

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


@pytest.fixture
def shell(berth):
    if subprocess.run(["unshare", "--mount", "--net", "true"]).returncode:
        pytest.skip("NOT TESTED: the deployment takes network namespaces, and making those takes root")
    with contextlib.closing(Shell(berth)) as instance:
        instance.run("mount -t tmpfs none /run")
        yield instance


def test_the_documented_deployment_survives_a_cut_link_to_each_stage(berth, shell):
    def plugins():
        return {each["name"]: each for each in berth.json("plugins")}

    def is_whole():
        now = plugins()
        return all(now[name]["health"] == "ok" for name in STAGES) and not any("-fallback" in name for name in now)

    def until_state(job, state):
        shell.until(lambda: {each["id"]: each["state"] for each in berth.json("jobs", "--all")}[job] == state, state)

    def evict():
        """Takes all four deciding stages."""
        for priority in (0, 1):
            jobs.extend(berth.submit("-q", "batch", "-r", "cpu=4", "--priority", priority))
            until_state(jobs[-1], "running")
        berth.run("cancel", *jobs[-2:])

    shell.run(NETWORK + CONFIGURE)
    with contextlib.ExitStack() as stack:
        far = Namespace("192.0.2.15", f"/proc/{shell.process.pid}/root/run/netns/fleet-manager")
        with far.file, far.entered():
            ec2 = stack.enter_context(FakeEC2())
        ec2.template("lab-gpu-burst", "p5.48xlarge")
        shell.run("".join(f"export {name}={value}\n" for name, value in ec2.environment().items()) + START)
        shell.until(lambda: not berth.run("plugins", check=False).returncode and is_whole(), "the stages to join")
        assert len({os.readlink(f"/proc/{plugins()[name]['pid']}/ns/net") for name in [*STAGES, "exec-simulated"]}) == 6
        pids, jobs = [plugins()[name]["pid"] for name in STAGES], []

        for stage in STAGES:
            shell.run(f"ip -n {stage} link set uplink down")
            jobs += [burst := berth.submit("-q", "burst", "-r", "nvidia.com/gpu=8")[0]]
            evict()
            shell.until(lambda: plugins()[stage]["health"] == "absent", "the cut to be noticed")
            until_state(burst, "provisioning" if stage == "fleet-manager" else "running")
            shell.run(f"ip -n {stage} link set uplink up")
            shell.until(is_whole, f"{stage} to be back")
            until_state(burst, "running")
            evict()
            assert stage == "fleet-manager" or plugins()[stage]["asked"]

        assert [plugins()[name]["pid"] for name in STAGES] == pids
        assert len(ec2.launched()) == len(STAGES)
        starts = Counter(event["job"] for event in berth.history("event.job.started"))
        assert [starts[job] for job in jobs[::5]] == [1] * len(STAGES) and starts.keys() == set(jobs)
        shell.run(STOP)
