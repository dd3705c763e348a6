"""A node runs the services of one process, from start-up to a drained stop.

It knows no role by name. It starts what each service declares, and keeps that in step with the
catalog in force and with the agents that operators have drained.
"""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Any

from shunter.bus.interface import History, TopicReader
from shunter.catalog.code_loader import CodeLoader
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.heartbeat import Heartbeat
from shunter.core.last_release import OWN_REVISION
from shunter.errors import ShunterError
from shunter.ledger import drained_agents
from shunter.router.service import Fit
from shunter.runtime import timekeeping
from shunter.runtime.background_tasks import BackgroundTasks, cancel_and_wait
from shunter.runtime.consumer import BATCH, Consumer
from shunter.runtime.consumer_loop import ConsumerLoop
from shunter.runtime.heartbeats import Heartbeats
from shunter.runtime.ledger_gate import LedgerGate
from shunter.runtime.outbox import Outbox
from shunter.runtime.service import Service
from shunter.server import startup
from shunter.server.encryption import KeyFollower
from shunter.server.roles import ROLES, Roles
from shunter.server.upgrade import UpgradeWatch
from shunter.server.wiring import services_for
from shunter.system.batch_isolation import describe_failure
from shunter.system.progress import one_round

log = logging.getLogger(__name__)

_FAREWELL_SECONDS = 5
_EVENTS = topics.EVENTS.name


class Node:
    def __init__(
        self, outbox: Outbox, code: CodeLoader, roles: Roles, fit: Fit, *, alone: bool
    ) -> None:
        """A node that is `alone` has no replicas to agree with, so its own catalog is in force."""
        self.outbox, self.roles, self._alone = outbox, roles, alone
        self.view, self.bus, self.ledger = outbox.view, outbox.bus, outbox.ledger
        if isinstance(self.bus, History):
            outbox.gate = LedgerGate(self.bus, self.ledger, roles.services)
        self._upgrade = UpgradeWatch(self.view, self.bus, self.ledger)
        self.code, self.tasks = code, BackgroundTasks()
        self.services = services_for(roles, outbox, code, self.tasks, fit, alone)
        self.loops: dict[str, ConsumerLoop[Any]] = {}
        """The running consumers, by topic."""
        self.serving = False
        self.reached: dict[str, datetime] = {}
        """When the `bus` last answered, and the `ledger` if these roles use it."""
        self._readers: list[TopicReader] = []
        self._ledger_identity: str | None = None
        self._switching = asyncio.Lock()

    async def start(self) -> None:
        view, services = self.view, self.services.values()
        self.tasks.start(timekeeping.keep_time(view))
        await self.bus.ensure(topics.needed_by(view.catalog))
        catalogs, beats = await self._read(topics.CATALOG), await self._read(topics.WORKERS)
        self._heartbeats = heartbeats = Heartbeats(
            view, self.bus, beats, self._heartbeat, self.reached, self._hear
        )
        heartbeats.hear([delivery async for delivery in beats.backlog()])
        published = startup.last_good_catalog([delivery async for delivery in catalogs.backlog()])
        if view.fleet.upgrading and self._alone and set(ROLES) <= set(self.roles.services):
            await self._upgrade.try_to_finish()  # This process is the whole deployment.
        in_force = startup.catalog_in_force(heartbeats, self.ledger, published, alone=self._alone)
        await self._adopt(await in_force)
        await heartbeats.listen(0, 100 * BATCH)  # Fitting a classifier may have taken minutes.
        await startup.check_index(self.ledger, self.roles.services)
        # Every role takes the signing key from the ledger, so all must have the same ledger.
        first_user = f"{view.process} at {view.clock():%F %T}"
        self._ledger_identity = await self.ledger.identity(first_user)
        if self.roles.need_ledger:
            await self._read_drains()
        self.serving = True
        await startup.check_replicas(heartbeats)
        if self.ledger.database.keys.given:
            await (follower := KeyFollower(view, self.bus, self.ledger)).try_to_begin()
            self.tasks.start(follower.follow())
        if gate := self.outbox.gate:
            await gate.install()
            self.tasks.start(gate.watch())

        self.tasks.start(self.outbox.acknowledge_periodically())
        self.tasks.start(*(work for service in services for work in service.background_tasks()))
        await self._run_consumers([service for service in services if not service.starts_last])
        await heartbeats.send()
        await heartbeats.listen()
        await self._run_consumers(services)
        self.tasks.start(heartbeats.keep_sending(), heartbeats.keep_listening())
        self.tasks.start(self._follow_catalogs(catalogs))
        if view.fleet.upgrading:
            self.tasks.start(self._upgrade.follow(finishes="keeper" in self.roles.services))
        if self.roles.need_ledger:
            self.tasks.start(self._follow_drains())

    async def drain(self) -> None:
        """Take no new work, let running agents finish, and settle what they report."""
        if self.outbox.gate and self.outbox.gate.is_behind:
            return  # Nothing can be settled, and the recovery gets it all moving again.
        async with self._switching:
            self.serving = False
            await self._stop([t for t, loop in self.loops.items() if loop.consumer.takes_new_work])
        with suppress(TimeoutError):  # If the bus is away, this node's silence says the same.
            async with asyncio.timeout(_FAREWELL_SECONDS):
                await self._heartbeats.send()
        await asyncio.gather(*(service.drain() for service in self.services.values()))
        # In the order that packets flow, so that what these agents reported is settled here too.
        for topic in (topics.REPORTS, topics.FAILURES, topics.ROUTING, topics.OUTCOMES):
            await self._stop([topic.name], linger=bool(self.roles.agents(self.view.catalog)))
        await self._stop([topic for topic in self.loops if topic != _EVENTS])
        await self._let_index_catch_up()
        await self._stop_indexer()
        await self.outbox.acknowledge()
        if self.outbox.gate:
            await self.outbox.gate.check_before_stopping()

    async def close(self) -> None:
        """Stop at once. Whatever was in hand is delivered again, or found by the sweep."""
        others = [loop.task for topic, loop in self.loops.items() if topic != _EVENTS]
        try:
            await cancel_and_wait([*self.tasks.running, *others])
            await self._let_index_catch_up()
        finally:
            await cancel_and_wait(loop.task for loop in self.loops.values())
        for service in self.services.values():
            await service.close()
        await asyncio.gather(self._stop(list(self.loops)), *(r.close() for r in self._readers))

    async def _stop_indexer(self) -> None:
        """Do not wait for an index database that is away. The events stay on their topic."""
        is_apart = self.ledger.index_database.is_apart
        with suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS if is_apart else None):
                await self._stop([_EVENTS], linger=not is_apart)

    async def _let_index_catch_up(self) -> None:
        """Index the last events. With no replica to do it, they would wait for the next start."""
        indexer = self.loops.get(_EVENTS)
        if self._alone and indexer and not self.ledger.index_database.is_away:
            # At the interpreter's exit, SQLite's thread takes no more work and raises RuntimeError.
            with suppress(TimeoutError, RuntimeError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    await self.outbox.acknowledge()
                    await indexer.catch_up()

    async def _adopt(self, catalog: Catalog) -> None:
        await self._upgrade.admit(catalog)
        for service in self.services.values():
            await service.prepare(catalog)
        self.view.catalog = catalog

    async def _run_consumers(self, services: Collection[Service]) -> None:
        """Start the consumers that these services declare, and stop all others."""
        wanted = {c.name: c for service in services for c in service.consumers()}
        await self._stop([topic for topic in self.loops if topic not in wanted])
        await asyncio.gather(*(self._run(c) for t, c in wanted.items() if t not in self.loops))
        for service in services:
            await service.follow_catalog()

    async def _run(self, consumer: Consumer[Any]) -> None:
        loop = self.loops[consumer.name] = await ConsumerLoop.join(consumer, self.outbox)
        loop.task.add_done_callback(self.tasks.check)
        self.outbox.shortcuts.add(consumer)

    async def _stop(self, names: list[str], *, linger: bool = False) -> None:
        loops = [self.loops.pop(topic) for topic in names if topic in self.loops]
        stops = [loop.stop(linger=linger) for loop in loops]
        await asyncio.gather(self.outbox.shortcuts.remove(names), *stops)

    async def _follow_catalogs(self, catalogs: TopicReader) -> None:
        """Put each newly published catalog in force, unless a service cannot use it."""
        while True:
            catalog = startup.last_good_catalog(await catalogs.poll(BATCH, 60))
            if catalog is None or catalog.version == self.view.catalog.version:
                continue
            async with self._switching:
                if not self.serving:
                    return
                try:
                    await self._adopt(catalog)
                except Exception as error:  # The catalog in force goes on serving.
                    plain = isinstance(error, ShunterError)
                    why = error if plain else describe_failure("fitting", error)
                    log.error("The catalog %s cannot be used here: %s", catalog.version, why)
                    continue
                await self._run_consumers(self.services.values())
                log.info("The catalog %s is in force", catalog.version)

    async def _follow_drains(self) -> None:
        while True:
            await asyncio.sleep(1)
            with one_round():
                changed = await self._read_drains()
            if changed:
                log.info("Drained agents: %s", ", ".join(sorted(self.view.fleet.drained)) or "none")
                async with self._switching:
                    if self.serving:
                        await self._run_consumers(self.services.values())

    async def _read_drains(self) -> bool:
        """Read which agents operators have drained, and return whether that has changed."""
        fleet, before = self.view.fleet, self.view.fleet.drained
        fleet.drained = frozenset(await drained_agents.drained(self.ledger))
        self.reached["ledger"] = self.view.clock()
        return fleet.drained != before

    def _hear(self, beat: Heartbeat) -> None:
        self._upgrade.hear(beat)
        for service in self.services.values():
            service.hear(beat)

    def _heartbeat(self) -> Heartbeat:
        view, now = self.view, self.view.clock()
        fields: dict[str, Any] = {
            "roles": list(self.roles.services),
            "ledger": self._ledger_identity,
            "revision": OWN_REVISION,
            "keys": list(self.ledger.database.keys.given),
        }
        fields |= {"clock_offset": timekeeping.wrong_offset(view)}
        for service in self.services.values():
            fields |= service.heartbeat_fields(self.loops)
        if not self.serving:
            fields |= {"roles": [], "ledger": None, "encoder": None}
        tallies = view.scoreboard.tallies(view.catalog.policy, now)
        return Heartbeat.model_validate(dict(fields, process=view.process, at=now, tallies=tallies))

    async def _read(self, topic: topics.Topic) -> TopicReader:
        self._readers.append(await self.bus.read(topic.name, from_start=True))
        return self._readers[-1]
