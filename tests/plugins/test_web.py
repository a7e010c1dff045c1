"""The web plugin's API and its guards."""

import os
import re
import select
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

import pytest

from cloud import GPU, on_demand
from harness import BUILD, ROOT, TIMEOUT, flavor, node, team
from web import PLUGIN, Web, busy_cluster, serve

# Every path with its parameters, and the keys of its reply. Clients rely on them, so this may only grow. The keys
# further down are the fields of messages, which test_released.py guards.
RELEASED = {
    "/api/status": "version pid epoch seq oldest rounds deciding",
    "/api/queues?offset=0&limit=1": "queues total pending running",
    "/api/jobs?queue=a&user=nobody&states=running&all=1&newest_first=1&after=0&limit=1": "jobs more seq",
    "/api/bookings?limit=1": "jobs more seq",
    "/api/explain?job=2": "job name queue state reason verdicts estimate start booked notes",
    "/api/nodes?states=ready&offset=0&limit=1": "nodes total tallies",
    "/api/fleet": "pools blocks",
    "/api/usage?offset=0&limit=1": "accounts bills total",
    "/api/plugins": "plugins",
}


def test_no_released_path_parameter_or_key_is_gone(berth):
    web = busy_cluster(berth)
    for path, keys in RELEASED.items():
        assert set(keys.split()) <= set(web.json(path)), path
    assert [web.fetch(path).status for path in ("/", "/healthz", "/metrics")] == [200] * 3


@pytest.mark.parametrize("runs", ["host", "process"])
def test_the_api_gives_what_the_commands_print(berth, runs):
    web = busy_cluster(berth, runs=runs)
    berth.until(lambda: web.json("/api/jobs")["jobs"] == berth.json("jobs"), "both to list the same jobs")
    assert web.json("/api/nodes")["nodes"] == berth.json("nodes")
    assert [queue["name"] for queue in web.json("/api/queues")["queues"]] == ["lab", "a", "b"]
    assert [job["id"] for job in web.json("/api/bookings")["jobs"]] == ["2"]
    for job in (1, 2):
        berth.until(lambda: web.json(f"/api/explain?job={job}") == berth.json("explain", job), "the same explanation")
    assert web.json("/api/explain?job=2")["booked"]
    assert "web" in [plugin["name"] for plugin in web.json("/api/plugins")["plugins"]]


def test_jobs_come_in_pages(berth):
    web = serve(berth, [flavor(), *team("a"), *team("b")])
    assert web.json("/api/bookings")["jobs"] == []
    berth.submit_anyway("-q", "a", "-r", "cpu=100", "--copies", "150")
    berth.run("cancel", 150)

    def page(query):
        reply = web.json(f"/api/jobs?{query}")
        return [int(job["id"]) for job in reply["jobs"]], reply["more"]

    assert page("") == (list(range(1, 101)), True)
    assert page("after=147&limit=5") == ([148, 149], False)
    assert page("after=147&all=1") == ([148, 149, 150], False)
    assert page("queue=b") == page("user=nobody") == page("states=running") == ([], False)
    assert page(f"user={berth.job(1)['user']}&limit=1") == ([1], True)
    assert page("states=failed,cancelled") == ([150], False)
    assert page("newest_first=1&limit=2") == page("newest_first=1&limit=2&after=999") == ([149, 148], True)
    assert page("newest_first=1&after=3") == ([2, 1], False)
    assert berth.request("request.job.list", {"jobs": ["1"] * 10001})[1]["code"] == "limit"


def test_an_answer_includes_what_was_acknowledged_before_it(berth):
    web = serve(berth, [flavor(), *team("a")], runs="process")
    submission = {"spec": {"namespace": "default", "queue": "a", "pod_sets": [{"name": "main", "count": 1}]}}
    for _ in range(30):
        [job] = berth.ask("request.job.submit", {"submissions": [submission]})["jobs"]
        assert web.json("/api/jobs?newest_first=1&limit=1&all=1")["jobs"][0]["id"] == job


def test_queues_nodes_and_accounts_come_in_pages(berth):
    teams = [each for name in "abc" for each in team(name, cohort="lab")]
    web = serve(berth, [flavor(), *teams, *(node(f"n{i:03}", {"cpu": 2}) for i in range(120))])
    for name in "abc":
        berth.until_state(berth.submit("-q", name)[0], "running")
    berth.run("nodes", "drain", "n117", "n119")

    def page(kind, query, path=None, key="name"):
        reply = web.json(f"/api/{path or kind}?{query}")
        return [each[key] for each in reply[kind]], reply["total"]

    assert page("queues", "offset=1&limit=2") == (["a", "b"], 4)
    first = web.json("/api/queues?limit=1")
    assert first["running"] == first["queues"][0]["running"] == 3
    assert page("nodes", "") == ([f"n{i:03}" for i in range(100)], 120)
    assert page("nodes", "states=drained,lost&offset=1") == (["n119"], 2)
    assert page("nodes", "offset=120") == ([], 120)
    tallies = {each["state"]: each for each in web.json("/api/nodes?limit=1")["tallies"]}
    assert [tallies[state]["nodes"] for state in ("ready", "drained", "lost", "off")] == [118, 2, 0, 0]
    assert (tallies["ready"]["capacity"], tallies["ready"]["used"]) == ({"cpu": 236000}, {"cpu": 3000})
    berth.until(lambda: page("accounts", "offset=1&limit=1", "usage", "queue") == (["b"], 3), "all to have used time")


def test_the_machines_of_a_pool_are_listed_as_nodes(berth, cloud):
    cloud.serve([on_demand()], more_plugins=[PLUGIN])
    berth.until_state(berth.submit("-q", "main", "-r", f"{GPU}=8")[0], "running")
    web = Web(berth)
    [pool] = web.json("/api/fleet")["pools"]
    assert (pool["ready"], pool["busy"], pool["instances"]) == (1, 1, [])
    assert [each["instance"]["phase"] for each in web.json("/api/nodes?states=ready")["nodes"]] == ["ready"]
    assert web.json("/api/nodes?states=off")["total"] == 3


def test_bad_requests_are_refused_with_the_cause(berth):
    web = serve(berth, [flavor(), *team("a")])
    assert "limit must be a whole number from 1 to 1000" in web.json("/api/jobs?limit=1001", 400)["message"]
    for query, cause in (("qeue=a", 'no parameter "qeue" (parameters: queue, user,'), ("all", "all needs a value"),
                         ("queue=a%00b", "without NUL"), ("queue=a&queue=b", "more than once"),
                         ("states=done", 'no state "done" (states: pending,')):
        assert cause in web.json(f"/api/jobs?{query}", 400)["message"]
    assert "(queues: a)" in web.json("/api/jobs?queue=%ff", 404)["message"]
    assert "job must be" in web.json("/api/explain", 400)["message"]
    assert "77" in web.json("/api/explain?job=77", 404)["message"]
    assert web.json("/../berth.cfg", 404)["code"] == "not-found"


def test_lists_only_read_and_show_no_command_or_environment(berth):
    web = serve(berth, [flavor(), *team("a")])
    berth.until_state(berth.submit("-q", "a", "--", "echo", "private", env={"TOKEN": "private"})[0], "running")
    assert web.json("/api/jobs")["jobs"][0]["name"] == "echo"
    for path in ("/api/jobs", "/api/explain?job=1", "/api/nodes", "/api/usage", "/metrics"):
        response = web.fetch(path)
        assert response.status == 200 and "private" not in response.text
        assert {web.fetch(path, method).status for method in ("POST", "PUT", "PATCH", "DELETE")} == {405}


def test_a_request_under_a_name_that_is_not_the_servers_is_refused(berth):
    web = serve(berth, [flavor(), *team("a")])
    assert {web.fetch(path, Host="other.example").status for path in ("/", "/healthz", "/metrics")} == {403}
    for name in ("other.example", "localhost.other.example", "other.example@localhost", "127.0.0.1.example", ""):
        assert web.fetch("/api/jobs", Host=name).status == 403, name
    for name in ("localhost:1", "[::1]:80", "Berth.example", "b.example:443"):
        assert web.fetch("/api/jobs", Host=name).status == 200, name
    assert "default-src 'none'" in web.fetch("/", "HEAD").headers["Content-Security-Policy"]


def test_it_serves_again_after_more_connections_than_it_takes(berth):
    web = serve(berth, [flavor(), *team("a")])
    request = f"GET /metrics HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {web.token}\r\n\r\n".encode()
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", web.port), TIMEOUT)) for _ in range(160)]
        for client in clients:
            client.sendall(request)
        assert clients[0].recv(12) == b"HTTP/1.1 200"
    assert web.fetch("/healthz").text == "ok\n"
    with ExitStack() as stack:
        for _ in range(20):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", web.port), TIMEOUT))
            client.sendall(request)
        berth.stop()


def test_an_oversized_request_is_refused(berth):
    web = serve(berth, [flavor(), *team("a")])
    with socket.create_connection(("127.0.0.1", web.port), TIMEOUT) as client, suppress(ConnectionError):
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"x" * 40000 + b"\r\n\r\n")
        assert client.recv(12) in (b"HTTP/1.1 431", b"")
    assert web.fetch("/healthz", Cookie="x" * 8000).status == 200


def test_healthz_is_not_ok_until_the_host_answers(berth):
    web = serve(berth, [flavor(), *team("a")], runs="process")
    with socket.create_connection(("127.0.0.1", web.port), TIMEOUT) as client:
        berth.host.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, berth.pid, os.WSTOPPED)
            client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            # The page needs no host. Once it has come twice, the server has read the earlier request.
            assert web.fetch("/").status == web.fetch("/").status == 200
            assert select.select([client], [], [], 0)[0] == []
        finally:
            berth.host.send_signal(signal.SIGCONT)
        assert client.recv(12) == b"HTTP/1.1 200"


def test_it_listens_on_loopback_by_default(berth):
    """The port may be another program's, so this only reads where the host listens, or tried to."""
    with suppress(AssertionError):
        berth.serve("-c", berth.write("berth.cfg", 'plugins = ({ name = "web"; });'), "--executor", "simulated")
    found = berth.until(lambda: re.search(r"(?:is at http://|cannot listen on )(\S+:\d+)", berth.log()), "the address")
    assert found[1] == "127.0.0.1:8470"


def test_the_plugin_builds_from_the_public_headers_alone(tmp_path):
    shutil.copytree(ROOT / "plugins" / "web", tmp_path / "web")
    flags = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0", "libmicrohttpd"], text=True).split()
    subprocess.run(["cc", "-std=c11", "-D_GNU_SOURCE", "-Werror", "-fsyntax-only", f"-I{ROOT}/include",
                    f"-I{BUILD}/include", *flags, *(tmp_path / "web").glob("*.c")], check=True, timeout=TIMEOUT)


def test_an_address_that_cannot_be_used_is_named(berth):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for listen, cause in ((f"127.0.0.1:{taken.getsockname()[1]}", "Address already in use"),
                              ("8470", "is not a numeric address and a port")):
            path = berth.write("berth.cfg", f'plugins = ({{ name = "web"; settings = {{ listen = "{listen}"; }}; }});')
            result = berth.run("serve", "-c", path, "--executor", "simulated", check=False)
            assert result.returncode == 1 and listen in result.stderr and cause in result.stderr
