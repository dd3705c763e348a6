"""This module stores the claims on side effects, and has the journal copy them first.

Many runs claim at once, so their changes share transactions. Each run waits for the journal by
itself, so an outage of the bus keeps no outcome from being stored.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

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
_Answer = tuple[Any, list[Message]]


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
        self._stored_claims = GroupedCalls(self._read)
        self._claims = select(claims.c.request, claims.c.claim).where(
            among(database.dialect, claims.c.request)
        )

    async def make(self, change: ClaimChange) -> Any:
        while True:
            if change.once:  # A rival in the same transaction would not be seen.
                [(answer, copies)] = await self._store([change])
            else:
                answer, copies = await self._store_with_others(change)
            if not (change.journal and copies):
                return answer
            await change.journal(copies)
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
        key, changed, copies = change.key, change.changed, []
        if (old := entries.get(key)) is None:  # A cancelled agent may outlast an erasure.
            return change.decide(TOMBSTONE, None)[1], []
        rival = self._rows.rival(connection, key, change.once) if change.once else None
        entry, answer = change.decide(old, rival)
        check_transitions(old, entry)
        if change.journal:
            new = [c for c in entry.claims if c.key in changed or c not in old.claims]
            changed.update({claim.key: claim for claim in new})
            if new:
                epoch = connection.info[snapshots.EPOCH]
                entry = entry.but(revision=snapshots.next_revision(old, epoch))
                copies = snapshots.messages_for({key: old}, {key: entry}, self._rows.key)
        entries[key] = entry.on(MAIN)
        return answer, copies

    async def _read(self, requests: Sequence[str]) -> list[set[bytes]]:
        found: dict[str, set[bytes]] = {request: set() for request in requests}
        given = {"among": list(found)}
        for request, claim in await self._database.read(
            lambda connection: connection.execute(self._claims, given).all()
        ):
            found[request].add(claim)
        return [found[request] for request in requests]
