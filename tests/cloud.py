"""A host on exec-simulated whose pools are in a fake EC2. This is the fixture `cloud`:

    from cloud import BLOCK, block, on_demand, spot

    def test_a_sold_out_pool_sends_the_job_to_its_next_flavor(berth, cloud):
        cloud.ec2.block(BLOCK, count=2, starts_in=3600)    # the fake's own API: fake_ec2/world.py and faults.py
        cloud.ec2.sell_out("c-q-spot")                     # a template is CLUSTER-QUEUE-RESOURCE
        cloud.serve([block(), spot(max_nodes=2), on_demand(idle_time="50ms")], fleet={"capacity_pause": "1h"})
        [job] = berth.submit("-q", "main", "-r", "nvidia.com/gpu=8")
        berth.until_state(job, "running")
        cloud.restart()                                    # kill -9, and serve again
        assert len(cloud.ec2.live("c-q-on-demand")) == 1
        assert [call.errors for call in cloud.ec2.calls("launch")] == [["InsufficientInstanceCapacity"], []]

A pool is named "q/RESOURCE", its flavor RESOURCE and its nodes "q-dy-RESOURCE-N". Its machines are p5.48xlarge, with
8 GPUs, unless `types` says otherwise. The queue "main" has ample quota in each flavor, in the order of the pools.
"""

import json
from dataclasses import dataclass

from fake_ec2 import FakeEC2

CLUSTER = "c"
BLOCK = "cr-0123456789abcdef0"
GPU = "nvidia.com/gpu"
QUOTA = f"cpu=100000,memory=1000Ti,{GPU}=10000"
FLEET_SETTINGS = {
    "poll_interval": "30ms",
    "capacity_pause": "10m",
    "error_pause": "200ms",
    "gang_timeout": "30s",
    "orphan_grace": "300ms",
    "missing_grace": "30s",
    "backoff": "10ms",
    "request_timeout": "30s",
}
BLOCK_SETTINGS = {
    "poll_interval": "30ms",
    "termination_lead": "200ms",
    "drain_lead": "200ms",
    "warning_lead": "200ms",
    "backoff": "10ms",
    "request_timeout": "30s",
}


@dataclass
class Pool:
    entry: dict  # in fleet-config.json
    settings: dict  # in berth.cfg

    @property
    def name(self):
        return f"{self.settings['queue']}/{self.settings['compute_resource']}"

    @property
    def template(self):
        return f"{CLUSTER}-{self.settings['queue']}-{self.settings['compute_resource']}"


def pool(resource, market, api="create-fleet", types=("p5.48xlarge",), subnets=("subnet-a",), entry=None, **settings):
    """`entry` adds to the pool's keys in fleet-config.json, and `settings` to those in berth.cfg (None drops one)."""
    networking = {"Networking": {"SubnetIds": list(subnets)}} if api == "create-fleet" else {}
    instances = [{"InstanceType": name} for name in types]
    return Pool(
        {"Api": api, "CapacityType": market, "Instances": instances, **networking, **(entry or {})},
        {"queue": "q", "compute_resource": resource, "flavor": resource, "max_nodes": 4, **settings},
    )


def spot(resource="spot", **more):
    return pool(resource, "spot", **more)


def on_demand(resource="on-demand", **more):
    return pool(resource, "on-demand", **more)


def block(resource="block", id=BLOCK, api="run-instances", **more):
    """The reservation itself is made with `cloud.ec2.block(id, ...)`."""
    return pool(resource, "capacity-block", api, entry={"CapacityReservationId": id}, **more)


def libconfig(value):
    if isinstance(value, dict):
        return "{ " + "".join(f"{key} = {libconfig(v)}; " for key, v in value.items() if v is not None) + "}"
    if isinstance(value, list):
        brackets = "[]" if value and isinstance(value[0], str) else "()"
        return brackets[0] + ",\n    ".join(map(libconfig, value)) + brackets[1]
    return json.dumps(value)


def queue(name, flavors, quota=QUOTA, **more):
    return {"name": name, "flavors": [{"name": flavor, "quota": quota} for flavor in flavors], **more}


class Cloud:
    def __init__(self, berth):
        self.berth = berth
        self.ec2 = FakeEC2()
        berth.env.update(self.ec2.environment())
        self._args = ()

    def configure(self, pools, fleet=None, blocks=None, overrides=None, more_plugins=(), **top):
        """Registers the launch templates, writes the files and returns the path of berth.cfg.

        `fleet` and `blocks` add to the settings of the two plugins. `overrides` maps "run_instances_overrides" or
        "create_fleet_overrides" to the content of that file. `top` replaces top-level keys, such as `queues`."""
        config = {}
        for each in pools:
            config.setdefault(each.settings["queue"], {})[each.settings["compute_resource"]] = each.entry
            type, market = each.entry["Instances"][0]["InstanceType"], each.entry["CapacityType"]
            self.ec2.template(each.template, type, market=market, reservation=each.entry.get("CapacityReservationId"))
        files = {"config": "fleet-config.json", **{key: f"{key}.json" for key in overrides or {}}}
        for key, content in {"config": config, **(overrides or {})}.items():
            self.berth.write(files[key], content)
        flavors = list(dict.fromkeys(each.settings["flavor"] for each in pools))
        region = {"region": self.ec2.region}
        settings = {
            "executor": "simulated",
            "start_backoff": "10ms",
            "flavors": [{"name": name} for name in flavors],
            "queues": [queue("main", flavors)],
            "fleet": {"cluster": CLUSTER, **files, "pools": [each.settings for each in pools]},
            "plugins": [
                {"name": "fleet-manager", "settings": {**region, **FLEET_SETTINGS, **(fleet or {})}},
                {"name": "capacity-blocks", "settings": {**region, **BLOCK_SETTINGS, **(blocks or {})}},
                *more_plugins,
            ],
            **top,
        }
        text = "".join(f"{key} = {libconfig(value)};\n" for key, value in settings.items() if value is not None)
        return self.berth.write("berth.cfg", text)

    def serve(self, pools, *args, **options):
        """`args` go to `berth serve`, and `options` to `configure`."""
        self._args = ("-c", self.configure(pools, **options), "--executor", "simulated", *args)
        self.start()

    def start(self):
        """Serves again as before, after `berth.stop()` or `berth.kill()`."""
        self.berth.serve(*self._args)

    def restart(self, kill=True):
        (self.berth.kill if kill else self.berth.stop)()
        self.start()

    def until_live(self, count, template=None):
        """Waits until so many instances are pending or running, and returns them."""
        self.berth.until(lambda: len(self.ec2.live(template)) == count, f"{count} live instances")
        return self.ec2.live(template)

    def until_polled(self, times=3, action="DescribeInstances"):
        """Waits for more calls, which gives the host that many chances to do what it must not."""
        goal = len(self.ec2.calls(action)) + times
        self.berth.until(lambda: len(self.ec2.calls(action)) >= goal, f"{times} more calls of {action}")

    def close(self):
        """The host goes first, so that it never calls a port that has been given up."""
        try:
            if self.berth.host is not None:
                self.berth.stop()
        finally:
            self.ec2.close()
