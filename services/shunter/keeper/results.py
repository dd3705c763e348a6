"""This module builds the results that tell the caller where a request stands."""

import re
from typing import Any

from shunter.contracts import limits
from shunter.contracts.approval import Approval
from shunter.contracts.base import clip
from shunter.contracts.catalog import UNSURE
from shunter.contracts.codec import digest, dumps, encode
from shunter.contracts.packet import MAIN, Packet, Part
from shunter.contracts.result import Effect, Result, StepResult, Wait, Waiting, WaitKind, precedence
from shunter.contracts.verdict import End
from shunter.core import payloads, takeovers
from shunter.core.decision import DecisionContext
from shunter.core.ledger_entry import Entry
from shunter.core.rules import caller_messages
from shunter.core.rules.masking import HIDDEN, Mask
from shunter.keeper import branch_answers, plan_runner, plan_steps

STATUS: dict[WaitKind, Waiting] = {
    "question": "needs_input",
    "approval": "needs_approval",
    "review": "needs_review",
    "takeover": "needs_review",
    "timer": "pending",
    "signal": "pending",
    "outage": "pending",
}
_EVIDENCE = 500
_IDENTIFIER = re.compile("[!-~]{0,64}")


def waiting(entry: Entry, ctx: DecisionContext) -> Result:
    """Return a result that lists all the request's waits. The first decides the status."""
    main = entry.on(MAIN)
    packet = plan_runner.with_running_steps(main, main.packet).but(effects=main.effects)
    for branch in main.others.values():
        packet = plan_steps.take_back_budget(packet, branch.packet, ctx)
    waits = [masked(b.packet.wait, b.packet, ctx) for b in entry.waiting.values() if b.packet.wait]
    waits.sort(key=lambda wait: precedence(STATUS[wait.kind]))
    while len(waits) > 1 and sum(len(encode(wait)) for wait in waits) > limits.ANSWER_BYTES:
        waits.pop()  # It is shown once others have ended.
    first, status = waits[0], STATUS[waits[0].kind]
    answer = first.question or caller_messages.say(packet.language, status)
    if first.reason == takeovers.PERSON_WROTE and packet.takeover:
        answer = packet.takeover.exchange[-1].text
    elif first.kind == "takeover":
        answer = caller_messages.say(packet.language, first.reason)
    elif first.reason == takeovers.EXPIRED:
        gone = caller_messages.say(packet.language, first.reason)
        answer = (" " if gone.isascii() else "").join([gone, answer])
    content = {"status": status, "reason": first.reason, "answer": answer, "waits": waits}
    return _result(entry, packet, ctx, **content)


def says_the_same(told: Result | None, new: Result) -> bool:
    """Return whether a new result has only the waits and the side effects that were last told."""

    def gist(result: Result) -> object:
        return {(wait.wait_id, wait.expires_at) for wait in result.waits}, result.effects

    return told is not None and gist(told) == gist(new)


def masked(wait: Wait, packet: Packet, ctx: DecisionContext) -> Wait:
    mask = Mask(packet, ctx.catalog)
    if ctx.catalog.validates_all():
        wait = wait.but(signal=_without_prose(wait.signal), key=_without_prose(wait.key))
    shown = ("detail", "question", "arguments", "key", "facts")
    wait = wait.but(approvals=_masked_edits(wait.approvals, mask))
    return wait.but(**{name: mask(getattr(wait, name)) for name in shown})


def _masked_edits(approvals: list[Approval], mask: Mask) -> list[Approval]:
    return [each.but(before=mask(each.before), after=mask(each.after)) for each in approvals]


def final(entry: Entry, packet: Packet, end: End, ctx: DecisionContext) -> tuple[Entry, Result]:
    """Return the final result, and the entry, which stores the answer if it is too large."""
    mask, said = (
        Mask(packet, ctx.catalog),
        branch_answers.answer_of(entry, packet, end, ctx.catalog),
    )
    content: dict[str, Any] = {"answer": mask.text(said.text), "output": mask(said.output)}
    if said.files:
        content["files"] = [file.but(name=mask.text(file.name)) for file in said.files]
    if end.status == "completed":
        content["degraded"] = said.degraded
        if packet.open_question and packet.open_question not in said.text:
            content["open_question"] = packet.open_question
        if end.reason == "answered" and (left := _never_served(packet)):
            content["unclear"] = [mask.text(words) for words in left]
            # Where validators see every answer, one must not echo words that they have not seen.
            quoted = () if ctx.catalog.validates_all() else content["unclear"]
            if not said.is_only_output:
                notice = caller_messages.what_was_unclear(quoted, packet.language)
                content["answer"] = "\n\n".join(filter(None, [content["answer"], notice]))
    else:
        rulings = [r.command for r in packet.rulings if r.wait.undo]
        by_people = [mask.text(c.text) for c in rulings if c.text and c.command == "resolve"]
        paragraphs = [_failure_message(packet, end, ctx), *by_people, content["answer"]]
        content["answer"] = "\n\n".join(filter(None, paragraphs))
        settled = [f"{c.command} settled the review {c.wait_id} of its undo" for c in rulings[-1:]]
        content["detail"] = "; ".join(filter(None, [mask.text(end.detail), *settled]))
    if len(dumps(whole := [content["answer"], content["output"]])) > limits.ANSWER_BYTES:
        entry, key = payloads.store(entry, whole)
        answer = clip(content["answer"], limits.REPLY_CHARACTERS)
        content |= {"answer": answer, "output": None, "stored": key}
    return entry, _result(entry, packet, ctx, status=end.status, reason=end.reason, **content)


def _never_served(packet: Packet) -> list[str]:
    """Return the unclear clauses whose intent no menu, judge or handoff has led to since."""
    if not packet.unclear:
        return []
    served = {packet.goal.intent, *packet.goal.mentions, *(step.intent for step in packet.trail)}
    if UNSURE in served:  # The catch-all agent was given the whole text to make sense of.
        return []
    return [words for words, intent in packet.unclear.items() if intent not in served]


def _failure_message(packet: Packet, end: End, ctx: DecisionContext) -> str:
    """Say that the request did not complete, and which side effects stand or are undone.

    A caller who sees only the answer must still learn that money has moved.
    """
    sentences = [caller_messages.say(packet.language, end.reason, end.status, "failed")]
    for status in ("undone", "done", "unknown"):
        if tools := [effect.tool for effect in packet.effects if effect.status == status]:
            sentence = caller_messages.what_was_done(ctx.catalog, tools, status, packet.language)
            sentences.append(sentence)
    return " ".join(sentences)


def _step_result(part: Part) -> StepResult:
    shared = ("status", "reason", "path", "tokens", "cost")
    return StepResult(id=part.name, **{name: getattr(part, name) for name in shared})


def _shown(effect: Effect, mask: Mask, ctx: DecisionContext) -> Effect:
    arguments = mask(effect.arguments)
    if ctx.catalog.validates_all():
        arguments = _without_prose(arguments)
    approvals = _masked_edits(effect.approvals, mask)
    return effect.but(arguments=arguments, result=mask(effect.result), approvals=approvals)


def _without_prose(value: Any) -> Any:
    """Keep only numbers and identifiers, since a call is made before any validator sees it."""
    if isinstance(value, dict):
        return {k: _without_prose(v) for k, v in value.items() if _IDENTIFIER.fullmatch(k)}
    if isinstance(value, list):
        return [_without_prose(item) for item in value]
    return HIDDEN if isinstance(value, str) and not _IDENTIFIER.fullmatch(value) else value


def _result(entry: Entry, packet: Packet, ctx: DecisionContext, **content: Any) -> Result:
    mask = Mask(packet, ctx.catalog)
    sequence = entry.result.sequence + 1 if entry.result else 1
    planned = packet.plan.parts if packet.plan and packet.plan.source != "consult" else []
    exchange = packet.takeover.exchange if packet.takeover else []
    return Result(
        id=digest(packet.key, packet.trace.span_id, sequence),
        request_id=packet.request_id,
        tenant=packet.request.tenant,
        trace_id=packet.trace.trace_id,
        correlation_id=packet.request.correlation_id,
        session_id=packet.request.session_id,
        messages=[said for said in exchange if said.role == "person"][-limits.PERSON_MESSAGES :],
        source=packet.request.source,
        sequence=sequence,
        final="waits" not in content,
        continues=packet.continues.request_id if packet.continues else None,
        retry_of=packet.request.retries,
        intent=packet.goal.intent or None,
        path=packet.path,
        steps=[_step_result(part) for part in planned[-2 * limits.STEPS :] if part.step],
        evidence=plan_steps.evidence(packet)[-_EVIDENCE:],
        effects=[_shown(effect, mask, ctx) for effect in packet.effects],
        **content,
    )
