"""This module builds a copy of an app that is safe to evaluate.

Stubs replace its side effects, reconcilers, and HTTP and A2A agents. It has no hooks or sources.
"""

import asyncio
from typing import Any

from shunter.catalog.project import Project
from shunter.contracts.catalog import Agent, Catalog
from shunter.errors import Denied, ShunterError, Unavailable
from shunter.evaluation.cases import Case
from shunter.sdk.app import Shunter
from shunter.testing import Fault, Harness

# A side effect keeps only these keys, so that no key which names its real code can slip through.
_KEPT_TOOL_KEYS = {
    "description",
    "input_schema",
    "timeout",
    "permissions",
    "approval",
    "side_effect",
    "deduplicates",
    "distinct_by",
    "once_per",
    "undo",
    "success_patterns",
}
# An agent on another host keeps only these keys, because it may make side effects by itself.
_KEPT_AGENT_KEYS = {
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


def sandboxed(project: Project) -> Shunter:
    catalog = project.catalog
    data = catalog.model_dump(exclude_unset=True)
    data.pop("sources", None)
    # A trial must not probe a model for an hour, or be turned away for what other trials spent.
    for key in ("on_review", "on_wait", "outage", "tenants"):
        data.get("policy", {}).pop(key, None)
    offers = asyncio.run(_offers(project))
    for name, tool in catalog.tools.items():
        if tool.side_effect:
            rules = tool.model_dump(include=_KEPT_TOOL_KEYS, exclude_defaults=True)
            rules |= offers.get(name, {})
            data["tools"][name] = rules | {"run": _ECHO, "reconcile": tool.reconcile and _NOT_FOUND}
    data["agents"] = _agents(catalog, data.get("agents", {}))

    app = Shunter(data)
    app._code.folder = project.code.folder
    stubs: dict[str, Any] = {_ANSWER: _answer, _ECHO: _echo, _NOT_FOUND: lambda key: None}
    app._code.functions = project.code.functions | stubs
    return app


def script(harness: Harness, case: Case, catalog: Catalog, *, faults: bool) -> None:
    """Install the case's stubs in the harness, with or without its faults."""
    agents: dict[str, list[Any]] = {}
    tools: dict[str, list[Any]] = {name: [] for name in case.returns}
    for given in case.faults if faults else ():
        steps = (agents if given.agent else tools).setdefault(given.agent or str(given.tool), [])
        steps.append(getattr(Fault, given.fault)(times=given.times))
    for name, steps in agents.items():
        harness.agent(name, *steps)
    for name, steps in tools.items():
        if name in case.returns:
            steps.append(case.returns[name])
        elif catalog.tools[name].side_effect:
            steps.append(_echo)  # A script that ends in a stub also answers for the reconciler.
        harness.tool(name, *steps)


async def _offers(project: Project) -> dict[str, dict[str, Any]]:
    """Return the description and schema of each side effect that a model may call.

    Its stub must look the same to the model as the real tool.
    """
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


def is_stubbed(agent: Agent) -> bool:
    return not (agent.run or agent.llm or agent.review)


def _agents(catalog: Catalog, agents: dict[str, Any]) -> dict[str, Any]:
    """Replace each agent that has no code or model here with a stub that only answers.

    The stub calls no tools, so it loses the agent's required evidence and validators.
    """
    if not agents:
        everything = sorted({c for intent in catalog.intents for c in catalog.requires(intent)})
        return {"anyone": {"run": _ANSWER, "capabilities": everything, "max_risk": "high"}}
    agents = {name: agents[name] for name in catalog.serving}
    for name, agent in catalog.serving.items():
        if is_stubbed(agent):
            capabilities = {
                title: capability.model_dump(include={"inputs", "input_schema"})
                for title, capability in agent.capabilities.items()
            }
            rules = agent.model_dump(include=_KEPT_AGENT_KEYS, exclude_defaults=True)
            agents[name] = rules | {"run": _ANSWER, "capabilities": capabilities}
    return agents


async def _answer(task: object) -> str:
    return "Done."


async def _echo(idempotency_key: str, **arguments: Any) -> dict[str, Any]:
    return {"ok": True} | arguments
