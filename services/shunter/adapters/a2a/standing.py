"""How a remote task stands, in our own words, so that the runtime needs no SDK."""

from dataclasses import dataclass
from typing import Any, Literal

State = Literal[
    "working",
    "asking",
    "locked",  # it wants credentials
    "completed",
    "rejected",  # its own word that it did nothing
    "failed",
    "cancelled",
    "lost",  # the agent knows no such task
]


@dataclass(frozen=True)
class Standing:
    state: State
    task_id: str | None = None
    """None where the agent answered with a bare message."""
    text: str = ""
    """The answer, the question, or what went wrong."""
    output: Any = None
    context_id: str = ""
    mark: str = ""
    """Differs from one status to the next."""

    @property
    def open(self) -> bool:
        return self.state in ("working", "asking", "locked")


class Silent(Exception):
    """A call ended in a way that does not tell whether the remote agent acted on it."""
