"""This module chooses the agent for an intent, going down the fallback ladder if it has to.

The ladder's first rung holds the agents with the intent's own capabilities. Stand-ins come below
them, and the catch-all comes last.
"""

from collections.abc import Iterator
from typing import NamedTuple

from shunter.contracts.packet import Packet, Rung, Why
from shunter.core.decision import DecisionContext
from shunter.core.rules import handoffs
from shunter.router.eligibility import Candidate, check_eligibility, is_last
from shunter.router.ranking import rank


class Choice(NamedTuple):
    chosen: Candidate | None
    candidates: list[Candidate]
    """Every agent that was considered. Those that are allowed come first, best first."""

    @property
    def blocked(self) -> list[Candidate]:
        """Return the candidates that are excluded only by an open circuit."""
        return [c for c in self.candidates if c.excluded in ("circuit_open", "tool_down")]


def choose(packet: Packet, intent: str, why: Why, ctx: DecisionContext, *, widen: bool) -> Choice:
    """Choose an agent. With `widen`, also consider the rungs below the request's present one."""
    found = list(_ladder(packet, intent, ctx))
    reached = max((c.depth for c in found if is_last(c, packet)), default=0)
    candidates = [
        check_eligibility(c, packet, intent, why, ctx) for c in found if widen or c.depth <= reached
    ]
    ranked = rank([c for c in candidates if c.allowed], packet, intent, ctx)
    chosen = next(_by_preference(ranked, packet, why, ctx), None)
    return Choice(chosen, ranked + [c for c in candidates if not c.allowed])


def _by_preference(
    ranked: list[Candidate], packet: Packet, why: Why, ctx: DecisionContext
) -> Iterator[Candidate]:
    if why == "resume":
        # A reply or an approval goes to the agent that asked for it, whatever its health.
        yield from [c for c in ranked if is_last(c, packet)]
    if people := [c for c in ranked if ctx.catalog.agents[c.agent].review]:
        yield from [c for c in people if c.agent == packet.goal.agent]
    yield from [c for c in ranked if c.excluded is None and c not in people]
    # If no healthy agent is left, the task can wait on its topic until a worker starts.
    yield from [c for c in ranked if c.excluded in ("no_worker", "drained")]
    yield from people


def _ladder(packet: Packet, intent: str, ctx: DecisionContext) -> Iterator[Candidate]:
    catalog = ctx.catalog
    rungs = handoffs.ladder(catalog, intent)
    for depth, (capabilities, agents) in enumerate(rungs):
        last = catalog.policy.catch_all and depth == len(rungs) - 1
        rung: Rung = "catch_all" if last else "stand_in" if depth else "primary"
        yield from (Candidate(agent, capabilities, rung, depth) for agent in agents)
        # The ladder ends at a rung whose tools have had a side effect. An agent further down would
        # know nothing of a payment that was already made, and would prepare it again.
        if packet.effects and packet.goal_hops:
            tools = {tool for agent in agents for tool in catalog.tools_for(agent, capabilities)}
            if any(effect.tool in tools for effect in packet.effects):
                return
