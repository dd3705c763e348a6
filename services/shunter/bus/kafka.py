"""The Kafka bus.

FastStream owns the connection and builds the consumers. It is given no handlers, because its
acknowledgement modes commit whole partitions or none, and its parser drops records whose headers
are not text. The producer is aiokafka's own, because it has to be replaced after a failure.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from aiokafka import AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import (
    IllegalStateError,
    KafkaError,
    LeaderNotAvailableError,
    MessageSizeTooLargeError,
)
from faststream import AckPolicy
from faststream.kafka import KafkaBroker

from shunter.bus import kafka_topics
from shunter.bus.interface import Position
from shunter.bus.message import Delivery, Message
from shunter.contracts.topics import Topic
from shunter.errors import ShunterError
from shunter.patience import Patience

log = logging.getLogger(__name__)

_REQUEST_SECONDS = 20  # above the rebalance timeout, which a join may take all of
SESSION_SECONDS = 10
# aiokafka retries a send for ever, so a wedged producer is noticed only by the time that it takes.
_SEND_SECONDS = 30


class KafkaBus:
    def __init__(
        self, servers: str, prefix: str, *, partitions: int | None = None, waits: bool = True
    ) -> None:
        self._prefix = prefix
        self._partitions = partitions
        self._waits = waits
        self._found: set[str] = set()
        self._connection: dict[str, Any] = {
            "bootstrap_servers": [server.strip() for server in servers.split(",")],
            "client_id": "shunter",
            "request_timeout_ms": _REQUEST_SECONDS * 1000,
        }
        self._broker = KafkaBroker(
            **self._connection, consumer_only=True, allow_auto_create_topics=False, logger=None
        )
        self._patiently = Patience(f"Kafka at {servers}", _away, waits=waits)
        self._connecting = asyncio.Lock()
        self._producer: AIOKafkaProducer | None = None
        self._admin: AIOKafkaAdminClient | None = None
        self._stopping: set[asyncio.Task[None]] = set()

    async def ensure(self, topics: Sequence[Topic]) -> list[str]:
        async def create() -> list[str]:
            admin = await self._connected_admin()
            return await kafka_topics.create(admin, topics, self._prefix, self._partitions)

        return await self._patiently(create)

    async def differences(self, topics: Sequence[Topic]) -> list[str]:
        """Where existing topics are set up in a way that would lose records."""

        async def compare() -> list[str]:
            return await kafka_topics.compare(await self._connected_admin(), topics, self._prefix)

        return await self._patiently(compare)

    async def publish(self, messages: Sequence[Message]) -> None:
        if not self._waits:  # a send to a missing topic says so only after a long wait
            for topic in {message.topic for message in messages} - self._found:
                await self._patiently(partial(self._require, topic))
        if messages:
            await self._patiently(lambda: self._send(messages))

    async def _require(self, topic: str) -> None:
        if self._prefix + topic not in await (await self._connected_admin()).list_topics():
            raise ShunterError(
                f"Kafka has no topic {self._prefix}{topic}. "
                "Check --prefix, or run: shunter topics apply CATALOG"
            )
        self._found.add(topic)

    async def _send(self, messages: Sequence[Message]) -> None:
        producer = await self._connected_producer()
        acknowledgements = []
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                for message in messages:
                    parent = message.traceparent
                    acknowledgements.append(
                        await producer.send(
                            self._prefix + message.topic,
                            message.value,
                            key=None if message.key is None else message.key.encode(),
                            headers=[("traceparent", parent.encode())] if parent else None,
                        )
                    )
                await asyncio.gather(*acknowledgements)
        except (KafkaError, TimeoutError):
            # A failed batch has used up sequence numbers, which can wedge an idempotent producer.
            if self._producer is producer:
                self._producer = None
                # It can stop only when the broker is back. Cut short, it would stay connected.
                self._stopping.add(stopping := asyncio.create_task(_stop(producer, None)))
                stopping.add_done_callback(self._stopping.discard)
            raise

    async def subscribe(self, topic: str, group: str) -> "_Subscription":
        subscriber = await self._patiently(lambda: self._start(topic, self._prefix + group))
        return _Subscription(subscriber, self._prefix + topic, self._prefix + group, self)

    async def read(self, topic: str, *, from_start: bool) -> "_Reader":
        async def open_reader() -> _Reader:
            await self._require(topic)
            reader = _Reader(await self._start(topic, None), self._prefix + topic)
            try:
                await reader.open(from_start)
            except BaseException:
                await reader.close()
                raise
            return reader

        return await self._patiently(open_reader)

    async def _start(self, topic: str, group: str | None) -> Any:
        await self._broker.connect()
        subscriber = self._broker.subscriber(
            self._prefix + topic,
            group_id=group,
            ack_policy=AckPolicy.MANUAL if group else AckPolicy.ACK_FIRST,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            # A partition that misses a long poll waits this long for the next.
            fetch_max_wait_ms=250,
            no_reply=True,
            persistent=False,
        )
        try:
            await subscriber.start()
        except BaseException:
            await _stop(subscriber)
            raise
        return subscriber

    async def _connected_producer(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._producer is None:
                producer = AIOKafkaProducer(
                    **self._connection, acks="all", enable_idempotence=True, max_batch_size=262144
                )
                try:
                    await producer.start()
                except BaseException:
                    await _stop(producer)
                    raise
                self._producer = producer
            return self._producer

    async def _connected_admin(self) -> AIOKafkaAdminClient:
        async with self._connecting:
            if self._admin is None:
                admin = AIOKafkaAdminClient(**self._connection)
                try:
                    await admin.start()
                except BaseException:
                    await admin.close()
                    raise
                self._admin = admin
            return self._admin

    async def close(self) -> None:
        for stopping in self._stopping:
            stopping.cancel()
        if self._producer is not None:
            await _stop(self._producer)
        if self._admin is not None:
            await self._admin.close()


def _away(error: BaseException) -> bool:
    too_large = isinstance(error, MessageSizeTooLargeError)
    return isinstance(error, KafkaError | OSError) and not too_large


async def _stop(client: Any, seconds: float | None = 5) -> None:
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


def _delivery(record: ConsumerRecord) -> Delivery:
    # Headers may be null or binary. Only these two are read, and a bad one only loses its trace.
    headers = {name: value for name, value in record.headers if value}
    parent, state = headers.get("traceparent"), headers.get("tracestate")
    return Delivery(
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        timestamp=record.timestamp or 0,
        key=record.key and record.key.decode(errors="replace"),
        value=record.value,
        traceparent=parent and parent.decode(errors="replace"),
        tracestate=state and state.decode(errors="replace"),
    )


class _Reader:
    def __init__(self, subscriber: Any, topic: str) -> None:
        self._subscriber = subscriber
        self._consumer = subscriber.consumer
        self._topic = topic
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
            log.warning("Reading %s failed, and will be tried again: %s", self._topic, error)
            await asyncio.sleep(1)
            return []
        if limit:
            return [_delivery(record) for records in fetched.values() for record in records]
        # Pausing would be forgotten in a rebalance, so a member with no room puts the record back.
        for partition, records in fetched.items():
            self._consumer.seek(partition, records[0].offset)
        return []

    async def close(self) -> None:
        await _stop(self._subscriber)


class _Subscription(_Reader):
    def __init__(self, subscriber: Any, topic: str, group: str, bus: KafkaBus) -> None:
        super().__init__(subscriber, topic)
        self._group = group
        self._bus = bus

    async def commit(self, positions: Mapping[int, Position]) -> None:
        offsets = {
            partition: (position.offset, f"strikes={position.strikes}" if position.strikes else "")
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
        async def fetch() -> Any:
            admin = await self._bus._connected_admin()
            wanted = [TopicPartition(self._topic, partition) for partition in partitions]
            return await admin.list_consumer_group_offsets(self._group, partitions=wanted)

        notes = {
            p.partition: c.metadata or "" for p, c in (await self._bus._patiently(fetch)).items()
        }
        return {p: int(n[8:]) if n.startswith("strikes=") else 0 for p, n in notes.items()}
