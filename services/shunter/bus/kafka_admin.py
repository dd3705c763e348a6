"""aiokafka's admin client, with the questions that its own calls answer badly."""

from collections.abc import Iterable
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupLoadInProgressError
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.structs import OffsetAndMetadata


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

    async def committed(
        self, group: str, partitions: list[TopicPartition]
    ) -> dict[TopicPartition, OffsetAndMetadata]:
        """For every one of the partitions, with an offset of -1 where the group has none."""
        found = await self.list_consumer_group_offsets(group, partitions=partitions)
        # aiokafka drops the error of a coordinator that is loading or has moved, and returns none.
        if set(partitions) - found.keys():
            raise GroupLoadInProgressError(f"the offsets of {group} cannot be read yet")
        return {partition: found[partition] for partition in partitions}

    async def _metadata(self, topics: Iterable[str]) -> Any:
        """`describe_topics` would create those that it names, on a broker that allows it.

        Given no names it lists the whole cluster, and parsing a large one holds up the event loop.
        """
        request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
        return (await self._send_request(request)).to_object()
