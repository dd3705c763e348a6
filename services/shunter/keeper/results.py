"""What the caller is told."""

from typing import Any

from shunter.contracts.codec import digest
from shunter.contracts.packet import Packet
from shunter.contracts.report import Answer, Call
from shunter.contracts.result import Evidence, Result, Wait, Waiting, WaitKind
from shunter.contracts.verdict import End
from shunter.decision import World
from shunter.policy import wording
from shunter.policy.masking import Mask

_STATUS: dict[WaitKind, Waiting] = {
    "question": "needs_input",
    "approval": "needs_approval",
    "review": "needs_review",
}
_EVIDENCE = 500


def waiting(packet: Packet, wait: Wait, sequence: int, world: World) -> Result:
    mask, status = Mask(packet, world.catalog), _STATUS[wait.kind]
    shown = wait.but(
        **{name: mask(getattr(wait, name)) for name in ("detail", "question", "arguments", "facts")}
    )
    answer = shown.question or wording.say(packet.language, status)
    return _result(
        packet, sequence, mask, status=status, reason=wait.reason, answer=answer, waits=[shown]
    )


def final(packet: Packet, end: End, sequence: int, world: World) -> Result:
    mask = Mask(packet, world.catalog)
    action = packet.step.report.action if packet.trail and packet.step.report else None
    content: dict[str, Any]
    if end.reason == "answered" and isinstance(action, Answer):
        degraded = packet.step.rung != "primary"
        content = {
            "answer": mask.text(action.text),
            "output": mask(action.output),
            "degraded": degraded,
        }
    elif end.reason == "resolved":
        content = {"answer": mask.text(end.detail) or wording.say(packet.language, "resolved")}
    else:
        content = {"answer": _bad_news(packet, end), "detail": mask.text(end.detail)}
    return _result(packet, sequence, mask, status=end.status, reason=end.reason, **content)


def _bad_news(packet: Packet, end: End) -> str:
    """A caller who sees only the answer must still learn that money has moved."""
    sentences = [wording.say(packet.language, end.reason, end.status, "failed")]
    for status in ("done", "unknown"):
        if tools := dict.fromkeys(e.tool for e in packet.effects if e.status == status):
            sentences.append(wording.say(packet.language, status).format(", ".join(tools)))
    return " ".join(sentences)


def _result(packet: Packet, sequence: int, mask: Mask, **content: Any) -> Result:
    return Result(
        id=digest(packet.key, packet.trace.span_id, sequence),
        request_id=packet.request_id,
        tenant=packet.request.tenant,
        trace_id=packet.trace.trace_id,
        correlation_id=packet.request.correlation_id,
        source=packet.request.source,
        sequence=sequence,
        final="waits" not in content,
        continues=packet.continues.request_id if packet.continues else None,
        intent=packet.goal.intent or None,
        path=packet.path,
        evidence=_evidence(packet)[-_EVIDENCE:],
        effects=[e.but(arguments=mask(e.arguments), result=mask(e.result)) for e in packet.effects],
        **content,
    )


def _evidence(packet: Packet) -> list[Evidence]:
    """Every call, but not again when it was only answered from the record."""
    calls: list[Call] = []
    for call in (call for step in packet.trail if step.report for call in step.report.calls):
        seen = call.replayed and any(
            (known.tool, known.arguments, known.ok) == (call.tool, call.arguments, call.ok)
            for known in calls
        )
        if not seen:
            calls.append(call)
    return [Evidence(tool=call.tool, ok=call.ok) for call in calls]
