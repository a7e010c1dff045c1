"""What tests of real commands share: a small cluster, jobs that wait for a file, and a look at their processes."""

import socket
from pathlib import Path

from harness import flavor, team

# The labels of a node that is this machine.
HERE = {"kubernetes.io/hostname": socket.gethostname()}
# Shell that goes on once the test has called `open_gate`. It also gives up if the test's directory is removed.
GATE = 'until [ -e gate ] || [ ! -d "$PWD" ]; do sleep 0.02; done'
# Shell that tells `pid_of` about a process.
NOTE_PID = 'echo {} > "pid.$BERTH_JOB_ID.$BERTH_ATTEMPT.$BERTH_RANK"'
NOTE_SELF = NOTE_PID.format("$$")
NOTE_CHILD = NOTE_PID.format("$!")


def serve(berth, *args, quota=None, **queue):
    berth.serve("-f", berth.write("queues.yaml", [flavor(), *team("default", quota, **queue)]), *args)


def shell(berth, script, *args, **options):
    (id,) = berth.submit(*args, "--", "sh", "-c", script, **options)
    return id


def open_gate(berth):
    (berth.tmp / "gate").touch()


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def log(berth, id, attempt=1, rank=0):
    return lines(berth.state_dir / "logs" / id / f"{attempt}.{rank}.log")


def pid_of(berth, id, attempt=1, rank=0):
    path = berth.tmp / f"pid.{id}.{attempt}.{rank}"
    return int(berth.until(lambda: lines(path), f"job {id} to note a pid")[0])


def stat(pid):
    """The fields after the process's name, or None if it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_dead(pid):
    fields = stat(pid)
    return fields is None or fields[0] == "Z"


def shim_of(pid):
    """The shim leads the session of all its pods."""
    return int(stat(pid)[3])


def events_of(berth, id):
    events = berth.history("event.job.")
    return [event["topic"].rpartition(".")[2] for event in events if event["job"] == id]


def used(berth, resource):
    (queue,) = berth.json("queues")
    return sum(quota["used"] for quota in queue["quotas"] if quota["resource"] == resource)
