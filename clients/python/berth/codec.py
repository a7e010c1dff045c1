"""What the generated messages share: the way to and from the maps of the wire."""

from __future__ import annotations

import os
import sys
from typing import Any, ClassVar, Generic, TypeVar

Body = dict[str, Any]
M = TypeVar("M", bound="Message")
TOPICS: dict[str, type[Message]] = {}


class Message:
    """A message, or a part of one. A field that was left out is 0, false, empty, None or the first word of its list."""

    TOPIC: ClassVar[str] = ""
    # By a field's name on the wire: its attribute, the class of what it holds if that is a message ("bytes" if it is
    # text that need not be UTF-8), and whether it is sent even when empty.
    FIELDS: ClassVar[dict[str, tuple[str, str, bool]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.TOPIC:
            TOPICS.setdefault(cls.TOPIC, cls)

    @classmethod
    def from_body(cls: type[M], body: Body) -> M:
        """Unknown keys are ignored."""
        values = {}
        for key, value in body.items():
            if key in cls.FIELDS and value is not None:
                attribute, holds, _ = cls.FIELDS[key]
                values[attribute] = _read(holds, value) if holds else value
        return cls(**values)

    def to_body(self) -> Body:
        body = {}
        for key, (attribute, holds, always) in self.FIELDS.items():
            value = getattr(self, attribute)
            if value or (always and value is not None):
                body[key] = _write(holds, value) if holds else value
        return body

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in vars(self).items() if value)})"


class Request(Message, Generic[M]):
    """A message that the host answers with an M."""


class Event(Message):
    """A fact of the history. One of a topic that this package does not know is of this class itself."""

    FIELDS = {name: (name, "", False) for name in ("seq", "time", "prev")}

    def __init__(self, *, seq: int = 0, time: int = 0, prev: int = 0) -> None:
        self.seq, self.time, self.prev = seq, time, prev


def read_event(topic: str, body: Body) -> Event:
    event = TOPICS.get(topic, Event).from_body(body)
    assert isinstance(event, Event), topic
    return event


def _read(holds: str, value: Any) -> Any:
    if holds == "bytes":
        return [os.fsdecode(each) for each in value] if isinstance(value, list) else os.fsdecode(value)
    if holds == "Event":
        return read_event(*value) if value and isinstance(value[0], str) else [read_event(*each) for each in value]
    kind = getattr(sys.modules[f"{__package__}.messages"], holds)
    return [kind.from_body(each) for each in value] if isinstance(value, list) else kind.from_body(value)


def _write(holds: str, value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_write(holds, each) for each in value]
    if holds == "bytes":
        return os.fsencode(value)
    return [value.TOPIC, value.to_body()] if holds == "Event" else value.to_body()
