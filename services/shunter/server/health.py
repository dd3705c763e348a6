"""This module decides whether a process is live and ready, for an orchestrator's probes.

The two probes ask different things. A process is *ready* while it has its bus, and a ledger that
takes writes. It is *live* unless a restart would help: a consumer or a background task has work and
gets nowhere, although both are there. So an outage makes every process unready, and kills none.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from typing import Any

from shunter.contracts import topics
from shunter.runtime.consumer_loop import ConsumerLoop
from shunter.runtime.ledger_gate import BEHIND, RECOVER
from shunter.server.node import Node

log = logging.getLogger(__name__)

# A process uses both the bus and the ledger every second.
_AWAY_SECONDS = 5
# Two minutes by default, which is longer than a review hook with all its tries.
_STALL_LEASES = 8


class Monitor:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._view = node.view
        self._progress: dict[str, tuple[object, datetime]] = {}
        """For each consumer, a sign of how far it has got, and since when it has had work there."""
        self.stalled: dict[str, bool] = {}
        self._task_progress: dict[str, tuple[object, datetime]] = {}
        self.stalled_tasks: dict[str, bool] = {}

    def not_ready(self) -> list[str]:
        read_only = self._node.ledger.database.read_only
        problems = [
            f"the {name} is {'read-only' if name == 'ledger' and read_only else 'away'}"
            for name, there in self.reachable().items()
            if not there
        ]
        if (gate := self._node.outbox.gate) and not gate.is_open:
            if gate.is_behind:
                problems = [p for p in problems if p != "the ledger is away"] + [
                    f"{BEHIND}. {RECOVER}"
                ]
            elif self._node.roles.need_ledger and not problems:
                problems = ["the ledger is being checked against the journal"]
        return problems if self._node.serving else [*problems, "the process is stopping"]

    def not_live(self) -> list[str]:
        return [
            f"the consumer of {topic} has work and has made no progress in {self._limit:g} s"
            for topic, stalled in self.stalled.items()
            if stalled
        ] + [
            f"the background task {name} has made no progress in {self._limit:g} s"
            for name, stalled in self.stalled_tasks.items()
            if stalled
        ]

    @property
    def _limit(self) -> float:
        return _STALL_LEASES * self._view.catalog.policy.lease

    def reachable(self) -> dict[str, bool]:
        now = self._view.clock()
        there = {
            name: (now - at).total_seconds() < _AWAY_SECONDS
            for name, at in self._node.reached.items()
        }
        # A database that is full, locked or waiting for its standby still answers other calls.
        if "ledger" in there and self._node.ledger.database.longest_write() >= _AWAY_SECONDS:
            there["ledger"] = False
        return there

    async def probe_ledger(self) -> None:
        """Try a write each second, so that an idle process also notices a read-only ledger."""
        while True:  # The first try is at once, since a slow start has left the last one far back.
            if self._node.roles.need_ledger:
                await self._node.ledger.database.check_writable()
                self._node.reached["ledger"] = self._view.clock()
            await asyncio.sleep(1)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(min(5, self._limit / 8))
            loops = dict(self._node.loops)
            signs = dict(
                zip(
                    loops,
                    await asyncio.gather(*map(self._progress_of, loops.values())),
                    strict=True,
                )
            )
            # The process's own heartbeat is always on its way back to it.
            echo = self._view.fleet.beats.get(self._view.process)
            self._note_progress(signs | {topics.WORKERS.name: echo.at if echo else "none"})

    async def _progress_of(self, loop: ConsumerLoop[Any]) -> object:
        """Return a value that changes as the consumer works, or None if it has no work to do."""
        if loop.consumer.topic == topics.EVENTS.name and self._node.ledger.index_database.is_away:
            return None  # A restart would not help, and would hold up requests.
        if loop.serving:
            return loop.batches
        if loop.consumer.is_busy:
            return None
        with suppress(Exception):  # it may have been stopped meanwhile, or lost its partitions
            async with asyncio.timeout(_AWAY_SECONDS):
                return loop.batches if await loop.subscription.behind() else None
        return None

    def _signs_of_tasks(self) -> dict[str, object]:
        """Return the same for each background task. One that has ended never gets on again."""
        signs: dict[str, object] = {}
        for task, progress in self._node.tasks.essential.items():
            ended = task.done() and self._node.serving
            signs[progress.name] = progress.steps if progress.in_round or ended else None
        return signs

    def _note_progress(self, signs: dict[str, object]) -> None:
        self.stalled = self._find_stalled("consumer of", signs, self._progress, self.stalled)
        self.stalled_tasks = self._find_stalled(
            "background task", self._signs_of_tasks(), self._task_progress, self.stalled_tasks
        )

    def _find_stalled(
        self,
        kind: str,
        signs: dict[str, object],
        seen: dict[str, tuple[object, datetime]],
        was_stalled: dict[str, bool],
    ) -> dict[str, bool]:
        """Bring `seen` up to date, and return whose sign has stayed the same for too long."""
        now, gate = self._view.clock(), self._node.outbox.gate
        excused = not all(self.reachable().values()) or (gate and not gate.is_open)
        before = dict(seen)
        seen.clear()
        seen |= {
            name: before[name] if name in before and before[name][0] == sign else (sign, now)
            for name, sign in signs.items()
            if sign is not None and not excused
        }
        stalled = {
            n: n in seen and (now - seen[n][1]).total_seconds() >= self._limit for n in signs
        }
        for name in signs:
            if stalled[name] and not was_stalled.get(name):
                log.error("The %s %s makes no progress. Restart this process.", kind, name)
        return stalled
