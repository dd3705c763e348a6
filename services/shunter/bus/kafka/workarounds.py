"""This module works around faults and gaps in aiokafka 0.14, and holds every use of its private
parts.

Each workaround has a test in `tests/bus/` that fails when aiokafka no longer
needs it. Apart from the log filter, each changes only the client that it is given, so an
application's own Kafka clients in the same process are left alone.
"""

import asyncio
import logging
import random
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.consumer import fetcher
from aiokafka.errors import (
    CorruptRecordException,
    KafkaConnectionError,
    KafkaError,
    NodeNotReadyError,
    RebalanceInProgressError,
    RequestTimedOutError,
    for_code,
)
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint_py

_BATCH_HEADER = struct.Struct(">qi")  # a batch's first offset, and the length of the rest of it


# At the debug level, aiokafka logs whatever it sends and receives: passwords, tokens and records.
# All of its connections share one logger, so this filter has to hold for the whole process.
logging.getLogger("aiokafka.conn").addFilter(lambda record: record.levelno > logging.DEBUG)


async def stop(client: Any, seconds: float | None = 5) -> None:
    """Stop a producer or a consumer, and give up after `seconds`.

    Stopping flushes records or leaves the group, and neither ends while the broker is down. It runs
    in a task of its own, because a consumer whose fetch is backing off raises that fetch's
    cancellation from `stop`. The caller would think that it had been cancelled itself, and abandon
    its shutdown.
    """
    stopping = asyncio.create_task(client.stop())
    try:
        await asyncio.wait([stopping], timeout=seconds)
    finally:
        stopping.cancel()
    if stopping.done() and not stopping.cancelled():
        with suppress(KafkaError):
            stopping.result()


def consumer_has_died(error: KafkaError) -> bool:
    """Return whether a poll's error is one from which the consumer never recovers.

    Such a consumer would go on holding its partitions. aiokafka gives the error no class of its
    own.
    """
    return "Unexpected error during coordination" in str(error)


def set_fetch_wait(consumer: AIOKafkaConsumer, milliseconds: int) -> None:
    """Set how long the broker may hold a fetch. aiokafka takes this only in the constructor.

    Its fetcher also wakes on a timer, five times a second, which is needless during a longer fetch.
    """
    consumer._fetcher._fetch_max_wait_ms = milliseconds
    consumer._fetcher._fetcher_timeout = max(0.2, milliseconds / 1000)


def known_positions(consumer: AIOKafkaConsumer) -> dict[TopicPartition, int]:
    """Return the positions that the consumer knows. Its own `position` waits for the others."""
    assignment = consumer._subscription.subscription.assignment
    states = {p: assignment.state_value(p) for p in consumer.assignment()}
    return {p: state.position for p, state in states.items() if state.has_valid_position}


async def commit(consumer: AIOKafkaConsumer, offsets: Mapping[TopicPartition, Any]) -> None:
    """Commit offsets, or raise `RebalanceInProgressError` while the consumer rejoins its group.

    aiokafka would send the commit behind its request to join, with the generation that this ends.
    The broker refuses it, and aiokafka then joins as a new member, so the group rebalances again.
    """
    if consumer._subscription.reassignment_in_progress:
        raise RebalanceInProgressError
    await consumer.commit(offsets)


def keep_positions(consumer: AIOKafkaConsumer) -> None:
    """Make a consumer that is in no group keep its place when the topic's partitions change.

    aiokafka then assigns every partition afresh, and reads each from its beginning again.
    """
    state, kept = consumer._subscription, {}
    assign = state.assign_from_subscribed

    def assign_and_seek(partitions: Iterable[TopicPartition]) -> None:
        kept.update(known_positions(consumer))
        assign(partitions)
        for partition in kept.keys() & partitions:
            consumer.seek(partition, kept[partition])

    state.assign_from_subscribed = assign_and_seek


def report_resets(
    consumer: AIOKafkaConsumer, report: Callable[[TopicPartition, int, int], None]
) -> None:
    """Call `report` with the old and the new position whenever the broker no longer has the old.

    aiokafka moves on in silence. The report comes before any record from the new position. Call
    this right after `accept_any_header_name`.
    """
    fetch = consumer._fetcher._proc_fetch_request
    refused: dict[TopicPartition, int] = {}

    async def fetch_and_report(assignment: Any, node: int, request: Any) -> Any:
        asked = {TopicPartition(t, p): at for t, parts in request.topics for p, at, _ in parts}
        for partition, offset in asked.items():
            if (old := refused.pop(partition, offset)) != offset:
                report(partition, old, offset)
        result = await fetch(assignment, node, request)
        refused.update(
            {p: at for p, at in asked.items() if assignment.state_value(p).awaiting_reset}
        )
        return result

    consumer._fetcher._proc_fetch_request = fetch_and_report


async def read_metadata(admin: AIOKafkaAdminClient, topics: Iterable[str]) -> Any:
    """Return the cluster's brokers and the named topics, without creating any topic.

    aiokafka's `describe_topics` creates the topics that it names, if the broker allows that. Given
    no names it lists the whole cluster, and parsing a large one blocks the event loop.
    """
    request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
    return (await admin._send_request(request)).to_object()


class AnyBrokerAdmin(AIOKafkaAdminClient):  # type: ignore[misc]
    """This admin client turns to another broker when one is down.

    aiokafka picks one at random from metadata that may be minutes old, and fails if that is down.
    """

    async def _send_request(self, request: Any, node_id: int | None = None) -> Any:
        if node_id is None:
            nodes = [broker.nodeId for broker in self._client.cluster.brokers()]
            for node in random.sample(nodes, len(nodes))[1:]:
                with suppress(NodeNotReadyError, KafkaConnectionError, RequestTimedOutError):
                    return await super()._send_request(request, node)
                await self._client.force_metadata_update()
                nodes.remove(node)
            node_id = nodes[0] if nodes else None
        return await super()._send_request(request, node_id)

    async def _send_to_controller(self, request: Any) -> Any:
        controller = self._client.cluster.controller
        if controller and not await self._client.ready(controller.nodeId):
            await self._client.force_metadata_update()
        return await super()._send_to_controller(request)


class RaiseOffsetFetchErrors(ConsumerRebalanceListener):  # type: ignore[misc]
    """This listener makes one consumer notice when its committed offsets could not be fetched.

    aiokafka ignores the error that a coordinator gives while it is loading or after it has moved,
    and concludes from the empty answer that the group has no offsets. It would then read a topic
    from its beginning, and a source's records from before its `start` would be served.

    The consumer creates its coordinator object and joins the group within one call of `start`. The
    only hook in between is `on_partitions_revoked`, which it calls before every join, even the
    first.
    """

    def __init__(self, consumer: Callable[[], AIOKafkaConsumer]) -> None:
        self._consumer = consumer

    async def on_partitions_revoked(self, revoked: Any) -> None:
        coordinator = self._consumer()._coordinator
        coordinator._send_req = MethodType(_send_and_check, coordinator)

    async def on_partitions_assigned(self, assigned: Any) -> None:
        pass


async def _send_and_check(coordinator: Any, request: Any) -> Any:
    response = await type(coordinator)._send_req(coordinator, request)
    # Before version 2 of the response, each partition has the error, and aiokafka sees it.
    if isinstance(request, OffsetFetchRequest) and (code := getattr(response, "error_code", 0)):
        coordinator.coordinator_dead()
        raise for_code(code)(coordinator.group_id)
    return response


def accept_any_header_name(consumer: AIOKafkaConsumer) -> None:
    """Let one consumer read header names that are not UTF-8. Call this as soon as it has started.

    Kafka stores any bytes as a header's name. aiokafka raises on such a name, and can never get
    past the record. Its fetcher looks up the parser by a global name, so this consumer's fetcher
    gets a copy of that method with other globals.
    """
    original = fetcher.Fetcher._proc_fetch_request
    copy = FunctionType(original.__code__, vars(fetcher) | {"MemoryRecords": _LenientRecords})
    consumer._fetcher._proc_fetch_request = MethodType(copy, consumer._fetcher)


class _LenientRecords:
    """This stands in for `MemoryRecords`, and keeps each batch's bytes for a second parse."""

    def __init__(self, data: bytes) -> None:
        self._records, self._rest = MemoryRecords(data), memoryview(data)
        self.has_next, self.size_in_bytes = self._records.has_next, self._records.size_in_bytes

    def next_batch(self) -> "_LenientBatch":
        batch = self._records.next_batch()
        size = _BATCH_HEADER.size + _BATCH_HEADER.unpack_from(self._rest)[1]
        data, self._rest = self._rest[:size], self._rest[size:]
        return _LenientBatch(batch, data)


class _LenientBatch:
    """A batch tries aiokafka's fast parser, and then its slow one with lenient decoding."""

    def __init__(self, batch: Any, data: memoryview) -> None:
        self._batch, self._data = batch, data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:  # aiokafka reads a transaction's marker with `next`
        return next(self._batch)

    def __iter__(self) -> Iterator[Any]:
        try:
            return iter(list(self._batch))
        except (UnicodeDecodeError, CorruptRecordException) as error:
            # Without its C extension, aiokafka wraps the error.
            if not isinstance(error.__cause__ or error, UnicodeDecodeError):
                raise
        slow = _DefaultRecordBatchPy(self._data)
        slow._maybe_uncompress()
        slow._buffer = _LenientBytes(slow._buffer)
        return iter([slow._read_msg(decode_varint_py) for _ in range(slow._num_records)])


class _LenientBytes(bytearray):
    """Slices of these bytes decode with replacement characters instead of raising."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
