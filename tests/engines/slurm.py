"""A real Slurm cluster on loopback: munged, slurmctld and a slurmd for each node.

The ports are fixed, so it runs only in the network namespace that isolate.sh makes.
"""

import functools
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, TIMEOUT, poll

GATE = ROOT / "packaging" / "slurm" / "job_submit.lua"
NODES = {
    "n1": "Features=a100,rack1 Gres=gpu:a100:4",
    "n2": "Features=a100,rack1 Gres=gpu:a100:4",
    "n3": "Features=rack2",
}
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "OUT_OF_MEMORY", "BOOT_FAIL"}
SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=26817
SlurmdPort=26818
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={0}/munge.sock,cred_expire=5
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool/%n
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/%n.pid
JobCompType=jobcomp/filetxt
JobCompLoc={0}/jobcomp.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=2
MessageTimeout=5
MinJobAge=3600
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
GresTypes=gpu
JobSubmitPlugins=lua
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0
MaxNodeCount=32
TreeWidth=65533
ResumeProgram=/bin/true
SuspendProgram=/bin/true
ResumeTimeout=600
SuspendTimeout=1
SlurmctldParameters=power_save_interval=1,power_save_min_interval=1
PrivateData=cloud
"""


@functools.cache
def is_old():
    """Whether the Slurm that is installed is 22.05."""
    return " 22.05" in subprocess.run(["slurmd", "-V"], capture_output=True, text=True, check=True).stdout


def plain(record):
    """A record as 22.05 has it: with bare numbers, and one word for a state."""
    record = {key: value["number"] if isinstance(value, dict) and "set" in value else value
              for key, value in record.items()}
    if isinstance(record.get("job_state"), list):
        passing = [word for word in record["job_state"] if word in ("COMPLETING", "CONFIGURING")]
        record["job_state"] = (passing or record["job_state"])[0]
    if isinstance(record.get("state"), list):
        state, *flags = record["state"]
        record.update(state=state.lower(), state_flags=flags, features=",".join(record["features"]))
    return record


class Slurm:
    """`nodes` maps names to what slurm.conf says of them besides 8 CPUs and 8000 MB.

    Those with State=CLOUD are left off until start_node. `conf` holds further lines of slurm.conf.
    `gate` may give the `partitions` and `accounts` that the gate is limited to.
    `work` is a directory in which every user may write, and `env` is what a client adds to its environment.
    """

    def __init__(self, nodes=NODES, conf=("PartitionName=main Nodes=ALL Default=YES",), **gate):
        assert socket.gethostname() == "localhost", "run this through `make test-engines`, for a network of its own"
        # Every user must reach munge's socket, which rules out pytest's own directories.
        self.dir = Path(tempfile.mkdtemp(prefix="berth-slurm-", dir="/tmp"))
        self.work = self.dir / "work"
        self.env = {"SLURM_CONF": str(self.dir / "slurm.conf")}
        self._servers = {}
        try:
            self._configure(nodes, conf, gate)
            self._start_munge()
            self.start_controller()
            static = [name for name, text in nodes.items() if "State=CLOUD" not in text]
            for name in static:
                self.start_node(name)
            self.until(lambda: all(self.nodes()[name]["state"] == "idle" for name in static), "the nodes to be idle")
        except BaseException:
            self._end_servers()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _configure(self, nodes, conf, gate):
        self.dir.chmod(0o755)
        for name, mode in (("state", 0o755), ("spool", 0o755), ("work", 0o1777)):
            (self.dir / name).mkdir()
            (self.dir / name).chmod(mode)
        lines, gres = [], []
        for index in range(8):
            (self.dir / f"gpu{index}").symlink_to("/dev/null")  # Slurm hands out only devices.
        for port, (name, text) in enumerate(nodes.items(), 26821):
            address = f"NodeAddr=127.0.0.1 NodeHostname=localhost Port={port}"
            lines.append(f"NodeName={name} {address} CPUs=8 RealMemory=8000 {text}")
            for word in text.split():
                if word.startswith("Gres=gpu:"):
                    _, *kind, count = word.split(":")
                    files = ",".join(f"{self.dir}/gpu{index}" for index in range(int(count)))
                    gres.append(f"NodeName={name} Name=gpu {''.join('Type=' + k for k in kind)} File={files}")
        (self.dir / "slurm.conf").write_text(SETTINGS.format(self.dir) + "\n".join([*lines, *conf, ""]))
        (self.dir / "gres.conf").write_text("\n".join([*gres, ""]))
        if not is_old():
            (self.dir / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        text = GATE.read_text()
        for kind, names in gate.items():
            text = text.replace(f"local {kind} = {{}}", f"local {kind} = {{{', '.join(map(repr, names))}}}")
        (self.dir / GATE.name).write_text(text)

    def _start(self, name, *command):
        assert name not in self._servers, f"{name} is already running"
        with (self.dir / f"{name}.log").open("ab") as log:
            self._servers[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.dir,
                env={**os.environ, **self.env}, start_new_session=True,
            )

    def _end(self, name, number):
        server = self._servers.pop(name)
        server.send_signal(number)
        try:
            server.wait(TIMEOUT)
        finally:
            server.kill()
            server.wait()

    def _start_munge(self):
        self.run("mungekey", "-c", "-k", self.dir / "munge.key")
        files = [f"--{kind}-file={self.dir}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._start("munged", "munged", "-F", "-S", self.dir / "munge.sock", "--origin=127.0.0.1", *files)
        self.until(lambda: self.run("munge", "-n", "-S", self.dir / "munge.sock", check=False).returncode == 0, "munge")

    def start_controller(self):
        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", 26817)) == 0

        self._start("slurmctld", "slurmctld", "-D")
        self.until(listens, "slurmctld to listen")
        self.until(lambda: self.run("scontrol", "ping", check=False).returncode == 0, "slurmctld to answer")

    def stop_controller(self):
        """Lets it save its state first."""
        self._end("slurmctld", signal.SIGTERM)

    def kill_controller(self):
        """Slurm saves its state up to 5 s after a change, and forgets what it had not saved."""
        self._end("slurmctld", signal.SIGKILL)

    def start_node(self, name, *options):
        """Starts a slurmd, and does not wait for it. A cloud node's needs "-b", to look freshly booted."""
        self._start(name, "slurmd", "-D", "-N", name, *options)

    def stop_node(self, name):
        self._end(name, signal.SIGTERM)

    def is_running(self, name):
        return name in self._servers

    def run(self, *args, user=None, stdin="", check=True, env=None):
        """Runs a client in `work`, as root or as the named user ("nobody" and "daemon" exist everywhere)."""
        account = user and pwd.getpwnam(user)
        identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if user else {}
        result = subprocess.run(
            [str(arg) for arg in args], input=stdin, cwd=self.work, env={**os.environ, **self.env, **(env or {})},
            capture_output=True, encoding="utf-8", errors="surrogateescape", timeout=TIMEOUT, **identity,
        )
        assert not check or result.returncode == 0, f"{args} exited with {result.returncode}:\n{result.stderr}"
        return result

    def sbatch(self, *options, script="true", user="nobody"):
        """Submits a shell script, and returns Slurm's id for it."""
        return int(self.run("sbatch", "--parsable", *options, stdin=f"#!/bin/sh\n{script}\n", user=user).stdout)

    def _read(self, key, *command):
        answer = json.loads(self.run(*command, "--json").stdout)
        assert not answer["errors"], answer["errors"]
        return [plain(record) for record in answer[key]]

    def jobs(self):
        """Slurm's records by id, those of finished jobs too."""
        return {job["job_id"]: job for job in self._read("jobs", "squeue", "--states=all")}

    def job(self, id):
        return self.jobs()[id]

    def nodes(self):
        command = ["sinfo"] if is_old() else ["scontrol", "show", "nodes"]
        return {node["name"]: node for node in self._read("nodes", *command)}

    def log(self):
        ends = {path.name: path.read_text(errors="replace").splitlines()[-40:] for path in self.dir.glob("*.log")}
        return "".join(f"{name}: {line}\n" for name, lines in ends.items() for line in lines)

    def _dead(self):
        return [name for name, server in self._servers.items() if server.poll() is not None]

    def until(self, condition, what=""):
        return poll(condition, what, self._dead, self.log, longest_pause=0.25)

    def until_state(self, id, state):
        def reached():
            job = self.job(id)
            assert job["job_state"] == state or job["job_state"] not in ENDED, job
            return job["job_state"] == state and job

        return self.until(reached, f"Slurm's job {id} to be {state}")

    def cancel_all(self):
        """Returns once no job waits, runs or is completing."""

        def none_left():
            left = self.run("squeue", "--all", "--noheader", "--format=%F").stdout.split()
            if left:
                self.run("scancel", *set(left), check=False)
            return not left

        self.until(none_left, "Slurm's jobs to end")

    def _end_servers(self):
        for name in sorted(self._servers, key=lambda name: name == "munged"):
            self._end(name, signal.SIGKILL)
        shutil.rmtree(self.dir, ignore_errors=True)

    def close(self):
        try:
            # Jobs outlive their slurmd, so it takes a controller to end them.
            if not self.is_running("slurmctld"):
                self.start_controller()
            self.cancel_all()
        finally:
            self._end_servers()
