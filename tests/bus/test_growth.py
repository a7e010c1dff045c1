"""A plugin that is built today still fits after a later release has added fields, words, topics and callbacks."""

import json
import shutil
import subprocess
import sys

import msgpack
import pytest
from harness import BUILD, ROOT
from released import CLOSED, breaches, c_api

NEW_FIELD = {"type": "integer", "description": "Added later.", "since": 2}


class Later:
    """A copy of the schemas and the headers, to add to."""

    def __init__(self, folder):
        self.folder = folder
        self.include = shutil.copytree(ROOT / "include", folder / "include")
        self.schemas = shutil.copytree(ROOT / "schemas", folder / "schemas")

    def change(self, pattern, how):
        for path in self.schemas.glob(pattern):
            schema = json.loads(path.read_text())
            how(path.stem, schema)
            path.write_text(json.dumps(schema))

    def generate(self, output, path):
        command = [sys.executable, "-B", self.schemas / "generate.py", output]
        result = subprocess.run(command, capture_output=True, text=True)
        (self.folder / path).write_text(result.stdout)
        return result

    def breaches(self, today):
        assert self.generate("header", "include/berth/messages.h").returncode == 0
        return breaches(today, c_api.headers(self.folder, [self.include]))

    def edit(self, header, old, new):
        path = self.include / "berth" / header
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture
def later(tmp_path):
    return Later(tmp_path)


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return c_api.headers(tmp_path_factory.mktemp("today"))


def add_to_everything(name, schema):
    if "enum" in schema and f"enum berth_{name}" not in CLOSED:
        schema["enum"].append("later")
    if "properties" in schema and name != "event_header":
        schema["properties"]["later"] = NEW_FIELD


def test_a_later_release_can_add_everywhere_and_reads_an_older_plugins_message(later, today):
    later.change("*/*.json", add_to_everything)
    later.change("topics.json", lambda _, topics: topics.append({"topic": "request.later", "from": "client"}))
    shutil.copy(later.schemas / "messages/request.job.hold.json", later.schemas / "messages/request.later.json")
    later.edit("plugin.h", "void *reserved[14];", "void (*later)(void);\nvoid *reserved[13];")
    assert later.breaches(today) == []

    later.generate("declarations", "codec_tables.h")
    later.generate("tables", "tables.c")
    libraries = c_api.output("pkg-config", "--cflags", "--libs", "glib-2.0", "msgpack").split()
    cc = ["cc", "-w", "-fsanitize=address", f"-I{ROOT}"]
    subprocess.run([*cc, "-I.", "-Iinclude", "-c", "tables.c", *libraries], cwd=later.folder, check=True)
    older = [f"-I{folder}" for folder in (*c_api.INCLUDES, BUILD / "gen")] + [ROOT / "tests/released/older_plugin.c"]
    subprocess.run([*cc, *older, ROOT / "schemas/codec/encode.c", "tables.o", *libraries], cwd=later.folder, check=True)
    sent = msgpack.unpackb(subprocess.check_output([later.folder / "a.out"], env={"ASAN_OPTIONS": "detect_leaks=0"}))
    [admission] = sent["admissions"]
    assert (sent["stamp"]["round"], admission["job"]) == (3, "7")
    assert (sent["later"], sent["stamp"]["later"], admission["later"]) == (0, 0, 0)


def test_a_field_that_finds_no_room_is_refused(later):
    later.change("types/charge.json", lambda _, schema: schema["properties"].update(dict.fromkeys("abcde", NEW_FIELD)))
    result = later.generate("header", "messages.h")
    assert result.returncode == 1 and "berth_charge has no room" in result.stderr


def test_each_way_to_break_a_built_plugin_is_found(later, today):
    unmarked = {"type": "integer", "description": "Added without `since`."}
    later.change("types/report.json", lambda _, schema: schema["properties"].update(later=unmarked))
    later.change("types/event_header.json", lambda _, schema: schema["properties"].update(later=NEW_FIELD))
    later.change("types/outcome.json", lambda _, schema: schema["enum"].insert(0, "later"))
    later.change("types/job_state.json", lambda _, schema: schema["enum"].append("later"))
    later.edit("plugin.h", "berth_unwatch(berth_plugin *self, int fd)", "berth_unwatch(berth_plugin *self, long fd)")
    later.edit("plugin.h", "berth_watch_fn(berth_plugin *self, void *context,", "berth_watch_fn(berth_plugin *self,")
    later.edit("plugin.h", "bool needs_pods_apart;", "bool needs_pods_apart, in_padding;")
    later.edit("plugin.h", "#define BERTH_SETTINGS(", "#define BERTH_RENAMED(")
    later.edit("values.h", "char message[1008];", "char message[2032];")
    later.edit("values.h", "#define BERTH_NEVER INT64_MAX", "#define BERTH_NEVER (-1)")
    found = "\n".join(later.breaches(today))
    for breach in (
        "struct berth_report: (size) was",
        "struct berth_event_job_held: job was",
        "enum berth_outcome: BERTH_OUTCOME_STARTED was",
        "enum berth_job_state: the new BERTH_JOB_STATE_LATER cannot be added",
        "functions: berth_unwatch was",
        "typedefs: berth_watch_fn was",
        "struct berth_plugin_descriptor: the new in_padding must take its place from `reserved`",
        "macros: BERTH_SETTINGS is gone",
        "struct berth_error: (size) was",
        "macros: BERTH_NEVER was",
    ):
        assert breach in found
