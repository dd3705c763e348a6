"""A deed that the caller only asked about, or turned down, needs a yes however it is reached."""

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Goal, Packet


def kept(goal: Goal, earlier: Goal) -> Goal:
    """With the earlier doubts too: neither a reply nor a child makes an order of a question."""
    return goal.but(doubtful=list(dict.fromkeys([*goal.doubtful, *earlier.doubtful])))


def heeded(packet: Packet, catalog: Catalog) -> Packet:
    """Tentative, if its goal is a doubtful intent, or a capability that such an intent needs."""
    goal = packet.goal
    if packet.tentative or not any(
        goal.intent in (intent, *catalog.requires(intent)) for intent in goal.doubtful
    ):
        return packet
    return packet.but(tentative=True)
