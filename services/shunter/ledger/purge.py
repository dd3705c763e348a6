"""This module deletes ended requests in batches, but keeps whatever must not happen twice.

A request's own row is blanked and stays as a tombstone, so that no insert can take its key again. A
request with a side effect of unknown outcome stays whole until a person has ruled on that. A
`once_per` claim outlasts its request: see `lasting_claims.py`.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select, tuple_, update

from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, parse
from shunter.contracts.request import DEFAULT_TENANT
from shunter.core.ledger_entry import Claim, Key
from shunter.ledger import files, lasting_claims, tables
from shunter.ledger.index import removals
from shunter.ledger.store import Ledger
from shunter.ledger.tables import branches, claims, cursors, log, requests, submissions
from shunter.system.batch_isolation import describe_failure, isolate_failures

_log = logging.getLogger(__name__)

BATCH = 200
_ENDED = ("ended", "forestalled")
BLANK = dict.fromkeys(("tenant", "request_id", "fingerprint"), "") | {
    **dict.fromkeys(("session", "result", "later")),
    "state": "forgotten",
}
"""These values make a request's row a tombstone."""


async def purge_requests(
    ledger: Ledger, before: datetime, ids_seconds: float, catalog: Catalog | None = None
) -> int:
    """Remove the requests that ended before then, and return how many. Their ids stay a while.

    With a catalog, their `once_per` claims are hashed. Without one, those stay whole for now.
    """
    ours = (branches.c.request == requests.c.key) & branches.c.prefix.in_(ledger.on_either_bus)
    place = requests.c["changed_at", "key"]
    ended = (
        select(*place, *requests.c["tenant", "request_id", "session"])
        .where(requests.c.changed_at < before.timestamp(), select(branches).where(ours).exists())
        .order_by(*place)
        .limit(BATCH)
    )

    async def remove(rows: Sequence[Any]) -> int:
        def work(connection: Connection) -> int:
            locked = connection.execute(still.with_for_update(skip_locked=True)).all()
            return _remove(connection, ledger, locked, ids_seconds, catalog) if locked else 0

        still = ended.where(requests.c.key.in_([r.key for r in rows]), requests.c.state.in_(_ENDED))
        return await ledger.database.write(work)

    async def batch(state: str, after: tuple[float, str]) -> tuple[Sequence[Any], int]:
        ahead = ended.where(requests.c.state == state, tuple_(*place) > after)
        rows = await ledger.database.read(lambda connection: connection.execute(ahead).all())
        removed, failed = await isolate_failures(rows, remove)
        for row, error in failed:
            failure = describe_failure("retention", error)
            _log.error("The request %s stays, since %s", row.request_id, failure)
        return rows, sum(removed)

    total = 0
    for state in _ENDED:
        after: tuple[float, str] | None = (0.0, "")
        while after:
            rows, removed = await batch(state, after)
            total += removed
            after = (rows[-1].changed_at, rows[-1].key) if len(rows) == BATCH else None
    return total


async def purge_now(ledger: Ledger, keys: Sequence[Key], ids_seconds: float) -> int:
    """Remove these ended requests ahead of their time, and return how many have to stay."""

    def work(some: Sequence[Key], connection: Connection) -> int:
        wanted = requests.c.key.in_([ledger.key(*key) for key in some])
        ended = select(*requests.c["key", "tenant", "request_id"]).with_for_update()
        rows = connection.execute(ended.where(wanted, requests.c.state.in_(_ENDED))).all()
        return len(rows) - _remove(connection, ledger, rows, ids_seconds)

    batches = (keys[start : start + BATCH] for start in range(0, len(keys), BATCH))
    return sum([await ledger.database.write(partial(work, some)) for some in batches])


def _remove(
    connection: Connection,
    ledger: Ledger,
    rows: Sequence[Any],
    ids_seconds: float,
    catalog: Catalog | None = None,
) -> int:
    by_key = {row.key: row for row in rows}
    held = connection.execute(select(claims).where(claims.c.request.in_(by_key))).all()
    made = []
    for row in held:
        try:
            made.append((row, Claim.model_validate(parse(row.claim))))
        except Exception:  # It may be an effect of unknown outcome, so its request stays.
            if request := by_key.pop(row.request, None):
                ledger.log_unreadable((request.tenant, request.request_id))
    for row, claim in made:
        if not claim.is_settled:
            by_key.pop(row.request, None)
    if not by_key:
        return 0
    lasting = [
        (row, claim.but(made_by=claim.made_by or by_key[row.request].request_id))
        for row, claim in made
        if row.once and row.request in by_key
    ]
    if lasting and catalog:
        lasting_claims.keep_hashed(connection, ledger, catalog, lasting, by_key)
    delete_contents(connection, by_key)
    if lasting and not catalog:
        lasting_claims.keep_whole(connection, lasting)
    tombstone = BLANK | {"changed_at": requests.c.changed_at + ids_seconds}
    connection.execute(update(requests).where(requests.c.key.in_(by_key)).values(tombstone))
    removals.purge(connection, ledger, [(row.tenant, row.request_id) for row in by_key.values()])
    return len(by_key)


def delete_contents(connection: Connection, request_keys: Collection[str]) -> None:
    """Delete what belongs to these requests, apart from their own rows and their events."""
    for table in (branches, claims, tables.payloads, submissions):
        connection.execute(delete(table).where(table.c.request.in_(request_keys)))
    files.let_go(connection, request_keys)


async def is_purged(ledger: Ledger, key: Key) -> bool:
    query = select(requests.c.key).filter_by(key=ledger.key(*key), state="forgotten")
    return await ledger.database.read(lambda connection: connection.scalar(query)) is not None


async def purge_ids(ledger: Ledger, now: datetime, ids_seconds: float) -> None:
    """Remove tombstones, and the gateway's note of any request that never reached a router."""
    expired = requests.c.changed_at < now.timestamp()
    arrived = select(requests).where(requests.c.key == submissions.c.request).exists()
    await _purge(ledger, requests, requests.c.state == "forgotten", expired)
    await _purge(ledger, submissions, submissions.c.at < now.timestamp() - ids_seconds, ~arrived)


async def _purge(ledger: Ledger, table: Table, *conditions: ColumnElement[bool]) -> None:
    [key] = table.primary_key
    some = select(key).where(*conditions).limit(BATCH).with_for_update(skip_locked=True)
    purge = delete(table).where(key.in_(some))
    while await ledger.database.write(lambda c: c.execute(purge).rowcount) == BATCH:
        pass


async def purge_records(ledger: Ledger, before: datetime) -> None:
    """Remove the embedded bus's older records, unless they are unserved or their request stays."""

    async def batch(topic: str, start: int) -> int | None:
        return await ledger.database.write(lambda c: _trim(c, ledger, topic, start, before))

    for topic in topics.FIXED:
        start: int | None = 0
        while topic.public and start is not None:
            start = await batch(topic.name, start)


def _trim(
    connection: Connection, ledger: Ledger, topic: str, start: int, before: datetime
) -> int | None:
    """Delete one batch of a topic's old records, and return where to go on if there may be more."""
    name = ledger.prefix + topic
    ahead = select(log.c.position, log.c.at).where(log.c.topic == name, log.c.position >= start)
    served = connection.scalar(select(func.min(cursors.c.next)).filter_by(topic=name))
    if served is not None or topic in (topics.REQUESTS.name, topics.COMMANDS.name):
        ahead = ahead.where(log.c.position < (served or 0))
    rows = connection.execute(ahead.order_by(log.c.position).limit(BATCH)).all()
    old = [row.position for row in takewhile(lambda r: r.at < before.timestamp() * 1000, rows)]
    if not old:
        return None
    values = select(log.c.position, log.c.value).where(log.c.topic == name, log.c.position.in_(old))
    owners = {at: ledger.key(*owner_of(value)) for at, value in connection.execute(values)}
    known = select(requests.c.key).where(requests.c.key.in_(owners.values()))
    staying = set(connection.scalars(known.where(requests.c.state != "forgotten")))
    gone = [position for position, owner in owners.items() if owner not in staying]
    connection.execute(delete(log).where(log.c.topic == name, log.c.position.in_(gone)))
    return old[-1] + 1 if len(old) == BATCH else None


def owner_of(value: bytes | None) -> Key:
    """Return the request that a record of any kind belongs to, without validating the record."""
    with suppress(Unreadable):
        record = parse(value)
        if str(record.get("schema")).startswith(("shunter.verdict", "shunter.hook-call")):
            record = record.get("packet") or record.get("notice") or {}
        inner = record.get("request") if "trace" in record else None  # as in a packet
        tenant = (inner if isinstance(inner, dict) else record).get("tenant")
        return str(tenant or DEFAULT_TENANT), str(record.get("request_id"))
    return "", ""
