"""This module decides which request consumes which signal. It does no I/O.

A signal and a wait meet in one transaction, whichever of them comes second. The ledger makes such
transactions take turns within a tenant (see `ledger/signals.py`), so neither misses the other. The
request's own lock decides between a signal, a timeout and a cancel, and a signal that loses is kept
for another wait.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from shunter.contracts.signal import Signal
from shunter.contracts.verdict import Hold, Verdict
from shunter.core.dead_letters import dead_letter
from shunter.core.decision import Decision, DecisionContext
from shunter.core.edits import Edit, edit_of
from shunter.core.ledger_entry import Entry
from shunter.core.mailbox import Mailbox, Outdated, content_of, is_repeat
from shunter.core.message import Delivery
from shunter.core.rules import pauses
from shunter.keeper import pending
from shunter.keeper.settlement import apply_verdict, refresh_waiting_result


def awaited_by(verdict: Verdict) -> str | None:
    """Return the address of the signal that a verdict opens a wait for, if it does."""
    hold = verdict.next
    return pauses.awaited(verdict.packet, hold.wait) if isinstance(hold, Hold) else None


def edit_for(verdict: Verdict, mailbox: Mailbox) -> Edit:
    return edit_of(verdict.packet, partial(apply_outcome, verdict, mailbox))


def apply_outcome(
    verdict: Verdict, mailbox: Mailbox, entry: Entry | None, ctx: DecisionContext
) -> Decision:
    """Apply a verdict. A wait whose signal has come consumes it at once."""
    kept = mailbox.kept.get(awaited_by(verdict) or "", [])
    applied = apply_verdict(verdict, entry, ctx, kept[0] if kept else None)
    decision = refresh_waiting_result(entry, applied, ctx)
    # Nothing raises from here on, so this decision is not made again.
    after = decision.entry.branches.get(verdict.packet.branch) if decision.entry else None
    woke = after.packet.step.woke if kept and after and after.packet.trail else None
    if woke and woke.signal_id == kept[0].signal_id:
        del kept[0]
    return decision


def deliver(
    batch: Sequence[tuple[Delivery, Signal]], mailbox: Mailbox, ctx: DecisionContext
) -> list[Edit]:
    """Give each new signal to the request that has waited longest for it, or else keep it."""
    edits: list[Edit] = []
    added = Counter[str]()
    oldest, most = ctx.after(-ctx.policy.retention.ids), ctx.policy.max_signals

    def turn_away(delivery: Delivery, signal: Signal, cause: str, detail: str) -> None:
        refusal = refuse(delivery, signal, cause, detail, ctx)
        # No request has an empty id, so this edit locks nothing.
        edits.append(((signal.tenant, ""), lambda *_: refusal))

    for delivery, signal in batch:
        identity, waiting = (signal.address, str(signal.signal_id)), mailbox.waiting
        if identity in mailbox.known:
            if not is_repeat(signal, mailbox.known[identity]):
                detail = f"the id {signal.signal_id} was already used for a signal with other data"
                turn_away(delivery, signal, "conflict", detail)
            continue
        if delivery.sent_by(ctx.now) < oldest:
            detail = "the record is older than policy.retention.ids, so it may have come before"
            turn_away(delivery, signal, "forgotten", detail)
            continue
        if waiting.get(signal.address):
            key, branch = waiting[signal.address].pop(0)
            edits.append((key, partial(_consume, signal, branch)))
        elif mailbox.unclaimed[signal.tenant] + added[signal.tenant] < most:
            added[signal.tenant] += 1
            mailbox.to_keep.append(signal)
        else:
            detail = f"no request waits for it, and the tenant has {most:,} unclaimed signals"
            turn_away(delivery, signal, "too_many_signals", f"{detail} (policy.max_signals)")
            continue
        mailbox.known[identity] = content_of(signal)
    return edits


def refuse(
    delivery: Delivery, signal: Signal, cause: str, detail: str, ctx: DecisionContext
) -> Decision:
    """Dead-letter a signal. The letter names the tenant, by which the sender finds it."""
    return Decision([dead_letter(delivery, ctx, cause, detail).but(tenant=signal.tenant)])


def _consume(signal: Signal, branch: str, entry: Entry | None, ctx: DecisionContext) -> Decision:
    if entry is None or branch not in entry.waiting:
        raise Outdated
    entry = entry.on(branch)
    if pauses.awaited(entry.packet, entry.packet.wait) != signal.address:
        raise Outdated
    return refresh_waiting_result(entry, pending.resume(entry, entry.packet, signal, ctx), ctx)
