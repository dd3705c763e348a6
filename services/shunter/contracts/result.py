"""What the caller reads."""

from datetime import datetime
from typing import Any, Literal

from shunter.contracts.base import Carried, Model, Record, tag

Ending = Literal["completed", "rejected", "failed", "cancelled"]
Waiting = Literal["needs_input", "needs_approval", "needs_review"]
WaitKind = Literal["question", "approval", "review"]
StepStatus = Literal[Ending, "running", "skipped", "replaced"]


class Evidence(Model):
    tool: str
    ok: bool


class Effect(Carried):
    """A side effect that took place, or may have."""

    tool: str
    key: str
    """The idempotency key that the tool was given."""
    status: Literal["done", "unknown"]
    arguments: dict[str, Any] | None = None
    """Null when too large to show, like `result`."""
    result: Any = None
    approved_by: str | None = None
    made_by: str | None = None
    """The earlier request that made it, when `once_per` kept this one from making it again."""
    step: str | None = None
    """The step of a plan that made it."""
    repeatable: bool = False
    """Its outcome is unknown, but the provider would ignore a second call under this key."""


class Wait(Carried):
    """Something that a person has to answer, approve or review."""

    wait_id: str = ""
    kind: WaitKind
    reason: str
    detail: str = ""
    """For the reviewer, not the caller."""
    question: str | None = None
    field: str | None = None
    """The field that the question asks for."""
    options: list[str] = []
    """The intents that the question offers."""
    step: str | None = None
    """The step of a plan that waits."""
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    facts: dict[str, Any] = {}
    """For a review: what agents have found so far."""
    expires_at: datetime | None = None


class StepResult(Model):
    id: str
    """With `for_each`, followed by a dot and the item's number."""
    status: StepStatus
    reason: str = ""
    path: list[str] = []
    tokens: int = 0
    cost: float = 0


class Result(Record):
    """Published each time a request starts to wait for a person, and when it ends."""

    schema_: str = tag("result")
    id: str
    """A repeated result has the same id and the same content."""
    request_id: str
    tenant: str
    trace_id: str
    correlation_id: str | None = None
    """The request's own."""
    source: str | None = None
    """The catalog's source that the request came from."""
    sequence: int
    """Readers keep the highest."""
    final: bool
    status: Ending | Waiting
    reason: str
    """A stable code."""
    detail: str = ""
    """For developers: more about why it was rejected or failed."""
    continues: str | None = None
    """The request of the same session that this one took over from, or the first of several."""
    intent: str | None = None
    path: list[str] = []
    """The agents that ran, in order. A retry or a resume is not counted again."""
    answer: str
    """Always something to show the caller: the answer, the question or a holding message."""
    output: Any = None
    stored: str | None = None
    """Set when the answer and output are too large for a record. The key fetches them whole."""
    degraded: bool = False
    """A stand-in or the catch-all agent answered, or an optional step of the plan failed."""
    steps: list[StepResult] = []
    """Those of the plan that have begun."""
    evidence: list[Evidence] = []
    effects: list[Effect] = []
    waits: list[Wait] = []
