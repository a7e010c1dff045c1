"""Writes the messages as TypeScript types, in their JSON form, against which the dashboard is checked."""

from typing import Iterator

import catalog
from catalog import Field, Type

PLAIN = {
    "TEXT": "string", "BYTES": "string", "INTEGER": "number", "NATURAL": "number", "ID": "number", "NUMBER": "number",
    "BOOLEAN": "boolean", "OPTIONAL": "number | null", "AMOUNTS": "{[name: string]: number}",
    "LABELS": "{[key: string]: string}", "EVENT": "unknown",
}
# JSON leaves these out when they are not set. It has every other field, even if empty.
MAY_BE_ABSENT = {"TEXT", "BYTES", "ID", "OPTIONAL", "STRUCT"}


def title(name: str) -> str:
    return catalog.snake(name).title().replace("_", "")


def member(field: Field) -> str:
    kind = PLAIN.get(field.kind) or title(field.target)
    if field.is_list:
        return f"{field.name}: {kind}[];"
    return f"{field.name}{'?' if field.kind in MAY_BE_ABSENT and not field.required else ''}: {kind};"


def declare(each: Type) -> str:
    if each.values:
        return f"type {title(each.name)} = " + " | ".join(f'"{value}"' for value in each.values) + ";"
    return f"interface {title(each.name)} {{ {' '.join(map(member, each.fields))} }}"


def declarations() -> Iterator[str]:
    yield "declare namespace Berth {"
    yield from map(declare, catalog.types())
    yield from (declare(topic.body) for topic in catalog.topics() if topic.name.startswith("reply."))
    yield "}"


if __name__ == "__main__":
    print("\n".join(declarations()))
