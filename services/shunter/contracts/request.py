"""This module defines the request, which callers publish on the `requests` topic."""

from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import AwareDatetime, BeforeValidator, Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from shunter.contracts import limits
from shunter.contracts.base import Duration, Id, Record, Text, Values, tag
from shunter.contracts.codec import Unreadable, decode, digest, dumps, encode, skim, validate
from shunter.contracts.file import Files, references, with_stand_in_text
from shunter.contracts.plan import Plan
from shunter.contracts.unknown_fields import NEW_FIELD, Extensible

DEFAULT_TENANT = "default"
UNREADABLE = "(unreadable)"
"""The text of a request whose record could not be read."""
DEFAULT_PRIORITY = 3
Priority = Annotated[
    int,
    Field(ge=limits.PRIORITIES[0], le=limits.PRIORITIES[-1], strict=True),
    BeforeValidator(lambda v: int(v) if type(v) is float and v.is_integer() else v),
]


class Allowance(Extensible):
    """These are a request's own limits. They can lower the catalog's limits, but not raise them."""

    time: Duration | None = None
    """How long the request may take, not counting the time that it waits or is pending."""
    attempts: Annotated[int, Field(ge=1, le=limits.ATTEMPTS)] | None = None
    """How many runs of agents the request may use."""
    tokens: Annotated[int, Field(ge=1)] | None = None
    """How many model tokens the request may use."""
    cost: Annotated[float, Field(gt=0)] | None = None
    """How much the request may cost, in the unit that the agents report."""


class Request(Record, Extensible):
    """A request is one piece of work for Shunter. Only `text` is required."""

    schema_: str = tag("request")
    text: Text
    """What the caller wants, in their own words. It may be blank if there are `attachments`."""
    attachments: Annotated[Files, NEW_FIELD] = Field(default=[], exclude_if=lambda files: not files)
    """The files that come with the text. Only an agent that takes their media type sees them."""
    request_id: Id | None = None
    """An id that is unique within the tenant. Sending the same request with the same id again runs
    nothing, and repeats the latest result. Without an id, a request is not safe to send twice.
    """
    tenant: Id = DEFAULT_TENANT
    """The customer or team that the request belongs to."""
    session_id: Id | None = None
    """The id of the conversation that this request is a turn of."""
    context: Values = {}
    """Values of fields that the sender vouches for. No text or agent overrides them."""
    permissions: list[str] = []
    """The permissions that the caller holds. Intents, agents and tools can require them."""
    requested_by: Annotated[Id | None, NEW_FIELD] = Field(
        default=None, exclude_if=lambda value: value is None
    )
    """The person who asks for this. Under an approval rule, they may not approve its calls."""
    sent_by: Annotated[SkipJsonSchema[Id | None], NEW_FIELD] = Field(
        default=None, exclude_if=lambda value: value is None
    )
    """The holder of the credential that sent it to the gateway, who may not approve them either."""
    intent: Id | None = None
    """The intent, if the sender knows it. This skips the classifier, but never the policy."""
    plan: Plan | None = None
    """A plan to run, in place of an intent. Each step is checked against the policy on its own."""
    language: Id | None = None
    """The text's language, such as `en` or `zh`. By default it is read from the text."""
    can_answer: bool = True
    """Whether the caller can be asked questions. If not, a person reviews the request instead."""
    constraints: Values = {}
    """Limits that every agent is shown. With `read_only: true`, Shunter forbids side effects."""
    deadline: AwareDatetime | None = None
    """The time, with its zone, at which the request fails, even if it is waiting for a person."""
    not_before: Annotated[AwareDatetime | None, NEW_FIELD] = None
    """The time, with its zone, until which the request is `pending` and no agent gets it. It may be
    up to a year ahead.
    """
    budget: Allowance = Allowance()
    """Limits on time, attempts, tokens and cost that are lower than the catalog's."""
    priority: Annotated[Priority, NEW_FIELD] = DEFAULT_PRIORITY
    """From 1, which goes first, to 5. It sets the order in which tasks get a full agent."""
    parent: Id | None = None
    """The id of the request whose agent submitted this one. Shunter sets it. This request inherits
    the parent's remaining budget and the list of its agents.
    """
    parent_branch: Annotated[str, Field(pattern=r"^main/[^\x00]+$")] | None = None
    """The parent's branch to inherit from, if that agent was running a step of a plan."""

    retry_of: Annotated[Id | None, NEW_FIELD] = Field(default=None, exclude_if=lambda v: v is None)
    """The id of the ended request that this one retries. `shunter retry` sets it, together with an
    id that follows from it. With any other id, it means nothing.
    """

    correlation_id: Id | None = None
    """An id of the sender's own, which every result repeats."""
    source: SkipJsonSchema[Id | None] = None
    """The catalog's source that it came from. The router sets this, whatever the record says."""
    ignored_fields: SkipJsonSchema[tuple[str, ...]] = Field(default=(), exclude=True)
    """The new fields that the router left out as it read the record. This is never written."""

    @field_validator("ignored_fields", mode="plain")
    @classmethod
    def _is_never_read(cls, _: object) -> tuple[str, ...]:
        return ()

    @model_validator(mode="before")
    @classmethod
    def _may_be_only_files(cls, data: Any) -> Any:
        return with_stand_in_text(data)

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if self.intent and self.plan:
            raise ValueError("give an intent or a plan, not both")
        return self

    @property
    def light(self) -> Self:
        """Return the request with references in place of its attachments' bytes."""
        return self.but(attachments=references(self.attachments)) if self.attachments else self

    @property
    def retries(self) -> str | None:
        """Return the id of the request that this one retries, if it does."""
        is_retry = self.retry_of and self.request_id == retry_id(self.tenant, self.retry_of)
        return self.retry_of if is_retry else None

    @classmethod
    def unusable(cls, data: dict[str, Any], ignored: Collection[str] = ()) -> list[str]:
        """A `retry_of` counts only under a retry's id, and then always, or effects would repeat."""
        found = [name for name in super().unusable(data, ignored) if name != "retry_of"]
        if (retried := data.get("retry_of")) is not None:
            names = data.get("tenant") or DEFAULT_TENANT, retried
            if not all(type(n) is str for n in names) or data.get("request_id") != retry_id(*names):
                found.append("retry_of")
        return found

    def received(self) -> Self:
        """Drop the unknown fields that are too large, so that they get no request refused."""
        known = self.without_unknown()
        if known is self:
            return self
        room = min(limits.UNKNOWN_REQUEST_BYTES, limits.REQUEST_BYTES - len(encode(known.light)))
        budget = self.budget.trimmed(room)
        request = self.trimmed(room - len(dumps(budget.unknown)))
        return request.but(budget=budget) if self.budget.unknown else request

    def without_unknown(self) -> Self:
        request = self.trimmed(0)
        if self.budget.unknown:
            request = request.but(budget=self.budget.without_unknown())
        if self.plan and (plan := self.plan.without_unknown()) is not self.plan:
            request = request.but(plan=plan)
        return request

    def fingerprint(self) -> str:
        """Return a hash that is the same for two sendings of one request, whatever their layout.

        Ledgers store it, so every version must compute the same value. That is why it leaves out
        unknown fields, and fields that have their defaults.
        """
        # Some clients make up a correlation id for each sending.
        # An earlier version hashed a request without the new fields, which it did not know.
        incidental = {"schema_", "request_id", "correlation_id", *self.new_fields()}
        content = self.without_unknown().model_dump(exclude_defaults=True, exclude=incidental)
        if self.attachments:  # They count the same whether their bytes are sent or stored first.
            content["attachments"] = [file.model_dump() for file in self.light.attachments]
        return digest(content | {"permissions": sorted(set(self.permissions))})


def retry_id(tenant: str, request_id: str) -> str:
    """Return the id of a request's retry. A request has only one, which can be retried in turn."""
    return f"retry-{digest(tenant, request_id)[:20]}"


def read_request(value: bytes | None) -> Request:
    """Decode a request, or raise `Unreadable`. It must also fit the limit once encoded again."""
    request = decode(Request, value, size_limit(value))
    # Numbers such as 1e15 grow when they are written out again.
    if len(value or b"") > limits.REQUEST_BYTES // 8:
        decode(Request, encode(request.light), limits.REQUEST_BYTES + limits.KIB)
    check_size(request, len(value or b""))
    return request


def size_limit(value: bytes | None) -> int:
    """Return how large a request's JSON may be, before it has been parsed."""
    is_large = value is not None and len(value) > limits.REQUEST_BYTES
    has_files = is_large and b'"attachments"' in (value or b"")
    return limits.WITH_FILES_BYTES if has_files else limits.REQUEST_BYTES


def check_size(request: Request, size: int) -> None:
    """Raise `Unreadable` if a record of this size is too large, apart from its files' bytes."""
    if size > limits.REQUEST_BYTES and any(file.data for file in request.attachments):
        size = len(encode(request.light))
    if size > limits.REQUEST_BYTES:
        detail = f"the record has {size:,} bytes, over {limits.REQUEST_BYTES:,}"
        raise Unreadable("too_large", detail)


def identify(value: bytes | None) -> Request | None:
    """Return a stand-in with the id and tenant of a bad request, or None if they cannot be read."""
    with suppress(Unreadable):
        data = skim(value)
        known = {name: data.get(name) for name in ("request_id", "tenant")}
        if known["request_id"] is not None:
            return validate(Request, known | {"text": UNREADABLE})
    return None
