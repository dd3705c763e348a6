"""This module lets a session's new request take the place of an earlier one that is still open.

A reply to a question goes on from where the earlier request waited. A correction, or the next part
of a burst, starts the work over with both texts.
"""

from collections.abc import Sequence

from shunter.contracts.command import Command
from shunter.contracts.file import ONLY_FILES
from shunter.contracts.packet import MAIN, Continued, Goal, Packet
from shunter.contracts.request import DEFAULT_PRIORITY
from shunter.contracts.verdict import End
from shunter.core import fence
from shunter.core.decision import Decision, DecisionContext
from shunter.core.language.phrases import assent
from shunter.core.ledger_entry import Claim, Entry
from shunter.core.rules import approvers, doubts, inheritance, replies, undo
from shunter.core.rules.attachments import taken_over
from shunter.core.rules.masking import secrets_of
from shunter.router import sessions


def supersede(waiting: Entry, successor: str, text: str, ctx: DecisionContext) -> Decision:
    """End a request whose question a new request has answered, so that only the new one goes on."""
    packet = fence.next_version(waiting, _with_answer(waiting.packet, text, ctx))
    wait_id = packet.rulings[-1].wait.wait_id
    summary = f"answered by the request {successor}, which takes over"
    event = ctx.event(
        packet, "commanded", summary, command="answer", wait_id=wait_id, successor=successor
    )
    end = End(status="cancelled", reason="superseded", detail=f"continued as {successor}")
    claims = tuple(c if _keeps_once(c, ctx) else c.but(once=None) for c in waiting.claims)
    waiting = waiting.but(claims=claims)
    entry, verdict = fence.advance_to_verdict(waiting, packet, end, event.id, ctx)
    return Decision([event, verdict], entry)


def take_over(packet: Packet, waiting: Entry, ctx: DecisionContext) -> tuple[Packet, list[Claim]]:
    """Make the new request continue from where the old one waited, under its own permissions.

    Return its packet and its claims. It gets the old request's claims and idempotency keys, so that
    a payment made before the question is not made again after it.
    """
    text, catalog = packet.request.text, ctx.catalog
    old = _with_answer(waiting.packet, text, ctx)
    wait, goal = old.rulings[-1].wait, old.goal
    if goal.intent is None:
        picked = replies.option_named(text, wait, old.language, catalog)
        goal = Goal(intent=picked, layer="reply") if picked else packet.goal
        goal = doubts.with_earlier_doubts(goal, old.goal)
    if restated := wait.reason == replies.CONFIRMATION and assent(text) is None:
        goal = goal.but(doubtful=packet.goal.doubtful)
    taken = _in_place_of(packet, waiting).but(
        goal=goal,
        tentative=packet.tentative if restated else old.tentative,
        facts=old.facts | {n: fact for n, fact in packet.facts.items() if fact.source == "context"},
        unresolved=old.unresolved,
        unclear=old.unclear | goal.unclear,
        ancestors=old.ancestors + old.path[:-1],
        trail=[step.but(ran=False) for step in old.trail],
        rulings=old.rulings,
    )
    claims = [
        c.but(
            once=None if _keeps_once(c, ctx) else c.once,
            made_by=c.made_by or old.request_id,
            inherited=c.inherited or c.made_by is None,
        )
        for c in waiting.claims
        if c.state != "void" or c.followed
    ]
    return replies.apply_reply(taken, wait, text, catalog, ctx.now), claims


def start_over(packet: Packet, earlier: Entry, ctx: DecisionContext) -> Packet:
    """Return the packet of a request that does anew what an earlier one was to do.

    The earlier one has had no side effect. No yes or approval passes on to the new values.
    """
    main = earlier.on(MAIN)
    old, added = main.packet, packet.request.text
    taken = _in_place_of(packet, main)
    text = "\n".join(part for part in (old.text, added) if part != ONLY_FILES) or ONLY_FILES
    vouched = {n: fact for n, fact in packet.facts.items() if fact.source == "context"}
    given = {n: f.but(step=0) for n, f in old.facts.items() if f.source not in ("agent", "plan")}
    was_asked = any(
        wait and wait.reason == replies.CONFIRMATION
        for branch in earlier.branches.values()
        for wait in (branch.packet.wait, *(ruling.wait for ruling in branch.packet.rulings))
    )
    if old.request.not_before and not taken.request.not_before:
        taken = taken.but(request=taken.request.but(not_before=old.request.not_before))
    is_in_doubt = old.tentative or old.goal.intent in old.goal.doubtful or was_asked
    return taken.but(
        continues=Continued(request_id=(old.continues or old).request_id, text=text),
        language=old.language if added.isascii() else packet.language,
        goal=packet.goal.but(doubtful=[*packet.goal.doubtful, *old.goal.doubtful]),
        tentative=is_in_doubt or earlier.later is not None,
        unclear=old.unclear | packet.unclear,
        facts=given | vouched,
        secrets=taken.secrets | secrets_of(old, ctx.catalog),
        history=old.history,
        ancestors=old.ancestors,
        budget=packet.budget if old.plan else taken.budget,  # A plan's steps hold its budget.
    )


def joined(packet: Packet, before: Sequence[Entry], ctx: DecisionContext) -> Packet:
    """Find the fields of a request that has started over, in the whole of its longer text."""
    kept = {n: fact for n, fact in packet.facts.items() if fact.source in ("context", "reply")}
    return sessions.with_session_facts(packet.but(facts=kept), before, ctx)


def _in_place_of(packet: Packet, earlier: Entry) -> Packet:
    """Return the packet with an earlier request's identity and files, and the tighter limits."""
    old = earlier.packet
    if packet.request.priority == DEFAULT_PRIORITY != old.request.priority:
        packet = packet.but(request=packet.request.but(priority=old.request.priority))
    return taken_over(packet, earlier).but(
        continues=old.continues or Continued(request_id=old.request_id, text=old.request.text),
        first_try=old.first_try,
        secrets=packet.secrets | old.secrets,
        language=old.language,  # an order number is in no language
        constraints=inheritance.constraints(old.constraints, packet.constraints),
        budget=inheritance.budget(old.budget.but(deadline=packet.budget.deadline), packet.budget),
        requesters=[*packet.requesters, *approvers.requesters(old)],
    )


def _keeps_once(claim: Claim, ctx: DecisionContext) -> bool:
    """Return whether a request that is taken over keeps a `once_per` name, which only one may hold.

    Otherwise it passes to the new request, which may yet find out the outcome, or undo the effect.
    """
    return claim.state == "done" and undo.tool_for(claim, ctx.catalog) is None


def _with_answer(packet: Packet, text: str, ctx: DecisionContext) -> Packet:
    """Return the packet with this text recorded as the answer to its wait."""
    if packet.wait is None:
        return packet
    tenant, request_id = packet.key
    wait_id = packet.wait.wait_id
    command = Command(
        command="answer", request_id=request_id, tenant=tenant, wait_id=wait_id, text=text
    )
    return packet.with_wait_settled(packet.wait, command, ctx.now)
