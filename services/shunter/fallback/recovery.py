"""The fallback's decision. Which other agent, if any, is the router's question."""

from shunter.bus.letters import CRASHED, dead_letter
from shunter.bus.message import Delivery
from shunter.contracts.base import Record
from shunter.contracts.codec import fraction
from shunter.contracts.packet import Packet
from shunter.contracts.report import Failure
from shunter.contracts.verdict import OUT_OF_TIME, End, Hold, Route, Verdict, review
from shunter.decision import Decision, World
from shunter.policy import access

_PASSING = ("runtime", "unknown_effect")


def recover(delivery: Delivery, verdict: Verdict, failure: Failure, world: World) -> Decision:
    packet = verdict.packet
    next = _next(packet, failure, world)
    match next:
        case Route(why="retry"):
            outcome, then = "retry", f"retry in {next.delay:g} s" if next.delay else "retry"
        case Route():
            outcome, then = "substitute", "try another agent"
        case Hold(wait=wait):
            outcome, then = "review", f"to a person ({wait.detail})"
        case End():
            outcome, then = next.status, f"end as {next.status}"
    event = world.event(
        packet,
        "fell_back",
        f"{failure.kind} failure of {packet.step.agent} ({failure.reason}): {then}",
        cause=verdict.cause,
        outcome=outcome,
        agent=packet.step.agent,
        attempt=packet.step.attempt,
        failure_kind=failure.kind,
        reason=failure.reason,
        detail=failure.detail,
        delay=next.delay if isinstance(next, Route) and next.delay else None,
    )
    send: list[Record] = [event, verdict.but(next=next, failure=failure, cause=event.id)]
    if isinstance(next, Hold) and next.wait.reason == CRASHED:
        send.append(dead_letter(delivery, world, CRASHED, next.wait.detail, packet.key))
    return Decision(send)


def _next(packet: Packet, failure: Failure, world: World) -> Route | Hold | End:
    policy, step = world.policy, packet.step
    mine = [s.failure for s in packet.leg[:-1] if s.failure and s.agent == step.agent]

    if unknown := [e.tool for e in packet.effects if e.status == "unknown" and not e.repeatable]:
        return review("unknown_effect", f"nobody knows whether {', '.join(unknown)} took effect")
    if world.now >= packet.budget.deadline:
        return OUT_OF_TIME
    if failure.kind == "denied":
        if policy.on_denied == "reject":
            return End(status="rejected", reason="permission_denied", detail=failure.detail)
        return review(failure.reason, failure.detail)
    if failure.reason == "worker_lost":
        # Seldom the agent's own fault, so it has its own limit and uses none of the retries.
        if packet.crashes >= policy.max_crashes:
            return review(CRASHED, f"its worker died {packet.crashes} times")
        return Route(why="retry", delay=_backoff(packet, packet.crashes - 1, 0, world))
    if failure.kind in _PASSING and failure.reason != "not_picked_up":
        retries = sum(f.kind in _PASSING and f.reason != "worker_lost" for f in mine)
        delay = _backoff(packet, retries, failure.retry_after or 0, world)
        if retries < policy.retries and world.after(delay) < packet.budget.deadline:
            return Route(why="retry", delay=delay)
    if failure.kind == "argument" and all(f.kind != "argument" for f in mine):
        return Route(why="retry")
    if (effect := access.remote_effect(packet)) and effect.status == "unknown":
        return review("unknown_effect", f"{effect.tool} may yet take effect: {failure.detail}")
    return Route(why="substitute")


def _backoff(packet: Packet, retries: int, retry_after: float, world: World) -> float:
    """Between half and all of a doubling delay, and never sooner than the provider asked."""
    full = min(world.policy.max_backoff, world.policy.backoff * 2.0**retries)
    jitter = fraction(packet.key, packet.version, *packet.branch.split("/")[1:]) * full / 2
    return round(max(full / 2, retry_after) + jitter + 0.0005, 3)
