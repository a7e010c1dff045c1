"""The Python package as a client: jobs, logs, keys, and events across restarts."""

import itertools
import subprocess
import sys
import threading
import zipfile

import pytest
from harness import BUILD, ROOT, TIMEOUT, flavor, team

from berth import Address, BerthError, Client, HostAway, Refused, messages, wire
from berth.codec import TOPICS


def serve(berth, *args):
    berth.serve("--executor", "simulated", "-f", berth.write("queues.yaml", [flavor(), *team("default")]), *args)


def test_a_command_is_submitted_awaited_and_its_output_read(berth):
    berth.serve()
    client = berth.client()
    script = r'printf "$WORD \377"; head -c 600000 /dev/zero; exit 3'
    environment = {"WORD": "hello", "PATH": "/usr/bin:/bin"}
    [job] = client.submit(["sh", "-c", script], name="greet", requests={"cpu": 100}, environment=environment)
    [ended] = client.wait(job, timeout=TIMEOUT)
    assert (ended.name, ended.state, ended.exit_code) == ("greet", "failed", 3)
    assert client.logs(job) == b"hello \377" + bytes(600000)
    assert client.jobs() == [] and client.jobs(all=True) == [ended]


def test_refusals_timeouts_and_a_missing_host_are_errors(berth):
    with pytest.raises(HostAway, match="no host is running"):
        berth.client().status()
    serve(berth)
    client = berth.client()
    with pytest.raises(Refused, match="nowhere") as refusal:
        client.submit(queue="nowhere")
    assert refusal.value.code == "not-found"
    with pytest.raises(TimeoutError):
        client.wait(*client.submit(held=True), timeout=0.05)
    with pytest.raises(BerthError, match="there is no event 9999"):
        client.events(9999)


def test_a_submission_whose_reply_is_lost_counts_once(berth, monkeypatch):
    serve(berth)
    client, receive, lost = berth.client(), wire.Connection.receive, []

    def lose_the_first(connection):
        reply = receive(connection)
        if reply[0] == "reply.submitted" and not lost:
            lost.append(reply[1]["jobs"])
            berth.kill()
            serve(berth)
            raise HostAway
        return reply

    monkeypatch.setattr(wire.Connection, "receive", lose_the_first)
    assert [client.submit(copies=3, held=True)] == lost
    assert len(client.jobs()) == 3


def test_events_come_once_and_in_order_across_restarts(berth):
    serve(berth)
    seen, events = [], berth.client().events(0, timeout=TIMEOUT)
    follower = threading.Thread(target=lambda: seen.extend(itertools.takewhile(
        lambda event: getattr(event, "name", "") != "last", events)))
    follower.start()
    for end in berth.kill, berth.stop:
        berth.submit("--copies", 200, "--duration", "1ms")
        end()
        serve(berth)
    berth.client().submit(name="last")
    follower.join()
    events.close()
    history = list(itertools.takewhile(lambda event: event.get("name") != "last", berth.history()))
    assert [(event.seq, event.TOPIC) for event in seen] == [(event["seq"], event["topic"]) for event in history]


@pytest.mark.parametrize("events", ["", 'events = "tcp://127.0.0.1:*";'])
def test_it_talks_over_tcp_with_keys(berth, events):
    public = {name: berth.run("keygen", name).stdout.strip() for name in ("host", "boss", "stranger")}
    berth.write("keys.cfg", f'keys = ({{ name = "boss"; public = "{public["boss"]}"; role = "admin"; }});')
    bus = f'bus = {{ listen = "tcp://127.0.0.1:*"; {events} secret_key = "host.key"; keys = "keys.cfg"; }};'
    serve(berth, "-c", berth.write("berth.cfg", bus))

    def client(name):
        return berth.client(
            Address(berth.status()["listen"], key=berth.tmp / f"{name}.key", host_key=berth.tmp / "host.pub"))

    boss = client("boss")
    started = boss.events(prefix="event.job.started", timeout=TIMEOUT)
    for _ in range(3):
        assert boss.submit() == [next(started).job]
    started.close()
    with pytest.raises(Refused, match="refuses this key"):
        client("stranger").status()
    with pytest.raises(BerthError, match="TCP always needs keys"):
        Client(Address(berth.status()["listen"]))


def test_a_message_keeps_what_it_knows_and_ignores_the_rest():
    body = {"stamp": {"epoch": 1, "round": 2, "try": 1, "seq": 0, "now": 5}, "heads": [{"job": "3"}]}
    heads = TOPICS["round.heads"].from_body({**body, "later": 1})
    assert (heads.stamp.try_, heads.heads, heads.progress) == (1, [messages.Head(job="3")], None)
    assert heads.to_body() == body
    assert messages.Report(job="1", exit_code=0).to_body()["exit_code"] == 0


def test_the_wheel_is_typed_and_works_by_itself(tmp_path):
    subprocess.run(["make", "-s", "-C", ROOT, "wheel", f"BUILD={BUILD}", f"PACKAGE_DIR={tmp_path}"], check=True,
                   env={"PATH": "/usr/bin:/bin"})
    [wheel] = tmp_path.glob("berth-*-py3-none-any.whl")
    assert "berth/py.typed" in zipfile.ZipFile(wheel).namelist()
    subprocess.run([sys.executable, "-c", "import berth; berth.messages.JobSpec()"], env={"PYTHONPATH": wheel},
                   cwd=tmp_path, check=True)
