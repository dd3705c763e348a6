"""This module keeps the two rows that pair a ledger with the database of its event index.

A ledger that has no such row holds its index itself. Otherwise each of the two databases has a row
with both their names, which are random. So a process can tell that it was given the wrong URL,
however that is spelt. Every function works inside the caller's transaction.
"""

import uuid
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from shunter.ledger.tables import identity, index_pairing, summaries


class Pairing(NamedTuple):
    is_index: bool
    """Whether this row is the index database's, and not the ledger's."""
    ledger: str
    database: str | None
    """The index database's name. A ledger has none until a process has reached that database."""
    moving: bool
    """Whether rows are being moved between the two, so that neither has the whole index."""


_ROW = select(*index_pairing.c[Pairing._fields])


def read(connection: Connection) -> Pairing | None:
    row = connection.execute(_ROW).first()
    return Pairing(*row) if row else None


def _add(connection: Connection, pairing: Pairing) -> Pairing:
    """Of two processes that add the row, one fails, and its next try reads that row."""
    connection.execute(index_pairing.insert(), {"row": 1, **pairing._asdict()})
    return pairing


def has_served(connection: Connection) -> bool:
    """Return whether a service has ever used this database as its ledger."""
    exists = connection.dialect.has_table(connection, identity.name)
    return exists and connection.scalar(select(identity.c.row).filter_by(row=1)) is not None


def begin_if_new(connection: Connection) -> None:
    """Keep the index apart from the start, if this ledger has never served."""
    if not (read(connection) or has_served(connection)):
        if connection.scalar(select(summaries.c.prefix).limit(1)) is None:  # A recovery adds some.
            _add(connection, Pairing(False, uuid.uuid4().hex, None, False))


def begin_move(connection: Connection) -> Pairing:
    if found := read(connection):
        connection.execute(update(index_pairing).values(moving=True))
        return found._replace(moving=True)
    return _add(connection, Pairing(False, uuid.uuid4().hex, None, True))


def end_move(connection: Connection) -> None:
    connection.execute(update(index_pairing).values(moving=False))


def dissolve(connection: Connection) -> None:
    connection.execute(delete(index_pairing))


def claim_database(connection: Connection, ledger: str) -> Pairing:
    """In the index database: make it this ledger's unless it is another's, and return its row."""
    return read(connection) or _add(connection, Pairing(True, ledger, uuid.uuid4().hex, False))


def name_database(connection: Connection, name: str | None, replacing: str | None) -> None:
    """In the ledger: record the index database, unless another process has done so meanwhile."""
    connection.execute(update(index_pairing).filter_by(database=replacing).values(database=name))
