"""A decision, with the request that the ledger is to lock for it."""

from collections.abc import Callable

from shunter.contracts.codec import encode
from shunter.contracts.packet import Packet
from shunter.decision import Decision, World
from shunter.ledger.entry import Entry, Key

Decide = Callable[[Entry | None, World], Decision]
Edit = tuple[Key, Decide]
"""A request, and the decision to make about it while it is locked. It may be made twice."""


def edit_of(packet: Packet, decide: Decide) -> Edit:
    """An edit that sees the request from the packet's branch, or sees none if that has ended."""

    def on_its_branch(entry: Entry | None, world: World) -> Decision:
        if entry is None or entry.state == "forgotten" or packet.branch not in entry.branches:
            return decide(None, world)
        entry = entry.on(packet.branch)
        entry.branch.expect(packet, encoded)
        return decide(entry, world)

    encoded = encode(packet)  # now, while nothing is locked
    return packet.key, on_its_branch
