"""This module reads requests from the ledger. Its queries take no locks and change nothing."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, func, literal, select, true, tuple_
from sqlalchemy.types import LargeBinary

from shunter.contracts.codec import loads, parse, validate
from shunter.contracts.packet import Packet
from shunter.contracts.recorded_call import RecordedCall
from shunter.contracts.result import Result
from shunter.core.ledger_entry import Entry, Key
from shunter.core.payloads import RECORDING
from shunter.core.transitions import BranchState
from shunter.ledger.database import Database
from shunter.ledger.rows import Rows
from shunter.ledger.sessions import Session, Sessions
from shunter.ledger.tables import WAITING, branches, outbox, payloads, requests

WAITING_PAGE = 1000
_OUTBOX_ROWS = 100  # The outbox has more only in an outage.
_UNSENT, _OVERDUE = (
    select(table.c.due)
    .where(table.c.prefix == bindparam("prefix"), table.c.due <= bindparam("by"))
    .order_by(table.c.due)  # This makes PostgreSQL use the index.
    .limit(1)
    .scalar_subquery()
    for table in (outbox, branches)
)
_FIRST_DUE = select(_UNSENT, _OVERDUE)


class LedgerReader:
    """A reader runs the queries of one deployment, which its topic prefix names.

    The embedded bus and Kafka share request ids and side effects. But a keeper sweeps only the
    branches that move on its own bus, so a branch's row records which bus that is.
    """

    def __init__(self, database: Database, prefix: str, *, embedded: bool) -> None:
        self.database = database
        self.prefix = prefix
        self.on_either_bus = (prefix, f"embedded:{prefix}")
        """The prefixes that this deployment's branches have: on Kafka, and embedded."""
        self._prefix = self.swept_by = self.on_either_bus[embedded]
        self._rows = Rows(database, prefix, swept_by=self._prefix)
        self.log_unreadable = self._rows.log_unreadable
        self.sessions = Sessions(database.dialect, self._rows)

    @property
    def rows(self) -> Rows:
        return self._rows

    def key(self, *parts: str) -> str:
        """Return the hash that stands for a request or a session in this deployment's rows."""
        return self._rows.key(*parts)

    async def fetch(self, key: Key, keys: Collection[str]) -> dict[str, Any]:
        """Return the values of those of these payloads that the request has."""
        if not keys:
            return {}

        def work(connection: Connection) -> dict[str, Any]:
            found = self._rows.payloads(connection, key, keys)
            return {name: parse(value).get("value") for name, value in found.items()}

        return await self.database.read(work)

    async def recorded_calls(self, key: Key) -> list[RecordedCall]:
        """Return what `policy.record` has kept of a request's calls, the earliest first."""
        query = select(payloads.c.value).where(
            payloads.c.request == self.key(*key), payloads.c.key.startswith(RECORDING)
        )
        calls = []
        for recording in await self.database.read(lambda c: c.scalars(query).all()):
            try:
                calls += [RecordedCall.model_validate(call) for call in loads(recording)["value"]]
            except (ValueError, LookupError, TypeError):
                self.log_unreadable(key)
        return sorted(calls, key=lambda call: call.at)

    async def whole(self, result: Result) -> Result:
        """Return the result with an answer that was too large for it, if that is still stored."""
        stored = [result.stored] if result.stored else []
        if not (found := await self.fetch((result.tenant, result.request_id), stored)):
            return result
        [(answer, output)] = found.values()
        return result.but(answer=answer, output=output, stored=None)

    async def read(self, keys: Collection[Key]) -> dict[Key, Entry]:
        """Return these requests' entries. One that cannot be parsed is logged and left out."""
        if not keys:
            return {}
        return await self.database.read(lambda c: self._rows.load(c, keys, lock=False))

    async def result(self, key: Key) -> Result | None:
        """Return a request's latest result, if it has one, or raise `Unreadable`."""
        return await self.database.read(lambda connection: self._rows.result(connection, key))

    async def is_in_outbox(self, result: Result) -> bool:
        """Return whether the result may still be on its way to the bus."""
        if self.database.keys.current:  # SQL cannot search what is encrypted.
            ours = select(outbox.c.messages).filter_by(prefix=self._prefix)
            first = ours.order_by(outbox.c.due).limit(_OUTBOX_ROWS)
            return await self.database.read(
                lambda c: any(result.id.encode() in packed for packed in c.scalars(first).all())
            )
        mark, messages = literal(result.id.encode(), LargeBinary), outbox.c.messages
        is_sqlite = self.database.dialect.name == "sqlite"
        holds = (
            func.instr(messages, mark) if is_sqlite else func.pg_catalog.position(messages, mark)
        )
        query = select(outbox.c.id).filter_by(prefix=self._prefix).where(holds > 0).limit(1)
        return await self.database.read(lambda connection: connection.scalar(query)) is not None

    async def is_in_use(self) -> bool:
        """Return whether the ledger holds any request of this deployment, on this bus."""
        query = select(branches.c.request).filter_by(prefix=self._prefix).limit(1)
        return await self.database.read(lambda connection: connection.scalar(query)) is not None

    async def packet(self, key: Key, branch: str) -> Packet | None:
        """Return the latest packet of one branch, even if that branch is done."""
        return await self.database.read(lambda c: self._rows.packet(c, key, branch))

    async def session(self, key: Key) -> Session:
        """Return a session as it now stands. `key` is its tenant and its id."""
        found = await self.database.read(lambda c: self.sessions.read(c, [key]))
        return found.get(key, Session())

    async def first_due(self, by: datetime) -> float:
        """Return when a branch or an outbox row is first due, in seconds since the epoch.

        If none is due by the given time, that time is returned. This keeps an idle sweep cheap.
        """
        given = {"prefix": self._prefix, "by": by.timestamp()}
        dues = await self.database.read(lambda c: c.execute(_FIRST_DUE, given).one())
        return min((due for due in dues if due is not None), default=by.timestamp())

    async def next_in_outbox(self) -> float | None:
        """Return when the outbox's next row is due, in seconds since the epoch."""
        query = select(func.min(outbox.c.due)).where(outbox.c.prefix == self._prefix)
        due: float | None = await self.database.read(lambda connection: connection.scalar(query))
        return due

    async def overdue(self, now: datetime, but: Collection[BranchState], limit: int) -> list[Key]:
        """Return the request of each due branch, oldest first, skipping the states in `but`."""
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
        """Return all of `waiting_pages`. A caller that needs only some should read the pages."""
        return [result async for page in self.waiting_pages(tenant) for result in page]

    async def waiting_pages(self, tenant: str | None = None) -> AsyncIterator[list[Result]]:
        """Yield the latest result of each request that waits for a person, the oldest first.

        Each page is one query. A result that cannot be parsed is logged and left out.
        """
        place = (branches.c.since, requests.c.key)
        query = first = (
            select(*place, *requests.c["tenant", "request_id", "result"])
            .join(branches, branches.c.request == requests.c.key)
            .where(WAITING, branches.c.prefix.in_(self.on_either_bus))
            .where(true() if tenant is None else requests.c.tenant == tenant)
            .order_by(*place)
            .limit(WAITING_PAGE)
        )
        seen: set[str] = set()  # A plan has a row for each step that waits.
        while True:
            rows = await self.database.read(lambda c: c.execute(query).all())  # noqa: B023
            page = []
            for row in rows:
                if row.key not in seen:
                    seen.add(row.key)
                    try:
                        page.append(validate(Result, parse(row.result)))
                    except Exception:
                        self.log_unreadable((row.tenant, row.request_id))
            yield page
            if len(rows) < WAITING_PAGE:
                return
            query = first.where(tuple_(*place) > (rows[-1].since, rows[-1].key))
