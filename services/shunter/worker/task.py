"""What an agent is given: its scoped view of a request, and the things that it may do."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.report import Action, Escalation, Failure, FailureKind, Handoff, Question


@dataclass(frozen=True)
class Setback:
    """An earlier attempt at this task, and what went wrong with it."""

    agent: str
    kind: FailureKind
    reason: str
    detail: str
    answer: str | None = None
    """The answer that was refused, if there was one."""


@dataclass(frozen=True)
class Exchange:
    """An earlier request of the session, less the fields that this agent may not see."""

    text: str
    answer: str | None
    intent: str | None


@dataclass(frozen=True)
class Move:
    """What `handoff`, `ask`, `decline` and `escalate` give. It takes effect when returned."""

    action: Action
    facts: dict[str, Any] | None = None


class Runtime(Protocol):
    loop: asyncio.AbstractEventLoop

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any: ...
    async def submit(self, text: str, fields: dict[str, Any]) -> str: ...
    def made(self) -> list[tuple[str, dict[str, Any]]]: ...
    async def delegate(self, task: "Task", peer: Any) -> Any: ...
    def note(self, facts: dict[str, Any]) -> None: ...
    def spend(self, tokens: int, cost: float) -> None: ...
    def progress(self, text: str) -> None: ...


@dataclass(frozen=True)
class Task:
    text: str
    """The request as the caller wrote it, less any sensitive field that is not an input."""
    intent: str
    capabilities: list[str]
    """What it was routed for, which decides its tools."""
    inputs: dict[str, Any]
    """The declared inputs and the public fields."""
    facts: dict[str, Any]
    """The inputs, and what agents have found so far."""
    constraints: dict[str, Any]
    unresolved: list[str]
    """What the agent that handed off left open."""
    questions: list[str]
    """What this agent asked, one for each reply."""
    replies: list[str]
    """The caller's answers to this agent's questions, in order."""
    attempt: int
    """1, and one more with each retry."""
    reason: str
    """Why this agent has the task."""
    failures: list[Setback]
    history: list[Exchange]
    """The session's last turns, the oldest first."""
    request_id: str
    tenant: str
    language: str
    _runtime: Runtime = field(repr=False)

    @property
    def earlier_calls(self) -> list[tuple[str, dict[str, Any]]]:
        """The tools and arguments of this agent's calls that the record would answer.

        For an agent that does not repeat itself, such as a model, to go on where it left off.
        """
        return self._runtime.made()

    async def call(self, tool: str, /, **arguments: Any) -> Any:
        """Call a tool: checked, traced and recorded as evidence. The result comes as JSON data."""
        return await self._runtime.call(tool, arguments)

    def call_sync(self, tool: str, /, **arguments: Any) -> Any:
        """`call`, for an agent that is a plain function."""
        if _on_loop(self._runtime.loop):
            raise RuntimeError("call_sync would block this async agent; use await task.call(...)")
        call = self._runtime.call(tool, arguments)
        return asyncio.run_coroutine_threadsafe(call, self._runtime.loop).result()

    def note(self, **facts: Any) -> None:
        """Keep facts for whoever comes next, even if this attempt goes on to fail."""
        self._runtime.note(facts)

    def spend(self, *, tokens: int = 0, cost: float = 0) -> None:
        """Count a model's use against the request's budget."""
        self._runtime.spend(tokens, cost)

    def progress(self, text: str) -> None:
        """Show a caller who follows the request the next piece of what you are writing."""
        self._runtime.progress(text)

    async def submit(self, text: str, **fields: Any) -> str:
        """Start another request, under this one's trail and budget, and return its id."""
        return await self._runtime.submit(text, fields)

    def handoff(
        self,
        to: str,
        *,
        reason: str = "",
        facts: dict[str, Any] | None = None,
        intent: str | None = None,
        constraints: dict[str, Any] | None = None,
        unresolved: Sequence[str] = (),
    ) -> Move:
        """Pass control to an agent or an intent. Name the `intent` if the agent serves several."""
        handoff = Handoff(
            to=clip(to, limits.ID_CHARACTERS),
            intent=intent and clip(intent, limits.ID_CHARACTERS),
            reason=clip(reason),
            constraints=constraints or {},
            unresolved=[unresolved] if isinstance(unresolved, str) else list(unresolved),
        )
        return Move(handoff, facts)

    def ask(self, question: str, *, facts: dict[str, Any] | None = None) -> Move:
        """Ask the caller. The agent then runs again from the top, with the reply in `replies`."""
        if not question.strip():
            raise ValueError("the question is empty")
        return Move(Question(text=clip(question, limits.REPLY_CHARACTERS)), facts)

    def decline(self, reason: str = "", *, facts: dict[str, Any] | None = None) -> Move:
        """Leave the task to another agent."""
        return Move(Failure(kind="capability", reason="declined", detail=clip(reason)), facts)

    def escalate(self, reason: str = "", *, facts: dict[str, Any] | None = None) -> Move:
        """Leave the task to a person."""
        return Move(Escalation(reason=clip(reason)), facts)


def _on_loop(loop: asyncio.AbstractEventLoop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False
