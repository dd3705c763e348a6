"""Sending records a partition's batch at a time.

aiokafka's `send` makes a future for each record, which costs more than the rest of sending it. Its
`send_batch` merges nothing, and times out when many callers wait at once. So each partition has one
load under way, and whatever comes meanwhile gathers in the next, whoever it is from.
"""

import asyncio
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

Outgoing = tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]
"""A record's key, value and headers."""
_Place = tuple[str, int]

_hash = lru_cache(maxsize=8192)(murmur2)  # it is pure Python, and a request's records share a key


@dataclass
class _Load:
    records: list[Outgoing]
    stored: asyncio.Task[None] = field(init=False)


class Batcher:
    def __init__(self, producer: AIOKafkaProducer) -> None:
        self.producer = producer
        self._gathering: dict[_Place, _Load] = {}
        self._turns: defaultdict[_Place, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._under_way: set[asyncio.Task[None]] = set()

    async def send(self, by_topic: Mapping[str, Sequence[Outgoing]]) -> None:
        """Return once the broker has them all. If cancelled, they may still be sent."""
        counts = {topic: len(await self.producer.partitions_for(topic)) for topic in by_topic}
        by_place = defaultdict(list)
        for topic, records in by_topic.items():
            for record in records:
                key, count = record[0], counts[topic]
                partition = self._any(topic, count) if key is None else partition_for(key, count)
                by_place[topic, partition].append(record)
        loads = [self._join(place, records) for place, records in by_place.items()]
        done, _ = await asyncio.wait(loads, return_when="FIRST_EXCEPTION")
        for load in done:
            load.result()

    def _any(self, topic: str, count: int) -> int:
        """A partition that has a leader, if there is one."""
        led = self.producer.client.cluster.available_partitions_for_topic(topic)
        return random.choice(list(led or range(count)))

    def _join(self, place: _Place, records: list[Outgoing]) -> asyncio.Task[None]:
        if load := self._gathering.get(place):
            load.records += records
        else:
            load = self._gathering[place] = _Load(records)  # first, since a task may start eagerly
            load.stored = asyncio.create_task(self._ship(place))
            self._under_way.add(load.stored)
            load.stored.add_done_callback(self._ended)
        return load.stored

    async def _ship(self, place: _Place) -> None:
        async with self._turns[place]:
            send = partial(self.producer.send_batch, topic=place[0], partition=place[1])
            batch = self.producer.create_batch()
            for key, value, headers in self._gathering.pop(place).records:
                # A batch takes its first record, however large.
                while not batch.append(timestamp=None, key=key, value=value, headers=headers):
                    await (await send(batch))
                    batch = self.producer.create_batch()
            await (await send(batch))

    def _ended(self, load: asyncio.Task[None]) -> None:
        self._under_way.discard(load)
        if not load.cancelled():
            load.exception()  # its callers may have gone


def partition_for(key: bytes, partitions: int) -> int:
    """As Java's client chooses."""
    return int(_hash(key) & 0x7FFFFFFF) % partitions
