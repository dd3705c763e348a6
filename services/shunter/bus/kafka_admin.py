"""An admin client that asks about topics by name.

aiokafka's own calls either create the topics that they name, on a broker that allows it, or list
the whole cluster. On a large shared one, parsing that list holds up the event loop.
"""

from collections.abc import Iterable
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.metadata import MetadataRequest


class Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    async def partitions(self, topics: Iterable[str]) -> dict[str, list[TopicPartition]]:
        """Of those topics that exist, and that this user may see."""
        return {
            found["topic"]: [
                TopicPartition(found["topic"], p["partition"]) for p in found["partitions"]
            ]
            for found in (await self._metadata(topics))["topics"]
            if not found["error_code"]
        }

    async def brokers(self) -> int:
        return len((await self._metadata([]))["brokers"])

    async def _metadata(self, topics: Iterable[str]) -> Any:
        request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
        return (await self._send_request(request)).to_object()
