"""This module defines an edit: a decision function, with the request to lock while it runs."""

from collections.abc import Callable

from shunter.contracts.codec import encode
from shunter.contracts.packet import Packet
from shunter.core.decision import Decision, DecisionContext
from shunter.core.ledger_entry import Entry, Key

Decide = Callable[[Entry | None, DecisionContext], Decision]
"""A decision function. It runs inside a transaction and may run twice, so it must do no I/O."""
Edit = tuple[Key, Decide]
"""A request's key, and the function that decides about it while its row is locked."""


def edit_of(packet: Packet, decide: Decide) -> Edit:
    """Return an edit whose function sees the request from the packet's branch.

    The function gets None in place of the entry if the ledger does not load that branch, as for a
    step that is done or a request that retention has removed.
    """

    def on_its_branch(entry: Entry | None, ctx: DecisionContext) -> Decision:
        if entry := on_branch(entry, packet.branch):
            entry.branch.expect(packet, encoded)
        return decide(entry, ctx)

    encoded = encode(packet)  # This is done here, while no row is locked yet.
    return packet.key, on_its_branch


def on_branch(entry: Entry | None, name: str) -> Entry | None:
    """Return the entry as seen from a branch, or None if the ledger does not load that branch."""
    if entry is None or entry.state == "forgotten":
        return None
    return entry.on(name) if name == entry.name or name in entry.others else None
