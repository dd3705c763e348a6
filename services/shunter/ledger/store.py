"""The ledger's operations. Each is one transaction, however many requests it touches."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, TypeVar

from sqlalchemy import Connection, bindparam, delete, func, select, update

from shunter.bus.message import Message, messages_of, pack, unpack
from shunter.contracts.codec import decode, digest, dumps, parse
from shunter.contracts.packet import MAIN, Packet
from shunter.contracts.result import Result
from shunter.decision import Decision, World
from shunter.ledger.batches import among
from shunter.ledger.database import Database
from shunter.ledger.edits import Decide, Edit
from shunter.ledger.entry import BranchState, Claim, Entry, Key, Unfetched
from shunter.ledger.rows import Rows
from shunter.ledger.tables import branches, identity, outbox, requests

T = TypeVar("T")

Lease = tuple[Key, str, int]
"""A request, a branch and a version."""

# How long the winner of an advance has to publish, before the sweep does it too.
UNSENT_SECONDS = 5
_UNSENT, _OVERDUE = (
    select(table.c.due)
    .where(table.c.prefix == bindparam("prefix"), table.c.due <= bindparam("now"))
    .order_by(table.c.due)  # which makes PostgreSQL take the index
    .limit(1)
    .scalar_subquery()
    for table in (outbox, branches)
)
_ANYTHING_DUE = select(func.coalesce(_UNSENT, _OVERDUE).is_not(None))


@dataclass(frozen=True)
class Decided:
    """A batch of decisions, made and stored but not yet published."""

    decisions: Sequence[Decision]
    messages: Sequence[Message]
    receipt: str | None = None
    """For `Ledger.published`, once the broker has the messages."""

    @classmethod
    def of(cls, decisions: Sequence[Decision]) -> "Decided":
        return cls(decisions, [message for d in decisions for message in messages_of(d.send)])


class Ledger:
    def __init__(self, database: Database, prefix: str, *, embedded: bool) -> None:
        """Both buses share ids and effects, but a keeper sweeps only what moves on its own bus."""
        self.database = database
        self.prefix = prefix
        self.on_either_bus = (prefix, f"embedded:{prefix}")
        """The prefixes that this deployment's branches have: on Kafka, and embedded."""
        self._prefix = self.on_either_bus[embedded]
        self._rows = Rows(database, prefix, swept_by=self._prefix)
        listed = partial(among, database.dialect)
        self._strike_off = delete(outbox).where(listed(outbox.c.id))
        self._running = (
            select(requests.c.key, branches.c.branch, branches.c.version)
            .join(branches, requests.c.key == branches.c.request)
            .where(listed(requests.c.key), branches.c.state == "running")
            .order_by(requests.c.key)
            .with_for_update()
        )
        self._extend = update(branches).where(
            listed(branches.c.request), listed(branches.c.request + branches.c.branch, "held")
        )

    def key(self, *parts: str) -> str:
        """What stands for a request or a session in this deployment's rows."""
        return self._rows.key(*parts)

    async def identity(self, proposal: str) -> str:
        """The name that this database was given by the first process to ask."""
        keep = self.database.upsert(identity, name=identity.c.name).returning(identity.c.name)
        return str(
            await self.database.write(lambda c: c.scalar(keep, {"row": 1, "name": proposal}))
        )

    async def change(self, edits: Sequence[Edit], world: Callable[[], World]) -> Decided:
        """Lock the requests, decide in order, and store the changes with what they publish."""
        keys, tries = {key for key, _ in edits}, count()

        def work(connection: Connection) -> Decided:
            before = self._rows.load(connection, keys, lock=True)
            if next(tries):  # a tombstone costs nothing until an insert runs into it
                before |= self._rows.tombstones(connection, keys - before.keys())
            now = world()  # only now, since the wait for the ledger may have been long
            after: dict[Key, Entry] = {}
            decisions: list[Decision] = []
            messages: list[Message] = []
            stored: list[Message] = []

            def make(key: Key, decide: Decide) -> Decision:
                while True:
                    entry = after.get(key) or before.get(key)
                    try:
                        return decide(entry and entry.on(MAIN), now)
                    except Unfetched as need:
                        found = self._rows.payloads(connection, key, need.keys)
                        found = dict.fromkeys(need.keys, b"{}") | found
                    for entries in (before, after):
                        if held := entries.get(key):
                            entries[key] = held.but(payloads={**held.payloads, **found})

            for key, decide in edits:
                decisions.append(decision := make(key, decide))
                if decision.entry is not None:
                    after[key] = decision.entry
            # In a pass of its own, so that the encoder stays in the processor's caches.
            for decision in decisions:
                messages += (encoded := messages_of(decision.send))
                if decision.entry is not None:
                    stored += encoded
            if not stored:
                self._rows.save(connection, before, after)
                return Decided(decisions, messages)
            versions = [(key, e.name, e.packet.version) for key, e in after.items()]
            receipt = digest(self._prefix, now.now, versions, len(stored))
            due = now.after(UNSENT_SECONDS).timestamp()
            row = {"id": receipt, "prefix": self._prefix, "messages": pack(stored), "due": due}
            self._rows.save(connection, before, after, [row])
            return Decided(decisions, messages, receipt)

        return await self.database.write(work) if edits else Decided([], [])

    async def published(self, *receipts: str) -> None:
        await self.database.write(lambda c: c.execute(self._strike_off, {"among": list(receipts)}))

    async def anything_due(self, now: datetime) -> bool:
        """A quick look, for a sweep that mostly finds nothing."""
        given = {"prefix": self._prefix, "now": now.timestamp()}
        return bool(await self.database.read(lambda c: c.scalar(_ANYTHING_DUE, given)))

    async def unpublished(self, world: World) -> Decided | None:
        """The oldest batch that its winner did not publish in time. Other sweeps then leave it."""
        overdue = (outbox.c.prefix == self._prefix) & (outbox.c.due <= world.now.timestamp())
        oldest = select(outbox.c.id).where(overdue).order_by(outbox.c.due).limit(1)
        receipt = await self.database.read(lambda connection: connection.scalar(oldest))
        if receipt is None:
            return None
        take = (
            update(outbox)
            .where(overdue, outbox.c.id == receipt)
            .values(due=world.after(UNSENT_SECONDS).timestamp())
            .returning(outbox.c.messages)
        )
        packed = await self.database.write(lambda connection: connection.scalar(take))
        return None if packed is None else Decided([], unpack(packed), receipt)

    async def claim(
        self,
        key: Key,
        decide: Callable[[Entry, tuple[str, Claim] | None], tuple[Entry, T]],
        once: str | None = None,
    ) -> T:
        """Change a request's claims. `decide` also sees the other request that holds `once`."""

        def work(connection: Connection) -> T:
            before = self._rows.load(connection, [key], lock=True)
            rival = self._rows.rival(connection, key, once) if once else None
            entry, answer = decide(before[key], rival)
            self._rows.save(connection, before, {key: entry})
            return answer

        return await self.database.write(work)

    async def renew(self, leases: Collection[Lease], until: Callable[[], datetime]) -> set[Lease]:
        """Extend leases, and return those that are still held."""
        ours = {(self._rows.key(*lease[0]), *lease[1:]): lease for lease in leases}

        def work(connection: Connection) -> set[Lease]:
            keys = {"among": list({key for key, _, _ in ours})}
            held = [r for r in map(tuple, connection.execute(self._running, keys)) if r in ours]
            given = {"held": [key + branch for key, branch, _ in held], "due": until().timestamp()}
            connection.execute(self._extend, keys | given)
            return {ours[row] for row in held}

        return await self.database.write(work)

    async def fetch(self, key: Key, keys: Collection[str]) -> dict[str, Any]:
        """Those of these payloads that the request has."""
        if not keys:
            return {}

        def work(connection: Connection) -> dict[str, Any]:
            found = self._rows.payloads(connection, key, keys)
            return {name: parse(value).get("value") for name, value in found.items()}

        return await self.database.read(work)

    async def whole(self, result: Result) -> Result:
        """With the answer and output that were too large for its record, if they are still kept."""
        stored = [result.stored] if result.stored else []
        if not (found := await self.fetch((result.tenant, result.request_id), stored)):
            return result
        [(answer, output)] = found.values()
        return result.but(answer=answer, output=output, stored=None)

    async def keep(self, key: Key, values: Mapping[str, Any]) -> None:
        """Store payloads under keys of the caller's choosing."""
        packed = {name: dumps({"value": value}) for name, value in values.items()}

        def add(entry: Entry, _: object) -> tuple[Entry, None]:
            return entry.but(payloads=packed), None

        await self.claim(key, add)

    async def read(self, keys: Collection[Key]) -> dict[Key, Entry]:
        if not keys:
            return {}
        return await self.database.read(lambda c: self._rows.load(c, keys, lock=False))

    async def packet(self, key: Key, branch: str) -> Packet | None:
        """The latest of one branch, even if that is done."""
        return await self.database.read(lambda c: self._rows.packet(c, key, branch))

    async def sessions(self, wanted: Collection[Key], turns: int) -> dict[Key, list[Entry]]:
        """For each tenant and session id, its latest requests, the oldest first."""
        if not wanted:
            return {}
        hashes = {self._rows.key(*session): session for session in wanted}
        newest_first = (requests.c.turn.desc(), requests.c.key)
        age = (
            func.row_number()
            .over(partition_by=requests.c.session, order_by=newest_first)
            .label("age")
        )
        aged = (
            select(*requests.c["session", "tenant", "request_id"], age)
            .where(requests.c.session.in_(hashes))
            .subquery()
        )
        latest = select(aged).where(aged.c.age <= turns).order_by(aged.c.age.desc())

        def work(connection: Connection) -> dict[Key, list[Entry]]:
            rows = connection.execute(latest).all()
            entries = self._rows.load(
                connection, [(r.tenant, r.request_id) for r in rows], lock=False
            )
            found: dict[Key, list[Entry]] = {}
            for row in rows:
                if entry := entries.get((row.tenant, row.request_id)):  # unless just forgotten
                    found.setdefault(hashes[row.session], []).append(entry.at_rest)
            return found

        return await self.database.read(work)

    async def overdue(self, now: datetime, but: Collection[BranchState], limit: int) -> list[Key]:
        """A request for each branch whose due time has come, the longest overdue first."""
        query = (
            select(requests.c.tenant, requests.c.request_id)
            .join(branches, branches.c.request == requests.c.key)
            .where(branches.c.due <= now.timestamp(), branches.c.prefix == self._prefix)
            .where(branches.c.state.not_in(but))
            .order_by(branches.c.due, requests.c.key)
            .limit(limit)
        )
        return await self.database.read(lambda c: [(t, r) for t, r in c.execute(query)])

    async def waiting(self, tenant: str | None = None) -> list[Result]:
        """The latest result of each request that waits for a person, the oldest first."""
        query = (
            select(requests.c.result)
            .join(branches, branches.c.request == requests.c.key)
            .where(branches.c.due.is_not(None), branches.c.prefix.in_(self.on_either_bus))
            .where(branches.c.state == "waiting")
            .order_by(branches.c.since, requests.c.key)
        )
        if tenant is not None:
            query = query.where(requests.c.tenant == tenant)
        found = await self.database.read(lambda c: list(dict.fromkeys(c.scalars(query))))
        return [decode(Result, result) for result in found]
