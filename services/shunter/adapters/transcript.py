"""This module holds a model agent's conversation, in the form that a later run takes up.

Providers sign a model's reasoning, and some bind the signature to all that came before it. So a
message is never rewritten. Whatever has changed since it was sent is told in a new message.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from shunter.adapters.models.messages import Json, Message, ToolCall
from shunter.contracts.codec import digest, dumps
from shunter.contracts.file import File, references

# These fields hold the server's own labels and ciphertext, which masking could only spoil.
_OPAQUE = {"id", "call_id", "type", "role", "signature", "thought_signature", "encrypted_content"}
_ENCRYPTED = ("redacted_thinking", "reasoning.encrypted")


class _SignatureBroken(Exception):
    pass


class Transcript(BaseModel):
    setup: str
    """This is a hash of the model and of the agent's scope. It is of no use under any other."""
    messages: list[Message] = []
    """These leave out the system message."""
    told: dict[str, str] = {}
    """This has a hash of each part of the task, as the model last saw it."""
    seen: set[str] = set()
    """These are the keys of the calls whose results the model has been given."""
    waiting: str = ""
    """This is the key of the call that was under way when the transcript was saved."""

    @classmethod
    def restore(cls, saved: Any, setup: str, mask: Callable[[str], str]) -> Self:
        """Return the saved transcript or, if it cannot be used, an empty one."""
        try:
            found = cls.model_validate(saved)
        except ValidationError:
            return cls(setup=setup)
        return (found.setup == setup and found.masked(mask)) or cls(setup=setup)

    @classmethod
    def last_words(cls, saved: Any) -> str:
        """Return the text of the model's last message in a saved transcript, if it can be read."""
        try:
            messages = cls.model_validate(saved).messages
        except ValidationError:
            return ""
        return next((m.text for m in reversed(messages) if m.role == "assistant"), "")

    def masked(self, mask: Callable[[str], str]) -> Self | None:
        """Return a copy with the model's own words masked, or None if that breaks a signature.

        The other messages hold only what the agent was shown, which has been masked already.
        """
        try:
            messages = [_masked_message(message, mask) for message in self.messages]
        except _SignatureBroken:
            return None
        return self.model_copy(update={"messages": messages})

    @property
    def unanswered(self) -> list[ToolCall]:
        """Return the calls of the model's last message that have no result yet."""
        for results, message in enumerate(reversed(self.messages)):
            if message.role != "tool":
                return message.calls[results:]
        return []

    def add_result(self, call: ToolCall, result: str) -> None:
        self.messages.append(Message(role="tool", call_id=call.id, text=result))
        self.seen |= {self.waiting} - {""}
        self.waiting = ""

    def tell(self, task: Json, made: dict[str, Json], files: Sequence[File] = ()) -> None:
        """Add a message with whatever of the task, its calls and its files is new to the model."""
        news = {
            name: value
            for name, value in task.items()
            if digest(value) != self.told.get(name) and (value or name in self.told)
        }
        self.told |= {name: digest(value) for name, value in news.items()}
        if unseen := [call for key, call in made.items() if key not in self.seen]:
            news["calls_made"] = unseen
            self.seen |= made.keys()
        sent = [file for message in self.messages for file in message.files]
        unsent = [file for file in references(files) if file not in sent]
        if news or unsent:
            self.messages.append(Message(role="user", text=dumps(news).decode(), files=unsent))

    def with_files(self, files: Sequence[File]) -> list[Message]:
        """Return the messages with their files' bytes. A file that the task lacks is left out."""
        pairs = list(zip(references(files), files, strict=True))
        return [
            m.but(files=[whole for known, whole in pairs if known in m.files]) if m.files else m
            for m in self.messages
        ]


def _masked_message(message: Message, mask: Callable[[str], str]) -> Message:
    if message.role != "assistant":
        return message
    calls = [call.but(arguments=_masked(call.arguments, mask)) for call in message.calls]
    return message.but(text=mask(message.text), calls=calls, raw=_masked_raw(message.raw, mask))


def _masked_raw(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_masked_raw(item, mask) for item in value]
    if not isinstance(value, dict):
        return _masked(value, mask)
    if value.get("type") in _ENCRYPTED:
        return value
    masked = {
        key: item if key in _OPAQUE else (_masked if key == "input" else _masked_raw)(item, mask)
        for key, item in value.items()
    }
    if value.get("signature") and masked != value:
        raise _SignatureBroken
    return masked


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {mask(key): _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, mask) for item in value]
    if type(value) in (str, int) and (text := mask(str(value))) != str(value):
        return text
    return value
