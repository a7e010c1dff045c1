"""The dashboard, in Chromium."""

from contextlib import closing

import pytest

from browser import Browser, Tab
from cloud import BLOCK, GPU, block
from harness import flavor, node, team
from web import MARKUP, PLUGIN, Web, busy_cluster, serve

JOBS, NODES, QUEUES = "#jobs td:first-child", "#nodes b", "#queues td:first-child"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("profile"))) as instance:
        yield instance


@pytest.fixture
def tab(browser, berth):
    """It closes before the host does, so that it never calls a port that has been given up."""
    browser.exceptions.clear()
    with closing(Tab(browser)) as instance:
        yield instance
    assert browser.exceptions == []


def numbers(first, last, step=1):
    return [str(each) for each in range(first, last + step, step)]


def test_it_shows_each_part_of_a_busy_cluster_and_follows_it(berth, tab):
    tab.open(busy_cluster(berth).url)
    tab.until("#queues tr", f"a 1 0 default {GPU} 6 4 2")
    tab.until("#timeline tr", "2 whole-node booked in b")
    tab.until("#jobs tr", f"{GPU}=6 on n1")
    tab.until("#nodes .card", ["n1 ready gpu 6 of 8 job 1"])
    assert (len(tab.texts(".gpus .track")), len(tab.texts(".gpus .track div"))) == (8, 6)
    tab.until(".tile", "GPUs in use 6 of 8")
    tab.until("#cost th", "GPU-hours")
    tab.until("#plugins tr", "web acts thread")
    tab.resize(375)
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
    berth.run("cancel", 1)
    tab.until("#nodes .card", ["n1 ready gpu 8 of 8 job 2"])
    tab.until(JOBS, ["2"])


def test_it_shows_blocks_and_pools(berth, cloud, tab):
    cloud.ec2.block(BLOCK, count=2, starts_in=3600)
    cloud.serve([block()], more_plugins=[PLUGIN])
    tab.open(Web(berth).url)
    tab.until("#timeline tr", f"{BLOCK} upcoming, 0 of 2 machines busy")
    tab.until("#pools tr", "q/block capacity-block 0 0 0 2")
    tab.until("#nodes", ["No node matches."])
    tab.enter("nodes", "off")
    tab.until(NODES, ["q-dy-block-1", "q-dy-block-2"])


def test_a_job_is_explained_by_its_link_its_number_or_the_address(berth, tab):
    tab.open(f"{busy_cluster(berth).url}#job=2")
    tab.until("#explanation", "Job 2 whole-node pending")
    assert {"Reason", "Start", "Remedy"} <= set(tab.texts("#explanation dt"))
    tab.click("#explanation a[href='#job=']")
    tab.until("#explanation", [""])
    tab.click("#nodes a")
    tab.until("#explanation", f"Job 1 {MARKUP} running")
    tab.enter("job", "77")
    tab.until("#explanation", ["there is no job 77"])
    tab.evaluate("history.back()")
    tab.until("#explanation", f"Job 1 {MARKUP} running")
    assert tab.evaluate("document.querySelector('[name=job]').value") == "1"


def test_jobs_are_paged_and_filtered(berth, tab):
    web = serve(berth, [flavor(), *team("a"), *team("b")])
    berth.submit_anyway("-q", "a", "-r", "cpu=100", "--copies", "58")
    berth.submit("-q", "b", "--copies", "2")
    berth.run("cancel", 60)
    berth.until_state(59, "running")
    berth.until_state(60, "cancelled")
    tab.open(web.url)
    tab.until(JOBS, numbers(1, 25))
    assert tab.texts("#job-pages :disabled") == ["Previous"]
    for wanted in (numbers(26, 50), numbers(51, 59)):
        tab.click("#job-pages [name=next]")
        tab.until(JOBS, wanted)
    assert tab.texts("#job-pages :disabled") == ["Next"]
    tab.click("#job-pages [name=previous]")
    tab.until(JOBS, numbers(26, 50))
    tab.enter("newest_first", "1")
    tab.until(JOBS, numbers(59, 35, -1))
    tab.click("#queues a[href='#queue=a']")
    tab.until(JOBS, numbers(58, 34, -1))
    tab.enter("queue", "c")
    tab.until("#jobs", ['there is no queue "c" (queues: a, b)'])
    tab.enter("queue", "")
    tab.enter("states", "provisioning,running,stopping")
    tab.until(JOBS, ["59"])
    tab.enter("states", "succeeded,failed,cancelled")
    tab.until(JOBS, ["60"])
    tab.enter("user", "nobody-here")
    tab.until("#jobs", ["No job matches."])


def test_queues_and_nodes_are_paged(berth, tab):
    teams = [each for i in range(42) for each in team(f"q{i:02}")]
    names = [f"n{i:02}" for i in range(62)]
    tab.open(serve(berth, [flavor(), *teams, *(node(name, {"cpu": 1}) for name in names)]).url)
    tab.click("#queue-pages [name=next]")
    tab.until(QUEUES, ["q40", "q41"])
    assert tab.texts("#queue-pages span") == ["Page 2 of 2"]
    berth.run("nodes", "drain", *names[1:])
    tab.enter("nodes", "drained,lost")
    tab.until(NODES, names[1:61])
    tab.click("#node-pages [name=next]")
    tab.until(NODES, names[61:])
    berth.run("nodes", "resume", *names[2:])
    tab.until(NODES, names[1:2])


def test_names_and_reasons_stay_text(berth, tab):
    queue, machine, kind, resource = (f"{what}\"'&{MARKUP}" for what in ("queue", "node", "flavor", "resource"))
    web = serve(berth, [flavor(), *team("a")])
    quota = {"flavor": kind, "nominal": {resource: 1}}
    berth.ask("request.config.apply", {"config": {
        "flavors": [{"name": kind}],
        "queues": [{"name": queue, "weight": 1.0, "groups": [{"resources": [resource], "flavors": [quota]}]}],
        "nodes": [{"name": machine, "flavors": [kind], "capacity": {resource: 1}}],
    }})
    spec = {"namespace": "default", "queue": queue,
            "pod_sets": [{"name": "main", "count": 1, "requests": {resource: 1}}]}
    berth.ask("request.job.submit", {"submissions": [{"name": MARKUP, "spec": spec, "copies": 2}]})
    berth.until_state(1, "running")
    reason = berth.until(lambda: resource in berth.job(2)["reason"] and berth.job(2)["reason"], "the reason")
    tab.open(f"{web.url}#job=2")
    for panel, texts in {"queues": (queue, kind, resource), "nodes": (machine, resource),
                         "jobs": (f"1 {MARKUP} {queue}", f"on {machine}", reason),
                         "explanation": (f"Job 2 {MARKUP}", reason, f"On {kind}")}.items():
        for text in texts:
            tab.until(f"#{panel}", text)
    tab.click("#queues a[href^='#queue=queue']")
    berth.until(lambda: tab.evaluate("document.querySelector('[name=queue]').value") == queue, "the filter")
    tab.enter("queue", MARKUP)
    tab.until("#jobs", f'there is no queue "{MARKUP}"')
    assert tab.texts("img") == []


def test_it_says_when_it_is_out_of_date_and_recovers(berth, tab):
    tab.open(serve(berth, [flavor(), *team("a")]).url)
    tab.until("#jobs", ["No job waits or runs."])
    tab.call("Network.enable")
    tab.call("Network.setBlockedURLs", urls=["*/api/*"])
    tab.enter("states", "failed")
    tab.until(".stale #problem", "Not up to date")
    tab.call("Network.setBlockedURLs", urls=[])
    tab.until("#jobs", ["No job matches."])
    tab.until("body:not(.stale) #problem", [""])
