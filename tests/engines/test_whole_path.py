"""From `berth submit` to a container on a machine that was launched for it, and back to no machine."""

from machine import IMAGE, Machine, control_plane
from test_kubernetes_nodes import POOL_NODE, nodes, serve_pool, until_phase


def test_a_launched_machine_joins_runs_a_container_and_is_released(berth, cloud, tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as cluster:
        berth.env["KUBECONFIG"] = cluster.kubeconfig()
        serve_pool(cloud, idle_time="1s", fleet={"poll_interval": "1s", "gang_timeout": "1h", "drain_timeout": "1h"})
        [id] = berth.submit("-q", "main", "-r", "cpu=100m", "--image", IMAGE, "--", "echo", "hello from a container")
        [instance] = cloud.until_live(1)
        machine = Machine(cluster, "ip-10-9-0-2", "--provider-id", f"aws:///us-east-1a/{instance.id}")
        try:
            machine.until(lambda: berth.job(id)["state"] not in ("provisioning", "running"), "the job to end")
            assert berth.run("wait", id).returncode == 0 and berth.job(id)["attempts"] == 1
            machine.until(lambda: not cloud.ec2.live(), "the instance to be terminated")
            assert cluster.call("GET", f"/api/v1/nodes/{machine.name}")[0] == 404
        finally:
            machine.power_off()
        until_phase(berth, "off")
        assert set(nodes(berth)) == {POOL_NODE} and len(cloud.ec2.calls("launch")) == 1
        assert berth.run("logs", id).stdout == "hello from a container\n"
        berth.stop()
