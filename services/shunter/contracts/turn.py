"""What passes between the runtime and an `http:` agent: a turn goes out, and a move comes back."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, RootModel, model_validator

from shunter.contracts.base import Model, Record, Text, Values, Written, tag


class Offer(Model):
    """A tool that the task may call."""

    name: str
    description: str = ""
    input_schema: dict[str, Any] = {}
    side_effect: bool = False


class Outcome(Model):
    """A tool call that has been made."""

    tool: str
    arguments: dict[str, Any]
    result: Any = None
    error: str | None = None
    """Why the arguments were rejected. Nothing was done."""


class Work(Model):
    """What a step of the agent's plan may name."""

    name: str
    kind: Literal["intent", "capability"]
    description: str
    inputs: list[str]
    output_schema: dict[str, Any] | None


class Advice(Model):
    """A consultation that has been made."""

    to: str
    text: str
    inputs: dict[str, Any]
    result: Any = None
    error: str | None = None
    """Why there is no answer."""


class Attempt(Model):
    """An earlier attempt at the task, and what went wrong with it."""

    agent: str
    kind: str
    reason: str
    detail: str
    answer: str | None


class Past(Model):
    """An earlier request of the session."""

    text: str
    answer: str | None
    intent: str | None


class Done(Model):
    """A step that the task comes after."""

    step: str
    agent: str | None
    status: str
    answer: str
    output: Any
    shortened: bool


class View(Model):
    """The scoped task, as a Python agent sees it."""

    text: str
    intent: str
    inputs: dict[str, Any]
    facts: dict[str, Any]
    constraints: dict[str, Any]
    unresolved: list[str]
    questions: list[str]
    replies: list[str]
    attempt: int
    reason: str
    failures: list[Attempt]
    history: list[Past]
    request_id: str
    tenant: str
    language: str
    earlier: list[Done]
    remaining: list[dict[str, Any]] | None
    owner: str


class Turn(Record):
    """All that the agent needs, so that it has to remember nothing."""

    schema_: str = tag("turn")
    agent: str
    task: View
    tools: list[Offer]
    hands_off_to: dict[str, str]
    """Agents, intents and capabilities, with their descriptions. Each can be consulted too."""
    plans_with: list[Work]
    """Empty unless the agent may plan."""
    output_schema: dict[str, Any] | None
    calls: list[Outcome]
    """The oldest first, with those from before a question, an approval or a retry."""
    consultations: list[Advice]
    shortened: list[str]
    """The facts and earlier steps that a `recall` move would give more of."""
    recalled: dict[str, Any] = {}
    """What its `recall` moves have asked for in this run."""
    state: Any = None
    """Of the agent's last move. Null again after a wait, a consultation or a retry."""


class _Move(Written):
    facts: Values = {}
    """Kept for whoever comes next."""
    tokens: Annotated[int, Field(ge=0, lt=2**53)] = 0
    """Used in this turn. With `cost`, it counts against the request's budget."""
    cost: Annotated[float, Field(ge=0)] = 0


class Interim(_Move):
    """The runtime does what is asked, and posts the next turn."""

    state: Any = None


class CallMove(Interim):
    type: Literal["call"]
    tool: Text
    arguments: Values = {}


class ConsultMove(Interim):
    type: Literal["consult"]
    to: Text
    text: str = ""
    inputs: Values = {}


class RecallMove(Interim):
    """For a fact or an earlier step that was shortened."""

    type: Literal["recall"]
    name: Text


class PlanMove(_Move):
    type: Literal["plan"]
    steps: list[Any]
    """As in a request's `plan`."""
    planner: Text | None = None


class AnswerMove(_Move):
    type: Literal["answer"]
    text: Text | None = None
    output: dict[str, Any] | list[Any] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.text is None and self.output is None:
            raise ValueError("it needs text or output")
        return self


class HandoffMove(_Move):
    type: Literal["handoff"]
    to: Text
    reason: str = ""
    intent: Text | None = None
    constraints: Values = {}
    unresolved: list[str] = []


class AskMove(_Move):
    type: Literal["ask"]
    question: Text


class LeaveMove(_Move):
    """To another agent, or to a person."""

    type: Literal["decline", "escalate"]
    reason: str = ""


LastMove = AnswerMove | HandoffMove | PlanMove | AskMove | LeaveMove
AnyMove = CallMove | ConsultMove | RecallMove | LastMove


class Reply(RootModel[Annotated[AnyMove, Field(discriminator="type")]]):
    """What an `http:` agent answers a turn with."""

    model_config = ConfigDict(defer_build=True)
