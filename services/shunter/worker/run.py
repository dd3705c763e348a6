"""One run of one agent, from its lease to its report."""

import asyncio
import logging
import math
import traceback
from contextlib import suppress
from typing import Any

from shunter import lineage, telemetry
from shunter.bus.message import Message
from shunter.contracts.codec import digest, plain
from shunter.contracts.report import Action, Answer, Consultation, Failure, Report
from shunter.contracts.request import Request
from shunter.host import Host
from shunter.jobs import Ending, Job
from shunter.ledger.entry import Entry
from shunter.policy.masking import Mask
from shunter.worker import reconciling
from shunter.worker.briefing import Briefing
from shunter.worker.consulting import Consultations
from shunter.worker.delegating import Delegation
from shunter.worker.making import LEASE_LOST, Spawn
from shunter.worker.outcomes import action_for, failure_for
from shunter.worker.progress import Progress
from shunter.worker.scope import task_for
from shunter.worker.steps import span_of
from shunter.worker.task import Task, Unanswered
from shunter.worker.tools import Gate, Stopped

log = logging.getLogger(__name__)


class Run:
    """The runtime behind a `Task`."""

    def __init__(
        self,
        host: Host,
        entry: Entry,
        spawn: Spawn,
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self.packet = entry.packet
        self._host, self._entry, self._catalog = host, entry, host.catalog
        self._spawn = spawn
        self._span_id = span_of(self.packet)
        self._briefing = Briefing(host, self._catalog, entry)
        mask = self._briefing.scope.mask
        self.gate = Gate(host, self._catalog, entry, self._span_id, mask, spawn)
        self._consultations = Consultations(self.packet, self.gate.hold)
        self.job: Job | None = None
        """The agent's own function, which may outlive the run."""
        self._facts: dict[str, Any] = {}
        self._progress = Progress(self._mask, self._show, spawn)
        self._tokens, self._cost, self._children = 0, 0.0, 0

    async def report(self) -> Report:
        began, step = self._host.clock(), self.packet.step
        agent = self._catalog.agents.get(step.agent)
        if (
            agent is None
            or not agent.runnable
            or not set(step.capabilities) <= set(agent.capabilities)
        ):
            detail = "this worker's catalog does not give the agent that capability"
            return Report(action=Failure(kind="runtime", reason="catalog_changed", detail=detail))
        limit = max(0, min(agent.timeout, (self.packet.budget.deadline - began).total_seconds()))
        with telemetry.inside(self.packet.trace, self._span_id), lineage.under(self.packet):
            work = Job(self._work, agent.accepts)
        ends: list[asyncio.Future[Any]] = [work.task, self.gate.held]
        try:
            await asyncio.wait(ends, timeout=limit, return_when="FIRST_COMPLETED")
        finally:
            if work.task.done():
                self._end(self._action(work.task.result()))
            else:
                self._end(
                    Failure(
                        kind="runtime", reason="timeout", detail=f"no answer within {limit:.3g} s"
                    )
                )
                work.stop()
        action = self.gate.held.result()
        if not work.task.done():
            await asyncio.wait([work.task])
        await self._progress.close(whole=not isinstance(action, Failure))
        await self.gate.maker.finish(
            hurry=isinstance(action, Failure) and action.reason == "timeout"
        )
        said = [action.text, action.output] if isinstance(action, Answer) else []
        return Report(
            action=action,
            cited=self._briefing.cited([said, self._facts]),
            compression=self._briefing.compression,
            calls=[timed.call for timed in self.gate.calls],
            facts=dict(self._facts),
            seconds=round((self._host.clock() - began).total_seconds(), 6),
            tokens=self._tokens,
            cost=self._cost or (agent.cost if self.job else 0),
        )

    def lose(self) -> None:
        """The step has been cancelled or taken over, so stop the agent."""
        self._end(LEASE_LOST)

    def _end(self, action: Action) -> None:
        """The first ending stands. From then on the agent can call no tool."""
        with suppress(Stopped):
            self.gate.hold(action)

    async def _work(self, accepts: str | None) -> Any:
        unsettled = self._entry.claims_in("started", "unknown")
        if unsettled and any(
            c.state == "unknown"
            for c in await reconciling.look_up(self._host, self.packet, unsettled)
        ):
            detail = "an earlier side effect may have taken place"
            self.gate.hold(Failure(kind="unknown_effect", reason="unknown_effect", detail=detail))
        task = task_for(self._entry, self._catalog, self._briefing.scope, self)
        task = await self._briefing.fill(task, lambda tokens: self.spend(tokens, 0))
        if accepts and self.packet.step.why != "resume":
            if not await self._wait(Job(self._host.code.load(accepts), task)):
                self.gate.hold(
                    Failure(kind="capability", reason="not_accepted", detail=f"{accepts} said no")
                )
        await self.gate.make_approved_call()
        self.job = Job(self._host.code.for_agent(self._catalog, self.packet.step.agent), task)
        return await self._wait(self.job)

    async def _wait(self, job: Job) -> Any:
        ending = await job.within(None)
        if ending.error is not None:
            raise ending.error
        return ending.value

    def _action(self, ending: Ending) -> Action:
        if ending.error is None:
            action, facts = action_for(ending.value)
            self._facts |= facts
            return action
        failure = failure_for(ending.error)
        if failure.reason == "exception" and not self.gate.held.done():
            # The message may quote the caller's data, so it goes only into the masked event.
            place = "".join(traceback.format_tb(ending.error.__traceback__)[-3:])
            name = type(ending.error).__name__
            log.warning(
                "%s raised %s on %s\n%s",
                self.packet.step.agent,
                name,
                self.packet.request_id,
                place.rstrip(),
            )
        return failure

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        self._check_budget()
        return await self.gate.call(tool, arguments)

    async def consult(self, ask: Consultation) -> Any:
        self._check_budget()
        part = await self._consultations.part_for(ask)
        if part.status != "completed":
            raise Unanswered(f"{ask.to} gave no answer: {part.detail or part.reason}")
        return await self._briefing.result_of(part)

    def recall(self, name: str) -> Any:
        return self._briefing.recall(name)

    async def submit(self, text: str, fields: dict[str, Any]) -> str:
        self._check_budget()
        parent = self.packet
        self._children += 1
        if self._children > parent.budget.attempts:
            detail = "it submitted more requests than it has attempts left"
            self.gate.hold(Failure(kind="quality", reason="too_many_calls", detail=detail))
        given = {"text": text, "permissions": parent.permissions} | plain(fields)
        # Derived, so that a retry of this agent submits the same request and not a second one.
        given.setdefault("request_id", f"r-{digest(parent.key, parent.branch, given)[:20]}")
        request = Request.model_validate(given | {"parent_branch": None} | lineage.of(parent))
        await self._host.bus.publish([Message.of(request, telemetry.current_traceparent())])
        return str(request.request_id)

    def made(self) -> list[tuple[str, dict[str, Any]]]:
        return self.gate.made()

    def asked(self) -> list[Consultation]:
        return self._consultations.own

    async def delegate(self, task: Task, peer: Any) -> Any:
        return await Delegation(self._host, self.packet, self._spawn, task, peer).run()

    def note(self, facts: dict[str, Any]) -> None:
        self._facts |= plain(facts)

    def progress(self, text: str) -> None:
        if not self.gate.held.done():
            self._progress.add(text)

    def _mask(self) -> Mask:
        """Of the packet as it would be if the run ended now."""
        calls = [timed.call for timed in self.gate.calls]
        so_far = Report(action=LEASE_LOST, calls=calls, facts=dict(self._facts))
        return Mask(self.packet.with_step(report=so_far), self._catalog)

    async def _show(self, piece: int, text: str) -> None:
        agent, world = self.packet.step.agent, self._host.world("worker")
        said = f"{agent} wrote {len(text):,} characters"
        event = world.event(self.packet, "progressed", said, agent=agent, piece=piece, text=text)
        await self._host.bus.publish([Message.of(event)])

    def spend(self, tokens: int, cost: float) -> None:
        if not (0 <= tokens < 2**53 and cost >= 0 and math.isfinite(self._cost + cost)):
            raise ValueError("tokens and cost must be finite, and not negative")
        # What has been paid for may still be used: only the next spending is stopped.
        spent = self._spent()
        self._tokens += int(tokens)
        self._cost += float(cost)
        if spent:  # this may be an agent's thread
            self.loop.call_soon_threadsafe(self._end, spent)
            raise Stopped

    def _spent(self) -> Failure | None:
        left = self.packet.budget
        name = left.but(
            attempts=1, tokens=left.tokens - self._tokens, cost=left.cost - self._cost
        ).exhausted
        return (
            Failure(kind="capability", reason="budget_exhausted", detail=f"no {name} left")
            if name
            else None
        )

    def _check_budget(self) -> None:
        if self.gate.held.done():
            raise Stopped
        if spent := self._spent():
            self.gate.hold(spent)
