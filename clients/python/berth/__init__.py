"""Berth from Python: a client, a mirror of the host's state, and the base classes of plugins."""

from .client import Client
from .executor import Attempt, Executor
from .hooks import FlavorHook, GateHook, NodeHook, OrderHook, PlaceHook, Refusal, SubmitHook, VictimHook
from .mirror import Mirror, charges
from .plugin import Plugin
from .stages import Assigner, Order, Placer, Preemptor
from .wire import Address, BerthError, Connection, HostAway, Refused, Rewound

__all__ = [
    "Address", "Assigner", "Attempt", "BerthError", "Client", "Connection", "Executor", "FlavorHook", "GateHook",
    "HostAway", "Mirror", "NodeHook", "Order", "OrderHook", "PlaceHook", "Placer", "Plugin", "Preemptor", "Refusal",
    "Refused", "Rewound", "SubmitHook", "VictimHook", "charges",
]
