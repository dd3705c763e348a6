"""A process that has the next role takes its step in the same transaction, to the same effect."""

import asyncio

import pytest
from sqlalchemy.exc import OperationalError

from shunter.contracts.topics import JOURNAL
from shunter.ledger.store import Ledger
from shunter.runtime.outbox import Outbox
from shunter.validator import service as validator
from tests.rig import embedded_only, kafka_only, quick_app, until

HOPS = ["tasks.echo", "reports", "outcomes"]


def echoing(**policy):
    app = quick_app(**policy)
    app.agent(name="echo")(lambda task: task.text)
    return app


async def serve(rig, app, only=None):
    """A worker that has just started looks for held tasks, and takes no shortcut meanwhile."""
    node = await rig.serve(app, only)
    for loop in node.loops.values():
        if backlog := getattr(loop.consumer, "backlog", None):
            await until(lambda: backlog._is_open and backlog._task is None)
    return node


@pytest.fixture
def hops(monkeypatch):
    """The topics on which a packet has been published, in order."""
    used, publish = [], Outbox.publish

    async def watched(self, decided, *rest):
        used.extend(message.topic for message in decided.messages if message.topic in HOPS)
        return await publish(self, decided, *rest)

    monkeypatch.setattr(Outbox, "publish", watched)
    return used


async def story(rig, request_id):
    """What each service said of the request, without ids and times."""

    async def events():
        found = [e for e in await rig.records("events") if e["request_id"] == request_id]
        return found if any(event["type"] == "settled" for event in found) else None

    told = [(e["version"], e["type"], e["service"], e["summary"]) for e in await until(events)]
    return sorted(told)


async def test_no_packet_is_published_and_the_events_are_the_same(rig, hops):
    async with rig.node(echoing(shortcuts=False)):
        by_topics = await rig.client.run("one", intent="echo")
        long_way = await story(rig, by_topics.request_id)
    assert hops == HOPS

    app = echoing()
    node = await serve(rig, app)
    node.view.catalog = app._project().catalog  # On Kafka, the first catalog is still in force.
    direct = await rig.client.run("one", intent="echo")
    assert (direct.status, direct.answer) == ("completed", "one")
    assert await story(rig, direct.request_id) == long_way
    assert hops == HOPS
    entries = [await rig.entry(result.request_id) for result in (by_topics, direct)]
    assert [entry.packet.version for entry in entries] == [4, 4]


@embedded_only
@pytest.mark.parametrize(
    ("together", "apart", "used"),
    [
        ("router,worker", "validator,fallback,keeper", ["reports", "outcomes"]),
        ("worker,validator", "router,fallback,keeper", ["tasks.echo", "outcomes"]),
        ("worker,validator,keeper", "router,fallback", ["tasks.echo"]),
    ],
)
async def test_a_role_in_another_process_gets_its_packet(rig, hops, together, apart, used):
    await serve(rig, echoing(), together)
    await serve(rig, echoing(), apart)
    assert (await rig.client.run("one", intent="echo")).answer == "one"
    assert hops == used


@embedded_only
async def test_a_users_validator_is_never_waited_for_in_a_transaction(rig, hops):
    app = quick_app()
    app.agent(name="echo", validators=[lambda draft: None])(lambda task: task.text)
    await serve(rig, app)
    assert (await rig.client.run("one", intent="echo")).answer == "one"
    assert hops == ["reports", "outcomes"]


@embedded_only
async def test_a_step_that_raises_is_left_to_its_own_consumer(rig, hops, monkeypatch):
    def broken(*_):
        raise RuntimeError

    monkeypatch.setattr(validator, "_check_in_place", broken)
    await serve(rig, echoing())
    result = await rig.client.run("one", intent="echo")
    assert (result.answer, hops) == ("one", ["reports", "outcomes"])
    assert len((await rig.entry(result.request_id)).packet.trail) == 1


async def test_a_burst_never_overfills_the_slots(rig):
    app, running, most = quick_app(), set(), []

    @app.agent(concurrency=3)
    async def echo(task):
        running.add(task.request_id)
        most.append(len(running))
        await asyncio.sleep(0.005)
        running.remove(task.request_id)
        return task.text

    await serve(rig, app)
    results = await asyncio.gather(*(rig.client.run(f"{n}", intent="echo") for n in range(40)))
    assert [result.answer for result in results] == [f"{n}" for n in range(40)]
    assert (len(most), max(most) <= 3) == (40, True)


@embedded_only
async def test_a_lease_whose_acknowledgement_is_lost_still_runs_once(rig, hops, monkeypatch):
    app, runs = quick_app(lease="1h"), []
    app.agent(name="echo")(lambda task: runs.append(task.attempt) or "done")
    node = await serve(rig, app)
    server, lost = node.ledger.database._server, []
    transact = server.transact

    async def losing(work, **how):
        answer = await transact(work, **how)
        decisions = getattr(answer, "decisions", ())
        if not lost and any(d.entry and d.entry.branch.state == "running" for d in decisions):
            lost.append(answer)
            raise OperationalError("COMMIT", {}, Exception("database is locked"))
        return answer

    monkeypatch.setattr(server, "transact", losing)
    monkeypatch.setattr(node.ledger.database._retrying, "_away", lambda _: True)
    assert (await rig.client.run("one", intent="echo")).answer == "done"
    assert (len(lost), runs, hops) == (1, [1], [])


@kafka_only
async def test_an_agent_starts_only_once_the_journal_has_its_request(rig, hops, monkeypatch):
    app, order, renewed = quick_app(), [], asyncio.Event()
    app.agent(name="echo")(lambda task: order.append("agent") or "done")
    node = await serve(rig, app)
    publish, renew = node.bus.publish, Ledger.renew

    async def slow_journal(messages):
        if messages and messages[0].topic == JOURNAL.name and not order:
            await renewed.wait()  # The lease must not lapse while the bus is away.
            order.append("journal")
        await publish(messages)

    async def watched(self, *given):
        held = await renew(self, *given)
        renewed.set()
        return held

    monkeypatch.setattr(node.bus, "publish", slow_journal)
    monkeypatch.setattr(Ledger, "renew", watched)
    assert (await rig.client.run("one", intent="echo")).answer == "done"
    assert (order, hops) == (["journal", "agent"], [])
