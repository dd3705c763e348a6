"""This module defines the commands by which a person takes a session over, and what is said."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shunter.contracts import limits
from shunter.contracts.base import Carried, Id, Model, Record, Text, tag
from shunter.contracts.file import File
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.unknown_fields import Extensible

SessionVerb = Literal["take", "say", "release"]
_Words = Annotated[Text, Field(max_length=limits.REPLY_CHARACTERS)]
_ONLY_FOR = {
    "force": "take",
    "text": "say",
    "to": "release",
    "intent": "release",
    "note": "release",
}


class SessionCommand(Record, Extensible):
    """A session command takes a session over, speaks in it, or hands it back.

    It goes on the `commands` topic, and its key should be the session's id.
    """

    schema_: str = tag("session-command")
    command: SessionVerb
    """What to do. After `take`, the session's messages reach the person and no agent. `say` writes
    to the caller, and `release` hands the session back.
    """
    session_id: Id
    """The id of the session, as its results give it."""
    tenant: Id = DEFAULT_TENANT
    """The tenant of the session."""
    by: Id | None = None
    """The person. `take` needs it. If `say` or `release` has it, they must hold the session."""
    force: bool = False
    """For `take`, whether to take the session from somebody else who holds it."""
    text: _Words | None = None
    """For `say`, what the caller is told."""
    to: Id | None = None
    """For `release`, the agent that goes on with the conversation."""
    intent: Id | None = None
    """With `to`, the intent, if the agent serves several."""
    note: _Words | None = None
    """For `release`, a note for the agents that follow. The caller is not shown it."""
    command_id: Id | None = None
    """An id of the sender's own. Sending the same command again with the same id does nothing.
    Without an id, `say` is not safe to send twice.
    """

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if (needed := {"take": "by", "say": "text"}.get(self.command)) and not getattr(
            self, needed
        ):
            raise ValueError(f"{self.command} needs {needed}")
        for name, verb in _ONLY_FOR.items():
            if getattr(self, name) and verb != self.command:
                raise ValueError(f"{name} is for {verb}, and not for {self.command}")
        if self.intent and not self.to:
            raise ValueError("intent needs to, the agent that serves it")
        return self

    def received(self) -> Self:
        return self.without_unknown()


class Said(Carried):
    """This is one message of a conversation. Its sensitive fields are masked."""

    role: Literal["caller", "person", "assistant"]
    """Who wrote it: the caller, the person who holds the session, or else an agent or Shunter."""
    text: str
    """What was written."""
    by: str | None = None
    """The person's name."""
    at: datetime | None = None
    """When it was written, if that is still known."""
    request_id: str | None = None
    """The request that brought the caller's message, or whose result brought the person's."""
    sequence: int | None = None
    """For a person's message, the `sequence` of that result."""
    attachments: list[File] = []
    """References to the files that came with the caller's message."""


class Conversation(Model):
    """A conversation is a session as a person who may take it over sees it."""

    session_id: str
    """The id of the session."""
    tenant: str
    """The tenant of the session."""
    taken_by: str | None = None
    """The person who holds the session, if anybody does."""
    expires_at: datetime | None = None
    """When the takeover expires, unless the person writes again."""
    wants_person: bool = False
    """Whether nobody holds it, and one of its requests waits for a person to come."""
    messages: list[Said] = []
    """The latest turns and the whole of the latest takeover, the oldest first."""
    omitted: int = 0
    """How many of the takeover's oldest messages are left out, since it grew too long."""
    note: str | None = None
    """The note with which the session was last released."""
