"""This is the one loop that every consumer runs under, on either bus.

For each batch, in this order:

1. Poll for as many records as the consumer has room for.
2. The consumer decides. Where that changes the ledger, the messages to publish are stored in the
   outbox in the same transaction.
3. Publish the messages, and wait until the bus has acknowledged them all.
4. Commit the offsets. The outbox row is deleted soon after, with those of other batches.

A crash before the commit delivers the batch again, which the fence makes harmless. No step waits
for users' code. A worker's decision is only to take a lease. A record that needs a guard, a
validator or a hook goes to a lane (see `lanes.py`), and step 4 stops short of it until it has been
served. When the bus or the ledger is away, the step that needs it waits, and no record is blamed.

A record is blamed, and becomes a dead letter, when it raises or when the process keeps dying on
it. To notice deaths with no state of its own, a process commits a crash count with the offset
before its first batch from a partition, and the next commit clears it. A process that finds a
count there serves that batch one record at a time, and raises the count before each. Records that
have lanes are served that way only on their last chance, since each may take seconds.
"""

import asyncio
import logging
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import Any, Generic, Self

from shunter.bus.interface import Position, Subscription
from shunter.contracts.codec import Unreadable
from shunter.core.dead_letters import dead_letter
from shunter.core.decision import Decision
from shunter.core.message import Delivery
from shunter.errors import LedgerUnusable
from shunter.ledger.store import Decided
from shunter.runtime.consumer import BATCH, POLL_SECONDS, Consumer, GuardedConsumer, R
from shunter.runtime.guard_queue import GuardQueue, Parsed
from shunter.runtime.lanes import Lanes
from shunter.runtime.outbox import Outbox
from shunter.system.batch_isolation import describe_failure, isolate_failures

log = logging.getLogger(__name__)

_LINGER_SECONDS = 0.05
_FORGED = "it lacks this ledger's seal: it is forged, or its writer has another --ledger"


class ConsumerLoop(Generic[R]):
    def __init__(self, consumer: Consumer[R], subscription: Subscription, outbox: Outbox) -> None:
        self.consumer, self.subscription, self._outbox = consumer, subscription, outbox
        self._view = consumer.view
        self._begun: set[int] = set()
        self._lanes = Lanes(outbox, self._commit_taken)
        self._guard_queue: GuardQueue | None = None
        if isinstance(consumer, GuardedConsumer):
            self._guard_queue = GuardQueue(consumer, self._lanes, self._conclude)
        self._committing = asyncio.Lock()
        self._taken: dict[int, int] = {}
        """For each partition with a commit to come, the offset after the last record taken."""
        self._committed: dict[int, Position] = {}
        self._polling = False
        self._stopping = False
        self.serving = False
        """Whether a batch is in hand."""
        self.batches = 0
        """How many batches have been served. A record that is served alone counts as one."""
        self.task = asyncio.create_task(self._run(), name=consumer.group)

    @classmethod
    async def join(cls, consumer: Consumer[R], outbox: Outbox) -> Self:
        """Join the consumer's group, and start the loop."""
        return cls(consumer, await outbox.bus.subscribe(consumer.topic, consumer.group), outbox)

    async def catch_up(self) -> None:
        """Return once every record on the topic has been served, or the loop has ended."""
        while not self.task.done() and (await self.subscription.behind() or self.serving):
            await asyncio.sleep(0.01)

    async def stop(self, *, linger: bool = False) -> None:
        """Finish the batch in hand, and leave the group. With `linger`, serve one more first."""
        self._stopping, running = True, not self.task.done()
        if self._polling:
            self.task.cancel()
        try:
            await asyncio.wait([self.task])
            if not self.task.cancelled() and self.task.exception():
                return  # a later batch's commit would pass over the batch that failed
            # New work may have been dropped in `prepare`, and a later commit would pass over it.
            linger = linger and not self.consumer.takes_new_work
            if linger and (batch := await self.subscription.poll(BATCH, _LINGER_SECONDS)):
                await self._take(batch)
            if running:
                await self._lanes.finish()
        finally:
            self.task.cancel()
            await self._lanes.cancel()
            await self.consumer.close()
            await self.subscription.close()

    async def _run(self) -> None:
        while not self._stopping:
            self._polling = True
            room = await self.consumer.room()
            batch = await self.subscription.poll(room, POLL_SECONDS if room else 0)
            # This comes before any crash is counted, so a restart in an outage blames no record.
            batch = await self.consumer.prepare(batch)
            if batch and self._outbox.gate:
                await self._outbox.gate.opened()
            self._polling = False
            self._lanes.check()
            if batch:
                self.serving = True
                await self._take(batch)
                self.serving = False
                self.batches += 1

    async def _take(self, batch: list[Delivery]) -> None:
        heads = {d.partition: d.offset for d in reversed(batch) if d.partition not in self._begun}
        if not heads:
            return await self._serve(batch)
        self._begun |= set(heads)
        crashes = await self.subscription.crash_counts(heads)
        before = {p: Position(offset, crashes.get(p, 0)) for p, offset in heads.items()}
        has_lanes = self.consumer.has_lanes or (self._guard_queue and self._guard_queue.is_in_use)
        suspect = max(1, self._view.catalog.policy.max_crashes - 1) if has_lanes else 1
        try:
            if any(count >= suspect for count in crashes.values()):
                await self._lanes.serve_ordered_records()  # The batch would pass them by.
                for delivery in batch:
                    await self._take_alone(delivery, crashes.pop(delivery.partition, 0))
                    self.batches += 1  # All of them may take longer than liveness allows.
            else:
                await self._commit({p: Position(at, n + 1) for p, (at, n) in before.items()})
                await self._serve(batch)
        except LedgerUnusable:
            # The process stops, and no record is to blame. An embedded bus may be unusable too.
            with suppress(LedgerUnusable):
                await self._commit(before)
            raise

    async def _take_alone(self, delivery: Delivery, crashes: int) -> None:
        if crashes >= self._view.catalog.policy.max_crashes:
            await self._serve([delivery], f"the {self.consumer.role} died on it {crashes} times")
        else:
            if self._lanes.first_held(delivery.partition) is None:
                await self._commit({delivery.partition: Position(delivery.offset, crashes + 1)})
            await self._serve([delivery], alone=True)

    async def _serve(
        self, batch: list[Delivery], blame: str | None = None, *, alone: bool = False
    ) -> None:
        began = self._view.clock()
        parsed = list(filter(None, map(self._parse, batch)))
        if blame or not (self._guard_queue and self._guard_queue.is_needed_for(parsed)):
            await self._conclude(parsed, began, blame, divert=self.consumer.has_lanes and not alone)
        elif alone:
            await self._conclude([await self._guard_queue.screened(*p) for p in parsed], began)
        else:
            await self._guard_queue.add(parsed)
        self._taken |= {d.partition: d.offset + 1 for d in batch}
        await self._commit_taken()

    async def _conclude(
        self,
        batch: Sequence[Parsed],
        began: datetime,
        blame: str | None = None,
        *,
        divert: bool = False,
    ) -> None:
        """Decide on the records, and publish what follows.

        Each round is published before the next is decided. That one may wait for a restored ledger
        to be recovered, and the recovery needs the journal's records of all the earlier ones.
        """

        async def publish(parts: Sequence[Decided]) -> None:
            for part in parts:
                await self._outbox.publish(part, began, batch[0][0].topic)

        # In the topic's order: of two requests with one id the first counts, good or bad.
        for bad, run in groupby(batch, lambda parsed: isinstance(parsed[1], Unreadable)):
            parsed = list(run)
            if bad:
                await publish(await self._refuse(parsed))
            elif blame:
                await publish([await self._abandon(*parsed[0], blame)])
            else:
                if divert:
                    parsed = await self._divert(parsed, began)
                for records in self.consumer.rounds(parsed):
                    await publish(await self._decide(records))

    async def _divert(
        self, batch: Sequence[tuple[Delivery, R]], began: datetime
    ) -> list[tuple[Delivery, R]]:
        """Put in their lanes the records that have one, and return the others."""
        others, overflow = [], Counter[str]()
        for item in batch:
            if (lane := self.consumer.lane(item[1])) is None:
                others.append(item)
            elif self.consumer.is_resent and self._lanes.is_full(lane):
                overflow[lane] += 1
            else:
                await self._lanes.room_in(lane)
                self._lanes.add(lane, item[0], partial(self._decide, [item]), began)
        for lane, count in overflow.items():
            message = "The %s is too far behind on %s. The keeper will send %d records again."
            log.warning(message, self.consumer.role, lane, count)
        return others

    async def _commit_taken(self) -> None:
        """Commit all that has been served. A held record keeps the crashes that it has."""
        async with self._committing:  # lanes commit too, and an older offset must not land last
            positions = {}
            for partition, end in list(self._taken.items()):
                held, last = self._lanes.first_held(partition), self._committed.get(partition)
                if held is None:
                    positions[partition] = Position(self._taken.pop(partition))
                elif last is None or last.offset != min(held, end):
                    positions[partition] = Position(min(held, end))
            if positions:
                await self._store(positions)

    async def _commit(self, positions: Mapping[int, Position]) -> None:
        async with self._committing:
            await self._store(positions)

    async def _store(self, positions: Mapping[int, Position]) -> None:
        await self.subscription.commit(positions)
        self._committed.update(positions)

    def _parse(self, delivery: Delivery) -> tuple[Delivery, Any] | None:
        """Pair the delivery with its record or its `Unreadable`. Return None if it is unwanted."""
        try:
            if not self.consumer.wants(delivery):
                return None
            if delivery.forged:
                return delivery, Unreadable("forged", _FORGED)
            return delivery, self.consumer.parse(delivery)
        except Unreadable as error:
            return delivery, error
        except Exception as error:
            return delivery, Unreadable("invalid", self._log_failure(delivery, error))

    async def _decide(self, batch: Sequence[tuple[Delivery, R]]) -> list[Decided]:
        decided, failed = await isolate_failures(batch, self.consumer.decide)
        for (delivery, record), error in failed:
            detail = self._log_failure(delivery, error)
            decided.append(await self._abandon(delivery, record, detail))
        return decided

    async def _refuse(self, batch: Sequence[tuple[Delivery, Unreadable]]) -> list[Decided]:
        decided, failed = await isolate_failures(batch, self.consumer.refuse)
        for (delivery, why), error in failed:
            self._log_failure(delivery, error)
            decided.append(self._dead_letter_only(delivery, why.cause, why.detail))
        return decided

    async def _abandon(self, delivery: Delivery, record: R, detail: str) -> Decided:
        try:
            return await self.consumer.abandon(delivery, record, detail)
        except LedgerUnusable:
            raise
        except Exception as error:  # the request's own row may be what fails
            self._log_failure(delivery, error)
            return self._dead_letter_only(delivery, "unservable", detail)

    def _dead_letter_only(self, delivery: Delivery, cause: str, detail: str) -> Decided:
        return Decided.of([Decision([dead_letter(delivery, self.consumer.ctx(), cause, detail)])])

    def _log_failure(self, delivery: Delivery, error: Exception) -> str:
        """Log where the error was raised, and return a description of it."""
        detail = describe_failure(f"the {self.consumer.role}", error)
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s on %s\n%s", detail, delivery.origin, place)
        return detail
