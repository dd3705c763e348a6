"""Reading a Kafka topic, alone or as a member of a group."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError, LeaderNotAvailableError

from shunter.bus.interface import Position
from shunter.bus.kafka_groups import note_of
from shunter.bus.message import Delivery
from shunter.bus.seal import HEADER, Seal
from shunter.errors import ShunterError

log = logging.getLogger(__name__)

IDLE_FETCH_MS = 500
_BUSY_FETCH_MS = 50
_ASK_SECONDS = 5
# aiokafka never recovers from this, and would go on holding its partitions.
_DEAD = "Unexpected error during coordination"


async def stop(client: Any, seconds: float | None = 5) -> None:
    """Stopping flushes or leaves the group, which never ends while the broker is away."""
    # In a task of its own, because a consumer whose fetch is backing off raises that fetch's
    # cancellation from `stop`. The caller would take it for its own, and abandon a drain.
    stopping = asyncio.create_task(client.stop())
    try:
        await asyncio.wait([stopping], timeout=seconds)
    finally:
        stopping.cancel()
    if stopping.done() and not stopping.cancelled():
        with suppress(KafkaError):
            stopping.result()


class KafkaReader:
    def __init__(self, subscriber: Any, topic: str, seal: Seal | None) -> None:
        self._subscriber = subscriber
        self._consumer = subscriber.consumer
        self._topic = topic
        self._seal = seal
        self._ends: dict[TopicPartition, int] = {}

    async def open(self, from_start: bool) -> None:
        # With no partitions the backlog would seem empty, as if no catalog were in force.
        if not (partitions := list(self._consumer.assignment())):
            raise LeaderNotAvailableError(self._topic)
        self._ends = await self._consumer.end_offsets(partitions)
        if not from_start:
            for partition, end in self._ends.items():
                self._consumer.seek(partition, end)

    async def backlog(self) -> AsyncIterator[Delivery]:
        for partition, end in self._ends.items():
            # Offsets have gaps, so the position shows the end where the records may not.
            while await self._consumer.position(partition) < end:
                for delivery in await self.poll(1000, 0.1):
                    yield delivery

    async def poll(self, limit: int, seconds: float) -> list[Delivery]:
        try:
            fetched = await self._consumer.getmany(
                timeout_ms=seconds * 1000, max_records=limit or 1
            )
        except KafkaError as error:
            if _DEAD in str(error):
                raise ShunterError(f"The consumer of {self._topic} has died: {error}") from error
            log.warning("Reading %s failed, and will be tried again: %s", self._topic, error)
            await asyncio.sleep(1)
            return []
        if limit:
            return [self._delivery(record) for records in fetched.values() for record in records]
        # Pausing would be forgotten in a rebalance, so a member with no room puts the record back.
        for partition, records in fetched.items():
            self._consumer.seek(partition, records[0].offset)
        return []

    def _delivery(self, record: ConsumerRecord) -> Delivery:
        # Headers may be null or binary, and neither makes a record bad.
        headers = {name: value.decode(errors="replace") for name, value in record.headers if value}
        parent, found = headers.pop("traceparent", None), headers.pop(HEADER, "").encode()
        topic, value, at = record.topic, record.value, record.timestamp or 0
        key = None if record.key is None else record.key.decode(errors="replace")
        forged = self._seal is not None and not self._seal.fits(topic, value, found)
        return Delivery(
            topic, record.partition, record.offset, at, key, value, parent, headers, forged
        )

    async def close(self) -> None:
        await stop(self._subscriber)


class KafkaSubscription(KafkaReader):
    def __init__(
        self,
        subscriber: Any,
        topic: str,
        seal: Seal | None,
        strikes: Callable[[Collection[int]], Awaitable[dict[int, int]]],
    ) -> None:
        super().__init__(subscriber, topic, seal)
        self._strikes = strikes

    async def poll(self, limit: int, seconds: float) -> list[Delivery]:
        batch = await super().poll(limit, seconds)
        # A long poll leaves out the partitions that still have records in hand, which then wait for
        # its end. So it is kept short while records flow. aiokafka has no public way to say so.
        busy = batch or not limit
        self._consumer._fetcher._fetch_max_wait_ms = _BUSY_FETCH_MS if busy else IDLE_FETCH_MS
        return batch

    async def commit(self, positions: Mapping[int, Position]) -> None:
        offsets = {
            partition: (position.offset, note_of(position.strikes))
            for partition in self._consumer.assignment()
            if (position := positions.get(partition.partition))
        }
        if not offsets:  # a rebalance took all of them while the batch was served
            return
        try:
            await self._consumer.commit(offsets)
        except (KafkaError, IllegalStateError) as error:
            # The records come again, here or to the partitions' new owner, and meet the fence.
            log.info("A commit on %s was not stored: %s", self._topic, type(error).__name__)

    async def strikes(self, partitions: Collection[int]) -> dict[int, int]:
        return await self._strikes(partitions)

    async def behind(self) -> int:
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(_ASK_SECONDS):
                ends = await self._consumer.end_offsets(list(self._consumer.assignment()))
                return sum(
                    [max(0, end - await self._consumer.position(p)) for p, end in ends.items()]
                )
        return 0
