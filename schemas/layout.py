"""Keeps the size of every struct that a plugin can build. Such a struct ends in zeroed bytes, which later fields take
over, so a later library finds those fields absent in an older plugin's message."""

from catalog import Field, Topic, Type

WORD = 8
LEAST_ROOM = 4 * WORD
# On 64-bit Linux. Any other kind takes a word, and a list takes two.
SIZES = {"BOOLEAN": 1, "ENUM": 4, "OPTIONAL": 16, "AMOUNTS": 16, "LABELS": 16}


def built_by_plugins(topics: list[Topic], types: list[Type]) -> set[str]:
    """The requests, the messages of rounds, and all that they can hold."""
    by_name = {each.name: each for each in types}
    pending = [topic.body for topic in topics if topic.name.startswith(("request.", "round."))]
    found: set[str] = set()
    while pending:
        struct = pending.pop()
        if struct.name not in found:
            found.add(struct.name)
            pending += [by_name[field.target] for field in struct.fields if field.kind == "STRUCT"]
    return found


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def end_of(fields: list[Field]) -> int:
    end = 0
    for field in fields:
        size = 2 * WORD if field.is_list else SIZES.get(field.kind, WORD)
        end = round_up(end, min(size, WORD)) + size
    return end


def room(struct: Type) -> int:
    """The bytes that are left. A struct is released with as many as it uses, and at least LEAST_ROOM."""
    released = round_up(end_of([field for field in struct.fields if not field.since]), WORD)
    left = released + max(released, LEAST_ROOM) - end_of(struct.fields)
    if left < 0:
        raise SystemExit(f"berth_{struct.name} has no room for its new fields; put them in a type of their own")
    return left
