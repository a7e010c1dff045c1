"""The Helm chart, on a real API server. No pod runs: the tests start a host as the pod's template says."""

import json
import os
import shutil
import subprocess
from http.client import HTTPConnection

import pytest
import yaml
from harness import ROOT, TIMEOUT
from kubernetes import PACKAGING, PORT, job, job_path
from postgres import PASSWORD, until_follows, until_leads

CHART = ROOT / "packaging/helm/berth"
IMAGE = {"image": {"repository": "registry.invalid/berth"}}
DATABASE = {"address": "postgresql://berth@127.0.0.1:5432/berth", "passwordSecret": "db"}
NAMESPACE = "batch"
SET = f"/apis/apps/v1/namespaces/{NAMESPACE}/statefulsets/berth"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
EVERY_OPTION = {
    "image": {**IMAGE["image"], "tag": "7", "pullSecrets": ["registry"]},
    "config": 'import = ["queues.yaml"];',
    "files": {"queues.yaml": (ROOT / "examples/demo/queues.yaml").read_text()},
    "plugins": {"exec-kubernetes": {"page_size": 1000, "ready_timeout": "1h"}},
    "dashboard": {"port": 9000, "hosts": ["berth.example"]},
    "replicas": 3,
    "postgresql": DATABASE,
    "impersonate": ["ann", "bob"],
    "env": [{"name": "BERTH_LOG_FORMAT", "value": "json"}],
    "nodeSelector": {"role": "system"},
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "priorityClassName": "system-cluster-critical",
}


def helm(home, *args, values=None, check=True):
    command = [os.environ["BERTH_HELM"], *args, *([] if values is None else ["--values", "-"])]
    result = subprocess.run(command, input=json.dumps({**IMAGE, **(values or {})}), env={"HOME": str(home)},
                            capture_output=True, text=True, timeout=TIMEOUT)
    assert (result.returncode == 0) == check, result.stdout + result.stderr
    return result.stdout if check else result.stderr


def by_name(texts):
    return {(each["kind"], each["metadata"]["name"]): each for text in texts for each in yaml.safe_load_all(text)}


def render(home, values, chart=CHART):
    return by_name([helm(home, "template", "berth", chart, "-n", "berth-system", values=values)])


def container(hosts):
    return hosts["spec"]["template"]["spec"]["containers"][0]


def mount(berth, config, hosts):
    """Writes the ConfigMap's files, and returns the arguments of the pod's `berth serve`."""
    for name, text in config["data"].items():
        berth.write(f"etc/berth/{name}", text)
    command, *args = container(hosts)["args"]
    assert command == "serve"
    return [arg.lstrip("/") for arg in args]


def service_account(berth, cluster, token):
    """Gives the host what the kubelet would, and returns the values that say where that is."""
    folder = os.path.dirname(berth.write("account/token", token))
    shutil.copy(cluster.ca, folder)
    berth.env.update(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=str(PORT))
    return {"plugins": {"exec-kubernetes": {"service_account_dir": folder}}}


def is_alive(berth, hosts):
    commands = (container(hosts)[probe]["exec"]["command"] for probe in ("startupProbe", "livenessProbe"))
    return all(berth.run(*command[1:], check=False).returncode == 0 for command in commands)


def is_ready(hosts, name="127.0.0.1"):
    probe = container(hosts)["readinessProbe"]["httpGet"]
    [port] = [each["containerPort"] for each in container(hosts)["ports"] if each["name"] == probe["port"]]
    connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
    try:
        connection.request("GET", probe["path"], headers={"Host": f"{name}:{port}"})
        return connection.getresponse().status == 200
    except ConnectionError:
        return False
    finally:
        connection.close()


@pytest.mark.parametrize("values", [{}, EVERY_OPTION], ids=["defaults", "every-option"])
def test_the_chart_passes_lint_and_its_berth_cfg_passes_check(berth, values):
    helm(berth.tmp, "lint", "--strict", CHART, values=values)
    objects = render(berth.tmp, values)
    berth.run("check", *mount(berth, objects["ConfigMap", "berth"], objects["StatefulSet", "berth"]))


def test_a_packed_chart_has_the_programs_version_and_the_shipped_role_and_gates(berth):
    helm(berth.tmp, "package", CHART, "--destination", berth.tmp)
    version = berth.run("--version").stdout.split()[-1]
    objects = render(berth.tmp, {"impersonate": ["alice"]}, berth.tmp / f"berth-{version}.tgz")
    assert container(objects["StatefulSet", "berth"])["image"] == f"registry.invalid/berth:{version}"
    shipped = by_name(path.read_text() for path in PACKAGING.rglob("*.yaml"))
    del shipped["Namespace", "berth-system"]
    for kind in ("ConfigMap", "Service", "StatefulSet"):
        del objects[kind, "berth"]
    assert objects == shipped


@pytest.mark.parametrize("values, words", [
    ({"image": {}}, "no image is published"),
    ({"replica": 2}, "'replica' not allowed"),
    ({"replicas": 2}, "set postgresql.address"),
    ({"postgresql": {"address": "host=db"}}, "write it like postgresql://"),
    ({"postgresql": {"address": "postgresql://berth:hunter2@db/berth"}}, "put it in a Secret"),
    ({"postgresql": {"address": "postgresql://db/berth?password=hunter2"}}, "put it in a Secret"),
    ({"postgresql": {"passwordSecret": "db"}}, "no database"),
    ({"files": {"berth.cfg": ""}}, "give its text in config"),
    ({"plugins": {"web": {"listen": "127.0.0.1:1"}}}, "set dashboard.port"),
])
def test_wrong_values_are_refused(tmp_path, values, words):
    error = helm(tmp_path, "template", "berth", CHART, values=values, check=False)
    assert words in error and "hunter2" not in error


def test_only_the_leader_is_ready_and_a_follower_stays_alive(hosts, cluster):
    sets = []
    for port in (8471, 8472):  # They share a network here.
        host = hosts.add()
        del host.env["PGPASSWORD"]
        values = {"replicas": 2, "postgresql": {**DATABASE, "address": hosts.server.address(hosts.database)},
                  "dashboard": {"port": port}, **service_account(host, cluster, cluster.tokens["berth"])}
        objects = render(host.tmp, values)
        sets.append(objects["StatefulSet", "berth"])
        from_secret = {"secretKeyRef": {"name": "db", "key": "password"}}
        [name] = [each["name"] for each in container(sets[-1])["env"] if each.get("valueFrom") == from_secret]
        host.env[name] = PASSWORD
        host.serve(*mount(host, objects["ConfigMap", "berth"], sets[-1]))
    first, second = hosts.all
    until_follows(second)
    first.until(lambda: is_ready(sets[0]), "the leader to be ready")
    assert is_alive(second, sets[1]) and not is_ready(sets[1])
    first.stop()
    until_leads(second)
    second.until(lambda: is_ready(sets[1]), "the new leader to be ready")


@pytest.fixture
def release(cluster):
    """Runs Helm on a cluster that has nothing of Berth's, in a namespace that takes only restricted pods."""
    cluster.kubectl("delete", "--wait=false", "-f", PACKAGING)
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.post("/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": labels}})
    where = "--kubeconfig", cluster.kubeconfig("admin"), "--namespace", NAMESPACE
    return lambda *args, **options: helm(cluster.home, *args, *where, **options)


def check_pod_is_accepted(cluster):
    template = cluster.get(SET)["spec"]["template"]
    template["spec"]["volumes"].append({"name": "state", "persistentVolumeClaim": {"claimName": "state-berth-0"}})
    cluster.post(f"{CORE}/pods?dryRun=All", {**template, "metadata": {**template["metadata"], "name": "berth-0"}})


# This one is last, since it takes the shipped role out of the cluster.
def test_a_release_installs_admits_a_job_upgrades_and_uninstalls(berth, cluster, release):
    values = service_account(berth, cluster, "")
    release("install", "berth", CHART, values=values)
    check_pod_is_accepted(cluster)
    hosts = cluster.get(SET)
    assert cluster.get(f"{CORE}/services/berth")["spec"]["selector"] == hosts["spec"]["template"]["metadata"]["labels"]
    account = f"{CORE}/serviceaccounts/{hosts['spec']['template']['spec']['serviceAccountName']}"
    service_account(berth, cluster, cluster.post(f"{account}/token", {"spec": {}})["status"]["token"])
    probe = job("eager", "default", suspend=False)
    cluster.until(lambda: cluster.call("POST", job_path() + "?dryRun=All", probe, "alice")[0] == 422, "the gate")

    cluster.add_node("n1")
    berth.serve(*mount(berth, cluster.get(f"{CORE}/configmaps/berth"), hosts))
    berth.until(lambda: is_ready(hosts, f"berth.{NAMESPACE}.svc"), "the host to be ready")
    assert is_alive(berth, hosts)
    cluster.create(job("train", "default"))
    cluster.kubelet.finish("train")
    berth.until_state(1, "succeeded")
    berth.stop()
    berth._may_have_processes = False

    release("upgrade", "berth", CHART, values=EVERY_OPTION)
    check_pod_is_accepted(cluster)
    upgraded = cluster.get(SET)["spec"]
    assert (upgraded["replicas"], upgraded["updateStrategy"]) == (3, {"type": "OnDelete"})
    assert upgraded["template"]["metadata"]["annotations"] != hosts["spec"]["template"]["metadata"]["annotations"]
    role = cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/berth-impersonate")
    assert role["rules"][0]["resourceNames"] == ["ann", "bob"]
    release("uninstall", "berth")
    assert cluster.get("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies")["items"] == []
