"""A run as events: what was shortened for it, its tool calls, and what it came to."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from shunter.contracts.base import clip
from shunter.contracts.event import Event
from shunter.contracts.packet import Packet
from shunter.contracts.report import (
    Answer,
    Consult,
    Escalation,
    Failure,
    Handoff,
    Planned,
    Proposal,
    Question,
    Report,
)
from shunter.decision import World

if TYPE_CHECKING:
    from shunter.worker.tools import TimedCall


def events_of(
    packet: Packet,
    report: Report,
    calls: Sequence["TimedCall"],
    span_id: str,
    world: World,
    *,
    late: bool,
) -> list[Event]:
    """`span_id` is the agent's. A report is `late` if its step had been taken from the worker."""
    step, action = packet.step, report.action
    events = []
    if note := report.compression:
        summary = (
            f"shortened what {step.agent} was shown from {note.before:,} to {note.after:,} tokens"
        )
        about = note.model_dump()
        event = world.event(
            packet, "compressed", summary, parent_span_id=span_id, agent=step.agent, **about
        )
        events.append(event.but(at=world.after(-report.seconds)))
    for number, timed in enumerate(calls, 1):
        call = timed.call
        how = "from the record" if call.replayed else "ok" if call.ok else call.error
        event = world.event(
            packet,
            "tool_called",
            f"{call.tool}: {how}",
            seconds=timed.seconds,
            span_id=timed.span_id,
            parent_span_id=span_id,
            agent=step.agent,
            tool=call.tool,
            error=call.error and clip(call.error),
            number=number,
            ok=call.ok,
            replayed=call.replayed or None,
            failure_kind=call.kind,
        )
        events.append(event.but(at=timed.ended))
    failure = action if isinstance(action, Failure) else None
    reported = world.event(
        packet,
        "reported",
        f"{step.agent} {_deed(report)}" + ("; too late, so it is discarded" if late else ""),
        seconds=report.seconds,
        span_id=span_id,
        agent=step.agent,
        intent=step.intent,
        attempt=step.attempt,
        worker=step.worker,
        action=action.type,
        late=late or None,
        failure_kind=failure and failure.kind,
        reason=failure and failure.reason,
        detail=failure and failure.detail,
        to=action.to if isinstance(action, Handoff) else None,
        note=action.reason if isinstance(action, Handoff) else None,
        answer=clip(action.text) if isinstance(action, Answer) else None,
        tokens=report.tokens or None,
        cost=report.cost or None,
    )
    return [*events, reported]


def _deed(report: Report) -> str:
    match report.action:
        case Answer():
            return "answered"
        case Handoff(to=to, reason=reason):
            return f"handed off to {to}" + (f": {reason}" if reason else "")
        case Consult(asks=asks):
            return f"consults {', '.join(ask.to for ask in asks)}"
        case Planned(plan=plan):
            return f"planned {len(plan.steps)} step{'s' * (len(plan.steps) != 1)}"
        case Question():
            return "asked the caller"
        case Proposal(tool=tool, to_caller=to_caller):
            return f"needs {'a yes from the caller' if to_caller else 'approval'} for {tool}"
        case Escalation(reason=reason):
            return f"escalated: {reason}"
        case Failure(reason="declined", detail=detail):
            return f"declined: {detail}"
        case Failure(reason=reason, detail=detail):
            return f"failed ({reason}): {detail}"
