"""Keys, roles and users: who is let in to the bus, and what each may do there."""

import grp
import json
import os
import pwd
import shutil
import stat
import subprocess
from pathlib import Path

import msgpack
import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from harness import BUILD, SANITIZER_REPORT, TIMEOUT, ask, built_in, flavor, receive, skip_to, team

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
KEYS = {
    "ann": 'role = "submitter"; queues = ["vision"]; user = "nobody";',
    "bob": 'role = "submitter"; queues = ["vision"]; user = "daemon";',
    "robot": 'role = "submitter"; queues = ["vision"];',
    "eye": 'role = "observer";',
    "ear": 'role = "observer";',
    "ci": 'role = "plugin"; topics = ["ext.ci.", "request."];',
    "boss": 'role = "admin";',
}
QUEUES = [flavor(), *team("vision"), *team("speech")]


class Site:
    """A host that listens on TCP, and the keys of its users."""

    def __init__(self, berth):
        self.berth = berth
        self.context = zmq.Context()
        self.sockets = []
        for name in ("host", "stranger", *KEYS):
            berth.run("keygen", name)
        self.write_keys(KEYS)
        bus = 'listen = "tcp://127.0.0.1:*"; events = "tcp://127.0.0.1:*"; secret_key = "host.key"; keys = "keys.cfg";'
        berth.write("berth.cfg", f"bus = {{ {bus} }};")
        berth.write("queues.yaml", QUEUES)

    def key(self, file):
        return (self.berth.tmp / file).read_text().strip()

    def write_keys(self, keys):
        entries = (f'{{ name = "{name}"; public = "{self.key(name + ".pub")}"; {keys[name]} }}' for name in keys)
        self.berth.write("keys.cfg", "keys = (" + ",\n".join(entries) + ");")

    def serve(self, executor="simulated"):
        self.berth.serve("-c", "berth.cfg", "-f", "queues.yaml", "--executor", executor)
        self.status = self.berth.ask("request.host.status")

    def run(self, name, command, *args, host_key="host.pub", **options):
        tmp = self.berth.tmp
        keys = ["--connect", self.status["listen"], "--key", tmp / f"{name}.key", "--host-key", tmp / host_key]
        return self.berth.run(command, *keys, *args, **{"env": {"BERTH_STATE_DIR": "/nonexistent"}, **options})

    def refusal(self, *args, **options):
        result = self.run(*args, check=False, **options)
        assert result.returncode == 1, result
        return result.stderr

    def submit(self, name, *args):
        return self.run(name, "submit", "-q", "vision", *args, "--", "true").stdout.strip()

    def connect(self, name, kind=zmq.DEALER):
        """A socket and its monitor. Without a name, it has no key."""
        socket = self.context.socket(kind)
        if name:
            socket.curve_serverkey = self.key("host.pub").encode()
            socket.curve_publickey = self.key(f"{name}.pub").encode()
            socket.curve_secretkey = self.key(f"{name}.key").encode()
        ends = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
        monitor = socket.get_monitor_socket(ends)
        socket.connect(self.status["listen" if kind == zmq.DEALER else "events"])
        self.sockets.append((socket, monitor))
        return socket, monitor

    def subscribe(self, name):
        socket, monitor = self.connect(name, zmq.SUB)
        socket.subscribe(b"")
        skip_to(socket, "heartbeat")
        return socket, monitor

    def hang_up(self):
        while self.sockets:
            socket, monitor = self.sockets.pop()
            socket.disable_monitor()
            monitor.close(linger=0)
            socket.close(linger=0)


@pytest.fixture
def site(berth):
    made = Site(berth)
    yield made
    made.hang_up()
    made.context.term()


def is_denied(socket, topic, /, **body):
    answer, reply = ask(socket, topic, **body)
    return answer == "reply.error" and reply["code"] == "denied"


def next_event(monitor):
    assert monitor.poll(int(TIMEOUT * 1000)), "timed out waiting for a handshake"
    return recv_monitor_message(monitor)["event"]


def test_keygen_keeps_the_secret_private_and_replaces_nothing(berth):
    public = berth.run("keygen", "ann").stdout
    secret = berth.tmp / "ann.key"
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert "exists already" in berth.run("keygen", "ann", check=False).stderr
    assert zmq.curve_public(secret.read_bytes().strip()).decode() == public.strip()
    assert (berth.tmp / "ann.pub").read_text() == public


def test_a_host_does_not_listen_on_tcp_without_keys(berth):
    config = berth.write("berth.cfg", 'bus = { listen = "tcp://127.0.0.1:*"; };')
    assert "TCP always needs CURVE" in berth.run("serve", "-c", config, check=False).stderr


def test_an_unknown_key_is_refused(site):
    site.serve()
    assert "refuses this key" in site.refusal("stranger", "jobs")
    assert "refuses this key" in site.refusal("stranger", "plugin", "run", built_in("placer"))
    assert "--host-key" in site.refusal("boss", "jobs", host_key="stranger.pub")
    assert next_event(site.connect("stranger", zmq.SUB)[1]) == zmq.EVENT_HANDSHAKE_FAILED_AUTH
    for kind in (zmq.DEALER, zmq.SUB):
        assert next_event(site.connect(None, kind)[1]) == zmq.EVENT_DISCONNECTED
    site.run("boss", "jobs")


def test_a_wrong_role_is_refused(site):
    site.serve()
    job = site.submit("ann", "--hold")
    assert "role observer" in site.refusal("eye", "cancel", job)
    assert "role observer" in site.refusal("eye", "logs", job)
    assert "role submitter" in site.refusal("ann", "apply", "-f", "queues.yaml")
    assert "role submitter" in site.refusal("ann", "plugin", "run", built_in("placer"))
    assert "role plugin" in site.refusal("ci", "key", "revoke", "boss")
    assert "role plugin" in site.refusal("ci", "plugin", "unload", "placer")
    assert 'queue "speech"' in site.refusal("ann", "submit", "-q", "speech", "--", "true")
    assert "names no user" in site.refusal("robot", "submit", "-q", "vision", "--", "true")
    assert "priority above 0" in site.refusal("ann", "priority", job, "5")
    assert "priority above 0" in site.refusal("ann", "submit", "-q", "vision", "--priority", "5", "--", "true")
    assert "priority above 0" in site.refusal("ann", "submit", "-q", "vision", "--priority", "5", "--dry-run")
    assert next_event(site.connect("ann", zmq.SUB)[1]) == zmq.EVENT_HANDSHAKE_FAILED_AUTH
    assert [each["id"] for each in json.loads(site.run("eye", "jobs", "-o", "json").stdout)] == [job]
    site.run("boss", "cancel", job)


def test_a_plugin_key_is_held_to_its_topics(site):
    site.serve()
    plugin, _ = site.connect("ci")
    assert is_denied(plugin, "request.plugin.join", name="spy", kind="executes", stands_by=True)
    assert is_denied(plugin, "request.plugin.join", name="spy", kind="decides")
    assert is_denied(plugin, "request.plugin.join", name="spy", kind="acts", topics=["round.open"])
    assert ask(plugin, "request.plugin.join", name="herald", kind="acts")[0] == "reply.welcome"
    assert is_denied(plugin, "round.decisions")
    assert is_denied(plugin, "request.record.fetch", job="1")
    assert is_denied(plugin, "request.notice.publish", topic="ext.other.news")
    assert not is_denied(plugin, "request.notice.publish", topic="ext.ci.news")


def test_a_forged_event_goes_nowhere_and_no_event_has_an_environment(site, berth):
    site.serve()
    watcher, _ = site.subscribe("eye")
    forgery = {"seq": 1000, "time": 1, "queues": ["vision"]}
    assert is_denied(site.connect("boss")[0], "event.queue.held", **forgery)
    forger, _ = site.connect("boss", zmq.XSUB)
    forger.send_multipart([b"event.queue.held", msgpack.packb(forgery)])
    forger.send(b"\x01heartbeat")
    skip_to(forger, "heartbeat")  # The host has read what came before.
    berth.submit("-q", "vision", "--hold", "--", "true", env={"TOKEN": "hunter2"})
    topic, event = skip_to(watcher, "event.")
    assert topic == "event.job.submitted" and "hunter2" not in repr(event) + repr(berth.history())
    assert not berth.history("event.queue.")


def test_a_submitter_reaches_only_their_own_jobs(site):
    site.serve()
    anns, bobs = (site.submit(name, "--hold", "--idempotency-key", "nightly") for name in ("ann", "bob"))
    assert anns != bobs and site.submit("bob", "--hold", "--idempotency-key", "nightly") == bobs
    for command in ("cancel", "hold", "release", "explain", "logs", "wait"):
        assert "belongs to another user" in site.refusal("bob", command, anns)
    assert "belongs to another user" in site.refusal("bob", "priority", anns, "0")
    bob, _ = site.connect("bob")
    assert is_denied(bob, "request.log.read", job=anns, attempt=1)
    assert is_denied(bob, "request.log.list", job=anns, attempt=1)
    assert [(job["id"], job["user"]) for job in ask(bob, "request.job.list")[1]["jobs"]] == [(bobs, "daemon")]
    events = site.run("bob", "events", "--no-follow").stdout.splitlines()
    assert {json.loads(line)["job"] for line in events} == {bobs}
    site.run("bob", "cancel", bobs)
    assert "was cancelled" in site.refusal("bob", "wait", bobs)


def test_a_revoked_key_loses_its_subscription_and_stays_out_after_a_restart(site, berth):
    site.serve()
    (revoked, its_monitor), (other, _) = site.subscribe("eye"), site.subscribe("ear")
    requests, _ = site.connect("eye")
    assert ask(requests, "request.job.list")[0] == "reply.jobs"
    site.run("boss", "key", "revoke", "eye")
    assert is_denied(requests, "request.job.list")
    site.submit("ann", "--hold")
    while next_event(its_monitor) != zmq.EVENT_HANDSHAKE_FAILED_AUTH:
        pass
    seq = berth.ask("request.host.status")["seq"]
    while skip_to(other, "heartbeat")[1]["seq"] < seq:
        pass
    while revoked.poll(0):
        assert receive(revoked)[0] == "heartbeat"
    site.hang_up()
    berth.stop()
    site.serve()
    assert "refuses this key" in site.refusal("eye", "jobs")
    assert [key["name"] for key in berth.json("key", "list") if key["revoked"]] == ["eye"]


def test_a_revocation_moves_with_the_journal_alone_and_shows_in_no_event(site, berth):
    berth.state_dir.mkdir(mode=0o700)
    (berth.state_dir / "revoked-keys").write_text(site.key("ear.pub") + "\n")
    site.serve()
    site.run("boss", "key", "revoke", "eye")
    assert [set(event) for event in berth.history("event.keys.")] == [{"topic", "seq", "time", "prev"}] * 2
    berth.kill()
    (berth.state_dir / "revoked-keys").unlink()
    site.serve()
    assert "refuses this key" in site.refusal("eye", "jobs") and "refuses this key" in site.refusal("ear", "jobs")
    assert len(berth.history("event.keys.")) == 2


def test_reloading_keys_drops_a_removed_plugin_and_a_bad_file_changes_nothing(site, berth):
    site.serve()
    plugin, _ = site.connect("ci")
    assert ask(plugin, "request.plugin.join", name="herald", kind="acts")[0] == "reply.welcome"
    site.write_keys({"boss": 'role = "king";'})
    refusal = site.refusal("boss", "key", "reload")
    assert "keys.cfg:1" in refusal and "the old keys stay in force" in refusal
    assert not is_denied(plugin, "request.host.status")
    site.write_keys({"stranger": 'role = "observer";'})
    berth.run("key", "reload")
    assert "herald" not in [each["name"] for each in berth.json("plugins")]
    assert is_denied(plugin, "request.plugin.join", name="herald", kind="acts")
    site.run("stranger", "jobs")


def test_a_user_who_floods_the_host_leaves_the_allowance_of_another_alone(site):
    config = site.berth.tmp / "berth.cfg"
    config.write_text(config.read_text() + "submit_rate = 1; submit_burst = 1000;")
    site.serve()
    flood = ("submit", "-q", "vision", "--copies", 1000, "--", "true")
    site.run("ann", *flood)
    assert 'user "nobody" submits too fast' in site.refusal("ann", *flood)
    assert site.run("bob", *flood).stdout.split()[-1] == "2000"


def test_a_submitter_cannot_run_commands_as_an_admin(site):
    site.write_keys({"ann": f'role = "submitter"; queues = ["vision"]; user = "{pwd.getpwuid(os.geteuid()).pw_name}";'})
    site.serve("local")
    assert "who is an admin of this host" in site.refusal("ann", "submit", "-q", "vision", "--", "true")


def test_only_an_admin_can_apply_a_pool_that_runs_a_script(site, berth):
    site.write_keys({**KEYS, "ci": 'role = "plugin"; topics = ["request.config.apply"];'})
    site.serve()
    pool = {"name": "q/r", "flavor": "default", "cluster": "c", "queue": "q", "resource": "r", "fleet": "{}",
            "capacity_type": "on-demand", "max_nodes": 1, "capacity": {"cpu": 1000}, "script": str(berth.tmp / "none")}
    socket, _ = site.connect("ci")
    assert not is_denied(socket, "request.config.apply", config={})
    assert is_denied(socket, "request.config.apply", config={"pools": [pool]})
    assert not is_denied(site.connect("boss")[0], "request.config.apply", config={"pools": [pool]})


def test_a_prefix_does_not_let_a_plugin_act_as_a_user_or_an_admin(site):
    site.serve()
    job = site.submit("ann")
    for command in (["cancel", job], ["apply", "-f", "queues.yaml"], ["submit", "-q", "vision", "--", "true"]):
        assert "has the role plugin" in site.refusal("ci", *command)


@needs_root
def test_a_remote_job_runs_as_the_user_of_its_key(site):
    site.serve("local")
    script = "id -un >/dev/stderr; id -G"
    job = site.run("ann", "submit", "-q", "vision", "--", "sh", "-c", script, cwd="/").stdout.strip()
    site.run("ann", "wait", job)
    assert site.run("ann", "logs", job).stdout.split() == ["nobody", str(pwd.getpwnam("nobody").pw_gid)]


@pytest.fixture
def as_user(berth):
    """Runs a copy of the program, which other users can reach, as one of them."""
    home = berth.state_dir.parent
    home.chmod(0o755)
    (home / "bin").mkdir()
    (home / "lib").mkdir()
    for path in ("bin/berth", "lib/libberth.so.1"):
        Path(shutil.copy(BUILD / path, home / path)).chmod(0o755)
        (home / path).parent.chmod(0o755)

    def run(user, *args, groups=("daemon",)):
        # LeakSanitizer cannot inspect a process whose user was changed.
        env = {**berth.env, "ASAN_OPTIONS": "detect_leaks=0", "UBSAN_OPTIONS": "", "USER": "root", "LOGNAME": "root"}
        ids = {"user": user, "group": pwd.getpwnam(user).pw_gid, "extra_groups": groups}
        result = subprocess.run(
            [home / "bin/berth", *args], **ids, env=env, cwd="/", capture_output=True, text=True, timeout=TIMEOUT
        )
        assert result.returncode in (0, 1) and not SANITIZER_REPORT.search(result.stderr), result
        return result

    return run


@needs_root
def test_the_sockets_are_private_without_a_group(berth, as_user):
    berth.serve("--executor", "simulated")
    assert "Permission denied" in as_user("nobody", "jobs").stderr


@needs_root
def test_a_member_of_the_group_submits_as_themselves_and_reaches_nothing_else(berth, as_user):
    queues = berth.write("queues.yaml", QUEUES)
    berth.serve("-c", berth.write("berth.cfg", 'bus = { group = "daemon"; };'), "-f", queues)
    assert "Permission denied" in as_user("nobody", "jobs", groups=()).stderr
    job = as_user("nobody", "submit", "-q", "vision", "--", "id", "-un").stdout.strip()
    assert as_user("nobody", "logs", "--follow", job).stdout == "nobody\n"
    assert berth.job(job)["user"] == "nobody"
    assert "belongs to another user" in as_user("daemon", "logs", job).stderr
    assert "role submitter" in as_user("nobody", "plugin", "unload", "placer").stderr
    assert berth.state_dir.stat().st_gid == grp.getgrnam("daemon").gr_gid
    shared = {path.name: path.stat().st_mode & 0o077 for path in berth.state_dir.iterdir()}
    assert {name: mode for name, mode in shared.items() if mode} == {"control.sock": 0o060, "enter": 0o011}
