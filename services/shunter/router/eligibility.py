"""The hard filter: who may take this packet. Nothing here is weighed against anything else."""

from dataclasses import dataclass, field
from typing import Any

from shunter import fleet
from shunter.contracts.packet import Packet, Rung, Why
from shunter.contracts.remote import effect_of
from shunter.decision import World
from shunter.policy import access, facts, schemas, wording


@dataclass
class Candidate:
    agent: str
    capabilities: list[str]
    rung: Rung
    depth: int
    """How far down the fallback ladder it stands."""
    excluded: str | None = None
    """A stable code. With `unhealthy`, all that is wrong with it is that it is not well now."""
    detail: str = ""
    unhealthy: bool = False
    missing: list[str] = field(default_factory=list)
    probes: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    record: list[float] = field(default_factory=list)
    """Its good, bad and handed-off runs and their seconds, so that a replay ranks it the same."""

    @property
    def allowed(self) -> bool:
        return self.excluded is None or self.unhealthy

    def shown(self) -> dict[str, Any]:
        about: dict[str, Any] = {
            "excluded": self.excluded,
            "detail": self.detail,
            "scores": self.scores,
            "record": self.record,
        }
        rung = {} if self.rung == "primary" else {"rung": self.rung}
        return {"agent": self.agent} | rung | {name: part for name, part in about.items() if part}


def examine(candidate: Candidate, packet: Packet, intent: str, why: Why, world: World) -> Candidate:
    """Fill in why the candidate is excluded, if it is."""
    needs = world.catalog.inputs_for(candidate.agent, candidate.capabilities)
    candidate.missing = facts.missing(packet, needs, world.catalog)
    objection = _history(candidate, packet, intent, why, world) or _fitness(
        candidate, packet, intent, world
    )
    if objection is None:
        objection = _health(candidate, world)
        candidate.unhealthy = objection is not None
    candidate.excluded, candidate.detail = objection or (None, "")
    return candidate


def _history(
    candidate: Candidate, packet: Packet, intent: str, why: Why, world: World
) -> tuple[str, str] | None:
    """What the way here forbids."""
    catalog, goal, leg = world.catalog, packet.goal, packet.leg
    name, capabilities = candidate.agent, candidate.capabilities
    if goal.layer == "person" and goal.agent not in (None, name) and not leg:
        return "not_named", f"a person chose {goal.agent}"
    if goal.sender and not access.has_edge(catalog, goal.sender, name, intent):
        return "edge", f"{goal.sender} may not hand off to it"
    if (effect := access.remote_effect(packet)) and effect.tool != effect_of(name):
        return "remote_effect", f"it could repeat what {effect.tool} may have done"
    if leg and not (why in ("retry", "resume") and is_last(candidate, packet)):
        for step in leg:
            if step.agent == name and (
                step.capabilities == capabilities or candidate.rung == "catch_all"
            ):
                return "tried", "it has already been tried"
        last = access.powers(catalog, leg[-1].agent, leg[-1].capabilities)
        if more := access.powers(catalog, name, capabilities) - last:
            return "raises_risk", f"it has {min(more)}, which {leg[-1].agent} lacked"
    if goal.layer != "person" and _returns_with_nothing_new(name, packet):
        return "loop", " → ".join([*packet.ancestors, *packet.path, name]) + ", with no new fact"
    return None


def _returns_with_nothing_new(agent: str, packet: Packet) -> bool:
    earlier = packet.trail[: packet.goal.since]
    visits = [length for length, step in enumerate(earlier, 1) if step.agent == agent and step.ran]
    if not visits and agent not in packet.ancestors:
        return False
    return not any(fact.step > max(visits, default=0) for fact in packet.facts.values())


def _fitness(
    candidate: Candidate, packet: Packet, intent: str, world: World
) -> tuple[str, str] | None:
    """What the agent itself lacks."""
    catalog, name = world.catalog, candidate.agent
    agent = catalog.agents[name]
    capabilities = catalog.capabilities(name, candidate.capabilities)
    if lacking := packet.lacks(agent.permissions):
        return "permission", f"the caller lacks {', '.join(lacking)}"
    if not access.cleared(catalog, name, intent):
        return (
            "risk",
            f"its max_risk is {agent.max_risk}, and {intent} is {catalog.intent(intent).risk}",
        )
    if agent.languages and packet.language not in map(wording.base_language, agent.languages):
        return "language", f"it does not speak {packet.language}"
    if candidate.missing:
        return "inputs", f"it needs {', '.join(candidate.missing)}"
    for schema in filter(None, (capability.input_schema for capability in capabilities)):
        declared = facts.declared_inputs(catalog, name, intent, candidate.capabilities)
        if problem := schemas.violation(schema, facts.inputs(packet, declared, catalog)):
            return "input_schema", problem
    return None


def _health(candidate: Candidate, world: World) -> tuple[str, str] | None:
    catalog, name = world.catalog, candidate.agent
    if catalog.agents[name].review:
        return None
    capabilities = catalog.capabilities(name, candidate.capabilities)
    required = {tool for capability in capabilities for tool in capability.required_tools}
    circuits = {fleet.of_agent(name, candidate.capabilities): ("circuit_open", "it keeps failing")}
    for tool in sorted(required or catalog.tools_for(name, candidate.capabilities)):
        circuits[fleet.of_tool(tool)] = ("tool_down", f"its tool {tool} keeps failing")
    for subject, objection in circuits.items():
        state = world.fleet.circuit(subject, world.policy, world.now)
        if state == "open":
            return objection
        if state == "probe":
            candidate.probes.append(subject)
    if name in world.fleet.drained:
        return "drained", "it is drained"
    if not world.fleet.workers(name, world.policy, world.now):
        return "no_worker", "no worker is running it"
    return None


def is_last(candidate: Candidate, packet: Packet) -> bool:
    """Whether this is the agent, and the capability, of the latest attempt at the goal."""
    leg = packet.leg
    return bool(leg) and (leg[-1].agent, leg[-1].capabilities) == (
        candidate.agent,
        candidate.capabilities,
    )
