"""All the runs in one process: their leases and their reports go to the ledger in batches."""

import asyncio
import logging
from collections.abc import Coroutine
from functools import partial
from typing import Any

from shunter.bus.loop import BATCH
from shunter.contracts.packet import Packet
from shunter.contracts.report import Report
from shunter.host import Host
from shunter.ledger.edits import edit_of
from shunter.ledger.entry import Key
from shunter.ledger.store import Decided, Lease
from shunter.worker import steps
from shunter.worker.run import Run

log = logging.getLogger(__name__)


def _lease(packet: Packet) -> Lease:
    return packet.key, packet.branch, packet.version


class Crew:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._world = partial(host.world, "worker")
        self._leased: dict[Run, float] = {}  # since when, on the loop's clock
        self._reports: asyncio.Queue[tuple[Run, Report]] = asyncio.Queue()
        self._turn: tuple[tuple[Key, str], float] | None = None  # whose, and until when
        self.tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def take_turn(self, packet: Packet) -> bool:
        """Whether a suspect may start: the last one has ended, or has outlived a lease."""
        now = asyncio.get_running_loop().time()
        if self._turn is not None and now < self._turn[1]:
            return False
        self._turn = _lease(packet)[:2], now + self._host.catalog.policy.lease
        return True

    async def work(self, run: Run) -> None:
        """Returns when the report is made. The lease is kept until it has been handed in."""
        self._leased[run] = asyncio.get_running_loop().time()
        try:
            self._reports.put_nowait((run, await run.report()))
        except BaseException:
            del self._leased[run]  # so that it lapses, and the keeper takes the step
            raise

    async def drain(self) -> None:
        await self._reports.join()

    async def hand_in(self) -> None:
        while True:
            batch = [await self._reports.get()]
            while len(batch) < BATCH and not self._reports.empty():
                batch.append(self._reports.get_nowait())
            began = self._host.clock()
            decided = await self._finish(batch)
            for run, _ in batch:
                del self._leased[run]
                if self._turn is not None and self._turn[0] == _lease(run.packet)[:2]:
                    self._turn = None
            for part in decided:
                await self._host.publish(part, began)
            for _ in batch:
                self._reports.task_done()

    async def _finish(self, batch: list[tuple[Run, Report]]) -> list[Decided]:
        """A report that cannot be stored is left to its lease, and spoils no other."""
        edits = [
            edit_of(run.packet, partial(steps.finish, run.packet, report, list(run.gate.calls)))
            for run, report in batch
        ]
        try:
            return [await self._host.ledger.change(edits, self._world)]
        except Exception as error:
            if len(batch) > 1:
                return [part for item in batch for part in await self._finish([item])]
            log.error("The report on %s raised %s", edits[0][0][1], type(error).__name__)
            return []

    async def renew(self) -> None:
        """More often than a lease needs, since this is also how a run learns of a cancel."""
        while True:
            pause = min(1, self._host.catalog.policy.lease / 4)
            await asyncio.sleep(pause)
            cutoff = asyncio.get_running_loop().time() - pause / 2
            runs = [run for run, since in self._leased.items() if since <= cutoff]
            if runs:
                held = await self._host.ledger.renew(
                    [_lease(run.packet) for run in runs],
                    lambda: self._world().after(self._host.catalog.policy.lease),
                )
                for run in runs:
                    if _lease(run.packet) not in held:
                        run.lose()
