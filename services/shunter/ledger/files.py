"""This module keeps each request's files. Every byte that is stored or read passes through it.

A row says that a request has a file, and names the bytes in a store. The steps are so ordered that
a crash at any point leaves no bytes without a row:

1. The row is written, not yet `kept`. Then the bytes are stored, and then the row is `kept`.
2. When its request leaves the ledger, or has never arrived, the row stops being `kept`.
3. The bytes are deleted, unless another request's row names them. Then the row is deleted.

A name is never used twice, so deleting a file cannot undo a later sending of the same one.
"""

import asyncio
import hashlib
import logging
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, delete, select, tuple_, update

from shunter.contracts.file import File, references
from shunter.core.ledger_entry import ERASED, Entry, Key
from shunter.errors import ShunterError
from shunter.ledger.database import Database
from shunter.ledger.encrypted_types import decrypt, encrypt
from shunter.ledger.file_stores import S3, BucketStore, FileStore, LedgerStore, StoreUnavailable
from shunter.ledger.tables import files, requests
from shunter.system.clock import Clock
from shunter.system.keyring import MARKER

log = logging.getLogger(__name__)

_BATCH = 200
# `receive` waits this long for the bucket. After a failure, it leaves the bucket alone for a while.
_PATIENCE_SECONDS, _SHUN_SECONDS = 5, 60


class FileMissing(ShunterError):
    """A request's file is not stored, or what is stored is not that file."""


class RequestFiles:
    """These are the files of one deployment. A method may raise `StoreUnavailable`."""

    def __init__(self, database: Database, prefix: str, key_of: Callable[..., str]) -> None:
        self._database, self._prefix, self._key = database, prefix, key_of
        self._in_ledger = LedgerStore(database)
        self.bucket: BucketStore | None = None
        """Where new files go, if not into the ledger."""
        self._shunned_until = 0.0

    async def keep(self, key: Key, given: Sequence[File], clock: Clock) -> list[File]:
        """Store the bytes of those files that have any, and return references to them all."""
        for file in given:
            await self._keep(key, file, self.bucket or self._in_ledger, clock())
        return references(given)

    async def receive(self, key: Key, given: Sequence[File], clock: Clock) -> str | None:
        """Store the files that a record holds. If it refers to one that is not stored, say so.

        Other records wait behind this one, so the ledger stands in for a bucket that is away.
        """
        for number, file in enumerate(given, 1):
            if self.bucket and file.data is not None and time.monotonic() >= self._shunned_until:
                try:
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        await self._keep(key, file, self.bucket, clock())
                    continue
                except (StoreUnavailable, TimeoutError) as error:
                    cause = str(error) or f"The bucket at {self.bucket.root} is slow."
                    log.warning("%s Files that cannot wait go into the ledger for now.", cause)
                    self._shunned_until = time.monotonic() + _SHUN_SECONDS
            if not await self._keep(key, file, self._in_ledger, clock()):
                return f"attachment {number} refers to bytes that were not stored for this request"
        return None

    async def _keep(self, key: Key, file: File, store: FileStore, now: datetime) -> bool:
        """Store a file unless the request has it. Return False for a reference that it lacks.

        Nothing is stored for a request that was erased.
        """
        if file.stored is None:
            return True
        own = {"request": self._key(*key), "stored": file.stored, "size": file.size}
        name = f"{store.root}{own['request']}/{file.stored}-{uuid.uuid4().hex[:16]}"
        row = own | {"name": name, "prefix": self._prefix, "kept": False, "at": now.timestamp()}
        erased = select(requests.c.key).filter_by(key=own["request"], fingerprint=ERASED)

        def begin(connection: Connection) -> bool:
            renew = update(files).filter_by(**own, kept=True).values(at=row["at"])
            if connection.execute(renew).rowcount or connection.scalar(erased):
                return True
            if file.data is not None:
                connection.execute(self._database.upsert(files), row)
            return False

        if (is_kept := await self._database.write(begin)) or file.data is None:
            return is_kept
        await self._put(store, name, file.data)
        await self._add([row | {"kept": True}])
        return True

    async def _put(self, store: FileStore, name: str, data: bytes) -> None:
        """Store bytes. The ledger's column encrypts by itself, and a bucket does not."""
        await store.put(name, encrypt(self._database.keys, data) if store is self.bucket else data)

    async def _get(self, name: str) -> bytes | None:
        data = await (store := self._store_of(name)).get(name)
        return await self._decrypted(data) if data and store is self.bucket else data

    async def _decrypted(self, data: bytes) -> bytes:
        if not data.startswith(MARKER):
            return data
        return await self._database.read(lambda _: decrypt(self._database.keys, data))

    async def _add(self, rows: list[dict[str, Any]]) -> None:
        await self._database.write(lambda c: c.execute(self._database.upsert(files), rows))

    async def read(self, key: Key, file: File) -> bytes:
        """Return the bytes of one of the request's stored files, or raise `FileMissing`."""
        own = {"request": self._key(*key), "stored": file.stored, "kept": True}
        query = select(files.c.name).filter_by(**own)
        for name in await self._database.read(lambda connection: connection.scalars(query).all()):
            data = await self._get(name)
            if data is not None and hashlib.sha256(data).hexdigest() == file.stored:
                return data
        raise FileMissing(f"The request {key[1]} has no such file, or no longer has it.")

    async def with_data(self, key: Key, given: Sequence[File]) -> list[File]:
        """Return the files with the bytes of those that are stored."""
        return [f.but(data=await self.read(key, f)) if f.stored else f for f in given]

    def _store_of(self, name: str) -> FileStore:
        if not name.startswith(S3):
            return self._in_ledger
        if self.bucket is None:
            raise StoreUnavailable("The file is in a bucket. Set SHUNTER_FILES in every process.")
        return self.bucket

    def pass_on(
        self, connection: Connection, before: Mapping[Key, Entry], after: Mapping[Key, Entry]
    ) -> None:
        """Give each changed request the files of those that it has just taken over from."""
        for key, entry in after.items():
            if not (earlier := entry.packet.files_from):
                continue
            if key in before and before[key].packet.files_from == earlier:
                continue
            holders = [self._key(key[0], request_id) for request_id in earlier]
            held = select(files).where(files.c.request.in_(holders), files.c.kept)
            rows = {row.name: row._asdict() for row in connection.execute(held)}
            if own := [row | {"request": self._key(*key)} for row in rows.values()]:
                connection.execute(self._database.upsert(files), own)

    async def find_again(self, key: Key, earlier: Sequence[str], now: datetime) -> None:
        """Write the rows that a restored ledger lacks for a request's files in the bucket."""
        if self.bucket is None:
            return
        own = {"request": self._key(*key), "prefix": self._prefix, "at": now.timestamp()}
        for request_id in (*earlier, key[1]):
            start = f"{self.bucket.root}{self._key(key[0], request_id)}/"
            rows = [
                own | {"name": name, "stored": name[len(start) :][:64], "size": size, "kept": True}
                for name, size in (await self.bucket.names(start)).items()
            ]
            for row in rows if self._database.keys.given else ():  # Encryption adds to the size.
                row["size"] = len(await self._get(str(row["name"])) or b"")
            if rows:
                await self._add(rows)

    async def reencrypt(self) -> int:
        """Encrypt with the current key each file in a bucket that is not so, and return how many.

        This reads every such file, of every deployment that shares the ledger.
        """
        total, after = 0, S3
        kept = select(files.c.name).where(files.c.kept, files.c.name.startswith(S3))
        page = kept.distinct().order_by(files.c.name).limit(_BATCH)

        async def names(query: Select[Any]) -> Sequence[str]:
            return await self._database.read(lambda connection: connection.scalars(query).all())

        while found := await names(page.where(files.c.name > after)):
            for after in found:
                store, current = self._store_of(after), self._database.keys.current
                if (
                    current
                    and (data := await store.get(after))
                    and not data.startswith(current.header)
                ):
                    await self._put(store, after, await self._decrypted(data))
                    if not await names(kept.filter_by(name=after)):  # It was deleted meanwhile.
                        await store.delete(after)
                    total += 1
        return total

    async def purge(self, unclaimed_before: datetime) -> None:
        """Delete the files that were let go, and the old ones whose request never arrived."""
        old = (files.c.prefix == self._prefix) & (files.c.at < unclaimed_before.timestamp())
        held = (requests.c.key == files.c.request) & (requests.c.state != "forgotten")
        unclaimed = old & ~select(requests).where(held).exists()
        # A bucket's files are left to a process that can reach it.
        reachable = old if self.bucket else old & ~files.c.name.startswith(S3)
        loose = select(files.c.request, files.c.name).where(reachable, ~files.c.kept).limit(_BATCH)
        due = select(files.c.name).where(unclaimed | (old & ~files.c.kept)).limit(1)
        if await self._database.read(lambda connection: connection.scalar(due)) is None:
            return
        let_go = update(files).where(unclaimed, files.c.kept).values(kept=False)
        await self._database.write(lambda connection: connection.execute(let_go))
        while rows := await self._database.read(lambda c: [*map(tuple, c.execute(loose))]):
            await self._delete(rows)

    async def _delete(self, rows: Sequence[tuple[str, ...]]) -> None:
        names = {name for _, name in rows}
        shared = select(files.c.name).where(files.c.name.in_(names), files.c.kept)
        for name in names - await self._database.read(lambda c: set(c.scalars(shared))):
            await self._store_of(name).delete(name)
        remove = delete(files).where(tuple_(files.c.request, files.c.name).in_(rows))
        await self._database.write(lambda connection: connection.execute(remove))


def let_go(connection: Connection, request_keys: Collection[str] | Select[Any]) -> None:
    """Make these requests' files unreadable at once. The next `purge` deletes their bytes."""
    theirs = update(files).where(files.c.request.in_(request_keys))
    connection.execute(theirs.values(kept=False, at=0))
