"""Writes the man pages and the bash completion, from the program's own help and the configuration page.

Usage: manual.py PROGRAM CONFIGURATION_PAGE FOLDER. The output has no date, so it is the same for the same input.
"""

import re
import subprocess
import sys
from pathlib import Path

OPTION = re.compile(r" +((?:-\w, )?--[\w-]+(?: [A-Z][A-Z_=\[\]:.]*(?= |$))?) *(.*)")


def ask(program: str, *words: str) -> str:
    return subprocess.run([program, *words], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def summaries_in(text: str) -> dict[str, str]:
    """The commands that a help lists."""
    return dict(re.findall(r"^  ([a-z-]+) +(.+)", text.partition("Commands:\n")[2].split("\n\n")[0], re.M))


def helps_of(program: str, command: str) -> dict[str, str]:
    """The help of a command, and of each of its verbs."""
    text = ask(program, command, "--help")
    verbs = summaries_in(text)
    return {command: text, **{f"{command} {verb}": ask(program, command, verb, "--help") for verb in verbs}}


def literal(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)


def prose(text: str) -> str:
    unlinked = re.sub(r"\[([^\]]+)\]\([^)]+\)", r"\1", text.strip())
    return re.sub(r"`([^`]+)`", r"\\fB\1\\fR", literal(unlinked))


def example(lines: list[str]) -> list[str]:
    return [".PP", ".EX", *map(literal, lines), ".EE"]


def page(name: str, section: int, summary: str, version: str, body: list[str], see: list[str]) -> str:
    head = [f'.TH {name.upper()} {section} "" "{version}" "Berth"', ".nr HY 0", ".nh", ".ad l", ".SH NAME"]
    return "\n".join([*head, rf"{name} \- {summary}", *body, ".SH SEE ALSO", literal(", ".join(see)), ""])


def help_entry(line: str) -> list[str]:
    if option := OPTION.fullmatch(line):
        return [".TP", rf"\fB{literal(option[1])}\fR", prose(option[2])]
    if named := re.fullmatch(r"  ([a-z-]+) +(.*)", line):
        return [".TP", rf"\fB{literal(named[1])}\fR", prose(named[2])]
    return [prose(line)]


def help_body(text: str, heading: str = ".SH") -> list[str]:
    usage, *paragraphs = text.strip().split("\n\n")
    body = [f"{heading} SYNOPSIS", literal(usage.removeprefix("Usage: ")), f"{heading} DESCRIPTION"]
    for paragraph in paragraphs:
        first, *rest = paragraph.splitlines()
        if first == "Examples:":
            body += [f"{heading} EXAMPLES", *example([line.strip() for line in rest])]
        elif re.fullmatch(r"\w+:", first):
            body += [f"{heading} {first[:-1].upper()}", *(part for line in rest for part in help_entry(line))]
        else:
            body += [".PP", *map(prose, [first, *rest])]
    return body


def command_body(helps: dict[str, str]) -> list[str]:
    (_, own), *verbs = helps.items()
    body = help_body(own)
    for name, text in verbs:
        body += [f".SH BERTH {name.upper()}", *help_body(text, ".SS")]
    return body


def table(lines: list[str]) -> list[str]:
    """Each row becomes a tagged paragraph, which fits a terminal of any width."""
    titles, _, *rows = ([cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines)
    body = []
    for tag, *cells in rows:
        body += [".TP", prose(tag)]
        for title, cell in zip(titles[1:], cells):
            if cell:
                body += [prose(cell if title in ("Meaning", "Notes") else f"{title}: {cell}"), ".br"]
    return body


def configuration_body(markdown: str) -> list[str]:
    body = []
    for title, heading in (("berth.cfg", "DESCRIPTION"), ("Values", "VALUES")):
        section = markdown.split(f"\n## {title}\n")[1].split("\n## ")[0]
        body.append(f".SH {heading}")
        for block in re.findall(r"^```.*?^```$|^[^\n]+(?:\n[^\n]+)*", section, re.M | re.S):
            lines = block.splitlines()
            if block.startswith("```"):
                body += example(lines[1:-1])
            elif block.startswith("#"):
                body.append(f".SS {prose(block.lstrip('#'))}")
            else:
                body += table(lines) if block.startswith("|") else [".PP", *map(prose, lines)]
    return body


def completion(commands: dict[str, dict[str, str]]) -> str:
    cases = []
    for helps in commands.values():
        for name, text in reversed(helps.items()):
            options = [option[1] for line in text.splitlines() if (option := OPTION.fullmatch(line))]
            flags = " ".join(re.findall(r"--[\w-]+", " ".join(options)))
            operands = text.splitlines()[0].removeprefix(f"Usage: berth {name}")
            verbs = " ".join(re.findall(r"(?<![\w-])[a-z][a-z-]+", operands))
            cases.append(f"    '{name} '*) flags='{flags}' verbs='{verbs}' ;;")
    template = Path(__file__).with_name("completion.bash.in").read_text()
    return template.replace("@COMMANDS@", " ".join(commands)).replace("@CASES@", "\n".join(cases))


def main(program: str, configuration: str, folder: str) -> None:
    version, overview = ask(program, "--version").strip(), ask(program, "--help")
    summaries = summaries_in(overview)
    commands = {name: helps_of(program, name) for name in summaries}
    others = [*(f"berth-{name}(1)" for name in commands), "berth.cfg(5)"]
    settings = configuration_body(Path(configuration).read_text(encoding="utf-8"))
    files = {
        "berth.1": page("berth", 1, "share compute between teams", version, help_body(overview), others),
        "berth.cfg.5": page("berth.cfg", 5, "settings of a Berth host", version, settings, ["berth-serve(1)"]),
        "berth": completion(commands),
    }
    for name, helps in commands.items():
        body = command_body(helps)
        files[f"berth-{name}.1"] = page(f"berth-{name}", 1, summaries[name], version, body, ["berth(1)"])
    for name, text in files.items():
        Path(folder, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
