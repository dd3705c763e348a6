"""This module keeps the row that says how far the ledger has been checked against the journal.

The row goes back in time together with the ledger, so a check always starts early enough. It also
names the *incarnation* of the database that was checked. A restored copy and a promoted standby are
other incarnations, so each transaction can tell by itself that a new check is due.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, func, select, text, update

from shunter.contracts.codec import dumps, loads
from shunter.contracts.journal import Erased
from shunter.core.ledger_entry import ERASED
from shunter.errors import LedgerUnusable
from shunter.ledger.batches import among
from shunter.ledger.reader import LedgerReader
from shunter.ledger.tables import branches, checkpoints, identity, once_keys, requests, signals

Offsets = Mapping[str, Mapping[int, int]]
"""These are offsets by topic and partition."""

# A physical copy runs on a server that started at another time. A logical one writes every row
# anew, which changes its `xmin`. A copy made from a template is a database with another id.
# SQLite raises the schema's version when a backup is restored into an open database.
_INCARNATION = {
    "postgresql": """concat_ws(' ',
        date_part('epoch', pg_postmaster_start_time()),
        (SELECT oid FROM pg_database WHERE datname = current_database()),
        (SELECT xmin FROM shunter_schema LIMIT 1))""",
    "sqlite": "(SELECT CAST(schema_version AS TEXT) FROM pragma_schema_version)",
}
_STANDING = {
    dialect: text(
        f"SELECT epoch, NOT behind AND incarnation = {incarnation} "
        "FROM shunter_checkpoints WHERE prefix = :prefix"
    )
    for dialect, incarnation in _INCARNATION.items()
}
# A lease is not journalled. If one was lost, the task is queued in the ledger but gone from its
# topic. So a new incarnation has the sweep send each queued task again, as it does a deferred one.
_SEND_AGAIN = (
    update(branches)
    .where(branches.c.due.is_not(None), branches.c.state == "queued")
    .values(state="sleeping", due=branches.c.since)
)


class Checkpoint(NamedTuple):
    epoch: int
    """It rises with each incarnation that passes a check. It is 0 until the first has."""
    incarnation: str
    offsets: Offsets
    """The ledger has everything that comes before these."""
    behind: bool
    """Whether a check has found that commits were lost, and no recovery has followed."""
    was_empty: bool
    """Whether this deployment had never used the ledger, which so lacks the journal's key."""


class Standing(NamedTuple):
    checkpoint: Checkpoint
    incarnation: str
    """That of the database as it is now."""
    name: str | None
    """The ledger's name, which every copy of it shares."""

    @property
    def is_new_incarnation(self) -> bool:
        return self.checkpoint.epoch == 0 or self.checkpoint.incarnation != self.incarnation


def epoch_if_sound(connection: Connection, prefix: str) -> int | None:
    """Return the epoch, 0 if no check was ever made, or None if the ledger must not be used."""
    row = connection.execute(_STANDING[connection.dialect.name], {"prefix": prefix}).first()
    return 0 if row is None else row[0] if row[1] else None


async def read(ledger: LedgerReader) -> Standing:
    return await ledger.database.read(lambda c: _read(c, ledger.prefix), gated=False)


def _read(connection: Connection, prefix: str, *, lock: bool = False) -> Standing:
    query = select(checkpoints).filter_by(prefix=prefix)
    row = connection.execute(query.with_for_update() if lock else query).first()
    now = connection.scalar(text(f"SELECT {_INCARNATION[connection.dialect.name]}"))
    name = connection.scalar(select(identity.c.name).filter_by(row=1))
    if row is None:
        used = connection.scalar(select(branches.c.state).filter_by(prefix=prefix).limit(1))
        return Standing(Checkpoint(0, now, {}, False, used is None), now, name)
    offsets = {t: {int(p): at for p, at in each.items()} for t, each in loads(row.offsets).items()}
    found = Checkpoint(row.epoch, row.incarnation, offsets, row.behind, row.was_empty)
    return Standing(found, now, name)


async def replace(ledger: LedgerReader, old: Standing, new: Checkpoint) -> bool:
    """Store a check's outcome. Return False if the ledger is no longer the one that was checked."""

    def work(connection: Connection) -> bool:
        found, incarnation, _ = _read(connection, ledger.prefix, lock=True)
        was = old.checkpoint
        if (incarnation, found.epoch, found.behind) != (old.incarnation, was.epoch, was.behind):
            return False
        # Another check may have ended meanwhile, and have got further than this one.
        offsets = new.offsets if found.offsets == was.offsets else _furthest(found, new)
        named = {t: {str(p): at for p, at in each.items()} for t, each in offsets.items()}
        row = new._asdict() | {"prefix": ledger.prefix, "offsets": dumps(named)}
        # Of two processes that insert the first row, one fails, and its next try reads that row.
        is_first = not (found.epoch or found.behind)
        store = checkpoints.insert() if is_first else ledger.database.upsert(checkpoints)
        connection.execute(store, row)
        if new.epoch > was.epoch > 0:
            connection.execute(_SEND_AGAIN.where(branches.c.prefix == ledger.swept_by))
        return True

    return await ledger.database.write(work, gated=False)


def _furthest(*checked: Checkpoint) -> Offsets:
    offsets: dict[str, dict[int, int]] = {}
    for topic, each in (pair for one in checked for pair in one.offsets.items()):
        known = offsets.setdefault(topic, {})
        known |= {p: max(at, known.get(p, 0)) for p, at in each.items()}
    return offsets


def require_behind(connection: Connection, prefix: str) -> None:
    """Raise unless the ledger is marked as behind. It then stays so until the transaction ends."""
    if not _read(connection, prefix, lock=True).checkpoint.behind:
        raise LedgerUnusable(
            "The ledger is no longer marked as behind: another recovery has finished, or the "
            "database was replaced. Run this again."
        )


async def lacking(ledger: LedgerReader, revisions: Mapping[str, int]) -> dict[str, int]:
    """Return those of the revisions, by request's key, that the ledger has not reached."""
    found = await _rows(ledger, revisions)
    return {key: wanted for key, wanted in revisions.items() if found.get(key, -1) < wanted}


async def lacking_signals(ledger: LedgerReader, keys: Collection[str]) -> set[str]:
    query = select(signals.c.key).where(among(ledger.database.dialect, signals.c.key))
    found = keys and await ledger.database.read(
        lambda connection: connection.scalars(query, {"among": list(keys)}).all(), gated=False
    )
    return set(keys) - set(found)


async def lacks_erasure(ledger: LedgerReader, erased: Erased) -> bool:
    """Return whether the ledger still has something that an erasure has removed."""

    def work(connection: Connection) -> bool:
        def count(table: Table, keys: list[str], *conditions: ColumnElement[bool]) -> int:
            query = select(func.count()).where(among(connection.dialect, table.c.key), *conditions)
            return connection.scalar(query, {"among": keys}) or 0

        gone = count(requests, erased.requests, requests.c.fingerprint == ERASED)
        return bool(
            gone < len(erased.requests)
            or count(signals, erased.signals, signals.c.content != "")
            or count(once_keys, erased.once_keys, once_keys.c.owners.is_not(None))
        )

    return await ledger.database.read(work, gated=False)


async def _rows(ledger: LedgerReader, keys: Collection[str]) -> dict[str, float]:
    wanted = among(ledger.database.dialect, requests.c.key)
    query, given = select(*requests.c["key", "revision", "state"]).where(wanted), list(keys)
    rows = await ledger.database.read(
        lambda connection: connection.execute(query, {"among": given}).all(), gated=False
    )
    return {key: float("inf") if state == "forgotten" else n for key, n, state in rows}


async def sequences(ledger: LedgerReader, keys: Collection[str]) -> dict[str, float]:
    """Return the `sequence` of each request's latest result. None is too high for an ended one."""
    wanted = among(ledger.database.dialect, requests.c.key)
    query, given = select(*requests.c["key", "result", "state"]).where(wanted), list(keys)
    rows = await ledger.database.read(
        lambda connection: connection.execute(query, {"among": given}).all(), gated=False
    )
    return {
        key: float("inf") if state in ("ended", "forgotten") else _sequence(result)
        for key, result, state in rows
    }


def _sequence(result: bytes | None) -> float:
    try:
        return int(loads(result)["sequence"]) if result else 0
    except (ValueError, LookupError, TypeError):  # A damaged row is no sign of a restore.
        return float("inf")
