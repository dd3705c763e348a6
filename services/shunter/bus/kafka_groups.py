"""A consumer group's committed offsets, seen and set from outside it."""

from collections.abc import Collection
from datetime import datetime

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import LeaderNotAvailableError

from shunter.bus.interface import Lag
from shunter.bus.kafka_admin import Admin
from shunter.contracts.source import Start

_STRIKES = "strikes="


def note_of(strikes: int) -> str:
    """What is committed with an offset."""
    return f"{_STRIKES}{strikes}" if strikes else ""


async def strikes(
    admin: Admin, topic: str, partitions: Collection[int], group: str
) -> dict[int, int]:
    wanted = [TopicPartition(topic, partition) for partition in partitions]
    committed = await admin.committed(group, wanted)
    notes = {p.partition: c.metadata or "" for p, c in committed.items()}
    return {p: int(n[len(_STRIKES) :]) if n.startswith(_STRIKES) else 0 for p, n in notes.items()}


async def unread(admin: Admin, topic: str, group: str) -> list[TopicPartition]:
    """All of the topic's partitions if the group has no offset in any, and otherwise none.

    So a partition that is added later is read from its beginning.
    """
    if not (partitions := (await admin.partitions([topic])).get(topic)):
        raise LeaderNotAvailableError(topic)
    committed = await admin.committed(group, partitions)
    return [] if any(c.offset >= 0 for c in committed.values()) else partitions


async def place(consumer: AIOKafkaConsumer, partitions: list[TopicPartition], start: Start) -> None:
    """Commit the start. Left to a reset, it would move to the end again with each restart."""
    consumer.assign(partitions)
    consumer.pause(*partitions)
    find = consumer.beginning_offsets if start == "beginning" else consumer.end_offsets
    offsets = await find(partitions)
    if isinstance(start, datetime):
        times = dict.fromkeys(partitions, max(0, int(start.timestamp() * 1000)))
        found = await consumer.offsets_for_times(times)
        offsets |= {partition: first.offset for partition, first in found.items() if first}
    await consumer.commit(offsets)


async def lag(
    admin: Admin,
    scout: AIOKafkaConsumer,
    partitions: list[TopicPartition],
    group: str,
) -> Lag:
    committed = await admin.committed(group, partitions)
    served = {p: max(0, committed[p].offset) for p in partitions}
    beginnings = await scout.beginning_offsets(partitions)
    ends = await scout.end_offsets(partitions)
    behind = sum(max(0, ends[p] - max(served[p], beginnings[p])) for p in partitions)
    return Lag(behind, sum(served.values()))
