"""What a caller is shown of a request."""

from dataclasses import dataclass
from typing import Literal

from shunter.contracts.base import Model
from shunter.contracts.result import Result
from shunter.gateway.callers import APPROVE, OPERATE, Caller
from shunter.ledger.entry import Entry


class Pending(Model):
    """A request that has neither ended nor waits for a person."""

    request_id: str
    tenant: str
    trace_id: str | None = None
    final: Literal[False] = False
    status: Literal["accepted", "in_progress"]
    """`accepted` until a router has read it."""


class Stage(Model):
    """A step that the request has taken."""

    stage: Literal["received", "started", "tool_called", "resumed"]
    agent: str | None = None
    tool: str | None = None


class Partial(Model):
    """A piece of what an agent is writing. Nothing has checked it: only a result is an answer."""

    agent: str
    run: str
    """Pieces of one run are to be joined. After a retry or a handoff, another run begins."""
    text: str


@dataclass(frozen=True)
class Update:
    id: str
    """Where to follow on from, on any replica."""
    news: Stage | Partial | Result


def standing(entry: Entry, caller: Caller) -> Result | Pending:
    """The latest result, unless the request has moved on since."""
    result, packet = entry.result, entry.packet
    if result is not None and (result.final or entry.waiting):
        return shown(result, caller)
    return Pending(
        request_id=packet.request_id,
        tenant=packet.request.tenant,
        trace_id=packet.trace.trace_id,
        status="in_progress",
    )


def shown(result: Result, caller: Caller) -> Result:
    """Less what is written for reviewers, and for a bound caller what is written for developers."""
    if caller.may(APPROVE) or caller.may(OPERATE):
        return result
    waits = [wait.but(detail="", facts={}) for wait in result.waits]
    return result.but(waits=waits, detail="" if caller.context else result.detail)
