"""The campaign of tests/campaign. A seed fixes the jobs and the sequence of faults, but not what each fault meets."""

import os

import pytest
from background import frozen
from campaign import faults
from campaign.checker import Evidence, breaches
from campaign.testbed import Testbed
from harness import SOAK

RUNS, TAKEOVERS = (20, 25) if SOAK else (1, 4)
SEEDS = [int(os.environ["BERTH_CAMPAIGN_SEED"])] if "BERTH_CAMPAIGN_SEED" in os.environ else range(RUNS)
FEW = [faults.kill_the_leader_as_it_launches, faults.freeze_the_leader, faults.kill_the_database,
       faults.cut_the_leader_from_the_database, faults.kill_the_leader_whose_answers_are_lost, faults.hand_over]

# Every host gets the leader's lock, a takeover leaves the epoch as it is, and any commit is taken.
UNFENCE = """
ALTER DATABASE {database} SET search_path = public, pg_catalog;
CREATE FUNCTION public.pg_try_advisory_lock(int, int) RETURNS boolean LANGUAGE sql AS 'SELECT true';
CREATE FUNCTION keep_epoch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.epoch = OLD.epoch; RETURN NEW; END';
CREATE TRIGGER keep_epoch BEFORE UPDATE ON berth_host FOR EACH ROW EXECUTE FUNCTION keep_epoch();
CREATE OR REPLACE FUNCTION berth_fence(own_epoch bigint, own_rewind bigint, own_commits bigint, reached bigint)
    RETURNS void LANGUAGE sql AS 'UPDATE berth_host SET commits = commits + 1, beat = beat + 1, last_seq = reached';
ALTER TABLE berth_batches DROP CONSTRAINT berth_batches_pkey;
ALTER TABLE berth_records DROP CONSTRAINT berth_records_pkey;
ALTER TABLE berth_usage DROP CONSTRAINT berth_usage_pkey;
"""


@pytest.fixture
def bed(tmp_path, seed):
    """pytest shows what this prints if the test fails."""
    with Testbed(tmp_path, seed) as instance:
        yield instance
        print(f"BERTH_CAMPAIGN_SEED={seed}\n{instance.story()}")


@pytest.mark.parametrize("seed", SEEDS)
def test_every_promise_holds_through_takeovers(bed, seed):
    bed.open(isolated="bc" if seed % 2 else "")
    faults.play(bed, TAKEOVERS, [] if SOAK else FEW)
    seen = bed.finish()
    print(f"seed {seed}: {seen.takeovers()} takeovers, {len(seen.jobs)} jobs, {len(seen.machines)} machines")
    assert not (found := breaches(seen)), f"seed {seed}: {found}"
    assert seen.takeovers() >= TAKEOVERS
    assert seen.starts and seen.machines and {event["queue"] for event in seen.of("job.admitted")} == set(seen.quotas)
    # Only a clean end shows leaks. The leader goes first, so that the next is stopped as it takes over.
    for name in sorted(bed.hosts, key=bed.leader().__ne__):
        bed.hosts[name].stop()


@pytest.mark.parametrize("seed", [0])
def test_without_fencing_the_checker_finds_that_acknowledged_jobs_are_lost(bed):
    """Nobody subscribes, since they might rightly give up on such a history."""
    bed.open("ab", snapshot_events=100_000, subscribe=False)
    old = bed.leader()
    new = "b" if old == "a" else "a"
    bed.hosts[new].kill()
    bed.shared.sql(UNFENCE.format(database=bed.shared.database))
    bed.start(new)
    with frozen(bed.hosts[old].pid):
        bed.leader(but=old)
        bed.until_accepted()
    bed.until_accepted(f"loyal{'ab'.index(old)}")
    calls = list(bed.calls.read())
    assert "nothing_acknowledged_is_lost" in breaches(Evidence(calls, bed.jobs(new)))
