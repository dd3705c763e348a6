"""The totals of requests, tokens and cost, on SQLite and PostgreSQL."""

import asyncio
from datetime import timedelta

import pytest

from shunter.ledger.index import removals
from shunter.ledger.index.store import Index
from shunter.ledger.index.usage import dimensions_in, totals
from shunter.ledger.store import Ledger
from tests.ledger.test_index import NOW, add, database, event

__all__ = ["database"]


@pytest.fixture
def ledger(database):
    return Ledger(database, "shunter.", embedded=False)


def call(model, tokens, cost=0.0):
    return {"model": model, "input_tokens": tokens - 1, "output_tokens": 1, "cost": cost}


def story(name, **where):
    """The judge is asked, a model agent runs twice with a summary, and a code agent spends."""
    first = [call("small", 10, 0.1), call("big", 100, 0.2), {"model": "big", "error": "429"}]
    second = {"tokens": 100, "cost": 0.2, "model_calls": [call("big", 100, 0.2)]}
    return [
        event(name, "received", 0, **where),
        event(name, "routed", 1, agent="desk", model_calls=[call("small", 5)], **where),
        event(
            name,
            "reported",
            2,
            agent="desk",
            tokens=110,
            cost=0.1 + 0.2,
            model_calls=first,
            **where,
        ),
        event(name, "reported", 3, agent="desk", **second, **where),
        event(name, "reported", 4, agent="code", tokens=7, cost=1.0, **where),
        event(name, "joined", 5, tokens=7, cost=1.0, **where),
    ]


async def table(ledger, by, since=NOW, tenant=None):
    rows = await totals(ledger, names := dimensions_in(by), since, tenant)
    return [(*(getattr(r, name) for name in names), r.requests, r.tokens, r.cost) for r in rows]


async def test_each_grouping_counts_a_request_once_however_its_events_come(ledger):
    events = [*story("a"), *story("b", tenant="航空")]
    await asyncio.gather(*(add(Index(ledger), [e]) for e in [*reversed(events), *events]))
    assert await table(ledger, "") == [(2, 444, 3.0)]
    assert await table(ledger, "tenant") == [("acme", 1, 222, 1.5), ("航空", 1, 222, 1.5)]
    assert await table(ledger, "agent") == [
        ("code", 2, 14, 2.0),
        ("desk", 2, 420, 1.0),
        ("(judge)", 2, 10, 0),
    ]
    assert await table(ledger, "model") == [
        (None, 2, 14, 2.0),
        ("big", 2, 400, 0.8),
        ("small", 2, 30, 0.2),
    ]
    assert await table(ledger, "model, agent,tenant", tenant="acme") == [
        (None, "code", "acme", 1, 7, 1.0),
        ("big", "desk", "acme", 1, 200, 0.4),
        ("small", "desk", "acme", 1, 10, 0.1),
        ("small", "(judge)", "acme", 1, 5, 0),
    ]
    assert await table(Ledger(ledger.database, "other.", embedded=False), "tenant") == []
    assert await table(ledger, "tenant", tenant="a\0") == []


async def test_a_period_starts_at_the_full_hour_and_old_hours_are_forgotten(ledger):
    await add(Index(ledger), [*story("a", minute=-1), *story("b", minute=10)])
    assert await table(ledger, "", NOW + timedelta(minutes=59)) == [(1, 222, 1.5)]
    assert await table(ledger, "", NOW + timedelta(hours=1)) == [(0, 0, 0)]
    assert await table(ledger, "", NOW - timedelta(days=1)) == [(2, 444, 3.0)]
    await Index(ledger).forget(NOW + timedelta(minutes=5))
    assert await table(ledger, "", NOW - timedelta(days=1)) == [(1, 222, 1.5)]


async def test_a_purged_requests_events_are_neither_counted_nor_shown_again(ledger):
    index, events = Index(ledger), story("a")
    await add(index, events)
    await ledger.database.write(lambda c: removals.purge(c, ledger, [("acme", "a")]))
    assert await add(index, events) == 0
    assert await index.events(("acme", "a")) == []
    assert await table(ledger, "") == [(1, 222, 1.5)]

    await index.clear()
    await add(index, events)
    assert await table(ledger, "") == [(1, 222, 1.5)]


async def test_a_count_that_was_masked_or_is_huge_spoils_no_other(ledger):
    runs = [("a", "***"), ("b", 2**53 - 1), ("c", 3)]
    await add(Index(ledger), [event(n, "reported", 2, agent=n, tokens=t) for n, t in runs])
    assert await table(ledger, "agent") == [("b", 1, 2**53 - 1, 0), ("c", 1, 3, 0), ("a", 1, 0, 0)]
