"""This module sums up how a shadow's runs compare with the real ones, from the event index."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from shunter.contracts.base import Model, clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.event import Event
from shunter.core.shadows import ASPECTS
from shunter.errors import Refused
from shunter.ledger.index.search import Search
from shunter.ledger.index.store import Index
from shunter.ledger.store import Ledger
from shunter.system.percentiles import percentile

_PAGE = 200


class RunTotals(Model):
    """This sums up one side of the runs that were compared."""

    failed: int
    """How many runs failed."""
    refused: int
    """How many answers lacked evidence, or did not fit `output_schema`."""
    calls: int
    """How many tool calls were made, or answered from the record."""
    tokens: int
    """How many tokens went in and out."""
    cost: float
    """The cost, in the unit that the catalog's prices and the agents use."""
    p50_seconds: float | None
    """The median time of a run."""
    p95_seconds: float | None
    """The time within which 95% of the runs ended."""


class ComparedRun(Model):
    """This is what one run came to, with sensitive fields masked."""

    action: str
    """How it ended, such as `answer` or `call of pay`."""
    words: str
    """The start of its answer, question or reason."""
    effects: list[str]
    """The first side effects that it made or asked for, with their arguments."""
    refused: str | None = None
    """Why its answer would have been refused."""


class ShadowExample(Model):
    """This is a run in which the shadow differed, or was stopped."""

    request_id: str
    """The request."""
    tenant: str
    """The request's tenant."""
    outcome: str
    """Either `different` or `stopped`."""
    differences: list[str]
    """Any of `action`, `effects` and `words`."""
    real: ComparedRun
    """The real agent's run."""
    shadow: ComparedRun
    """The shadow's run."""


class ShadowReport(Model):
    """This compares a shadow's runs with those of the agent that it shadows."""

    agent: str
    """The shadow."""
    of: list[str]
    """The agent that it shadows, and any that it shadowed before."""
    same: int
    """In how many runs both did the same."""
    different: int
    """In how many they differed."""
    stopped: int
    """How many were not compared, since the shadow needed what only a real run may have."""
    skipped: int
    """How many were not repeated, since the shadow had no free slot."""
    differences: dict[str, int]
    """In how many runs they differed in `action`, in `effects` and in `words`."""
    real: RunTotals
    """The totals of the real agent."""
    shadow: RunTotals
    """The totals of the shadow."""
    examples: list[ShadowExample]
    """Runs that differ, with those that differ only in words last."""
    more: bool
    """Whether `limit` left older requests unread."""


async def compare(
    ledger: Ledger,
    catalog: Catalog | None,
    shadow: str,
    *,
    since: datetime | None,
    tenant: str | None,
    limit: int,
    examples: int,
) -> ShadowReport:
    """Report on the shadow's runs in the latest `limit` requests of its agent."""
    if limit < 1 or examples < 0:
        raise Refused("limit must be at least 1, and examples at least 0.")
    shadows = catalog.shadows if catalog else {}
    # One that has been promoted or removed still has its events.
    of = shadows[shadow].shadow_of if shadow in shadows else None
    search = Search(agent=of, since=since, tenant=tenant)
    events, more = await _comparisons(Index(ledger), shadow, search, limit)
    if not events and of is None:
        raise Refused(
            f"The requests that were read have no run of {clip(shadow, 100)}. "
            f"The catalog's shadows are: {', '.join(shadows) or 'none'}."
        )
    outcomes = Counter(event.data["outcome"] for event in events)
    compared = [event.data for event in events if event.data["outcome"] in ("same", "different")]
    unlike = [event for event in events if event.data["outcome"] in ("different", "stopped")]
    unlike.sort(key=lambda event: [a not in event.data["differences"] for a in ASPECTS[:2]])
    return ShadowReport(
        agent=shadow,
        of=sorted({event.data["of"] for event in events}) or [str(of)],
        same=outcomes["same"],
        different=outcomes["different"],
        stopped=outcomes["stopped"],
        skipped=outcomes["skipped"],
        differences={a: sum(a in data["differences"] for data in compared) for a in ASPECTS},
        real=_totals([data["real"] for data in compared]),
        shadow=_totals([data["shadow"] for data in compared]),
        examples=[
            ShadowExample.model_validate(e.data | {"request_id": e.request_id, "tenant": e.tenant})
            for e in unlike[:examples]
        ],
        more=more,
    )


async def _comparisons(
    index: Index, shadow: str, search: Search, limit: int
) -> tuple[list[Event], bool]:
    """Return the shadow's events in the latest requests, and whether `limit` left some out."""
    found, after = list[Event](), None
    while limit:
        page = await index.search(search, limit=min(_PAGE, limit), after=after)
        for summary in page.requests:
            events = await index.events((summary.tenant, summary.request_id))
            found += [e for _, e in events if e.type == "shadowed" and e.data["agent"] == shadow]
        after = page.next
        limit = limit - len(page.requests) if after else 0
    return found, after is not None


def _totals(runs: Sequence[dict[str, Any]]) -> RunTotals:
    def numbers(key: str) -> list[float]:
        """A figure that looks like a sensitive value has been masked, and is left out."""
        return [run[key] for run in runs if isinstance(run[key], int | float)]

    return RunTotals(
        failed=sum(bool(run["failed"]) for run in runs),
        refused=sum(bool(run["refused"]) for run in runs),
        calls=int(sum(numbers("calls"))),
        tokens=int(sum(numbers("tokens"))),
        cost=round(sum(numbers("cost")), 9),
        p50_seconds=percentile(numbers("seconds"), 50),
        p95_seconds=percentile(numbers("seconds"), 95),
    )
