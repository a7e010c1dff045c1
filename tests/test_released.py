"""What a release has promised stays: its journal opens, and its interface only grows."""

import gzip
import json

import pytest
from fixtures.make_journal import HERE, serve, views
from released import RECORD, breaches, interface


def cut_to(recorded, current):
    """`current` without the fields that were added since `recorded`."""
    if isinstance(recorded, dict) and isinstance(current, dict):
        return {key: cut_to(recorded[key], current[key]) for key in recorded if key in current}
    if isinstance(recorded, list) and isinstance(current, list) and len(recorded) == len(current):
        return [cut_to(*pair) for pair in zip(recorded, current)]
    return current


def test_a_journal_of_format_1_opens_whole(berth):
    recorded = json.loads((HERE / "journal-1.json").read_text())
    berth.state_dir.mkdir(mode=0o700)
    (berth.state_dir / "journal.db").write_bytes(gzip.decompress((HERE / "journal-1.db.gz").read_bytes()))
    serve(berth)
    current = views(berth)
    del current["history"][len(recorded["history"]):]
    assert cut_to(recorded, current) == recorded
    [job] = berth.submit("-q", "a", "--", "true")
    assert int(job) == max(int(each["id"]) for each in recorded["jobs"]) + 1


def test_nothing_of_the_recorded_interface_has_changed():
    assert breaches(json.loads(RECORD.read_text()), interface()) == []


@pytest.mark.parametrize("name", ["symbols", "topics", "message reply.status", "type job_spec", "enum job_state"])
def test_the_check_allows_additions_and_nothing_else(name):
    recorded = json.loads(RECORD.read_text())
    first, second, *rest = entries = recorded[name]

    def breaks(changed):
        return bool(breaches(recorded, {**recorded, name: changed}))

    assert not breaks([*entries, "added: text"])
    assert breaks(None) and breaks(entries[1:]) and breaks(entries[:-1])
    assert breaks(["renamed_" + first, second, *rest])
    assert breaks([first.split(":")[0] + ": bytes", second, *rest])
    for changed in ([second, first, *rest], ["added: text", *entries], [*entries, "added: required text"]):
        assert breaks(changed) == (name != "symbols")
