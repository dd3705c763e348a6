"""This module runs the sweep, which searches the ledger for anything overdue.

It publishes the outbox rows that dead processes left behind, and has `overdue.py` decide about each
branch whose due time has come.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from shunter.contracts.result import Wait
from shunter.core.dead_letters import CRASHED
from shunter.core.decision import NOTHING, Decision, DecisionContext
from shunter.core.ledger_entry import Entry, Key, PayloadNotLoaded
from shunter.core.message import messages_of
from shunter.core.transitions import BranchState
from shunter.keeper.overdue import sweep
from shunter.keeper.settlement import hold, refresh_waiting_result
from shunter.ledger import quarantine
from shunter.ledger.store import BadOutboxRow, Decided, Ledger
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import BATCH
from shunter.runtime.outbox import Outbox
from shunter.runtime.timekeeping import synchronise
from shunter.system.batch_isolation import describe_failure, isolate_failures
from shunter.system.progress import one_round

log = logging.getLogger(__name__)

SWEEP_SECONDS = 0.2
_LULL_SECONDS = 1
# A branch that is overdue in these states counts against a worker, so the keeper must be sure.
_BLAMES_A_WORKER: tuple[BranchState, ...] = ("queued", "running", "looking", "undoing")
_UNPARSED = "what the ledger holds cannot be parsed"


class Sweeper:
    def __init__(
        self, view: ClusterView, ledger: Ledger, outbox: Outbox, rebalance_seconds: float
    ) -> None:
        """After an outage, workers may need `rebalance_seconds` to be given their queues again."""
        self._view, self._ledger, self._outbox = view, ledger, outbox
        self._rebalance = timedelta(seconds=rebalance_seconds)
        self._outage_seen: datetime | None = None
        self._ctx = partial(view.ctx, "keeper")
        self._last_swept = self._connected_since = view.clock()
        self._lull = 0.0, 0.0, 0
        """From when until when nothing was found due, and after how many writes."""

    async def run(self) -> None:
        while True:
            with one_round():
                more = await self._sweep()
            if not more:
                await asyncio.sleep(SWEEP_SECONDS)

    async def _sweep(self) -> bool:
        """Sweep once, and return whether there may be more to do at once."""
        began = self._view.clock()
        if not await self._is_anything_due(began):
            self._is_connected(self._view.clock())
            return False
        unsent = await self._send_unsent(began)
        now = self._view.clock()
        skipped = self._skipped_states(now)
        overdue = await self._ledger.overdue(now, skipped, BATCH)
        if overdue and await synchronise(self._view):
            return True  # They may only have seemed overdue, by a clock that had yet to follow.
        for decided in await self._sweep_requests(overdue, skipped) if overdue else ():
            await self._outbox.publish(decided, now)
        return unsent or len(overdue) == BATCH

    async def _is_anything_due(self, now: datetime) -> bool:
        """Ask the ledger, unless it has just said no, and this process has stored nothing since.

        So a time that another process sets less than a second ahead may be noticed that late.
        """
        writes, (since, until, known_writes) = self._ledger.database.writes, self._lull
        if writes == known_writes and since <= now.timestamp() < until:
            return False
        ahead = now + timedelta(seconds=min(_LULL_SECONDS, self._view.catalog.policy.lease / 8))
        until = await self._ledger.first_due(ahead)
        self._lull = now.timestamp(), until, writes
        return until <= now.timestamp()

    async def _send_unsent(self, began: datetime) -> bool:
        """Publish the oldest overdue outbox row, and return whether there was one."""
        try:
            unsent = await self._ledger.unpublished(self._ctx())
        except BadOutboxRow as bad:
            receipt, reason = bad.receipt, _UNPARSED
        else:
            if unsent is None or await self._outbox.publish(unsent, began):
                return unsent is not None
            receipt, reason = str(unsent.receipt), "the bus refuses one of its messages"
        postponed = await quarantine.postpone_outbox_row(self._ledger, receipt, reason, self._ctx())
        await self._outbox.publish(postponed, began)
        return True

    async def _sweep_requests(
        self, overdue: list[Key], skipped: tuple[BranchState, ...]
    ) -> list[Decided]:
        """Sweep these requests, and set aside each one that cannot be swept."""
        ledger = self._ledger

        async def change(keys: Sequence[Key]) -> Decided:
            return await ledger.change([(k, partial(_sweep_one, skipped)) for k in keys], self._ctx)

        with suppress(Exception):  # The search below finds the request that raised.
            return [await change(overdue)]
        # One read finds all that cannot be parsed, where halving would take two for each.
        # The read itself fails only on a column that the driver cannot decode.
        parts, _ = await isolate_failures(overdue, ledger.read)
        readable = {key for part in parts for key in part}
        sweepable = [key for key in overdue if key in readable]
        decided, failed = await isolate_failures(sweepable, change)
        reasons = {key: _UNPARSED for key in overdue if key not in readable}
        reasons |= {key: describe_failure("the sweep", error) for key, error in failed}
        return [*decided, await quarantine.postpone_requests(ledger, reasons, self._ctx())]

    def _skipped_states(self, now: datetime) -> tuple[BranchState, ...]:
        """Return the states to leave alone for now, because an outage may be the cause."""
        if not self._is_connected(now):
            return _BLAMES_A_WORKER
        rebalancing = self._outage_seen and now - self._outage_seen < self._rebalance
        return ("queued",) if rebalancing else ()

    def _is_connected(self, now: datetime) -> bool:
        """Return whether this process has had the ledger and the bus long enough to blame others.

        After an outage or a jump of the time, every lease has lapsed and every heartbeat is old,
        through no worker's fault. They get the time to be heard from again.
        """
        half_lease = timedelta(seconds=self._view.catalog.policy.lease / 2)
        own_beat = self._view.fleet.beats.get(self._view.process)
        gap = max(half_lease, timedelta(seconds=5 * SWEEP_SECONDS))
        if abs(now - self._last_swept) > gap or (own_beat is not None and now - own_beat.at > gap):
            self._connected_since = self._outage_seen = now
        elif own_beat is None:
            self._connected_since = now
        self._last_swept = now
        return now - self._connected_since >= half_lease


def _sweep_one(
    skipped: tuple[BranchState, ...], entry: Entry | None, ctx: DecisionContext
) -> Decision:
    """Sweep the request's branch that is longest overdue."""
    if entry is None:
        raise LookupError("the request has no main branch")  # Or it would stay due for ever.
    branches = entry.branches
    dues = [(b.due, name) for name, b in branches.items() if b.due and b.state not in skipped]
    if not dues:
        return NOTHING
    return refresh_waiting_result(entry, _sweep_or_hold(entry.on(min(dues)[1]), ctx), ctx)


def _sweep_or_hold(entry: Entry, ctx: DecisionContext) -> Decision:
    """Sweep a branch, or send it to review if that fails, so that it holds up no other."""
    try:
        decision = sweep(entry, ctx)
        messages_of(decision.send)  # This raises for a record that could not be sent.
        return decision
    except PayloadNotLoaded:
        raise
    except Exception as error:
        detail = f"the keeper raised {type(error).__name__}"
        log.error("%s while sweeping request %s", detail, entry.packet.request_id)
        wait = Wait(kind="review", reason=CRASHED, detail=detail)
        return hold(entry, entry.packet, wait, None, ctx)
