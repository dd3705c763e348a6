"""This module encrypts with the current key whatever is stored in the clear or with an older key.

It runs beside the services. Each transaction is short, and passes over the rows that are locked, so
it never waits for a service. It covers every deployment that shares the database.
"""

import asyncio
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, func, select, tuple_, update

from shunter.ledger.database import Database
from shunter.ledger.encrypted_types import EncryptedText, encrypted_columns
from shunter.ledger.tables import metadata
from shunter.system.keyring import Key

_ROWS, _BYTES = 100, 8 * 2**20  # in one transaction
_LOCKED_SECONDS = 0.1


def columns() -> list[Column[Any]]:
    return [column for table in metadata.sorted_tables for column in encrypted_columns(table)]


def _is_outdated(column: Column[Any], key: Key) -> ColumnElement[bool]:
    is_text = isinstance(column.type, EncryptedText)
    header = b64encode(key.header).decode() if is_text else key.header
    return (func.length(column) > 0) & (func.substr(column, 1, len(header)) != header)


async def count_outdated(database: Database, key: Key) -> int:
    """Count the ledger's values that this key has not encrypted. It reads every row."""

    def count(column: Column[Any], connection: Connection) -> int:
        return connection.scalar(select(func.count()).where(_is_outdated(column, key))) or 0

    return sum([await database.read(partial(count, column)) for column in columns()])


async def reencrypt(database: Database, only: Sequence[Column[Any]] = ()) -> int:
    """Rewrite every outdated value, or those of some columns, and return how many there were."""
    total = 0
    for column in only or columns():
        while True:
            tally = await _one_pass(database, column)
            total += tally[True]
            if not tally[False]:
                break
            await asyncio.sleep(_LOCKED_SECONDS)
    return total


async def _one_pass(database: Database, column: Column[Any]) -> Counter[bool]:
    """Go through a column once. Count the rows by whether each could be locked."""
    tally, primary = Counter[bool](), list(column.table.primary_key)
    after: list[ColumnElement[bool]] = []

    def find(connection: Connection) -> Sequence[Any]:
        assert database.keys.current is not None
        outdated = _is_outdated(column, database.keys.current)
        query = select(*primary, func.length(column)).where(outdated, *after)
        return connection.execute(query.order_by(*primary).limit(_ROWS)).all()

    while page := await database.read(find, gated=False):
        for batch in _batches(page):
            tally.update(await database.write(partial(_rewrite, column, batch), gated=False))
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


def _rewrite(column: Column[Any], batch: Sequence[list[Any]], connection: Connection) -> list[bool]:
    """Read each value and write it back. The column's type does the rest."""
    done = []
    for primary in batch:
        this = [c == value for c, value in zip(column.table.primary_key, primary, strict=True)]
        locked = select(column).where(*this).with_for_update(skip_locked=True)
        if row := connection.execute(locked).first():
            connection.execute(update(column.table).where(*this).values({column: row[0]}))
        done.append(row is not None)
    return done
