"""The one loop, which every service runs under on either bus.

For each batch, in this order:

1. Poll for as many records as the service has room for.
2. The service decides. Where it advances the ledger, what is to be published is stored too.
3. Publish, and wait until the bus has acknowledged everything.
4. Commit the offsets. The stored output is struck off soon after, with that of other batches.

A crash before the commit delivers the batch again, which the fence makes harmless. No step
waits for an agent: a worker's decision is only to take a lease, so offsets are never out of order.
When the bus or the ledger is away, the step that needs it waits, and no record is blamed.

A record is blamed when it raises, or when the process keeps dying on it. To notice that with no
state, a process commits a *strike* with the offset before its first batch from a partition. A
process that finds a strike there serves that batch a record at a time, with a strike before each.
"""

import asyncio
import logging
import traceback
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, Generic, TypeVar

from shunter.bus.interface import Position, Subscription
from shunter.bus.letters import CRASHED, dead_letter, give_up
from shunter.bus.message import Delivery
from shunter.contracts.base import Record, Role
from shunter.contracts.codec import Unreadable
from shunter.contracts.packet import Packet
from shunter.contracts.verdict import Verdict
from shunter.decision import Decision, World
from shunter.host import Host
from shunter.ledger.store import Decided

R = TypeVar("R", bound=Record)

log = logging.getLogger(__name__)

BATCH = 250  # deciding them holds the event loop for some tens of milliseconds
POLL_SECONDS = 1
_LINGER_SECONDS = 0.05


class Service(ABC, Generic[R]):
    """One role's handling of one topic: the I/O around its decisions."""

    role: Role
    topic: str

    def __init__(self, host: Host) -> None:
        self.host = host
        self.world = partial(host.world, self.role)

    @property
    def group(self) -> str:
        return f"{self.role}.{self.topic}"

    async def room(self) -> int:
        """How many records to take now. It may wait a few seconds for room."""
        return BATCH

    def wants(self, delivery: Delivery) -> bool:
        """False passes over a record that is somebody else's business."""
        return True

    @abstractmethod
    def parse(self, delivery: Delivery) -> R:
        """Raises `Unreadable`."""

    def rounds(self, batch: Sequence[tuple[Delivery, R]]) -> list[Sequence[tuple[Delivery, R]]]:
        """The batch in parts that are to be decided one after another."""
        return [batch]

    async def close(self) -> None:
        """End whatever was begun beside the loop."""

    @abstractmethod
    async def decide(self, batch: Sequence[tuple[Delivery, R]]) -> Decided:
        """If this raises, it must have changed nothing, since each record is then tried alone."""

    async def refuse(self, batch: Sequence[tuple[Delivery, Unreadable]]) -> Decided:
        world = self.world()
        return Decided.of([Decision([dead_letter(d, world, e.cause, e.detail)]) for d, e in batch])

    async def abandon(self, delivery: Delivery, record: R, detail: str) -> Decided:
        """Give up on a record that is to blame, without doing again whatever failed."""
        world: World = self.world()
        packet = record.packet if isinstance(record, Verdict) else record
        if isinstance(packet, Packet) and self.role not in ("worker", "keeper"):
            return Decided.of([give_up(delivery, packet, world, detail)])
        # Workers may not write outcomes, and the keeper has nobody to turn to. The request's due
        # time brings it back.
        return Decided.of([Decision([dead_letter(delivery, world, CRASHED, detail)])])


class Loop(Generic[R]):
    def __init__(self, service: Service[R], subscription: Subscription) -> None:
        self.service = service
        self.subscription = subscription
        self._host = service.host
        self._begun: set[int] = set()
        self._polling = False
        self._stopping = False
        self.serving = False
        """Whether a batch is in hand."""
        self.batches = 0
        """How many have been served."""
        self.task = asyncio.create_task(self._run(), name=service.group)

    async def stop(self, *, linger: bool = False) -> None:
        """Finish the batch in hand, and leave the group. To `linger` is to serve one more."""
        self._stopping = True
        if self._polling:
            self.task.cancel()
        try:
            await asyncio.wait([self.task])
            if linger and (batch := await self.subscription.poll(BATCH, _LINGER_SECONDS)):
                await self._take(batch)
        finally:
            self.task.cancel()
            await self.service.close()
            await self.subscription.close()

    async def _run(self) -> None:
        while not self._stopping:
            self._polling = True
            room = await self.service.room()
            batch = await self.subscription.poll(room, POLL_SECONDS if room else 0)
            self._polling = False
            if batch:
                self.serving = True
                await self._take(batch)
                self.serving = False
                self.batches += 1

    async def _take(self, batch: list[Delivery]) -> None:
        heads = {d.partition: d.offset for d in reversed(batch) if d.partition not in self._begun}
        if heads:
            self._begun |= set(heads)
            strikes = await self.subscription.strikes(heads)
            if any(strikes.values()):
                for delivery in batch:
                    await self._take_alone(delivery, strikes.pop(delivery.partition, 0))
                return
            await self.subscription.commit({p: Position(offset, 1) for p, offset in heads.items()})
        await self._serve(batch)

    async def _take_alone(self, delivery: Delivery, strikes: int) -> None:
        if strikes >= self._host.catalog.policy.max_crashes:
            await self._serve([delivery], f"the {self.service.role} died on it {strikes} times")
        else:
            position = Position(delivery.offset, strikes + 1)
            await self.subscription.commit({delivery.partition: position})
            await self._serve([delivery])

    async def _serve(self, batch: list[Delivery], blame: str | None = None) -> None:
        began = self._host.clock()
        decided: list[Decided] = []
        wanted = map(self._parse, filter(self.service.wants, batch))
        # In the topic's order: of two requests with one id the first counts, good or bad.
        for bad, run in groupby(wanted, lambda parsed: isinstance(parsed[1], Unreadable)):
            parsed = list(run)
            if bad:
                decided.append(await self.service.refuse(parsed))
            elif blame:
                decided.append(await self.service.abandon(parsed[0][0], parsed[0][1], blame))
            else:
                for records in self.service.rounds(parsed):
                    decided += await self._decide(records)
        for part in decided:
            await self._host.publish(part, began, batch[0].topic)
        await self.subscription.commit({d.partition: Position(d.offset + 1) for d in batch})

    def _parse(self, delivery: Delivery) -> tuple[Delivery, Any]:
        """With its record, or with why it is `Unreadable`."""
        if delivery.forged:
            detail = "it lacks this ledger's seal: it is forged, or its writer has another --ledger"
            return delivery, Unreadable("forged", detail)
        try:
            return delivery, self.service.parse(delivery)
        except Unreadable as error:
            return delivery, error

    async def _decide(self, batch: Sequence[tuple[Delivery, R]]) -> list[Decided]:
        try:
            return [await self.service.decide(batch)]
        except Exception as error:
            if len(batch) > 1:
                return [part for item in batch for part in await self._decide([item])]
            delivery, record = batch[0]
            detail = f"the {self.service.role} raised {type(error).__name__}"
            # The exception's own message may quote the caller's data, so only its place is logged.
            place = "".join(traceback.format_tb(error.__traceback__))
            log.error("%s on %s\n%s", detail, delivery.origin, place)
            return [await self.service.abandon(delivery, record, detail)]
