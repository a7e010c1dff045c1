"""Submits until its input ends, and may subscribe until it is killed. Usage: clients.py SEED FOLDER [subscribe]

A roaming client has every host's address, and sends a key until it is accepted. A loyal one sends each key once to
its own host, whoever leads, so that a host which has been replaced is always asked for something."""

import itertools
import json
import os
import random
import sys
import threading
import time
import traceback
from pathlib import Path

from berth import Address, BerthError, Client, Connection, HostAway, messages

PATIENCE_S = 3600
SCRIPT = 'echo "$BERTH_JOB_ID $BERTH_ATTEMPT $1" >>starts && sleep "$2"'
SEED, FOLDER = sys.argv[1], Path(sys.argv[2])
stopping = threading.Event()


def note(file, **entry):
    """One short write to a file that is opened for appending, so lines never mingle."""
    with (FOLDER / file).open("a") as out:
        out.write(json.dumps(entry) + "\n")


def draw_request(dice, key):
    queue, seconds = dice.choice(["real", "real", "real", "budgeted", "pooled"]), dice.uniform(0.05, 0.6)
    requests = {"cpu": 1000} | ({} if queue == "real" else {"nvidia.com/gpu": 1000})
    spec = {"namespace": "default", "queue": queue, "pod_sets": [{"name": "main", "count": 1, "requests": requests}]}
    job = {"name": key, "spec": spec}
    if queue == "real":
        job["commands"] = [{"argv": [word.encode() for word in ("sh", "-c", SCRIPT, "sh", key, f"{seconds:.2f}")]}]
    else:
        spec.update(duration=int(1000 * seconds), time_limit=3_600_000, grace=0)
    return {"submissions": [job], "key": key, "directory": bytes(FOLDER), "environment": [b"PATH=/usr/bin:/bin"]}


def requests_of(name):
    dice = random.Random(f"{SEED} {name}")
    for number in itertools.count():
        if stopping.wait(dice.uniform(0, 0.5)):
            return
        yield draw_request(dice, f"{name}-{number}")


def record(request, began, outcome, **more):
    note("calls", key=request["key"], began=began, time=time.time(), outcome=outcome, **more)


def roam(name):
    """Every fifth key is sent once more, four submissions later, when another host may lead."""
    with Client(patience=PATIENCE_S) as client:
        for number, request in enumerate(requests_of(name)):
            if number % 5 == 0:
                earlier = request
            for each in [request] + [earlier] * (number % 5 == 4):
                began = time.time()
                record(each, began, "accepted", job=client.ask(messages.RequestJobSubmit.from_body(each)).jobs[0])


def send_once(connection, request):
    connection.send("request.job.submit", request)
    topic, body, _ = connection.receive()
    if topic != "reply.error":
        return {"outcome": "accepted", "job": body["jobs"][0]}
    assert body["code"] in ("lost", "not-leader"), body
    return {"outcome": "unknown" if body["code"] == "lost" else "refused", "cause": body["message"]}


def stay(name, address):
    connection = None
    for request in requests_of(name):
        began = time.time()
        if connection and not connection.is_open():
            connection.close()
            connection = None
        try:
            connection = connection or Connection(address)
            record(request, began, **send_once(connection, request))
        except HostAway as error:
            record(request, began, "unknown" if connection else "refused", cause=str(error))


def subscribe():
    with Client(patience=PATIENCE_S) as client:
        for event in client.events(0):
            note("heard", seq=event.seq, topic=event.TOPIC, time=event.time)
    raise BerthError("the events have ended")


def start(work, *args):
    def run():
        try:
            work(*args)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    (thread := threading.Thread(target=run)).start()
    return thread


def main():
    if "subscribe" in sys.argv[3:]:
        start(subscribe)
    submitters = [start(roam, "roaming")]
    submitters += [start(stay, f"loyal{number}", address) for number, address in enumerate(Address().each())]
    sys.stdin.read()
    stopping.set()
    for each in submitters:
        each.join()
    (FOLDER / "done").touch()


if __name__ == "__main__":
    main()
