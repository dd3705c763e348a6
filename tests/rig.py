"""Real services in the test's own process, on either bus."""

import asyncio
import inspect
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from shunter import Client, Shunter
from shunter.contracts import topics
from shunter.contracts.codec import dumps, parse
from shunter.core.message import Message
from shunter.server.connections import connect
from shunter.server.lifecycle import running
from shunter.server.roles import Roles
from shunter.server.settings import Settings


def quick_app(catalog=None, **policy):
    """An app with no model to load and no long backoff."""
    return Shunter(catalog, **{"encoder": "none", "backoff": "20ms"} | policy)


async def until(condition):
    """Wait for something to become true, and return it. The limit only ends a failing test."""
    async with asyncio.timeout(60):
        while True:
            found = condition()
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(0.02)


class Rig:
    def __init__(self, settings, stack):
        self.settings = settings
        self._stack = stack
        self.bus = self.ledger = self.client = None

    async def open(self):
        to = await self._stack.enter_async_context(connect(self.settings, waits=True))
        self.bus, self.ledger = to.bus, to.ledger
        await self.bus.ensure(topics.FIXED)
        self.client = await self.another_client()

    async def another_client(self):
        where = self.settings
        client = Client(
            where.kafka, ledger=where.ledger, prefix=where.prefix, event_index=where.event_index
        )
        return await self._stack.enter_async_context(client)

    @asynccontextmanager
    async def node(self, app, only=None):
        """A process's worth of services, stopped without draining when the block ends."""
        project = app._project()
        async with running(project, self.settings, Roles.parse(only, project.catalog)) as node:
            yield node
            assert not node.tasks.broken.done(), repr(node.tasks.broken.result())

    async def serve(self, app, only=None):
        return await self._stack.enter_async_context(self.node(app, only))

    async def publish(self, topic, value, key=None):
        value = dumps(value) if isinstance(value, dict) else value
        await self.bus.publish([Message(topic, key, value)])

    async def records(self, topic):
        reader = await self.bus.read(topic, from_start=True)
        try:
            return [parse(delivery.value) async for delivery in reader.backlog()]
        finally:
            await reader.close()

    async def entry(self, request_id, tenant="default"):
        return (await self.ledger.read([(tenant, request_id)])).get((tenant, request_id))

    async def reaches(self, request_id, state):
        async def there():
            entry = await self.entry(request_id)
            return entry if entry and entry.branch.state == state else None

        return await until(there)

    async def awaits_a_slot(self, request_id, attempt=1):
        """Return once the task is on its topic or is held. A full worker soon holds it."""

        async def there():
            entry = await self.entry(request_id)
            waits = entry and (entry.branch.state == "queued" or entry.branch.is_held)
            return waits and entry.packet.step.attempt == attempt

        await until(there)

    async def finals(self, request_id):
        """The different final results that were published."""
        results = await self.records("results")
        return list(
            {dumps(r): r for r in results if r["request_id"] == request_id and r["final"]}.values()
        )


@pytest.fixture(params=["embedded", "kafka"])
def settings(request, tmp_path, prefix):
    """The embedded bus on SQLite, then Kafka with PostgreSQL."""
    if request.param == "embedded":
        return Settings(ledger=f"sqlite:///{tmp_path}/ledger.db", prefix=prefix)
    kafka, postgres = request.getfixturevalue("kafka"), request.getfixturevalue("postgres")
    return Settings(kafka=kafka, ledger=postgres, prefix=prefix, partitions=1)


@pytest.fixture
async def rig(settings):
    async with AsyncExitStack() as stack:
        rig = Rig(settings, stack)
        await rig.open()
        yield rig


embedded_only = pytest.mark.parametrize("settings", ["embedded"], indirect=True)
kafka_only = pytest.mark.parametrize("settings", ["kafka"], indirect=True)
