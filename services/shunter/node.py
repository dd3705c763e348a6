"""One process: its services wired to their topics, from start-up to a drained stop."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import datetime
from typing import Any

from shunter import joining
from shunter.bus.interface import Reader as Tail
from shunter.bus.loop import BATCH, POLL_SECONDS, Loop, Service
from shunter.bus.message import Delivery, Message
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.heartbeat import Heartbeat
from shunter.errors import ShunterError
from shunter.fallback.service import Fallback
from shunter.host import Host
from shunter.index.service import Indexer
from shunter.keeper.retention import keep_forgetting
from shunter.keeper.service import Commands, Outcomes, ReviewHook
from shunter.keeper.sweeper import Sweeper
from shunter.ledger import drains
from shunter.roles import Roles
from shunter.router.reading import Reader
from shunter.router.service import Intake, Rerouting
from shunter.router.sources import Sources
from shunter.validator.service import Validation
from shunter.worker.crew import Crew
from shunter.worker.service import Worker
from shunter.worker.watching import watch_remote_agents

log = logging.getLogger(__name__)

# After an outage, a consumer group first waits out the sessions of members that died in it.
_REGROUP_SECONDS = 30
_FAREWELL_SECONDS = 5
_STRIKE_OFF_SECONDS = 0.5

Fit = Callable[[Catalog], tuple[Reader, str]]


class Node:
    def __init__(self, host: Host, roles: Roles, fit: Fit, *, alone: bool) -> None:
        """A node that is `alone` has no replicas to agree with, so its own catalog is in force."""
        self.host = host
        self.roles = roles
        self._alone = alone
        self._fit = fit
        self._crew = Crew(host)
        self.sources = Sources(host, lambda: self._reader, self._notice)
        self.loops: dict[str, Loop[Any]] = {}
        self._workers: dict[str, Worker] = {}
        self._retired: dict[str, Worker] = {}
        self._chores: list[asyncio.Task[None]] = []
        self._tails: list[Tail] = []
        self._encoder: tuple[str, str] | None = None
        self._ledger: str | None = None
        self._reader: Reader
        self._switching = asyncio.Lock()
        self.serving = False
        self.reached: dict[str, datetime] = {}
        """When the bus last answered, and the ledger if these roles use it."""
        self.broken: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        """Set if a part of the node has died, which only a restart mends."""

    async def start(self) -> None:
        host, services = self.host, self.roles.services
        await host.bus.ensure(topics.needed_by(host.catalog))
        catalogs = await self._open(topics.CATALOG.name)
        heartbeats = await self._open(topics.WORKERS.name)
        self._hear([delivery async for delivery in heartbeats.backlog()])

        async def listen() -> None:
            self._hear(await heartbeats.poll(BATCH, POLL_SECONDS))

        published = joining.last_good_catalog([delivery async for delivery in catalogs.backlog()])
        await self._prepare(
            await joining.catalog_in_force(host, published, listen, alone=self._alone)
        )
        self._hear(await heartbeats.poll(100 * BATCH, 0))  # fitting may have taken minutes
        # Every role takes the seal's key from the ledger, so all must have the same one.
        self._ledger = await host.ledger.identity(f"{host.name} at {host.clock():%F %T}")
        if self.roles.need_ledger:
            await self._read_drains()
        self.serving = True
        await joining.check_replicas(host, self._heartbeat(), listen)

        self.chore(self._keep_striking_off())
        wanted: list[Service[Any]] = []
        if "keeper" in services:
            wanted += [Outcomes(host), Commands(host), Indexer(host)]
            self.chore(Sweeper(host, 0 if self._alone else _REGROUP_SECONDS).run())
            self.chore(keep_forgetting(host))
        if "fallback" in services:
            wanted.append(Fallback(host))
        if "validator" in services:
            wanted.append(Validation(host))
        if "worker" in services:
            self.chore(self._crew.hand_in())
            self.chore(self._crew.renew())
            self.chore(watch_remote_agents(host, lambda: self.roles.agents(host.catalog)))
        await asyncio.gather(self._follow_catalog(), *map(self._serve, wanted))
        # The router comes last, so that its first decision already knows of this node's workers.
        await self._beat()
        await listen()
        if "router" in services:
            reader = lambda: self._reader  # noqa: E731
            await asyncio.gather(
                self._serve(Intake(host, reader)), self._serve(Rerouting(host, reader))
            )
        await self._follow_sources()
        self.chore(self._keep_beating())
        self.chore(self._keep_hearing(heartbeats))
        self.chore(self._keep_switching(catalogs))
        if "ledger" in self.reached:
            self.chore(self._keep_following_drains())

    async def drain(self) -> None:
        """Take nothing new, let running agents finish, and hand their reports in."""
        async with self._switching:
            self.serving = False
            await self.sources.stop()
            await self._stop_loops(
                [topics.REQUESTS.name, *(w.topic for w in self._workers.values())]
            )
            self._retired |= self._workers
            self._workers.clear()
        with suppress(TimeoutError):  # with the bus away, silence says the same
            async with asyncio.timeout(_FAREWELL_SECONDS):
                await self._beat()
        while working := {task for worker in self._retired.values() for task in worker.working}:
            await asyncio.wait(working)
        await self._crew.drain()
        # In the order that packets flow, so that what these agents reported is settled here too.
        for topic in (topics.REPORTS, topics.FAILURES, topics.ROUTING, topics.OUTCOMES):
            if topic.name in self.loops:
                await self.loops.pop(topic.name).stop(linger=bool(self._retired))
        await self._stop_loops([name for name in self.loops if name != topics.EVENTS.name])
        await self._let_index_catch_up()
        if topics.EVENTS.name in self.loops:
            await self.loops.pop(topics.EVENTS.name).stop(linger=True)
        await self.host.strike_off()

    async def close(self) -> None:
        """Stop at once. Whatever was in hand is delivered again, or found by the sweep."""
        others = [loop.task for name, loop in self.loops.items() if name != topics.EVENTS.name]
        try:
            await _cancel([*self._chores, *self._crew.tasks, *others])
            await self._let_index_catch_up()
        finally:
            await _cancel([loop.task for loop in self.loops.values()])
        await self.sources.stop()
        await asyncio.gather(self._stop_loops(list(self.loops)), *(t.close() for t in self._tails))

    async def _let_index_catch_up(self) -> None:
        """With no replica to go on, the index would lack the last events until the next start."""
        indexer = self.loops.get(topics.EVENTS.name)
        if indexer is None or not self._alone:
            return
        # At the interpreter's exit, SQLite's thread takes no more work.
        with suppress(TimeoutError, RuntimeError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                await self.host.strike_off()
                while not indexer.task.done() and (
                    await indexer.subscription.behind() or indexer.serving
                ):
                    await asyncio.sleep(0.01)

    async def _prepare(self, catalog: Catalog) -> None:
        """Fit first, so that the old catalog serves until the new one can."""
        if "router" in self.roles.services:
            self._reader, weights = await asyncio.to_thread(self._fit, catalog)
            self._encoder = (catalog.policy.encoder_name, weights)
        self.host.catalog = catalog

    async def _follow_catalog(self) -> None:
        """Run the consumers that the catalog in force calls for, less those of drained agents."""
        host = self.host
        agents = [a for a in self.roles.agents(host.catalog) if a not in host.fleet.drained]
        gone = [self._workers.pop(name) for name in list(self._workers) if name not in agents]
        self._retired |= {worker.agent: worker for worker in gone}
        await self._stop_loops([worker.topic for worker in gone])
        # One that comes back has its old worker, whose running tasks still take up its slots.
        new = {
            name: self._retired.pop(name)
            if name in self._retired
            else Worker(host, name, self._crew)
            for name in agents
            if name not in self._workers
        }
        wanted: list[Service[Any]] = [*new.values()]
        hooked = "keeper" in self.roles.services and host.catalog.policy.on_review
        if hooked and topics.RESULTS.name not in self.loops:
            wanted.append(ReviewHook(host))
        await asyncio.gather(*map(self._serve, wanted))
        self._workers |= new

    async def _follow_sources(self) -> None:
        if "router" in self.roles.services and not self._alone:  # they are Kafka's topics
            await self.sources.follow()

    async def _keep_switching(self, catalogs: Tail) -> None:
        while True:
            catalog = joining.last_good_catalog(await catalogs.poll(BATCH, 60))
            if catalog is None or catalog.version == self.host.catalog.version:
                continue
            async with self._switching:
                if not self.serving:
                    return
                try:
                    await self._prepare(catalog)
                except ShunterError as error:
                    log.error("The catalog %s cannot be used here: %s", catalog.version, error)
                    continue
                await self._follow_catalog()
                await self._follow_sources()
                log.info("The catalog %s is in force", catalog.version)

    async def _read_drains(self) -> bool:
        """Returns whether they have changed."""
        fleet, before = self.host.fleet, self.host.fleet.drained
        fleet.drained = frozenset(await drains.drained(self.host.ledger))
        self.reached["ledger"] = self.host.clock()
        return fleet.drained != before

    async def _keep_following_drains(self) -> None:
        while True:
            await asyncio.sleep(1)
            if await self._read_drains():
                log.info("Drained agents: %s", ", ".join(sorted(self.host.fleet.drained)) or "none")
                async with self._switching:
                    if self.serving:
                        await self._follow_catalog()

    async def _keep_striking_off(self) -> None:
        while True:
            await asyncio.sleep(_STRIKE_OFF_SECONDS)
            await self.host.strike_off()

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(min(1, self.host.catalog.policy.lease / 8))
            await self._beat()

    async def _beat(self) -> None:
        await self.host.bus.publish([Message.of(self._heartbeat())])
        self.reached["bus"] = self.host.clock()

    def _heartbeat(self) -> Heartbeat:
        host, now = self.host, self.host.clock()
        return Heartbeat(
            process=host.name,
            at=now,
            roles=list(self.roles.services) if self.serving else [],
            ledger=self._ledger if self.serving else None,
            encoder=self._encoder if self.serving else None,
            agents={name: worker.load() for name, worker in self._workers.items()},
            finishing={name: len(w.working) for name, w in self._retired.items() if w.working},
            tallies=host.scoreboard.tallies(host.catalog.policy, now),
        )

    async def _keep_hearing(self, heartbeats: Tail) -> None:
        while True:
            self._hear(await heartbeats.poll(BATCH, 60))

    def _hear(self, deliveries: list[Delivery]) -> None:
        for beat in joining.heartbeats_in(deliveries, self.host.clock()):
            self.host.fleet.hear(beat, self.host.catalog.policy, self.host.clock())

    async def _open(self, topic: str) -> Tail:
        self._tails.append(await self.host.bus.read(topic, from_start=True))
        return self._tails[-1]

    async def _serve(self, service: Service[Any]) -> None:
        loop = Loop(service, await self.host.bus.subscribe(service.topic, service.group))
        self.loops[service.topic] = loop
        loop.task.add_done_callback(self._notice)

    async def _stop_loops(self, names: list[str]) -> None:
        await asyncio.gather(*(self.loops.pop(name).stop() for name in names if name in self.loops))

    def chore(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` until the node closes. If it raises, the node is broken."""
        self._chores.append(asyncio.create_task(work))
        self._chores[-1].add_done_callback(self._notice)

    def _notice(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.broken.done():
            self.broken.set_result(error)


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
