"""This module makes, finds and drops the partitions of a table on PostgreSQL.

A partition holds one deployment's rows of one period, and is named by its table, a hash of the
prefix, and the time at which the period ends. It is a child of its table, by inheritance. So a
query, an update or a delete reaches it through the table, which stays as it was and keeps rows of
its own. Only an insert has to name the partition, and one that finds none uses the table itself.

PostgreSQL's declarative partitioning would replace the table, and add the period to its primary
key, which the last release's upserts name. Every function works inside the caller's transaction.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from sqlalchemy import Column, Connection, MetaData, Table, exc, text

from shunter.contracts.codec import digest
from shunter.ledger.database_errors import lacked_a_lock
from shunter.ledger.revisions import LOCK_TIMEOUT, TablesBusy

_CHILDREN = text("""
    SELECT relname FROM pg_inherits JOIN pg_class ON oid = inhrelid
    WHERE inhparent = to_regclass(:parent)
""")


def end_of(time: float, period: float) -> int:
    """Return when the period ends that this time is in."""
    return int((time // period + 1) * period)


def name_of(table: Table, prefix: str, end: int) -> str:
    return f"{table.name}_{digest(prefix)[:12]}_{end}"


def end_in(name: str) -> int:
    return int(name.rpartition("_")[2])


def sibling(name: str, of: Table, to: Table) -> str:
    """Return the name of another table's partition for the same deployment and period."""
    return to.name + name.removeprefix(of.name)


@lru_cache(maxsize=256)
def as_table(table: Table, name: str) -> Table:
    """Return a partition, or the table itself, for use in statements."""
    columns = (Column(c.name, c.type, primary_key=c.primary_key) for c in table.c)
    return table if name == table.name else Table(name, MetaData(), *columns)


def of(connection: Connection, table: Table, prefix: str | None = None) -> list[str]:
    """Return the names of one deployment's partitions, or of all, the oldest first."""
    if connection.dialect.name != "postgresql":
        return []
    names = connection.scalars(_CHILDREN, {"parent": table.name})
    start = table.name if prefix is None else name_of(table, prefix, 0).removesuffix("0")
    ours = (n for n in names if n.startswith(start) and n.rpartition("_")[2].isdecimal())
    return sorted(ours, key=end_in)


def hold(connection: Connection, table: Table) -> None:
    """Keep the table's partitions from being dropped, so that an insert can name one."""
    connection.exec_driver_sql(f"LOCK ONLY {table.name} IN ROW SHARE MODE")


def keep_writers_out(connection: Connection, table: Table) -> None:
    """Wait for those who `hold` the table or lock rows through it, and let no more of them in."""
    connection.exec_driver_sql(f"LOCK ONLY {table.name} IN EXCLUSIVE MODE")


def create(connection: Connection, tables: Sequence[Table], prefix: str, end: int) -> None:
    """Add a period's partition to each table. No reader or writer has to wait for this."""
    with _giving_way(connection, [table.name for table in tables]):
        for table in tables:
            # The checks let the planner pass over the partitions that a query cannot need.
            check = "prefix = '{}'".format(prefix.replace("'", "''"))
            check += f" AND period = {end}" * ("period" in table.c)
            connection.exec_driver_sql(
                f"CREATE TABLE IF NOT EXISTS {name_of(table, prefix, end)} "
                f"(LIKE {table.name} INCLUDING INDEXES, CHECK ({check})) INHERITS ({table.name})"
            )


@contextmanager
def dropping(connection: Connection, parent: Table, names: Sequence[str]) -> Iterator[bool]:
    """Drop partitions once the block has ended. It is told whether they still exist.

    This raises `TablesBusy` if a long transaction, such as a backup, has one of them. The block
    may raise it too, and then they stay.
    """
    with _giving_way(connection, [parent.name]):  # Only one process at a time gets past this.
        if names[0] not in of(connection, parent):
            yield False
            return
        with _giving_way(connection, names):
            yield True
            # Readers queue behind a drop that waits, so it must soon give up.
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'")
            keep_writers_out(connection, parent)
            connection.exec_driver_sql(f"DROP TABLE {', '.join(names)}")


@contextmanager
def _giving_way(connection: Connection, names: Sequence[str]) -> Iterator[None]:
    """Take a lock that stops no service. The wait is long enough for an autovacuum to yield."""
    try:
        connection.exec_driver_sql("SET LOCAL lock_timeout = '3s'")
        listed = ", ".join(f"ONLY {name}" for name in names)
        connection.exec_driver_sql(f"LOCK {listed} IN SHARE UPDATE EXCLUSIVE MODE")
        yield
    except exc.DBAPIError as error:
        if lacked_a_lock(error):
            raise TablesBusy from None
        raise
