"""What is wrong with tools that are called over a wire, or offered to a model."""

from collections.abc import Iterator

from shunter.catalog.check import Problem, did_you_mean, schema_problems
from shunter.contracts.catalog import Catalog, Tool


def problems(catalog: Catalog) -> Iterator[Problem]:
    offered = {
        tool: name
        for name, agent in catalog.agents.items()
        if agent.llm
        for tool in catalog.tools_for(name, list(agent.capabilities))
    }
    for name, tool in catalog.tools.items():
        here = ["tools", name]
        if tool.reconcile and (message := _of_reconciler(tool.reconcile, catalog)):
            yield Problem([*here, "reconcile"], message)
        if tool.input_schema is not None:
            if broken := list(schema_problems([*here, "input_schema"], tool.input_schema)):
                yield from broken
            elif absent := _left_out(tool):
                yield Problem([*here, "input_schema"], f"its properties lack {absent[0]}")
        elif name in offered and tool.http and tool.http.method not in ("GET", "DELETE"):
            message = f"give it an input_schema, or {offered[name]} can send it only an empty body"
            yield Problem(here, message, error=False)


def _of_reconciler(name: str, catalog: Catalog) -> str | None:
    if (tool := catalog.tools.get(name)) is None:
        if ":" in name or name.startswith("@"):
            return None
        return f"{name} is neither a tool nor module:function{did_you_mean(name, catalog.tools)}"
    if tool.side_effect:
        return f"{name} must only look; if it does, give it side_effect: false"
    if tool.http and set(tool.http.placeholders) - {"idempotency_key"}:
        return f"{name} is given only idempotency_key, and its url needs more"
    return None


def _left_out(tool: Tool) -> list[str]:
    """The arguments that every call needs, and that its schema does not tell of."""
    needed = [*(tool.http.placeholders if tool.http else ()), *tool.once_per, *tool.distinct_by]
    known = {*(tool.input_schema or {}).get("properties", {}), "idempotency_key"}
    return [name for name in needed if name not in known]
