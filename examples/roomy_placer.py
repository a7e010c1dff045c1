"""Stands in for the placer: while no job is left waiting, each gets nodes to itself. Needs BERTH_STATE_DIR.

It keeps no replica and nothing between rounds. It asks the host, whose state stands still while a round is open."""

import os
import sys
from collections import Counter
from typing import Any, NoReturn

import msgpack
import zmq

Body = dict[str, Any]


class HostGone(Exception):
    """The next host will know nothing of this plugin."""


class Connection:
    """A DEALER that says when its host has gone, where ZeroMQ would silently connect to the next."""

    def __init__(self, context: "zmq.Context[Any]") -> None:
        self.socket = context.socket(zmq.DEALER)
        self.lost = self.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        self.socket.connect(f"ipc://{os.environ['BERTH_STATE_DIR']}/control.sock")

    def send(self, topic: str, body: Body) -> None:
        self.socket.send_multipart([topic.encode(), msgpack.packb(body)])

    def receive(self) -> tuple[str, Body]:
        if self.lost in zmq.select([self.socket, self.lost], [], [])[0]:
            raise HostGone
        topic, packed = self.socket.recv_multipart()
        body = msgpack.unpackb(packed)
        if topic == b"reply.error":
            sys.exit(f"the host refused: {body['message']}")
        return topic.decode(), body

    def ask(self, topic: str, **body: Any) -> Body:
        self.send(topic, body)
        return self.receive()[1]


def places_of(admission: Body) -> list[Body]:
    return [place for pods in admission["pod_sets"] for place in pods.get("places", [])]


def interchangeable(a: Body, b: Body, spec: Body) -> bool:
    """Whether the job cannot tell the two nodes apart. A pool's node may be off, and would have to be paid for."""
    ours, theirs = a.get("labels", {}), b.get("labels", {})
    keys = {spec.get("topology")}
    for pods in spec["pod_sets"]:
        keys.update([*ours, *theirs] if pods.get("affinity") else pods.get("node_selector", {}))
    return (
        not b.get("pool")
        and all(a.get(field) == b.get(field) for field in ("state", "flavors", "taints", "capacity"))
        and all(ours.get(key) == theirs.get(key) for key in keys)
    )


def separate(admissions: list[Body], specs: list[Body], nodes: dict[str, Body]) -> None:
    """Moves a job's pods from each node that it would share to an idle one, where the same GPUs are free."""
    homes = [sorted({place["node"] for place in places_of(admission)}) for admission in admissions]
    tenants = Counter(name for names in homes for name in names)
    tenants.update({name: len(node.get("jobs", [])) for name, node in nodes.items()})
    for admission, spec, names in zip(admissions, specs, homes):
        moves = {}
        for old in names:
            idle = (new for new in nodes if not tenants[new] and interchangeable(nodes[old], nodes[new], spec))
            if tenants[old] > 1 and (new := next(idle, None)):
                moves[old] = new
                tenants.update({old: -1, new: 1})
        for place in places_of(admission):
            place["node"] = moves.get(place["node"], place["node"])


def improve(admissions: list[Body], queries: Connection) -> None:
    # A node that looks idle may be claimed by or booked for a job that waits.
    queues = queries.ask("request.queue.list")["queues"]
    if sum(queue.get("pending", 0) for queue in queues if not queue.get("cohort")) > len(admissions):
        return
    jobs = queries.ask("request.job.list", jobs=[admission["job"] for admission in admissions])["jobs"]
    nodes = queries.ask("request.node.list")["nodes"]
    separate(admissions, [job["spec"] for job in jobs], {node["name"]: node for node in nodes})


def serve(context: "zmq.Context[Any]") -> NoReturn:
    # Queries have a connection of their own, so that no heartbeat or round comes between one and its reply.
    bus, queries = Connection(context), Connection(context)
    bus.ask("request.plugin.join", name="roomy-placer", kind="decides", pid=os.getpid(), topics=["round.decisions"])
    bus.send("request.plugin.ready", {})
    while True:
        topic, body = bus.receive()
        if topic == "round.decisions":
            admissions = body.get("admissions", [])
            improve(admissions, queries)
            bus.send("round.placements", {"stamp": body["stamp"], "admissions": admissions})


def main() -> None:
    while True:
        context = zmq.Context()
        try:
            serve(context)
        except HostGone:
            print("the host has gone; waiting for the next", file=sys.stderr)
        finally:
            context.destroy(linger=0)


if __name__ == "__main__":
    main()
