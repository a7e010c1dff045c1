"""Text in YAML and JSON reaches a job exactly as PyYAML and Python's json read it."""

import json
import random
import textwrap

import pytest
import yaml

from harness import annotated, flavor, team, workload

PIECES = ["'", "''", '"', "\\", "\\\\", " ", " ", "  ", "\n", "\n", "\n\n", "\n ", "\t", "#", " #", ": ", "- ", "? ",
          "---", "...", "%TAG", "{", "}", "[", "]", ",", "/", "|", ">", "&", "*", "!", "\\u", "é", "語", "😀", "\x7f",
          "\x1b", "\x85", "\xa0", "\u2028", "\uffff", "a", "word", "word", "a longer run of words"]
# A piece that must be escaped makes PyYAML choose double quotes, whatever style it is asked for.
PRINTABLE = [piece for piece in PIECES if piece.replace("\n", "").isprintable()]
RECORD = ["sh", "record"]


def awkward(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(rng.choice([PIECES, PRINTABLE]), k=rng.randrange(24))) for _ in range(count)]


def job(words):
    pod = {"containers": [{"name": "main", "command": RECORD + words}]}
    metadata = {"name": "j", "labels": {"berth/queue": "default"}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}


def with_items(items):
    """A Job whose words are these items of a YAML list."""
    indented = textwrap.indent(items, " " * 8, lambda line: True)
    return yaml.safe_dump(job(["WORDS"])).replace(" " * 8 + "- WORDS\n", indented)


@pytest.fixture
def received(berth):
    """Runs a Job's file, and gives the words that its command got."""
    berth.write("record", 'printf "%s\\0" "$@" > words')
    berth.serve()

    def run(text):
        berth.run("wait", *berth.submit("-f", berth.write("job", text.encode())))
        return (berth.tmp / "words").read_bytes().decode().split("\0")[:-1]

    return run


@pytest.mark.parametrize("style", [None, "'", '"', "|", ">"], ids=["plain", "single", "double", "literal", "folded"])
def test_words_arrive_as_pyyaml_wrote_them_in_every_style_and_width(received, style):
    for width in 5, 20, 33, 80, 1000:
        for flow, unicode in (False, True), (False, False), (True, True):
            text = yaml.safe_dump(job(awkward(f"{style} {width}", 300)), default_style=style, width=width,
                                  default_flow_style=flow, allow_unicode=unicode)
            (container,) = yaml.safe_load(text)["spec"]["template"]["spec"]["containers"]
            assert received(text) == container["command"][len(RECORD):], (width, flow, unicode)


def test_folded_lines_and_empty_blocks_are_read_as_pyyaml_reads_them(received):
    items = '- "a\\\\\\\n  b"\n- "a\\ \n  b"\n- >\n  a\n\n   b\n- |\n- >-\n- |+\n\n- last\n'
    expected = ["a\\b", "a  b", "a\n\n b\n", "", "", "\n", "last"]
    assert received(with_items(items)) == yaml.safe_load(items) == expected


def test_tag_directives_and_tabs_after_colons_are_read(received):
    text = with_items("- !core!str 010\n").replace("kind: Job", "? kind\n: Job").replace("name: j", "name: \tj")
    assert received("%YAML 1.1\n%TAG !core! tag:yaml.org,2002:\n---\n" + text) == ["010"]


@pytest.mark.parametrize("ascii_only", [True, False])
def test_words_arrive_as_json_has_them(received, ascii_only):
    words = awkward(1, 1000)
    for layout in {"separators": (",", ":")}, {"indent": "\t", "separators": ("\t,", "\n:\t")}:
        text = json.dumps(job(words), ensure_ascii=ascii_only, **layout).replace("/", "\\/")
        assert received(f"\t{text}\t\n") == words


def test_json_with_a_long_key_may_stand_between_documents_of_yaml(berth):
    manifest = annotated(workload("w", "a", {"cpu": 1}), note="😀")
    manifest["metadata"]["annotations"]["k" * 5000] = "x"
    text = "---\n".join([yaml.safe_dump(flavor()), json.dumps(manifest) + "\n", yaml.safe_dump_all(team("a"))])
    assert [each["job"] for each in berth.plan(text)["admitted"]] == ["default/w"]


def test_an_error_in_json_names_its_line(berth):
    text = json.dumps([flavor(), *team("a", {"cpu": "😀"})], indent="\t")
    line = text[: text.index("\\ud83d")].count("\n") + 1
    result = berth.run("plan", "-f", berth.write("in.json", text), check=False)
    assert f'in.json:{line}: ClusterQueue "a": nominalQuota: "😀" is not a quantity' in result.stderr


def test_a_quoted_key_of_two_angles_merges_nothing(berth):
    text = yaml.safe_dump(flavor()) + '"<<": {status: {}}\n'
    assert 'unknown key "<<"' in berth.run("plan", "-f", berth.write("in.yaml", text)).stderr
