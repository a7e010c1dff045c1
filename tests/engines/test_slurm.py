"""Jobs on a real Slurm cluster. `make test-engines` runs this."""

import shutil
import signal
import sys

import pytest

from harness import BUILD, team

GPU = "nvidia.com/gpu"
QUEUE = """{{ name = "{}"; parent = "lab"; reclaim = "Any";
           flavors = ({{ name = "a100"; quota = "cpu=8,memory=8000Mi,nvidia.com/gpu=4"; }}); }}"""
CONFIG = """
flavors = ({{ name = "a100"; labels = "a100=true"; }});
bus = {{ group = "nogroup"; }};
cohorts = ({{ name = "lab"; }});
queues = ({queues});
plugins = ({{ name = "exec-slurm"; settings = {{ poll_interval = "300ms"; {settings} }}; }});
"""
# Notes each run of the job, and lasts until the test lets it end.
WAITS = 'echo run >> runs.$SLURM_JOB_ID; until [ -e end.$SLURM_JOB_ID ]; do sleep 0.1 & wait; done'


class Site:
    """A host and the cluster that it serves."""

    def __init__(self, berth, slurm):
        self.berth, self.slurm = berth, slurm
        berth.env.update(slurm.env)

    def serve(self, teams=("red", "blue"), settings='grace = "10m";'):
        queues = ", ".join(QUEUE.format(name) for name in teams)
        config = self.berth.write("berth.cfg", CONFIG.format(queues=queues, settings=settings))
        self.berth.serve("--executor", "slurm", "-c", config)
        self.berth.until(lambda: self.berth.json("nodes"), "Slurm's nodes")

    def jobs(self):
        return self.berth.ask("request.job.list", {"all": True})["jobs"]

    def adopted(self, id):
        """Berth's id for a Slurm job."""
        [job] = self.berth.until(
            lambda: [job for job in self.jobs() if job.get("origin", "").startswith(f"slurm:{id}@")], f"{id}'s adoption"
        )
        return job["id"]

    def until(self, id, state):
        return self.berth.until_state(self.adopted(id), state)

    def start(self, team, *options, script=WAITS):
        id = self.slurm.sbatch("-A", team, *options, script=script)
        self.until(id, "running")
        self.until_runs(id, 1)
        return id

    def runs(self, id):
        path = self.slurm.work / f"runs.{id}"
        return len(path.read_text().split()) if path.exists() else 0

    def until_runs(self, id, count):
        self.slurm.until(lambda: self.runs(id) == count, f"run {count} of {id}")

    def end(self, *ids):
        for id in ids:
            (self.slurm.work / f"end.{id}").touch()

    def until_note(self, id, text):
        self.slurm.until(lambda: text in self.slurm.job(id)["admin_comment"], f"{id} to show {text!r}")

    def assert_nothing_is_charged(self):
        assert not self.berth.ask("request.job.list")["jobs"]
        assert not [q for q in self.berth.json("queues") if any(quota["used"] for quota in q["quotas"])]


@pytest.fixture
def site(berth, slurm):
    yield Site(berth, slurm)
    if not slurm.is_running("slurmctld"):
        slurm.start_controller()
    slurm.cancel_all()
    for log in slurm.work.glob("berth-*.log"):
        log.unlink()


def read_or_nothing(path):
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def nodes_of(job):
    return sorted(place["node"] for place in job["pod_sets"][0]["places"])


def test_a_team_reclaims_what_another_borrowed_and_the_borrower_runs_again(site, slurm):
    site.serve()
    own = site.start("red", "--gres=gpu:4")
    borrower = site.start("red", "--gres=gpu:4", script=f"trap 'echo > saved.$SLURM_JOB_ID; exit 0' TERM; {WAITS}")
    owner = site.start("blue", "--gres=gpu:a100:4")
    assert (slurm.work / f"saved.{borrower}").exists()
    assert site.until(borrower, "pending")["attempts"] == 1
    assert slurm.job(borrower)["priority"] == 0
    site.until_note(borrower, "waiting: ")
    slurm.run("scontrol", "release", borrower, user="nobody")
    assert slurm.job(borrower)["priority"] == 0

    site.end(own, borrower)
    assert site.until(borrower, "succeeded")["attempts"] == 2
    site.end(owner)
    site.until(owner, "succeeded")
    assert [site.runs(id) for id in (own, borrower, owner)] == [1, 2, 1]
    site.assert_nothing_is_charged()


def test_a_gang_gets_distinct_nodes_from_borrowers_that_ignore_their_warning(site, slurm):
    site.serve(settings='grace = "1s"; signal = "USR1";')
    borrower = site.start("red", "-N2", "-n16", script=f"trap '' USR1; {WAITS}")
    gang = slurm.sbatch("-A", "blue", "-N2", "--gres=gpu:1", script="srun sh -c 'echo $SLURMD_NODENAME' > gang.out")
    assert nodes_of(site.until(gang, "succeeded")) == ["n1", "n2"]
    assert sorted((slurm.work / "gang.out").read_text().split()) == ["n1", "n2"]
    [eviction] = site.berth.history("event.job.evicted")
    assert eviction["job"] == site.adopted(borrower)
    assert slurm.job(borrower)["restart_cnt"] == 1


def test_an_eviction_is_not_the_end_that_another_job_depends_on(site, slurm):
    site.serve()
    first = site.start("red", "-N2", "--gres=gpu:4")
    second = slurm.sbatch("-A", "red", f"--dependency=afterok:{first}")
    site.start("blue", "--gres=gpu:4")
    site.until(first, "pending")
    log = slurm.run("sacct", "-c", "-n", "-P", "-o", "state", "-j", first).stdout
    assert "FAILED" not in log and "COMPLETED" not in log
    assert "unfulfilled" in slurm.job(second)["dependency"]
    assert site.until(second, "pending")["attempts"] == 0


def test_failures_and_cancellations_cross_in_both_directions(site, slurm):
    site.serve()
    failing = slurm.sbatch("-A", "red", script="exit 3")
    waiting = slurm.sbatch("-A", "red", "-N3")
    unwanted = slurm.sbatch("-A", "red", "-N3")
    theirs, ours = site.start("red"), site.start("blue")
    assert site.until(failing, "failed")["exit_code"] == 3

    slurm.run("scancel", theirs, waiting, user="nobody")
    site.berth.run("cancel", site.adopted(ours), site.adopted(unwanted))
    for id in (theirs, waiting, ours, unwanted):
        site.until(id, "cancelled")
    assert slurm.job(ours)["job_state"] in ("FAILED", "CANCELLED")
    assert "cancelled in Berth" in slurm.until_state(unwanted, "CANCELLED")["admin_comment"]
    site.assert_nothing_is_charged()


@pytest.mark.parametrize("down", [False, True])
def test_a_refused_job_is_told_why_and_runs_once_its_queue_exists(site, slurm, down):
    id = slurm.sbatch("-A", "green")
    site.serve()
    site.until_note(id, 'Berth cannot take it: there is no queue, and no local queue, `green`')
    assert not site.jobs()
    if down:
        site.berth.stop()
        site.serve(teams=["green"])
    else:
        site.berth.run("apply", "-f", site.berth.write("green.yaml", team("green", flavor="a100")))
    site.until(id, "succeeded")


def test_requests_become_one_pod_for_each_node(site, slurm):
    mib = 1 << 20
    shapes = {
        ("-N2", "-n2", "-c2", "--mem=1G", "--gres=gpu:a100:2"): (2, {"cpu": 2000, "memory": 1024 * mib, GPU: 2000}),
        ("--gpus=6",): (2, {"cpu": 1000, "memory": 100 * mib, GPU: 3000}),
        ("-N2", "--exclusive"): (2, {"cpu": 8000, "memory": 800 * mib, GPU: 4000}),
        ("-n3", "--gpus-per-task=1", "--mem-per-cpu=300"): (1, {"cpu": 3000, "memory": 900 * mib, GPU: 3000}),
        ("-n20",): (3, {"cpu": 7000, "memory": 700 * mib}),
    }
    ids = [slurm.sbatch("-t", "5", *options) for options in shapes]
    site.serve(teams=["main"])
    for id, shape in zip(ids, shapes.values()):
        spec = site.berth.job(site.adopted(id))["spec"]
        assert (spec["pod_sets"][0]["count"], spec["pod_sets"][0]["requests"]) == shape
        assert spec["time_limit"] == 300000


def test_an_array_runs_task_by_task_within_its_limit(site, slurm):
    site.serve()
    script = "until [ -e end.$SLURM_ARRAY_JOB_ID ]; do sleep 0.1; done; exit $((SLURM_ARRAY_TASK_ID - 1))"
    id = slurm.sbatch("-A", "red", "--array=1-5:2%2", script=script)
    site.until(f"{id}_1", "running")
    site.until(f"{id}_3", "running")
    assert len(site.jobs()) == 2
    site.end(id)
    assert site.until(f"{id}_1", "succeeded")["exit_code"] == 0
    assert [site.until(f"{id}_{task}", "failed")["exit_code"] for task in (3, 5)] == [2, 4]
    assert len(site.jobs()) == 3


def test_a_job_that_slurm_will_not_start_gives_its_quota_back(site, slurm):
    site.serve(settings='start_timeout = "1s";')
    slurm.run("scontrol", "update", "PartitionName=main", "State=DOWN")
    try:
        job = site.adopted(slurm.sbatch("-A", "red"))
        requeued = site.berth.until(lambda: site.berth.history("event.job.requeued"))[0]
    finally:
        slurm.run("scontrol", "update", "PartitionName=main", "State=UP")
    assert requeued["job"] == job
    assert "Slurm would not start it on its nodes" in requeued["failure"]


def test_nothing_is_lost_or_run_twice_when_the_host_and_then_the_controller_are_killed(site, slurm, berth):
    site.serve()
    ends, lasts = site.start("red", "--gres=gpu:4", script=f"{WAITS}; exit 7"), site.start("blue", "--gres=gpu:4")
    waits = slurm.sbatch("-A", "red", "--gres=gpu:4", script=WAITS)
    site.until(waits, "pending")
    berth.kill()
    site.end(ends)
    slurm.until_state(ends, "FAILED")
    late = slurm.sbatch("-A", "blue", "--gres=gpu:4", script=WAITS)
    site.serve()
    assert site.until(ends, "failed")["exit_code"] == 7
    site.until(waits, "running")
    site.until_runs(waits, 1)
    site.until(late, "pending")

    # The controller forgets what it has not saved.
    slurm.run("scontrol", "update", f"JobId={late}", "Comment=saved-by-now")
    slurm.until(lambda: b"saved-by-now" in read_or_nothing(slurm.dir / "state" / "job_state"), "Slurm to save")
    slurm.kill_controller()
    berth.until(lambda: "jobs are left as they are" in berth.log(), "the host to miss the controller")
    assert [job["state"] for job in site.jobs()] == ["failed", "running", "running", "pending"]
    slurm.start_controller()
    site.end(lasts, waits, late)
    for id in (lasts, waits, late):
        assert site.until(id, "succeeded")["attempts"] == 1
    assert [site.runs(id) for id in (ends, lasts, waits, late)] == [1] * 4
    assert len(site.jobs()) == 4
    site.assert_nothing_is_charged()


def test_jobs_that_slurm_no_longer_lists_are_found_in_its_completion_log(site, slurm, berth, tmp_path):
    site.serve()
    adopted = site.start("red", script=f"{WAITS}; exit 5")
    [submitted] = berth.submit("-q", "red", "--", "sh", "-c", WAITS, cwd=slurm.work)
    berth.until_state(submitted, "running")
    made = max(slurm.jobs())
    berth.kill()
    site.end(adopted, made)
    slurm.until_state(adopted, "FAILED")
    slurm.until_state(made, "COMPLETED")

    # Slurm purges only once a minute, so its queue is shown as it will be then.
    replace_command(berth, tmp_path, "squeue", """echo '{"errors": [], "jobs": []}'""")
    site.serve()
    assert site.until(adopted, "failed")["exit_code"] == 5
    assert berth.until_state(submitted, "succeeded")["attempts"] == 1
    assert max(slurm.jobs()) == made


def test_a_name_full_of_quotes_and_shell_characters_stays_text(site, slurm, berth):
    name = "a'b\"c $(touch pwned) `touch pwned`; |x\nJobId=1 JobState=COMPLETED\n#SBATCH -N9\\ %j é"
    site.serve()
    adopted = slurm.sbatch("-A", "red", "-J", name + "\udcff", "-o", "/dev/null")
    command = ["sh", "-c", 'printf %s "$BERTH_JOB_NAME|$1|$ODD" > name.out', "sh", name]
    [submitted] = berth.submit("-q", "red", "--name", name, "--", *command, cwd=slurm.work, env={"ODD": name})
    assert site.until(adopted, "succeeded")["name"] == name + "\ufffd"
    berth.until_state(submitted, "succeeded")
    assert (slurm.work / "name.out").read_text() == f"{name}|{name}|{name}"
    assert name in [job["name"] for job in slurm.jobs().values()]
    assert not (slurm.work / "pwned").exists()


def test_berth_submit_runs_a_pod_on_each_node_and_warns_them(site, slurm, berth):
    site.serve()
    script = "trap 'echo warned; exit 0' TERM; echo $BERTH_RANK/$BERTH_SIZE $BERTH_NODE; sleep 1000 & wait"
    [id] = berth.submit("-q", "red", "--pods", 2, "--", "sh", "-c", script)
    berth.until_state(id, "running")
    logs = [berth.tmp / f"berth-{id}.1.{rank}.log" for rank in (0, 1)]
    for rank, log in enumerate(logs):
        slurm.until(lambda: f"{rank}/2 n{rank + 1}\n".encode() in read_or_nothing(log), log)
    berth.run("cancel", id)
    berth.until_state(id, "cancelled")
    assert all("warned\n" in log.read_text() for log in logs)
    assert "1/2 n2\nwarned\n" in berth.run("logs", id, "--rank", 1).stdout


MEETS = """#!/usr/bin/env -S {python} -u
import os, signal, socket, sys
#SBATCH -A blue \u0101\r
END = 'END'
END
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
rank, master = os.environ["RANK"], (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
if rank == "0":
    with socket.create_server(master) as server:
        print("heard", server.accept()[0].recv(1).decode())
        signal.sigwait([signal.SIGUSR1])
else:
    while (client := socket.socket()).connect_ex(master):
        signal.sigtimedwait([], 0.1)
    client.send(rank.encode())
    signal.sigwait([signal.SIGUSR1])
print("warned", *(os.environ[name] for name in ("WORLD_SIZE", "NODE_RANK", "BERTH_HOSTS", "SLURM_X")), *sys.argv[1:])
print("apart", rank, os.path.basename(os.getcwd()), file=sys.stderr)
"""


def submit_command(berth, command, pods=1, inherited=(), **spec):
    pod_set = {"name": "main", "count": pods, "requests": {"cpu": 1000}}
    spec = {"namespace": "default", "queue": "red", "pod_sets": [pod_set], **spec}
    surroundings = {"directory": str(berth.tmp), "environment": [f"PATH={berth.env['PATH']}", *inherited]}
    request = {"submissions": [{"spec": spec, "commands": [command]}], **surroundings}
    return berth.ask("request.job.submit", request)["jobs"][0]


def test_the_pods_of_gangs_that_share_nodes_run_their_script_meet_and_are_warned(site, slurm, berth):
    slurm.run("scontrol", "update", "NodeName=n2", "NodeAddr=localhost")
    site.serve()
    folder, word = berth.tmp / "it's %j", "$(touch x) `y` \\ '"
    folder.mkdir()
    command = {"argv": ["gone.py", word], "script": MEETS.format(python=sys.executable), "directory": folder.name}
    command |= {"environment": ["SLURM_X=own", "WORLD_SIZE=16"], "output": "out.%j.%t", "errors": "err.%j"}
    command["warning"] = {"number": signal.SIGUSR1, "before": 592_000}
    ids = [submit_command(berth, command, 2, ["RANK=7", "MASTER_PORT=1"], time_limit=600_000) for _ in range(2)]
    for id in ids:
        berth.until_state(id, "succeeded")
        lines = [f"warned 16 {rank} 127.0.0.1,localhost own {word}\n" for rank in (0, 1)]
        assert (folder / f"out.{id}.0").read_text() == "heard 1\n" + lines[0]
        assert (folder / f"out.{id}.1").read_text() == berth.run("logs", id, "--rank", 1).stdout == lines[1]
        assert sorted((folder / f"err.{id}").read_text().splitlines()) == [f"apart {r} it's %j" for r in (0, 1)]
        assert {"heard 1", "apart 1 it's %j"} < set(berth.run("logs", id, "--rank", 0).stdout.splitlines())
    assert len(list(folder.iterdir())) == 6
    slurm.run("scontrol", "update", "NodeName=n2", "NodeAddr=127.0.0.1")


def test_a_retry_of_a_task_appends_to_its_file_and_the_node_that_failed_is_known(site, berth):
    site.serve()
    berth.write("out.7", "stale\n")
    script = '[ $RANK = 0 ] && exec sleep 1000; echo "$SLURM_ARRAY_TASK_ID $BERTH_ATTEMPT $BERTH_NODE"; exit 3'
    [array] = berth.submit(*"-q red --pods 2 --array 7 -o out.%a --".split(), "sh", "-c", script)
    id = int(array) + 1
    assert berth.until_state(id, "failed")["exit_code"] == 3
    berth.run("requeue", id)
    assert berth.until_state(id, "failed")["attempts"] == 2
    assert [event["node"] for event in berth.history("event.job.finished")] == ["n2", "n2"]
    written, logs = (berth.tmp / "out.7").read_text(), [berth.run("logs", id, "--attempt", n).stdout for n in (1, 2)]
    assert written.startswith("stale\n7 1 n2\n") and "7 2 n2\n" in written and "stale" not in logs[0]
    assert [("7 1 n2" in log, "7 2 n2" in log) for log in logs] == [(True, False), (False, True)]


def test_a_job_of_one_pod_is_no_gang_and_what_it_cannot_have_is_named(site, slurm, berth):
    site.serve()
    berth.write("id.sh", "#!/bin/sh\n#SBATCH -J id\nsqueue -h -o %j -j $SLURM_JOB_ID\n")
    slurm.sbatch("--hold", "-A", "nowhere")  # So the two kinds of id differ.
    [named] = berth.submit("-q", "red", "id.sh")
    script = "srun echo ${RANK-none} ${MASTER_ADDR-none}"
    alone = submit_command(berth, {"argv": ["gone.sh"], "script": script}, 1, ["RANK=7", "BERTH_HOSTS=a,b"])
    by_hand = submit_command(berth, {"argv": ["gone.sh"], "script": script}, 1, ["RANK=7"])
    wrong = {"--output: cannot write to": {"output": "absent/x"}, "--chdir: cannot enter": {"directory": "absent"}}
    wrong["--env: "] = {"environment": ["a.b=1"]}
    for cause, id in [(cause, submit_command(berth, {"argv": ["true"], **more})) for cause, more in wrong.items()]:
        assert cause in berth.until_state(id, "failed")["reason"]
    berth.until_state(alone, "succeeded")
    assert berth.run("logs", alone).stdout == "none none\n"
    berth.until_state(by_hand, "succeeded")
    assert berth.run("logs", by_hand).stdout == "7 none\n"
    berth.until_state(named, "succeeded")
    assert berth.run("logs", named).stdout == "id\n"


def test_berth_submit_runs_as_the_submitter(site, slurm, berth):
    home = berth.state_dir.parent
    home.chmod(0o755)
    shutil.copy(BUILD / "bin" / "berth", home)
    site.serve()
    # LeakSanitizer cannot inspect a process whose user was changed.
    env = {"BERTH_STATE_DIR": str(berth.state_dir), "ASAN_OPTIONS": "detect_leaks=0"}
    submit = [home / "berth", "submit", "-q", "red", "--", "sh", "-c", "id -un; exit 4"]
    id = slurm.run(*submit, user="nobody", env=env).stdout.strip()
    assert berth.until_state(id, "failed")["exit_code"] == 4
    assert (slurm.work / f"berth-{id}.1.0.log").read_text().startswith("nobody\n")


def test_berth_submit_passes_on_the_umask_and_limits_of_the_submitter(site, slurm, berth):
    site.serve()
    submit = f"exec {BUILD}/bin/berth submit -q red -- sh -c 'umask; ulimit -Sn; ulimit -St'"
    env = {"BERTH_STATE_DIR": str(berth.state_dir)}
    id = slurm.run("sh", "-c", f"umask 027; ulimit -Sn 500; ulimit -St 777; {submit}", env=env).stdout.strip()
    berth.until_state(id, "succeeded")
    assert berth.run("logs", id).stdout.split() == ["0027", "500", "777"]


@pytest.mark.parametrize("text", ["one\n#PBS -A blue\n#SBATCH -A blue\n", "one\r\ntwo\r\n"])
def test_sbatch_reads_nothing_into_the_words_of_a_submitted_command(site, slurm, berth, text):
    site.serve()
    [id] = berth.submit("-q", "red", "--", "printf", "%s", text)
    assert berth.until_state(id, "succeeded")["attempts"] == 1
    assert (berth.tmp / f"berth-{id}.1.0.log").read_bytes() == text.encode()
    assert not slurm.job(max(slurm.jobs()))["account"]


def test_a_job_that_may_not_be_requeued_says_that_its_node_failed(site, slurm):
    site.serve()
    id = site.start("red", "--no-requeue")
    node = slurm.job(id)["nodes"]
    slurm.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=broken")
    try:
        assert "NODE_FAIL" in site.until(id, "failed")["reason"]
    finally:
        slurm.run("scontrol", "update", f"NodeName={node}", "State=RESUME")
    site.assert_nothing_is_charged()


def replace_command(berth, tmp_path, name, script):
    (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / name).chmod(0o755)
    berth.env["PATH"] = f"{tmp_path}:{berth.env['PATH']}"


def test_a_release_whose_json_is_unknown_is_refused_at_start(site, berth, tmp_path):
    replace_command(berth, tmp_path, "scontrol", "echo slurm 31.05.2")
    result = berth.run("serve", "--executor", "slurm", check=False)
    assert result.returncode == 1 and 'the JSON schema of "slurm 31.05.2" is unknown' in result.stderr


def test_a_listing_in_an_unknown_schema_is_not_read(site, berth, tmp_path):
    replace_command(berth, tmp_path, "squeue",
                    """echo '{"meta": {"plugin": {"data_parser": "data_parser/v0.0.99"}}, "jobs": []}'""")
    berth.serve("--executor", "slurm")
    berth.until(lambda: 'the JSON schema "data_parser/v0.0.99" is unknown' in berth.log(), "the refusal")


def test_a_comment_gives_labels_and_a_gate_holds_the_job_in_slurm(site, slurm):
    config = CONFIG.format(queues=QUEUE.format("red").replace("reclaim", 'gates = ["budget"]; reclaim'), settings="")
    site.berth.serve("--executor", "slurm", "-c", site.berth.write("berth.cfg", config))
    site.berth.until(lambda: site.berth.json("nodes"), "Slurm's nodes")
    id = slurm.sbatch("-A", "red", "--comment=project=x,team=y and more", script=WAITS)
    job = site.until(id, "provisioning")
    assert job["labels"] == {"project": "x", "team": "y"}
    assert job["annotations"] == {"slurm/comment": "project=x,team=y and more"}
    site.until_note(id, "waiting at gate")
    assert slurm.job(id)["priority"] == 0 and not site.runs(id)
    site.berth.run("release", "--gate", "budget", job["id"])
    site.until_runs(id, 1)
