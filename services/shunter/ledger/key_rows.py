"""This module keeps the list of the encryption keys that the ledger has used, by their ids.

Every function works inside the caller's transaction. The list is one for the whole database, which
deployments with different prefixes may share.
"""

from collections.abc import Collection

from sqlalchemy import Connection, delete, select, update

from shunter.ledger import locks
from shunter.ledger.tables import checkpoints, heads, identity, keys
from shunter.system.keyring import CLEAR, KeyUse

SIGNING_KEY_ROW = 2
"""This row of `identity` has the key that signs internal records until encryption begins."""

_ALL = select(keys).order_by(keys.c.since, keys.c.id)


def read(connection: Connection) -> list[KeyUse]:
    return [KeyUse(*row) for row in connection.execute(_ALL)]


def is_unused(connection: Connection) -> bool:
    """Return whether no service has ever started on this database."""
    return connection.scalar(select(identity.c.row).limit(1)) is None


def make_current(connection: Connection, key_id: str, now: float, *, if_first: bool) -> None:
    """Have a key replace the current one. With `if_first`, do so only if there is none."""
    locks.lock(connection, "KEYS", ["0"])
    uses = read(connection)
    if any(use.until is None and (if_first or use.id == key_id) for use in uses):
        return
    rows = [KeyUse(key_id, now, None, False)]
    if not uses and not is_unused(connection):
        rows.append(KeyUse(CLEAR, 0, now, False))
    connection.execute(update(keys).where(keys.c.until.is_(None)).values(until=now))
    connection.execute(delete(keys).filter_by(id=key_id))
    connection.execute(keys.insert(), [row._asdict() for row in rows])


def retire(connection: Connection, replaced: Collection[KeyUse]) -> None:
    """Retire these keys, apart from any that has been current again meanwhile."""
    locks.lock(connection, "KEYS", ["0"])
    for use in replaced:
        unchanged = update(keys).filter_by(id=use.id, until=use.until)
        connection.execute(unchanged.values(retired=True))
        if use.id == CLEAR:
            connection.execute(delete(identity).filter_by(row=SIGNING_KEY_ROW))


def deployments(connection: Connection) -> set[str]:
    """Return the deployments that have served on this database, as `Ledger.swept_by` names them."""
    beating = connection.scalars(select(heads.c.topic).where(heads.c.topic.endswith("workers")))
    embedded = {f"embedded:{topic.removesuffix('workers')}" for topic in beating}
    return embedded | set(connection.scalars(select(checkpoints.c.prefix)))
