"""Sending records in whole batches, which spares aiokafka a future and a lookup for each."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

_hash = lru_cache(maxsize=8192)(murmur2)  # it is pure Python, and a request's records share a key


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


async def send(producer: AIOKafkaProducer, records: Sequence[Outgoing]) -> None:
    """Returns when all are acknowledged. A key goes to the partition that Java would choose."""
    counts = {
        topic: len(await producer.partitions_for(topic)) for topic in {r.topic for r in records}
    }
    parts: defaultdict[tuple[str, int], list[Outgoing]] = defaultdict(list)
    for record in records:
        hashed = random.getrandbits(31) if record.key is None else _hash(record.key)
        parts[record.topic, (hashed & 0x7FFFFFFF) % counts[record.topic]].append(record)
    acknowledgements = [
        await producer.send_batch(batch, topic, partition=partition)
        for (topic, partition), part in parts.items()
        for batch in _batches(producer, part)
    ]
    await asyncio.gather(*acknowledgements)


def _batches(producer: AIOKafkaProducer, records: list[Outgoing]) -> Iterator[Any]:
    """An empty batch takes a record of any size."""
    batch = producer.create_batch()
    for _, key, value, headers in records:
        while batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
            yield batch
            batch = producer.create_batch()
    yield batch
