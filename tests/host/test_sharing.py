"""Limits of users, groups and queues, and users who take turns."""

import pytest
from test_security import Site

USERS = {"ann": "nobody", "bob": "daemon", "cy": "bin"}


@pytest.fixture
def site(berth):
    instance = Site(berth)
    berth.run("keygen", "cy")
    rights = 'role = "submitter"; queues = ["a", "b"];'
    instance.write_keys({key: f'{rights} user = "{user}";' for key, user in USERS.items()})
    instance.bus = (berth.tmp / "berth.cfg").read_text()
    berth.write("queues.yaml", [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}])
    yield instance
    instance.context.destroy(0)


def configure(site, queue, cohort="", cpus=10):
    site.berth.write("berth.cfg", site.bus + f"""snapshot_events = 2; cohorts = ({{ name = "all"; {cohort} }});
        queues = ({{ name = "a"; parent = "all"; quota = "cpu={cpus}"; borrowing_limit = "cpu=0"; {queue} }},
                  {{ name = "b"; parent = "all"; quota = "cpu=10"; }});""")


def submit(site, user, *args, queue="a"):
    return site.run(user, "submit", "-q", queue, *args, "--", "true").stdout.split()


def admitted(berth):
    berth.until(lambda: not berth.status().get("deciding"), "the rounds to end")
    return [job["id"] for job in berth.ask("request.job.list", {"states": ["provisioning", "running"]})["jobs"]]


def end(berth, *jobs):
    berth.run("cancel", *jobs)
    for job in jobs:
        berth.until_state(job, "cancelled")


@pytest.mark.parametrize("strategy", ["Backfill", "BestEffortFIFO", "StrictFIFO"])
def test_each_user_keeps_to_their_limit_and_holds_nobody_up(berth, site, strategy):
    configure(site, f"""strategy = "{strategy}";
        limits = ({{ users = ["daemon"]; running = 3; }}, {{ users = ["*"]; running = 2; }});""")
    site.serve()
    ann, bob, cy = (submit(site, user, "--copies", 5) for user in USERS)
    assert admitted(berth) == ann[:2] + bob[:3] + cy[:2]
    explanation = berth.ask("request.job.explain", {"job": ann[2]})
    assert explanation["reason"] == "the limit of user nobody in queue a is 2 running jobs"
    assert explanation["estimate"] == "unknown"
    berth.kill()
    site.serve()
    end(berth, ann[0])
    assert admitted(berth) == ann[1:3] + bob[:3] + cy[:2]
    assert "refused" not in berth.log()


def test_a_small_job_passes_a_large_one_that_the_limit_has_no_room_for(berth, site):
    configure(site, 'limits = ({ users = ["*"]; resources = "cpu=4"; });')
    site.serve()
    [first], [large], [small] = (submit(site, "ann", "-r", f"cpu={cpus}") for cpus in (3, 2, 1))
    assert admitted(berth) == [first, small]
    assert "4 cpu, of which 4 is in use" in berth.job(large)["reason"]
    assert "could never start" in site.refusal("ann", "submit", "-q", "a", "-r", "cpu=5", "--", "true")
    assert "limit of user nobody" in site.run("ann", "submit", "-q", "a", "--dry-run", "--", "true").stdout


def test_a_job_over_its_limit_evicts_nobody(berth, site):
    configure(site, 'preempt = "LowerPriority"; limits = ({ users = ["nobody"]; running = 1; });', cpus=3)
    site.serve()
    low = submit(site, "bob", "--priority=-1", "--copies", 3)
    assert admitted(berth) == low
    urgent = submit(site, "ann", "--copies", 3)
    berth.until_state(urgent[0], "running")
    assert len(admitted(berth)) == 3 and len(berth.history("event.job.evicted")) == 1


def test_a_group_shares_a_limit_over_a_cohorts_queues(berth, site):
    configure(site, "", 'limits = ({ groups = ["daemon"]; running = 1; }, { groups = ["*"]; running = 3; });')
    site.serve()
    berth.run("hold", "-q", "a", "-q", "b")
    jobs = {user: [submit(site, user, "--copies", 3, queue=queue) for queue in "ab"] for user in USERS}
    berth.run("release", "-q", "a", "-q", "b")
    running = set(admitted(berth))
    assert len(running) == 4 and len(running & set(sum(jobs["bob"], []))) == 1
    assert "group daemon in cohort all" in berth.job(jobs["bob"][0][-1])["reason"]
    assert "refused" not in berth.log()


def test_a_limit_that_comes_and_goes_holds_for_the_jobs_that_are_there(berth, site):
    configure(site, "", cpus=2)
    site.serve()
    bob = submit(site, "bob", "--copies", 5)
    assert admitted(berth) == bob[:2]
    for limits, expected in ('limits = ({ groups = ["daemon"]; running = 3; });', 3), ("", 5):
        berth.stop()
        configure(site, limits)
        site.serve()
        assert admitted(berth) == bob[:expected]


def test_jobs_beyond_the_waiting_limit_are_refused_whole(berth, site):
    configure(site, 'limits = ({ users = ["*"]; waiting = 3; });', cpus=1)
    site.serve()
    first = submit(site, "ann")
    assert admitted(berth) == first
    submit(site, "ann", "--copies", 2, "--hold")
    refusal = site.refusal("ann", "submit", "-q", "a", "--array", "0-1", "--", "true")
    assert "the limit of user nobody in queue a is 3 waiting jobs, and this would make 4" in refusal
    assert submit(site, "ann") and submit(site, "bob", "--copies", 3)


def test_failed_jobs_return_only_if_their_queue_would_take_new_ones(berth, site):
    configure(site, "")
    site.serve()
    [array] = submit(site, "ann", "--array", "0-1", "--time-limit", "1ms", "--duration", "1h")
    berth.until_state(array, "failed")
    for setting, cause in ('users = ["bin"];', "may not submit"), ("limits = ({ waiting = 1; });", "would make 2"):
        berth.stop()
        configure(site, setting)
        site.serve()
        assert cause in site.refusal("ann", "requeue", array)
    assert not berth.history("event.job.revived")
    site.run("ann", "requeue", f"{array}_1")


def test_a_queue_gives_and_caps_time_limits(berth, site):
    configure(site, 'default_time_limit = "1h"; max_time_limit = "2h";')
    site.serve()
    limits = [berth.job(submit(site, "ann", *args)[0])["spec"]["time_limit"] for args in ([], ["--time-limit", "2h"])]
    assert limits == [3600000, 7200000]
    assert "at most 2h" in site.refusal("ann", "submit", "-q", "a", "--time-limit", "121m", "--", "true")


@pytest.mark.parametrize("setting, order", [("", "aabcababaaaa"), ("take_turns = false;", "aaaaaaaabbbc")])
def test_users_take_turns(berth, site, setting, order):
    configure(site, setting, cpus=1)
    site.serve()
    running = submit(site, "ann", "--copies", 8)[0]
    assert admitted(berth) == [running]
    submit(site, "bob", "--copies", 2)
    berth.kill()
    site.serve()
    submit(site, "bob")
    submit(site, "cy")
    served = ""
    while jobs := admitted(berth):
        served += next(key[0] for key, user in USERS.items() if user == berth.job(jobs[0])["user"])
        end(berth, *jobs)
    assert served == order


def test_a_submitter_reaches_only_their_own_arrays_and_matches(berth, site):
    configure(site, "")
    site.serve()
    [array] = submit(site, "ann", "--array", "0-1", "--hold")
    [own] = submit(site, "bob", "--hold")
    for command in ["cancel", array], ["explain", array], ["submit", "-q", "a", "--after", array, "--", "true"]:
        assert "belongs to another user" in site.refusal("bob", *command)
    site.run("bob", "cancel", "--state", "pending")
    assert (berth.job(array)["state"], berth.job(own)["state"]) == ("pending", "cancelled")


@pytest.mark.parametrize("setting, cause", [
    ('limits = ({ users = ["a"]; });', "needs resources, running or waiting"),
    ("limits = ({ users = []; running = 1; });", "users is empty"),
    ("limits = ({ running = -1; });", "running"),
    ("limits = ({ jobs = 1; });", "jobs"),
    ('default_time_limit = "2h"; max_time_limit = "1h";', "longer than max_time_limit"),
])
def test_a_wrong_limit_is_named_with_its_place(berth, setting, cause):
    config = berth.write("berth.cfg", f'\nqueues = ({{ name = "a"; quota = "cpu=1"; {setting} }});')
    result = berth.run("check", "-c", config, check=False)
    assert result.returncode == 1 and "berth.cfg:2" in result.stderr and cause in result.stderr


def test_a_limit_on_a_resource_without_quota_gets_a_warning(berth):
    limits = 'limits = ({ resources = "gpu=1,nvidia.com/gpu=1,pods=1"; });'
    config = berth.write("berth.cfg", f"""cohorts = ({{ name = "all"; {limits} }});
        queues = ({{ name = "a"; parent = "all"; quota = "nvidia.com/gpu=8"; {limits} }});""")
    said = berth.run("check", "-c", config, check=False).stderr
    assert 'cohort "all" limits "gpu"' in said and 'queue "a" limits "gpu"' in said and said.count(" limits ") == 2
