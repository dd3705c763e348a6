"""Lanes serve records beside a consumer's loop, when those have to wait for users' code.

A lane is a queue with bounds of its own, so a slow lane holds up no other. A record's offset is
*held* until its output is published. The loop commits no further than the first held offset, so
after a crash every unfinished record is delivered again. Records are served in any order, except
that one waits for the earlier records that share a key with it, in whichever lane they are.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from shunter.contracts import limits
from shunter.core.message import Delivery
from shunter.ledger.store import Decided
from shunter.runtime.background_tasks import cancel_and_wait
from shunter.runtime.outbox import Outbox

Decide = Callable[[], Awaitable[Sequence[Decided]]]


@dataclass
class _Lane:
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(limits.LANE_SLOTS))
    records: int = 0
    size: int = 0


class Lanes:
    def __init__(self, outbox: Outbox, commit: Callable[[], Awaitable[None]]) -> None:
        """`commit` is called whenever an offset is no longer held."""
        self._outbox = outbox
        self._commit = commit
        self._lanes: defaultdict[str, _Lane] = defaultdict(_Lane)
        self._held: defaultdict[int, Counter[int]] = defaultdict(Counter)  # offsets by partition
        self._tasks: dict[asyncio.Task[None], None] = {}  # in order, so that simulations repeat
        self._latest: dict[Hashable, asyncio.Task[None]] = {}  # the last record with each key
        self._unpublished: defaultdict[datetime, list[Decided]] = defaultdict(list)
        self._publishing = asyncio.Lock()
        self._finishing = False
        self._error: Exception | None = None

    @property
    def has_ordered_records(self) -> bool:
        return bool(self._latest)

    def is_full(self, name: str) -> bool:
        lane = self._lanes.get(name) or _Lane()
        return lane.records >= limits.LANE_RECORDS or lane.size >= limits.LANE_BYTES

    async def room_in(self, name: str) -> None:
        while self.is_full(name):
            await asyncio.wait(self._tasks, return_when="FIRST_COMPLETED")

    async def serve_ordered_records(self) -> None:
        """Return once no record waits here that a later one would have to follow."""
        if self._latest:
            await asyncio.wait(dict.fromkeys(self._latest.values()))
        self.check()

    def first_held(self, partition: int) -> int | None:
        held = self._held.get(partition)
        return min(held) if held else None

    def add(
        self,
        name: str,
        delivery: Delivery,
        decide: Decide,
        began: datetime,
        keys: Sequence[Hashable] = (),
    ) -> None:
        lane = self._lanes[name]
        lane.records += 1
        lane.size += len(delivery.value or b"")
        self._held[delivery.partition][delivery.offset] += 1  # a rebalance may deliver it twice
        earlier = [self._latest[key] for key in keys if key in self._latest]
        task = asyncio.create_task(self._serve(name, delivery, decide, began, earlier))
        self._tasks[task] = None
        self._latest |= dict.fromkeys(keys, task)
        task.add_done_callback(partial(self._forget, keys))

    def _forget(self, keys: Sequence[Hashable], task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        for key in keys:
            if self._latest.get(key) is task:
                del self._latest[key]

    def check(self) -> None:
        """Raise what a lane could not recover from, so that it ends the loop too."""
        if self._error is not None:
            raise self._error

    async def finish(self) -> None:
        """Wait for the records that have a slot. The rest stay held, for the next consumer."""
        if self._tasks:
            await asyncio.sleep(0)  # so that the latest batch takes its slots
            self._finishing = True
            await asyncio.gather(*self._tasks)

    async def cancel(self) -> None:
        await cancel_and_wait(self._tasks)

    async def _serve(
        self,
        name: str,
        record: Delivery,
        decide: Decide,
        began: datetime,
        earlier: Sequence[asyncio.Task[None]],
    ) -> None:
        lane = self._lanes[name]
        try:
            for task in earlier:
                await asyncio.wait([task])
            async with lane.slots:
                # After an error, this record must not overtake an earlier one that stays held.
                if self._finishing or (earlier and self._error):
                    return
                decided = await decide()
            if decided:
                self._unpublished[began] += decided
                async with self._publishing:
                    await self._publish(record.topic)
            held = self._held[record.partition]
            held[record.offset] -= 1
            if not held[record.offset]:
                del held[record.offset]
            await self._commit()
        except Exception as error:
            self._error = self._error or error
        finally:
            lane.records -= 1
            lane.size -= len(record.value or b"")
            if not lane.records:  # Senders choose their tenants, so names have no bound.
                del self._lanes[name]

    async def _publish(self, source: str) -> None:
        """Publish all that the lanes have decided so far, together where it came in one batch."""
        for began in list(self._unpublished):
            parts = self._unpublished[began][:]
            decisions = [decision for part in parts for decision in part.decisions]
            messages = [message for part in parts for message in part.messages]
            await self._outbox.publish(Decided(decisions, messages), began, source)
            # Only now, so that no other task releases its offset if this publish fails.
            del self._unpublished[began][: len(parts)]
            if not self._unpublished[began]:
                del self._unpublished[began]
