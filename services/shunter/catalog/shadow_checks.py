"""This module checks a catalog's shadows, which must be able to run on their agent's own tasks."""

from collections.abc import Iterator

from shunter.catalog.checks import Problem
from shunter.contracts.catalog import Agent, Catalog
from shunter.errors import did_you_mean

_ONLY_FOR_REAL_RUNS = ("accepts", "validators", "rate", "context_tokens")


def problems(catalog: Catalog) -> Iterator[Problem]:
    for name, shadow in catalog.shadows.items():
        here, of = ["agents", name], str(shadow.shadow_of)
        real = catalog.serving.get(of)
        if real is None or real.review:
            known = [other for other, agent in catalog.serving.items() if not agent.review]
            message = f"{of} is no agent that takes tasks{did_you_mean(of, known)}"
            yield Problem([*here, "shadow_of"], message)
        else:
            yield from _beyond(name, of, catalog)
        if not shadow.runnable:
            yield Problem(here, "a shadow needs run, llm or http", error=False)
        for key in (key for key in _ONLY_FOR_REAL_RUNS if getattr(shadow, key)):
            yield Problem([*here, key], "it has no effect while this is a shadow", error=False)
        yield from _named_as_a_target(name, catalog)


def _beyond(name: str, of: str, catalog: Catalog) -> Iterator[Problem]:
    """Find what the shadow needs, and its agent's tasks do not have."""
    shadow: Agent = catalog.agents[name]
    if extra := shadow.capabilities.keys() - catalog.agents[of].capabilities.keys():
        message = f"{of} lacks {min(extra)}, so it has no such task to shadow"
        yield Problem(["agents", name, "capabilities"], message)
    served = [intent for intent in catalog.intents if catalog.serves(of, intent)]
    given = {field for intent in served for field in catalog.intents[intent].inputs}
    given |= {*catalog.inputs_for(of, [*shadow.capabilities]), *catalog.public_fields}
    if lacking := set(catalog.inputs_for(name, [*shadow.capabilities])) - given:
        message = f"a shadow is given the task of {of}, which does not take {min(lacking)}"
        yield Problem(["agents", name, "inputs"], message)
    types = {kind for intent in ["", *served] for kind in catalog.attachments_for(of, intent)}
    if lacking := set(shadow.attachments) - types:
        message = f"a shadow is given the task of {of}, which does not list {min(lacking)}"
        yield Problem(["agents", name, "attachments"], message, error=False)


def _named_as_a_target(name: str, catalog: Catalog) -> Iterator[Problem]:
    message = f"{name} is a shadow, so it takes no request"
    if catalog.policy.catch_all == name:
        yield Problem(["policy", "catch_all"], message)
    for other, agent in catalog.agents.items():
        if name in agent.hands_off_to:
            yield Problem(["agents", other, "hands_off_to"], message)
