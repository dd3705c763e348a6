"""This module holds the catalog's rules for an answer: its evidence, and its output's schema."""

from collections.abc import Sequence

from shunter.contracts.catalog import Catalog
from shunter.contracts.report import Answer, Call
from shunter.core.rules import schemas
from shunter.core.rules.handoffs import NotAllowed


def check_answer(
    agent: str, capabilities: list[str], answer: Answer, calls: Sequence[Call], catalog: Catalog
) -> None:
    """Raise `NotAllowed` if an agent that made these calls may not give this answer."""
    held = catalog.capabilities(agent, capabilities)
    if len(held) < len(capabilities):
        # Without this check, the answer would pass as one that needs no tool and has no schema.
        raise NotAllowed("capability_removed", f"{agent} no longer has the capability")
    tools = catalog.tools_for(agent, capabilities)
    called = {call.tool for call in calls if call.ok}
    if tools and not tools & called:
        raise NotAllowed("no_evidence", f"no successful call to {' or '.join(sorted(tools))}")
    for capability in held:
        if skipped := [tool for tool in capability.required_tools if tool not in called]:
            raise NotAllowed("no_evidence", f"no successful call to {' and '.join(skipped)}")
        if capability.output_schema is not None:
            value = answer.text if answer.output is None else answer.output
            if problem := schemas.violation(capability.output_schema, value):
                raise NotAllowed("output_schema", problem)
