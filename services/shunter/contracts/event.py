"""This module defines the event. A request's whole history can be rebuilt from its events."""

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
    "undoing",
    "planned",
    "forked",
    "joined",
    "compressed",
    "waited",
    "escalated",
    "commanded",
    "interrupted",
    "woke",
    "settled",
    "marked",
    "shadowed",
]


class Event(Record):
    """An event tells what a service decided or saw, and why. Sensitive fields are masked in it."""

    schema_: str = tag("event")
    id: str
    """A hash of the content without the time, so that a repeated decision has the same id."""
    type: EventType
    """What happened, such as `routed` or `tool_called`."""
    at: datetime
    """When it happened or, for something that took time, when it ended."""
    service: Role
    """The service that published the event."""
    request_id: str
    """The id of the request."""
    tenant: str
    """The tenant of the request."""
    branch: str
    """The branch of the request: `main`, or the path of a plan's step, such as `main/ideas.2`."""
    version: int
    """The version of the packet that the decision produced or checked."""
    cause: str | None = None
    """The id of the event whose verdict this decision acted on."""
    catalog: str
    """The version of the catalog that was in force."""
    summary: str
    """What happened, in a line for people to read."""
    data: dict[str, Any] = {}
    """The details, for programs to read. Its keys depend on `type`."""
    seconds: float | None = None
    """How long it took, for work that is timed, such as an agent's run or a tool call."""
    trace_id: str
    """The id of the request's OpenTelemetry trace."""
    traceparent: str
    """The W3C `traceparent` of the span that shows this event."""
    parent_span_id: str | None = None
    """The id of that span's parent."""
