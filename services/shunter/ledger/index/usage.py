"""This module adds up requests, tokens and cost by the hour, and totals them for a period.

A request may use several agents and models, so its count cannot be summed over those. Each hour
therefore has rows at four grains: by tenant alone, and by tenant with agent, model or both. A total
reads only the rows of one grain, so its cost does not grow with the number of requests.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from sqlalchemy import func, select

from shunter.contracts import limits
from shunter.contracts.base import Model
from shunter.contracts.event import Event
from shunter.core.spending import spendings
from shunter.errors import ShunterError
from shunter.ledger.store import Ledger
from shunter.ledger.tables import usage

DIMENSIONS = ("tenant", "agent", "model")
AMOUNTS = ("requests", "tokens", "cost")
GRAINS = range(4)

_HOUR = 3600
_BY_AGENT, _BY_MODEL = 1, 2


class Usage(Model):
    """This is what one group used in a period. What it is not grouped by is null."""

    tenant: str | None = None
    """The tenant."""
    agent: str | None = None
    """The agent, or `(judge)`."""
    model: str | None = None
    """The model, as the catalog names it. It is null for what an agent reported by itself."""
    requests: int
    """How many requests were received or, for an agent or a model, used it."""
    tokens: int
    """How many tokens went in and out."""
    cost: float
    """The cost, in the unit that the catalog's prices and the agents use."""


class Additions:
    """This collects what a batch of new events adds to the table."""

    def __init__(self) -> None:
        self._sums: defaultdict[tuple[int, int, str, str, str], list[float]]
        self._sums = defaultdict(lambda: [0.0, 0.0, 0.0])

    def add(self, event: Event, counted: bytes) -> bytes:
        """Add an event. `counted` marks the groups that have counted its request, and is returned
        with any new ones.
        """
        if event.type not in ("received", "reported") and "model_calls" not in event.data:
            return counted
        hour, tenant = int(event.at.timestamp()) // _HOUR * _HOUR, event.tenant
        if event.type == "received":
            self._sums[0, hour, tenant, "", ""][0] += 1
            return counted
        for agent, model, tokens, cost in spendings(event):
            for grain, by_agent, by_model, mark in _groups(agent, model):
                sums = self._sums[grain, hour, tenant, by_agent, by_model]
                sums[1] += tokens
                sums[2] += cost
                if grain and mark not in counted:
                    sums[0] += 1
                    counted += mark
        return counted

    def rows(self, prefix: str) -> list[dict[str, Any]]:
        columns = ("grain", "start", *DIMENSIONS, *AMOUNTS)
        return [
            dict(zip(columns, (*key, *sums), strict=True), prefix=prefix)
            for key, sums in sorted(self._sums.items())  # All lock in this order.
        ]


@lru_cache(maxsize=1024)
def _groups(agent: str, model: str) -> list[tuple[int, str, str, bytes]]:
    """Return the group at each grain that a spending belongs to, with the group's mark."""
    model = model[: limits.ID_CHARACTERS].replace("\0", " ")
    groups = [
        (grain, agent if grain & _BY_AGENT else "", model if grain & _BY_MODEL else "")
        for grain in GRAINS
    ]
    return [(*group, blake2b(repr(group).encode(), digest_size=6).digest()) for group in groups]


def dimensions_in(by: str | Sequence[str]) -> list[str]:
    """Return what to group by, each once. A text lists the names with commas."""
    names = [name.strip() for name in (by.split(",") if isinstance(by, str) else by)]
    if unknown := [name for name in names if name and name not in DIMENSIONS]:
        raise ShunterError(f"Cannot group by {unknown[0][:50]!r}; use tenant, agent or model.")
    return list(dict.fromkeys(filter(None, names)))


async def totals(
    ledger: Ledger, by: Sequence[str], since: datetime, tenant: str | None = None
) -> list[Usage]:
    """Return each group's usage from the start of the hour that `since` is in, dearest first."""
    if tenant and "\0" in tenant:
        return []
    grain = _BY_AGENT * ("agent" in by) + _BY_MODEL * ("model" in by)
    groups = [usage.c[name] for name in by]
    query = (
        select(*groups, *(func.sum(usage.c[name]) for name in AMOUNTS))
        .filter_by(prefix=ledger.prefix, grain=grain, **{"tenant": tenant} if tenant else {})
        .where(usage.c.start >= int(since.timestamp()) // _HOUR * _HOUR)
        .group_by(*groups)
    )
    await ledger.index_database.refresh()  # A client may have stayed open during a move.
    rows = await ledger.index_database.read(lambda connection: connection.execute(query).all())
    found = [
        Usage(
            **{name: value or None for name, value in zip(by, group, strict=True)},
            requests=int(requests or 0),
            tokens=int(tokens or 0),
            cost=round(cost or 0, 9),
        )
        for *group, requests, tokens, cost in sorted(map(tuple, rows))
    ]
    return sorted(found, key=lambda row: (-row.cost, -row.tokens, -row.requests))
