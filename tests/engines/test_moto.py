"""The host against moto's EC2, with signatures and IAM actions checked. `make test-engines` runs this."""

import json
import os
import re
import subprocess
import time
from email.message import Message
from http.client import HTTPConnection
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest

from cloud import on_demand, spot
from fake_ec2.signature import signature
from harness import ROOT, TIMEOUT

REGION = "us-east-1"
VERSIONS = {"ec2": "2016-11-15", "iam": "2010-05-08"}


def documented_actions():
    """moto matches no resource patterns or conditions, so of the manual's policy only the actions can be tried."""
    policy = json.loads(re.search(r"```json\n(.*?)```", (ROOT / "docs/operators/fleet.md").read_text(), re.S)[1])
    return [action for statement in policy["Statement"] for action in statement["Action"]]


class Moto:
    def __init__(self, port):
        self.address = f"127.0.0.1:{port}"
        self.admin = ("unchecked", "unchecked")
        self.admin = self.user("admin", ["*"])
        self.keys = self.user("berth", documented_actions())
        self.subnet = self.call("ec2", "DescribeSubnets").findtext(".//{*}subnetId")

    def call(self, service, action, **params):
        body = urlencode({"Action": action, "Version": VERSIONS[service], **params}).encode()
        headers = Message()
        headers["Host"] = self.address
        headers["X-Amz-Date"] = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        scope, signed = f"{headers['X-Amz-Date'][:8]}/{REGION}/{service}/aws4_request", "content-type;host;x-amz-date"
        proof = signature(self.admin[1], scope, signed, "/", headers, body)
        headers["Authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.admin[0]}/{scope}, SignedHeaders={signed}, Signature={proof}"
        )
        connection = HTTPConnection(self.address, timeout=TIMEOUT)
        try:
            connection.request("POST", "/", body, dict(headers))
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            connection.close()
        assert reply.status == 200, text
        return ElementTree.fromstring(text.strip())

    def user(self, name, actions):
        """Takes three calls, which is as many as the server leaves unchecked."""
        policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": actions, "Resource": "*"}]}
        self.call("iam", "CreateUser", UserName=name)
        self.call("iam", "PutUserPolicy", UserName=name, PolicyName=name, PolicyDocument=json.dumps(policy))
        reply = self.call("iam", "CreateAccessKey", UserName=name)
        return reply.findtext(".//{*}AccessKeyId"), reply.findtext(".//{*}SecretAccessKey")

    def states(self, pool):
        tag = {"Filter.1.Name": "tag:berth:pool", "Filter.1.Value.1": pool.name}
        instances = self.call("ec2", "DescribeInstances", **tag).iterfind(".//{*}instancesSet/{*}item")
        return [instance.findtext("{*}instanceState/{*}name") for instance in instances]

    def serve(self, cloud, pool, secret=None):
        data = {"LaunchTemplateData.ImageId": "ami-12345678", "LaunchTemplateData.InstanceType": "p5.48xlarge"}
        self.call("ec2", "CreateLaunchTemplate", LaunchTemplateName=pool.template, **data)
        cloud.berth.env.update(
            AWS_ENDPOINT_URL_EC2=f"http://{self.address}",
            AWS_ACCESS_KEY_ID=self.keys[0],
            AWS_SECRET_ACCESS_KEY=secret or self.keys[1],
        )
        cloud.serve([pool], fleet={"poll_interval": "200ms", "orphan_grace": "5m"})


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    home = tmp_path_factory.mktemp("moto")
    log = home / "log"
    env = {
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "INITIAL_NO_AUTH_ACTION_COUNT": "3",
        "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    }
    with log.open("w") as output:
        command = [os.environ["BERTH_MOTO_SERVER"], "-H", "127.0.0.1", "-p", "0"]
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env, cwd=home)
    try:
        deadline = time.monotonic() + TIMEOUT
        while not (listening := re.search(r"Running on http://127\.0\.0\.1:(\d+)\s", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield Moto(listening[1])
    finally:
        server.kill()
        server.wait()
        print(log.read_text())


@pytest.mark.parametrize(
    "kind, name, more",
    [
        (on_demand, "fleet", {}),
        (spot, "spot", {"entry": {"AllocationStrategy": "capacity-optimized"}}),
        (on_demand, "single", {"api": "run-instances"}),
    ],
)
def test_a_job_gets_a_machine_which_is_listed_and_then_terminated(moto, berth, cloud, kind, name, more):
    pool = kind(name, subnets=[moto.subnet], idle_time="100ms", **more)
    moto.serve(cloud, pool)
    [job] = berth.submit("-q", "main", "-r", "nvidia.com/gpu=8")
    berth.until_state(job, "running")
    assert moto.states(pool) == ["running"]

    berth.run("cancel", job)
    berth.until(lambda: moto.states(pool) == ["terminated"], "the idle machine to be terminated")
    berth.until(
        lambda: any(event["instance"].get("phase", "off") == "off" for event in berth.history("event.instance")),
        "the host to see that it is gone",
    )
    assert not cloud.ec2.calls()


def test_a_wrong_secret_is_refused_and_launches_nothing(moto, berth, cloud):
    pool = on_demand("refused", subnets=[moto.subnet], min_nodes=1)
    moto.serve(cloud, pool, secret="not-the-secret")
    berth.until(lambda: "AuthFailure" in berth.log(), "the refusal")
    assert moto.states(pool) == []
    assert "not-the-secret" not in berth.log()
