"""Topics that exist already: requests are read from one, and replies are written to another.

A reply is a copy of a result, made by a consumer of `results` that commits only once the copy is
stored. So it has the result's promises, and a reply topic that is missing or forbidden holds up
nothing but its own replies.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from shunter.bus.loop import Loop, Service
from shunter.bus.message import Delivery, Message
from shunter.contracts import topics
from shunter.contracts.codec import decode, dumps
from shunter.contracts.result import Result
from shunter.contracts.source import Source
from shunter.host import Host
from shunter.ledger.store import Decided
from shunter.router.reading import Reader
from shunter.router.service import Intake
from shunter.router.upstream import Upstream

_FINISH_SECONDS = 5


class SourceIntake(Intake):
    def __init__(self, host: Host, reader: Callable[[], Reader], name: str, source: Source) -> None:
        super().__init__(host, reader)
        self.topic = topics.foreign(source.topic)
        self.upstream = Upstream(name, source)
        self._group = topics.source_group(name, source)

    @property
    def group(self) -> str:
        return self._group

    def wants(self, delivery: Delivery) -> bool:
        return self.upstream.wants(delivery)


class Replies(Service[Result]):
    role = "router"
    topic = topics.RESULTS.name

    def __init__(self, host: Host, name: str, reply_to: str) -> None:
        super().__init__(host)
        self._name = name
        self._reply_to = topics.foreign(reply_to)
        self._mark = b'"source":' + dumps(name)

    @property
    def group(self) -> str:
        return f"router.replies.{self._name}"

    def wants(self, delivery: Delivery) -> bool:
        return self._mark in (delivery.value or b"")  # which spares parsing everybody else's

    def parse(self, delivery: Delivery) -> Result:
        return decode(Result, delivery.value)

    async def decide(self, batch: Sequence[tuple[Delivery, Result]]) -> Decided:
        # Sent here, so that a reply too large for its topic is blamed alone. A repeat is harmless.
        await self.host.bus.publish(
            [
                Message(self._reply_to, d.key, d.value, d.traceparent, d.headers)
                for d, result in batch
                if result.source == self._name
            ]
        )
        return Decided([], [])


class Sources:
    """A router's consumers for the sources of the catalog in force."""

    def __init__(
        self,
        host: Host,
        reader: Callable[[], Reader],
        notice: Callable[[asyncio.Task[None]], None],
    ) -> None:
        """`notice` is given each task when it ends, in case it has raised."""
        self._host = host
        self._reader = reader
        self._notice = notice
        self._running: dict[str, tuple[Source, list[asyncio.Task[None]]]] = {}
        self.loops: dict[str, Loop[Any]] = {}
        """By group, those that have joined it."""

    async def follow(self) -> None:
        """It does not wait for a new source, whose topic may be missing."""
        wanted = self._host.catalog.sources
        await self._stop([n for n, (s, _) in self._running.items() if wanted.get(n) != s])
        for name, source in wanted.items():
            if name not in self._running:
                work = [self._take_in(SourceIntake(self._host, self._reader, name, source), source)]
                if source.reply_to:
                    work.append(self._serve(Replies(self._host, name, source.reply_to)))
                self._running[name] = (source, [asyncio.create_task(each) for each in work])
                for task in self._running[name][1]:
                    task.add_done_callback(self._notice)

    async def stop(self) -> None:
        await self._stop(list(self._running))

    async def _stop(self, names: list[str]) -> None:
        tasks = [task for name in names for task in self._running.pop(name)[1]]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _take_in(self, intake: SourceIntake, source: Source) -> None:
        # Publishing the catalog did this too, but Kafka forgets a group that was long idle.
        await self._host.bus.begin(intake.topic, intake.group, source.start)
        await self._serve(intake)

    async def _serve(self, service: Service[Any]) -> None:
        loop = Loop(service, await self._host.bus.subscribe(service.topic, service.group))
        self.loops[service.group] = loop
        try:
            await asyncio.shield(loop.task)
        finally:
            del self.loops[service.group]
            with suppress(TimeoutError):  # a batch of replies may be waiting for its topic
                async with asyncio.timeout(_FINISH_SECONDS):
                    await loop.stop()
