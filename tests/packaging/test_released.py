"""What a release has promised stays: its journal opens, and its interface only grows."""

import gzip
import json

import pytest
from fixtures.make_journal import HERE, STANDSTILL, serve, views
from harness import BUILD, ROOT, plugin_list
from released import RECORD, breaches, c_api, interface
from test_journal import sql
from test_placement import until_snapshot


def cut_to(recorded, current):
    """`current` without the fields that were added since `recorded`."""
    if isinstance(recorded, dict) and isinstance(current, dict):
        return {key: cut_to(recorded[key], current[key]) for key in recorded if key in current}
    if isinstance(recorded, list) and isinstance(current, list) and len(recorded) == len(current):
        return [cut_to(*pair) for pair in zip(recorded, current)]
    return current


# By name: a queue, and settings that leave out the plugins which would move the scene on.
JOURNALS = {
    "journal-1-quota": ("a", ""),
    "journal-1-fleet": ("main", plugin_list(["fleet-manager", "capacity-blocks"], 'runs = "elsewhere";')),
    "journal-1-waits": ("a", STANDSTILL),
}
JOURNALS |= {f"journal-2-{scene}": JOURNALS[f"journal-1-{scene}"] for scene in ("quota", "fleet", "waits")}


@pytest.mark.parametrize("name", JOURNALS)
def test_a_released_journal_opens_whole(berth, name):
    queue, settings = JOURNALS[name]
    recorded = json.loads((HERE / f"{name}.json").read_text())
    berth.state_dir.mkdir(mode=0o700)
    (berth.state_dir / "journal.db").write_bytes(gzip.decompress((HERE / f"{name}.db.gz").read_bytes()))
    serve(berth, settings=settings)
    current = views(berth)
    del current["history"][len(recorded["history"]):]
    assert cut_to(recorded, current) == recorded
    [job] = berth.submit("-q", queue, "--", "true")
    assert int(job) == max(int(each["id"]) for each in recorded["jobs"]) + 1


def test_an_earlier_format_is_raised_by_the_first_commit_and_then_takes_snapshots(berth):
    berth.state_dir.mkdir(mode=0o700)
    (berth.state_dir / "journal.db").write_bytes(gzip.decompress((HERE / "journal-1-quota.db.gz").read_bytes()))
    unloadable = berth.write("broken.cfg", 'plugins = ({ name = "none"; path = "/nonexistent.so"; });')
    assert berth.run("serve", "--executor", "simulated", "-c", unloadable, check=False).returncode == 1
    assert sql(berth, "PRAGMA user_version") == [(1,)]

    berth.serve("--executor", "simulated", "-c", berth.write("eager.cfg", "snapshot_events = 20;"))
    assert sql(berth, "PRAGMA user_version") == [(2,)]
    until_snapshot(berth, "a")
    jobs = [job["id"] for job in berth.json("jobs", "--all")]
    berth.kill()
    berth.serve("--executor", "simulated")
    assert [job["id"] for job in berth.json("jobs", "--all")] == jobs


def test_every_recorded_event_is_in_a_released_journal():
    histories = (json.loads((HERE / f"{name}.json").read_text())["history"] for name in JOURNALS)
    stored = {event["topic"] for history in histories for event in history}
    assert stored == {topic for topic in json.loads(RECORD.read_text())["topics"] if topic.startswith("event.")}


def test_nothing_of_the_recorded_interface_has_changed(berth):
    current = interface(berth)
    found = breaches(json.loads(RECORD.read_text()), current)
    assert not found, "\n".join(found)
    assert current["symbols"].keys() <= current["functions"].keys(), "an export has no public declaration"


SECTIONS = [
    *("symbols", "topics", "message reply.status", "type job_spec", "words outcome"),
    *("command berth submit", "command berth fleet request", "keys of queues", "settings of exec-local"),
]


@pytest.mark.parametrize("section", SECTIONS)
def test_the_check_allows_additions_and_nothing_else(section):
    record = json.loads(RECORD.read_text())
    entries = record[section]
    first, *rest = entries

    def breaks(changed):
        return bool(breaches(record, {**record, section: changed}))

    assert not breaks({**entries, "added": "text"})
    assert breaks(None) and breaks({name: entries[name] for name in rest}) and breaks({**entries, first: "other"})
    assert breaks({**entries, "added": "required text"}) == section.startswith(("message", "type"))
    assert breaks({**entries, "added": "BERTH_1"}) == (section == "symbols")


def test_no_built_in_plugin_calls_or_copies_what_is_private_to_the_library():
    def names(*arguments):
        return set(c_api.output("nm", "--just-symbols", *arguments).split())

    objects = [BUILD / "obj" / "codec_tables.o"]
    for folder in "base", "schemas", "model", "bus":
        objects += [BUILD / "obj" / c.relative_to(ROOT).with_suffix(".o") for c in (ROOT / folder).rglob("*.c")]
    private = {name for name in names("--defined-only", "--extern-only", *objects) if not name.startswith("berth_")}
    assert {"codec_topics", "state_apply"} <= private
    for plugin in [*(BUILD / "lib" / "berth").glob("*.so"), BUILD / "lib" / "libberth-support.so"]:
        assert not names(plugin) & private, plugin.name
