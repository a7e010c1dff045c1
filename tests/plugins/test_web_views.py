"""Searching, sorting, output, series, cost and changes through the web plugin's API."""

from urllib.parse import quote

from cloud import GPU, on_demand
from harness import ROOT, flavor, node, team
from web import PLUGIN, Web, busy_cluster, serve


def test_jobs_are_searched_and_sorted(berth):
    web = serve(berth, [flavor(), *team("vision"), *team("speech"), node("n1", {"cpu": 4})])
    berth.until_state(berth.submit("-q", "vision", "--name", "Train-Große", "--label", "team=Red")[0], "running")
    berth.submit("-q", "speech", "--name", "eval", "--hold", "--priority", "5", "--label", "team=blue")
    berth.submit("-q", "speech", "--name", "Sweep", "--hold", "--array", "0-2")

    def found(query):
        reply = web.json(f"/api/jobs?{query}")
        return [job["name"][0] for job in reply["jobs"]], reply.get("total")

    for text in (" train ", "GROSSE", "m=red", "rEd"):
        assert found(f"search={quote(text)}") == (["T"], 1), text
    assert found("search=team") == found("label=team&offset=0") == (["T", "e"], 2)
    assert found("label=team=blue") == (["e"], None)
    assert found("queue_like=VIS") == found("node=n1") == (["T"], 1)
    assert found("user_like=no-such-user") == ([], 0)
    assert found("sort=name&fold_arrays=1") == (["e", "S", "T"], 3)
    assert found("sort=-name&offset=1&limit=3") == (["S"] * 3, 5)
    assert found("sort=-priority&limit=1") == (["e"], 5) and found("sort=-started&limit=1") == (["T"], 5)
    array = web.json("/api/jobs?search=sweep&fold_arrays=1")["jobs"][0]["id"]
    assert found(f"array={array}&offset=2") == (["S"], 3) and found("offset=9") == ([], 5)
    assert "(keys: id, name," in web.json("/api/jobs?sort=size", 400)["message"]
    assert "no node" in web.json("/api/jobs?node=n2", 404)["message"]


def test_nodes_are_searched_sorted_drained_and_resumed(berth):
    nodes = [node("a1", {GPU: 1}, {"rack": "East"}), node("b1", {GPU: 8}), node("c1", {GPU: 1})]
    web = serve(berth, [flavor(), *team("a", {GPU: 8}), *nodes])
    berth.until_state(berth.submit("-q", "a", "-r", f"{GPU}=2")[0], "running")

    def found(query):
        return [each["name"] for each in web.json(f"/api/nodes?{query}")["nodes"]]

    assert found("search=rack%3Deast") == found("search=A1") == found("name=a1") == ["a1"]
    assert found("name=a") == found("pool=p") == found("flavor=other") == []
    assert found("sort=-gpus&limit=1") == found("sort=jobs&offset=2") == ["b1"]
    assert found("sort=-name&flavor=default") == ["c1", "b1", "a1"]
    web.post("/api/drain?node=a1&reason=bad%20fan")
    assert found("sort=state") == ["b1", "c1", "a1"] and berth.json("nodes")[0]["reason"] == "bad fan"
    web.post("/api/resume?node=a1")
    assert found("states=drained") == []
    assert "node is missing" in web.post("/api/drain", 400)["message"]


def test_a_job_is_held_released_requeued_and_cancelled(berth):
    web = serve(berth, [flavor(), *team("a")])
    berth.until_state(berth.submit("-q", "a")[0], "running")
    for verb, state, attempts in (("hold", "pending", 1), ("release", "running", 2), ("requeue", "running", 3),
                                  ("cancel", "cancelled", 3)):
        web.post(f"/api/{verb}?job=1")
        berth.until(lambda: [berth.job(1)[key] for key in ("state", "attempts")] == [state, attempts], verb)
    assert len(web.json("/api/job?job=1")["attempts"]) == 3
    web.post("/api/hold?job=1", 409)


def test_output_is_text_of_the_same_length(berth):
    config = 'plugins = ({ name = "web"; settings = { listen = "127.0.0.1:0"; }; });'
    berth.serve("-c", berth.write("berth.cfg", config))
    berth.until_state(berth.submit("--", "printf", r"<b>\303\251\377\000z\342\202")[0], "succeeded")
    web = Web(berth)
    assert web.json("/api/logs?job=1")["logs"] == [{"rank": 0, "size": 10}]
    pieces = [web.json(f"/api/log?job=1&attempt=1&offset={offset}")["data"] for offset in (0, 8, 10)]
    assert pieces == ["<b>é??z", "??", ""]


def test_a_series_has_use_waits_and_takings(berth):
    options = {"quota": {"cpu": 2}, "cohort": "lab", "preemption": {"reclaimWithinCohort": "Any"}}
    web = serve(berth, [flavor(), *team("a", **options), *team("b", **options), *team("c")])
    berth.until(lambda: len(web.json("/api/series?queue=a")["samples"]) > 1, "the first sample")
    berth.until_state(berth.submit("-q", "a", "-r", "cpu=3")[0], "running")
    now = web.json("/api/series?queue=a")["samples"][-1]
    assert (now["used"], now["borrowed"], now["quota"]) == ({"cpu": 3000}, {"cpu": 1000}, {"cpu": 2000})
    berth.until_state(berth.submit("-q", "b", "-r", "cpu=2")[0], "running")
    for name in ("a", "lab"):
        series = web.json(f"/api/series?queue={name}")
        assert [(each["from"], each["by"], each["evictions"]) for each in series["takings"]] == [("a", "b", 1)]
        first, *_, last = series["samples"]
        assert (first["pending"], last["pending"]) == (0, 1) and last["longest_wait"] == last["mean_wait"] > 0
    assert web.json("/api/series?queue=c")["takings"] == []
    assert [each["name"] for each in web.json("/api/queues?name=b")["queues"]] == ["b"]
    web.json("/api/series?queue=d", 404)


def test_the_csv_is_that_of_the_command(berth):
    web = busy_cluster(berth)
    berth.run("cancel", 2, 1)
    berth.until_state(1, "cancelled")
    response = web.fetch("/api/usage.csv?by=queue&from=1")
    assert response.text == berth.run("usage", "--by", "queue", "-o", "csv").stdout and 'jobs,"a"' in response.text
    assert response.headers["Content-Disposition"].startswith("attachment")
    assert web.json("/api/usage?from=1&to=2")["accounts"] == []
    assert "is not queue" in web.json("/api/usage.csv?by=team", 400)["message"]


def test_a_pool_at_its_maximum_cannot_launch(berth, cloud):
    cloud.serve([on_demand()], more_plugins=[PLUGIN])
    web = Web(berth)
    [pool] = web.json("/api/fleet")["pools"]
    assert "cannot_launch" not in pool
    berth.submit("-q", "main", "-r", f"{GPU}=8", "--copies", pool["max_nodes"])
    berth.until(lambda: "maximum of 4" in web.json("/api/fleet")["pools"][0].get("cannot_launch", ""), "a full pool")


def test_every_file_of_the_page_is_served(berth):
    web, folder = serve(berth, [flavor()]), ROOT / "plugins" / "web" / "assets"
    for path in [*folder.rglob("*.js"), *folder.rglob("*.css")]:
        assert web.fetch(f"/{path.relative_to(folder)}").text == path.read_text()
