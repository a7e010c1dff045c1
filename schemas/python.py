"""Writes the messages as the classes of the Python package."""

import keyword
from typing import Iterator

from catalog import Field, Topic, Type

# The type and the default of each kind of field.
PLAIN = {
    "TEXT": ("str", '""'), "ID": ("str", '""'), "BYTES": ("str", '""'), "INTEGER": ("int", "0"),
    "NATURAL": ("int", "0"), "BOOLEAN": ("bool", "False"), "NUMBER": ("float", "0"), "OPTIONAL": ("int | None", "None"),
    "AMOUNTS": ("dict[str, int]", "{}"), "LABELS": ("dict[str, str]", "{}"), "EVENT": ("Event", ""),
}


def camel(name: str) -> str:
    return name.title().replace("_", "")


def attribute(field: Field) -> str:
    return field.name + "_" if keyword.iskeyword(field.name) else field.name


def type_and_default(field: Field, words: dict[str, list[str]]) -> tuple[str, str]:
    kind, default = PLAIN.get(field.kind, (camel(field.target), ""))
    if field.is_list:
        return f"list[{kind}]", "[]"
    if field.kind == "ENUM":
        return kind, repr(words[field.target][0])
    return (f"{kind} | None", "None") if field.kind == "STRUCT" and not field.required else (kind, default)


def declare(struct: Type, base: str, topic: str, words: dict[str, list[str]]) -> Iterator[str]:
    yield f"\n\nclass {camel(struct.name)}({base}):\n    {struct.description!r}\n"
    if topic:
        yield f"    TOPIC = {topic!r}"
    if not struct.fields:
        return
    parameters, assignments = [], []
    yield "    FIELDS = {"
    for field in struct.fields:
        name, (kind, default) = attribute(field), type_and_default(field, words)
        holds = camel(field.target) if field.kind in ("STRUCT", "EVENT") else "bytes" * (field.kind == "BYTES")
        yield f"        {field.name!r}: {(name, holds, field.required or field.kind == 'OPTIONAL')},"
        is_container = default in ("[]", "{}")
        parameters.append(f"{name}: {kind}" + (" | None = None" if is_container else default and f" = {default}"))
        value = f"{default} if {name} is None else {name}" if is_container else name
        assignments.append(f"        self.{name}: {kind} = {value}  # {field.description}")
    yield f"    }}\n\n    def __init__(self, *, {', '.join(parameters)}) -> None:"
    yield from assignments


def module(notice: str, types: list[Type], topics: list[Topic]) -> Iterator[str]:
    words = {each.name: each.values for each in types if each.values}
    yield f'"""The messages of the bus. {notice}"""\n# flake8: noqa\n'
    yield "from __future__ import annotations\n\nfrom typing import Literal\n"
    yield "from .codec import Event as Event, Message as Message, Request as Request\n"
    yield from (f"{camel(name)} = Literal{values}" for name, values in words.items())
    for each in types:
        if each.fields:
            yield from declare(each, "Message", "", words)
    names = {topic.name: camel(topic.body.name) for topic in topics}
    for topic in sorted(topics, key=lambda each: each.reply is not None):
        base = f"Request[{names[topic.reply]}]" if topic.reply else "Message"
        yield from declare(topic.body, "Event" if topic.name.startswith("event.") else base, topic.name, words)
