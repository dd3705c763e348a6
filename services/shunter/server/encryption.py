"""This module makes an encryption key current, and keeps a process in step with the ledger's keys.

A ledger that has served in the clear is encrypted from the moment when every live process has the
key. So the key can be rolled out like any other setting, one process at a time.
"""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial

from shunter.bus.interface import Bus
from shunter.errors import LedgerUnusable, ShunterError
from shunter.ledger import key_rows, reencryption
from shunter.ledger.database import KEYS_SECONDS
from shunter.ledger.store import Ledger
from shunter.ledger.tables import identity
from shunter.runtime.cluster_view import ClusterView
from shunter.server import upgrade
from shunter.system.clock import Clock

log = logging.getLogger(__name__)


async def make_current(
    bus: Bus,
    ledger: Ledger,
    clock: Clock,
    lease: float,
    key_id: str,
    *,
    force: bool = False,
    if_first: bool = False,
) -> None:
    """Switch to a key, or raise if a process may lack it. With `if_first`, replace no other key.

    The last release cannot decrypt, so this finishes an upgrade that is under way.
    """
    database = ledger.database
    if not force:
        served = await database.read(key_rows.deployments, gated=False)
        if others := sorted(served - {ledger.swept_by}):
            raise ShunterError(
                f"The ledger has also served the deployment {upgrade.listed(others)}, whose "
                "processes cannot be heard with this --kafka and --prefix. Once they all have the "
                "key, run: shunter keys switch --force"
            )
        if lacking := await upgrade.running(bus, clock, lease, lambda b: key_id not in b.keys):
            raise ShunterError(f"These processes lack the key {key_id}: {upgrade.listed(lacking)}")
    await upgrade.finish(bus, ledger, clock, lease, all_prefixes=force)
    now = clock().timestamp()
    switch = partial(key_rows.make_current, key_id=key_id, now=now, if_first=if_first)
    await database.write(switch, gated=False)
    await database.follow_keys()
    await reencryption.reencrypt(database, [identity.c.name])  # Its own secrets do not wait.


@dataclass
class KeyFollower:
    """This runs in each process that has a key."""

    view: ClusterView
    bus: Bus
    ledger: Ledger
    _last_obstacle: str = ""

    async def try_to_begin(self) -> None:
        """Begin encryption if it can begin. Call it before the process serves anything."""
        if self.ledger.database.keys.listed:
            return
        clock, lease = self.view.clock, self.view.catalog.policy.lease
        try:
            await make_current(self.bus, self.ledger, clock, lease, self._first, if_first=True)
        except LedgerUnusable:
            raise
        except ShunterError as error:
            if str(error) != self._last_obstacle:
                log.warning("Nothing is encrypted yet. %s", error)
            self._last_obstacle = str(error)
        else:
            log.info("Encryption has begun. For what was stored before: shunter keys reencrypt")

    async def follow(self) -> None:
        """Follow the ledger's keys, even in a role that otherwise never asks the ledger."""
        view = self.view
        while True:
            await asyncio.sleep(KEYS_SECONDS)
            await self.ledger.database.follow_keys()
            alive = view.fleet.alive(view.catalog.policy, view.clock())
            # A process that does not hear itself may not hear the others either.
            hears = any(beat.process == view.process for beat in alive)
            if hears and all(self._first in beat.keys for beat in alive if beat.roles):
                await self.try_to_begin()

    @property
    def _first(self) -> str:
        keys = self.ledger.database.keys
        return keys.current.id if keys.current else next(iter(keys.given))
