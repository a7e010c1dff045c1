"""The shipped alert rules and Grafana dashboard, evaluated by promtool on the metrics of a real host."""

import contextlib
import json
import math
import re
import subprocess

import pytest
import yaml
from background import frozen
from cloud import BLOCK, GPU, Cloud, block, libconfig, on_demand, queue, spot
from harness import BUILD, ROOT, TIMEOUT, Berth, flavor, team
from postgres import free_port
from test_docs import blocks
from test_faults import Faults
from web import PLUGIN, Web, serve

RULES = ROOT / "packaging/monitoring/alerts.yaml"
ALERTS = {rule["alert"]: rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]}
DASHBOARD = json.loads((ROOT / "packaging/monitoring/grafana.json").read_text())
MANUAL = (ROOT / "docs/operators/alerts.md").read_text()
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
VARIABLES = {"$job": "berth", "$queue": ".*", "$resource": GPU, "$__rate_interval": "5m"}
MINUTES = 40
MONTHLY = '{owner="queue/main",period="month",unit="gpu-hours"}'
OPEN_BLOCK = {f'berth_block_start_timestamp_seconds{{block="{BLOCK}"}}': 0}
ENDING_BLOCK = {**OPEN_BLOCK, f'berth_block_end_timestamp_seconds{{block="{BLOCK}"}}': 3000}


def latency(stage):
    """Every answer takes between 10 and 30 seconds."""
    return {f'berth_stage_latency_seconds_bucket{{stage="{stage}",le="{bound}"}}': f"1000+100x{MINUTES}"
            for bound in ("30", "+Inf")}


# For each alert, a change to a healthy host's series that fires it, and a near miss. A number holds throughout.
CASES = {
    "BerthDown": ({"up": 0}, {"up": "1x38 0x1"}),
    "BerthDiskFull": ({"berth_disk_full": 1}, {"berth_disk_full": "1x37 0x2"}),
    "BerthPluginFailing": ({'berth_plugins{plugin="placer",health="failing"}': 1},
                           {'berth_plugins{plugin="placer",health="shadow"}': 1}),
    "BerthPluginDown": ({'berth_plugins{plugin="placer",health="absent"}': 1},
                        {'berth_plugins{plugin="placer",health="standby"}': 1}),
    "BerthRoundsSlow": (latency("order"), latency("launch")),
    "BerthJobsWaitLong": ({'berth_queue_longest_wait_seconds{queue="main"}': 7 * 3600},
                          {'berth_queue_longest_wait_seconds{queue="main"}': 5 * 3600}),
    "BerthQueueInactive": ({'berth_queue_active{queue="main"}': 0, 'berth_queue_pending_jobs{queue="main"}': 1},
                           {'berth_queue_active{queue="main"}': 0}),
    "BerthNodesLost": ({'berth_nodes{state="lost"}': 1}, {'berth_nodes{state="off"}': 100}),
    "BerthNodesDrained": ({'berth_nodes{state="drained"}': 1, 'berth_nodes{state="off"}': 100},
                          {'berth_nodes{state="drained"}': 1, 'berth_nodes{state="ready"}': 20}),
    "BerthPoolPaused": ({'berth_pool_paused{pool="q/on-demand"}': "1x9 0 " * 4},
                        {'berth_pool_paused{pool="q/on-demand"}': "0x19 1x9 0x10"}),
    "BerthPoolUnreachable": ({'berth_pool_unreachable{pool="q/block"}': 1},
                             {'berth_pool_unreachable{pool="q/block"}': "0x35 1x4"}),
    "BerthBlockIdle": (OPEN_BLOCK, ENDING_BLOCK),
    "BerthBudgetLow": ({f"berth_budget_left{MONTHLY}": 50}, {f"berth_budget_left{MONTHLY}": 150}),
    "BerthBudgetExhausted": ({f"berth_budget_left{MONTHLY}": 0, f"berth_budget_exhausted{MONTHLY}": 1},
                             {f"berth_budget_exhausted{MONTHLY}": "1x37 0x2"}),
}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    berth = Berth(tmp_path_factory.mktemp("healthy"))
    cloud = Cloud(berth)
    try:
        cloud.ec2.block(BLOCK, count=2, starts_in=3600)
        cloud.serve([block(), on_demand(price=10.0)], more_plugins=[PLUGIN],
                    queues=[queue("main", ["on-demand"], budget={"gpu_hours": 1000, "per": "month"})])
        berth.until_state(*berth.submit("-q", "main", "-r", f"{GPU}=8"), "running")
        web = Web(berth)
        berth.until(lambda: web.metrics()[f'berth_block_machines{{block="{BLOCK}"}}'], "the block")
        berth.until(lambda: web.metrics().get('berth_queue_cost{queue="main",flavor="on-demand"}'), "a cost")
        # On a loaded machine, a plugin may be late with a heartbeat.
        return {"up": 1, **{name: 0 if '"silent"' in name else value for name, value in web.metrics().items()}}
    finally:
        cloud.close()
        berth.close()


def as_scraped(series, instance="a"):
    """Adds the labels that Prometheus does."""
    return [{"series": re.sub(r"\{|$", f'{{job="berth",instance="{instance}",', name, 1) + "}" * ("{" not in name),
             "values": values if isinstance(values, str) else f"{values:f}x{MINUTES}"}
            for name, values in series.items()]


def case(name, inputs, *expectations):
    """An expectation is an expression, and the labels of its samples, all of which are 1."""
    checks = [{"expr": expression, "eval_time": f"{MINUTES}m",
               "exp_samples": [{"labels": each, "value": 1} for each in labels]} for expression, labels in expectations]
    return {"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": checks}


def firing(*alerts):
    return 'group by (alertname) (ALERTS{alertstate="firing"})', [f'{{alertname="{alert}"}}' for alert in alerts]


def promtool(folder, *args):
    result = subprocess.run(["promtool", *args], cwd=folder, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stdout + result.stderr


def evaluate(folder, *cases):
    tests = {"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": cases}
    (folder / "tests.json").write_text(json.dumps(tests))
    promtool(folder, "test", "rules", "tests.json")


def filled_in(expression):
    return re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], expression)


def unknown_names(expression, real):
    """The metrics, labels and labels' values of an expression that no real series of its metrics has."""
    scraped = [(each["series"].split("{")[0], dict(re.findall(r'(\w+)="([^"]*)"', each["series"])))
               for each in as_scraped(real)]
    unknown, labels = [], set()
    for metric, matchers in re.findall(r"\b(berth_\w+|up)\b(\{.*?\})?", expression):
        rows = [row for name, row in scraped if name == metric]
        labels.update(*rows)
        unknown += [] if rows else [metric]
        for label, pattern in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            values = {row[label] for row in rows if label in row}
            unknown += [word for word in pattern.split("|") if not any(re.fullmatch(word, each) for each in values)]
    lists = re.findall(r"\bby \((.*?)\)", expression) + re.findall(r"^label_values.*, (\w+)\)$", expression)
    return unknown + [label for label in re.findall(r"\w+", " ".join(lists)) if label not in labels]


def test_every_metric_and_label_that_is_named_is_served(healthy):
    queries = [each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    expressions = [each["expr"] for each in [*ALERTS.values(), *TARGETS]] + queries
    assert {each: names for each in expressions if (names := unknown_names(filled_in(each), healthy))} == {}
    wrong = 'sum by (team) (berth_nodes{state=~"lost|gone",pool="a"} + berth_node)'
    assert unknown_names(wrong, healthy) == ["gone", "a", "berth_node", "team"]


def test_every_panel_has_data_with_the_labels_of_its_legend(healthy, tmp_path):
    def has_data(target):
        labels = re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))
        result = f"({filled_in(target['expr'])})"
        for label in labels:  # A label that is missing matches "".
            result = f'(label_replace({result}, "lacks", "yes", "{label}", "") unless on (lacks) ' \
                     'label_replace(vector(1), "lacks", "yes", "", ""))'
        return f"group({result})", ["{}"]

    assert {f"${each['name']}" for each in DASHBOARD["templating"]["list"]} >= set(VARIABLES) - {"$__rate_interval"}
    evaluate(tmp_path, case("panels", as_scraped(healthy), *map(has_data, TARGETS)))


def test_each_alert_fires_alone_and_not_on_a_healthy_host_or_a_near_miss(healthy, tmp_path):
    promtool(tmp_path, "check", "rules", RULES)
    assert set(CASES) == set(ALERTS)
    cases = [case("healthy", as_scraped(healthy), firing())]
    for alert, (fault, near_miss) in CASES.items():
        assert {*fault, *near_miss} <= set(healthy)
        named = re.findall(r"\$labels\.(\w+)", str(ALERTS[alert]["annotations"]))
        selector = ",".join([f'alertname="{alert}"', *(f'{label}!=""' for label in named)])
        cases.append(case(alert, as_scraped(healthy | fault), firing(alert), (f"group(ALERTS{{{selector}}})", ["{}"])))
        cases.append(case(f"nearly {alert}", as_scraped(healthy | near_miss), firing()))
    evaluate(tmp_path, *cases)


def test_a_cluster_is_down_without_any_target_but_not_for_its_followers(tmp_path):
    takeover = as_scraped({"up": "1x19 0x20"}) + as_scraped({"up": "0x20 1x19"}, "b")
    evaluate(tmp_path, case("no target", [], firing("BerthDown")), case("takeover", takeover, firing()))


def test_every_alert_is_in_the_manual():
    assert set(re.findall(r"`(Berth\w+)`", MANUAL)) == set(ALERTS)


def test_the_manuals_token_reads_the_metrics_after_a_restart_and_its_prometheus_yml_is_valid(berth):
    serve(berth, [flavor(), *team("a")])
    command, file = blocks(MANUAL, "sh")[0].strip().split(" > ")
    token = berth.run(*command.split()[1:]).stdout
    berth.write(file, token)
    berth.write(RULES.name, RULES.read_text())
    promtool(berth.tmp, "check", "config", berth.write("prometheus.yml", blocks(MANUAL, "yaml")[0]))
    berth.stop()
    berth.serve("-c", "berth.cfg", "--executor", "simulated")
    berth.until(lambda: berth.log().count("dashboard is at") == 2, "the new address")
    prometheus = Web(berth).sending({"Authorization": f"Bearer {token.strip()}"})
    assert prometheus.metrics()['berth_queue_active{queue="a"}'] == 1


def until_alert(berth, web, series, alert):
    """Waits for the series to leave 0, and takes the host's metrics to stay as they then are."""
    def shown():
        with contextlib.suppress(ConnectionError):  # A host that cannot write starts its plugins again.
            samples = re.findall(r"^(berth_.*) (\S+)$", web.fetch("/metrics").text, re.M)
            found = {name: float(value) for name, value in samples}
            return found.get(series) and found

    fires = f'group(ALERTS{{alertname="{alert}",alertstate="firing"}})', ["{}"]
    evaluate(berth.tmp, case(alert, as_scraped(berth.until(shown, series)), fires))


def test_a_sold_out_pool_a_refusing_provider_and_a_spent_budget_fire_their_alerts(berth, cloud):
    cloud.ec2.sell_out("c-q-spot")
    cloud.serve([spot(), on_demand()], more_plugins=[PLUGIN],
                queues=[queue("main", ["spot", "on-demand"], budget={"gpu_hours": 0.01, "grant": "g", "grace": "0"})])
    web = Web(berth)
    berth.submit("-q", "main", "-r", f"{GPU}=8")
    until_alert(berth, web, 'berth_pool_paused{pool="q/spot"}', "BerthPoolPaused")
    grant = '{owner="queue/main",period="grant/g",unit="gpu-hours"}'
    until_alert(berth, web, f"berth_budget_exhausted{grant}", "BerthBudgetExhausted")
    cloud.ec2.fail("DescribeInstances", "UnauthorizedOperation", times=math.inf)
    until_alert(berth, web, 'berth_pool_unreachable{pool="q/spot"}', "BerthPoolUnreachable")


def test_a_full_disk_fires_its_alert(berth):
    faults = Faults(berth)
    plugin = {**PLUGIN, "settings": {"listen": f"127.0.0.1:{free_port()}"}}
    faults.serve("-c", berth.write("berth.cfg", f"plugins = {libconfig([plugin])};"))
    web = Web(berth)
    faults.set("full")
    berth.run("submit", "-q", "a", check=False)
    until_alert(berth, web, "berth_disk_full", "BerthDiskFull")
    faults.set("full", 0)


def test_a_hook_that_hangs_fires_its_alert(berth):
    web = serve(berth, [flavor(), *team("a")])
    berth.run("plugin", "load", BUILD / "tests/moody.so")
    [pid] = [plugin["pid"] for plugin in berth.json("plugins") if plugin["name"] == "moody"]
    with frozen(pid):
        berth.submit("-q", "a", "-l", "mood=fine")
        until_alert(berth, web, 'berth_plugins{plugin="moody",health="failing"}', "BerthPluginFailing")
