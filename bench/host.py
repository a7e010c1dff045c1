"""A host on a fresh state directory, and a client's connection to it."""

import ctypes
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zmq

from inputs import Json, list_text, submission

# `make bench` names the package of its own build. This is for a benchmark that is run by hand.
sys.path.append(str(Path(__file__).resolve().parent.parent / "build/lib/python3/dist-packages"))
from berth import Address, wire  # noqa: E402

LOG = "host.log"
PATIENCE_S = 300
# Asking more often would take the host's time from what is measured.
POLL_S = 0.01
BATCH = 5000  # submissions in a request


class BenchError(Exception):
    """The run did not do the work, so it has no figure."""


def send(socket: Any, topic: str, **body: Any) -> None:
    wire.send(socket, topic, body)


def cpu_clock(pid: int) -> float:
    """The processor seconds of all of a process's threads, to the nanosecond. Those of its children are left out."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"process {pid} has ended")
    return time.clock_gettime(clock.value)


class Host:
    def __init__(self, binary: Path, env: dict[str, str], process: "subprocess.Popen[bytes]") -> None:
        self.binary, self.env, self.process = binary, env, process
        self.deadline = math.inf  # On the monotonic clock. No message is awaited past it.
        self.context = zmq.Context()
        self.address = Address(state_dir=env["BERTH_STATE_DIR"])
        self.sockets: list[Any] = []
        self.socket = self.dealer()

    def connect(self, kind: int, where: str, backlog: int = 0) -> Any:
        socket = self.address.socket(kind, self.context)
        socket.rcvhwm = backlog
        socket.connect(where)
        self.sockets.append(socket)
        return socket

    def dealer(self) -> Any:
        return self.connect(zmq.DEALER, self.address.control)

    def subscribe(self, prefix: str, backlog: int = 0) -> Any:
        """Misses nothing after this returns. `backlog` limits the messages that wait on the subscriber's side."""
        socket = self.connect(zmq.SUB, self.address.events(), backlog)
        socket.subscribe(prefix)
        socket.subscribe("heartbeat")
        while self.receive(socket, "a heartbeat")[0] != "heartbeat":
            pass
        return socket

    def run(self, *args: str) -> str:
        return subprocess.run([self.binary, *args], env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def until_readable(self, socket: Any, what: str) -> None:
        deadline = min(self.deadline, time.monotonic() + PATIENCE_S)
        while time.monotonic() < deadline:
            if socket.poll(200):
                return
            if self.process.poll() is not None:
                raise BenchError(f"the host ended before it sent {what}")
        raise BenchError(f"out of time while waiting for {what}")

    def receive(self, socket: Any, what: str) -> tuple[str, Json]:
        self.until_readable(socket, what)
        topic, body, _ = wire.receive(socket)
        if topic == "reply.error":
            raise BenchError(f"{what}: {body['message']}")
        return topic, body

    def until_event(self, subscriber: Any, jobs: set[str]) -> None:
        """Waits until the subscriber has had an event about each of the jobs."""
        waiting, deadline = set(jobs), time.monotonic() + PATIENCE_S
        while waiting:
            if time.monotonic() > deadline:
                raise BenchError(f"{len(waiting)} jobs are still waiting after {PATIENCE_S} s")
            waiting.discard(self.receive(subscriber, "an event")[1].get("job", ""))

    def ask(self, topic: str, **body: Any) -> Json:
        send(self.socket, topic, **body)
        return self.receive(self.socket, f"the answer to {topic}")[1]

    def timed(self, topic: str, **body: Any) -> tuple[Json, float]:
        """The answer, and the milliseconds until it came. The client's decoding is no part of them."""
        start = time.perf_counter()
        send(self.socket, topic, **body)
        self.until_readable(self.socket, f"the answer to {topic}")
        spent = 1000 * (time.perf_counter() - start)
        return self.receive(self.socket, f"the answer to {topic}")[1], spent

    def submit_all(self, submissions: list[Json]) -> list[str]:
        batches = (submissions[at:at + BATCH] for at in range(0, len(submissions), BATCH))
        return [job for batch in batches for job in self.ask("request.job.submit", submissions=batch)["jobs"]]

    def jobs(self, *states: str) -> list[Json]:
        """The jobs in these states, from all pages."""
        page = self.ask("request.job.list", states=states)
        found: list[Json] = page.get("jobs", [])
        while page.get("more"):
            page = self.ask("request.job.list", states=states, after=found[-1]["id"])
            found += page.get("jobs", [])
        return found

    def settle(self) -> Json:
        """Waits until no round is due and events have stopped. Returns the host's status."""
        last, pause = None, 0.004
        while (status := self.ask("request.host.status")).get("deciding") or status["seq"] != last:
            last, pause = status["seq"], min(pause * 1.3, 0.2)
            time.sleep(pause)
        return status

    def submit(self, queue: str, **options: int) -> set[str]:
        return set(self.ask("request.job.submit", submissions=[submission(queue, **options)])["jobs"])

    def count(self, state: str) -> int:
        """How many jobs are `pending` or `running`. The host answers only with what is on disk."""
        return int(self.ask("request.queue.list", limit=1)[state])

    def expect(self, state: str, jobs: int) -> None:
        if (found := self.count(state)) != jobs:
            raise BenchError(f"{found} jobs are {state}, not {jobs}")

    def until_count(self, state: str, jobs: int, or_fewer: bool = False) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while (found := self.count(state)) > jobs or (found < jobs and not or_fewer):
            if time.monotonic() > deadline:
                raise BenchError(f"{found} jobs are {state} after {PATIENCE_S} s, not {jobs}")
            time.sleep(POLL_S)

    def until_idle(self) -> None:
        """Waits until every job has ended."""
        deadline = time.monotonic() + PATIENCE_S
        while waiting := self.ask("request.job.list", limit=1).get("jobs"):
            if time.monotonic() > deadline:
                raise BenchError(f"job {waiting[0]['id']} is still {waiting[0]['state']} after {PATIENCE_S} s")
            time.sleep(POLL_S)

    def log(self) -> str:
        return Path(self.env["BERTH_STATE_DIR"], LOG).read_text(encoding="utf-8", errors="replace")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text(encoding="utf-8").rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def peak_memory(self) -> int:
        """In bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text(encoding="utf-8")
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024


@contextmanager
def serving(binary: Path, disk: Path, manifests: list[Json], config: str = "", isolate: bool = False,
            executor: str = "simulated", environment: Mapping[str, str] = os.environ) -> Iterator[Host]:
    """Serves with the journal in a new directory under `disk`."""
    with tempfile.TemporaryDirectory(prefix="berth-", dir=disk) as state:
        queues, settings, log = Path(state, "queues.json"), Path(state, "berth.cfg"), Path(state, LOG)
        settings.write_text(config, encoding="utf-8")
        queues.write_text(list_text(manifests), encoding="utf-8")
        env = {**environment, "BERTH_STATE_DIR": state, "BERTH_CGROUPS": "off"}
        command = [str(binary), "serve", "--executor", executor, "-f", str(queues), "-c", str(settings)]
        command += ["--isolate"] if isolate else []
        with log.open("wb") as output, subprocess.Popen(command, env=env, stderr=output) as process:
            host = Host(binary, env, process)
            try:
                # One that shares its journal follows until it has looked for a leader.
                while host.ask("request.host.status").get("following") and "ready" not in host.log():
                    time.sleep(POLL_S)
                yield host
            except BenchError as error:
                raise BenchError(f"{error}\n{host.log()}") from None
            finally:
                host.context.destroy(linger=0)
                process.terminate()
