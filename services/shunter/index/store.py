"""The index's operations. It trails the `events` topic by a moment.

`tenant=None` always means every tenant.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, func, select, tuple_

from shunter.contracts.codec import decode
from shunter.contracts.event import Event
from shunter.index.search import ORDER, Page, Search, beyond, place_of
from shunter.index.summary import WAITS, Summary
from shunter.index.writing import ALL, HOUR, MINUTE, Writer, summary_of
from shunter.ledger.entry import Key
from shunter.ledger.store import Ledger
from shunter.ledger.tables import counts, events, summaries

Sums = defaultdict[str, float]


class Index:
    def __init__(self, ledger: Ledger) -> None:
        self._database, self._prefix = ledger.database, ledger.prefix
        self._writer = Writer(self._database, self._prefix)

    async def add(self, batch: Sequence[tuple[Event, bytes]]) -> int:
        """Take events, each with its bytes, and return how many were new."""
        return await self._database.write(lambda c: self._writer.add(c, batch)) if batch else 0

    async def events(self, key: Key, after: int = 0) -> list[tuple[int, Event]]:
        """A request's events past a position, each once, with its own. They count from 1.

        The order is that of arrival, and never changes. `history.path_of` gives that of reading.
        """
        query = (
            select(events.c.last, events.c.lines)
            .filter_by(prefix=self._prefix, tenant=key[0], request_id=key[1])
            .where(events.c.last > min(after, 2**31 - 1))
            .order_by(events.c.last)
        )

        def work(connection: Connection) -> list[tuple[int, Event]]:
            return [
                (position, decode(Event, line))
                for last, lines in connection.execute(query)
                for position, line in enumerate(lines.split(b"\n"), last - lines.count(b"\n"))
                if position > after
            ]

        return [] if "\0" in "".join(key) else await self._database.read(work)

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
        """In the order of their latest events, the newest first unless told."""
        query = select(summaries).where(search.condition(self._prefix))
        if after:
            query = query.where(beyond(after, oldest_first=oldest_first))
        query = query.order_by(*(c if oldest_first else c.desc() for c in ORDER)).limit(limit + 1)
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        last = rows[limit - 1] if len(rows) > limit else None
        return Page(
            [summary_of(row) for row in rows[:limit]],
            place_of(last.changed, last.request_id, last.tenant) if last else None,
        )

    async def count(self, search: Search) -> int:
        """It reads every match, so it takes as long as there are many."""
        query = select(func.count()).select_from(summaries).where(search.condition(self._prefix))
        return await self._database.read(lambda connection: connection.scalar(query) or 0)

    async def series(
        self, since: datetime, step: int, tenant: str | None = None
    ) -> dict[datetime, Sums]:
        """All agents' counts, by the start of each `step`: whole minutes or hours, in seconds."""
        start = (counts.c.start - counts.c.start % step).label("bucket")
        query = (
            select(start, counts.c.name, func.sum(counts.c.amount))
            .filter_by(prefix=self._prefix, tenant=_whose(tenant), agent=ALL)
            .where(counts.c.width == (MINUTE if step % HOUR else HOUR))
            .where(counts.c.start >= int(since.timestamp()))
            .group_by(start, counts.c.name)
        )
        found: defaultdict[datetime, Sums] = defaultdict(lambda: defaultdict(float))
        for at, name, amount in await self._database.read(lambda c: c.execute(query).all()):
            found[datetime.fromtimestamp(at, UTC)][name] = amount
        return dict(found)

    async def by_agent(
        self, since: datetime, step: int, tenant: str | None = None
    ) -> dict[str, Sums]:
        """Each agent's counts over the same time as `series`, with those of all under ""."""
        query = (
            select(counts.c.agent, counts.c.name, func.sum(counts.c.amount))
            .filter_by(prefix=self._prefix, tenant=_whose(tenant))
            .where(counts.c.width == (MINUTE if step % HOUR else HOUR))
            .where(counts.c.start >= int(since.timestamp()))
            .group_by(counts.c.agent, counts.c.name)
        )
        found: defaultdict[str, Sums] = defaultdict(lambda: defaultdict(float))
        for agent, name, amount in await self._database.read(lambda c: c.execute(query).all()):
            found[agent][name] = amount
        return dict(found)

    async def forget(self, before: datetime, limit: int = 500) -> int:
        """Delete up to `limit` requests that have had no event since then, but none that waits.

        Returns how many. Once there are fewer than `limit`, the counts of that time go too.
        """
        old = (
            select(summaries.c.request_id, summaries.c.tenant)
            .where(Search(until=before).condition(self._prefix), summaries.c.status.not_in(WAITS))
            .order_by(summaries.c.changed)
            .limit(limit)
            .with_for_update(skip_locked=True)
        )

        def work(connection: Connection) -> int:
            keys = [(row.tenant, row.request_id) for row in connection.execute(old)]
            remove(connection, self._prefix, keys)
            if len(keys) < limit:
                over = counts.c.start + counts.c.width <= before.timestamp()
                connection.execute(delete(counts).where(counts.c.prefix == self._prefix, over))
            return len(keys)

        return await self._database.write(work)

    async def clear(self) -> None:
        def work(connection: Connection) -> None:
            for table in (summaries, events, counts):
                connection.execute(delete(table).filter_by(prefix=self._prefix))

        await self._database.write(work)


def _whose(tenant: str | None) -> str:
    """No tenant has a control character, and PostgreSQL refuses even to look for a NUL."""
    return tenant.replace("\0", "\1") if tenant else ALL


def remove(connection: Connection, prefix: str, keys: Sequence[Key]) -> None:
    """Delete requests and their events, inside the caller's transaction. The counts stay."""
    for table in (summaries, events) if keys else ():
        connection.execute(
            delete(table).where(
                table.c.prefix == prefix,
                table.c.request_id.in_([request_id for _, request_id in keys]),
                tuple_(table.c.tenant, table.c.request_id).in_(keys),
            )
        )
