"""This module defines what a caller is shown of a request."""

from dataclasses import dataclass
from typing import Literal

from shunter.contracts.base import Model
from shunter.contracts.result import Result
from shunter.core.ledger_entry import Entry
from shunter.gateway.callers import APPROVE, Caller


class Pending(Model):
    """This is the status of a request that is under way: it has not ended, and has no wait."""

    request_id: str
    """The id of the request."""
    tenant: str
    """The tenant of the request."""
    trace_id: str | None = None
    """The id of the request's trace, once a router has read the request."""
    final: Literal[False] = False
    """Always false, since the request has not ended."""
    status: Literal["accepted", "in_progress"]
    """`accepted` until a router has read the request, and then `in_progress`."""


class Receipt(Model):
    """This says that a signal has been given to a request, or is kept for one."""

    signal_id: str
    """The id of the signal."""
    tenant: str
    """The tenant of the signal."""


class Stage(Model):
    """This update says that the request has reached another stage."""

    stage: Literal["received", "started", "tool_called", "resumed"]
    """What has happened."""
    agent: str | None = None
    """For `started`, the agent that has started."""
    tool: str | None = None
    """For `tool_called`, the tool that was called."""


class Partial(Model):
    """This is a piece of what an agent is writing. Unlike a result, it is not validated."""

    agent: str
    """The agent that is writing."""
    run: str
    """The id of the run. Join the pieces of one run. A retry or a handoff begins another."""
    text: str
    """The next piece of the text."""


@dataclass(frozen=True)
class Update:
    id: str
    """The id from which a stream can be resumed, on any replica."""
    news: Stage | Partial | Result


def current_status(entry: Entry, caller: Caller) -> Result | Pending:
    """Return the latest result, or `Pending` if there is none or the request has moved on since."""
    result, packet = entry.result, entry.packet
    if result is not None and (result.final or entry.waiting):
        return visible_result(result, caller)
    return Pending(
        request_id=packet.request_id,
        tenant=packet.request.tenant,
        trace_id=packet.trace.trace_id,
        status="in_progress",
    )


def visible_result(result: Result, caller: Caller) -> Result:
    """Return the result without the parts that the caller may not see.

    Only reviewers and operators see a wait's detail, key and facts. A bound caller does not see the
    result's detail either, which is meant for developers.
    """
    if caller.may(APPROVE) or caller.is_operator:
        return result
    waits = [wait.but(detail="", key=None, facts={}) for wait in result.waits]
    return result.but(waits=waits, detail="" if caller.context else result.detail)
