"""What users and sites do with Slurm besides submitting: holds, changes, partitions, reservations and other jobs."""

import pytest

from slurm import Slurm
from test_slurm import GPU, WAITS, Site, nodes_of

PARTITIONS = [
    "PartitionName=main Nodes=ALL Default=YES",
    "PartitionName=debug Nodes=n1 MaxTime=5",
    "PartitionName=staff Nodes=n1 AllowGroups=daemon",
    "PartitionName=second Nodes=n2",
    "PartitionName=legacy Nodes=n[1-2]",
]


@pytest.fixture(scope="module")
def slurm():
    with Slurm(conf=PARTITIONS, partitions=["main", "debug", "staff", "second"], accounts=["blue"]) as cluster:
        yield cluster


@pytest.fixture
def site(berth, slurm):
    site = Site(berth, slurm)
    site.serve()
    yield site
    slurm.cancel_all()


def as_owner(slurm, *words, check=True):
    return slurm.run("scontrol", *words, user="nobody", check=check)


def until_explained(site, id, text):
    job = site.adopted(id)
    site.berth.until(lambda: text in site.berth.run("explain", job).stdout, f"job {job} to say {text!r}")


def until_jobs(site, id, *states):
    """Berth's jobs for one of Slurm's."""

    def found():
        jobs = [job for job in site.jobs() if job["origin"].startswith(f"slurm:{id}@")]
        return [job["state"] for job in jobs] == list(states) and jobs

    return site.berth.until(found, f"the jobs of {id} to be {states}")


def free_of(site, name):
    return {node["name"]: node for node in site.berth.ask("request.node.list")["nodes"]}[name]["capacity"]


def test_a_job_outside_the_gate_runs_by_itself_and_is_allowed_for_beside_berths(site, slurm):
    ours = site.start("red", "-w", "n1", "--gres=gpu:1")
    foreign = slurm.sbatch("-p", "legacy", "-w", "n1", "-c", 3, "--mem=1000", "--gres=gpu:2", script=WAITS)
    site.berth.until(lambda: free_of(site, "n1") == {"cpu": 5000, "memory": 7000 << 20, GPU: 2000}, "less room")
    waits = slurm.sbatch("-p", "legacy", "-A", "blue", "-w", "n1", "--gres=gpu:2")
    site.until_note(waits, "waiting: ")
    site.end(foreign)
    site.until(waits, "succeeded")
    assert site.until(ours, "running")["attempts"] == 1

    held = slurm.sbatch("-p", "legacy", "-H")
    assert as_owner(slurm, "update", f"JobId={held}", "Partition=main", check=False).returncode
    as_owner(slurm, "release", held)
    slurm.until_state(held, "COMPLETED")
    assert len(site.jobs()) == 2


def test_a_reservation_keeps_out_the_jobs_that_would_run_into_it(site, slurm):
    def reserve(name, node, start):
        slurm.run("scontrol", "create", "reservation", f"ReservationName={name}", f"Nodes={node}",
                  f"StartTime={start}", "Duration=60", "Users=nobody")

    reserve("soon", "n1", "now+30minutes")
    reserve("course", "n2", "now")
    try:
        site.berth.until(lambda: "slurm/reservation" in str(site.berth.json("nodes")), "the reservation")
        long = slurm.sbatch("-A", "red", "-t", 60)
        assert nodes_of(site.until(slurm.sbatch("-A", "red", "-t", 10), "succeeded")) == ["n1"]
        assert nodes_of(site.until(slurm.sbatch("-A", "red", "-t", 10, "--reservation=course"), "succeeded")) == ["n2"]
        assert site.until(long, "pending")["attempts"] == 0
    finally:
        for name in ("soon", "course"):
            slurm.run("scontrol", "delete", f"ReservationName={name}")
    assert site.until(long, "succeeded")["attempts"] == 1


def test_a_job_stays_in_the_partitions_that_it_named_and_may_use(site, slurm):
    blocker = site.start("red", "-p", "second", "--gres=gpu:4")
    assert slurm.job(blocker)["nodes"] == "n2"
    waiting = [slurm.sbatch("-A", "red", "-p", names, "-t", 10, "--gres=gpu:1")
               for names in ("second", "debug,second", "staff,second")]
    short = slurm.sbatch("-A", "red", "-p", "second,debug", "-t", 5, "--gres=gpu:1")
    assert nodes_of(site.until(short, "succeeded")) == ["n1"]
    assert slurm.job(short)["partition"] == "debug"
    assert [site.until(id, "pending")["attempts"] for id in waiting] == [0, 0, 0]
    site.until_note(slurm.sbatch("-A", "red", "-p", "debug", "-t", 10), "the MaxTime of partition debug does not")
    site.end(blocker)
    for id in waiting:
        site.until(id, "succeeded")
        assert slurm.job(id)["partition"] == "second"


def test_an_exclusive_job_is_charged_for_the_gpus_that_it_gets(site, slurm):
    id = site.start("red", "--exclusive")
    requests = site.berth.job(site.adopted(id))["spec"]["pod_sets"][0]["requests"]
    assert (requests["cpu"], requests[GPU]) == (8000, 4000)
    assert slurm.nodes()[slurm.job(id)["nodes"]]["gres_used"].startswith("gpu:a100:4")


def test_nodelist_and_exclude_are_obeyed(site, slurm):
    wanted = {("-w", "n2"): ["n2"], ("-x", "n1"): ["n2"], ("-x", "n[2-3]"): ["n1"], ("-N2", "-w", "n2"): ["n[1-2]"]}
    for id, nodes in [(slurm.sbatch("-A", "red", *options), nodes) for options, nodes in wanted.items()]:
        site.until(id, "succeeded")
        assert [slurm.job(id)["nodes"]] == nodes


def test_an_owners_hold_keeps_a_job_back_until_they_release_it(site, slurm, berth):
    id = slurm.sbatch("-A", "red", "-H", "--comment=mine")
    until_explained(site, id, f"it is held in Slurm until `scontrol release {id}`")
    assert "cannot be released here" in berth.run("release", site.adopted(id), check=False).stderr
    assert site.until(id, "pending")["attempts"] == 0
    as_owner(slurm, "release", id)
    site.until(id, "succeeded")
    assert slurm.job(id)["comment"] == "mine"


def test_an_owner_cannot_renew_the_grace_of_an_evicted_job(site, slurm, berth):
    id = site.start("red", script=f"trap '' TERM; {WAITS}")
    as_owner(slurm, "update", f"JobId={id}", "Requeue=0")
    berth.run("hold", site.adopted(id))
    site.until_note(id, "its grace ends")
    assert as_owner(slurm, "update", f"JobId={id}", "Requeue=0", check=False).returncode
    assert slurm.job(id)["requeue"]
    site.end(id)


def test_only_an_admin_ends_an_admins_hold(site, slurm, berth):
    berth.run("hold", "-q", "red")
    id = slurm.sbatch("-A", "red")
    site.adopted(id)
    slurm.run("scontrol", "hold", id)
    until_explained(site, id, "an administrator has held it in Slurm")
    berth.run("release", "-q", "red")
    as_owner(slurm, "hold", id)
    as_owner(slurm, "update", f"JobId={id}", "Comment=mine")
    assert as_owner(slurm, "release", id, check=False).returncode
    assert slurm.job(id)["comment"] == "mine[berth-held][berth-admin]"
    slurm.run("scontrol", "release", id)
    site.until(id, "succeeded")
    assert slurm.job(id)["comment"] == "mine"


def test_a_release_by_its_owner_starts_no_job_that_berth_has_not_admitted(site, slurm, berth):
    berth.run("hold", "-q", "red")
    id = slurm.sbatch("-A", "red", "--array=1-2")
    site.adopted(f"{id}_2")
    as_owner(slurm, "hold", f"{id}_1")
    as_owner(slurm, "hold", id)
    for task in (1, 2):
        until_explained(site, f"{id}_{task}", "it is held in Slurm")
    as_owner(slurm, "release", id)
    for task in (1, 2):
        until_explained(site, f"{id}_{task}", "berth release -q")
    for change in ("Nice=5", "Priority=100"):
        assert as_owner(slurm, "update", f"JobId={id}", change, check=False).returncode
    assert {job["priority"] for job in slurm.jobs().values() if job["array_job_id"] == id} == {0}
    berth.run("release", "-q", "red")
    for task in (1, 2):
        site.until(f"{id}_{task}", "succeeded")


def test_a_job_that_its_owner_changes_is_charged_as_it_now_is(site, slurm):
    id = slurm.sbatch("-A", "red", "-H", "-t", 10, script=WAITS)
    first = site.until(id, "pending")
    as_owner(slurm, "update", f"JobId={id}", "TimeLimit=5", "MinMemoryNode=3000")
    as_owner(slurm, "release", id)
    _, second = until_jobs(site, id, "cancelled", "running")
    assert second["spec"]["pod_sets"][0]["requests"]["memory"] == 3000 << 20
    assert (second["spec"]["time_limit"], second["queued"]) == (300000, first["queued"])
    as_owner(slurm, "update", f"JobId={id}", "Comment=later")
    site.berth.kill()
    site.serve()
    site.end(id)
    until_jobs(site, id, "cancelled", "succeeded")


def test_a_job_that_its_owner_requeues_goes_through_berth_again(site, slurm):
    id = site.start("red", "-w", "n2")
    as_owner(slurm, "requeue", id)
    site.until_runs(id, 2)
    site.end(id)
    assert site.until(id, "succeeded")["attempts"] == 2
    as_owner(slurm, "requeue", id)
    assert nodes_of(until_jobs(site, id, "succeeded", "succeeded")[1]) == ["n2"]
    assert site.runs(id) == 3


def test_a_job_whose_node_fails_runs_again_on_another(site, slurm):
    id = site.start("red")
    node = slurm.job(id)["nodes"]
    slurm.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=broken")
    try:
        site.until_runs(id, 2)
        site.end(id)
        assert nodes_of(site.until(id, "succeeded")) != [node]
    finally:
        slurm.run("scontrol", "update", f"NodeName={node}", "State=RESUME")


def test_a_job_says_which_dependency_it_waits_for_and_follows_it(site, slurm):
    first = site.start("red")
    array = slurm.sbatch("-A", "red", "--array=1-2", f"--dependency=afterany:{first}")
    last = slurm.sbatch("-A", "red", f"--dependency=afterok:{first}:{array}")
    never = slurm.sbatch("-A", "red", f"--dependency=afternotok:{first}")
    later = slurm.sbatch("-A", "red", "--begin=now+1hour")
    until_explained(site, last, f"it waits for its dependency in Slurm, afterok:{first}")
    until_explained(site, later, "it waits for its begin time in Slurm")
    site.end(first)
    assert site.until(last, "succeeded")["attempts"] == 1
    assert site.until(never, "pending")["attempts"] == 0


@pytest.mark.parametrize("options", [(), ("-J", "named", "-o", "out-%x-%4j.txt")])
def test_berth_logs_prints_a_jobs_output(site, slurm, berth, options):
    id = site.start("red", *options, script=f"echo first; {WAITS}; echo last >&2")
    berth.until(lambda: berth.run("logs", site.adopted(id), check=False).stdout == "first\n", "the first line")
    site.end(id)
    site.until(id, "succeeded")
    assert berth.run("logs", site.adopted(id)).stdout == "first\nlast\n"


def test_berth_logs_shows_nothing_that_the_jobs_owner_cannot_read(site, slurm, berth):
    closed = slurm.dir / "closed"
    closed.mkdir(0o700)
    (closed / "file").write_text("private\n")
    slurm.run("chown", "nobody", closed / "file")
    slurm.run("touch", "-d", "tomorrow", closed / "file")
    id = slurm.sbatch("-A", "red", "-o", "swapped", script=f"ln -sf {closed}/file swapped")
    site.until(id, "succeeded")
    assert "private" not in berth.run("logs", site.adopted(id), check=False).stdout
