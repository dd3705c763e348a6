"""This module describes a run in events: what was shortened for it, its calls and its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from shunter.contracts import report as actions
from shunter.contracts.base import clip
from shunter.contracts.event import Event
from shunter.contracts.packet import Packet
from shunter.contracts.recorded_call import RecordedCall
from shunter.contracts.report import Call, Report
from shunter.core.decision import DecisionContext
from shunter.core.rules import attachments
from shunter.worker.tool_permits import Limit


@dataclass(frozen=True)
class Waited:
    """This says how a call waited for its tool's limits."""

    seconds: float
    limit: Limit
    refusals: int

    @property
    def event_data(self) -> dict[str, Any]:
        seconds = round(self.seconds, 3)
        return {"waited": seconds, "limit": self.limit, "refusals": self.refusals or None}


@dataclass(frozen=True)
class TimedCall:
    call: Call
    span_id: str
    ended: datetime
    seconds: float
    ground: str | None = None
    """Why the side effect was allowed, if this call made one."""
    waited: Waited | None = None
    """Its wait, which is no part of `seconds`."""

    def recorded(self, agent: str) -> RecordedCall:
        """Return the call for a recording, which has yet to mask it."""
        call, began = self.call, self.ended - timedelta(seconds=self.seconds)
        said = {"input": call.arguments, "output": call.result, "error": call.error}
        return RecordedCall(
            kind="tool", name=call.tool, agent=agent, span_id=self.span_id, at=began
        ).but(**said, truncated=call.omitted)


def events_of(
    packet: Packet,
    report: Report,
    calls: Sequence[TimedCall],
    span_id: str,
    ctx: DecisionContext,
    *,
    late: bool,
) -> list[Event]:
    """Return a run's events. `span_id` is the agent's, and `late` means that the lease was lost."""
    step, action = packet.step, report.action
    events = []
    if note := report.compression:
        sizes = f"from {note.before:,} to {note.after:,} tokens"
        summary = f"shortened what {step.agent} was shown {sizes}"
        about: dict[str, Any] = {"agent": step.agent} | note.model_dump()
        event = ctx.event(packet, "compressed", summary, parent_span_id=span_id, **about)
        events.append(event.but(at=ctx.after(-report.seconds)))
    for number, timed in enumerate(calls, 1):
        call = timed.call
        how = "from the record" if call.replayed else "ok" if call.ok else call.error
        if wait := timed.waited:
            cause = describe_wait(call.tool, wait.limit)
            how = f"{how}; it waited {wait.seconds:.2f} s for {cause}"
        event = ctx.event(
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
            ground=timed.ground,
            failure_kind=call.kind,
            **(wait.event_data if wait else {}),
        )
        events.append(event.but(at=timed.ended))
    failure = action if isinstance(action, actions.Failure) else None
    how = _describe_action(report) + ("; too late, so it is discarded" if late else "")
    # The agent is not at fault if it was stopped because its task had ended or been taken from it.
    was_cancelled = late and failure is not None and failure.reason == "lease_lost"
    reported = ctx.event(
        packet,
        "reported",
        f"{step.agent} {'was cancelled' if was_cancelled else how}",
        seconds=report.seconds,
        span_id=span_id,
        agent=step.agent,
        intent=step.intent,
        attempt=step.attempt,
        worker=step.worker,
        action=action.type,
        late=late or None,
        failure_kind=None if was_cancelled else failure and failure.kind,
        reason=failure and failure.reason,
        detail=failure and failure.detail,
        to=action.to if isinstance(action, actions.Handoff) else None,
        note=action.reason if isinstance(action, actions.Handoff) else None,
        answer=clip(action.text) if isinstance(action, actions.Answer) else None,
        files=attachments.event_data(action.files) if isinstance(action, actions.Answer) else None,
        tokens=report.tokens or None,
        cost=report.cost or None,
    )
    return [*events, reported]


def _describe_action(report: Report) -> str:
    match report.action:
        case actions.Answer(files=files):
            return "answered" + attachments.remark(files)
        case actions.Handoff(to=to, reason=reason):
            return f"handed off to {to}" + (f": {reason}" if reason else "")
        case actions.Consult(asks=asks):
            return f"consults {', '.join(ask.to for ask in asks)}"
        case actions.Planned(plan=plan):
            return f"planned {len(plan.steps)} step{'s' * (len(plan.steps) != 1)}"
        case actions.Question():
            return "asked the caller"
        case actions.Proposal(tool=tool, to_caller=to_caller):
            return f"needs {'a yes from the caller' if to_caller else 'approval'} for {tool}"
        case actions.Pause(signal=None, seconds=seconds):
            return f"sleeps for {timedelta(seconds=seconds or 0)}"
        case actions.Pause(signal=signal, key=key):
            return f"waits for the signal {signal}" + (f" with the key {key}" if key else "")
        case actions.Escalation(reason=reason):
            return f"escalated: {reason}"
        case actions.Failure(reason="declined", detail=detail):
            return f"declined: {detail}"
        case actions.Failure(reason=reason, detail=detail):
            return f"failed ({reason}): {detail}"


def describe_wait(tool: str, limit: Limit) -> str:
    return f"the retry_after that {tool} gave" if limit == "retry_after" else f"{tool}'s {limit}"
