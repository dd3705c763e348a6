"""This module runs the ledger's transactions, waiting out any outage, and its migrations."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar
from urllib.parse import unquote

from sqlalchemy import Connection, Table, exc, false, update
from sqlalchemy.dialects import postgresql, sqlite

from shunter.contracts.base import Model
from shunter.core import last_release
from shunter.core.last_release import OWN_REVISION
from shunter.errors import Refused, ShunterError
from shunter.ledger import database_errors, encrypted_types, key_rows, revisions
from shunter.ledger.compression import compress
from shunter.ledger.engines import engine_for
from shunter.ledger.tables import identity
from shunter.system import progress
from shunter.system.keyring import KeyNotListed, Keyring
from shunter.system.ledger_clock import LedgerClock, Reading
from shunter.system.outage_retry import OutageRetry

T = TypeVar("T")

log = logging.getLogger(__name__)

KEYS_SECONDS = 1
"""A write goes by a list of the ledger's keys that is no older than this."""

_NO_CHANGE = update(identity).values(name="").where(false())
_WRITABLE_SECONDS = 0.9  # The health file and the readiness probe each check once a second.
_TIME = "SELECT date_part('epoch', clock_timestamp())"


class Database:
    def __init__(self, url: str, *, waits: bool = True, keys: Keyring | None = None) -> None:
        self._url, self._server = url, engine_for(url)
        engine = self._server.engine
        self.dialect, self._sqlite = engine.dialect, engine.name == "sqlite"
        self.keys = keys or Keyring()
        encrypted_types.attach(self.dialect, self.keys)
        self._keys_read: float | None = None
        """When the ledger's list of keys was last read, or None before `follow_keys`."""
        place = {key: value for key, value in engine.url.query.items() if key in ("host", "port")}
        self.name = unquote(engine.url.set(drivername=engine.name, query=place).render_as_string())
        self._writes: dict[object, float] = {}
        """When each unfinished write began, the oldest first."""
        self.read_only = False
        """Whether the latest write failed because the database takes none."""
        self._probing, self._writable_until = asyncio.Lock(), 0.0
        self.upgrading = False
        """Whether the last release could use the ledger, when last asked. See `is_upgrading`."""
        self.writes = 0
        """How many writes have ended."""
        self.outages = 0
        """How many transactions have lost their connection."""
        self.gate: Callable[[Any, Any], Awaitable[Any]] | None = None
        """It is given a way to run a transaction, and the work. See `runtime/ledger_gate.py`."""
        self._retrying = OutageRetry(
            f"The ledger at {self.name}", database_errors.is_outage, waits=waits
        )
        read_time = partial(self.read, _read_time, gated=False)
        self.clock = LedgerClock(None if self._sqlite else read_time)
        """The database's time, which every process takes as its own."""
        self.closing = AsyncExitStack()
        """What is put here is closed with this database."""

    def apart(self) -> "Database":
        """Return the same database with connections of its own, for another event loop."""
        return Database(self._url, waits=False, keys=self.keys)

    async def read(self, work: Callable[[Connection], T], *, gated: bool = True) -> T:
        run = partial(self._run, writes=False, urgent=False)
        return await (self.gate(run, work) if self.gate and gated else run(work))

    async def write(
        self, work: Callable[[Connection], T], *, gated: bool = True, urgent: bool = False
    ) -> T:
        """Run `work` in one transaction. It runs again after an outage, even if it had committed.

        Any other SQL error is raised as `StatementRefused` or `LedgerUnusable`. On PostgreSQL, an
        `urgent` transaction does not queue behind this process's others.
        """
        self._writes[this := object()] = time.monotonic()
        run = partial(self._run, writes=True, urgent=urgent)
        try:
            return await (self.gate(run, work) if self.gate and gated else run(work))
        finally:
            del self._writes[this]
            self.writes += 1

    async def check_writable(self) -> None:
        """Make a write that changes nothing, unless another check has just done so.

        Like any other write, it waits until it is allowed.
        """
        async with self._probing:
            if time.monotonic() >= self._writable_until:
                await self.write(lambda connection: connection.execute(_NO_CHANGE))
                self._writable_until = time.monotonic() + _WRITABLE_SECONDS

    async def follow_keys(self, unknown: KeyNotListed | None = None) -> None:
        """Read the ledger's list of keys, and raise `KeyMissing` if the current one is lacking.

        After the first call, writes do so by themselves now and then if the keyring `is_watched`.
        So a process that was started before a switch of keys cannot go on as it was.
        """
        await self.read(self._read_keys, gated=False)
        if unknown:
            self.keys.note_checked(unknown.key_id)

    def _read_keys(self, connection: Connection) -> None:
        began, uses = time.monotonic(), key_rows.read(connection)
        if began >= (self._keys_read or began):  # Otherwise a later read has overtaken this one.
            self.keys.follow(uses)
            self._keys_read = began

    def longest_write(self) -> float:
        """Return for how many seconds the oldest unfinished write has waited."""
        now = time.monotonic()
        return now - next(iter(self._writes.values()), now)

    async def _run(self, work: Callable[[Connection], T], *, writes: bool, urgent: bool) -> T:
        patience = 1

        def with_keys(connection: Connection) -> T:
            if self._keys_read and time.monotonic() - self._keys_read > KEYS_SECONDS:
                self._read_keys(connection)
            return work(connection)

        whole = with_keys if writes and self.keys.is_watched else work

        async def transact() -> T:
            nonlocal patience
            try:
                value = await self._server.transact(
                    whole, writes=writes, patience=patience, urgent=urgent
                )
            except exc.DBAPIError as error:
                self.read_only = database_errors.is_read_only(error)
                self.outages += error.connection_invalidated
                if database_errors.missed_deadline(error):
                    patience *= 2  # A large batch on a slow link must get through in the end.
                raise
            if writes:
                self.read_only = False
            progress.advance()
            return value

        async def attempt() -> T:
            # Another process may insert the same key first. The next try reads its row.
            for _ in range(5):
                with suppress(exc.IntegrityError):
                    return await transact()
            return await transact()

        while True:
            try:
                return await self._retrying(attempt)
            except KeyNotListed as unknown:
                await self.follow_keys(unknown)
            except exc.DBAPIError as error:
                # The original error is dropped, since its text may quote a caller's data.
                raise database_errors.permanent_error(self.name, error) from None

    def compressed(self, value: bytes) -> bytes:
        """Compress a value for a `MaybeCompressed` column, unless the last release may read it."""
        return value if self.upgrading else compress(value)

    def upsert(self, table: Table, **changes: Any) -> Any:
        """Return an insert that, if the primary key exists, makes `changes` or replaces the row."""
        insert = (sqlite.insert if self._sqlite else postgresql.insert)(table)
        rest = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
        return insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes or rest)

    async def migrate(self) -> None:
        """Bring the tables up to date. Any number of processes may do so at once."""
        for tries in count():
            with suppress(revisions.TablesBusy):
                oldest = (await self.write(revisions.migrate)).oldest_code or OWN_REVISION
                break
            if tries % 20 == 2:
                log.warning("The ledger's migration waits for a long transaction, such as a backup")
            await asyncio.sleep(min(3, 0.5 * (tries + 1)))  # The services go on meanwhile.
        if oldest > OWN_REVISION:
            raise ShunterError(
                f"The ledger at {self.name} needs code of revision {oldest} or later, and this "
                f"version of Shunter is of revision {OWN_REVISION}. Upgrade Shunter."
            )
        self.upgrading = oldest < OWN_REVISION
        if self.upgrading:
            await self.build_indexes()

    async def build_indexes(self) -> bool:
        """Build what the migration has left out. Return False if another process is doing so."""
        try:
            return await self._retrying(self._server.build_indexes)
        except exc.DBAPIError as error:
            raise database_errors.permanent_error(self.name, error) from None

    async def is_upgrading(self) -> bool:
        """Return whether the last release may still use the ledger. Only a yes costs a query."""
        if self.upgrading:
            oldest = await self.read(revisions.read_oldest_code, gated=False)
            self.upgrading = oldest == last_release.REVISION
        return self.upgrading

    async def refuse_if_upgrading(self, feature: str) -> None:
        """Raise `Refused` for a feature that the last release's processes would mishandle."""
        if await self.is_upgrading():
            raise Refused(last_release.refusal(feature))

    async def refusal_of(self, record: Model) -> str | None:
        """Say why a record cannot be served until the upgrade is finished, if that is so."""
        feature = last_release.feature_in(record) if self.upgrading else None
        return last_release.refusal(feature) if feature and await self.is_upgrading() else None

    async def admit_code_since(self, revision: str) -> None:
        """Record the oldest code that may start on this ledger."""
        await self.write(lambda c: revisions.set_oldest_code(c, revision), gated=False)
        self.upgrading = revision < OWN_REVISION

    async def close(self) -> None:
        await self.closing.aclose()
        await self._server.close()


def _read_time(connection: Connection) -> Reading:
    before = time.monotonic()
    return Reading(before, connection.exec_driver_sql(_TIME).scalar_one(), time.monotonic())
