"""Prints a host's events as they happen, and stops if one is missing. Needs BERTH_STATE_DIR."""

import os
import sys

import msgpack
import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.subscribe(b"event.")
socket.connect(f"ipc://{os.environ['BERTH_STATE_DIR']}/events.sock")
last: int = 0
while True:
    topic, body = socket.recv_multipart()
    event = msgpack.unpackb(body)
    if last and event["seq"] != last + 1:
        sys.exit(f"gap after event {last}: request.history.read has the missing ones")
    last = event["seq"]
    print(last, topic.decode(), event.get("job", ""), flush=True)
