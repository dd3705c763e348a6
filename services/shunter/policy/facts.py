"""Where facts come from, which source wins, and which an agent may see."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Fact, Packet, Step
from shunter.policy import patterns


def learn(
    packet: Packet,
    found: dict[str, Any],
    source: Literal["text", "reply", "agent", "judge", "session"],
    catalog: Catalog,
    now: datetime,
) -> Packet:
    """Add what is new. Nothing overrides the context, or fills a field that only it may."""
    agent = packet.step.agent if source == "agent" else None
    new = {
        name: Fact(value=value, source=source, agent=agent, at=now, step=len(packet.trail))
        for name, value in found.items()
        if value is not None
        and packet.request.context.get(name) is None
        and not (name in catalog.fields and catalog.fields[name].source == "context")
        and not (name in packet.facts and packet.facts[name].value == value)
    }
    return packet.but(facts=packet.facts | new) if new else packet


def in_text(text: str, catalog: Catalog) -> dict[str, str]:
    """The fields that the text names. Two values for one, or one for two, are left to be asked."""
    found = {name: patterns.values(pattern, text) for name, pattern in catalog.patterns.items()}
    askable = [values for name, values in found.items() if catalog.fields[name].source != "context"]
    takers = Counter(value for values in askable for value in values)
    return {
        n: values[0] for n, values in found.items() if len(values) == 1 and takers[values[0]] <= 1
    }


def gather(packet: Packet, catalog: Catalog, now: datetime) -> Packet:
    """Fill the catalog's fields from the request: from its context first, then from its text."""
    if not catalog.known_fields:
        return packet
    context = packet.request.context
    vouched = {
        name: Fact(value=context[name], source="context", at=now)
        for name in catalog.known_fields
        if context.get(name) is not None and name not in packet.facts
    }
    packet = packet.but(facts=packet.facts | vouched) if vouched else packet
    written = {n: v for n, v in in_text(packet.text, catalog).items() if n not in packet.facts}
    return learn(packet, written, "text", catalog, now)


def missing(packet: Packet, names: list[str], catalog: Catalog) -> list[str]:
    return [name for name in names if name not in usable(packet, catalog)]


def usable(packet: Packet, catalog: Catalog) -> dict[str, Any]:
    """The facts' values, less any whose source the catalog has since ruled out."""
    return {
        name: fact.value
        for name, fact in packet.facts.items()
        if fact.source == "context"
        or name not in catalog.fields
        or catalog.fields[name].source != "context"
    }


def declared_for(step: Step, catalog: Catalog) -> set[str]:
    return declared_inputs(catalog, step.agent, step.intent, step.capabilities)


def declared_inputs(catalog: Catalog, agent: str, intent: str, capabilities: list[str]) -> set[str]:
    names = set(catalog.inputs_for(agent, capabilities)) if agent in catalog.agents else set()
    return names | set(catalog.intent(intent).inputs)


def inputs(packet: Packet, declared: set[str], catalog: Catalog) -> dict[str, Any]:
    """An agent's scope: its declared inputs, the public fields, and what a plan gave its step."""
    if not packet.facts:
        return {}
    shown = declared | catalog.public_fields
    planned = {name for name, fact in packet.facts.items() if fact.source == "plan"}
    shown |= planned.difference(catalog.known_fields)
    return {name: value for name, value in usable(packet, catalog).items() if name in shown}


def findings(packet: Packet, catalog: Catalog) -> dict[str, Any]:
    """What agents found that is no field of the catalog. Every later agent may see it."""
    return {
        name: fact.value
        for name, fact in packet.facts.items()
        if fact.source == "agent" and name not in catalog.known_fields
    }
