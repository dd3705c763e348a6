"""Creating Kafka's topics from the manifest, and checking those that exist."""

import asyncio
from collections.abc import Sequence

from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, TopicAuthorizationFailedError, for_code

from shunter.bus.kafka_admin import Admin
from shunter.contracts import limits
from shunter.contracts.topics import Topic
from shunter.errors import ShunterError


async def create(
    admin: Admin, topics: Sequence[Topic], prefix: str, partitions: int | None
) -> list[str]:
    wanted = {prefix + topic.name: topic for topic in topics}
    existing = await admin.partitions(wanted)
    missing = {name: topic for name, topic in wanted.items() if name not in existing}
    if not missing:
        return []
    replicas = min(3, await admin.brokers())
    in_sync = {"min.insync.replicas": "2"} if replicas == 3 else {}
    response = await admin.create_topics(
        [
            NewTopic(
                name,
                topic.partitions if topic.compacted else partitions or topic.partitions,
                replicas,
                topic_configs=topic.config | in_sync,
            )
            for name, topic in missing.items()
        ]
    )
    # Errors come back in the response; none is raised.
    for name, code, *message in response.topic_errors:
        if code and code != TopicAlreadyExistsError.errno:
            error = for_code(code)
            if error.retriable:
                raise error(name)
            if error is TopicAuthorizationFailedError:
                raise ShunterError(
                    f"This Kafka user sees no topic {name}, and may not create it. As the "
                    "operator, run `shunter topics apply CATALOG` and grant topics/acls.yaml."
                )
            raise ShunterError(
                f"Kafka would not create {name}: {error.__name__} {message[0] or ''}"
            )
    while missing.keys() - await admin.partitions(missing):
        await asyncio.sleep(0.1)
    return list(missing)


async def compare(admin: Admin, topics: Sequence[Topic], prefix: str) -> list[str]:
    wanted = {prefix + topic.name: topic for topic in topics}
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in wanted]
    problems = []
    for response in await admin.describe_configs(resources):
        for code, _, _, name, entries in response.resources:
            if code:
                raise for_code(code)(name)
            found = {entry[0]: entry[1] for entry in entries}
            policy, topic = found["cleanup.policy"], wanted[name]
            expected = topic.config["cleanup.policy"]
            if ("compact" in policy) != topic.compacted or (
                "delete" in policy and not topic.retention
            ):
                problems.append(f"{name}: cleanup.policy is {policy}; set it to {expected}")
            if int(found["max.message.bytes"]) < limits.RECORD_BYTES + 1000:
                problems.append(
                    f"{name}: max.message.bytes is {found['max.message.bytes']}; "
                    "set it to Kafka's default of 1048588 or more"
                )
    return problems
