"""What every service's decision takes and gives. Time is an input; records are the output."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from shunter.contracts.base import Record, Role, clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest
from shunter.contracts.event import Event, EventType
from shunter.contracts.packet import Budget, Packet
from shunter.contracts.policy import Policy
from shunter.contracts.request import Request
from shunter.fleet import Fleet, Mark
from shunter.ledger.entry import Entry
from shunter.policy.masking import Mask


class Decision(NamedTuple):
    send: Sequence[Record] = ()
    entry: Entry | None = None
    """What the ledger is to hold from now on. If given, `send` is stored with it."""
    marks: Sequence[Mark] = ()

    def after(self, *records: Record) -> "Decision":
        """The same, with these records sent ahead of its own."""
        return Decision([*records, *self.send], self.entry, self.marks)


NOTHING = Decision()
# An event is copied from this, since checking our own values would double its cost.
_EVENT = Event.model_construct(**dict.fromkeys(Event.model_fields.keys() - {"schema_"}))


@dataclass(frozen=True)
class World:
    """All that a decision knows beside its record."""

    role: Role
    catalog: Catalog
    fleet: Fleet
    now: datetime

    @property
    def policy(self) -> Policy:
        return self.catalog.policy

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)

    def budget_for(self, request: Request) -> Budget:
        """A whole budget from now: the catalog's, or less where the request asks for less."""
        ceiling, asked = self.policy.budget, request.budget
        deadline = self.after(min(ceiling.time, asked.time or ceiling.time))
        return Budget(
            deadline=max(self.now, min(deadline, request.deadline or deadline)),
            attempts=min(ceiling.attempts, asked.attempts or ceiling.attempts),
            tokens=min(ceiling.tokens, asked.tokens or ceiling.tokens),
            cost=min(ceiling.cost, asked.cost or ceiling.cost),
            handoffs=self.policy.max_handoffs,
        )

    def event(
        self,
        packet: Packet,
        type: EventType,
        summary: str,
        *,
        cause: str | None = None,
        seconds: float | None = None,
        span_id: str | None = None,
        parent_span_id: str | None = None,
        **data: Any,
    ) -> Event:
        """Say what happened to a packet. Its span hangs from the request's root unless told."""
        data = {name: value for name, value in data.items() if value is not None}
        if self.catalog.sensitive_fields:
            mask = Mask(packet, self.catalog)
            summary, data = mask.text(summary), {name: mask(value) for name, value in data.items()}
        summary, trace = clip(summary), packet.trace
        if span_id != trace.span_id:
            parent_span_id = parent_span_id or trace.span_id
        event_id = digest(trace.span_id, packet.branch, packet.version, type, cause, summary, data)
        return _EVENT.but(
            id=event_id,
            type=type,
            at=self.now,
            service=self.role,
            request_id=packet.request_id,
            tenant=packet.request.tenant,
            branch=packet.branch,
            version=packet.version,
            cause=cause,
            catalog=self.catalog.version,
            summary=summary,
            data=data,
            seconds=None if seconds is None else float(seconds),
            trace_id=trace.trace_id,
            traceparent=trace.parent(span_id or event_id[:16]),
            parent_span_id=parent_span_id,
        )
