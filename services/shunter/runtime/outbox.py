"""This module publishes what was decided, and then clears it from the ledger's outbox.

A decision that changes the ledger stores its messages in an outbox row, in the same transaction.
The row is deleted only after the bus has acknowledged them. If the process dies in between, the
keeper's sweep finds the row and publishes it again.
"""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from shunter.bus.interface import Bus
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.event import Event
from shunter.contracts.topics import DEAD_LETTERS, EVENTS, JOURNAL, RESULTS
from shunter.core.message import Message
from shunter.ledger.store import UNCONFIRMED_SECONDS, Decided, Ledger
from shunter.observability import logs
from shunter.observability.branch_spans import admission_queue, spans_of_change
from shunter.observability.event_spans import Span, spans_of_event
from shunter.observability.meter import Meter
from shunter.observability.tracing import Tracing
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.ledger_gate import LedgerGate
from shunter.runtime.shortcuts import Shortcuts
from shunter.system.batch_isolation import describe_failure, isolate_failures
from shunter.system.progress import one_round

log = logging.getLogger(__name__)

_ACKNOWLEDGE_SECONDS = 0.5


@dataclass
class Outbox:
    view: ClusterView
    bus: Bus
    ledger: Ledger
    tracing: Tracing
    meter: Meter = field(default_factory=Meter)
    gate: LedgerGate | None = None
    """It is None on the embedded bus, whose records go back in time together with the ledger."""
    _receipts: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.shortcuts = Shortcuts(self.view, self.ledger)

    async def publish(self, decided: Decided, began: datetime, source: str | None = None) -> bool:
        """Publish the decisions' messages, then queue their outbox row for deletion.

        `began` and `source` say when the work started and on which topic, for its spans. The call
        waits for as long as the bus is away. It returns False if the bus refuses a stored message:
        the others are then published, and the outbox keeps them all.
        """
        messages = decided.messages
        if decided.receipt is None:
            # With nothing stored, a decision made again after a crash may come out otherwise. So a
            # verdict must not be acted on before the event that explains it is safe.
            await self.bus.publish([m for m in messages if m.topic == EVENTS.name])
            messages = [m for m in messages if m.topic != EVENTS.name]
        if messages and messages[0].topic == JOURNAL.name:
            messages = await self._after_journal(messages, decided.receipt, began)
        decided.journalled.set()
        _, refused = await isolate_failures(messages, self.bus.publish)
        for message, error in refused:
            if decided.receipt is None:
                raise error
            log.error("%s", describe_failure(f"Publishing {message.key} to {message.topic}", error))
        self._observe(decided, began, source)
        if decided.receipt and not refused:
            self._receipts.add(decided.receipt)
        return not refused

    async def _after_journal(
        self, messages: Sequence[Message], receipt: str | None, began: datetime
    ) -> list[Message]:
        """Publish the journal's messages, and return the others, which must not overtake them.

        If that took long, the ledger may have been restored and checked meanwhile, and may come to
        another result. If the row is gone for that reason, or because the sweep has published it,
        its results are left out.
        """
        await self.bus.publish([m for m in messages if m.topic == JOURNAL.name])
        messages = [m for m in messages if m.topic != JOURNAL.name]
        is_late = (self.view.clock() - began).total_seconds() > UNCONFIRMED_SECONDS
        if receipt and is_late and not await self.ledger.has_outbox_row(receipt):
            return [m for m in messages if m.topic != RESULTS.name]
        return messages

    async def acknowledge(self) -> None:
        """Delete the outbox rows of everything that has been published, in one transaction."""
        if receipts := sorted(self._receipts):
            await self.ledger.published(*receipts)
            self._receipts.difference_update(receipts)

    async def acknowledge_periodically(self) -> None:
        while True:
            await asyncio.sleep(_ACKNOWLEDGE_SECONDS)
            with one_round():
                await self.acknowledge()

    def _observe(self, decided: Decided, began: datetime, source: str | None) -> None:
        """Show what was published in the scoreboard, the trace, the metrics and the log."""
        catalog, now = self.view.catalog, self.view.clock()
        for decision in decided.decisions:
            for outcome in decision.outcomes:
                self.view.scoreboard.add(outcome, catalog.policy, now)
            for record in decision.send:
                if isinstance(record, Event):
                    self.meter.event(record, catalog)
                    logs.event(record)
        if self.tracing.is_on:
            self.tracing.export(self._spans(decided, began, now, source))
        for message in decided.messages:
            if message.topic == DEAD_LETTERS.name:
                with suppress(Unreadable):  # It may come from a damaged outbox row.
                    self.meter.dead_letter(record := decode(DeadLetter, message.value))
                    logs.dead_letter(record)

    def _spans(
        self, decided: Decided, began: datetime, now: datetime, source: str | None
    ) -> Iterator[Span]:
        messaging, (before, after) = self.tracing.messaging(source), decided.entries
        for decision in decided.decisions:
            for record in decision.send:
                if isinstance(record, Event):
                    yield from spans_of_event(record, began, now, messaging)
        for key, entry in after.items():
            if source and key not in before:
                topic = source.removeprefix(self.ledger.prefix)
                yield from admission_queue(entry.packet, topic, began)
            yield from spans_of_change(before.get(key), entry, self.view.catalog, now)
