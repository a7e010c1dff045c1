"""Writes the fuzzers' first inputs and their dictionary to a folder, from the schemas, examples and manual."""
import json
import re
import sys
from pathlib import Path
from typing import Any

import msgpack

ROOT = Path(__file__).resolve().parent.parent
SCHEMAS = ROOT / "schemas"
QUANTITIES = ["500m", "1.5Gi", "1e3", "0.25", "cpu=2,memory=1Gi", "1h30m", "2026-01-01T00:00:00Z"]
NODE = "q-dy-r-1"  # the name that the pool q/r gives to its first node
BLOCK = {"id": "b", "state": "active", "size": 2, "start": 1, "end": 1767229200000, "drain": 1767227400000}
FILES = [
    b"tsubmit,duration,queue,name,pods,gpu,time_limit\n0,2h,vision,train,4,8,3h\n",
    b"tname,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time\na,1000,64,1,500,0,60\n",
    b"tvc,submit_time,duration,gpu_num,node_num\na,2026-01-01 00:00:00,60,8,1\n",
    b"tJobID|Submit|Elapsed|NNodes|AllocTRES|Partition|State\n1|2026-01-01T00:00:00|01:00:00|1|cpu=2|a|COMPLETED\n",
    b"t; Version: 2.2\n1 0 0 60 4 -1 -1 4 90 -1 1 1 1 1 1 1 -1 -1\n",
    b"tspan: 1h\nclasses:\n- {name: a, queue: a}\n",
    b"nsn,cpu_milli,memory_mib,gpu,model\na,8000,1024,2,T4\n",
    b'm{"apiVersion": "v1", "kind": "List", "items": []}\n{"apiVersion": "v1", "kind": "List",\n "items": []}\n',
    b"mpartitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n"
    b"    - {name: a, resources: {guaranteed: {vcore: 1}, max: {vcore: 2}}}\n",
    b"mapiVersion: batch/v1\nkind: Job\nmetadata: {name: a, labels: {kueue.x-k8s.io/queue-name: a}}\nspec:\n"
    b"  template: {spec: {containers: [{name: a, command: [a], resources: {requests: {cpu: 1}}}]}}\n",
]


def example(schema: dict[str, Any]) -> Any:
    """A value with every field that the schema knows."""
    if "$ref" in schema:
        name = Path(schema["$ref"]).name
        if name == "event.json":
            return ["event.job.held", {"job": "1"}]
        return example(json.loads((SCHEMAS / "types" / name).read_text()))
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: example(field) for name, field in schema["properties"].items()}
    if "items" in schema:
        return [example(schema["items"])]
    if isinstance(schema.get("additionalProperties"), dict):
        return {"cpu": example(schema["additionalProperties"])}
    return {"string": "1", "boolean": True, "number": 1.5, "object": {}}.get(str(schema["type"]), 1)


def message(topic: str, /, **body: Any) -> bytes:
    return topic.encode() + b" " + bytes(msgpack.packb(body))


def backing(kind: str) -> tuple[dict[str, Any], list[bytes]]:
    """The objects that back the flavor, and the messages after which a job can run on NODE."""
    if kind in ("quota", "nodes"):
        return {"nodes": [{"name": NODE, "flavors": ["f"], "capacity": {"cpu": 4}}] * (kind == "nodes")}, []
    pool = {"name": "q/r", "flavor": "f", "cluster": "c", "queue": "q", "resource": "r", "fleet": "{}", "max_nodes": 2,
            "capacity_type": kind, "price": 1.5, **({"block": "b"} if kind == "capacity-block" else {})}
    machine = {"node": NODE, "id": "i"}
    return {"pools": [pool]}, [
        message("request.pool.report", pool="q/r", capacity={"cpu": 4}),
        message("request.block.report", block={**BLOCK, "phase": "open"}),
        message("request.launch.plan", launch={"token": "t", "pool": "q/r", "nodes": [NODE], "body": "b"}),
        message("request.launch.end", token="t", instances=[{**machine, "phase": "booting"}]),
        message("request.instance.report", instances=[{**machine, "phase": "ready"}]),
    ]


def story(kind: str) -> list[bytes]:
    """Three jobs in two queues: one runs, is evicted for the second, and the third waits."""
    groups = [{"resources": ["cpu"], "flavors": [{"flavor": "f", "nominal": {"cpu": 2}}]}]
    queues = [{"name": name, "parent": "c", "weight": 1.0, "groups": groups, "preempt": "LowerPriority"}
              for name in "ab"]
    objects, preparation = backing(kind)
    spec = {"namespace": "default", "queue": "a", "duration": 9, "time_limit": 9,
            "pod_sets": [{"name": "main", "count": 1, "requests": {"cpu": 2}}]}
    given = [{"count": 1, "flavors": {"cpu": "f"}, "places": [{"node": NODE}] * (kind != "quota")}]
    stamp = {"epoch": 1, "round": 1, "seq": 1, "now": 1}
    return [
        message("request.config.apply", config={"flavors": [{"name": "f"}], "queues": queues, **objects}),
        *preparation,
        message("request.job.submit", submissions=[{"name": "j", "spec": spec, "copies": 3}]),
        message("round.decisions", stamp=stamp, admissions=[{"job": "1", "pod_sets": given}]),
        message("request.job.report", reports=[{"job": "1", "attempt": 1, "outcome": "started"}]),
        message("request.job.prioritize", jobs=["2"], priority=5),
        message("round.decisions", stamp=stamp, deferrals=[{"job": "3", "turn": "park", "reason": "r"}],
                evictions=[{"by": "2", "victims": [{"job": "1", "reason": "InClusterQueue"}], "pod_sets": given}]),
        b"time",
        message("request.job.report", reports=[{"job": "1", "attempt": 1, "outcome": "stopped"}]),
        message("round.decisions", stamp=stamp, admissions=[{"job": "2", "pod_sets": given}]),
    ]


def upsets() -> list[bytes]:
    """Messages that name the objects of a story, as those made from the schemas do not."""
    return [
        *(message("request.block.report", block={**BLOCK, "phase": phase}) for phase in ("closing", "draining")),
        *(message("request.instance.report", instances=[{"node": NODE, "id": "i", "phase": phase}])
          for phase in ("terminating", "off")),
        message("request.pool.report", pool="q/r", capacity={"cpu": 1}, pause=9),
        *(message("request.config.delete", objects=[{"kind": kind, "name": name}])
          for kind, name in (("pool", "q/r"), ("node", NODE), ("flavor", "f"), ("queue", "a"))),
    ]


def example_files() -> list[bytes]:
    found = []
    for path in sorted((ROOT / "examples").glob("*/*")):
        if path.suffix == ".cfg":
            found += [b"c" + path.read_bytes() + b"\0" + named.read_bytes() for named in path.parent.glob("*.json")]
        for reader in {".cfg": "c", ".json": "f", ".yaml": "mt"}.get(path.suffix, ""):
            found.append(reader.encode() + path.read_bytes())
    return found


def manual_samples() -> list[bytes]:
    readers = {"": "c", "yaml": "m", "json": "f"}
    pages = "".join(path.read_text() for path in sorted(ROOT.glob("docs/**/*.md")))
    return [(readers[language] + text).encode()
            for language, text in re.findall(r"^```(\w*)\n(.*?)^```", pages, re.S | re.M) if language in readers]


def main(out: Path) -> None:
    messages = [message(path.stem, **example(json.loads(path.read_text())))
                for path in sorted(SCHEMAS.glob("messages/*.json"))]
    endings = [each for each in messages if each.startswith((b"request.", b"round.decisions"))] + upsets()
    stories = [b"\xc1".join([*story(kind), last]) for kind in ("quota", "nodes", "spot", "capacity-block")
               for last in endings]
    seeds = {"codec": messages, "ledger": stories, "quantities": [text.encode() for text in QUANTITIES],
             "readers": FILES + example_files() + manual_samples()}
    for target, inputs in seeds.items():
        (out / target).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (out / target / str(number)).write_bytes(data)
    sources = [*SCHEMAS.glob("*/*.json"), *ROOT.glob("formats/*.c")]
    words = {word for path in sources for word in re.findall(r'"[\w./-]{2,40}"', path.read_text(), re.ASCII)}
    (out / "words").write_text("\n".join(sorted(words)) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
