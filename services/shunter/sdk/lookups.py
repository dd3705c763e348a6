"""This module finds a request's past in the ledger, so that a client need not read a whole topic.

Each function raises `NotInLedger` where only the topic can give the whole answer.
"""

import asyncio
from contextlib import suppress
from typing import Any

from shunter.bus.interface import Bus
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.event import Event
from shunter.contracts.result import Result
from shunter.core.ledger_entry import Key
from shunter.errors import ShunterError
from shunter.ledger.index.search import Search
from shunter.ledger.index.store import Index
from shunter.ledger.index_database import IndexUnavailable
from shunter.ledger.purge import is_purged
from shunter.ledger.store import Ledger

_INDEXERS = topics.group("keeper", topics.EVENTS.name)
_OUTBOX_CHECKS, _OUTBOX_SECONDS = 20, 0.1


class NotInLedger(ShunterError):
    """The request was purged or cannot be parsed, or the ledger is another deployment's."""


async def latest_result(ledger: Ledger, key: Key, coming: asyncio.Task[Any]) -> Result | None:
    """Return a request's latest result, or None if it has had none yet.

    A result is stored before it and its events are published. So this waits a little for a new one
    to leave the outbox, or for `coming`, which ends when a result is seen on the topic.
    """
    try:
        result = await ledger.result(key)
    except Unreadable:
        raise NotInLedger from None
    if result is None:
        if await is_purged(ledger, key) or not await ledger.is_in_use():
            raise NotInLedger
        return None
    for _ in range(_OUTBOX_CHECKS):
        if coming.done() or not await ledger.is_in_outbox(result):
            break
        await asyncio.wait([coming], timeout=_OUTBOX_SECONDS)
    return result


async def events_of(ledger: Ledger, bus: Bus, id: str, tenant: str | None) -> list[Event]:
    """Return the events of a request or a trace: the index's, and those that it has yet to get.

    Some may be repeated.
    """
    if not await ledger.is_in_use():
        raise NotInLedger
    # The reader is placed first, so an event that is indexed meanwhile is in one or the other.
    reader = await bus.read(topics.EVENTS.name, from_start=True, unserved_by=_INDEXERS)
    try:
        found = await _indexed(Index(ledger), id, tenant)
        async for delivery in reader.backlog():
            if id == delivery.key or id.encode() in (delivery.value or b""):
                with suppress(Unreadable):
                    found.append(decode(Event, delivery.value))
    except IndexUnavailable:  # The topic may still have them all.
        raise NotInLedger from None
    finally:
        await reader.close()
    found = [e for e in found if id in (e.request_id, e.trace_id) and tenant in (None, e.tenant)]
    requests = {(e.tenant, e.request_id, e.trace_id) for e in found}
    begun = {(e.tenant, e.request_id, e.trace_id) for e in found if e.type == "received"}
    if not requests or requests != begun:
        raise NotInLedger
    return found


async def _indexed(index: Index, id: str, tenant: str | None) -> list[Event]:
    found: list[Event] = []
    for search in (Search(tenant=tenant, request_id=id), Search(tenant=tenant, trace_id=id)):
        after = None
        while True:
            # A request's place in this order only moves on, so paging misses none.
            page = await index.search(search, after=after, oldest_first=True)
            for request in page.requests:
                found += [e for _, e in await index.events((request.tenant, request.request_id))]
            if (after := page.next) is None:
                break
    return found
