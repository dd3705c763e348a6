"""This module defines the protocol of an `http:` agent: it is posted a turn, and returns a move."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, RootModel, model_validator

from shunter.contracts.base import Model, Record, Text, Values, Written, tag
from shunter.contracts.file import File, Files


class Offer(Model):
    """This is a tool that the task may call."""

    name: str
    """The name to give as `tool` in a `call` move."""
    description: str = ""
    """What the tool does."""
    input_schema: dict[str, Any] = {}
    """The JSON Schema of the tool's arguments."""
    side_effect: bool = False
    """Whether the tool changes something outside Shunter."""


class Outcome(Model):
    """This is a tool call that has been made."""

    tool: str
    """The name of the tool."""
    arguments: dict[str, Any]
    """The arguments that the agent gave."""
    result: Any = None
    """What the tool returned."""
    content: list[Any] = Field(default=[], exclude_if=lambda content: not content)
    """The texts that an MCP tool sent beside its structured result. It is left out if empty."""
    error: str | None = None
    """Why the arguments were rejected, if they were. The tool then did nothing."""


class Work(Model):
    """This is an intent or a capability that a step of the agent's plan may name."""

    name: str
    """The name to give in the step."""
    kind: Literal["intent", "capability"]
    """Whether the step gives the name as `intent` or as `capability`."""
    description: str
    """What the work is."""
    inputs: list[str]
    """The fields that the work needs."""
    output_schema: dict[str, Any] | None
    """The JSON Schema of the work's output, if it has one."""


class Advice(Model):
    """This is a consultation that has been made."""

    to: str
    """The agent, intent or capability that was asked."""
    text: str
    """What it was asked."""
    inputs: dict[str, Any]
    """The values that it was given."""
    result: Any = None
    """Its output, or else its answer."""
    error: str | None = None
    """Why there is no answer, if there is none."""


class Paused(Model):
    """This is a sleep, or a wait for a signal, that is over."""

    type: Literal["sleep", "wait_for"]
    """The move that began it."""
    seconds: float | None
    """The length of the sleep, or the timeout if one was given."""
    name: str | None = None
    """The name of the signal that was waited for."""
    key: str | None = None
    """The key of that signal."""
    data: Any = None
    """The signal's data, or null if none came in time."""


class Attempt(Model):
    """This is an earlier attempt at the task, with what went wrong."""

    agent: str
    """The agent that made the attempt."""
    kind: str
    """The kind of failure, such as `runtime` or `quality`."""
    reason: str
    """Why it failed, as a stable code."""
    detail: str
    """More about the reason."""
    answer: str | None
    """The answer that was refused, if there was one."""


class Past(Model):
    """This is an earlier request of the session."""

    text: str
    """What the caller said."""
    answer: str | None
    """What the caller was told, if anything."""
    intent: str | None
    """The intent that the request was taken to have."""
    by: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The person who wrote the answer, if one had taken the session over. Otherwise left out."""
    note: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The note that a person left for agents as they handed the session back, if any."""


class Done(Model):
    """This is the result of a plan's step that comes before the task."""

    step: str
    """The step's id."""
    agent: str | None
    """The agent that did the step, if any."""
    status: str
    """How the step ended, such as `completed` or `failed`."""
    answer: str
    """The step's answer or, if it failed, why. It is empty if the agent gave only an output."""
    output: Any
    """The step's structured output."""
    shortened: bool
    """Whether `answer` is a summary of the answer and output. A `recall` move gets the whole."""


class Edit(Model):
    """This is a tool call whose arguments an approver changed before it was made."""

    tool: str
    """The name of the tool."""
    proposed: dict[str, Any]
    """The arguments that the agent gave."""
    arguments: dict[str, Any]
    """The arguments that were approved, and that the tool is given."""
    by: list[str]
    """Who changed them."""


class View(Model):
    """This is the task, with the same fields that a Python agent finds on its `Task`."""

    text: str
    """The request's text, or that of this step of a plan."""
    intent: str
    """The intent or capability that the task was routed for."""
    inputs: dict[str, Any]
    """The values of the declared inputs and public fields, and a step's own inputs."""
    facts: dict[str, Any]
    """The inputs, and the facts that agents have found so far."""
    constraints: dict[str, Any]
    """The limits that the request and any handoffs have set."""
    unresolved: list[str]
    """What the agent that handed off left open."""
    questions: list[str]
    """The questions that this agent has asked the caller, one for each reply."""
    replies: list[str]
    """The caller's replies to those questions, in order."""
    attempt: int
    """The number of this attempt. It starts at 1, and rises with each retry."""
    reason: str
    """Why this agent has the task."""
    failures: list[Attempt]
    """The earlier attempts at the task that failed."""
    history: list[Past]
    """The latest turns of the session, the oldest first."""
    request_id: str
    """The id of the request."""
    tenant: str
    """The tenant of the request."""
    session_id: str | None = None
    """The id of the conversation that the request is a turn of, if any."""
    language: str
    """The request's language, such as `en`."""
    earlier: list[Done]
    """The results of the plan's steps that come before this one, the oldest first."""
    remaining: list[dict[str, Any]] | None
    """For a replanning, the steps that have not begun. A `plan` move replaces them."""
    owner: str
    """Who writes the final reply to the caller: `agent:NAME`, `step:ID`, or `shunter` itself."""
    edits: list[Edit] = Field(default=[], exclude_if=lambda edits: not edits)
    """The calls whose arguments an approver changed. It is left out if empty."""
    attachments: list[File] = Field(default=[], exclude_if=lambda files: not files)
    """The caller's files that the agent takes, if any. Each has base64 `data` or a `url`."""


class Turn(Record):
    """A turn holds all that an `http:` agent needs for its next move, so it can be stateless."""

    schema_: str = tag("turn")
    agent: str
    """The agent's name in the catalog."""
    task: View
    """The task to work on."""
    capabilities: list[str] = []
    """The capabilities that the task was routed for."""
    tools: list[Offer]
    """The tools that the task may call."""
    hands_off_to: dict[str, str]
    """The agents, intents and capabilities that it may hand off to or consult, each described."""
    plans_with: list[Work]
    """What the steps of its plan may name. It is empty unless the agent may plan."""
    output_schema: dict[str, Any] | None
    """The JSON Schema that the answer's output must fit, if there is one."""
    calls: list[Outcome]
    """The tool calls so far, the oldest first. It includes those from before a question, an
    approval or a retry.
    """
    consultations: list[Advice]
    """The consultations that the agent has made, with their answers."""
    pauses: list[Paused] = Field(default=[], exclude_if=lambda pauses: not pauses)
    """The sleeps and waits for signals that are over, oldest first. It is left out if empty."""
    shortened: list[str]
    """The names of the facts and earlier steps that were shortened. A `recall` move
    gets one whole.
    """
    recalled: dict[str, Any] = {}
    """The whole values that the agent's `recall` moves have asked for in this run."""
    state: Any = None
    """The `state` of the agent's last move. It is null after a wait, consultation or retry."""


class _Move(Written):
    facts: Values = {}
    """Facts to keep for whichever agent comes next."""
    tokens: Annotated[int, Field(ge=0, lt=2**53)] = 0
    """How many model tokens this turn used. They count against the request's budget."""
    cost: Annotated[float, Field(ge=0)] = 0
    """How much this turn cost. It counts against the request's budget."""


class Interim(_Move):
    """A move that does not end the agent's work. Shunter makes it, and posts the next turn."""

    state: Any = None
    """Any value that the agent wants back as `state` in the next turn."""


class CallMove(Interim):
    """This move calls a tool. The next turn has the result in `calls`."""

    type: Literal["call"]
    tool: Text
    """The name of the tool."""
    arguments: Values = {}
    """The tool's arguments, by name."""


class ConsultMove(Interim):
    """This move asks another agent. The next turn has the answer in `consultations`."""

    type: Literal["consult"]
    to: Text
    """The agent, intent or capability to ask."""
    text: str = ""
    """What to ask it."""
    inputs: Values = {}
    """Values to give it, by name."""


class RecallMove(Interim):
    """This move asks for the whole of a shortened value. The next turn has it in `recalled`."""

    type: Literal["recall"]
    name: Text
    """The name of the fact, or the id of the earlier step."""


class SleepMove(Interim):
    """This move lets time pass. The next turn comes after that, and lists the sleep in `pauses`."""

    type: Literal["sleep"]
    duration: float | str
    """How long to sleep, such as `24h` or a number of seconds."""


class WaitForMove(Interim):
    """This move waits for a signal. The next turn has its data at the end of `pauses`."""

    type: Literal["wait_for"]
    name: Text
    """The name of the signal."""
    key: str | int | None = None
    """The key that the signal must have."""
    timeout: float | str | None = None
    """How long to wait, such as `3d`. The default is `policy.expiry.signal`."""


class PlanMove(_Move):
    """This move has a plan run, whose answer stands for the agent's."""

    type: Literal["plan"]
    steps: list[Any]
    """The steps, written as in a request's `plan`."""
    planner: Text | None = None
    """The intent or capability that expands outlines and replans."""


class AnswerMove(_Move):
    """This move answers the task. It needs at least one of `text`, `output` and `files`."""

    type: Literal["answer"]
    text: Text | None = None
    """The answer for the caller."""
    output: dict[str, Any] | list[Any] | None = None
    """The answer as structured data."""
    files: Files = []
    """Files for the caller, each with base64 `data` or a `url`."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.text is None and self.output is None and not self.files:
            raise ValueError("it needs text or output")
        if any(file.data is None and file.url is None for file in self.files):
            raise ValueError("each file needs url or data")
        return self


class HandoffMove(_Move):
    """This move passes the request on for good."""

    type: Literal["handoff"]
    to: Text
    """The agent or intent that takes over."""
    reason: str = ""
    """Why it takes over."""
    intent: Text | None = None
    """The intent to serve, if `to` is an agent that serves several."""
    constraints: Values = {}
    """Constraints to add or tighten."""
    unresolved: list[str] = []
    """What is left open for the next agent."""


class AskMove(_Move):
    """This move asks the caller. The next turn has the reply at the end of `task.replies`."""

    type: Literal["ask"]
    question: Text
    """The question to show the caller."""


class LeaveMove(_Move):
    """This move gives the task up: `decline` leaves it to another agent, and `escalate` to a
    person. `abort` ends the request as failed, and has its side effects undone.
    """

    type: Literal["decline", "escalate", "abort"]
    reason: str = ""
    """Why the agent gives it up."""


LastMove = AnswerMove | HandoffMove | PlanMove | AskMove | LeaveMove
AnyMove = CallMove | ConsultMove | RecallMove | SleepMove | WaitForMove | LastMove


class Reply(RootModel[Annotated[AnyMove, Field(discriminator="type")]]):
    """An `http:` agent replies to each turn with one of these moves."""

    model_config = ConfigDict(defer_build=True)
