"""This module defines the verdict, which says what should happen to a packet next.

The validator and the fallback never advance a branch in the ledger, so they may not change a
packet. They publish the unchanged packet with a verdict. The router or the keeper then acts on it,
if the packet is still the current one.
"""

from typing import Annotated, Literal

from pydantic import Field

from shunter.contracts.base import Carried, Record, always, tag
from shunter.contracts.packet import MAIN, Packet, PlanSource, Why
from shunter.contracts.report import Failure
from shunter.contracts.result import Ending, Wait


class Recover(Carried):
    """Tells the fallback that the last hop failed."""

    type: Literal["recover"] = always("recover")


class Route(Carried):
    """Tells the router to route the packet. With a delay, the keeper first holds it that long."""

    type: Literal["route"] = always("route")
    why: Why
    delay: float = 0.0


class Hold(Carried):
    """Tells the keeper to open a wait for a person."""

    type: Literal["hold"] = always("hold")
    wait: Wait


class Fork(Carried):
    """Tells the keeper to run a plan. It names only the plan's source, so it cannot alter it."""

    type: Literal["fork"] = always("fork")
    source: PlanSource


class End(Carried):
    """Tells the keeper to end the request, or the step of a plan."""

    type: Literal["end"] = always("end")
    status: Ending
    reason: str
    detail: str = ""


Next = Recover | Route | Hold | Fork | End


def review(reason: str, detail: str = "") -> Hold:
    """Return the instruction to wait for a person's review."""
    return Hold(wait=Wait(kind="review", reason=reason, detail=detail))


OUT_OF_TIME = End(status="failed", reason="deadline_exceeded")
ABORTED = "aborted"
"""The reason of the failure that `task.abort` makes, and of the ending that follows."""


class Verdict(Record, Carried):
    """A verdict holds an unchanged packet, and says what should happen to it next."""

    schema_: str = tag("verdict")
    packet: Packet
    next: Annotated[Next, Field(discriminator="type")]
    failure: Failure | None = None
    """How the last hop failed, if it did."""
    cause: str | None = None
    """The id of the event that explains this verdict."""


class Lookup(Record):
    """A lookup asks a worker to reconcile a request's unsettled side effects, or to undo one.

    It runs no agent.
    """

    schema_: str = tag("lookup")
    request_id: str
    tenant: str
    agent: str
    branch: str = MAIN
    undo: str | None = None
    """The key of the side effect to undo."""
