"""The EC2 client, as the two cloud plugins use it against the fake."""

import math
import ssl
import subprocess

import pytest
from cloud import BLOCK, GPU, block, on_demand, spot
from fake_ec2 import THROTTLED, FakeEC2, listings
from fake_ec2.wire import Refusal, document

RESERVATIONS = "DescribeCapacityReservations"
TRIES = 5


def submit(berth, *args):
    [job] = berth.submit("-q", "main", "-r", f"{GPU}=8", *args)
    return job


def events(berth, topic, key):
    return [event[key] for event in berth.history(topic) if key in event]


def until_event(berth, topic, key, condition):
    def first():
        return next((body for body in events(berth, topic, key) if condition(body)), None)

    return berth.until(first, f"a matching {topic}")


def until_problem(berth, text):
    status = until_event(berth, "event.pool.changed", "status", lambda status: text in status.get("problem", ""))
    return status["problem"]


def until_shape(berth):
    return until_event(berth, "event.pool.changed", "status", lambda status: status.get("capacity"))["capacity"]


def until_ready(berth):
    return until_event(berth, "event.instance.changed", "instance", lambda instance: instance["phase"] == "ready")


def until_calls(berth, cloud, action, count):
    berth.until(lambda: len(cloud.ec2.calls(action)) >= count, f"{count} calls of {action}")
    return cloud.ec2.calls(action)[:count]


def tokens(cloud):
    return [call.params["ClientToken"] for call in cloud.ec2.calls("launch")]


def use_metadata_keys(berth):
    del berth.env["AWS_ACCESS_KEY_ID"], berth.env["AWS_SECRET_ACCESS_KEY"]
    berth.env.update(AWS_EC2_METADATA_DISABLED="false", HOME=str(berth.tmp))


def test_listings_are_followed_to_their_last_page(berth, cloud):
    cloud.ec2.page_size = 1
    cloud.serve([spot(types=("p5.48xlarge", "p4d.24xlarge"))])
    berth.until_state(submit(berth, "--pods", "3"), "running")
    assert until_shape(berth)["cpu"] == 96000
    for action in ("DescribeInstances", "DescribeInstanceTypes"):
        assert any("NextToken" in call.params for call in cloud.ec2.calls(action))


def test_types_are_asked_for_a_hundred_at_a_time(berth, cloud):
    types = [f"x{n}.large" for n in range(130)]
    for n, name in enumerate(types):
        cloud.ec2.shape(name, 200 - n, 1024)
    cloud.serve([spot(types=types)])
    assert until_shape(berth) == {"cpu": 71000, "memory": 2**30}
    assert [call.error for call in cloud.ec2.calls("DescribeInstanceTypes")] == [None, None]


@pytest.mark.parametrize("type, gpus", [("g6f.large", 1000), ("p5.48xlarge", 8000), ("trn1.2xlarge", None)])
def test_a_fraction_of_a_gpu_is_one_device(berth, cloud, type, gpus):
    cloud.serve([spot(types=[type])])
    assert until_shape(berth).get(GPU) == gpus


def test_the_address_is_that_of_the_first_interface_of_the_first_card(berth, cloud, monkeypatch):
    describe = listings.describe_instance
    monkeypatch.setattr(listings, "describe_instance", lambda *a: {**describe(*a), "privateIpAddress": "10.3.0.1"})
    cloud.serve([spot(min_nodes=1)])
    assert until_ready(berth)["address"] == cloud.ec2.live()[0].address


def test_a_scheduled_block_takes_its_size_from_its_tag(berth, cloud):
    reservation = cloud.ec2.block(BLOCK, count=3, starts_in=3600)
    cloud.serve([block()])
    seen = until_event(berth, "event.block.changed", "block", lambda seen: seen.get("state") == "scheduled")
    assert seen["size"] == 3
    assert seen["start"] == pytest.approx(reservation.start * 1000, abs=1.5)


def test_a_throttled_launch_is_repeated_unchanged_after_growing_waits(berth, cloud):
    cloud.ec2.throttle("launch", times=3)
    cloud.serve([spot()], fleet={"backoff": "100ms"})
    berth.until_state(submit(berth), "running")
    calls = cloud.ec2.calls("launch")
    assert [call.params for call in calls] == [calls[0].params] * 4
    for earlier, later, least in zip(calls, calls[1:], (0.05, 0.1, 0.2)):
        assert later.time - earlier.time >= least
    assert len(cloud.ec2.launched()) == 1


def test_throttling_that_lasts_ends_the_launch_and_pauses_nothing(berth, cloud):
    cloud.ec2.throttle("launch", times=TRIES)
    cloud.serve([spot(), on_demand()])
    berth.until_state(submit(berth), "running")
    assert events(berth, "event.launch.ended", "code") == [THROTTLED]
    assert len(set(tokens(cloud))) == 2
    assert len(cloud.ec2.live("c-q-spot")) == 1


@pytest.mark.parametrize(
    "codes, reported",
    [
        (["InsufficientInstanceCapacity", THROTTLED, "Unsupported"], THROTTLED),
        ([THROTTLED, "VcpuLimitExceeded", "Unsupported"], "VcpuLimitExceeded"),
        (["SpotMaxPriceTooLow", "Unsupported"], "SpotMaxPriceTooLow"),
        ([], "InsufficientInstanceCapacity"),
    ],
)
def test_a_fleet_that_launched_nothing_reports_its_weightiest_error(berth, cloud, codes, reported):
    cloud.ec2.fall_short(*codes)
    cloud.serve([spot(), on_demand()])
    berth.until_state(submit(berth), "running")
    assert events(berth, "event.launch.ended", "code") == [reported]
    assert len(set(tokens(cloud))) == len(tokens(cloud)) == 2


def test_a_shortage_with_status_500_is_not_tried_again(berth, cloud):
    cloud.ec2.fail("RunInstances", "InsufficientInstanceCapacity", status=500)
    cloud.serve([spot(api="run-instances"), on_demand()])
    berth.until_state(submit(berth), "running")
    assert [call.action for call in cloud.ec2.calls("launch")] == ["RunInstances", "CreateFleet"]


def test_run_instances_keeps_to_a_burst_of_five_and_two_a_second(berth, cloud):
    cloud.serve([spot(f"r{n}", api="run-instances", min_nodes=1) for n in range(8)])
    cloud.until_live(8)
    # The first launch was planned before its token was taken, so a slow machine only widens the span.
    planned = min(launch["time"] for launch in events(berth, "event.launch.planned", "launch")) / 1000
    assert cloud.ec2.calls("RunInstances")[7].time - planned >= 1.49


@pytest.mark.parametrize("api", ["create-fleet", "run-instances"])
def test_a_lost_reply_launches_nothing_twice(berth, cloud, api):
    cloud.ec2.lose_reply("launch", times=2)
    cloud.serve([spot(api=api)])
    berth.until_state(submit(berth), "running")
    assert [call.replayed for call in until_calls(berth, cloud, "launch", 3)] == [False, True, True]
    assert len(cloud.ec2.launched()) == 1


def test_a_reply_that_never_comes_times_out(berth, cloud):
    cloud.ec2.hold_reply("DescribeInstanceTypes")
    cloud.serve([spot()], fleet={"request_timeout": "500ms"})
    assert until_shape(berth)[GPU] == 8000
    assert len(cloud.ec2.calls("DescribeInstanceTypes")) >= 2


@pytest.mark.parametrize("code, times", [(THROTTLED, TRIES - 1), ("AuthFailure", 2)])
def test_a_refusal_at_the_door_says_nothing_about_a_lost_reply(berth, cloud, code, times):
    cloud.ec2.listing_lag = math.inf
    cloud.ec2.lose_reply("launch")
    cloud.ec2.fail("launch", code, times=times)
    cloud.serve([spot(min_nodes=1)])
    assert berth.until(lambda: events(berth, "event.launch.ended", "launched")) == [1]
    assert len(set(tokens(cloud))) == 1
    assert len(cloud.ec2.launched()) == 1


BAD_REPLIES = {
    "html": (502, "<html><body><hr>Bad Gateway</body></html>", "status 502"),
    "empty": (200, "", "no element found"),
    "cut": (200, "<DescribeInstanceTypesResponse><instanceTypeSet>", "no element found"),
    "other": (200, "<ListAllMyBucketsResult/>", "another document"),
    "entities": (200, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "document type"),
    "deep": (200, "<a>" * 100000, "more than 32 levels"),
    "nameless": (200, document("DescribeInstanceTypes", {"instanceTypeSet": [{}]}), "no valid instanceType"),
}


@pytest.mark.parametrize("name", BAD_REPLIES)
def test_a_reply_that_is_not_ec2s_is_reported_and_outlived(berth, cloud, name):
    status, text, complaint = BAD_REPLIES[name]
    cloud.ec2.garble("DescribeInstanceTypes", times=math.inf, status=status, text=text)
    cloud.serve([spot()])
    assert "DescribeInstanceTypes" in until_problem(berth, complaint)
    cloud.ec2.heal()
    berth.until_state(submit(berth), "running")


def test_an_unknown_id_does_not_keep_the_others_from_being_terminated(berth, cloud):
    cloud.serve([spot(idle_time="50ms")])
    job = submit(berth, "--pods", "4")
    berth.until_state(job, "running")
    hidden = cloud.ec2.live()[1]
    cloud.ec2.hide(hidden.id)
    berth.run("cancel", job)
    assert cloud.until_live(1) == [hidden]


def test_requests_are_signed_with_the_session_token_for_the_region(berth, cloud):
    cloud.ec2.region = "eu-north-1"
    cloud.ec2.credentials.add("KEY", "se:cr/et+%41", "token/+=" * 500)
    berth.env.update(AWS_ACCESS_KEY_ID="KEY", AWS_SECRET_ACCESS_KEY="se:cr/et+%41", AWS_SESSION_TOKEN="token/+=" * 500)
    cloud.serve([spot()])
    berth.until_state(submit(berth), "running")
    assert {(call.key, call.error) for call in cloud.ec2.calls()} == {("KEY", None)}


def test_a_wrong_secret_is_reported(berth, cloud):
    berth.env["AWS_SECRET_ACCESS_KEY"] = "mistaken"
    cloud.serve([spot()])
    until_problem(berth, "The signature does not match")
    assert {call.error for call in cloud.ec2.calls()} == {"AuthFailure"}


def test_keys_that_ec2_calls_expired_are_renewed_at_once(berth, cloud):
    use_metadata_keys(berth)
    cloud.serve([spot()])
    berth.until_state(submit(berth), "running")
    cloud.ec2.credentials.expire()
    berth.until_state(submit(berth), "running")
    assert "RequestExpired" in [call.error for call in cloud.ec2.calls()]
    assert not any(status.get("problem") for status in events(berth, "event.pool.changed", "status"))


def test_no_credential_reaches_the_log_the_events_or_the_journal(berth, cloud):
    keys = ["THEACCESSKEY", "the/secret+key", "the/session+token=="]
    cloud.ec2.credentials.add(*keys)
    berth.env.update(zip(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"], keys))
    echo = Refusal("UnauthorizedOperation", f"denied to {' '.join(keys)}\nthe%2Fsession%2Btoken%3D%3D").document()
    cloud.ec2.block(BLOCK, starts_in=3600)
    for action in ("DescribeInstanceTypes", "launch", RESERVATIONS):
        cloud.ec2.garble(action, status=403, text=echo)
    cloud.serve([spot(min_nodes=1), block()])
    until_ready(berth)
    history = str(berth.history())
    berth.stop()
    assert "denied to *** *** *** ***" in history
    files = [path.read_bytes().decode("latin-1") for path in berth.state_dir.rglob("*") if path.is_file()]
    assert not [key for key in keys for text in [history, berth.log(), *files] if key in text]


def test_the_endpoint_for_ec2_beats_the_general_one(berth, cloud):
    with FakeEC2() as other:
        berth.env.update(AWS_ENDPOINT_URL=other.url, AWS_ENDPOINT_URL_EC2=cloud.ec2.url + "/")
        cloud.serve([spot()])
        berth.until_state(submit(berth), "running")
        berth.stop()
        assert other.calls() == []


def test_an_endpoint_that_cannot_be_signed_for_is_refused(berth, cloud):
    config = cloud.configure([spot()])
    env = {"AWS_ENDPOINT_URL_EC2": cloud.ec2.url + "/?b=1&a=2"}
    result = berth.run("serve", "-c", config, "--executor", "simulated", check=False, env=env)
    assert result.returncode != 0
    assert "AWS_ENDPOINT_URL_EC2 must be an http:// or https:// URL" in result.stderr


def test_a_private_certificate_is_trusted_only_through_the_ca_bundle(berth, cloud):
    key, certificate = berth.tmp / "key.pem", berth.tmp / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=fake"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = cloud.ec2._server
    server.socket = context.wrap_socket(server.socket, server_side=True)
    berth.env["AWS_ENDPOINT_URL"] = cloud.ec2.url.replace("http:", "https:")
    cloud.serve([spot()])
    until_problem(berth, "certificate")
    assert cloud.ec2.calls() == []
    berth.env["AWS_CA_BUNDLE"] = str(certificate)
    cloud.restart()
    berth.until_state(submit(berth), "running")


@pytest.mark.parametrize("header", [{"Retry-After": "1"}, {"x-amz-retry-after": "1000"}])
def test_the_wait_that_a_reply_asks_for_is_kept(berth, cloud, header):
    cloud.ec2.throttle("launch").headers = header
    cloud.serve([on_demand(min_nodes=1)])
    first, second = until_calls(berth, cloud, "launch", 2)
    assert second.time - first.time > 0.99
