"""This module finds the database that holds the event index: the ledger's, or one of its own.

The ledger says which, so all processes agree. The setting only gives the other database's URL. No
request needs the index, so a call to that database never waits out an outage. It raises
`IndexUnavailable`, and its caller goes on without it or tries again.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection, exc

from shunter.errors import KeyMissing, LedgerUnusable, ShunterError
from shunter.ledger import index_pairing
from shunter.ledger.database import Database
from shunter.ledger.fork_safety import paused_for_forks
from shunter.ledger.index_pairing import Pairing
from shunter.ledger.tables import index_pairing as pairing_table
from shunter.system.keyring import KeyNotListed

T = TypeVar("T")

VARIABLE = "SHUNTER_EVENT_INDEX"
_CHECK_SECONDS = 1
_UNSET = (
    f"This ledger's event index is in a database of its own, and {VARIABLE} is not set here. "
    "Set it to that database's URL."
)
_MOVING = "The event index is being moved. If `shunter index move` was interrupted, run that again."


class IndexUnavailable(LedgerUnusable):
    """The index's own database is away, or is not the one that the ledger names.

    No record is to blame. Unlike a fault of the ledger's, this must not stop a process.
    """


class _OwnDatabase(Database):
    """This database has the ledger's tables and keys, but only the index's tables have rows."""

    def __init__(self, url: str, ledger: Database) -> None:
        try:
            super().__init__(url, waits=False, keys=ledger.keys)
        except ShunterError as error:
            reason = str(error).replace("The ledger's URL", "Its URL")
            raise IndexUnavailable(f"{VARIABLE} cannot be used. {reason}") from None
        self._ledger = ledger
        self.has_failed = False
        """Whether the latest transaction found it unavailable."""

    async def follow_keys(self, unknown: KeyNotListed | None = None) -> None:
        await self._ledger.follow_keys(unknown)

    async def _run(self, work: Callable[[Connection], T], *, writes: bool, urgent: bool) -> T:
        try:
            return await super()._run(work, writes=writes, urgent=urgent)
        except KeyMissing:
            raise
        except ShunterError as error:
            if not (
                isinstance(error, LedgerUnusable) or isinstance(error.__cause__, exc.DBAPIError)
            ):
                raise
            self.has_failed = True
            reason = str(error).replace("The ledger at", "The event index at", 1)
            raise IndexUnavailable(reason) from None


class IndexDatabase:
    def __init__(self, ledger: Database) -> None:
        self._ledger = ledger
        self.url: str | None = None
        """The setting. It is used only if the ledger says that its index is apart."""
        self._pairing: Pairing | None = None
        self._is_known = False
        self._apart: _OwnDatabase | None = None
        self._checked: float | None = None
        """When the other database last proved to be the one that the ledger names."""
        self._check_failed = False

    @property
    def is_apart(self) -> bool:
        """Return whether the index had a database of its own when the ledger was last asked."""
        return self._pairing is not None

    @property
    def is_away(self) -> bool:
        return self.is_apart and (
            self._check_failed or bool(self._apart and self._apart.has_failed)
        )

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await (await self.current()).read(work)

    async def write(self, work: Callable[[Connection], T]) -> T:
        return await (await self.current()).write(work)

    async def current(self) -> Database:
        """Return the database that holds the index. For the ledger's own, that costs no query."""
        if not self._is_known:
            await self.refresh()
        if not self.is_apart:
            return self._ledger
        is_fresh = self._checked and time.monotonic() - self._checked < _CHECK_SECONDS
        if self._apart and is_fresh and not self.is_away:
            return self._apart
        try:
            if (pairing := await self.refresh()) is None:
                return self._ledger
            self.require(pairing)
            return await self.reach(pairing)
        except IndexUnavailable:
            self._check_failed = True
            raise

    async def refresh(self) -> Pairing | None:
        """Ask the ledger where its index is. A process that was not stopped for a move must."""
        found = await self._ledger.read(index_pairing.read)
        if found and found.is_index:
            raise LedgerUnusable(
                f"The database at {self._ledger.name} is another ledger's event index. "
                f"Check whether the ledger's URL and {VARIABLE} have been swapped."
            )
        if found != self._pairing:
            self._checked = None
        self._pairing, self._is_known = found, True
        return found

    def require(self, pairing: Pairing) -> None:
        """Raise if this process could not use the index, even while its database is up."""
        if pairing.moving:
            raise IndexUnavailable(_MOVING)
        self.open()

    def open(self) -> Database:
        """Return the database at the URL, without connecting to it."""
        if self.url is None:
            raise IndexUnavailable(_UNSET)
        if self._apart is None:
            self._apart = _OwnDatabase(self.url, self._ledger)
            self._ledger.closing.enter_context(paused_for_forks(self._apart))
            self._ledger.closing.push_async_callback(self._apart.close)
        return self._apart

    async def owner(self) -> Pairing | None:
        """Return the row of the database at the URL, or None if it is free. Refuse a ledger."""

        def inspect(connection: Connection) -> tuple[bool, Pairing | None]:
            has_table = connection.dialect.has_table(connection, pairing_table.name)
            found = index_pairing.read(connection) if has_table else None
            return index_pairing.has_served(connection), found

        apart = self.open()
        with suppress(IndexUnavailable):  # A connection may have been lost while it was idle.
            await apart.read(lambda connection: connection.exec_driver_sql("SELECT 1").all())
        has_served, found = await apart.read(inspect)
        if has_served or (found and not found.is_index):
            raise IndexUnavailable(
                f"{VARIABLE} names {apart.name}, which is a ledger. Give it an empty database."
            )
        return found

    async def reach(self, pairing: Pairing, *, may_replace: bool = False) -> Database:
        """Return the database at the URL if it is this ledger's. The first to be reached is so.

        With `may_replace`, an empty database takes the place of the one that the ledger names.
        """
        apart, theirs = self.open(), await self.owner()
        may_name = pairing.database is None or may_replace
        if (theirs is None and may_name) or (theirs and self._checked is None):
            if theirs is None or theirs.ledger == pairing.ledger:
                await apart.migrate()
                claim = partial(index_pairing.claim_database, ledger=pairing.ledger)
                theirs = theirs or await apart.write(claim)
        if theirs and theirs.ledger != pairing.ledger:
            raise IndexUnavailable(
                f"{VARIABLE} names {apart.name}, which holds the event index of another ledger. "
                "Give each ledger's index a database of its own."
            )
        if theirs and may_name and theirs.database != pairing.database:
            old, new = pairing.database, theirs.database
            await self._ledger.write(lambda c: index_pairing.name_database(c, new, old))
            pairing = await self.refresh() or pairing
        if theirs is None or theirs.database != pairing.database:
            raise IndexUnavailable(
                f"{VARIABLE} names {apart.name}, which is not the database of this ledger's event "
                "index. Give every process the same URL. If that database has been lost, and this "
                "one is to replace it, run: shunter reindex --afresh"
            )
        if self._ledger.keys.is_watched:
            await self._ledger.follow_keys()
        assert self._apart is not None
        self._checked, self._check_failed, self._apart.has_failed = time.monotonic(), False, False
        return apart
