"""The keeper's advances: to a timer, to a person, to a plan, to the end."""

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest, dumps
from shunter.contracts.packet import MAIN, Packet, step_of, within
from shunter.contracts.result import Wait
from shunter.contracts.verdict import OUT_OF_TIME, End, Fork, Hold, Route, Verdict
from shunter.decision import NOTHING, Decision, World
from shunter.keeper import branching, results
from shunter.ledger import fence
from shunter.ledger.entry import Entry
from shunter.policy import facts, plans


def keep(verdict: Verdict, entry: Entry | None, world: World) -> Decision:
    packet = fence.accept(entry, verdict, world)
    if entry is None or packet is None:
        return NOTHING
    cause = verdict.cause
    match verdict.next:
        case End() as end:
            return close(entry, packet, end, cause, world)
        case Fork(source=source):
            return _go_on(branching.begin(entry, packet, source, cause, world))
        case Hold(wait=wait) if plans.fails_step(packet, wait):
            end = End(status="failed", reason=wait.reason, detail=wait.detail)
            return close(entry, packet, end, cause, world)
        case Hold(wait=wait) if wait.kind == "review" or world.now < packet.budget.deadline:
            return hold(entry, packet, wait, cause, world)
        case Hold():
            return close(entry, packet, OUT_OF_TIME, cause, world)
        case Route(why=why, delay=delay):
            packet = fence.next_version(entry, packet)
            event = world.event(
                packet, "delayed", f"holding it for {delay:g} s", cause=cause, delay=delay
            )
            return Decision(
                [event], fence.sleep(entry, packet, Route(why=why), event.id, world, delay)
            )
    return NOTHING


def hold(entry: Entry, packet: Packet, wait: Wait, cause: str | None, world: World) -> Decision:
    packet = fence.next_version(entry, packet)
    if wait.kind == "question" and not packet.request.can_answer:
        wait = Wait(kind="review", reason="cannot_ask", detail=wait.question or "")
    expires = world.after(getattr(world.policy.expiry, wait.kind))
    found = {
        name: value
        for name, value in facts.usable(packet, world.catalog).items()
        if packet.facts[name].source != "context"
    }
    small = {
        name: value for name, value in found.items() if len(dumps(value)) <= limits.SUMMARY_BYTES
    }
    wait = wait.but(
        wait_id="w-" + digest(packet.trace.span_id, packet.branch, packet.version)[:10],
        step=step_of(packet.branch),
        detail=clip(wait.detail, 4 * limits.NOTE_CHARACTERS),
        facts=dict(list(small.items())[-20:]) if wait.kind == "review" else {},
        expires_at=max(world.now, min(expires, packet.request.deadline or expires)),
    )
    packet = packet.but(wait=wait)
    entry = fence.advance(entry, "waiting", packet, world, wait.expires_at)
    result, status = results.waiting(entry, world), results.STATUS[wait.kind]
    event = world.event(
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
        path=result.path,
    )
    return Decision([event, result], entry.but(result=result))


def close(entry: Entry, packet: Packet, end: End, cause: str | None, world: World) -> Decision:
    """End a branch and all under it, once any side effect under way has had its chance to end."""
    owner = branching.abandon(entry, packet, cause, world)
    entry, packet = owner.entry, owner.packet
    under_way = entry.claims_in("started")
    if end.reason != "superseded":  # or its successor goes on with them
        for claim in [c for c in entry.claims if c.followed and within(c.branch, entry.name)]:
            entry = entry.with_claim(claim.but(state="started"))  # the look-up cancels it
    if not entry.claims_in("started"):
        return settle(entry, packet, end, cause, world).after(*owner.send)
    verdict = Verdict(packet=fence.next_version(entry, packet), next=end, cause=cause)
    entry = entry.but(state="closing") if entry.name == MAIN else entry
    due = world.after(world.policy.lease if under_way else 0)
    return Decision(owner.send, fence.advance(entry, "settling", verdict, world, due))


def settle(entry: Entry, packet: Packet, end: End, cause: str | None, world: World) -> Decision:
    if entry.name != MAIN:
        return _go_on(branching.join(entry, packet, end, cause, world))
    packet = fence.next_version(entry, packet.but(wait=None))
    entry, result = results.final(entry, packet, end, world)
    event = world.event(
        packet,
        "settled",
        f"{end.status}: {end.reason}" + (", degraded" if result.degraded else ""),
        cause=cause,
        status=end.status,
        reason=end.reason,
        intent=result.intent,
        path=result.path,
        rerouted=packet.rerouted or None,
        answer=clip(result.answer),
        effects=[{"tool": e.tool, "key": e.key, "status": e.status} for e in result.effects]
        or None,
    )
    entry = fence.advance(entry.but(state="ended", result=result), "done", packet, world, None)
    return Decision([event, result], entry)


def _go_on(owner: branching.Owner) -> Decision:
    if owner.end is None:
        return Decision(owner.send, owner.entry)
    return close(owner.entry, owner.packet, owner.end, owner.cause, owner.world).after(*owner.send)


def retold(before: Entry | None, decision: Decision, world: World) -> Decision:
    """While a plan waits, a new result tells that a wait has gone, or that a step has paid."""
    entry = decision.entry
    if before is None or entry is None or not entry.others or entry.result is not before.result:
        return decision
    if not entry.waiting or entry.result is None:
        return decision
    told = {effect.key: effect.status for effect in entry.result.effects}
    made = {effect.key: effect.status for effect in entry.on(MAIN).effects}
    if entry.waiting.keys() == before.waiting.keys() and told == made:
        return decision
    result = results.waiting(entry, world)
    return decision._replace(send=[*decision.send, result], entry=entry.but(result=result))
