"""One run of an agent that has no `Task` of its own: what it is told, and what its moves do."""

from collections.abc import Awaitable, Callable
from typing import Any

from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import dumps
from shunter.contracts.report import Answer, Failure, FailureKind
from shunter.contracts.turn import (
    Advice,
    AnswerMove,
    AskMove,
    HandoffMove,
    LastMove,
    LeaveMove,
    Offer,
    Outcome,
    PlanMove,
    Turn,
    View,
    Work,
)
from shunter.errors import BadArguments
from shunter.worker.task import Move, Task, Unanswered

Describe = Callable[[Catalog, str], Awaitable[Offer]]


async def first_turn(catalog: Catalog, name: str, task: Task, describe: Describe) -> Turn:
    """It begins where the last run left off, since a model would not make the same calls again."""
    tools = sorted(catalog.tools_for(name, task.capabilities) & set(catalog.tools))
    return Turn(
        agent=name,
        task=View.model_validate(task, from_attributes=True),
        tools=[await describe(catalog, tool) for tool in tools],
        hands_off_to={to: _about(catalog, to) for to in catalog.agents[name].hands_off_to},
        plans_with=_plannable(catalog, name, task.intent),
        output_schema=_output_schema(catalog, [name], task.capabilities),
        calls=[await attempt(task, tool, arguments) for tool, arguments in task.earlier_calls],
        consultations=[await consult(task, a.to, a.text, a.facts) for a in task._runtime.asked()],
        shortened=[name for name, value in task.facts.items() if value != task.recall(name)]
        + [step.step for step in task.earlier if step.shortened],
    )


def _about(catalog: Catalog, name: str) -> str:
    agent = catalog.agents.get(name)
    return (agent and agent.description) or catalog.intent(name).description


def _output_schema(catalog: Catalog, agents: list[str], names: list[str]) -> dict[str, Any] | None:
    capabilities = (each for agent in agents for each in catalog.capabilities(agent, names))
    return next((each.output_schema for each in capabilities if each.output_schema), None)


def _plannable(catalog: Catalog, planner: str, own: str) -> list[Work]:
    allowed = catalog.agents[planner].plans or []
    known = catalog.capability_intents | catalog.intents
    found = []
    for name in [name for name in known if name != own] if allowed is True else allowed:
        intent, needs = catalog.intent(name), catalog.requires(name)
        agents = [agent for agent in catalog.agents if catalog.serves(agent, name)]
        inputs = [field for agent in agents for field in catalog.inputs_for(agent, needs)]
        abouts = [intent.description, *(catalog.agents[agent].description for agent in agents)]
        found.append(
            Work(
                name=name,
                kind="intent" if name in catalog.intents else "capability",
                description=next(filter(None, abouts), ""),
                inputs=list(dict.fromkeys(intent.inputs + inputs)),
                output_schema=_output_schema(catalog, agents, needs),
            )
        )
    return found


async def consult(task: Task, to: str, text: str, inputs: dict[str, Any]) -> Advice:
    """Unless the record has the answer, the run ends here and begins again with it."""
    asked = Advice(to=to, text=text, inputs=inputs)
    try:
        return asked.but(result=await task.consult(to, text, facts=inputs))
    except Unanswered as error:
        return asked.but(error=clip(str(error)))


async def attempt(task: Task, tool: str, arguments: dict[str, Any]) -> Outcome:
    """Only bad arguments are the agent's to mend. Any other failure ends the run, with its kind."""
    try:
        return Outcome(tool=tool, arguments=arguments, result=await task.call(tool, **arguments))
    except BadArguments as error:
        return Outcome(tool=tool, arguments=arguments, error=clip(str(error)))


def ending(task: Task, move: LastMove) -> Move:
    """Raises `BadArguments` for steps that are no plan."""
    match move:
        case AnswerMove(text=text, output=output):
            given = output.get("answer") if isinstance(output, dict) else None
            shown = text or (given.strip() if isinstance(given, str) else "")
            ended = Move(Answer(text=shown or dumps(output).decode(), output=output))
        case HandoffMove():
            how = move.model_dump(include={"reason", "intent", "constraints", "unresolved"})
            ended = task.handoff(move.to, **how)
        case PlanMove():
            ended = task.plan(move.steps, planner=move.planner)
        case AskMove():
            ended = task.ask(move.question)
        case LeaveMove():
            ended = (task.decline if move.type == "decline" else task.escalate)(move.reason)
    return Move(ended.action, move.facts)


def failure(kind: FailureKind, reason: str, detail: str) -> Move:
    return Move(Failure(kind=kind, reason=reason, detail=clip(detail)))
