"""This module locks things that have no row of their own, until the transaction ends.

Take these locks before any request's, so that no two transactions deadlock.
"""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import Connection


def lock(
    connection: Connection, kind: Literal["SIGN", "SESS", "KEYS"], keys: Iterable[str]
) -> None:
    """Lock each of these hashes. `kind` keeps signals' locks apart from sessions', and others'."""
    numbers = sorted({int(key[:7], 16) for key in keys})
    if numbers and connection.dialect.name == "postgresql":  # SQLite has one writer at a time.
        space = int.from_bytes(kind.encode())
        each = f"unnest(ARRAY{numbers}) AS number"
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({space}, number) FROM {each}")
