"""A stand-in for EC2 and for the services that hand out credentials, on a free port of 127.0.0.1.

    with FakeEC2() as ec2:
        ec2.template("c-q-r", "p5.48xlarge", market="spot")
        ec2.fail("CreateFleet", "RequestLimitExceeded", times=2)
        subprocess.run(..., env=ec2.environment())
        assert len(ec2.live("c-q-r")) == 2

    server.py       FakeEC2: HTTP, the record of calls
    world.py        templates, instances and reservations, and the settings that slow or hide them
    faults.py       scripted and random failures
    launches.py     CreateFleet, RunInstances, TerminateInstances, CancelSpotInstanceRequests
    listings.py     the Describe calls
    credentials.py  keys, IMDSv2, the container endpoint and STS
    roles.py        the same with STS's AssumeRole
    signature.py    Signature Version 4
    wire.py         the Query protocol
"""

from .faults import CAPACITY_CODES
from .server import FakeEC2
from .wire import THROTTLED

__all__ = ["CAPACITY_CODES", "THROTTLED", "FakeEC2"]
