"""This module periodically deletes whatever has outlived `policy.retention`."""

import asyncio
import logging
from datetime import datetime, timedelta

from shunter.errors import LedgerUnusable
from shunter.ledger import expiry, held_queues, lasting_claims, purge, replayed_letters
from shunter.ledger.erasure.remnants import Remnants
from shunter.ledger.file_stores import StoreUnavailable
from shunter.ledger.index import removals
from shunter.ledger.index.store import Index
from shunter.ledger.index.writer import HOUR
from shunter.ledger.index_database import IndexUnavailable
from shunter.ledger.signals import SignalStore
from shunter.ledger.store import Ledger
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.timekeeping import synchronise
from shunter.system.batch_isolation import describe_failure
from shunter.system.progress import one_round

log = logging.getLogger(__name__)

# The index's counts hold no caller's data, so they stay this long even under a short retention.
_SUMS_SECONDS = 31 * 86400
# A file is stored before its request is published, and that may wait on its topic for this long.
_UNCLAIMED_SECONDS = 86400


async def purge_periodically(view: ClusterView, ledger: Ledger) -> None:
    remnants = Remnants(ledger)
    while True:
        await asyncio.sleep(min(60, max(0.5, view.catalog.policy.retention.requests / 2)))
        try:
            with one_round():
                await synchronise(view)
                await remnants.remove(view.clock())
                await purge_expired(view, ledger)
        except LedgerUnusable:
            raise
        except Exception as error:  # No request waits for retention, so the keeper goes on.
            failure = describe_failure("Retention", error)
            log.error("%s. It is tried again in the next round.", failure)


async def purge_expired(view: ClusterView, ledger: Ledger) -> None:
    now, retention = view.clock(), view.catalog.policy.retention
    ended_by = now - timedelta(seconds=retention.requests)
    catalog = view.catalog if await lasting_claims.may_hash(ledger, now) else None
    if removed := await purge.purge_requests(ledger, ended_by, retention.ids, catalog):
        log.debug("%d ended requests have left the ledger", removed)
    if catalog:
        await lasting_claims.hash_those_kept_whole(ledger, catalog)
    await expiry.expire_packets(ledger, now, ended_by, retention.partition)
    await purge.purge_records(ledger, ended_by)
    await purge.purge_ids(ledger, now, retention.ids)
    if expired := await SignalStore(ledger).purge(now, retention.ids):
        log.info("%d signals have expired, since no request claimed them", expired)
    await held_queues.forget_rates(ledger, now)
    long_ago = min(ended_by, now - timedelta(seconds=_SUMS_SECONDS))
    await replayed_letters.forget(ledger, long_ago)
    try:
        await _purge_index(ledger, long_ago)
        await expiry.expire_events(ledger, now, ended_by, retention.partition)
    except IndexUnavailable as error:
        log.warning("What has expired leaves the event index in a later round. %s", error)
    try:
        await ledger.files.purge(min(ended_by, now - timedelta(seconds=_UNCLAIMED_SECONDS)))
    except StoreUnavailable as error:
        log.warning("%s Its expired files are deleted in a later round.", error)


async def _purge_index(ledger: Ledger, long_ago: datetime) -> None:
    if await ledger.index_database.refresh():
        await removals.forget_marks(ledger, long_ago.timestamp() - HOUR)
    await removals.catch_up(ledger)  # Notes may also be left from before a move back.
    index = Index(ledger)
    while await index.forget(long_ago, purge.BATCH) == purge.BATCH:
        pass
