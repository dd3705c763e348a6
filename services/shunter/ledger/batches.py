"""This module builds SQL statements whose text is the same for a batch of any size.

psycopg sends each row of an `executemany` as a statement of its own, and converts each value in
Python. So PostgreSQL is given a whole batch as one JSON parameter, and unpacks it by itself. Values
that are bytes go end to end in a second parameter, and the JSON says where each lies. All that a
transaction writes is one statement, since each costs a round trip.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Dialect, Select, Table, TableValuedAlias
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.sql.expression import any_, bindparam, cast, column, func, literal_column, select
from sqlalchemy.types import JSON, Integer, LargeBinary, Text, TypeDecorator

from shunter.ledger.encrypted_types import EncryptedBytes, encrypted_columns, keys_of

Batch = Sequence[Mapping[str, Any]]
"""These rows are written in order. Each gives every column, and no two have the same key."""


class Inserts:
    """This runs named inserts and upserts for any number of rows. None may depend on another.

    The first takes its locks first, since PostgreSQL runs an unread CTE after the main statement.
    """

    def __init__(self, dialect: Dialect, **inserts: Any) -> None:
        self._dialect, self._inserts = dialect, inserts
        self._sql = cache(self._compile)  # SQLAlchemy does not cache an upsert.

    def __call__(self, connection: Connection, **batches: Batch) -> None:
        names = [name for name in self._inserts if batches.get(name)]
        if keys_of(self._dialect).current:
            batches = {name: self._encrypted(name, batches[name]) for name in names}
        if self._dialect.name != "postgresql":
            for name in names:
                columns = self._inserts[name].table.c.keys()
                rows = [tuple(row[column] for column in columns) for row in batches[name]]
                connection.exec_driver_sql(self._sql(name), rows)
        elif names:
            data = bytearray()

            def place(value: bytes) -> tuple[int, int]:
                data.extend(value)
                return len(data) - len(value) + 1, len(value)

            given = {name: orjson.dumps(batches[name], place).decode() for name in names}
            connection.exec_driver_sql(self._sql(*names), {**given, "data": data})

    def _encrypted(self, name: str, batch: Batch) -> Batch:
        """Do what the columns' types would, since these statements go straight to the driver."""
        types: dict[str, Any] = {
            c.name: c.type for c in encrypted_columns(self._inserts[name].table)
        }
        return [
            {**row, **{c: t.process_bind_param(row[c], self._dialect) for c, t in types.items()}}
            for row in batch
        ]

    def _compile(self, *names: str) -> str:
        first, *rest = (self._statement(name) for name in names)
        return str(first.add_cte(*(other.cte() for other in rest)).compile(dialect=self._dialect))

    def _statement(self, name: str) -> Any:
        insert = self._inserts[name]
        if self._dialect.name != "postgresql":
            return insert
        rows = _unpacked(insert.table, name)
        return insert.from_select(insert.table.c.keys(), rows, include_defaults=False)


def _unpacked(table: Table, parameter: str) -> Select[Any]:
    binary = {c.name for c in table.c if isinstance(c.type, LargeBinary | EncryptedBytes)}
    columns = [column(c.name, ARRAY(Integer) if c.name in binary else c.type) for c in table.c]
    records = func.json_to_recordset(cast(bindparam(parameter, type_=Text), JSON))
    rows = records.table_valued(*columns).render_derived(with_types=True)
    data = cast(bindparam("data"), LargeBinary)
    start, length = literal_column("1", Integer), literal_column("2", Integer)
    values = [func.substr(data, c[start], c[length]) if c.name in binary else c for c in rows.c]
    return select(*values)


def among(dialect: Dialect, column: ColumnElement[str], name: str = "among") -> ColumnElement[bool]:
    """Return the condition that a column holds one of the texts in the list parameter `name`."""
    if dialect.name == "postgresql":
        texts = func.json_array_elements_text(cast(bindparam(name, type_=_AsJson), JSON))
        return column == any_(func.array(select(texts).scalar_subquery()))
    return column.in_(bindparam(name, expanding=True))


def listed(dialect: Dialect, name: str = "among") -> TableValuedAlias:
    """Return the texts in the list parameter `name` as a table, whose column is `value`."""
    texts = bindparam(name, type_=_AsJson)
    if dialect.name == "postgresql":
        return func.json_array_elements_text(cast(texts, JSON)).table_valued("value")
    return func.json_each(texts).table_valued("value")


class _AsJson(TypeDecorator[list[str]]):
    impl, cache_ok = Text, True

    def process_bind_param(self, value: list[str] | None, dialect: Dialect) -> str:
        return orjson.dumps(value).decode()
