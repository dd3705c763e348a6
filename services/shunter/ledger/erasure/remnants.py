"""This module removes what has come late for requests that were erased.

An agent that was cancelled may still return a file, and a sender may publish a request again. While
nothing has been erased, a round costs one query.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, delete, func, select

from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.dead_letter import DeadLetter
from shunter.ledger import files
from shunter.ledger.erasure import records
from shunter.ledger.erasure.records import OnTheBus, Place
from shunter.ledger.paging import PAGE, pages
from shunter.ledger.purge import owner_of
from shunter.ledger.store import Ledger
from shunter.ledger.tables import log, payloads, purged_events

_READ_SECONDS = 10  # A sender has this long to read the dead letter that refuses its request.


class Remnants:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._latest: float | None = None
        self._read_up_to: dict[str, int] = {}
        """How far each topic of the embedded bus has been read since the latest erasure."""

    async def remove(self, now: datetime) -> None:
        ledger = self._ledger
        are_erased = (
            purged_events.c.prefix == ledger.prefix,
            purged_events.c.changed > now.timestamp(),
        )
        newest = select(func.max(purged_events.c.changed)).where(*are_erased)
        latest = await ledger.database.read(lambda connection: connection.scalar(newest))
        if latest != self._latest:
            self._latest, self._read_up_to = latest, {}
        if latest is None:
            return

        def work(connection: Connection) -> None:
            erased = select(purged_events.c.request).where(*are_erased)
            connection.execute(delete(payloads).where(payloads.c.request.in_(erased)))
            files.let_go(connection, erased)

        await ledger.database.write(work)
        for topic in topics.FIXED:
            if topic.public:  # A record on any other topic is deleted once it has been served.
                await self._remove_records(topic.name, now)

    async def _remove_records(self, name: str, now: datetime) -> None:
        ledger, topic = self._ledger, self._ledger.prefix + name
        unserved = await records.first_unserved(ledger, name)

        def find(connection: Connection, rows: Sequence[Any]) -> tuple[list[Place], list[Any]]:
            is_due = [r.position < unserved and r.at < before for r in rows]
            due = list(rows[: is_due.index(False)] if False in is_due else rows)
            owners = {row.position: owner_of(row.value) for row in due}
            erased = ledger.rows.erased(connection, set(owners.values()))
            theirs = [row for row in due if owners[row.position] in erased]
            return [place for row in theirs for place in _places(name, row)], due

        before = (now.timestamp() - _READ_SECONDS) * 1000
        query = records.records_of(topic).where(log.c.position >= self._read_up_to.get(name, 0))
        async for places, due in pages(ledger.database, query, [log.c.position], find):
            if places:
                remove = partial(records.remove_from_the_bus, found=OnTheBus(places))
                await ledger.database.write(remove)
            if due:
                self._read_up_to[name] = due[-1].position + 1
            if len(due) < PAGE:
                return


def _places(name: str, row: Any) -> list[Place]:
    """Return a record's place. Only its dead letter says whose a request in an envelope is."""
    places = [(row.topic, row.position)]
    if name == topics.DEAD_LETTERS.name:
        with suppress(Unreadable):
            origin = decode(DeadLetter, row.value).origin
            is_input = origin.topic == row.topic.removesuffix(name) + topics.REQUESTS.name
            places += [(origin.topic, origin.offset)] * is_input
    return places
