"""What the ledger can say of a whole deployment. Each query reads only what is still unfinished."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, distinct, func, select

from shunter.ledger.entry import Key
from shunter.ledger.store import Ledger
from shunter.ledger.tables import branches, claims, requests

_NAMED = 10


@dataclass(frozen=True)
class Vitals:
    open: int
    """Requests that have not ended, those that wait included."""
    waiting: int
    waiting_since: datetime | None
    unknown_effects: int
    in_doubt: list[Key]
    """The first few requests that have such an effect."""


async def vitals(ledger: Ledger) -> Vitals:
    ours = branches.c.prefix.in_(ledger.on_either_bus)
    unfinished = select(func.count(distinct(branches.c.request))).where(
        ours, branches.c.due.is_not(None)
    )
    waiting = unfinished.add_columns(func.min(branches.c.since)).where(
        branches.c.state == "waiting"
    )
    unknown = (
        select(requests.c.tenant, requests.c.request_id)
        .join(claims, claims.c.request == requests.c.key)
        .where(claims.c.state.in_(["unknown", "repeatable"]))
        # While a request is open, an effect that may be repeated needs no person.
        .where((claims.c.state == "unknown") | (requests.c.state == "ended"))
        .where(select(branches).where(ours, branches.c.request == requests.c.key).exists())
        .order_by(requests.c.changed_at, requests.c.key)
    )

    def work(connection: Connection) -> Vitals:
        count, since = connection.execute(waiting).one()
        effects = [(tenant, request_id) for tenant, request_id in connection.execute(unknown)]
        return Vitals(
            open=connection.execute(unfinished).scalar_one(),
            waiting=count,
            waiting_since=since and datetime.fromtimestamp(since, UTC),
            unknown_effects=len(effects),
            in_doubt=list(dict.fromkeys(effects))[:_NAMED],
        )

    return await ledger.database.read(work)
