"""This module packs a request's events into rows of the index.

Each batch of a request's events is a row. When a short request ends, its rows are joined into one,
which takes a quarter less room. Positions count back from a row's last line, so none changes.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Dialect, Table, bindparam, delete

from shunter.core.ledger_entry import Key
from shunter.ledger.batches import among
from shunter.ledger.database import Database

_MOST_JOINED = 50  # A request with more events has large rows already.


class NewEvents(NamedTuple):
    key: Key
    lines: list[bytes]
    last: int
    """The position of the last of them."""
    has_ended: bool

    @property
    def joins_earlier_rows(self) -> bool:
        return self.has_ended and len(self.lines) < self.last <= _MOST_JOINED


def rows_for(
    connection: Connection, database: Database, table: Table, prefix: str, new: list[NewEvents]
) -> list[dict[str, Any]]:
    """Return the rows to insert, and delete those that they replace. Lock the summaries first."""
    earlier = _take(connection, table, prefix, [n.key for n in new if n.joins_earlier_rows])
    return [
        {
            "prefix": prefix,
            "tenant": key[0],
            "request_id": key[1],
            "last": last,
            "lines": database.compressed(b"\n".join(earlier.get(key, []) + lines)),
        }
        for key, lines, last, _ in new
    ]


def _take(
    connection: Connection, table: Table, prefix: str, keys: Collection[Key]
) -> Mapping[Key, list[bytes]]:
    """Delete these requests' rows, and return what each held, in order."""
    taken: defaultdict[Key, list[bytes]] = defaultdict(list)
    if keys:
        given = {"among": [name for _, name in keys], "pairs": ["\n".join(key) for key in keys]}
        rows = connection.execute(_deletion(connection.dialect, table), given | {"of": prefix})
        for tenant, request_id, _, lines in sorted(rows):
            taken[tenant, request_id].append(lines)
    return taken


@lru_cache(maxsize=64)
def _deletion(dialect: Dialect, table: Table) -> Any:
    """Unlike one made with `store.of_requests`, its text is the same for any batch."""
    pair = table.c.tenant + "\n" + table.c.request_id  # No id has a line break.
    return (
        delete(table)
        .where(table.c.prefix == bindparam("of"), among(dialect, table.c.request_id))
        .where(among(dialect, pair, "pairs"))
        .returning(*table.c["tenant", "request_id", "last", "lines"])
    )
