"""A real Kubernetes control plane with the shipped role and gate, and a stand-in for the kubelets of all its nodes.

The ports are fixed, which is safe only in a network of its own: see isolate.sh.
"""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import threading
import time
from collections import Counter
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import quote

from harness import ROOT, TIMEOUT, poll

PORT = 26443
SERVER = f"https://127.0.0.1:{PORT}"
ETCD, ETCD_PEER = "http://127.0.0.1:22379", "http://127.0.0.1:22380"
PACKAGING = ROOT / "packaging" / "kubernetes"
JOB_NAME = "batch.kubernetes.io/job-name"
COMMANDS = {
    "etcd": f"""etcd --data-dir etcd --listen-client-urls {ETCD} --advertise-client-urls {ETCD}
        --listen-peer-urls {ETCD_PEER} --initial-advertise-peer-urls {ETCD_PEER}
        --initial-cluster default={ETCD_PEER}""",
    "api": f"""kube-apiserver --etcd-servers {ETCD} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
        --secure-port {PORT} --endpoint-reconciler-type none --tls-cert-file tls.crt --tls-private-key-file tls.key
        --token-auth-file tokens.csv --client-ca-file ca.crt --authorization-mode RBAC
        --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer {SERVER} --service-account-key-file sa.key
        --service-account-signing-key-file sa.key --enable-priority-and-fairness=false --profiling=false
        --disable-admission-plugins TaintNodesByCondition,ServiceAccount""",
    "controller": """kube-controller-manager --kubeconfig admin.kubeconfig --secure-port 0 --leader-elect=false
        --controllers job,garbagecollector,ttl-after-finished --kube-api-qps 200 --kube-api-burst 400""",
    "scheduler": "kube-scheduler --kubeconfig admin.kubeconfig --secure-port 0 --leader-elect=false",
}


def job(name, queue="main", requests=None, pods=1, label="berth/queue", annotations=None, pod=None, **spec):
    """A suspended Job of `pods` pods that run at once. `pod` adds to the pod's spec, and `spec` to the Job's."""
    requests = {resource: str(amount) for resource, amount in (requests or {"cpu": 1}).items()}
    container = {"name": "main", "image": "busybox", "resources": {"requests": requests, "limits": requests}}
    template = {"spec": {"restartPolicy": "Never", "containers": [container], **(pod or {})}}
    metadata = {"name": name, "labels": {label: queue} if label else {}, "annotations": annotations or {}}
    spec = {"suspend": True, "parallelism": pods, "completions": pods, "backoffLimit": 0, "template": template, **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def job_path(name="", namespace="default"):
    return f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}".rstrip("/")


def pod_path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def job_of(pod):
    return pod["metadata"].get("labels", {}).get(JOB_NAME)


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


class Kubernetes:
    """Runs inside a `with`. Its users are admin, berth (the shipped service account) and alice, who may edit Jobs."""

    def __init__(self, home, api_flags=(), stand_in=True):
        self.home = home
        self.ca = home / "ca.crt"
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", "alice")}
        self.kubelet = Kubelet(self)
        self._stand_in = stand_in
        self.flags = {"api": list(api_flags)}
        self._processes = {}

    def __enter__(self):
        try:
            self._boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.kubelet.stop()
        finally:
            for name in reversed(list(self._processes)):
                self.kill(name)

    def _boot(self):
        self.start("etcd")
        self._openssl(*"ecparam -name prime256v1 -genkey -noout -out sa.key".split())
        self._issue("ca", "/CN=test-ca")
        self._issue("tls", "/CN=test-api", "-addext", "subjectAltName=IP:127.0.0.1")
        self._tls = ssl.create_default_context(cafile=self.ca)
        rows = f"{self.tokens['admin']},admin,1,system:masters\n{self.tokens['alice']},alice,2\n"
        (self.home / "tokens.csv").write_text(rows)
        self.kubeconfig("admin")
        self.start("api")
        self.start("controller")
        self.start("scheduler")
        self.kubectl("create", "--validate=false", "-f", PACKAGING)
        self._let_alice_edit_jobs()
        account = "/api/v1/namespaces/berth-system/serviceaccounts/berth"
        self.tokens["berth"] = self.post(f"{account}/token", {"spec": {"expirationSeconds": 86400}})["status"]["token"]
        self._until_gated()
        if self._stand_in:
            self.kubelet.start()

    def _let_alice_edit_jobs(self):
        rbac, metadata = "/apis/rbac.authorization.k8s.io/v1", {"name": "alice"}
        rules = [
            {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["*"]},
            {"apiGroups": [""], "resources": ["pods", "events"], "verbs": ["get", "list", "watch"]},
        ]
        self.post(f"{rbac}/clusterroles", {"metadata": metadata, "rules": rules})
        binding = {"roleRef": {"kind": "ClusterRole", **metadata}, "subjects": [{"kind": "User", **metadata}]}
        self.post(f"{rbac}/clusterrolebindings", {"metadata": metadata, **binding})

    def _until_gated(self):
        probe = job("probe", suspend=False)
        self.until(lambda: self.call("POST", job_path() + "?dryRun=All", probe, "alice")[0] == 422, "the gate")

    def _openssl(self, *args):
        subprocess.run(["openssl", *args], cwd=self.home, check=True, capture_output=True, timeout=TIMEOUT)

    def _issue(self, name, subject, *options):
        command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout {name}.key"
        if name != "ca":
            command += " -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
        self._openssl(*command.split(), "-out", f"{name}.crt", "-subj", subject, *options)
        return self.home / f"{name}.crt", self.home / f"{name}.key"

    def certificate(self, user="berth"):
        """The paths of a new client certificate and of its key."""
        return self._issue(f"client-{user}", f"/CN={user}")

    def kubeconfig(self, user="berth", credentials=None, cluster=None):
        """Writes a kubeconfig, and returns its path. The two dicts replace its entries `user` and `cluster`."""
        cluster = cluster or {"server": SERVER, "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": credentials or {"token": self.tokens[user]}}],
        }
        path, draft = self.home / f"{user}.kubeconfig", self.home / "draft"
        draft.write_text(json.dumps(config, indent=1))
        draft.replace(path)  # A server may be reading it.
        return str(path)

    def start(self, name, command=None):
        """Starts etcd, api, controller, scheduler or a further server. For api, returns once it is ready."""
        assert name not in self._processes
        # Go's collector would otherwise take much of the start-up time.
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "GOGC": "400"}
        with (self.home / f"{name}.log").open("ab") as log:
            command = (command or COMMANDS[name]).split() + self.flags.get(name, [])
            self._processes[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.home, env=env
            )
        if name == "api":
            self.until(self._is_ready, "the API server")
            if "berth" in self.tokens:
                self._until_gated()

    def kill(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def restart(self, name):
        self.kill(name)
        self.start(name)

    def _is_ready(self):
        try:
            return self.call("GET", "/readyz")[0] == 200 and self.call("GET", "/api/v1/namespaces/default")[0] == 200
        except (OSError, HTTPException):
            return False

    def _dead(self):
        dead = [name for name, process in self._processes.items() if process.poll() is not None]
        return dead or self.kubelet.failure

    def log(self):
        ends = {name: (self.home / f"{name}.log").read_text(errors="replace")[-2000:] for name in self._processes}
        return "".join(f"{self.home}/{name}.log:\n{end}" for name, end in ends.items())

    def until(self, condition, what=""):
        return poll(condition, what, self._dead, self.log, patience=2 * TIMEOUT, longest_pause=0.2)

    def call(self, method, path, body=None, user="admin"):
        """Returns (status, body). A PATCH is a merge patch."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.tokens[user]}", "Content-Type": kind}
        connection = HTTPSConnection("127.0.0.1", PORT, timeout=TIMEOUT, context=self._tls)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read().decode()
            return reply.status, json.loads(text) if reply.getheader("Content-Type") == "application/json" else text
        finally:
            connection.close()

    def _must(self, method, path, body, user):
        status, reply = self.call(method, path, body, user)
        assert 200 <= status < 300, f"{method} {path}: {status} {reply}"
        return reply

    def get(self, path, user="admin"):
        return self._must("GET", path, None, user)

    def post(self, path, body, user="admin"):
        return self._must("POST", path, body, user)

    def patch(self, path, body, user="admin"):
        return self._must("PATCH", path, body, user)

    def delete(self, path, user="admin"):
        return self._must("DELETE", path, {"propagationPolicy": "Background"}, user)

    def kubectl(self, *args, user="admin", stdin="", check=True):
        program = Path(shutil.which("kube-apiserver")).with_name("kubectl")  # The machine's may be of any version.
        command = [program, "--kubeconfig", self.kubeconfig(user), "--cache-dir", self.home / "cache", *args]
        stdin = stdin if isinstance(stdin, str) else json.dumps(stdin)
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, env=env, timeout=TIMEOUT)
        assert result.returncode == 0 or not check, f"kubectl {args}:\n{result.stderr}"
        return result

    def add_namespace(self, name):
        self.post("/api/v1/namespaces", {"metadata": {"name": name}})

    def add_node(self, name, capacity=None, labels=None, **spec):
        capacity = {"cpu": 8, "memory": "32Gi", "pods": 110, **(capacity or {})}
        status = {
            "capacity": {resource: str(amount) for resource, amount in capacity.items()},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
        return self.post("/api/v1/nodes", {"metadata": metadata, "spec": spec, "status": status})

    def set_ready(self, node, status):
        """`status` is "True", "False" or "Unknown"."""
        self.patch(f"/api/v1/nodes/{node}/status", {"status": {"conditions": [{"type": "Ready", "status": status}]}})

    def create(self, manifest, user="alice", namespace="default"):
        return self.post(job_path("", namespace), manifest, user)

    def job(self, name, namespace="default"):
        """The Job, or None."""
        status, reply = self.call("GET", job_path(name, namespace))
        assert status in (200, 404), reply
        return reply if status == 200 else None

    def jobs(self):
        return self.get("/apis/batch/v1/jobs")["items"]

    def pods(self, job=None):
        return self.get("/api/v1/pods" + (f"?labelSelector={quote(f'{JOB_NAME}={job}')}" if job else ""))["items"]

    def services(self):
        return self.get("/api/v1/services?fieldSelector=metadata.name!%3Dkubernetes")["items"]

    def running(self, job):
        """The Job's pods that run and are not being deleted."""
        pods = (pod for pod in self.pods(job) if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in pods if pod["status"]["phase"] == "Running"]

    def until_running(self, job, count=1):
        return self.until(lambda: len(pods := self.running(job)) == count and pods, f"{count} pods of {job} to run")

    def evict(self, pod):
        """As `kubectl drain` does."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
        self.post(f"{pod_path(pod)}/eviction", eviction)

    def events(self, name):
        """The messages of the events about an object, as `kubectl describe` shows them."""
        events = self.get(f"/api/v1/events?fieldSelector=involvedObject.name={name}")["items"]
        return [event["message"] for event in events]

    def reset(self):
        """Removes all Jobs, pods and Nodes, and what the kubelet was told. Stop the host first."""

        def is_empty():
            paths = [job_path(each["metadata"]["name"], each["metadata"]["namespace"]) for each in self.jobs()]
            paths += map(pod_path, self.pods())
            for path in paths:
                self.call("PATCH", path, {"metadata": {"finalizers": None}})
                self.call("DELETE", path, {"propagationPolicy": "Background", "gracePeriodSeconds": 0})
            return not paths

        for name in COMMANDS:
            if name not in self._processes:
                self.start(name)
        self.until(is_empty, "all Jobs and pods to go")
        self.delete("/api/v1/nodes")
        self.delete("/api/v1/namespaces/default/events")
        self.delete("/api/v1/namespaces/default/limitranges")
        self.kubelet.forget()


class Kubelet:
    """Runs no container. It marks bound pods running and ready, and removes terminating ones, unless told not to.

    `hold_start` and `hold_stop` are sets of the names of Jobs (or of pods without one), in which "*" stands for all.
    `started` counts the pods that it has started by the same names, each before the cluster shows it running.
    """

    def __init__(self, cluster):
        self.cluster = cluster
        self.hold_start, self.hold_stop = set(), set()
        self.started = Counter()
        self.failure = None
        self._seen = set()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self):
        self._thread.start()

    def stop(self):
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        assert self.failure is None, self.failure

    def forget(self):
        with self._lock:
            for told in (self.hold_start, self.hold_stop, self.started):
                told.clear()

    def finish(self, job, code=0, count=1):
        """Waits until `count` pods of the Job run, and ends them with the exit code."""
        for pod in self.cluster.until_running(job, count):
            self.end(pod, code)

    def end(self, pod, code):
        self.cluster.patch(f"{pod_path(pod)}/status", self._ended(pod, code))

    def _run(self):
        while not self._stopping.wait(0.15):
            try:
                with self._lock:
                    status, pods = self.cluster.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName!%3D")
                    for pod in pods["items"] if status == 200 else []:
                        self._tend(pod)
            except (OSError, HTTPException):
                pass  # The test has killed the API server.
            except Exception as error:
                self.failure = f"the stand-in kubelet failed: {error!r}"
                return

    def _tend(self, pod):
        """A call that fails, because the pod has changed or gone, is decided again in the next pass."""
        metadata, path = pod["metadata"], pod_path(pod)
        name = job_of(pod) or metadata["name"]
        unchanged = {"metadata": {"resourceVersion": metadata["resourceVersion"]}}
        if "deletionTimestamp" in metadata:
            if self.hold_stop & {name, "*"}:
                return
            if not has_ended(pod):
                self.cluster.call("PATCH", f"{path}/status", {**unchanged, **self._ended(pod, 143)})
            self.cluster.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}})
        elif pod["status"]["phase"] == "Pending" and not self.hold_start & {name, "*"}:
            self.started[name] += metadata["uid"] not in self._seen
            self._seen.add(metadata["uid"])
            self.cluster.call("PATCH", f"{path}/status", {**unchanged, **self._status(pod, "Running", {"running": {}})})

    def _ended(self, pod, code):
        state = {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}
        return self._status(pod, "Failed" if code else "Succeeded", state)

    @staticmethod
    def _status(pod, phase, state):
        ready = phase == "Running"
        containers = [
            {"name": each["name"], "image": each["image"], "ready": ready, "state": state}
            for each in pod["spec"]["containers"]
        ]
        conditions = [each for each in pod["status"].get("conditions", []) if each["type"] != "Ready"]
        conditions.append({"type": "Ready", "status": str(ready)})
        start = pod["status"].get("startTime", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
        status = {"phase": phase, "startTime": start, "conditions": conditions, "containerStatuses": containers}
        return {"status": status}
