"""The manual works as printed: its links, commands and goals exist, its samples load, and its examples run.

A block without a language that starts with `KEY =` is a sample of berth.cfg. Mark any other such block as `text`."""

import functools
import os
import re
import subprocess

import pytest
from background import background
from harness import BINARY, BUILD, ROOT

PAGES = {str(path.relative_to(ROOT)): path.read_text() for pattern in ("*.md", "docs/**/*.md", "tests/*/README.md")
         for path in sorted(ROOT.glob(pattern))}
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^ *```$", re.M | re.S)
FLAG = r"(?<![\w-])(?:--[a-z][\w-]*|-[a-zA-Z]\b)"
# The `sh` blocks of these pages run in order, in one shell. The simulator's examples have tests of their own, and the
# other pages need an engine, a compiler or an installation.
RUN = ["README.md", "docs/users/commands.md", "docs/users/jobs.md", *(f"docs/operators/{name}.md" for name in (
    "configuration", "fleet", "chargeback", "operating", "yunikorn")), "docs/users/batch.md"]
NEEDS_MORE = re.compile(r"^(make|sudo|systemctl|cc|aws) |--connect", re.M)


def blocks(text, language):
    return [re.sub(f"(?m)^{indent}", "", body) for indent, tag, body in FENCE.findall(text) if tag == language]


def prose(text):
    return FENCE.sub("", text)


@functools.cache
def anchors(text):
    titles = re.findall(r"^#+ (.*)", prose(text), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(text):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(text))


def uses(program, text):
    """The words that follow the program wherever the page runs it, up to the end of that command."""
    spans = [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", prose(text))]
    scripts = blocks(text, "sh") + [block for block in blocks(text, "") if block.startswith(f"{program} ")]
    code = "\n".join(spans + scripts).replace("\\\n", " ")
    start = rf"(?:^|\$\(|[|&;] |\b(?:until|sudo) |^\w+=\S+ ){program} "
    end = r" -- | # |[|&;)\"']|\$\("
    return [re.split(end, rest)[0].split() for rest in re.findall(f"{start}(?=(.*))", code, re.M)]


@functools.cache
def help_of(*command):
    return subprocess.run([BINARY, *command, "--help"], capture_output=True, text=True).stdout


def flags_of(*command):
    return set(re.findall(FLAG, " ".join(re.findall(r"^ +(?:-\w, )?--[\w-]+", help_of(*command), re.M))))


def is_command(word):
    return re.search(rf"^  {re.escape(word)}  ", help_of("help"), re.M)


def mistakes(words):
    """What `berth WORDS` names that the program does not have. A word in capitals stands for any."""
    command, *rest = words
    if command in ("help", "--help", "--version") or command.isupper():
        return []
    if not is_command(command):
        return [command]
    verbs = re.findall(r"\b[a-z]{2,}\b", help_of(command).splitlines()[0].removeprefix(f"Usage: berth {command}"))
    verb = [word for word in rest[:1] if verbs and re.fullmatch("[a-z]+", word)]
    if not set(verb) <= set(verbs):
        return verb
    return [flag for flag in re.findall(FLAG, " ".join(rest)) if flag not in flags_of(command, *verb)]


@pytest.fixture
def folder(berth):
    """The root of a built checkout, with the files that the manual shows or supposes."""
    (berth.tmp / "build").symlink_to(BUILD)
    (berth.tmp / "examples").symlink_to(ROOT / "examples")
    berth.write("fleet-config.json", blocks(PAGES["docs/operators/configuration.md"], "json")[0])
    berth.write("queues.yaml", blocks(PAGES["docs/operators/yunikorn.md"], "yaml")[0])
    return berth.tmp


def test_links_lead_somewhere():
    broken = []
    for page, text in PAGES.items():
        for file, anchor in links(text):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
                broken.append(f"{page}: {file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(PAGES["README.md"])}
    assert [page for page in PAGES if not page.startswith(("README", "tests/")) and page not in listed] == []


def test_files_of_the_repository_that_are_named_exist():
    folders = "|".join(["base", "bench", "bus", "cli", "docs", "examples", "formats", "fuzz", "host",
                        "include", "mk", "model", "packaging", "plugins", "schemas", "scripts", "simulator", "support",
                        "tests"])
    named = [(page, path) for page, text in PAGES.items()
             for path in re.findall(rf"`((?:{folders})/[a-z0-9_./-]*)`", prose(text))]
    assert named and [(page, path) for page, path in named if not (ROOT / path).exists()] == []


def test_commands_and_their_flags_exist():
    used = [(page, words) for page, text in PAGES.items() for words in uses("berth", text) if words]
    assert len(used) > 100
    assert [f"{page}: berth {' '.join(words)}" for page, words in used if mistakes(words)] == []


def test_the_check_of_commands_finds_mistakes():
    page = "`berth jbos`, `berth nodes melt`\n```sh\nberth wait \"$(berth submit --cpus 2 -q a -- ls -l)\"\n```"
    assert [mistakes(words) for words in uses("berth", page)] == [["jbos"], ["melt"], [], ["--cpus"]]


def test_the_options_in_a_commands_section_are_its_own():
    wrong = []
    for title, section in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGES["docs/users/commands.md"], re.M | re.S):
        known = {flag for word in re.findall(r"\w+", title) if is_command(word) for flag in flags_of(word)}
        rows = " ".join(re.findall(r"^\| (`-.*?) \|", section, re.M))
        wrong += [f"{title}: {flag}" for flag in re.findall(FLAG, rows) if known and flag not in known]
    assert wrong == []


def test_goals_of_make_exist():
    rules = subprocess.check_output(["make", "-pn", "help"], cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    goals = set(re.findall(r"^([^#\s:]+):", rules, re.M))
    used = [(page, word) for page, text in PAGES.items() for words in uses("make", text) for word in words
            if re.fullmatch(r"[a-z][a-z0-9_./-]*", word)]
    assert used and [(page, goal) for page, goal in used if goal not in goals] == []


def samples(text):
    written = re.findall(r"cat > berth.cfg <<'END'\n(.*?)^END", "".join(blocks(text, "sh")), re.M | re.S)
    return written + [block for block in blocks(text, "") if re.match(r"(#.*\n)*\w+ = ", block)]


def as_berth_cfg(berth, sample):
    """The sample with what it leaves to the reader: a place in the file, keys, and plugins of the reader's own."""
    if sample.startswith("keys = "):
        own_key = (berth.run("keygen", f"key-{n}").stdout.strip() for n in range(sample.count('"..."')))
        berth.write("keys.cfg", re.sub(r'"\.\.\."', lambda _: f'"{next(own_key)}"', sample))
        return 'bus = { listen = "tcp://127.0.0.1:7420"; secret_key = "host.key"; keys = "keys.cfg"; };'
    if sample.startswith("resource_groups = "):
        return f'flavors = ({{ name = "a100"; }}, {{ name = "h100"; }}); queues = ({{ name = "q"; {sample} }});'
    return re.sub(r'(path = "[^"]*";)', r"\1 enabled = false;", sample)


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if samples(text)])
def test_samples_of_berth_cfg_are_accepted(berth, folder, page):
    berth.run("keygen", "host")
    berth.write("keys.cfg", "keys = ();")
    for sample in samples(PAGES[page]):
        berth.run("check", "-c", berth.write("berth.cfg", as_berth_cfg(berth, sample)))


def test_samples_of_manifests_are_accepted(berth):
    found = [sample for text in PAGES.values()
             for sample in blocks(text, "yaml") + re.findall(r"<<'END'\n(.*?)^END", text, re.M | re.S)
             if sample.startswith(("apiVersion:", "partitions:"))]
    assert found
    for sample in found:
        berth.run("plan", "-f", berth.write("sample.yaml", sample), "-f", ROOT / "examples/demo/queues.yaml")


@pytest.mark.parametrize("page", RUN)
def test_examples_run(berth, folder, page):
    examples = [block for block in blocks(PAGES[page], "sh") if not NEEDS_MORE.search(block)]
    assert examples
    serves = [bool(re.search(r"^berth serve .*&$", block, re.M)) for block in examples]
    # A reader waits for the host before the next block, and stops it in the end.
    wait = "until berth queues >/dev/null 2>&1; do kill -0 $!; sleep 0.05; done\n"
    script = "trap 'for p in $(jobs -p); do kill $p; wait $p; done' EXIT; trap 'exit 1' TERM\n"
    script += "".join(block + wait * serving for block, serving in zip(examples, serves))
    berth.env |= {"PATH": f"{BINARY.parent}:{berth.env['PATH']}", "TMPDIR": str(berth.state_dir.parent)}
    if not any(serves):
        berth.serve()
    with background(berth, "bash", "-ex", "-c", script) as shell:
        assert shell.wait() == 0, shell.err()
    if any(serves):
        berth.serve()  # It ends the jobs that the examples have left.
