"""This module removes the rows that an erasure names. Each step is safe to repeat."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, func, select, update

from shunter.contracts.codec import digest, encode, parse
from shunter.contracts.journal import Erased, JournalRecord
from shunter.contracts.packet import Packet
from shunter.core.ledger_entry import ERASED, Key
from shunter.core.message import Message, pack
from shunter.ledger import hash_key, history, lasting_claims, locks, purge
from shunter.ledger.index import removals
from shunter.ledger.once_keys import Hasher
from shunter.ledger.paging import batches
from shunter.ledger.store import Ledger
from shunter.ledger.tables import (
    branches,
    checkpoints,
    claims,
    files,
    once_keys,
    outbox,
    requests,
    signals,
)

_IN_A_RECORD = 5000  # of each kind of key
_CHECKPOINTS = 5
_SESSION_LOCKS = 1000  # PostgreSQL has room for only some thousands of locks.


class Outdated(Exception):
    """Something of the person's has changed since the search, which must be made again."""


def lock(
    connection: Connection, states: Mapping[str, str | None], turns: Mapping[str, Collection[str]]
) -> None:
    """Lock sessions and then requests, or raise `Outdated` if they are not as they were found.

    A turn that was admitted since then has a copy of the earlier turns.
    """
    locks.lock(connection, "SESS", list(turns)[:_SESSION_LOCKS])
    for some in batches(turns):
        query = select(*requests.c["session", "key"]).where(requests.c.session.in_(some))
        if any(key not in turns[session] for session, key in connection.execute(query)):
            raise Outdated
    for some in batches(sorted(states)):
        query = select(*requests.c["key", "state"]).where(requests.c.key.in_(some))
        found = connection.execute(query.order_by(requests.c.key).with_for_update()).all()
        live = {key: state for key, state in found if state != "forgotten"}
        if any(live.get(key) != states[key] for key in some):
            raise Outdated


def remove(connection: Connection, ledger: Ledger, erased: Erased, named: Collection[Key]) -> None:
    """Remove all that `erased` lists. `named` has the tenant and id of each of its requests."""
    for some in batches(erased.requests):
        _keep_once_keys(connection, ledger, some)
        purge.delete_contents(connection, some)
        history.remove(connection, some)
        blank = purge.BLANK | {"fingerprint": ERASED, "turn": 0, "claims": 0, "forks": 0}
        blank |= {"changed_at": erased.until}
        tombstones = [blank | {"key": key} for key in some]
        connection.execute(ledger.database.upsert(requests, **blank), tombstones)
    for some in batches(erased.quoting):
        history.bring_back(connection, ledger.database, some)
        _forget_history(connection, ledger, some)
    for some in batches(erased.signals):
        blanked = update(signals).values(address=None, signal=None, content="")
        connection.execute(blanked.where(signals.c.key.in_(some)))
    for some in batches(erased.once_keys):
        blanked = update(once_keys).values(owners=None, claim=None)
        connection.execute(blanked.where(once_keys.c.key.in_(some)))
    removals.erase(connection, ledger, erased.requests, named, erased.until)


def _keep_once_keys(connection: Connection, ledger: Ledger, request_keys: Sequence[str]) -> None:
    query = select(*claims.c["once", "claim"]).where(claims.c.request.in_(request_keys))
    if held := connection.execute(query.where(claims.c.once.is_not(None))).all():
        hasher = Hasher(hash_key.read_or_create(connection, ledger.database))
        rows = [
            hasher.erased_row(ledger.prefix, once, undoes=bool(parse(claim).get("undoes")))
            for once, claim in held
        ]
        lasting_claims.add(connection, ledger, rows)


def _forget_history(connection: Connection, ledger: Ledger, request_keys: Sequence[str]) -> None:
    """Drop these requests' copies of earlier turns. An open request's packet must not change."""
    ended = select(requests.c.key).where(requests.c.key.in_(request_keys)).filter_by(state="ended")
    for key, named in ledger.rows.all_branches(connection, connection.scalars(ended).all()).items():
        for name, branch in named.items():
            record: Any = None
            with suppress(Exception):  # The search has reported it.
                packet = branch.packet.but(history=[], open_question=None)
                packet = packet.but(takeover=packet.takeover and packet.takeover.but(before=[]))
                is_bare = isinstance(branch.record, Packet)
                record = packet if is_bare else branch.record.but(packet=packet)
            if record is not None:
                rewrite = update(branches).filter_by(request=key, branch=name)
                connection.execute(rewrite.values(record=encode(record)))


def tell_the_journal(connection: Connection, ledger: Ledger, erased: Erased, now: datetime) -> None:
    """Leave the erasure in the outbox for a keeper to publish, if this deployment has a journal."""
    if connection.scalar(select(checkpoints.c.epoch).filter_by(prefix=ledger.prefix)) is None:
        return
    lists = erased.model_dump(exclude={"until"})
    for start in range(0, max(map(len, lists.values())), _IN_A_RECORD):
        part = erased.but(**{n: keys[start : start + _IN_A_RECORD] for n, keys in lists.items()})
        record = JournalRecord(id=digest(part.model_dump()), revisions={}, data="", erased=part)
        row = ledger.outbox_row(record.id, pack([Message.of(record)]), now)
        connection.execute(ledger.database.upsert(outbox), row | {"prefix": ledger.prefix})


async def count_files(ledger: Ledger, request_keys: Collection[str]) -> int:
    def count(connection: Connection) -> int:
        rows = select(func.count()).select_from(files)
        each = (rows.where(files.c.request.in_(some)) for some in batches(request_keys))
        return sum(connection.scalar(query) or 0 for query in each)

    return await ledger.database.read(count)


async def delete_files(ledger: Ledger) -> None:
    """Delete the bytes of the files that have been let go. This may raise `StoreUnavailable`."""
    await ledger.files.purge(datetime.fromtimestamp(1, UTC))


async def has_undeleted_files(ledger: Ledger) -> bool:
    query = select(files.c.name).filter_by(prefix=ledger.prefix, at=0, kept=False).limit(1)
    return await ledger.database.read(lambda connection: connection.scalar(query)) is not None


async def compact(ledger: Ledger) -> bool:
    """Rewrite each SQLite file, whose free pages and write-ahead log keep what was deleted.

    Return False if another process's transaction kept the log from being emptied.
    """

    def work(connection: Connection) -> bool:
        connection.exec_driver_sql("VACUUM")
        empty = "PRAGMA wal_checkpoint(TRUNCATE)"  # It returns whether it had to give up.
        return any(not connection.exec_driver_sql(empty).scalar() for _ in range(_CHECKPOINTS))

    index = ledger.index_database
    databases = [ledger.database, *([index.open()] if index.is_apart and index.url else [])]
    # Neither may run in a transaction, and on SQLite `read` begins none.
    on_sqlite = [each for each in databases if each.dialect.name == "sqlite"]
    return all([await database.read(work, gated=False) for database in on_sqlite])
