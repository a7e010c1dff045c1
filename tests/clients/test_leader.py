"""How the commands and the Python package find the leader, against hosts that say what real ones say only by chance."""

import contextlib
import json
import threading

import pytest
import zmq
from background import background
from harness import BINARY, TIMEOUT, Address, HostAway, wire

from berth import Client, Refused, Rewound
from berth import messages as m

IMPATIENT = {"BERTH_PATIENCE": "300ms"}
LOST = "reply.error", {"code": "lost", "message": "the leader stepped down"}


class FakeHost(threading.Thread):
    """`answers` has, by topic, a function that gives the answer or None. `got` lists all but status requests."""

    def __init__(self, path, epoch, following):
        super().__init__()
        self.address, self.epoch, self.following = f"ipc://{path}", epoch, following
        self.leader = f"head:{path.name}"
        self.is_frozen = self.is_over = False
        self.events, self.got = [], []
        self.answers = {
            "request.job.submit": lambda: ("reply.submitted", {"jobs": [str(self.epoch)]}),
            "request.queue.list": lambda: ("reply.queues", {"queues": [], "seq": 0}),
        }
        self.socket = zmq.Context.instance().socket(zmq.ROUTER)
        self.socket.bind(self.address)

    def add(self, topic, **body):
        prev = max((each["seq"] for name, each in self.events if name == topic), default=0)
        self.events.append((topic, {"seq": len(self.events) + 1, "time": 1, "prev": prev, **body}))

    def freeze(self):
        self.is_frozen = True

    def answer(self, topic, body):
        if topic == "request.host.status":
            return "reply.status", dict(version="0", pid=1, epoch=self.epoch, seq=len(self.events), oldest=1, rounds=0,
                                        following=self.following, leader=self.leader)
        self.got.append((topic, body))
        if topic == "request.history.read":
            events = [each for each in self.events[body["from"] - 1:] if each[0].startswith(body.get("prefix", ""))]
            started = max(each["seq"] for name, each in self.events if name == "event.host.started")
            return "reply.history", dict(events=events, next=max(body["from"], len(self.events) + 1), epoch=self.epoch,
                                         started=started, following=self.following)
        if self.following and not topic.endswith(".list"):
            return "reply.error", {"code": "not-leader", "message": "this host does not lead"}
        return self.answers.get(topic, lambda: ("reply.done", {}))()

    def run(self):
        while not self.is_over:
            if self.socket.poll(20):
                route, topic, body = self.socket.recv_multipart()
                if not self.is_frozen and (answer := self.answer(topic.decode(), wire.msgpack.unpackb(body))):
                    self.socket.send(route, zmq.SNDMORE)
                    wire.send(self.socket, *answer)
        self.socket.close(0)


@pytest.fixture
def fake(berth):
    made = []

    def make(epoch=1, following=False):
        made.append(FakeHost(berth.state_dir.parent / f"fake{len(made)}", epoch, following))
        made[-1].start()
        return made[-1]

    yield make
    for host in made:
        host.is_over = True
        host.join()


def joined(*hosts):
    return ",".join(getattr(host, "address", host) for host in hosts)


class Commands:
    """Each method returns the result, or the message of the failure."""

    def __init__(self, berth):
        self.berth = berth

    def _run(self, hosts, *args, patient=True):
        result = self.berth.run(*args, check=False, env={"BERTH_CONNECT": hosts, **({} if patient else IMPATIENT)})
        self.notes = result.stderr
        return result.stderr if result.returncode else result.stdout.strip()

    def submit(self, hosts, **options):
        return self._run(hosts, "submit", "--", "true", **options)

    def queues(self, hosts):
        return json.loads(self._run(hosts, "queues", "-o", "json", patient=False))

    def requeue(self, hosts):
        return self._run(hosts, "requeue", "1")

    def cancel_matching(self, hosts):
        return self._run(hosts, "cancel", "--name", "x*")


class Package:
    def __init__(self, caplog):
        self.caplog = caplog

    def _run(self, hosts, call, patient=True):
        with Client(Address(hosts), patience=TIMEOUT if patient else 0.3) as client:
            try:
                return call(client)
            except (HostAway, Refused) as error:
                return str(error)
            finally:
                self.notes = self.caplog.text

    def submit(self, hosts, **options):
        return self._run(hosts, lambda client: client.submit(["true"])[0], **options)

    def queues(self, hosts):
        return self._run(hosts, Client.queues, patient=False)

    def requeue(self, hosts):
        return self._run(hosts, lambda client: client.ask(m.RequestJobRequeue(jobs=["1"])))

    def cancel_matching(self, hosts):
        return self._run(hosts, lambda client: client.ask(m.RequestJobCancel(matching=m.JobFilter(name="x*"))))


@pytest.fixture(params=["commands", "package"])
def user(request, berth, caplog):
    return Commands(berth) if request.param == "commands" else Package(caplog)


def test_the_leader_is_found_past_dead_and_frozen_addresses(berth, fake, user):
    frozen, follower, leader = fake(), fake(7, following=True), fake(7)
    frozen.freeze()
    assert user.submit(joined(f"ipc://{berth.state_dir}/none", frozen, follower, leader)) == "7"
    assert not follower.got


@pytest.mark.parametrize("old_epoch", [1, 5], ids=["onwards", "rewound"])
def test_a_submission_goes_again_under_its_key_when_its_leader_freezes_and_is_replaced(fake, user, old_epoch):
    old, new = fake(old_epoch), fake(1, following=True)

    def take_over():
        old.freeze()
        new.epoch, new.following = 2, False

    old.answers["request.job.submit"] = take_over
    assert user.submit(joined(old, new)) == "2"
    assert old.got == new.got and new.got[0][1]["key"]


@pytest.mark.parametrize("deed, topic", [("requeue", "request.job.requeue"), ("cancel_matching", "request.job.cancel")])
def test_what_is_not_safe_to_repeat_is_not_sent_again(fake, user, deed, topic):
    old, new = fake(1), fake(1, following=True)

    def step_down():
        old.following, new.epoch, new.following = True, 2, False
        return LOST

    old.answers[topic] = step_down
    assert "stepped down" in getattr(user, deed)(joined(old, new))
    assert len(old.got) == 1 and not new.got


def test_what_a_deposed_leader_has_refused_goes_to_the_next(fake, user):
    old, new = fake(1), fake(1, following=True)

    def step_down():
        old.following, new.epoch, new.following = True, 2, False
        return "reply.error", {"code": "not-leader", "message": "no longer"}

    old.answers["request.job.requeue"] = step_down
    user.requeue(joined(old, new))
    assert old.got == new.got


def test_without_a_leader_reads_go_to_a_follower_and_changes_fail(fake, user):
    hosts = joined(fake(following=True), fake(following=True))
    assert user.queues(hosts) == [] and "may be out of date" in user.notes
    assert "this host does not lead" in user.submit(hosts, patient=False)


def test_a_refusal_does_not_hide_that_an_earlier_try_may_have_counted(fake, user):
    old = fake()

    def step_down():
        old.following = True
        return LOST

    old.answers["request.job.submit"] = step_down
    assert "stepped down" in user.submit(joined(old, fake(following=True)), patient=False)


def test_the_error_names_every_address_when_no_host_answers(berth, fake, user):
    frozen, dead = fake(), f"ipc://{berth.state_dir}/none"
    frozen.freeze()
    error = user.submit(joined(frozen, dead), patient=False)
    assert f"{frozen.address} is silent" in error and f"no host is running on {dead}" in error


def test_of_two_that_claim_to_lead_the_later_wins_and_hosts_says_so(berth, fake):
    hosts = [fake(3), fake(4), fake(4, following=True), f"ipc://{berth.state_dir}/a,b"]
    options = "--connect", joined(*hosts[:2]), "--connect", joined(*hosts[2:])
    assert [each["role"] for each in berth.json("hosts", *options)] == ["deposed", "leader", "follower", "unreachable"]
    assert berth.run("hosts", *options).stdout.splitlines()[2].split()[:3] == [hosts[1].address, "leader", "4"]
    assert "none of these hosts leads" in berth.run("hosts", "--connect", hosts[2].address, check=False).stderr
    # On a busy machine the later one's answer may come too late for one search.
    berth.until(lambda: berth.submit(*options, "--", "true") == ["4"])
    berth.until(lambda: berth.client(Address(joined(*hosts))).submit(["true"]) == ["4"])


def test_a_follower_alone_names_the_leader(berth, fake):
    follower = fake(following=True)
    refusal = berth.run("cancel", "1", "--connect", follower.address, check=False)
    assert f"the leader is {follower.leader}" in refusal.stderr


@pytest.mark.parametrize("text", ["tcp://a:1,b:2", "tcp://a:1,", "ipc://a,http://b", ",".join(["ipc://a"] * 17)])
def test_a_wrong_list_of_addresses_is_refused(berth, text):
    result = berth.run("jobs", "--connect", text, check=False)
    assert result.returncode == 2 and "cannot connect to" in result.stderr
    with pytest.raises(wire.BerthError, match="not a ZeroMQ address|the limit is 16"):
        Address(text)


def diverge(fake, kept):
    """A leader with four events, and a function by which another takes over with `kept` of them, and makes more."""
    old, new = fake(1), fake(1, following=True)
    old.add("event.host.started", epoch=1)
    for _ in range(3):
        old.add("event.queue.held", queues=["old"])
    new.events = old.events[:kept]

    def take_over():
        old.freeze()
        new.add("event.host.started", epoch=2, rewound=True)
        new.add("event.host.started", epoch=3)
        for _ in range(3):
            new.add("event.queue.held", queues=["new"])
        new.epoch, new.following = 3, False

    return joined(old, new), take_over


@pytest.mark.parametrize("kept", [2, 4])
def test_events_is_told_if_what_it_has_printed_is_lost(berth, fake, kept):
    hosts, take_over = diverge(fake, kept)
    with background(berth, BINARY, "events", "--from", "1", "queue.", "--connect", hosts) as events:
        berth.until(lambda: len(events.lines()) == 3)
        take_over()
        if kept == 2:
            assert events.wait() == 1 and "events 3 to 4 are lost" in events.err() and len(events.lines()) == 3
        else:
            berth.until(lambda: [json.loads(line)["seq"] for line in events.lines()] == [2, 3, 4, 7, 8, 9])


@pytest.mark.parametrize("kept", [2, 4])
def test_a_subscriber_in_python_is_told_too(berth, fake, kept):
    hosts, take_over = diverge(fake, kept)
    with contextlib.closing(berth.client(Address(hosts)).events(0, "event.queue.", timeout=TIMEOUT)) as events:
        assert [next(events).seq for _ in range(3)] == [2, 3, 4]
        take_over()
        if kept == 2:
            with pytest.raises(Rewound, match="from 3 on"):
                next(events)
        else:
            assert [next(events).seq for _ in range(3)] == [7, 8, 9]
