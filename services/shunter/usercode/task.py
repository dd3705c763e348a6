"""This module defines the `Task` that an agent is given: what it may see, and what it may do."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Protocol

from pydantic import ValidationError

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import dumps, explain
from shunter.contracts.file import File, files_from, names_of
from shunter.contracts.json_data import plain
from shunter.contracts.plan import Plan
from shunter.contracts.report import (
    Action,
    Answer,
    Consultation,
    Escalation,
    Failure,
    FailureKind,
    Handoff,
    Pause,
    Planned,
    Question,
)
from shunter.contracts.verdict import ABORTED
from shunter.errors import BadArguments
from shunter.usercode.pause_arguments import pause_for
from shunter.usercode.tool_results import ToolResult


class Unanswered(Exception):
    """`task.consult` raises this when the agent that was consulted gave no answer.

    If your agent does not catch it, the task goes to another agent.
    """


@dataclass(frozen=True)
class FailedAttempt:
    """An entry of `task.failures`: an earlier attempt at the task, with what went wrong."""

    agent: str
    """The agent that made the attempt."""
    kind: FailureKind
    """The kind of failure, such as `runtime` or `quality`."""
    reason: str
    """Why it failed, as a stable code."""
    detail: str
    """More about the reason."""
    answer: str | None = None
    """The answer that was refused, if there was one."""


@dataclass(frozen=True)
class EarlierTurn:
    """An entry of `task.history`: an earlier request of the session.

    The values of fields that this agent may not see are hidden in it.
    """

    text: str
    """What the caller said."""
    answer: str | None
    """What the caller was told, if anything."""
    intent: str | None
    """The intent that the request was taken to have."""
    by: str | None = None
    """The person who wrote the answer, if one had taken the session over."""
    note: str | None = None
    """The note that a person left for agents as they handed the session back after this turn."""


@dataclass(frozen=True)
class EarlierStep:
    """An entry of `task.earlier`: the result of a plan's step that comes before this one."""

    step: str
    """The step's id."""
    agent: str | None
    """The agent that did the step, if any."""
    status: str
    """How the step ended, such as `completed` or `failed`."""
    answer: str
    """The step's answer or, if it failed, why. It is empty if the agent gave only an output."""
    output: Any
    """The step's structured output."""
    shortened: bool = False
    """Whether `answer` is a summary of the answer and output. `task.recall(step)` has both."""


@dataclass(frozen=True)
class EditedCall:
    """An entry of `task.edits`: a tool call whose arguments an approver changed."""

    tool: str
    """The name of the tool."""
    proposed: dict[str, Any]
    """The arguments that the agent gave."""
    arguments: dict[str, Any]
    """The arguments that were approved, and that the tool is given."""
    by: list[str]
    """Who changed them."""


@dataclass(frozen=True)
class Move:
    """What an agent returns in place of an answer.

    `task.handoff`, `task.plan`, `task.ask`, `task.decline`, `task.escalate` and `task.abort` each
    make one, and so does `task.answer`. Nothing happens until the agent returns it.
    """

    action: Action
    """What the agent wants to happen."""
    facts: dict[str, Any] | None = None
    """Facts to keep for whichever agent comes next."""


class TranscriptStore(Protocol):
    """The place where a model agent keeps its conversation from one run to the next."""

    @property
    def mask(self) -> Callable[[str], str]:
        """Return the function that hides what is outside the agent's scope."""

    async def load(self) -> Any:
        """Return what this agent last saved in an earlier run for the same goal, or None."""

    async def save(self, transcript: Any) -> None:
        """Store JSON data in place of what this run saved before, unless it is too large."""


class Runtime(Protocol):
    """The worker's side of a `Task`. There is one for each run of an agent.

    The async methods must run on `loop`, in the process `pid`. The others must not block, and may
    be called from the thread of a sync agent. The methods of `Task` say what each one means.
    """

    loop: asyncio.AbstractEventLoop
    pid: int

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any: ...
    async def call_with_content(self, tool: str, arguments: dict[str, Any]) -> ToolResult: ...
    async def submit(self, text: str, fields: dict[str, Any]) -> str: ...
    async def consult(self, ask: Consultation) -> Any: ...
    async def pause(self, pause: Pause) -> Any: ...
    def recall(self, name: str) -> Any: ...
    def made(self) -> list[tuple[str, dict[str, Any]]]:
        """Return the tool and arguments of each earlier call whose result is on record."""

    def asked(self) -> list[Consultation]:
        """Return the consultations that this agent has already made."""

    def paused(self) -> list[Pause]:
        """Return the pauses that are over, and that this run has yet to come to."""

    async def delegate(self, task: "Task", peer: Any) -> Any:
        """Send the task to the remote A2A agent `peer`, and return what it comes to."""

    def transcripts(self) -> TranscriptStore: ...
    def note(self, facts: dict[str, Any]) -> None: ...
    def spend(self, tokens: int, cost: float) -> None: ...
    def progress(self, text: str) -> None: ...


@dataclass(frozen=True)
class Task:
    """A task is what an agent is given: its view of one request, and the things that it may do.

    The agent answers by returning a text, or structured data such as a dict. To do something else,
    it returns the `Move` that `handoff`, `plan`, `ask`, `decline`, `escalate` or `abort` makes.

    A sensitive field is masked throughout the task, unless it is one of the agent's inputs.
    """

    text: str
    """The request's text, with whatever the caller added when asked what was meant. In a plan, it
    is the step's own text if the step has one.
    """
    intent: str
    """The intent or capability that the task was routed for. It is empty if the catch-all agent got
    the task because the intent was unsure.
    """
    capabilities: list[str]
    """The capabilities that the task was routed for. They decide which tools it may call."""
    inputs: dict[str, Any]
    """The values of the declared inputs and public fields, and a step's own inputs."""
    facts: dict[str, Any]
    """The inputs, and the facts that agents have found so far."""
    constraints: dict[str, Any]
    """The limits that the request and any handoffs have set, such as `{"read_only": True}`."""
    unresolved: list[str]
    """What the agent that handed off left open."""
    questions: list[str]
    """The questions that this agent has asked the caller, one for each reply."""
    replies: list[str]
    """The caller's replies to those questions, in order."""
    attempt: int
    """The number of this attempt. It starts at 1, and rises with each retry."""
    reason: str
    """Why this agent has the task."""
    failures: list[FailedAttempt]
    """The earlier, failed attempts. Each has `agent`, `kind`, `reason`, `detail` and `answer`."""
    history: list[EarlierTurn]
    """The latest turns of the session, the oldest first. Each has `text`, `answer` and `intent`.
    After a takeover it has the whole exchange, with the person's name in `by` and their `note`.
    """
    request_id: str
    """The id of the request."""
    tenant: str
    """The tenant of the request."""
    language: str
    """The request's language, such as `en`."""
    _runtime: Runtime = field(repr=False)
    earlier: list[EarlierStep] = field(default_factory=list)
    """The results of the plan's steps that come before this one, the oldest first. Each has `step`,
    `agent`, `status`, `answer`, `output` and `shortened`.
    """
    remaining: list[dict[str, Any]] | None = None
    """For a planner that is asked to replan, the steps that have not begun, and otherwise None.
    Return `task.plan(...)` to replace them, or any answer to keep them.
    """
    owner: str = "shunter"
    """Who writes the final reply to the caller: `agent:NAME`, `step:ID`, or `shunter` itself."""
    edits: list[EditedCall] = field(default_factory=list)
    """The calls whose arguments an approver changed. Each has `tool`, `proposed`, `arguments` and
    `by`. A call with the proposed arguments returns the result of the call that was approved.
    """
    session_id: str | None = None
    """The id of the conversation that the request is a turn of, if it has one."""
    attachments: list[File] = field(default_factory=list)
    """The caller's files whose media type this agent takes, the oldest first. Each has `name`,
    `media_type`, and either its bytes as `data` or a `url`.
    """

    @property
    def earlier_calls(self) -> list[tuple[str, dict[str, Any]]]:
        """The tool and arguments of each of this agent's earlier calls whose result is on record.

        Making such a call again returns the recorded result, and does not run the tool. An agent
        that would not repeat its calls by itself, such as a model, can use this to carry on.
        """
        return self._runtime.made()

    async def call(self, tool: str, /, **arguments: Any) -> Any:
        """Call a tool with keyword arguments, and return its result as JSON data.

        Shunter checks that the call is allowed, traces it and records it as evidence. It raises
        `BadArguments` if the arguments are rejected. If the call needs an approval or the caller's
        yes, this run ends here, and the agent runs again from the top once it is given.

        A side effect returns None if its reply was lost and a person has said that it took place.
        """
        return await self._runtime.call(tool, arguments)

    def call_sync(self, tool: str, /, **arguments: Any) -> Any:
        """Do the same as `call`, from a sync agent. It blocks until the tool returns."""
        return self._block("call", self._runtime.call(tool, arguments))

    async def consult(
        self,
        to: str,
        text: str = "",
        *,
        facts: dict[str, Any] | None = None,
        fact: str | None = None,
    ) -> Any:
        """Ask another agent, and return its output, or else its answer.

        `to` is an agent, an intent or a capability that this agent's `hands_off_to` allows. It gets
        `text` as its task's text, and `facts` as inputs. With no answer, `Unanswered` is raised.

        This run ends here, and the agent runs again from the top once there is an answer. The same
        call then returns that answer.

        `fact` names the fact that you are asking for. If it is known already, it is returned and
        nobody is asked. Otherwise the answer is kept under that name.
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
        """Do the same as `consult`, from an agent that is not `async`."""
        return self._block("consult", self.consult(to, text, **options))

    async def sleep(self, duration: float | str | timedelta) -> None:
        """Let time pass, such as `"24h"` or a number of seconds, up to a year.

        This run ends here, and the request is `pending`. The agent runs again from the top when the
        time is up. Its first sleep then returns at once, and so on for each that is over.
        """
        await self._runtime.pause(pause_for(duration))

    def sleep_sync(self, duration: float | str | timedelta) -> None:
        """Do the same as `sleep`, from an agent that is not `async`."""
        self._block("sleep", self.sleep(duration))

    async def wait_for(
        self,
        name: str,
        key: str | int | None = None,
        *,
        timeout: float | str | timedelta | None = None,
    ) -> Any:
        """Wait for the signal with this name and key, and return its data, or None at the timeout.

        A signal that came earlier counts, and one with no data gives `{}`. The default timeout is
        `policy.expiry.signal`.

        This run ends here, and the request is `pending` until the signal comes. The agent then runs
        again from the top, and the same call returns the same data. A further call with this name
        and key waits for a further signal.
        """
        return await self._runtime.pause(pause_for(timeout, (name, key)))

    def wait_for_sync(self, name: str, key: str | int | None = None, **options: Any) -> Any:
        """Do the same as `wait_for`, from an agent that is not `async`."""
        return self._block("wait_for", self.wait_for(name, key, **options))

    def _block(self, name: str, work: Coroutine[Any, Any, Any]) -> Any:
        """Run `work` on the worker's event loop, and block the agent's thread until it is done."""
        if self._runtime.pid != os.getpid():
            problem = "cannot be used in a forked child; call it in the agent"
        elif _on_loop(self._runtime.loop):
            problem = f"would block this async agent; use await task.{name}(...)"
        else:
            return asyncio.run_coroutine_threadsafe(work, self._runtime.loop).result()
        work.close()
        raise RuntimeError(f"{name}_sync {problem}")

    def recall(self, name: str) -> Any:
        """Return the whole of a fact or an earlier step, even if the context budget shortened it.

        `name` is the fact's name or the step's id. A step gives its output, or else its answer.
        """
        return self._runtime.recall(name)

    def note(self, /, **facts: Any) -> None:
        """Keep facts for whichever agent comes next, even if this attempt goes on to fail."""
        self._runtime.note(facts)

    def spend(self, *, tokens: int = 0, cost: float = 0) -> None:
        """Count the tokens and cost of a model's call against the request's budget.

        An agent that has used up the budget may still answer, but its next `spend`, `call`,
        `consult` or `submit` stops it.
        """
        self._runtime.spend(tokens, cost)

    def progress(self, text: str) -> None:
        """Show the next piece of your answer to a caller who is following the request.

        Sensitive fields are masked in it, but it is not validated.
        """
        self._runtime.progress(text)

    async def submit(self, text: str, **fields: Any) -> str:
        """Start a child request, and return its id without waiting for its result.

        `fields` are the fields of a request, such as `intent`. The child inherits this request's
        tenant, constraints and remaining budget, and holds no permission that this request lacks. A
        retry of this agent that submits the same thing does not start a second child.
        """
        return await self._runtime.submit(text, fields)

    def answer(self, text: str = "", *, output: Any = None, files: Sequence[Any] = ()) -> Move:
        """Answer with files, or with both a text and an output. Return the result from the agent.

        Each of `files` is a `File`, a dict of its fields or a `pathlib.Path`. `BadArguments` is
        raised if one is not valid, or is too large. With no `text`, the answer names the files.
        """
        try:
            given, output = files_from(files), plain(output)
        except ValueError as error:
            raise BadArguments(f"the answer is not valid: {error}") from None
        if not text.strip():
            text = names_of(given) if output is None else dumps(output).decode()
        if not text:
            raise BadArguments("the answer needs a text, an output or a file")
        return Move(Answer(text=plain(text), output=output, files=given))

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
        """Pass the request on for good. Return the result of this method from the agent.

        `to` is an agent or an intent that this agent's `hands_off_to` allows. If it is an agent
        that serves several intents, name one in `intent`. The next agent finds `reason`, `facts`
        and `unresolved` on its task. `constraints` may add to the request's constraints or tighten
        them, but not loosen them.
        """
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
        """Have a plan run, whose answer stands for this agent's. Return the result from the agent.

        The agent needs `plans` in the catalog. `steps` are written as in the catalog, and
        `BadArguments` is raised if one is malformed. `planner` is the intent or capability that
        expands outlines and replans. `facts` are kept for the agents that follow.
        """
        try:
            plan = Plan.model_validate(plain({"steps": list(steps), "planner": planner}))
        except ValidationError as error:
            raise BadArguments(f"the plan is not valid: {explain(error)}") from None
        return Move(Planned(plan=plan), facts)

    def ask(self, question: str, *, facts: dict[str, Any] | None = None) -> Move:
        """Ask the caller a question. Return the result of this method from the agent.

        Once the caller has replied, the agent runs again from the top, with the reply at the end of
        `replies`. `facts` are kept for that run.
        """
        if not question.strip():
            raise ValueError("the question is empty")
        return Move(Question(text=clip(question, limits.REPLY_CHARACTERS)), facts)

    def decline(self, reason: str = "", *, facts: dict[str, Any] | None = None) -> Move:
        """Leave the task to another agent. Return the result of this method from the agent.

        The next agent finds `reason` in `failures`, and `facts` among its facts.
        """
        return Move(Failure(kind="capability", reason="declined", detail=clip(reason)), facts)

    def escalate(self, reason: str = "", *, facts: dict[str, Any] | None = None) -> Move:
        """Leave the task to a person. Return the result of this method from the agent.

        The request waits for review, and the reviewer is shown `reason` and `facts`.
        """
        return Move(Escalation(reason=clip(reason)), facts)

    def abort(self, reason: str = "") -> Move:
        """End the request as failed, and undo its effects. Return the result from the agent.

        No other agent is tried. The result's `reason` is `aborted`, and its `detail` is `reason`.
        In a plan it fails the step, whose effects are undone even if the plan can do without it.
        """
        return Move(Failure(kind="capability", reason=ABORTED, detail=clip(reason)))


def _on_loop(loop: asyncio.AbstractEventLoop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False
