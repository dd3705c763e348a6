"""Going back is refused while anything new is in use, and each such thing is named."""

from datetime import timedelta

import pytest
from sqlalchemy import select, update

from shunter import ShunterError
from shunter.contracts.codec import digest
from shunter.core import last_release
from shunter.ledger import purge, revisions, tables
from shunter.operations import downgrade as module
from shunter.operations.downgrade import downgrade
from shunter.server.startup import publish_catalog
from tests.rig import embedded_only, quick_app, until
from tests.upgrade.test_gate import LATER, shop

pytestmark = [embedded_only, pytest.mark.usefixtures("_brief_listening")]


async def go_back(rig, **how):
    options = {"dry_run": False, "forget_ended": False, "all_prefixes": False} | how
    return await downgrade(rig.bus, rig.ledger, **options)


async def obstacles(rig, **how):
    with pytest.raises(ShunterError) as refusal:
        await go_back(rig, **how)
    assert await rig.ledger.database.read(revisions.read) == ("0002", "0002")
    return str(refusal.value)


async def stored(rig, column):
    return await rig.ledger.database.read(lambda c: c.scalars(select(column)).all())


async def test_each_new_thing_that_is_in_use_is_named(rig):
    await rig.serve(shop([], outage="1h"))
    client = rig.client
    await client.run("sleep", intent="chat", request_id="asleep", timeout=60)
    await client.run("refund O1001 purple monkey dishwasher", request_id="asked", timeout=60)
    await client.run("help", intent="chat", request_id="plain", session_id="s-1", timeout=60)
    await client.take("s-1", by="maria", timeout=60)
    await client.signal("arrived", timeout=60)

    said = await obstacles(rig)
    for line in (
        "Processes of this version: ",
        "New keys in the catalog: policy.outage. Apply a catalog without them.",
        "Open requests with a sleep or a signal: asleep. Let them end, or cancel them.",
        "Open requests with a confirmation that the last release would not wait for: asked.",
        "Open requests with a takeover: ",
        "Signals that no request has claimed: 1.",
    ):
        assert line in said
    assert "plain" not in said


async def test_an_ended_request_that_cannot_be_read_is_removed_only_when_asked(rig):
    async with rig.node(shop(outage="1h")) as node:
        await rig.client.run("sleep", intent="chat", request_id="slept", timeout=60)
        await rig.client.cancel("slept", timeout=60)
        await rig.client.run("thanks", request_id="chat", timeout=60)
        await node.drain()
    await publish_catalog(rig.bus, shop()._project().catalog)

    assert "Ended requests with a sleep or a signal: slept." in await obstacles(rig)
    assert await go_back(rig, forget_ended=True, dry_run=True) == 1
    assert await rig.entry("slept")
    assert not await rig.ledger.database.is_upgrading()
    assert await go_back(rig, forget_ended=True) == 1
    assert await rig.entry("slept") is None
    assert await rig.entry("chat")
    assert await rig.ledger.database.read(revisions.read) == ("0002", "0001")


async def test_a_request_with_a_new_event_in_its_history_cannot_be_read_either(rig):
    async with rig.node(shop()) as node:
        await rig.client.run("help", intent="chat", request_id="r-1", timeout=60)
        await until(lambda: stored(rig, tables.events.c.last))
        await node.drain()
    assert await go_back(rig, dry_run=True) == 0
    woke = update(tables.events).values(lines=b'{"type":"routed"}\n{"type":"woke"}')
    await rig.ledger.database.write(lambda connection: connection.execute(woke))
    assert "Ended requests with the event `woke`: r-1." in await obstacles(rig)


async def test_a_new_request_that_no_router_has_read_stands_in_the_way(rig):
    async with rig.node(shop()) as node:
        await rig.client.run("help", intent="chat", request_id="read", not_before=LATER, timeout=60)
        await node.drain()
    for name, when in {"timed": LATER, "unfit": "soon", "plain": None}.items():
        await rig.publish("requests", {"request_id": name, "text": "help", "not_before": when})
    assert "Unread requests with a timer: timed. " in await obstacles(rig)


async def test_rows_in_a_table_that_is_not_listed_stand_in_the_way(rig, monkeypatch):
    await publish_catalog(rig.bus, shop()._project().catalog)
    monkeypatch.setattr(module, "TABLES", module.TABLES - {"version", "drains"})
    _opening, *lines = (await obstacles(rig)).splitlines()
    assert lines == ["  The table shunter_version has rows, which the last release would ignore."]


async def test_before_the_finish_only_what_was_published_stands_in_the_way(rig):
    await rig.ledger.database.admit_code_since(last_release.REVISION)
    await publish_catalog(rig.bus, shop(outage="1h")._project().catalog)
    with pytest.raises(ShunterError, match=r"New keys in the catalog: policy\.outage\."):
        await go_back(rig)
    await publish_catalog(rig.bus, shop()._project().catalog)
    assert await go_back(rig) == 0


async def test_once_per_is_spelt_again_as_the_last_release_looks_for_it(rig):
    async with rig.node(shop(paid := [])) as node:
        await rig.client.run("O1001", intent="refund", request_id="r-1", timeout=60)
        await node.drain()
    as_spelt = digest("default", "pay", {"order": "o1001"})
    assert paid == ["o1001"]
    assert (await rig.entry("r-1")).claims[0].once != as_spelt
    await go_back(rig)
    assert (await rig.entry("r-1")).claims[0].once == as_spelt


async def test_so_is_once_per_of_a_request_that_retention_has_removed(rig):
    async with rig.node(shop([])) as node:
        await rig.client.run("O1001", intent="refund", tenant="acme", timeout=60)
        await until(lambda: stored(rig, tables.usage.c.tenant))
        await node.drain()
    assert await purge.purge_requests(rig.ledger, rig.ledger.database.clock() + timedelta(1), 1)

    as_spelt = rig.ledger.key(digest("acme", "pay", {"order": "o1001"}))
    assert await stored(rig, tables.claims.c.once) != [as_spelt]
    await go_back(rig)
    assert await stored(rig, tables.claims.c.once) == [as_spelt]


async def test_an_open_request_whose_effect_would_get_another_key_stands_in_the_way(rig):
    app = quick_app({"fields": {"order": {"pattern": r"(?i)o\d{4}"}}, "intents": {"pay": {}}})

    @app.tool(side_effect=True, distinct_by=["order"])
    async def pay(order, idempotency_key):
        return "paid"

    @app.agent(capabilities=["pay"], tools=["pay"])
    async def cashier(task):
        await task.call("pay", order=task.text)
        return task.ask("Post or email?")

    await rig.serve(app)
    for order in ("o1001", "O1002"):
        await rig.client.run(order, intent="pay", request_id=order, timeout=60)
    assert "the last release would not recognise: o1001. " in await obstacles(rig)
