"""This module decides how the side effects of a request that does not complete are undone.

The branch holds its ending back, and goes round these steps until no effect is left:

1. The keeper takes the latest effect that stands, and asks a worker to undo it.
2. The worker makes the undo under a claim of its own, and hands the branch back as `settling`.
3. An effect that cannot be undone is passed over. One of unknown outcome stops the round, since
   the effects before it may be what pays for it.

What was passed over goes to one review. A person has it tried again, or leaves it standing. If that
review expires, a dead letter says what stands, and the branch ends.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from shunter.contracts.base import clip
from shunter.contracts.codec import digest
from shunter.contracts.command import Command
from shunter.contracts.dead_letter import DeadLetter, Origin
from shunter.contracts.packet import MAIN, Packet, owner_of
from shunter.contracts.result import Wait
from shunter.contracts.verdict import ABORTED, End, Lookup, Verdict
from shunter.core import fence
from shunter.core.decision import Decision, DecisionContext
from shunter.core.ledger_entry import Claim, Entry, Undoing
from shunter.core.rules import undo
from shunter.core.rules.handoffs import NotAllowed

_UNKNOWN, _FAILED = "unknown_effect", "undo_failed"


class _Obstacle(NamedTuple):
    reason: str
    detail: str


def next_step(entry: Entry, end: End, ctx: DecisionContext) -> tuple[Entry, Claim | Wait | None]:
    """Return the effect to undo next, or else the review to open, or None if the branch may end."""
    if not entry.claims or not _calls_for_undoing(entry, end):
        return entry, None
    for claim in undo.standing(entry, ctx.catalog):
        if _progress(claim).since is None:
            entry = _note(entry, claim, since=ctx.now)
    blocked: list[tuple[Claim, _Obstacle]] = []
    for claim in undo.standing(entry, ctx.catalog):
        if (obstacle := _obstacle(claim, entry, ctx)) is None:
            return entry, claim
        blocked.append((claim, obstacle))
        if claim.state != "done":
            break
    for claim, _ in blocked:
        entry = _note(entry, claim, told=True)
    return entry, _review(blocked, end, ctx) if blocked else None


def ask_worker(
    entry: Entry, packet: Packet, end: End, claim: Claim, cause: str | None, ctx: DecisionContext
) -> Decision:
    """Hold the ending back, and ask a worker to undo one effect."""
    packet = fence.next_version(entry, packet.but(wait=None))
    agent, tries = _agents_for(claim, ctx)[0], _progress(claim).tries + 1
    tool = undo.tool_for(claim, ctx.catalog)
    summary = f"undoing {claim.tool} with {tool}" + (f", attempt {tries}" if tries > 1 else "")
    about: dict[str, Any] = {"tool": claim.tool, "key": claim.key, "undo": tool, "attempt": tries}
    event = ctx.event(packet, "undoing", summary, cause=cause, reason=end.reason, **about)
    entry = _note(entry, claim, tries=tries, agent=agent, error="")
    verdict = Verdict(packet=packet, next=end, cause=cause)
    entry = fence.advance(entry, "undoing", verdict, ctx, ctx.after(ctx.policy.pickup))
    tenant, request_id = packet.key
    lookup = Lookup(request_id=request_id, tenant=tenant, agent=agent, branch=entry.name)
    return Decision([event, lookup.but(undo=claim.key)], entry)


def is_in_a_queue(entry: Entry, ctx: DecisionContext) -> bool:
    """Return whether an overdue undo is only waiting its turn at workers that are full."""
    asked = [_progress(c).agent for c in undo.standing(entry, ctx.catalog)]
    workers = [w for agent in asked if agent for w in ctx.fleet.workers(agent, ctx.policy, ctx.now)]
    return not entry.claims_in("started") and any(worker.queueing for worker in workers)


def held_ending(entry: Entry) -> End | None:
    """Return the ending that the branch holds back, if it waits for the review of an undo."""
    record = entry.branch.record
    if entry.branch.state == "waiting" and isinstance(record, Verdict):
        return record.next if isinstance(record.next, End) else None
    return None


def after_expired_review(entry: Entry, ctx: DecisionContext) -> Entry:
    """Keep the runtime from undoing what a reviewer may have dealt with outside Shunter."""
    for claim in undo.standing(entry.on(MAIN), ctx.catalog):
        entry = _note(entry, claim, review_expired=True)
    return entry


def leave_to_a_person(entry: Entry, why: str, ctx: DecisionContext) -> Entry:
    """Keep the runtime from undoing any effect that now stands, until a review approves it."""
    for claim in undo.standing(entry.on(MAIN), ctx.catalog):
        entry = _note(entry, claim, refused=True, error=why)
    return entry


def give_up(entry: Entry, ctx: DecisionContext) -> tuple[Entry, list[DeadLetter]]:
    """Leave everything standing once the review of an undo has expired, and say so."""
    claims, packet = undo.standing(entry, ctx.catalog), entry.packet
    for claim in claims:
        entry = _note(entry, claim, left=True)
    named = ", ".join(f"{claim.tool} ({claim.key})" for claim in claims)
    letter = DeadLetter(
        id=digest(packet.key, packet.branch, packet.version, "not_undone"),
        at=ctx.now,
        service=ctx.role,
        cause="not_undone",
        detail=clip(f"nobody settled the review, so these effects are not undone: {named}"),
        origin=Origin(topic="shunter_claims", partition=0, offset=0, timestamp=0),
        tenant=packet.request.tenant,
        request_id=packet.request_id,
        value=None,
        size=0,
    )
    return entry, [letter] if claims else []


def apply_ruling(
    before: Entry, entry: Entry, command: Command, wait: Wait, ctx: DecisionContext
) -> Entry:
    """Apply a person's command to the effects that the review of an undo has shown.

    `entry` differs from `before` by the command's finding on an unknown outcome, if it has one.
    """
    shown = [c for c in undo.standing(entry, ctx.catalog) if _progress(c).told]
    if command.command == "approve":
        for claim in shown:
            entry = entry.with_claim(claim.but(undoing=None, adopted_by=None))
        return entry
    if ruled := {c.undoes or c.key for c in entry.claims if c not in before.claims}:
        for claim in (claim for claim in shown if claim.key in ruled):
            entry = _note(entry, claim, tries=0, told=False)
        return entry
    by_hand = command.command == "resolve" and command.happened and wait.reason == _FAILED
    if by_hand and command.effect not in (None, *(claim.key for claim in shown)):
        keys = ", ".join(claim.key for claim in shown)
        raise NotAllowed("effect_unclear", f"name one effect that is not undone; they are: {keys}")
    for claim in shown:
        if obstacle := _obstacle(claim, entry, ctx):  # A late outcome may have removed it.
            meant = command.effect == claim.key if command.effect else obstacle.reason == _FAILED
            if by_hand and meant:
                entry = entry.with_undone(claim.key)
            else:
                entry = _note(entry, claim, left=True)
    return entry


def _calls_for_undoing(entry: Entry, end: End) -> bool:
    """A step undoes its own effects only if it aborts, and its request may complete without it.

    Otherwise the request undoes those of all its steps, in one order.
    """
    if entry.name == MAIN:
        return end.status != "completed" and end.reason != "superseded"
    plan = entry.branches[owner_of(entry.name)].packet.plan
    if end.reason != ABORTED or plan is None:
        return False
    own = next(part.step for part in plan.parts if part.branch == entry.name)
    required = [step.id for step in plan.steps if not (step.optional or step.replan)]
    return plan.source == "consult" or own not in required


def _obstacle(claim: Claim, entry: Entry, ctx: DecisionContext) -> _Obstacle | None:
    """Return why only a person can go on with this effect, or None if a worker can."""
    progress, call = _progress(claim), undo.call_of(claim, entry.claims)
    tool, agents = undo.tool_for(claim, ctx.catalog), _agents_for(claim, ctx)
    if claim.state != "done":
        if progress.tries or not (agents and ctx.catalog.tools[claim.tool].reconcile):
            return _Obstacle(_UNKNOWN, "nobody knows whether it took effect")
    if claim.adopted_by:
        return _Obstacle("effect_adopted", f"the request {claim.adopted_by} relies on it")
    if progress.review_expired:
        return _Obstacle("review_expired", "a review expired, and a person may have acted on it")
    is_over = not (agents and undo.may_try_again(progress, ctx.policy, ctx.now))
    if call is not None and (call.state != "repeatable" or is_over):
        return _Obstacle(_UNKNOWN, f"nobody knows whether {call.tool} took effect")
    if is_over:
        return _Obstacle(_FAILED, f"{tool} failed: {progress.error or 'no worker made the call'}")
    return None


def _review(blocked: Sequence[tuple[Claim, _Obstacle]], end: End, ctx: DecisionContext) -> Wait:
    first, obstacle = min(blocked, key=lambda pair: pair[1].reason != _UNKNOWN)
    lines = [f"{claim.tool} ({claim.key}) is not undone: {why.detail}" for claim, why in blocked]
    return Wait(
        kind="review",
        reason=obstacle.reason,
        detail="; ".join([f"it is to end as {end.status} ({end.reason})", *lines]),
        undo=undo.tool_for(first, ctx.catalog),
    )


def _agents_for(claim: Claim, ctx: DecisionContext) -> list[str]:
    """Return the agents whose workers have the effect's code, first those with a live worker."""
    catalog = ctx.catalog
    able = [
        name
        for name, agent in catalog.serving.items()
        if not agent.review
        if name == claim.agent or claim.tool in catalog.tools_for(name, list(agent.capabilities))
    ]
    return sorted(
        able,
        key=lambda name: (not ctx.fleet.workers(name, ctx.policy, ctx.now), name != claim.agent),
    )


def _progress(claim: Claim) -> Undoing:
    return claim.undoing or Undoing()


def _note(entry: Entry, claim: Claim, **changes: object) -> Entry:
    return entry.with_claim(claim.but(undoing=_progress(claim).but(**changes)))
