"""What should happen to a packet next.

The validator and the fallback make no advance, so they may not change a packet. They put a verdict
beside it, which the router or the keeper acts on if the packet is still the current one.
"""

from typing import Annotated, Literal

from pydantic import Field

from shunter.contracts.base import Carried, Record, always, tag
from shunter.contracts.packet import MAIN, Packet, PlanSource, Why
from shunter.contracts.report import Failure
from shunter.contracts.result import Ending, Wait


class Recover(Carried):
    """For the fallback: the last step failed."""

    type: Literal["recover"] = always("recover")


class Route(Carried):
    """For the router. One with a delay goes by way of the keeper, which holds it that long."""

    type: Literal["route"] = always("route")
    why: Why
    delay: float = 0.0


class Hold(Carried):
    """For the keeper: wait for a person."""

    type: Literal["hold"] = always("hold")
    wait: Wait


class Fork(Carried):
    """For the keeper: run a plan. It names only the source, so that it cannot bring its own."""

    type: Literal["fork"] = always("fork")
    source: PlanSource


class End(Carried):
    """For the keeper: settle the request, or the step of a plan."""

    type: Literal["end"] = always("end")
    status: Ending
    reason: str
    detail: str = ""


Next = Recover | Route | Hold | Fork | End


def review(reason: str, detail: str = "") -> Hold:
    return Hold(wait=Wait(kind="review", reason=reason, detail=detail))


OUT_OF_TIME = End(status="failed", reason="deadline_exceeded")


class Verdict(Record, Carried):
    schema_: str = tag("verdict")
    packet: Packet
    next: Annotated[Next, Field(discriminator="type")]
    failure: Failure | None = None
    """How the last step failed, if it did."""
    cause: str | None = None
    """The id of the event that explains this verdict."""


class Lookup(Record):
    """Asks a worker to reconcile a request's unsettled effects. It runs no agent."""

    schema_: str = tag("lookup")
    request_id: str
    tenant: str
    agent: str
    branch: str = MAIN
