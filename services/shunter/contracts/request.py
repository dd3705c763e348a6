"""What an upstream system publishes."""

from contextlib import suppress
from typing import Annotated, Self

from pydantic import AwareDatetime, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from shunter.contracts import limits
from shunter.contracts.base import Duration, Id, Record, Text, Values, Written, tag
from shunter.contracts.codec import Unreadable, decode, digest, encode, parse, validate
from shunter.contracts.plan import Plan

DEFAULT_TENANT = "default"


class Allowance(Written):
    """What a request may use. A request can lower the catalog's figures, never raise them."""

    time: Duration | None = None
    """Working time. Time spent waiting for a person does not count."""
    attempts: Annotated[int, Field(ge=1, le=limits.ATTEMPTS)] | None = None
    """Runs of any agent."""
    tokens: Annotated[int, Field(ge=1)] | None = None
    cost: Annotated[float, Field(gt=0)] | None = None


class Request(Record, Written):
    """A request for an agent. Only `text` is required."""

    schema_: str = tag("request")
    text: Text
    request_id: Id | None = None
    """Unique within the tenant. Sending it again repeats the latest result."""
    tenant: Id = DEFAULT_TENANT
    session_id: Id | None = None
    context: Values = {}
    """Fields that the caller vouches for. They win over the text and over agents."""
    permissions: list[str] = []
    intent: Id | None = None
    """Skips classification, never the policy."""
    plan: Plan | None = None
    """Steps to run, in place of an intent. Each meets the policy on its own."""
    language: Id | None = None
    """Such as `en` or `zh`. Read from the text when it is not given."""
    can_answer: bool = True
    """False for a caller that cannot be asked anything. A person is turned to instead."""
    constraints: Values = {}
    """Shown to every agent. `read_only: true` forbids side effects."""
    deadline: AwareDatetime | None = None
    """When to give up, even while waiting for a person."""
    budget: Allowance = Allowance()
    parent: Id | None = None
    """The request whose agent submitted this one, which inherits its trail and budget."""
    parent_branch: Annotated[str, Field(pattern=r"^main/[^\x00]+$")] | None = None
    """Where that agent ran a step of a plan, the step's branch. It inherits from that."""

    correlation_id: Id | None = None
    """Comes back on every result."""
    source: SkipJsonSchema[Id | None] = None
    """The catalog's source that it came from. The router sets it, whatever the record says."""

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if self.intent and self.plan:
            raise ValueError("give an intent or a plan, not both")
        return self

    def fingerprint(self) -> str:
        """The same for two sendings of one request, however their JSON was laid out."""
        # Some clients make up a correlation id for each sending.
        incidental = {"schema_", "request_id", "correlation_id"}
        content = self.model_dump(exclude_defaults=True, exclude=incidental)
        return digest(content | {"permissions": sorted(set(self.permissions))})


def read_request(value: bytes | None) -> Request:
    request = decode(Request, value, limits.REQUEST_BYTES)
    # Numbers such as 1e15 grow when they are written out again.
    if len(value or b"") > limits.REQUEST_BYTES // 8:
        decode(Request, encode(request), limits.REQUEST_BYTES + limits.KIB)
    return request


def identify(value: bytes | None) -> Request | None:
    """Who a bad request is from, if that much can be read."""
    with suppress(Unreadable):
        data = parse(value)
        known = {name: data.get(name) for name in ("request_id", "tenant")}
        if known["request_id"] is not None:
            return validate(Request, known | {"text": "(unreadable)"})
    return None
