"""Commands, flags, configuration keys and plugins' settings, as the program itself lists them."""

import re

from harness import BUILD

FLEET = 'fleet = { cluster = "c"; config = "fleet-config.json"; %s };'
# A berth.cfg for each place that takes keys. An unknown one there makes the program name those that it knows.
PLACES = {
    "berth.cfg": "%s",
    **{name: name + " = { %s };" for name in ("bus", "fleet", "simulation")},
    **{
        name: name + " = ({ %s });"
        for name in ("plugins", "flavors", "cohorts", "queues", "local_queues", "priority_classes", "nodes")
    },
    "queues.flavors": 'queues = ({ name = "q"; flavors = ({ %s }); });',
    "queues.resource_groups": 'queues = ({ name = "q"; resource_groups = ({ %s }); });',
    "fleet.pools": FLEET % "pools = ({ %s });",
    **{f"simulation.{name}": f'simulation = {{ {name} = ({{ name = "x"; %s }}); }};' for name in ("types", "pools")},
    "simulation.blocks": 'simulation = { blocks = ({ id = "x"; %s }); };',
}
OPTION = re.compile(r"^ +(?:(-\w), )?(--[\w-]+)( [A-Z])?", re.M)


def commands(berth, *words):
    """A section for the command and each one below it: whether each flag takes a value, and its long form."""
    text = berth.run(*words, "--help").stdout
    flags = {}
    for short, long, value in OPTION.findall(text.partition("Options:\n")[2].split("\n\n")[0]):
        flags[long] = "value" if value else "flag"
        flags |= {short: long} if short else {}
    sections = {" ".join(("command berth", *words)): flags}
    for verb in re.findall(r"^  ([a-z-]+) ", text.partition("Commands:\n")[2].split("\n\n")[0], re.M):
        sections |= commands(berth, *words, verb)
    return sections


def known(berth, config):
    refusal = berth.run("check", "-c", berth.write("berth.cfg", config), check=False).stderr
    listed = re.search(r'"unheard_of" \((?:known|its settings): (.*)\)', refusal)
    assert listed, f"{config} gives no list of keys: {refusal}"
    return {key: "" for key in sorted(listed[1].split(", ")) if key != "none"}


def sections(berth):
    unknown = 'unheard_of = "1";'
    berth.write("fleet-config.json", "{}")
    found = commands(berth) | {f"keys of {name}": known(berth, place % unknown) for name, place in PLACES.items()}
    for plugin in (BUILD / "lib" / "berth").glob("*.so"):
        entry = f'name = "extra"; path = "{plugin}"; settings = {{ {unknown} }};'
        found[f"settings of {plugin.stem}"] = known(berth, PLACES["plugins"] % entry)
    return found
