"""Who may look at the dashboard, and what each may see and do there."""

import http.client
import json

import pytest
from background import background
from cloud import GPU
from harness import BINARY, TIMEOUT, annotated, flavor, node, team
from postgres import until_leads
from web import Web, serve

KEYS = {
    "ann": 'role = "submitter"; queues = ["a", "b"]; user = "ann";',
    "bob": 'role = "submitter"; queues = ["a", "b"]; user = "bob";',
    "eye": 'role = "observer";',
    "web": 'role = "plugin"; topics = ["request.login.offer", "request.login.vouch"];',
    "wide": 'role = "plugin"; topics = ["request."];',
}
READS = ["/metrics", *(f"/api/{path}" for path in (
    "me status plugins fleet bookings jobs queues budgets reservations nodes usage usage.csv series?queue=a "
    "explain?job=1 job?job=1 logs?job=1 log?job=1&attempt=1 shadow?stage=placer").split())]
SECRET = "what-only-the-proxy-knows"
LISTEN = 'listen = "127.0.0.1:0";'


def proxy_settings(berth, more=""):
    path = berth.tmp / "proxy.secret"
    path.write_text(SECRET + "\n")
    path.chmod(0o600)
    return f'{LISTEN} user_header = "X-User"; proxy_secret_file = "{path}"; proxy_admins = "ops, cto"; {more}'


def through_proxy(web, user, secret=SECRET):
    return web.sending({"X-User": user, "X-Berth-Proxy-Secret": secret})


class Site:
    """A host with a dashboard, and users who come over TCP."""

    def __init__(self, berth, runs="host", settings=LISTEN, **queue_options):
        self.berth = berth
        for name in ("host", *KEYS):
            berth.run("keygen", name)
        self.write_keys(KEYS)
        bus = 'bus = { listen = "tcp://127.0.0.1:*"; secret_key = "host.key"; keys = "keys.cfg"; };'
        plugins = f'plugins = ({{ name = "web"; runs = "{runs}"; settings = {{ {settings} }}; }});'
        quota = {"quota": {GPU: 4}, "cohort": "lab", **queue_options}
        cluster = [flavor(), *team("a", **quota), *team("b", **quota), node("n1", {GPU: 8})]
        cluster[3] = annotated(cluster[3], **{"berth/strategy": "Backfill"})
        config, manifests = berth.write("berth.cfg", bus + plugins), berth.write("cluster.json", cluster)
        berth.serve("-c", config, "-f", manifests, "--executor", "simulated")

    def write_keys(self, keys):
        public = {name: (self.berth.tmp / f"{name}.pub").read_text().strip() for name in keys}
        entries = (f'{{ name = "{name}"; public = "{public[name]}"; {keys[name]} }}' for name in keys)
        self.berth.write("keys.cfg", f"keys = ({', '.join(entries)});")

    def flags(self, name):
        return "--connect", self.berth.status()["listen"], "--key", f"{name}.key", "--host-key", "host.pub"

    def run(self, name, command, *args, **options):
        return self.berth.run(command, *self.flags(name), *args, **options)

    def submit(self, name, queue, gpus):
        self.run(name, "submit", "-q", queue, "-r", f"{GPU}={gpus}", "--time-limit", "2h", "--name", f"of-{name}")

    def session(self, web, name):
        return web.session(web.login_link(*self.flags(name)))


def bearer(web, token):
    return web.sending({"Authorization": f"Bearer {token.strip()}"})


def test_nothing_but_the_page_and_the_health_is_given_without_a_login(berth):
    web = serve(berth, [flavor(), *team("a")])
    ticket = web.login_link().split("=")[1]
    for stranger in (web.sending({}), bearer(web, "0" * 64), bearer(web, ticket), web.sending({"X-User": "root"})):
        for path in READS:
            assert "berth dashboard" in stranger.json(path, 401)["message"], path
        assert stranger.post("/api/cancel?job=1", 401)["code"] == "unauthenticated"
        assert [stranger.fetch(path).status for path in ("/", "/icon.svg", "/healthz")] == [200] * 3


def test_a_link_works_once_and_its_session_until_the_logout(berth):
    web = serve(berth, [flavor(), *team("a")])
    link = web.login_link()
    path = link.removeprefix(web.url[:-1])
    assert path.startswith("/login?ticket=") and web.fetch(path, "HEAD").status == 405
    cookie = web.fetch(path).headers["Set-Cookie"]
    assert cookie.startswith(f"berth_session_{web.port}=") and cookie.endswith("; HttpOnly; SameSite=Strict")
    assert "has been used" in web.json(path, 401)["message"]
    web.json(f"/login?ticket={web.token}", 401)
    session = web.session(web.login_link())
    assert session.json("/api/me")["role"] == "admin"
    session.post("/api/logout")
    session.json("/api/me", 401)
    assert "only a session" in web.post("/api/logout", 400)["message"]


def test_the_cookie_that_other_ports_get_too_is_no_login(berth):
    web = serve(berth, [flavor(), *team("a")])
    berth.submit("-q", "a", "--hold")
    session, other = (web.session(web.login_link()) for _ in range(2))
    cookie = session.credentials["Cookie"]
    value = cookie.split("=")[1]
    halves = ("", value, other.credentials["X-Berth-Session"])
    for client in (web.sending({"Cookie": cookie}), bearer(web, value), bearer(web, halves[2]),
                   *(web.sending({"Cookie": cookie, "X-Berth-Session": half}) for half in halves)):
        for path in (*READS, f"/login?ticket={value}"):
            client.json(path, 401)
        client.post("/api/cancel?job=1", 401)
    session.post("/api/cancel?job=1")


def test_a_login_ends_at_its_time(berth):
    web = serve(berth, [flavor(), *team("a")])
    link = web.login_link("--lifetime", "1s")
    brief = bearer(web, web.login_link("--token", "--lifetime", "1s"))
    berth.until(lambda: brief.fetch("/api/me").status == 401, "the token to end")
    web.json(link[link.index("/login"):], 401)
    assert "five minutes" in berth.run("dashboard", "--lifetime", "6m", check=False).stderr


def test_there_is_no_link_without_a_dashboard(berth):
    serve(berth, [flavor(), *team("a")])
    berth.run("plugin", "unload", "web")
    berth.until(lambda: "berth plugin load web" in berth.run("dashboard", check=False).stderr, "the refusal")


def test_a_token_outlasts_a_restart_until_it_is_revoked_and_no_secret_is_kept(berth):
    web = serve(berth, [flavor(), *team("a")])
    kept, lost = (web.login_link("--token", "--observer", "--name", name) for name in ("kept", "lost"))
    link = web.login_link()
    secrets = [kept, lost, *(each.split("=")[-1] for each in (link, *web.session(link).credentials.values()))]
    [login] = [each for each in berth.json("dashboard", "--list") if each.get("name") == "lost"]
    assert bearer(web, lost).fetch("/metrics").status == 200
    berth.run("dashboard", "--revoke", login["id"][:12])
    bearer(web, lost).json("/metrics", 401)
    berth.kill()
    web = serve(berth, [flavor(), *team("a")])
    assert bearer(web, kept).json("/api/me")["role"] == "observer"
    bearer(web, lost).json("/metrics", 401)
    stored = b"".join(path.read_bytes() for path in berth.state_dir.rglob("*") if path.is_file())
    written = stored.decode("latin-1") + berth.log() + json.dumps(berth.history())
    assert login["id"] in written and not any(secret in written for secret in secrets)


def test_a_token_outlasts_a_takeover(hosts):
    old, new = hosts.serve(), hosts.serve()
    token = old.run("dashboard", "--token").stdout
    old.kill()
    until_leads(new)
    new.run("plugin", "load", "web", "--set", "listen=127.0.0.1:0")
    assert bearer(Web(new), token).json("/api/me")["role"] == "admin"


def test_new_sessions_push_out_old_ones_but_tokens_are_refused(berth):
    web = serve(berth, [flavor(), *team("a")])
    sessions = [web.session(web.login_link()) for _ in range(17)]
    assert [each.fetch("/api/me").status for each in sessions] == [401] + [200] * 16
    replies = [berth.request("request.login.make", {"kind": "token"})[0] for _ in range(16)]
    assert replies == ["reply.secret"] * 15 + ["reply.error"] and web.json("/api/me")


def test_a_submitter_sees_and_changes_only_their_own(berth):
    site = Site(berth)
    site.submit("bob", "a", 5)
    site.submit("ann", "a", 1)
    berth.until_state(2, "running")
    site.submit("bob", "b", 8)
    web = Web(berth)
    berth.until(lambda: web.json("/api/bookings")["jobs"] and len(web.json("/api/usage")["accounts"]) == 2, "use")
    ann = site.session(web, "ann")
    me = ann.json("/api/me")
    assert (me["user"], me["role"]) == ("ann", "submitter") and "request.node.change" not in me["may"]
    for query in ("", "all=1", "node=n1", "search=of", "user_like=n", "sort=-name"):
        assert [job["id"] for job in ann.json(f"/api/jobs?{query}")["jobs"]] == ["2"], query
    assert ann.json("/api/jobs?search=bob")["total"] == 0 and ann.json("/api/bookings")["jobs"] == []
    assert [job["id"] for job in site.session(web, "bob").json("/api/bookings")["jobs"]] == ["3"]
    assert [(each["jobs"], each["other_jobs"]) for each in ann.json("/api/nodes")["nodes"]] == [(["2"], 1)]
    for path in ("/api/usage", "/api/usage?from=1", "/api/usage.csv", "/api/usage.csv?from=1"):
        assert "ann" in ann.fetch(path).text and "bob" not in ann.fetch(path).text
    for path in ("jobs?user=bob", "jobs?array=1", "job?job=1", "explain?job=3", "logs?job=1", "log?job=1&attempt=1",
                 "fleet", "plugins", "shadow?stage=placer"):
        assert ann.json(f"/api/{path}", 403)["code"] == "denied"
    ann.json("/metrics", 403)
    for path in ("cancel?job=1", "hold?job=1", "release?job=1", "requeue?job=1", "drain?node=n1", "resume?node=n1"):
        ann.post(f"/api/{path}", 403)
    web.post("/api/hold?job=2")
    ann.post("/api/release?job=2", 403)
    ann.post("/api/cancel?job=2")
    berth.until_state(2, "cancelled")
    assert "submitter" in site.run("ann", "dashboard", "--token", "--observer", check=False).stderr
    assert [each["user"] for each in json.loads(site.run("ann", "dashboard", "--list", "-o", "json").stdout)] == ["ann"]
    admins = berth.json("dashboard", "--list")[0]["id"]
    assert site.run("ann", "dashboard", "--revoke", admins, check=False).returncode == 1


def test_a_submitter_learns_only_of_the_takings_of_their_own_jobs(berth):
    site = Site(berth, preemption={"reclaimWithinCohort": "Any"})
    site.submit("bob", "a", 6)
    berth.until_state(1, "running")
    site.submit("ann", "b", 4)
    berth.until_state(2, "running")
    web = Web(berth)
    seen = {name: len(site.session(web, name).json("/api/series?queue=a")["takings"]) for name in ("ann", "bob", "eye")}
    assert seen == {"ann": 0, "bob": 1, "eye": 1}


def test_an_observer_sees_all_but_output_and_changes_nothing(berth):
    site = Site(berth)
    site.submit("ann", "a", 1)
    eye = site.session(Web(berth), "eye")
    assert eye.json("/api/job?job=1")["job"]["user"] == "ann" and eye.metrics()
    eye.json("/api/logs?job=1", 403)
    assert "has the role observer" in eye.post("/api/cancel?job=1", 403)["message"]
    eye.post("/api/logout")


def test_logins_end_with_their_key_or_its_role(berth):
    site = Site(berth)
    web = Web(berth)
    clients = {name: [site.session(web, name), bearer(web, web.login_link(*site.flags(name), "--token"))]
               for name in ("ann", "bob", "eye")}

    def admitted():
        return [name for name in clients for each in clients[name] if each.fetch("/api/me").status != 401]

    berth.run("key", "revoke", "ann")
    assert admitted() == ["bob", "bob", "eye", "eye"]
    site.write_keys(KEYS | {"eye": KEYS["bob"]})
    berth.run("key", "reload")
    assert admitted() == ["bob", "bob"]


def test_a_change_from_another_origin_is_refused(berth):
    web = serve(berth, [flavor(), *team("a")], settings=f'{LISTEN} url = "https://berth.example/";')
    berth.submit("-q", "a", "--hold")
    link = web.login_link()
    assert link.startswith("https://berth.example/login?")
    session, cancel = web.session(link), "/api/cancel?job=1"
    assert session.fetch(cancel).status == session.fetch(cancel, "OPTIONS").status == 405
    assert "X-Berth" in session.json(cancel, 403, "POST")["message"]
    for origin in (f"http://127.0.0.1:{web.port + 1}", "http://127.0.0.1", "https://other.example", "null"):
        session.post(cancel, 403, Origin=origin)
    session.post(cancel, 403, **{"Sec-Fetch-Site": "same-site"})
    assert berth.job(1)["state"] == "pending"
    session.post("/api/hold?job=1", Origin="https://berth.example")
    session.post(cancel, Origin=web.url[:-1])
    link = web.login_link()
    assert web.fetch(link[link.index("/login"):], Host="berth.example").headers["Set-Cookie"].endswith("; Secure")


def test_a_proxy_is_believed_only_with_its_secret(berth):
    web = serve(berth, [flavor(), *team("a")], settings=proxy_settings(berth))
    roles = {user: through_proxy(web, user).json("/api/me")["role"] for user in ("ann", "root", "ops", "cto")}
    assert roles == {"ann": "submitter", "root": "submitter", "ops": "admin", "cto": "admin"}
    for client in (through_proxy(web, "ops", SECRET[:-1]), web.sending({"X-User": "ops"}), through_proxy(web, "")):
        client.json("/api/me", 401)
    connection = http.client.HTTPConnection("127.0.0.1", web.port, timeout=TIMEOUT)
    connection.request("GET", "/api/me", headers={"x-user": "ops", "X-User": "ann", "X-Berth-Proxy-Secret": SECRET})
    assert connection.getresponse().status == 400
    connection.close()
    assert web.json("/api/me")["role"] == "admin" and SECRET not in berth.log()


@pytest.mark.parametrize("settings, cause", [
    ('user_header = "X-User";', "set proxy_secret_file"),
    ('proxy_admins = "ops";', "need user_header"),
    ('user_header = "X-User"; proxy_secret_file = "/s"; proxy_role = "admin";', "name admins in proxy_admins"),
    ('url = "https://example.org/berth";', "without a path"),
])
def test_unsafe_settings_are_refused(berth, settings, cause):
    path = berth.write("berth.cfg", f'plugins = ({{ name = "web"; settings = {{ {settings} }}; }});')
    assert cause in berth.run("check", "-c", path, check=False).stderr


@pytest.mark.parametrize("key", ["web", "wide"])
def test_a_dashboard_under_a_plugins_key_has_only_the_rights_that_it_is_shown(berth, key):
    site = Site(berth, "elsewhere", proxy_settings(berth))
    assert "role plugin" in site.run(key, "dashboard", "--token", check=False).stderr
    with background(berth, BINARY, "plugin", "run", "web", *site.flags(key)) as plugin:
        web = Web(berth, log=lambda: plugin.err() + berth.log())
        assert web.json("/api/me")["role"] == "admin"
        through_proxy(web, "ops").json("/api/me", 403)
        through_proxy(web, "ann").json("/api/me", 200 if key == "web" else 403)
        assert berth.run("dashboard", check=False).returncode == (0 if key == "web" else 1)


def test_a_token_cannot_submit_configure_or_make_logins(berth):
    web = serve(berth, [flavor(), *team("a")])
    for topic in ("request.job.submit", "request.config.apply", "request.login.make", "request.login.relay", "none"):
        _, reply = berth.request("request.login.relay", {"secret": web.token, "topic": topic, "body": "gA=="})
        assert "cannot be sent for another user" in reply["message"]
    _, reply = berth.request("request.login.relay", {"secret": web.token, "topic": "request.job.list", "body": "?"})
    assert reply["code"] == "invalid"
