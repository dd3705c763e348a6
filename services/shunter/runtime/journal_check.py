"""This module compares the ledger with what Kafka has seen, to find out whether it lost commits.

Every record since the ledger's checkpoint is compared, and not only the last, because records are
not published in the order of their commits.
"""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Self, TypeVar

from shunter.bus.interface import History
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.journal import JournalRecord
from shunter.contracts.result import Result
from shunter.ledger import checkpoint
from shunter.ledger.checkpoint import Checkpoint, Offsets, Standing
from shunter.ledger.reader import LedgerReader
from shunter.ledger.snapshots import EPOCH_BITS
from shunter.system.keyring import key_id_in

T = TypeVar("T")

log = logging.getLogger(__name__)

JOURNAL, RESULTS, EVENTS = topics.JOURNAL.name, topics.RESULTS.name, topics.EVENTS.name
_BATCH = 1000
_LAST_RESULTS = 200  # of each partition


@dataclass
class JournalCheck:
    """This is one comparison, of the ledger as it stood with the records that Kafka then had."""

    history: History
    ledger: LedgerReader
    standing: Standing
    extents: Mapping[str, Mapping[int, range]]
    _epoch_seen: int = 0

    @classmethod
    async def begin(cls, history: History, ledger: LedgerReader, standing: Standing) -> Self:
        # In this order, each result before the end has its journal record before the end too.
        extents = {topic: await history.extent(topic) for topic in (RESULTS, JOURNAL)}
        return cls(history, ledger, standing, extents)

    def unchecked(self, topic: str) -> dict[int, range]:
        """Return the offsets after the checkpoint. A topic that was made anew is read whole."""
        starts = self.standing.checkpoint.offsets.get(topic, {})
        return {
            p: range(starts[p], kept.stop) if kept.start <= starts.get(p, -1) <= kept.stop else kept
            for p, kept in self.extents[topic].items()
        }

    def has_expired(self, topic: str) -> bool:
        """Return whether Kafka's retention has removed records that were never checked."""
        starts = self.standing.checkpoint.offsets.get(topic, {})
        return any(kept.start > starts.get(p, 0) for p, kept in self.extents[topic].items())

    async def records(self) -> AsyncIterator[JournalRecord]:
        async with aclosing(self.history.scan(JOURNAL, self.unchecked(JOURNAL))) as deliveries:
            async for delivery in deliveries:
                if delivery.forged and self._may_have_lost_keys:
                    self._require_key_of(delivery.value or b"")
                try:
                    if delivery.forged and not self.standing.checkpoint.was_empty:
                        raise Unreadable("forged", "it lacks this ledger's seal")
                    record = decode(JournalRecord, delivery.value)
                except Unreadable as error:
                    log.warning("Passing over the record at %s: %s", delivery.origin, error)
                    continue
                newest = max(record.revisions.values(), default=0)
                self._epoch_seen = max(self._epoch_seen, newest >> EPOCH_BITS)
                yield record

    @property
    def _may_have_lost_keys(self) -> bool:
        """Return whether the ledger may be too old to know all of the journal's keys."""
        return self.standing.is_new_incarnation or self.standing.checkpoint.behind

    def _require_key_of(self, value: bytes) -> None:
        """Raise for want of a record's key. To pass over the record would hide what was lost."""
        keys = self.ledger.database.keys
        if (key_id := key_id_in(value)) and not keys.is_retired(key_id):
            keys.require([key_id])

    async def results(self, offsets: Mapping[int, range]) -> AsyncIterator[Result]:
        async with aclosing(self.history.scan(RESULTS, offsets)) as deliveries:
            async for delivery in deliveries:
                with suppress(Unreadable):
                    yield decode(Result, delivery.value)

    async def lost_among(self, results: list[Result]) -> list[Result]:
        """Return those of the results that are newer than the ledger's."""
        keys = [self.ledger.key(result.tenant, result.request_id) for result in results]
        known = await checkpoint.sequences(self.ledger, keys)
        return [r for key, r in zip(keys, results, strict=True) if known.get(key, 0) < r.sequence]

    async def loss(self) -> str | None:
        """Say what the ledger lacks, or return None if it lacks nothing."""
        lost = signals = erasures = 0
        async for batch in in_batches(self.records()):
            revisions: dict[str, int] = {}
            for key, revision in (pair for record in batch for pair in record.revisions.items()):
                revisions[key] = max(revision, revisions.get(key, 0))
            lost = lost or len(await checkpoint.lacking(self.ledger, revisions))
            kept = [record.id for record in batch if record.signal]
            signals += len(await checkpoint.lacking_signals(self.ledger, kept))
            for erased in filter(None, (record.erased for record in batch)):
                erasures += await checkpoint.lacks_erasure(self.ledger, erased)
        if not lost and self.standing.is_new_incarnation:
            # Results are the only witness of version 0.1.0, and of a journal that was made anew.
            tails = {p: kept[-_LAST_RESULTS:] for p, kept in self.unchecked(RESULTS).items()}
            newer = await self.lost_among([result async for result in self.results(tails)])
            lost = len({(result.tenant, result.request_id) for result in newer})
        if lost:
            return f"it lacks changes to at least {lost} request{'s' * (lost > 1)}"
        if erasures:
            return "it lacks the erasure of a person's data"
        if signals:
            return "it lacks signals that no request has consumed yet"
        if self.standing.is_new_incarnation and self.has_expired(JOURNAL):
            return "it is older than the oldest record that the journal still has"
        return None

    def passed(self, more: Offsets, *, recovered: bool = False) -> Checkpoint:
        """Return the checkpoint of a ledger that has all of `records`, once those were read."""
        old = self.standing.checkpoint
        ends = {t: {p: kept.stop for p, kept in each.items()} for t, each in self.extents.items()}
        epoch = old.epoch
        if recovered or self.standing.is_new_incarnation:
            epoch = max(epoch, self._epoch_seen) + 1
        offsets = {**old.offsets, **ends, **more}
        return Checkpoint(epoch, self.standing.incarnation, offsets, False, False)

    def failed(self) -> Checkpoint:
        return self.standing.checkpoint._replace(behind=True)


async def in_batches(items: AsyncIterator[T], size: int = _BATCH) -> AsyncIterator[list[T]]:
    batch: list[T] = []
    async for item in items:
        batch.append(item)
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch
