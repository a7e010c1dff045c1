"""`berth simulate` with pools and Capacity Blocks: the real cloud plugins against a simulated EC2."""

import csv
import json
import select
import socket
from pathlib import Path

import pytest
from cloud import on_demand

HOUR = 3600
EXAMPLE = Path(__file__).parents[2] / "examples" / "buy-a-block"
PRICES = {"block": 10, "spot": 20, "on-demand": 50}
KINDS = {
    "block": {"Api": "run-instances", "CapacityType": "capacity-block", "CapacityReservationId": "cr-1"},
    "spot": {"Api": "create-fleet", "CapacityType": "spot", "Networking": {"SubnetIds": ["subnet-a"]}},
    "on-demand": {"Api": "run-instances", "CapacityType": "on-demand"},
}
TYPES = 'types = ({ name = "big"; capacity = "cpu=64,nvidia.com/gpu=8"; });'
BLOCK = 'blocks = ({ id = "cr-1"; size = 2; start = "1h"; end = "6h"; });'


def config(berth, pools, simulation="", more="", types=TYPES, name="berth.cfg"):
    resources = {pool: KINDS[pool] | {"Instances": [{"InstanceType": "big"}]} for pool in pools}
    berth.write(f"{name}.json", {"q": resources})

    def each(entry):
        return ", ".join("{ " + entry.format(pool=pool, price=PRICES[pool]) + " }" for pool in pools)

    flavors = each('name = "{pool}";')
    quotas = each('name = "{pool}"; quota = "nvidia.com/gpu=32,cpu=256";')
    entries = each('queue = "q"; compute_resource = "{pool}"; flavor = "{pool}"; max_nodes = 4; price = {price};')
    return berth.write(
        name,
        f"""executor = "simulated"; flavors = ({flavors}); queues = ({{ name = "default"; flavors = ({quotas}); }});
        fleet = {{ cluster = "c"; config = "{name}.json"; pools = ({entries}); }};
        simulation = {{ {types} {simulation} }}; {more}""",
    )


def trace(berth, *jobs):
    """Each job is its submission, duration, time limit and number of whole machines."""
    return berth.write("jobs.csv", "submit,duration,time_limit,pods,gpu\n" + "".join(f"{job},8\n" for job in jobs))


def simulate(berth, cfg, *jobs, flags=(), env=None):
    command = ["simulate", "-c", cfg, "--trace", trace(berth, *jobs), "--jobs", "out.csv", "-o", "json", *flags]
    report = json.loads(berth.run(*command, env=env).stdout)
    with open(berth.tmp / "out.csv", encoding="utf-8-sig") as rows:
        return report, list(csv.DictReader(rows))


def pool_of(row):
    return row["nodes"].split()[0].removeprefix("q-dy-").rpartition("-")[0]


def test_a_machine_is_paid_for_while_it_boots_works_and_idles(berth):
    cfg = config(berth, ["on-demand"], 'pools = ({ name = "q/on-demand"; boot_time = "5m"; });')
    report, [job] = simulate(berth, cfg, "0,1h,2h,2")
    assert job["state"] == "succeeded"
    assert 300 <= float(job["first_start"]) <= 303
    assert report["cost"]["total"] == pytest.approx(2 * 50 * (5 + 60 + 10) / 60, rel=0.01)


def test_a_sell_out_sends_jobs_to_their_next_flavor_while_it_lasts(berth):
    market = 'pools = ({ name = "q/spot"; sold_out = ({ start = "0"; end = "1h"; }); });'
    _, jobs = simulate(berth, config(berth, ["spot", "on-demand"], market), "0,10m,1h,1", "2h,10m,1h,1")
    assert [pool_of(job) for job in jobs] == ["on-demand", "spot"]


def test_a_job_outwaits_a_sell_out_of_more_than_a_day(berth):
    market = 'pools = ({ name = "q/spot"; sold_out = ({ start = "0"; end = "26h"; }); });'
    slow = 'plugins = ({ name = "fleet-manager"; settings = { poll_interval = "5m"; }; });'
    _, [job] = simulate(berth, config(berth, ["spot"], market, slow), "0,10m,1h,1")
    assert 26 * HOUR < float(job["first_start"]) < 26.5 * HOUR


def test_a_pool_that_is_always_sold_out_starts_nothing_and_costs_nothing(berth):
    cfg = config(berth, ["spot"], 'pools = ({ name = "q/spot"; sell_out_chance = 1; });')
    report, _ = simulate(berth, cfg, "0,10m,1h,1", flags=("--until", "3h"))
    assert (report["jobs"]["never_started"], report["cost"]["total"]) == (1, 0)


def test_a_long_job_gives_up_on_spot_machines_that_do_not_last(berth):
    market = 'pools = ({ name = "q/spot"; interruption_rate = 4; });'
    report, [job] = simulate(berth, config(berth, ["spot", "on-demand"], market), "0,4h,5h,1")
    assert (job["state"], pool_of(job)) == ("succeeded", "on-demand")
    assert report["evictions"]["by_reason"]["NodeLost"]["count"] <= 3


def test_a_job_takes_a_machine_that_falls_idle_while_its_own_boots(berth):
    cfg = config(berth, ["on-demand"], 'pools = ({ name = "q/on-demand"; boot_time = "8m"; });')
    report, [first, second] = simulate(berth, cfg, "0,3m,1h,1", "10m,1m,1h,1")
    assert second["nodes"] == first["nodes"] and 660 <= float(second["first_start"]) <= 665
    assert not report["evictions"]["all"]["count"]


def test_interruptions_follow_the_seed_and_nothing_else(berth):
    def run(seed):
        market = f'seed = {seed}; pools = ({{ name = "q/spot"; interruption_rate = 1; sell_out_chance = 0.3; }});'
        load = [f"{n * 600},30m,1h,1" for n in range(30)]
        return simulate(berth, config(berth, ["spot", "on-demand"], market), *load)

    report, jobs = run(1)
    assert report["jobs"]["succeeded"] == 30
    assert report["evictions"]["by_reason"]["NodeLost"]["lost_gpu_hours"] > 0
    assert run(1) == (report, jobs)
    assert run(2) != (report, jobs)


@pytest.mark.parametrize(
    "period", ['start = "1h"; end = "6h";', 'start = "2030-05-01T01:00:00Z"; end = "2030-05-01T06:00:00Z";']
)
def test_a_block_takes_jobs_while_it_is_open_and_is_paid_for_whole(berth, period):
    cfg = config(berth, ["on-demand", "block"], f'blocks = ({{ id = "cr-1"; size = 2; {period} }});')
    load = ["0,10m,1h,1", "2h,10m,1h,2", "3h,10m,1h,3", "5h,10m,1h,1"]
    report, jobs = simulate(berth, cfg, *load, flags=("--start", "2030-05-01T00:00:00Z"))
    assert [pool_of(job) for job in jobs] == ["on-demand", "block", "on-demand", "on-demand"]
    assert report["cost"]["by_pool"]["q/block"]["cost"] == pytest.approx(2 * 5 * 10)


def test_a_blocks_end_kills_jobs_that_keep_to_their_limits_only_without_awareness(berth):
    def run(aware):
        plugins = f'plugins = ({{ name = "capacity-blocks"; settings = {{ aware = {aware}; }}; }});'
        load = [f"{minute}m,{40 + minute % 23}m,{40 + minute % 23}m,1" for minute in range(60, 400, 13)]
        report, jobs = simulate(berth, config(berth, ["block", "on-demand"], BLOCK, plugins), *load)
        assert report["jobs"]["succeeded"] == len(load)
        assert "block" in map(pool_of, jobs)
        restarts = [float(j["last_start"]) for j in jobs if j["last_start"] != j["first_start"]]
        return report["evictions"]["all"]["running"], restarts

    assert run("true") == (0, [])
    killed, restarts = run("false")
    assert killed > 0
    assert 5.5 * HOUR <= min(restarts) < 5.6 * HOUR


def test_the_example_compares_a_week_with_a_block_and_without(berth):
    flags = ["-c", EXAMPLE / "today.cfg", "--compare", EXAMPLE / "block.cfg", "--trace", EXAMPLE / "week.yaml"]
    today, bought = (run["cost"]["by_pool"] for run in berth.json("simulate", *flags, "--until", "36h")["runs"])
    assert "gpu/block" not in today
    assert bought["gpu/block"]["cost"] == pytest.approx(4 * 12 * 32)
    assert bought["gpu/on-demand"]["cost"] < today["gpu/on-demand"]["cost"]


def test_a_simulation_reads_no_credentials_and_calls_no_endpoint(berth):
    plugins = """plugins = ({ name = "fleet-manager"; runs = "process"; settings = { region = "us-east-1"; }; },
                            { name = "capacity-blocks"; runs = "process"; settings = { region = "us-east-1"; }; });"""
    profile = berth.write("aws-config", f"[default]\ncredential_process = touch {berth.tmp}/asked\n")
    with socket.create_server(("127.0.0.1", 0)) as endpoint:
        address = f"http://127.0.0.1:{endpoint.getsockname()[1]}"
        env = {"AWS_ENDPOINT_URL": address, "AWS_ENDPOINT_URL_EC2": address, "AWS_EC2_METADATA_DISABLED": "true"}
        env |= {"AWS_CONFIG_FILE": profile, "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
        _, [job] = simulate(berth, config(berth, ["block"], BLOCK, plugins), "2h,10m,1h,1", env=env)
        assert not select.select([endpoint], [], [], 0)[0]
    assert job["state"] == "succeeded"
    assert not (berth.tmp / "asked").exists()


@pytest.mark.parametrize(
    ("types", "simulation", "error"),
    [
        ("", BLOCK, "add its name and capacity to simulation.types"),
        (TYPES, "", "add its id, size, start and end to simulation.blocks"),
        (TYPES, BLOCK + 'pools = ({ name = "spot"; });', "no such pool"),
        (TYPES, BLOCK + 'pools = ({ name = "q/spot"; }, { name = "q/spot"; });', "defined twice"),
        (TYPES, BLOCK + 'pools = ({ name = "q/block"; interruption_rate = 1; });', "only a spot pool"),
        (TYPES, BLOCK + 'pools = ({ name = "q/spot"; boot_time = "10m"; });', "boot_timeout"),
        (TYPES, BLOCK + 'pools = ({ name = "q/spot"; sell_out_chance = 20; });', "a number from 0 to 1"),
        (TYPES, BLOCK.replace('"6h"', '"1h"'), "end must be after start"),
        (TYPES, BLOCK.replace('"6h"', '"2030-05-01T06:00:00Z"'), "both be dates"),
        (TYPES, BLOCK.replace("size", "count"), "count"),
    ],
)
def test_a_faulty_description_is_refused_with_its_place(berth, types, simulation, error):
    cfg = config(berth, ["block", "spot"], simulation, types=types)
    result = berth.run("simulate", "-c", cfg, "--trace", trace(berth, "0,1m,1m,1"), check=False)
    assert result.returncode and error in result.stderr and "berth.cfg:" in result.stderr


def test_a_serving_host_takes_no_notice_of_the_simulation(berth, cloud):
    cloud.serve([on_demand()], simulation={"types": [{"name": "p5.48xlarge", "capacity": "cpu=1"}]})
    [job] = berth.submit("-q", "main", "-r", "nvidia.com/gpu=8", "--duration", "1ms")
    berth.until_state(job, "succeeded")
    assert len(cloud.ec2.launched()) == 1
