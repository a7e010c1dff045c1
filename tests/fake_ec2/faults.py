"""Decides what goes wrong with each call: first by script, then by chance."""

import math
import random
import threading
from collections import Counter
from dataclasses import dataclass, field

from .wire import THROTTLED

CAPACITY_CODES = [
    "InsufficientInstanceCapacity",
    "InsufficientHostCapacity",
    "InsufficientReservedInstanceCapacity",
    "MaxSpotInstanceCountExceeded",
    "Unsupported",
    "SpotMaxPriceTooLow",
    "UnfulfillableCapacity",
    "InsufficientCapacity",
]
LAUNCHES = ("CreateFleet", "RunInstances")
HTML = "<html><head><title>Bad Gateway</title></head><body><hr>Bad Gateway</body></html>"


@dataclass
class Fault:
    kind: str
    codes: tuple = ()
    most: float = math.inf
    status: int | None = None
    text: str = HTML
    times: float = 1
    headers: dict = field(default_factory=dict)  # of a refusal
    arrived: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.times = 0
        self.released.set()


class Faults:
    """An `action` is the name of a call, "launch" for both launch calls, or "*". `times` may be math.inf."""

    def __init__(self):
        self.injected = Counter()  # by kind, the faults that took effect
        self._script = []
        self._rates = {}
        self._random = None

    def _add(self, action, fault):
        self._script.append((action, fault))
        return fault

    def fail(self, action, code, times=1, status=None):
        """The call fails as a whole, and does nothing."""
        return self._add(action, Fault("throttled" if code == THROTTLED else "error", (code,), 0, status, times=times))

    def throttle(self, action, times=1):
        return self.fail(action, THROTTLED, times)

    def fall_short(self, *codes, launch=0, times=1):
        """A launch gets at most `launch` instances. CreateFleet puts the codes in its errorSet, and there may be none.
        RunInstances fails with the first if it is left below MinCount."""
        return self._add("launch", Fault("short", codes, launch, times=times))

    def lose_reply(self, action, times=1):
        """The call takes effect, and the connection closes without an answer."""
        return self._add(action, Fault("lost", times=times))

    def drop(self, action, times=1):
        """The connection closes, and the call does nothing."""
        return self._add(action, Fault("dropped", times=times))

    def garble(self, action, times=1, status=502, text=HTML):
        """The call does nothing, and is answered with any text."""
        return self._add(action, Fault("garbled", status=status, text=text, times=times))

    def hold_reply(self, action, times=1):
        """The call takes effect, and its answer waits for `.release()` of the result. `.arrived` is an Event."""
        return self._add(action, Fault("held", times=times))

    def chaos(self, seed, **rates):
        """The chance for each call of: throttled, lost, dropped, garbled, and for launches short, throttled_inside."""
        self._random, self._rates = random.Random(seed), rates

    def heal(self):
        """No more faults of any kind, and held replies go out."""
        self._rates = {}
        for _, fault in self._script:
            fault.release()

    def next_fault(self, action):
        for pattern, fault in self._script:
            if fault.times > 0 and (pattern in (action, "*") or pattern == "launch" and action in LAUNCHES):
                fault.times -= 1
                return fault
        for kind, rate in self._rates.items():
            if self._random.random() < rate and (action in LAUNCHES or kind not in ("short", "throttled_inside")):
                return self._draw(kind)
        return Fault("none")

    def _draw(self, kind):
        if kind == "short":
            return Fault(kind, (self._random.choice(CAPACITY_CODES),), self._random.choice([0, 1, 1, 2]))
        if kind == "throttled_inside":
            return Fault("short", (THROTTLED, *self._random.sample(CAPACITY_CODES, self._random.randint(0, 1))), 0)
        return Fault(kind, (THROTTLED,), status=502 if kind == "garbled" else None)
