"""This module reads a column's values and writes them back, so that they are stored afresh.

It runs beside the services. Each transaction is short, and passes over the rows that are locked, so
it never waits for a service. It covers every deployment that shares the database.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, func, select, tuple_, update

from shunter.ledger.database import Database

_ROWS, _BYTES = 100, 8 * 2**20  # in one transaction
_LOCKED_SECONDS = 0.1

Condition = Callable[[], ColumnElement[bool]]


async def rewrite(
    database: Database, column: Column[Any], where: Condition, value: ColumnElement[Any]
) -> int:
    """Set the column to `value`, as Python reads it, until no row fits `where`. Return how many."""
    total = 0
    while True:
        tally = await _one_pass(database, column, where, value)
        total += tally[True]
        if not tally[False]:
            return total
        await asyncio.sleep(_LOCKED_SECONDS)


async def _one_pass(
    database: Database, column: Column[Any], where: Condition, value: ColumnElement[Any]
) -> Counter[bool]:
    """Go through a column once. Count the rows by whether each could be locked."""
    tally, primary = Counter[bool](), list(column.table.primary_key)
    after: list[ColumnElement[bool]] = []

    def find(connection: Connection) -> Sequence[Any]:
        query = select(*primary, func.length(column)).where(where(), *after)
        return connection.execute(query.order_by(*primary).limit(_ROWS)).all()

    while page := await database.read(find, gated=False):
        for batch in _batches(page):
            tally.update(await database.write(partial(_store, column, value, batch), gated=False))
        after = [tuple_(*primary) > tuple(page[-1][:-1])]
    return tally


def _batches(page: Sequence[Any]) -> Iterator[list[list[Any]]]:
    batch: list[list[Any]] = []
    total = 0
    for *primary, size in page:
        if batch and total + size > _BYTES:
            yield batch
            batch, total = [], 0
        batch.append(primary)
        total += size
    yield batch


def _store(
    column: Column[Any],
    value: ColumnElement[Any],
    batch: Sequence[list[Any]],
    connection: Connection,
) -> list[bool]:
    done = []
    for primary in batch:
        this = [c == part for c, part in zip(column.table.primary_key, primary, strict=True)]
        locked = select(value).where(*this).with_for_update(skip_locked=True)
        if row := connection.execute(locked).first():
            connection.execute(update(column.table).where(*this).values({column: row[0]}))
        done.append(row is not None)
    return done
