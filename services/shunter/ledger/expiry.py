"""This module lets history expire by dropping partitions, under `policy.retention.partition`.

A period's partitions are made ahead of it. They are dropped once all of the period is older than
`requests`. Whatever has to outlive them is first moved to the tables themselves, from which
`purge.py` later deletes it row by row.
"""

import logging
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, Table, or_, select, true

from shunter.core.ledger_entry import Key
from shunter.errors import LedgerUnusable
from shunter.ledger import history, partitions, tables
from shunter.ledger.batches import among
from shunter.ledger.database import Database
from shunter.ledger.index import removals
from shunter.ledger.index.summary import ENDINGS
from shunter.ledger.paging import batches, pages
from shunter.ledger.revisions import TablesBusy
from shunter.ledger.store import Ledger
from shunter.ledger.tables import UNUSUAL, events, requests, summaries

log = logging.getLogger(__name__)

_BUSY = "The ledger's partitions are in use, perhaps by a backup. They are left for a later round."
_NOT_MADE = (
    "No partition could be made for policy.retention.partition, so history expires row by row. The "
    "keeper's database user must own the tables, and be allowed to create more. %s"
)


async def expire_packets(
    ledger: Ledger, now: datetime, before: datetime, period: float | None
) -> None:
    """Call this once the requests that ended `before` have been purged."""
    database = ledger.database
    try:
        names = await _keep_ahead(database, [tables.history], ledger.prefix, now, period)
        for name in _expired(names, before):
            for keys in batches(await _unpurged(ledger, partitions.end_in(name))):
                await database.write(
                    partial(history.bring_back, database=database, request_keys=keys)
                )
            await database.write(partial(_drop_packets, name))
    except TablesBusy:
        log.warning(_BUSY)


async def expire_events(
    ledger: Ledger, now: datetime, before: datetime, period: float | None
) -> None:
    """Do the same for the event index, in whichever database it is."""
    database = await ledger.index_database.current()
    try:
        names = await _keep_ahead(database, [summaries, events], ledger.prefix, now, period)
        for name in _expired(names, before):
            staying = (await _unpurged(ledger, before.timestamp())).values()
            kept = await database.write(partial(_drop_events, ledger, database, name, staying))
            for keys in batches(kept):  # The purge has passed over these, or will find them now.
                await removals.remove_if_purged(ledger, keys)
    except TablesBusy:
        log.warning(_BUSY)


async def dissolve(ledger: Ledger) -> None:
    """Move every deployment's rows out of the partitions, for a release that knows of none."""
    database = ledger.database
    for name in await database.read(lambda c: partitions.of(c, tables.history)):
        key = partitions.as_table(tables.history, name).c.request
        async for keys in pages(database, select(key), [key], lambda _, rows: [k for (k,) in rows]):
            await database.write(partial(history.bring_back, database=database, request_keys=keys))
        await database.write(partial(_drop_packets, name))
    for name in (indexed := await database.read(lambda c: partitions.of(c, summaries))):
        await database.write(partial(_drop_events, ledger, database, name, None))
    if indexed:  # The purge has left these to their partitions.
        await removals.remove_strays(ledger)


async def _keep_ahead(
    database: Database, parents: Sequence[Table], prefix: str, now: datetime, period: float | None
) -> list[str]:
    """Make the partitions of this period and the next, and return the first table's older ones."""
    if database.dialect.name != "postgresql":
        return []
    names = await database.read(lambda c: partitions.of(c, parents[0], prefix))
    for ahead in (0, period) if period and not database.upgrading else ():
        end = partitions.end_of(now.timestamp() + ahead, period or 0)
        if partitions.name_of(parents[0], prefix, end) not in names:
            create = partial(partitions.create, tables=parents, prefix=prefix, end=end)
            try:
                await database.write(create)
            except LedgerUnusable as error:  # A change of the catalog must not stop the keepers.
                log.error(_NOT_MADE, error)
                break
    return names


def _expired(names: Sequence[str], before: datetime) -> list[str]:
    return [name for name in names if partitions.end_in(name) <= before.timestamp()]


async def _unpurged(ledger: Ledger, before: float) -> dict[str, str]:
    """Return the id, by its key, of each request that ended before then and is still there."""
    order = [*requests.c["changed_at", "key"]]
    query = select(*order, *requests.c["tenant", "request_id"]).filter_by(state="ended")
    query = query.where(requests.c.changed_at < before)
    return {
        row.key: row.request_id
        async for page in pages(ledger.database, query, order, lambda _, rows: rows)
        for row in page
        if row.key == ledger.key(row.tenant, row.request_id)  # Otherwise it has another prefix.
    }


def _drop_packets(name: str, connection: Connection) -> None:
    """Drop a period's packets, but never while a request that is in the ledger has one there."""
    held = partitions.as_table(tables.history, name)
    needed = select(requests.c.key).filter_by(state="ended").limit(1)
    needed = needed.where(requests.c.changed_at < partitions.end_in(name))
    needed = needed.where(select(held).where(held.c.request == requests.c.key).exists())
    with partitions.dropping(connection, tables.history, [name]) as exists:
        if exists:
            # A request that was long in closing may have been stored here a moment ago.
            connection.exec_driver_sql(f"LOCK {name} IN SHARE MODE")
            if connection.scalar(needed):
                raise TablesBusy


def _drop_events(
    ledger: Ledger,
    database: Database,
    name: str,
    staying: Collection[str] | None,
    connection: Connection,
) -> list[Key]:
    """Drop a period's summaries and events, and return the requests that were moved out first.

    Those are the ones that went on beyond the period or have one of the ids in `staying`, or all
    if that is None.
    """
    end, of_events = partitions.end_in(name), partitions.sibling(name, summaries, events)
    old, old_events = partitions.as_table(summaries, name), partitions.as_table(events, of_events)
    ours = old.c.prefix == ledger.prefix
    conditions = [
        ours & (old.c.changed >= end),
        ours & old.c.status.not_in(ENDINGS) & UNUSUAL,
        ours & among(connection.dialect, old.c.request_id),
    ]
    stays = select(old).where(true() if staying is None else or_(*conditions))
    given = {} if staying is None else {"among": list(staying)}
    with partitions.dropping(connection, summaries, [name, of_events]) as exists:
        if not exists:
            return []
        # Every writer of the index begins by locking summaries, so none is at work after this.
        partitions.keep_writers_out(connection, summaries)
        kept = stays.subquery()
        theirs = [
            old_events.c[column.name] == kept.c[column.name] for column in summaries.primary_key
        ]
        for table, rows in (events, select(old_events).where(*theirs)), (summaries, stays):
            connection.execute(table.insert().from_select(table.c.keys(), rows), given)
        if staying is None:
            return []
        removals.note_dropped(connection, ledger, database, end)
        names = connection.execute(select(*kept.c["tenant", "request_id"]), given)
        return [(tenant, request_id) for tenant, request_id in names]
