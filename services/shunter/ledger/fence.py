"""The version fence.

Delivery is at least once, so a crash can fork a request: two copies of one packet, perhaps with
different verdicts, travel the topics at once. The fence lets one of them through.

1. Only an *advance* changes a packet, and every advance raises its version.
2. A record may cause an advance only if its request is open and it carries the very packet that
   the ledger holds. The store compares and sets under the request's row lock, so of two copies the
   second finds a newer packet and does nothing. So does a replayed or an altered one.
3. What the winner is to publish is stored in the same transaction, and struck off once the broker
   has it. If the winner dies first, the keeper's sweep publishes it. Losers publish nothing, so
   duplicates never multiply down the chain.
4. Every branch that is not done has a due time, at which the sweep gets it moving again, or else
   waits for branches that have one.

Each step of a plan is a branch with a version of its own. All of a request's branches change under
its one lock, so the advance that ends a step is the one that joins it and opens what follows.
"""

from datetime import datetime
from typing import TypeGuard

from shunter.contracts.packet import Packet
from shunter.contracts.verdict import Next, Verdict
from shunter.decision import World
from shunter.ledger.entry import Branch, BranchState, Entry
from shunter.policy import facts


def admits(entry: Entry | None, packet: Packet, *states: BranchState) -> TypeGuard[Entry]:
    """Whether a record that carries this packet may advance its branch."""
    return (
        entry is not None
        and entry.state == "open"
        and entry.branch.state in states
        and entry.packet == packet
    )


def accept(entry: Entry | None, verdict: Verdict, world: World) -> Packet | None:
    """The packet with the verdict's judgement of its last step written in; None if fenced out."""
    if not admits(entry, verdict.packet, "reported", "moving"):
        return None
    packet = entry.packet
    if entry.branch.state != "reported" or packet.step.report is None:
        return packet
    found = packet.step.report.facts
    if verdict.failure is not None:
        packet = packet.with_step(failure=verdict.failure)
        if verdict.failure.kind == "quality":  # they may be as invented as the answer
            return packet
    return facts.learn(packet, found, "agent", world.catalog, world.now)


def next_version(entry: Entry, packet: Packet) -> Packet:
    """The packet as an advance stores it. Services with no ledger read its effects from here."""
    return packet.but(version=entry.packet.version + 1, effects=entry.effects)


def advance(
    entry: Entry, state: BranchState, record: Packet | Verdict, world: World, due: datetime | None
) -> Entry:
    """The entry with its branch moved on. `record` holds a packet from `next_version`."""
    return entry.but(branch=Branch(state, record, world.now, due))


def in_time(packet: Packet, world: World, seconds: float) -> datetime:
    """A due time that lets the sweep see the deadline pass."""
    return min(world.after(seconds), max(packet.budget.deadline, world.after(world.policy.lease)))


def pass_on(
    entry: Entry, packet: Packet, next: Next, cause: str | None, world: World
) -> tuple[Entry, Verdict]:
    """Advance to a verdict for another service. The sweep sends it again if it goes unanswered."""
    verdict = Verdict(packet=packet, next=next, cause=cause)
    due = in_time(packet, world, world.policy.pickup)
    return advance(entry, "moving", verdict, world, due), verdict


def sleep(
    entry: Entry, packet: Packet, next: Next, cause: str, world: World, seconds: float
) -> Entry:
    """Advance to a durable timer: the sweep sends the verdict when the time is up."""
    verdict = Verdict(packet=packet, next=next, cause=cause)
    due = min(world.after(seconds), packet.budget.deadline)
    return advance(entry, "sleeping", verdict, world, due)
