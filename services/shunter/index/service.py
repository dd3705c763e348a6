"""Feeding the index from the `events` topic: as they come, or all over again."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from shunter.bus.interface import Bus
from shunter.bus.loop import Service
from shunter.bus.message import Delivery
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.event import Event
from shunter.host import Host
from shunter.index.store import Index
from shunter.ledger.store import Decided

log = logging.getLogger(__name__)

# Letting events gather makes one row of most of a request's, and spares the ledger transactions.
_GATHER_SECONDS = 0.1
BATCH = 1000  # events are small, and a request has several


class Indexer(Service[Event]):
    role = "keeper"
    topic = topics.EVENTS.name

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._index = Index(host.ledger)
        self._caught_up = False

    async def room(self) -> int:
        if self._caught_up:
            self._caught_up = False
            await asyncio.sleep(_GATHER_SECONDS)
        return BATCH

    def parse(self, delivery: Delivery) -> Event:
        return decode(Event, delivery.value)

    async def decide(self, batch: Sequence[tuple[Delivery, Event]]) -> Decided:
        await self._index.add([(event, delivery.value or b"") for delivery, event in batch])
        self._caught_up = len(batch) < BATCH
        return Decided([], [])

    async def refuse(self, batch: Sequence[tuple[Delivery, Unreadable]]) -> Decided:
        """No dead letter, since no request hangs on it and the topic keeps it."""
        for delivery, error in batch:
            log.warning("Passing over the event at %s: %s", delivery.origin, error)
        return Decided([], [])


async def rebuild(bus: Bus, index: Index, *, afresh: bool = False) -> tuple[int, int]:
    """Add whatever the topic has and the index lacks, and return how many were read and added.

    The services may go on running.
    """
    read = added = 0
    batch: list[tuple[Event, bytes]] = []
    if afresh:
        # Opened first to be sure that it is there, and again so that it has all that was cleared.
        await (await bus.read(topics.EVENTS.name, from_start=False)).close()
        await index.clear()
    reader = await bus.read(topics.EVENTS.name, from_start=True)
    try:
        async for delivery in reader.backlog():
            read += 1
            with suppress(Unreadable):
                batch.append((decode(Event, delivery.value), delivery.value or b""))
            if len(batch) == BATCH:
                added += await index.add(batch)
                batch = []
    finally:
        await reader.close()
    return read, added + await index.add(batch)
