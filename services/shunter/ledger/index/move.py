"""This module moves the event index between the ledger's database and one of its own.

Each page of rows is written to one database, and then deleted from the other. Meanwhile the ledger
says that the index is moving, and nobody uses it. So a move that was interrupted can be run again,
in either direction. It covers every deployment that shares the ledger.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Column, Connection, MetaData, Table, TypeDecorator, delete, select, tuple_

from shunter.ledger import index_pairing, partitions
from shunter.ledger.batches import Inserts
from shunter.ledger.database import Database
from shunter.ledger.index import removals
from shunter.ledger.index_database import VARIABLE, IndexUnavailable
from shunter.ledger.paging import pages
from shunter.ledger.store import Ledger
from shunter.ledger.tables import counts, events, purged_events, summaries, usage


async def move(ledger: Ledger, *, back: bool) -> int:
    """Move the index, and return how many requests it has. No keeper or gateway may be running."""
    home, index = ledger.database, ledger.index_database
    # Whatever is wrong with the other database is found before the index is closed.
    if before := await index.refresh():
        await index.reach(before)
    elif await index.owner():
        raise IndexUnavailable(
            f"{VARIABLE} names {index.open().name}, which already holds an event index. "
            "Give it an empty database."
        )
    else:
        await index.open().migrate()
    apart = await index.reach(await home.write(index_pairing.begin_move))
    source, target = (apart, home) if back else (home, apart)
    had_partitions = await source.read(lambda connection: partitions.of(connection, summaries))
    moved = await _carry(summaries, source, target)
    for table in (events, counts, usage):
        await _carry(table, source, target)
    # The ledger keeps its marks of erasures. Those in the other database are the newer ones.
    await _carry(purged_events, source, target, copies=not back)
    if back:
        await home.write(index_pairing.dissolve)
        await apart.write(index_pairing.dissolve)
    else:
        await home.write(index_pairing.end_move)
    await index.refresh()
    if had_partitions:  # What the purge has left to a partition has now arrived in no partition.
        await removals.remove_strays(ledger)
    return moved


async def _carry(table: Table, source: Database, target: Database, *, copies: bool = False) -> int:
    """Move a table's rows. With `copies`, the source keeps them, and they replace none."""
    stored = _as_stored(table)
    order = list(stored.primary_key)
    columns = [*order, *(column for column in stored.c if not column.primary_key)]
    names = [str(column.name) for column in columns]
    unchanged = {names[-1]: columns[-1]} if copies else {}
    insert = Inserts(target.dialect, rows=target.upsert(stored, **unchanged))

    def store(rows: Sequence[Any], connection: Connection) -> None:
        insert(connection, rows=[dict(zip(names, row, strict=True)) for row in rows])

    def remove(rows: Sequence[Any], connection: Connection) -> None:
        first, last = (tuple(row[: len(order)]) for row in (rows[0], rows[-1]))
        connection.execute(delete(stored).where(tuple_(*order) >= first, tuple_(*order) <= last))

    total = 0
    async for page in pages(source, select(*columns), order, lambda _, rows: rows):
        if page:
            await target.write(partial(store, page))
            if not copies:
                await source.write(partial(remove, page))
        total += len(page)
    return total


def _as_stored(table: Table) -> Table:
    """Return the table with plain types, so that values stay encrypted and compressed."""

    def plain(column: Column[Any]) -> Column[Any]:
        kind = column.type.impl_instance if isinstance(column.type, TypeDecorator) else column.type
        return Column(column.name, kind, primary_key=column.primary_key, autoincrement=False)

    return Table(table.name, MetaData(), *map(plain, table.c))
