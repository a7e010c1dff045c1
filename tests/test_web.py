"""The web plugin: its API, metrics, guards and, in Chromium, its dashboard."""

import html
import http.client
import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack, suppress

import pytest

from cloud import BLOCK, GPU, block
from harness import TIMEOUT, annotated, flavor, node, team

PLUGIN = {"name": "web", "settings": {"listen": "127.0.0.1:0"}}
MARKUP = "<img src=x onerror=alert(1)>"


class Web:
    def __init__(self, berth):
        found = berth.until(lambda: re.findall(r"dashboard is at http://127.0.0.1:(\d+)/", berth.log()), "the address")
        self.port = int(found[-1])
        berth.until(lambda: self.fetch("/healthz").status == 200, "the plugin to reach the host")

    def fetch(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def json(self, path, status=200):
        response = self.fetch(path)
        assert (response.status, response.headers["Content-Type"]) == (status, "application/json"), response.text
        return json.loads(response.text)

    def metrics(self):
        samples = [line.rsplit(" ", 1) for line in self.fetch("/metrics").text.splitlines() if line[0] != "#"]
        assert len(dict(samples)) == len(samples)
        return {series: float(value) for series, value in samples}

    def page(self, profile, fragment=""):
        """The dashboard's document once its requests have been answered, for which virtual time stands still."""
        command = [
            "chromium", "--headless", "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking",
            "--disable-component-update", "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={profile}", "--virtual-time-budget=5000", "--lang=en-US", "--dump-dom",
            *(["--no-sandbox"] if os.geteuid() == 0 else []), f"http://127.0.0.1:{self.port}/{fragment}",
        ]
        result = subprocess.run(command, capture_output=True, text=True, timeout=3 * TIMEOUT)
        assert result.returncode == 0, result.stderr
        return result.stdout


def serve(berth, manifests, runs="host", settings='listen = "127.0.0.1:0"; hosts = "berth.example, b.example";'):
    config = berth.write("berth.cfg", f'plugins = ({{ name = "web"; runs = "{runs}"; settings = {{ {settings} }}; }});')
    berth.serve("-c", config, "-f", berth.write("cluster.json", manifests), "--executor", "simulated")
    return Web(berth)


def busy_cluster(berth, **options):
    """Job 1 borrows, and job 2 is booked for when it ends."""
    quota = {"quota": {GPU: 4}, "cohort": "lab"}
    manifests = [flavor(), *team("a", **quota), *team("b", **quota), node("n1", {GPU: 8})]
    manifests[3] = annotated(manifests[3], **{"berth/strategy": "Backfill"})
    web = serve(berth, manifests, **options)
    berth.submit("-q", "a", "-r", f"{GPU}=6", "--time-limit", "2h", "--name", MARKUP)
    berth.until_state(1, "running")
    berth.submit("-q", "b", "-r", f"{GPU}=8", "--time-limit", "1h", "--name", "whole-node")
    berth.until(lambda: web.json("/api/bookings")["jobs"], "the booking")
    return web


@pytest.mark.parametrize("runs", ["host", "process"])
def test_the_api_gives_what_the_commands_print(berth, runs):
    web = busy_cluster(berth, runs=runs)
    berth.until(lambda: web.json("/api/jobs")["jobs"] == berth.json("jobs"), "both to list the same jobs")
    assert web.json("/api/nodes")["nodes"] == berth.json("nodes")
    assert [queue["name"] for queue in web.json("/api/queues")["queues"]] == ["lab", "a", "b"]
    assert [job["id"] for job in web.json("/api/bookings")["jobs"]] == ["2"]
    assert web.json("/api/explain?job=2")["booked"]
    assert "web" in [plugin["name"] for plugin in web.json("/api/plugins")["plugins"]]


def test_jobs_come_in_pages(berth):
    web = serve(berth, [flavor(), *team("a"), *team("b")])
    assert web.json("/api/bookings")["jobs"] == []
    berth.submit("-q", "a", "-r", "cpu=100", "--copies", "150")
    berth.run("cancel", 150)

    def page(query):
        reply = web.json(f"/api/jobs?{query}")
        return [int(job["id"]) for job in reply["jobs"]], reply["more"]

    assert page("") == (list(range(1, 101)), True)
    assert page("after=147&limit=5") == ([148, 149], False)
    assert page("after=147&all=1") == ([148, 149, 150], False)
    assert page("queue=b") == ([], False)


def test_bad_requests_are_refused_with_the_cause(berth):
    web = serve(berth, [flavor(), *team("a")])
    assert "limit must be a whole number from 1 to 1000" in web.json("/api/jobs?limit=1001", 400)["message"]
    assert "job must be" in web.json("/api/explain", 400)["message"]
    assert "77" in web.json("/api/explain?job=77", 404)["message"]
    assert web.json("/../berth.cfg", 404)["code"] == "not-found"
    assert {web.fetch("/api/jobs", method).status for method in ("POST", "PUT", "DELETE")} == {405}
    for name in ("other.example", "localhost.other.example", "other.example@localhost", "127.0.0.1.example", ""):
        assert web.fetch("/api/jobs", Host=name).status == 403, name
    for name in ("localhost:1", "[::1]:80", "Berth.example", "b.example:443"):
        assert web.fetch("/api/jobs", Host=name).status == 200, name
    assert "default-src 'none'" in web.fetch("/", "HEAD").headers["Content-Security-Policy"]


def test_it_serves_again_after_more_connections_than_it_takes(berth):
    web = serve(berth, [flavor(), *team("a")])
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", web.port), TIMEOUT)) for _ in range(160)]
        for client in clients:
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert clients[0].recv(12) == b"HTTP/1.1 200"
    assert web.fetch("/healthz").text == "ok\n"
    with ExitStack() as stack:
        for _ in range(20):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", web.port), TIMEOUT))
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        berth.stop()


def test_metrics_count_whole_units_and_name_no_job_or_node(berth):
    web = busy_cluster(berth)
    metrics = web.metrics()
    slot = f'{{queue="a",flavor="default",resource="{GPU}"}}'
    assert [metrics[f"berth_queue_{name}{slot}"] for name in ("quota", "used", "borrowed")] == [4, 6, 2]
    assert metrics['berth_queue_pending_jobs{queue="b"}'] == 1
    assert metrics[f'berth_nodes_used{{state="ready",resource="{GPU}"}}'] == 6
    assert not re.search("n1|whole-node|onerror", "".join(metrics))


def test_metrics_escape_label_values(berth):
    web = serve(berth, [flavor(), *team("a")])
    berth.ask("request.config.apply", {"config": {"queues": [{"name": 'a"b\\c', "weight": 1.0}]}})
    assert web.metrics()[r'berth_queue_pending_jobs{queue="a\"b\\c"}'] == 0


def test_blocks_are_in_the_api_and_the_metrics(berth, cloud):
    cloud.ec2.block(BLOCK, count=2, starts_in=3600)
    cloud.serve([block()], more_plugins=[PLUGIN])
    web = Web(berth)
    berth.until(lambda: [each for each in web.json("/api/fleet")["blocks"] if each["size"]], "the block")
    assert web.metrics()[f'berth_block_machines{{block="{BLOCK}"}}'] == 2


def test_the_dashboard_shows_the_cluster_and_keeps_names_as_text(berth, tmp_path):
    page = busy_cluster(berth).page(tmp_path / "profile", "#job=2")
    assert "<img" not in page and "Not up to date" not in page
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    for expected in (f"a 1 0 default {GPU} 6 4 2", "2 whole-node booked in b", f"1 {MARKUP} a", "Job 2 whole-node:",
                     f"n1 ready {GPU} 6 of 8", "GPU-hours", "web acts thread"):
        assert expected in text


def test_an_oversized_request_is_refused(berth):
    web = serve(berth, [flavor(), *team("a")])
    with socket.create_connection(("127.0.0.1", web.port), TIMEOUT) as client, suppress(ConnectionError):
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"x" * 40000 + b"\r\n\r\n")
        assert client.recv(12) in (b"HTTP/1.1 431", b"")
    assert web.fetch("/healthz", Cookie="x" * 8000).status == 200


def test_an_address_that_cannot_be_used_is_named(berth):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for listen, cause in ((f"127.0.0.1:{taken.getsockname()[1]}", "Address already in use"),
                              ("8470", "is not a numeric address and a port")):
            path = berth.write("berth.cfg", f'plugins = ({{ name = "web"; settings = {{ listen = "{listen}"; }}; }});')
            result = berth.run("serve", "-c", path, "--executor", "simulated", check=False)
            assert result.returncode == 1 and listen in result.stderr and cause in result.stderr
