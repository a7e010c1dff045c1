"""The interface as lists that may only grow. Run as a program, it records them in fixtures/interface.json."""

import json
import subprocess
import sys

from harness import BUILD, ROOT

sys.path.insert(0, str(ROOT / "schemas"))
import catalog  # noqa: E402

RECORD = ROOT / "tests" / "fixtures" / "interface.json"


def symbols():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / "lib" / "libberth.so.1"], text=True)
    return sorted(name.replace("@@", "@") for name in listing.split() if name.startswith("berth_"))


def describe(field):
    kind = f"{field.kind.lower()} {field.target}".strip()
    return f"{field.name}: {'required ' * field.required}{'list of ' * field.is_list}{kind}"


def interface():
    topics, types = catalog.topics(), catalog.types()
    lists = {"symbols": symbols(), "topics": [f"{t.name} -> {t.reply}" if t.reply else t.name for t in topics]}
    lists |= {f"message {topic.name}": [describe(field) for field in topic.body.fields] for topic in topics}
    lists |= {f"type {each.name}": [describe(field) for field in each.fields] for each in types if each.fields}
    return lists | {f"enum {each.name}": each.values for each in types if each.values}


def breaches(recorded, current):
    """What would break a plugin, client or journal made for `recorded`. Only symbols have no order."""
    found = []
    for name, entries in recorded.items():
        now = current.get(name)
        if now is None:
            found.append(f"{name} is gone")
        elif name == "symbols":
            found += [f"the symbol {symbol} is gone" for symbol in entries if symbol not in now]
        else:
            found += [f"{name}: entry {i} must stay '{was}'" for i, was in enumerate(entries) if now[i:i + 1] != [was]]
            found += [f"{name}: the new '{new}' must be optional" for new in now[len(entries):] if ": required " in new]
    return found


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(entries, indent=1)}" for name, entries in interface().items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
