"""What exists in the account. States follow from the clock, so nothing has to run between calls."""

import math
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

USER_SHUTDOWN = "Client.UserInitiatedShutdown"


@dataclass
class Shape:
    cpus: int
    memory_mib: int
    gpus: int = 0
    gpu_name: str = "H100"
    spot_price: float = 1.0
    fractional: bool = False
    cards: int = 1
    efa: int = 0
    disk_gb: int = 0
    neuron: int = 0  # devices, of two cores each


def standard_shapes():
    return {
        "c5.large": Shape(2, 4096, spot_price=0.03),
        "c5.xlarge": Shape(4, 8192, spot_price=0.07),
        "c5.2xlarge": Shape(8, 16384, spot_price=0.14),
        "m5.xlarge": Shape(4, 16384, spot_price=0.08),
        "g5.xlarge": Shape(4, 16384, 1, "A10G", 0.4),
        "g5.2xlarge": Shape(8, 32768, 1, "A10G", 0.5),
        "g5.12xlarge": Shape(48, 196608, 4, "A10G", 2.5),
        "g6f.large": Shape(2, 8192, 1, "L4", 0.1, fractional=True),
        "p4d.24xlarge": Shape(96, 1179648, 8, "A100", 10.0, cards=4),
        "p5.48xlarge": Shape(192, 2097152, 8, "H100", 20.0, cards=4),
        "p6e-gb200.36xlarge": Shape(144, 983040, 4, "B200", 30.0, cards=4),
        "trn1.2xlarge": Shape(8, 32768, spot_price=0.4, disk_gb=474, neuron=1),
        "trn1.32xlarge": Shape(128, 524288, spot_price=6.0, efa=8, disk_gb=7600, neuron=16),
    }


@dataclass
class Template:
    name: str
    type: str = "c5.xlarge"
    market: str = "on-demand"
    reservation: str | None = None
    subnet: str = "subnet-a"
    tags: dict = field(default_factory=dict)
    persistent: bool = False  # its spot requests, except a fleet's


@dataclass
class Instance:
    id: str
    template: Template
    type: str
    subnet: str
    market: str
    tags: dict
    token: str | None
    launched: float
    listed_at: float
    addressed_at: float
    running_at: float
    ended_at: float = math.inf
    gone_at: float = math.inf
    reason: str | None = None
    reservation: str | None = None
    fleet: str | None = None
    spot_request: str | None = None
    protected: bool = False  # from termination

    @property
    def zone(self):
        """The letter, which is the last of its subnet's name."""
        return self.subnet[-1]

    @property
    def state(self):
        now = time.time()
        if now >= self.ended_at:
            return "terminated" if now >= self.gone_at else "shutting-down"
        return "running" if now >= self.running_at else "pending"

    @property
    def is_live(self):
        return time.time() < self.ended_at

    @property
    def address(self):
        n = int(self.id[2:], 16)
        return f"10.0.{n // 250}.{n % 250 + 4}"


@dataclass
class Reservation:
    id: str
    type: str
    count: int
    start: float
    end: float
    termination_lead: float = 0  # how long before `end` the instances are terminated
    ultraserver: bool = False
    kind: str = "capacity-block"
    forced_state: str | None = None

    @property
    def state(self):
        now = time.time()
        return self.forced_state or ("scheduled" if now < self.start else "active" if now < self.end else "expired")


class World:
    """Times are seconds. A delay applies to what happens after it is set, and may be math.inf."""

    def __init__(self):
        self.lock = threading.RLock()
        self.shapes = standard_shapes()
        self.templates = {}
        self.instances = {}
        self.reservations = {}
        self.peak = Counter()  # the most instances that were pending or running at once, by template
        self.page_size = 1000
        self.listing_lag = 0  # until then a new id is unknown to DescribeInstances and TerminateInstances
        self.address_lag = 0
        self.boot_time = 0
        self.shutdown_time = 0
        self.slot_return_time = 0  # how long a terminated instance still fills its reservation
        self.zones_out = set()  # by letter
        self.may_terminate = None  # if set, the tags that the IAM policy asks of an instance to terminate
        self.open_requests = set()  # the persistent spot requests that have not been cancelled
        self._stock = {}

    def template(self, name, type="c5.xlarge", **more):
        self.templates[name] = Template(name, type, **more)

    def shape(self, type, cpus, memory_mib, gpus=0, **more):
        self.shapes[type] = Shape(cpus, memory_mib, gpus, **more)

    def block(self, id, type="p5.48xlarge", count=2, starts_in=-60, lasts=86400, **more):
        """A reservation that follows the clock. It ends `lasts` after it starts."""
        start = time.time() + starts_in
        self.reservations[id] = Reservation(id, type, count, start, start + lasts, **more)
        return self.reservations[id]

    def start_block(self, id):
        self.reservations[id].start = time.time()

    def end_block(self, id, after=0):
        self.reservations[id].end = time.time() + after

    def extend_block(self, id, by):
        self.reservations[id].end += by

    def set_block_state(self, id, state):
        """Any state, whatever the dates say. None follows the clock again."""
        self.reservations[id].forced_state = state

    def forget_block(self, id):
        with self.lock:
            self.advance()
            del self.reservations[id]

    def sell_out(self, template, code="InsufficientInstanceCapacity", after=0, type=None, subnet=None):
        """The template gets `after` more instances, then `code`. A type or a subnet narrows that to some pools."""
        with self.lock:
            self._stock[template, type, subnet] = [after, code]

    def restock(self, template):
        with self.lock:
            self._stock = {key: stock for key, stock in self._stock.items() if key[0] != template}

    def stocks(self, template, type, subnet):
        """Each [number left, code] that limits the pool."""
        keys = [(template, t, s) for t in (None, type) for s in (None, subnet)]
        return [self._stock[key] for key in keys if key in self._stock]

    def free_slots(self, reservation):
        now = time.time()
        if reservation.state != "active" or now >= reservation.end - reservation.termination_lead:
            return 0
        inside = [i for i in self.instances.values() if i.reservation == reservation.id]
        return reservation.count - sum(now < i.gone_at + self.slot_return_time for i in inside)

    def create(self, template, type, subnet, market, tags, token=None):
        with self.lock:
            id, now = f"i-{len(self.instances) + 1:017x}", time.time()
            times = now, now + self.listing_lag, now + self.address_lag, now + self.boot_time
            self.instances[id] = Instance(id, template, type, subnet, market, {**template.tags, **tags}, token, *times)
            self.instances[id].reservation = template.reservation
            self.instances[id].spot_request = f"sir-{id[-8:]}" if market == "spot" else None
            self.peak[template.name] = max(self.peak[template.name], len(self.live(template.name)))
            return self.instances[id]

    def foreign(self, tags=None, type="c5.xlarge"):
        """An instance that somebody else started, under the template name "foreign"."""
        return self.create(Template("foreign"), type, "subnet-a", "on-demand", tags or {})

    def end(self, id, reason, at=None):
        with self.lock:
            instance = self.instances[id]
            if instance.reason is None:
                instance.reason, instance.ended_at = reason, at or time.time()
                instance.gone_at = instance.ended_at + self.shutdown_time
                if instance.spot_request in self.open_requests:
                    heir = self.create(instance.template, instance.type, instance.subnet, "spot", {})
                    heir.spot_request = instance.spot_request

    def purge(self, id):
        """Ends an instance and forgets it, as EC2 does about an hour later."""
        with self.lock:
            self.hide(id)
            self.end(id, USER_SHUTDOWN)

    def interrupt(self, id):
        self.end(id, "Server.SpotInstanceTermination")

    def hide(self, id, seconds=math.inf):
        """Leaves an instance out of listings for a while."""
        self.instances[id].listed_at = time.time() + seconds

    def finish_booting(self):
        with self.lock:
            self.boot_time = 0
            for instance in self.instances.values():
                instance.running_at = min(instance.running_at, time.time())

    def advance(self):
        """Terminates the instances of blocks whose time has come."""
        with self.lock:
            for instance in self.instances.values():
                block = self.reservations.get(instance.reservation)
                if block is None or block.kind != "capacity-block":
                    continue
                deadline = block.end - block.termination_lead
                if deadline <= time.time() or block.state == "expired":
                    self.end(instance.id, "Server.ScheduledStop", at=min(deadline, time.time()))

    def launched(self, template=None):
        """Every instance that there has been, of one template or of all but the foreign ones."""
        with self.lock:
            self.advance()
            names = self.templates if template is None else [template]
            return [instance for instance in self.instances.values() if instance.template.name in names]

    def live(self, template=None):
        """Those of `launched` that are pending or running."""
        return [instance for instance in self.launched(template) if instance.is_live]
