"""What every plugin is. This is all that its own code sees; runtime.py puts it on the bus."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from . import messages as m
from .client import Client
from .codec import Event, M, Message, Request


class Plugin:
    """A plugin that acts. Its methods run on one thread, and only while it is the active holder of its name.

    Each setting is a class attribute that is named in `settings`. Its default gives its type: str, int, float or bool.
    """

    name: ClassVar[str] = ""  # by default, that of its file
    settings: ClassVar[tuple[str, ...]] = ()
    kind: ClassVar[m.PluginKind] = "acts"
    interval: float = 1.0  # seconds between calls of `tick`

    host: Client  # for queries
    welcome: m.ReplyWelcome
    ask_as_plugin: Callable[[Request[Any]], Any]
    await_office: Callable[[], None]  # returns only if it may still act

    def __init__(self, **settings: object) -> None:
        for key, value in settings.items():
            if key not in self.settings:
                raise ValueError(f'it has no setting "{key}" (its settings: {", ".join(self.settings) or "none"})')
            setattr(self, key, _convert(key, value, type(getattr(self, key, ""))) if isinstance(value, str) else value)

    def check(self) -> None:
        """Raises an error if a setting is wrong. `berth check` calls it too, so it changes and contacts nothing."""

    def start(self) -> None:
        """It takes office. An error here ends the plugin."""

    def stop(self) -> None:
        """It leaves office, and must stop acting."""

    def tick(self) -> None:
        """Called every `interval` seconds."""

    def on_event(self, event: Event) -> None:
        """An event about the configuration, the nodes or a job that holds quota. Some are missed at each new join."""

    def ask(self, request: Request[M]) -> M:
        """Sends a request that only a plugin may, and returns the reply."""
        reply: M = self.ask_as_plugin(request)
        return reply

    def notify(self, topic: str, **fields: str) -> None:
        """Publishes on a topic of its own, under `ext.`."""
        self.ask(m.RequestNoticePublish(topic=topic, fields=fields))

    def log(self, text: str) -> None:
        print(f"{self.name}: {text}", file=sys.stderr, flush=True)

    # The rest is for the base classes of this package.

    def joining(self, request: m.RequestPluginJoin) -> None:
        """Adds to the request to join."""

    def handlers(self) -> Mapping[str, Callable[[Any], Message]]:
        """By topic, what answers a question of the host's."""
        return {}

    def fold(self, news: m.StateSnapshot | m.ExcerptEntry) -> None:
        """Takes in the state, whether or not it is in office."""

    def reconcile(self) -> None:
        """Acts on the state, after a change of it or a tick."""


def _convert(key: str, text: str, kind: type) -> object:
    try:
        return {"true": True, "false": False}[text] if kind is bool else kind(text) if kind in (int, float) else text
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "an integer"}.get(kind, "a number")
        raise ValueError(f'setting "{key}": "{text}" is not {wanted}') from None
