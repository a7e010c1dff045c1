"""`berth run` and `berth exec` in containers under a real kubelet."""

import shutil
from pathlib import Path

from attended import Attended
from machine import IMAGE, PATIENCE
from test_kubelet import booted, machine  # noqa: F401


def test_run_attaches_a_terminal_and_exec_enters_the_other_pod(berth, machine):  # noqa: F811
    kubectl = Path(shutil.which("kube-apiserver")).parent
    env = {"KUBECONFIG": machine.cluster.kubeconfig("admin"), "PATH": str(kubectl), "HOME": str(berth.tmp)}
    flags = "-r", "cpu=100m", "--image", IMAGE, "--pods", 2
    with Attended(berth, "run", *flags, terminal=True, env={**env, "PATH": f"{kubectl}:/usr/bin"}) as user:
        user.expect("# ", PATIENCE)
        user.type('echo "pod $JOB_COMPLETION_INDEX at $(busybox stty size)"\r')
        user.expect("pod 0 at 31 97")
        script = 'read word; echo "$word $JOB_COMPLETION_INDEX"'
        assert berth.run("exec", 1, "--pod", 1, "--", "sh", "-c", script, stdin="pod\n", env=env).stdout == "pod 1\n"
        assert "takes kubectl" in berth.run("exec", 1, check=False, env={"PATH": "/nowhere"}).stderr
        user.type("exit 4\r")
        assert user.status(PATIENCE) == 4 and user.is_restored()
    assert (berth.job(1)["state"], berth.job(1)["exit_code"]) == ("failed", 4)
