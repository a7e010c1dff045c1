"""Prints each of a host's events once and in order, through disconnects and restarts. Needs BERTH_STATE_DIR.

Its only state is the number of the last event printed, so a later run can be told to go on from there."""

import argparse
import os
import sys
from typing import Any

import msgpack
import zmq

Body = dict[str, Any]
PATIENCE_MS = 5000


def ask(topic: str, body: Body) -> Body:
    """Asks until a host answers. Each try has a new socket, so that a late reply cannot pass for a later one."""
    while True:
        with zmq.Context.instance().socket(zmq.DEALER) as control:
            control.linger = 0
            control.connect(f"ipc://{os.environ['BERTH_STATE_DIR']}/control.sock")
            control.send_multipart([topic.encode(), msgpack.packb(body)])
            if control.poll(PATIENCE_MS):
                answer, packed = control.recv_multipart()
                reply: Body = msgpack.unpackb(packed)
                if answer == b"reply.error":
                    sys.exit(f"{reply['code']}: {reply['message']}")
                return reply


def show(topic: str, event: Body) -> None:
    sys.stdout.write(f"{event['seq']} {topic} {event.get('job', '-')}\n")
    sys.stdout.flush()


def follow(wanted: int) -> None:
    events = zmq.Context.instance().socket(zmq.SUB)
    events.subscribe(b"event.")
    events.subscribe(b"heartbeat")
    events.connect(f"ipc://{os.environ['BERTH_STATE_DIR']}/events.sock")
    while True:
        topic, packed = events.recv_multipart()
        message = msgpack.unpackb(packed)
        if topic != b"heartbeat" and message["seq"] == wanted:
            show(topic.decode(), message)
            wanted += 1
        # An earlier `seq` has been shown already. A later one, on an event or a heartbeat, means that some were missed.
        while wanted <= message["seq"]:
            page = ask("request.history.read", {"from": wanted})
            for name, event in page["events"]:
                show(name, event)
            wanted = page["next"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--after", type=int, metavar="SEQ", help="the last event seen (default: show all that is kept)")
    after = parser.parse_args().after
    status = ask("request.host.status", {})
    if after is not None and not 0 <= after <= status["seq"]:
        sys.exit(f"there is no event {after}: this host's last is {status['seq']}")
    follow(status["oldest"] if after is None else after + 1)


if __name__ == "__main__":
    main()
