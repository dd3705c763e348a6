"""This module is the version fence, which makes duplicate records harmless.

Delivery is at least once, so after a crash two copies of one packet, perhaps with different
verdicts, can travel the topics at once. The fence lets only one of them through.

1. Only an *advance*, which is a decision that stores a branch's next packet, changes a packet.
   Every advance raises the packet's version.
2. A record may cause an advance only if its request is open and it carries exactly the packet that
   the ledger holds. The ledger compares and sets under the request's row lock, so the second of two
   copies finds a newer packet and does nothing. The same goes for a replayed or an altered record.
3. The records that the winner is to publish are stored in the outbox in the same transaction, and
   deleted once the bus has them. If the winner dies first, the keeper's sweep publishes them.
   Losers publish nothing, so duplicates never multiply from service to service.
4. Every branch that is not done has a due time, at which the sweep gets it moving again, or else
   waits for branches that have one.

Each step of a plan is a branch with a version of its own. All of a request's branches change under
its one lock, so the advance that ends a step also joins it to its plan and opens the next steps.
"""

from datetime import datetime
from typing import TypeGuard

from shunter.contracts.packet import Packet
from shunter.contracts.verdict import Next, Verdict
from shunter.core import transitions
from shunter.core.decision import DecisionContext
from shunter.core.last_release import without_new_fields
from shunter.core.ledger_entry import Branch, Entry
from shunter.core.rules import facts
from shunter.core.transitions import BranchState


def admits(entry: Entry | None, packet: Packet, *states: BranchState) -> TypeGuard[Entry]:
    """Return whether a record with this packet may advance its branch from these states."""
    return (
        entry is not None
        and entry.state == "open"
        and entry.branch.state in states
        and (entry.packet == packet or _is_as_relayed(entry.packet, packet))
    )


def _is_as_relayed(stored: Packet, packet: Packet) -> bool:
    """Return whether the packet is the stored one, as a process of the last release passes it on.

    That release keeps the fields that it does not know, except in a request and in a command.
    """
    return stored.version == packet.version and without_new_fields(stored) == packet


def accept(entry: Entry | None, verdict: Verdict, ctx: DecisionContext) -> Packet | None:
    """Return the packet that a verdict is about, or None if the verdict is out of date.

    If the verdict is the first to follow a report, the returned packet also records how the last
    hop failed, and the facts that its agent found.
    """
    if not admits(entry, verdict.packet, "reported", "moving"):
        return None
    packet = entry.packet
    if entry.branch.state != "reported" or packet.step.report is None:
        return packet
    found = packet.step.report.facts
    if verdict.failure is not None:
        packet = packet.with_step(failure=verdict.failure)
        if verdict.failure.kind == "quality":  # The facts may be as invented as the answer.
            return packet
    return facts.learn(packet, found, "agent", ctx.catalog, ctx.now)


def next_version(entry: Entry, packet: Packet) -> Packet:
    """Return the packet as an advance stores it: with the next version and the current effects.

    Services that do not read the ledger learn of the side effects from this copy.
    """
    return packet.but(version=entry.packet.version + 1, effects=entry.effects)


def advance(
    entry: Entry,
    state: BranchState,
    record: Packet | Verdict,
    ctx: DecisionContext,
    due: datetime | None,
) -> Entry:
    """Return the entry with its branch in a new state. The packet comes from `next_version`."""
    return entry.but(branch=Branch(state, record, ctx.now, due))


def check_transitions(before: Entry | None, after: Entry) -> None:
    """Raise `IllegalTransition` if a decision has moved any branch in a way that is not allowed.

    A forestalled entry only marks a request that has yet to arrive, so its branch counts as new.
    """
    known = before.branches if before and before.state != "forestalled" else {}
    for name, branch in after.branches.items():
        transitions.check(name, known[name].state if name in known else "new", branch.state)


def due_by_deadline(packet: Packet, ctx: DecisionContext, seconds: float) -> datetime:
    """Return a due time that many seconds ahead, or sooner if the request's deadline is sooner.

    The deadline never brings it closer than one lease from now.
    """
    return min(ctx.after(seconds), max(packet.budget.deadline, ctx.after(ctx.policy.lease)))


def advance_to_verdict(
    entry: Entry, packet: Packet, next: Next, cause: str | None, ctx: DecisionContext
) -> tuple[Entry, Verdict]:
    """Advance to a verdict for another service. The sweep sends it again if it goes unanswered."""
    verdict = Verdict(packet=packet, next=next, cause=cause)
    due = due_by_deadline(packet, ctx, ctx.policy.pickup)
    return advance(entry, "moving", verdict, ctx, due), verdict


def advance_to_timer(
    entry: Entry, packet: Packet, next: Next, cause: str, ctx: DecisionContext, seconds: float
) -> Entry:
    """Advance to a durable timer: the sweep sends the verdict when the time is up."""
    verdict = Verdict(packet=packet, next=next, cause=cause)
    due = min(ctx.after(seconds), packet.budget.deadline)
    return advance(entry, "sleeping", verdict, ctx, due)
