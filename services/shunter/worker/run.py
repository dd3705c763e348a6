"""This module runs one agent on one task, and builds the report."""

import asyncio
import logging
import math
import os
import traceback
import weakref
from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

from shunter.bus.interface import Bus
from shunter.catalog.code_loader import CodeLoader
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest
from shunter.contracts.file import files_from
from shunter.contracts.json_data import plain, plain_fields
from shunter.contracts.packet import Packet
from shunter.contracts.report import (
    Action,
    Answer,
    Consultation,
    Escalation,
    Failure,
    Pause,
    Report,
)
from shunter.contracts.request import Request
from shunter.contracts.verdict import ABORTED
from shunter.core import held_tasks, last_release
from shunter.core.ledger_entry import Entry
from shunter.core.message import Message
from shunter.core.rules.masking import Mask
from shunter.core.shadows import shadows_of
from shunter.ledger.store import Ledger
from shunter.observability import current_request, tracing
from shunter.observability.model_calls import CallLog
from shunter.runtime.background_tasks import Spawn
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.recording import record_calls
from shunter.usercode.jobs import Job, JobResult
from shunter.usercode.task import Task, Unanswered
from shunter.usercode.tool_results import ToolResult
from shunter.worker.agent_context import AgentContext
from shunter.worker.consultations import Consultations
from shunter.worker.effect_claims import unknown_effect
from shunter.worker.effect_runner import LEASE_LOST, EffectRunner
from shunter.worker.lease_decisions import span_of
from shunter.worker.outcomes import action_for, excuse_delay, failure_for
from shunter.worker.pauses import Pauses
from shunter.worker.progress import Progress
from shunter.worker.reconciliation import Reconciliation
from shunter.worker.remote_tasks import RemoteTaskRunner
from shunter.worker.run_events import describe_wait
from shunter.worker.scope import task_for
from shunter.worker.task_files import TaskFiles
from shunter.worker.tool_calls import Stopped, ToolCaller
from shunter.worker.tool_permits import Limit
from shunter.worker.tool_waits import CallWait, RunTimer
from shunter.worker.transcripts import Transcripts

log = logging.getLogger(__name__)


class Runner(Protocol):
    """This is a run, or a shadow's."""

    packet: Packet


class Given(NamedTuple):
    """This is what a run began with, which is kept for its shadows."""

    shadows: list[str]
    packet: Packet
    catalog: Catalog
    task: Task
    made: list[tuple[str, dict[str, Any]]]
    context: AgentContext


def copy_of(task: Task) -> Task:
    """Return a task that shares only its runtime with this one."""
    return deepcopy(task, {id(task._runtime): task._runtime})


CURRENT: ContextVar["weakref.ref[Runner]"] = ContextVar("shunter_run")
"""The run that the code in this context belongs to."""
_HELD_UP_SECONDS = 0.5


class Run:
    """A run is the runtime behind a `Task`, which passes calls such as `task.call` on to it."""

    def __init__(
        self,
        view: ClusterView,
        bus: Bus,
        ledger: Ledger,
        code: CodeLoader,
        reconciliation: Reconciliation,
        spawn: Spawn,
        entry: Entry,
    ) -> None:
        self.loop, self.pid = asyncio.get_running_loop(), os.getpid()
        self.packet = entry.packet
        self._view, self._bus, self._ledger, self._code = view, bus, ledger, code
        self._reconciliation, self._spawn = reconciliation, spawn
        self._entry, self._catalog = entry, view.catalog
        self._span_id = span_of(self.packet)
        self._context = AgentContext(ledger, code.connections, self._catalog, entry)
        mask = self._context.scope.mask
        effects = partial(EffectRunner, ledger, reconciliation, self.packet, spawn)
        self._timer, priority = RunTimer(), self.packet.request.priority
        tell = partial(_tell_of_wait, view, bus, spawn, self.packet)
        waits = partial(CallWait, reconciliation.queues, self._timer, tell, priority=priority)
        self.tools = ToolCaller(
            code, view.clock, self._catalog, entry, self._span_id, mask, effects, waits
        )
        self.call_log = CallLog(self._span_id, view.clock)
        self._files = TaskFiles(ledger.files, self.packet, view.clock, self.tools.end)
        self.job: Job | None = None
        """The agent's own function, which may outlive the run."""
        self.given: Given | None = None
        self.ended_at = entry.branch.since
        """When the run ended, once it has. Its report may be stored a good deal later."""
        self.held_up = 0.0
        """For how many seconds other runs have blocked the event loop, as the watchdog saw it."""
        self._facts: dict[str, Any] = {}
        self._progress = Progress(self._mask, self._publish_progress, spawn)
        self._tokens, self._cost, self._children = 0, 0.0, 0

    @cached_property
    def _consultations(self) -> Consultations:
        return Consultations(self.packet, self.tools.end)

    @cached_property
    def _pauses(self) -> Pauses:
        return Pauses(self.packet, self._context.scope.mask, self.tools.end)

    async def report(self) -> Report:
        """Run the agent until it returns, times out or is stopped, and return the report."""
        began, step = self._view.clock(), self.packet.step
        agent = self._catalog.agents.get(step.agent)
        able = agent is not None and set(step.capabilities) <= set(agent.capabilities)
        if agent is None or not agent.runnable or not able:
            detail = "this worker's catalog does not give the agent that capability"
            failure = Failure(kind="runtime", reason="catalog_changed", detail=detail, excused=True)
            return Report(action=failure)
        left = max(0, (self.packet.budget.deadline - began).total_seconds())
        span = tracing.inside(self.packet.trace, self._span_id)
        with span, current_request.running_for(self.packet), self.call_log.collecting():
            token = CURRENT.set(weakref.ref(self))
            work = Job(self._work, agent.accepts)
            CURRENT.reset(token)
        ends: list[asyncio.Future[Any]] = [work.task, self.tools.ended, self._timer.expired]
        # The catalog's time stands still with the agent's timeout, and the caller's own runs on.
        self._timer.start(min(agent.timeout, left))
        last = held_tasks.callers_deadline(self.packet, self._view.ctx("worker"))
        most = max(0, (last - began).total_seconds()) if last else None
        try:
            await asyncio.wait(ends, timeout=most, return_when="FIRST_COMPLETED")
        finally:
            is_own_limit = self._timer.expired.done() and agent.timeout <= left
            self._timer.stop()
            if work.task.done():
                self._end(self._action(work.task.result()))
            else:
                detail = f"no answer within {agent.timeout if is_own_limit else left:.3g} s"
                failure = Failure(kind="runtime", reason="timeout", detail=detail)
                self._end(failure.but(excused=not is_own_limit))
                work.stop()
        action = self.tools.ended.result()
        if not work.task.done():
            await asyncio.wait([work.task])
        if self._view.fleet.upgrading and (why := await self._too_new(action)):
            action = Escalation(reason=why)
        await self._progress.close(whole=not isinstance(action, Failure))
        timed_out = isinstance(action, Failure) and action.reason == "timeout"
        await self.tools.effects.finish(hurry=timed_out)
        said = [action.text, action.output] if isinstance(action, Answer) else []
        self.ended_at = self._view.clock()
        calls = [timed.call for timed in self.tools.calls]
        if self.held_up >= _HELD_UP_SECONDS:
            action, calls = excuse_delay(action, calls)
        report = Report(
            action=action,
            cited=self._context.cited([said, self._facts]),
            compression=self._context.compression,
            calls=calls,
            facts=dict(self._facts),
            seconds=round((self.ended_at - began).total_seconds(), 6),
            tokens=self._tokens,
            cost=self._cost or (agent.cost if self.job else 0),
        )
        await self._record(report)
        return report

    async def _too_new(self, action: Action | Request) -> str | None:
        """Say why the agent cannot do this until the upgrade is finished, if that is so."""
        database = self._ledger.database
        if isinstance(action, Failure) and action.reason == ABORTED:
            return last_release.refusal("task.abort") if await database.is_upgrading() else None
        return await database.refusal_of(action)

    async def _record(self, report: Report) -> None:
        agent, wanted = self.packet.step.agent, self._catalog.policy.record
        tools = self.tools.calls if wanted.tool_calls != "off" else []
        if tools or self.call_log.calls:
            packet, calls = self.packet.with_step(report=report), [t.recorded(agent) for t in tools]
            await record_calls(self._ledger, self._catalog, packet, self.call_log, agent, calls)

    @property
    def waited(self) -> float:
        """Return for how many seconds its calls have waited for their tools' limits."""
        return self._timer.waited

    def lose_lease(self) -> None:
        """Stop the agent, because its task has been cancelled or taken over."""
        self._end(LEASE_LOST)

    def _end(self, action: Action) -> None:
        """End the run with this action, unless it has already ended. No tool call is made after."""
        with suppress(Stopped):
            self.tools.end(action)

    async def _work(self, accepts: str | None) -> Any:
        if unsettled := self._entry.claims_in("started", "unknown"):
            with self._timer.paused():  # Reconcilers queue too.
                found = await self._reconciliation.look_up(self.packet, unsettled)
            if any(claim.state == "unknown" for claim in found):
                self.tools.end(unknown_effect("an earlier side effect may have taken place"))
        task = task_for(self._entry, self._catalog, self._context.scope, self)
        task = await self._context.fill(task, self.spend)
        task = await self._files.fill(task, self._catalog, self._context.scope.mask.text)
        if accepts and self.packet.step.why != "resume":
            if not await self._wait(Job(self._code.load(accepts), task)):
                detail = f"{accepts} said no"
                self.tools.end(Failure(kind="capability", reason="not_accepted", detail=detail))
        await self.tools.make_approved_call()
        if self._catalog.shadows and (names := shadows_of(self.packet, self._catalog)):
            began_with = copy_of(task), self.made(), self._context
            self.given = Given(names, self.packet, self._catalog, *began_with)
        self.job = Job(self._code.for_agent(self._catalog, self.packet.step.agent), task)
        return await self._files.keep(await self._wait(self.job))

    async def _wait(self, job: Job) -> Any:
        ending = await job.within(None)
        if ending.error is not None:
            raise ending.error
        return ending.value

    def _action(self, ending: JobResult) -> Action:
        if ending.error is None:
            action, facts = action_for(ending.value)
            self._facts |= facts
            return action
        failure = failure_for(ending.error)
        if failure.reason == "exception" and not self.tools.ended.done():
            # The message may quote the caller's data, so it goes only into the masked event.
            place = "".join(traceback.format_tb(ending.error.__traceback__)[-3:])
            name = type(ending.error).__name__
            agent, request_id = self.packet.step.agent, self.packet.request_id
            log.warning("%s raised %s on %s\n%s", agent, name, request_id, place.rstrip())
        return failure

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        return (await self.call_with_content(tool, arguments)).value

    async def call_with_content(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        self._check_budget()
        return await self.tools.call(tool, arguments)

    async def consult(self, ask: Consultation) -> Any:
        self._check_budget()
        part = await self._consultations.part_for(ask)
        if part.status != "completed":
            raise Unanswered(f"{ask.to} gave no answer: {part.detail or part.reason}")
        return await self._context.result_of(part)

    async def pause(self, pause: Pause) -> Any:
        self._check_budget()
        return self._pauses.outcome(pause)

    def paused(self) -> list[Pause]:
        return self._pauses.ahead

    def recall(self, name: str) -> Any:
        return self._context.recall(name)

    async def submit(self, text: str, fields: dict[str, Any]) -> str:
        self._check_budget()
        parent = self.packet
        self._children += 1
        if self._children > parent.budget.attempts:
            detail = "it submitted more requests than it has attempts left"
            failure = Failure(kind="quality", reason="too_many_calls", detail=detail)
            self.tools.end(failure.but(excused=parent.request.budget.attempts is not None))
        files = files_from(fields.pop("attachments", None) or ())
        given = plain_fields({"text": text, "permissions": parent.permissions} | fields)
        given |= {"attachments": [f.model_dump(exclude={"data"}) for f in files]} if files else {}
        # The id is derived, so that a retry of this agent submits the same request and no new one.
        tenant, first = parent.request.tenant, (parent.first_try or parent).request_id
        given.setdefault("request_id", f"r-{digest((tenant, first), parent.branch, given)[:20]}")
        given |= {"parent_branch": None, "retry_of": None} | current_request.inheritable_fields(
            parent
        )
        request = Request.model_validate(given)
        if self._view.fleet.upgrading and (why := await self._too_new(request)):
            self.tools.end(Escalation(reason=why))
        if parent.first_try and await self._ledger.read([(tenant, str(request.request_id))]):
            return str(request.request_id)  # The request that this one retries has submitted it.
        with self._files.blaming_no_agent():
            await self._ledger.files.keep(
                (tenant, str(request.request_id)), files, self._view.clock
            )
        # An agent must not set a field that a later version would trust.
        message = Message.of(request.without_unknown(), tracing.current_traceparent())
        await self._bus.publish([message])
        return str(request.request_id)

    def made(self) -> list[tuple[str, dict[str, Any]]]:
        return self.tools.made()

    def asked(self) -> list[Consultation]:
        return self._consultations.own

    def transcripts(self) -> Transcripts:
        return Transcripts(self._ledger, self.packet, self._context.scope.mask.text)

    async def delegate(self, task: Task, peer: Any) -> Any:
        runner = RemoteTaskRunner(self._view, self._ledger, self.packet, self._spawn, task, peer)
        with self._files.blaming_no_agent():
            return await runner.run(self.tools.allow_remote_task, self.tools.confirm_remote_task)

    def note(self, facts: dict[str, Any]) -> None:
        self._facts |= plain(facts)

    def progress(self, text: str) -> None:
        if not self.tools.ended.done() and not self._catalog.validates_all(self.packet.step.agent):
            self._progress.add(text)

    def _mask(self) -> Mask:
        """Return the mask for the packet as it would be if the run ended now."""
        calls = [timed.call for timed in self.tools.calls]
        so_far = Report(action=LEASE_LOST, calls=calls, facts=dict(self._facts))
        return Mask(self.packet.with_step(report=so_far), self._catalog)

    async def _publish_progress(self, piece: int, text: str) -> None:
        agent, ctx = self.packet.step.agent, self._view.ctx("worker")
        said = f"{agent} wrote {len(text):,} characters"
        event = ctx.event(self.packet, "progressed", said, agent=agent, piece=piece, text=text)
        await self._bus.publish([Message.of(event)])

    def spend(self, tokens: int, cost: float) -> None:
        if not (0 <= tokens < 2**53 and cost >= 0 and math.isfinite(self._cost + cost)):
            raise ValueError("tokens and cost must be finite, and not negative")
        # What has been paid for may still be used: only the next spending is stopped.
        spent = self._budget_failure()
        self._tokens += int(tokens)
        self._cost += float(cost)
        if spent:  # this may be running in the agent's thread
            self.loop.call_soon_threadsafe(self._end, spent)
            raise Stopped

    def _budget_failure(self) -> Failure | None:
        left = self.packet.budget
        left = left.but(attempts=1, tokens=left.tokens - self._tokens, cost=left.cost - self._cost)
        if name := left.exhausted:
            return Failure(kind="capability", reason="budget_exhausted", detail=f"no {name} left")
        return None

    def _check_budget(self) -> None:
        if self.tools.ended.done():
            raise Stopped
        if spent := self._budget_failure():
            self.tools.end(spent)


def _tell_of_wait(
    view: ClusterView, bus: Bus, spawn: Spawn, packet: Packet, tool: str, limit: Limit
) -> None:
    said, agent = f"waiting for {describe_wait(tool, limit)}", packet.step.agent
    event = view.ctx("worker").event(packet, "delayed", said, agent=agent, tool=tool, limit=limit)
    spawn(bus.publish([Message.of(event)]))
