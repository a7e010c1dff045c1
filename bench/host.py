"""A host on a fresh state directory, and a client's connection to it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgpack
import zmq

Json = dict[str, Any]
PATIENCE_S = 300


class BenchError(Exception):
    """The run did not do the work, so it has no figure."""


class Host:
    def __init__(self, binary: Path, env: dict[str, str], process: "subprocess.Popen[bytes]", socket: Any) -> None:
        self.binary, self.env, self.process, self.socket = binary, env, process, socket

    def run(self, *args: str) -> str:
        return subprocess.run([self.binary, *args], env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def ask(self, topic: str, **body: Any) -> Json:
        self.socket.send_multipart([topic.encode(), msgpack.packb(body)])
        for _ in range(PATIENCE_S):
            if self.socket.poll(1000) or self.process.poll() is not None:
                break
        if not self.socket.poll(0):
            raise BenchError(f"the host did not answer {topic}")
        answer, packed, *_ = self.socket.recv_multipart()
        reply: Json = msgpack.unpackb(packed)
        if answer == b"reply.error":
            raise BenchError(f"{topic}: {reply['message']}")
        return reply

    def count(self, state: str) -> int:
        """How many jobs are `pending` or `running`. The host answers only with what is on disk."""
        return sum(queue[state] for queue in self.ask("request.queue.list")["queues"] if not queue.get("cohort"))

    def peak_memory(self) -> int:
        """In bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text(encoding="utf-8")
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024


@contextmanager
def serving(binary: Path, disk: Path, manifests: list[Json]) -> Iterator[Host]:
    """Serves with the simulated executor, and with the journal in a new directory under `disk`."""
    with tempfile.TemporaryDirectory(prefix="berth-", dir=disk) as state, zmq.Context() as context:
        queues, log = Path(state, "queues.json"), Path(state, "host.log")
        queues.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}), encoding="utf-8")
        env = {**os.environ, "BERTH_STATE_DIR": state}
        command = [str(binary), "serve", "--executor", "simulated", "-f", str(queues)]
        with log.open("wb") as output, subprocess.Popen(command, env=env, stderr=output) as process:
            socket = context.socket(zmq.DEALER)
            try:
                socket.connect(f"ipc://{state}/control.sock")
                host = Host(binary, env, process, socket)
                host.ask("request.host.status")
                yield host
            except BenchError as error:
                raise BenchError(f"{error}\n{log.read_text(encoding='utf-8', errors='replace')}") from None
            finally:
                socket.close(linger=0)
                process.terminate()
