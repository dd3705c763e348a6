"""Shunter routes requests to AI agents, on Kafka or embedded."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shunter.errors import BadArguments, CatalogError, Denied, Refused, ShunterError, Unavailable

if TYPE_CHECKING:
    from shunter.app import Shunter
    from shunter.client import Client
    from shunter.contracts.event import Event
    from shunter.contracts.result import Result
    from shunter.validator.draft import Draft
    from shunter.worker.task import Move, Task, Unanswered

__all__ = [
    "BadArguments",
    "CatalogError",
    "Client",
    "Denied",
    "Draft",
    "Event",
    "Move",
    "Refused",
    "Result",
    "Shunter",
    "ShunterError",
    "Task",
    "Unanswered",
    "Unavailable",
]

# Imported on first use, so that `shunter --help` does not wait for pydantic and SQLAlchemy.
_HOMES = {
    "Client": "client",
    "Draft": "validator.draft",
    "Event": "contracts.event",
    "Move": "worker.task",
    "Result": "contracts.result",
    "Shunter": "app",
    "Task": "worker.task",
    "Unanswered": "worker.task",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shunter' has no attribute {name!r}")
    return getattr(import_module(f"shunter.{_HOMES[name]}"), name)
