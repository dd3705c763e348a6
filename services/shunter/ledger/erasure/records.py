"""This module finds and removes a person's records: in the outbox, and on the embedded bus."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import Connection, delete, func, select, update

from shunter.contracts import topics
from shunter.contracts.codec import decode
from shunter.contracts.journal import JournalRecord
from shunter.core.ledger_entry import Key
from shunter.core.message import Delivery, Message, pack, unpack
from shunter.ledger import snapshots
from shunter.ledger.paging import pages
from shunter.ledger.purge import owner_of
from shunter.ledger.store import Ledger
from shunter.ledger.tables import cursors, heads, log, outbox

_INPUT = (topics.REQUESTS.name, topics.COMMANDS.name)
_NOT_PERSONAL = (topics.CATALOG.name, topics.WORKERS.name)

Place = tuple[str, int]
"""A record's topic, with the prefix, and its position."""
Relation = Literal["known", "new"] | None
"""A person's record is `known` if it is about a request or a signal that is being erased."""


@dataclass
class OnTheBus:
    """These are a person's records on the embedded bus."""

    served: list[Place] = field(default_factory=list)
    repeats: list[Place] = field(default_factory=list)
    """Input for their requests that is not yet committed. A gap there would count as a loss."""
    unread: int = 0
    """How many are new input, which stays."""


async def on_the_bus(ledger: Ledger, relation_to: Callable[[Delivery], Relation]) -> OnTheBus:
    found = OnTheBus()

    def judge(_: Connection, rows: Sequence[Any]) -> list[tuple[int, Relation]]:
        return [(row.position, relation_to(_delivery_of(row))) for row in rows]

    for topic in await ledger.database.read(lambda c: c.scalars(select(heads.c.topic)).all()):
        if not _is_ours(name := topic.removeprefix(ledger.prefix)) or ledger.prefix + name != topic:
            continue
        unserved = await first_unserved(ledger, name)
        async for page in pages(ledger.database, records_of(topic), [log.c.position], judge):
            for position, relation in page:
                if relation == "new" and position >= unserved:
                    found.unread += 1
                elif relation:
                    places = found.repeats if position >= unserved else found.served
                    places.append((topic, position))
    return found


def _is_ours(name: str) -> bool:
    """Another deployment's prefix may begin with ours."""
    is_fixed = any(name == topic.name for topic in topics.FIXED)
    is_of_tasks = name.startswith(topics.tasks("")) and name.count(".") == 1
    return is_of_tasks or (is_fixed and name not in _NOT_PERSONAL)


def records_of(topic: str) -> Any:
    return select(*log.c["position", "topic", "at", "key", "value"]).filter_by(topic=topic)


def _delivery_of(row: Any) -> Delivery:
    return Delivery(row.topic, 0, row.position, row.at, row.key, row.value)


async def first_unserved(ledger: Ledger, topic: str) -> float:
    """Return the position from which a topic's records may be input that nobody has acted on."""
    if topic not in _INPUT:
        return float("inf")
    query = select(func.min(cursors.c.next)).filter_by(topic=ledger.prefix + topic)
    return await ledger.database.read(lambda connection: connection.scalar(query)) or 0


def remove_from_the_bus(connection: Connection, found: OnTheBus) -> None:
    for topic, position in found.served:
        connection.execute(delete(log).filter_by(topic=topic, position=position))
    for topic, position in found.repeats:
        blank = update(log).values(key=None, value=None, traceparent=None)
        connection.execute(blank.filter_by(topic=topic, position=position))


async def in_the_outbox(ledger: Ledger, keys: Container[Key]) -> dict[str, float | None]:
    """Return the rows that hold a record of these requests, each with the time at which it is due.

    That is None for a notice that waits for another attempt, since nobody is about to publish it.
    """

    def theirs(_: Connection, rows: Sequence[Any]) -> dict[str, float | None]:
        found = {}
        for receipt, packed, due in rows:
            with suppress(Exception):  # The sweep reports a row that cannot be parsed.
                if _without(ledger, messages := unpack(packed), keys) != messages:
                    is_notice = (messages[0].key or "").startswith(topics.HOOK_CALL_KEY)
                    found[receipt] = None if is_notice and len(messages) == 1 else due
        return found

    query = select(*outbox.c["id", "messages", "due"])
    found = pages(
        ledger.database,
        query.where(outbox.c.prefix.in_(ledger.on_either_bus)),
        [outbox.c.id],
        theirs,
    )
    return {receipt: due async for page in found for receipt, due in page.items()}


def remove_from_the_outbox(
    connection: Connection, ledger: Ledger, receipts: Sequence[str], keys: Container[Key]
) -> None:
    """Take these requests' records out of the rows, which may hold other requests' too."""
    for receipt in sorted(receipts):
        row = select(outbox.c.messages).filter_by(id=receipt).with_for_update()
        if (packed := connection.scalar(row)) is None:
            continue
        rest = _without(ledger, unpack(packed), keys)
        change = update(outbox).values(messages=pack(rest)) if rest else delete(outbox)
        connection.execute(change.filter_by(id=receipt))


def _without(ledger: Ledger, messages: list[Message], keys: Container[Key]) -> list[Message]:
    copies: defaultdict[str | None, list[Message]] = defaultdict(list)
    others = []
    for message in messages:
        if message.topic == topics.JOURNAL.name:
            copies[message.key].append(message)
        elif owner_of(message.value) not in keys:
            others.append(message)
    journal: list[Message] = []  # It comes first, as it does in every row.
    for parts in copies.values():
        records = [decode(JournalRecord, part.value) for part in parts]
        entries = snapshots.entries_in(records) if records[0].data else {}
        kept = {key: entry for key, entry in entries.items() if key not in keys}
        if len(kept) == len(entries):
            journal += parts
        elif kept:
            journal += snapshots.messages_for({}, kept, ledger.key)
    return journal + others
