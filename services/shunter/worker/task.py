"""What an agent is given: its scoped view of a request, and the things that it may do."""

import asyncio
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic import ValidationError

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import explain, plain
from shunter.contracts.plan import Plan
from shunter.contracts.report import (
    Action,
    Consultation,
    Escalation,
    Failure,
    FailureKind,
    Handoff,
    Planned,
    Question,
)
from shunter.errors import BadArguments


class Unanswered(Exception):
    """A consultation came to nothing. Left uncaught, it leaves the task to another agent."""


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
class Earlier:
    """The result of a step that this one comes after."""

    step: str
    agent: str | None
    status: str
    answer: str
    """For a step that failed, why. Empty where the agent gave only an output."""
    output: Any
    shortened: bool = False
    """The answer is a summary of both, and `task.recall(step)` gives the whole."""


@dataclass(frozen=True)
class Move:
    """What `handoff`, `plan`, `ask` and the like give. It takes effect when returned."""

    action: Action
    facts: dict[str, Any] | None = None


class Runtime(Protocol):
    loop: asyncio.AbstractEventLoop

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any: ...
    async def submit(self, text: str, fields: dict[str, Any]) -> str: ...
    async def consult(self, ask: Consultation) -> Any: ...
    def recall(self, name: str) -> Any: ...
    def made(self) -> list[tuple[str, dict[str, Any]]]: ...
    def asked(self) -> list[Consultation]: ...
    async def delegate(self, task: "Task", peer: Any) -> Any: ...
    def note(self, facts: dict[str, Any]) -> None: ...
    def spend(self, tokens: int, cost: float) -> None: ...
    def progress(self, text: str) -> None: ...


@dataclass(frozen=True)
class Task:
    text: str
    """The request, or the words of this step, less sensitive fields that are not inputs."""
    intent: str
    capabilities: list[str]
    """What it was routed for, which decides its tools."""
    inputs: dict[str, Any]
    """The declared inputs, the public fields, and what a plan gives this step."""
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
    earlier: list[Earlier] = field(default_factory=list)
    """The steps of a plan that this one comes after, the oldest first."""
    remaining: list[dict[str, Any]] | None = None
    """For a replanning, the steps not yet begun. `plan` replaces them; an answer keeps them."""
    owner: str = "shunter"
    """Who words the final reply: `agent:NAME`, `step:ID`, or `shunter` itself."""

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
        return self._block("call", self._runtime.call(tool, arguments))

    async def consult(
        self,
        to: str,
        text: str = "",
        *,
        facts: dict[str, Any] | None = None,
        fact: str | None = None,
    ) -> Any:
        """Ask an agent, an intent or a capability, and get its output or else its answer.

        This run ends here, and the agent runs again from the top once there is an answer. `fact`
        names what is asked for: if it is known nobody is asked, and otherwise it is noted.
        """
        if fact is not None and fact in self.facts:
            return self.recall(fact)
        ask = Consultation(
            to=clip(to, limits.ID_CHARACTERS),
            text=clip(text.strip(), limits.REPLY_CHARACTERS),
            facts=plain(facts or {}),
        )
        answer = await self._runtime.consult(ask)
        if fact is not None:
            self._runtime.note({fact: answer})
        return answer

    def consult_sync(self, to: str, text: str = "", **options: Any) -> Any:
        """`consult`, for an agent that is a plain function."""
        return self._block("consult", self.consult(to, text, **options))

    def _block(self, name: str, work: Coroutine[Any, Any, Any]) -> Any:
        if _on_loop(self._runtime.loop):
            work.close()
            raise RuntimeError(
                f"{name}_sync would block this async agent; use await task.{name}(...)"
            )
        return asyncio.run_coroutine_threadsafe(work, self._runtime.loop).result()

    def recall(self, name: str) -> Any:
        """A fact, or an earlier step's output or else its answer, whole though shortened."""
        return self._runtime.recall(name)

    def note(self, /, **facts: Any) -> None:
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

    def plan(
        self,
        steps: Sequence[Any],
        *,
        planner: str | None = None,
        facts: dict[str, Any] | None = None,
    ) -> Move:
        """Have these steps run, and their answer stand for this agent's. It needs `plans`."""
        try:
            plan = Plan.model_validate(plain({"steps": list(steps), "planner": planner}))
        except ValidationError as error:
            raise BadArguments(f"the plan is not valid: {explain(error)}") from None
        return Move(Planned(plan=plan), facts)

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
