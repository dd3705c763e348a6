"""What happened, and why. A request's whole path can be rebuilt from these alone."""

from datetime import datetime
from typing import Any, Literal

from shunter.contracts.base import Record, Role, tag

EventType = Literal[
    "received",
    "routed",
    "started",
    "tool_called",
    "progressed",
    "reported",
    "validated",
    "fell_back",
    "delayed",
    "overdue",
    "looked_up",
    "planned",
    "forked",
    "joined",
    "compressed",
    "waited",
    "commanded",
    "settled",
    "marked",
]


class Event(Record):
    """One decision or observation. Sensitive fields are masked."""

    schema_: str = tag("event")
    id: str
    """A hash of the content, without the time, so that a repeated decision has the same id."""
    type: EventType
    at: datetime
    service: Role
    request_id: str
    tenant: str
    branch: str
    """`main`, or the path of a plan's step, such as `main/ideas.2`."""
    version: int
    """The version of the packet that this made or judged."""
    cause: str | None = None
    """The event of the verdict that this acted on."""
    catalog: str
    """The version of the catalog in force."""
    summary: str
    data: dict[str, Any] = {}
    seconds: float | None = None
    """How long it took, for agents and tools. `at` is when it ended."""
    trace_id: str
    traceparent: str
    """The span that shows this event."""
    parent_span_id: str | None = None
