"""Files as people and spreadsheets save them give the clean file's result, or an error that names the cause."""

import json

import pytest
import yaml

from harness import annotated, flavor, team, workload

CONFIG = '# One queue.\nqueues = ({ name = "a"; quota = "cpu=4"; });\n'
CSV = "submit,duration,queue\n0,3000,a\n90,12.5,a\n"
SWF = "; Note\n1 0 5 100 4 -1 -1 4 200 -1 1 7 3 -1 1 -1 -1 -1\n2 9 5 50 2 -1 -1 2 200 -1 1 7 3 -1 1 -1 -1 -1\n"
SACCT = "JobID|Account|Submit|ElapsedRaw|ReqTRES\n1|a|2025-03-01T12:00:00|30|cpu=2\n"
MANIFESTS = [flavor(), *team("a"), workload("w", "a", {"cpu": 3}), workload("x", "a", {"cpu": 3})]


def simulate(berth, trace, config=CONFIG, **options):
    files = ("-c", berth.write("berth.cfg", config), "--trace", berth.write("trace", trace))
    return berth.run("simulate", *files, "-o", "json", **options)


@pytest.mark.parametrize("trace", [CSV, SWF, SACCT], ids=["csv", "swf", "sacct"])
def test_lines_may_end_in_a_carriage_return_alone(berth, trace):
    saved = simulate(berth, trace.replace("\n", "\r"), CONFIG.replace("\n", "\r"))
    assert saved.stdout == simulate(berth, trace).stdout


def test_the_line_that_tells_excel_the_separator_is_skipped(berth):
    assert simulate(berth, "sep=;\n" + CSV.replace(",", ";")).stdout == simulate(berth, CSV).stdout


def test_cells_between_bars_may_be_quoted_if_the_header_is(berth):
    quoted = "".join('"' + line.replace("|", '"|"') + '"\n' for line in SACCT.splitlines())
    assert simulate(berth, quoted).stdout == simulate(berth, SACCT).stdout


def test_a_column_that_is_spelled_another_way_gets_a_warning(berth):
    warnings = simulate(berth, ",Submit,Duration,Time Limit\n0,0,60,30\n").stderr.splitlines()
    assert len(warnings) == 1 and 'trace:1: unknown column "Time Limit" is ignored' in warnings[0]


def test_a_class_that_makes_no_job_gets_a_warning(berth):
    text = "span: 1h\nclasses:\n- {name: x, every: 1h, duration: 1s}\n- {name: y, every: 1h, duration: 1s, from: 2h}"
    warnings = simulate(berth, text).stderr.splitlines()
    assert len(warnings) == 1 and 'trace:4: class "y": no job of it arrives' in warnings[0]


def test_a_list_of_nodes_with_only_its_header_is_refused(berth):
    nodes = berth.write("nodes.csv", "sn,cpu_milli,memory_mib,gpu\n")
    result = berth.run("simulate", "--nodes", nodes, "--trace", berth.write("trace", CSV), check=False)
    assert "nodes.csv:1: the file lists no node" in result.stderr


def test_three_decimals_are_decimals_between_commas(berth):
    assert simulate(berth, CSV.replace("12.5", "12.500")).stdout == simulate(berth, CSV).stdout


UNCLEAR = {
    'ElapsedRaw must be how long the job ran, not ""': SACCT.replace("|30|", "||"),
    'trace:2: duration: the point in "3.000" may mark thousands': CSV.replace(",", ";").replace("3000", "3.000"),
    "trace:2: Submit must be a time such as": SACCT.replace("2025-03-01T12:00:00", "45717.5"),
    'trace:2: memory: the point in "1.024" may mark thousands': "submit;duration;memory\n0;1;1.024\n",
    "trace:3: the last row looks like a total": "name,submit,duration\nx,5,10\nTotal,5,10\n,,\n",
    "every JobID has a point": SACCT.replace("\n1|", "\n1.0|"),
    "remove what stands above its header": "Jobs of March\n" + CSV,
}


@pytest.mark.parametrize("message", UNCLEAR)
def test_an_unclear_trace_is_refused_with_its_cause(berth, message):
    result = simulate(berth, UNCLEAR[message], check=False)
    assert result.returncode == 1 and message in result.stderr


def test_a_pasted_no_break_space_is_named(berth):
    text = yaml.safe_dump(flavor()).replace("apiVersion: ", "apiVersion:\u00a0")
    assert "no-break space" in berth.run("plan", "-f", berth.write("in.yaml", text), check=False).stderr


def test_a_comment_in_json_is_named(berth):
    text = "// The flavor\n" + json.dumps(flavor(), indent=1)
    assert "remove the comment" in berth.run("plan", "-f", berth.write("in.json", text), check=False).stderr


def test_a_long_line_of_json_may_follow_blank_lines(berth):
    items = [annotated(each, note="x" * (1 << 20)) for each in MANIFESTS]
    line = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    assert berth.plan("\n  " + line) == berth.plan(MANIFESTS)


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize("between", ["\n", " \r\n\r\n", "\n---\n"])
def test_objects_of_json_may_follow_each_other_as_jq_prints_them(berth, indent, between):
    objects = (json.dumps(annotated(each, note="}\n{"), indent=indent) for each in MANIFESTS)
    assert berth.plan(between.join(objects)) == berth.plan(MANIFESTS)


def test_an_error_in_a_later_object_of_json_names_its_line(berth):
    text = json.dumps(flavor()) + "\n" + json.dumps(flavor("other")) + '\n{"kind": ]}\n'
    assert "in.json:3: not valid" in berth.run("plan", "-f", berth.write("in.json", text), check=False).stderr


@pytest.mark.parametrize("style", ["", '"', "'", "|"])
def test_long_text_in_any_script_is_read_whole(berth, style):
    items = [annotated(each, note="é語😀 x" * 8000) for each in MANIFESTS]
    text = yaml.dump_all(items, Dumper=yaml.SafeDumper, allow_unicode=True, default_style=style or None)
    assert berth.plan(text) == berth.plan(MANIFESTS)
