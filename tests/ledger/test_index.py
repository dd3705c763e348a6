import asyncio
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest
from sqlalchemy import select

from shunter import ShunterError
from shunter.contracts.codec import digest, encode
from shunter.contracts.event import Event
from shunter.keeper.indexer import rebuild
from shunter.ledger.database import Database
from shunter.ledger.index.search import Search
from shunter.ledger.index.store import Index
from shunter.ledger.index.summary import WAITS, Summary
from shunter.ledger.index.writer import HOUR, MINUTE
from shunter.ledger.store import Ledger
from shunter.ledger.tables import events as event_rows
from shunter.ledger.tables import summaries
from tests.rig import quick_app

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)


def event(request_id, type, version, *, tenant="acme", minute=0, branch="main", trace=None, **data):
    trace = trace or digest(tenant, request_id)
    return Event(
        id=digest(trace, branch, type, version),
        type=type,
        at=NOW + timedelta(minutes=minute),
        service="router",
        request_id=request_id,
        tenant=tenant,
        branch=branch,
        version=version,
        catalog="c",
        summary=type,
        data=data,
        trace_id=trace,
        traceparent="",
    )


def story(request_id, status="completed", agent="shipping", session=None, text="hi", **where):
    last = "waited" if status.startswith("needs") else "settled"
    return [
        event(request_id, "received", 0, text=text, session_id=session, **where),
        event(request_id, "routed", 1, agent=agent, intent="track", step="first", **where),
        event(request_id, last, 2, status=status, reason=f"why_{status}", **where),
    ]


async def add(index, events):
    return await index.add([(e, encode(e)) for e in events])


async def found(index, **search):
    return [summary.request_id for summary in (await index.search(Search(**search))).requests]


@pytest.fixture(params=["sqlite", "postgresql"])
async def database(request, tmp_path):
    sqlite = f"sqlite:///{tmp_path}/l.db"
    database = Database(
        sqlite if request.param == "sqlite" else request.getfixturevalue("postgres")
    )
    await database.migrate()
    yield database
    await database.close()


@pytest.fixture
def index(database):
    return Index(Ledger(database, "shunter.", embedded=False))


async def test_repeats_and_rivals_store_and_count_each_event_once(index):
    events = [e for n in range(20) for e in story(f"r{n}")]
    batches = [events[:25], events[10:], events + events, events[::-1]]
    assert sum(await asyncio.gather(*(add(index, batch) for batch in batches))) == 60
    for n in range(20):
        assert [position for position, _ in await index.events(("acme", f"r{n}"))] == [1, 2, 3]
    for step in (MINUTE, HOUR):
        assert (await index.series(NOW, step))[NOW]["requests"] == 20
        assert (await index.by_agent(NOW, step, "acme"))[""]["first:shipping"] == 20
    assert await index.series(NOW, MINUTE, "other") == {}


async def test_a_reader_resumes_from_any_position(index):
    events = story("r")
    await add(index, events[:2])
    await add(index, events[1:])
    for after in (0, 1, 2, 3, 10**30):
        assert await index.events(("acme", "r"), after) == list(enumerate(events, 1))[after:]
    assert await index.events(("other", "r")) == []


async def test_search_and_paging(index, database):
    await add(index, story("a", session="s", text="nul \0 here"))
    await add(index, story("b", "failed", "refunds", session="s", minute=1))
    await add(index, story("c", "needs_review", "re_unds", minute=1))
    await add(index, story("a", tenant="other", minute=2))
    await add(Index(Ledger(database, "elsewhere.", embedded=False)), story("z", session="s"))

    assert await found(index) == ["a", "c", "b", "a"]
    assert await found(index, tenant="acme", session_id="s") == ["b", "a"]
    assert await found(index, session_id="s") == ["b", "a"]
    assert await found(index, trace_id=digest("acme", "c")) == ["c"]
    assert await found(index, agent="re_unds") == ["c"]
    assert await found(index, statuses=["failed", "needs_review"]) == ["c", "b"]
    assert await found(index, reason="why_failed") == ["b"]
    minute = timedelta(minutes=1)
    assert await found(index, since=NOW + minute, until=NOW + 2 * minute) == ["c", "b"]
    assert await found(index, request_id="\0") == []
    assert await index.count(Search(tenant="acme")) == 3

    paged, after = [], None
    for _ in range(4):
        page = await index.search(Search(), limit=1, after=after)
        paged, after = paged + page.requests, page.next
    assert ([summary.request_id for summary in paged], after) == (["a", "c", "b", "a"], None)
    first = await index.search(Search(), limit=2, oldest_first=True)
    rest = await index.search(Search(), after=first.next, oldest_first=True)
    assert first.requests + rest.requests == paged[::-1]
    with pytest.raises(ShunterError, match="page token"):
        await index.search(Search(), after="nonsense")


@pytest.mark.parametrize("statuses", [WAITS, WAITS[:1]])
async def test_the_waits_are_found_without_reading_what_has_ended(index, database, statuses):
    await add(index, [e for n in range(300) for e in story(f"old-{n}", "failed")])
    await add(index, [e for status in WAITS for e in story(status, status)])
    assert sorted(await found(index, statuses=statuses)) == sorted(statuses)

    def plan(connection):
        query = select(summaries).where(Search(statuses=statuses).condition("shunter."))
        sql = query.compile(connection, compile_kwargs={"literal_binds": True})
        explain = "EXPLAIN QUERY PLAN" if connection.dialect.name == "sqlite" else "EXPLAIN"
        connection.exec_driver_sql("ANALYZE shunter_summaries")
        return str(connection.exec_driver_sql(f"{explain} {sql}").all())

    assert "shunter_summaries_waiting" in await database.write(plan)


async def test_an_id_finds_requests_traces_and_sessions_at_once(index):
    await add(index, story("x", tenant="other") + story("turn", session="x", minute=1))
    await add(index, story("unrelated", session="y"))
    assert await found(index, any_id="x") == ["turn", "x"]
    assert await found(index, any_id="x", tenant="acme") == ["turn"]
    assert await found(index, any_id=digest("other", "x").upper()) == ["x"]
    assert await found(index, any_id="\0") == []


async def test_requests_are_found_by_the_agent_that_let_them_down(index):
    down = [{"agent": "a", "excluded": "circuit_open"}, {"agent": "b", "excluded": "permission"}]
    troubles = {
        "raised": ("validated", {"outcome": "failed", "failure_kind": "runtime"}),
        "refused": ("validated", {"outcome": "refused", "failure_kind": "quality"}),
        "lost": ("overdue", {"reason": "not_picked_up"}),
        "accepted": ("validated", {"outcome": "accepted"}),
        "declined": ("validated", {"outcome": "failed", "failure_kind": "capability"}),
        "excused": ("overdue", {"reason": "held_up", "excused": True}),
        "cancelled": ("reported", {"reason": "lease_lost", "late": True}),
    }
    for name, (type, data) in troubles.items():
        await add(index, story(name, agent="a"))  # The end may be indexed first.
        await add(index, [event(name, type, 1, agent="a", **data)])
    await add(index, [event("stranded", "routed", 1, reason="no_healthy_agent", candidates=down)])
    await add(index, [event("spared", "routed", 1, agent="c", candidates=down)])
    await add(index, [event("less", "settled", 1, status="completed", reason="x", degraded=True)])
    assert await found(index, failed_agent="a") == ["stranded", "refused", "raised", "lost"]
    assert await found(index, failed_agent="b") == []
    assert await found(index, degraded=True) == ["less"]


async def test_old_requests_are_forgotten_unless_they_wait(index):
    await add(index, story("old") + story("waits", "needs_input") + story("stuck")[:2])
    await add(index, story("old", tenant="other", minute=200))
    before = NOW + timedelta(hours=2)
    assert [await index.forget(before, limit=1) for _ in range(3)] == [1, 1, 0]
    assert await found(index) == ["old", "waits"]
    assert await index.events(("acme", "old")) == []
    assert len(await index.events(("other", "old"))) == 3
    assert list(await index.series(NOW, HOUR)) == [NOW + timedelta(hours=3)]


async def test_an_id_that_is_used_again_is_summed_up_by_its_latest_use(index):
    await add(index, story("r", "failed"))
    await add(index, story("r", "needs_input", trace="f" * 32, minute=5))
    summary = await index.summary(("acme", "r"))
    assert (summary.status, summary.trace_id) == ("needs_input", "f" * 32)


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ([], "needs_input"),
        ([event("r", "commanded", 3)], "in_progress"),
        ([event("r", "started", 9, branch="main/a")], "needs_input"),
        ([event("r", "settled", 3, status="failed", reason="expired")], "failed"),
    ],
)
def test_the_status_does_not_depend_on_the_order_of_arrival(more, status):
    for events in permutations(story("r", "needs_input") + more):
        summary = Summary.begun_by(events[0])
        for each in events:
            summary.note(each)
        assert (summary.status, summary.agents, summary.text) == (status, ["shipping"], "hi")


def test_a_step_no_longer_waits_once_a_branch_above_it_has_been_joined():
    waited = event("r", "waited", 7, branch="main/a/b", status="needs_review", reason="loop")
    for child, status in (
        ("main/a", "in_progress"),
        ("main/a/b", "in_progress"),
        ("main/c", "needs_review"),
    ):
        for events in permutations([waited, event("r", "joined", 2, child=child)]):
            summary = Summary.begun_by(waited)
            for each in events:
                summary.note(each)
            assert summary.status == status


async def test_the_index_is_rebuilt_from_the_topic(rig):
    app = quick_app()
    app.agent(name="shipping", examples=["where is my parcel"])(lambda task: "Tomorrow.")
    async with rig.node(app):
        await rig.client.run("where is my parcel", request_id="r")
    await rig.publish("events", b"not an event")
    index = Index(rig.ledger)
    await index.clear()
    path = await rig.client.trace("r")

    assert await rebuild(rig.bus, rig.ledger) == (len(path) + 1, len(path))
    assert await rebuild(rig.bus, rig.ledger) == (len(path) + 1, 0)
    assert {e.id for _, e in await index.events(("default", "r"))} == {e.id for e in path}
    summary = await index.summary(("default", "r"))
    assert (summary.status, summary.agents) == ("completed", ["shipping"])


async def test_an_ended_request_s_rows_are_joined_and_no_position_changes(database, index):
    ours, theirs = story("r"), story("r", tenant="other")
    for pair in list(zip(ours, theirs, strict=True))[:2]:
        await add(index, pair)
    await add(index, ours[2:])

    query = select(*event_rows.c["tenant", "last"])
    rows = await database.read(lambda connection: connection.execute(query).all())
    assert sorted(rows) == [("acme", 3), ("other", 1), ("other", 2)]
    assert await index.events(("acme", "r")) == list(enumerate(ours, 1))
    assert await index.events(("acme", "r"), after=2) == [(3, ours[2])]
    assert await index.events(("other", "r")) == list(enumerate(theirs[:2], 1))
