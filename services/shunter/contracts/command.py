"""This module defines the command, by which a caller or a reviewer acts on an existing request."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from shunter.contracts import limits
from shunter.contracts.base import Id, Record, Text, Values, tag
from shunter.contracts.catalog_section import listed
from shunter.contracts.codec import digest
from shunter.contracts.file import Files, references, with_stand_in_text
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.unknown_fields import NEW_FIELD, Extensible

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


class Command(Record, Extensible):
    """A command acts on an existing request.

    It is safe to repeat, because a command that names a wait settles that wait only once.
    """

    schema_: str = tag("command")
    command: Verb
    """What to do. `answer` replies to a question, `approve` allows a tool call, `deny` ends the
    request as rejected, `resolve` ends it as completed, `reassign` gives it to an agent, and
    `cancel` stops it. `replay` resumes a request that crashed, and `mark` notes a wrong route.
    """
    request_id: Id
    """The id of the request."""
    tenant: Id = DEFAULT_TENANT
    """The tenant of the request."""
    wait_id: Id | None = None
    """The wait to settle, from the result's `waits`. All but `cancel`, `replay` and
    `mark` need it.
    """
    by: Id | None = None
    """Who gave the command. `approve`, `reassign` and `mark` need it."""
    permissions: Annotated[list[str], listed, NEW_FIELD] = Field(
        default=[], exclude_if=lambda value: not value
    )
    """For `approve`, the permissions that `by` holds. An approval rule can require one."""
    arguments: Annotated[Values | None, NEW_FIELD] = Field(
        default=None, exclude_if=lambda value: value is None
    )
    """For `approve`, new values for arguments that the rule's `may_edit` lists. The call's other
    arguments stay as they are.
    """
    text: Annotated[Text, Field(max_length=limits.REPLY_CHARACTERS)] | None = None
    """The caller's reply for `answer`, the answer to the caller for `resolve`, or else a note."""
    attachments: Annotated[Files, NEW_FIELD] = Field(default=[], exclude_if=lambda files: not files)
    """For `answer`, the files that come with the reply. With them, it needs no `text`."""
    agent: Id | None = None
    """For `reassign`, the agent that takes over. For `mark`, the agent that was at fault."""
    intent: Id | None = None
    """For `reassign`, the intent, if the agent serves several. For `mark`, the correct intent."""
    fault: Literal["intent", "description", "tools"] | None = None
    """For `mark`, what made the route wrong."""
    happened: bool | None = None
    """For `resolve` and `reassign`, whether the side effect of unknown outcome took place."""
    effect: Id | None = None
    """The idempotency key of that side effect, if several have an unknown outcome."""
    correlation_id: Id | None = None
    """The sender's own id for the command. It is stored with the settled wait, so that the sender's
    retry can be told from somebody else's command.
    """
    sent_digest: SkipJsonSchema[Any] = Field(default=None, exclude_if=lambda value: value is None)
    """If a guard has changed `text`, a hash of the text that was sent. The keeper sets it, whatever
    the record says.
    """

    @model_validator(mode="before")
    @classmethod
    def _may_be_only_files(cls, data: Any) -> Any:
        is_reply = isinstance(data, dict) and data.get("command") == "answer"
        return with_stand_in_text(data) if is_reply else data

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if missing := [name for name in _NEEDS[self.command] if getattr(self, name) is None]:
            raise ValueError(f"{self.command} needs {' and '.join(missing)}")
        return self

    @classmethod
    def unusable(cls, data: dict[str, Any], ignored: Collection[str] = ()) -> list[str]:
        is_reply = data.get("command") == "answer"
        return super().unusable(data, ignored if is_reply else [*ignored, "attachments"])

    @property
    def light(self) -> Self:
        """Return the command with references in place of its attachments' bytes."""
        return self.but(attachments=references(self.attachments)) if self.attachments else self

    def received(self) -> Self:
        command = self.trimmed(limits.UNKNOWN_COMMAND_BYTES)
        return command if command.sent_digest is None else command.but(sent_digest=None)

    def with_text(self, text: str) -> Self:
        """Return a copy with another text, which the sender can still tell for its own."""
        return self if text == self.text else self.but(text=text, sent_digest=digest(self.text))

    def was_sent_with(self, text: str | None) -> bool:
        return text == self.text if self.sent_digest is None else digest(text) == self.sent_digest
