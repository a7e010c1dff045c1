"""Reads the schemas and the topic list into the form that the generators use."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
HERE = Path(__file__).parent

# Types whose C form and codec are written by hand.
BUILT_IN = {"job_id": "ID", "amounts": "AMOUNTS", "labels": "LABELS", "event": "EVENT"}
PLAIN = {"string": "TEXT", "integer": "INTEGER", "boolean": "BOOLEAN", "number": "NUMBER"}


@dataclass
class Field:
    name: str
    kind: str
    target: str  # the name of the enum or struct, for those kinds
    is_list: bool
    required: bool
    description: str
    since: int  # the BERTH_REVISION that added it to a struct which existed, or 0


@dataclass
class Type:
    name: str
    description: str
    fields: list[Field] = field(default_factory=list)
    values: list[str] = field(default_factory=list)


@dataclass
class Topic:
    name: str
    sender: str
    reply: str | None
    body: Type


def snake(name: str) -> str:
    return re.sub(r"[.-]|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def referred(schema: Json) -> tuple[str, Json]:
    name = Path(schema["$ref"]).stem
    return name, load(HERE / "types" / f"{name}.json")


def kind_of(schema: Json) -> tuple[str, str]:
    if "$ref" in schema:
        name, target = referred(schema)
        return BUILT_IN.get(name, "ENUM" if "enum" in target else "STRUCT"), name
    if schema["type"] == ["integer", "null"]:
        return "OPTIONAL", ""
    if schema.get("format") == "bytes":
        return "BYTES", ""
    if schema.get("minimum") == 0:
        return "NATURAL", ""
    return PLAIN[schema["type"]], ""


def fields_of(schema: Json) -> list[Field]:
    fields = [each for base in schema.get("allOf", []) for each in fields_of(referred(base)[1])]
    for name, value in schema.get("properties", {}).items():
        is_list = value.get("type") == "array"
        kind, target = kind_of(value["items"] if is_list else value)
        required = name in schema.get("required", [])
        fields.append(Field(name, kind, target, is_list, required, value["description"], value.get("since", 0)))
    return fields


def read_type(path: Path) -> Type:
    schema = load(path)
    return Type(snake(path.stem), schema["description"], fields_of(schema), schema.get("enum", []))


def types() -> list[Type]:
    return [read_type(path) for path in sorted((HERE / "types").glob("*.json"))]


def topics() -> list[Topic]:
    return [
        Topic(each["topic"], each["from"], each.get("reply"), read_type(HERE / "messages" / f"{each['topic']}.json"))
        for each in load(HERE / "topics.json")
    ]
