"""What callers and reviewers tell a request to do."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shunter.contracts import limits
from shunter.contracts.base import Id, Record, Text, Written, tag
from shunter.contracts.request import DEFAULT_TENANT

Verb = Literal["answer", "approve", "deny", "resolve", "reassign", "cancel", "replay", "mark"]

_NEEDS: dict[Verb, tuple[str, ...]] = {
    "answer": ("wait_id", "text"),
    "approve": ("wait_id", "by"),
    "deny": ("wait_id",),
    "resolve": ("wait_id",),
    "reassign": ("wait_id", "agent", "by"),
    "cancel": (),
    "replay": (),
    "mark": ("by", "fault"),
}


class Command(Record, Written):
    """Safe to repeat: a command that names a wait consumes it once."""

    schema_: str = tag("command")
    command: Verb
    request_id: Id
    tenant: Id = DEFAULT_TENANT
    wait_id: Id | None = None
    by: Id | None = None
    """Who decided. `approve` and `reassign` need it."""
    text: Annotated[Text, Field(max_length=limits.REPLY_CHARACTERS)] | None = None
    """The reply for `answer`, the caller's answer for `resolve`, otherwise a note."""
    agent: Id | None = None
    """For `reassign`; for `mark`, the one at fault."""
    intent: Id | None = None
    """For `reassign`, when the agent serves several; for `mark`, the right one."""
    fault: Literal["intent", "description", "tools"] | None = None
    """For `mark`: what made the route wrong."""
    happened: bool | None = None
    """For `resolve` and `reassign`: whether the effect of unknown outcome took place."""
    effect: Id | None = None
    """The key of that effect, where there are several."""
    correlation_id: Id | None = None
    """The sender's own id for it, kept with the ruling so that a retry can be told."""

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if missing := [name for name in _NEEDS[self.command] if getattr(self, name) is None]:
            raise ValueError(f"{self.command} needs {' and '.join(missing)}")
        return self
