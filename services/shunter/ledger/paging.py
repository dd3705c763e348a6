"""This module reads many rows a page at a time, so that no transaction is long."""

from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Column, Connection, Select, tuple_

from shunter.ledger.database import Database

T = TypeVar("T")

PAGE = 200


def batches(items: Collection[T]) -> Iterator[list[T]]:
    listed = list(items)
    return (listed[start : start + PAGE] for start in range(0, len(listed), PAGE))


async def pages(
    database: Database,
    query: Select[Any],
    order: Sequence[Column[Any]],
    read: Callable[[Connection, Sequence[Any]], T],
) -> AsyncIterator[T]:
    """Yield what `read` makes of each page of a query's rows. They begin with the `order`."""
    first = query.order_by(*order).limit(PAGE)
    ahead: Select[Any] | None = first

    def work(connection: Connection) -> tuple[Sequence[Any], T]:
        rows = connection.execute(ahead).all() if ahead is not None else []
        return rows, read(connection, rows)

    while ahead is not None:
        rows, found = await database.read(work)
        yield found
        is_full = len(rows) == PAGE
        ahead = first.where(tuple_(*order) > tuple(rows[-1][: len(order)])) if is_full else None
