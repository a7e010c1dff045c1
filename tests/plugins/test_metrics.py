"""The web plugin's metrics."""

import re
import subprocess

from cloud import BLOCK, GPU, block, on_demand, queue
from harness import ROOT, TIMEOUT, flavor, team
from web import PLUGIN, Web, busy_cluster, serve

# Each family after `berth_`, with its type and labels. Dashboards and alerts rely on them, so this may only grow.
RELEASED = """
build_info gauge version
events_total counter
rounds_total counter
queue_active gauge queue
queue_pending_jobs gauge queue
queue_running_jobs gauge queue
queue_quota gauge queue flavor resource
queue_used gauge queue flavor resource
queue_borrowed gauge queue flavor resource
cohort_pending_jobs gauge cohort
cohort_running_jobs gauge cohort
cohort_quota gauge cohort flavor resource
cohort_used gauge cohort flavor resource
cohort_borrowed gauge cohort flavor resource
queue_gpu_seconds_total counter queue flavor
queue_cpu_seconds_total counter queue flavor
queue_cost gauge queue flavor
nodes gauge state
nodes_capacity gauge state resource
nodes_used gauge state resource
pool_active gauge pool
pool_machines gauge pool phase
pool_cost_total counter pool
block_machines gauge block
block_busy_machines gauge block
block_start_timestamp_seconds gauge block
block_end_timestamp_seconds gauge block
plugins gauge plugin health
disk_full gauge
queue_longest_wait_seconds gauge queue
pool_paused gauge pool
pool_unreachable gauge pool
budget_amount gauge owner period unit
budget_left gauge owner period unit
budget_exhausted gauge owner period unit
stage_latency_seconds histogram stage
""".strip().splitlines()


def promtool(text):
    command = ["promtool", "check", "metrics"]
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=TIMEOUT)
    return result.returncode, result.stdout + result.stderr


def families(text):
    types = dict(re.findall(r"^# TYPE berth_(\w+) (\w+)$", text, re.M))
    plain = re.sub(r'(?<=_seconds)_(bucket|sum|count)\b|,le="[^"]*"', "", text)
    samples = re.findall(r"^berth_(\w+)(.*)$", plain, re.M)
    return {" ".join([name, types[name], *re.findall(r'(\w+)="', labels)]) for name, labels in samples}


def test_every_released_family_is_served_documented_and_passes_promtool(berth, cloud):
    cloud.ec2.block(BLOCK, count=2, starts_in=3600)
    cloud.serve([block(), on_demand(price=10.0)], more_plugins=[PLUGIN], cohorts=[{"name": "lab"}],
                queues=[queue("main", ["on-demand"], parent="lab", budget={"cost": 1000, "per": "month"})])
    berth.until_state(berth.submit("-q", "main", "-r", f"{GPU}=8,cpu=1")[0], "running")
    web = Web(berth)
    berth.until(lambda: web.metrics()[f'berth_block_machines{{block="{BLOCK}"}}'] == 2, "the block")
    berth.until(lambda: web.metrics().get('berth_queue_cost{queue="main",flavor="on-demand"}'), "a cost")
    text = web.fetch("/metrics").text
    assert families(text) == set(RELEASED)
    for stage in ("order", "assignment", "placement", "launch"):
        metrics, series = web.metrics(), "berth_stage_latency_seconds_%s{stage=\"" + stage + '"%s}'
        assert metrics[series % ("count", "")] == metrics[series % ("bucket", ',le="+Inf"')] > 0
        assert metrics[series % ("bucket", ',le="1e-05"')] <= metrics[series % ("bucket", ',le="30"')]
    assert web.metrics()['berth_stage_latency_seconds_sum{stage="order"}'] > 0
    manual = (ROOT / "docs/operators/monitoring.md").read_text()
    assert [line for line in RELEASED if f"`{line.split()[0]}`" not in manual] == []
    assert promtool(text) == (0, "")
    assert promtool(text.replace("berth_rounds_total", "berth_rounds"))[0] != 0


def test_metrics_count_whole_units_and_name_no_job_or_node(berth):
    web = busy_cluster(berth)
    metrics = web.metrics()
    slot = f'{{queue="a",flavor="default",resource="{GPU}"}}'
    assert [metrics[f"berth_queue_{name}{slot}"] for name in ("quota", "used", "borrowed")] == [4, 6, 2]
    assert metrics['berth_queue_pending_jobs{queue="b"}'] == 1
    assert metrics[f'berth_nodes_used{{state="ready",resource="{GPU}"}}'] == 6
    assert metrics['berth_cohort_pending_jobs{cohort="lab"}'] == 1
    wait = 'berth_queue_longest_wait_seconds{queue="%s"}'
    assert metrics[wait % "a"] == 0 and wait % "lab" not in metrics
    berth.until(lambda: web.metrics()[wait % "b"] > 0, "the wait to count")
    assert metrics['berth_nodes{state="lost"}'] == metrics['berth_plugins{plugin="web",health="absent"}'] == 0
    assert not re.search("n1|whole-node|onerror", "".join(metrics))


def test_metrics_escape_label_values(berth):
    web = serve(berth, [flavor(), *team("a")])
    berth.ask("request.config.apply", {"config": {"queues": [{"name": 'a"b\\c', "weight": 1.0}]}})
    assert web.metrics()[r'berth_queue_pending_jobs{queue="a\"b\\c"}'] == 0
    assert promtool(web.fetch("/metrics").text) == (0, "")
