"""This module feeds the event index from the `events` topic, and can rebuild it from there."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

from shunter.bus.interface import Bus
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.event import Event
from shunter.core.message import Delivery
from shunter.ledger import partitions
from shunter.ledger.index import removals
from shunter.ledger.index.store import Index
from shunter.ledger.index_database import IndexUnavailable
from shunter.ledger.store import Decided, Ledger
from shunter.ledger.tables import summaries
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import Consumer
from shunter.system.batch_isolation import describe_failure, isolate_failures

log = logging.getLogger(__name__)

# A short pause lets events gather, so that most of a request's share one row and one transaction.
_GATHER_SECONDS = 0.1
BATCH = 1000  # Events are small, and a request has several.
_RETRY_SECONDS = 1
_REMINDER_TRIES = 30


class Indexer(Consumer[Event]):
    role = "keeper"
    topic = topics.EVENTS.name
    record_type = Event

    def __init__(self, view: ClusterView, ledger: Ledger) -> None:
        super().__init__(view)
        self._index, self._database = Index(ledger), ledger.index_database
        self._caught_up = False

    async def room(self) -> int:
        if self._caught_up:
            self._caught_up = False
            await asyncio.sleep(_GATHER_SECONDS)
        # Waiting here, with no batch in hand, lets the loop stop and counts no crash.
        await _wait_out_outage(self._database.current)
        return BATCH

    async def decide(self, batch: Sequence[tuple[Delivery, Event]]) -> Decided:
        events = [(event, delivery.value or b"") for delivery, event in batch]
        period = self.view.catalog.policy.retention.partition
        await _wait_out_outage(partial(self._index.add, events, period))
        self._caught_up = len(batch) < BATCH
        return Decided([], [])

    async def refuse(self, batch: Sequence[tuple[Delivery, Unreadable]]) -> Decided:
        """Log unreadable events. They need no dead letter, since no request depends on them."""
        for delivery, error in batch:
            log.warning("Passing over the event at %s: %s", delivery.origin, error)
        return Decided([], [])


async def _wait_out_outage(attempt: Callable[[], Awaitable[object]]) -> None:
    for tries in count():
        try:
            await attempt()
            break
        except IndexUnavailable as error:
            if tries % _REMINDER_TRIES == 0:
                log.warning("Requests go on, and their events wait on the topic. %s", error)
            await asyncio.sleep(_RETRY_SECONDS)
    if tries:
        log.info("The event index is back")


async def rebuild(bus: Bus, ledger: Ledger, *, afresh: bool = False) -> tuple[int, int]:
    """Add whatever the topic has and the index lacks, and return how many were read and added.

    The services may go on running.
    """
    index, pairing = Index(ledger), await ledger.index_database.refresh()
    if pairing:  # Its database may be new, or restored from a backup.
        ledger.index_database.require(pairing)
        await ledger.index_database.reach(pairing, may_replace=afresh)
        await removals.copy_marks(ledger)
    # What was purged from a partition has no mark, so emptying the index lets it come back.
    is_partitioned = await removals.has_dropped(ledger) or await ledger.index_database.read(
        lambda connection: bool(partitions.of(connection, summaries, ledger.prefix))
    )
    if afresh:
        # The topic is opened before clearing, to be sure that it can be read. It is opened again
        # afterwards, so that the backlog includes every event that was cleared.
        await (await bus.read(topics.EVENTS.name, from_start=False)).close()
        await index.clear()
    reader = await bus.read(topics.EVENTS.name, from_start=True)
    try:
        totals = await add_all(reader.backlog(), index)
    finally:
        await reader.close()
    if pairing or is_partitioned:
        await removals.remove_strays(ledger)
    return totals


async def add_all(deliveries: AsyncIterator[Delivery], index: Index) -> tuple[int, int]:
    """Add these events to the index, and return how many were read and how many were new."""
    read = added = 0
    batch: list[tuple[Event, bytes]] = []
    async for delivery in deliveries:
        read += 1
        with suppress(Unreadable):
            batch.append((decode(Event, delivery.value), delivery.value or b""))
        if len(batch) == BATCH:
            added += await _add(index, batch)
            batch = []
    return read, added + await _add(index, batch)


async def _add(index: Index, batch: Sequence[tuple[Event, bytes]]) -> int:
    added, failed = await isolate_failures(batch, partial(index.add, alone=True))
    for (event, _), error in failed:
        log.warning("Passing over the event %s: %s", event.id, describe_failure("the index", error))
    return sum(added)
