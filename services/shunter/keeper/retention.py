"""The keeper's rounds of removing what has outlived `policy.retention`."""

import asyncio
import logging
from datetime import timedelta

from shunter.host import Host
from shunter.index.store import Index
from shunter.ledger import forgetting

log = logging.getLogger(__name__)

# The overview's sums hold no caller's data, so a short retention leaves them for this long.
_SUMS_SECONDS = 31 * 86400


async def keep_forgetting(host: Host) -> None:
    while True:
        await asyncio.sleep(min(60, max(0.5, host.catalog.policy.retention.requests / 2)))
        await forget(host)


async def forget(host: Host) -> None:
    ledger, now, retention = host.ledger, host.clock(), host.catalog.policy.retention
    ended_by = now - timedelta(seconds=retention.requests)
    if removed := await forgetting.forget_requests(ledger, ended_by, retention.ids):
        log.debug("%d ended requests have left the ledger", removed)
    await forgetting.forget_records(ledger, ended_by)
    await forgetting.forget_ids(ledger, now, retention.ids)
    index, long_ago = Index(ledger), min(ended_by, now - timedelta(seconds=_SUMS_SECONDS))
    while await index.forget(long_ago, forgetting.BATCH) == forgetting.BATCH:
        pass
