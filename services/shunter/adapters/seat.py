"""One run of an agent that has no `Task` of its own: what it is told, and what its moves do."""

from collections.abc import Awaitable, Callable
from typing import Any

from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import dumps
from shunter.contracts.report import Answer, Failure, FailureKind
from shunter.contracts.turn import (
    AnswerMove,
    AskMove,
    HandoffMove,
    LeaveMove,
    Offer,
    Outcome,
    Turn,
    View,
)
from shunter.errors import BadArguments
from shunter.worker.task import Move, Task

Describe = Callable[[Catalog, str], Awaitable[Offer]]


async def first_turn(catalog: Catalog, name: str, task: Task, describe: Describe) -> Turn:
    """It begins where the last run left off, since a model would not make the same calls again."""
    tools = sorted(catalog.tools_for(name, task.capabilities) & set(catalog.tools))
    capabilities = catalog.capabilities(name, task.capabilities)
    return Turn(
        agent=name,
        task=View.model_validate(task, from_attributes=True),
        tools=[await describe(catalog, tool) for tool in tools],
        hands_off_to={to: _about(catalog, to) for to in catalog.agents[name].hands_off_to},
        output_schema=next((c.output_schema for c in capabilities if c.output_schema), None),
        calls=[await attempt(task, tool, arguments) for tool, arguments in task.earlier_calls],
    )


def _about(catalog: Catalog, name: str) -> str:
    agent = catalog.agents.get(name)
    return (agent and agent.description) or catalog.intent(name).description


async def attempt(task: Task, tool: str, arguments: dict[str, Any]) -> Outcome:
    """Only bad arguments are the agent's to mend. Any other failure ends the run, with its kind."""
    try:
        return Outcome(tool=tool, arguments=arguments, result=await task.call(tool, **arguments))
    except BadArguments as error:
        return Outcome(tool=tool, arguments=arguments, error=clip(str(error)))


def ending(task: Task, move: AnswerMove | HandoffMove | AskMove | LeaveMove) -> Move:
    match move:
        case AnswerMove(text=text, output=output):
            given = output.get("answer") if isinstance(output, dict) else None
            shown = text or (given.strip() if isinstance(given, str) else "")
            ended = Move(Answer(text=shown or dumps(output).decode(), output=output))
        case HandoffMove():
            how = move.model_dump(include={"reason", "intent", "constraints", "unresolved"})
            ended = task.handoff(move.to, **how)
        case AskMove():
            ended = task.ask(move.question)
        case LeaveMove():
            ended = (task.decline if move.type == "decline" else task.escalate)(move.reason)
    return Move(ended.action, move.facts)


def failure(kind: FailureKind, reason: str, detail: str) -> Move:
    return Move(Failure(kind=kind, reason=reason, detail=clip(detail)))
