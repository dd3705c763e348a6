"""This module writes and queries the event index, which trails the `events` topic by a moment.

`tenant=None` always means every tenant.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select, tuple_, update

from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.event import Event
from shunter.core.ledger_entry import Key
from shunter.ledger.index.search import ORDER, Page, Search, after_token, page_token
from shunter.ledger.index.summary import PENDING, WAITS, Summary
from shunter.ledger.index.usage import GRAINS
from shunter.ledger.index.writer import ALL, HOUR, MINUTE, Writer, dropped_key, summary_of
from shunter.ledger.index_database import IndexUnavailable
from shunter.ledger.store import Ledger
from shunter.ledger.tables import counts, events, purged_events, summaries, usage

log = logging.getLogger(__name__)

Sums = defaultdict[str, float]

_OPTIONAL_SECONDS = 2


class Index:
    def __init__(self, ledger: Ledger) -> None:
        self._database, self._prefix = ledger.index_database, ledger.prefix
        self._writer_for = cache(partial(Writer, prefix=ledger.prefix))

    async def add(
        self,
        batch: Sequence[tuple[Event, bytes]],
        period: float | None = None,
        *,
        alone: bool = False,
    ) -> int:
        """Add events, each with its encoded bytes, and return how many were new.

        With `period`, new requests go to partitions. A caller that does not share the topic's
        partitions with the keepers must add `alone`, since no key is unique across those tables.
        """
        if not batch:
            return 0
        database = await self._database.current()
        add = partial(self._writer_for(database).add, batch=batch, period=period, alone=alone)
        return await database.write(add)

    async def events(self, key: Key, after: int = 0) -> list[tuple[int, Event]]:
        """Return a request's events after a position, each once and with its own position.

        Positions count from 1 in the order of arrival, and never change.
        `request_history.history_of` puts events in the order for reading.
        """
        query = (
            select(events.c.last, events.c.lines)
            .filter_by(prefix=self._prefix, tenant=key[0], request_id=key[1])
            .where(events.c.last > min(after, 2**31 - 1))
            .order_by(events.c.last)
        )

        def work(connection: Connection) -> list[tuple[int, Event]]:
            found = []
            for last, lines in connection.execute(query):
                for position, line in enumerate(lines.split(b"\n"), last - lines.count(b"\n")):
                    try:
                        if position > after:
                            found.append((position, decode(Event, line)))
                    except Unreadable:
                        log.warning("Passing over event %d of the request %s", position, key[1])
            return found

        return [] if "\0" in "".join(key) else await self._database.read(work)

    async def events_if_available(self, key: Key, after: int = 0) -> list[tuple[int, Event]]:
        """Return the same, or none if the index has a database of its own that does not answer."""
        with suppress(IndexUnavailable, TimeoutError):
            async with asyncio.timeout(_OPTIONAL_SECONDS if self._database.is_apart else None):
                return await self.events(key, after)
        return []

    async def summary(self, key: Key) -> Summary | None:
        page = await self.search(Search(tenant=key[0], request_id=key[1]))
        return page.requests[0] if page.requests else None

    async def search(
        self,
        search: Search,
        *,
        limit: int = 50,
        after: str | None = None,
        oldest_first: bool = False,
    ) -> Page:
        """Return a page of requests, ordered by their latest events, by default newest first."""
        query = select(summaries).where(search.condition(self._prefix))
        if after:
            query = query.where(after_token(after, oldest_first=oldest_first))
        query = query.order_by(*(c if oldest_first else c.desc() for c in ORDER)).limit(limit + 1)
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        last = rows[limit - 1] if len(rows) > limit else None
        token = page_token(last.changed, last.request_id, last.tenant) if last else None
        return Page([summary_of(row) for row in rows[:limit]], token)

    async def time_of(self, number: int, span: Search) -> datetime | None:
        """Return when the request changed that has `number` newer ones, if there are so many."""
        query = select(summaries.c.changed).where(span.condition(self._prefix))
        query = query.order_by(summaries.c.changed.desc()).offset(number).limit(1)
        changed = await self._database.read(lambda connection: connection.scalar(query))
        return None if changed is None else datetime.fromtimestamp(changed, UTC)

    async def count(self, search: Search) -> int:
        """Count the matches. This reads every one, so it is slow when there are many."""
        query = select(func.count()).select_from(summaries).where(search.condition(self._prefix))
        return await self._database.read(lambda connection: connection.scalar(query) or 0)

    async def series(
        self, since: datetime, step: int, tenant: str | None = None
    ) -> dict[datetime, Sums]:
        """Return the counts of all agents together, by the start of each interval.

        `step` is the interval's length in seconds, and must be whole minutes or hours.
        """
        start = (counts.c.start - counts.c.start % step).label("bucket")
        found = await self._sums(start, since, step, tenant, agent=ALL)
        return {datetime.fromtimestamp(at, UTC): sums for at, sums in found.items()}

    async def by_agent(
        self, since: datetime, step: int, tenant: str | None = None
    ) -> dict[str, Sums]:
        """Return each agent's counts over the same time as `series`, and the totals under `ALL`."""
        return await self._sums(counts.c.agent, since, step, tenant)

    async def _sums(
        self, by: ColumnElement[Any], since: datetime, step: int, tenant: str | None, **equal: str
    ) -> dict[Any, Sums]:
        query = (
            select(by, counts.c.name, func.sum(counts.c.amount))
            .filter_by(prefix=self._prefix, tenant=_tenant_key(tenant), **equal)
            .where(counts.c.width == (MINUTE if step % HOUR else HOUR))
            .where(counts.c.start >= int(since.timestamp()))
            .group_by(by, counts.c.name)
        )
        found: defaultdict[Any, Sums] = defaultdict(lambda: defaultdict(float))
        for group, name, amount in await self._database.read(lambda c: c.execute(query).all()):
            found[group][name] = amount
        return dict(found)

    async def forget(self, before: datetime, limit: int = 500) -> int:
        """Delete up to `limit` requests that have had no event since then, but none that waits.

        Return how many. Once there are fewer than `limit`, the counts of that time are deleted too.
        """
        old = (
            select(summaries.c.request_id, summaries.c.tenant)
            .where(Search(until=before).condition(self._prefix))
            .where(summaries.c.status.not_in([*WAITS, PENDING]))
            .with_hint(summaries, "ONLY", "postgresql")  # A partition is dropped whole.
            .order_by(summaries.c.changed)
            .limit(limit)
            .with_for_update(skip_locked=True)
        )
        end = before.timestamp()
        over = [
            # The index can check the first condition by itself, so that few rows are read.
            (counts, (counts.c.start < int(end)) & (counts.c.start + counts.c.width <= end)),
            (usage, usage.c.grain.in_(GRAINS) & (usage.c.start <= int(end) - HOUR)),
            (purged_events, purged_events.c.changed < end - HOUR),
        ]

        def work(connection: Connection) -> int:
            keys = [(row.tenant, row.request_id) for row in connection.execute(old)]
            delete_requests(connection, self._prefix, keys)
            if len(keys) < limit:
                for table, is_over in over:
                    connection.execute(delete(table).filter_by(prefix=self._prefix).where(is_over))
            return len(keys)

        return await self._database.write(work)

    async def clear(self) -> None:
        """Empty the index. It still knows which requests have been removed, so they stay so."""

        def work(connection: Connection) -> None:
            for table in (summaries, events, counts, usage):
                connection.execute(delete(table).filter_by(prefix=self._prefix))
            connection.execute(delete(purged_events).filter_by(request=dropped_key(self._prefix)))
            removed = update(purged_events).filter_by(prefix=self._prefix)
            connection.execute(removed.values(seen=b"", counted=None))

        await self._database.write(work)


def _tenant_key(tenant: str | None) -> str:
    """Return the value of the `tenant` column to look for.

    PostgreSQL refuses even to look for a NUL. Another control character takes its place, and
    matches nothing, since no tenant has one.
    """
    return tenant.replace("\0", "\1") if tenant else ALL


def delete_requests(connection: Connection, prefix: str, keys: Sequence[Key]) -> None:
    for table in (summaries, events) if keys else ():
        connection.execute(delete(table).where(of_requests(table, prefix, keys)))


def of_requests(table: Table, prefix: str, keys: Sequence[Key]) -> ColumnElement[bool]:
    by_id = table.c.request_id.in_([request_id for _, request_id in keys])
    by_key = tuple_(table.c.tenant, table.c.request_id).in_(keys)
    return (table.c.prefix == prefix) & by_id & by_key


async def other_prefixes(ledger: Ledger) -> list[str]:
    """Return the prefix of each other deployment that has requests in this ledger."""

    def work(connection: Connection) -> list[str]:
        found, least = [], select(func.min(summaries.c.prefix))
        prefix = connection.scalar(least)
        while prefix is not None:  # DISTINCT would read every row.
            found.append(prefix)
            prefix = connection.scalar(least.where(summaries.c.prefix > prefix))
        return [prefix for prefix in found if prefix != ledger.prefix]

    return await ledger.database.read(work, gated=False)
