"""This module decides which source of a fact wins, and which facts an agent may see."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Fact, Packet, Step
from shunter.core.rules import patterns


def learn(
    packet: Packet,
    found: dict[str, Any],
    source: Literal["text", "reply", "agent", "judge", "session"],
    catalog: Catalog,
    now: datetime,
) -> Packet:
    """Return the packet with the facts that are new.

    Nothing overrides the request's context, or fills a field that only the context may give.
    """
    agent = packet.step.agent if source == "agent" else None
    new = {
        name: Fact(value=value, source=source, agent=agent, at=now, step=len(packet.trail))
        for name, value in found.items()
        if value is not None
        and packet.request.context.get(name) is None
        and not (name in catalog.fields and catalog.fields[name].source == "context")
        and not (
            (known := packet.facts.get(name)) and known.value == value and known.doubt != "disputed"
        )
    }
    return packet.but(facts=packet.facts | new) if new else packet


def in_text(text: str, catalog: Catalog) -> dict[str, str]:
    """Return the fields that have a value in the text.

    A field with two values, or a value that fits two fields, is left out, so the caller is asked.
    """
    found = {name: patterns.values(pattern, text) for name, pattern in catalog.patterns.items()}
    askable = [values for name, values in found.items() if catalog.fields[name].source != "context"]
    takers = Counter(value for values in askable for value in values)
    return {
        name: values[0]
        for name, values in found.items()
        if len(values) == 1
        and takers[values[0]] <= 1
        and patterns.only_value(catalog.patterns[name], text)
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
    """Return the facts' values, except the disputed and those from a source that is ruled out."""
    return {
        name: fact.value
        for name, fact in packet.facts.items()
        if fact.doubt != "disputed"
        and (
            fact.source == "context"
            or name not in catalog.fields
            or catalog.fields[name].source != "context"
        )
    }


def declared_for(step: Step, catalog: Catalog) -> set[str]:
    return declared_inputs(catalog, step.agent, step.intent, step.capabilities)


def declared_inputs(catalog: Catalog, agent: str, intent: str, capabilities: list[str]) -> set[str]:
    names = set(catalog.inputs_for(agent, capabilities)) if agent in catalog.agents else set()
    return names | set(catalog.intent(intent).inputs)


def inputs(packet: Packet, declared: set[str], catalog: Catalog) -> dict[str, Any]:
    """Return what an agent may see: its declared inputs, public fields, and what a plan gave it."""
    if not packet.facts:
        return {}
    shown = declared | catalog.public_fields
    planned = {name for name, fact in packet.facts.items() if fact.source == "plan"}
    shown |= planned.difference(catalog.known_fields)
    return {name: value for name, value in usable(packet, catalog).items() if name in shown}


def findings(packet: Packet, catalog: Catalog) -> dict[str, Any]:
    """Return what agents found that is not a field of the catalog. Every later agent may see it."""
    return {
        name: fact.value
        for name, fact in packet.facts.items()
        if fact.source == "agent" and name not in catalog.known_fields
    }
