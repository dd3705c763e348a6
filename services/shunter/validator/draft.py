"""What a user's validator is given."""

from dataclasses import dataclass
from typing import Any

from shunter.contracts.report import Call


@dataclass(frozen=True)
class Draft:
    """An answer that has not reached the caller yet, with the evidence that the runtime recorded.

    A validator returns None or True to accept it, and False or a reason to refuse it.
    """

    answer: str
    output: Any
    calls: list[Call]
    text: str
    """The request's."""
    inputs: dict[str, Any]
    intent: str
    agent: str
