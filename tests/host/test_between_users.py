"""What one user cannot do to the others."""

import msgpack
import pytest
import zmq

from harness import annotated, cluster_queue, flavor, local_queue, receive, team
from test_security import Site, as_user, needs_root  # noqa: F401

QUEUES = 'queues = ["open", "by-user", "by-group", "from-cfg"];'
USERS = {"ann": "nobody", "bob": "daemon"}


@pytest.fixture
def site(berth):
    instance = Site(berth)
    instance.write_keys({key: f'role = "submitter"; user = "{user}"; {QUEUES}' for key, user in USERS.items()})
    only_daemon = {"matchLabels": {"kubernetes.io/metadata.name": "daemon"}}
    berth.write("queues.yaml", [
        flavor(), *team("open"),
        annotated(cluster_queue("by-user"), **{"berth/users": "someone, nobody"}),
        annotated(cluster_queue("by-group"), **{"berth/groups": "daemon"}),
        cluster_queue("by-namespace", namespaceSelector=only_daemon), local_queue("team", "by-namespace", "daemon"),
    ])
    yield instance
    instance.context.destroy(0)


def configure(berth, text):
    berth.write("berth.cfg", (berth.tmp / "berth.cfg").read_text() + text)


def submit(site, user, *args):
    return site.run(user, "submit", "-q", "open", *args, "--", "true").stdout.split()


@pytest.mark.parametrize("where, allowed, refused", [
    (["-q", "by-user"], "ann", "bob"),
    (["-q", "by-group"], "bob", "ann"),
    (["-q", "from-cfg"], "bob", "ann"),
])
def test_a_queue_takes_jobs_only_from_its_own_people_and_admins(berth, site, where, allowed, refused):
    configure(berth, 'queues = ({ name = "from-cfg"; quota = "cpu=1"; users = ["someone"]; groups = ["daemon"]; });')
    site.serve()
    site.run(allowed, "submit", *where, "--", "true")
    berth.submit(*where, "--", "true")
    for form in [], ["--dry-run"]:
        assert f'"{USERS[refused]}"' in site.refusal(refused, "submit", *where, *form, "--", "true")
    assert len(berth.json("jobs")) == 2


@needs_root
def test_a_member_of_the_group_cannot_borrow_anothers_namespace(berth, site, as_user):  # noqa: F811
    berth.write("berth.cfg", 'bus = { group = "daemon"; };')
    site.serve()
    command = "submit", "-n", "daemon", "-q", "team", "--", "true"
    assert as_user("daemon", *command).returncode == 0
    assert "is for certain namespaces" in as_user("nobody", *command).stderr


@pytest.mark.parametrize("setting, most, more", [("", "10m", "11m"), ('max_grace = "1h";', "1h", "61m")])
def test_only_an_admin_gives_more_grace_than_the_ceiling(berth, site, setting, most, more):
    configure(berth, setting)
    site.serve()
    submit(site, "ann", "--grace", most)
    assert f"max_grace is {most}" in site.refusal("ann", "submit", "-q", "open", "--grace", more, "--", "true")
    berth.submit("-q", "open", "--grace", more, "--", "true")


def test_a_submitter_undoes_their_own_hold_but_not_an_admins(berth, site):
    configure(berth, "snapshot_events = 1;")
    site.serve()
    own, taken_over = submit(site, "ann", "--hold", "--copies", 2)
    berth.run("hold", taken_over)
    berth.run("priority", taken_over, "--", "-5")
    berth.stop()
    site.serve()
    site.run("ann", "hold", taken_over)
    assert "only an admin can release" in site.refusal("ann", "release", own, taken_over)
    assert berth.job(own)["held"]
    site.run("ann", "release", own)
    assert "only an admin can raise" in site.refusal("ann", "priority", taken_over, "0")
    berth.run("release", taken_over)
    site.run("ann", "hold", taken_over)
    site.run("ann", "release", taken_over)


def test_the_user_with_the_most_ended_jobs_is_the_first_to_lose_them(berth, site):
    configure(berth, "retained_jobs = 20;")
    site.serve()
    few = submit(site, "ann", "--hold", "--copies", 5)
    berth.run("cancel", *few)
    for _ in range(2):
        many = submit(site, "bob", "--hold", "--copies", 100)
        berth.run("cancel", *many)
        assert [job["id"] for job in berth.json("jobs", "--all")] == few + many[-15:]
        berth.stop()
        site.serve()


def test_a_client_that_reads_no_replies_is_refused_until_it_does(berth):
    berth.serve("--executor", "simulated")
    berth.submit("--hold", "--", "true")
    context = zmq.Context()
    client = context.socket(zmq.DEALER)
    client.rcvhwm = 1
    client.connect(f"ipc://{berth.state_dir}/control.sock")
    # The tag comes back with each reply, and makes it large.
    for _ in range(48):
        client.send_multipart([b"request.job.list", msgpack.packb({}), bytes(1 << 20)])
    client.send_multipart([b"request.job.release", msgpack.packb({"jobs": ["1"]})])
    berth.run("wait", *berth.submit("--duration", "1s", "--", "true"))
    answers = [client.recv_multipart()[:2] for _ in range(49)]
    assert answers[0][0] == b"reply.jobs" and b"too many replies unread" in answers[-1][1]
    assert berth.job("1")["held"]
    client.send_multipart([b"request.job.list", msgpack.packb({})])
    assert receive(client)[0] == "reply.jobs"
    context.destroy(0)


def test_a_subscriber_that_reads_nothing_is_cut_off_and_one_that_reads_loses_nothing(berth):
    berth.serve("--executor", "simulated")
    context = zmq.Context()
    stuck = context.socket(zmq.SUB)
    stuck.rcvhwm = 1
    stuck.subscribe(b"")
    stuck.connect(f"ipc://{berth.state_dir}/events.sock")
    receive(stuck)
    reader = berth.subscribe()
    large = {"flavors": [{"name": "large", "source": "x" * (4 << 20)}]}
    for _ in range(40):
        berth.ask("request.config.apply", {"config": large})
        while receive(reader)[0] != "event.config.applied":
            pass
    assert berth.log().count("too far behind") == 1
    context.destroy(0)
