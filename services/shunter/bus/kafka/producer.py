"""This module sends records to Kafka in batches, one batch at a time for each partition.

aiokafka's `send` makes a future for each record, which costs more than the rest of sending it. Its
`send_batch` does not merge batches, and times out when many callers wait at once. So each partition
has one send in flight here, and the records that come meanwhile, from any caller, go in the next.
"""

import asyncio
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

Outgoing = tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]
"""A record's key, value and headers."""
_TopicPartition = tuple[str, int]

# The hash is cached because it is pure Python, and all of a request's records share a key.
_hash = lru_cache(maxsize=8192)(murmur2)


@dataclass
class _PendingSend:
    records: list[Outgoing]
    stored: asyncio.Task[None] = field(init=False)


class Batcher:
    def __init__(self, producer: AIOKafkaProducer, timestamp: Callable[[], int]) -> None:
        self.producer, self._timestamp = producer, timestamp
        self._pending: dict[_TopicPartition, _PendingSend] = {}
        self._locks: defaultdict[_TopicPartition, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks: set[asyncio.Task[None]] = set()

    async def send(self, by_topic: Mapping[str, Sequence[Outgoing]]) -> None:
        """Return once the broker has all the records. If cancelled, they may still be sent."""
        counts = {topic: len(await self.producer.partitions_for(topic)) for topic in by_topic}
        by_partition = defaultdict(list)
        for topic, records in by_topic.items():
            for record in records:
                key, count = record[0], counts[topic]
                if key is None:
                    partition = self._random_partition(topic, count)
                else:
                    partition = partition_for(key, count)
                by_partition[topic, partition].append(record)
        sends = [self._enqueue(target, records) for target, records in by_partition.items()]
        done, _ = await asyncio.wait(sends, return_when="FIRST_EXCEPTION")
        for task in done:
            task.result()

    def _random_partition(self, topic: str, count: int) -> int:
        """Choose a partition for a record with no key, preferring those that have a leader."""
        with_leader = self.producer.client.cluster.available_partitions_for_topic(topic)
        return random.choice(list(with_leader or range(count)))

    def _enqueue(self, target: _TopicPartition, records: list[Outgoing]) -> asyncio.Task[None]:
        """Add records to the partition's next send, and return the task that will make it."""
        if pending := self._pending.get(target):
            pending.records += records
        else:
            # It is stored before the task is made, because a task may start eagerly.
            pending = self._pending[target] = _PendingSend(records)
            pending.stored = asyncio.create_task(self._send_pending(target))
            self._tasks.add(pending.stored)
            pending.stored.add_done_callback(self._forget)
        return pending.stored

    async def _send_pending(self, target: _TopicPartition) -> None:
        async with self._locks[target]:
            send = partial(self.producer.send_batch, topic=target[0], partition=target[1])
            batch, at = self.producer.create_batch(), self._timestamp()
            for key, value, headers in self._pending.pop(target).records:
                # A batch takes its first record, however large.
                while not batch.append(timestamp=at, key=key, value=value, headers=headers):
                    await (await send(batch))
                    batch = self.producer.create_batch()
            await (await send(batch))

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # marks the error as seen, since the callers may have been cancelled


def partition_for(key: bytes, partitions: int) -> int:
    """Return the partition that Kafka's Java client would choose for this key."""
    return int(_hash(key) & 0x7FFFFFFF) % partitions
