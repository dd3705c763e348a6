"""This module reads a Kafka topic, either alone or as a member of a consumer group."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError, LeaderNotAvailableError

from shunter.bus.interface import Position
from shunter.bus.kafka import workarounds
from shunter.bus.kafka.admin import Admin
from shunter.bus.kafka.group_offsets import commit_metadata
from shunter.bus.signing import HEADER, Signer
from shunter.core.message import Delivery, text_of
from shunter.errors import KeyMissing, ShunterError
from shunter.system.keyring import KeyNotListed

log = logging.getLogger(__name__)

IDLE_FETCH_MS = 500
_BUSY_FETCH_MS = 50
# A record ends any fetch at once. But whatever else the consumer asks its broker has to wait for
# the fetch, so only a topic that has long been quiet gets a long one.
_QUIET_FETCH_MS, _QUIET_SECONDS = 3000, 10
_SCHEMA_ID = "__value_schema_id"
_LAG_TIMEOUT_SECONDS = 5
_GAP_CHECK_SECONDS = 1


class KafkaReader:
    """This is the `TopicReader` on Kafka. It polls the consumer of a FastStream subscriber."""

    def __init__(self, subscriber: Any, topic: str, signer: Signer | None) -> None:
        self._subscriber = subscriber
        self._consumer = subscriber.consumer
        self._topic = topic
        self._signer = signer
        self._ends: dict[TopicPartition, int] = {}
        self._last_record = time.monotonic()

    async def open(self, from_start: bool) -> None:
        """Note where each partition ends, and move there unless `from_start` is set."""
        # With no partitions the backlog would seem empty. On the catalog's topic, that would look
        # as if no catalog were in force.
        if not (partitions := list(self._consumer.assignment())):
            raise LeaderNotAvailableError(self._topic)
        self._ends = await self._consumer.end_offsets(partitions)
        if not from_start:
            for partition, end in self._ends.items():
                self._consumer.seek(partition, end)

    async def pass_over(self, admin: Admin, group: str) -> None:
        """Move past the records that a group has committed."""
        for partition, served in (await admin.committed(group, list(self._ends))).items():
            if served.offset > 0:
                self._consumer.seek(partition, min(served.offset, self._ends[partition]))

    def narrow(self, offsets: Mapping[int, range]) -> None:
        """Make the backlog begin and end at these offsets."""
        for partition, end in self._ends.items():
            wanted = offsets.get(partition.partition, range(end, end))
            self._consumer.seek(partition, min(wanted.start, end))
            self._ends[partition] = min(wanted.stop, end)

    async def backlog(self) -> AsyncIterator[Delivery]:
        for partition, end in self._ends.items():
            # Offsets have gaps, so the last record's offset may never reach the end. The
            # consumer's position does.
            while await self._consumer.position(partition) < end:
                for delivery in await self.poll(1000, 0.1):
                    yield delivery

    async def poll(self, limit: int, seconds: float) -> list[Delivery]:
        try:
            fetched = await self._consumer.getmany(
                timeout_ms=seconds * 1000, max_records=limit or 1
            )
        except KafkaError as error:
            if workarounds.consumer_has_died(error):
                raise ShunterError(f"The consumer of {self._topic} has died: {error}") from error
            log.warning("Reading %s failed, and will be tried again: %s", self._topic, error)
            await asyncio.sleep(1)
            return []
        self._last_record = time.monotonic() if fetched else self._last_record
        workarounds.set_fetch_wait(self._consumer, self._fetch_wait(bool(fetched) or not limit))
        if not limit:
            # A rebalance forgets which partitions were paused. So a member with no room does not
            # pause, but seeks back to the record that it has just fetched.
            return self._put_back(fetched)
        try:
            return [self._delivery(record) for records in fetched.values() for record in records]
        except KeyNotListed as unknown:
            # The ledger says whether the record is forged, or this process lacks its key.
            assert self._signer is not None
            self._put_back(fetched)
            await self._signer.database.follow_keys(unknown)
            return []
        except KeyMissing:
            self._put_back(fetched)
            raise

    def _fetch_wait(self, is_busy: bool) -> int:
        is_quiet = time.monotonic() - self._last_record > _QUIET_SECONDS
        return _QUIET_FETCH_MS if is_quiet else IDLE_FETCH_MS

    def _put_back(self, fetched: Mapping[TopicPartition, list[ConsumerRecord]]) -> list[Delivery]:
        for partition, records in fetched.items():
            self._consumer.seek(partition, records[0].offset)
        return []

    def _delivery(self, record: ConsumerRecord) -> Delivery:
        # Headers may be null or binary, and neither makes a record bad.
        headers = {name: text_of(value) for name, value in record.headers if value}
        parent, signature = headers.pop("traceparent", None), headers.pop(HEADER, "").encode()
        topic, value, at = record.topic, record.value, record.timestamp or 0
        key = None if record.key is None else text_of(record.key)
        signer = self._signer
        clear = signer.decrypt(topic, value) if signer and value else None
        forged = signer is not None and not (clear or signer.verify(topic, value, signature))
        delivery = Delivery(
            topic, record.partition, record.offset, at, key, value, parent, headers, forged
        )
        if clear:
            return delivery._replace(value=clear, encrypted=value)
        if _SCHEMA_ID in headers:
            return delivery._replace(schema_id=dict(record.headers)[_SCHEMA_ID])
        return delivery

    async def close(self) -> None:
        await workarounds.stop(self._subscriber)


class KafkaSubscription(KafkaReader):
    """This is the `Subscription` on Kafka: a reader that is in a group, and can commit."""

    def __init__(
        self,
        subscriber: Any,
        topic: str,
        signer: Signer | None,
        crash_counts: Callable[[Collection[int]], Awaitable[dict[int, int]]],
    ) -> None:
        super().__init__(subscriber, topic, signer)
        self._crash_counts = crash_counts
        self._unserved: dict[int, int] = {}
        """For each partition whose polled records are not all served, the offset after the last."""
        self._stored: dict[TopicPartition, int] = {}
        """The offsets that the group is known to have reached."""
        self._next_gap_check = 0.0

    async def poll(self, limit: int, seconds: float) -> list[Delivery]:
        if time.monotonic() >= self._next_gap_check:
            with suppress(KafkaError, IllegalStateError, TimeoutError):  # the next check does it
                async with asyncio.timeout(_GAP_CHECK_SECONDS):
                    await self._commit_past_gaps()
            self._next_gap_check = time.monotonic() + _GAP_CHECK_SECONDS
        batch = await super().poll(limit, seconds)
        self._unserved |= {delivery.partition: delivery.offset + 1 for delivery in batch}
        return batch

    def _fetch_wait(self, is_busy: bool) -> int:
        # A fetch leaves out the partitions whose records are still buffered here, and these get no
        # more until it ends. So the broker may hold a fetch only briefly while records flow.
        return _BUSY_FETCH_MS if is_busy else super()._fetch_wait(is_busy)

    async def _commit_past_gaps(self) -> None:
        """Commit the consumer's position in each partition whose polled records are all served.

        Transactions' markers, aborted records and deleted ones take offsets but are never polled.
        No other commit would pass them, so they would count as lag until the next record came.
        """
        moved = {
            partition: position
            for partition, position in workarounds.known_positions(self._consumer).items()
            if partition.partition not in self._unserved and position != self._stored.get(partition)
        }
        committed = await asyncio.gather(*map(self._consumer.committed, moved))
        # To commit the same offset again would wipe the crash count that is stored with it.
        if ahead := {
            partition: position
            for (partition, position), offset in zip(moved.items(), committed, strict=True)
            if offset is None or position > offset
        }:
            await workarounds.commit(self._consumer, ahead)
        self._stored |= moved

    async def commit(self, positions: Mapping[int, Position]) -> None:
        await self._store(positions)
        for partition, (offset, crashes) in positions.items():
            if not crashes and offset >= self._unserved.get(partition, 0):
                self._unserved.pop(partition, None)

    async def _store(self, positions: Mapping[int, Position]) -> None:
        offsets = {
            partition: (position.offset, commit_metadata(position.crashes))
            for partition in self._consumer.assignment()
            if (position := positions.get(partition.partition))
        }
        if not offsets:  # a rebalance took all of them while the batch was served
            return
        try:
            await workarounds.commit(self._consumer, offsets)
            self._stored |= {partition: offset for partition, (offset, _) in offsets.items()}
        except (KafkaError, IllegalStateError) as error:
            # The records come again, here or to the partitions' new owner. The fence makes that
            # harmless.
            log.info("A commit on %s was not stored: %s", self._topic, type(error).__name__)

    async def crash_counts(self, partitions: Collection[int]) -> dict[int, int]:
        return await self._crash_counts(partitions)

    async def behind(self) -> int:
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(_LAG_TIMEOUT_SECONDS):
                ends = await self._consumer.end_offsets(list(self._consumer.assignment()))
                gaps = [end - await self._consumer.position(p) for p, end in ends.items()]
                return sum(max(0, gap) for gap in gaps)
        return 0
