"""This module renews the leases of all the runs in a process, and stores their reports.

Both go to the ledger in batches.
"""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from shunter.contracts.packet import Packet
from shunter.contracts.report import Report
from shunter.core.edits import edit_of
from shunter.core.ledger_entry import Key
from shunter.ledger.store import Decided, Lease, Ledger
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import BATCH
from shunter.runtime.outbox import Outbox
from shunter.system.batch_isolation import describe_failure, isolate_failures
from shunter.system.progress import one_round
from shunter.worker import lease_decisions
from shunter.worker.run import Run

log = logging.getLogger(__name__)


def _lease(packet: Packet) -> Lease:
    return packet.key, packet.branch, packet.version


class Leases:
    def __init__(
        self,
        view: ClusterView,
        ledger: Ledger,
        outbox: Outbox,
        reported: Callable[[Run, Report], None],
    ) -> None:
        """`reported` is called once a run's report has been published, and must not block."""
        self._reported = reported
        self._view, self._ledger, self._outbox = view, ledger, outbox
        self._ctx = partial(view.ctx, "worker")
        self._loop = asyncio.get_running_loop()  # `take_turn` may be called on SQLite's thread.
        self._leased: dict[Run, float] = {}  # when each began, on the loop's clock
        self._reports: asyncio.Queue[tuple[Run, Report]] = asyncio.Queue()
        # The suspect branch that is running, and the time at which its turn is over.
        self._turn: tuple[tuple[Key, str], float] | None = None

    def take_turn(self, packet: Packet) -> bool:
        """Return whether a packet that is suspected of crashing workers may start now.

        It may if the last such packet has ended, or has run for longer than a lease. A decision
        that is run again gets the same answer.
        """
        now, branch, turn = self._loop.time(), _lease(packet)[:2], self._turn
        if turn is not None and turn[0] != branch and now < turn[1]:
            return False
        self._turn = branch, now + self._view.catalog.policy.lease
        return True

    async def work(self, run: Run, after: asyncio.Event | None = None) -> None:
        """Run the agent and queue its report. The lease is renewed until the report is stored."""
        self._leased[run] = asyncio.get_running_loop().time()
        try:
            if after:
                await after.wait()
            self._reports.put_nowait((run, await run.report()))
        except BaseException:
            del self._leased[run]  # so the lease expires, and the keeper takes over
            raise

    def runs(self) -> list[Run]:
        """Return the runs that hold a lease. Any thread may call this."""
        return list(self._leased.copy())

    async def drain(self) -> None:
        await self._reports.join()

    async def flush_reports(self) -> None:
        while True:
            batch = [await self._reports.get()]
            while len(batch) < BATCH and not self._reports.empty():
                batch.append(self._reports.get_nowait())
            began = self._view.clock()
            with one_round():
                decided = await self._finish(batch)
            for run, _ in batch:
                del self._leased[run]
                if self._turn is not None and self._turn[0] == _lease(run.packet)[:2]:
                    self._turn = None
            with one_round():
                for part in decided:
                    await self._outbox.publish(part, began)
            for run, report in batch:
                self._reported(run, report)
                self._reports.task_done()

    async def _finish(self, batch: list[tuple[Run, Report]]) -> list[Decided]:
        """Store the reports. One that fails affects no other, and its lease is left to expire."""
        edits = []
        for run, report in batch:
            calls = list(run.tools.calls)
            finish = partial(
                lease_decisions.finish, run.packet, report, calls, run.ended_at, waited=run.waited
            )
            edits.append(edit_of(run.packet, run.call_log.telling(finish)))
        change = partial(self._outbox.shortcuts.change, ctx=self._ctx)
        decided, failed = await isolate_failures(edits, change)
        for ((_, request_id), _), error in failed:
            log.error("%s", describe_failure(f"The report on {request_id}", error))
        return decided

    async def renew(self) -> None:
        """Renew the leases for ever, more often than they need, so that runs notice a cancel."""
        while True:
            pause = min(1, self._view.catalog.policy.lease / 4)
            await asyncio.sleep(pause)
            cutoff = asyncio.get_running_loop().time() - pause / 2
            runs = [run for run, since in self._leased.items() if since <= cutoff]
            if runs:
                with one_round():
                    held = await self._ledger.renew(
                        [_lease(run.packet) for run in runs],
                        lambda: self._ctx().after(self._view.catalog.policy.lease),
                    )
                for run in runs:
                    if _lease(run.packet) not in held:
                        run.lose_lease()
