"""Berth from Python: a client, a mirror of the host's state, and the base classes of plugins."""

from .client import Client
from .executor import Attempt, Executor
from .mirror import Mirror
from .plugin import Plugin
from .stages import Assigner, Order, Placer, Preemptor
from .wire import Address, BerthError, Connection, HostAway, Refused

__all__ = [
    "Address", "Assigner", "Attempt", "BerthError", "Client", "Connection", "Executor", "HostAway", "Mirror", "Order",
    "Placer", "Plugin", "Preemptor", "Refused",
]
