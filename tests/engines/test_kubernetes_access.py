"""How exec-kubernetes finds the API server, proves who it is, and keeps in touch."""

import base64
import json
import shutil
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from cloud import libconfig, queue
from kubernetes import PORT, SERVER, job, job_path

NOT_A_TOKEN = "not-the-token-0123456789"
PROGRAM = """
import json, os, sys, time
from pathlib import Path
with open("runs", "a") as runs:
    print(json.dumps([sys.argv[1:], os.environ["TEAM"], json.loads(os.environ["KUBERNETES_EXEC_INFO"])]), file=runs)
while not Path("answer").exists():
    time.sleep(0.02)
answer = Path("answer").read_text()
print(answer)
print(answer, file=sys.stderr)
"""


@pytest.fixture
def kube(cluster, berth):
    """A cluster with the Node n1, and an environment that names no cluster."""
    berth.env = {name: value for name, value in berth.env.items() if not name.startswith("KUBE")}
    berth.env["HOME"] = str(berth.tmp)
    cluster.reset()
    cluster.add_node("n1")
    yield cluster
    if berth.host:
        berth.stop()
    assert cluster.tokens["berth"] not in berth.log() and NOT_A_TOKEN not in berth.log()


def configure(berth, **settings):
    config = {
        "executor": "kubernetes",
        "flavors": [{"name": "any"}],
        "queues": [queue("main", ["any"])],
        "plugins": [{"name": "exec-kubernetes", "settings": settings}],
    }
    return berth.write("berth.cfg", "".join(f"{key} = {libconfig(value)};\n" for key, value in config.items()))


def serve(berth, **settings):
    berth.serve("-c", configure(berth, **settings))


def names(berth):
    return {node["name"] for node in berth.ask("request.node.list").get("nodes", [])}


def until_nodes(berth, *expected):
    berth.until(lambda: names(berth) == set(expected), f"the nodes {expected}")


def until_logged(berth, text):
    berth.until(lambda: text in berth.log(), f"{text!r} in the log")


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def replace(path, text):
    draft = path.with_name("draft")
    draft.write_text(text)
    draft.replace(path)


def test_the_file_in_the_home_folder_is_used_as_an_editor_saved_it(berth, kube):
    text = f"""\ufeffcurrent-context: a
contexts: [{{name: a, context: {{cluster: a, user: a}}}}]
clusters:
- name: a
  cluster:
    server: {SERVER}/
    certificate-authority-data: {encoded(kube.ca)}
- name: unused
  cluster: {{server: "http://127.0.0.1:1"}}
users: [{{name: a, user: {{token: {kube.tokens['berth']}}}}}]
"""
    berth.write(".kube/config", text.replace("\n", "\r\n"))
    serve(berth)
    until_nodes(berth, "n1")


def test_several_files_are_merged_and_a_setting_chooses_the_context(berth, kube):
    user = {"name": "berth", "user": {"tokenFile": "token"}}
    first = berth.write("first/config", {"current-context": "other", "users": [user]})
    berth.write("first/token", kube.tokens["berth"] + "\n")
    berth.env["KUBECONFIG"] = f"{first}:{berth.tmp}/absent:{kube.kubeconfig(credentials={'token': NOT_A_TOKEN})}"
    serve(berth, context="test")
    until_nodes(berth, "n1")


@pytest.mark.parametrize("suffix, form", [("", str), ("-data", encoded)], ids=["files", "data"])
def test_a_client_certificate_is_accepted(berth, kube, suffix, form):
    certificate, key = map(form, kube.certificate())
    credentials = {f"client-certificate{suffix}": certificate, f"client-key{suffix}": key}
    serve(berth, kubeconfig=kube.kubeconfig(credentials=credentials))
    until_nodes(berth, "n1")


def test_a_service_account_s_token_is_read_again_when_it_rotates(berth, kube):
    token = Path(berth.write("account/token", NOT_A_TOKEN))
    shutil.copy(kube.ca, token.parent)
    berth.env.update(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=str(PORT))
    serve(berth, service_account_dir=str(token.parent))
    until_logged(berth, "cannot list nodes, and will keep trying: Unauthorized")
    assert not names(berth)
    replace(token, kube.tokens["berth"])
    until_nodes(berth, "n1")


class Program:
    """A credential program that waits until it has been given an answer."""

    def __init__(self, berth, kube):
        self.folder = berth.tmp
        entry = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": sys.executable,
            "args": [berth.write("program.py", PROGRAM), "a b; $c"],
            "env": [{"name": "TEAM", "value": "vision"}],
            "provideClusterInfo": True,
        }
        self.kubeconfig = kube.kubeconfig(credentials={"exec": entry})

    def answer(self, **status):
        replace(self.folder / "answer", json.dumps({"kind": "ExecCredential", "status": status}))

    def runs(self):
        path = self.folder / "runs"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_a_slow_credential_program_holds_nothing_up_and_is_run_again_after_a_refusal(berth, kube):
    program = Program(berth, kube)
    serve(berth, kubeconfig=program.kubeconfig)
    [(arguments, team, info)] = berth.until(program.runs, "the program to start")
    assert (arguments, team, info["spec"]["cluster"]["server"]) == (["a b; $c"], "vision", SERVER)
    assert not names(berth)
    program.answer(tokken=NOT_A_TOKEN)
    until_logged(berth, "printed no ExecCredential")
    program.answer(token=NOT_A_TOKEN)
    until_logged(berth, "Unauthorized")
    certificate, key = kube.certificate()
    program.answer(clientCertificateData=certificate.read_text(), clientKeyData=key.read_text())
    until_nodes(berth, "n1")
    assert "BEGIN" not in berth.log()


def test_a_credential_is_renewed_when_it_expires_and_not_otherwise(berth, kube, relay):
    program = Program(berth, kube)
    Path(program.kubeconfig).write_text(Path(program.kubeconfig).read_text().replace(SERVER, relay.url))
    program.answer(token=kube.tokens["berth"], expirationTimestamp="2001-01-01T00:00:00Z")
    serve(berth, kubeconfig=program.kubeconfig, watch_timeout="1s")
    berth.until(lambda: len(program.runs()) >= 2, "a renewal")
    program.answer(token=kube.tokens["admin"], expirationTimestamp="2999-01-01T00:00:00Z")
    berth.until(lambda: f"Bearer {kube.tokens['admin']}" in relay.bearers, "the new token")
    runs, watches = len(program.runs()), len(relay.watches)
    berth.until(lambda: len(relay.watches) >= watches + 2, "more watches")
    assert len(program.runs()) == runs and "Unauthorized" not in berth.log()


def test_stopping_ends_a_credential_program(berth, kube):
    program = Program(berth, kube)
    serve(berth, kubeconfig=program.kubeconfig)
    berth.until(program.runs, "the program to start")
    script = str(berth.tmp / "program.py").encode()

    def is_running():
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if script in path.read_bytes():
                    return True
        return False

    assert is_running()
    berth.stop()
    assert not is_running()


@pytest.mark.parametrize("fault", ["another authority", "the system's authorities", "another name"])
def test_a_server_that_cannot_be_verified_is_not_used(berth, kube, fault):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other -keyout k -out ca"
    subprocess.run(command.split(), cwd=berth.tmp, check=True, capture_output=True)
    entry = {
        "another authority": {"server": SERVER, "certificate-authority": str(berth.tmp / "ca")},
        "the system's authorities": {"server": SERVER},
        "another name": {"server": f"https://localhost:{PORT}", "certificate-authority": str(kube.ca)},
    }[fault]
    serve(berth, kubeconfig=kube.kubeconfig(cluster=entry))
    until_logged(berth, "cannot list nodes, and will keep trying: SSL")
    assert not names(berth)


@pytest.mark.parametrize(
    "entries, settings, message",
    [
        ({"cluster": {"server": SERVER, "insecure-skip-tls-verify": True}}, {}, "Berth always verifies the server"),
        ({"cluster": {"server": f"http://127.0.0.1:{PORT}"}}, {}, "server must be an https:// URL"),
        ({"credentials": {"client-key-data": NOT_A_TOKEN}}, {}, "client-key-data is not PEM in base64"),
        ({"credentials": {"username": "berth", "password": NOT_A_TOKEN}}, {}, "username is not supported"),
        ({}, {"context": "absent"}, 'does not define context "absent"'),
        ({}, {"page_size": "0"}, 'setting "page_size" must be a whole number from 1 to 10000'),
        ({}, {"kubeconfig": None}, "found no kubeconfig"),
    ],
)
def test_a_way_in_that_cannot_work_is_refused_at_the_start(berth, kube, entries, settings, message):
    path = configure(berth, **{"kubeconfig": kube.kubeconfig(**entries), **settings})
    result = berth.run("serve", "-c", path, check=False)
    assert result.returncode and message in result.stderr and NOT_A_TOKEN not in result.stderr


class Relay(ThreadingHTTPServer):
    """Passes requests on to the API server. It notes those for Nodes, and can hold their watches or expire a page.

    It calls `before_write` with each patch, and notes the status of the answer in `writes`.
    """

    def __init__(self, kube):
        super().__init__(("127.0.0.1", 0), Relayed)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(kube.home / "tls.crt", kube.home / "tls.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.trust = ssl.create_default_context(cafile=kube.ca)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.cluster = {"server": self.url, "certificate-authority": str(kube.ca)}
        self.bearers, self.pages, self.watches, self.held, self.errors = set(), [], [], [], []
        self.writes, self.before_write = [], lambda patch: None
        self.expires_a_page = False
        self.open = threading.Event()
        self.open.set()

    def handle_error(self, *_):
        pass  # Hosts hang up when they stop.


class Relayed(BaseHTTPRequestHandler):
    def do_GET(self):
        relay, is_for_nodes = self.server, self.path.startswith("/api/v1/nodes?")
        relay.bearers.add(self.headers["Authorization"])
        if is_for_nodes and "watch=1" in self.path:
            relay.watches.append(self.path)
            if not relay.open.is_set():
                relay.held.append(self.path)
                relay.open.wait()
        elif is_for_nodes:
            relay.pages.append(self.path)
            if relay.expires_a_page and not self.path.endswith("continue="):
                relay.expires_a_page = False
                return self.send_error(410)
        server = HTTPSConnection("127.0.0.1", PORT, context=relay.trust)
        with suppress(OSError, HTTPException):
            server.request("GET", self.path, headers={"Authorization": self.headers["Authorization"]})
            answer = server.getresponse()
            self.wfile.write(f"HTTP/1.1 {answer.status} -\r\nConnection: close\r\n".encode())
            self.wfile.write(b"Transfer-Encoding: chunked\r\n\r\n")
            for line in answer:
                if is_for_nodes and line.startswith(b'{"type":"ERROR"'):
                    relay.errors.append(json.loads(line)["object"]["code"])
                for half in line[: len(line) // 2], line[len(line) // 2:]:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(half), half))
            self.wfile.write(b"0\r\n\r\n")
        server.close()

    def do_PATCH(self):
        relay, patch = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        relay.before_write(json.loads(patch))
        server = HTTPSConnection("127.0.0.1", PORT, context=relay.trust)
        server.request("PATCH", self.path, patch, {key: self.headers[key] for key in ("Authorization", "Content-Type")})
        answer = server.getresponse()
        relay.writes.append(answer.status)
        self.wfile.write(f"HTTP/1.1 {answer.status} -\r\nConnection: close\r\n\r\n".encode() + answer.read())
        server.close()

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(kube):
    with Relay(kube) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.open.set()
        server.shutdown()


def test_a_listing_is_read_in_pages_and_begun_again_if_one_expires(berth, kube, relay):
    for name in "n2", "n3", "n4", "n5":
        kube.add_node(name)
    relay.expires_a_page = True
    serve(berth, kubeconfig=kube.kubeconfig(cluster=relay.cluster), page_size="2")
    assert berth.until(lambda: names(berth), "nodes") == {"n1", "n2", "n3", "n4", "n5"}
    assert [not path.endswith("continue=") for path in relay.pages[:5]] == [False, True, False, True, True]
    assert "cannot list nodes" not in berth.log()


def test_a_write_that_loses_to_another_is_decided_again_on_the_newer_job(berth, kube, relay):
    edits = [{"spec": {"ttlSecondsAfterFinished": 7000}}]

    def edit_just_before_the_admission(patch):
        if patch.get("spec", {}).get("suspend") is False and edits:
            kube.patch(job_path("raced"), edits.pop(), "alice")

    relay.before_write = edit_just_before_the_admission
    serve(berth, kubeconfig=kube.kubeconfig(cluster=relay.cluster))
    kube.create(job("raced"))
    kube.until_running("raced")
    assert 409 in relay.writes and not edits
    # An admission holds the time to live back, so it is gone only if Berth has seen the edit.
    assert "ttlSecondsAfterFinished" not in kube.job("raced")["spec"]
    kube.kubelet.finish("raced")
    kube.until(lambda: kube.job("raced")["spec"].get("ttlSecondsAfterFinished") == 7000, "the edit to be restored")
    [ended] = berth.json("jobs", "--all")
    assert (ended["state"], ended["attempts"], kube.kubelet.started["raced"]) == ("succeeded", 1, 1)
    assert "has been modified" not in berth.log()


def test_a_silent_watch_is_given_up(berth, kube, relay):
    relay.open.clear()
    serve(berth, kubeconfig=kube.kubeconfig(cluster=relay.cluster), watch_timeout="1s", request_timeout="3s")
    berth.until(lambda: relay.held, "a watch")
    kube.add_node("n2")
    until_logged(berth, "cannot watch nodes, and will keep trying: Timeout was reached")
    relay.open.set()
    until_nodes(berth, "n1", "n2")


def test_a_restart_of_the_server_loses_no_node_and_an_expired_watch_misses_no_change(berth, kube, relay):
    kube.add_node("n2")
    serve(berth, kubeconfig=kube.kubeconfig(cluster=relay.cluster), watch_timeout="1s", request_timeout="1h")
    until_nodes(berth, "n1", "n2")
    relay.open.clear()
    berth.until(lambda: relay.held, "a watch to be resumed")
    kube.delete("/api/v1/nodes/n2")
    kube.add_node("n3")
    kube.kill("api")
    until_logged(berth, "pods, and will keep trying")
    assert names(berth) == {"n1", "n2"}
    kube.start("api")
    kube.until(lambda: kube.call("GET", "/api/v1/nodes?resourceVersion=0", user="berth")[0] == 200)
    relay.open.set()
    until_nodes(berth, "n1", "n3")
    assert relay.errors == [410]
    deletions = berth.history("event.config.deleted")
    assert [each["name"] for event in deletions for each in event["objects"]] == ["n2"]
