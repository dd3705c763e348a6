"""This module takes requests out of the index once they have left the ledger.

While the index is in the ledger's database, both happen in one transaction. Otherwise that
transaction leaves a note in `index_removals`, which is acted on afterwards. So an outage of the
index holds up neither retention nor a recovery, and a crash between the two loses no removal.
"""

import uuid
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, case, delete, literal_column, select

from shunter.contracts.codec import dumps, loads
from shunter.core.ledger_entry import Key
from shunter.ledger import index_pairing
from shunter.ledger.database import Database
from shunter.ledger.index.store import delete_requests, of_requests
from shunter.ledger.index.writer import dropped_key
from shunter.ledger.paging import batches, pages
from shunter.ledger.store import Ledger
from shunter.ledger.tables import index_removals, purged_events, requests, summaries


def purge(connection: Connection, ledger: Ledger, keys: Sequence[Key]) -> None:
    """Remove requests whose retention is over, inside the ledger's transaction."""
    if index_pairing.read(connection):
        _note(connection, ledger, keys, ledger.database.clock().timestamp(), erased=[])
    else:
        _remove(connection, ledger, ledger.database, keys, early=False)


def erase(
    connection: Connection,
    ledger: Ledger,
    request_keys: Sequence[str],
    named: Collection[Key],
    until: float,
) -> None:
    """Remove requests, and keep their events out until then, inside the ledger's transaction.

    The ledger always keeps these marks itself too, so they outlast the loss of the index.
    """
    if index_pairing.read(connection):
        _keep_out(connection, ledger, ledger.database, dict.fromkeys(request_keys, until))
        _note(connection, ledger, named, until, erased=request_keys)
    else:
        _erase(connection, ledger, ledger.database, request_keys, named, until)


def _note(
    connection: Connection,
    ledger: Ledger,
    keys: Collection[Key],
    until: float,
    erased: Sequence[str],
) -> None:
    if keys or erased:
        row = {"id": uuid.uuid4().hex, "prefix": ledger.prefix, "until": until}
        listed = dumps({"named": [list(key) for key in keys], "erased": list(erased)})
        connection.execute(index_removals.insert(), row | {"requests": listed})


async def catch_up(ledger: Ledger) -> None:
    """Act on the ledger's notes. Any number of processes may do so at once."""
    database = await ledger.index_database.current()
    noted = select(*index_removals.c["id", "until", "requests"]).filter_by(prefix=ledger.prefix)
    async for page in pages(ledger.database, noted, [index_removals.c.id], lambda _, rows: rows):
        for row in page:
            await _act_on(ledger, database, row)


async def _act_on(ledger: Ledger, database: Database, note: Any) -> None:
    listed = loads(note.requests)
    named = {ledger.key(tenant, name): (tenant, name) for tenant, name in listed["named"]}
    if not listed["erased"]:  # A note may be so old that an id is in use again.
        live = select(requests.c.key).where(requests.c.key.in_(named), requests.c.tenant != "")
        for key in await ledger.database.read(lambda c: c.scalars(live).all()):
            del named[key]

    def work(connection: Connection) -> None:
        if listed["erased"]:
            _erase(connection, ledger, database, listed["erased"], named.values(), note.until)
        elif named:
            keys = list(named.values())
            _remove(connection, ledger, database, keys, early=False)
            left = select(*summaries.c["tenant", "request_id"])
            left = left.where(of_requests(summaries, ledger.prefix, keys))
            in_partitions = {ledger.key(*key) for key in connection.execute(left)}
            # After an outage, the indexer may not have reached their events yet.
            marks = dict.fromkeys(named.keys() - in_partitions, note.until)
            _keep_out(connection, ledger, database, marks)

    await database.write(work)
    await ledger.database.write(lambda c: c.execute(delete(index_removals).filter_by(id=note.id)))


async def copy_marks(ledger: Ledger) -> None:
    """Tell an index database, which may be new or restored, of the erasures that it may lack."""
    database = await ledger.index_database.current()
    marks = select(*purged_events.c["request", "changed"]).filter_by(prefix=ledger.prefix)
    async for page in pages(
        ledger.database, marks, [purged_events.c.request], lambda _, r: dict(r)
    ):
        await database.write(partial(_keep_out, ledger=ledger, database=database, until=page))


async def remove_strays(ledger: Ledger) -> None:
    """Remove from an index database whatever the ledger has purged or erased. It reads it all."""
    database, order = await ledger.index_database.current(), [*summaries.c["request_id", "tenant"]]

    def gone(page: Sequence[Any], connection: Connection) -> list[Key]:
        rows = {ledger.key(row.tenant, row.request_id): row for row in page}
        marks = select(*purged_events.c["request", "changed"])
        marked = connection.execute(marks.where(purged_events.c.request.in_(rows)))
        erased = [rows[key] for key, until in marked if rows[key].began <= until]
        purged = ledger.rows.tombstones(connection, [(r.tenant, r.request_id) for r in page])
        return sorted({*purged, *((row.tenant, row.request_id) for row in erased)})

    shown = select(*order, summaries.c.began).filter_by(prefix=ledger.prefix)
    async for page in pages(database, shown, order, lambda _, rows: rows):
        if keys := await ledger.database.read(partial(gone, page)):
            await database.write(partial(_remove, ledger=ledger, database=database, keys=keys))


async def remove_if_purged(ledger: Ledger, keys: Sequence[Key]) -> None:
    """Remove those of these requests that the ledger no longer has."""
    named, database = {ledger.key(*key): key for key in keys}, await ledger.index_database.current()
    live = select(requests.c.key).where(requests.c.key.in_(named), requests.c.state != "forgotten")
    gone = named.keys() - await ledger.database.read(lambda c: set(c.scalars(live)))
    if keys := [named[key] for key in gone]:
        await database.write(partial(_remove, ledger=ledger, database=database, keys=keys))


def note_dropped(connection: Connection, ledger: Ledger, database: Database, until: float) -> None:
    """Keep out the events of the requests that went with a partition. One mark stands for all."""
    _keep_out(connection, ledger, database, {dropped_key(ledger.prefix): until})


async def has_dropped(ledger: Ledger) -> bool:
    mark = select(purged_events.c.changed).filter_by(request=dropped_key(ledger.prefix))
    return await ledger.index_database.read(lambda c: c.scalar(mark)) is not None


async def forget_marks(ledger: Ledger, before: float) -> None:
    """Delete the ledger's own copies of the marks that the index no longer needs."""
    old = delete(purged_events).filter_by(prefix=ledger.prefix)
    await ledger.database.write(lambda c: c.execute(old.where(purged_events.c.changed < before)))


def _erase(
    connection: Connection,
    ledger: Ledger,
    database: Database,
    request_keys: Sequence[str],
    named: Collection[Key],
    until: float,
) -> None:
    if request_keys and connection.dialect.name == "postgresql":
        # An indexer that is adding a request's first events has no row that could be locked.
        connection.exec_driver_sql(f"LOCK {summaries.name} IN EXCLUSIVE MODE")
    for keys in batches(named):
        _remove(connection, ledger, database, keys)
    _keep_out(connection, ledger, database, dict.fromkeys(request_keys, until))


def _remove(
    connection: Connection,
    ledger: Ledger,
    database: Database,
    keys: Sequence[Key],
    *,
    early: bool = True,
) -> None:
    """Delete requests and their events. Unless that is `early`, leave those in a partition to it.

    The sums stay, and so does the knowledge of which events they include.
    """
    query = select(*summaries.c["tenant", "request_id", "seen", "changed", "counted"])
    theirs = query.where(of_requests(summaries, ledger.prefix, keys)).with_for_update()
    theirs = theirs if early else theirs.with_hint(summaries, "ONLY", "postgresql")
    rows = {ledger.key(row.tenant, row.request_id): row for row in connection.execute(theirs)}
    earlier = select(purged_events).where(purged_events.c.request.in_(rows))
    marked = {mark.request: mark for mark in connection.execute(earlier)}
    marks = []
    for key, row in rows.items():
        seen, changed = (marked[key].seen, marked[key].changed) if key in marked else (b"", 0)
        mark = {"request": key, "prefix": ledger.prefix, "counted": row.counted}
        marks.append(mark | {"seen": seen + row.seen, "changed": max(changed, row.changed)})
    if marks:
        connection.execute(database.upsert(purged_events), marks)
    found = [(row.tenant, row.request_id) for row in rows.values()]
    delete_requests(connection, ledger.prefix, keys if early else found)


def _keep_out(
    connection: Connection, ledger: Ledger, database: Database, until: dict[str, float]
) -> None:
    """Store none of each request's events from before its time, however late they come."""
    given: Any = literal_column("excluded.changed")
    later = case((given > purged_events.c.changed, given), else_=purged_events.c.changed)
    for some in batches(sorted(until)):
        rows = [
            {"request": k, "prefix": ledger.prefix, "seen": b"", "changed": until[k]} for k in some
        ]
        connection.execute(database.upsert(purged_events, changed=later), rows)
