"""Each test shows the fault in aiokafka that one workaround exists for.

If one fails after an upgrade, remove the workaround that it names. Where a test uses a plain client
beside the bus's own, it also shows that the workaround leaves other clients in the process alone.
"""

import asyncio
import inspect
import logging
from contextlib import asynccontextmanager

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.client import AIOKafkaClient
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import GroupLoadInProgressError, KafkaConnectionError, RebalanceInProgressError
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest, OffsetFetchResponse_v3
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.group import JoinGroupRequest
from aiokafka.protocol.metadata import MetadataRequest

from shunter import ShunterError
from shunter.bus.interface import Position
from shunter.bus.kafka import workarounds
from tests.bus.test_buses import member, numbered, take
from tests.bus.test_header_names import send_batch
from tests.rig import kafka_only, until

pytestmark = kafka_only


def plain_consumer(rig, **options):
    return AIOKafkaConsumer(
        rig.settings.prefix + "requests",
        bootstrap_servers=rig.settings.kafka,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        **options,
    )


@asynccontextmanager
async def plain_admin(rig):
    admin = AIOKafkaAdminClient(bootstrap_servers=rig.settings.kafka)
    await admin.start()
    try:
        yield admin
    finally:
        await admin.close()


@pytest.fixture
def intercept(monkeypatch):
    """Show `answer` each request of one kind. The broker gets those for which it returns None."""
    send = AIOKafkaClient.send

    def install(kind, answer):
        async def intercepted(client, node, request, **how):
            response = answer(request) if isinstance(request, kind) else None
            return await send(client, node, request, **how) if response is None else response

        monkeypatch.setattr(AIOKafkaClient, "send", intercepted)

    return install


def still_loading():
    return OffsetFetchResponse_v3(0, [], GroupLoadInProgressError.errno)


async def test_raise_offset_fetch_errors_is_needed(rig, intercept):
    await rig.bus.publish(numbered(range(2)))
    async with member(rig) as first:
        await take(first, 2)
        await first.commit({0: Position(1)})
    errors = [still_loading()]
    intercept(OffsetFetchRequest, lambda _: errors.pop() if errors else None)
    async with member(rig) as ours:
        assert (await take(ours, 1))[0].offset == 1
    assert not errors
    errors.append(still_loading())
    async with plain_consumer(rig, group_id=rig.settings.prefix + "g") as plain:
        assert (await plain.getone()).offset == 0


async def test_the_check_in_admin_committed_is_needed(rig, intercept):
    intercept(OffsetFetchRequest, lambda _: still_loading())
    partitions = [TopicPartition(rig.settings.prefix + "requests", 0)]
    async with member(rig), plain_admin(rig) as admin:
        group = rig.settings.prefix + "g"
        assert await admin.list_consumer_group_offsets(group, partitions=partitions) == {}


async def test_accept_any_header_name_is_needed(rig):
    await send_batch(rig, "requests", [b"{}", b"{}"])
    await (await rig.bus.read("requests", from_start=True)).close()
    async with plain_consumer(rig) as plain:
        with pytest.raises(UnicodeDecodeError):
            await plain.getmany(timeout_ms=60_000)


async def test_read_metadata_is_needed(rig, intercept):
    async with plain_admin(rig) as admin:
        intercept(MetadataRequest, (sent := []).append)
        await admin.describe_topics([name := rig.settings.prefix + "requests"])
    [request] = [request for request in sent if request._topics == [name]]
    assert request._allow_auto_topic_creation is not False
    assert list(inspect.signature(admin.describe_topics).parameters) == ["topics"]


async def test_set_fetch_wait_is_needed(rig):
    async with plain_consumer(rig, fetch_max_wait_ms=123) as plain:
        await plain.getmany(timeout_ms=10)
        assert (plain._fetcher._fetch_max_wait_ms, plain._fetcher._fetcher_timeout) == (123, 0.2)
    public = [name for name in dir(plain) if not name.startswith("_")]
    arguments = inspect.signature(plain.getmany).parameters
    assert [name for name in (*public, *arguments) if "wait" in name] == []


async def test_stop_is_needed(rig, intercept):
    failed = asyncio.Event()

    def fail(_):
        failed.set()
        raise KafkaConnectionError

    async def backing_off():
        failed.clear()
        consumer = plain_consumer(rig, retry_backoff_ms=1000)
        await consumer.start()
        await failed.wait()
        return consumer

    intercept(FetchRequest, fail)
    plain = await backing_off()
    with pytest.raises(asyncio.CancelledError):
        await plain.stop()
    ours = await backing_off()
    await workarounds.stop(ours)
    for consumer in (plain, ours):
        await consumer._client.close()


async def test_the_log_filter_is_needed(rig, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, "aiokafka.conn")
    monkeypatch.delitem(rig.bus._options._values, "compression.type")  # or no search would find it
    await rig.bus.publish(numbered(["a caller's secret"]))
    assert "secret" not in caplog.text
    monkeypatch.setattr(logging.getLogger("aiokafka.conn"), "filters", [])
    async with plain_consumer(rig) as plain:
        await plain.getone()
    assert "secret" in caplog.text


async def test_consumer_has_died_is_needed(rig, monkeypatch):
    def fail(*_):
        raise RuntimeError("a fault in the client")

    subscription = await rig.bus.subscribe("requests", "dying")
    monkeypatch.setattr(GroupCoordinator, "ensure_coordinator_known", fail)
    subscription._consumer._coordinator.request_rejoin()
    with pytest.raises(ShunterError, match="has died"):
        await until(lambda: subscription.poll(1, 0.1))
    await subscription.close()


async def test_commit_is_needed(rig, intercept):
    async with plain_consumer(rig, group_id=rig.settings.prefix + "plain") as consumer:
        offsets, commits, sent = dict.fromkeys(consumer.assignment(), 0), [], []

        def commit_while_joining(request):
            if isinstance(request, OffsetCommitRequest):
                sent.append(request)
            elif not commits:
                commits.append(asyncio.create_task(workarounds.commit(consumer, offsets)))
                commits.append(asyncio.create_task(consumer.commit(offsets)))

        intercept((JoinGroupRequest, OffsetCommitRequest), commit_while_joining)
        consumer._coordinator.request_rejoin()
        await until(lambda: commits)
        ours, _ = await asyncio.gather(*commits, return_exceptions=True)

    assert isinstance(ours, RebalanceInProgressError)
    assert len(sent) == 1  # Only the plain commit went out, with a generation that was ending.
