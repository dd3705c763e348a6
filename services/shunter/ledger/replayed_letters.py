"""This module records who has replayed a dead letter, since the letter itself never changes."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import delete, select

from shunter.ledger.store import Ledger
from shunter.ledger.tables import replays


class Replay(NamedTuple):
    by: str
    at: datetime


async def record(ledger: Ledger, letter_id: str, replay: Replay) -> None:
    at = replay.at.timestamp()
    row = {"prefix": ledger.prefix, "letter": letter_id, "at": at, "by": replay.by}
    await ledger.database.write(lambda c: c.execute(ledger.database.upsert(replays), row))


async def replays_of(ledger: Ledger, letter_ids: Collection[str]) -> dict[str, list[Replay]]:
    """Return the replays of each of these dead letters, the earliest first."""
    query = select(replays).filter_by(prefix=ledger.prefix).where(replays.c.letter.in_(letter_ids))
    found: dict[str, list[Replay]] = {letter_id: [] for letter_id in letter_ids}
    for row in await ledger.database.read(lambda c: c.execute(query.order_by(replays.c.at)).all()):
        found[row.letter].append(Replay(row.by, datetime.fromtimestamp(row.at, UTC)))
    return found


async def forget(ledger: Ledger, before: datetime) -> None:
    old = delete(replays).filter_by(prefix=ledger.prefix).where(replays.c.at < before.timestamp())
    await ledger.database.write(lambda connection: connection.execute(old))
