"""This module polls the event index, with one query for all of a replica's streams."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import bindparam, func, select

from shunter.core.ledger_entry import Key
from shunter.ledger.index_database import IndexUnavailable
from shunter.ledger.store import Ledger
from shunter.ledger.tables import events
from shunter.system.batch_isolation import isolate_failures

_PAUSE_SECONDS = 0.05
# After each query, the poller pauses for this many times as long as the query took. So with many
# streams it keeps the ledger busy for only a tenth of the time.
_PAUSE_FACTOR = 9
_LONGEST_SECONDS = 1
_BATCH = 5000
_HEADS = (
    select(events.c.tenant, events.c.request_id, func.max(events.c.last))
    .where(events.c.prefix == bindparam("prefix"))
    .where(events.c.request_id.in_(bindparam("ids", expanding=True)))
    .group_by(events.c.tenant, events.c.request_id)
)


class EventPoller:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._wanted: dict[Callable[[], None], Key] = {}
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def watch(self, key: Key, wake: Callable[[], None]) -> Iterator[None]:
        """Call `wake` whenever the request has new events, until the block ends. It
        must not block.
        """
        self._wanted[wake] = key
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._poll())
        try:
            yield
        finally:
            del self._wanted[wake]

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _poll(self) -> None:
        before: dict[Key, int] = {}
        while self._wanted:
            began, heads = time.monotonic(), dict[Key, int]()
            ids = [request_id for _, request_id in set(self._wanted.values())]
            for start in range(0, len(ids), _BATCH):
                # An id that the database refuses has no events, and must not silence the others.
                found, _ = await isolate_failures(ids[start : start + _BATCH], self._heads)
                for part in found:
                    heads |= part
            for wake, key in self._wanted.items():
                if heads.get(key) != before.get(key):
                    wake()
            before, took = heads, time.monotonic() - began
            await asyncio.sleep(min(max(_PAUSE_SECONDS, _PAUSE_FACTOR * took), _LONGEST_SECONDS))

    async def _heads(self, ids: Sequence[str]) -> dict[Key, int]:
        """Return the position of each request's latest event."""
        given = {"prefix": self._ledger.prefix, "ids": ids}
        try:
            rows = await self._ledger.index_database.read(lambda c: c.execute(_HEADS, given).all())
        except IndexUnavailable:  # Streams go on with results alone.
            return {}
        return {(tenant, request_id): last for tenant, request_id, last in rows}
