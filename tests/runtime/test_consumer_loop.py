"""The order of the loop's steps, shown by stopping a node between two of them."""

import asyncio

import pytest

from shunter.bus.interface import Position
from shunter.ledger import store
from shunter.observability.request_history import agents_of
from shunter.router import admission
from shunter.router.consumers import RequestConsumer
from tests.rig import embedded_only, quick_app, until


def desk(runs):
    app = quick_app()
    app.agent(name="a")(lambda task: runs.append(task.text) or "done")
    return app


async def stall_publishing(node, topic):
    """From now on the node hangs, having sent nothing, on a batch that has a record for `topic`."""
    publish, stalled = node.bus.publish, asyncio.Event()

    async def stalling(messages):
        if any(message.topic == topic for message in messages):
            stalled.set()
            await asyncio.Future()
        await publish(messages)

    node.bus.publish = stalling
    return stalled


@pytest.mark.parametrize(
    ("role", "topic"),
    [
        ("router", "tasks.a"),
        ("worker", "reports"),
        ("validator", "outcomes"),
        ("keeper", "results"),
    ],
)
async def test_a_service_that_dies_between_deciding_and_publishing_loses_and_repeats_nothing(
    rig, monkeypatch, role, topic
):
    monkeypatch.setattr(store, "UNSENT_SECONDS", 0.5)
    runs = []
    app = desk(runs)
    await rig.serve(app, ",".join({"router", "worker", "validator", "keeper"} - {role}))
    async with rig.node(app, role) as doomed:
        stalled = await stall_publishing(doomed, topic)
        await rig.client.send("go", intent="a", request_id="r-1")
        await stalled.wait()
    await rig.serve(app, role)
    assert (await rig.client.wait("r-1", timeout=60)).answer == "done"
    assert (runs, len(await rig.finals("r-1"))) == (["go"], 1)

    async def whole_trace():
        events = await rig.client.trace("r-1")
        return events if len(events) == 6 else None

    events = await until(whole_trace)
    assert [e.type for e in events] == [
        "received",
        "routed",
        "started",
        "reported",
        "validated",
        "settled",
    ]
    assert agents_of(events) == ["a"]


async def test_a_record_that_raises_is_dead_lettered_alone_and_can_be_replayed(rig, monkeypatch):
    runs, route = [], admission.route

    def broken(packet, *rest):
        assert packet.request.text != "poison"
        return route(packet, *rest)

    monkeypatch.setattr(admission, "route", broken)
    for text in ("before", "poison", "after"):
        await rig.client.send(text, intent="a", request_id=text)
    await rig.serve(desk(runs))
    statuses = [(await rig.client.wait(text)).status for text in ("before", "poison", "after")]
    assert statuses == ["completed", "needs_review", "completed"]
    [letter] = await rig.client.dead_letters()
    assert (letter.cause, letter.request_id, letter.detail) == (
        "crashed",
        "poison",
        "the router raised AssertionError",
    )

    monkeypatch.undo()
    await rig.client.replay(letter)
    assert (await rig.client.wait("poison", final=True)).answer == "done"
    await rig.client.replay(letter)

    async def repeated():
        return [r["request_id"] for r in await rig.records("results") if r["final"]].count(
            "poison"
        ) > 1

    await until(repeated)
    assert sorted(runs) == ["after", "before", "poison"]


@pytest.mark.parametrize(("strikes", "status"), [(2, "completed"), (3, "needs_review")])
async def test_a_record_that_processes_keep_dying_on_is_given_up_and_no_other(rig, strikes, status):
    for text in ("suspect", "innocent"):
        await rig.client.send(text, intent="a", request_id=text)
    earlier = await rig.bus.subscribe("requests", "router.requests")
    await until(lambda: earlier.poll(1, 1))
    await earlier.commit({0: Position(0, strikes)})
    await earlier.close()
    await rig.serve(desk([]))
    assert (await rig.client.wait("suspect")).status == status
    assert (await rig.client.wait("innocent")).status == "completed"


@embedded_only
async def test_a_batch_that_is_served_one_record_at_a_time_shows_progress_with_each(rig):
    for text in ("first", "second", "third"):
        await rig.client.send(text, intent="a", request_id=text)
    earlier = await rig.bus.subscribe("requests", "router.requests")
    await until(lambda: earlier.poll(1, 1))
    await earlier.commit({0: Position(0, 1)})
    await earlier.close()
    loop = (await rig.serve(desk([]), "router")).loops["requests"]
    await until(lambda: loop.batches >= 3)


@embedded_only
async def test_a_round_is_published_while_a_later_one_of_its_batch_waits(rig, monkeypatch):
    decide = RequestConsumer.decide

    async def stalling(self, batch):
        if batch[0][0].key == "second":
            await asyncio.Future()
        return await decide(self, batch)

    monkeypatch.setattr(RequestConsumer, "rounds", lambda _, batch: [[each] for each in batch])
    monkeypatch.setattr(RequestConsumer, "decide", stalling)
    for text in ("first", "second"):
        await rig.client.send(text, intent="a", request_id=text)
    await rig.serve(desk([]), "router")
    await until(lambda: rig.records("events"))


@embedded_only
async def test_a_verdict_is_sent_only_after_the_event_that_explains_it(rig):
    app = desk([])
    await rig.serve(app, "router,worker")
    validator = await rig.serve(app, "validator")
    stalled = await stall_publishing(validator, "outcomes")
    await rig.client.send("go", intent="a", request_id="r-1")
    await stalled.wait()
    assert "validated" in [event["type"] for event in await rig.records("events")]


@embedded_only
async def test_a_loop_that_has_failed_on_a_batch_commits_no_later_one_as_it_stops(rig):
    app = desk([])
    await rig.serve(app, "router,worker,keeper")
    async with rig.node(app, "validator") as node:
        loop, publish = node.loops.pop("reports"), node.bus.publish
        loop.task.remove_done_callback(node.tasks.check)

        async def refusing(messages):
            if any(message.key == "first" for message in messages):
                raise ValueError("refused")
            await publish(messages)

        node.bus.publish = refusing
        for request_id in ("first", "second"):
            await rig.client.send("go", intent="a", request_id=request_id)
            await asyncio.wait([loop.task])
        await until(loop.subscription.behind)
        await loop.stop(linger=True)
        assert (await loop.subscription.committed()).offset == 0


@embedded_only
async def test_a_turn_that_is_served_alone_stays_behind_one_that_waits_for_its_guard(rig):
    """A partition on which processes have died may arrive while another's records are in lanes."""
    screened, release = [], asyncio.Event()

    async def slow(incoming):
        screened.append(incoming.text)
        if incoming.text == "first":
            await release.wait()

    app = quick_app(guards=[slow], guard_timeout="1h")
    app.agent(name="a")(lambda task: "done")
    loop = (await rig.serve(app)).loops["requests"]
    await rig.client.send("first", intent="a", session_id="s", request_id="r-1")
    await until(lambda: screened)
    asked = asyncio.Event()

    async def crash_counts(partitions):
        asked.set()
        return dict.fromkeys(partitions, 2)

    loop._begun.clear()
    loop.subscription.crash_counts = crash_counts
    await rig.client.send("second", intent="a", session_id="s", request_id="r-2")
    await asked.wait()
    for _ in range(20):
        await rig.entry("r-2")
    assert screened == ["first"]
    release.set()
    for turn, request_id in enumerate(("r-1", "r-2")):
        assert (await rig.reaches(request_id, "done")).packet.turn == turn
