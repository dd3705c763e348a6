"""This module changes the ledger: it runs decisions under a lock, and stores what they conclude.

It also keeps the outbox, the claims and the leases. Each change is one transaction, however many
requests it touches. The queries that change nothing are in `reader.py`.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, Protocol, TypeVar
from zlib import crc32

from sqlalchemy import Connection, delete, select, update

from shunter.contracts.codec import digest, dumps
from shunter.contracts.packet import MAIN
from shunter.core import dead_letters, last_release
from shunter.core.decision import Decision, DecisionContext
from shunter.core.edits import Decide, Edit
from shunter.core.fence import check_transitions
from shunter.core.fleet import Dispatch, Fleet
from shunter.core.ledger_entry import Claim, Entry, Key, PayloadNotLoaded
from shunter.core.message import Message, messages_of, pack, unpack
from shunter.ledger import revisions, snapshots
from shunter.ledger.batches import among
from shunter.ledger.claim_writer import ClaimChange, ClaimWriter, Journal
from shunter.ledger.database import Database
from shunter.ledger.files import RequestFiles
from shunter.ledger.index_database import IndexDatabase
from shunter.ledger.reader import LedgerReader
from shunter.ledger.tables import branches, identity, outbox, payloads, requests
from shunter.ledger.tenant_standings import Admitting, add_spending

T = TypeVar("T")

Lease = tuple[Key, str, int]
"""A lease is named by its request, its branch and the packet's version."""
FindEdits = Callable[[Connection], Sequence[Edit]]
"""This finds the edits to make, inside their transaction and before any request is locked."""

# A process has this long to publish an outbox row, before the sweep publishes it too.
UNSENT_SECONDS = 5
# A result that took longer than this to reach the journal goes on only if the ledger still has it.
UNCONFIRMED_SECONDS = 1


@dataclass(frozen=True)
class Decided:
    """This is a batch of decisions that have been made and stored, but not yet published."""

    decisions: Sequence[Decision]
    messages: Sequence[Message]
    receipt: str | None = None
    """The id of the outbox row, to give to `Ledger.published` once the bus has the messages."""
    entries: tuple[Mapping[Key, Entry], Mapping[Key, Entry]] = ({}, {})
    """The entries as they were loaded, and those that were stored. Spans are made from them."""
    journalled: asyncio.Event = field(default_factory=asyncio.Event, compare=False)
    """Publishing sets it as soon as the decisions may be acted on: see `snapshots.py`."""

    def with_only(self, decisions: Sequence[Decision]) -> "Decided":
        """Return some of the decisions, for acting on them and not for publishing."""
        return Decided(decisions, [], journalled=self.journalled)

    @classmethod
    def of(cls, decisions: Sequence[Decision]) -> "Decided":
        return cls(decisions, [message for d in decisions for message in messages_of(d.send)])


class NextSteps(Protocol):
    """This adds to a transaction the edits that follow from others. See `runtime/shortcuts.py`."""

    def begin(self) -> None:
        """Get ready for a try of the transaction."""

    def after(self, decisions: Sequence[Decision]) -> tuple[Sequence[Decision], Sequence[Edit]]:
        """Return what is left to publish of these decisions, and more edits of their requests."""


class BadOutboxRow(Exception):
    """An outbox row cannot be parsed."""

    def __init__(self, receipt: str) -> None:
        self.receipt = receipt


class Ledger(LedgerReader):
    """This class adds the operations that change the ledger to the reader's queries.

    Every method waits while the database is unreachable, unless the `Database` was told not to.
    """

    def __init__(self, database: Database, prefix: str, *, embedded: bool) -> None:
        super().__init__(database, prefix, embedded=embedded)
        self.journal: Journal | None = None
        """This publishes to the journal. The embedded bus has none, being in the same database."""
        self.index_database = IndexDatabase(database)
        self.files = RequestFiles(database, prefix, self.key)
        self._claims = ClaimWriter(database, self._rows)
        listed = partial(among, database.dialect)
        self._delete_published = delete(outbox).where(listed(outbox.c.id))
        self._running = (
            select(requests.c.key, branches.c.branch, branches.c.version)
            .join(branches, requests.c.key == branches.c.request)
            .where(listed(requests.c.key), branches.c.state == "running")
        )
        self._renewable = self._running.with_for_update(skip_locked=True)
        self._extend = update(branches).where(
            listed(branches.c.request), listed(branches.c.request + branches.c.branch, "held")
        )

    async def identity(self, proposal: str) -> str:
        """Return this database's name. The first process to ask sets it with its proposal."""
        keep = self.database.upsert(identity, name=identity.c.name).returning(identity.c.name)
        row = {"row": 1, "name": proposal}
        return str(await self.database.write(lambda connection: connection.scalar(keep, row)))

    async def change(
        self,
        edits: Sequence[Edit] | FindEdits,
        ctx: Callable[[], DecisionContext],
        admitting: Admitting | None = None,
        *,
        from_callers: bool = False,
        next_steps: NextSteps | None = None,
    ) -> Decided:
        """Lock the requests, run the decisions in order, and store their entries and records.

        The decision functions may run more than once. If one raises, or makes a transition that
        `core/transitions.py` does not allow, nothing of the batch is stored.

        A dispatch counts in the fleet at once, so that later decisions see it, in this transaction
        and in others. It is taken back if the transaction fails.

        `from_callers` says that the edits are for requests or commands, which nobody would send
        again. If one is a repeat, the journal's copy of what the first did may not have left the
        outbox yet. So its entry is copied again, before the record's offset is committed.
        """
        tries = count()
        counted: list[tuple[Fleet, Dispatch]] = []

        def take_back() -> None:
            while counted:
                fleet, dispatch = counted.pop()
                fleet.unsent(*dispatch)

        def work(connection: Connection) -> Decided:
            take_back()
            if not (batch := edits(connection) if callable(edits) else edits):
                return Decided([], [])
            keys = {key for key, _ in batch}
            before = self._rows.load(connection, keys, lock=True)
            if next(tries):  # Look for tombstones only after an insert has run into a row.
                before |= self._rows.tombstones(connection, keys - before.keys())
            now = ctx()  # Read the clock only now, since the wait for locks may have been long.
            if admitting:
                admitting.begin(connection, now)
            after: dict[Key, Entry] = {}
            decisions: list[Decision] = []
            messages: list[Message] = []
            stored: list[Message] = []

            def make(key: Key, decide: Decide) -> Decision:
                while True:
                    entry = after.get(key) or before.get(key)
                    try:
                        return decide(entry and entry.on(MAIN), now)
                    except PayloadNotLoaded as need:
                        found = self._rows.payloads(connection, key, need.keys)
                        found = dict.fromkeys(need.keys, b"{}") | found
                    for entries in (before, after):
                        if held := entries.get(key):
                            entries[key] = held.but(payloads={**held.payloads, **found})

            def apply(key: Key, decide: Decide) -> Decision:
                decision = make(key, decide)
                if decision.entry is not None:
                    check_transitions(after.get(key) or before.get(key), decision.entry)
                    after[key] = decision.entry
                if decision.dispatch:
                    now.fleet.sent(*decision.dispatch, now.now)
                    counted.append((now.fleet, decision.dispatch))
                return decision

            if next_steps:
                next_steps.begin()
            while batch:
                made: Sequence[Decision] = [apply(*edit) for edit in batch]
                made, batch = next_steps.after(made) if next_steps else (made, ())
                decisions += made
            if now.upgrading:
                _refuse_if_unreadable(connection, decisions)
            if admitting:
                admitting.end(connection)
            if now.policy.tenants:
                add_spending(connection, self, decisions, now)
            self.files.pass_on(connection, before, after)
            if from_callers and (refused := dead_letters.requests_in(decisions) - after.keys()):
                erased = self._rows.erased(connection, refused)
                decisions = [dead_letters.without_values(each, erased) for each in decisions]
            # Encoding has a loop of its own, so that its code stays in the processor's caches.
            for decision in decisions:
                messages += (encoded := messages_of(decision.send))
                if decision.entry is not None:
                    stored += encoded
            if self.journal:
                copies = self._snapshots(connection, before, after)
                messages, stored = copies + messages, copies + stored
                same = {k: e for k, e in before.items() if from_callers and after.get(k, e) is e}
                if same := {key: entry for key, entry in same.items() if entry.revision}:
                    messages = snapshots.messages_for(before, same, self.key) + messages
            period = now.policy.retention.partition
            if not stored:
                self._rows.save(connection, before, after, period=period)
                return Decided(decisions, messages, None, (before, after))
            versions = [(key, e.name, e.packet.version) for key, e in after.items()]
            packed = pack(stored)
            receipt = digest(self._prefix, now.now, versions, crc32(packed))
            row = self.outbox_row(receipt, packed, now.after(UNSENT_SECONDS))
            self._rows.save(connection, before, after, [row], period)
            return Decided(decisions, messages, receipt, (before, after))

        try:
            return await self.database.write(work) if edits else Decided([], [])
        except Exception:
            take_back()
            raise

    def outbox_row(self, receipt: str, packed: bytes, due: datetime) -> dict[str, Any]:
        return {"id": receipt, "prefix": self._prefix, "messages": packed, "due": due.timestamp()}

    def _snapshots(
        self, connection: Connection, before: Mapping[Key, Entry], after: dict[Key, Entry]
    ) -> list[Message]:
        """Raise the revision of each entry in `after` that the journal needs, and copy it."""
        epoch = connection.info[snapshots.EPOCH]
        copied = {
            key: entry.but(revision=snapshots.next_revision(before.get(key), epoch))
            for key, entry in after.items()
            if snapshots.is_milestone(before.get(key), entry)
        }
        after |= copied
        return snapshots.messages_for(before, copied, self.key) if copied else []

    async def has_outbox_row(self, receipt: str) -> bool:
        query = select(outbox.c.id).filter_by(id=receipt)
        return await self.database.read(lambda connection: connection.scalar(query)) is not None

    async def published(self, *receipts: str) -> None:
        """Delete these rows from the outbox. Call it only once the bus has their messages."""
        given = {"among": list(receipts)}
        await self.database.write(lambda c: c.execute(self._delete_published, given))

    async def publish_later(self, receipt: str, message: Message, due: datetime) -> None:
        """Store a message for the sweep to publish when it is due. A known receipt adds nothing."""
        row = {"id": digest(self._prefix, receipt), "prefix": self._prefix, "due": due.timestamp()}
        add = self.database.upsert(outbox, due=outbox.c.due)
        await self.database.write(lambda c: c.execute(add, row | {"messages": pack([message])}))

    async def unpublished(self, ctx: DecisionContext) -> Decided | None:
        """Return the oldest outbox row that its writer did not publish in time, if there is one.

        The row's due time is moved on, so that other sweeps leave it alone meanwhile.
        """
        overdue = (outbox.c.prefix == self._prefix) & (outbox.c.due <= ctx.now.timestamp())
        oldest = select(outbox.c.id).where(overdue).order_by(outbox.c.due).limit(1)
        receipt = await self.database.read(lambda connection: connection.scalar(oldest))
        if receipt is None:
            return None
        take = (
            update(outbox)
            .where(overdue, outbox.c.id == receipt)
            .values(due=ctx.after(UNSENT_SECONDS).timestamp())
            .returning(outbox.c.messages)
        )
        packed = await self.database.write(lambda connection: connection.scalar(take))
        try:
            return None if packed is None else Decided([], unpack(packed), receipt)
        except Exception as error:
            raise BadOutboxRow(receipt) from error

    async def claim(
        self,
        key: Key,
        decide: Callable[[Entry, tuple[str, Claim] | None], tuple[Entry, T]],
        *once: str,
    ) -> T:
        """Lock one request, and let `decide` change its claims. Return the answer that it gives.

        If another request holds one of the `once_per` keys in `once`, `decide` also gets that
        request's id and its claim. `decide` may run more than once.

        With a journal, this returns only once the journal has the changed claims. If one of them
        allows a call, the ledger is then asked whether it still has that claim. So either the claim
        is in the ledger that is in use, or any later check of a restored ledger finds its copy.
        """
        answer: T = await self._claims.make(ClaimChange(key, decide, once, self.journal))
        return answer

    async def renew(self, leases: Collection[Lease], until: Callable[[], datetime]) -> set[Lease]:
        """Extend leases, and return those that are still held.

        This waits neither for a connection nor for a lock, or under load all the leases would
        expire together. A lease whose request is locked is left for the next renewal.
        """
        ours = {(self._rows.key(*lease[0]), *lease[1:]): lease for lease in leases}

        def work(connection: Connection) -> set[Lease]:
            keys = {"among": list({key for key, _, _ in ours})}
            held = [r for r in map(tuple, connection.execute(self._renewable, keys)) if r in ours]
            given = {"held": [key + branch for key, branch, _ in held], "due": until().timestamp()}
            connection.execute(self._extend, keys | given)
            if len(held) < len(ours):
                held = [r for r in map(tuple, connection.execute(self._running, keys)) if r in ours]
            return {ours[row] for row in held}

        return await self.database.write(work, urgent=True)

    async def keep(self, key: Key, values: Mapping[str, Any]) -> None:
        """Store payloads under keys of the caller's choosing."""
        packed = {name: dumps({"value": value}) for name, value in values.items()}

        def add(entry: Entry, _: object) -> tuple[Entry, None]:
            return entry.but(payloads={**entry.payloads, **packed}), None

        await self.claim(key, add)

    async def keep_apart(self, values: Collection[tuple[Key, str, Any]]) -> None:
        """Store payloads from another event loop, while this ledger's own is blocked.

        This opens a connection of its own and locks no request, since the blocked loop may be in
        the middle of a transaction.
        """
        rows = [
            {"request": self.key(*key), "key": name, "value": dumps({"value": value})}
            for key, name, value in values
        ]
        database = self.database.apart()
        try:
            await database.write(lambda c: c.execute(database.upsert(payloads), rows))
        finally:
            await database.close()


def _refuse_if_unreadable(connection: Connection, decisions: Sequence[Decision]) -> None:
    """Keep from the last release what it could not read, even if a feature has missed its gate."""
    found = last_release.unreadable_in(decisions)
    if found and revisions.read_oldest_code(connection) == last_release.REVISION:
        raise last_release.TooNew(last_release.refusal(found))
