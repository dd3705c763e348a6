"""This module keeps the slots of one agent in one worker, and begins a run in each."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from shunter.contracts.report import Failure
from shunter.core.ledger_entry import Entry
from shunter.core.rules.shedding import RunTime, RunTimes
from shunter.ledger.store import Decided
from shunter.runtime.background_tasks import Spawn, Work
from shunter.runtime.cluster_view import ClusterView
from shunter.worker.leases import Leases
from shunter.worker.run import Run


class Slots:
    def __init__(
        self,
        view: ClusterView,
        leases: Leases,
        new_run: Callable[[Entry], Run],
        spawn: Spawn,
        agent: str,
    ) -> None:
        self._view, self._leases, self._new_run, self._spawn = view, leases, new_run, spawn
        self.agent, self.taken = agent, 0
        self.working: set[asyncio.Task[None]] = set()
        self.lock = asyncio.Lock()
        """Hold this from counting the free slots until the runs have begun."""
        self.reserved: set[object] = set()
        """A token for each slot that another role's transaction is taking a lease for."""
        self._changed = asyncio.Event()
        self._run_times = RunTimes()

    @property
    def capacity(self) -> int:
        agent = self._view.catalog.agents.get(self.agent)
        return agent.concurrency if agent else 0

    @property
    def free(self) -> int:
        return max(0, self.capacity - len(self.reserved) - self.taken)

    def reserve(self, tokens: Sequence[object]) -> int:
        """Reserve a slot for as many of the first tokens as possible, and return how many.

        This may run on SQLite's thread. It reserves before it looks at the lock, and whoever takes
        the lock counts afterwards, so no slot is given twice.
        """
        self.reserved.update(wanted := tokens[: self.free])
        if self.lock.locked() or len(self.reserved) + self.taken > self.capacity:
            self.reserved.difference_update(wanted)
            return 0
        return len(wanted)

    @property
    def are_stuck(self) -> bool:
        """Whether every slot is held by a thread that has outlived its timeout."""
        return not (self.free or self.working or self.reserved)

    def run_time(self) -> RunTime:
        return self._run_times.estimate(self._view.clock(), self._view.catalog.policy.window)

    async def changed(self, seconds: float | None) -> None:
        """Return when a slot comes free or `wake` is called, or else after so many seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def begin(self, decided: Decided, after: asyncio.Event | None = None) -> None:
        """Begin a run for each lease that these decisions took. Its agent waits for `after`."""
        for decision in decided.decisions:
            if decision.entry and decision.entry.branch.state == "running":
                run = self._new_run(decision.entry)
                self.taken += 1
                task = self.track(self._leases.work(run, after))
                task.add_done_callback(partial(self._time, run, decision.entry.branch.since))
                task.add_done_callback(partial(self._release, run))

    def track(self, work: Work) -> asyncio.Task[None]:
        """Start work that a draining worker waits for."""
        self.working.add(task := self._spawn(work))
        task.add_done_callback(self.working.discard)
        return task

    def _time(self, run: Run, began: datetime, _: object) -> None:
        """A run that timed out would have taken at least so long. Other failures say nothing."""
        if run.tools.ended.done() and not run.tools.ended.cancelled():
            action = run.tools.ended.result()
            if not isinstance(action, Failure) or action.reason == "timeout":
                self._run_times.add(run.ended_at, (run.ended_at - began).total_seconds())

    def _release(self, run: Run, _: object) -> None:
        # A function that could not be stopped keeps its slot, or `concurrency` would not hold.
        if run.job is not None and not run.job.task.done():
            run.job.task.add_done_callback(partial(self._release, run))
        else:
            self.taken -= 1
            self.wake()
