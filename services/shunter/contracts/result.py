"""This module defines the result, which callers read from the `results` topic."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import Field

from shunter.contracts.approval import Approval, Needs
from shunter.contracts.base import Carried, Model, Record, tag
from shunter.contracts.file import File
from shunter.contracts.takeover import Said

Ending = Literal["completed", "rejected", "failed", "cancelled"]
Waiting = Literal["needs_input", "needs_approval", "needs_review", "pending"]
PersonWaitKind = Literal["question", "approval", "review", "takeover"]
WaitKind = Literal[PersonWaitKind, "timer", "signal", "outage"]
StepStatus = Literal[Ending, "running", "skipped", "replaced"]


def precedence(status: str) -> int:
    """Return a sort key for a request's waits, of which the first decides its status.

    Questions come first, and waits that need no person last.
    """
    return {"needs_input": 0, "pending": 2}.get(status, 1)


class Evidence(Model):
    """This is one tool call that the worker recorded."""

    tool: str
    """The name of the tool."""
    ok: bool
    """Whether the call succeeded."""


class Effect(Carried):
    """This is a side effect that took place, or may have."""

    tool: str
    """The name of the tool, or `a2a:AGENT` for the task of a remote agent."""
    key: str
    """The idempotency key that the tool was given."""
    status: Literal["done", "unknown", "undone"]
    """`done` if the side effect took place, `unknown` if nobody knows yet whether it did, or
    `undone` if it took place and has been taken back.
    """
    arguments: dict[str, Any] | None = None
    """The call's arguments, or null if they are too large to show."""
    result: Any = None
    """What the tool returned, or null if it is too large to show."""
    approved_by: str | None = None
    """Who approved the call, if it needed approval. Of several people, it is the last."""
    approvals: list[Approval] = Field(default=[], exclude_if=lambda value: not value)
    """Under an approval rule, each approval and edit, the oldest first. It is left out if empty."""
    made_by: str | None = None
    """The id of the earlier request that made the call, if this one found it by `once_per`."""
    step: str | None = None
    """The step of a plan that made the call."""
    repeatable: bool = False
    """True if the outcome is unknown, but the provider would ignore a second call with this key."""


class Wait(Carried):
    """A wait is what a request stands still for: a person, a time, a signal or an agent."""

    wait_id: str = ""
    """The id that a command must name to settle this wait."""
    kind: WaitKind
    """What it waits for. A person settles a `question` to the caller, the `approval` of a tool
    call, a `review` and a `takeover`. The other kinds end by themselves, and make it `pending`.
    """
    reason: str
    """Why the request waits, as a stable code such as `missing_input` or `escalated`."""
    detail: str = ""
    """More about the reason. It is meant for the reviewer, and not for the caller."""
    question: str | None = None
    """The question to show the caller."""
    field: str | None = None
    """The field that the question asks for."""
    options: list[str] = []
    """The intents that the question lets the caller choose from."""
    step: str | None = None
    """The step of a plan that waits."""
    tool: str | None = None
    """The tool whose call waits for an approval or for the caller's yes."""
    arguments: dict[str, Any] | None = None
    """The arguments of that call."""
    needs: Needs | None = Field(default=None, exclude_if=lambda value: value is None)
    """Who must approve the call, if an approval rule says so. Otherwise it is left out."""
    approvals: list[Approval] = Field(default=[], exclude_if=lambda value: not value)
    """The approvals and edits that the call has had so far. It is left out if empty."""
    by: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """For a takeover, the person who holds the session. Otherwise it is left out."""
    undo: str | None = None
    """Set on the review of effects that could not be undone. It names the first one's undo tool."""
    signal: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The name of the signal that it waits for. It is left out for other kinds of wait."""
    key: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The key that the signal must have, if any."""
    facts: dict[str, Any] = {}
    """For a review, the facts that agents have found so far."""
    expires_at: datetime | None = None
    """When the wait expires if nobody has settled it. A pending request goes on at that time."""

    @property
    def needs_person(self) -> bool:
        """Whether a person settles the wait. Otherwise it ends by itself."""
        return self.kind in get_args(PersonWaitKind)


class StepResult(Model):
    """This says where one step of a plan stands."""

    id: str
    """The step's id. With `for_each`, a dot and the item's number follow, as in `ideas.2`."""
    status: StepStatus
    """Whether the step is still running, how it ended, or that it was skipped or replaced."""
    reason: str = ""
    """Why the step has that status, as a stable code."""
    path: list[str] = []
    """The agents that ran for the step, in order."""
    tokens: int = 0
    """How many model tokens the step used."""
    cost: float = 0
    """How much the step cost."""


class Result(Record):
    """A result tells the caller where a request stands.

    One is published each time that the request starts to wait, and one when it ends.
    """

    schema_: str = tag("result")
    id: str
    """The result's own id. A result that is repeated has the same id and the same content."""
    request_id: str
    """The id of the request."""
    tenant: str
    """The tenant of the request."""
    trace_id: str
    """The id of the request's OpenTelemetry trace."""
    correlation_id: str | None = None
    """The request's `correlation_id`, if it had one."""
    session_id: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The request's session, if it has one. For a bound caller of the gateway, it is a hash."""
    source: str | None = None
    """The catalog's source that the request came from, if any."""
    sequence: int
    """A number that rises with each new result of the request. Keep the result with the highest."""
    final: bool
    """Whether the request has ended. If not, it waits for what `waits` lists."""
    status: Ending | Waiting
    """How the request ended or, in a status that begins with `needs_`, what a person has to do.
    A `pending` request needs nobody, and goes on by itself.
    """
    reason: str
    """Why the request has that status, as a stable code such as `answered` or `expired`."""
    detail: str = ""
    """More about why the request was rejected or failed. It is meant for developers."""
    retry_after: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """If the request was rejected with `overloaded` or `tenant_budget`, the seconds after which to
    send it again, under a new id.
    """
    continues: str | None = None
    """The id of the waiting request in the same session that this one took over from. After several
    takeovers, it is the first of them.
    """
    retry_of: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The id of the ended request that this one retries."""
    intent: str | None = None
    """The intent that the request was last taken to have."""
    path: list[str] = []
    """The agents that ran, in order. An agent that was retried or resumed is not listed again."""
    answer: str
    """A text for the caller. There always is one: the answer, a question or a holding message."""
    open_question: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """After a digression, the question of an earlier turn that the caller has yet to answer. Show
    it after `answer`. It is left out if there is none, or if `answer` repeats it.
    """
    unclear: list[str] = Field(default=[], exclude_if=lambda value: not value)
    """If the text asked for several things, the clauses that Shunter did not understand well enough
    to route, in lower case. `answer` says so too, unless it is only the output as JSON. It is left
    out if empty.
    """
    messages: list[Said] = Field(default=[], exclude_if=lambda value: not value)
    """In a takeover, the person's latest 20 messages, the oldest first. Each was also the `answer`
    of one result, so this is for a reader who may have missed one. It is left out if empty.
    """
    output: Any = None
    """The agent's structured output, if it returned any."""
    stored: str | None = None
    """Set if the answer and output are too large for a record. It is their key in the ledger, from
    which the gateway, `app.run` and a `Client` that has the ledger fetch them whole.
    """
    files: list[File] = Field(default=[], exclude_if=lambda files: not files)
    """The files that come with the answer. Each has a `url`, or a `stored` key by which the gateway
    and `read_file` give its bytes. It is left out if empty.
    """
    degraded: bool = False
    """Whether a stand-in or the catch-all agent answered, or a plan's optional step failed."""
    steps: list[StepResult] = []
    """The steps of the request's plan that have begun."""
    evidence: list[Evidence] = []
    """The tool calls that the worker recorded, and whether each succeeded. Only the latest 500 are
    listed, and only the latest 20 of each step of a plan.
    """
    effects: list[Effect] = []
    """The side effects that took place, or may have."""
    waits: list[Wait] = []
    """What the request waits for. A plan can have several waits at once."""
