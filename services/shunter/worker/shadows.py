"""This module runs an agent's shadows, once the real run's report has been published.

Nothing waits for a shadow, and nothing of one is stored until its event. So one that finds no free
slot is skipped, and one whose worker dies is lost.
"""

import asyncio
import logging
from collections import Counter
from functools import partial

from shunter.catalog.code_loader import CodeLoader
from shunter.contracts.codec import digest
from shunter.contracts.report import Report
from shunter.core.decision import Decision, DecisionContext
from shunter.core.shadows import comparison
from shunter.ledger.store import Decided
from shunter.observability import tracing
from shunter.runtime.background_tasks import Spawn
from shunter.runtime.outbox import Outbox
from shunter.system.batch_isolation import describe_failure
from shunter.worker.effect_runner import LEASE_LOST
from shunter.worker.lease_decisions import span_of
from shunter.worker.run import Given, Run
from shunter.worker.shadow_run import ShadowRun

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 5


class Shadows:
    def __init__(self, outbox: Outbox, code: CodeLoader, spawn: Spawn) -> None:
        self._outbox, self._view, self._code, self._spawn = outbox, outbox.view, code, spawn
        self._taken: Counter[str] = Counter()
        self._working: set[asyncio.Task[None]] = set()

    def follow(self, run: Run, report: Report) -> None:
        """Begin the shadows of a run that has been reported, if it has any."""
        if run.given is None or report.action == LEASE_LOST:
            return
        for name in run.given.shadows:
            self._working.add(task := self._spawn(self._shadow(run.given, report, name)))
            task.add_done_callback(self._working.discard)

    async def drain(self) -> None:
        if self._working:
            await asyncio.wait(self._working, timeout=_DRAIN_SECONDS)

    async def _shadow(self, given: Given, real: Report, name: str) -> None:
        view, packet, began = self._view, given.packet, self._view.clock()
        span_id, own = digest(span_of(packet), name)[:16], None
        try:
            if self._taken[name] < given.catalog.agents[name].concurrency:
                with tracing.inside(packet.trace, span_id):
                    own = await self._in_a_slot(
                        name, ShadowRun(view, self._code, given, real, name)
                    )
            ctx = DecisionContext("worker", given.catalog, view.fleet, view.clock())
            event = comparison(packet, real, name, own, span_id, ctx)
            await self._outbox.publish(Decided.of([Decision([event])]), began)
        except Exception as error:
            log.warning("%s", describe_failure(f"The shadow {name} of {packet.request_id}", error))

    async def _in_a_slot(self, name: str, run: ShadowRun) -> Report:
        self._taken[name] += 1
        try:
            return await run.report()
        finally:
            # A function that could not be stopped keeps its slot.
            if run.job is not None and not run.job.task.done():
                run.job.task.add_done_callback(partial(self._release, name))
            else:
                self._release(name)

    def _release(self, name: str, _: object = None) -> None:
        self._taken[name] -= 1
