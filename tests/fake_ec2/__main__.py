"""Serves until its input ends. It prints its address, and then answers "ok" to each line of input, which calls a method
of FakeEC2 as in `sell_out template=c-q-spot after=2`."""

import sys

from . import FakeEC2

with FakeEC2() as ec2:
    print(ec2.url, flush=True)
    for line in sys.stdin:
        method, *words = line.split()
        arguments = {name: int(text) if text.isdecimal() else text for name, text in (w.split("=") for w in words)}
        with ec2.lock:
            getattr(ec2, method)(**arguments)
        print("ok", flush=True)
