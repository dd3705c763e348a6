"""This module defines the report: how one run of an agent ended, as the worker recorded it."""

from typing import Annotated, Any, Literal

from pydantic import Field

from shunter.contracts.base import Carried, Record, always, tag
from shunter.contracts.file import File
from shunter.contracts.plan import Plan

FailureKind = Literal["runtime", "capability", "quality", "argument", "denied", "unknown_effect"]


class Answer(Carried):
    """The agent answered."""

    type: Literal["answer"] = always("answer")
    text: str
    output: Any = None
    stored: str | None = None
    """The key of the whole text and output in the ledger, if they are too large for a packet."""
    files: list[File] = []


class Handoff(Carried):
    """The agent passed the request on."""

    type: Literal["handoff"] = always("handoff")
    to: str
    """The agent or intent that takes over."""
    intent: str | None = None
    reason: str = ""
    constraints: dict[str, Any] = {}
    unresolved: list[str] = []


class Consultation(Carried):
    """One question that an agent puts to another."""

    to: str
    """The agent, intent or capability that is asked."""
    text: str = ""
    facts: dict[str, Any] = {}


class Consult(Carried):
    """The agent consulted others. It runs again once they have answered."""

    type: Literal["consult"] = always("consult")
    asks: list[Consultation]


class Planned(Carried):
    """The agent returned a plan."""

    type: Literal["plan"] = always("plan")
    plan: Plan


class Question(Carried):
    """The agent asked the caller a question."""

    type: Literal["question"] = always("question")
    text: str


class Proposal(Carried):
    """The agent made a tool call that needs a person's approval or the caller's yes."""

    type: Literal["proposal"] = always("proposal")
    tool: str
    arguments: dict[str, Any]
    to_caller: bool = False
    """Whether the caller has to say yes. Otherwise an approver decides."""
    inputs: str | None = None
    """A hash of the task's inputs. While they stay the same, a yes covers its other tools too."""
    input_schema: dict[str, Any] | None = None
    """The schema that an approver's edits must fit, if the catalog has none for the tool."""


class Pause(Carried):
    """The agent sleeps, or waits for a signal. It runs again once that is over."""

    type: Literal["pause"] = always("pause")
    seconds: float | None = None
    """How long it lasts at most. For a signal, null stands for `policy.expiry.signal`."""
    signal: str | None = None
    """The name of the signal, or null for a sleep."""
    key: str | None = None


class Escalation(Carried):
    """The agent left the task to a person."""

    type: Literal["escalation"] = always("escalation")
    reason: str


class Failure(Carried):
    """The run failed."""

    type: Literal["failure"] = always("failure")
    kind: FailureKind
    """The kind of failure, which decides what the fallback does next."""
    reason: str
    """Why it failed, as a stable code."""
    detail: str = ""
    retry_after: float | None = None
    """The least number of seconds to wait before a retry."""
    excused: bool = False
    """Whether the agent is not at fault, as when the caller's deadline cut its run short. Such a
    failure counts towards no circuit and no success rate.
    """


Action = Answer | Handoff | Consult | Planned | Question | Proposal | Pause | Escalation | Failure


class Call(Carried):
    """One tool call that the worker recorded. An answer is checked against these."""

    tool: str
    """The name of the tool."""
    arguments: dict[str, Any] = {}
    """The arguments that the agent gave."""
    ok: bool
    """Whether the call succeeded."""
    result: Any = None
    """What the tool returned, as JSON data."""
    content: list[Any] = []
    """The texts that an MCP tool sent beside its structured result, if the agent was shown them."""
    omitted: bool = False
    """Whether the result was left out because it was too large to keep."""
    error: str | None = None
    """What went wrong, if the call failed."""
    kind: FailureKind | None = None
    """The kind of failure, if the call failed."""
    replayed: bool = False
    """Whether the result came from the record of an earlier call, so the tool did not run."""


class Compression(Carried):
    """What was shortened to fit an agent's context budget. The sizes are in tokens."""

    budget: int
    before: int
    after: int
    summarised: list[str] = []
    """The parts that were replaced with a summary."""
    dropped: list[str] = []
    """The parts of which only the identifiers were shown."""
    model: str | None = None
    """The model that wrote the summaries, if one did."""


class Report(Record, Carried):
    """A report says how one run of an agent ended. It travels in the last hop of its packet."""

    schema_: str = tag("report")
    action: Annotated[Action, Field(discriminator="type")]
    calls: list[Call] = []
    facts: dict[str, Any] = {}
    cited: list[str] = []
    """The identifiers that the agent repeats from other steps' results, which it was shown."""
    compression: Compression | None = None
    seconds: float = 0.0
    tokens: int = 0
    cost: float = 0.0
