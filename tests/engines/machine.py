"""An emulated machine whose real kubelet and containerd join a control plane, over a tap device of this network."""

import hashlib
import io
import json
import os
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

from harness import ROOT, TIMEOUT, poll
from kubernetes import PORT, Kubernetes

IMAGE = "localhost/box:1"
OUTSIDE, INSIDE, PODS = "10.9.0.1", "10.9.0.2", "10.8.0.0/24"
PATIENCE = 6 * TIMEOUT
CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/job/cni" }}
"""
ADDRESSES = {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}
NETWORK = {"cniVersion": "0.3.1", "name": "pod", "type": "ptp", "ipam": ADDRESSES}
DNS = f""".:53 {{
    bind {OUTSIDE}
    kubernetes cluster.local {{
        kubeconfig admin.kubeconfig test
    }}
}}
"""
KUBELET = f"""apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
resolvConf: ""
clusterDNS: [{OUTSIDE}]
clusterDomain: cluster.local
tlsCertFile: /job/tls.crt
tlsPrivateKeyFile: /job/tls.key
authentication: {{anonymous: {{enabled: true}}, webhook: {{enabled: false}}}}
authorization: {{mode: AlwaysAllow}}
"""
MAIN = f"""ip link set lo up
ip link set eth0 up
ip addr add {INSIDE}/24 dev eth0
mkdir -p /var/log/pods
containerd -c containerd.toml 2>containerd.log &
until ctr -n k8s.io images import image.tar >/dev/null 2>&1; do sleep 1; done
GOGC=400 ./kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip {INSIDE} $(cat flags) 2>kubelet.log
"""


def control_plane(home):
    """One that a machine can join. Nothing stands in for a kubelet there."""
    for command in ("tuntap add tap0 mode tap", f"addr add {OUTSIDE}/24 dev tap0", "link set tap0 up"):
        subprocess.run(["ip", *command.split()], check=True)
    flags = ["--bind-address", "0.0.0.0", "--kubelet-preferred-address-types", "InternalIP"]
    return Kubernetes(home, flags, stand_in=False)


def start_dns(cluster):
    """CoreDNS, and the controller that lists the pods of Services for it."""
    subprocess.run(["ip", "route", "add", PODS, "via", INSIDE], check=True)
    (cluster.home / "Corefile").write_text(DNS)
    cluster.flags["controller"] = ["--controllers", "endpointslice"]
    cluster.restart("controller")
    cluster.start("dns", os.environ["BERTH_COREDNS"])


def archive(files, links=()):
    """`links` lead to busybox."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
        for name in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(entry)
    return buffer.getvalue()


def image():
    """Busybox, as `docker save` would write it. It serves as the sandbox's image too."""
    layer = archive({"bin/busybox": Path("/bin/busybox").read_bytes()}, ["bin/sh", "bin/echo", "bin/sleep"])
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Cmd": ["sh", "-c", "trap exit TERM; while :; do sleep 1000; done"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    texts = {"manifest.json": json.dumps(manifest).encode(), "config.json": json.dumps(config).encode()}
    return archive({**texts, "layer.tar": layer})


class Machine:
    """Boots at once, and runs until `power_off`. `flags` are for the kubelet."""

    def __init__(self, cluster, name, *flags):
        self.cluster, self.name = cluster, name
        self.home = cluster.home / name
        (self.home / "cni").mkdir(parents=True)
        server = {"server": f"https://{OUTSIDE}:{PORT}", "certificate-authority": "ca.crt"}
        credentials = {"token": cluster.tokens["admin"]}
        kubeconfig = cluster.kubeconfig("kubelet", credentials, {**server, "tls-server-name": "127.0.0.1"})
        shutil.copy(kubeconfig, self.home / "kubeconfig")
        for path in (shutil.which("kubelet"), cluster.ca, cluster.home / "tls.crt", cluster.home / "tls.key"):
            shutil.copy(path, self.home)
        texts = {"main": MAIN, "containerd.toml": CONTAINERD, "kubelet.yaml": KUBELET}
        texts |= {"cni/pods.conf": json.dumps(NETWORK), "flags": " ".join(["--hostname-override", name, *flags])}
        for file, text in texts.items():
            (self.home / file).write_text(text)
        (self.home / "image.tar").write_bytes(image())
        network = "-netdev tap,id=n,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=n".split()
        command = ["sh", ROOT / "tests/guest/boot", os.environ["BERTH_GUEST"], self.home, *network]
        with (self.home / "console.log").open("wb") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    def power_off(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def log(self):
        return "".join(f"{log}:\n{log.read_text(errors='replace')[-3000:]}" for log in self.home.glob("*.log"))

    def until(self, condition, what=""):
        return poll(condition, what, lambda: self._process.poll() is not None and "the machine", self.log, PATIENCE, 1)

    def is_ready(self):
        status, node = self.cluster.call("GET", f"/api/v1/nodes/{self.name}")
        conditions = node["status"].get("conditions", []) if status == 200 else []
        return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
