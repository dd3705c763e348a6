"""This consumer starts one agent's tasks while it has free slots, and holds the others.

A topic is first in, first out, and a partition has one reader. So a worker that cannot keep up does
not leave its tasks there. It holds them in the ledger, from where any worker takes them in the
scheduler's order: see `backlog.py`.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, parse, remember, validate
from shunter.contracts.heartbeat import Load
from shunter.contracts.packet import Packet
from shunter.contracts.verdict import Lookup
from shunter.core import held_tasks
from shunter.core.edits import Decide, edit_of
from shunter.core.ledger_entry import Entry
from shunter.core.message import Delivery
from shunter.core.rules.shedding import RunTime
from shunter.ledger.held_queues import HeldTask
from shunter.ledger.store import Decided
from shunter.runtime.background_tasks import Spawn
from shunter.runtime.consumer import BATCH, POLL_SECONDS, Consumer
from shunter.runtime.outbox import Outbox
from shunter.worker import lease_decisions
from shunter.worker.backlog import Backlog
from shunter.worker.leases import Leases
from shunter.worker.reconciliation import Reconciliation
from shunter.worker.run import Run
from shunter.worker.slots import Slots
from shunter.worker.undo_runner import UndoRunner

# A topic that is emptied within this time is left alone, since holding a task costs a write.
_BRISK_SECONDS = 0.2


class TaskConsumer(Consumer[Packet | Lookup]):
    role = "worker"
    takes_new_work = True

    def __init__(
        self,
        outbox: Outbox,
        leases: Leases,
        reconciliation: Reconciliation,
        undos: UndoRunner,
        new_run: Callable[[Entry], Run],
        spawn: Spawn,
        agent: str,
    ) -> None:
        super().__init__(outbox.view)
        self._ledger, self._leases, self._reconciliation = outbox.ledger, leases, reconciliation
        self._undos, self.agent, self.topic = undos, agent, topics.tasks(agent)
        self._slots = Slots(self.view, leases, new_run, spawn, agent)
        self.working = self._slots.working
        self.backlog = Backlog(outbox, self._slots, spawn, self._attempt_held)
        self._offered = 0
        self._behind_since: float | None = None
        """Since when every poll has brought as many records as it had room for."""
        self._last_queue = self.view.clock()  # there may be one, until polls show otherwise

    @property
    def is_busy(self) -> bool:
        return not self._slots.free and not self._slots.are_stuck

    def load(self) -> Load:
        if self.is_busy:
            self._last_queue = self.view.clock()
        seconds = (self.view.clock() - self._last_queue).total_seconds()
        slots, backlog = self._slots, self.backlog
        return Load(
            running=slots.taken,
            capacity=slots.capacity,
            queueing=seconds < self.view.catalog.policy.lease,
            holding=backlog.is_holding and not slots.are_stuck,
            full=backlog.is_full and not slots.are_stuck,
        )

    async def room(self) -> int:
        """Take as many as can start, or all that there are once the topic stops moving briskly."""
        self.backlog.open()
        slots, now = self._slots, asyncio.get_running_loop().time()
        if slots.are_stuck:
            await slots.changed(5 * POLL_SECONDS)
        is_behind = self._behind_since is not None and now - self._behind_since > _BRISK_SECONDS
        if not (slots.free or is_behind or self.backlog.is_holding):
            await slots.changed(_BRISK_SECONDS / 4)
        takes_all = is_behind or self.backlog.is_holding or not slots.free
        takes_all &= not self.view.fleet.upgrading  # The last release takes no held tasks.
        self._offered = 0 if slots.are_stuck else BATCH if takes_all else min(BATCH, slots.free)
        return self._offered

    async def prepare(self, batch: list[Delivery]) -> list[Delivery]:
        now, lease = self.view.clock(), self.view.catalog.policy.lease
        # A fetch is also limited in bytes, so a short batch of old records means a queue too.
        if batch and (now - batch[0].sent_by(now)).total_seconds() > lease:
            self._last_queue = now
        if len(batch) < self._offered or not batch:
            self._behind_since = None
        else:
            self._last_queue = now
            self._behind_since = self._behind_since or asyncio.get_running_loop().time()
        return batch

    async def close(self) -> None:
        await self.backlog.close()

    def parse(self, delivery: Delivery) -> Packet | Lookup:
        data = parse(delivery.value)
        if str(data.get("schema")).startswith("shunter.lookup/"):
            return validate(Lookup, data)
        packet = validate(Packet, data)
        if not packet.trail:
            raise Unreadable("invalid", "the packet holds no task")
        remember(packet, delivery.value or b"")  # for the fence, which first compares bytes
        return packet

    async def decide(self, batch: Sequence[tuple[Delivery, Packet | Lookup]]) -> Decided:
        tasks = [(d.offset, packet) for d, packet in batch if isinstance(packet, Packet)]
        async with self._slots.lock:
            ctx, run_time = self.ctx(), self._slots.run_time()
            limited = [held_tasks.rate_limit(packet, ctx) is not None for _, packet in tasks]
            # If some have to wait, the scheduler chooses among them all.
            full = self.backlog.is_full or limited.count(False) > self._slots.free
            full &= not ctx.upgrading
            edits = [
                edit_of(packet, partial(lease_decisions.hold, self.agent, packet, offset))
                if full or is_limited
                else edit_of(packet, self._start(packet, run_time))
                for (offset, packet), is_limited in zip(tasks, limited, strict=True)
            ]
            decided = await self._ledger.change(edits, self.ctx)
            self._slots.begin(decided)
        if any(decision.entry and decision.entry.branch.is_held for decision in decided.decisions):
            self.backlog.look(full=full or not self._slots.free)
        for _, lookup in batch:
            if isinstance(lookup, Lookup):
                self._slots.track(self._undos.run(lookup) if lookup.undo else self._look_up(lookup))
        return decided

    def take_shortcuts(self, records: Sequence[Packet | Lookup]) -> Sequence[tuple[Packet, Decide]]:
        """Start tasks in the free slots, unless others are waiting or a scheduler should choose."""
        if self.backlog.is_holding or self._behind_since is not None:
            return []
        ctx = self.ctx()
        tasks = [
            packet
            for packet in records
            if isinstance(packet, Packet)
            and held_tasks.rate_limit(packet, ctx) is None
            and not lease_decisions.is_suspect(packet, ctx)
        ]
        queues = {(packet.request.priority, packet.request.tenant) for packet in tasks}
        if len(queues) > 1 and len(tasks) > self._slots.free:
            return []
        starts = [self._start(packet, RunTime()) for packet in tasks]  # They have not waited.
        return list(zip(tasks, starts[: self._slots.reserve(starts)], strict=False))

    def end_shortcuts(self, taken: Sequence[Decide], decided: Decided) -> None:
        # The transaction may have admitted these requests, which the journal has to hear of first.
        self._slots.begin(decided, after=decided.journalled)
        self._slots.reserved.difference_update(taken)
        self._slots.wake()

    def _start(self, packet: Packet, run_time: RunTime) -> Decide:
        attempt = lease_decisions.LeaseAttempt(
            self.view.process, self.agent, packet, self._may_start
        )
        return partial(lease_decisions.unless_doomed, attempt, packet, run_time)

    def _attempt_held(self, task: HeldTask) -> Decide:
        return lease_decisions.HeldAttempt(
            self.view.process, self.agent, task.branch, self._may_start
        )

    def _may_start(self, packet: Packet) -> bool:
        return not lease_decisions.is_suspect(packet, self.ctx()) or self._leases.take_turn(packet)

    async def _look_up(self, lookup: Lookup) -> None:
        for entry in (await self._ledger.read([(lookup.tenant, lookup.request_id)])).values():
            if (branch := entry.branches.get(lookup.branch)) and branch.state == "looking":
                entry = entry.on(lookup.branch)
                await self._reconciliation.look_up(entry.packet, entry.claims_in("started"))
