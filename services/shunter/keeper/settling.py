"""The keeper's advances: to a timer, to a person, to the end."""

from dataclasses import replace

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest, dumps
from shunter.contracts.packet import Packet
from shunter.contracts.result import Wait
from shunter.contracts.verdict import OUT_OF_TIME, End, Hold, Route, Verdict
from shunter.decision import NOTHING, Decision, World
from shunter.keeper import results
from shunter.ledger import fence
from shunter.ledger.entry import Entry
from shunter.policy import facts


def keep(verdict: Verdict, entry: Entry | None, world: World) -> Decision:
    packet = fence.accept(entry, verdict, world)
    if entry is None or packet is None:
        return NOTHING
    cause = verdict.cause
    match verdict.next:
        case End() as end:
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
        detail=clip(wait.detail, 4 * limits.NOTE_CHARACTERS),
        facts=dict(list(small.items())[-20:]) if wait.kind == "review" else {},
        expires_at=max(world.now, min(expires, packet.request.deadline or expires)),
    )
    packet = packet.but(wait=wait)
    result = results.waiting(packet, wait, _sequence(entry), world)
    event = world.event(
        packet,
        "waited",
        f"{result.status}: {wait.reason}",
        cause=cause,
        status=result.status,
        reason=wait.reason,
        wait_id=wait.wait_id,
        question=wait.question,
        tool=wait.tool,
        path=result.path,
    )
    entry = fence.advance(replace(entry, result=result), "waiting", packet, world, wait.expires_at)
    return Decision([event, result], entry)


def close(entry: Entry, packet: Packet, end: End, cause: str | None, world: World) -> Decision:
    """End the request, once any side effect that is under way has had its chance to end."""
    under_way = entry.claims_in("started")
    if end.reason != "superseded":  # or its successor goes on with them
        for claim in [claim for claim in entry.claims if claim.followed]:
            entry = entry.with_claim(claim.but(state="started"))  # the look-up cancels it
    if not entry.claims_in("started"):
        return settle(entry, packet, end, cause, world)
    verdict = Verdict(packet=fence.next_version(entry, packet), next=end, cause=cause)
    due = world.after(world.policy.lease if under_way else 0)
    return Decision(
        [], fence.advance(replace(entry, state="closing"), "settling", verdict, world, due)
    )


def settle(entry: Entry, packet: Packet, end: End, cause: str | None, world: World) -> Decision:
    packet = fence.next_version(entry, packet.but(wait=None))
    result = results.final(packet, end, _sequence(entry), world)
    event = world.event(
        packet,
        "settled",
        f"{end.status}: {end.reason}" + (", degraded" if result.degraded else ""),
        cause=cause,
        status=end.status,
        reason=end.reason,
        intent=result.intent,
        path=result.path,
        answer=clip(result.answer),
        effects=[{"tool": e.tool, "key": e.key, "status": e.status} for e in result.effects]
        or None,
    )
    entry = fence.advance(replace(entry, state="ended", result=result), "done", packet, world, None)
    return Decision([event, result], entry)


def _sequence(entry: Entry) -> int:
    return entry.result.sequence + 1 if entry.result else 1
