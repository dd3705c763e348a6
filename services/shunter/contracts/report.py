"""What one run of an agent came to, as the runtime recorded it."""

from typing import Annotated, Any, Literal

from pydantic import Field

from shunter.contracts.base import Carried, Record, tag

FailureKind = Literal["runtime", "capability", "quality", "argument", "denied", "unknown_effect"]


class Answer(Carried):
    type: Literal["answer"] = "answer"
    text: str
    output: Any = None


class Handoff(Carried):
    type: Literal["handoff"] = "handoff"
    to: str
    """An agent or an intent."""
    intent: str | None = None
    reason: str = ""
    constraints: dict[str, Any] = {}
    unresolved: list[str] = []


class Question(Carried):
    type: Literal["question"] = "question"
    text: str


class Proposal(Carried):
    """A tool call that needs a person's approval."""

    type: Literal["proposal"] = "proposal"
    tool: str
    arguments: dict[str, Any]
    to_caller: bool = False
    """It is the caller who has to say yes."""


class Escalation(Carried):
    type: Literal["escalation"] = "escalation"
    reason: str


class Failure(Carried):
    type: Literal["failure"] = "failure"
    kind: FailureKind
    """Decides what follows."""
    reason: str
    """A stable code."""
    detail: str = ""
    retry_after: float | None = None


Action = Answer | Handoff | Question | Proposal | Escalation | Failure


class Call(Carried):
    """One tool call: the evidence that an answer rests on."""

    tool: str
    arguments: dict[str, Any] = {}
    ok: bool
    result: Any = None
    omitted: bool = False
    """The result was too large to keep."""
    error: str | None = None
    kind: FailureKind | None = None
    replayed: bool = False
    """Answered from the record; the tool did not run again."""


class Report(Record, Carried):
    """It travels inside its packet, as the last step of the trail."""

    schema_: str = tag("report")
    action: Annotated[Action, Field(discriminator="type")]
    calls: list[Call] = []
    facts: dict[str, Any] = {}
    seconds: float = 0
    tokens: int = 0
    cost: float = 0
