"""Which requests the judge is asked about, and what its opinion changes."""

from shunter.classifier.phrases import assent
from shunter.contracts.base import clip
from shunter.contracts.packet import Packet
from shunter.decision import World
from shunter.policy import facts
from shunter.router.shortlist import Opinion


def wants_judge(packet: Packet) -> bool:
    """No model can know what a bare yes with nothing before it is for."""
    return packet.goal.intent is None and assent(packet.text) is None


def with_opinion(packet: Packet, opinion: Opinion, world: World) -> Packet:
    goal = packet.goal.but(reason=clip(opinion.reason))
    packet = facts.gather(packet, world.catalog, world.now)
    if opinion.intent is not None:
        goal = goal.but(intent=opinion.intent, layer="judge", confidence=opinion.confidence)
        # What the judge says of a field that a pattern finds could only be a guess between values.
        known = world.catalog.known_fields
        found = {
            n: v
            for n, v in opinion.fields.items()
            if n not in packet.facts and not known[n].pattern
        }
        packet = facts.learn(packet, found, "judge", world.catalog, world.now)
    return packet.but(goal=goal)
