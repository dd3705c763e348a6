"""Another team's topics and clients: librdkafka, and nothing of Shunter's."""

import asyncio
import json

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from tests.processes.upstream import client_settings
from tests.rig import until


class Foreign:
    def __init__(self, kafka, settings=None):
        self._settings = client_settings(kafka) | (settings or {})
        self.admin = AdminClient(self._settings)

    async def create(self, topic, partitions=1, **config):
        config = {name.replace("_", "."): str(value) for name, value in config.items()}
        made = self.admin.create_topics([NewTopic(topic, partitions, 1, config=config)])
        await asyncio.wrap_future(made[topic])
        await until(lambda: self._partitions(topic) == partitions)
        return topic

    async def widen(self, topic, partitions):
        made = self.admin.create_partitions([NewPartitions(topic, partitions)])
        await asyncio.wrap_future(made[topic])
        await until(lambda: self._partitions(topic) == partitions)

    def _partitions(self, topic):
        found = self.admin.list_topics(timeout=30).topics.get(topic)
        return len(found.partitions) if found else 0

    async def send(self, topic, *values, compression="none", **how):
        """Raises what the broker refuses. A dict is sent as JSON."""
        producer = Producer(self._settings | {"compression.type": compression})
        errors = []
        for value in values:
            value = json.dumps(value).encode() if isinstance(value, dict) else value
            producer.produce(topic, value, on_delivery=lambda error, _: errors.append(error), **how)
        assert await asyncio.to_thread(producer.flush, 30) == 0
        for error in filter(None, errors):
            raise RuntimeError(error.name())

    async def read(self, topic, count):
        """The first `count` records of a topic with one partition."""
        consumer = Consumer(self._settings | {"group.id": "unused", "enable.auto.commit": False})
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        records = []

        def enough():
            records.extend(r for r in consumer.consume(count - len(records), 0) if not r.error())
            return len(records) == count

        try:
            await until(enough)
        finally:
            await asyncio.to_thread(consumer.close)
        return records
