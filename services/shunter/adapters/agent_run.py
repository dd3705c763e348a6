"""This module holds what model agents and HTTP agents have in common.

Such an agent cannot use a `Task` object. It is sent a `Turn`, which describes the task and the
tools, and it replies with a move. The functions here build the first turn, and carry out each move
on the real `Task`.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import dumps
from shunter.contracts.file import names_of
from shunter.contracts.report import Answer, Failure, FailureKind, Pause
from shunter.contracts.turn import (
    Advice,
    AnswerMove,
    AskMove,
    HandoffMove,
    LastMove,
    LeaveMove,
    Offer,
    Outcome,
    Paused,
    PlanMove,
    SleepMove,
    Turn,
    View,
    WaitForMove,
    Work,
)
from shunter.errors import BadArguments
from shunter.usercode.pause_arguments import pause_for
from shunter.usercode.task import Move, Task, Unanswered

Describe = Callable[[Catalog, str], Awaitable[Offer]]


async def first_turn(catalog: Catalog, name: str, task: Task, describe: Describe) -> Turn:
    """Build the first turn of a run, with the tool calls and consultations of earlier runs.

    A resumed run begins where the last one stopped, because a model that started from the beginning
    would not make the same calls again.
    """
    tools = sorted(catalog.tools_for(name, task.capabilities) & set(catalog.tools))
    return Turn(
        agent=name,
        task=View.model_validate(task, from_attributes=True),
        capabilities=task.capabilities,
        tools=[await describe(catalog, tool) for tool in tools],
        hands_off_to={to: _description_of(catalog, to) for to in catalog.agents[name].hands_off_to},
        plans_with=_plannable(catalog, name, task.intent),
        output_schema=_output_schema(catalog, [name], task.capabilities),
        calls=[await call_tool(task, tool, arguments) for tool, arguments in task.earlier_calls],
        consultations=[await consult(task, a.to, a.text, a.facts) for a in task._runtime.asked()],
        pauses=[await _paused(task, pause) for pause in task._runtime.paused()],
        shortened=[name for name, value in task.facts.items() if value != task.recall(name)]
        + [step.step for step in task.earlier if step.shortened],
    )


def _description_of(catalog: Catalog, name: str) -> str:
    agent = catalog.agents.get(name)
    return (agent and agent.description) or catalog.intent(name).description


def _output_schema(catalog: Catalog, agents: list[str], names: list[str]) -> dict[str, Any] | None:
    capabilities = (each for agent in agents for each in catalog.capabilities(agent, names))
    return next((each.output_schema for each in capabilities if each.output_schema), None)


def _plannable(catalog: Catalog, planner: str, own: str) -> list[Work]:
    """Return the intents and capabilities that the agent may use as steps of a plan."""
    allowed = catalog.agents[planner].plans or []
    known = catalog.capability_intents | catalog.intents
    found = []
    for name in [name for name in known if name != own] if allowed is True else allowed:
        intent, needs = catalog.intent(name), catalog.requires(name)
        agents = [agent for agent in catalog.agents if catalog.serves(agent, name)]
        inputs = [field for agent in agents for field in catalog.inputs_for(agent, needs)]
        texts = [intent.description, *(catalog.agents[agent].description for agent in agents)]
        found.append(
            Work(
                name=name,
                kind="intent" if name in catalog.intents else "capability",
                description=next(filter(None, texts), ""),
                inputs=list(dict.fromkeys(intent.inputs + inputs)),
                output_schema=_output_schema(catalog, agents, needs),
            )
        )
    return found


async def consult(task: Task, to: str, text: str, inputs: dict[str, Any]) -> Advice:
    """Ask another agent, and return its answer or the error.

    If no answer is recorded yet, the run is suspended here, and starts again when one arrives.
    """
    asked = Advice(to=to, text=text, inputs=inputs)
    try:
        return asked.but(result=await task.consult(to, text, facts=inputs))
    except Unanswered as error:
        return asked.but(error=clip(str(error)))


async def pause(task: Task, move: SleepMove | WaitForMove) -> Paused:
    """Sleep, or wait for a signal. The run is suspended here, and starts again when that is over.

    Raise `BadArguments` if the move's duration, name or key is not valid.
    """
    if isinstance(move, SleepMove):
        return await _paused(task, pause_for(move.duration))
    return await _paused(task, pause_for(move.timeout, (move.name, move.key)))


async def _paused(task: Task, pause: Pause) -> Paused:
    data = await task._runtime.pause(pause)
    about = {"seconds": pause.seconds, "name": pause.signal, "key": pause.key, "data": data}
    return Paused.model_validate(about | {"type": "wait_for" if pause.signal else "sleep"})


async def call_tool(task: Task, tool: str, arguments: dict[str, Any]) -> Outcome:
    """Call a tool, and return its result, or the error if it rejected the arguments.

    The agent can correct bad arguments. Any other failure is raised, and ends the run with that
    kind of failure.
    """
    try:
        result, content = await task._runtime.call_with_content(tool, arguments)
        return Outcome(tool=tool, arguments=arguments, result=result, content=list(content))
    except BadArguments as error:
        return Outcome(tool=tool, arguments=arguments, error=clip(str(error)))


def final_move(task: Task, move: LastMove) -> Move:
    """Convert the agent's last move into the `Move` that ends the run.

    Raise `BadArguments` if the move is a plan whose steps are not valid.
    """
    match move:
        case AnswerMove(text=text, output=output, files=files):
            given = output.get("answer") if isinstance(output, dict) else None
            shown = text or (given.strip() if isinstance(given, str) else "")
            shown = shown or (names_of(files) if output is None else dumps(output).decode())
            ended = Move(Answer(text=shown, output=output, files=files))
        case HandoffMove():
            how = move.model_dump(include={"reason", "intent", "constraints", "unresolved"})
            ended = task.handoff(move.to, **how)
        case PlanMove():
            ended = task.plan(move.steps, planner=move.planner)
        case AskMove():
            ended = task.ask(move.question)
        case LeaveMove():
            leave = {"decline": task.decline, "escalate": task.escalate, "abort": task.abort}
            ended = leave[move.type](move.reason)
    return Move(ended.action, move.facts)


def failure(kind: FailureKind, reason: str, detail: str) -> Move:
    return Move(Failure(kind=kind, reason=reason, detail=clip(detail)))
