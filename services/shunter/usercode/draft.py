"""This module defines what a user's validator is given, and interprets what it returns."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from shunter.contracts.file import File
from shunter.contracts.report import Call

DraftKind = Literal["answer", "question", "call", "plan", "reason"]


@dataclass(frozen=True)
class Draft:
    """A draft is what a validator is given: an agent's words that have not reached the caller yet.

    A validator accepts it by returning None, True, or an empty string or list. Anything else
    refuses it. Return a text, or a list of texts, to say why.
    """

    answer: str
    """The text that the caller would be shown."""
    output: Any
    """An answer's structured output, a call's arguments or a plan's steps. Otherwise None."""
    calls: list[Call]
    """The recorded tool calls. Each has `tool`, `arguments`, `ok`, `result` and `error`."""
    text: str
    """The request's text."""
    inputs: dict[str, Any]
    """The inputs of the agent's task."""
    intent: str
    """The intent or capability that the task was routed for."""
    agent: str
    """The name of the agent that answered."""
    kind: DraftKind = "answer"
    """What the words are. Only `policy.validators_see: all` brings other kinds than `answer`: a
    `question`, a `call` that waits for a yes or an approval, a `plan`, or the `reason` for which a
    run failed, was declined or was escalated.
    """
    files: list[File] = field(default_factory=list)
    """The files that come with an answer, without their bytes."""


def reason_to_refuse(validator: str, verdict: Any) -> str | None:
    """Return why a validator's return value refuses the answer, or None if it accepts it."""
    if verdict is None or (isinstance(verdict, str | list) and len(verdict) == 0):
        return None
    if (truth := _boolean(verdict)) is not None:
        return None if truth else f"{validator} refused it"
    parts = verdict.values() if isinstance(verdict, dict) else verdict
    parts = parts if isinstance(verdict, dict | list | tuple | set) else [verdict]
    reasons = [part for part in parts if isinstance(part, str) and part.strip()]
    if reasons and not any(_boolean(part) for part in parts):  # (True, "fine") gives no reason
        return "; ".join(reasons)
    return f"{validator} returned {type(verdict).__name__}; expected None, True, False or a reason"


def _boolean(value: Any) -> bool | None:
    """Return the value as Python's boolean, or None if it is not a boolean of any library."""
    for unwrap in ("item", "as_py"):  # array libraries have the first, and Arrow has the second
        with suppress(Exception):
            value = getattr(value, unwrap)()
    return value if isinstance(value, bool) else None
