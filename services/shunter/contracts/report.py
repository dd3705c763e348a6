"""What one run of an agent came to, as the runtime recorded it."""

from typing import Annotated, Any, Literal

from pydantic import Field

from shunter.contracts.base import Carried, Record, always, tag
from shunter.contracts.plan import Plan

FailureKind = Literal["runtime", "capability", "quality", "argument", "denied", "unknown_effect"]


class Answer(Carried):
    type: Literal["answer"] = always("answer")
    text: str
    output: Any = None
    stored: str | None = None
    """The key of the whole text and output, when they are too large for a packet."""


class Handoff(Carried):
    type: Literal["handoff"] = always("handoff")
    to: str
    """An agent or an intent."""
    intent: str | None = None
    reason: str = ""
    constraints: dict[str, Any] = {}
    unresolved: list[str] = []


class Consultation(Carried):
    to: str
    """An agent, an intent or a capability."""
    text: str = ""
    facts: dict[str, Any] = {}


class Consult(Carried):
    """The agent is to run again once these have been answered."""

    type: Literal["consult"] = always("consult")
    asks: list[Consultation]


class Planned(Carried):
    type: Literal["plan"] = always("plan")
    plan: Plan


class Question(Carried):
    type: Literal["question"] = always("question")
    text: str


class Proposal(Carried):
    """A tool call that needs a person's approval."""

    type: Literal["proposal"] = always("proposal")
    tool: str
    arguments: dict[str, Any]
    to_caller: bool = False
    """It is the caller who has to say yes."""


class Escalation(Carried):
    type: Literal["escalation"] = always("escalation")
    reason: str


class Failure(Carried):
    type: Literal["failure"] = always("failure")
    kind: FailureKind
    """Decides what follows."""
    reason: str
    """A stable code."""
    detail: str = ""
    retry_after: float | None = None


Action = Answer | Handoff | Consult | Planned | Question | Proposal | Escalation | Failure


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


class Compression(Carried):
    """What was shortened to fit an agent's context budget."""

    budget: int
    before: int
    after: int
    summarised: list[str] = []
    dropped: list[str] = []
    """Only their identifiers were shown."""
    model: str | None = None
    """The one that wrote summaries, if any did."""


class Report(Record, Carried):
    """It travels inside its packet, as the last step of the trail."""

    schema_: str = tag("report")
    action: Annotated[Action, Field(discriminator="type")]
    calls: list[Call] = []
    facts: dict[str, Any] = {}
    cited: list[str] = []
    """Identifiers that it repeats from other steps' results, which the runtime showed it."""
    compression: Compression | None = None
    seconds: float = 0.0
    tokens: int = 0
    cost: float = 0.0
