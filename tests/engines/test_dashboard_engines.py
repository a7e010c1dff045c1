"""The dashboard of a host that serves a real Slurm and a real Kubernetes control plane."""

from contextlib import closing

from browser import Browser
from dashboard import JOBS, act, log_in, new_tab
from kubernetes import job
from slurm import Slurm
from web import Web

CONFIG = """
executor = "slurm";
plugins = ({ name = "exec-slurm"; settings = { poll_interval = "200ms"; grace = "0s"; }; },
           { name = "exec-kubernetes"; settings = { status_interval = "200ms"; }; },
           { name = "web"; settings = { listen = "127.0.0.1:0"; }; });
flavors = ({ name = "hpc"; }, { name = "pods"; executor = "kubernetes"; });
local_queues = ({ name = "vision"; queue = "vision"; });
queues = ({ name = "vision"; flavors = ({ name = "hpc"; quota = "cpu=2"; }, { name = "pods"; quota = "cpu=2"; }); });
"""


def test_a_job_of_each_engine_is_shown_and_cancelled_there(berth, cluster, tmp_path):
    cluster.reset()
    cluster.add_node("k1")
    with Slurm(nodes={"s1": ""}) as slurm, closing(Browser(tmp_path / "profile")) as browser, new_tab(browser) as tab:
        berth.env.update(slurm.env, KUBECONFIG=cluster.kubeconfig())
        berth.serve("-c", berth.write("berth.cfg", CONFIG))
        log_in(tab, Web(berth), "queue=vision")
        in_slurm = slurm.sbatch("-A", "vision", "-J", "batch", script="exec sleep 100000")
        tab.until("#jobs tr", "1 batch running")
        cluster.kubectl("create", "--validate=false", "-f-", stdin=job("train", "vision", {"cpu": 1}), user="alice")
        tab.until("#jobs tr", "2 train running")
        for id, machine, engine in [("1", "s1", "slurm"), ("2", "k1", "kubernetes")]:
            tab.go(f"node={machine}")
            assert tab.texts(JOBS) == [id]
            tab.click(f"a[href='#job={id}']")
            tab.until("#request", f"Executor {engine}")
            act(tab, "cancel", asks=True)
            tab.until(".heading .state", ["cancelled"])
        berth.until(lambda: slurm.jobs()[in_slurm]["job_state"] in ("CANCELLED", "FAILED"), "Slurm to end its job")
        assert all(each["spec"]["suspend"] for each in cluster.jobs())
