"""The limit: four hops of batched aiokafka, which parse nothing."""

import asyncio
import sys
from itertools import pairwise

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.speed.programs import HOPS


async def hop(kafka, producer, source, target):
    async with AIOKafkaConsumer(
        source,
        bootstrap_servers=kafka,
        group_id=source,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
    ) as consumer:
        while True:
            if fetched := await consumer.getmany(timeout_ms=1000, max_records=500):
                records = [record for part in fetched.values() for record in part]
                await asyncio.gather(
                    *[await producer.send(target, r.value, r.key) for r in records]
                )
                await consumer.commit()


async def main(kafka, prefix):
    settings = {"acks": "all", "enable_idempotence": True, "max_batch_size": 262144}
    async with AIOKafkaProducer(bootstrap_servers=kafka, **settings) as producer:
        topics = pairwise(prefix + name for name in HOPS)
        await asyncio.gather(*(hop(kafka, producer, *pair) for pair in topics))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
