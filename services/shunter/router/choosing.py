"""From an intent to an agent, down the fallback ladder if need be."""

from collections.abc import Iterator
from typing import NamedTuple

from shunter.contracts.packet import Packet, Rung, Why
from shunter.decision import World
from shunter.policy import access
from shunter.router.eligibility import Candidate, examine, is_last
from shunter.router.ranking import rank


class Choice(NamedTuple):
    chosen: Candidate | None
    candidates: list[Candidate]
    """Every agent with the capability: those allowed, best first, then the rest."""

    @property
    def blocked(self) -> list[Candidate]:
        """Those that would do, if a circuit closed."""
        return [c for c in self.candidates if c.excluded in ("circuit_open", "tool_down")]


def choose(packet: Packet, intent: str, why: Why, world: World, *, widen: bool) -> Choice:
    """`widen` lets the search go below the rung that the request is on."""
    found = list(_ladder(packet, intent, world))
    reached = max((c.depth for c in found if is_last(c, packet)), default=0)
    candidates = [
        examine(c, packet, intent, why, world) for c in found if widen or c.depth <= reached
    ]
    ranked = rank([c for c in candidates if c.allowed], packet, intent, world)
    people = [c for c in ranked if world.catalog.agents[c.agent].review]
    preferences = (
        # A reply or an approval belongs to the agent that asked, however it is doing.
        (c for c in ranked if why == "resume" and is_last(c, packet)),
        (c for c in people if c.agent == packet.goal.agent),
        (c for c in ranked if c.excluded is None and c not in people),
        # A task waits on its topic for a worker to start.
        (c for c in ranked if c.excluded in ("no_worker", "drained")),
        people,
    )
    chosen = next((candidate for group in preferences for candidate in group), None)
    return Choice(chosen, ranked + [c for c in candidates if not c.allowed])


def _ladder(packet: Packet, intent: str, world: World) -> Iterator[Candidate]:
    catalog = world.catalog
    rungs = access.ladder(catalog, intent)
    for depth, (capabilities, agents) in enumerate(rungs):
        last = catalog.policy.catch_all and depth == len(rungs) - 1
        rung: Rung = "catch_all" if last else "stand_in" if depth else "primary"
        yield from (Candidate(agent, capabilities, rung, depth) for agent in agents)
        # An agent further down knows nothing of a payment already made, and would draft it again.
        if packet.effects and packet.leg:
            tools = {tool for agent in agents for tool in catalog.tools_for(agent, capabilities)}
            if any(effect.tool in tools for effect in packet.effects):
                return
