"""An app in which no side effect, reconciler, review hook or agent on another host is real."""

import asyncio
from typing import Any

from shunter.app import Shunter
from shunter.catalog.project import Project
from shunter.contracts.catalog import Catalog
from shunter.errors import Denied, ShunterError, Unavailable
from shunter.evaluation.cases import Case
from shunter.testing import Fault, Harness

# What is kept of a side effect is listed, so that no way of naming its code can slip through.
_RULES_OF_AN_EFFECT = {
    "description",
    "input_schema",
    "timeout",
    "permissions",
    "approval",
    "side_effect",
    "deduplicates",
    "distinct_by",
    "once_per",
}
# The same for an agent that runs elsewhere, where it may pay by itself.
_RULES_OF_AN_AGENT = {
    "description",
    "inputs",
    "permissions",
    "max_risk",
    "languages",
    "hands_off_to",
    "timeout",
    "concurrency",
    "accepts",
    "quality",
    "cost",
    "share",
}
_ANSWER, _ECHO, _NOT_FOUND = "@eval.answer", "@eval.echo", "@eval.not_found"


def staged(project: Project) -> Shunter:
    catalog = project.catalog
    data = catalog.model_dump(exclude_unset=True)
    data.pop("sources", None)
    data.get("policy", {}).pop("on_review", None)
    offers = asyncio.run(_offers(project))
    for name, tool in catalog.tools.items():
        if tool.side_effect:
            rules = tool.model_dump(include=_RULES_OF_AN_EFFECT, exclude_defaults=True)
            rules |= offers.get(name, {})
            data["tools"][name] = rules | {"run": _ECHO, "reconcile": tool.reconcile and _NOT_FOUND}
    data["agents"] = _agents(catalog, data.get("agents", {}))

    app = Shunter(data)
    app._code.folder = project.code.folder
    app._code.functions = project.code.functions | {
        _ANSWER: _answer,
        _ECHO: _echo,
        _NOT_FOUND: lambda key: None,
    }
    return app


def script(desk: Harness, case: Case, catalog: Catalog, *, faults: bool) -> None:
    """Put the case's stand-ins in place, with or without its faults."""
    agents: dict[str, list[Any]] = {}
    tools: dict[str, list[Any]] = {name: [] for name in case.returns}
    for given in case.faults if faults else ():
        steps = (agents if given.agent else tools).setdefault(given.agent or str(given.tool), [])
        steps.append(getattr(Fault, given.fault)(times=given.times))
    for name, steps in agents.items():
        desk.agent(name, *steps)
    for name, steps in tools.items():
        if name in case.returns:
            steps.append(case.returns[name])
        elif catalog.tools[name].side_effect:
            steps.append(_echo)  # a script that ends in a stand-in also answers for the reconciler
        desk.tool(name, *steps)


async def _offers(project: Project) -> dict[str, dict[str, Any]]:
    """How each side effect is described to the models that may call it, as its stand-in must be."""
    catalog, offers = project.catalog, {}
    wanted = {
        tool
        for name, agent in catalog.agents.items()
        for tool in (catalog.tools_for(name, list(agent.capabilities)) if agent.llm else ())
        if tool in catalog.tools and catalog.tools[tool].side_effect
    }
    async with project.code.opened() as code:
        for name in sorted(wanted):
            try:
                offer = await code.describe(catalog, name)
            except (Unavailable, Denied) as error:
                raise ShunterError(
                    f"The server of the tool {name} did not describe it: {error}. Start the "
                    "server, or give the tool a description and an input_schema."
                ) from None
            offers[name] = offer.model_dump(include={"description", "input_schema"})
    return offers


def _agents(catalog: Catalog, agents: dict[str, Any]) -> dict[str, Any]:
    """An agent with no code here just answers, so it is excused from evidence and checks."""
    if not agents:
        everything = sorted({c for intent in catalog.intents for c in catalog.requires(intent)})
        return {"anyone": {"run": _ANSWER, "capabilities": everything, "max_risk": "high"}}
    for name, agent in catalog.agents.items():
        if not (agent.run or agent.llm or agent.review):
            capabilities = {
                title: capability.model_dump(include={"inputs", "input_schema"})
                for title, capability in agent.capabilities.items()
            }
            rules = agent.model_dump(include=_RULES_OF_AN_AGENT, exclude_defaults=True)
            agents[name] = rules | {"run": _ANSWER, "capabilities": capabilities}
    return agents


async def _answer(task: object) -> str:
    return "Done."


async def _echo(idempotency_key: str, **arguments: Any) -> dict[str, Any]:
    return {"ok": True} | arguments
