"""Statements whose text is the same for a batch of any size.

psycopg sends each row of an `executemany` as a statement of its own, and converts each value in
Python. So PostgreSQL is given a whole batch as one JSON parameter, and unpacks it by itself.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    Dialect,
    Text,
    any_,
    bindparam,
    cast,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY

Put = Callable[[Connection, Sequence[Mapping[str, Any]]], None]
"""Writes rows in their order. Each gives every column, and no two have the same key."""


def putting(dialect: Dialect, insert: Any) -> Put:
    """An insert or an upsert, for any number of rows."""
    table, whole = insert.table, dialect.name == "postgresql"
    if whole:
        unpacked = func.json_populate_recordset(
            literal_column(f"NULL::{table.name}"), cast(bindparam("rows", type_=Text), JSON)
        ).table_valued(*table.c.keys())
        insert = insert.from_select(table.c.keys(), select(unpacked), include_defaults=False)
    # Compiled here, since SQLAlchemy does not cache an upsert.
    sql = str(insert.compile(dialect=dialect))

    def put(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows and whole:
            connection.exec_driver_sql(sql, {"rows": orjson.dumps(rows, _as_bytea).decode()})
        elif rows:
            names = table.c.keys()
            connection.exec_driver_sql(sql, [tuple(row[name] for name in names) for row in rows])

    return put


def among(dialect: Dialect, column: ColumnElement[str]) -> ColumnElement[bool]:
    """The condition that a column holds one of the texts in the parameter `among`, a list."""
    if dialect.name == "postgresql":
        return column == any_(bindparam("among", type_=ARRAY(Text)))
    return column.in_(bindparam("among", expanding=True))


def _as_bytea(value: bytes) -> str:
    return "\\x" + value.hex()
