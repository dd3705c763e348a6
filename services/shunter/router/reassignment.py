"""This module works out to which agents a person could reassign a request. It does no I/O."""

from collections.abc import Iterator
from typing import NamedTuple

from shunter.contracts.packet import Goal, Packet
from shunter.core.decision import DecisionContext
from shunter.core.rules import facts
from shunter.router.eligibility import Candidate, check_eligibility

# The router gives a task to an agent that is away, and asks the caller for a missing input.
_DELAYS = ("drained", "no_worker", "inputs")


class Target(NamedTuple):
    agent: str
    intent: str
    delay: str = ""
    """Why the agent would not start at once, if it would not."""


def targets(packet: Packet, ctx: DecisionContext) -> list[Target]:
    """Return each agent and intent that the router would accept, the present intent first."""
    packet = facts.gather(packet, ctx.catalog, ctx.now)
    intents = sorted(ctx.catalog.intents, key=lambda intent: intent != packet.goal.intent)
    return [target for intent in intents for target in _for_intent(packet, intent, ctx)]


def _for_intent(packet: Packet, intent: str, ctx: DecisionContext) -> Iterator[Target]:
    catalog, spec = ctx.catalog, ctx.catalog.intents[intent]
    if packet.missing_permissions(spec.permissions):
        return
    capabilities, lacking = catalog.requires(intent), facts.missing(packet, spec.inputs, catalog)
    for agent in catalog.agents_with(capabilities):
        goal = Goal(intent=intent, layer="person", agent=agent, since=len(packet.trail))
        found = Candidate(agent, capabilities, "primary", 0)
        found = check_eligibility(found, packet.but(goal=goal), intent, "resume", ctx)
        missing = list(dict.fromkeys([*lacking, *found.missing]))
        can_ask = all(catalog.known_fields[name].source != "context" for name in missing)
        if missing and not (can_ask and packet.request.can_answer):
            continue
        if found.excluded in (None, *_DELAYS):
            asks = f"it will ask for {', '.join(missing)}"
            yield Target(agent, intent, asks if missing else found.detail)
