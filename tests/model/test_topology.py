"""On a flavor with levels, a gang takes the tightest domain that has room."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest
from cluster import HOUR, pod_set, settle, submission, submit_anyway
from deciding import admission, decide, given
from harness import BUILD, SOAK, annotated, flavor, kueue_object, node, team, workload
from mixes import MIXES
from test_ledger import WITHOUT_FAIR_SHARE, jobs_of
from test_node_preemption import LOWER, running, urgent, victims
from test_oracle import SEEDS, campaign
from test_placement import POLICIES, with_policy

HOST = "kubernetes.io/hostname"
QUEUE = team("q", {"cpu": 10000}, preemption=LOWER)


def topology(*levels, name="hall"):
    return kueue_object("Topology", name, {"levels": [{"nodeLabel": level} for level in levels]})


def levelled(*levels):
    return [flavor(topologyName="hall"), topology(*(levels or ("block", "rack"))), *QUEUE]


def racks(cpu=1, **sizes):
    """`a1=2` is two nodes, a1-0 and a1-1, in rack 1 of block a. So racks of different blocks share their labels."""
    return [node(f"{rack}-{i}", {"cpu": cpu}, {"block": rack[0], "rack": rack[1:]})
            for rack, size in sizes.items() for i in range(size)]


def gang(pods, cpu=1, **wishes):
    wishes = {f"berth/{wish}-topology": level for wish, level in wishes.items()}
    return annotated(workload("gang", "q", {"cpu": cpu}, pods), **wishes)


def planned(berth, *manifests, config=""):
    admitted = berth.plan(list(manifests), "-c", berth.write("berth.cfg", config))["admitted"]
    return [name for job in admitted for pods in job["podSets"] for name in pods["nodes"]]


def by_rack(names):
    return Counter(name.split("-")[0] for name in names)


def serve(berth, *manifests, config=""):
    files = "-c", berth.write("berth.cfg", config), "-f", berth.write("all.yaml", list(manifests))
    berth.serve("--executor", "simulated", *files)


def submit(berth, pods, *args):
    return berth.submit("-q", "q", "-r", "cpu=1", "--pods", pods, *args, "--", "true")[0]


def nodes_of(job):
    return [place["node"] for pods in job["pod_sets"] for place in pods["places"]]


def verdict(berth, id):
    [only] = berth.json("explain", id)["verdicts"]
    return only


HALL = racks(a1=1, a2=4, a3=2, b1=3, b2=3, c1=1)
CHOICES = {
    2: {"a3": 2},
    3: {"b1": 3},
    5: {"b1": 3, "b2": 2},
    7: {"a1": 1, "a2": 4, "a3": 2},
    8: {"a1": 1, "a2": 4, "a3": 2, "c1": 1},
    9: {"a2": 4, "b1": 3, "a3": 2},
}


@pytest.mark.parametrize("pods", CHOICES)
def test_a_gang_fills_the_tightest_domain_or_spreads_over_the_fewest(berth, pods):
    assert by_rack(planned(berth, *levelled(), *HALL, gang(pods))) == CHOICES[pods]


@pytest.mark.parametrize("policy, nodes", zip(POLICIES, (1, 2, 1)))
def test_the_placers_policy_chooses_nodes_only_within_the_domain(berth, policy, nodes):
    names = planned(berth, *levelled(), *racks(2, a1=3, a2=2), gang(2), config=with_policy(policy))
    assert by_rack(names) == {"a2": 2} and len(set(names)) == nodes


def test_neighbouring_ranks_share_a_domain(berth):
    mixed = [node(f"n{i}", {"cpu": 1}, {"block": "ab"[i % 2], "rack": str(i % 4)}) for i in range(8)]
    assert planned(berth, *levelled(), *mixed, gang(8)) == ["n0", "n4", "n2", "n6", "n1", "n5", "n3", "n7"]


def test_levels_come_from_berth_cfg_too(berth):
    config = 'flavors = ({ name = "default"; levels = ["block", "rack"]; });'
    assert by_rack(planned(berth, *QUEUE, *HALL, gang(3), config=config)) == {"b1": 3}


def test_racks_of_one_name_in_two_blocks_are_two_racks(berth):
    twins = racks(a1=2, b1=2)
    assert len(planned(berth, flavor(), *QUEUE, *twins, gang(3, require="rack"))) == 3
    assert len(planned(berth, *levelled(), *twins, gang(3, prefer="rack"))) == 3
    assert planned(berth, *levelled(), *twins, gang(3, require="rack")) == []


def test_the_last_level_can_be_the_node_with_or_without_its_label(berth):
    nodes = [node(name, {"cpu": cpu}, {"rack": "1"}) for name, cpu in {"n1": 1, "n2": 8, "n3": 3}.items()]
    nodes[1]["metadata"]["labels"][HOST] = "two"
    assert planned(berth, *levelled("rack", HOST), *nodes, gang(3, require=HOST)) == ["n3"] * 3
    assert planned(berth, *levelled("rack", HOST), *nodes, gang(9)) == ["n1"] + ["n2"] * 8


def test_a_node_that_lacks_a_label_is_in_the_wider_domains_only(berth):
    setup = [*levelled(), *racks(a1=1), node("odd", {"cpu": 2}, {"block": "a"})]
    assert planned(berth, *setup, gang(2, require="rack")) == []
    assert planned(berth, *setup, gang(3, require="block")) == ["a1-0", "odd", "odd"]
    warnings = berth.run("plan", "-f", berth.write("odd.yaml", setup)).stderr
    assert 'level rack, but that label is missing on 1 of its nodes, such as "odd"' in warnings


def with_leader(workers, cpu, **wishes):
    job = gang(workers, cpu, **wishes)
    job["spec"]["podSets"].append({**gang(1)["spec"]["podSets"][0], "name": "leader"})
    return job


def test_all_pod_sets_count_and_the_smaller_stay_near_the_larger(berth):
    setup = [*levelled(), *racks(2, a1=2, b1=3, b2=3, b3=1)]
    assert by_rack(planned(berth, *setup, with_leader(2, 2))) == {"b1": 3}
    setup = [*levelled(), *racks(2, a1=2, a2=2), *racks(1, a0=1), *racks(3, a3=2)]
    assert by_rack(planned(berth, *setup, with_leader(6, 2))) == {"a1": 2, "a2": 2, "a3": 3}


def test_a_leader_on_a_flavor_without_levels_leaves_the_workers_tight(berth):
    queue = team("q", {"cpu": 100})
    [group] = queue[0]["spec"]["resourceGroups"]
    group["flavors"].append({**group["flavors"][0], "name": "plain"})
    job = with_leader(3, 1)
    job["spec"]["podSets"][1]["template"]["spec"]["nodeSelector"] = {"kind": "plain"}
    hall = racks(a1=2, a2=2, b1=3, b2=3)
    for each in hall:
        each["metadata"]["labels"]["kind"] = "racked"
    flavors = flavor(topologyName="hall", nodeLabels={"kind": "racked"}), flavor("plain", nodeLabels={"kind": "plain"})
    plain = node("x", {"cpu": 1}, {"kind": "plain"})
    assert by_rack(planned(berth, *flavors, topology("block", "rack"), *queue, *hall, plain, job)) == {"b1": 3, "x": 1}


def test_a_required_level_holds_in_the_terms_of_each_of_a_jobs_flavors(berth):
    groups = [team("q", {name: 9}, flavor=name)[0]["spec"]["resourceGroups"][0] for name in ("cpu", "memory")]
    flavors = flavor("cpu", topologyName="flat"), flavor("memory", topologyName="hall")
    setup = [*flavors, topology("rack", name="flat"), topology("block", "rack"), *team("q", resourceGroups=groups)]
    job = with_leader(1, 1, require="rack")
    job["spec"]["podSets"][1] = {**workload("any", "q", {"memory": 1})["spec"]["podSets"][0], "name": "leader"}
    for block, names in ("a", ["n1", "n2"]), ("b", []):
        nodes = [node("n1", {"cpu": 1}, {"block": "a", "rack": "1"}),
                 node("n2", {"memory": 1}, {"block": block, "rack": "1"})]
        assert planned(berth, *setup, *nodes, job) == names


def test_a_hooks_preference_counts_only_among_domains_of_the_tightest_level(berth):
    nodes = [node(f"{zone}-{i}", {"cpu": 1}, {"zone": zone}) for zone, size in {"a": 4, "c": 3, "d": 2}.items()
             for i in range(size)]
    config = f'plugins = ({{ name = "moody"; path = "{BUILD}/tests/moody.so"; runs = "process"; }});'
    serve(berth, *levelled("zone"), *nodes, config=config)
    for pods, zone in (2, "c"), (3, "a"):
        id = submit(berth, pods, "-l", "mood=x", "-l", "likes=c")
        assert by_rack(nodes_of(berth.until_state(id, "running"))) == {zone: pods}


BAD_LEVELS = {
    "needs at least one level": [],
    'level "rack" is listed twice': ["rack", "rack"],
    "must be the last level": [HOST, "rack"],
    "at most 16": [f"l{i}" for i in range(17)],
    "level 2 is not the name of a label": ["block", "a rack"],
}


@pytest.mark.parametrize("cause", BAD_LEVELS)
def test_bad_levels_are_refused_with_their_place(berth, cause):
    path = berth.write("bad.yaml", [topology(*BAD_LEVELS[cause]), flavor(), *QUEUE])
    result = berth.run("check", "-f", path, check=False)
    assert result.returncode and "bad.yaml:" in result.stderr and cause in result.stderr


def test_a_job_that_no_domain_could_hold_or_that_names_no_level_is_refused(berth):
    serve(berth, *levelled(), *racks(a1=2, b1=2))
    for flags, cause in {
        "--pods 3 --require-topology rack": "3 pods within one rack, but the nodes hold at most 2",
        "--prefer-topology row": "no topology level row (its levels: block, rack)",
    }.items():
        assert cause in berth.run("submit", "-q", "q", "-r", "cpu=1", *flags.split(), "--", "true", check=False).stderr
    [id] = berth.submit_anyway("-q", "q", "-r", "cpu=1", "--require-topology", "row", "--", "true")
    assert "name one of its levels" in verdict(berth, id)["remedy"]


def test_a_job_waits_for_its_level_and_books_it_and_explain_names_it(berth):
    queue = [annotated(QUEUE[0], **{"berth/strategy": "Backfill"}), QUEUE[1]]
    serve(berth, *levelled()[:2], *queue, *racks(a1=3, a2=2, b1=2))
    first = submit(berth, 1, "--time-limit", "1h")
    assert nodes_of(berth.until_state(first, "running")) == ["a1-0"]
    waiting = submit(berth, 3, "--require-topology", "rack", "--time-limit", "1h")
    booked = berth.until(lambda: [each for each in berth.history("event.job.deferred") if "booking" in each])
    assert by_rack(nodes_of(booked[0]["booking"])) == {"a1": 3}
    why = verdict(berth, waiting)
    assert "no domain of the level rack has room for its 3 pods: the most is 2, in a/1" in why["detail"]
    assert "require the level block, which has room" in why["remedy"]
    passing = submit(berth, 2, "--time-limit", "5h")
    assert by_rack(nodes_of(berth.until_state(passing, "running"))) == {"a2": 2}
    berth.run("cancel", first)
    assert by_rack(nodes_of(berth.until_state(waiting, "running"))) == {"a1": 3}


def test_a_topology_can_be_applied_after_its_flavor_and_outlasts_a_restart(berth):
    serve(berth, flavor(), *QUEUE, *HALL)
    applied = berth.run("apply", "-f", berth.write("flavor.yaml", [flavor(topologyName="hall")]))
    assert 'names topology "hall", which is not defined' in applied.stderr
    waiting = submit(berth, 2, "--require-topology", "rack")
    assert "its topology hall is not defined" in verdict(berth, waiting)["detail"]
    berth.until_state(submit(berth, 1), "running")
    path = berth.write("topology.yaml", [topology("block", "rack")])
    berth.run("apply", "-f", path)
    assert by_rack(nodes_of(berth.until_state(waiting, "running"))) == {"a3": 2}
    berth.stop()
    berth.serve("--executor", "simulated")
    assert by_rack(nodes_of(berth.until_state(submit(berth, 3), "running"))) == {"b1": 3}
    assert 'names topology "hall", which is not defined' in berth.run("delete", "-f", path).stderr
    assert by_rack(nodes_of(berth.until_state(submit(berth, 3), "running"))) == {"a2": 3}


@pytest.mark.parametrize("second, admitted", [("a1-1", True), ("b1-0", False), ("a2-0", False)])
def test_the_ledger_refuses_places_outside_the_required_level(berth, second, admitted):
    config = WITHOUT_FAIR_SHARE.replace("})", '}, { name = "placer"; enabled = false; })')
    serve(berth, *levelled(), *racks(a1=2, a2=1, b1=1), gang(2, require="rack"), config=config)
    decide(berth, admissions=[admission("1", given(2, places=[{"node": "a1-0"}, {"node": second}]))])
    berth.until(lambda: jobs_of(berth, "admitted") or "do not share one rack" in berth.log(), "the round to end")
    assert bool(jobs_of(berth, "admitted")) == admitted


def full(nodes, **odd):
    """A job on each node, named as that is. All have run for 9 hours, but for those in `odd`."""
    names = [each["metadata"]["name"] for each in nodes]
    jobs = [running(name, name, {"cpu": 1}, **{"hours": 9, **odd.get(name.replace("-", "_"), {})}) for name in names]
    return [*levelled(), *nodes, *jobs]


@pytest.mark.parametrize("filler", [0, 70])
def test_a_gang_clears_one_rack_and_not_its_namesake(berth, filler):
    setup = full(racks(a1=2, b1=2, **{f"c{i}": 1 for i in range(filler)}), a1_0={"hours": 6}, b1_0={"hours": 5})
    for wish in {"berth/require-topology": "rack"}, {"berth/prefer-topology": "rack"}, {}:
        assert victims(berth, [*setup, urgent({"cpu": 1}, 2, **wish)]) == {"b1-0", "b1-1"}


def test_a_preferred_level_widens_step_by_step_for_victims_and_a_required_one_never(berth):
    setup = full(racks(a1=1, a2=1, b1=1, c1=1), b1_0={"hours": 1}, c1_0={"hours": 1})
    assert victims(berth, [*setup, urgent({"cpu": 1}, 2, **{"berth/prefer-topology": "rack"})]) == {"a1-0", "a2-0"}
    assert victims(berth, [*setup, urgent({"cpu": 1}, 2, **{"berth/require-topology": "rack"})]) == set()


@pytest.mark.parametrize("cheaper", [{"priority": -1}, {"hours": 4}])
def test_only_a_gang_that_names_a_level_takes_much_dearer_victims_for_it(berth, cheaper):
    setup = full(racks(a1=2, b1=1, c1=1), b1_0=cheaper, c1_0=cheaper)
    assert victims(berth, [*setup, urgent({"cpu": 1}, 2)]) == {"b1-0", "c1-0"}
    assert victims(berth, [*setup, urgent({"cpu": 1}, 2, **{"berth/prefer-topology": "rack"})]) == {"a1-0", "a1-1"}


class Hall:
    """Random nodes, and what trying every set of domains says of them."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.levels = ["zone", "block", "rack", HOST][seed % 2:dice.choice([3, 4])]
        self.nodes = {f"n{i:02}": self.draw(f"n{i:02}") for i in range(14)}

    def draw(self, name):
        labels = {level: self.dice.choice("xy") for level in ("zone", "block", "rack") if self.dice.random() < 0.95}
        return {"name": name, "labels": labels, "capacity": {"cpu": self.dice.choice([2, 4, 6]) * 1000}}

    def domain(self, name, depth):
        """With None in it for a node that is in no domain there, and so counts as one of its own."""
        path = tuple((self.nodes[name]["labels"] | {HOST: name}).get(level) for level in self.levels[:depth])
        return (*path, name) if None in path else path

    def rooms(self, room, depth, names):
        total = Counter()
        for name in names:
            total[self.domain(name, depth)] += room[name]
        return total

    def tightest(self, room, pods):
        """The depth, and the least room of a domain there that holds the pods."""
        for depth in range(len(self.levels), -1, -1):
            enough = [n for path, n in self.rooms(room, depth, room).items() if n >= pods and None not in path]
            if enough:
                return depth, min(enough)
        return -1, 0

    def check(self, room, places):
        depth, least = self.tightest(room, len(places))
        [chosen] = {self.domain(name, depth) for name in places}
        assert None not in chosen and self.rooms(room, depth, room)[chosen] == least
        for below in range(depth + 1, len(self.levels) + 1):
            parents = {self.domain(name, below - 1) for name in places}
            sizes = self.rooms(room, below, [name for name in room if self.domain(name, below - 1) in parents]).values()
            fewest = next(n for n in itertools.count(1)
                          if any(sum(some) >= len(places) for some in itertools.combinations(sizes, n)))
            assert len({self.domain(name, below) for name in places}) == fewest


@pytest.mark.parametrize("seed", range(60 if SOAK else 4))
def test_random_gangs_get_what_trying_every_domain_would_give(berth, seed):
    hall, held, seen = Hall(seed), {}, Counter()
    dice = hall.dice
    serve(berth, *levelled(*hall.levels), config="snapshot_events = 50;")
    berth.ask("request.config.apply", {"config": {"nodes": list(hall.nodes.values())}})
    for step in range(40):
        if step == 20:
            berth.kill()
            berth.serve("--executor", "simulated")
        used = sum(held.values(), Counter())
        if (name := f"n{dice.randrange(16):02}") not in used:
            if name in hall.nodes and dice.random() < 0.3:
                del hall.nodes[name]
                berth.ask("request.config.delete", {"objects": [{"kind": "node", "name": name}]})
            else:
                hall.nodes[name] = hall.draw(name)
                berth.ask("request.config.apply", {"config": {"nodes": [hall.nodes[name]]}})
        cpu, pods, apart = dice.choice([1000, 2000]), dice.choice([2, 3, 4, 6, 9, 12, 16, 22]), dice.random() < 0.2
        room = {name: min((each["capacity"]["cpu"] - used[name]) // cpu, 1 if apart else pods * 9)
                for name, each in hall.nodes.items()}
        level, required = dice.choice([None, *hall.levels]), dice.random() < 0.5
        wish = {"topology": level, "topology_required": required} if level else {}
        [id] = submit_anyway(berth, submission("q", pod_set({"cpu": cpu}, pods), apart=apart, time_limit=HOUR, **wish))
        [job] = [each for each in settle(berth) if each["id"] == id]
        depth, _ = hall.tightest(room, pods)
        fits = depth >= (hall.levels.index(level) + 1 if level and required else 0)
        assert (job["state"] == "running") == fits
        seen[depth if fits else "waits"] += 1
        if fits:
            hall.check(room, nodes_of(job))
            held[id] = Counter({name: count * cpu for name, count in Counter(nodes_of(job)).items()})
        ending = [each for each in held if dice.random() < 0.4]
        for each in ending:
            del held[each]
        if ending := ([] if fits else [id]) + ending:
            berth.ask("request.job.cancel", {"jobs": ending})
            settle(berth)
    assert len(seen) >= 3, seen


def in_blocks(nodes, queues):
    settings = MIXES["default"].layout(nodes, queues)
    [group] = settings["nodes"]
    settings["flavors"][0]["levels"] = ["block", "rack", HOST]
    settings["nodes"] = [group | {"name": f"g{i}", "count": 3, "labels": f"block=b{i // 2},rack=r{i % 2}"}
                         for i in range(nodes // 3)]
    return settings


def some_name_no_level(dice, queue):
    return MIXES[dice.choice(["racks", "default"])].make(dice, queue)


def test_a_quiet_host_leaves_no_gang_waiting_that_could_start_or_evict(berth, monkeypatch):
    monkeypatch.setitem(MIXES, "levels", replace(MIXES["preempt"], layout=in_blocks, make=some_name_no_level))
    checked = campaign(berth, "levels", SEEDS)
    assert checked["turns"] > 1000 and checked["searches"] and checked["kept"]
