"""Writes the C structs, the codec's tables, the Python classes or the message reference: generate.py OUTPUT."""

import sys
import textwrap
from typing import Callable, Iterator

import catalog
import layout
import python
from catalog import Field, Type, snake

NOTICE = "Generated from schemas/ by schemas/generate.py. Do not edit."
SINGLE = {
    "TEXT": "const char *", "BYTES": "const char *", "INTEGER": "int64_t ", "NATURAL": "int64_t ",
    "ID": "berth_job_id ", "BOOLEAN": "bool ", "NUMBER": "double ", "OPTIONAL": "berth_optional ",
    "AMOUNTS": "berth_amounts ", "LABELS": "berth_labels ", "ENUM": "berth_{} ", "STRUCT": "berth_{} *",
    "EVENT": "berth_event ",
}
LISTS = {
    "TEXT": "berth_strings ", "BYTES": "berth_strings ", "INTEGER": "berth_integers ", "NATURAL": "berth_integers ",
    "ID": "berth_integers ", "EVENT": "berth_events ", "STRUCT": "berth_{}_list ",
}
WORDS = {
    "TEXT": "text", "BYTES": "bytes", "INTEGER": "integer", "NATURAL": "integer ≥ 0", "BOOLEAN": "boolean",
    "NUMBER": "number", "OPTIONAL": "integer or nil",
}
FILLED_BY = {"AMOUNTS": ".count", "LABELS": ".count", "OPTIONAL": ".set", "EVENT": ".topic"}
CPLUSPLUS_WORDS = {"namespace", "operator", "try"}

TYPES = catalog.types()
TOPICS = catalog.topics()
ENUMS = [each for each in TYPES if each.values]
STRUCTS = [each for each in TYPES if each.fields]
BODIES = [topic.body for topic in TOPICS]
BUILT_BY_PLUGINS = layout.built_by_plugins(TOPICS, TYPES)


def member(field: Field) -> str:
    return field.name + "_" if field.name in CPLUSPLUS_WORDS else field.name


def constant(name: str) -> str:
    return "BERTH_" + snake(name).upper()


def comment(text: str, indent: str = "") -> str:
    return textwrap.fill(f"/* {text} */", 120, initial_indent=indent, subsequent_indent=indent + " * ")


def quoted(enum: Type) -> str:
    return ", ".join(f'"{value}"' for value in enum.values)


def declare(struct: Type) -> Iterator[str]:
    yield comment(struct.description)
    yield f"struct berth_{struct.name} {{"
    for field in struct.fields:
        yield comment(field.description + (" Required." if field.required else ""), "    ")
        yield f"    {(LISTS if field.is_list else SINGLE)[field.kind].format(field.target)}{member(field)};"
    if struct.name in BUILT_BY_PLUGINS and layout.room(struct):
        yield f"    char reserved[{layout.room(struct)}];"
    elif not struct.fields:
        yield "    char unused;"
    yield "};\n"


def header() -> Iterator[str]:
    yield comment(f"The messages of the bus, as C structs. berth/values.h says how to read and build them. {NOTICE}")
    yield "#ifndef BERTH_MESSAGES_H\n#define BERTH_MESSAGES_H\n\n#include <berth/values.h>\n"
    yield "typedef enum {\n    BERTH_NO_TOPIC,"
    yield from (f"    {constant(topic.name)}," for topic in TOPICS)
    yield "} berth_topic;\n"
    yield "/* An event of any topic. Every body starts with the fields of berth_event_header. */"
    yield "typedef struct {\n    berth_topic topic;\n    void *body;\n} berth_event;\n"
    yield "typedef BERTH_LIST(berth_event) berth_events;\n"
    for enum in ENUMS:
        yield comment(enum.description) + "\ntypedef enum {"
        yield from (f"    {constant(enum.name + '_' + value)}," for value in enum.values)
        yield f"}} berth_{enum.name};\n"
        yield f"static inline const char *berth_{enum.name}_name(berth_{enum.name} value) {{"
        yield f"    static const char *const words[] = {{{quoted(enum)}}};"
        yield f'    return (unsigned)value < {len(enum.values)} ? words[value] : "unknown";\n}}\n'
    yield from (f"typedef struct berth_{each.name} berth_{each.name};" for each in STRUCTS + BODIES)
    listed = {field.target for each in STRUCTS + BODIES for field in each.fields if field.is_list}
    for each in STRUCTS:
        if each.name in listed:
            yield f"typedef BERTH_LIST(berth_{each.name} *) berth_{each.name}_list;"
    yield ""
    for struct in STRUCTS + BODIES:
        yield from declare(struct)
    yield "/* Lets macros find a topic from the name of its struct. */"
    yield from (f"#define BERTH_TOPIC_OF_{topic.body.name} {constant(topic.name)}" for topic in TOPICS)
    yield "\n#endif"


def filled(struct: Type) -> Iterator[str]:
    """The function that says which fields are not empty."""
    yield f"static uint64_t filled_{struct.name}(G_GNUC_UNUSED const void *value) {{\n    return 0"
    for index, field in enumerate(struct.fields):
        part = ".count" if field.is_list else FILLED_BY.get(field.kind, "")
        yield f"        | (uint64_t)!!((const berth_{struct.name} *)value)->{member(field)}{part} << {index}"
    yield "    ;\n}"


def bits(struct: Type, test: Callable[[Field], bool]) -> str:
    return f"{sum(1 << index for index, field in enumerate(struct.fields) if test(field)):#x}U"


def has_empty_value(field: Field) -> bool:
    return field.is_list or field.kind not in ("TEXT", "BYTES", "STRUCT", "ID", "EVENT")


def tables() -> Iterator[str]:
    yield comment(NOTICE) + '\n#include "schemas/codec/codec.h"\n'
    for struct in STRUCTS + BODIES:
        yield f"\nstatic const codec_field fields_{struct.name}[] = {{"
        for field in struct.fields:
            extra = {"ENUM": f", .words = codec_words_{field.target}", "STRUCT": f", .type = &codec_{field.target}"}
            yield (
                f'    {{"{field.name}", {len(field.name)}, offsetof(berth_{struct.name}, {member(field)}), '
                f"CODEC_{field.kind}, .is_list = {int(field.is_list)}{extra.get(field.kind, '')}}},"
            )
            assert len(field.name) < 32, f"{field.name}: the codec has room for names of 31 bytes"
        assert len(struct.fields) <= 64, f"{struct.name}: the codec marks fields in 64 bits"
        yield "    {.length = 0}};"
        yield from filled(struct)
        yield (
            f"const codec_type codec_{struct.name} = {{sizeof(berth_{struct.name}), {len(struct.fields)}, "
            f"{bits(struct, lambda each: each.required)}, {bits(struct, has_empty_value)}, "
            f"filled_{struct.name}, fields_{struct.name}}};"
        )
    yield "\nconst codec_topic codec_topics[] = {\n    {0},"
    for topic in TOPICS:
        reply = constant(topic.reply) if topic.reply else "BERTH_NO_TOPIC"
        yield f'    {{"{topic.name}", {len(topic.name)}, &codec_{topic.body.name}, {reply}}},'
    yield "};"


def declarations() -> Iterator[str]:
    yield comment(f"Included by schemas/codec/codec.h. {NOTICE}")
    yield f"enum {{ CODEC_TOPICS = {len(TOPICS) + 1} }};"
    yield comment("Static, so that a plugin can link the readers of formats/ without the codec's tables.")
    yield from (f"static const char *const codec_words_{each.name}[] = {{{quoted(each)}, NULL}};" for each in ENUMS)
    yield from (f"extern const codec_type codec_{each.name};" for each in STRUCTS + BODIES)


def describe(each: Type) -> Iterator[str]:
    if each.values:
        yield "\nOne of " + ", ".join(f"`{value}`" for value in each.values) + "."
    if each.fields:
        yield "\n| Field | Type | Meaning |\n|---|---|---|"
    for field in each.fields:
        words = WORDS.get(field.kind, f"[{field.target}](#{field.target})")
        name = f"**`{field.name}`**" if field.required else f"`{field.name}`"
        yield f"| {name} | {'list of ' if field.is_list else ''}{words} | {field.description} |"


def reference() -> Iterator[str]:
    yield f"<!-- {NOTICE} -->\n# Message reference\n"
    yield "Every message is a MessagePack map with string keys; [the bus](bus.md) says how to send and receive them."
    yield "Fields in bold are required. An absent field is 0, false, empty or the first word of its list."
    yield "Unknown fields are ignored. Times and durations are in milliseconds. Every event also has the fields of"
    yield "[event_header](#event_header).\n\n## Topics"
    for topic in TOPICS:
        answer = f" Answered by `{topic.reply}` or `reply.error`." if topic.reply else ""
        yield f"\n### {topic.name}\n\n{topic.body.description} From: {topic.sender}.{answer}"
        inherited = ("seq", "time", "prev") if topic.name.startswith("event.") else ()
        yield from describe(Type("", "", [field for field in topic.body.fields if field.name not in inherited]))
    yield "\n## Types"
    for each in TYPES:
        yield f"\n### {each.name}\n\n{each.description}"
        yield from describe(each)


OUTPUTS: dict[str, Callable[[], Iterator[str]]] = {
    "header": header, "tables": tables, "declarations": declarations, "reference": reference,
    "python": lambda: python.module(NOTICE, TYPES, TOPICS),
}

if __name__ == "__main__":
    sys.stdout.buffer.write(("\n".join(OUTPUTS[sys.argv[1]]()) + "\n").encode())
