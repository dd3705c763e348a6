"""This module stores the claims on side effects, and has the journal copy them first.

Many runs claim at once, so their changes share transactions, and their copies share records. The
two are grouped apart, so an outage of the bus keeps no outcome from being stored.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from shunter.contracts.codec import encode
from shunter.contracts.packet import MAIN
from shunter.core.fence import check_transitions
from shunter.core.ledger_entry import TOMBSTONE, Claim, Entry, Key
from shunter.core.message import Message
from shunter.ledger import snapshots
from shunter.ledger.batches import among
from shunter.ledger.database import Database
from shunter.ledger.rows import Rows
from shunter.ledger.tables import claims
from shunter.system.grouped_calls import GroupedCalls

Journal = Callable[[Sequence[Message]], Awaitable[None]]


class _Copy(NamedTuple):
    """This is an entry for the journal, after a change to its claims."""

    key: Key
    entry: Entry
    journal: Journal


_Answer = tuple[Any, _Copy | None]


@dataclass
class ClaimChange:
    """This holds the arguments of `Ledger.claim`."""

    key: Key
    decide: Callable[[Entry, tuple[str, Claim] | None], tuple[Entry, Any]]
    once: Sequence[str]
    journal: Journal | None
    changed: dict[str, Claim] = field(default_factory=dict)
    """The claims to copy. This outlasts a try whose acknowledgement was lost."""


class ClaimWriter:
    def __init__(self, database: Database, rows: Rows) -> None:
        self._database, self._rows = database, rows
        self._store_with_others = GroupedCalls(self._store)
        self._copy_with_others = GroupedCalls(self._copy)
        self._stored_claims = GroupedCalls(self._read)
        self._claims = select(claims.c.request, claims.c.claim).where(
            among(database.dialect, claims.c.request)
        )

    async def make(self, change: ClaimChange) -> Any:
        while True:
            if change.once:  # A rival in the same transaction would not be seen.
                [(answer, copy)] = await self._store([change])
            else:
                answer, copy = await self._store_with_others(change)
            if copy is None:
                return answer
            await self._copy_with_others(copy)
            allowing = {
                encode(c) for c in change.changed.values() if c.state == "started" or c.remote
            }
            if not allowing or allowing <= await self._stored_claims(self._rows.key(*change.key)):
                return answer
            change.changed.clear()

    async def _store(self, changes: Sequence[ClaimChange]) -> list[_Answer]:
        def work(connection: Connection) -> list[_Answer]:
            before = self._rows.load(connection, {change.key for change in changes}, lock=True)
            after = dict(before)
            answers = [self._apply(connection, change, after) for change in changes]
            self._rows.save(connection, before, after)
            return answers

        return await self._database.write(work)

    def _apply(
        self, connection: Connection, change: ClaimChange, entries: dict[Key, Entry]
    ) -> _Answer:
        key, changed, copy = change.key, change.changed, None
        if (old := entries.get(key)) is None:  # A cancelled agent may outlast an erasure.
            return change.decide(TOMBSTONE, None)[1], None
        rival = self._rows.rival(connection, key, change.once) if change.once else None
        entry, answer = change.decide(old, rival)
        check_transitions(old, entry)
        if change.journal:
            new = [c for c in entry.claims if c.key in changed or c not in old.claims]
            changed.update({claim.key: claim for claim in new})
            if new:
                epoch = connection.info[snapshots.EPOCH]
                entry = entry.but(revision=snapshots.next_revision(old, epoch))
                copy = _Copy(key, entry, change.journal)
        entries[key] = entry.on(MAIN)
        return answer, copy

    async def _copy(self, copies: Sequence[_Copy]) -> list[None]:
        """Publish the copies. A record holds a request only once, so a second goes in another."""
        records: defaultdict[int, dict[Key, Entry]] = defaultdict(dict)
        seen = Counter[Key]()
        for key, entry, _ in copies:
            records[seen[key]][key] = entry
            seen[key] += 1
        key_of = self._rows.key
        messages = [
            m for each in records.values() for m in snapshots.messages_for({}, each, key_of)
        ]
        await copies[0].journal(messages)
        return [None] * len(copies)

    async def _read(self, requests: Sequence[str]) -> list[set[bytes]]:
        found: dict[str, set[bytes]] = {request: set() for request in requests}
        given = {"among": list(found)}
        for request, claim in await self._database.read(
            lambda connection: connection.execute(self._claims, given).all()
        ):
            found[request].add(claim)
        return [found[request] for request in requests]
