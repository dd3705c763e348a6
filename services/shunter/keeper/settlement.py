"""This module applies a verdict: it starts a timer, a wait or a plan, or it ends the branch."""

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest, dumps
from shunter.contracts.packet import MAIN, Packet, step_of, within
from shunter.contracts.result import Wait
from shunter.contracts.signal import Signal
from shunter.contracts.verdict import OUT_OF_TIME, End, Fork, Hold, Route, Verdict
from shunter.core import fence
from shunter.core.decision import NOTHING, Decision, DecisionContext
from shunter.core.ledger_entry import Entry
from shunter.core.rules import facts, pauses, plans
from shunter.core.transitions import BranchState
from shunter.keeper import approvals, notices, pending, plan_runner, results, undoing

_UNHURRIED = ("review", "takeover")


def apply_verdict(
    verdict: Verdict, entry: Entry | None, ctx: DecisionContext, signal: Signal | None = None
) -> Decision:
    """Apply a verdict. If it opens a wait for a signal, `signal` is one that has already come."""
    if entry and (ending := ordered_ending(entry)):
        cause = verdict.cause if verdict.next == ending else None
        return close(entry.on(MAIN), entry.on(MAIN).packet, ending, cause, ctx)
    packet = fence.accept(entry, verdict, ctx)
    if entry is None or packet is None:
        return NOTHING
    cause = verdict.cause
    match verdict.next:
        case End() as end:
            return close(entry, packet, end, cause, ctx)
        case Fork(source=source):
            return _decision_for_plan(plan_runner.begin(entry, packet, source, cause, ctx))
        case Hold(wait=wait) if plans.fails_step(packet, wait):
            end = End(status="failed", reason=wait.reason, detail=wait.detail)
            return close(entry, packet, end, cause, ctx)
        case Hold(wait=wait) if wait.kind in _UNHURRIED or ctx.now < packet.budget.deadline:
            if pause := pauses.behind(wait, packet):
                if signal or pause.seconds == 0:
                    return pending.resume(entry, packet, signal, ctx, cause)
                wait = wait.but(expires_at=pending.end_of(pause, ctx))
            return hold(entry, packet, wait, cause, ctx)
        case Hold():
            return close(entry, packet, OUT_OF_TIME, cause, ctx)
        case Route(why=why, delay=delay):
            packet = fence.next_version(entry, packet)
            summary = f"holding it for {delay:g} s"
            event = ctx.event(packet, "delayed", summary, cause=cause, delay=delay)
            asleep = fence.advance_to_timer(entry, packet, Route(why=why), event.id, ctx, delay)
            return Decision([event], asleep)
    return NOTHING


def ordered_ending(entry: Entry) -> End | None:
    """Return the ending that a later message has given an open request. It overrules any other."""
    return entry.later.ending if entry.later and entry.state == "open" else None


def hold(
    entry: Entry,
    packet: Packet,
    wait: Wait,
    cause: str | None,
    ctx: DecisionContext,
    ending: End | None = None,
) -> Decision:
    """Open a wait, and publish the result that says so.

    The policy says when a question, an approval or a review expires. Any other has `expires_at`.
    `ending` is what the review of an undo holds back. No deadline cuts that review short.
    """
    deadline = None if ending or wait.kind == "takeover" else packet.request.deadline
    packet = fence.next_version(entry, packet)
    if wait.kind == "question" and not packet.request.can_answer:
        wait = Wait(kind="review", reason="cannot_ask", detail=wait.question or "")
    expires = wait.expires_at or ctx.now
    # The next wait for a call that has some approvals goes on with the clock of the first.
    since = entry.branch.since if wait.approvals else ctx.now
    if wait.needs_person and not wait.approvals and wait.kind != "takeover":
        expires = ctx.after(getattr(ctx.policy.expiry, wait.kind))
    # No validator has seen what agents found, or what they gave to a step.
    hidden = ("context", "agent", "plan") if ctx.catalog.validates_all() else ("context",)
    small = [
        (name, value)
        for name, value in facts.usable(packet, ctx.catalog).items()
        if packet.facts[name].source not in hidden and len(dumps(value)) <= limits.SUMMARY_BYTES
    ]
    if entry.later and wait.kind in ("approval", "review") and not ending:
        wait = entry.later.shown_in(wait)
    # After a probe that failed, it is still the same wait.
    began = outage.since if wait.kind == "outage" and (outage := packet.goal.outage) else None
    wait = wait.but(
        wait_id="w-" + digest(packet.trace.span_id, packet.branch, began or packet.version)[:10],
        step=step_of(packet.branch),
        detail=clip(wait.detail, 4 * limits.NOTE_CHARACTERS),
        facts=dict(small[-20:]) if wait.kind == "review" else {},
        # An outage's wait keeps its end, even one that has passed, so that it stays the same wait.
        expires_at=max(began or ctx.now, min(expires, deadline or expires)),
    )
    wait = approvals.with_needs(wait, since, ctx) if wait.kind == "approval" else wait
    packet = packet.but(wait=wait)
    state: BranchState = "waiting" if wait.needs_person else "pending"
    held = Verdict(packet=packet, next=ending, cause=cause) if ending else packet
    entry = fence.advance(entry, state, held, ctx, approvals.due_time(wait))
    entry = entry.with_branch(since=since) if wait.approvals else entry
    result, status = results.waiting(entry, ctx), results.STATUS[wait.kind]
    again = began is not None and results.says_the_same(entry.result, result)
    event = ctx.event(
        packet,
        "waited",
        f"{status}: {wait.reason}",
        cause=cause,
        status=status,
        kind=wait.kind,
        reason=wait.reason,
        detail=clip(wait.detail) or None,
        wait_id=wait.wait_id,
        question=wait.question,
        tool=wait.tool,
        signal=wait.signal,
        key=wait.key,
        until=None if wait.needs_person else expires.isoformat(),
        path=result.path,
        needs=wait.needs and wait.needs.model_dump(include={"by", "people"}),
        again=again or None,
    )
    if again:
        return Decision([event], entry)
    told = notices.calls_for(packet, result, ctx)
    return Decision([event, result, *told], entry.but(result=result))


def close(
    entry: Entry, packet: Packet, end: End, cause: str | None, ctx: DecisionContext
) -> Decision:
    """End a branch and all steps under it.

    If a side effect is still under way, the branch goes to `settling` first, and the sweep ends it.
    """
    if (ordered := ordered_ending(entry)) and (entry.name, end) != (MAIN, ordered):
        return close(entry.on(MAIN), entry.on(MAIN).packet, ordered, None, ctx)
    if packet.request.session_id and end.reason != "superseded":
        # A cancel or a deadline can overtake a takeover, and would undo the next turn's effects.
        for name, branch in entry.branches.items():
            if branch.is_taken_over and isinstance(held := branch.record, Verdict):
                if isinstance(held.next, End):
                    return close(entry.on(name), held.packet, held.next, held.cause, ctx)
    owner = plan_runner.abandon(entry, packet, cause, ctx)
    entry, packet = owner.entry, owner.packet
    under_way = entry.claims_in("started")
    if end.reason != "superseded":  # Otherwise the successor keeps the remote tasks.
        for claim in [c for c in entry.claims if c.followed and within(c.branch, entry.name)]:
            entry = entry.with_claim(claim.but(state="started"))  # The look-up cancels the task.
    if not entry.claims_in("started"):
        return settle(entry, packet, end, cause, ctx).after(*owner.send)
    verdict = Verdict(packet=fence.next_version(entry, packet), next=end, cause=cause)
    entry = entry.but(state="closing") if entry.name == MAIN else entry
    due = ctx.after(ctx.policy.lease if under_way else 0)
    return Decision(owner.send, fence.advance(entry, "settling", verdict, ctx, due))


def settle(
    entry: Entry, packet: Packet, end: End, cause: str | None, ctx: DecisionContext
) -> Decision:
    """End a branch, unless it has an effect to undo first.

    The main branch gives the final result, and a step joins its plan.
    """
    entry, first = undoing.next_step(entry, end, ctx)
    if first is not None:
        entry = entry.but(state="closing") if entry.name == MAIN else entry
        if isinstance(first, Wait):
            return hold(entry, packet, first, cause, ctx, end)
        return undoing.ask_worker(entry, packet, end, first, cause, ctx)
    if entry.name != MAIN:
        return _decision_for_plan(plan_runner.join(entry, packet, end, cause, ctx))
    if entry.later:  # A retry of this request has to ask too.
        packet, entry = packet.but(tentative=True), entry.but(later=None)
    packet = fence.next_version(entry, packet.but(wait=None))
    entry, result = results.final(entry, packet, end, ctx)
    event = ctx.event(
        packet,
        "settled",
        f"{end.status}: {end.reason}" + (", degraded" if result.degraded else ""),
        cause=cause,
        status=end.status,
        reason=end.reason,
        intent=result.intent,
        path=result.path,
        rerouted=packet.rerouted or None,
        degraded=result.degraded or None,
        answer=clip(result.answer),
        effects=[{"tool": e.tool, "key": e.key, "status": e.status} for e in result.effects]
        or None,
    )
    entry = fence.advance(entry.but(state="ended", result=result), "done", packet, ctx, None)
    return Decision([event, result], entry)


def _decision_for_plan(owner: plan_runner.PlanOwner) -> Decision:
    if owner.end is None:
        return Decision(owner.send, owner.entry)
    return close(owner.entry, owner.packet, owner.end, owner.cause, owner.ctx).after(*owner.send)


def refresh_waiting_result(
    before: Entry | None, decision: Decision, ctx: DecisionContext
) -> Decision:
    """Add a new result if a waiting plan's waits or side effects have changed."""
    entry = decision.entry
    if before is None or entry is None or not entry.others or entry.result is not before.result:
        return decision
    if not entry.waiting or entry.result is None:
        return decision
    told = {effect.key: effect.status for effect in entry.result.effects}
    made = {effect.key: effect.status for effect in entry.on(MAIN).effects}
    if entry.waiting.keys() == before.waiting.keys() and told == made:
        return decision
    result = results.waiting(entry, ctx)
    if result.status == "pending" and results.says_the_same(entry.result, result):
        return decision
    return decision._replace(send=[*decision.send, result], entry=entry.but(result=result))
