"""One query for all of a replica's streams, which says whose requests have new events."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import bindparam, func, select

from shunter.ledger.entry import Key
from shunter.ledger.store import Ledger
from shunter.ledger.tables import events

_PAUSE_SECONDS = 0.05
# With many streams it looks less often, so as to keep the ledger busy for a tenth of the time.
_REST = 9
_LONGEST_SECONDS = 1
_BATCH = 5000
_HEADS = (
    select(events.c.tenant, events.c.request_id, func.max(events.c.last))
    .where(events.c.prefix == bindparam("prefix"))
    .where(events.c.request_id.in_(bindparam("ids", expanding=True)))
    .group_by(events.c.tenant, events.c.request_id)
)


class Lookout:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._wanted: dict[Callable[[], None], Key] = {}
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def watch(self, key: Key, wake: Callable[[], None]) -> Iterator[None]:
        self._wanted[wake] = key
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._look())
        try:
            yield
        finally:
            del self._wanted[wake]

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _look(self) -> None:
        before: dict[Key, int] = {}
        while self._wanted:
            began, heads = time.monotonic(), dict[Key, int]()
            ids = [request_id for _, request_id in set(self._wanted.values())]
            for start in range(0, len(ids), _BATCH):
                heads |= await self._heads(ids[start : start + _BATCH])
            for wake, key in self._wanted.items():
                if heads.get(key) != before.get(key):
                    wake()
            before, took = heads, time.monotonic() - began
            await asyncio.sleep(min(max(_PAUSE_SECONDS, _REST * took), _LONGEST_SECONDS))

    async def _heads(self, ids: list[str]) -> dict[Key, int]:
        given = {"prefix": self._ledger.prefix, "ids": ids}
        rows = await self._ledger.database.read(lambda c: c.execute(_HEADS, given).all())
        return {(tenant, request_id): last for tenant, request_id, last in rows}
