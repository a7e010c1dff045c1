"""Where the host finds AWS credentials, and how it renews them. Every endpoint is the test's own fake."""

import json
import math
import os
import shlex
import time

import pytest

from cloud import BLOCK, block
from fake_ec2.roles import FakeEC2WithRoles

ROLE = "arn:aws:iam::123456789012:role/berth"
POLL = "DescribeCapacityReservations"


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = hidden/{name}\n"


class Account:
    """A host that has no credentials yet, and a block to ask EC2 about."""

    def __init__(self, berth, cloud):
        cloud.ec2.close()
        self.ec2 = cloud.ec2 = FakeEC2WithRoles()
        self.berth, self.cloud, self.env = berth, cloud, berth.env
        self.env.update(self.ec2.environment(), HOME=str(berth.tmp))
        del self.env["AWS_ACCESS_KEY_ID"], self.env["AWS_SECRET_ACCESS_KEY"]
        for name in ("FILE", "CONFIG", "OTHER", "PROCESS"):
            self.ec2.credentials.add(name, f"hidden/{name}")
        self.ec2.block(BLOCK)

    def files(self, credentials="", config=""):
        self.berth.write(".aws/credentials", credentials)
        self.berth.write(".aws/config", config)

    def process(self, script):
        """The setting that runs a shell script."""
        return f"credential_process = sh {shlex.quote(self.berth.write('my tools/keys.sh', script))} 'two words'\n"

    def use(self, source):
        if source == "metadata":
            self.env["AWS_EC2_METADATA_DISABLED"] = "false"
        elif source == "container":
            self.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = self.ec2.container_url
        elif source == "web-identity":
            token = self.berth.write("token", self.ec2.credentials.web_identity_token + "\n")
            self.env.update(AWS_WEB_IDENTITY_TOKEN_FILE=token, AWS_ROLE_ARN=ROLE)
        else:
            self.files(f"[base]\n{keys('FILE')}", f"[default]\nrole_arn = {ROLE}\nsource_profile = base\n")

    def serve(self, **options):
        self.cloud.serve([block()], **options)

    def signers(self):
        """The keys of the polls that EC2 has accepted, in order of first use."""
        return list(dict.fromkeys(call.key for call in self.ec2.calls(POLL) if call.key))

    def signer(self, **options):
        self.serve(**options)
        return self.ec2.credentials.keys[self.berth.until(self.signers, "a signed call")[0]]

    def fails_with(self, text):
        self.serve()
        self.berth.until(lambda: text in self.berth.log(), repr(text))
        assert not self.ec2.calls(POLL)
        self.assert_no_secret_is_out()

    def assert_no_secret_is_out(self):
        events = repr(self.berth.history())
        self.berth.stop()
        stored = [path.read_text(errors="replace") for path in self.berth.state_dir.rglob("*") if path.is_file()]
        for text in [self.berth.log(), events, *stored]:
            for secret in ("hidden/", "temporary/secret", "session/token", self.ec2.credentials.web_identity_token):
                assert secret not in text


@pytest.fixture
def account(berth, cloud):
    return Account(berth, cloud)


def printing(**fields):
    fields = {"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "hidden/PROCESS", **fields}
    return f"echo {shlex.quote(json.dumps(fields))}\n"


def test_the_environment_comes_first(account):
    account.ec2.credentials.add("ENV", "hidden/ENV", "session/token+env=")
    account.files(f"[default]\n{keys('FILE')}")
    account.env.update(
        AWS_ACCESS_KEY_ID="ENV", AWS_SECRET_ACCESS_KEY="hidden/ENV", AWS_SESSION_TOKEN="session/token+env="
    )
    assert account.signer().id == "ENV"


@pytest.mark.parametrize("first", ["FILE", "PROCESS", "CONFIG"])
def test_the_credentials_file_beats_the_process_which_beats_the_config_file(account, first):
    process = account.process(f'[ "$1" = "two words" ] && {printing()}') if first != "CONFIG" else ""
    account.files(f"[default]\n{keys('FILE')}" if first == "FILE" else "", f"[default]\n{keys('CONFIG')}{process}")
    account.use("container")
    assert account.signer().id == first
    assert not account.ec2.calls("container")


def test_a_named_profile_is_read_as_an_editor_saves_it_and_gives_the_region(account):
    text = (
        f"\ufeff; keys\n[default]\n{keys('CONFIG')}\n[profile lab] # ours\nRegion={account.ec2.region}  \n"
        f"s3 =\n  region = elsewhere\n  aws_session_token = other\n{keys('OTHER')}"
    )
    account.env.update(AWS_PROFILE="lab", AWS_CONFIG_FILE=account.berth.write("aws.ini", text.replace("\n", "\r\n")))
    del account.env["AWS_REGION"]
    assert account.signer(fleet={"region": None}, blocks={"region": None}).id == "OTHER"


def test_a_chain_of_roles_is_assumed_from_the_source_profile(account):
    account.files(
        f"[base]\n{keys('FILE')}",
        f"[default]\nrole_arn = {ROLE}\nsource_profile = hop\nexternal_id = a b\nrole_session_name = nightly\n"
        f"[profile hop]\nrole_arn = {ROLE}-hop\nsource_profile = base\n",
    )
    assert account.signer().source == "role"
    calls = {(key[:4], p["RoleArn"], p["RoleSessionName"], p.get("ExternalId")) for key, p in account.ec2.assumed}
    assert calls == {("FILE", f"{ROLE}-hop", "berth", None), ("TEMP", ROLE, "nightly", "a b")}


def test_a_role_is_assumed_with_the_instances_own_credentials(account):
    account.use("metadata")
    account.files(config=f"[default]\nrole_arn = {ROLE}\ncredential_source = Ec2InstanceMetadata\n")
    assert account.signer().source == "role"
    assert {account.ec2.credentials.keys[key].source for key, _ in account.ec2.assumed} == {"metadata"}


def test_a_web_identity_beats_the_credentials_file_and_uses_the_sts_endpoint(account):
    account.files(f"[default]\n{keys('FILE')}")
    account.use("web-identity")
    with FakeEC2WithRoles() as sts:
        sts.credentials = account.ec2.credentials
        account.env["AWS_ENDPOINT_URL_STS"] = sts.url
        assert account.signer().source == "web-identity"
        account.berth.stop()
        assert {call.params["RoleArn"] for call in sts.calls()} == {ROLE}
    assert not account.ec2.calls("AssumeRoleWithWebIdentity")


@pytest.mark.parametrize("in_file", [False, True])
def test_the_container_endpoint_gets_its_token_and_beats_the_metadata_service(account, in_file):
    account.use("container")
    account.use("metadata")
    account.ec2.credentials.container_token = "Bearer pod"
    account.env["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "stale" if in_file else "Bearer pod"
    if in_file:
        account.env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = account.berth.write("token", "Bearer pod\n")
    assert account.signer().source == "container"
    assert not account.ec2.calls("metadata")


def test_the_metadata_service_is_never_asked_through_a_proxy(account):
    account.use("metadata")
    with FakeEC2WithRoles() as proxy:
        account.env.update(http_proxy=proxy.url, no_proxy="", NO_PROXY="")
        account.serve()
        account.berth.until(lambda: account.ec2.credentials.issued, "keys from the metadata service")
        account.berth.stop()


@pytest.mark.parametrize("source", ["metadata", "container", "web-identity", "role"])
def test_keys_are_renewed_before_they_expire(account, source):
    account.ec2.credentials.lifetime = 10  # Renewal comes halfway, which leaves a slow machine some seconds.
    account.use(source)
    first = account.signer()
    account.ec2.credentials.lifetime = 3600
    account.berth.until(lambda: len(account.signers()) > 1, "new keys")
    assert first.source == source
    assert not [call.error for call in account.ec2.calls(POLL) if call.error]
    account.assert_no_secret_is_out()


def test_lasting_keys_are_asked_for_once_by_each_plugin(account):
    account.use("container")
    account.serve()
    account.cloud.until_polled(10, POLL)
    assert len(account.ec2.calls("container")) <= 2


def test_valid_keys_stay_in_use_while_a_renewal_hangs(account):
    account.ec2.credentials.lifetime = 16
    account.use("container")
    first = account.signer()
    account.berth.until(lambda: len(account.ec2.credentials.issued) >= 2, "both plugins to have keys")
    account.ec2.hold_reply("container", times=math.inf)
    account.berth.until(lambda: len(account.ec2.calls("container")) >= 4, "both plugins to renew")
    assert time.time() < first.expires
    account.cloud.until_polled(3, POLL)
    assert account.signers() == [first.id]


def test_keys_that_ec2_refuses_are_replaced(account):
    account.use("metadata")
    account.signer()
    account.ec2.credentials.expire()
    account.berth.until(lambda: len(account.signers()) > 1, "new keys")


def test_credentials_that_appear_later_are_found(account):
    account.serve()
    account.berth.until(lambda: "no AWS credentials" in account.berth.log(), "the complaint")
    assert not account.ec2.calls()
    account.files(f"[default]\n{keys('FILE')}")
    assert account.berth.until(account.signers, "a signed call") == ["FILE"]


def test_stopping_ends_a_credential_process_that_hangs(account):
    pids = account.berth.tmp / "pids"
    account.files(config="[default]\n" + account.process(f"echo $$ >> {shlex.quote(str(pids))}; exec sleep 600"))
    account.serve()
    account.berth.until(lambda: pids.exists() and pids.read_text(), "the process to start")
    account.berth.stop()
    assert not [pid for pid in pids.read_text().split() if os.path.exists(f"/proc/{pid}")]


@pytest.mark.parametrize(
    "config, error",
    [
        ("sso_session = work\n", "credential_process = aws configure export-credentials --profile default"),
        ("aws_access_key_id = FILE\n", 'profile "default" gives no secret access key'),
        ("hidden/FILE\n", ".aws/config: expected only [profile] headings"),
        (f"role_arn = {ROLE}\n", "role_arn needs either source_profile or credential_source"),
        (f"role_arn = {ROLE}\nsource_profile = default\n", "source_profile forms a loop"),
        (f"role_arn = {ROLE}\nsource_profile = gone\n", 'source_profile "gone" has no credentials'),
        (
            f"role_arn = {ROLE}\nsource_profile = default\n{keys('UNKNOWN')}aws_session_token = session/token\n",
            "refused: SignatureDoesNotMatch",
        ),
    ],
)
def test_a_faulty_profile_is_named_and_no_later_source_stands_in(account, config, error):
    account.files(config="[default]\n" + config)
    account.use("metadata")
    account.fails_with(error)
    assert not account.ec2.calls("metadata")


@pytest.mark.parametrize(
    "script, error",
    [
        ("echo hidden/out; echo hidden/err >&2; exit 3", "exited with 3"),
        ("echo hidden/out", "something other than a JSON object"),
        ("yes hidden/out", "wrote over 1 MiB"),
        (printing(Version=2), 'must give "Version": 1'),
        (printing(Expiration="2020-01-01T00:00:00Z"), "expired at 2020-01-01"),
        (printing(SessionToken="a\x01b"), "control character"),
    ],
)
def test_a_faulty_process_is_reported_without_its_output(account, script, error):
    account.files(config="[default]\n" + account.process(script))
    account.fails_with(error)


def test_a_profile_that_logs_in_never_falls_to_the_instances_role(account):
    account.use("metadata")
    account.files(config="[default]\nlogin_session = arn:aws:iam::123456789012:user/alice\n")
    account.fails_with("uses `aws login`")
    assert not account.ec2.calls("metadata")


def test_keys_that_the_metadata_service_gives_past_their_date_are_used(account):
    account.use("metadata")
    account.ec2.credentials.overdue = True
    assert account.signer().source == "metadata"
    account.cloud.until_polled(5, POLL)
    assert len(account.signers()) == 1


def test_an_unknown_profile_is_an_error(account):
    account.env["AWS_PROFILE"] = "lab"
    account.fails_with('profile "lab" is in neither')


def test_a_container_endpoint_in_the_clear_must_be_a_known_address(account):
    # This name of the fake is not on the list, so the test reaches nothing else even if the check is broken.
    account.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = account.ec2.container_url.replace("127.0.0.1", "0.0.0.0")
    account.fails_with("AWS_CONTAINER_CREDENTIALS_FULL_URI must be")
    assert not account.ec2.calls()
