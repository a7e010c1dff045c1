"""A fault gets the testbed, the leader's name and the dice. It heals what it broke, but waits for nobody to recover."""

import contextlib
import random
import signal
import subprocess
import time

from background import frozen
from harness import HostAway


def kill_the_leader(bed, leader, dice):
    bed.hosts[leader].kill()
    bed.leader()
    bed.start(leader)


def kill_the_leader_and_its_heir(bed, leader, dice):
    """The second dies at about the time when one of the two that are left takes over."""
    heir = dice.choice([name for name in bed.hosts if name != leader])
    bed.hosts[leader].kill()
    time.sleep(dice.uniform(0.9, 1.3))
    bed.hosts[heir].kill()
    bed.start(leader)
    bed.start(heir)


def kill_the_leader_as_it_launches(bed, leader, dice):
    held = bed.ec2.hold_reply("launch")
    held.arrived.wait(5)
    bed.hosts[leader].kill()
    held.release()
    bed.leader()
    bed.start(leader)


def kill_the_leader_whose_answers_are_lost(bed, leader, dice):
    """Clients then send again what has been carried out."""
    with bed.network.dropping((leader, "clients"), (leader, "ec2")):
        time.sleep(dice.uniform(0.3, 0.8))
        bed.hosts[leader].kill()
    bed.leader()
    bed.start(leader)


def hand_over(bed, leader, dice):
    def has_handed_over():
        with contextlib.suppress(AssertionError, HostAway):
            bed.hosts[leader].request("request.host.failover", {"force": True})
        return bed.leader() != leader

    bed.until(has_handed_over, "the leader to hand over")


def outlast(bed, leader, dice, trouble):
    """The trouble ends either just as another host takes over, or once that has work of its own."""
    with trouble:
        bed.leader(but=leader)
        if dice.random() < 0.5:
            bed.until_accepted()


def freeze_the_leader(bed, leader, dice):
    outlast(bed, leader, dice, frozen(bed.hosts[leader].pid))


def cut_the_leader_off(bed, leader, dice):
    outlast(bed, leader, dice, bed.network.cut(leader))


def cut_the_leader_from_the_database(bed, leader, dice):
    """Clients and EC2 still reach it. If only the answers are dropped, it does not learn of its last commit."""
    ways = dice.choice([[("database", leader)], [("database", leader), (leader, "database")]])
    outlast(bed, leader, dice, bed.network.dropping(*ways))


def stall_a_host(bed, leader, dice):
    """For about as long as a lease."""
    name = dice.choice([leader, *bed.hosts])
    with frozen(bed.hosts[name].pid) if dice.random() < 0.5 else bed.network.cut(name):
        time.sleep(dice.uniform(0.5, 2))


def kill_the_database(bed, leader, dice):
    """For less or for longer than the leader waits."""
    bed.database.stop(signal.SIGQUIT)
    time.sleep(dice.uniform(0, 3))
    with bed.network["database"].entered():
        bed.database.start()


def freeze_the_database(bed, leader, dice):
    """The server comes first, so that it starts no more processes, and frees the id of none."""
    server = bed.database.process.pid
    with frozen(server), contextlib.ExitStack() as sessions:
        for pid in subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(server)]).split():
            with contextlib.suppress(ProcessLookupError):
                sessions.enter_context(frozen(int(pid)))
        time.sleep(dice.uniform(1, 9))


def cut_the_database_off(bed, leader, dice):
    with bed.network.cut("database"):
        time.sleep(dice.uniform(1, 9))


# How often each is drawn, against the others.
WEIGHTS = {
    kill_the_leader: 4, kill_the_leader_and_its_heir: 2, kill_the_leader_as_it_launches: 2,
    kill_the_leader_whose_answers_are_lost: 3, hand_over: 4, freeze_the_leader: 2, cut_the_leader_off: 1,
    cut_the_leader_from_the_database: 2, stall_a_host: 1, kill_the_database: 1, freeze_the_database: 0.5,
    cut_the_database_off: 0.5,
}


def play(bed, takeovers, first=()):
    """Inflicts the faults of `first`, and then any, until the lead has passed to another host so often."""
    dice, script = random.Random(bed.seed), list(first)
    bed.until_accepted()
    leader = bed.leader()
    while script or takeovers > 0:
        fault = script.pop(0) if script else dice.choices(list(WEIGHTS), WEIGHTS.values())[0]
        bed.note(f"{fault.__name__}, while {leader} leads")
        fault(bed, leader, dice)
        bed.note("healed")
        bed.until_accepted()
        time.sleep(dice.uniform(0, 0.5))
        former, leader = leader, bed.leader()
        takeovers -= leader != former
