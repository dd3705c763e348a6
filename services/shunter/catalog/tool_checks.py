"""This module checks the input schemas, reconcilers and patterns of a catalog's tools."""

from collections.abc import Iterator

from shunter.catalog.checks import Problem, pattern_problems, schema_problems
from shunter.catalog.files import Location
from shunter.contracts.catalog import Catalog, Tool
from shunter.core.rules import patterns
from shunter.errors import did_you_mean


def problems(catalog: Catalog) -> Iterator[Problem]:
    offered = {
        tool: name
        for name, agent in catalog.agents.items()
        if agent.llm
        for tool in catalog.tools_for(name, list(agent.capabilities))
    }
    for name, tool in catalog.tools.items():
        here = ["tools", name]
        if tool.reconcile and (message := _reconciler_problem(tool.reconcile, catalog)):
            yield Problem([*here, "reconcile"], message)
        for pattern in tool.success_patterns:
            yield from _success_problems([*here, "success_patterns"], pattern)
        if tool.side_effect and not tool.success_patterns and (agent := _may_skip(name, catalog)):
            message = (
                f"{agent} can say that it was done after calling only another tool; give {name} "
                "success_patterns, or list it in the capability's required_tools"
            )
            yield Problem(here, message, error=False)
        if tool.input_schema is not None:
            if broken := list(schema_problems([*here, "input_schema"], tool.input_schema)):
                yield from broken
            elif absent := _missing_properties(tool):
                yield Problem([*here, "input_schema"], f"its properties lack {absent[0]}")
        elif name in offered and tool.http and tool.http.method not in ("GET", "DELETE"):
            message = f"give it an input_schema, or {offered[name]} can send it only an empty body"
            yield Problem(here, message, error=False)


def _success_problems(location: Location, pattern: str) -> Iterator[Problem]:
    yield from (found := list(pattern_problems(location, pattern)))
    if not any(problem.error for problem in found) and patterns.matches_rule(pattern, ""):
        yield Problem(location, f"{pattern} matches an empty text, and so nearly every answer")


def _may_skip(tool: str, catalog: Catalog) -> str | None:
    """Return an agent whose answer is accepted without this tool, which it may call."""
    for name, agent in catalog.serving.items():
        for title, capability in agent.capabilities.items():
            tools = catalog.tools_for(name, [title])
            if tool in tools and len(tools) > 1 and tool not in capability.required_tools:
                return name
    return None


def _reconciler_problem(name: str, catalog: Catalog) -> str | None:
    if (tool := catalog.tools.get(name)) is None:
        if ":" in name or name.startswith("@"):
            return None
        return f"{name} is neither a tool nor module:function{did_you_mean(name, catalog.tools)}"
    if tool.side_effect:
        return f"{name} must only look; if it does, give it side_effect: false"
    if tool.http and set(tool.http.placeholders) - {"idempotency_key"}:
        return f"{name} is given only idempotency_key, and its url needs more"
    return None


def _missing_properties(tool: Tool) -> list[str]:
    """Return the arguments that every call needs, but that the tool's input schema lacks."""
    needed = [*(tool.http.placeholders if tool.http else ()), *tool.once_per, *tool.distinct_by]
    known = {*(tool.input_schema or {}).get("properties", {}), "idempotency_key"}
    return [name for name in needed if name not in known]
