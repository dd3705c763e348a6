"""What the caller is told."""

from typing import Any

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest, dumps, encode
from shunter.contracts.packet import MAIN, Packet
from shunter.contracts.result import Result, StepResult, Wait, Waiting, WaitKind
from shunter.contracts.verdict import End
from shunter.decision import World
from shunter.keeper import answers, branching, parts
from shunter.ledger import payloads
from shunter.ledger.entry import Entry
from shunter.policy import wording
from shunter.policy.masking import Mask

STATUS: dict[WaitKind, Waiting] = {
    "question": "needs_input",
    "approval": "needs_approval",
    "review": "needs_review",
}
_EVIDENCE = 500


def waiting(entry: Entry, world: World) -> Result:
    """All that the request waits for. The first wait decides the status, and questions lead."""
    main = entry.on(MAIN)
    packet = branching.gathered(main, main.packet).but(effects=main.effects)
    for branch in main.others.values():
        packet = parts.returned(packet, branch.packet, world)
    waits = [
        _shown(b.packet.wait, b.packet, world) for b in entry.waiting.values() if b.packet.wait
    ]
    waits.sort(key=lambda wait: wait.kind != "question")
    while len(waits) > 1 and sum(len(encode(wait)) for wait in waits) > limits.ANSWER_BYTES:
        waits.pop()  # it is shown once others have been settled
    first, status = waits[0], STATUS[waits[0].kind]
    answer = first.question or wording.say(packet.language, status)
    return _result(
        entry, packet, world, status=status, reason=first.reason, answer=answer, waits=waits
    )


def _shown(wait: Wait, packet: Packet, world: World) -> Wait:
    mask = Mask(packet, world.catalog)
    return wait.but(
        **{name: mask(getattr(wait, name)) for name in ("detail", "question", "arguments", "facts")}
    )


def final(entry: Entry, packet: Packet, end: End, world: World) -> tuple[Entry, Result]:
    """The entry holds the answer, if that is too large for the result."""
    mask, said = Mask(packet, world.catalog), answers.of(entry, packet, end)
    content: dict[str, Any] = {"answer": mask.text(said.text), "output": mask(said.output)}
    if end.status == "completed":
        content["degraded"] = said.degraded
    else:
        content["answer"] = "\n\n".join(filter(None, [_bad_news(packet, end), content["answer"]]))
        content["detail"] = mask.text(end.detail)
    if len(dumps(whole := [content["answer"], content["output"]])) > limits.ANSWER_BYTES:
        entry, key = payloads.store(entry, whole)
        answer = clip(content["answer"], limits.REPLY_CHARACTERS)
        content |= {"answer": answer, "output": None, "stored": key}
    return entry, _result(entry, packet, world, status=end.status, reason=end.reason, **content)


def _bad_news(packet: Packet, end: End) -> str:
    """A caller who sees only the answer must still learn that money has moved."""
    sentences = [wording.say(packet.language, end.reason, end.status, "failed")]
    for status in ("done", "unknown"):
        if tools := dict.fromkeys(e.tool for e in packet.effects if e.status == status):
            sentences.append(wording.say(packet.language, status).format(", ".join(tools)))
    return " ".join(sentences)


def _result(entry: Entry, packet: Packet, world: World, **content: Any) -> Result:
    mask = Mask(packet, world.catalog)
    sequence = entry.result.sequence + 1 if entry.result else 1
    planned = packet.plan.parts if packet.plan and packet.plan.source != "consult" else []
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
        steps=[
            StepResult(
                id=p.name,
                status=p.status,
                reason=p.reason,
                path=p.path,
                tokens=p.tokens,
                cost=p.cost,
            )
            for p in planned[-2 * limits.STEPS :]
            if p.step
        ],
        evidence=parts.evidence(packet)[-_EVIDENCE:],
        effects=[e.but(arguments=mask(e.arguments), result=mask(e.result)) for e in packet.effects],
        **content,
    )
