"""This module moves `once_per` claims out of the requests that retention removes.

Release 0.1.0 finds such a claim only in the table of claims, where it stays whole under a key that
no request has. So it goes there for as long as that release may come back, and from there to
`once_keys.py` afterwards.
"""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, delete, select

from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import encode, parse
from shunter.contracts.packet import Packet
from shunter.core.ledger_entry import Claim, Key
from shunter.core.personal_data import spellings, values_in
from shunter.ledger import hash_key
from shunter.ledger.once_keys import Hasher
from shunter.ledger.store import Ledger
from shunter.ledger.tables import claims, identity, once_keys

ANY_TENANT = ""
"""A claim that was kept whole does not say whose it is."""
WAY_BACK_SECONDS = 7 * 86400
"""For this long after an upgrade is finished, claims are still kept whole."""
_WAY_BACK_ROW = 4
_BATCH = 200
# A request's key is in hex, so the first condition lets an index pass over all of those.
_WHOLE = (claims.c.request > "g") & claims.c.request.startswith("once:")


def owners(
    ledger: Ledger,
    catalog: Catalog,
    tenant: str,
    values: Mapping[str, Any],
    request_ids: Iterable[str],
) -> set[str]:
    """Return the hashes that stand for the values of these fields, and for these requests."""
    texts = ((n, text) for n, value in values.items() for text in spellings(catalog, n, value))
    return {ledger.key(tenant, *each) for each in texts} | {
        ledger.key("request", tenant, "", request_id) for request_id in request_ids
    }


def keep_whole(connection: Connection, held: Sequence[tuple[Any, Claim]]) -> None:
    """Store each claim under a key that no request has, once its own row has been deleted."""
    rows = [
        row._asdict() | {"request": f"once:{row.once}", "claim": encode(claim)}
        for row, claim in held
    ]
    connection.execute(claims.insert(), rows)


def keep_hashed(
    connection: Connection,
    ledger: Ledger,
    catalog: Catalog,
    held: Sequence[tuple[Any, Claim]],
    requests: Mapping[str, Any],
) -> None:
    """Store each claim in `once_keys`, while its request still has its branches."""
    hasher, rows = Hasher(hash_key.read_or_create(connection, ledger.database)), []
    stored = ledger.rows.all_branches(connection, {row.request for row, _ in held})
    for row, claim in held:
        request, packets = requests[row.request], list[Packet]()
        with suppress(Exception):  # A packet that cannot be parsed must not keep its request.
            packets = [branch.packet for branch in stored[row.request].values()]
        key: Key = request.tenant, request.request_id
        found = owners(ledger, catalog, key[0], values_in(packets, [claim]), [key[1]])
        rows.append(
            hasher.row(ledger.prefix, row.once, claim, filter(None, [*found, request.session]))
        )
    add(connection, ledger, rows)


async def kept_whole(
    ledger: Ledger, catalog: Catalog
) -> AsyncIterator[list[tuple[str, Claim, set[str]]]]:
    """Yield this deployment's claims that are still whole, each with its `once` and its owners."""
    query = select(claims).where(_WHOLE).order_by(claims.c.request).limit(_BATCH)
    ahead = query
    while rows := await ledger.database.read(lambda c: c.execute(ahead).all()):  # noqa: B023
        page = []
        for row in rows:
            with suppress(Exception):  # One that cannot be parsed stays, and still holds.
                claim = Claim.model_validate(parse(row.claim))
                if claim.once and ledger.key(claim.once) == row.once:
                    found = owners(
                        ledger, catalog, ANY_TENANT, claim.arguments, [str(claim.made_by)]
                    )
                    page.append((row.once, claim, found))
        if page:
            yield page
        ahead = query.where(claims.c.request > rows[-1].request)


async def hash_those_kept_whole(
    ledger: Ledger, catalog: Catalog, only_of: set[str] | None = None
) -> None:
    """Move the claims that are still whole to `once_keys`: all, or only those of some owners."""

    def move(page: list[tuple[str, Claim, set[str]]], connection: Connection) -> None:
        hasher = Hasher(hash_key.read_or_create(connection, ledger.database))
        moved = claims.c.once.in_([once for once, _, _ in page])
        connection.execute(delete(claims).where(_WHOLE, moved))
        add(connection, ledger, [hasher.row(ledger.prefix, *each) for each in page])

    async for page in kept_whole(ledger, catalog):
        if wanted := [each for each in page if only_of is None or only_of & each[2]]:
            await ledger.database.write(partial(move, wanted))


async def keep_the_way_back(ledger: Ledger, now: datetime) -> None:
    """Have retention hash no claim for a while, since that rules out a downgrade."""
    row = {"row": _WAY_BACK_ROW, "name": str(now.timestamp() + WAY_BACK_SECONDS)}
    store = ledger.database.upsert(identity)
    await ledger.database.write(lambda connection: connection.execute(store, row), gated=False)


async def may_hash(ledger: Ledger, now: datetime) -> bool:
    """Return whether the last release, which would pay again for a hashed claim, is past."""
    if await ledger.database.is_upgrading():
        return False
    query = select(identity.c.name).filter_by(row=_WAY_BACK_ROW)
    return float(await ledger.database.read(lambda c: c.scalar(query)) or 0) <= now.timestamp()


def add(connection: Connection, ledger: Ledger, rows: Sequence[Mapping[str, Any]]) -> None:
    """Add rows to `once_keys`. One that is there already stays, since it may have been erased."""
    if rows:
        connection.execute(ledger.database.upsert(once_keys, key=once_keys.c.key), rows)
