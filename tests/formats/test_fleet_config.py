"""fleet-config.json, its overrides and the fleet section of berth.cfg: what is sent, refused and warned of."""

import base64
import json

import pytest

from cloud import on_demand
from harness import team, workload

SPOT = {"Api": "create-fleet", "CapacityType": "spot", "Instances": [{"InstanceType": "p5.48xlarge"}],
        "Networking": {"SubnetIds": ["subnet-a"]}}
SINGLE = {"Api": "run-instances", "Instances": [{"InstanceType": "c5.large"}]}
BLOCK = {**SINGLE, "CapacityType": "capacity-block", "CapacityReservationId": "cr-1"}
POOL = 'queue = "q"; compute_resource = "r"; flavor = "f";'
SIZED = POOL + " max_nodes = 4;"
PRICE = "LaunchTemplateConfigs.1.Overrides.1.MaxPrice"


def write(berth, name, content):
    return berth.write(name, json.dumps({"q": {"r": content}}) if isinstance(content, dict) else content)


def request(berth, resource, *args, overrides=None):
    if overrides is not None:
        args += ("--overrides", write(berth, "overrides.json", overrides))
    return berth.run("fleet", "request", "-f", write(berth, "fleet-config.json", resource), "--cluster", "c",
                     "--queue", "q", "--compute-resource", "r", "--count", "3", *args, check=False)


def params(berth, resource, overrides=None):
    result = request(berth, resource, "-o", "json", overrides=overrides)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["params"]


def configure(berth, resource=SPOT, pool=SIZED, **overrides):
    write(berth, "fleet-config.json", resource)
    for name, content in overrides.items():
        write(berth, f"{name}.json", content)
    files = " ".join(f'{name}_overrides = "{name}.json";' for name in overrides)
    return berth.write("berth.cfg", f"""executor = "simulated";
flavors = ({{ name = "f"; }});
plugins = ({{ name = "fleet-manager"; enabled = false; }}, {{ name = "capacity-blocks"; enabled = false; }});
fleet = {{ cluster = "c"; config = "fleet-config.json"; {files}
          pools = ({{ {pool} }}); }};
""")


def check(berth, *args, **overrides):
    return berth.run("plan", "-c", configure(berth, *args, **overrides), check=False, cwd="/")


def applied_pools(berth):
    return [pool for event in berth.history("event.config.applied") for pool in event["config"].get("pools", [])]


def test_the_readable_form_has_a_parameter_on_each_line(berth):
    rows = [line.split() for line in request(berth, SINGLE, "--all-or-nothing").stdout.splitlines()]
    assert rows == [["PARAMETER", "VALUE"], ["Action", "RunInstances"], ["Version", "2016-11-15"], ["MinCount", "3"],
                    ["MaxCount", "3"], ["LaunchTemplate.LaunchTemplateName", "c-q-r"],
                    ["LaunchTemplate.Version", "$Latest"]]


def test_numbers_are_spelled_as_python_spells_them(berth):
    numbers = [12, 12.0, 0.5, 0.1, 100.0, 1e-4, 1e-5, 1e15, 1e16, 0.1 + 0.2, -2.5, 0.0, 5e-324, 1.7976931348623157e308]
    sent = params(berth, SINGLE, {"N": numbers})
    assert [sent[f"N.{i + 1}"] for i in range(len(numbers))] == [str(number) for number in numbers]


@pytest.mark.parametrize("price, sent", [(0, None), (0.0, None), ("", None), (None, None), ("0.50", "0.50"), (7, "7")])
def test_a_spot_price_is_sent_unless_it_sets_no_limit(berth, price, sent):
    assert params(berth, {**SPOT, "MaxPrice": price}).get(PRICE) == sent


def test_a_block_fleet_has_no_usage_strategy(berth):
    sent = params(berth, {**SPOT, "CapacityType": "capacity-block", "CapacityReservationId": "cr-1"})
    assert sent["OnDemandOptions.MinTargetCapacity"] == "1"
    assert not [name for name in sent if "CapacityReservation" in name]


def test_overrides_replace_and_remove_parameters_but_give_no_token(berth):
    sent = params(berth, SINGLE, {"UserData": "é\n", "LaunchTemplate": None, "ClientToken": "mine", "KeyName": ""})
    assert sent == {"Action": "RunInstances", "Version": "2016-11-15", "MinCount": "1", "MaxCount": "3", "KeyName": "",
                    "UserData": base64.b64encode("é\n".encode()).decode()}


def test_a_file_saved_on_windows_gives_the_same_request(berth):
    saved = "\ufeff" + json.dumps({"q": {"r": SPOT}}, indent=2).replace("\n", "\r\n")
    assert params(berth, saved.encode()) == params(berth, SPOT)


@pytest.mark.parametrize("resource, cause", [
    ({**SPOT, "Networking": {"SubnetIds": []}}, "a fleet needs a subnet"),
    ({**SPOT, "Networking": {"SubnetIds": "subnet-a"}}, "SubnetIds must be a list"),
    ({**SPOT, "Networking": {"SubnetIds": [7]}}, "entry 1 of Networking.SubnetIds"),
    ({**SPOT, "Networking": {"SubnetIds": ["s"] * 5001}}, "more than 5000 combinations"),
    ({**SPOT, "Instances": []}, "a fleet needs a type"),
    ({**SPOT, "CapacityType": "Spot"}, 'CapacityType "Spot" is not'),
    ({**SPOT, "MaxPrice": "0,5"}, "MaxPrice must be a number"),
    ({**SPOT, "MaxPrice": -1}, "MaxPrice must be a number"),
    ({**SPOT, "Api": 1}, "Api must be text"),
    ('{"a": {}, "b": {}}', 'queue "q" is not defined (defined: a, b)'),
    ('{"q": {"s": {}}}', '"r" is not defined in queue "q" (defined: s)'),
    ('{"q": {},\n"q": {}}', ":2: not valid JSON: duplicate"),
    ('{"q": []}', 'queue "q": expected an object'),
    ("[]", "expected an object of queues"),
    ("", "not valid JSON"),
    pytest.param("[" * 100000, "not valid JSON", id="deep"),
])
def test_a_faulty_fleet_config_is_refused_with_its_name_and_the_cause(berth, resource, cause):
    result = request(berth, resource)
    assert (result.returncode, result.stdout) == (1, "")
    assert "fleet-config.json" in result.stderr and cause in result.stderr


@pytest.mark.parametrize("overrides, cause", [
    ('{"q": {"r": []}}', "must be an object"),
    ({"Action": "TerminateInstances"}, "cannot be overridden"),
    ({"UserData": 1}, "UserData must be text"),
    ({"TagSpecifications": {"ResourceType": "instance"}}, "must be lists"),
    ({"Key Name": "a"}, "not a parameter's name"),
    ({"A": json.loads("[" * 200 + "]" * 200)}, "nested too deeply"),
    ({"A": [1] * 50000}, "more than 50000 fields"),
])
def test_faulty_overrides_are_refused_with_their_name_and_the_cause(berth, overrides, cause):
    for result, name in [(request(berth, SINGLE, overrides=overrides), "overrides.json"),
                         (check(berth, SINGLE, run_instances=overrides), "run_instances.json")]:
        assert result.returncode == 1 and name in result.stderr and cause in result.stderr


def test_a_request_needs_its_options_and_a_count_that_ec2_could_take(berth):
    missing = berth.run("fleet", "request", "-f", "x", "--cluster", "c", check=False)
    assert missing.returncode == 2 and "--queue NAME is needed" in missing.stderr
    for count in ["0", "many", "2147483648"]:
        result = berth.run("fleet", "request", "-f", "x", "--cluster", "c", "--queue", "q", "--compute-resource", "r",
                           "--count", count, check=False)
        assert result.returncode == 2 and "--count" in result.stderr


def test_a_pool_takes_its_defaults_and_its_part_of_the_files(berth):
    berth.serve("-c", configure(berth, SINGLE, SIZED + ' price = 1.25; labels = "a=b";',
                                run_instances={"InstanceType": "m5.large"}))
    [pool] = applied_pools(berth)
    wanted = {"name": "q/r", "cluster": "c", "flavor": "f", "capacity_type": "on-demand", "max_nodes": 4, "price": 1.25,
              "idle_time": 600000, "boot_timeout": 600000, "instance_types": ["m5.large"], "labels": {"a": "b"}}
    assert {key: pool[key] for key in wanted} == wanted
    assert (json.loads(pool["fleet"]), json.loads(pool["overrides"])) == (SINGLE, {"InstanceType": "m5.large"})


@pytest.mark.parametrize("api", ["create-fleet", "run-instances"])
def test_overridden_tags_stand_beside_berths_and_never_replace_them(cloud, api):
    tags = [{"Key": "cost centre", "Value": "R&D + é"}, {"Key": "berth:pool", "Value": "other"}]
    overrides = {"q": {"on-demand": {"TagSpecifications": [{"ResourceType": "instance", "Tags": tags}]}}}
    cloud.serve([on_demand(api=api, min_nodes=1)], overrides={api.replace("-", "_") + "_overrides": overrides})
    [instance] = cloud.until_live(1)
    assert (instance.tags["cost centre"], instance.tags["berth:pool"]) == ("R&D + é", "q/on-demand")


def test_a_pool_can_be_deleted(berth):
    berth.serve("-c", configure(berth))
    assert "q-dy-r-4" in berth.run("nodes").stdout
    berth.run("delete", "pool", "q/r")
    assert "q-dy-r-4" not in berth.run("nodes").stdout
    assert 'there is no pool "q/r"' in berth.run("delete", "pool", "q/r", check=False).stderr


@pytest.mark.parametrize("resource, pool", [(SPOT, SIZED), (BLOCK, POOL)])
def test_a_sound_pool_is_read_from_any_folder_without_a_warning(berth, resource, pool):
    result = check(berth, resource, pool)
    assert result.returncode == 0 and "warning" not in result.stderr


@pytest.mark.parametrize("resource, pool, cause", [
    (SPOT, POOL, "max_nodes is needed"),
    ({**SINGLE, "CapacityReservationId": "cr-1"}, POOL, "max_nodes is needed"),
    (SPOT, SIZED + " min_nodes = 5;", "min_nodes is more than max_nodes"),
    (SPOT, POOL + " max_nodes = 0;", "from 1 to 20000"),
    (SPOT, SIZED + ' price = "$3";', 'price: "$3"'),
    (SPOT, SIZED + ' price = "2e9";', 'price: "2e9"'),
    (SPOT, SIZED + ' boot_timeout = "0";', "boot_timeout must be more than 0"),
    (SPOT, SIZED + " idle = 1;", 'unknown key "idle"'),
    (SPOT, SIZED + " }, { " + SIZED, "defined twice"),
    (SPOT, SIZED.replace('"f"', '"g"'), 'flavor "g", which is not defined (defined: f)'),
    (SPOT, SIZED.replace('"q"', '"p"'), 'queue "p" is not defined (defined: q)'),
    (SPOT, SIZED.replace('"r"', '"s"'), '"s" is not defined in queue "q" (defined: r)'),
    ({"Api": "run-instances"}, SIZED, "Instances is missing"),
])
def test_a_faulty_pool_is_refused_at_its_line(berth, resource, pool, cause):
    result = check(berth, resource, pool)
    assert result.returncode == 1 and "berth.cfg:5: " in result.stderr and cause in result.stderr


@pytest.mark.parametrize("resource, overrides, warning", [
    (SINGLE, {"run_instances": {"MaxCount": 9}}, "run_instances.json overrides MaxCount"),
    (SPOT, {"create_fleet": {"LaunchTemplateConfigs": []}}, "create_fleet.json overrides LaunchTemplateConfigs"),
    (BLOCK, {"run_instances": {"CapacityReservationSpecification": {}}}, "it must name block cr-1"),
    (SPOT, {"run_instances": {"KeyName": "a"}}, "is ignored, since its Api is create-fleet"),
    (SPOT, {"create_fleet": '{"q": {"typo": {}}}'}, "q/typo is ignored"),
    ({**SPOT, "Maxprice": 1}, {}, 'unknown key "Maxprice"'),
    (json.dumps({"q": {"r": SPOT, "paid": BLOCK}}), {}, "no pool uses block cr-1 of q/paid"),
])
def test_what_is_probably_a_mistake_gets_a_warning(berth, resource, overrides, warning):
    result = check(berth, resource, **overrides)
    assert result.returncode == 0 and warning in result.stderr


def test_annotations_say_that_a_job_checkpoints_and_waits_for_a_block(berth):
    job = workload("w", "a", {"cpu": 1})
    job["metadata"]["annotations"] = {"berth/checkpoints": "true", "berth/wait-for-block": "2h"}
    berth.serve("-c", berth.write("berth.cfg", 'executor = "simulated";'),
                "-f", berth.write("queues.json", team("a", {"cpu": 1})))
    [submitted] = berth.submit("-f", berth.write("job.json", [job]))
    spec = berth.job(submitted)["spec"]
    assert (spec["checkpoints"], spec["block_wait"]) == (True, 7200000)
