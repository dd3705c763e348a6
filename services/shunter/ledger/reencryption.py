"""This module encrypts with the current key whatever is stored in the clear or with an older key.

It runs beside the services, and covers every deployment that shares the database.
"""

from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, func, select, type_coerce

from shunter.ledger.column_rewrites import rewrite
from shunter.ledger.compression import MaybeCompressed
from shunter.ledger.database import Database
from shunter.ledger.encrypted_types import EncryptedBytes, EncryptedText, encrypted_columns
from shunter.ledger.tables import metadata
from shunter.system.keyring import Key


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

    def is_outdated(column: Column[Any]) -> ColumnElement[bool]:
        assert database.keys.current is not None
        return _is_outdated(column, database.keys.current)

    total = 0
    for column in only or columns():
        # The column's type does the encrypting. What is compressed is to stay so.
        is_packed = isinstance(column.type, MaybeCompressed)
        value = type_coerce(column, EncryptedBytes) if is_packed else column
        total += await rewrite(database, column, partial(is_outdated, column), value)
    return total
