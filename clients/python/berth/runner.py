"""Loads a plugin's file for the `berth` program: describe FILE, check FILE [KEY=VALUE]..., or run FILE."""

from __future__ import annotations

import os
import signal
import sys
import types
from pathlib import Path

import zmq

from .plugin import Plugin
from .runtime import GaveUp, explain, serve
from .wire import Address, BerthError


def load(path: str | Path) -> type[Plugin]:
    """The one plugin that the file defines. The file can import those beside it."""
    module = sys.modules["berth_plugin"] = types.ModuleType("berth_plugin")
    module.__file__ = str(path)
    sys.path.append(str(Path(path).parent))
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(module))
    own = {each for each in vars(module).values()
           if isinstance(each, type) and issubclass(each, Plugin) and each.__module__ == module.__name__}
    found = [each for each in own if own.isdisjoint(each.__subclasses__())]
    if len(found) != 1:
        names = ", ".join(sorted(each.__name__ for each in found)) or "none"
        raise BerthError(f"it must define one subclass of berth.Plugin, such as a berth.Placer (it defines: {names})")
    kind = found[0]
    if missing := sorted(getattr(kind, "__abstractmethods__", ())):
        raise BerthError(f"class {kind.__name__} lacks the method {' and '.join(missing)}")
    if not isinstance(kind.settings, (tuple, list)):
        raise BerthError(f'{kind.__name__}.settings must be a tuple of names, such as ("limit",)')
    kind.name = kind.name or Path(path).stem.replace("_", "-")
    return kind


def run(kind: type[Plugin]) -> None:
    def end(*_: object) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        sys.exit(0)

    signal.signal(signal.SIGINT, end)
    signal.signal(signal.SIGTERM, end)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        serve(kind, Address())
    finally:
        zmq.Context.instance().destroy()


def main(args: list[str]) -> None:
    verb, path, *settings = args
    # What the file prints must pass neither for this answer nor for a result of `berth plan`.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        kind = load(path)
        if verb == "check":
            kind(**dict(each.split("=", 1) for each in settings)).check()
        if verb == "run":
            answer.close()
            run(kind)
        print(kind.kind, kind.name, end="", file=answer, flush=True)
    except GaveUp as error:
        sys.exit(f'berth: plugin "{kind.name}" has given up: {error}')
    except Exception as error:
        if verb == "run":
            sys.exit(f"berth: cannot run {path}: {explain(error)}")
        print(explain(error), end="", file=answer, flush=True)
        sys.exit(1)
