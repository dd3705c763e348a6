"""This module is the runtime behind a shadow's `Task`, and so lists all that a shadow may do.

It may read what the real run read, and call a tool that only reads. It is given no bus, and writes
nothing to the ledger. Whatever else it asks for ends its run, and is only described.
"""

import asyncio
import math
import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any, NoReturn

from shunter.catalog.code_loader import CodeLoader
from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.json_data import plain
from shunter.contracts.report import Action, Call, Consultation, Failure, Pause, Proposal, Report
from shunter.core import shadows
from shunter.core.decision import DecisionContext
from shunter.core.rules.consent import same_arguments
from shunter.errors import BadArguments, Denied, Unavailable
from shunter.runtime.cluster_view import ClusterView
from shunter.usercode.jobs import Job, PreparedFunction
from shunter.usercode.task import Task, Unanswered
from shunter.usercode.tool_results import ToolResult
from shunter.worker.arguments import as_data, bind
from shunter.worker.consultations import Consultations
from shunter.worker.outcomes import action_for, failure_for, tool_result
from shunter.worker.pauses import Pauses
from shunter.worker.run import CURRENT, Given, copy_of
from shunter.worker.tool_calls import Stopped, catchable


class _NoTranscript:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self.mask = mask

    async def load(self) -> None:
        """A model begins with the calls that the real agent had made."""

    async def save(self, transcript: Any) -> None:
        """A shadow never resumes."""


class ShadowRun:
    def __init__(
        self, view: ClusterView, code: CodeLoader, given: Given, real: Report, name: str
    ) -> None:
        self.loop, self.pid = asyncio.get_running_loop(), os.getpid()
        self.packet = given.packet.with_step(agent=name)
        self._view, self._code, self._given, self._name = view, code, given, name
        self._catalog, self._mask = given.catalog, given.context.scope.mask
        self._ended: asyncio.Future[Action] = self.loop.create_future()
        self._pauses = Pauses(given.packet, self._mask, self._end)
        self._consultations = Consultations(given.packet, self._end)
        self._recorded, self._replayed = list(real.calls), list[Call]()
        self._calls: list[Call] = []
        self._facts: dict[str, Any] = {}
        self._count, self._tokens, self._cost = 0, 0, 0.0
        self.job: Job | None = None
        """The shadow's own function, which may outlive the run."""

    async def report(self) -> Report:
        agent, began = self._catalog.agents[self._name], self._view.clock()
        token = CURRENT.set(weakref.ref(self))  # If it blocks the loop, no real run is blamed.
        work = Job(self._work)
        CURRENT.reset(token)
        try:
            ends: list[asyncio.Future[Any]] = [work.task, self._ended]
            await asyncio.wait(ends, timeout=agent.timeout, return_when="FIRST_COMPLETED")
        finally:
            late = f"no answer within {agent.timeout:.3g} s"
            action: Action = Failure(kind="runtime", reason="timeout", detail=late)
            if not work.task.done():
                work.stop()
            elif (ending := work.task.result()).error is not None:
                action = failure_for(ending.error)
            else:
                action, facts = action_for(ending.value)
                self._facts |= facts
            self._end_quietly(action)
        return Report(
            action=self._ended.result(),
            calls=list(self._calls),
            facts=dict(self._facts),
            seconds=round((self._view.clock() - began).total_seconds(), 6),
            tokens=self._tokens,
            cost=self._cost or agent.cost,
        )

    async def _work(self) -> Any:
        # Its module is imported only now, and in a thread, so that a broken one stops no worker.
        run = self._catalog.agents[self._name].run
        if run and run not in self._code.functions:
            await _value_of(Job(self._code.for_agent, self._catalog, self._name))
        task = replace(copy_of(self._given.task), _runtime=self)
        self.job = Job(self._code.for_agent(self._catalog, self._name), task)
        return await _value_of(self.job)

    def _end_quietly(self, action: Action) -> None:
        with suppress(Stopped):
            self._end(action)

    def _end(self, action: Action) -> NoReturn:
        if not self._ended.done():
            self._ended.set_result(action)
        raise Stopped

    def _stop(self, why: str) -> NoReturn:
        self._end(Failure(kind="denied", reason=shadows.STOPPED, detail=why))

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        return (await self.call_with_content(tool, arguments)).value

    async def call_with_content(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        self.spend(0, 0)
        self._count += 1
        if self._count > limits.CALLS:
            self._end(Failure(kind="quality", reason="too_many_calls"))
        allowed = self._catalog.tools_for(self._name, self.packet.step.capabilities)
        if tool not in allowed or tool not in self._catalog.tools:
            detail = clip(f"it may not call {tool}")
            self._end(Failure(kind="denied", reason="tool_not_allowed", detail=detail))
        arguments = as_data(arguments)
        for edit in self._given.task.edits:
            if edit.tool == tool and same_arguments(edit.proposed, arguments):
                arguments = edit.arguments
        try:
            value, content = self._from_record(tool, arguments) or await self._read(tool, arguments)
        except Denied as error:
            self._end(failure_for(error))
        except (BadArguments, Unavailable) as error:
            error.args = tuple(self._mask.result(list(error.args)))
            raise
        self._calls.append(Call(tool=tool, arguments=arguments, ok=True, result=value))
        shown = self._mask.result(list(content), beside=value) if content else ()
        return ToolResult(deepcopy(self._mask.result(value)), deepcopy(shown))

    def _from_record(self, tool: str, arguments: dict[str, Any]) -> ToolResult | None:
        """Return what the real run got from the same call, in order if it made that call often."""
        for call in (*self._recorded, *reversed(self._replayed)):
            if call.tool == tool and same_arguments(call.arguments, arguments):
                break
        else:
            return None
        if call in self._recorded:
            self._recorded.remove(call)
            self._replayed.append(call)
        if not call.ok:
            errors = {"argument": BadArguments, "denied": Denied}
            raise errors.get(call.kind or "", Unavailable)(call.error or "it failed")
        if call.omitted and self._catalog.tools[tool].side_effect:
            self._stop(f"the result of {tool} was too large to keep")
        return None if call.omitted else ToolResult(call.result, call.content)

    async def _read(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Really make a call that the real run did not, if that can touch nothing."""
        tool, view = self._catalog.tools[name], self._view
        if lacking := self.packet.missing_permissions(tool.permissions):
            raise Denied(f"{name} needs {', '.join(lacking)}, which the caller lacks")
        if tool.side_effect or tool.approval:
            self._end(Proposal(tool=name, arguments=arguments))
        ctx = DecisionContext("worker", self._catalog, view.fleet, view.clock())
        if why := shadows.why_not_called(name, ctx):
            self._stop(why)
        self._mask.refuse_stars(arguments)
        call = bind(name, self._code.for_tool(self._catalog, name), tool, arguments, None)
        # Its hung threads count apart from those of real calls.
        job = Job(PreparedFunction(call.function, ("shadow", call.owner), lazy=True))
        ending = await job.within(tool.timeout)
        if ending.error is not None:
            raise catchable(ending.error)
        return tool_result(ending.value)

    async def consult(self, ask: Consultation) -> Any:
        part = await self._consultations.part_for(ask)
        if part.status != "completed":
            raise Unanswered(f"{ask.to} gave no answer: {part.detail or part.reason}")
        return deepcopy(await self._given.context.result_of(part))

    async def pause(self, pause: Pause) -> Any:
        return self._pauses.outcome(pause)

    async def submit(self, text: str, fields: dict[str, Any]) -> NoReturn:
        self._stop("a shadow may not submit a request")

    async def delegate(self, task: Task, peer: Any) -> NoReturn:
        self._stop("a shadow may not send a task to an A2A agent")

    def recall(self, name: str) -> Any:
        return deepcopy(self._given.context.recall(name))

    def made(self) -> list[tuple[str, dict[str, Any]]]:
        allowed = self._catalog.tools_for(self._name, self.packet.step.capabilities)
        return deepcopy([call for call in self._given.made if call[0] in allowed])

    def asked(self) -> list[Consultation]:
        return self._consultations.own

    def paused(self) -> list[Pause]:
        return self._pauses.ahead

    def transcripts(self) -> _NoTranscript:
        return _NoTranscript(self._mask.text)

    def note(self, facts: dict[str, Any]) -> None:
        self._facts |= plain(facts)

    def progress(self, text: str) -> None:
        """The caller sees nothing of a shadow."""

    def spend(self, tokens: int, cost: float) -> None:
        """It may spend as much as the real run had left, and none of that is the request's."""
        if not (0 <= tokens < 2**53 and cost >= 0 and math.isfinite(self._cost + cost)):
            raise ValueError("tokens and cost must be finite, and not negative")
        left = self.packet.budget
        left = left.but(attempts=1, tokens=left.tokens - self._tokens, cost=left.cost - self._cost)
        self._tokens += int(tokens)
        self._cost += float(cost)
        if left.exhausted:  # This may be running in the shadow's thread.
            spent = Failure(kind="capability", reason="budget_exhausted")
            self.loop.call_soon_threadsafe(self._end_quietly, spent)
        if left.exhausted or self._ended.done():
            raise Stopped


async def _value_of(job: Job) -> Any:
    ending = await job.within(None)
    if ending.error is not None:
        raise ending.error
    return ending.value
