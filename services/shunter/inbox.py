"""A client's one reader of results and dead letters, shared by all that it waits for."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from shunter.bus.interface import Bus, Reader
from shunter.bus.letters import CRASHED
from shunter.bus.loop import BATCH, POLL_SECONDS
from shunter.bus.message import Message
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.result import Result
from shunter.errors import Refused
from shunter.ledger.entry import Key

News = asyncio.Queue[Result | DeadLetter | Exception | None]
"""None only wakes its reader."""

# How long a cancel that overtook its request waits for the request to arrive and be cancelled.
_OVERTAKEN_SECONDS = 5


class Inbox:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watchers: defaultdict[Key, list[News]] = defaultdict(list)
        self._readers: dict[str, tuple[Reader, asyncio.Task[None]]] = {}
        self._opening = asyncio.Lock()

    @asynccontextmanager
    async def watch(self, key: Key) -> AsyncIterator[News]:
        """Everything published about a request from the start of the block on."""
        async with self._opening:
            for topic, kind in ((topics.RESULTS, Result), (topics.DEAD_LETTERS, DeadLetter)):
                if topic.name not in self._readers:
                    reader = await self._bus.read(topic.name, from_start=False)
                    self._readers[topic.name] = (
                        reader,
                        asyncio.create_task(self._follow(topic.name, reader, kind)),
                    )
        news: News = asyncio.Queue()
        self._watchers[key].append(news)
        try:
            yield news
        finally:
            self._watchers[key].remove(news)
            if not self._watchers[key]:
                del self._watchers[key]

    async def _follow(
        self, topic: str, reader: Reader, kind: type[Result] | type[DeadLetter]
    ) -> None:
        try:
            while True:
                deliveries = await reader.poll(BATCH, POLL_SECONDS)
                # Most are about requests that were sent elsewhere, and are not worth decoding.
                watched = {request_id for _, request_id in self._watchers}
                for delivery in (d for d in deliveries if d.key in watched):
                    with suppress(Unreadable):
                        record: Result | DeadLetter = decode(kind, delivery.value)
                        for news in self._watchers.get(
                            (record.tenant or "", record.request_id or ""), ()
                        ):
                            news.put_nowait(record)
        except Exception as error:
            del self._readers[topic]
            self.wake_all(error)
            await reader.close()

    def wake_all(self, error: Exception | None = None) -> None:
        for watchers in self._watchers.values():
            for news in watchers:
                news.put_nowait(error)

    async def close(self) -> None:
        for reader, task in list(self._readers.values()):
            task.cancel()
            await asyncio.wait([task])
            await reader.close()


async def next_result(news: News, sent: Message | None, wanted: Callable[[Result], bool]) -> Result:
    """The first result that is wanted. Raises `Refused` if what was sent is dead-lettered."""
    refusal = None
    while True:
        try:
            async with asyncio.timeout(_OVERTAKEN_SECONDS if refusal else None):
                item = await news.get()
        except TimeoutError:
            raise Refused(refusal) from None
        if isinstance(item, Exception):
            raise item
        if isinstance(item, Result):
            if wanted(item):
                return item
        elif (
            sent
            and item is not None
            and item.original == sent.value
            and (item.cause, item.service) != (CRASHED, "router")
        ):
            refusal = item.detail
            if item.cause != "cancelled_early":
                raise Refused(refusal)
