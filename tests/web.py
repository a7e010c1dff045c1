"""A client of the web plugin, and clusters to show with it."""

import copy
import http.client
import json
import re

from cloud import GPU
from harness import TIMEOUT, annotated, flavor, node, team

PLUGIN = {"name": "web", "settings": {"listen": "127.0.0.1:0"}}
MARKUP = "<img src=x onerror=alert(1)>"


class Web:
    """It sends an admin's token, unless `credentials` or a request's own headers say otherwise."""

    def __init__(self, berth, log=None):
        log = log or berth.log
        found = berth.until(lambda: re.findall(r"dashboard is at http://127.0.0.1:(\d+)/", log()), "the address")
        self.berth, self.port, self.credentials = berth, int(found[-1]), {}
        self.url = f"http://127.0.0.1:{self.port}/"
        berth.until(lambda: self.fetch("/healthz").status == 200, "the plugin to reach the host")
        self.token = berth.run("dashboard", "--token").stdout.strip()
        self.credentials = {"Authorization": f"Bearer {self.token}"}

    def login_link(self, *flags, **options):
        """The arguments are those of `berth.run`, after the command."""
        return self.berth.run("dashboard", *flags, **options).stdout.strip()

    def sending(self, credentials):
        """A client that sends these headers instead."""
        other = copy.copy(self)
        other.credentials = credentials
        return other

    def session(self, link):
        """A client with the two halves of the secret that the link gives."""
        response = self.sending({}).fetch(link[link.index("/login"):])
        assert response.status == 303, response.text
        return self.sending({"Cookie": response.headers["Set-Cookie"].split(";")[0],
                             "X-Berth-Session": response.headers["Location"].removeprefix("/#session=")})

    def fetch(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        try:
            connection.request(method, path, headers=self.credentials | headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def json(self, path, status=200, method="GET", **headers):
        response = self.fetch(path, method, **headers)
        assert (response.status, response.headers["Content-Type"]) == (status, "application/json"), response.text
        return json.loads(response.text)

    def post(self, path, status=200, **headers):
        return self.json(path, status, "POST", **{"X-Berth": "1"}, **headers)

    def metrics(self):
        samples = [line.rsplit(" ", 1) for line in self.fetch("/metrics").text.splitlines() if line[0] != "#"]
        assert len(dict(samples)) == len(samples)
        return {series: float(value) for series, value in samples}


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
