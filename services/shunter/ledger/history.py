"""This module keeps finished requests' packets and results in the partitions of `history`.

The request's own row and its branch's stay where they are, so ids, sessions and locks work as ever.
In place of the packet and the result, each has a *pointer*, which names the period. A later change
of the request simply overwrites its pointer. Every function works inside the caller's transaction.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, delete, select, update

from shunter.contracts.packet import MAIN
from shunter.ledger import partitions
from shunter.ledger.batches import Inserts, among
from shunter.ledger.database import Database
from shunter.ledger.tables import branches, history, requests

_MARKER = b"\x02"  # Nothing else that these columns hold begins with it.

Row = dict[str, Any]


def is_pointer(value: bytes | None) -> bool:
    return value is not None and value[:1] == _MARKER and value[1:].isdigit()


def put_away(
    connection: Connection,
    database: Database,
    prefix: str,
    period: float,
    request_rows: Sequence[Row],
    branch_rows: Sequence[Row],
) -> None:
    """Store the values of these rows, which are about to be written, and leave pointers in them.

    A request for whose period there is no partition keeps its values.
    """
    if not request_rows or connection.dialect.name != "postgresql":
        return
    partitions.hold(connection, history)
    existing = set(partitions.of(connection, history, prefix))
    mains = {row["request"]: row for row in branch_rows if row["branch"] == MAIN}
    stored: dict[str, list[Row]] = {}
    for request in request_rows:
        end, main = partitions.end_of(request["changed_at"], period), mains.get(request["key"])
        if (
            main
            and request["result"]
            and (name := partitions.name_of(history, prefix, end)) in existing
        ):
            values = {"record": main["record"], "result": request["result"]}
            place = {"request": request["key"], "period": end, "prefix": prefix}
            stored.setdefault(name, []).append(place | values)
            main["record"] = request["result"] = _MARKER + b"%d" % end
    for name, rows in stored.items():
        _inserts(database, name)(connection, rows=rows)


@lru_cache(maxsize=8)
def _inserts(database: Database, name: str) -> Inserts:
    return Inserts(database.dialect, rows=database.upsert(partitions.as_table(history, name)))


class Values:
    """These are the values that some pointers lead to. With no pointer, no query is made."""

    def __init__(self, connection: Connection, held: Iterable[tuple[str, bytes | None]]) -> None:
        """`held` has a request's key with each value that was read from its rows."""
        wanted = {(key, int(value[1:])) for key, value in held if value and is_pointer(value)}
        self._rows: Mapping[tuple[str, int], Any] = {}
        if wanted:
            query = select(history).where(among(connection.dialect, history.c.request))
            query = query.where(history.c.period.in_({period for _, period in wanted}))
            rows = connection.execute(query, {"among": [key for key, _ in wanted]})
            self._rows = {(row.request, row.period): row for row in rows}
        self.is_complete = wanted <= self._rows.keys()
        """Without a lock, a request may have been purged or brought back since its row was read."""

    def of(self, key: str, column: str, value: Any) -> Any:
        """Return what a value stands for. A pointer that leads nowhere is left for the parser."""
        row = self._rows.get((key, int(value[1:]))) if self._rows and is_pointer(value) else None
        return value if row is None else getattr(row, column)


def bring_back(connection: Connection, database: Database, request_keys: Collection[str]) -> None:
    """Move these requests' values out of their partitions, to where their pointers are."""
    main = (branches.c.request == requests.c.key) & (branches.c.branch == MAIN)
    query = select(*requests.c["key", "result"], branches.c.record).join(branches, main)
    query = query.where(requests.c.key.in_(request_keys)).order_by(requests.c.key)
    rows = connection.execute(query.with_for_update()).all()
    values = Values(connection, ((r.key, v) for r in rows for v in (r.result, r.record)))
    for row in rows:
        key = row.key
        for column, value, change in (
            ("result", row.result, update(requests).filter_by(key=key)),
            ("record", row.record, update(branches).filter_by(request=key, branch=MAIN)),
        ):
            if (found := values.of(key, column, value)) is not value:
                connection.execute(change.values({column: database.compressed(found)}))
    remove(connection, request_keys)


def remove(connection: Connection, request_keys: Collection[str]) -> None:
    """Delete what these requests have in any partition, ahead of its time."""
    connection.execute(delete(history).where(history.c.request.in_(request_keys)))
