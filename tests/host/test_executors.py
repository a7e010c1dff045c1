"""One host with several executors, and what an executor can tell it of its engine."""

import msgpack
import pytest
from harness import receive

CONFIG = """
flavors = ({ name = "here"; }, { name = "pretend"; executor = "simulated"; }, { name = "far"; executor = "engine"; });
plugins = ({ name = "exec-engine"; runs = "elsewhere"; });
queues = ({ name = "team"; flavors = ({ name = "here"; quota = "cpu=1"; }, { name = "pretend"; quota = "cpu=1"; },
                                      { name = "far"; quota = "cpu=4"; }); });
"""


class Engine:
    """An executor in the test's own hands."""

    def __init__(self, berth):
        self.socket = berth.dealer()
        assert self.ask("request.plugin.join", name="exec-engine", kind="executes")["executor"] == "engine"
        self.ask("request.plugin.ready")

    def ask(self, topic, **body):
        self.socket.send_multipart([topic.encode(), msgpack.packb(body)])
        while not (message := receive(self.socket))[0].startswith("reply."):
            pass
        return message[1]

    def adopt(self, *origins, queue="team", cpu=1000, count=1, **spec):
        pods = {"name": "main", "count": count, "requests": {"cpu": cpu}}
        job = {"spec": {"namespace": "default", "queue": queue, "pod_sets": [pods], **spec}}
        adoptions = [{"origin": origin, "user": "ann", "submission": job} for origin in origins]
        return self.ask("request.job.adopt", adoptions=adoptions)["results"]

    def report(self, job, attempt, outcome):
        self.ask("request.job.report", reports=[{"job": job, "attempt": attempt, "outcome": outcome}])

    def nodes(self, *names, **more):
        return self.ask("request.node.report", nodes=[{"name": n, "capacity": {"cpu": 2000}, **more} for n in names])


@pytest.fixture
def engine(berth):
    berth.serve("-c", berth.write("berth.cfg", CONFIG))
    return Engine(berth)


def flavor_of(job):
    return job["pod_sets"][0]["flavors"]["cpu"]


def end(berth, engine, *jobs):
    for job in jobs:
        engine.report(job, 0, "cancelled")
        assert berth.job(job)["state"] == "cancelled"


def test_a_job_goes_to_the_first_executor_that_can_run_it_and_keeps_to_its_flavors(berth, engine):
    [real] = berth.submit("-q", "team", "--", "sh", "-c", "echo real; sleep 1000")
    [second] = berth.submit("-q", "team", "--", "true")
    [pretend] = berth.submit("-q", "team", "--duration", "1ms")
    assert flavor_of(berth.until_state(pretend, "succeeded")) == "pretend"
    assert flavor_of(berth.until_state(real, "running")) == "here"
    assert berth.job(second)["state"] == "pending"
    assert "its executor is simulated, not local" in berth.run("explain", second).stdout
    berth.run("cancel", real)
    assert flavor_of(berth.until_state(second, "succeeded")) == "here"


def test_an_adopted_job_runs_on_its_engines_nodes(berth, engine):
    engine.nodes("n1")
    [node] = berth.json("nodes")
    assert node["flavors"] == ["far"]
    [result] = engine.adopt("engine:1")
    job = berth.until_state(result["job"], "provisioning")
    assert (job["user"], job["origin"], flavor_of(job)) == ("ann", "engine:1", "far")
    assert job["pod_sets"][0]["places"][0]["node"] == "n1"
    engine.report(job["id"], 1, "succeeded")
    assert berth.job(job["id"])["state"] == "succeeded"


def test_pods_that_must_be_apart_wait_for_a_second_node(berth, engine):
    engine.nodes("n1")
    job = engine.adopt("engine:1", count=2, apart=True)[0]["job"]
    berth.until(lambda: berth.history("event.job.deferred"), "its turn")
    engine.nodes("n1", "n2")
    places = berth.until_state(job, "provisioning")["pod_sets"][0]["places"]
    assert sorted(place["node"] for place in places) == ["n1", "n2"]
    end(berth, engine, job)


def test_an_origin_is_adopted_once_even_across_a_restart(berth, engine):
    first, again = engine.adopt("engine:1", "engine:1", cpu=9000)
    assert first == again
    berth.kill()
    berth.serve("-c", "berth.cfg")
    engine = Engine(berth)
    assert engine.adopt("engine:1", cpu=9000) == [first]
    end(berth, engine, first["job"])


def test_a_refused_adoption_says_why(berth, engine):
    [result] = engine.adopt("engine:1", queue="nowhere")
    assert '"nowhere"' in result["refusal"] and not berth.json("jobs")


def test_an_executor_cannot_report_on_or_read_the_jobs_of_another(berth, engine):
    [job] = berth.submit("-q", "team", "--", "sleep", "1000")
    berth.until_state(job, "running")
    engine.report(job, 1, "cancelled")
    assert berth.job(job)["state"] == "running"
    assert engine.ask("request.record.fetch", job=job)["code"] == "denied"


def test_only_changes_of_nodes_are_recorded_and_a_missing_node_loses_its_jobs(berth, engine):
    engine.nodes("n1")
    job = berth.until_state(engine.adopt("engine:1")[0]["job"], "provisioning")["id"]
    before = berth.ask("request.host.status")["seq"]
    engine.nodes("n1")
    assert berth.ask("request.host.status")["seq"] == before
    engine.nodes("n2")
    assert [node["name"] for node in berth.json("nodes")] == ["n2"]
    assert [event["reason"] for event in berth.history("event.job.evicted")] == ["NodeLost"]
    end(berth, engine, job)


def test_an_unsound_node_is_passed_over_with_a_warning(berth, engine):
    [warning] = engine.nodes("n1", capacity={"nvidia.com/gpu": 500})["warnings"]
    assert "fraction of a GPU" in warning and not berth.json("nodes")


def test_a_flavor_of_an_executor_that_does_not_run_is_refused(berth, engine):
    config = {"flavors": [{"name": "new", "executor": "slurm"}]}
    assert "load exec-slurm first" in berth.request("request.config.apply", {"config": config})[1]["message"]
