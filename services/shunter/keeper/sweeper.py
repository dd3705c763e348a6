"""The sweep: it publishes what dead processes left unsent, and moves whatever is overdue."""

import asyncio
import logging
from datetime import datetime, timedelta
from functools import partial

from shunter.bus.letters import CRASHED
from shunter.bus.loop import BATCH
from shunter.bus.message import messages_of
from shunter.contracts.result import Wait
from shunter.decision import NOTHING, Decision, World
from shunter.host import Host
from shunter.keeper.overdue import sweep
from shunter.keeper.settling import hold, retold
from shunter.ledger.entry import BranchState, Entry, Unfetched

log = logging.getLogger(__name__)

SWEEP_SECONDS = 0.2
# Being overdue in these states is held against a worker, so the keeper must be sure of it.
_ACCUSING: tuple[BranchState, ...] = ("queued", "running", "looking")


class Sweeper:
    def __init__(self, host: Host, regroup_seconds: float = 0) -> None:
        """After an outage, workers may need `regroup_seconds` to be given their queues again."""
        self._host = host
        self._regrouping = timedelta(seconds=regroup_seconds)
        self._outage_seen: datetime | None = None
        self._world = partial(host.world, "keeper")
        self._last_swept = self._in_touch_since = host.clock()

    async def run(self) -> None:
        while True:
            if not await self._sweep():
                await asyncio.sleep(SWEEP_SECONDS)

    async def _sweep(self) -> bool:
        """Returns whether there may be more to do at once."""
        host, began = self._host, self._host.clock()
        if not await host.ledger.anything_due(began):
            self._in_touch(host.clock())
            return False
        if unsent := await host.ledger.unpublished(self._world()):
            await host.publish(unsent, began)
        now = host.clock()
        spared = self._spared(now)
        overdue = await host.ledger.overdue(now, spared, BATCH)
        if overdue:
            edits = [(key, partial(_sweep_one, spared)) for key in overdue]
            decided = await host.ledger.change(edits, self._world)
            await host.publish(decided, now)
        return unsent is not None or len(overdue) == BATCH

    def _spared(self, now: datetime) -> tuple[BranchState, ...]:
        if not self._in_touch(now):
            return _ACCUSING
        regrouping = self._outage_seen and now - self._outage_seen < self._regrouping
        return ("queued",) if regrouping else ()

    def _in_touch(self, now: datetime) -> bool:
        """Whether this process has had the ledger and the bus for long enough to blame others.

        After an outage every lease has lapsed and every heartbeat is old, through no worker's
        fault. They get the time to be heard from again.
        """
        half_lease = timedelta(seconds=self._host.catalog.policy.lease / 2)
        echo = self._host.fleet.beats.get(self._host.name)
        gap = max(half_lease, timedelta(seconds=5 * SWEEP_SECONDS))
        if now - self._last_swept > gap or (echo is not None and now - echo.at > gap):
            self._in_touch_since = self._outage_seen = now
        elif echo is None:
            self._in_touch_since = now
        self._last_swept = now
        return now - self._in_touch_since >= half_lease


def _sweep_one(spared: tuple[BranchState, ...], entry: Entry | None, world: World) -> Decision:
    """The branch that is longest overdue."""
    branches = entry.branches if entry else {}
    dues = [(b.due, name) for name, b in branches.items() if b.due and b.state not in spared]
    if entry is None or not dues:
        return NOTHING
    return retold(entry, _safely(entry.on(min(dues)[1]), world), world)


def _safely(entry: Entry, world: World) -> Decision:
    """One request that cannot be swept must not stop the sweep of all the others."""
    try:
        decision = sweep(entry, world)
        messages_of(decision.send)  # raises for a record that could not be sent
        return decision
    except Unfetched:
        raise
    except Exception as error:
        detail = f"the keeper raised {type(error).__name__}"
        log.error("%s while sweeping request %s", detail, entry.packet.request_id)
        return hold(
            entry, entry.packet, Wait(kind="review", reason=CRASHED, detail=detail), None, world
        )
