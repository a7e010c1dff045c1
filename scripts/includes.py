"""Checks that includes follow the layout of docs/contributing/architecture.md. Usage: includes.py [ROOT]

A module is a folder of a layer or, for the files that lie directly in a layer, the layer itself. Others include only
the header that has its name.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath

# Each uses only those before it.
LAYERS = ["base", "schemas", "model", "bus", "formats", "support", "host", "simulator", "cli"]
# What a layer or a module may not use although it comes earlier.
BARRED = {"formats": ["bus"], **{f"host/{module}": ["bus", "support"] for module in ("ledger", "journal", "postgres")}}
# What the modules of the host may use of one another. `serve` puts them all together.
HOST = {"ledger": ["store"], "journal": ["store"], "postgres": ["store"], "rounds": ["hub"], "plugins": ["hub"]}
# The parts from which stores are built each have a header.
KITS = ["host/store"]
# These use the installed headers and their own.
OUTSIDERS = ["plugins", "examples", "include"]
# The installed headers that belong to the bus.
OF_THE_BUS = ["berth/plugin.h", "berth/visit.h"]


def module_of(path: PurePosixPath) -> str:
    return "/".join(path.parts[: 2 if len(path.parts) > 2 else 1])


def includes(root: Path, folders: list[str]) -> Iterator[tuple[PurePosixPath, int, str]]:
    for folder in folders:
        for file in sorted((root / folder).rglob("*.[ch]")):
            for number, line in enumerate(file.read_text().splitlines(), 1):
                if found := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
                    yield PurePosixPath(file.relative_to(root)), number, found[1]


def resolve(root: Path, file: PurePosixPath, name: str) -> PurePosixPath | None:
    """The file of the project that an include names, unless that is an installed header."""
    if name in OF_THE_BUS and file.parts[0] in LAYERS:
        return PurePosixPath("bus/runtime/runtime.h")
    for candidate in root / file.parent / name, root / name:
        if candidate.is_file() and (path := candidate.resolve().relative_to(root)).parts[0] != "include":
            return PurePosixPath(path)
    return None


def fault(file: PurePosixPath, target: PurePosixPath) -> str | None:
    user, used, layer = module_of(file), module_of(target), target.parts[0]
    if user == used:
        return None
    if file.parts[0] in OUTSIDERS:
        return "it may use only installed headers and its own"
    if layer not in LAYERS[: LAYERS.index(file.parts[0]) + 1]:
        return f"{layer}/ is not below {file.parts[0]}/"
    if layer in BARRED.get(user, BARRED.get(file.parts[0], [])):
        return f"{user} may not use {layer}/"
    if layer == file.parts[0] == "host" and user != "host/serve" and target.parts[1] not in HOST.get(file.parts[1], []):
        return f"{user} may not know {used}"
    if "/" in used and used not in KITS and target != PurePosixPath(used, f"{target.parts[1]}.h"):
        return f"others include only {used}/{target.parts[1]}.h"
    return None


def faults(root: Path) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for file, number, name in includes(root, LAYERS + OUTSIDERS):
        if not (target := resolve(root, file, name)):
            continue
        if cause := fault(file, target):
            yield f"{file}:{number}: includes {target}, but {cause}"
        elif module_of(file) != module_of(target):
            uses.setdefault(module_of(file), set()).add(module_of(target))
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as circle:
        yield "modules include each other in a circle: " + " -> ".join(reversed(circle.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve())) or None)
