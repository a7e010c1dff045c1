"""What a plugin is compiled and linked against. Clang names the declarations, and a probe program measures them."""

import json
import re
import subprocess

import catalog
import layout
from harness import BUILD, ROOT

INCLUDES = (ROOT / "include", BUILD / "include")
# Entries of a struct that a plugin can allocate: its size, and the offset of `reserved`.
SIZE, ROOM = "(size)", "(room)"
UNPROMISED_MACROS = re.compile(r"BERTH_(REVISION|API|\w+_H|TOPIC_OF_\w+)")


def output(*command):
    return subprocess.check_output(command, text=True)


def library():
    listing = output("nm", "-D", "--defined-only", *(BUILD / "lib").glob("libberth*.so.1"))
    return {"symbols": dict(re.findall(r"(berth_\w+)@+(\w+)", listing))}


def offset(member):
    return int(member.rpartition(" at ")[2])


def growing_structs():
    """Those that only the library allocates."""
    topics, types = catalog.topics(), catalog.types()
    generated = {each.name for each in types + [topic.body for topic in topics]}
    return {f"berth_{name}" for name in generated - layout.built_by_plugins(topics, types)} | {"berth_bid"}


def type_of(node):
    return re.sub(r" ?\((unnamed|anonymous).*\)", "", node["type"]["qualType"]).replace("_Bool", "bool")


def members(record, prefix=""):
    """Each member's type by its path, with those of a list that is declared in place."""
    found, nested = {}, None
    for node in record.get("inner", []):
        if node["kind"] == "RecordDecl":
            nested = node
        elif node["kind"] == "FieldDecl":
            found |= members(nested, f"{node['name']}.") if nested else {prefix + node["name"]: type_of(node)}
            nested = None
    return found


def declarations(nodes):
    """Berth's own, as (name, node). A struct or enum without a tag has the name of its typedef."""
    by_id = {node["id"]: node for node in nodes}
    for node in nodes:
        if node.get("name", "").startswith("berth_"):
            tag = by_id.get(node.get("inner", [{}])[0].get("ownedTagDecl", {}).get("id"))
            yield node["name"], tag if tag and not tag.get("name") else node


def read_declarations(nodes):
    """The sections, and the numbers that they still need, as (section, entry, C expression)."""
    sections, wanted, growing = {"functions": {}, "typedefs": {}}, [], growing_structs()
    for name, node in declarations(nodes):
        if node["kind"] in ("FunctionDecl", "TypedefDecl"):
            sections["functions" if node["kind"] == "FunctionDecl" else "typedefs"][name] = type_of(node)
        elif node["kind"] == "EnumDecl":
            values = [each["name"] for each in node["inner"] if each["kind"] == "EnumConstantDecl"]
            sections[f"enum {name}"] = {}
            wanted += [(f"enum {name}", value, value) for value in values]
        elif found := members(node):
            section = f"struct {name}"
            sections[section] = {path: kind for path, kind in found.items() if path not in ("reserved", "unused")}
            wanted += [(section, path, f"offsetof({name}, {path})") for path in sections[section]]
            wanted += [(section, SIZE, f"sizeof({name})")] * (name not in growing)
            wanted += [(section, ROOM, f"offsetof({name}, reserved)")] * ("reserved" in found)
    return sections, wanted


def macros(definitions):
    """A constant's text, or how many parameters the macro has."""
    return {
        name: f"takes {parameters.count(',') + 1}{' or more' * ('...' in parameters)}" if parameters else text
        for name, parameters, text in sorted(re.findall(r"^#define (BERTH_\w+)(\(.*?\))? (.*)", definitions, re.M))
        if not UNPROMISED_MACROS.fullmatch(name)
    }


def headers(scratch, includes=INCLUDES):
    names = sorted({path.name for folder in includes for path in folder.glob("berth/*.h")})
    source = scratch / "probe.c"
    source.write_text("".join(f"#include <berth/{name}>\n" for name in names))
    clang = ["clang", "-std=c11", *(f"-I{folder}" for folder in includes), source]
    tree = json.loads(output(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json"))
    sections, wanted = read_declarations(tree["inner"])
    sections |= {"headers": dict.fromkeys(names, ""), "macros": macros(output(*clang, "-E", "-dM"))}

    prints = "".join(f'printf("%ld\\n", (long)({expression}));\n' for _, _, expression in wanted)
    source.write_text(f"{source.read_text()}#include <stdio.h>\nint main(void) {{\n{prints}}}\n")
    output(*clang, "-o", scratch / "probe")
    for (section, entry, _), number in zip(wanted, output(scratch / "probe").split(), strict=True):
        kind = sections[section].get(entry)
        sections[section][entry] = f"{kind} at {number}" if kind else int(number)
    return sections
