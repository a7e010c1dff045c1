"""A database that has been told to wait for a replica at each commit."""

import contextlib

from harness import receive
from postgres import Hosts, Postgres
from test_following import JOB, QUEUE

from berth import wire


def require_replica(server, name):
    """The checkpointer is the process that puts this setting into force."""
    server.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
    server.sql("SELECT pg_reload_conf()")
    server.sql("CHECKPOINT")


def test_a_commit_that_the_replica_lacks_is_not_acknowledged_when_its_session_has_ended(tmp_path):
    """The server shows such a commit as made, though the promotion of the replica would lose it."""
    with contextlib.closing(Postgres()) as server, contextlib.closing(Hosts(tmp_path, server)) as hosts:
        def waiting(but=0):
            return server.sql(f"SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND pid <> {but}")

        host = hosts.serve(QUEUE)
        socket = host.dealer()
        require_replica(server, "absent")
        wire.send(socket, "request.job.submit", {"submissions": [{**JOB, "held": True}]})
        first = host.until(waiting, "the commit to wait")
        server.sql(f"SELECT pg_terminate_backend({first})")
        host.until(lambda: socket.poll(0) or waiting(but=first), "an answer, or another wait")
        early = socket.poll(0) and receive(socket)
        require_replica(server, "")
        # On a slow machine the host may have given up.
        assert not early or early[0] == "reply.error"
        topic, body = early or receive(socket)
        assert topic != "reply.error" or body["code"] == "lost"
