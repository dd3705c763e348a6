"""An app in which no side effect, reconciler, review hook or agent on another host is real."""

from typing import Any

from shunter.app import Shunter
from shunter.catalog.project import Project
from shunter.contracts.catalog import Catalog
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
    for name, tool in catalog.tools.items():
        if tool.side_effect:
            rules = tool.model_dump(include=_RULES_OF_AN_EFFECT, exclude_defaults=True)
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
