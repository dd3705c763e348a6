"""This module reads the ledger for what is one person's. It changes nothing.

No index lists requests by their fields, since every request would have to pay for it. So a search
reads all of a tenant's requests, a page in each transaction.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, select

from shunter.contracts.codec import Unreadable, decode, parse
from shunter.contracts.event import Event
from shunter.contracts.signal import Signal
from shunter.core.ledger_entry import Branch, Claim, Key
from shunter.core.personal_data import FieldMatcher, Lead
from shunter.ledger import hash_key
from shunter.ledger.once_keys import Hasher
from shunter.ledger.paging import pages
from shunter.ledger.store import Ledger
from shunter.ledger.tables import (
    branches,
    claims,
    events,
    history,
    once_keys,
    requests,
    signals,
    summaries,
)


async def leads(ledger: Ledger, tenant: str, matcher: FieldMatcher) -> dict[str, Lead]:
    """Return a lead, by its id, for each request of the tenant that the ledger or its index has."""
    found: dict[str, Lead] = {}
    await ledger.index_database.refresh()  # A client may have stayed open during a move.

    def of_requests(connection: Connection, rows: Sequence[Any]) -> dict[str, Lead]:
        ours = {row.key: row for row in rows if row.key == ledger.key(tenant, row.request_id)}
        held_by, made = ledger.rows.all_branches(connection, ours), defaultdict(list)
        held = select(claims.c.request, claims.c.claim).where(claims.c.request.in_(ours))
        for key, claim in connection.execute(held):
            made[key].append(claim)
        return {r.request_id: _lead(r, held_by[k], made[k], matcher) for k, r in ours.items()}

    def of_history(_: Connection, rows: Sequence[Any]) -> dict[str, Lead]:
        page = {}
        for *_place, record in rows:
            with suppress(Unreadable):  # Then nobody can tell whose it is.
                packet = Branch("done", record, ledger.database.clock(), None).packet
                if packet.request.tenant == tenant and packet.request_id not in found:
                    lead = page[packet.request_id] = matcher.lead_of([packet], [])
                    session = packet.request.session_id
                    lead.session = session and ledger.key(tenant, session)
        return page

    def of_events(connection: Connection, rows: Sequence[Any]) -> dict[str, Lead]:
        sessions = {name: session for name, session in rows if name not in found}
        query = select(events.c.request_id, events.c.lines).filter_by(**indexed)
        told: dict[str, list[Event]] = {name: [] for name in sessions}
        for name, lines in connection.execute(query.where(events.c.request_id.in_(sessions))):
            for line in lines.split(b"\n"):
                with suppress(Unreadable):
                    told[name].append(decode(Event, line))
        page = {name: matcher.lead_of_events(each) for name, each in told.items()}
        for name, session in sessions.items():
            page[name].session = session and ledger.key(tenant, session)
        return page

    stored = select(*requests.c["key", "request_id", "session", "state"]).filter_by(tenant=tenant)
    async for page in pages(ledger.database, stored, [requests.c.key], of_requests):
        found |= page
    # A request that has been purged leaves its packet behind until its partition is dropped.
    order, is_kept = [*history.primary_key], branches.c.request == history.c.request
    left = select(*order, history.c.record).filter_by(prefix=ledger.prefix)
    left = left.where(~select(branches).where(is_kept).exists())
    async for page in pages(ledger.database, left, order, of_history):
        found |= page
    indexed = {"prefix": ledger.prefix, "tenant": tenant}
    shown = select(*summaries.c["request_id", "session_id"]).filter_by(**indexed)
    async for page in pages(
        await ledger.index_database.current(), shown, [summaries.c.request_id], of_events
    ):
        found |= page
    return found


def _lead(row: Any, named: dict[str, Any], stored: list[bytes], matcher: FieldMatcher) -> Lead:
    packets, made = [], []
    with suppress(Exception):
        packets = [branch.packet for branch in named.values()]
    with suppress(Exception):
        made = [Claim.model_validate(parse(claim)) for claim in stored]
    lead = matcher.lead_of(packets, made) if packets else Lead(is_unreadable=True)
    lead.session, lead.state = row.session, row.state
    if row.state in ("open", "closing"):
        lead.obstacle = "open"
    elif len(made) < len(stored):  # It may be an effect of unknown outcome.
        lead.obstacle = "unreadable"
    elif not all(claim.is_settled for claim in made):
        lead.obstacle = "unknown_effect"
    return lead


async def unclaimed_signals(ledger: Ledger, tenant: str, matcher: FieldMatcher) -> list[str]:
    """Return the keys of the signals that are kept, and whose data has the person's field."""

    def theirs(_: Connection, rows: Sequence[Any]) -> list[str]:
        keys = []
        for key, signal in rows:
            with suppress(Unreadable):
                keys += [key] * matcher.is_in(decode(Signal, signal).data)
        return keys

    query = select(*signals.c["key", "signal"]).filter_by(tenant=ledger.key(tenant))
    query = query.where(signals.c.address.is_not(None))
    return [
        key async for page in pages(ledger.database, query, [signals.c.key], theirs) for key in page
    ]


async def lasting_effects(ledger: Ledger, owners: Collection[str]) -> list[str]:
    """Return the keys of the rows of `once_keys` that have one of these owners."""
    if (secret := await ledger.database.read(hash_key.read)) is None:
        return []
    tags = Hasher(secret).tags(owners)

    def theirs(_: Connection, rows: Sequence[Any]) -> list[str]:
        return [key for key, tagged in rows if not tags.isdisjoint(tagged.split())]

    query = select(*once_keys.c["key", "owners"]).filter_by(prefix=ledger.prefix)
    query = query.where(once_keys.c.owners.is_not(None))
    return [
        key
        async for page in pages(ledger.database, query, [once_keys.c.key], theirs)
        for key in page
    ]


async def names_of(ledger: Ledger, request_keys: Collection[str]) -> dict[str, Key]:
    """Return the tenant and id behind each of these keys, if the ledger's database has them."""

    def match(_: Connection, rows: Sequence[Any]) -> dict[str, Key]:
        named = {
            ledger.key(row.tenant, row.request_id): (row.tenant, row.request_id) for row in rows
        }
        return {key: names for key, names in named.items() if key in request_keys}

    found: dict[str, Key] = {}
    stored = select(*requests.c["key", "tenant", "request_id"]).where(requests.c.tenant != "")
    shown = select(*summaries.c["request_id", "tenant"]).filter_by(prefix=ledger.prefix)
    for query, order in (stored, [requests.c.key]), (shown, [*summaries.c["request_id", "tenant"]]):
        async for page in pages(ledger.database, query, order, match):
            found |= page
    return found
