"""Seeded runs of the host and its plugins under faults, audited after every step by the program in tests/promises."""

import subprocess

import pytest
from harness import BUILD, SANITIZER_REPORT, SOAK, TIMEOUT

SANITIZED = BUILD.name == "sanitize"
BATCH = 20
# A seed costs several times as much under the sanitizers, so they get only the first batch.
BATCHES = 250 if SOAK else 1 if SANITIZED else 20
# The first has a journal and the simulated executor, and the second a pool and a block that is yet to start.
DURABLE_SEED, CLOUD_SEED = 0, 3
PEOPLE = 1000000  # From this seed on, a run has several users.
SEED_OF = {"disk": DURABLE_SEED, "cold": CLOUD_SEED, "block": CLOUD_SEED, "launch": CLOUD_SEED}


def promises(berth, first, count, *sabotage):
    command = [BUILD / "bin" / "promises", berth.tmp, str(first), str(count), *sabotage]
    result = subprocess.run(command, env=berth.env, capture_output=True, text=True, timeout=5 * TIMEOUT)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr[-4000:]
    return result


@pytest.mark.parametrize("first", range(0, BATCH * BATCHES, BATCH))
def test_the_promises_hold_after_every_step(berth, first):
    result = promises(berth, first, BATCH)
    assert result.returncode == 0, result.stdout[-500:] + result.stderr[-2000:]
    seen = dict(line.split() for line in result.stdout.splitlines())
    assert f"seed-{first + BATCH - 1}" in seen
    assert seen["event.job.submitted"] == seen["event.job.finished"]
    assert {f"event.job.{verb}" for verb in ("evicted", "requeued", "claimed", "deferred", "held")} <= set(seen)
    assert {"event.launch.planned", "event.instance.changed", "event.block.changed"} <= set(seen)
    assert "refused the admission" in result.stderr


@pytest.mark.parametrize("first", range(PEOPLE, PEOPLE + BATCH * max(1, BATCHES // 4), BATCH))
def test_they_hold_among_users_with_limits_arrays_dependencies_and_retries(berth, first):
    result = promises(berth, first, BATCH)
    assert result.returncode == 0, result.stdout[-500:] + result.stderr[-2000:]
    seen = dict(line.split() for line in result.stdout.splitlines())
    assert int(seen["event.job.submitted"]) + int(seen["event.job.revived"]) == int(seen["event.job.finished"])
    assert {"event.job.readied", "event.job.diverted"} <= set(seen)


@pytest.mark.parametrize("seed", [1166, 2283], ids=["behind a waiting head", "before a block starts"])
def test_rounds_settle_when_a_bookings_rank_leaves_it_nothing_to_await(berth, seed):
    result = promises(berth, seed, 1)
    assert result.returncode == 0, result.stdout[-500:]


def test_a_seed_gives_the_same_events_every_time(berth):
    once, again = (promises(berth, DURABLE_SEED, 2) for _ in range(2))
    assert once.returncode == 0 and once.stdout == again.stdout


@pytest.mark.parametrize(
    "sabotage, finding",
    [
        ("quota", "promise 1: quota exceeded"),
        ("node", "promise 1: node overfilled"),
        ("device", "promise 1: device overfilled"),
        ("gang", "promise 1: half a gang"),
        ("start", "promise 1: started twice"),
        ("cold", "which has no machine"),
        ("block", "enters a closed block"),
        ("launch", "promise 6: a second machine"),
        ("disk", "promise 2: exec-simulated knows"),
        ("gap", "promise 3: a gap"),
        ("copy", "promise 3: a plugin's state differs"),
        ("excerpt", "promise 3: the excerpts give another job"),
        ("fold", "promise 3: the fold of all events differs"),
        ("decision", "promise 5: replacing plugins"),
        ("stall", "never ends"),
        ("reason", "promise 7: job 1 waits with no reason"),
    ],
)
def test_a_broken_promise_is_noticed(berth, sabotage, finding):
    result = promises(berth, SEED_OF.get(sabotage, 2), 1, sabotage)
    assert result.returncode == 1 and finding in result.stdout, result.stdout + result.stderr
