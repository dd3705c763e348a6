"""Skipping the stretches in which the services only look whether there is anything to do.

They do that many times a second, so a day would take minutes even on a virtual clock. What can
really happen next is a timer that is not one of theirs, or a due time in the ledger.
"""

import asyncio
from datetime import datetime, timedelta
from typing import Any

from shunter.contracts.base import YEAR
from shunter.host import Host
from shunter.testing.virtual import Ts, VirtualLoop

# A skip ends this early, so that heartbeats and leases are fresh again when something happens.
_RUN_UP_SECONDS = 2


class SkippingLoop(VirtualLoop):
    def __init__(self, start: datetime) -> None:
        super().__init__(start)
        self._routine: set[asyncio.Task[Any]] = set()
        self._timers: list[asyncio.TimerHandle] = []

    def call_at(
        self, when: float, callback: Any, *args: *Ts, context: Any = None
    ) -> asyncio.TimerHandle:
        timer = super().call_at(when, callback, *args, context=context)
        if asyncio.current_task(self) not in self._routine:
            self._timers.append(timer)
        return timer

    def begin_skipping(self, host: Host) -> None:
        """Call it when the services are up and have no work: every task is then their routine."""
        self.create_task(self._skip(host))
        self._routine = asyncio.all_tasks(self)
        self._timers.clear()

    async def _skip(self, host: Host) -> None:
        while True:
            await asyncio.sleep(1)
            await self.idle()
            ahead = await self._dues(host)
            self._timers = [t for t in self._timers if not t.cancelled() and t.when() > self.time()]
            ahead += [timer.when() - self.time() for timer in self._timers]
            seconds = min(ahead, default=0) - _RUN_UP_SECONDS
            # The keeper takes a gap this long for its own outage, and so blames no worker for it.
            if seconds > max(host.catalog.policy.lease, _RUN_UP_SECONDS):
                self.leap(seconds)

    async def _dues(self, host: Host) -> list[float]:
        """The seconds to the next due time, if there is one. A lease's end is none: it moves."""
        horizon = self.now() + timedelta(seconds=2 * YEAR)
        entries = await host.ledger.read(await host.ledger.overdue(horizon, ["running"], 1))
        branches = [branch for entry in entries.values() for branch in entry.branches.values()]
        dues = [branch.due for branch in branches if branch.state != "running"]
        return [(due - self.now()).total_seconds() for due in dues if due]
