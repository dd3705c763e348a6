"""This module finishes an upgrade, once no process of the last release is left.

Until then that release may still start on the ledger, and new features are refused or stay off.
Finishing closes the ledger to it, and every process then turns them on within a second.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from shunter.bus.interface import Bus
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.heartbeat import Heartbeat
from shunter.core import last_release
from shunter.errors import ShunterError
from shunter.ledger import lasting_claims
from shunter.ledger.index.store import other_prefixes
from shunter.ledger.store import Ledger
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import BATCH, POLL_SECONDS
from shunter.runtime.heartbeats import heartbeats_in
from shunter.system.clock import Clock
from shunter.system.progress import one_round

log = logging.getLogger(__name__)

QUIET_SECONDS = 600
"""A keeper finishes the upgrade once no old process has been heard for this long. The `workers`
topic keeps heartbeats at least as long, so a keeper that has just started can tell too.
"""
_LISTEN_SECONDS = 3


def is_old(beat: Heartbeat) -> bool:
    return beat.revision < last_release.OWN_REVISION


async def running(
    bus: Bus, clock: Clock, lease: float, wanted: Callable[[Heartbeat], bool]
) -> list[str]:
    """Return the wanted processes that were heard lately, or none if all of them have stopped.

    This waits until one is heard again, or until each has been silent for a lease. One that has
    said that it is stopping needs to be silent for only a few seconds.
    """
    reader, loop = await bus.read(topics.WORKERS.name, from_start=True), asyncio.get_running_loop()
    try:
        past, now = [delivery async for delivery in reader.backlog()], clock()
        ages = [(b, (now - b.at).total_seconds()) for b in heartbeats_in(past, now) if wanted(b)]
        waits = {b.process: lease - age if b.roles else 0 for b, age in ages if age < QUIET_SECONDS}
        end = loop.time() + max(_LISTEN_SECONDS, min(lease, max(waits.values(), default=0)))
        is_over = not waits
        while not is_over:
            is_over = loop.time() >= end  # One more poll follows, in case this process was held up.
            heard = heartbeats_in(await reader.poll(BATCH, POLL_SECONDS), clock())
            if names := {beat.process for beat in heard if wanted(beat)}:
                return sorted(names | {name for name, seconds in waits.items() if seconds > 0})
        return []
    finally:
        await reader.close()


async def check_catalog(bus: Bus, clock: Clock, catalog: Catalog) -> None:
    """Raise if a process of the last release is running, and would not obey this catalog."""
    keys = last_release.new_keys(catalog)
    if keys and (old := await running(bus, clock, catalog.policy.lease, is_old)):
        raise ShunterError(
            f"The catalog sets {listed(keys)}, which Shunter {last_release.NAME} would ignore. "
            f"Apply it once these processes of that version have been replaced: {listed(old)}"
        )


async def finish(
    bus: Bus, ledger: Ledger, clock: Clock, lease: float, *, all_prefixes: bool = False
) -> None:
    """Close the ledger to the last release, or raise if a process of it may still be running."""
    if not await ledger.database.is_upgrading():
        return
    await refuse_if_shared(ledger, all_prefixes, "has been upgraded")
    if not await ledger.database.build_indexes():
        raise ShunterError("Another process is still building the ledger's new indexes.")
    if old := await running(bus, clock, lease, is_old):
        raise ShunterError(
            f"The upgrade cannot be finished while Shunter {last_release.NAME} is running. "
            f"Replace or stop these processes: {listed(old)}"
        )
    await lasting_claims.keep_the_way_back(ledger, clock())
    await ledger.database.admit_code_since(last_release.OWN_REVISION)


async def finish_for(bus: Bus, ledger: Ledger, clock: Clock, catalog: Catalog) -> None:
    """Finish the upgrade if the catalog needs that, or raise if it cannot be finished."""
    if ledger.database.upgrading and (keys := last_release.new_keys(catalog)):
        try:
            await finish(bus, ledger, clock, catalog.policy.lease)
        except ShunterError as error:
            raise ShunterError(f"The catalog sets {listed(keys)}. {error}") from None


async def refuse_if_shared(ledger: Ledger, all_prefixes: bool, condition: str) -> None:
    """The revisions are the whole ledger's, but only one prefix's heartbeats can be heard."""
    if not all_prefixes and (others := await other_prefixes(ledger)):
        raise ShunterError(
            f"The ledger is shared with the prefix {listed(others)}, whose processes cannot be "
            f"heard from here. Once each of them {condition}, give --all-prefixes to the "
            "`shunter upgrade` command."
        )


def listed(names: Sequence[str], most: int = 5) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


@dataclass
class UpgradeWatch:
    """This keeps one process's `Fleet.upgrading` in step with the ledger."""

    view: ClusterView
    bus: Bus
    ledger: Ledger
    _old_heard: datetime | None = None
    _last_obstacle: str = ""

    def __post_init__(self) -> None:
        self.view.fleet.upgrading = self.ledger.database.upgrading

    def hear(self, beat: Heartbeat) -> None:
        if is_old(beat):
            self._old_heard = max(beat.at, self._old_heard or beat.at)

    async def admit(self, catalog: Catalog) -> None:
        await finish_for(self.bus, self.ledger, self.view.clock, catalog)
        self.view.fleet.upgrading = self.ledger.database.upgrading

    async def try_to_finish(self) -> None:
        try:
            await finish(self.bus, self.ledger, self.view.clock, self.view.catalog.policy.lease)
            self.view.fleet.upgrading = False
        except ShunterError as error:
            if str(error) != self._last_obstacle:
                log.warning("New features stay off. %s", error)
            self._last_obstacle = str(error)

    async def follow(self, *, finishes: bool) -> None:
        """Wait for the upgrade to be finished. With `finishes`, do that when the time has come."""
        fleet = self.view.fleet
        while fleet.upgrading:
            await asyncio.sleep(1)
            with one_round():
                fleet.upgrading = await self.ledger.database.is_upgrading()
            heard = self._old_heard
            is_quiet = heard is None or (self.view.clock() - heard).total_seconds() > QUIET_SECONDS
            if finishes and is_quiet:
                await self.try_to_finish()
        log.info("The upgrade is finished. Shunter %s can no longer start.", last_release.NAME)
        await asyncio.Future()  # A background task that ends would stop the node.
