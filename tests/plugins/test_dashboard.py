"""The dashboard, in Chromium. All tests share one browser, which is slow to start."""

import csv
import re
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

import local_jobs
from background import frozen
from browser import Browser
from cloud import BLOCK, GPU, block, on_demand
from dashboard import BUTTONS, JOBS, NODES, QUEUES, ZONE, act, log_in, new_tab
from harness import flavor, node, team
from web import MARKUP, PLUGIN, Web, busy_cluster, serve

WEB = 'plugins = ({ name = "web"; settings = { listen = "127.0.0.1:0"; }; });'
TEAMS = WEB + """
executor = "simulated";
cohorts = ({ name = "lab"; });
queues = ({ name = "vision"; parent = "lab"; quota = "gpu=4"; reclaim = "Any";
            budget = { gpu_hours = 1000; grant = "thesis"; }; },
          { name = "speech"; parent = "lab"; quota = "gpu=4"; });
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("profile"))) as instance:
        yield instance


@pytest.fixture
def tab(browser, berth):
    with new_tab(browser) as instance:
        yield instance


def serve_config(berth, config):
    berth.serve("-c", berth.write("berth.cfg", config))
    return Web(berth)


def run(berth, *args):
    [job] = berth.submit(*args)
    berth.until_state(job, "running")
    return job


def numbers(first, last, step=1):
    return [str(each) for each in range(first, last + step, step)]


def local(milliseconds):
    moment = datetime.fromtimestamp(milliseconds / 1000, ZoneInfo(ZONE))
    return f"{moment:%b} {moment.day}, {moment:%H:%M}"


def test_it_says_how_to_log_in_and_shows_nothing_until_then(berth, tab):
    web = busy_cluster(berth)
    tab.open(f"{web.url}#job=2")
    tab.until("#login", "berth dashboard")
    assert "whole-node" not in tab.texts("body")[0]
    log_in(tab, web)
    assert tab.evaluate("location.href") == web.url
    tab.open("about:blank")
    tab.open(f"{web.url}#session=0123")
    tab.until("#jobs", "whole-node")
    tab.click("#logout")
    tab.until("#login", "berth dashboard")
    assert tab.texts("#jobs, #views a") == []


def test_a_proxys_user_is_not_offered_to_log_out(berth, tab):
    secret = berth.tmp / "proxy.secret"
    secret.write_text("what-only-the-proxy-knows")
    secret.chmod(0o600)
    settings = f'listen = "127.0.0.1:0"; user_header = "X-User"; proxy_secret_file = "{secret}";'
    web = serve(berth, [flavor(), *team("a")], settings=settings)
    log_in(tab, web)
    tab.call("Network.enable")
    tab.call("Network.setExtraHTTPHeaders", headers={"X-User": "ann", "X-Berth-Proxy-Secret": secret.read_text()})
    tab.reload()
    tab.until("#who", "ann submitter")
    assert tab.texts("#logout") == []


def test_the_overview_shows_a_busy_cluster_and_follows_it(berth, tab):
    log_in(tab, busy_cluster(berth))
    tab.until("#queues tr", f"a 1 0 default {GPU} 6 4 2")
    tab.until("#timeline tr", "2 whole-node booked in b")
    tab.until("#jobs tr", f"{GPU}=6 on n1")
    tab.until("#nodes .card", ["n1 ready gpu 6 of 8 job 1"])
    assert (len(tab.texts(".gpus .track")), len(tab.texts(".gpus .track div"))) == (8, 6)
    tab.until(".tile", "GPUs in use 6 of 8")
    berth.run("cancel", 1)
    tab.until("#nodes .card", ["n1 ready gpu 8 of 8 job 2"])
    tab.until(JOBS, ["2"])
    tab.go("queue=b")
    tab.until("#history figcaption", "within quota 4 borrowed 4 quota 4")


def test_the_timeline_and_an_explanation_give_times_in_one_named_zone(berth, tab):
    web = busy_cluster(berth)
    booked = local(berth.job(2)["booked"])
    berth.run("reserve", "firmware", "--nodes", "n1", "--maintenance", "--at", "now+48h", "--for", "1h")
    log_in(tab, web, "view=timeline")
    tab.until("#timeline tr", f"2 whole-node booked in b {booked}")
    tab.until("#timeline tr", "firmware maintenance on n1")
    assert tab.texts("#zone")[0] in ("Times in Asia/Kolkata", "Times in Asia/Calcutta")
    tab.click("#timeline a[href='#job=2']")
    tab.until("#explanation dd", f"{booked}, booked")
    [later] = berth.submit("-q", "a", "-r", f"{GPU}=1", "--begin", "now+5h")
    assert re.search(r"\d\dT\d\d:\d\d:\d\dZ", berth.run("explain", later).stdout)
    tab.go(f"job={later}")
    assert local(berth.job(later)["conditions"]["begin"]) in tab.texts("#explanation dd")[0]


def test_a_job_is_held_released_requeued_and_cancelled(berth, tab):
    web = serve_config(berth, TEAMS)
    job = run(berth, "-q", "speech", "-r", "gpu=1", "--name", "tune", "--label", "project=asr")
    log_in(tab, web, f"job={job}")
    tab.until(".heading", ["Job 1 tune running Hold Requeue Cancel"])
    tab.until("#request", "Labels project=asr")
    act(tab, "hold", asks=True)
    tab.until(".heading", ["Job 1 tune held Release Cancel"])
    assert berth.job(job)["held"]
    act(tab, "release")
    tab.until("#attempts td:first-child", ["1", "2"])
    act(tab, "requeue", asks=True)
    tab.until("#attempts td:first-child", ["1", "2", "3"])
    act(tab, "cancel")
    tab.click("dialog[open] #back")
    tab.until_refreshed()
    berth.until_state(job, "running")
    act(tab, "cancel", asks=True)
    tab.until(".heading", ["Job 1 tune cancelled"])
    tab.until("#notice", "You have cancelled job 1.")
    tab.go("job=77")
    tab.until("#refused", "there is no job 77")


def test_a_refused_action_says_why(berth, tab):
    web = serve_config(berth, TEAMS)
    job = run(berth, "-q", "speech", "-r", "gpu=1")
    log_in(tab, web, f"job={job}")
    act(tab, "requeue")
    berth.run("cancel", job)
    berth.until_state(job, "cancelled")
    tab.click("dialog[open] #confirm")
    tab.until("#notice", "The job was not requeued: ")


def test_each_role_is_offered_only_what_it_may_do(berth, tab):
    for name in ("host", "ann"):
        berth.run("keygen", name)
    public = (berth.tmp / "ann.pub").read_text().strip()
    rights = 'role = "submitter"; queues = ["speech"]; user = "nobody";'
    berth.write("keys.cfg", f'keys = ({{ name = "ann"; public = "{public}"; {rights} }});')
    bus = 'bus = { listen = "tcp://127.0.0.1:*"; secret_key = "host.key"; keys = "keys.cfg"; };'
    web = serve_config(berth, TEAMS + bus + 'nodes = ({ name = "n1"; capacity = "gpu=8"; });')
    ann = ["--connect", berth.ask("request.host.status")["listen"], "--key", "ann.key", "--host-key", "host.pub"]
    run(berth, "-q", "speech", "-r", "gpu=1", "--name", "not-hers")
    run(berth, *ann, "-q", "speech", "-r", "gpu=1", "--name", "her-own")
    log_in(tab, web, "job=1", ["--observer"])
    assert tab.texts("#request dt") and tab.texts(f"{BUTTONS}, #output") == []
    log_in(tab, web, "node=n1", ann)
    assert (tab.texts(JOBS), tab.texts(BUTTONS)) == (["2"], [])
    assert "Stages" not in tab.texts("#views a")
    for fragment in ["queue=speech", *tab.evaluate("[...views.children].map(a => a.hash)"), "job=2"]:
        tab.go(fragment)
        assert tab.texts("#refused") == [] and "not-hers" not in tab.texts("body")[0], fragment
    act(tab, "cancel", asks=True)
    berth.until_state(2, "cancelled")
    tab.go("job=1")
    tab.until("#refused", "belongs to another user")


def test_an_eviction_shows_on_the_job_and_on_the_queue_with_its_budget_and_history(berth, tab):
    web = serve_config(berth, TEAMS)
    victim = run(berth, "-q", "speech", "-r", "gpu=8")
    taker = run(berth, "-q", "vision", "-r", "gpu=4", "--time-limit", "1h")
    log_in(tab, web, f"job={victim}")
    tab.until("#attempts tr", f"evicted for job {taker} of {berth.job(taker)['user']}")
    assert {"Reason", "Earlier", "Remedy"} <= set(tab.texts("#explanation dt"))
    tab.go("queue=vision")
    tab.until("#takings tbody tr", "vision speech 1")
    tab.until("#budgets tr", "1,000.00 grant thesis")
    tab.until("#history figcaption", "within quota 4 borrowed 0 quota 4")
    tab.until("#history figcaption", "Waits mean")
    tab.until(JOBS, [str(taker)])
    tab.click(".heading a[href='#queue=lab']")
    tab.until("h1", ["Cohort lab"])


def test_arrays_and_dependencies_are_shown_as_such(berth, tab):
    web = serve_config(berth, TEAMS)
    berth.submit("-q", "speech", "-r", "gpu=1", "--name", "sweep", "--array", "0-4%2")
    berth.submit("-q", "speech", "-r", "gpu=1", "--name", "report", "--after", 1)
    log_in(tab, web, "view=jobs")
    tab.until("#jobs td:nth-child(2)", ["sweep array of 5", "report after 1"])
    tab.go("job=7")
    tab.until("#request", "Runs after 1 succeeds")
    tab.click("#request a[href='#job=1']")
    tab.until("#array", "2 running, 3 pending At once at most 2")
    tab.until(JOBS, numbers(2, 6))
    tab.click("#jobs a[href='#job=3']")
    tab.until("#request", "task 1 of array 1")


def test_output_is_followed_as_text_and_keeps_the_selection_and_the_scroll(berth, tab):
    web = serve_config(berth, WEB)
    script = f"seq 200; printf '%s \\377 é\\n' '{MARKUP}'; {local_jobs.GATE}; echo last of $BERTH_RANK"
    job = local_jobs.shell(berth, script, "--pods", 2, "-r", "cpu=100m")
    log_in(tab, web, f"job={job}")
    tab.until("#log", f"200 {MARKUP} ? é")
    assert tab.evaluate("log.scrollTop") > 100 and tab.texts("main img") == []
    tab.evaluate("log.scrollTop = 40; getSelection().selectAllChildren(log.firstChild)")
    selected = tab.evaluate("String(getSelection()).trim()")
    local_jobs.open_gate(berth)
    tab.until("#log", "é last of 0")
    assert tab.evaluate("[log.scrollTop, String(getSelection()).trim()]") == [40, selected]
    tab.enter("rank", "1")
    tab.until("#log", "é last of 1")


def test_jobs_are_paged_sorted_and_filtered_and_a_reload_keeps_the_page(berth, tab):
    web = serve(berth, [flavor(), *team("vision"), *team("speech")])
    berth.submit_anyway("-q", "vision", "-r", "cpu=100", "--copies", "58")
    berth.submit("-q", "speech", "--copies", "2", "--name", "Big Sweep", "--label", "project=ASR")
    berth.run("cancel", 60)
    berth.until_state(59, "running")
    berth.until_state(60, "cancelled")
    log_in(tab, web, "view=jobs")
    tab.until(JOBS, numbers(1, 25))
    assert tab.texts("[aria-disabled]") == ["Previous"]
    tab.click("[rel=next]")
    tab.until(JOBS, numbers(26, 50))
    tab.reload()
    tab.until(JOBS, numbers(26, 50))
    tab.click("[data-sort=id]")
    tab.until(JOBS, numbers(59, 35, -1))
    user = berth.job(1)["user"]
    for name, text in [("search", " g swE "), ("search", "Project=as"), ("queue", " PEE")]:
        tab.go("view=jobs")
        tab.enter("user", f"{user[1:].upper()} ")
        tab.enter(name, text)
        tab.until(JOBS, ["59"])
    tab.enter("states", "succeeded,failed,cancelled")
    tab.until(JOBS, ["60"])
    tab.enter("user", "nobody-here")
    tab.until("#jobs p", ["No job matches."])
    for fragment, wanted in {"queue=speech&states=succeeded,failed,cancelled": ["60"],
                             "view=jobs&page=9": numbers(51, 59), "newest_first=1": numbers(59, 35, -1)}.items():
        tab.go(fragment)
        assert tab.texts(JOBS) == wanted


def test_a_link_far_down_a_page_leads_to_its_target_in_view(berth, tab):
    log_in(tab, serve(berth, [flavor(), *(each for i in range(42) for each in team(f"q{i:02}"))]), "view=queues")
    tab.focus("a[href='#queue=q39']")
    assert tab.evaluate("scrollY") > 300
    tab.press("Enter")
    tab.until("h1", ["Queue q39"])
    assert tab.evaluate("[scrollY, document.activeElement.id]") == [0, "page"]
    tab.evaluate("history.back()")
    tab.click("[rel=next]")
    tab.until(QUEUES, ["q40", "q41"])


def test_a_refresh_keeps_the_focus_and_what_is_typed(berth, tab):
    web = serve_config(berth, TEAMS)
    berth.submit("-q", "speech", "-r", "gpu=1", "--copies", 3, "--name", "big sweep")
    log_in(tab, web, "view=jobs")
    tab.focus("[name=search]")
    tab.type("big ")
    tab.until_refreshed()
    tab.type("sw")
    assert tab.evaluate("document.activeElement.value") == "big sw"
    tab.focus("#jobs a[href='#job=3']")
    tab.press("Tab")
    berth.run("cancel", 1)
    tab.until(JOBS, ["2", "3"])
    assert tab.evaluate("(it => [it.text, it.closest('tr').dataset.key])(document.activeElement)") == ["speech", "3"]


def test_nodes_are_sorted_and_filtered_and_one_is_drained_by_keyboard(berth, tab):
    web = serve(berth, [flavor(), *team("a", {GPU: 8}), node("big", {GPU: 8}), node("small", {GPU: 1})])
    berth.submit("-q", "a", "-r", f"{GPU}=2", "--copies", 4)
    log_in(tab, web, "view=nodes")
    tab.until(NODES, ["big", "small"])
    tab.click("[data-sort=name]")
    tab.until(NODES, ["small", "big"])
    tab.enter("search", " BI")
    tab.until(NODES, ["big"])
    tab.click("a[href='#node=big']")
    tab.until(JOBS, numbers(1, 4))
    tab.press("Tab")
    tab.press("Enter")
    tab.until("dialog[open]", "Drain node big?")
    tab.type(f"fan & {MARKUP}")
    tab.until_refreshed()
    tab.press("Enter")
    tab.until("#about", f"Reason fan & {MARKUP}")
    tab.go("nodes=drained,lost")
    assert tab.texts(NODES) == ["big"]
    tab.go("node=big")
    act(tab, "resume")
    tab.until(".heading", ["Node big ready Drain"])
    assert {each["state"] for each in berth.json("nodes")} == {"ready"}


def test_a_full_pool_and_a_closing_block_cannot_launch(berth, cloud, tab):
    cloud.ec2.block(BLOCK, count=2)
    cloud.serve([block(), on_demand(max_nodes=1, min_nodes=1, price=55.0)], more_plugins=[PLUGIN],
                blocks={"warning_lead": "1h"})
    log_in(tab, Web(berth), "view=nodes")
    tab.until("#pools tr", "q/on-demand on-demand on-demand 0 1 0 1 cannot launch: ")
    tab.click("#pools a[href*=block]")
    tab.until("#about", "Status may launch")
    cloud.ec2.end_block(BLOCK, after=50 * 60)
    tab.until("#block", "Phase closing")
    tab.until("#about", "Status cannot launch: ")
    tab.enter("nodes", "off")
    tab.until(NODES, ["q-dy-block-1", "q-dy-block-2"])
    tab.go("view=timeline")
    tab.until("#timeline tr", f"{BLOCK} closing, 0 of 2 machines busy")
    tab.go("view=cost")
    tab.until("#bills tr", "q/on-demand")


def test_cost_has_totals_and_a_csv_for_the_chosen_period(berth, tab):
    web = serve_config(berth, WEB + """executor = "simulated";
        queues = ({ name = "vision"; quota = "gpu=100000"; }, { name = "speech"; quota = "gpu=100000"; });""")
    for queue in ("vision", "speech"):
        berth.until_state(berth.submit("-q", queue, "-r", "gpu=100000", "--duration", "50ms")[0], "succeeded")
    hours = sum(each["gpu_hours"] for each in web.json("/api/usage")["accounts"])
    log_in(tab, web, "view=cost")
    tab.click("#cost a[href*='from=']")
    tab.until_true("document.querySelector('[name=from]').value")
    assert hours > 1 and tab.texts("#cost [data-key=total]") == [f"Total {hours:,.2f} 0.00 0.00"]
    tab.enter("by", "queue,user")
    tab.until("#cost th", "User")
    tab.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(berth.tmp))
    tab.click("#csv")
    saved = berth.tmp / "berth-usage.csv"
    rows = list(csv.DictReader(berth.until(lambda: saved.exists() and saved.read_text(), "the file").splitlines()))
    assert {(row["queue"], row["user"]) for row in rows} >= {(q, berth.job(1)["user"]) for q in ("vision", "speech")}
    tab.enter("to", "2001-01-31")
    tab.until("#cost", "The first day lies after the last")
    tab.enter("from", "2001-01-01")
    tab.until("#cost", "No job ran in this period.")
    assert "from=978287400000&to=980965800000" in tab.evaluate("csv.dataset.file")


def test_stages_show_their_replicas_latency_and_shadow(berth, tab):
    web = serve(berth, [flavor(), *team("a", {GPU: 8}), node("n1", {GPU: 4}), node("n2", {GPU: 4})])
    berth.run("plugin", "shadow", "placer", "placer", "--set", "policy=spread")
    for _ in range(2):
        run(berth, "-q", "a", "-r", f"{GPU}=1")
    log_in(tab, web, "view=stages")
    tab.until("#stages td:nth-child(2)", ["fair-share ok", "flavor-assigner ok", "preemptor ok", "placer ok", "none"])
    assert re.search(r"placer ok 2 .*s ≤ .*s ≤ .*s", tab.texts("#stages [data-key=placement]")[0])
    tab.until("#shadow-placer", "2 compared, 1 differ")
    tab.until("#shadow-placer td:last-child", "n2")
    tab.until("#plugins tr", "web acts thread")


def test_at_a_phones_width_every_figure_is_whole_or_can_be_scrolled_to(berth, tab):
    web = serve(berth, [flavor(), *team("a", {GPU: 560}), node("n1", {GPU: 8})])
    run(berth, "-q", "a", "-r", f"{GPU}=8", "--name", "a-long-name-" * 5)
    tab.resize(375)
    log_in(tab, web)
    tab.until("#queues tr", f"default {GPU} 8 560")
    cut = """[...document.querySelectorAll("td, th, dd, .tile, section")].filter(it =>
        !it.checkVisibility() || it.scrollWidth > it.clientWidth + 1 ||
        it.getBoundingClientRect().right > 375 && !it.closest(".scrolls")).map(it => it.innerText)"""
    for fragment in ["job=1", "queue=a", "node=n1", *tab.evaluate("[...views.children].map(a => a.hash)")]:
        tab.go(fragment)
        assert tab.evaluate(f"[document.documentElement.scrollWidth, {cut}]") == [375, []], fragment
    assert tab.evaluate("(it => (it.scrollLeft = 20, it.scrollLeft))(document.querySelector('.scrolls'))") == 20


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
    log_in(tab, web)
    for link, texts in [("job=2", (f"Job 2 {MARKUP}", reason, f"On {kind}")),
                        ("queue=queue", (f"Queue {queue}", kind, resource, f"1 {MARKUP}", f"on {machine}")),
                        ("node=node", (f"Node {machine}", resource))]:
        tab.click(f"a[href^='#{link}']")
        for text in texts:
            tab.until("main", text)
        assert tab.texts("main img") == []


def test_it_is_marked_stale_while_the_host_is_frozen_and_recovers(berth, tab):
    log_in(tab, serve(berth, [flavor(), *team("a")]), "view=jobs")
    with frozen(berth.pid):
        # A request that has failed says otherwise, so this shows that the page has not waited for one to.
        tab.until(".stale #problem", ["Not up to date: the host does not answer"])
    tab.until("body:not(.stale) #problem", [""])
