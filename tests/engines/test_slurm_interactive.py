"""`berth run` and `berth exec` on a real Slurm cluster."""

import signal

import pytest

from attended import Attended, piped
from test_slurm import GPU, WAITS, Site


@pytest.fixture
def site(berth, slurm):
    site = Site(berth, slurm)
    site.serve(settings="")
    yield site
    slurm.cancel_all()


def test_run_passes_on_the_streams_and_the_status_in_the_jobs_environment(berth, site):
    script = 'cat; echo "$PWD $BERTH_JOB_ID $CUDA_VISIBLE_DEVICES $ODD"; exit 3'
    flags = "-q", "red", "-r", f"{GPU}=2", "--env", "ODD=it's\n$here"
    result = piped(berth, "run", *flags, "--", "sh", "-c", script, stdin=b"in\n", cwd=site.slurm.work)
    assert (result.returncode, result.stdout.decode()) == (3, f"in\n{site.slurm.work} 1 0,1 it's\n$here\n"), result
    assert (berth.job(1)["state"], berth.job(1)["exit_code"]) == ("failed", 3)
    site.assert_nothing_is_charged()


def test_a_terminal_is_attached_another_pod_can_be_entered_and_a_kill_frees_both(berth, site):
    with Attended(berth, "run", "-q", "red", "--pods", 2, "--", "sh", terminal=True, cwd=site.slurm.work) as user:
        user.type('echo "pod $BERTH_RANK at $(stty size)"\r')
        user.expect("pod 0 at 31 97")
        node = berth.job(1)["pod_sets"][0]["places"][1]["node"]
        other = berth.run("exec", 1, "--pod", 1, "--", "sh", "-c", "echo $BERTH_RANK $SLURMD_NODENAME")
        assert other.stdout == f"1 {node}\n"
        user.process.send_signal(signal.SIGKILL)
        berth.until_state(1, "cancelled")


def test_exec_enters_a_job_from_sbatch_but_only_for_its_owner(berth, site):
    own = site.slurm.sbatch("-A", "red", "--export=ALL,MARK=mine", script=WAITS, user=None)
    site.until_runs(own, 1)
    site.until(own, "running")
    result = berth.run("exec", site.adopted(own), "--", "sh", "-c", 'echo "$SLURM_JOB_ID $MARK $PWD"')
    assert result.stdout == f"{own} mine {site.slurm.work}\n"
    foreign = site.adopted(site.start("red"))
    assert "run this as nobody" in berth.run("exec", foreign, "--", "true", check=False).stderr
    assert "takes srun" in berth.run("exec", foreign, check=False, env={"PATH": "/nowhere"}).stderr
