"""This module takes several steps of a request in one transaction, if one process has their roles.

A decision usually ends with a packet for another role. If that role's consumer runs here and can
serve the packet at once, its decision is made in the same transaction, and the packet is never
published. So a plain request takes two transactions: one admits it and takes its lease, and one
stores its report, checks it and settles it.

The decisions, their events and the fence are the same either way. Whatever a consumer declines goes
by its topic, and so does everything in a transaction that has failed with shortcuts.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from shunter.contracts import topics
from shunter.contracts.packet import Packet
from shunter.contracts.verdict import Verdict
from shunter.core.decision import Decision, DecisionContext
from shunter.core.edits import Decide, Edit, on_branch
from shunter.core.ledger_entry import Entry, Key
from shunter.errors import LedgerUnusable
from shunter.ledger.store import Decided, FindEdits, Ledger
from shunter.ledger.tenant_standings import Admitting
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import Consumer


class Shortcuts:
    def __init__(self, view: ClusterView, ledger: Ledger) -> None:
        self._view, self._ledger = view, ledger
        self._consumers: Mapping[str, Consumer[Any]] = {}
        self._under_way: set[asyncio.Future[None]] = set()

    def add(self, consumer: Consumer[Any]) -> None:
        self._consumers = {**self._consumers, consumer.name: consumer}

    async def remove(self, names: Collection[str]) -> None:
        """Offer these consumers nothing more. Return once they have had all that they took."""
        self._consumers = {n: c for n, c in self._consumers.items() if n not in names}
        if names and self._under_way:
            await asyncio.wait(self._under_way)

    async def change(
        self,
        edits: Sequence[Edit] | FindEdits,
        ctx: Callable[[], DecisionContext],
        admitting: Admitting | None = None,
        *,
        from_callers: bool = False,
    ) -> Decided:
        """Do as `Ledger.change` does, and go on with each request as far as this process can.

        The caller must publish what is returned, since a run that has been begun waits for that.
        """
        change = partial(self._ledger.change, edits, ctx, admitting, from_callers=from_callers)
        if not self._view.catalog.policy.shortcuts:
            return await change()
        steps, decided = _NextSteps(self._consumers), None
        self._under_way.add(ended := asyncio.get_running_loop().create_future())
        try:
            return (decided := await change(next_steps=steps))
        except Exception as error:
            if isinstance(error, LedgerUnusable) or not steps.taken:
                raise
        finally:
            self._under_way.remove(ended)
            ended.set_result(None)
            steps.end(decided)
        return await change()  # If a later step was at fault, its own consumer will deal with it.


class _Taken(NamedTuple):
    consumer: Consumer[Any]
    packet: Packet
    decide: Decide


class _NextSteps:
    """This finds the steps that follow others in one transaction, however often that is tried."""

    def __init__(self, consumers: Mapping[str, Consumer[Any]]) -> None:
        self._consumers = consumers
        self.taken: list[_Taken] = []
        self._earlier: list[_Taken] = []
        self._made: defaultdict[Consumer[Any], list[Decision]] = defaultdict(list)
        self._ctx = cache(_context_of)

    def begin(self) -> None:
        self._earlier = list(self.taken)
        self._made.clear()
        self._ctx.cache_clear()

    def after(self, decisions: Sequence[Decision]) -> tuple[Sequence[Decision], Sequence[Edit]]:
        """Return the decisions without the records that are served here, and edits for those."""
        offers: defaultdict[str, list[Packet | Verdict]] = defaultdict(list)
        for decision in decisions:
            for record in decision.send if decision.entry else ():
                if type(record) is Packet or type(record) is Verdict:
                    offers[topics.address(record)[0]].append(record)
        steps, served = self._to_repeat(decisions), set()
        for topic, records in offers.items():
            if consumer := self._consumers.get(topic):
                for record, decide in consumer.take_shortcuts(records):
                    packet = record.packet if isinstance(record, Verdict) else record
                    self.taken.append(step := _Taken(consumer, packet, decide))
                    steps.append(step)
                    served.add(id(record))
        if served:
            decisions = [
                d._replace(send=[record for record in d.send if id(record) not in served])
                for d in decisions
            ]
        return decisions, [(step.packet.key, partial(self._decide, step)) for step in steps]

    def _to_repeat(self, decisions: Sequence[Decision]) -> list[_Taken]:
        """Return the steps of earlier tries that this one does not lead to.

        Such a try may have committed, with only its acknowledgement lost. A worker then has to find
        out that it has the lease.
        """
        earlier, self._earlier = self._earlier, []
        changed: set[Key] = {d.entry.packet.key for d in decisions if earlier and d.entry}
        return [step for step in earlier if step.packet.key not in changed]

    def _decide(self, step: _Taken, entry: Entry | None, _: DecisionContext) -> Decision:
        decision = step.decide(on_branch(entry, step.packet.branch), self._ctx(step.consumer))
        self._made[step.consumer].append(decision)
        return decision

    def end(self, decided: Decided | None) -> None:
        """Tell each consumer what was stored of its steps. None stands for a failed transaction."""
        for consumer in dict.fromkeys(step.consumer for step in self.taken):
            own = [step.decide for step in self.taken if step.consumer is consumer]
            made = decided.with_only(self._made[consumer]) if decided else Decided([], [])
            consumer.end_shortcuts(own, made)


def _context_of(consumer: Consumer[Any]) -> DecisionContext:
    return consumer.ctx()
