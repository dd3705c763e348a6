"""This module keeps a process from using a ledger that may have gone back in time.

Every transaction first reads the ledger's checkpoint. If this incarnation of the database has not
passed a check, the transaction waits as it would in an outage. So nothing is decided, dropped or
committed on the strength of a restored ledger, and all goes on once that has been recovered.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from shunter.bus.interface import History
from shunter.contracts import topics
from shunter.errors import LedgerUnusable, ShunterError
from shunter.ledger import checkpoint
from shunter.ledger.snapshots import EPOCH
from shunter.ledger.store import UNCONFIRMED_SECONDS, Ledger
from shunter.runtime.journal_check import EVENTS, JournalCheck

T = TypeVar("T")

log = logging.getLogger(__name__)

BEHIND = "the ledger is behind what Kafka has seen"
RECOVER = "Run: shunter ledger recover CATALOG"
CHECKPOINT_SECONDS = 10
_POLL_SECONDS = 0.5
_LAST_CHECK_SECONDS = 5


class _Unchecked(Exception):
    """The transaction must wait for a check."""


class LedgerGate:
    def __init__(self, history: History, ledger: Ledger, roles: Collection[str]) -> None:
        self._history, self._ledger = history, ledger
        self._checks = any(role in topics.JOURNAL.readers for role in roles)
        """A process that may not read the journal waits for another's check."""
        self._is_keeper = "keeper" in roles
        self._open, self._shut = asyncio.Event(), asyncio.Event()
        self._outages_checked = 0
        self._name: str | None = None
        self.is_behind = False

    @property
    def is_open(self) -> bool:
        return self._open.is_set()

    async def opened(self) -> None:
        await self._open.wait()

    async def install(self) -> None:
        """Make the first check. From now on the ledger is journalled, and used only if sound."""
        await self._check()
        self._ledger.database.gate = self._through
        self._ledger.journal = self._history.publish

    async def _through(
        self,
        run: Callable[[Callable[[Connection], T]], Awaitable[T]],
        work: Callable[[Connection], T],
    ) -> T:
        while True:
            await self._open.wait()
            try:
                return await run(partial(self._if_sound, work))
            except _Unchecked:
                self._set(is_open=False)

    def _if_sound(self, work: Callable[[Connection], T], connection: Connection) -> T:
        epoch = checkpoint.epoch_if_sound(connection, self._ledger.prefix)
        # A server that does not wait for its disk loses commits in a crash, with no other sign.
        has_reconnected = self._ledger.database.outages != self._outages_checked
        if epoch is None or (self._checks and (has_reconnected or not epoch)):
            raise _Unchecked
        connection.info[EPOCH] = epoch
        return work(connection)

    async def watch(self) -> None:
        """Check whenever the gate is shut. A keeper also moves the checkpoint on now and then."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECKPOINT_SECONDS if self._is_keeper else None):
                    await self._shut.wait()
            await self._check()
            if not self.is_open:
                await asyncio.sleep(_POLL_SECONDS)

    async def check_before_stopping(self) -> None:
        """Move the checkpoint past the last records, which may expire before the next start.

        A ledger with unchecked records that have expired cannot be told from an old backup.
        """
        if self._checks and self.is_open:
            with suppress(TimeoutError, ShunterError):
                async with asyncio.timeout(_LAST_CHECK_SECONDS):
                    await self._check()

    async def _check(self) -> None:
        while True:
            outages, standing = self._ledger.database.outages, await checkpoint.read(self._ledger)
            self._name = self._name or standing.name
            if standing.name != self._name:  # This process signs with a key that the ledger lacks.
                raise LedgerUnusable(f"The ledger is empty, or is another one. {RECOVER}")
            is_behind, is_new = standing.checkpoint.behind, standing.is_new_incarnation
            if is_behind or not self._checks:
                is_unchecked = is_new and standing.checkpoint.epoch > 0
                return self._conclude(is_behind, is_open=not (is_behind or is_unchecked))
            if is_new and standing.checkpoint.epoch:
                self._set(is_open=False)
                # Whatever the last incarnation decided, and is published unconfirmed, arrives now.
                await asyncio.sleep(UNCONFIRMED_SECONDS)
            if await self._compare(standing):
                self._outages_checked = outages
                return self._conclude(False, is_open=True)

    async def _compare(self, standing: checkpoint.Standing) -> bool:
        """Compare with the journal, store the outcome, and return whether the ledger passed."""
        check, more = await JournalCheck.begin(self._history, self._ledger, standing), {}
        if loss := await check.loss():
            if await checkpoint.replace(self._ledger, standing, check.failed()):
                log.error("The ledger has gone back in time: %s", loss)
            return False
        if self._is_keeper and self.is_open:
            group = topics.group("keeper", EVENTS)
            unindexed = await self._history.extent(EVENTS, unserved_by=group)
            more[EVENTS] = {partition: left.start for partition, left in unindexed.items()}
        return await checkpoint.replace(self._ledger, standing, check.passed(more))

    def _conclude(self, is_behind: bool, *, is_open: bool) -> None:
        if is_behind and not self.is_behind:
            log.error("Nothing is served, since %s. %s", BEHIND, RECOVER)
        elif self.is_behind and not is_behind:
            log.info("The ledger is no longer behind")
        self.is_behind = is_behind
        self._set(is_open=is_open)

    def _set(self, *, is_open: bool) -> None:
        (self._open if is_open else self._shut).set()
        (self._shut if is_open else self._open).clear()
